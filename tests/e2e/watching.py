"""`admission_ready watch` beside an upgrade."""

import itertools
import json
import subprocess

from testbed import wait_for
from testbed.client import Json
from testbed.controller import LIBRARY

from .lab import HOME
from .lab.cluster import Cluster


class Watch:
    """It has given its first picture once this is made. `name` is that of its log."""

    def __init__(self, cluster: Cluster, name: str, *flags: str) -> None:
        self._log = HOME / "logs" / f"watch-{name}.jsonl"
        kubeconfig = cluster.first.path("/etc/kubernetes/admin.conf")
        command = [str(LIBRARY / "admission_ready"), "watch", f"--kubeconfig={kubeconfig}"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen([*command, "--output=json", *flags], stdout=log)
        wait_for("the first picture", self.pictures)

    def wait(self) -> int:
        return self._process.wait(timeout=1800)

    def pictures(self) -> list[Json]:
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def states(self) -> list[str]:
        return [state for state, _ in itertools.groupby(it["state"] for it in self.pictures())]

    def phases(self, node: str) -> list[str]:
        nodes = (it for picture in self.pictures() for it in picture["nodes"])
        phases = (it["phase"] for it in nodes if it["name"] == node)
        return [phase for phase, _ in itertools.groupby(phases)]
