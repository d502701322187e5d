"""The host's side: whether it can carry the lab, and the namespaces that the lab lives in."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from testbed import TestbedError

from . import HOME, cgroups

UNSHARE = [
    *("setpriv", "--pdeathsig=KILL", "unshare"),
    *("--mount", "--propagation=private", "--net", "--uts", "--ipc"),
    *("--pid", "--mount-proc", "--kill-child"),
]
TOOLS = ("unshare", "nsenter", "setpriv", "pivot_root", "ip", "ssh", "cc", "perl", "apt-get")
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def require_suitable() -> None:
    if obstacles := list(_obstacles()):
        raise TestbedError("this host cannot run the nodes:\n- " + "\n- ".join(obstacles))


def _obstacles() -> Iterator[str]:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        yield "it needs x86_64 Linux"
        return
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        yield f"it needs {', '.join(missing)} on the PATH"
    if os.geteuid() != 0:
        yield "it needs root"
    elif not missing and subprocess.run([*UNSHARE, "true"], check=False).returncode:
        yield "it needs the right to make namespaces (CAP_SYS_ADMIN)"
    hierarchies = cgroups.hierarchies()
    if absent := cgroups.NEEDED.difference(*(it.offers() for it in hierarchies)):
        yield f"it needs the cgroup controllers {', '.join(sorted(absent))}"
    elif os.geteuid() == 0 and not all(os.access(it.parent, os.W_OK) for it in hierarchies):
        yield f"it needs to write to {cgroups.ROOT}"


def run_in_lab(command: Sequence[str]) -> int:
    """The end of the namespaces' first process ends every process, mount and interface in them."""
    for ending in ENDINGS:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    state = Path(tempfile.mkdtemp(prefix="admission-ready-e2e-", dir=HOME))
    inside = [sys.executable, "-m", "e2e.lab", "--inside", *command]
    environment = {name: it for name, it in os.environ.items() if "_proxy" not in name.lower()}
    lab = subprocess.Popen([*UNSHARE, *inside], env=environment | {"E2E_LAB": str(state)})
    try:
        return lab.wait()
    finally:
        for ending in ENDINGS:
            signal.signal(ending, signal.SIG_IGN)
        lab.kill()
        lab.wait()
        cgroups.remove(f"{state.name}-*")
        shutil.rmtree(state)
