"""Turns fresh namespaces into a machine of its own, on which nothing reaches the host."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from testbed import TestbedError

from . import ADDRESS, NAME

CGROUPS = Path("/sys/fs/cgroup")
CONTROLLERS = (
    "cpu",
    "cpuacct",
    "cpuset",
    "memory",
    "devices",
    "freezer",
    "blkio",
    "pids",
    "systemd",
)
OVERLAID = ("/etc", "/usr", "/opt")
EMPTIED = ("/var/lib", "/var/log", "/run")

# The kubelet insists on these values, and they belong to the whole host.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def become_init() -> None:
    """Returns in a child, while the first process reaps orphans and ends with that child."""
    if os.getpid() != 1:
        raise TestbedError("--inside is only for the first process of the node's namespaces")
    if child := os.fork():
        while (ended := os.wait())[0] != child:
            pass
        sys.exit(os.waitstatus_to_exitcode(ended[1]))


def isolate(state: Path) -> None:
    _own_files(state)
    _own_cgroups()
    _own_sysctls()
    # Containers need shared mounts. unshare has cut the tie to the host's.
    _run("mount", "--make-rshared", "/")
    _own_network()


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def _own_files(state: Path) -> None:
    def folder(*parts: str) -> Path:
        path = state.joinpath(*(part.lstrip("/") for part in parts))
        path.mkdir(parents=True)
        return path

    for place in OVERLAID:
        layers = f"lowerdir={place},upperdir={folder(place, 'up')},workdir={folder(place, 'work')}"
        _run("mount", "--types=overlay", f"--options={layers}", "overlay", place)
    for place in EMPTIED:
        _run("mount", "--bind", folder(place), place)
    os.environ["HOME"] = str(folder("home"))
    for hosts_own in ("/etc/kubernetes", "/etc/cni", "/etc/containerd"):
        shutil.rmtree(hosts_own, ignore_errors=True)
    # With no systemctl, kubeadm leaves starting the kubelet to us.
    Path("/usr/bin/systemctl").unlink(missing_ok=True)


def _own_cgroups() -> None:
    """Mounted anew, each hierarchy starts at the cgroup that the host lent."""
    _run("umount", "--recursive", "/sys")
    _run("mount", "--types=sysfs", "--read-only", "sysfs", "/sys")
    _run("mount", "--types=tmpfs", "tmpfs", CGROUPS)
    for name in CONTROLLERS:
        (CGROUPS / name).mkdir()
        options = "none,name=systemd" if name == "systemd" else name
        _run("mount", "--types=cgroup", f"--options={options}", "cgroup", CGROUPS / name)


def _own_sysctls() -> None:
    """Only this namespace's net/ stays writable. The kubelet reads stand-ins for the rest."""
    _run("mount", "--bind", "/proc/sys", "/proc/sys")
    _run("mount", "--bind", "/proc/sys/net", "/proc/sys/net")
    _run("mount", "--options=remount,bind,ro", "/proc/sys")
    for name, value in KUBELET_SYSCTLS.items():
        stand_in = Path("/run", name.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        _run("mount", "--bind", "--read-only", stand_in, f"/proc/sys/{name}")


def _own_network() -> None:
    socket.sethostname(NAME)
    for name, text in {
        "hosts": f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n",
        "resolv.conf": "nameserver 127.0.0.1\n",
    }.items():
        # Either may be a link into /run.
        Path("/etc", name).unlink(missing_ok=True)
        Path("/etc", name).write_text(text)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    _run("ip", "link", "set", "lo", "up")
    _run("ip", "link", "add", "node0", "up", "type", "bridge")
    _run("ip", "address", "add", f"{ADDRESS}/24", "dev", "node0")
