"""Runs real playbooks, on the oldest and newest ansible-core, against a real control plane."""

import pytest
from role_project import Project

from testbed.fixtures import binary, each_ansible, plane

__all__ = ["binary", "each_ansible", "plane"]

# Nothing flaps here, so more rounds would only take time.
GATE = {"admission_ready_enabled": True, "admission_ready_successes": 1}


@pytest.fixture
def project(tmp_path, each_ansible, binary):
    return Project(tmp_path, each_ansible, binary)


@pytest.fixture
def kubespray(plane):
    """An inventory as kubespray's, with the variables that the role reads."""
    variables = {
        **GATE,
        "kube_config_dir": str(plane.folder),
        "first_kube_control_plane": "{{ groups['kube_control_plane'] | first }}",
        "kube_override_hostname": "{{ inventory_hostname }}",
        "kube_version": "1.34.3",
        "kubeadm_ignore_preflight_errors": [],
        "main_ip": "127.0.0.1",
        "kube_apiserver_port": int(plane.servers[0].url.rpartition(":")[2]),
        "drain_nodes": True,
        "drain_timeout": "360s",
        "drain_grace_period": 300,
        "drain_pod_selector": "",
        "needs_cordoning": True,
    }
    return {
        "all": {"vars": variables},
        "kube_control_plane": {"hosts": {"cp1": {}, "cp2": {}}},
        "kube_node": {"hosts": {"worker": {}}},
    }


@pytest.fixture
def alone(plane):
    """An inventory that knows nothing of kubespray."""
    variables = {
        **GATE,
        "admission_ready_kubeconfig": str(plane.kubeconfig),
    }
    return {"all": {"hosts": {"box": {}}, "vars": variables}}
