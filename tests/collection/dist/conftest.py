import os

import pytest
from collection_user import TARBALL
from testbed.controller import CHECKOUT


@pytest.fixture(scope="session", autouse=True)
def dist():
    assert os.geteuid() == 0, "`make test-dist` needs root, for mount namespaces and chroot"
    assert (CHECKOUT / "dist" / TARBALL).is_file(), "run `make dist` first"
    return CHECKOUT / "dist"
