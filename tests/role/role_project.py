"""A user's folder with the project in it, whose module records its arguments before it runs."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("ADMISSION_READY_LIBRARY", ROOT / "library"), "admission_ready")
COLLECTION = "k8s_upgrade.preflight"
ENTRY_POINTS = ("before_drain", "main", "after_restart")

RECORDER = """\
#!/bin/sh
# WANT_JSON
[ ! -f "$1" ] || printf '["%s", %s]\\n' "$1" "$(cat "$1")" >"$(mktemp "{calls}/$(date +%s%N).XXXX")"
exec "{binary}" "$@"
"""


def include(entry_point, role="admission_ready", **variables):
    return {"include_role": {"name": role, "tasks_from": entry_point}, "vars": variables}


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@dataclass
class Call:
    host: str
    options: dict


@dataclass(repr=False)
class Run:
    ok: bool
    output: str
    calls: list

    @property
    def failed_hosts(self):
        return re.findall(r"(?m)^(\S+) +: ok=.* failed=[1-9]", self.output)

    def __repr__(self):
        return self.output


class Project:
    def __init__(self, folder, ansible_playbook):
        self.folder = folder
        self._ansible_playbook = ansible_playbook
        self._calls = folder / "calls"
        self._recorder = RECORDER.format(calls=self._calls, binary=BINARY)

    def install(self, how="checkout"):
        """Puts the project in place as a `checkout` or as a `collection`."""
        self._how = how
        if how == "checkout":
            for name in ("roles", "playbooks"):
                shutil.copytree(ROOT / name, self.folder / name, symlinks=True)
            script(self.folder / "library/admission_ready", self._recorder)
            return
        home = self.folder / "collections/ansible_collections" / COLLECTION.replace(".", "/")
        links = shutil.ignore_patterns("library", "roles")
        for name in ("meta", "plugins", "roles", "playbooks"):
            shutil.copytree(ROOT / name, home / name, ignore=links)
        shutil.copy(ROOT / "Cargo.toml", home)
        script(self.folder / "path/admission_ready", self._recorder)

    @property
    def role(self):
        return "admission_ready" if self._how == "checkout" else f"{COLLECTION}.admission_ready"

    def playbook(self, name):
        return f"playbooks/{name}.yml" if self._how == "checkout" else f"{COLLECTION}.{name}"

    def play(self, inventory, tasks, *arguments, hosts="all", **keywords):
        play = {"hosts": hosts, "gather_facts": False, "tasks": tasks, **keywords}
        (self.folder / "play.yml").write_text(json.dumps([play]))
        return self.run(inventory, "play.yml", *arguments)

    def run(self, inventory, *arguments):
        self._make_hosts_local(inventory)
        (self.folder / "inventory.json").write_text(json.dumps(inventory))
        shutil.rmtree(self._calls, ignore_errors=True)
        self._calls.mkdir()
        done = subprocess.run(
            [self._ansible_playbook, "--inventory=inventory.json", *arguments],
            cwd=self.folder,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        print(done.stdout)
        assert "[DEPRECATION WARNING]" not in done.stdout
        return Run(done.returncode == 0, done.stdout, list(self._recorded()))

    def _make_hosts_local(self, inventory):
        (self.folder / "host_vars").mkdir(exist_ok=True)
        hosts = [host for group in inventory.values() for host in group.get("hosts", {})]
        for host in ["localhost", *hosts]:
            variables = {
                "ansible_connection": "local",
                "ansible_python_interpreter": sys.executable,
                # The path of the module's arguments tells on which host it ran.
                "ansible_remote_tmp": f"{self.folder}/hosts/{host}",
            }
            (self.folder / f"host_vars/{host}.json").write_text(json.dumps(variables))

    def _environment(self):
        return {
            **{
                name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")
            },
            "ANSIBLE_HOME": str(self.folder / "ansible-home"),
            "ANSIBLE_COLLECTIONS_PATH": str(self.folder / "collections"),
            "LC_ALL": "C.UTF-8",
            "PATH": f"{self.folder / 'path'}:{os.environ['PATH']}",
        }

    def _recorded(self):
        for record in sorted(self._calls.iterdir()):
            path, arguments = json.loads(record.read_text())
            options = {name: value for name, value in arguments.items() if name[0] != "_"}
            yield Call(Path(path).relative_to(self.folder / "hosts").parts[0], options)
