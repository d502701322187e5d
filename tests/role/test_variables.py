"""What the module is given, and where it runs."""

import pytest
import yaml
from role_project import ENTRY_POINTS, INSTALLS, include

from testbed.controller import CHECKOUT


def test_off_it_does_nothing_and_needs_no_binary(project):
    project.install()
    (project.home / "library/admission_ready").unlink()
    entries = ("before_upgrade", *ENTRY_POINTS, "after_upgrade", "survey")
    static = [{"import_role": include(entry)["include_role"]} for entry in entries]
    run = project.play({}, static, hosts="localhost", roles=["admission_ready"])
    assert run.ok
    assert "changed=0" in run.output
    assert "Summary" not in run.output


@pytest.mark.parametrize("how", INSTALLS)
def test_without_kubespray_each_entry_point_runs_its_checks_here(project, alone, plane, how):
    project.install(how)
    for name in ("successes", "host_root"):
        del alone["all"]["vars"][f"admission_ready_{name}"]
    run = project.play(alone, [include(entry, project.role) for entry in ENTRY_POINTS], "--check")
    assert run.ok
    assert "risk node_missing" in run.output
    assert "[WARNING]" not in run.output
    assert [(call.host, call.checks) for call in run.calls] == [
        ("box", ["kubeadm", "hazards", "drain"]),
        ("box", ["kubeadm"]),
        ("box", ["writes"]),
    ]
    main = run.calls[1].options
    assert int(main.pop("successes")) == 3
    assert main == {"kubeconfig": str(plane.kubeconfig), "api_servers": "all"}


def test_the_target_is_whatever_version_kube_version_holds(project, alone):
    project.install()
    targets = {"1.34.x": "1.34", "v1.34.3+k3s1": "1.34.3+k3s1", "stable": None}
    tasks = [include("main", kube_version=version) for version in targets]
    run = project.play(alone, tasks)
    assert run.ok
    assert [call.options.get("target_version") for call in run.calls] == list(targets.values())


def test_main_acts_on_the_first_control_plane_node_only(project, kubespray, plane):
    project.install()
    kubespray["all"]["vars"] |= {
        "first_kube_control_plane": "cp2",
        "kubeadm_ignore_preflight_errors": ["Swap", "createjob"],
    }
    with_parameters = {"role": "admission_ready", "admission_ready_image": "pause"}
    run = project.play(kubespray, [], roles=[with_parameters])
    assert run.ok
    [call] = run.calls
    assert call.options["image"] == "pause"
    assert call.host == "cp2"
    assert call.options["kubeconfig"] == f"{plane.folder}/admin.conf"
    assert call.options["kubeadm_version"] == "1.34.3"
    assert call.options["kubeadm_ignore_preflight_errors"] == ["Swap", "createjob"]


@pytest.mark.parametrize("host", ["localhost", "bastion"])
@pytest.mark.thorough
def test_a_host_outside_kubesprays_groups_is_gated_itself(project, kubespray, host):
    project.install()
    kubespray["outside"] = {"hosts": {"bastion": {}}}
    run = project.play(kubespray, [include("main"), include("after_restart")], hosts=host)
    assert run.ok
    assert [call.host for call in run.calls] == [host, host]


def test_null_or_empty_is_the_modules_default(project, alone):
    project.install()
    unset = {"ignore": None, "nodes": None, "probes": None, "successes": "", "fail_fast": ""}
    unset |= {"strict": None, "ask_eviction_webhooks": [], "image": ""}
    alone["all"]["vars"] |= {f"admission_ready_{name}": value for name, value in unset.items()}
    run = project.play(alone, [include("main")])
    assert run.ok
    assert run.calls[0].result["rounds"] == 1


def test_with_no_drain_due_and_no_other_check_there_is_no_gate(project, alone):
    project.install()
    task = include("before_drain", admission_ready_checks=["drain"], drain_nodes=False)
    run = project.play(alone, [task])
    assert run.ok
    assert [call.result["cluster"] for call in run.calls] == [None]
    assert "Ready" not in run.output


@pytest.mark.parametrize("how", INSTALLS)
@pytest.mark.thorough
def test_a_probed_secret_and_a_callers_no_log_keep_the_result_out_of_the_log(project, alone, how):
    project.install(how)

    def probing(kind, field):
        probe = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, field: {"a": "b"}}
        return [include("main", project.role, admission_ready_probes=[probe])]

    runs = [
        project.play(alone, probing("ConfigMap", "data"), "-v"),
        project.play(alone, probing("ConfigMap", "data"), "-v", no_log=True),
        project.play(alone, probing("Secret", "stringData"), "-v"),
    ]
    assert all(run.ok for run in runs)
    assert ['"skipped_checks"' in run.output for run in runs] == [True, False, False]


def test_before_drain_is_delegated_and_follows_the_drain_variables(project, kubespray):
    project.install()
    kubespray["kube_node"]["hosts"] = {
        "inventory-name": {"kube_override_hostname": "worker", "drain_pod_selector": "a in (b,c)"}
    }
    run = project.play(kubespray, [include("before_drain")], hosts="kube_node")
    assert run.ok
    [call] = run.calls
    assert call.host == "cp1"
    assert not call.result["findings"]
    assert call.options["drain_timeout"] == "360s"
    assert int(call.options["drain_grace_period"]) == 300
    assert call.options["drain_pod_selector"] == "a in (b,c)"


def test_without_kubespray_the_callers_delegation_holds(project, alone):
    project.install()
    task = {"import_role": include("before_drain")["include_role"], "delegate_to": "localhost"}
    run = project.play(alone, [task])
    assert run.ok
    assert [call.host for call in run.calls] == ["localhost"]


