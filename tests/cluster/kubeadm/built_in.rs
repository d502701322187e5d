//! Kubernetes' own admission, most of which admits the Job and refuses its Pod.

use super::{one_round, outlasts_fail_fast};
use crate::support::*;

/// Waits until the server's caches have caught up, as a Pod's refusal with `words` shows.
fn await_refusal(ns: &Namespace, words: &str) {
    let pod = ns.confine(pod("probe", "nowhere", "probe"));
    eventually(words, || ns.dry_run(&pod).message().contains(words));
}

fn quota(hard: Value) -> Value {
    object("v1", "ResourceQuota", "share").with(json!({"spec": {"hard": hard}}))
}

fn counted_quota(hard: Value, used: Value) -> Value {
    quota(hard.clone()).with(json!({"status": {"hard": hard, "used": used}}))
}

#[test]
fn pod_security() {
    let ns = Cluster::shared().namespace("restricted");
    let enforce = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    ns.patch(&ns.object(), json!({"metadata": {"labels": enforce}}));
    await_refusal(&ns, "PodSecurity");
    let outcome = ns.check(json!({}));
    let finding = outcome
        .blocked_by("pod_security_denied")
        .outlook("permanent");
    finding
        .culprit(&ns.name)
        .culprit_kind("Namespace")
        .mentions("restricted");
}

#[test]
fn a_new_quota_is_waited_for() {
    let ns = Cluster::shared().namespace("new-quota");
    let hard = json!({"pods": "5"});
    let quota = ns.apply(quota(hard.clone()).with(json!({"status": {"hard": hard}})));
    await_refusal(&ns, "status unknown");
    ns.check(one_round())
        .blocked_by("quota_not_ready")
        .outlook("transient")
        .culprit("share");

    ns.patch_status(&quota, json!({"used": {"pods": "0"}}));
    ns.check(json!({})).ready();
}

#[test]
fn a_quota_is_permanent_only_if_no_pod_could_ever_fit() {
    for (hard, used, words, outlook) in [
        (
            json!({"pods": "1"}),
            json!({"pods": "1"}),
            "exceeded quota",
            "unknown",
        ),
        (
            json!({"pods": "0"}),
            json!({"pods": "0"}),
            "exceeded quota",
            "permanent",
        ),
        (
            json!({"limits.cpu": "1"}),
            json!({"limits.cpu": "0"}),
            "must specify",
            "permanent",
        ),
    ] {
        let ns = Cluster::shared().namespace("quota");
        ns.apply(counted_quota(hard, used));
        await_refusal(&ns, words);
        let outcome = ns.check(one_round());
        outcome
            .blocked_by("quota_denied")
            .outlook(outlook)
            .culprit("share")
            .culprit_kind("ResourceQuota");
    }
}

#[test]
fn a_limit_range() {
    let ns = Cluster::shared().namespace("range");
    let limits = json!([{"type": "Pod", "min": {"cpu": "100m"}}]);
    ns.apply(object("v1", "LimitRange", "floor").with(json!({"spec": {"limits": limits}})));
    await_refusal(&ns, "minimum cpu");
    ns.check(json!({}))
        .blocked_by("limit_range_denied")
        .outlook("permanent")
        .culprit("floor");
}

#[test]
fn the_default_service_account_is_waited_for() {
    let ns = Cluster::shared().namespace("account");
    ns.delete(&ns.confine(object("v1", "ServiceAccount", "default")));
    await_refusal(&ns, "service account");
    let outcome = ns.check(one_round());
    outcome
        .blocked_by("service_account_missing")
        .outlook("transient")
        .culprit("default");
}

#[test]
fn a_namespace_that_is_missing_or_going() {
    let ns = Cluster::shared().namespace("going");
    let outcome = ns.check(json!({"namespace": "defualt"}));
    outcome
        .blocked_by("namespace_unavailable")
        .outlook("permanent")
        .culprit("defualt");

    ns.delete(&ns.object());
    await_refusal(&ns, "being terminated");
    ns.check(json!({}))
        .blocked_by("namespace_unavailable")
        .outlook("permanent")
        .culprit(&ns.name);
}

/// A namespace in which a webhook sets `field` of the Job's Pod template.
fn mutated(field: &str, value: &str) -> (Namespace<'static>, Webhook) {
    let ns = Cluster::shared().namespace("mutated");
    let patch =
        json!([{"op": "add", "path": format!("/spec/template/spec/{field}"), "value": value}]);
    let webhook = Webhook::start(move |_| Reply::Mutate(patch.clone()));
    ns.enforce(&[webhook.mutating(&ns.name, &["jobs"])]);
    (ns, webhook)
}

#[test]
fn a_service_account_that_nothing_creates_is_permanent() {
    let (ns, _webhook) = mutated("serviceAccountName", "runner");
    let outcome = ns.check(one_round());
    outcome
        .blocked_by("service_account_missing")
        .outlook("permanent")
        .culprit("runner");
}

#[test]
fn a_mutation_that_breaks_the_job_is_named() {
    let (ns, _webhook) = mutated("restartPolicy", "Always");
    ns.check(json!({}))
        .blocked_by("object_invalid")
        .outlook("permanent")
        .mentions(&ns.name);
}

#[test]
fn an_unknown_refusal_is_waited_out_and_shown_as_it_came() {
    let (ns, _webhook) = mutated("runtimeClassName", "absent");
    let outcome = outlasts_fail_fast(|args| ns.check(args));
    let finding = outcome.blocked_by("unrecognized_answer").outlook("unknown");
    finding.mentions("RuntimeClass \"absent\" not found");
}
