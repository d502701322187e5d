"""An Ansible controller that sees nothing of the checkout, nor of the user's own setup."""

import base64
import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

from testbed import cache_dir

CHECKOUT = Path(__file__).resolve().parents[2]
VERSION = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["package"]["version"]
TARBALL = f"k8s_upgrade-preflight-{VERSION}.tar.gz"
NAME = "k8s_upgrade.preflight.admission_ready"
VENVS = {"2.18": "venv-2.18", "2.19": "venv"}
LOCAL = {"ansible_connection": "local"}


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class Controller:
    def __init__(self, home, system_programs, ansible="2.19"):
        self.home = home
        self.bin = home / "bin"
        self.bin.mkdir()
        self.collection = home / ".ansible/collections/ansible_collections/k8s_upgrade/preflight"
        self.output = ""
        self._venv = cache_dir() / VENVS[ansible]
        self.environment = {
            "HOME": str(home),
            "PATH": f"{self.bin}{os.pathsep}{system_programs}",
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_PYTHON_INTERPRETER": str(self._venv / "bin/python"),
            "ANSIBLE_REMOTE_TMP": str(home / "remote"),
        }

    def run(self, program, *arguments):
        done = subprocess.run(
            [self._venv / "bin" / program, *arguments],
            cwd=self.home,
            env=self.environment,
            input="",
            capture_output=True,
            text=True,
            check=False,
            timeout=1800,
        )
        self.output = done.stdout + done.stderr
        assert done.returncode == 0, self.output
        return done.stdout

    def install(self, source):
        self.run("ansible-galaxy", "collection", "install", "--offline", source)

    def task(self, task, *flags, hosts=None):
        """Runs one task, which may fail, and returns its result by host."""
        return self._play(task | {"register": "result", "ignore_errors": True}, flags, hosts)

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
        return self._play(task, (), None, "admission_ready_result")["node"]

    def _play(self, task, flags, hosts, variable="result"):
        report = "RESULT {{ inventory_hostname }} {{ " + variable + " | to_json | b64encode }}"
        play = {"hosts": "all", "gather_facts": False, "tasks": [task, {"debug": {"msg": report}}]}
        inventory = {"all": {"hosts": hosts or {"node": LOCAL}}}
        (self.home / "play.json").write_text(json.dumps([play]))
        (self.home / "hosts.json").write_text(json.dumps(inventory))
        printed = self.run("ansible-playbook", "-i", "hosts.json", "play.json", *flags)
        results = re.findall(r"RESULT (\S+) ([\w+/=]+)", printed)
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