def test_after_restart_asks_each_control_plane_nodes_own_server(project, kubespray, plane):
    project.install()
    kubespray["kube_control_plane"]["hosts"]["cp2"] = {
        "kube_apiserver_port": 1,
        "admission_ready_api_servers": "kubeconfig",
        "admission_ready_retries": 0,
        "admission_ready_on_failure": "warn",
    }
    run = project.play(kubespray, [include("after_restart")])
    assert run.ok
    url = plane.servers[0].url
    asked = {call.host: [it["url"] for it in call.result["servers"]] for call in run.calls}
    assert asked["cp1"] == [url]
    assert asked["cp2"] == [url, "https://127.0.0.1:1"]


@pytest.mark.thorough
def test_kubesprays_proposed_names_are_defaults(project, alone):
    project.install()
    del alone["all"]["vars"]["admission_ready_enabled"]
    alone["all"]["vars"] |= {
        "kubeadm_upgrade_preflight_check_enabled": True,
        "kubeadm_upgrade_preflight_check_retries": "{{ 3 * 4 }}",
        "kubeadm_upgrade_preflight_check_delay": 2,
    }
    tasks = [
        include("main"),
        include("main", admission_ready_retries=0, admission_ready_fail_fast=False),
        include("main", admission_ready_enabled=False),
    ]
    run = project.play(alone, tasks)
    assert run.ok
    followed, overridden = (call.options for call in run.calls)
    assert (int(followed["retries"]), int(followed["delay"])) == (12, 2)
    assert (int(overridden["retries"]), overridden["fail_fast"]) == (0, False)


def test_every_value_may_be_text(project, alone, plane):
    project.install()
    values = {
        "enabled": "yes",
        "rehearse": "no",
        "successes": "1",
        "timeout": "90s",
        "fail_fast": "false",
        "checks": "kubeadm,drain",
        "nodes": "cp1,worker",
        "ignore": "version_skew,pdb_overlap",
        "api_servers": "kubeconfig",
        "kubeadm_version": "v1.33.4",
        "kubeadm_ignore_preflight_errors": "Swap,Mem",
        "host_root": "/node",
    }
    extra = [f"-eadmission_ready_{name}={value}" for name, value in values.items()]
    tasks = [include("main"), include("before_drain")]
    run = project.play(alone, tasks, *extra, "-edrain_nodes=false")
    assert run.ok
    main, before_drain = run.calls
    del values["enabled"], values["rehearse"]
    assert main.options == {"kubeconfig": str(plane.kubeconfig), **values}
    assert (main.checks, before_drain.checks) == (["kubeadm", "drain"], ["kubeadm"])


def test_a_misspelt_failure_mode_is_refused(project, alone):
    project.install()
    run = project.play(alone, [include("main", admission_ready_on_failure="warning")])
    assert not run.ok
    assert "must be one of: fail, warn" in run.output
    assert run.calls == []


def test_an_inline_kubeconfig_stays_out_of_the_log(project, alone, plane):
    project.install()
    kubeconfig = yaml.safe_load(plane.kubeconfig.read_text())
    alone["all"]["vars"]["admission_ready_kubeconfig"] = kubeconfig
    (project.home / "ansible.cfg").write_text("[defaults]\ndisplay_args_to_stdout = true\n")
    run = project.play(
        alone, [include("main"), include("main", admission_ready_context="x")], "-vvvv"
    )
    assert not run.ok
    assert [call.options["kubeconfig"] for call in run.calls] == [kubeconfig, kubeconfig]
    assert kubeconfig["users"][0]["user"]["client-key-data"][:60] not in run.output


@pytest.mark.parametrize("how", INSTALLS)
@pytest.mark.thorough
def test_every_listed_option_is_passed_on_with_or_without_a_default(project, alone, how):
    project.install(how)
    documented = yaml.safe_load((CHECKOUT / "library/admission_ready.yml").read_text())
    given = {name: f"my-{name}" for name in documented["DOCUMENTATION"]["options"]}
    given["strict"] = False
    alone["all"]["vars"] |= {f"admission_ready_{name}": value for name, value in given.items()}
    alone["all"]["vars"]["admission_ready_no_option"] = "stays behind"
    # The values need only arrive: the module would not take them.
    [call] = project.play(alone, [include("main", project.role)]).calls
    assert call.options == given


VERBATIM = """\
admission_ready_image: !unsafe "{{ 1 + 1 }}"
admission_ready_namespace: "{% raw %}{{ 1 + 1 }}{% endraw %}"
admission_ready_nodes: ["{{ '{{' }} 1 + 1 }}"]
admission_ready_context: "{{ absent | default(omit) }}"
admission_ready_probes:
  - text: "{% raw %}{{ 1 + 1 }}{% endraw %}"
    sum: is {{ 1 + 1 }}
    day: 2030-01-02
    none: null
    omitted: "{{ omit }}"
"""


@pytest.mark.parametrize("how", INSTALLS)
def test_values_are_templated_exactly_once(project, alone, how):
    project.install(how)
    (project.home / "values.yml").write_text(VERBATIM)
    [call] = project.play(alone, [include("main", project.role)], vars_files=["values.yml"]).calls
    text = "{{ 1 + 1 }}"
    assert [call.options[name] for name in ("image", "namespace", "nodes")] == [text, text, [text]]
    assert call.options["probes"] == [
        {"text": text, "sum": "is 2", "day": "2030-01-02", "none": None}
    ]
    assert "context" not in call.options


def test_a_value_that_names_an_undefined_variable_is_not_taken_for_unset(project, alone):
    project.install()
    run = project.play(alone, [include("main", admission_ready_strict="{{ misspelt }}")])
    assert not run.ok
    assert "'misspelt' is undefined" in run.output
    assert run.calls == []
