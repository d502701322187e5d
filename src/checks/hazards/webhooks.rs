//! Webhooks that fail closed, and work only until something restarts.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    findings::{Code, Finding},
    knowledge::{admission::webhook::UNDECIDED, writes::background},
    model::{
        Attributes, Backends, Certificate, Fact, NOTICE, Namespaces,
        Outlook::{Permanent, Unknown},
        Reach, ServiceName, Webhook, age,
    },
    text::{quote, span},
};

/// An upgrade is taken to be over by then.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Whether an upgrade may fail or hang while the webhook cannot be called.
pub fn is_needed(webhook: &Webhook, requests: &[Attributes], namespaces: &Namespaces) -> bool {
    let mut anywhere = background::of_moving_pods()
        .into_iter()
        .chain([background::any_eviction()]);
    webhook.reach_of_any(requests, namespaces) != Reach::Exempt
        || anywhere.any(|it| webhook.may_meet_some(&it))
}

fn as_far_as(finding: Finding, reach: Reach) -> Option<Finding> {
    match reach {
        Reach::Exempt => None,
        Reach::Unknown => Some(finding.seen(format!("That is not certain: {UNDECIDED}."))),
        Reach::Matches => Some(finding),
    }
}

fn webhook_hazard(
    code: Code,
    webhook: &Webhook,
    is_risk: bool,
    state: &str,
    remedy: &str,
) -> Finding {
    let outlook = match code {
        Code::WebhookNoEndpoints => Unknown,
        _ => Permanent,
    };
    let message = format!("Webhook {} fails closed and {state}.", webhook.name);
    Finding::note(code, outlook, message)
        .risk_if(is_risk)
        .concerning(&webhook.name)
        .remedy(remedy)
        .culprit(webhook.object(), "edit")
}

pub fn no_endpoints(webhook: &Webhook, backends: &Backends, is_needed: bool) -> Option<Finding> {
    let down = matches!(backends.service, Fact::Absent) || backends.ready()?.is_empty();
    let finding = webhook_hazard(
        Code::WebhookNoEndpoints,
        webhook,
        is_needed,
        "has nothing ready to answer for it",
        "Bring its Pods up, or remove the webhook if they were uninstalled.",
    );
    down.then(|| {
        finding.seen(backends.describe()).command(format!(
            "kubectl -n {} get pods",
            quote(&backends.name.namespace)
        ))
    })
}

pub fn gates_itself(webhook: &Webhook, service: &ServiceName, reach: Reach) -> Option<Finding> {
    let remedy = format!(
        "Exclude the namespace {} in the webhook's namespaceSelector.",
        service.namespace
    );
    let finding = webhook_hazard(
        Code::WebhookGatesItself,
        webhook,
        true,
        "must admit its own Pods, so once they are all gone none can start",
        &remedy,
    )
    .seen(format!(
        "Its rules and selectors cover the creation of the Pods behind {}.",
        service.object()
    ));
    as_far_as(finding, reach)
}

pub fn gates_leases(
    webhook: &Webhook,
    renewals: &[Attributes],
    namespaces: &Namespaces,
) -> Option<Finding> {
    let gated = (renewals.iter()).filter(|it| webhook.reach(it, namespaces) != Reach::Exempt);
    let mut places = Vec::from_iter(gated.filter_map(|it| it.target.namespace.as_deref()));
    places.dedup();
    let places = places.join(" and ");
    let state = "sits on Leases, so while it is down leaders step down or nodes turn NotReady";
    let remedy =
        format!("Take coordination.k8s.io out of the webhook's rules, or exclude {places}.");
    let finding = webhook_hazard(Code::WebhookGatesLeases, webhook, true, state, &remedy)
        .seen(format!("It covers updates of Leases in {places}."));
    as_far_as(finding, webhook.reach_of_any(renewals, namespaces))
}

pub fn ca_expiring(webhook: &Webhook, now: Timestamp, is_needed: bool) -> Option<Finding> {
    let last = Certificate::longest_lived(&webhook.client_config.ca_bundle.0)?.not_after;
    let state = match age(last, now) {
        Duration::ZERO => "its CA has expired".to_owned(),
        left if left < NOTICE => format!("its CA expires in {}", span(left)),
        _ => return None,
    };
    let finding = webhook_hazard(
        Code::WebhookCaExpiring,
        webhook,
        is_needed && age(last, now) < DAY,
        &state,
        "Renew its CA and the caBundle before the upgrade.",
    );
    Some(finding.seen(format!(
        "No certificate in its caBundle is valid after {last}."
    )))
}
