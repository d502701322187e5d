//! The `plans` check. It reads every Plan, so the tests take turns on one cluster.

use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::support::*;

const HASH: &str = "0123abcd";

/// A Plan that would work, for one node with one ordinary Pod.
pub struct Upgrade {
    pub ns: Namespace<'static>,
    _turn: MutexGuard<'static, ()>,
}

impl Upgrade {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::start_with(&["--scheduler"]);
            cluster.apply(namespaced_crd("upgrade.cattle.io", "v1", "Plan"));
            cluster
        });
        let upgrade = Self {
            _turn: TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner()),
            ns: CLUSTER.namespace("plan"),
        };
        let ns = &upgrade.ns;
        ns.bind(&ns.service_account("upgrader").0, "cluster-admin");
        upgrade.node(json!({}));
        ns.apply(
            pod("web", &ns.name, "web").with(owned_by(&ns.apply(workload("ReplicaSet", "web")))),
        );
        upgrade
    }

    fn node(&self, with: Value) {
        let node = node(&self.ns.name).with(with);
        self.ns.request("DELETE", &self.ns.path(&node), None);
        self.ns.apply(node);
    }

    fn plan(&self) -> Value {
        self.ns
            .confine(object("upgrade.cattle.io/v1", "Plan", "k3s"))
    }

    #[track_caller]
    fn check(&self, spec: Value) -> Outcome {
        self.check_with(spec, json!({}))
    }

    #[track_caller]
    fn check_with(&self, spec: Value, status: Value) -> Outcome {
        self.check_as(self.plan(), spec, status)
    }

    #[track_caller]
    fn check_as(&self, plan: Value, spec: Value, status: Value) -> Outcome {
        let usual = json!({
            "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": self.ns.name}},
            "serviceAccountName": "upgrader",
            "version": "v1.34.3+k3s1",
            "upgrade": {"image": "rancher/k3s-upgrade"},
            "drain": {},
        });
        let status = json!({"latestHash": HASH, "latestVersion": "v1.34.3-k3s1"}).with(status);
        let plan = self
            .ns
            .apply(plan.with(json!({"spec": usual.with(spec), "status": status})));
        let outcome = self.ns.check(json!({"checks": "plans", "retries": 0}));
        self.ns.delete(&plan);
        outcome
    }

    /// The Plan is under way on its node, with a Job in this state.
    #[track_caller]
    fn applying(&self, hash: &str, job_status: Value) -> Outcome {
        let marks = json!({
            "upgrade.cattle.io/plan": "k3s",
            "upgrade.cattle.io/node": self.ns.name,
            "plan.upgrade.cattle.io/k3s": hash,
        });
        let job = self.ns.apply(
            job("apply-k3s")
                .with(labelled(marks))
                .with(json!({"status": job_status})),
        );
        let outcome = self.check_with(json!({}), json!({"applying": [self.ns.name]}));
        self.ns
            .request(
                "DELETE",
                &format!("{}?propagationPolicy=Background", self.ns.path(&job)),
                None,
            )
            .ok();
        outcome
    }
}

#[test]
fn a_cluster_without_the_crd_skips_the_check() {
    let outcome = Cluster::shared().check(json!({"checks": "plans"}));
    assert_eq!(outcome.clean()["skipped_checks"][0]["check"], "plans");
    assert!(text(&outcome["skipped_checks"][0]["reason"]).contains("no CRD"));
}

#[test]
fn a_taint_blocks_until_the_suggested_toleration_is_pasted() {
    let upgrade = Upgrade::new();
    let tainted = |key, effect| {
        json!({
            "spec": {"taints": [{"key": key, "value": "true", "effect": effect}]},
        })
    };
    for harmless in [
        tainted("node.kubernetes.io/unschedulable", "NoSchedule"),
        tainted("soft", "PreferNoSchedule"),
    ] {
        upgrade.node(harmless);
        upgrade.check(json!({})).clean();
    }
    upgrade.node(tainted("CriticalAddonsOnly", "NoExecute"));
    let outcome = upgrade.check(json!({}));
    let finding = outcome
        .blocked_by("plan_taint_not_tolerated")
        .outlook("permanent")
        .culprit("k3s")
        .mentions(&upgrade.ns.name);
    let pasted =
        admission_ready::input::yaml_documents(text(&finding["remedy"]).lines().last().unwrap())
            .unwrap();
    upgrade.check(json!({"tolerations": pasted[0]})).clean();

    upgrade
        .check(json!({"nodeSelector": null}))
        .blocked_by("plan_selects_nothing");
    for settled in [HASH, "disabled"] {
        upgrade.node(
            tainted("CriticalAddonsOnly", "NoExecute")
                .with(labelled(json!({"plan.upgrade.cattle.io/k3s": settled}))),
        );
        upgrade.check(json!({})).clean();
    }
}

