"""Some eviction webhooks act on a dry run, so one of an unknown name is never asked."""

import pytest
from role_project import ENTRY_POINTS, include

from testbed.controller import write_program
from testbed.objects import running_pod
from testbed.webhook import eviction_webhook


@pytest.fixture
def asked(project, plane):
    """The requests that reach a webhook on the eviction of a Pod of `worker`."""
    project.install()
    with (
        running_pod(plane.client, "worker", "db") as pod,
        eviction_webhook(plane, "evictions.example.com", pod) as requests,
    ):
        yield requests


def warned(call):
    findings = call.result["findings"]
    return ("eviction_not_tried", "warning") in [(f["code"], f["severity"]) for f in findings]


def test_by_no_entry_point(project, alone, asked):
    alone["all"]["vars"]["admission_ready_nodes"] = ["worker"]
    tasks = [
        *(include(entry) for entry in ENTRY_POINTS),
        *(include(entry, admission_ready_checks=["drain"]) for entry in ("main", "after_restart")),
    ]
    run = project.play(alone, tasks)
    assert run.ok
    assert asked == []
    assert [warned(call) for call in run.calls] == [True, False, False, True, True]
    assert "risk eviction_not_tried" in run.output


@pytest.mark.thorough
def test_not_by_the_kubespray_guard(project, kubespray, asked):
    run = project.playbook(
        kubespray, project.shipped("kubespray_guard"), "-eadmission_ready_strict=no"
    )
    assert run.ok
    assert asked == []
    assert [warned(call) for call in run.calls] == [False, False, False, True]


@pytest.mark.thorough
def test_not_by_the_kubeadm_upgrade(project, kubespray, asked):
    commands = project.home / "commands"
    for name in ("kubeadm", "kubectl"):
        write_program(project.bin / name, f'#!/bin/sh\necho "$*" >>"{commands}"\necho v1.34.3')
    kubelet_tasks = write_program(project.home / "kubelet.yml", "- debug:")
    kubespray["all"]["vars"]["kubelet_tasks"] = str(kubelet_tasks)
    # A webhook whose evictions are not sent leaves the drains unjudged.
    kubespray["all"]["vars"]["admission_ready_strict"] = False
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    run = project.playbook(kubespray, project.shipped("kubeadm_upgrade"))
    assert run.ok
    assert commands.read_text().endswith(" uncordon worker\n")
    assert asked == []
    assert [call.stage for call in run.calls if warned(call)] == ["cluster", "before_drain"]
