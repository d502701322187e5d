//! Which evictions may be dry-run at all. Some webhooks act on a dry run, whatever their
//! `sideEffects` say, so none is called unless it is known not to.

use crate::{
    findings::{Code, Finding},
    model::{Attributes, Known, MatchConditions, Namespaces, Outlook::Unknown, Phase, Webhook},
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

/// Whether something may change an eviction on its way, so that nothing is known of its object.
pub fn may_be_mutated(
    webhooks: &[Webhook],
    eviction: &Attributes,
    namespaces: &Namespaces,
) -> bool {
    let mutates =
        |it: &Webhook| it.phase == Phase::Mutating && it.scope.may_cover(eviction, namespaces);
    webhooks.iter().any(mutates)
}

/// The webhooks whose rules and selectors may cover an eviction.
pub fn in_scope<'a>(
    webhooks: &'a [Webhook],
    eviction: &Attributes,
    namespaces: &Namespaces,
) -> Vec<&'a Webhook> {
    // An objectSelector sees the Eviction's own labels: none, unless a mutation adds some.
    let may_match = |Webhook { scope, .. }: &&Webhook| {
        scope.has_rule_for(eviction)
            && scope.may_select_namespace(eviction, namespaces)
            && (eviction.is_mutated || scope.selects_object(eviction))
    };
    webhooks.iter().filter(may_match).collect()
}

/// Who evicts.
#[derive(Default)]
pub struct Evictors {
    /// In our dry run.
    pub caller: Known,
    /// In the real drains. With none, the caller.
    pub real: Vec<Known>,
}

impl Evictors {
    pub fn real_requests(&self, eviction: &Attributes) -> Vec<Attributes> {
        let by = |user: &Known| eviction.clone().by(user.clone());
        match &self.real[..] {
            [] => vec![by(&self.caller)],
            real => real.iter().map(by).collect(),
        }
    }

    /// Whether the dry run that we send may get past the conditions, and whether the real eviction may.
    /// Only a condition that is certainly false stops either.
    pub fn may_call(&self, conditions: &MatchConditions, eviction: &Attributes) -> (bool, bool) {
        let may_hold = |request: &Attributes| !conditions.are_false(request);
        (
            may_hold(&eviction.as_dry_run().by(self.caller.clone())),
            self.real_requests(eviction).iter().any(may_hold),
        )
    }
}

/// `vouched_for` is the option `ask_eviction_webhooks`.
pub fn may_be_asked(webhook: &Webhook, vouched_for: &[String]) -> bool {
    honours_dry_runs(webhook) || vouched_for.contains(&webhook.name)
}

/// Why a webhook's word on an eviction is not had.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unasked {
    MayAct,
    ExemptsDryRun,
}

/// `is_harmless` if the stored objects show that it would allow them all.
pub fn not_tried(webhook: &Webhook, why: Unasked, is_harmless: bool) -> Finding {
    let name = &webhook.name;
    let (message, seen, remedy) = match why {
        Unasked::MayAct => (
            format!(
                "Webhook {name} may act on a dry run, so no eviction that it may match was tried."
            ),
            "The budgets of those Pods were judged as they are stored.",
            format!("If you know that it changes nothing on a dry run, add {name} to ask_eviction_webhooks."),
        ),
        Unasked::ExemptsDryRun => (
            format!(
                "Webhook {name} exempts our dry run of an eviction, and may match the real one."
            ),
            "Its matchConditions tell the two apart, by request.dryRun or by the user.",
            "Read the webhook's rules to make sure that it allows these evictions, and then waive this.".into(),
        ),
    };
    let verdict = match is_harmless {
        true => "It has no rule that could deny an eviction.",
        false => "What the webhook would say is not known.",
    };
    Finding::note(Code::EvictionNotTried, Unknown, message)
        .risk_if(!is_harmless)
        .seen(format!("{seen} {verdict}"))
        .remedy(remedy)
        .about(webhook.object())
        .concerning(name)
}

pub fn none_tried() -> Finding {
    let message = "The webhook configurations could not be read, so no eviction was tried.";
    Finding::risk(Code::EvictionNotTried, Unknown, message)
        .seen("Any webhook may act on a dry run. Budgets were judged as they are stored.")
        .remedy("Let this user list the validating and the mutating webhook configurations.")
}
