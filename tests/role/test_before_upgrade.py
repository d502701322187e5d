"""One check of the cluster and of every node, before anything is touched."""

import json

import pytest
from role_project import NO_PROGRAMS, include

from testbed.controller import write_program
from testbed.objects import created, drain_stuck, tainted
from testbed.stock import stock_node

BEGIN = {"debug": {"msg": "the upgrade began"}}


def show(expression):
    return {"debug": {"msg": "{{ inventory_hostname }} has {{ " + expression + " }}."}}


def split(run):
    """The cluster's one call, and the hosts of the others."""
    [cluster] = [call for call in run.calls if call.stage == "cluster"]
    return cluster, sorted(call.host for call in run.calls if call is not cluster)


def blockers(call):
    return call.codes("blocker")


def test_a_serial_play_is_checked_whole_and_once(project, kubespray):
    project.install("collection")
    kubespray["etcd"] = {"hosts": {"store": {}}}
    kubespray["kube_node"]["hosts"] = {"named": {"kube_override_hostname": "worker"}}
    kubespray["kube_control_plane"]["hosts"]["cp2"] = {"drain_nodes": False}
    tasks = [
        include("before_upgrade", project.role),
        show("admission_ready_result.ready, admission_ready_host_result.ready | default(none)"),
    ]
    run = project.play(kubespray, tasks, "--check", serial=2, order="reverse_sorted")
    assert run.ok
    cluster, nodes = split(run)
    assert (cluster.host, nodes) == ("cp1", ["cp1", "cp2", "named"])
    assert cluster.result["rollout"]["batches"] == [["cp1"], ["worker"]]
    assert (cluster.options["target_version"], cluster.options["kubeadm_force"]) == ("1.34.3", True)
    assert cluster.options["serial"] == "20%"
    assert "plans" not in cluster.checks
    assert {call.host for call in run.calls if "kubeconfig" in call.options} == {"cp1", "cp2"}
    assert run.output.count("Cluster: Ready") == 1
    assert run.output.index("Cluster: Ready") < run.output.index(" has ")
    for host in ("cp1", "cp2", "named"):
        assert f"{host} has (True, True)." in run.output.replace("[True, True]", "(True, True)")


@pytest.mark.thorough
def test_add_ons_go_by_the_inventory_and_the_controllers_files(project, kubespray, plane):
    project.install()
    table = project.home / "widget.yaml"
    table.write_text(
        "name: widget\r\nsource: ours\r\ndate: 2026-08-21\r\nimages: [acme/widget]\r\n"
        "versions:\r\n  - {version: 1.20, kubernetes: 1.30+}\r\n",
        encoding="utf-8-sig",
    )
    kubespray["all"]["vars"] |= {
        "cert_manager_enabled": True,
        "admission_ready_addon_tables": ["{{ lookup('file', '" + str(table) + "') }}"],
    }

    def running(name, image):
        body = {"spec": {"containers": [{"name": "main", "image": image}]}}
        return created(plane.client, "/api/v1/namespaces/default/pods", name, body)

    with running("a", "acme/widget:1.20.1"), running("b", "cert-manager-controller:v1.15.3"):
        run = project.play(kubespray, [include("before_upgrade")], "--limit=!cp2")
    assert run.ok
    assert "widget 1.20.1 (Pod default/a): supported" in run.output
    assert "cert-manager 1.15.3 (Pod default/b): unknown; kubespray upgrades it" in run.output


@pytest.mark.thorough
def test_a_later_batch_has_its_own_inventory_and_not_the_leaders(project, kubespray):
    project.install()

    def own(code):
        waiver = {"code": code, "object": "*", "reason": "only here"}
        return {"admission_ready_waive": [waiver], "admission_ready_ignore": code}

    kubespray["kube_control_plane"]["hosts"] = {
        "cp1": {**own("disk_space_low"), "admission_ready_strict": False, "drain_nodes": False},
        "cp2": own("flag_removed"),
    }
    del kubespray["all"]["vars"]["drain_nodes"]
    run = project.play(kubespray, [include("before_upgrade")], serial=1)
    assert run.ok
    assert ["cp1"] not in split(run)[0].result["rollout"]["batches"]
    given = {call.host: call.options for call in run.calls if call.stage == "node"}
    assert {
        host: (it.get("ignore"), [waiver["code"] for waiver in it.get("waive", [])], "strict" in it)
        for host, it in given.items()
    } == {
        "cp1": ("disk_space_low", ["disk_space_low"], True),
        "cp2": ("flag_removed", ["flag_removed"], False),
        "worker": (None, [], False),
    }