#[test]
fn its_privileged_pod_must_be_admitted() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    let versioned = "object.spec.containers[0].image == 'rancher/k3s-upgrade:v1.34.3-k3s1' && object.spec.containers[0].securityContext.privileged";
    ns.enforce(&bound(policy(&ns.name, &["pods"], versioned)));
    upgrade.check(json!({})).clean();
    upgrade
        .check(json!({"upgrade": {"image": "other"}}))
        .blocked_by("policy_denied");

    ns.patch(
        &ns.object(),
        labelled(json!({"pod-security.kubernetes.io/enforce": "baseline"})),
    );
    eventually("Pod Security to refuse", || {
        upgrade.check(json!({}))["ready"] == false
    });
    upgrade
        .check(json!({}))
        .blocked_by("pod_security_denied")
        .has("check", "plans")
        .culprit(&ns.name);
}

#[test]
fn budgets_count_only_where_the_plan_evicts() {
    let upgrade = Upgrade::new();
    upgrade.ns.apply(counted_budget("web", "web", [1, 1, 1]));
    upgrade
        .check(json!({}))
        .blocked_by("pdb_unsatisfiable")
        .has("check", "plans");
    upgrade
        .check(json!({"drain": null, "cordon": true}))
        .clean();
    upgrade
        .check(json!({"drain": {"disableEviction": true}}))
        .clean();
    upgrade
        .check(json!({"drain": {"podSelector": {"matchLabels": {"app": "other"}}}}))
        .clean();
}

#[test]
fn kubectl_refuses_pods_that_the_plan_does_not_allow_for() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    let daemons = owned_by(&ns.apply(workload("DaemonSet", "agent")));
    let scratch = json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}});
    for (name, with, refusing, allowing) in [
        ("bare", json!({}), json!({}), json!({"force": true})),
        (
            "daemon",
            daemons,
            json!({"ignoreDaemonSets": false}),
            json!({}),
        ),
        (
            "scratch",
            scratch,
            json!({"force": true, "deleteEmptydirData": false}),
            json!({"force": true}),
        ),
    ] {
        let pod = ns.apply(pod(name, &ns.name, name).with(with));
        upgrade
            .check(json!({"drain": refusing}))
            .blocked_by("drain_refused")
            .culprit(name);
        upgrade.check(json!({"drain": allowing})).clean();
        ns.delete(&pod);
    }
    ns.apply(
        pod("own", &ns.name, "own").with(labelled(json!({"upgrade.cattle.io/controller": "any"}))),
    );
    upgrade.check(json!({})).clean();
}

#[test]
fn the_drains_timeout_must_make_sense_and_fit_the_job() {
    let upgrade = Upgrade::new();
    let timed = |timeout: Value, deadline: Value| {
        upgrade.check(json!({"drain": {"timeout": timeout}, "jobActiveDeadlineSecs": deadline}))
    };
    timed(json!("5m"), json!(null)).clean();
    timed(json!("12m"), json!(0)).clean();
    timed(json!("12m"), json!(null))
        .warned_of("drain_may_time_out")
        .mentions("only 10m");
    timed(json!(null), json!(20))
        .at_risk_of("drain_may_time_out")
        .mentions("may take 30s");
    timed(json!("300"), json!(null))
        .blocked_by("drain_refused")
        .culprit("k3s");

    let settings = json!({"data": {"SYSTEM_UPGRADE_JOB_ACTIVE_DEADLINE_SECONDS": "900"}});
    upgrade
        .ns
        .apply(object("v1", "ConfigMap", "default-controller-env").with(settings));
    timed(json!("12m"), json!(null)).clean();
}

#[test]
fn a_bare_timeout_blocks_where_kubectl_fails_after_the_cordon() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    for (app, drains) in [("other", true), ("web", false)] {
        let drain = json!({"timeout": 300, "podSelector": {"matchLabels": {"app": app}}});
        upgrade
            .check(json!({"drain": drain}))
            .finding(
                if drains { "warning" } else { "blocker" },
                "drain_may_time_out",
            )
            .mentions("nanoseconds");
        let mut kubectl = ns.kubectl();
        kubectl.args([
            "drain",
            &ns.name,
            "--timeout=300ns",
            &format!("--pod-selector=app={app}"),
        ]);
        let output = kubectl.output().unwrap();
        assert_eq!(output.status.success(), drains, "{output:?}");
        assert_eq!(ns.reload(&node(&ns.name))["spec"]["unschedulable"], true);
    }
}

