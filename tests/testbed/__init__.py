"""A real Kubernetes control plane for tests: etcd and API servers, with no root and no Docker.

with ControlPlane(Options(servers=2)) as plane:
    plane.open_window()
    run_something(plane.kubeconfig)
"""

from .client import Answer, Client
from .control_plane import ControlPlane, Options
from .errors import TestbedError
from .programs import cache_dir, install_conda, install_kubernetes, program
from .waiting import wait_for

__all__ = [
    "Answer",
    "Client",
    "ControlPlane",
    "Options",
    "TestbedError",
    "cache_dir",
    "install_conda",
    "install_kubernetes",
    "program",
    "wait_for",
]
