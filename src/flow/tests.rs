use std::{fs, rc::Rc};

use super::{Stage::*, *};
use crate::{findings::Code, fixtures::*, model::Node as ClusterNode};

/// A host of kubespray's inventory. Those named `cp…` are its control plane, and `cp1` is the first.
fn host(name: &str, variables: Value) -> Host {
    let usual = json!({
        "_admission_ready_is_grouped": true,
        "_admission_ready_is_first": name == "cp1",
        "admission_ready_kubespray": true,
        "kube_override_hostname": name,
    });
    typed(
        json!({"name": name, "is_control_plane": name.starts_with("cp"), "variables": usual.with(variables)}),
    )
}

fn ungrouped(variables: Value) -> Host {
    let alone = json!({"_admission_ready_is_grouped": false, "admission_ready_kubespray": false, "kube_override_hostname": ""});
    host("cp1", alone.with(variables))
}

fn settings(stage: Stage, host: Host, nodes: &[Host], options: Value) -> Settings {
    let step = Step {
        departure: None,
        stage,
        host,
        nodes: nodes.to_vec(),
        waived: vec![],
        patches: vec![],
        has_seen_files: !nodes.is_empty(),
    };
    let mut options = typed(options);
    let patience = step.complete(&mut options).unwrap();
    let mut settings = step.settings(&options).unwrap();
    settings.schedule.patience = patience;
    settings
}

fn of_run(nodes: &[Host], options: Value) -> Settings {
    settings(Cluster, nodes[0].clone(), nodes, options)
}

fn tolerates(settings: &Settings, code: &Code) -> bool {
    settings.tolerances.iter().any(|it| it.codes.contains(code))
}

fn checks(settings: &Settings) -> String {
    Vec::from_iter(settings.checks.iter().map(<&str>::from)).join(" ")
}

#[test]
fn k3s_ansible_drains_no_node_unless_the_user_says_so() {
    for (stage, drain_nodes, drains) in [
        (Cluster, json!(null), false),
        (Cluster, json!(true), true),
        (BeforeDrain, json!(null), true),
    ] {
        let host =
            ungrouped(json!({"_admission_ready_servers": ["cp1"], "drain_nodes": drain_nodes}));
        let checks = settings(stage, host, &[], json!({})).checks;
        assert_eq!(checks.contains(&Check::Drain), drains, "{stage:?}");
    }
}

#[test]
fn each_stage_has_its_checks_unless_the_user_names_others() {
    let all = "kubeadm writes hazards drain plans versions config health rollout addons";
    for (stage, own, named) in [
        (Node, "host", "host"),
        (Cluster, all, "health"),
        (BeforeDrain, "kubeadm hazards drain", "host health"),
        (Main, "kubeadm", "host health"),
        (AfterRestart, "writes", "host health"),
        (AfterUpgrade, "health upgraded", "host health"),
        (Survey, all, "host health"),
    ] {
        for (given, expected) in [
            (json!(null), own),
            (json!(""), own),
            (json!("health, host"), named),
        ] {
            let options =
                json!({"checks": given, "target_version": "1.34", "successes": "", "nodes": []});
            assert_eq!(
                checks(&settings(stage, ungrouped(json!({})), &[], options)),
                expected,
                "{stage:?}"
            );
        }
    }
}

#[test]
fn half_way_through_only_a_blocker_stops_unless_the_user_says_otherwise() {
    for stage in [
        Node,
        Cluster,
        BeforeDrain,
        Main,
        AfterRestart,
        AfterUpgrade,
        Survey,
    ] {
        let is_a_gate = [BeforeDrain, Main, AfterRestart].contains(&stage);
        for (given, expected) in [
            (json!(null), !is_a_gate),
            (json!("yes"), true),
            (json!(false), false),
        ] {
            let options = json!({"strict": given, "target_version": "1.34"});
            let found = settings(stage, ungrouped(json!({})), &[], options);
            assert_eq!(found.strict, expected, "{stage:?} {given}");
        }
    }
}

#[test]
fn a_survey_of_the_nodes_and_the_cluster_leaves_nothing_unasked() {
    let run = [host("cp1", json!({}))];
    for (stage, run, expected) in [
        (Node, &run[..0], &[][..]),
        (Cluster, &run, &[]),
        (Cluster, &run[..0], &[Check::Host]),
        (Survey, &run[..0], &[Check::Host]),
    ] {
        let found = settings(stage, host("cp1", json!({})), run, json!({}));
        assert_eq!(found.unasked, expected, "{stage:?}");
    }
}

