//! The `drain` check beside `kubectl drain --dry-run=server`, with the real disruption controller.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::LazyLock;

use crate::support::*;

/// A node named as its namespace, and a ReplicaSet `web`.
struct Scene {
    ns: Namespace<'static>,
    set: Value,
    healthy: usize,
}

impl Scene {
    /// With these Pods on the node (`H` healthy, `U` unready) and elsewhere (`h`, `u`).
    fn new(pods: &str) -> Self {
        static CLUSTER: LazyLock<Cluster> =
            LazyLock::new(|| Cluster::start_with(&["--controllers=disruption"]));
        let ns = CLUSTER.namespace("scene");
        ns.apply(node(&ns.name));
        let set =
            ns.apply(workload("ReplicaSet", "web").with(json!({"spec": {"replicas": pods.len()}})));
        for state in pods.chars() {
            let node = if state.is_uppercase() {
                &ns.name
            } else {
                "elsewhere"
            };
            let status = json!({"status": readiness(state.eq_ignore_ascii_case(&'h'))});
            ns.apply(
                pod(&unique("web"), node, "web")
                    .with(owned_by(&set))
                    .with(status),
            );
        }
        Self {
            ns,
            set,
            healthy: pods.matches(['H', 'h']).count(),
        }
    }

    /// Adds a Pod of `web` to the node.
    fn pod(&mut self, changes: Value) -> Value {
        let pod = pod(&unique("web"), &self.ns.name, "web")
            .with(owned_by(&self.set))
            .with(changes);
        self.healthy += usize::from(pod["status"]["conditions"][0]["status"] == "True");
        self.ns.apply(pod)
    }

    /// Adds a budget over `web`, and waits until the controller has counted its Pods.
    fn budget(&self, limit: Value) -> &Self {
        let budget = self.ns.apply(budget(&unique("budget"), "web", limit));
        eventually("the disruption controller", || {
            let status = self.ns.reload(&budget)["status"].take();
            let is_counted = status["conditions"][0]["reason"] != "SyncFailed";
            status["observedGeneration"] == 1
                && status["currentHealthy"] == self.healthy
                && is_counted
        });
        self
    }

    /// Whether kubectl gets through. It would retry a 429 for ever, so its first one is a no.
    fn kubectl(&self, selector: &str) -> (bool, String) {
        let mut kubectl = self.ns.kubectl();
        kubectl.args([
            "drain",
            &self.ns.name,
            "--dry-run=server",
            "--pod-selector",
            selector,
        ]);
        kubectl.args(["--force", "--ignore-daemonsets", "--delete-emptydir-data"]);
        let mut kubectl = kubectl
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = String::new();
        for line in BufReader::new(kubectl.stderr.take().unwrap()).lines() {
            said += &line.unwrap();
            if said.contains("will retry") {
                kubectl.kill().unwrap();
            }
        }
        (kubectl.wait().unwrap().success(), said)
    }

    /// The module's result, and whether kubectl drains.
    fn both(&self, selector: &str) -> (Outcome, bool, String) {
        let (drains, said) = self.kubectl(selector);
        let selector = Some(selector).filter(|it| !it.is_empty());
        let args = json!({"checks": "drain", "nodes": self.ns.name, "drain_pod_selector": selector, "retries": 0});
        let args =
            args.with(json!({"ask_eviction_webhooks": format!("{}.example.com", self.ns.name)}));
        (self.ns.check(args), drains, said)
    }

    #[track_caller]
    fn drains(&self) {
        let (outcome, drains, said) = self.both("");
        assert!(drains, "{said}");
        outcome.ready();
    }

    /// `words` show that kubectl failed for the same reason.
    #[track_caller]
    fn sticks(&self, code: &str, words: &str) {
        let (outcome, drains, said) = self.both("");
        assert!(!drains && said.contains(words), "{said}");
        outcome.blocked_by(code);
    }
}

const VIOLATES: &str = "violate the pod's disruption budget";

