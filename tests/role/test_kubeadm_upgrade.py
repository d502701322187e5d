"""How the upgrade's playbook prepares a scripted kubeadm. tests/e2e runs it with the real one."""

import pytest

from testbed.controller import write_program

pytestmark = pytest.mark.thorough


@pytest.fixture
def upgrade(project, kubespray):
    """Gives the run, without its gates, and each upgrade that kubeadm was asked for."""
    project.install()
    commands = project.home / "commands"
    commands.touch()

    def run(kubeadm, *arguments, **variables):
        script = f'#!/bin/sh\n[ $1 = version ] || echo "$*" >>"{commands}"\necho {kubeadm}'
        write_program(project.bin / "kubeadm", script)
        kubespray["all"]["vars"] |= variables
        playbook = project.shipped("kubeadm_upgrade")
        done = project.playbook(kubespray, playbook, "-eadmission_ready_enabled=false", *arguments)
        return done, commands.read_text().splitlines()

    return run


@pytest.mark.parametrize("kubeadm", ["v1.33.9", "v1.34.2", "v1.35.0"])
def test_a_kubeadm_that_does_not_fit_stops_it_before_any_upgrade(upgrade, kubeadm):
    run, upgrades = upgrade(kubeadm)
    assert not run.ok
    assert "which cannot upgrade to 1.34.3" in run.output
    assert upgrades == []


def test_each_node_gets_its_own_patches(upgrade, kubespray, tmp_path):
    kubespray["kube_control_plane"]["hosts"]["cp2"] = {"kubeadm_patches_dir": ""}
    run, upgrades = upgrade("v1.34.10", kubeadm_patches_dir=str(tmp_path))
    assert run.ok
    assert [it.split()[-1] for it in upgrades] == [f"--patches={tmp_path}", "--patches="]


def test_a_missing_folder_of_patches_stops_it_before_any_upgrade(upgrade, kubespray, tmp_path):
    kubespray["kube_control_plane"]["hosts"]["cp2"] = {"kubeadm_patches_dir": f"{tmp_path}/typo"}
    run, upgrades = upgrade("v1.34.3")
    assert run.failed_hosts == ["cp2"]
    assert upgrades == []
