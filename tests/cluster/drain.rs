//! The `drain` check. No controller runs here, so each test writes its budgets' status.

use crate::{support::*, wire::Front};

/// A node and a namespace of a test's own, on the shared cluster.
pub struct Site {
    ns: Namespace<'static>,
    node: String,
}

impl std::ops::Deref for Site {
    type Target = Namespace<'static>;

    fn deref(&self) -> &Self::Target {
        &self.ns
    }
}

impl Site {
    pub fn new() -> Self {
        let ns = Cluster::shared().namespace("drain");
        ns.apply(node(&ns.name));
        Self {
            node: ns.name.clone(),
            ns,
        }
    }

    pub fn pod(&self, name: &str, app: &str, with: Value) -> Value {
        self.apply(pod(name, &self.node, app).with(with))
    }

    /// A budget that wants `desired` of `expected` Pods, and has `healthy`.
    pub fn budget(&self, name: &str, app: &str, counts: [u32; 3]) -> Value {
        self.apply(counted_budget(name, app, counts))
    }

    pub fn args(&self, args: Value) -> Value {
        json!({"checks": "drain", "nodes": self.node, "retries": 0}).with(args)
    }

    /// Vouches for the webhook of a configuration that is named after the site.
    pub fn asking(&self) -> Value {
        json!({"ask_eviction_webhooks": format!("{}.example.com", self.name)})
    }

    #[track_caller]
    pub fn drain(&self, args: Value) -> Outcome {
        self.check(self.args(args))
    }
}

const EVICTIONS: &[&str] = &["pods/eviction"];

#[test]
fn a_budget_that_allows_nothing_is_reported_once_and_fails_fast() {
    let site = Site::new();
    for name in ["a", "b"] {
        site.pod(name, "web", json!({}));
    }
    site.pod("c", "spare", json!({}));
    site.budget("spare", "spare", [1, 2, 2]);
    site.drain(json!({})).clean();

    site.budget("web", "web", [2, 2, 2]);
    let outcome = site.drain(json!({"retries": null}));
    let finding = outcome
        .failed_saying("Waiting will not help")
        .blocked_by("pdb_unsatisfiable");
    finding
        .outlook("permanent")
        .culprit("web")
        .mentions(&format!("{}/a", site.name))
        .mentions(&format!("{}/b", site.name));
    assert_eq!(items(&outcome["findings"]).len(), 1, "{outcome}");
}

#[test]
fn a_used_up_budget_names_its_unready_pod_and_is_waited_for_with_one_eviction_a_round() {
    let site = Site::new();
    for index in 0..6 {
        site.pod(&format!("web-{index}"), "web", json!({}));
        site.pod(&format!("free-{index}"), "free", json!({}));
    }
    site.apply(pod("sick", "elsewhere", "web").with(json!({"status": readiness(false)})));
    site.budget("web", "web", [6, 7, 6]);
    site.drain(json!({}))
        .blocked_by("pdb_exhausted")
        .outlook("transient")
        .culprit("web")
        .mentions("not ready: sick");

    let evictions = |pod: &str| format!("/namespaces/{}/pods/{pod}/eviction", site.name);
    let running = site.module(site.args(json!({"retries": null}))).spawn();
    site.await_requests(&evictions("web-0"), 4);
    let others = ["web-1", "free-0", "free-1"].map(|pod| site.requests(&evictions(pod)).len());
    assert_eq!(
        others,
        [0, 2, 0],
        "one of each kind: once above, and once in the first round"
    );
    site.budget("web", "web", [6, 12, 12]);
    running.wait().waited_out("pdb_exhausted");
    assert_eq!(
        site.logged(&evictions("free-0")).len(),
        3,
        "the passing round tries everything"
    );
}

#[test]
fn a_budget_with_an_outdated_status_is_not_called_permanent() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    site.apply(budget("web", "web", json!({"minAvailable": 1})));
    site.drain(json!({}))
        .blocked_by("pdb_exhausted")
        .outlook("transient")
        .mentions("disruption controller");
}

#[test]
fn two_budgets_on_one_pod_block_and_two_beside_each_other_do_not() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    site.budget("first", "web", [0, 1, 1]);
    site.budget("beside", "other", [0, 1, 1]);
    site.drain(json!({})).clean();
    site.budget("second", "web", [0, 1, 1]);
    site.drain(json!({}))
        .blocked_by("pdb_overlap")
        .outlook("permanent")
        .mentions("(first, second)");
}

