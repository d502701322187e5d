"""The kubespray playbooks, on a small invented tree with kubespray's layout."""

import json
import shutil

import pytest
import yaml
from role_project import INSTALLS

from testbed.controller import write_program
from testbed.objects import cordoned, drain_stuck

PRE_UPGRADE = "roles/upgrade/pre-upgrade/tasks/main.yml"
UPGRADE = "roles/kubernetes/control-plane/tasks/kubeadm-upgrade.yml"
TREE = {
    PRE_UPGRADE: """\
---
- name: Decide
  debug:
    msg: about to cordon and drain, après vous
# Next comes: kubectl cordon {{ node }}
- name: Empty the node
  block:
    - debug:
        msg: "kubectl cordon {{ inventory_hostname }}"

- name: Undo
  debug:
    msg: "kubectl uncordon {{ inventory_hostname }}\"""",
    UPGRADE: """\
---
- name: Up before
  import_tasks: check-api.yml

- name: Apply
  debug:
    msg: >-
      /bin/kubeadm upgrade apply -y

- name: Flush
  meta: flush_handlers

- name: Up after
  import_tasks: check-api.yml
  when: true

- name: Last
  debug:
""",
    "roles/kubernetes/control-plane/tasks/check-api.yml": "- debug:\n",
}
FLOW = [{"include_tasks": f"spray/{PRE_UPGRADE}"}, {"include_tasks": f"spray/{UPGRADE}"}]


def plant(project, tree):
    for name, text in tree.items():
        write_program(project.home / "spray" / name, text)


def read(project):
    files = (path for path in (project.home / "spray").rglob("*") if path.is_file())
    return {str(f.relative_to(project.home / "spray")): f.read_bytes().decode() for f in files}


def wire(project, *arguments):
    return project.playbook(
        {}, project.shipped("kubespray_wire"), "-ekubespray_dir=spray", *arguments
    )


def names(text):
    return [task["name"].removeprefix("Admission ready | ") for task in yaml.safe_load(text)]


@pytest.mark.parametrize(("how", "line_end"), [("checkout", "\r\n"), ("collection", "\n")])
def test_wiring_is_idempotent_and_reversible(project, how, line_end):
    project.install(how)
    tree = {name: text.replace("\n", line_end) for name, text in TREE.items()}
    plant(project, tree)

    assert wire(project).ok
    wired = read(project)
    assert names(wired[PRE_UPGRADE]) == ["Decide", "before_drain", "Empty the node", "Undo"]
    assert names(wired[UPGRADE]) == [
        *("Up before", "main", "Apply"),
        *("Flush", "Up after", "after_restart", "Last"),
    ]
    assert f"name: {project.role}\n" in wired[UPGRADE]

    assert "changed=0" in wire(project).output
    assert read(project) == wired
    assert wire(project, "-ewiring=absent").ok
    assert read(project) == tree


def test_a_wired_tree_gates_when_on_and_needs_nothing_when_off(project, kubespray):
    project.install("collection")
    plant(project, TREE)
    assert wire(project).ok

    on = project.play(kubespray, FLOW, hosts="cp1")
    assert on.ok
    assert [call.options["checks"][-1] for call in on.calls] == ["drain", "kubeadm", "writes"]

    shutil.rmtree(project.collection)
    del kubespray["all"]["vars"]["admission_ready_enabled"]
    assert project.play(kubespray, FLOW, hosts="cp1").ok


@pytest.mark.parametrize(
    ("upgrade", "complaint"),
    [
        (TREE[UPGRADE].replace("flush_handlers", "noop"), "found it 0 times"),
        (TREE[UPGRADE] + "- command: /bin/kubeadm upgrade apply -y\n", "found it 2 times"),
        (None, "kubeadm-upgrade.yml does not exist"),
    ],
    ids=["no-place", "two-places", "no-file"],
)
def test_wiring_refuses_and_changes_nothing(project, upgrade, complaint):
    project.install()
    tree = {name: text for name, text in {**TREE, UPGRADE: upgrade}.items() if text}
    plant(project, tree)
    run = wire(project)
    assert not run.ok
    assert complaint in run.output
    assert read(project) == tree


@pytest.mark.parametrize("how", INSTALLS)
def test_the_guard_needs_no_edit(project, kubespray, plane, how):
    project.install(how)
    hooks = {"include_tasks": "{{ item }}", "loop": "{{ post_upgrade_hooks }}"}
    upgrade = [{"hosts": "all", "gather_facts": False, "tasks": [hooks]}]
    own_hook = write_program(project.home / "own.yml", "- debug: {msg: my own hook}")
    plant(project, {"upgrade.yml": json.dumps(upgrade)})
    variables = kubespray["all"]["vars"]
    del variables["admission_ready_enabled"], variables["needs_cordoning"]
    variables["bin_dir"] = str(plane.program("kubectl").parent)
    variables["post_upgrade_hooks"] = [str(own_hook)]
    playbooks = [project.shipped("kubespray_guard"), "spray/upgrade.yml"]

    with drain_stuck(plane.client, "worker"):
        stopped = project.playbook(kubespray, *playbooks)
        kubespray["kube_node"]["vars"] = {"drain_nodes": False}
        undrained = project.playbook(kubespray, playbooks[0])
        del kubespray["kube_node"]["vars"]
        with cordoned(plane.client, "worker"):
            passed = project.playbook(kubespray, *playbooks)

    assert undrained.ok
    assert passed.ok
    assert "my own hook" in passed.output
    before, *hooked = passed.calls
    assert (before.host, before.options["nodes"]) == ("cp1", ["cp1"])
    assert {call.host: call.options["checks"] for call in hooked} == {
        "cp1": ["writes"],
        "cp2": ["writes"],
    }
    assert not stopped.ok
    assert "my own hook" not in stopped.output
