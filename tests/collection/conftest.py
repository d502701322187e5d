from pathlib import Path

import pytest
from collection_user import TARBALL, User

from testbed.controller import CHECKOUT
from testbed.fixtures import binary, each_ansible, plane
from testbed.programs import OLDEST_ANSIBLE, install_ansible

__all__ = ["binary", "each_ansible", "plane"]


@pytest.fixture
def gate(plane):
    """The module's arguments for a cluster that passes."""
    return {"kubeconfig": str(plane.kubeconfig)}


@pytest.fixture(scope="session")
def system_programs(tmp_path_factory):
    """A folder of the system's programs, less cargo and any installed admission_ready."""
    folder = tmp_path_factory.mktemp("programs")
    found = {path.name: path for place in ("/bin", "/usr/bin") for path in Path(place).iterdir()}
    for name in found.keys() - {"cargo", "admission_ready"}:
        (folder / name).symlink_to(found[name])
    return folder


@pytest.fixture
def controller(tmp_path, system_programs):
    """For what depends on the plugins' Python more than on Ansible, so on the oldest."""
    return User(tmp_path, install_ansible(OLDEST_ANSIBLE), system_programs)


@pytest.fixture
def each_controller(tmp_path, each_ansible, system_programs):
    return User(tmp_path, each_ansible, system_programs)


@pytest.fixture(scope="session")
def source_collection(tmp_path_factory, system_programs):
    """The collection as an install from git leaves it, with no binary."""
    home = tmp_path_factory.mktemp("source")
    builder = User(home, install_ansible(OLDEST_ANSIBLE), system_programs)
    builder.run("ansible-galaxy", "collection", "build", CHECKOUT)
    builder.install(TARBALL)
    return builder.collection
