"""The kubespray playbooks, on a small invented tree with kubespray's layout."""

import json
import shutil

import pytest
import yaml
from role_project import INSTALLS, NO_PROGRAMS

from testbed.controller import write_program
from testbed.objects import cordoned, drain_stuck

PRE_UPGRADE = "roles/upgrade/pre-upgrade/tasks/main.yml"
UPGRADE = "roles/kubernetes/control-plane/tasks/kubeadm-upgrade.yml"
PLAYBOOK = "playbooks/upgrade_cluster.yml"
TREE = {
    PLAYBOOK: """\
---
- name: Common
  import_playbook: boilerplate.yml

- name: Change
  hosts: k8s_cluster
  gather_facts: false
  roles:
    - { role: kubespray_defaults }
""",
    "playbooks/boilerplate.yml": (
        "- hosts: all\n  gather_facts: no\n  tasks: [group_by: key=k8s_cluster]"
    ),
    "playbooks/cluster.yml": "- import_playbook: boilerplate.yml\n",
    "playbooks/roles/kubespray_defaults/defaults/main.yml": "kube_version: 1.34.2\n",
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
@pytest.mark.thorough
def test_wiring_is_idempotent_and_reversible(project, how, line_end):
    project.install(how)
    tree = {name: text.replace("\n", line_end) for name, text in TREE.items()}
    plant(project, tree)

    assert wire(project).ok
    wired = read(project)
    assert names(wired[PLAYBOOK]) == ["Common", "before_upgrade", "Change"]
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


@pytest.mark.thorough
def test_a_wired_tree_gates_when_on_and_needs_nothing_when_off(project, kubespray):
    project.install("collection")
    plant(project, {name: text for name, text in TREE.items() if name != PLAYBOOK})
    assert "add before_upgrade to your own playbook" in wire(project).output
    flow = [{"hosts": "cp1", "gather_facts": False, "tasks": FLOW}]
    write_program(project.home / "flow.yml", json.dumps(flow))
    upgrade = [f"spray/{PLAYBOOK}", "flow.yml", "--limit=cp1"]

    # A checkout that has the other three includes gains the fourth.
    plant(project, {PLAYBOOK: TREE[PLAYBOOK]})
    assert wire(project).ok
    del kubespray["all"]["vars"]["kube_version"]
    # kubespray's default is a patch behind this server, which is a risk.
    on = project.playbook(kubespray, *upgrade, "-eadmission_ready_strict=no")
    assert on.ok
    stages = [call.stage for call in on.calls]
    assert stages == ["node", "cluster", "before_drain", "main", "after_restart"]
    assert on.calls[0].options["target_version"] == "1.34.2"

    shutil.rmtree(project.collection)
    del kubespray["all"]["vars"]["admission_ready_enabled"]
    assert project.playbook(kubespray, *upgrade).ok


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
@pytest.mark.thorough
def test_the_guard_needs_no_edit(project, kubespray, plane, how):
    project.install(how)
    hooks = {"include_tasks": "{{ item }}", "loop": "{{ post_upgrade_hooks }}"}
    upgrade = [{"hosts": "all", "gather_facts": False, "tasks": [hooks | {"tags": "upgrade"}]}]
    own_hook = write_program(
        project.home / "own.yml", "- {debug: {msg: my own hook}, tags: upgrade}"
    )
    plant(project, {"upgrade.yml": json.dumps(upgrade)})
    variables = kubespray["all"]["vars"]
    del variables["admission_ready_enabled"], variables["needs_cordoning"]
    del variables["kube_version"]
    kubespray["kube_node"]["hosts"][NO_PROGRAMS] = {}
    variables["post_upgrade_hooks"] = [str(own_hook)]
    # Two of these hosts are no Nodes, which is a risk.
    variables["admission_ready_strict"] = False
    playbooks = [project.shipped("kubespray_guard"), "spray/upgrade.yml"]

    with drain_stuck(plane.client, "worker"):
        stopped = project.playbook(kubespray, *playbooks, "--tags=upgrade")
        kubespray["kube_node"]["vars"] = {"drain_nodes": False}
        undrained = project.playbook(kubespray, playbooks[0])
        del kubespray["kube_node"]["vars"]
        with cordoned(plane.client, "worker"):
            passed = project.playbook(kubespray, *playbooks, "--tags=upgrade")

    assert undrained.ok
    assert passed.ok
    assert "my own hook" in passed.output
    assert f"Node {NO_PROGRAMS}: NOT CHECKED" in passed.output
    before, *hooked = (call for call in passed.calls if call.stage != "node")
    assert before.host == "cp1"
    assert before.result["rollout"]["batches"] == [["cp1"]]
    assert {call.host: call.checks for call in hooked} == {
        "cp1": ["writes"],
        "cp2": ["writes"],
    }
    assert not stopped.ok
    assert "my own hook" not in stopped.output