#[test]
fn both_drain_what_budgets_allow() {
    Scene::new("HH").drains();
    Scene::new("Hh").budget(json!({"minAvailable": 1})).drains();
    Scene::new("Hhh")
        .budget(json!({"maxUnavailable": "10%"}))
        .drains();
    Scene::new("hh")
        .budget(json!({"maxUnavailable": 0}))
        .drains();
    Scene::new("Uh").budget(json!({"minAvailable": 1})).drains();
    let always = json!({"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    Scene::new("Uu").budget(always).drains();
}

#[test]
fn both_pass_over_pods_that_budgets_do_not_hold() {
    let none = || json!({"minAvailable": 5});
    let mut finished = Scene::new("h");
    finished.pod(json!({"status": readiness(false).with(json!({"phase": "Succeeded"}))}));
    finished.budget(none()).drains();

    let mut mirrored = Scene::new("");
    mirrored.pod(json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "0"}}}));
    mirrored.budget(none()).drains();

    let mut daemon = Scene::new("");
    daemon.pod(owned_by(&daemon.ns.apply(workload("DaemonSet", "web"))));
    daemon.budget(none()).drains();

    let (outcome, drains, said) = Scene::new("H").budget(none()).both("app!=web");
    assert!(drains, "{said}");
    outcome.ready();
}

#[test]
fn both_stick_on_budgets() {
    Scene::new("H")
        .budget(json!({"minAvailable": 1}))
        .sticks("pdb_unsatisfiable", VIOLATES);
    Scene::new("Hhh")
        .budget(json!({"maxUnavailable": 0}))
        .sticks("pdb_unsatisfiable", VIOLATES);
    Scene::new("Hhh")
        .budget(json!({"minAvailable": "90%"}))
        .sticks("pdb_unsatisfiable", VIOLATES);
    Scene::new("Hu")
        .budget(json!({"minAvailable": 1}))
        .sticks("pdb_exhausted", VIOLATES);
    Scene::new("Uuh")
        .budget(json!({"minAvailable": 2}))
        .sticks("pdb_exhausted", VIOLATES);
    let loose = || json!({"minAvailable": 1});
    Scene::new("Hhh")
        .budget(loose())
        .budget(loose())
        .sticks("pdb_overlap", "more than one");

    let mut foreign = Scene::new("");
    let kruise = object("apps.kruise.io/v1alpha1", "DaemonSet", "agent").with("metadata: {uid: a}");
    foreign.pod(owned_by(&kruise));
    foreign
        .budget(loose())
        .sticks("pdb_unsatisfiable", VIOLATES);

    let mut unmanaged = Scene::new("");
    unmanaged.pod(json!({"metadata": {"ownerReferences": null}}));
    unmanaged
        .budget(loose())
        .sticks("pdb_unsatisfiable", VIOLATES);
}

#[test]
fn both_stick_on_admission() {
    let evictions = &["pods/eviction"];
    let scene = Scene::new("H");
    scene
        .ns
        .enforce(&bound(policy(&scene.ns.name, evictions, "false")));
    scene.sticks("eviction_denied", "denied request");

    let scene = Scene::new("H");
    let webhook = Webhook::start(|_| Reply::Deny(429, "not now".into()));
    scene
        .ns
        .enforce(&[webhook.validating(&scene.ns.name, evictions)]);
    scene.sticks("eviction_denied", "not now");

    let scene = Scene::new("H");
    scene
        .ns
        .enforce(&[webhook_configuration(&scene.ns.name, evictions, dead_url())]);
    scene.sticks("webhook_unreachable", "failed calling webhook");
}

#[test]
fn they_differ_where_the_manual_says() {
    let mut held = Scene::new("");
    held.pod(json!({"metadata": {"labels": {"longhorn.io/component": "instance-manager"}}}));
    let (outcome, drains, _) = held.budget(json!({"minAvailable": 1})).both("");
    outcome.at_risk_of("pdb_operator_held");
    assert!(!drains);

    let (outcome, drains, said) = Scene::new("HHh")
        .budget(json!({"maxUnavailable": 1}))
        .both("");
    outcome.at_risk_of("drain_may_time_out");
    assert!(drains, "{said}");
}
