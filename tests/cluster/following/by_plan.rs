//! An upgrade by a Plan. The tests write what system-upgrade-controller and the kubelet would; the
//! Job's Pods and its status are the real Job controller's and scheduler's.

use std::sync::LazyLock;

use super::*;

const HASH: &str = "0123abcd";
const BEHIND: &str = "v1.20.0+k3s1";

/// The Plan `agents`, which has the node `agent` left, and the Pod `web` there.
struct Upgrade {
    cluster: Turn,
    namespace: String,
    plan: Value,
    release: String,
}

impl Upgrade {
    fn new(spec: Value) -> Self {
        static TURNS: Mutex<()> = Mutex::new(());
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::start_with(&["--scheduler", "--controllers=job"]);
            cluster.apply(namespaced_crd("upgrade.cattle.io", "v1", "Plan"));
            cluster
        });
        let cluster = Turn::take(&CLUSTER, &TURNS);
        let (ns, release) = (
            CLUSTER.namespace("system-upgrade"),
            format!("v{}+k3s1", cluster.version),
        );
        cluster.request("DELETE", "/api/v1/nodes", None).ok();
        cluster.apply(at("server", &release).with(control_plane()));
        cluster.apply(at("agent", BEHIND));
        ns.apply(
            pod("web", "agent", "web").with(owned_by(&ns.apply(workload("ReplicaSet", "web")))),
        );
        let usual = json!({
            "concurrency": 1,
            "nodeSelector": {"matchExpressions": [{"key": CONTROL_PLANE, "operator": "DoesNotExist"}]},
            "version": release,
            "upgrade": {"image": "rancher/k3s-upgrade"},
            "drain": {"force": true},
        });
        let plan = object("upgrade.cattle.io/v1", "Plan", "agents");
        let plan = ns.confine(plan.with(json!({"spec": usual.with(spec)})));
        let upgrade = Self {
            namespace: ns.name.clone(),
            cluster,
            plan,
            release,
        };
        upgrade.plan_is("Resolved", &[]);
        upgrade
    }

    fn plan_is(&self, reason: &str, applying: &[&str]) {
        let conditions = json!([
            {"type": "Validated", "status": "True", "reason": "PlanIsValid"},
            {"type": "LatestResolved", "status": "True", "reason": "Version"},
            {"type": "Complete", "status": "False", "reason": reason, "lastUpdateTime": ago(0)},
        ]);
        let status = json!({
            "latestHash": HASH, "latestVersion": self.release.replace('+', "-"),
            "applying": applying, "conditions": conditions,
        });
        self.cluster
            .apply(self.plan.clone().with(json!({"status": status})));
    }

    fn start_job(&self, backoff_limit: u32) {
        let labels = labelled(json!({
            "upgrade.cattle.io/controller": "system-upgrade-controller",
            "upgrade.cattle.io/plan": "agents",
            "upgrade.cattle.io/node": "agent",
            "plan.upgrade.cattle.io/agents": HASH,
        }));
        let template = labels.clone().with(json!({"spec": {
            "restartPolicy": "Never",
            "nodeSelector": {"kubernetes.io/hostname": "agent"},
            "tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}],
            "initContainers": [{"name": "drain", "image": "rancher/kubectl"}],
            "containers": [{"name": "upgrade", "image": "rancher/k3s-upgrade"}],
        }}));
        let spec = json!({"spec": {"backoffLimit": backoff_limit, "activeDeadlineSeconds": 900, "template": template}});
        let job = object("batch/v1", "Job", "apply-agents-on-agent")
            .with(labels)
            .with(spec);
        self.cluster.apply(within(&self.namespace, job));
        self.plan_is("SyncJob", &["agent"]);
    }

    fn pods(&self, query: &str) -> Vec<Value> {
        let list = self.cluster.get(&format!(
            "/api/v1/namespaces/{}/pods?{query}",
            self.namespace
        ));
        let typed = |it: &Value| it.clone().with("{apiVersion: v1, kind: Pod}");
        items(&list["items"]).iter().map(typed).collect()
    }

    /// The kubelet's report of the Job's Pod, once that is scheduled.
    fn report(&self, phase: &str, drain: Value, upgrade: Value) {
        let own = || {
            self.pods("labelSelector=upgrade.cattle.io/plan&fieldSelector=spec.nodeName=agent,status.phase!=Failed")
        };
        eventually("the Job's Pod", || !own().is_empty());
        let step = |name, state| json!([{"name": name, "image": name, "state": state}]);
        let status = json!({
            "phase": phase,
            "initContainerStatuses": step("drain", drain),
            "containerStatuses": step("upgrade", upgrade),
        });
        self.cluster.patch_status(&own()[0], status);
    }

    fn start_drain(&self) {
        self.report("Pending", json!({"running": {}}), not_begun());
        self.cluster.apply(at("agent", BEHIND).with(cordoned(0)));
    }

    fn web(&self) -> Value {
        self.pods("labelSelector=app=web").remove(0)
    }

    /// It has to find the target by itself.
    fn watch(&self, flags: &[&str]) -> Running {
        Running::start(
            &self.cluster.kubeconfig,
            &[&["watch", "-ojson"], flags].concat(),
        )
    }

    fn upgraded(&self, args: Value) -> Outcome {
        let own = json!({"checks": "upgraded", "target_version": self.release, "timeout": "10m"});
        self.cluster.check(own.with(args))
    }

    /// Both `watch` and `upgraded` end long before their patience does.
    #[track_caller]
    fn is_stuck_on(&self, watch: &mut Running, code: &str, words: &str) {
        let cause = watch.stalls_on(code);
        assert!(cause.to_string().contains(words), "{cause:#}");
        let early = self.upgraded(json!({}));
        early
            .findings(code)
            .remove(0)
            .outlook("permanent")
            .mentions(words);
        assert!(
            text(&early["msg"]).contains("Waiting will not help"),
            "{early}"
        );
    }
}