#[test]
fn pods_that_kubectl_leaves_alone_are_not_judged() {
    let site = Site::new();
    let daemons = site.apply(workload("DaemonSet", "held"));
    site.pod("daemon", "held", owned_by(&daemons));
    site.pod(
        "static",
        "held",
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}),
    );
    site.apply(pod("away", "elsewhere", "held"));
    site.budget("held", "held", [3, 3, 3]);
    site.drain(json!({})).clean();

    site.pod("plain", "held", labelled(json!({"tier": "db"})));
    site.drain(json!({"drain_pod_selector": "tier notin (db)"}))
        .clean();
    site.drain(json!({"drain_pod_selector": "tier=db"}))
        .blocked_by("pdb_unsatisfiable");
}

#[test]
fn a_mistyped_node_does_not_pass() {
    let site = Site::new();
    let slip = format!("{}x", site.name);
    let outcome = site.drain(json!({"nodes": slip}));
    outcome
        .blocked_by("node_missing")
        .outlook("permanent")
        .culprit(&slip);
}

#[test]
fn nothing_changes_and_a_webhook_sees_both_dry_run_marks() {
    let site = Site::new();
    let objects = [
        site.pod("a", "web", json!({})),
        site.budget("web", "web", [0, 1, 1]),
        site.reload(&node(&site.node)),
    ];
    let hook = Webhook::start(|_| Reply::Allow);
    site.enforce(&[hook.validating(&site.name, EVICTIONS)]);
    site.drain(site.asking().with(json!({"successes": 2})))
        .clean();

    assert_eq!(
        objects.each_ref().map(|object| site.reload(object)),
        objects
    );
    assert_eq!(hook.requests().len(), 2);
    for review in hook.requests() {
        assert_eq!(
            (
                &review["dryRun"],
                &review["object"]["deleteOptions"]["dryRun"]
            ),
            (&json!(true), &json!(["All"]))
        );
    }
}

#[test]
fn a_webhook_or_policy_that_denies_evictions_blocks() {
    let site = Site::new();
    site.pod("free", "web", json!({}));
    let hook = Webhook::start(|review| match text(&review["name"]) {
        "kept" => Reply::Deny(403, "this one stays".into()),
        "later" => Reply::Deny(
            429,
            "Cannot evict pod as it would violate the pod's disruption budget.".into(),
        ),
        _ => Reply::Allow,
    });
    site.enforce(&[hook.validating(&site.name, EVICTIONS)]);
    site.enforce(&bound(policy(
        &site.name,
        EVICTIONS,
        "request.name != 'ruled'",
    )));
    site.drain(site.asking()).clean();

    for (name, kind, outlook) in [
        ("kept", "ValidatingWebhookConfiguration", "permanent"),
        ("later", "ValidatingWebhookConfiguration", "unknown"),
        ("ruled", "ValidatingAdmissionPolicy", "permanent"),
    ] {
        let pod = site.pod(name, "web", json!({}));
        site.drain(site.asking())
            .blocked_by("eviction_denied")
            .culprit_kind(kind)
            .outlook(outlook)
            .mentions(name);
        site.delete(&pod);
    }
}

#[test]
fn a_dead_eviction_webhook_is_an_outage() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    site.enforce(&[webhook_configuration(&site.name, EVICTIONS, dead_url())]);
    site.drain(site.asking())
        .blocked_by("webhook_unreachable")
        .has("check", "drain");
}

#[test]
fn a_pod_is_stuck_only_once_its_grace_period_is_over() {
    let site = Site::new();
    let pod = site.pod(
        "a",
        "web",
        json!({"metadata": {"finalizers": ["example.com/backup"]}}),
    );
    site.request(
        "DELETE",
        &format!("{}?gracePeriodSeconds=3600", site.path(&pod)),
        None,
    )
    .ok();
    site.drain(json!({})).clean();
    site.delete(&pod);
    site.drain(json!({}))
        .blocked_by("pod_stuck_terminating")
        .culprit("a")
        .mentions("example.com/backup");
}

