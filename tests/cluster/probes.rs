//! The user's own manifests.

use crate::support::*;

fn probing(probes: Value) -> Value {
    json!({"checks": [], "probes": probes, "retries": 0})
}

fn config_map(name: &str, mode: &str) -> Value {
    object("v1", "ConfigMap", name).with(json!({"data": {"mode": mode}}))
}

#[test]
fn a_new_object_is_tried_as_a_create_in_the_default_namespace() {
    let ns = Cluster::shared().namespace("probe");
    ns.enforce(&bound(policy(
        &ns.name,
        &["configmaps"],
        "object.data.mode == 'safe'",
    )));
    let generated =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: a-}\ndata: {mode: safe}\n";
    ns.check(probing(json!([config_map("a", "safe"), generated])))
        .clean();
    ns.check(probing(json!([
        config_map("a", "safe"),
        config_map("b", "rash")
    ])))
    .blocked_by("policy_denied")
    .has("check", "probes")
    .mentions("ConfigMap b");
    assert_eq!(
        items(&ns.get(&format!("/api/v1/namespaces/{}/configmaps", ns.name))["items"]).len(),
        0
    );
}

#[test]
fn an_existing_object_is_judged_as_an_update_and_stays_as_it_is() {
    let ns = Cluster::shared().namespace("probe");
    let stored = ns.apply(config_map("a", "old"));
    ns.enforce(&bound(policy(
        &ns.name,
        &["configmaps"],
        "request.operation == 'UPDATE' && object.data.mode != 'rash'",
    )));
    ns.check(probing(json!([config_map("a", "new"), stored])))
        .clean();
    ns.check(probing(json!([config_map("a", "rash")])))
        .blocked_by("policy_denied");
    assert_eq!(ns.reload(&stored), stored);
}

#[test]
fn waits_for_an_operators_crd_and_then_for_its_webhook() {
    let ns = Cluster::shared().namespace("operator");
    let group = format!("{}.example.com", ns.name);
    let widget = object(&format!("{group}/v1"), "Widget", "a");
    ns.check(probing(json!([widget])))
        .blocked_by("probe_kind_missing")
        .outlook("unknown");

    let running = ns
        .module(probing(json!([widget])).with(json!({"retries": null})))
        .spawn();
    ns.await_requests(&format!("/apis/{group}/v1"), 2);
    ns.enforce(&[webhook_configuration(&ns.name, &["widgets"], dead_url())]);
    ns.apply(crd(&group, "Widget").with(json!({"spec": {"scope": "Namespaced"}})));
    ns.await_requests(
        &format!("/apis/{group}/v1/namespaces/{}/widgets", ns.name),
        2,
    );
    let hook = Webhook::start(|_| Reply::Allow);
    ns.enforce(&[hook.validating(&ns.name, &["widgets"])]);
    running
        .wait()
        .waited_out("probe_kind_missing")
        .waited_out("webhook_unreachable");
}

#[test]
fn a_probe_that_needs_another_to_exist_is_skipped_and_says_so() {
    let ns = Cluster::shared().namespace("bundle");
    let (group, absent) = (
        format!("{}.example.com", ns.name),
        format!("{}-new", ns.name),
    );
    let inside = config_map("a", "safe").with(json!({"metadata": {"namespace": absent}}));
    let bundle = json!([
        crd(&group, "Widget"),
        object(&format!("{group}/v1"), "Widget", "a"),
        object("v1", "Namespace", &absent),
        inside
    ]);
    assert_eq!(
        items(&ns.check(probing(bundle)).clean()["skipped_checks"]).len(),
        2
    );
    ns.check(probing(json!([inside])))
        .blocked_by("namespace_unavailable")
        .culprit(&absent);
}

#[test]
fn an_invalid_manifest_is_permanent() {
    let ns = Cluster::shared().namespace("probe");
    let outcome = ns.check(probing(json!([object("v1", "Service", "no-ports")])));
    outcome
        .blocked_by("object_invalid")
        .outlook("permanent")
        .mentions("spec.ports");
}

#[test]
fn probes_that_are_invalid_for_different_reasons_are_two_findings() {
    let ns = Cluster::shared().namespace("probe");
    let bad_key = object("v1", "ConfigMap", "a").with(json!({"data": {"a/b": ""}}));
    let outcome = ns.check(probing(json!([
        object("v1", "Service", "no-ports"),
        bad_key
    ])));
    let messages: Vec<_> = outcome
        .findings("object_invalid")
        .iter()
        .map(|it| it["message"].to_string())
        .collect();
    assert!(
        messages.len() == 2
            && messages.concat().contains("spec.ports")
            && messages.concat().contains("a/b"),
        "{outcome}"
    );
}