#[test]
fn only_a_run_of_all_the_checks_reports_idle_waivers() {
    for (stage, checks, is_reported) in [
        (Main, "", false),
        (Main, "all", true),
        (Node, "all", false),
        (Cluster, "drain", true),
        (Survey, "", true),
    ] {
        let found = settings(stage, ungrouped(json!({})), &[], json!({"checks": checks}));
        assert_eq!(
            matches!(found.idle_waivers, IdleWaivers::Reported(_)),
            is_reported,
            "{stage:?}"
        );
    }
}

#[test]
fn before_a_drain_only_what_would_stop_kubespray_blocks() {
    use Code::*;
    let samples = [
        PdbExhausted,
        PodStuckTerminating,
        NodeMissing,
        MirrorPodMissing,
        PolicyDenied,
    ];
    for (name, variables, drains, tolerated, ignores_job) in [
        ("cp1", json!({}), true, &[][..], false),
        ("cp2", json!({}), true, &[], true),
        ("worker", json!({}), true, &[MirrorPodMissing], true),
        ("cp1", json!({"drain_nodes": "false"}), false, &[], false),
        ("cp1", json!({"needs_cordoning": false}), false, &[], false),
        (
            "cp1",
            json!({"drain_fallback_enabled": true}),
            true,
            &[PdbExhausted],
            false,
        ),
        (
            "cp1",
            json!({"upgrade_node_fail_if_drain_fails": "no"}),
            true,
            &[PdbExhausted, PodStuckTerminating],
            false,
        ),
        (
            "cp1",
            json!({"kube_override_hostname": ""}),
            true,
            &[NodeMissing],
            false,
        ),
        (
            "cp1",
            json!({"kube_override_hostname": "$(not-known-yet)"}),
            true,
            &[NodeMissing],
            false,
        ),
        (
            "cp1",
            json!({"kube_override_hostname": "", "admission_ready_nodes": "a"}),
            true,
            &[],
            false,
        ),
        (
            "cp1",
            json!({"_admission_ready_is_only_node": true}),
            true,
            &[],
            false,
        ),
        (
            "cp1",
            json!({"_admission_ready_is_only_node": true, "needs_cordoning": true}),
            true,
            &[],
            true,
        ),
    ] {
        let found = settings(BeforeDrain, host(name, variables.clone()), &[], json!({}));
        let ignored = Vec::from_iter(samples.into_iter().filter(|it| tolerates(&found, it)));
        assert_eq!(
            (
                found.checks.contains(&Check::Drain),
                &ignored[..],
                found.kubeadm_ignores("CreateJob")
            ),
            (drains, tolerated, ignores_job),
            "{name} {variables}"
        );
        assert_eq!(
            found.kubeadm_ignores("ControlPlaneNodesReady"),
            name != "cp1"
        );
    }
}

#[test]
fn the_drained_node_is_the_hosts_unless_the_user_names_it() {
    let cordoning = || {
        host(
            "cp1",
            json!({"kube_override_hostname": "real", "needs_cordoning": true}),
        )
    };
    let found = settings(BeforeDrain, cordoning(), &[], json!({}));
    assert_eq!([found.nodes, found.cordoned_first], [["real"]; 2]);
    let found = settings(
        BeforeDrain,
        cordoning(),
        &[],
        json!({"nodes": "a", "cordoned_first": "b"}),
    );
    assert_eq!([found.nodes, found.cordoned_first], [["a"], ["b"]]);
    let idle = settings(
        BeforeDrain,
        host("cp1", json!({"drain_nodes": false})),
        &[],
        json!({"checks": "drain"}),
    );
    assert_eq!(checks(&idle), "");
}

