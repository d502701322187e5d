"""The static binaries on hosts that offer them nothing."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from collection_user import assert_ready
from testbed.controller import CHECKOUT

from testbed import cache_dir, install_conda

# An NSS module that kills whoever loads it, and a program that looks a name up the usual way.
TRAP = "__attribute__((constructor)) void trap(void) { __builtin_trap(); }"
LOOKUP = '#include <netdb.h>\nint main(void) { return !gethostbyname("kubernetes"); }'


@pytest.fixture
def root(tmp_path, dist, plane):
    """A file system with only the x86_64 binary and its input."""
    shutil.copy(dist / "admission_ready-linux-x86_64", tmp_path / "admission_ready")
    shutil.copy(plane.kubeconfig, tmp_path / "admin.conf")
    (tmp_path / "args").write_text(json.dumps({"kubeconfig": "admin.conf"}))
    return tmp_path


@pytest.fixture
def foreign_nss(root):
    """Names the server by a host name, on a host whose lookups go to a foreign module."""
    kubeconfig = root / "admin.conf"
    kubeconfig.write_text(kubeconfig.read_text().replace("//127.0.0.1:", "//kubernetes:"))
    (root / "etc").mkdir()
    (root / "etc/hosts").write_text("127.0.0.1 kubernetes\n")
    (root / "etc/nsswitch.conf").write_text("hosts: foreign\n")


def in_chroot(root, *command):
    return subprocess.run(
        [shutil.which("chroot"), root, *command],
        env={"LD_LIBRARY_PATH": "/"},
        capture_output=True,
        check=False,
    )


def compile_c(source, output, *flags):
    subprocess.run(["cc", *flags, "-o", output, "-xc", "-"], input=source.encode(), check=True)


def assert_ready_by_name(printed):
    result = json.loads(printed)
    assert_ready(result)
    assert result["servers"][0]["url"].startswith("https://kubernetes:")


def test_x86_64_passes_in_an_empty_chroot(root):
    assert_ready(json.loads(in_chroot(root, "/admission_ready", "/args").stdout))


@pytest.mark.usefixtures("foreign_nss")
def test_x86_64_loads_no_nss_module(root):
    compile_c(TRAP, root / "libnss_foreign.so.2", "-shared", "-nostdlib")
    compile_c(LOOKUP, root / "lookup", "-static")
    assert in_chroot(root, "/lookup").returncode == -signal.SIGILL, "the trap does not work"

    assert_ready_by_name(in_chroot(root, "/admission_ready", "/args").stdout)


@pytest.mark.usefixtures("foreign_nss")
def test_aarch64_passes_under_qemu_whatever_nsswitch_says(root, dist):
    qemu = install_conda("qemu", ["qemu-execve-aarch64==10.2.2"]) / "bin/qemu-execve-aarch64"
    # With -L, the files under root stand in for the host's.
    command = [qemu, "-L", root, dist / "admission_ready-linux-aarch64", "args"]
    done = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=False)
    assert_ready_by_name(done.stdout)


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_a_binary_needs_no_loader_or_new_cpu_and_names_no_build_folder(dist, machine):
    binary = dist / f"admission_ready-linux-{machine}"
    headers = subprocess.check_output(["readelf", "--segments", "--notes", binary], text=True)
    assert "INTERP" not in headers
    assert "x86-64-v" not in headers
    for folder in (CHECKOUT, cache_dir(), Path.home() / ".cargo"):
        assert binary.read_bytes().find(f"{folder}/".encode()) == -1, folder
