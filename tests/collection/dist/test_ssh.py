"""The release over real SSH, with pipelining on, as an unprivileged user with sudo."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from collection_user import TARBALL, assert_ready, assert_refused

from testbed import cache_dir, install_conda, wait_for
from testbed.sandbox import Sandbox


@pytest.fixture(scope="module")
def openssh():
    return install_conda("openssh", ["openssh==10.5p1"]) / "bin"


def unpacked_sudo():
    """Debian's sudo, for a host that has none, without installing it."""
    folder = cache_dir() / "sudo"
    if not shutil.which("sudo") and not (folder / "usr/bin/sudo").exists():
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        apt = f"apt-get -q -o Dir::State::Lists='{folder}/lists' -o Dir::Cache='{folder}'"
        script = f"{apt} update && {apt} download sudo && dpkg-deb --extract sudo_*.deb ."
        subprocess.run(script, shell=True, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def node(openssh):
    """The inventory variables of a host behind an sshd of our own."""
    with contextlib.closing(Sandbox()) as sandbox:
        keys, port = sandbox.folder, sandbox.reserve_port()
        for name in ("host", "user"):
            subprocess.run([openssh / "ssh-keygen", "-qN", "", "-f", keys / name], check=True)
        (keys / "known").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
        script = Path(__file__).with_name("node.sh")
        arguments = [openssh / "sshd", str(port), keys, unpacked_sudo()]
        sshd = sandbox.spawn("sshd", [script, *arguments])

        def listening():
            sshd.require_running()
            return "Server listening" in sshd.log.read_text()

        wait_for("sshd", listening)
        yield {
            "ansible_host": "127.0.0.1",
            "ansible_port": port,
            "ansible_user": "operator",
            "ansible_ssh_private_key_file": str(keys / "user"),
            "ansible_ssh_args": f"-F none -o UserKnownHostsFile={keys / 'known'}",
            "ansible_pipelining": True,
        }


@pytest.fixture
def ansible(each_controller, dist, openssh):
    each_controller.install(dist / TARBALL)
    each_controller.environment["PATH"] = f"{openssh}:{each_controller.environment['PATH']}"
    del each_controller.environment["ANSIBLE_REMOTE_TMP"]
    return each_controller


def test_with_a_kubeconfig_from_the_controller(ansible, node, plane):
    kubeconfig = yaml.safe_load(plane.kubeconfig.read_text())
    assert_ready(ansible.module({"kubeconfig": kubeconfig}, host=node))


def test_become_reads_a_kubeconfig_that_only_root_may(ansible, node, gate):
    assert_refused(ansible.module(gate, host=node), "ermission denied")
    assert_ready(ansible.module(gate, host=node, become=True))


def test_a_noexec_temporary_folder_is_named_with_the_way_out(ansible, node, gate):
    result = ansible.module(gate, host=node | {"ansible_remote_tmp": "/mnt/noexec"}, become=True)
    assert_refused(result, "from /mnt/noexec", "mounted noexec", "ansible_remote_tmp")


def test_noexec_for_an_unprivileged_become_user_names_the_other_setting(ansible, node, gate):
    host = node | {"ansible_system_tmpdirs": ["/mnt/noexec"]}
    result = ansible.module(gate, host=host, become=True, become_user="sshd")
    assert_refused(result, "from /mnt/noexec", "ansible_system_tmpdirs")
