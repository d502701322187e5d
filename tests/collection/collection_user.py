"""A user of the installed collection, who sees nothing of the checkout."""

import base64
import json
import re
import tomllib

from testbed.controller import CHECKOUT, COLLECTION, Controller, write_program
from testbed.stock import stock_node

VERSION = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["package"]["version"]
TARBALL = f"k8s_upgrade-preflight-{VERSION}.tar.gz"
NAME = f"{COLLECTION}.admission_ready"
LOCAL = {"ansible_connection": "local"}


def write_script(path, body):
    return write_program(path, f"#!/bin/sh\n{body}\n")


class User(Controller):
    """Every command must succeed. `output` is that of the last one."""

    def run(self, program, *arguments):
        run = super().run(program, *arguments)
        self.output = run.output
        assert run.ok, run
        return run

    def install(self, source):
        self.run("ansible-galaxy", "collection", "install", "--offline", source)

    def task(self, task, *flags, hosts=None):
        """Runs one task, which may fail, and returns its result by host."""
        return self._results(task | {"register": "result", "ignore_errors": True}, flags, hosts)

    def module(self, arguments, *flags, host=LOCAL, **keywords):
        """Runs the module by its full name on one host."""
        return self.task({NAME: arguments, **keywords}, *flags, hosts={"node": host})["node"]

    def role(self, kubeconfig, name=NAME):
        """Runs the role and returns the result that it registers."""
        variables = {
            "admission_ready_enabled": True,
            "admission_ready_kubeconfig": str(kubeconfig),
        }
        task = {"include_role": {"name": name}, "vars": variables}
        return self._results(task, (), None, "admission_ready_result")["node"]

    def before_and_after(self, plane):
        """Runs the role's entry points on both sides of an upgrade, each with a report."""
        variables = {
            "admission_ready_enabled": True,
            "admission_ready_kubeconfig": str(plane.kubeconfig),
            "admission_ready_target_version": plane.version,
            "admission_ready_host_root": str(stock_node(self.home / "node")),
            "admission_ready_report": "report.md",
            "admission_ready_strict": False,
        }
        entries = ("before_upgrade", "after_upgrade")
        tasks = [{"include_role": {"name": NAME, "tasks_from": entry}} for entry in entries]
        self.play({"all": {"hosts": {"node": LOCAL}}}, tasks, vars=variables)
        before, after = (self.home / name for name in ("report.md", "report.after_upgrade.md"))
        assert "| host on node | passed |" in before.read_text()
        # No kubelet here shows the control plane's Pods.
        assert "| upgraded | incomplete |" in after.read_text()
        assert "no node shows a Pod of it" in after.read_text()

    def _results(self, task, flags, hosts, variable="result"):
        report = "RESULT {{ inventory_hostname }} {{ " + variable + " | to_json | b64encode }}"
        inventory = {"all": {"hosts": hosts or {"node": LOCAL}}}
        run = self.play(inventory, [task, {"debug": {"msg": report}}], *flags)
        results = re.findall(r"RESULT (\S+) ([\w+/=]+)", run.output)
        return {host: json.loads(base64.b64decode(result)) for host, result in results}

    def host_that_says(self, uname):
        """A local host whose `uname -sm` prints `uname`."""
        folder = self.home / uname.replace(" ", "-")
        write_script(folder / "uname", f"echo {uname}")
        shell = write_script(folder / "shell", f'PATH="{folder}:$PATH" exec /bin/sh "$@"')
        return LOCAL | {"ansible_shell_executable": str(shell)}


def assert_ready(result):
    assert result.get("ready") is True, result
    assert (result["failed"], result["changed"]) == (False, False)
    assert [server["ready"] for server in result["servers"]] == [True]


def assert_refused(result, *phrases):
    assert (result["failed"], result.get("ready")) == (True, False), result
    for phrase in phrases:
        assert phrase in result["msg"]
