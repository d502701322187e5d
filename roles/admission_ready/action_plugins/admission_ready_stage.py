"""Carries one stage of the role to the module, and its report back to the controller."""

# Ansible's classes have few annotations.
# mypy: allow-untyped-calls

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase
from ansible.vars.clean import namespace_facts

Json = dict[str, Any]

PREFIX = "admission_ready_"
ON_FAILURE = f"{PREFIX}on_failure"
# The variables that are no options of the module.
OWN = re.compile("enabled|on_failure|kubespray|require_host_check|report|rehearse.*")
ANSIBLES_OWN = re.compile("_?ansible_|exception|deprecations")
FORMATS = {".html": "html", ".md": "markdown", ".xml": "junit", ".json": "json"}
GATES = ("before_drain", "main", "after_restart")
# The module judges the rest of a text that holds this.
NOT_KNOWN = "$(not-known-yet)"


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self.task_vars = self.variables = task_vars or {}
        stage, host = self._task.args["stage"], self._task.args.get("host")
        if delegated := self.task_vars.get("ansible_delegated_vars", {}).get(host):
            self.variables = {**delegated, "inventory_hostname": host}
        try:
            report = Report(self.value(f"{PREFIX}report"), self.value("_admission_ready_writer"))
            report.remove()
            options = self.options()
        except AnsibleError as refusal:
            if self._task.no_log:
                self._display.error(str(refusal))
            return {"failed": True, "msg": str(refusal)}
        if stage == "node":
            return self.check_node(options)

        nodes = list(self._task.args["nodes"])
        call = {"host": self.describe(), "format": report.rendered, "cwd": str(Path.cwd())}
        if stage == "conclusion":
            result = dict(self.task_vars["_admission_ready_outcome"]["result"])
            # This may run on a worker, which must not get another host's settings.
            nodes = [{**it, "host": without_settings(it["host"])} for it in nodes]
            call |= {"host": without_settings(call["host"]), "cluster": result}
            options = {"checks": options.get("checks"), "probes": bool(options.get("probes"))}
            said, answer = self.module(options, {**call, "nodes": nodes})
        else:
            said, answer = self.module(options, {**call, "nodes": nodes, "stage": stage})
            result = said
        if stage == "cluster":
            outcome = {"result": result, "departure": answer.get("departure")}
        else:
            outcome = self.conclude(stage, {} if answer.get("is_idle") else result, answer, report)
        return {**outcome, "warnings": said.get("server_warnings", [])}

    def conclude(self, stage: str, result: Json, answer: Json, report: "Report") -> Json:
        """Writes the report, and says whether to stop. `survey` leaves that to its caller."""
        summary, reason, nodes = list(answer["summary"]), answer["reason"], self._task.args["nodes"]
        verdict = {"verdict": answer.get("verdict", "blocked")}
        outcome: Json = {"result": result, "summary": summary, **verdict}
        failure = "" if stage == "survey" else reason
        if report.name and (reason or report.is_first or stage not in GATES):
            results = {it["host"]["name"]: it["result"] for it in nodes if it["result"]}
            whole = (
                result | verdict | {"ready": not reason, "failed": bool(reason), "nodes": results}
            )
            whole |= answer.get("overrides", {})
            try:
                outcome["path"] = report.write(answer.get("document"), whole, summary)
                summary.append(f"The report is in {outcome['path']}.")
            except (OSError, ValueError) as error:
                report.remove()
                failure = f"{failure} No report was written: {error}".strip()
        wishes = {self.value(ON_FAILURE), *(it["host"]["variables"][ON_FAILURE] for it in nodes)}
        if failure and wishes == {"warn"}:
            summary.append(f"WARNING: {failure} Going on, because {ON_FAILURE} is warn.")
            failure = ""
        return {**outcome, "failure": failure}

    def check_node(self, options: Json) -> Json:
        facts = {}
        if NOT_KNOWN in str(self.value("kube_override_hostname", is_lenient=True)):
            # If this fails, the check says what is wrong with the node.
            with suppress(AnsibleError):
                setup = self._execute_module(
                    "ansible.legacy.setup", {"gather_subset": "min"}, task_vars=self.task_vars
                )
                facts = setup.get("ansible_facts", {})
                self.variables = {**self.variables, **facts, **namespace_facts(facts)}
        host, result = self.describe(), None
        # A node is not contacted unless its files are wanted.
        is_wanted = options.get("checks") in (None, "") or "host" in str(options["checks"])
        if is_wanted and self.value("_admission_ready_stage") != "after_upgrade":
            # The cluster's credentials stay away from the workers.
            is_trusted = "kube_control_plane" in self.variables["group_names"]
            options |= {"probes": None} | ({} if is_trusted else {"kubeconfig": None})
            departure = self.task_vars.get("_admission_ready_outcome", {}).get("departure")
            call = {"host": host, "stage": "node", "departure": departure}
            result, _ = self.module(options, call)
        # These may hold a token or a password, and only this node's check needs them.
        host["variables"] |= {
            "_admission_ready_k3s_config": None,
            "_admission_ready_k3s_args": None,
        }
        is_unreachable = bool(result and result.get("unreachable"))
        node = {"host": host, "result": result, "unreachable": is_unreachable}
        return {"node": node, "include": self._task._uuid, "ansible_facts": facts}

    def describe(self) -> Json:
        names = self.value("_admission_ready_facts")
        facts = {name: self.value(name, is_lenient=True) for name in names}
        is_control_plane = self.value("_admission_ready_is_control_plane")
        return {
            "name": self.variables["inventory_hostname"],
            "is_control_plane": is_control_plane,
            "variables": facts,
        }

    def options(self) -> Json:
        """Checks the variables too: Ansible's own check would leave an old report in place."""
        role = self.task_vars["role_path"]
        specs = self._loader.load_from_file(f"{role}/meta/argument_specs.yml")
        spec = plain(specs["argument_specs"]["variables"]["options"])
        values = {name: value for name in spec if (value := self.value(name)) is not None}
        if errors := ArgumentSpecValidator(spec).validate(values).error_messages:
            raise AnsibleError(f"Validation of arguments failed: {' '.join(errors)}")
        given = {name.removeprefix(PREFIX): value for name, value in values.items()}
        return {name: value for name, value in given.items() if not OWN.fullmatch(name)}

    def value(self, name: str, is_lenient: bool = False) -> Any:  # noqa: ANN401
        """`is_lenient` allows for facts that kubespray has yet to gather, as in a flag's value."""
        templar = self._templar.copy_with_new_env(available_variables=self.variables)

        def resolve(raw: object) -> object:
            try:
                return plain(templar.template({"it": raw})).get("it")
            except AnsibleError:
                if not is_lenient:
                    raise
            if isinstance(raw, Mapping):
                return {key: resolve(item) for key, item in raw.items()}
            if isinstance(raw, list):
                return [resolve(item) for item in raw]
            return re.sub(r"(?s)\{%.*%\}|\{\{.*?\}\}", NOT_KNOWN, str(raw))

        return resolve(self.variables.get(name))

    def module(self, options: Json, call: Json) -> tuple[Json, Json]:
        """The module's result, and its answer to the role. If it could not run, both say why."""
        task = self._task.copy()
        task.action, task.args = "admission_ready", {**options, "_role": call}
        in_collection = __name__.startswith("ansible_collections.")
        name = "k8s_upgrade.preflight.admission_ready" if in_collection else "ansible.legacy.normal"
        action = self._shared_loader_obj.action_loader.get(
            name,
            task,
            self._connection,
            self._play_context,
            self._loader,
            self._templar,
            self._shared_loader_obj,
        )
        try:
            result: Json = action.run(task_vars=self.task_vars)
        except AnsibleError as error:
            result = {"msg": str(error), "unreachable": isinstance(error, AnsibleConnectionFailure)}
        why = " ".join(f"{result.get('msg', '')} {result.get('module_stderr', '')}".split())
        answer = result.pop("_role", {"summary": [why], "reason": why or "No answer came."})
        kept = {k: it for k, it in result.items() if not ANSIBLES_OWN.match(k)}
        unchecked = {"ready": False, "checks": [], "findings": [], "summary": [why], "msg": why}
        unchecked["verdict"] = "blocked"
        return unchecked | kept | {"failed": False, "warnings": answer.get("warnings", [])}, answer


