//! The module beside real kubeadm, with the real Job controller and scheduler.

use std::thread;

use super::{JOB_CONTROLLER, comparable, one_round};
use crate::support::*;

const NODE: &str = Stage::NODE;
const PODS: &str = "/api/v1/namespaces/kube-system/pods";
/// A stand-in node has no CoreDNS and no static Pods.
const IGNORED: &str =
    "--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration,StaticPodManifest";

/// A stage on which `kubeadm upgrade plan` can run its health checks.
struct Preflight<'a> {
    stage: &'a Stage,
    cluster: &'a Cluster,
}

impl Preflight<'_> {
    fn run(test: impl FnOnce(&Preflight)) {
        Stage::run(&["--controllers=job", "--scheduler"], |stage| {
            let preflight = Preflight {
                stage,
                cluster: &stage.cluster,
            };
            preflight.warm_up();
            test(&preflight);
        });
    }

    fn warm_up(&self) {
        // The controllers must be at work before kubeadm's 15 seconds start.
        self.cluster.apply(job("first").with_at(
            "/spec/template/spec",
            json!({"tolerations": [{"operator": "Exists"}]}),
        ));
        eventually("a Job to complete", || {
            self.complete_pods();
            self.cluster.reload(&job("first"))["status"]["succeeded"] == 1
        });
    }

    /// Does as a kubelet would with the Pods that were scheduled.
    fn complete_pods(&self) {
        let pending = self.cluster.get(&format!(
            "{PODS}?fieldSelector=status.phase=Pending,spec.nodeName={NODE}"
        ));
        for pod in items(&pending["items"]) {
            let status = format!("{PODS}/{}/status", text(&pod["metadata"]["name"]));
            self.cluster.request(
                "PATCH",
                &status,
                Some(&json!({"status": {"phase": "Succeeded"}})),
            );
        }
    }

    /// Whether kubeadm's health checks pass, and what it printed.
    fn kubeadm(&self) -> (bool, String) {
        let version = format!("v{}", self.cluster.version);
        let mut kubeadm = self.stage.kubeadm(&["upgrade", "plan", &version, IGNORED]);
        let running = thread::spawn(move || kubeadm.output().unwrap());
        eventually("kubeadm to end", || {
            self.complete_pods();
            running.is_finished()
        });
        let output = running.join().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let passed = said.contains("Fetching available versions");
        let failed =
            said.contains("[ERROR CreateJob]") || said.contains("[ERROR ControlPlaneNodesReady]");
        assert_ne!(passed, failed, "kubeadm gave no verdict:\n{said}");
        (passed, said)
    }

    /// Asserts that both pass or, given a code, that both fail and the module for that reason.
    #[track_caller]
    fn agree(&self, blocker: Option<&str>) {
        let outcome = self.cluster.check(one_round());
        let (passed, said) = self.kubeadm();
        assert_eq!(
            outcome["ready"], passed,
            "kubeadm said:\n{said}\nThe module: {outcome}"
        );
        assert_eq!(outcome.codes("blocker"), blocker.as_slice(), "{outcome}");
    }

    #[track_caller]
    fn agree_under(&self, objects: &[Value], blocker: Option<&str>) {
        self.cluster.enforce(objects);
        self.agree(blocker);
        self.cluster.lift(objects);
    }

    fn patch_node(&self, patch: Value) {
        self.cluster.patch(&node(NODE), patch);
    }
}

fn requiring(resource: &str, expression: &str) -> [Value; 2] {
    let policy = policy("required", &[resource], expression);
    bound(policy.with_at(
        "/spec/matchConstraints/resourceRules/0",
        json!({"operations": ["CREATE"]}),
    ))
}

fn adding(path: &str, value: Value) -> Webhook {
    let patch = json!([{"op": "add", "path": path, "value": value}]);
    Webhook::start(move |request| match text(&request["operation"]) {
        "CREATE" => Reply::Mutate(patch.clone()),
        _ => Reply::Allow,
    })
}

#[test]
fn both_pass_policies_that_would_refuse_an_imitation() {
    Preflight::run(under_strict_policies);
}

