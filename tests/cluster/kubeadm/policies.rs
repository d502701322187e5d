//! Admission policies: each way in which one refuses kubeadm's Job, and each look-alike.

use super::one_round;
use crate::support::*;

const VALIDATING: &str = "ValidatingAdmissionPolicy";
const MUTATING: &str = "MutatingAdmissionPolicy";

fn with_limit(policy: Value, group: &str) -> [Value; 2] {
    bound(policy.with(param_kind(&format!("{group}/v1"), "Limit")))
}

fn await_refusal(cluster: &Cluster, job: &Value, words: &str) {
    eventually(words, || cluster.dry_run(job).message().contains(words));
}

#[test]
fn a_denial_of_the_job_or_its_pod_is_permanent() {
    for resource in ["jobs", "pods"] {
        let ns = Cluster::shared().namespace("denied");
        let policy = policy(&ns.name, &[resource], "false");
        ns.enforce(&bound(
            policy.with_at("/spec/validations/0", json!({"message": "rule 7"})),
        ));
        let outcome = ns.check(json!({}));
        let finding = outcome.failed_saying(&ns.name).blocked_by("policy_denied");
        finding
            .outlook("permanent")
            .culprit(&ns.name)
            .culprit_kind(VALIDATING);
        finding
            .has("check", "kubeadm")
            .has("server", ns.url())
            .mentions("rule 7")
            .mentions("kubectl");
    }
}

#[test]
fn a_denial_that_imitates_an_outage_is_a_denial() {
    let ns = Cluster::shared().namespace("imitator");
    for message in [
        "failed to configure policy: failed to find resource referenced by paramKind: 'v1, Kind=ConfigMap'",
        "failed to configure binding: paramKind kind `&ParamKind{APIVersion:v1,Kind:ConfigMap,}` not yet synced to use for admission",
        "failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction",
        "Internal error occurred: failed calling webhook \"x\": connection refused",
    ] {
        let policy = policy(&ns.name, &["jobs"], "false");
        let refusal = json!({"message": message, "reason": "Forbidden"});
        ns.enforce(&bound(policy.with_at("/spec/validations/0", refusal)));
        ns.check(one_round())
            .blocked_by("policy_denied")
            .outlook("permanent")
            .culprit(&ns.name);
    }
}

#[test]
fn a_failing_expression_is_an_error() {
    let ns = Cluster::shared().namespace("error");
    ns.enforce(&bound(policy(
        &ns.name,
        &["jobs"],
        "object.spec.nosuch > 1",
    )));
    ns.check(json!({}))
        .blocked_by("policy_error")
        .outlook("permanent")
        .culprit(&ns.name)
        .mentions("nosuch");
}

#[test]
fn a_policy_that_only_warns_is_passed_on_once() {
    let ns = Cluster::shared().namespace("warns");
    let [policy, binding] = bound(policy(&ns.name, &["jobs"], "false"));
    ns.enforce(&[
        policy,
        binding.with(json!({"spec": {"validationActions": ["Warn"]}})),
    ]);
    let outcome = ns.check(json!({"successes": 3}));
    let warnings = items(&outcome.ready()["warnings"]).iter();
    assert_eq!(
        warnings.filter(|it| text(it).contains(&ns.name)).count(),
        1,
        "{outcome}"
    );
}

#[test]
fn a_param_kind_that_is_not_served_is_permanent() {
    let ns = Cluster::shared().namespace("no-kind");
    let group = format!("{}.example.com", ns.name);
    ns.enforce(&with_limit(policy(&ns.name, &["jobs"], "true"), &group));
    let assert_missing = || {
        let outcome = ns.check(json!({}));
        let finding = outcome.blocked_by("policy_param_kind_missing");
        finding
            .outlook("permanent")
            .culprit(&ns.name)
            .mentions(&group);
    };
    assert_missing();

    // The group is there, with another kind.
    ns.apply(crd(&group, "Other"));
    ns.apply(object(&format!("{group}/v1"), "Other", "default"));
    assert_missing();
}

#[test]
fn a_missing_parameter_is_permanent_until_it_is_made() {
    let ns = Cluster::shared().namespace("no-param");
    // No other test takes this kind, whose cache dies with the last policy that does.
    let policy = policy(&ns.name, &["jobs"], "true").with(param_kind("v1", "Endpoints"));
    ns.enforce(&bound(policy));
    ns.check(json!({}))
        .blocked_by("policy_param_missing")
        .outlook("permanent")
        .mentions("default");

    ns.apply(object("v1", "Endpoints", "default"));
    ns.check(json!({})).ready();
}

