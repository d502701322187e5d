"""pytest fixtures, for a conftest.py to import."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from .control_plane import ControlPlane
from .controller import LIBRARY
from .objects import add_node
from .programs import chosen_ansibles, install_ansible
from .stock import stock_cluster


@pytest.fixture(scope="session")
def plane() -> Iterator[ControlPlane]:
    """A healthy kubeadm cluster with the nodes `cp1` and `worker`."""
    with ControlPlane() as running:
        add_node(running.client, "cp1")
        add_node(running.client, "worker")
        stock_cluster(running.client)
        yield running


@pytest.fixture(scope="session")
def binary() -> Path:
    """The module under test."""
    path = LIBRARY / "admission_ready"
    assert path.is_file(), f"{path} is missing: run `make build` first"
    return path


@pytest.fixture(params=chosen_ansibles(), ids="ansible-{}".format)
def each_ansible(request: pytest.FixtureRequest) -> Path:
    """The programs of each ansible-core in turn. `ANSIBLE_CORES` narrows them."""
    return install_ansible(request.param)
