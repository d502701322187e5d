//! How much a round asks of a large cluster.

use std::sync::LazyLock;

use crate::{
    support::*,
    wire::{Front, Request},
};

const NODES: usize = 30;

/// Each node has two Pods in a namespace of its own, and a Plan. Six nodes' budgets are used up.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.apply(node("z-first").with(control_plane()));
    cluster.apply(namespaced_crd("upgrade.cattle.io", "v1", "Plan"));
    cluster.bind("system:serviceaccount:default:default", "cluster-admin");
    for index in 0..NODES {
        let name = format!("n{index}");
        let ns = cluster.namespace(&name);
        ns.apply(node(&name));
        for pod_name in ["a", "b"] {
            ns.apply(pod(pod_name, &name, "web"));
        }
        ns.apply(counted_budget(
            "web",
            "web",
            [2, 5, if index < 6 { 2 } else { 5 }],
        ));
        cluster.apply(
            object("upgrade.cattle.io/v1", "Plan", &name).with(json!({"spec": {
                "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": name}},
                "concurrency": 1, "version": "1", "upgrade": {"image": "upgrade:1"}, "drain": {"force": true},
            }, "status": {"latestHash": "seen"}})),
        );
    }
    cluster
});

fn requests(args: Value) -> (Outcome, Vec<Request>) {
    let front = Front::start(|mut call| call.relay_to(&CLUSTER));
    LazyLock::force(&CLUSTER);
    (front.module(args).run(), front.requests())
}

fn count(requests: &[Request], path: &str) -> usize {
    requests
        .iter()
        .filter(|request| request.path().ends_with(path))
        .count()
}

#[test]
fn all_checks_and_plans_share_each_list() {
    let (outcome, requests) = requests(json!({"checks": "kubeadm,writes,hazards,drain,plans"}));
    outcome.blocked_by("pdb_exhausted");
    let reads = requests
        .iter()
        .filter(|it| it.method == "GET" && it.path() != "/readyz");
    let mut reads: Vec<_> = reads.map(|request| &request.target).collect();
    reads.sort();
    assert_eq!(reads.windows(2).find(|pair| pair[0] == pair[1]), None);
    assert_eq!(count(&requests, "/api/v1/pods"), 1);
    assert_eq!(count(&requests, "/poddisruptionbudgets"), 1);
    assert_eq!(
        count(&requests, "/eviction"),
        2 * NODES,
        "one of each two Pods, for each of two checks"
    );
}

#[test]
fn work_on_one_node_reads_what_that_node_needs() {
    let (outcome, requests) = requests(json!({"checks": "kubeadm,hazards,drain", "nodes": "n9"}));
    outcome.clean();
    for request in requests.iter().filter(|request| request.method == "GET") {
        let is_large = [
            "/api/v1/pods",
            "/api/v1/nodes",
            "/api/v1/namespaces",
            "/apis/policy/v1/poddisruptionbudgets",
        ];
        let is_narrowed =
            request.target.contains("Selector=") || request.target.ends_with("limit=20");
        assert!(
            is_narrowed || !is_large.contains(&request.path()),
            "{}",
            request.target
        );
    }
}

#[test]
fn a_waiting_round_lists_only_the_pods_of_its_blockers() {
    let (outcome, requests) = requests(json!({"checks": "drain", "retries": 3, "delay": 0}));
    assert_eq!(
        (outcome.rounds(), outcome.findings("pdb_exhausted").len()),
        (4, 6),
        "{outcome}"
    );
    assert_eq!(count(&requests, "/api/v1/pods"), 1);
    assert_eq!(count(&requests, "/eviction"), NODES + 3 * 6);
}

#[test]
fn the_one_node_that_takes_the_job_is_found_beyond_the_first_page() {
    let ns = CLUSTER.namespace("pinned");
    for (node, is_ready) in [("n9", true), ("none", false)] {
        let patch = json!([{"op": "add", "path": "/spec/nodeSelector", "value": {"kubernetes.io/hostname": node}}]);
        let pinning = Webhook::start(move |_| Reply::Mutate(patch.clone()));
        ns.enforce(&[pinning.mutating(&ns.name, &["pods"])]);
        let outcome = ns.check(json!({"retries": 0}));
        assert_eq!(
            outcome.findings("job_unschedulable").is_empty(),
            is_ready,
            "{outcome}"
        );
    }
}