@pytest.mark.thorough
def test_a_value_of_the_play_beats_a_later_batchs_inventory_too(project, kubespray):
    project.install()
    kubespray["all"]["vars"]["drain_nodes"] = False
    run = project.play(kubespray, [include("before_upgrade", drain_nodes=True)], serial=1)
    assert ["worker"] in split(run)[0].result["rollout"]["batches"]


@pytest.mark.thorough
def test_it_reports_everything_before_it_stops_every_host(project, kubespray, plane):
    project.install()
    ssh = write_program(project.bin / "ssh", "#!/bin/sh\necho 'no route' >&2\nexit 255")
    away = {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh)}
    kubespray["kube_node"]["hosts"] |= {"away": away, NO_PROGRAMS: {}}
    tasks = [
        include("before_upgrade", admission_ready_on_failure="warn"),
        show("admission_ready_host_result.ready"),
        include("before_upgrade", drain_fallback_enabled=True),
        BEGIN,
    ]
    with drain_stuck(plane.client, "worker"):
        run = project.play(kubespray, tasks, "--limit=!cp2")
    warned, _, stopped = run.output.partition("worker has True.")
    assert "blocker pdb_unsatisfiable" in warned
    assert warned.count("WARNING: ") == 1
    assert "warning pdb_unsatisfiable" in stopped
    for host in ("away", NO_PROGRAMS):
        assert f"{host} has False." in run.output
        assert f"Node {host}: NOT CHECKED" in stopped
        assert f"Node {host}: " in stopped.partition("Stop the upgrade")[2]
    assert len(run.failed_hosts) == 1
    assert "the upgrade began" not in run.output


@pytest.mark.thorough
def test_the_job_is_judged_as_after_kubesprays_first_cordon(project, kubespray, plane):
    project.install()
    warning = {"admission_ready_on_failure": "warn", "admission_ready_retries": 0}
    kubespray["all"]["vars"] |= warning
    tasks = [
        include("before_upgrade"),
        include("before_drain"),
        include("before_upgrade", admission_ready_kubespray=False),
    ]
    with tainted(plane.client, "worker"):
        first = project.play(kubespray, tasks, hosts="cp1")
        limited = project.play(kubespray, tasks[:1], "--limit=worker")
    calls = [call for call in first.calls if call.stage != "node"]
    assert [blockers(call) for call in calls] == [{"job_unschedulable"}] * 2 + [set()]

    plain = calls[-1]
    assert "plans" in plain.checks
    assert "kubeadm_force" not in plain.options

    cluster, nodes = split(limited)
    assert (cluster.host, nodes) == ("cp1", ["worker"])
    assert cluster.result["rollout"]["batches"] == [["worker"]]
    assert cluster.result["ready"]


def test_each_nodes_own_files_are_judged(project, alone):
    project.install()
    pod = {"name": "kube-apiserver", "namespace": "kube-system"}
    manifest = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": pod, "spec": {}})
    faults = {
        "copied": {
            "etc/kubernetes/manifests/kube-apiserver.yaml": manifest,
            "etc/kubernetes/manifests/kube-apiserver.yaml.bak": manifest,
        },
        "flagged": {"etc/default/kubelet": "KUBELET_EXTRA_ARGS=--cloud-config=/etc/cloud.conf\n"},
    }
    for host, files in faults.items():
        root = stock_node(project.home / host)
        for name, text in files.items():
            write_program(root / name, text)
        alone["all"]["hosts"][host] = {"admission_ready_host_root": str(root)}
    task = {**include("before_upgrade", admission_ready_target_version="1.34"), "run_once": True}
    run = project.play(alone, [task, BEGIN])
    found = {call.host: blockers(call) for call in run.calls if call.stage == "node"}
    assert found["box"] == set()
    assert found["flagged"] == {"flag_removed"}
    assert "static_pod_duplicate" in run.output.partition("Node copied: ")[2]
    assert "Nodes that passed: box." in run.output
    assert not run.ok
    assert "the upgrade began" not in run.output