#[test]
fn a_run_is_judged_for_what_kubespray_does_on_its_nodes() {
    use Code::*;
    let samples = [NodeMissing, UpgradeSkipsMinor, ControlPlaneDegraded];
    for (names, named, expected, tolerated) in [
        (
            "cp1 worker",
            "",
            "kubeadm writes hazards drain versions config health rollout addons",
            &samples[..1],
        ),
        (
            "cp2",
            "",
            "kubeadm writes hazards drain versions config health rollout addons",
            &samples[..2],
        ),
        (
            "worker",
            "",
            "kubeadm hazards drain versions health rollout addons",
            &samples,
        ),
        (
            "worker",
            "all,plans,config",
            "kubeadm hazards drain plans versions config health rollout addons",
            &samples,
        ),
        ("cp1", "host", "", &samples[..1]),
    ] {
        let run = Vec::from_iter(names.split(' ').map(|it| host(it, json!({}))));
        let found = of_run(&run, json!({"checks": named}));
        let ignored = Vec::from_iter(samples.into_iter().filter(|it| tolerates(&found, it)));
        assert_eq!(
            (checks(&found).as_str(), &ignored[..]),
            (expected, tolerated),
            "{names}"
        );
        assert_eq!(found.kubeadm_ignores("CreateJob"), !names.contains("cp1"));
        assert_eq!(found.inventories.len(), names.matches("cp").count());
        assert_eq!(found.nodes.join(" "), names);
    }
}

#[test]
fn without_kubespray_a_run_lets_only_a_guessed_name_through() {
    for (name, is_tolerated) in [("cp1", false), ("", true)] {
        let own = json!({"admission_ready_kubespray": false, "kube_override_hostname": name});
        let found = of_run(&[host("cp1", own)], json!({}));
        assert_eq!(tolerates(&found, &Code::NodeMissing), is_tolerated);
        assert!(found.checks.contains(&Check::Plans) && found.inventories.is_empty());
    }
    let found = of_run(
        &[ungrouped(json!({"drain_nodes": false}))],
        json!({"checks": "drain,health"}),
    );
    assert_eq!(
        (
            checks(&found).as_str(),
            found.nodes.len(),
            found.tolerances.len()
        ),
        ("health", 0, 0)
    );
}

#[test]
fn kubespray_cordons_only_the_ready_and_schedulable() {
    let listed = |states: &str| {
        let of = |(name, state)| {
            let ready =
                json!([{"type": "Ready", "status": if state == 'd' { "False" } else { "True" }}]);
            let node = node(name).with(json!({"spec": {"unschedulable": state == 'c'}}));
            Rc::<ClusterNode>::new(typed(node.with_at("/status/conditions", ready)))
        };
        Vec::from_iter(["cp1", "worker"].into_iter().zip(states.chars()).map(of))
    };
    let (always, never) = (
        json!({"upgrade_node_always_cordon": true}),
        json!({"drain_nodes": false}),
    );
    // Each Node is ready, cordoned or down; with no letters, they could not be read.
    for (states, variables, undrained, first, drains, skips_job) in [
        ("rr", json!({}), "", "cp1", true, false),
        ("rc", json!({}), "worker", "cp1", true, true),
        ("rd", json!({}), "worker", "cp1", true, false),
        ("cr", json!({}), "cp1", "", true, false),
        ("cc", json!({}), "cp1 worker", "", false, true),
        ("r", json!({}), "", "cp1", true, true),
        ("", json!({}), "", "cp1", true, false),
        ("cd", always, "", "cp1", true, false),
        ("rr", never, "cp1 worker", "cp1", false, false),
        (
            "cd",
            json!({"admission_ready_kubespray": false}),
            "",
            "",
            true,
            false,
        ),
    ] {
        let mut found = of_run(
            &["cp1", "worker"].map(|it| host(it, variables.clone())),
            json!({}),
        );
        allow_for_cordons(
            &mut found,
            Some(&listed(states)[..]).filter(|it| !it.is_empty()),
        );
        assert_eq!(
            (
                found.undrained.join(" ").as_str(),
                found.cordoned_first.join(" ").as_str(),
                found.checks.contains(&Check::Rollout),
                found.kubeadm_ignores("CreateJob")
            ),
            (undrained, first, drains, skips_job),
            "{states} {variables}"
        );
    }
}

#[test]
fn a_gates_patience_follows_the_drain_unless_a_limit_is_chosen() {
    let plain = json!({"admission_ready_kubespray": false});
    for (stage, variables, options, timeout, with_a_drain) in [
        (BeforeDrain, json!({}), json!({}), 1470, Some(1470)),
        (
            Cluster,
            json!({"drain_retries": "1", "drain_retry_delay_seconds": 5}),
            json!({"drain_timeout": "600s"}),
            1205,
            Some(1205),
        ),
        (BeforeDrain, plain.clone(), json!({}), 360, Some(360)),
        (
            BeforeDrain,
            plain,
            json!({"drain_timeout": "30s"}),
            300,
            Some(120),
        ),
        (Main, json!({}), json!({"timeout": "9s"}), 9, None),
        (Main, json!({}), json!({"retries": 0}), 60, None),
        (Node, json!({}), json!({}), 60, None),
        (Survey, json!({}), json!({}), 120, None),
    ] {
        let found = settings(stage, host("cp1", variables), &[], options.clone()).schedule;
        let patience = found
            .patience
            .map(|it| (it.with_a_drain.as_secs(), it.otherwise.as_secs()));
        assert_eq!(
            (found.timeout.as_secs(), patience),
            (timeout, with_a_drain.map(|it| (it, 300))),
            "{stage:?} {options}"
        );
    }
}

