//! Which evictions may be dry-run at all. Some webhooks act on a dry run, whatever their
//! `sideEffects` say, so none is called unless it is known not to.

use crate::{
    findings::{Code, Finding},
    model::{Attributes, Namespaces, Outlook::Unknown, Phase, Webhook},
};

/// Webhooks whose source shows that they honour a dry run. Each comment names the file read.
const HONOUR_DRY_RUNS: &[&str] = &[
    // strimzi/drain-cleaner: ValidatingWebhook.java
    "strimzi-drain-cleaner.strimzi.io",
    // kubevirt/kubevirt: pod-eviction-admitter.go
    "virt-launcher-eviction-interceptor.kubevirt.io",
    "hotplug-pod-eviction-interceptor.kubevirt.io",
    // foriequal0/pod-graceful-drain: handle_eviction.rs
    "mutate.pod-graceful-drain.io",
    // simplyblock's operator: FoundationDBEvictionHandler
    "foundationdb-eviction.simplyblock.io",
    // openkruise/kruise: pod_unavailable_budget.go
    "vpodeviction.kb.io",
    // aws/zone-aware-controllers-for-k8s: eviction_webhook.go
    "eviction.zone-aware-controllers.svc",
];

/// couchbaselabs/eviction-reschedule-hook: reschedule.go. It acted on dry runs until the change
/// that also made it declare `NoneOnDryRun`.
pub const COUCHBASE: &str = "reschedule-hook-server.default.svc";

fn honours_dry_runs(webhook: &Webhook) -> bool {
    HONOUR_DRY_RUNS.contains(&webhook.name.as_str())
        || (webhook.name == COUCHBASE && webhook.side_effects == "NoneOnDryRun")
}

/// The webhooks that an eviction may reach. `matchConditions` are taken to hold.
pub fn may_be_called<'a>(
    webhooks: &'a [Webhook],
    eviction: &Attributes,
    namespaces: &Namespaces,
) -> Vec<&'a Webhook> {
    let mutates = |webhook: &Webhook| {
        webhook.phase == Phase::Mutating && webhook.scope.may_cover(eviction, namespaces)
    };
    // An objectSelector sees the Eviction's own labels: none, unless a mutation adds some.
    let may_get_labels = webhooks.iter().any(mutates);
    let may_match = |Webhook { scope, .. }: &&Webhook| {
        scope.has_rule_for(eviction)
            && scope.may_select_namespace(eviction, namespaces)
            && (may_get_labels || scope.selects_object(eviction))
    };
    webhooks.iter().filter(may_match).collect()
}

/// `vouched_for` is the option `ask_eviction_webhooks`.
pub fn may_be_asked(webhook: &Webhook, vouched_for: &[String]) -> bool {
    honours_dry_runs(webhook) || vouched_for.contains(&webhook.name)
}

pub fn not_tried(webhook: &Webhook) -> Finding {
    let name = &webhook.name;
    let message =
        format!("Webhook {name} may act on a dry run, so no eviction that it may match was tried.");
    Finding::risk(Code::EvictionNotTried, Unknown, message)
    .seen("The budgets of those Pods were judged as they are stored. What the webhook would say is not known.")
    .remedy(format!(
        "If you know that it honours dry runs, add {name} to ask_eviction_webhooks."
    ))
    .about(webhook.object())
    .concerning(name)
}

pub fn none_tried() -> Finding {
    let message = "The webhook configurations could not be read, so no eviction was tried.";
    Finding::risk(Code::EvictionNotTried, Unknown, message)
        .seen("Any webhook may act on a dry run. Budgets were judged as they are stored.")
        .remedy("Let this user list the validating and the mutating webhook configurations.")
}