@pytest.mark.thorough
def test_a_gate_in_kubesprays_own_file_blocks_until_the_inventory_is_mended(project, kubespray):
    project.install()
    removed, locked, needed = "DevicePluginCDIDevices", "NodeSwap", "GracefulNodeShutdown"
    # What the node's file has, what the inventory has, and whether that is mended.
    hosts = {
        "cp1": (f"{removed}=true", [f"{removed}=true"], False),
        "dropped": (f"{removed}=true", [], True),
        "flipped": (f"{removed}=true", [f"{removed}=false"], False),
        "unlocked": (f"{locked}=false", [f"{locked}=true"], True),
        "unmet": (f"{needed}=false", [f"{needed}=false"], False),
        "met": (f"{needed}=false", [], True),
    }
    for host, (gate, inventory, _) in hosts.items():
        root = stock_node(project.home / host)
        flags = f'KUBELET_ARGS="--feature-gates={gate}"\n'
        write_program(root / "etc/kubernetes/kubelet.env", flags)
        own = {"admission_ready_host_root": str(root), "kube_feature_gates": inventory}
        kubespray["kube_node"]["hosts"][host] = own
    task = include("before_upgrade", admission_ready_checks=["host"], kube_version="1.35.4")
    run = project.play(kubespray, [task], hosts=",".join(hosts))
    assert not run.ok
    last = {call.host: call.result for call in run.calls if call.stage == "node"}
    assert {host: last[host]["ready"] for host in hosts} == {h: it[2] for h, it in hosts.items()}
    assert "warning feature_gate_refused" in run.output.partition("Node dropped: Ready")[2]


def test_an_inventory_may_use_facts_that_are_not_gathered_yet(project, kubespray):
    project.install()
    kubespray["all"]["vars"] |= {
        "kubelet_custom_flags": ["--node-ip={{ ansible_facts.default_ipv4.address }}"],
    }
    by_fact = "{{ ansible_facts.system | regex_replace('Linux', 'worker') }}"
    kubespray["kube_node"]["hosts"] = {"named": {"kube_override_hostname": by_fact}, "gone": {}}
    run = project.play(kubespray, [include("before_upgrade")], hosts="cp1,named,gone")
    assert "Unsure. Cluster: node_missing." in run.output
    assert split(run)[0].result["rollout"]["batches"] == [["cp1"], ["worker"]]
    assert "risk node_missing" in run.output
    assert "Inventory names that are not Nodes: 1 of 3." in run.output
    statuses = {it["name"]: it["status"] for it in split(run)[0].result["checks"]}
    assert (statuses["drain"], statuses["rollout"]) == ("incomplete", "incomplete")


def test_the_example_touches_nothing_while_a_drain_is_stuck(project, kubespray, plane):
    project.install()
    commands = project.home / "commands"
    write_program(project.bin / "kubeadm", f'#!/bin/sh\necho "$*" >>"{commands}"')
    kubespray["all"]["vars"]["kubelet_tasks"] = "kubelet.yml"
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    del kubespray["all"]["vars"]["kube_override_hostname"]
    kubespray["kube_node"]["hosts"]["stranger"] = {}
    with drain_stuck(plane.client, "worker"):
        run = project.playbook(kubespray, project.shipped("kubeadm_upgrade"))
    assert not run.ok
    assert blockers(split(run)[0]) == {"pdb_unsatisfiable", "node_missing"}
    assert not commands.exists()


