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
        .at_risk_of("service_account_missing");
}

#[test]
fn a_plan_is_validated_whether_it_is_stored_or_a_probe() {
    let k3s = K3s::new();
    let (ns, [servers, _]) = (&k3s.upgrade.ns, k3s.usual_pair());
    let with = |spec: &str| [servers.clone().with_at("/spec", spec)];
    ns.apply(object("v1", "Secret", "there"));
    let harmless = "{drain: {deleteLocalData: true}, secrets: [{name: there}]}";
    k3s.check(&[], json!({"probes": with(harmless)})).clean();
    for (spec, words) in [
        (
            "drain: {deleteLocalData: true, deleteEmptydirData: true}",
            "has both",
        ),
        ("version: null", "both missing"),
        ("secrets: [{name: gone}]", "no Secret gone"),
    ] {
        for outcome in [
            k3s.stored(&with(spec)),
            k3s.check(&[], json!({"probes": with(spec)})),
        ] {
            outcome
                .blocked_by("plan_stalled")
                .outlook("permanent")
                .mentions(words);
        }
    }
}

#[test]
fn the_remedy_grants_what_the_prepare_step_and_the_drain_need() {
    let k3s = K3s::new();
    let (ns, [servers, agents]) = (&k3s.upgrade.ns, k3s.usual_pair());
    let (user, _) = ns.service_account("bare");
    let plans = [
        servers,
        agents.with("spec: {serviceAccountName: bare, drain: {}}"),
    ];
    let succeeds = |line: &str| {
        let words = shlex::split(line).unwrap();
        ns.kubectl()
            .args(&words[1..])
            .output()
            .unwrap()
            .status
            .success()
    };
    let steps = [
        format!("get plan servers -n {}", ns.name),
        format!("get nodes --selector={CONTROL_PLANE}"),
        "drain agent".into(),
    ]
    .map(|step| format!("kubectl --as={user} {step}"));
    let outcome = k3s.stored(&plans);
    let finding = outcome
        .blocked_by("rbac_denied")
        .mentions("get plans.upgrade.cattle.io, list nodes");

    ns.apply(&plans[0]);
    assert!(!steps.iter().any(|step| succeeds(step)));
    for command in text(&finding["remedy"]).lines().skip(1) {
        assert!(succeeds(command), "{command}");
    }
    eventually("the rights to count", || {
        steps.iter().all(|step| succeeds(step))
    });
    k3s.stored(&plans).clean();
}

#[test]
fn the_controllers_own_settings_decide_about_a_windows_node() {
    let k3s = K3s::new();
    let (ns, plans) = (&k3s.upgrade.ns, k3s.usual_pair());
    let container = json!({
        "name": "main",
        "image": "rancher/system-upgrade-controller:v0.19.0",
        "envFrom": [{"configMapRef": {"name": "settings"}}],
    });
    ns.patch(
        &k3s.controller,
        json!({"spec": {"template": {"spec": {"containers": [container]}}}}),
    );
    let with_image = |image: &str| {
        let data = json!({"SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE_WINDOWS": image});
        ns.apply(object("v1", "ConfigMap", "settings").with(json!({"data": data})));
        k3s.stored(&plans)
    };
    with_image("").clean();
    ns.patch(
        &k3s.nodes[1],
        labelled(json!({"kubernetes.io/os": "windows"})),
    );
    with_image("")
        .blocked_by("plan_stalled")
        .mentions("KUBECTL_IMAGE_WINDOWS");
    with_image("kubectl:windows").clean();

    ns.patch(
        &k3s.nodes[1],
        labelled(json!({"kubernetes.io/hostname": "other"})),
    );
    k3s.stored(&plans)
        .blocked_by("plan_stalled")
        .mentions("hostname label");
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
        .at_risk_of("check_incomplete")
        .mentions("the Deployments");
}
