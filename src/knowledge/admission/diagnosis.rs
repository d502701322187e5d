//! From a refusal, and what was read because of it, to a finding. No I/O.
//!
//! A permanent outlook from here is a claim: [`if_ready`] keeps it only on a server that is ready.

use super::{
    built_in,
    cause::{Cause, Refused},
    policy, server, timeout, webhook,
};
use crate::{
    findings::Finding,
    model::{Answer, Fact, Failure, Meta, Object, Outlook, Write},
};

/// The follow-up reads. A cause has only those that it needs.
#[derive(Default)]
pub struct Facts {
    pub policy: policy::Facts,
    pub webhook: webhook::Facts,
    pub timeout: timeout::Facts,
    /// The Namespace or ServiceAccount that the server misses.
    pub missed: Option<Fact<Meta>>,
    /// The namespace's: their plugin does not say which one refused.
    pub limit_ranges: Vec<String>,
    /// The mutating webhooks and policies whose rules cover the object.
    pub mutators: Vec<Object>,
}

pub fn finding(write: &Write, url: &str, refused: &Refused, facts: &Facts) -> Finding {
    let subject = write.label.as_str();
    let namespace = write.target.namespace.as_deref().unwrap_or_default();
    let missed = facts.missed.as_ref().unwrap_or(&Fact::Absent);
    let finding = match &refused.cause {
        Cause::Timeout => {
            timeout::finding(write, url, &refused.failure, &facts.timeout, &facts.webhook)
        }
        Cause::Policy(refusal) => policy::finding(refusal, subject, &facts.policy),
        Cause::WebhookDenied { hook, words } => {
            webhook::denied(hook, words, subject, &facts.webhook)
        }
        Cause::WebhookFailed { hook, fault } => {
            webhook::failed(hook, *fault, subject, &facts.webhook)
        }
        Cause::BuiltIn(fault) => built_in::fault(fault, subject, namespace, &facts.limit_ranges),
        Cause::NamespaceUnavailable { name } => {
            built_in::namespace_unavailable(name, subject, missed)
        }
        Cause::ServiceAccountMissing { namespace, name } => built_in::service_account_missing(
            Object::within("ServiceAccount", namespace, name),
            subject,
            missed,
        ),
        Cause::Invalid { words } => built_in::invalid(subject, words, &facts.mutators),
        Cause::Budget { name } => built_in::budget(namespace, name),
        Cause::BudgetOverlap => {
            built_in::overlap(namespace, write.target.name.as_deref().unwrap_or_default())
        }
        Cause::Server(_)
        | Cause::OutOfTime
        | Cause::Withheld
        | Cause::DryRunUnsupported { .. }
        | Cause::AlreadyExists
        | Cause::NotFound => server::finding(refused, url, subject, write.user.as_ref()),
    };
    if finding.code.is_about_the_object() {
        return finding.concerning(refused.reason(write.target.name.as_deref()));
    }
    finding
}

/// Puts the server's own words first in the evidence.
pub fn quoting(finding: Finding, failure: &Failure) -> Finding {
    let read = finding.evidence.clone();
    Finding {
        evidence: failure.to_string(),
        ..finding
    }
    .seen(read)
}

/// A server that is starting or stopping refuses in the same words as one that means it.
pub fn if_ready(finding: Finding, readiness: &Answer<()>) -> Finding {
    match readiness {
        Ok(()) => finding.seen("The API server itself is ready: /readyz is 200."),
        Err(failure) => {
            let outlook = if failure.status() == Some(500) {
                Outlook::Transient
            } else {
                Outlook::Unknown
            };
            Finding { outlook, ..finding }.seen(format!(
                "The API server's /readyz is not 200, so this may be temporary: {failure}"
            ))
        }
    }
}
