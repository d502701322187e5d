//! Whether kubeadm and its Job could run: Nodes, their taints and mirror Pods, and the Leases.

use super::one_round;
use crate::support::*;

fn tainted(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

fn cordoned() -> Value {
    json!({"spec": {"unschedulable": true}})
}

fn not_ready() -> Value {
    json!({"status": readiness(false)})
}

/// One round on a cluster that has just these Nodes.
fn with_nodes(cluster: &Cluster, nodes: &[Value], args: Value) -> Outcome {
    cluster.request("DELETE", "/api/v1/nodes", None).ok();
    for node in nodes {
        cluster.apply(node);
    }
    cluster.check(one_round().with(args))
}

#[test]
fn the_pod_needs_one_node_that_takes_it() {
    let cluster = Cluster::start();
    let on = |nodes: &[Value]| with_nodes(&cluster, nodes, json!({}));
    let gpu = node("gpu").with(tainted("dedicated", "NoSchedule"));
    let windows = node("windows").with(json!({
        "metadata": {"labels": {"kubernetes.io/os": "windows"}},
        "status": {"nodeInfo": {"operatingSystem": "windows"}},
    }));

    on(&[]).clean();
    on(&[node("first").with(control_plane())]).clean();
    on(&[gpu.clone(), node("plain")]).clean();
    on(&[node("shy").with(tainted("dedicated", "PreferNoSchedule"))]).clean();
    on(&[node("down").with(not_ready()), node("plain")]).clean();
    on(&[windows.clone(), node("plain")])
        .at_risk_of("job_unschedulable")
        .culprit("windows");

    let outcome = on(&[node("first").with(control_plane()).with(cordoned()), gpu]);
    let finding = outcome
        .blocked_by("job_unschedulable")
        .outlook("permanent")
        .culprit("gpu");
    finding
        .mentions("dedicated")
        .mentions("first is cordoned")
        .mentions("kubectl taint");
    on(&[windows])
        .blocked_by("job_unschedulable")
        .outlook("permanent")
        .mentions("Windows");
    on(&[node("first").with(tainted(CONTROL_PLANE, "NoExecute"))]).blocked_by("job_unschedulable");

    let starting = node("new")
        .with(not_ready())
        .with(tainted("node.kubernetes.io/not-ready", "NoSchedule"));
    on(&[starting])
        .blocked_by("job_unschedulable")
        .outlook("transient")
        .culprit("new");

    let down = [
        node("first").with(control_plane()).with(not_ready()),
        node("plain"),
    ];
    on(&down)
        .blocked_by("control_plane_not_ready")
        .outlook("transient")
        .culprit("first");
    let ignoring = |check| json!({"kubeadm_ignore_preflight_errors": [check]});
    with_nodes(&cluster, &down, ignoring("controlplanenodesready"))
        .warned_of("control_plane_not_ready");
    with_nodes(&cluster, &down, ignoring("CreateJob")).blocked_by("control_plane_not_ready");
}

#[test]
fn where_kubeadm_skips_its_job_only_what_heals_blocks() {
    let cluster = Cluster::start();
    let on = |nodes: &[Value]| with_nodes(&cluster, nodes, json!({}));
    let all_cordoned = [node("first").with(control_plane()).with(cordoned())];
    on(&all_cordoned).clean();

    let denial = bound(policy("never", &["jobs"], "false"));
    cluster.enforce(&denial);
    on(&all_cordoned)
        .warned_of("policy_denied")
        .culprit("never")
        .mentions("cordoned");
    on(&[]).blocked_by("policy_denied");
    // Admission might have given the Pod a toleration, had it got that far.
    let outcome = on(&[node("gpu").with(tainted("dedicated", "NoSchedule"))]);
    outcome.blocked_by("policy_denied");
    outcome
        .finding("warning", "job_unschedulable")
        .culprit("gpu");
    cluster.lift(&denial);

    cluster.enforce(&[webhook_configuration("dead", &["jobs"], dead_url())]);
    on(&all_cordoned).blocked_by("webhook_unreachable");
}

#[test]
fn the_job_is_judged_as_it_will_be_after_the_cordon() {
    let cluster = Cluster::start();
    let on = |nodes: &[Value]| with_nodes(&cluster, nodes, json!({"cordoned_first": ["first"]}));
    let first = || node("first").with(control_plane());
    let only_first_takes_it = [
        first(),
        node("gpu").with(tainted("dedicated", "NoSchedule")),
    ];

    with_nodes(&cluster, &only_first_takes_it, json!({})).clean();
    on(&only_first_takes_it)
        .blocked_by("job_unschedulable")
        .culprit("gpu")
        .mentions("by the time kubeadm runs")
        .mentions("first is cordoned");
    on(&[first(), node("second").with(control_plane())]).clean();

    cluster.enforce(&bound(policy("never", &["jobs"], "false")));
    on(&[first(), node("plain")]).blocked_by("policy_denied");
    on(&[first(), node("plain").with(cordoned())])
        .warned_of("policy_denied")
        .mentions("skips its Job");
}

#[test]
fn a_node_that_runs_static_pods_must_show_its_api_server() {
    let cluster = Cluster::start();
    let mirror = |component: &str, node: &str| {
        cluster.apply(
            pod(&format!("{component}-{node}"), node, "none").with(json!({"metadata": {
                "namespace": "kube-system",
                "labels": {"component": component, "tier": "control-plane"},
                "annotations": {"kubernetes.io/config.mirror": "1"},
            }})),
        );
    };
    for name in ["first", "second", "k3s"] {
        cluster.apply(node(name).with(control_plane()));
    }
    cluster.apply(node("etcd-only"));
    mirror("etcd", "etcd-only");
    mirror("kube-scheduler", "first");
    mirror("kube-apiserver", "first");
    cluster.check(one_round()).clean();

    mirror("kube-scheduler", "second");
    let ignoring_all = one_round().with(json!({"kubeadm_ignore_preflight_errors": "all"}));
    cluster
        .check(ignoring_all.clone())
        .blocked_by("mirror_pod_missing")
        .outlook("transient")
        .culprit("kube-apiserver-second")
        .mentions("kube-scheduler");

    // No kubelet is there to make it, and kubeadm is told to go on without that node.
    cluster.patch_status(&node("second"), readiness(false));
    cluster
        .check(ignoring_all)
        .ready()
        .lacks("mirror_pod_missing");

    cluster.patch_status(&node("second"), readiness(true));
    mirror("kube-apiserver", "second");
    cluster.check(one_round()).clean();
}

#[test]
fn the_leaders_must_hold_their_leases() {
    let cluster = Cluster::start();
    cluster.apply(node("plain"));
    let renew = |name: &str, seconds_ago: i64, term: u32| {
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds_ago);
        let spec = json!({"holderIdentity": "a", "leaseDurationSeconds": term, "renewTime": format!("{time:.6}")});
        let lease = object("coordination.k8s.io/v1", "Lease", name);
        cluster.apply(lease.with(json!({"metadata": {"namespace": "kube-system"}, "spec": spec})));
    };
    renew("some-operator", 3600, 15);
    cluster.check(one_round()).clean();
    for leader in ["kube-controller-manager", "kube-scheduler"] {
        for (age, outlook) in [(30, "transient"), (3600, "unknown")] {
            renew(leader, age, 15);
            cluster
                .check(one_round())
                .blocked_by("leader_lease_stale")
                .outlook(outlook)
                .culprit(leader);
        }
        renew(leader, 30, 600);
        cluster.check(one_round()).clean();
    }

    // Its clock is behind, and it goes on renewing.
    renew("kube-scheduler", 20, 15);
    let running = cluster.module(one_round()).spawn();
    eventually("the round to end", || {
        renew("kube-scheduler", 20, 15);
        running.is_finished()
    });
    running.wait().clean();

    // A round that outlasts the Lease must not make it look stale.
    let webhook = Webhook::start(|_| Reply::Hang);
    let slow = json!({"timeoutSeconds": 7, "failurePolicy": "Ignore"});
    cluster.enforce(&[webhook
        .validating("slow", &["jobs", "pods"])
        .with_at("/webhooks/0", slow)]);
    renew("kube-scheduler", 0, 10);
    cluster.check(one_round()).lacks("leader_lease_stale");
}

#[test]
fn a_mutation_that_holds_the_job_back_warns() {
    for (resource, path, value, words) in [
        ("jobs", "/spec/suspend", json!(true), "suspends"),
        (
            "pods",
            "/spec/schedulingGates",
            json!([{"name": "example.com/queue"}]),
            "example.com/queue",
        ),
    ] {
        let ns = Cluster::shared().namespace("held-back");
        let patch = json!([{"op": "add", "path": path, "value": value}]);
        let webhook = Webhook::start(move |_| Reply::Mutate(patch.clone()));
        ns.enforce(&[webhook.mutating(&ns.name, &[resource])]);
        ns.check(json!({}))
            .at_risk_of("job_unschedulable")
            .mentions(words);
    }
}

#[test]
fn an_empty_node_selector_term_matches_no_node() {
    let ns = Cluster::shared().namespace("empty-term");
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{}]}});
    let patch =
        json!([{"op": "add", "path": "/spec/affinity", "value": {"nodeAffinity": required}}]);
    let webhook = Webhook::start(move |_| Reply::Mutate(patch.clone()));
    ns.enforce(&[webhook.mutating(&ns.name, &["pods"])]);
    ns.check(one_round()).blocked_by("job_unschedulable");
}
