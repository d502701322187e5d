"""Asks the product."""

import json
import subprocess
from dataclasses import dataclass

from testbed import ControlPlane, TestbedError
from testbed.client import Json
from testbed.controller import LIBRARY

from .case import Case

MODULE = LIBRARY / "admission_ready"


@dataclass(frozen=True)
class Forecast:
    verdict: str
    findings: list[Json]
    batches: list[list[str]]
    largest_safe_serial: int
    low: float
    high: float
    likely: float
    worst: float
    #: The outages by their workload's name in the case, and the workloads that lose an emptyDir.
    down: dict[str, Json]
    emptied: list[str]

    def codes(self, severity: str) -> set[str]:
        return {finding["code"] for finding in self.findings if finding["severity"] == severity}


def ask(plane: ControlPlane, case: Case) -> Forecast:
    options = {
        "kubeconfig": str(plane.kubeconfig),
        "checks": ["rollout"],
        "nodes": case.node_names,
        "serial": case.serial,
        # Nothing changes before the roll, so waiting a blocker out would only take time.
        "retries": 0,
    }
    arguments = plane.folder / f"{case.name}.json"
    arguments.write_text(json.dumps(options))
    done = subprocess.run(
        [MODULE, arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env={"HOME": str(plane.folder)},
        check=False,
    )
    result = json.loads(done.stdout or "{}")
    if not (rollout := result.get("rollout")):
        raise TestbedError(f"no `rollout` in the result: {done.stdout}{done.stderr}")
    (cost,) = result["cost"]
    return Forecast(
        result["verdict"],
        result["findings"],
        rollout["batches"],
        rollout["largest_safe_serial"],
        rollout["drain_seconds"]["low"],
        rollout["drain_seconds"]["high"],
        cost["likely_seconds"],
        cost["worst_case"]["seconds"],
        {_name(one["workload"]): one for one in cost["down"]},
        [_name(one["workload"]) for one in cost["empty_dirs"]],
    )


def _name(workload: Json) -> str:
    name: str = workload["name"]
    return name.rpartition("-")[0] if workload["kind"] == "Pod" else name
