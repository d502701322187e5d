"""Runs real playbooks, on the oldest and newest ansible-core, against a real control plane."""

import pytest
from role_project import Project

from testbed.fixtures import binary, each_ansible, plane
from testbed.stock import stock_node

__all__ = ["binary", "each_ansible", "plane"]


@pytest.fixture(scope="session")
def gate(tmp_path_factory):
    """Turns the role on, and keeps the host check away from this machine's own files."""
    return {
        "admission_ready_enabled": True,
        # Nothing flaps here, so more rounds would only take time.
        "admission_ready_successes": 1,
        "admission_ready_host_root": str(stock_node(tmp_path_factory.mktemp("node"))),
    }


@pytest.fixture
def project(tmp_path, each_ansible, binary):
    return Project(tmp_path, each_ansible, binary)


@pytest.fixture
def kubespray(plane, gate):
    """An inventory as kubespray's, with the variables that the role reads."""
    variables = {
        **gate,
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
def alone(plane, gate):
    """An inventory that knows nothing of kubespray."""
    variables = {
        **gate,
        "admission_ready_kubeconfig": str(plane.kubeconfig),
    }
    return {"all": {"hosts": {"box": {}}, "vars": variables}}
