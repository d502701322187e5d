"""The release files, and the tarball as a user installs it."""

import subprocess

from collection_user import TARBALL, assert_ready

from testbed.deployed import IMAGE, MANIFESTS

BINARIES = ["admission_ready-linux-aarch64", "admission_ready-linux-x86_64"]


def test_task_and_role_pass_by_their_full_names(each_controller, dist, plane, gate):
    each_controller.install(dist / TARBALL)
    assert_ready(each_controller.module(gate))
    assert_ready(each_controller.role(plane.kubeconfig))
    each_controller.before_and_after(plane)


def test_the_tarball_holds_the_bare_binaries_and_the_playbooks(controller, dist):
    controller.install(dist / TARBALL)
    for name in BINARIES:
        assert (controller.collection / "bin" / name).read_bytes() == (dist / name).read_bytes()
    playbooks = sorted((controller.collection / "playbooks").glob("*.yml"))
    names = [f"k8s_upgrade.preflight.{playbook.stem}" for playbook in playbooks]
    assert names
    controller.run("ansible-playbook", "--syntax-check", *names)


def test_sizes_and_checksums(dist):
    assert (dist / TARBALL).stat().st_size < 13_000_000
    for name in BINARIES:
        assert (dist / name).stat().st_size <= 12_000_000
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=dist, text=True)
    names = [MANIFESTS.name, IMAGE.name, *BINARIES, TARBALL]
    assert checked.splitlines() == [f"{name}: OK" for name in names]