impl Drop for Upgrade {
    fn drop(&mut self) {
        self.cluster.delete(&self.plan);
        let jobs = format!(
            "/apis/batch/v1/namespaces/{}/jobs?propagationPolicy=Background",
            self.namespace
        );
        self.cluster.request("DELETE", &jobs, None);
        for pod in self.pods("") {
            self.cluster
                .patch(&pod, json!({"metadata": {"finalizers": null}}));
            remove(&self.cluster, &pod);
        }
    }
}

fn not_begun() -> Value {
    json!({"waiting": {"reason": "PodInitializing"}})
}

fn ended(code: u8) -> Value {
    json!({"terminated": {"exitCode": code, "startedAt": ago(2), "finishedAt": ago(0)}})
}

#[test]
fn its_window_and_its_delay_are_no_stall() {
    let window = json!({"days": ["sunday"], "startTime": "02:00", "endTime": "03:00"});
    let upgrade = Upgrade::new(json!({"window": window, "postCompleteDelay": "1h"}));
    upgrade.cluster.apply(at("later", BEHIND));
    upgrade.plan_is("Waiting", &[]);
    let mut shut = upgrade.watch(&["--stall=1s", "--timeout=3s"]);
    shut.status();
    let picture = shut.shows("idle: agent waiting, later waiting, server done");
    assert_eq!(picture["target_version"], upgrade.release);
    assert!(text(&picture["pause"]).contains("window"));

    let mut watch = upgrade.watch(&[]);
    upgrade.start_job(2);
    watch.shows("moving: agent waiting, later waiting, server done");
    upgrade.start_drain();
    watch.shows("moving: agent draining 1, later waiting, server done");
    let waiting = upgrade.upgraded(json!({"retries": 0}));
    assert_eq!(
        waiting["blockers"]
            .to_string()
            .matches("not_upgraded")
            .count(),
        items(&waiting["blockers"]).len()
    );
    remove(&upgrade.cluster, &upgrade.web());
    upgrade.report("Running", ended(0), json!({"running": {}}));
    watch.shows("moving: agent upgrading, later waiting, server done");
    upgrade.report("Succeeded", ended(0), ended(0));
    upgrade.cluster.apply(at("agent", &upgrade.release));
    watch.shows("moving: agent done, later waiting, server done");

    let mut resting = upgrade.watch(&["--stall=1s", "--timeout=3s"]);
    resting.status();
    let picture = resting.shows("moving: agent done, later waiting, server done");
    assert!(text(&picture["pause"]).contains("postCompleteDelay"));
    let given_up = labelled(json!({"plan.upgrade.cattle.io/agents": "disabled"}));
    upgrade.cluster.apply(at("later", BEHIND).with(given_up));
    watch.shows("landed: agent done, server done");
    assert_eq!(watch.status(), 0);
}

#[test]
fn a_budget_stalls_it_unless_it_does_not_evict() {
    let upgrade = Upgrade::new(json!({}));
    upgrade.cluster.apply(within(
        &upgrade.namespace,
        counted_budget("web", "web", [1, 1, 1]),
    ));
    let mut watch = upgrade.watch(&[]);
    upgrade.start_job(2);
    upgrade.start_drain();
    upgrade.is_stuck_on(&mut watch, "pdb_unsatisfiable", "/web on agent");

    upgrade.cluster.patch(
        &upgrade.plan,
        json!({"spec": {"drain": {"disableEviction": true}}}),
    );
    let mut once = upgrade.watch(&["--once"]);
    assert_eq!(
        once.shows("moving: agent draining 1, server done")["findings"],
        json!([])
    );
}