@pytest.mark.thorough
def test_one_failure_stops_later_batches_plays_and_playbooks(project, kubespray, plane):
    project.install()
    kubespray["kube_control_plane"]["hosts"]["cp1"] = {"admission_ready_enabled": False}
    play = {"hosts": "all", "gather_facts": False, "tasks": [BEGIN]}
    guarded = play | {"serial": 2, "tasks": [include("before_upgrade"), BEGIN]}
    write_program(project.home / "first.yml", json.dumps([guarded, play]))
    write_program(project.home / "second.yml", json.dumps([play]))
    with drain_stuck(plane.client, "worker"):
        run = project.playbook(kubespray, "first.yml", "second.yml")
    assert run.output.count("FAILED!") == 1
    assert '"msg": "the upgrade began"' not in run.output


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("keyword", "strategy"), [({"run_once": True}, "linear"), ({}, "free")], ids=["once", "free"]
)
def test_an_earlier_pass_is_not_taken_for_this_one(project, kubespray, keyword, strategy):
    project.install()
    del kubespray["kube_control_plane"]["hosts"]["cp2"]
    play = {"hosts": "kube_node:kube_control_plane", "gather_facts": False}
    again = include("before_upgrade", admission_ready_kubeconfig="/no/such/file") | keyword
    plays = [
        play | {"tasks": [include("before_upgrade")]},
        play | {"strategy": strategy, "tasks": [again, BEGIN]},
    ]
    run = project.playbook(kubespray, write_program(project.home / "two.yml", json.dumps(plays)))
    assert "Cluster: Ready" in run.output
    assert not run.ok
    assert '"msg": "the upgrade began"' not in run.output


def test_a_hosts_settings_and_its_leniency_stay_its_own(project, kubespray):
    project.install()
    # The module cannot run on the control plane, so a worker puts the results together.
    kubespray["kube_control_plane"]["hosts"] = {
        NO_PROGRAMS: {
            "kube_kubeadm_apiserver_extra_args": {"oidc-client-id": "HUNTER2"},
            "admission_ready_on_failure": "warn",
        }
    }
    run = project.play(kubespray, [include("before_upgrade")], "-v")
    assert not run.ok
    assert "Nodes that passed: worker." in run.output
    sent = [path.read_text() for path in project.home.glob("calls/*/arguments")]
    assert len(sent) == 2
    assert "HUNTER2" not in "".join([run.output, *sent])


@pytest.mark.thorough
def test_a_play_on_a_host_that_cannot_run_the_module_may_delegate_it(project, kubespray):
    project.install()
    kubespray["outside"] = {"hosts": {NO_PROGRAMS: {}}}
    task = include("before_upgrade")
    task["include_role"]["apply"] = {"delegate_to": "cp1"}
    run = project.play(kubespray, [task], hosts=NO_PROGRAMS)
    assert run.ok
    assert "Cluster: Ready" in run.output


@pytest.mark.thorough
def test_a_route_has_the_inventorys_and_the_nodes_faults_at_their_steps(project, kubespray):
    project.install()
    kubespray["all"]["vars"] |= {
        "kube_version": "1.36.3",
        "kube_scheduler_feature_gates": ["PodIndexLabel=true"],
        "admission_ready_report": "report.md",
    }
    late = {"kubelet_custom_flags": ["--feature-gates=MemoryManager=true"]}
    kubespray["kube_node"]["hosts"]["worker"] = late
    run = project.play(kubespray, [include("before_upgrade")], serial=2)
    assert not run.ok
    last = {(call.stage, call.host): call.result for call in run.calls}

    def gates(result):
        steps = {step["to"]: step["findings"] for step in result["route"]}
        return {to: str(found).count("'feature_gate_refused'") for to, found in steps.items()}

    assert gates(last["cluster", "cp1"]) == {"1.35": 1, "1.36.3": 0}
    assert gates(last["node", "worker"]) == {"1.35": 0, "1.36.3": 1}
    assert gates(last["node", "cp2"]) == {"1.35": 0, "1.36.3": 0}
    for text in (run.output, (project.home / "report.md").read_text()):
        assert text.count("the gate MemoryManager") == 1
        assert text.index("Step 2, to 1.36.3") < text.index("the gate MemoryManager")
