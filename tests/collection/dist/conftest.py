import os

import pytest
from controller import CHECKOUT, TARBALL


@pytest.fixture(scope="session", autouse=True)
def dist():
    assert os.geteuid() == 0, "`make test-dist` needs root, for mount namespaces and chroot"
    assert (CHECKOUT / "dist" / TARBALL).is_file(), "run `make dist` first"
    return CHECKOUT / "dist"
