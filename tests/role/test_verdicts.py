"""The gate stops what would stall, and nothing that kubespray would get through."""

import json
import re

import pytest
from role_project import include

from testbed.controller import write_program
from testbed.objects import drain_stuck, jobs_denied, jobs_warned, mirror_pod_missing, running_pod
from testbed.stock import stock_node

REACHED = {"debug": {"msg": "reached the last gate"}}


def test_a_stuck_drain_blocks_only_where_it_would_stop_kubespray(project, kubespray, plane):
    project.install()
    tasks = [
        include("before_drain", drain_nodes=False),
        include("before_drain", needs_cordoning=False),
        include("before_drain", drain_fallback_enabled=True),
        include("before_drain", upgrade_node_fail_if_drain_fails=False),
        REACHED,
        include("before_drain"),
    ]
    with drain_stuck(plane.client, "worker"):
        run = project.play(kubespray, tasks, hosts="worker")
    assert "reached the last gate" in run.output
    assert not run.ok
    assert "pdb_unsatisfiable" in run.output
    assert ["drain" in call.checks for call in run.calls] == [False] * 2 + [True] * 3


@pytest.mark.thorough
def test_a_denied_job_blocks_only_where_kubeadm_would_create_it(project, kubespray, plane):
    project.install()
    only_node = {**kubespray, "kube_control_plane": {"hosts": {"cp1": {}}}, "kube_node": {}}
    with jobs_denied(plane.client):
        several = project.play(kubespray, [include("before_drain")], hosts="cp1,worker")
        cordoned = project.play(only_node, [include("before_drain")])
        ignored = project.play(
            kubespray, [include("main", kubeadm_ignore_preflight_errors=["all"])]
        )
    assert several.failed_hosts == ["cp1"]
    for run in (cordoned, ignored):
        assert run.ok
        assert "no-jobs" in run.output


@pytest.mark.thorough
def test_a_missing_mirror_pod_does_not_block_a_worker(project, kubespray, plane):
    project.install()
    tasks = [include("before_drain", admission_ready_retries=0)]
    with mirror_pod_missing(plane.client, "cp1"):
        run = project.play(kubespray, tasks, hosts="cp1,worker")
    assert run.failed_hosts == ["cp1"]
    assert "warning mirror_pod_missing" in run.output


def test_bad_input_fails_with_the_modules_words_or_warns(project, alone):
    project.install()
    alone["all"]["vars"]["admission_ready_timeout"] = "soon"
    tasks = [include("main", admission_ready_on_failure="warn"), REACHED, include("main")]
    run = project.play(alone, tasks)
    warned, stopped = run.output.split('"reached the last gate"')
    assert "WARNING: " in warned
    assert not run.ok
    assert "timeout" in stopped.partition("Stop the upgrade")[2]


def test_unicode_line_breaks_in_a_warning_do_not_fail_the_task(project, alone, plane):
    project.install()
    with jobs_warned(plane.client, "first\u2028second\u2029third"):
        run = project.play(alone, [include("main")])
    assert run.ok
    assert re.search("first.+second.+third", run.output.partition("[WARNING]")[2], re.DOTALL)


def test_a_risk_stops_the_survey_and_no_gate_until_it_is_waived(project, kubespray, plane):
    project.install()
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    root = stock_node(project.home / "worker")
    for name in ("a.yaml", "a.yaml.bak"):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
        pod["spec"] = {"containers": [{"name": "a", "image": name}]}
        write_program(root / "etc/kubernetes/manifests" / name, json.dumps(pod))
    kubespray["kube_node"]["hosts"]["worker"] = {"admission_ready_host_root": str(root)}
    said = {"debug": {"msg": "verdict={{ admission_ready_verdict }}"}, "run_once": True}
    tasks = [
        include("main", admission_ready_read_only=True),
        said,
        include("before_upgrade", admission_ready_strict=False, admission_ready_report="lax.json"),
        said,
        include("before_upgrade", admission_ready_report="strict.md"),
    ]
    with running_pod(plane.client, "worker", "scratch"):
        run = project.play(kubespray, tasks, order="sorted")
        pasted = set(re.findall(r"- \{code: (?!check_incomplete).*\}", run.output))
        waived = include("before_upgrade", admission_ready_waive="\n".join(pasted))
        accepted = project.play(kubespray, [waived, said])
    assert run.output.count('"verdict=unsure"') == 2
    assert not run.ok
    assert "Unsure. Cluster: pod_not_replaced. Node worker: static_pod_duplicate." in run.output
    lax = json.loads((project.home / "lax.json").read_text())
    assert (lax["verdict"], lax["ready"]) == ("unsure", True)
    assert len(lax["suggested_waivers"]) == 2
    assert (project.home / "strict.md").read_text().startswith("# Unsure")
    assert accepted.ok
    assert "verdict=ready" in accepted.output
    assert "Not asked" not in accepted.output
    assert "waiver_unused" not in accepted.output