#[test]
fn more_pods_than_their_budget_allows_at_once_is_a_warning() {
    let site = Site::new();
    site.budget("web", "web", [2, 3, 3]);
    site.pod("a", "web", json!({}));
    site.apply(pod("away", "elsewhere", "web"));
    site.drain(json!({})).clean();
    site.pod("b", "web", json!({}));
    site.drain(json!({}))
        .at_risk_of("drain_may_time_out")
        .culprit("web")
        .mentions("1 of its 2 Pods");
}

#[test]
fn a_grace_period_that_outlasts_the_timeout_is_a_warning() {
    let site = Site::new();
    site.pod(
        "slow",
        "web",
        json!({"spec": {"terminationGracePeriodSeconds": 600}}),
    );
    site.drain(json!({})).clean();
    site.drain(json!({"drain_timeout": "360s", "drain_grace_period": 300}))
        .clean();
    site.drain(json!({"drain_timeout": "360s", "drain_grace_period": -1}))
        .at_risk_of("drain_may_time_out")
        .mentions("slow may take 10m");
}

#[test]
fn removing_a_webhooks_last_pod_blocks_only_if_it_gates_its_replacement() {
    let site = Site::new();
    let hook = Webhook::behind_service(&site, "hook", |_| Reply::Allow);
    let (here, away) = (
        site.pod("here", "hook", json!({})),
        site.apply(pod("away", "elsewhere", "hook")),
    );
    let configure = |resource, with| {
        site.enforce(&[hook
            .validating(&site.name, &[resource])
            .with_at("/webhooks/0", with)])
    };

    configure("pods", json!({}));
    site.apply(endpoint_slice("hook", &[here.clone(), away.clone()]));
    site.drain(json!({})).clean();
    site.apply(endpoint_slice(
        "hook",
        &[here, away.with(json!({"status": readiness(false)}))],
    ));
    site.drain(json!({}))
        .blocked_by("drain_removes_webhook")
        .culprit(&site.name)
        .mentions("its own replacement Pod");

    configure("pods", json!({"failurePolicy": "Ignore"}));
    site.drain(json!({})).clean();
    configure("ingresses", json!({"failurePolicy": "Fail"}));
    site.drain(json!({})).warned_of("drain_removes_webhook");
}

#[test]
fn every_node_is_judged_alone_across_pages_of_pods() {
    let cluster = Cluster::start();
    let ns = cluster.namespace("many");
    // Unscheduled, so that they fill the first page and are not evicted.
    for index in 0..500 {
        let filler = ns.confine(pod(&format!("a-{index}"), "", "filler"));
        ns.request("POST", &ns.collection(&filler), Some(&filler))
            .ok();
    }
    ns.apply(counted_budget("spread", "spread", [1, 2, 2]));
    ns.apply(counted_budget("held", "held", [1, 1, 1]));
    for (name, node, app) in [
        ("x", "one", "spread"),
        ("y", "two", "spread"),
        ("z", "two", "held"),
    ] {
        ns.apply(pod(name, node, app));
    }
    let outcome = ns.check(json!({"checks": "drain", "retries": 0}));
    outcome
        .lacks("drain_may_time_out")
        .blocked_by("pdb_unsatisfiable")
        .culprit("held")
        .mentions("z on two");
    assert_eq!(cluster.requests("continue=").len(), 1);

    // The same last Pod, but of a webhook that the upgrade's writes must pass.
    let hook = Webhook::behind_service(&ns, "hook", |_| Reply::Allow);
    ns.apply(endpoint_slice(
        "hook",
        &[ns.apply(pod("hook", "one", "hook"))],
    ));
    cluster.enforce(&[hook.validating("on-nodes", &["nodes"])]);
    let outcome = ns.check(json!({"checks": "drain", "retries": 0}));
    outcome
        .finding("blocker", "drain_removes_webhook")
        .culprit("on-nodes")
        .mentions("Node updates");

    // Only what `kubeadm upgrade apply` must write counts, and only where kubeadm upgrades.
    let is_blocked_through = |resource| {
        cluster.enforce(&[hook.validating("on-nodes", &[resource])]);
        let outcome = ns.check(json!({"checks": "drain", "retries": 0}));
        outcome.findings("drain_removes_webhook")[0]["severity"] == "blocker"
    };
    assert!(is_blocked_through("clusterroles") && !is_blocked_through("secrets"));
    let k3s = json!({"nodeInfo": {"kubeletVersion": "v1.33.4+k3s1"}});
    cluster.patch_status(&cluster.apply(node("one")), k3s);
    assert!(is_blocked_through("nodes") && !is_blocked_through("clusterroles"));
}

