//! Webhooks that fail closed, and work only until something restarts.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    findings::{Code, Finding},
    model::{
        Attributes, Backends, Certificate, Fact, Labels, NOTICE, Namespaces,
        Outlook::{Permanent, Unknown},
        SYSTEM, ServiceName, Target, Webhook, age,
    },
    text::{quote, span},
};

pub const LEASE_NAMESPACES: [&str; 2] = [SYSTEM, "kube-node-lease"];

fn webhook_hazard(code: Code, webhook: &Webhook, state: &str, remedy: &str) -> Finding {
    let outlook = match code {
        Code::WebhookNoEndpoints => Unknown,
        _ => Permanent,
    };
    let message = format!("Webhook {} fails closed and {state}.", webhook.name);
    Finding::note(code, outlook, message)
        .risk_if(code != Code::WebhookCaExpiring)
        .concerning(&webhook.name)
        .remedy(remedy)
        .culprit(webhook.object(), "edit")
}

pub fn no_endpoints(webhook: &Webhook, backends: &Backends) -> Option<Finding> {
    let down = matches!(backends.service, Fact::Absent) || backends.ready()?.is_empty();
    let finding = webhook_hazard(
        Code::WebhookNoEndpoints,
        webhook,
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

pub fn gates_itself(webhook: &Webhook, service: &ServiceName) -> Finding {
    let remedy = format!(
        "Exclude the namespace {} in the webhook's namespaceSelector.",
        service.namespace
    );
    webhook_hazard(
        Code::WebhookGatesItself,
        webhook,
        "must admit its own Pods, so once they are all gone none can start",
        &remedy,
    )
    .seen(format!(
        "Its rules and selectors cover the creation of the Pods behind {}.",
        service.object()
    ))
}

pub fn gates_leases(webhook: &Webhook, namespaces: &Namespaces) -> Option<Finding> {
    let gated = |namespace: &&str| {
        let leases = Target::new("coordination.k8s.io/v1", "leases").within(namespace);
        let renewal = Attributes::new("UPDATE", leases, Labels::new());
        webhook.scope.covers(&renewal, namespaces)
    };
    let places = Vec::from_iter(LEASE_NAMESPACES.into_iter().filter(gated)).join(" and ");
    let state = "sits on Leases, so while it is down leaders step down or nodes turn NotReady";
    let remedy =
        format!("Take coordination.k8s.io out of the webhook's rules, or exclude {places}.");
    let finding = webhook_hazard(Code::WebhookGatesLeases, webhook, state, &remedy);
    (!places.is_empty()).then(|| finding.seen(format!("It covers updates of Leases in {places}.")))
}

pub fn ca_expiring(webhook: &Webhook, now: Timestamp) -> Option<Finding> {
    let last = Certificate::longest_lived(&webhook.client_config.ca_bundle.0)?.not_after;
    let state = match age(last, now) {
        Duration::ZERO => "its CA has expired".to_owned(),
        left if left < NOTICE => format!("its CA expires in {}", span(left)),
        _ => return None,
    };
    let finding = webhook_hazard(
        Code::WebhookCaExpiring,
        webhook,
        &state,
        "Renew its CA and the caBundle before the upgrade.",
    );
    Some(finding.seen(format!(
        "No certificate in its caBundle is valid after {last}."
    )))
}
