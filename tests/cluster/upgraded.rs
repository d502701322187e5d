//! The `upgraded` check, and `node_selector`.

use std::sync::{
    Arc, LazyLock, Mutex,
    atomic::{AtomicBool, Ordering},
};

use crate::{support::*, wire::Front};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

/// With the nodes `first`, `w1` and `w2`, each in a pool of its name and at this version.
fn cluster(suffix: &str) -> Turn {
    static TURNS: Mutex<()> = Mutex::new(());
    let cluster = Turn::take(&CLUSTER, &TURNS);
    let version = format!("v{}{suffix}", cluster.version);
    cluster.apply(at("first", &version).with(control_plane()));
    cluster.apply(at("w1", &version));
    cluster.apply(at("w2", &version));
    cluster
}

fn at(name: &str, version: &str) -> Value {
    node(name)
        .with(labelled(json!({"pool": name})))
        .with(json!({"spec": {"unschedulable": false}, "status": {"nodeInfo": {"kubeletVersion": version}}}))
}

fn upgraded(cluster: &Cluster, args: Value) -> Module {
    cluster.module(json!({"checks": "upgraded", "target_version": cluster.version}).with(args))
}

#[test]
fn it_waits_for_each_straggler_and_names_the_cordoned() {
    let cluster = cluster("");
    let version = format!("v{}", cluster.version);
    let component = |name: &str, tag: &str| {
        within(
            "kube-system",
            pod(&format!("{name}-first"), "first", "none"),
        )
        .with(labelled(
            json!({"tier": "control-plane", "component": name}),
        ))
        .with_at(
            "/spec/containers/0",
            json!({"image": format!("{name}:{tag}")}),
        )
    };
    let [old, new] = ["v1.20.0", &version].map(|tag| {
        [
            component("kube-apiserver", &version),
            component("kube-controller-manager", &version),
            component("kube-scheduler", tag),
            kube_proxy(tag),
        ]
    });
    cluster.enforce(&old);
    cluster.apply(at("w1", "v1.20.0"));
    cluster.apply(at("w2", &version).with(json!({"status": readiness(false)})));
    let behind = upgraded(&cluster, json!({"retries": 0})).run();
    behind.blocked_by("not_upgraded").outlook("unknown");
    let mut names: Vec<_> = behind
        .findings("not_upgraded")
        .iter()
        .map(|it| text(&it.value["object"]["name"]))
        .collect();
    names.sort_unstable();
    assert_eq!(names, ["kube-proxy", "kube-scheduler-first", "w1", "w2"]);

    let waiting = upgraded(&cluster, json!({})).spawn();
    cluster.await_requests("/daemonsets/kube-proxy", 2);
    cluster.enforce(&new);
    cluster.apply(at("w1", &version).with("spec: {unschedulable: true}"));
    cluster.apply(at("w2", &version));
    let landed = waiting.wait();
    landed
        .waited_out("not_upgraded")
        .status("upgraded", "passed");
    landed
        .warned_of("node_left_cordoned")
        .culprit("w1")
        .mentions("kubectl uncordon w1");
    upgraded(&cluster, json!({"undrained": "w1"})).run().clean();
    assert!(
        cluster
            .kubectl()
            .args(["uncordon", "w1"])
            .output()
            .unwrap()
            .status
            .success()
    );
    upgraded(&cluster, json!({})).run().clean();
    cluster.lift(&new);
}

#[test]
fn a_server_that_is_replaced_between_two_rounds_is_asked_again() {
    let cluster = cluster("");
    let is_old = Arc::new(AtomicBool::new(true));
    let front = Front::start(move |mut call| {
        let (head, body) = call.request.answer_of(&CLUSTER);
        if call.request.target == "/version" && is_old.swap(false, Ordering::Relaxed) {
            return call.answer("200 OK", r#"{"gitVersion": "v1.20.0"}"#);
        }
        call.answer(&head, &body)
    });
    let outcome = front
        .module(json!({"checks": "upgraded", "target_version": cluster.version, "retries": 1, "delay": 0}))
        .run();
    assert_eq!(
        outcome.waited_out("not_upgraded")["cluster"]["version"],
        format!("v{}", cluster.version)
    );
}

#[test]
fn on_k3s_the_build_counts_and_no_pod_is_missed() {
    let cluster = cluster("+k3s1");
    let to =
        |build| json!({"target_version": format!("v{}+{build}", cluster.version), "retries": 0});
    let landed = upgraded(&cluster, to("k3s1")).run();
    assert_eq!(landed.clean()["skipped_checks"], json!([]));
    let behind = upgraded(&cluster, to("k3s2")).run();
    assert_eq!(behind.findings("not_upgraded").len(), 3, "{behind}");
    upgraded(&cluster, json!({"target_version": null}))
        .run()
        .failed_saying("needs \"target_version\"");
}

#[test]
fn the_node_selector_narrows_each_check_of_nodes_and_never_to_nothing() {
    let cluster = cluster("");
    let ns = cluster.namespace("selected");
    cluster.apply(at("w2", "v1.20.0"));
    let held =
        [pod("db", "w2", "db"), counted_budget("db", "db", [1, 1, 1])].map(|it| ns.apply(it));
    for (check, code) in [
        ("drain", "pdb_unsatisfiable"),
        ("rollout", "rollout_deadlock"),
        ("upgraded", "not_upgraded"),
    ] {
        let among = |selector: &str, nodes: &str| {
            upgraded(
                &cluster,
                json!({"checks": check, "node_selector": selector, "nodes": nodes, "retries": 0}),
            )
            .run()
        };
        among("pool in (w1,w2)", "").blocked_by(code);
        among("pool!=w2", "").clean();
        among("pool!=w2", "w1,w2").clean();
        among("pool!=w2", "w1,w9")
            .blocked_by("node_missing")
            .culprit("w9");
        let status = if check == "upgraded" {
            "incomplete"
        } else {
            "skipped"
        };
        among("pool=w1", "w2").status(check, status);
        among("pool=w9", "")
            .blocked_by("node_missing")
            .mentions("pool=w9");
    }
    held.iter().for_each(|it| cluster.delete(it));
}