fn under_strict_policies(stage: &Preflight) {
    let cluster = stage.cluster;
    stage.agree(None);

    let sent = |by_product: bool| {
        let mut jobs = cluster.audit("/kube-system/jobs?");
        jobs.retain(|it| {
            it["verb"] == "create" && text(&it["requestURI"]).contains("dryRun") == by_product
        });
        jobs.pop().unwrap()["requestObject"].take()
    };
    let real = sent(false);
    assert_eq!(comparable(&sent(true)), comparable(&real));

    let image = text(&real["spec"]["template"]["spec"]["containers"][0]["image"]);
    assert!(image.starts_with(Stage::REGISTRY), "{image}");
    for (resource, expression) in [
        (
            "jobs",
            "object.metadata.name.matches('^upgrade-health-check-[a-z0-9]+$')",
        ),
        (
            "jobs",
            "object.spec.backoffLimit == 0 && object.spec.ttlSecondsAfterFinished == 20",
        ),
        (
            "jobs",
            "object.spec.template.spec.containers.all(c, c.args == ['-v'] && !has(c.command))",
        ),
        (
            "pods",
            &format!("object.spec.containers.all(c, c.image == '{image}')"),
        ),
        (
            "pods",
            "object.spec.securityContext.runAsNonRoot && object.spec.securityContext.runAsUser == 999",
        ),
        (
            "pods",
            &format!(
                "request.userInfo.username == '{JOB_CONTROLLER}' && 'system:serviceaccounts:kube-system' in request.userInfo.groups"
            ),
        ),
        (
            "pods",
            "object.metadata.ownerReferences.exists(o, o.kind == 'Job' && o.controller && o.uid == object.metadata.labels['batch.kubernetes.io/controller-uid'] && object.metadata.generateName == o.name + '-')",
        ),
    ] {
        let policy = requiring(resource, expression);
        cluster.enforce(&policy);
        let imitation = match resource {
            "jobs" => job("imitation"),
            _ => pod("imitation", NODE, "imitation"),
        };
        assert!(
            cluster.dry_run(&imitation).message().contains("'required'"),
            "{expression}"
        );
        stage.agree(None);
    }

    let [policy, binding] = requiring("pods", "object.metadata.labels.team == 'platform'");
    let labelled = adding(
        "/spec/template/metadata",
        json!({"labels": {"team": "platform"}}),
    );
    stage.agree_under(
        &[labelled.mutating("labels", &["jobs"]), policy, binding],
        None,
    );
}

#[test]
#[ignore = "long: it runs with THOROUGH=1"]
fn both_judge_admission_alike() {
    Preflight::run(under_refusals);
}

fn under_refusals(stage: &Preflight) {
    let not_the_controller = format!("request.userInfo.username != '{JOB_CONTROLLER}'");
    stage.agree_under(&requiring("jobs", "false"), Some("policy_denied"));
    stage.agree_under(
        &requiring("pods", &not_the_controller),
        Some("policy_denied"),
    );
    stage.agree_under(
        &[webhook_configuration("dead", &["jobs"], dead_url())],
        Some("webhook_unreachable"),
    );

    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    stage
        .cluster
        .patch(&object("v1", "Namespace", "kube-system"), restricted);
    let system_pod =
        pod("probe", NODE, "probe").with(json!({"metadata": {"namespace": "kube-system"}}));
    eventually("Pod Security", || {
        !stage.cluster.dry_run(&system_pod).is_ok()
    });
    stage.agree(Some("pod_security_denied"));
}

#[test]
#[ignore = "long: it runs with THOROUGH=1"]
fn both_judge_nodes_alike() {
    Preflight::run(on_troubled_nodes);
}

fn on_troubled_nodes(stage: &Preflight) {
    let hungry = adding(
        "/spec/containers/0/resources",
        json!({"requests": {"cpu": "1000"}}),
    );
    stage.agree_under(
        &[hungry.mutating("hungry", &["pods"])],
        Some("job_unschedulable"),
    );

    stage.patch_node(json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}));
    stage.agree(Some("job_unschedulable"));

    let tolerant = adding(
        "/spec/tolerations/-",
        json!({"key": "dedicated", "operator": "Exists"}),
    );
    stage.agree_under(&[tolerant.mutating("tolerates", &["pods"])], None);

    stage.patch_node(json!({"spec": {"unschedulable": true}}));
    stage.agree_under(&requiring("jobs", "false"), None);

    stage.cluster.patch_status(&node(NODE), readiness(false));
    stage.agree(Some("control_plane_not_ready"));
}