#[test]
fn its_pod_is_placed_as_the_scheduler_places_it() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    let recorder = Webhook::start(|_| Reply::Allow);
    ns.enforce(&[recorder.validating(&ns.name, &["pods"])]);
    // The Pod that was tried is then made for real.
    let agree = |labels: &Value, spec: Value, is_placed: bool| {
        let plan = upgrade.plan().with(labelled(labels.clone()));
        let outcome = upgrade.check_as(
            plan,
            json!({"drain": {"force": true}}).with(spec),
            json!({}),
        );
        let tried = recorder
            .requests()
            .into_iter()
            .rfind(|it| it["dryRun"] == true);
        let tried = &tried.unwrap()["object"];
        let real = object("v1", "Pod", &unique("real"))
            .with(labelled(tried["metadata"]["labels"].clone()));
        let real = ns.apply(real.with(json!({"spec": tried["spec"]})));
        eventually("the scheduler's verdict", || {
            let pod = ns.reload(&real);
            let is_refused = pod["status"]["conditions"][0]["reason"] == "Unschedulable";
            pod["spec"]["nodeName"].is_string() == is_placed && (is_placed || is_refused)
        });
        ns.delete(&real);
        if is_placed {
            outcome.clean();
        } else {
            outcome.blocked_by("job_unschedulable").outlook("permanent");
        }
        outcome
    };
    let (none, own) = (
        json!({}),
        json!({"app.kubernetes.io/name": "system-upgrade-controller"}),
    );
    let apart =
        json!({"labelSelector": {"matchLabels": own}, "topologyKey": "kubernetes.io/hostname"});
    ns.apply(pod("controller", &ns.name, "controller").with(json!({"spec": {
        "terminationGracePeriodSeconds": 0,
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
    }})));
    agree(&json!({"app.kubernetes.io/name": "k3s"}), json!({}), true);
    agree(&own, json!({}), false)
        .finding("blocker", "job_unschedulable")
        .mentions(&format!("Pod {}/controller", ns.name));

    let room =
        |pods: &str| ns.patch_status(&node(&ns.name), json!({"allocatable": {"pods": pods}}));
    room("2");
    agree(&none, json!({}), false);
    agree(
        &own,
        json!({"priorityClassName": "system-node-critical"}),
        true,
    );

    room("110");
    for (cpu, is_placed) in [("8", true), ("9", false)] {
        let limits = json!([{"type": "Container", "defaultRequest": {"cpu": cpu}}]);
        ns.apply(object("v1", "LimitRange", "least").with(json!({"spec": {"limits": limits}})));
        eventually("the LimitRange to count", || {
            let tried = ns.dry_run(&ns.confine(pod("tried", "", ""))).ok();
            tried["spec"]["containers"][0]["resources"]["requests"]["cpu"] == cpu
        });
        agree(&none, json!({}), is_placed);
    }
}

#[test]
fn the_server_refuses_the_jobs_that_the_controller_builds_wrongly() {
    let upgrade = Upgrade::new();
    let volumes = json!([{"name": "data", "source": "/data", "destination": "/data"}]);
    let prepare = json!({"prepare": {"image": "own", "volumes": volumes}});
    let secret = |name| json!({"secrets": [{"name": name, "path": "own", "ignoreUpdates": true}]});
    for (harmless, wrong) in [
        (
            prepare
                .clone()
                .with(json!({"upgrade": {"volumes": volumes}})),
            prepare,
        ),
        (secret("a-b"), secret("a.b")),
    ] {
        upgrade.check(harmless).clean();
        upgrade.check(wrong).blocked_by("object_invalid");
    }
}

