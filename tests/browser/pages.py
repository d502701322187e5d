"""Results that no small cluster gives, made from real ones. The binary draws them all."""

import json
import subprocess
import tempfile
from typing import Any

from testbed.client import Json
from testbed.controller import LIBRARY

MARKUP = (
    "\"'></title></style></text></svg></pre><script>document.title='ran'</script>"
    "<img src=x.png onerror=alert(1)><a href=x.html>&amp;<!--"
)
# The keys whose values are names of ours, dates and times. Any other text may be anyone's.
FIXED = {
    *("check", "checks", "checked_at", "code", "outlook", "severity", "status", "verdict"),
    *("table_date", "until"),
}


def module(arguments: Json) -> Json:
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(arguments, file)
        file.flush()
        answer: Json = json.loads(subprocess.check_output([LIBRARY / "admission_ready", file.name]))
    return answer


def of_role(cluster: Json, nodes: Json) -> str:
    """The page that `before_upgrade` puts together of its results."""

    def host(name: str) -> Json:
        return {"name": name, "is_control_plane": False, "variables": {}}

    results = [{"host": host(name), "result": result} for name, result in nodes.items()]
    call = {"host": host("first"), "cluster": cluster, "nodes": results, "format": "html"}
    return str(module({"_role": call})["_role"]["document"])


def of_survey(clusters: Json) -> str:
    return str(module({"_survey": clusters})["page"])


def with_markup(value: Any, key: str = "") -> Any:  # noqa: ANN401
    """A result in which every text ends in MARKUP, and every node's name starts with markup."""
    if key in FIXED:
        return value
    if key in ("options", "node_versions"):
        return {name + MARKUP: with_markup(it) for name, it in value.items()}
    if isinstance(value, dict):
        kept = {"reason": value["reason"]} if "certain" in value else {}
        return {name: with_markup(it, name) for name, it in value.items()} | kept
    if isinstance(value, list):
        return [with_markup(it, key) for it in value]
    if key in ("nodes", "will_hang", "may_hang"):
        return f"<i>{value}{MARKUP}"
    return value + MARKUP if isinstance(value, str) else value


def enlarged(result: Json) -> Json:
    """With 500 batches, of which one hangs, and 1,000 findings and outages like its own."""
    times = [40 + number * 7 % 90 for number in range(500)]
    batches = [
        {
            "nodes": [f"node-{number:03}"],
            "likely_seconds": seconds,
            "worst_seconds": 400,
            "will_hang": ["node-333"] if number == 333 else [],
            "may_hang": ["node-120"] if number == 120 else [],
        }
        for number, seconds in enumerate(times)
    ]

    def copies(all_: list[Json], key: str) -> list[Json]:
        made = [all_[number % len(all_)] for number in range(1000)]
        return [it | {key: it[key] | {"name": f"copy-{number}"}} for number, it in enumerate(made)]

    findings = copies([it for it in result["findings"] if it["object"]], "object")
    for number, finding in enumerate(findings):
        finding["message"] += f" It is number {number}."
    [cost] = result["cost"]
    down = copies(cost["down"], "workload")
    cost = cost | {"batches": batches, "likely_seconds": sum(times), "down": down}
    return result | {"findings": findings, "cost": [cost]}
