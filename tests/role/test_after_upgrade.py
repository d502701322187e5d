"""The proof that an upgrade has landed."""

import pytest
from role_project import include

from testbed.controller import write_program
from testbed.objects import cordoned, kubelet_at


def test_it_checks_once_after_the_last_batch_and_stops_every_host(project, kubespray, plane):
    project.install("collection")
    kubespray["all"]["vars"] |= {"kube_version": plane.version, "admission_ready_retries": 0}
    # This control plane has no Pods whose versions could be judged.
    kubespray["all"]["vars"]["admission_ready_strict"] = False
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    playbook = project.shipped("after_upgrade")
    with kubelet_at(plane.client, "worker", "v1.30.0"), cordoned(plane.client, "cp1"):
        behind = project.playbook(kubespray, playbook, "--tags=node")
        by_fact = "{{ ansible_facts.system | regex_replace('Linux', 'cp1') }}"
        kubespray["kube_control_plane"]["hosts"]["cp1"] = {"kube_override_hostname": by_fact}
        limited = project.playbook(kubespray, playbook, "--limit=cp1")
    task = include("after_upgrade", project.role)
    serial = project.play(kubespray, [task], serial=1, order="reverse_inventory")

    assert (behind.ok, len(behind.failed_hosts)) == (False, 1)
    assert behind.output.count("The kubelet of Node worker is at v1.30.0") == 1
    assert limited.ok
    assert "warning node_left_cordoned" in limited.output
    assert serial.ok
    assert serial.output.count("NOT CHECKED YET") == 1
    assert (
        serial.output.count("PLAY [")
        == serial.output.partition("| Summary")[0].count("PLAY [")
        == 2
    )
    for run in (behind, limited, serial):
        [call] = run.calls
        assert (call.host, call.checks) == ("cp1", ["health", "upgraded"])


@pytest.mark.thorough
def test_a_host_that_skips_it_still_counts_as_come(project, kubespray):
    project.install()
    task = include("after_upgrade", admission_ready_retries=0)
    run = project.play(kubespray, [{**task, "run_once": True}], serial=2)
    [call] = run.calls
    assert call.checks == ["health", "upgraded"]


def test_an_unreachable_control_plane_fails_it_and_is_in_the_report(project, kubespray):
    project.install()
    ssh = write_program(project.bin / "ssh", "#!/bin/sh\necho 'no route' >&2\nexit 255")
    away = {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh)}
    kubespray["kube_control_plane"]["hosts"] = {"cp1": away}
    tasks = [include("after_upgrade", admission_ready_report="after.md"), {"debug": {"msg": "on"}}]
    run = project.play(kubespray, tasks)
    assert not run.ok
    assert '"msg": "on"' not in run.output
    assert "no route" in (project.home / "after.md").read_text()


@pytest.mark.thorough
def test_the_example_uncordons_no_node_whose_kubelet_stayed_old(project, kubespray, plane):
    project.install()
    commands = project.home / "commands"
    for program in ("kubeadm", "kubectl"):
        script = f'#!/bin/sh\necho "$*" >>"{commands}"\necho v{plane.version}'
        write_program(project.bin / program, script)
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    kubespray["all"]["vars"] |= {
        "kube_version": "stable",
        "kubeadm_ignore_preflight_errors": ["SystemVerification"],
        "kubelet_tasks": str(write_program(project.home / "kubelet.yml", "- debug:")),
        "admission_ready_retries": 0,
        # This control plane has no Pods whose versions could be judged.
        "admission_ready_strict": False,
    }
    minor = int(plane.version.split(".")[1])
    with kubelet_at(plane.client, "worker", f"v1.{minor - 1}.0"):
        run = project.playbook(kubespray, project.shipped("kubeadm_upgrade"))
        assert project.playbook(kubespray, project.shipped("kubeadm_upgrade"), "--check").ok
    assert run.failed_hosts == ["worker"]
    assert "blocker not_upgraded" in run.output
    assert "drain worker" in commands.read_text()
    assert "upgrade node --ignore-preflight-errors=SystemVerification" in commands.read_text()
    assert "uncordon cp1" in commands.read_text()
    assert "uncordon worker" not in commands.read_text()


@pytest.mark.thorough
def test_the_example_can_take_one_control_plane_node_at_a_time(project, kubespray, plane):
    project.install()
    commands = project.home / "commands"
    # The API server, which stands for the other node's, stays a patch behind.
    minor, _, patch = plane.version.rpartition(".")
    target = f"{minor}.{int(patch) + 1}"
    for program in ("kubeadm", "kubectl"):
        write_program(project.bin / program, f'#!/bin/sh\necho "$*" >>"{commands}"\necho v{target}')
    kubespray["all"]["vars"] |= {
        "kube_version": target,
        "kubelet_tasks": str(write_program(project.home / "kubelet.yml", "- debug:")),
        "admission_ready_retries": 0,
        # This control plane has no Pods whose versions could be judged.
        "admission_ready_strict": False,
    }
    with kubelet_at(plane.client, "cp1", f"v{target}"):
        run = project.playbook(kubespray, project.shipped("kubeadm_upgrade"), "--limit=cp1")
    assert run.ok
    assert "uncordon cp1" in commands.read_text()
    assert "The API server" in run.output.partition("blocker not_upgraded")[2]


@pytest.mark.thorough
def test_the_first_host_may_be_the_one_that_skips_it(project, kubespray):
    project.install()
    kubespray["kube_control_plane"]["hosts"] = {"cp1": {"admission_ready_enabled": False}}
    run = project.play(kubespray, [include("after_upgrade", admission_ready_retries=0)])
    [call] = run.calls
    assert call.checks == ["health", "upgraded"]
