import pytest

from testbed import ControlPlane, Options
from testbed.deployed import Pod, deploy
from testbed.fixtures import binary
from testbed.objects import add_node, serve_plans
from testbed.stock import stock_cluster

from .audit import Audit

__all__ = ["binary"]


@pytest.fixture(scope="session")
def plane():
    """A healthy cluster with the nodes `cp1` and `worker`, and the manifests applied."""
    with ControlPlane(Options(audit=True)) as running:
        add_node(running.client, "cp1")
        add_node(running.client, "worker")
        stock_cluster(running.client)
        serve_plans(running.client)
        deploy(running)
        yield running


@pytest.fixture
def pod(plane, tmp_path):
    return Pod(plane, tmp_path)


@pytest.fixture
def audit(plane):
    return Audit(plane)
