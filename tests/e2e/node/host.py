"""The host's side: whether it can carry the node, and the namespaces and cgroups that it lends."""

import contextlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from testbed import TestbedError, cache_dir, wait_for

from .isolation import CGROUPS, CONTROLLERS, EMPTIED
from .software import home

UNSHARE = [
    "unshare",
    *("--mount", "--propagation=private", "--net", "--uts", "--ipc", "--cgroup"),
    *("--pid", "--mount-proc", "--kill-child"),
]


def require_suitable() -> None:
    if obstacles := list(_obstacles()):
        raise TestbedError("this host cannot run the node:\n- " + "\n- ".join(obstacles))


def _obstacles() -> Iterator[str]:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        yield "it needs x86_64 Linux"
        return
    tools = ("unshare", "mount", "ip", "cc", "apt-get", "dpkg-deb")
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        yield f"it needs {', '.join(missing)} on the PATH"
    if os.geteuid() != 0:
        yield "it needs root"
    elif not missing and subprocess.run([*UNSHARE, "true"], check=False).returncode:
        yield "it needs the right to make namespaces (CAP_SYS_ADMIN)"
    if absent := [name for name in CONTROLLERS if not (CGROUPS / name / "tasks").exists()]:
        yield f"it needs cgroup v1, and {CGROUPS} has no such hierarchy for {', '.join(absent)}"
    elif os.geteuid() == 0 and not os.access(CGROUPS / "memory", os.W_OK):
        yield f"it needs to write to {CGROUPS}"
    for needed in (Path.cwd(), cache_dir(), Path(sys.executable).resolve()):
        if any(needed.is_relative_to(folder) for folder in EMPTIED):
            yield f"{needed} must not be under {', '.join(EMPTIED)}, which the node hides"


def run_in_namespaces(command: Sequence[str]) -> int:
    """The end of the namespaces' first process ends every process, mount and interface in them."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with contextlib.ExitStack() as stack:
        state = stack.enter_context(tempfile.TemporaryDirectory(prefix="state-", dir=home()))
        groups = [stack.enter_context(_child_cgroup(name)) for name in CONTROLLERS]

        def join_groups() -> None:
            for group in groups:
                (group / "cgroup.procs").write_text(str(os.getpid()))

        inside = [sys.executable, "-m", "e2e.node", f"--inside={state}", *command]
        node = subprocess.Popen([*UNSHARE, *inside], preexec_fn=join_groups)  # noqa: PLW1509 - no threads
        try:
            return node.wait()
        finally:
            node.kill()
            node.wait()


@contextlib.contextmanager
def _child_cgroup(controller: str) -> Iterator[Path]:
    """A cgroup below the caller's own, so that the caller's limits still hold."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = next(at for _, names, at in lines if controller in names.removeprefix("name=").split(","))
    parent = CGROUPS / controller / own.lstrip("/")
    group = parent / f"admission-ready-e2e-{os.getpid()}"
    group.mkdir()
    try:
        if controller == "cpuset":
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((parent / setting).read_text())
        yield group
    finally:
        wait_for(f"{group} to empty", lambda: _remove_cgroup(group))


def _remove_cgroup(group: Path) -> bool:
    with contextlib.suppress(OSError):
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()
    return not group.exists()
