import os
from pathlib import Path

import pytest
from controller import CHECKOUT, TARBALL, VENVS, Controller

from testbed import ControlPlane


@pytest.fixture(scope="session")
def plane():
    with ControlPlane() as running:
        yield running


@pytest.fixture
def gate(plane):
    """The module's arguments for a cluster that passes."""
    return {"kubeconfig": str(plane.kubeconfig)}


@pytest.fixture(scope="session")
def binary():
    library = Path(os.environ.get("ADMISSION_READY_LIBRARY") or CHECKOUT / "library")
    assert (library / "admission_ready").is_file(), "run `make build` first"
    return library / "admission_ready"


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
    return Controller(tmp_path, system_programs)


@pytest.fixture(params=VENVS)
def each_controller(request, tmp_path, system_programs):
    """A controller of each supported ansible-core."""
    return Controller(tmp_path, system_programs, request.param)


@pytest.fixture(scope="session")
def source_collection(tmp_path_factory, system_programs):
    """The collection as an install from git leaves it, with no binary."""
    builder = Controller(tmp_path_factory.mktemp("source"), system_programs)
    builder.run("ansible-galaxy", "collection", "build", CHECKOUT)
    builder.install(TARBALL)
    return builder.collection