#[test]
fn a_full_budget_is_not_permanent_while_pods_are_missing_or_an_operator_manages_it() {
    let site = Site::new();
    let set = |replicas| {
        site.apply(workload("ReplicaSet", "web").with(json!({"spec": {"replicas": replicas}})))
    };
    site.pod("a", "web", owned_by(&set(1)));
    let budget = site.budget("web", "web", [2, 1, 1]);
    site.drain(json!({}))
        .blocked_by("pdb_unsatisfiable")
        .outlook("permanent");
    set(3);
    site.drain(json!({}))
        .blocked_by("pdb_exhausted")
        .outlook("transient")
        .mentions("missing");
    site.patch(&budget, owned_by(&set(2)));
    site.drain(json!({}))
        .blocked_by("pdb_unsatisfiable")
        .outlook("unknown")
        .mentions("may loosen it");
}

#[test]
fn a_webhook_is_matched_against_the_drained_nodes_labels() {
    // On Nodes it cannot be confined to a namespace, so only this test's Node has the label.
    let site = Site::new();
    let hook = Webhook::behind_service(&site, "hook", |_| Reply::Allow);
    site.apply(endpoint_slice(
        "hook",
        &[site.pod("only", "hook", json!({}))],
    ));
    let selector = json!({"objectSelector": {"matchLabels": {"guarded-by": site.name}}});
    site.enforce(&[hook
        .validating(&site.name, &["nodes"])
        .with_at("/webhooks/0", selector)]);
    site.drain(json!({})).warned_of("drain_removes_webhook");
    site.patch(
        &node(&site.node),
        labelled(json!({"guarded-by": site.name})),
    );
    site.drain(json!({}))
        .blocked_by("drain_removes_webhook")
        .outlook("permanent")
        .mentions("Node updates");

    let starting =
        site.apply(pod("next", "elsewhere", "hook").with(json!({"status": readiness(false)})));
    let running = site
        .module(site.args(json!({"retries": null, "delay": "600ms"})))
        .spawn();
    site.await_requests(&format!("/namespaces/{}/endpointslices", site.name), 4);
    let both = [
        site.patch_status(&starting, readiness(true)),
        site.reload(&site.confine(pod("only", "", ""))),
    ];
    site.apply(endpoint_slice("hook", &both));
    running.wait().waited_out("drain_removes_webhook");
}

#[test]
fn a_finalizer_that_is_about_to_go_is_no_finding() {
    let site = Site::new();
    let pod = site.pod(
        "a",
        "web",
        json!({"metadata": {"finalizers": ["example.com/quick"]}}),
    );
    let held = pod.clone();
    // Its controller acts just after the Pod is first listed.
    let front = Front::start(move |mut call| {
        if !call.request.target.contains("spec.nodeName") {
            return call.relay();
        }
        let cluster = Cluster::shared();
        cluster.delete(&held);
        let (head, body) = call.request.answer_of(cluster);
        cluster.patch(&held, json!({"metadata": {"finalizers": null}}));
        assert!(body.contains("deletionTimestamp"));
        call.answer(&head, &body)
    });
    front.module(site.args(json!({}))).run().clean();
}

#[test]
fn a_budgets_name_stays_a_name_in_the_finding_and_in_its_command() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    for name in ["--all-namespaces", "two words"] {
        let budget = site.budget(name, "web", [1, 1, 1]);
        let outcome = site.drain(json!({}));
        let finding = outcome.blocked_by("pdb_unsatisfiable").culprit(name);
        let command = text(&finding["remedy"])
            .lines()
            .last()
            .unwrap()
            .replace(" edit ", " get -o name ");
        let shown = site
            .kubectl()
            .args(&shlex::split(&command).unwrap()[1..])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(shown.stdout).unwrap(),
            format!("poddisruptionbudget.policy/{name}\n")
        );
        site.delete(&budget);
    }
}
