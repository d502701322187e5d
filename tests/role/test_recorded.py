"""Whole results of every entry point on a cluster with several faults, held to a recording.

RECORD=1 writes the recording anew.
"""

import json
import os
import re
from pathlib import Path

import pytest
from role_project import NO_PROGRAMS, include

from testbed.controller import write_program
from testbed.objects import cordoned, drain_stuck, jobs_denied
from testbed.stock import stock_node

RECORDING = Path(__file__).with_name("recorded.json")
CASES = {
    "whole": include("before_upgrade", admission_ready_report="whole.md"),
    "plain": include("before_upgrade", admission_ready_kubespray=False),
    "fallback": include("before_upgrade", drain_fallback_enabled=True, serial=1),
    "undrained": include("before_upgrade", drain_nodes=False, admission_ready_checks="drain,host"),
    "drain": include("before_drain"),
    "main": include("main"),
    "restart": include("after_restart"),
    "after": include("after_upgrade", kube_version="1.35.0"),
}
KEPT = "{{ [admission_ready_result | default({}), admission_ready_host_result | default({})] }}"


def steady(text, project, plane):
    """Without what differs from run to run."""
    for pattern, mark in (
        (re.escape(str(project.home)), "HOME"),
        (re.escape(plane.servers[0].url), "SERVER"),
        (r'\b(kubeconfig|host_root)(=|": "|: )[^;"\n]+', r"\1\2PATH"),
        (r"ansible-tmp-[\d.-]+", "TMP"),
        (r"\d{4}-\d\d-\d\d[T ][\d:]+Z?", "TIME"),
        (r"\b\d[\d.]*(ms|s)\b", "SPAN"),
        (r"(?<=has no verdict\.\*\* ).+", "ANSIBLE'S WORDS"),
        (r"upgrade-health-check-[\w-]+", "JOB"),
    ):
        text = re.sub(pattern, mark, text)
    return text


def gist(result):
    if not result.get("module_version"):
        return result.get("ready")
    left_out = ("elapsed", "timeline", "failed_when_result", "exception", "module_version")
    kept = {key: it for key, it in result.items() if key not in left_out}
    # Ansible leaves an empty list of warnings out of a module's result.
    return {key: it for key, it in kept.items() if it or key != "warnings"}


@pytest.mark.thorough
def test_every_entry_point_gives_what_was_recorded(project, kubespray, plane):
    project.install()
    flagged = stock_node(project.home / "flagged")
    write_program(flagged / "etc/default/kubelet", "KUBELET_EXTRA_ARGS=--cloud-config=/a\n")
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    kubespray["kube_node"]["hosts"] = {
        "worker": {"admission_ready_host_root": str(flagged)},
        NO_PROGRAMS: {},
    }
    kubespray["all"]["vars"] |= {
        "bin_dir": str(plane.program("kubectl").parent),
        "admission_ready_on_failure": "warn",
        "admission_ready_retries": 0,
    }

    def play(cases, *arguments):
        tasks = []
        for name, task in cases.items():
            saved = f"{project.home}/{name}.{{{{ inventory_hostname }}}}.kept"
            content = KEPT.replace(" }}", " | to_json }} ")
            tasks += [task, {"copy": {"content": content, "dest": saved}, "when": when}]
        assert project.play(kubespray, tasks, *arguments).ok

    when = f"inventory_hostname != '{NO_PROGRAMS}'"
    with drain_stuck(plane.client, "worker"), jobs_denied(plane.client):
        play(CASES)
        play({"limited": include("before_upgrade")}, "--limit=worker")
        with cordoned(plane.client, "worker"):
            play({"cordoned": include("before_upgrade")})

    found = {
        "whole.md": steady((project.home / "whole.md").read_text(), project, plane).split("\n")
    }
    for path in sorted(project.home.glob("*.kept")):
        results = json.loads(steady(path.read_text(), project, plane))
        # A result that is the same as an earlier one is named, not repeated.
        for name, result in zip(("cluster", "node"), map(gist, results), strict=True):
            earlier = next((key for key, it in found.items() if it == result), None)
            found[f"{path.stem}.{name}"] = earlier or result
    if os.environ.get("RECORD"):
        RECORDING.write_text(json.dumps(found, indent=1) + "\n")
    assert found == json.loads(RECORDING.read_text())