#[test]
fn its_service_account_must_exist_and_be_allowed_what_the_plan_does() {
    let upgrade = Upgrade::new();
    let (user, _) = upgrade.ns.service_account("cordoner");
    upgrade.ns.grant(
        &user,
        json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "patch"]}]),
    );
    upgrade
        .check(json!({"serviceAccountName": "cordoner"}))
        .blocked_by("rbac_denied")
        .culprit("cordoner")
        .mentions("create pods/eviction");
    upgrade
        .check(json!({"serviceAccountName": "cordoner", "drain": null, "cordon": true}))
        .clean();
    upgrade
        .check(json!({"serviceAccountName": "nobody", "drain": null}))
        .blocked_by("service_account_missing")
        .outlook("permanent");

    let account = object("v1", "ServiceAccount", "upgrader");
    upgrade
        .ns
        .apply(account.with("automountServiceAccountToken: false"));
    eventually("the ServiceAccount to count", || {
        upgrade.check(json!({}))["ready"] == false
    });
    upgrade
        .check(json!({}))
        .blocked_by("rbac_denied")
        .mentions("no token");
    upgrade.check(json!({"drain": null})).clean();
}

#[test]
fn a_plan_is_stalled_by_a_failed_or_endless_job_and_not_by_a_young_one() {
    let upgrade = Upgrade::new();
    let ago = |minutes: i64| {
        (jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes)).to_string()
    };
    let condition = |kind| {
        json!({
            "type": kind,
            "status": "True",
            "reason": "DeadlineExceeded",
            "message": "too slow",
        })
    };
    let failed = json!({
        "startTime": ago(1),
        "conditions": [condition("FailureTarget"), condition("Failed")],
    });

    upgrade
        .applying(HASH, json!({"startTime": ago(1), "active": 1}))
        .clean();
    let settings = json!({"data": {"SYSTEM_UPGRADE_JOB_ACTIVE_DEADLINE_SECONDS": "900"}});
    upgrade
        .ns
        .apply(object("v1", "ConfigMap", "default-controller-env").with(settings));
    upgrade
        .applying(HASH, json!({"startTime": ago(11), "active": 1}))
        .clean();
    upgrade.applying("an-earlier-hash", failed.clone()).clean();
    let outcome = upgrade.applying(HASH, failed);
    outcome
        .blocked_by("plan_stalled")
        .outlook("permanent")
        .mentions(&upgrade.ns.name)
        .mentions("DeadlineExceeded")
        .mentions("delete job apply-k3s");

    let marks = json!({
        "upgrade.cattle.io/plan": "k3s",
        "upgrade.cattle.io/node": upgrade.ns.name,
        "upgrade.cattle.io/controller": "any",
    });
    let step = json!({"name": "drain", "image": "kubectl", "state": {"running": {}}});
    let draining = json!({
        "spec": {"initContainers": [{"name": "drain", "image": "kubectl"}]},
        "status": {"phase": "Pending", "initContainerStatuses": [step]},
    });
    upgrade.ns.apply(
        pod("apply", &upgrade.ns.name, "apply")
            .with(labelled(marks))
            .with(draining),
    );
    upgrade
        .applying(HASH, json!({"startTime": ago(3000), "active": 1}))
        .blocked_by("plan_stalled")
        .mentions("drain step is still running");
}

#[test]
fn a_plan_is_stalled_when_its_status_says_so() {
    let upgrade = Upgrade::new();
    let saying = |kind, reason| {
        let condition =
            json!({"type": kind, "status": "False", "reason": reason, "message": "its own words"});
        upgrade.check_with(
            json!({}),
            json!({"applying": [upgrade.ns.name], "conditions": [condition]}),
        )
    };
    saying("Complete", "SyncJob").clean();
    let done = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    upgrade
        .check_with(json!({"concurrency": 1}), done.clone())
        .clean();
    upgrade
        .check_with(json!({}), done)
        .blocked_by("plan_stalled")
        .mentions("concurrency");
    saying("Complete", "JobFailed")
        .blocked_by("plan_stalled")
        .mentions("its own words");
    upgrade.node(labelled(json!({"plan.upgrade.cattle.io/k3s": HASH})));
    saying("LatestResolved", "Error")
        .blocked_by("plan_stalled")
        .mentions("cannot start");
}

#[test]
fn its_job_is_sent_as_the_controller_where_that_is_found() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    ns.enforce(&bound(policy(
        &ns.name,
        &["jobs"],
        "request.userInfo.username.endsWith(':upgrader')",
    )));
    upgrade.check(json!({})).blocked_by("policy_denied");
    let controller = workload("Deployment", "system-upgrade-controller");
    ns.apply(controller.with_at(
        "/spec/template/spec",
        json!({"serviceAccountName": "upgrader"}),
    ));
    upgrade.check(json!({})).clean();
}

