"""What the collection holds, and what Ansible makes of it."""

import json
import shutil
import tarfile

import yaml
from collection_user import NAME, TARBALL, VERSION, assert_ready, assert_refused

from testbed.controller import CHECKOUT
from testbed.programs import OLDEST_ANSIBLE, install_ansible

DOCS = yaml.safe_load((CHECKOUT / "library/admission_ready.yml").read_text())


def test_the_collection_has_the_crates_version():
    assert yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"] == VERSION


def test_build_output_is_not_packed(controller):
    checkout = controller.home / "checkout"
    for name in ("target/release/x", "dist/x", "library/admission_ready", ".ansible/x", "src/x"):
        (checkout / name).parent.mkdir(parents=True)
        (checkout / name).touch()
    shutil.copy(CHECKOUT / "galaxy.yml", checkout)

    controller.run("ansible-galaxy", "collection", "build", checkout)

    with tarfile.open(controller.home / TARBALL) as packed:
        files = {member.name for member in packed if member.isfile()}
    assert files == {"MANIFEST.json", "FILES.json", "src/x"}


def test_ansible_doc_shows_module_and_role(each_controller, each_ansible, source_collection):
    shutil.copytree(source_collection, each_controller.collection, symlinks=True)

    text = each_controller.run("ansible-doc", NAME).output
    assert "WARNING" not in each_controller.output
    for name in [*DOCS["DOCUMENTATION"]["options"], *DOCS["RETURN"], "EXAMPLES", f"{NAME}:"]:
        assert name in text

    text = each_controller.run("ansible-doc", "--type=role", NAME).output
    defaults = yaml.safe_load((CHECKOUT / "roles/admission_ready/defaults/main.yml").read_text())
    for name in [*defaults, "before_drain", "after_restart", "before_upgrade", "after_upgrade"]:
        assert name in text
    assert "EXAMPLES" in text or each_ansible == install_ansible(OLDEST_ANSIBLE), "2.16 shows none"


def test_results_hold_the_documented_keys(controller, source_collection, gate, binary):
    shutil.copytree(source_collection, controller.collection, symlinks=True)
    without_binary = controller.module(gate)
    assert_refused(without_binary)
    assert without_binary["checks"] == []
    optional = {"addons", "cost", "rollout", "route", "server_warnings", "kubeadm_patches"}
    always = DOCS["RETURN"].keys() - optional
    assert without_binary.keys() >= always

    (controller.bin / "admission_ready").symlink_to(binary)
    unknown_kind = {"apiVersion": "example.com/v1", "kind": "Absent", "metadata": {"name": "x"}}
    result = controller.module(gate | {"probes": [unknown_kind], "retries": 0})

    ansibles_own = {"changed", "failed", "warnings", "exception"}
    assert result.keys() - ansibles_own == always
    for key in ("servers", "findings", "timeline"):
        assert result[key][0].keys() == DOCS["RETURN"][key]["contains"].keys() - {"step", "request"}


def test_library_and_roles_work_beside_a_playbook(each_controller, plane, binary):
    home = each_controller.home
    for folder in ("library", "roles"):
        shutil.copytree(CHECKOUT / folder, home / folder)
    shutil.copy(binary, home / "library")

    assert_ready(each_controller.role(plane.kubeconfig, name="admission_ready"))
    shown = json.loads(
        each_controller.run("ansible-doc", "-jM", "library", "admission_ready").output
    )
    assert shown["admission_ready"]["return"].keys() == DOCS["RETURN"].keys()
