//! Plans that are written wrongly, or that no controller acts on.

use crate::{plans::Upgrade, support::*};

const MASTER: &str = "node-role.kubernetes.io/master";

/// A K3s 1.32 with a server, an agent and its controller. It leaves nothing for the next test.
struct K3s {
    upgrade: Upgrade,
    nodes: [Value; 2],
    controller: Value,
}

impl K3s {
    fn new() -> Self {
        let upgrade = Upgrade::new();
        let ns = &upgrade.ns;
        let nodes = [("server", Some("true")), ("agent", None)].map(|(name, is_server)| {
            ns.apply(node(name).with(json!({
                "metadata": {"labels": {"k3s": "true", CONTROL_PLANE: is_server}},
                "status": {"nodeInfo": {"kubeletVersion": "v1.32.5+k3s1"}},
            })))
        });
        let controller = workload("Deployment", "system-upgrade-controller")
            .with_at(
                "/spec/template/spec/containers/0",
                json!({"image": "rancher/system-upgrade-controller:v0.16.0"}),
            )
            .with(json!({"status": {"replicas": 1, "readyReplicas": 1}}))
            .with_at(
                "/spec/template/spec",
                json!({"serviceAccountName": "upgrader"}),
            );
        let controller = ns.apply(controller);
        Self {
            upgrade,
            nodes,
            controller,
        }
    }

    /// The servers' and the agents' Plans of K3s's manual, which tell nodes apart by `label`.
    fn pair(&self, label: &str, version: &str) -> [Value; 2] {
        let prepare = json!({"image": "rancher/k3s-upgrade", "args": ["prepare", "servers"]});
        [("servers", "Exists", None), ("agents", "DoesNotExist", Some(prepare))].map(|(name, operator, prepare)| {
            let terms = json!([{"key": "k3s", "operator": "Exists"}, {"key": label, "operator": operator}]);
            self.upgrade.ns.confine(object("upgrade.cattle.io/v1", "Plan", name).with(json!({"spec": {
                "concurrency": 1, "cordon": true, "serviceAccountName": "upgrader", "version": version,
                "nodeSelector": {"matchExpressions": terms},
                "prepare": prepare,
                "upgrade": {"image": "rancher/k3s-upgrade"},
            }})))
        })
    }

    fn usual_pair(&self) -> [Value; 2] {
        self.pair(CONTROL_PLANE, "v1.33.2+k3s1")
    }

    #[track_caller]
    fn check(&self, stored: &[Value], args: Value) -> Outcome {
        let cluster = self.upgrade.ns.cluster;
        let stored: Vec<_> = stored.iter().map(|plan| cluster.apply(plan)).collect();
        let outcome = cluster.check(json!({"checks": "plans", "retries": 0}).with(args));
        stored.iter().for_each(|plan| cluster.delete(plan));
        outcome
    }

    #[track_caller]
    fn stored(&self, plans: &[Value]) -> Outcome {
        self.check(plans, json!({}))
    }
}

impl Drop for K3s {
    fn drop(&mut self) {
        let ns = &self.upgrade.ns;
        for object in self.nodes.iter().chain([&self.controller]) {
            ns.request("DELETE", &ns.path(object), None);
        }
    }
}

#[test]
fn the_documented_pair_passes_and_each_mistake_in_it_is_named() {
    let k3s = K3s::new();
    let [servers, agents] = k3s.usual_pair();
    let second = |spec| {
        servers
            .clone()
            .with(json!({"metadata": {"name": "second"}, "spec": spec}))
    };
    let of_os = second(json!({"version": "noble", "upgrade": {"image": "ubuntu"}}));
    k3s.stored(&[servers.clone(), agents.clone(), of_os])
        .clean();

    let outcome = k3s.stored(&k3s.pair(MASTER, "v1.33.2+k3s1"));
    outcome
        .finding("blocker", "plan_selects_nothing")
        .culprit("servers")
        .mentions(CONTROL_PLANE);
    outcome
        .finding("blocker", "plan_waits_in_vain")
        .culprit("agents");
    k3s.stored(&[agents])
        .blocked_by("plan_waits_in_vain")
        .mentions("no Plan servers");
    k3s.stored(&[servers.clone(), second(json!({"version": "v1.33.3+k3s1"}))])
        .blocked_by("plan_overlap");
    k3s.stored(&k3s.pair(CONTROL_PLANE, "v1.31.9+k3s1"))
        .blocked_by("upgrade_goes_back");
    k3s.stored(&k3s.pair(CONTROL_PLANE, "v1.34.1+k3s1"))
        .blocked_by("upgrade_skips_minor")
        .mentions("1.33 first");
}

#[test]
fn a_probe_is_judged_as_if_applied() {
    let k3s = K3s::new();
    let skipping = k3s.pair(CONTROL_PLANE, "v1.34.1+k3s1");
    k3s.check(&[], json!({"probes": skipping}))
        .blocked_by("upgrade_skips_minor");
    k3s.check(&skipping, json!({"probes": k3s.usual_pair()}))
        .clean();

    let [servers, _] = k3s.usual_pair();
    let probe = |spec| json!({"probes": [servers.clone().with(json!({"spec": spec}))]});
    k3s.check(&[], probe(json!({"concurrency": null})))
        .blocked_by("plan_stalled");
    let mut with_account = probe(json!({"serviceAccountName": "new", "cordon": false}));
    k3s.check(&[], with_account.clone())
        .blocked_by("service_account_missing");
    let account = k3s
        .upgrade
        .ns
        .confine(object("v1", "ServiceAccount", "new"));
    with_account["probes"].as_array_mut().unwrap().push(account);
    k3s.check(&[], with_account)
        .warned_of("service_account_missing");
}

#[test]
fn a_ready_controller_must_watch_the_plan() {
    let k3s = K3s::new();
    let (ns, [servers, _]) = (&k3s.upgrade.ns, k3s.usual_pair());
    let elsewhere = ns.cluster.namespace("elsewhere");
    let outcome = k3s.stored(&[elsewhere.confine(&servers)]);
    outcome
        .finding("blocker", "plan_controller_down")
        .mentions(&format!("watches {}", ns.name));

    ns.patch_status(&k3s.controller, json!({"readyReplicas": 0}));
    ns.patch(
        &k3s.nodes[0],
        labelled(json!({"plan.upgrade.cattle.io/servers": "done"})),
    );
    let resolved = |version| {
        [servers
            .clone()
            .with(json!({"status": {"latestHash": "done", "latestVersion": version}}))]
    };
    k3s.stored(&resolved("v1.33.2-k3s1"))
        .warned_of("plan_controller_down");
    let unnoticed = resolved("v1.32.5-k3s1");
    k3s.stored(&unnoticed)
        .blocked_by("plan_controller_down")
        .mentions("no ready Pod");

    let (user, kubeconfig) = ns.service_account("gate");
    ns.grant(&user, json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "create", "impersonate"]},
        {"apiGroups": ["", "upgrade.cattle.io", "discovery.k8s.io"], "resources": ["*"], "verbs": ["list"]},
    ]));
    k3s.check(&unnoticed, json!({"kubeconfig": kubeconfig}))
        .warned_of("check_incomplete")
        .mentions("the Deployments");
}