class Report:
    """The first entry point of a run has the path. Each later one adds its own name."""

    def __init__(self, name: str | None, writer: str) -> None:
        self.name, self.path = name, Path(str(name)).expanduser().resolve()
        self.format = FORMATS.get(self.path.suffix.lower()) if name else None
        #: What the module is to render.
        self.rendered = None if self.format == "json" else self.format
        # That folder lasts as long as the run, and all its processes share it.
        claim = Path(constants.DEFAULT_LOCAL_TMP, sha256(bytes(self.path)).hexdigest())  # type: ignore[attr-defined]
        with suppress(FileExistsError):
            claim.symlink_to(writer)
        self.is_first = str(claim.readlink()) == writer
        if self.format and not self.is_first:
            self.path = self.path.with_suffix(f".{writer}{self.path.suffix}")

    def remove(self) -> None:
        # Writing the new one says what is wrong with the place.
        with suppress(OSError):
            if self.format:
                self.path.unlink()

    def write(self, document: str | None, result: Json, summary: list[str]) -> str:
        why = " ".join(["admission_ready could not make its report.", *summary])
        why = re.sub("[^ -~]", "?", why)
        case = f'<testcase name="verdict"><error message="{escape(why)}"/></testcase>'
        suite = f'<testsuite name="admission_ready" tests="1" errors="1">{case}</testsuite>'
        texts: dict[str | None, str] = {
            "json": json.dumps(result, indent=4, sort_keys=True),
            "html": f"<!doctype html><title>No report</title><h1>No report</h1><p>{escape(why)}",
            "markdown": f"# No report\n\n    {why}\n",
            "junit": f"<testsuites>{suite}</testsuites>",
        }
        if self.format not in texts:
            endings = ".md, .html, .xml or .json"
            raise ValueError(f"{PREFIX}report must end in {endings}, and is {self.name}.")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(document or texts[self.format], encoding="utf-8")
        return str(self.path)


def without_settings(host: Any) -> Json:  # noqa: ANN401
    """Keeps what says whether a node that was not checked stops the upgrade."""
    kept = (f"{PREFIX}kubespray", f"{PREFIX}require_host_check", "any_errors_fatal")
    return {**host, "variables": {name: host["variables"][name] for name in kept}}


def plain(value: object) -> Json:
    """As JSON would carry it, less what `omit` leaves behind before ansible-core 2.19."""

    def kept(fields: Json) -> Json:
        return {
            key: it for key, it in fields.items() if not str(it).startswith("__omit_place_holder__")
        }

    carried: Json = json.loads(json.dumps(value, default=str), object_hook=kept)
    return carried
