"""A user's folder with the project in it, whose module records its arguments and its result."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from testbed.controller import CHECKOUT, COLLECTION, Controller, Run, write_program

ENTRY_POINTS = ("before_drain", "main", "after_restart")
INSTALLS = ("checkout", "collection")
# The name of a host on which the module cannot run.
NO_PROGRAMS = "noexec"

RECORDER = """\
#!/bin/sh
# WANT_JSON
[ -f "$1" ] || exec "{binary}" "$@"
case "$1" in */hosts/{broken}/*) exit 126 ;; esac
call=$(mktemp -d "{calls}/$(date +%s%N).XXXX")
echo "$1" >"$call/path"
cp "$1" "$call/arguments"
"{binary}" "$1" | tee "$call/result"
"""


def include(entry_point, role="admission_ready", **variables):
    return {"include_role": {"name": role, "tasks_from": entry_point}, "vars": variables}


@dataclass
class Call:
    host: str
    options: dict
    result: dict
    stage: str

    @property
    def checks(self):
        return [check["name"] for check in self.result["checks"]]

    def codes(self, severity):
        return {it["code"] for it in self.result["findings"] if it["severity"] == severity}


@dataclass(repr=False)
class RecordedRun(Run):
    calls: list


class Project(Controller):
    def __init__(self, home, ansible, binary):
        super().__init__(home, ansible)
        self._calls = home / "calls"
        self._recorder = RECORDER.format(calls=self._calls, binary=binary, broken=NO_PROGRAMS)

    def install(self, how="checkout"):
        """Puts the project in place as a `checkout` or as a `collection`."""
        self._how = how
        if how == "checkout":
            for name in ("roles", "playbooks"):
                shutil.copytree(CHECKOUT / name, self.home / name, symlinks=True)
            write_program(self.home / "library/admission_ready", self._recorder)
        else:
            self.install_collection(write_program(self.home / "recorder", self._recorder))

    @property
    def role(self):
        return "admission_ready" if self._how == "checkout" else f"{COLLECTION}.admission_ready"

    def shipped(self, name):
        """How a user names one of the project's playbooks."""
        return f"playbooks/{name}.yml" if self._how == "checkout" else f"{COLLECTION}.{name}"

    def playbook(self, inventory, *arguments):
        self._make_hosts_local(inventory)
        shutil.rmtree(self._calls, ignore_errors=True)
        self._calls.mkdir()
        run = super().playbook(inventory, *arguments)
        return RecordedRun(run.ok, run.output, list(self._recorded()))

    def _make_hosts_local(self, inventory):
        (self.home / "host_vars").mkdir(exist_ok=True)
        hosts = [
            host
            for group in inventory.values()
            for host, variables in group.get("hosts", {}).items()
            if "ansible_connection" not in variables
        ]
        for host in ["localhost", *hosts]:
            variables = {
                "ansible_connection": "local",
                # The path of the module's arguments tells on which host it ran.
                "ansible_remote_tmp": f"{self.home}/hosts/{host}",
            }
            (self.home / f"host_vars/{host}.json").write_text(json.dumps(variables))

    def _recorded(self):
        for call in sorted(self._calls.iterdir()):
            host = Path((call / "path").read_text()).relative_to(self.home / "hosts").parts[0]
            arguments = json.loads((call / "arguments").read_text())
            given = {name: it for name, it in arguments.items() if name[0] != "_"}
            options = {name: it for name, it in given.items() if it not in (None, "", [])}
            result = json.loads((call / "result").read_text())
            # A call that only puts results together has no stage.
            if stage := arguments.get("_role", {}).get("stage"):
                yield Call(host, options, result, stage)