#[test]
fn a_webhook_that_its_drain_removes_counts_only_for_what_a_plan_writes() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    let hook = Webhook::behind_service(ns, "web", |_| Reply::Allow);
    ns.apply(endpoint_slice(
        "web",
        &[ns.reload(&ns.confine(pod("web", "", "")))],
    ));
    let gating = |resource| {
        let configuration = ns.cluster.apply(hook.validating(&ns.name, &[resource]));
        let outcome = upgrade.check(json!({}));
        ns.lift(&[configuration]);
        outcome
    };
    gating("secrets").warned_of("drain_removes_webhook");
    let spare = ns.cluster.apply(node(&format!("{}-spare", ns.name)));
    gating("jobs")
        .at_risk_of("drain_removes_webhook")
        .mentions("the Job of Plan");
    ns.cluster.delete(&spare);
}

#[test]
fn a_step_needs_the_secret_of_its_environment() {
    let upgrade = Upgrade::new();
    let spec = json!({"cordon": true, "upgrade": {"envFrom": [{"secretRef": {"name": "proxy"}}]}});
    let validated = json!({"conditions": [{"type": "Validated", "status": "True"}]});
    upgrade
        .check_with(spec.clone(), validated)
        .blocked_by("plan_stalled")
        .mentions("there is no Secret");
    upgrade.ns.apply(object("v1", "Secret", "proxy"));
    upgrade.check(spec).clean();
}

#[test]
fn its_concurrency_must_not_take_every_pod_of_a_webhook() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    let pool = json!({"pool": ns.name});
    let nodes = ["a", "b", "c"].map(|it| format!("{}-{it}", ns.name));
    let made = (nodes.iter()).map(|it| ns.cluster.apply(node(it).with(labelled(pool.clone()))));
    let made = Vec::from_iter(made);
    let pods = [0, 2].map(|it| ns.apply(pod(&format!("hook-{it}"), &nodes[it], "hook")));
    let hook = Webhook::behind_service(ns, "hook", |_| Reply::Allow);
    ns.apply(endpoint_slice("hook", &pods));
    let configuration = ns.cluster.apply(hook.validating(&ns.name, &["pods"]));
    let check = |concurrency: u32, deletes: bool| {
        let labels = json!({"pool": ns.name, "kubernetes.io/hostname": null});
        upgrade.check(json!({
            "nodeSelector": {"matchLabels": labels},
            "concurrency": concurrency,
            "drain": {"force": true, "disableEviction": deletes},
        }))
    };
    let code = "drain_removes_webhook";
    check(3, false)
        .blocked_by(code)
        .mentions("concurrency to 1");
    check(2, false).at_risk_of(code);
    check(1, false).lacks(code);
    ns.apply(counted_budget("hook", "hook", [1, 2, 2]));
    check(2, false).lacks(code);
    check(3, true).blocked_by(code);
    ns.lift(&[configuration]);
    for node in &made {
        ns.cluster.delete(node);
    }
}

#[test]
fn where_a_plan_upgrades_kubernetes_the_cost_is_its_own() {
    let upgrade = Upgrade::new();
    let ns = &upgrade.ns;
    let costs = |spec: Value, checks: &str| {
        let plan = ns.apply(
            upgrade
                .plan()
                .with(json!({
                    "spec": {
                        "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": ns.name}},
                        "serviceAccountName": "upgrader",
                        "version": "v1.34.3+k3s1",
                        "upgrade": {"image": "rancher/k3s-upgrade"},
                        "concurrency": 1,
                    },
                    "status": {"latestHash": HASH, "latestVersion": "v1.34.3-k3s1"},
                }))
                .with(json!({"spec": spec})),
        );
        let outcome = ns.check(json!({"checks": checks, "nodes": ns.name, "retries": 0}));
        ns.delete(&plan);
        let all = outcome["cost"].as_array().cloned().unwrap_or_default();
        let gist = |it: &Value| format!("{} {}", it["plan"]["name"], items(&it["down"]).len());
        Vec::from_iter(all.iter().map(gist)).join(", ")
    };
    let both = "plans,rollout";
    assert_eq!(costs(json!({"drain": {}}), both), r#""k3s" 1"#);
    assert_eq!(
        costs(json!({"drain": {"disableEviction": true}}), both),
        r#""k3s" 1"#
    );
    assert_eq!(costs(json!({"cordon": true}), both), r#""k3s" 0"#);
    let of_the_system = json!({"drain": {}, "upgrade": {"image": "ubuntu"}});
    assert_eq!(costs(of_the_system, both), r#""k3s" 1, null 1"#);
    assert_eq!(costs(json!({"drain": {}}), "plans"), "");
}