#[test]
fn a_parameter_that_exists_unseen_is_a_stuck_cache() {
    let cluster = Cluster::start();
    let ns = cluster.namespace("stuck");
    let policy = bound(policy("stuck", &["jobs"], "true").with(param_kind("v1", "ConfigMap")));
    ns.enforce(&policy);
    await_refusal(&ns, &ns.confine(job("a")), "no params found");
    ns.lift(&policy);
    ns.apply(object("v1", "ConfigMap", "default"));
    ns.enforce(&policy);

    let outcome = ns.check(json!({}));
    let finding = outcome.blocked_by("policy_param_cache_stuck");
    finding
        .outlook("permanent")
        .has("server", ns.url())
        .mentions("estart");

    cluster.kill_server(0);
    cluster.start_server(0);
    ns.check(json!({})).clean();
}

#[test]
fn parameters_that_cannot_be_loaded_are_not_synced() {
    let cluster = Cluster::start();
    let stored = crd("convert.example.com", "Limit");
    cluster.apply(&stored);
    cluster.apply(object("convert.example.com/v1", "Limit", "default"));
    let v1 = &stored["spec"]["versions"][0];
    let webhook = json!({"clientConfig": dead_url(), "conversionReviewVersions": ["v1"]});
    cluster.patch(
        &stored,
        json!({"spec": {
            "versions": [v1, v1.clone().with(json!({"name": "v2", "storage": false}))],
            "conversion": {"strategy": "Webhook", "webhook": webhook},
        }}),
    );
    eventually("v2", || {
        cluster
            .request("GET", "/apis/convert.example.com/v2", None)
            .is_ok()
    });
    let policy = policy("unsynced", &["jobs"], "true");
    cluster.enforce(&bound(
        policy.with(param_kind("convert.example.com/v2", "Limit")),
    ));
    await_refusal(&cluster, &job("a"), "not yet synced");

    let outcome = cluster.check(one_round());
    outcome
        .blocked_by("policy_param_not_synced")
        .outlook("unknown")
        .culprit("unsynced");
}

#[test]
fn the_stale_window_is_waited_out_and_no_longer() {
    let cluster = Cluster::start();
    cluster.open_window(&["pods"]);
    let waiting = cluster.module(json!({})).spawn();
    let early = cluster.check(one_round());
    let finding = early
        .blocked_by("policy_param_kind_stale")
        .outlook("transient");
    finding.culprit("stale-window").culprit_kind(VALIDATING);
    assert!(cluster.request("GET", "/healthz", None).is_ok());

    waiting.wait().waited_out("policy_param_kind_stale").clean();
    cluster.dry_run(&job("after")).ok();

    // It ended with the first Job that the server let through.
    let admitted = |resource: &str| {
        let sent = cluster.requests(&format!("/kube-system/{resource}?"));
        sent.iter()
            .filter(|event| event["responseStatus"]["code"] == 201)
            .count()
    };
    eventually("the audit event", || admitted("pods") > 0);
    assert!(
        admitted("jobs") <= 2,
        "{} Jobs were admitted",
        admitted("jobs")
    );
    for stored in ["/apis/batch/v1/jobs", "/api/v1/pods"] {
        assert_eq!(cluster.get(stored)["items"], json!([]));
    }
}

#[test]
fn mutating_policies_are_diagnosed_alike() {
    let cluster = Cluster::start_with(with_mutating_policies());
    a_broken_mutating_policy_is_named(&cluster);
    a_stale_mutating_policy_is_transient(&cluster);
}

fn a_broken_mutating_policy_is_named(cluster: &Cluster) {
    let ns = cluster.namespace("mutating");
    let broken = "{'a': string(object.metadata.annotations.nosuch)}";
    let failing = bound(mutating_policy(&ns, &ns.name, &["jobs"], broken));
    ns.enforce(&failing);
    let outcome = ns.check(one_round());
    outcome
        .blocked_by("policy_error")
        .outlook("permanent")
        .culprit(&ns.name)
        .culprit_kind(MUTATING);
    ns.lift(&failing);

    let group = format!("{}.example.com", ns.name);
    let policy = mutating_policy(&ns, &ns.name, &["jobs"], "{'a': 'b'}");
    ns.enforce(&with_limit(policy, &group));
    let outcome = ns.check(one_round());
    outcome
        .blocked_by("policy_param_kind_missing")
        .culprit(&ns.name)
        .culprit_kind(MUTATING);
}

fn a_stale_mutating_policy_is_transient(cluster: &Cluster) {
    let policy = mutating_policy(cluster, "late", &["jobs"], "{'a': 'b'}");
    // The server that is stale for one policy is so for all that take the same kind.
    cluster.open_window(&[]);
    let kind = cluster
        .get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/stale-window");
    cluster.enforce(&bound(
        policy.with(json!({"spec": {"paramKind": kind["spec"]["paramKind"]}})),
    ));

    let outcome = cluster.check(one_round());
    let finding = outcome
        .blocked_by("policy_param_kind_stale")
        .outlook("transient");
    finding.culprit("late").culprit_kind(MUTATING);
}