#[test]
fn after_a_restart_the_nodes_own_server_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let manifest =
        "    kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: '[fd00::1]:443'\n";
    fs::create_dir(folder.path().join("manifests")).unwrap();
    fs::write(
        folder.path().join("manifests/kube-apiserver.yaml"),
        manifest,
    )
    .unwrap();
    for (variables, kubeconfig, expected) in [
        (
            json!({"main_ip": "10.0.0.1"}),
            "other.conf",
            "https://10.0.0.1:6443",
        ),
        (
            json!({"main_ip": "fd00::2", "kube_apiserver_port": 8443}),
            "admin.conf",
            "https://[fd00::2]:8443",
        ),
        (json!({}), "admin.conf", "https://[fd00::1]:443"),
        (json!({}), "other.conf", ""),
    ] {
        let own = host(
            "cp1",
            variables.with(json!({"kube_config_dir": folder.path()})),
        );
        let found = settings(
            AfterRestart,
            own,
            &[],
            json!({"kubeconfig": folder.path().join(kubeconfig)}),
        );
        assert!(found.api_servers.discover);
        assert_eq!(
            found.api_servers.listed,
            Vec::from_iter(expected.parse()),
            "{expected}"
        );
    }
}

#[test]
fn afterwards_a_limited_run_waits_for_its_own_nodes() {
    let run = [host("a", json!({"kube_override_hostname": "real"}))];
    for (run, named, expected) in [(&run[..0], "", ""), (&run, "", "real"), (&run, "b", "b")] {
        let options = json!({"target_version": "1.34", "nodes": named});
        assert_eq!(
            settings(AfterUpgrade, host("cp1", json!({})), run, options)
                .nodes
                .concat(),
            expected
        );
    }
}

#[test]
fn a_node_that_was_not_checked_stops_what_would_miss_it() {
    for (variables, unreachable, unchecked) in [
        (json!({}), true, true),
        (
            json!({"admission_ready_require_host_check": false}),
            true,
            false,
        ),
        (json!({"any_errors_fatal": false}), false, true),
        (
            json!({"any_errors_fatal": false, "admission_ready_kubespray": false}),
            true,
            true,
        ),
    ] {
        let stops =
            [true, false].map(|it| host("cp1", variables.clone()).needs_its_files_checked(it));
        assert_eq!(stops, [unreachable, unchecked], "{variables}");
    }
}

#[test]
fn kubespray_gives_two_minutes_to_a_drain_whose_timeout_is_not_in_seconds() {
    for (written, is_kubesprays, seconds) in [
        ("600s", true, 600),
        ("10m", true, 120),
        ("1m30s", true, 90),
        ("10m", false, 600),
    ] {
        let timeout = json!({"drain_timeout": written});
        let driver = json!({"admission_ready_kubespray": is_kubesprays});
        let found = of_run(&[host("cp1", driver.with(timeout.clone()))], timeout);
        assert_eq!(found.drain_timeout.unwrap().as_secs(), seconds, "{written}");
    }
}

/// Real kubespray gave a Pod that asks for 2 s its own five minutes.
#[test]
fn before_the_upgrade_a_drain_has_kubesprays_own_limits() {
    let limits = |is_kubesprays: bool, options| {
        let driver = json!({"admission_ready_kubespray": is_kubesprays});
        let found = of_run(&[host("cp1", driver)], options);
        [found.drain_timeout, found.drain_grace_period].map(|it| it.map(|it| it.as_secs()))
    };
    assert_eq!(limits(true, json!({})), [Some(360), Some(300)]);
    let own = json!({"drain_timeout": "90s", "drain_grace_period": -1});
    assert_eq!(limits(true, own), [Some(90), None]);
    assert_eq!(limits(false, json!({})), [None, None]);
}
