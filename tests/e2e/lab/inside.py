"""The lab: a network with no way out, in which the tests, Ansible and the nodes live."""

import os
import subprocess
import sys
from pathlib import Path

from testbed import TestbedError

NETWORK = "10.99.0"
GATEWAY = f"{NETWORK}.254"
BRIDGE = "lab0"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def state() -> Path:
    """The folder that goes with the lab."""
    if "E2E_LAB" not in os.environ:
        raise TestbedError("nodes run only in the lab: use `make e2e`, or `python -m e2e.lab`")
    return Path(os.environ["E2E_LAB"])


def become_init() -> None:
    """Returns in a child, while the first process reaps orphans and ends with that child."""
    if os.getpid() != 1:
        raise TestbedError("--inside is only for the first process of the lab's namespaces")
    if child := os.fork():
        while (ended := os.wait())[0] != child:
            pass
        sys.exit(os.waitstatus_to_exitcode(ended[1]))


def furnish() -> None:
    run("mount", "--types=tmpfs", "tmpfs", "/run")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:fe", "up", "type", "bridge")
    run("ip", "address", "add", f"{GATEWAY}/24", "dev", BRIDGE)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", state() / "key")