#[test]
fn a_taint_stalls_it() {
    let upgrade = Upgrade::new(json!({}));
    let taint = json!({"key": "dedicated", "value": "gpu", "effect": "NoSchedule"});
    upgrade
        .cluster
        .apply(at("agent", BEHIND).with(json!({"spec": {"taints": [taint]}})));
    let mut watch = upgrade.watch(&[]);
    upgrade.start_job(2);
    eventually("the scheduler to refuse its Pod", || {
        json!(upgrade.pods(""))
            .to_string()
            .contains("untolerated taint")
    });
    upgrade.is_stuck_on(
        &mut watch,
        "plan_taint_not_tolerated",
        "dedicated=gpu:NoSchedule",
    );

    let leaving = taint.with(json!({"key": "ToBeDeletedByClusterAutoscaler"}));
    upgrade
        .cluster
        .apply(at("agent", BEHIND).with(json!({"spec": {"taints": [leaving]}})));
    upgrade
        .watch(&["--once"])
        .shows("moving: agent waiting, server done");
}

#[test]
fn pod_security_stalls_it_while_the_namespace_enforces_it() {
    let upgrade = Upgrade::new(json!({}));
    let namespace = object("v1", "Namespace", &upgrade.namespace);
    let level = labelled(json!({"pod-security.kubernetes.io/enforce": "restricted"}));
    upgrade.cluster.patch(&namespace, level);
    let probe = within(&upgrade.namespace, pod("probe", "", "probe"));
    eventually("Pod Security to refuse", || {
        !upgrade.cluster.dry_run(&probe).is_ok()
    });
    let mut watch = upgrade.watch(&[]);
    upgrade.start_job(2);
    upgrade.is_stuck_on(&mut watch, "pod_security_denied", "violates PodSecurity");
}

#[test]
fn a_job_that_installs_nothing_has_not_landed() {
    let upgrade =
        Upgrade::new(json!({"version": "v1.99.0+k3s1", "nodeSelector": {"matchExpressions": []}}));
    let marked = labelled(json!({"plan.upgrade.cattle.io/agents": HASH}));
    for name in ["server", "agent"] {
        upgrade
            .cluster
            .apply(at(name, &upgrade.release).with(&marked));
    }
    upgrade.cluster.patch(
        &upgrade.plan,
        json!({"status": {"latestVersion": "v1.99.0-k3s1"}}),
    );
    let mut watch = upgrade.watch(&["--stall=1s"]);
    watch.stalls_on("upgrade_stalled");
    assert_eq!(watch.last()["target_version"], "v1.99.0+k3s1");
}

#[test]
fn a_failed_job_stalls_it() {
    let upgrade = Upgrade::new(json!({}));
    let mut watch = upgrade.watch(&[]);
    upgrade.start_job(0);
    upgrade.report("Failed", ended(0), ended(1));
    upgrade.is_stuck_on(&mut watch, "plan_stalled", "BackoffLimitExceeded");
}

#[test]
fn a_drain_that_times_out_stalls_it_unless_its_pods_are_on_their_way() {
    let upgrade = Upgrade::new(json!({"drain": {"timeout": "2m"}}));
    let web = upgrade.cluster.patch(
        &upgrade.web(),
        json!({"metadata": {"finalizers": ["example.com/backup"]}}),
    );
    upgrade.start_job(99);
    upgrade.start_drain();
    let stopping = format!("{}?gracePeriodSeconds=3600", upgrade.cluster.path(&web));
    upgrade.cluster.request("DELETE", &stopping, None).ok();
    upgrade.report("Failed", ended(1), not_begun());
    let mut watch = upgrade.watch(&["--stall=1s"]);
    let picture = watch.shows("moving: agent draining 1, server done");
    assert!(
        picture["findings"]
            .to_string()
            .contains("timed out after 2m"),
        "{picture:#}"
    );

    let mut patient = upgrade.watch(&[]);
    remove(&upgrade.cluster, &web);
    upgrade.report("Failed", ended(1), not_begun());
    upgrade.is_stuck_on(
        &mut patient,
        "plan_stalled",
        "its drain has timed out after 2m",
    );
    watch.stalls_on("plan_stalled");
    patient.stalls_on("pod_stuck_terminating");
}
