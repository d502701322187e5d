//! The follow-up reads that turn a refusal into a finding.

use std::time::Duration;

use k8s_openapi::api::core::v1::{LimitRange, Namespace, ServiceAccount};

use super::{policy_facts, reads};
use crate::{
    cluster::Server,
    diagnosis::{
        cause::{BuiltInFault, Cause, Refused, ServerFault, WebhookFault},
        refusal::{self, built_in, policy, server, webhook},
    },
    model::{
        admission::{Phase, Policy, Webhook},
        answer::{Fact, Failure},
        request::{Target, Write},
    },
    report::{Finding, Object, Outlook},
};

/// A request that our own deadline cut off sooner than this says nothing about any webhook.
const SHORTEST_HANG: Duration = Duration::from_secs(1);

pub async fn explain_read(server: &Server, subject: &str, failure: Failure) -> Finding {
    let refused = Refused::from(failure);
    let url = server.url.to_string();
    let finding = match refused.cause {
        Cause::Timeout => server::timeout(&url, subject),
        Cause::Server(fault) => server::fault(fault, &url, subject, &refused.failure),
        _ => server::fault(ServerFault::Unrecognized, &url, subject, &refused.failure),
    };
    settle(server, finding, &refused).await
}

pub async fn explain(server: &Server, write: &Write, refused: &Refused) -> Finding {
    let subject = write.label.as_str();
    let namespace = write.target.namespace.as_deref().unwrap_or_default();
    let finding = match &refused.cause {
        Cause::Timeout => timed_out(server, write, &refused.failure).await,
        Cause::Policy(refusal) => policy::finding(
            refusal,
            subject,
            &policy_facts::read(server, refusal, namespace).await,
        ),
        Cause::WebhookDenied { hook, words } => webhook::denied(
            hook,
            words,
            subject,
            named_webhook(server, write, hook).await.as_ref(),
        ),
        Cause::WebhookFailed { hook, fault } => webhook_failed(server, write, hook, *fault).await,
        Cause::BuiltIn(BuiltInFault::LimitRange) => {
            let ranges = server
                .list(
                    &Target::of::<LimitRange>().within(namespace),
                    &reads::metadata_only(),
                )
                .await;
            built_in::fault(
                &BuiltInFault::LimitRange,
                subject,
                namespace,
                ranges.found().map_or(&[], Vec::as_slice),
            )
        }
        Cause::BuiltIn(fault) => built_in::fault(fault, subject, namespace, &[]),
        Cause::NamespaceUnavailable { name } => built_in::namespace_unavailable(
            name,
            subject,
            &server
                .get_metadata(&Target::of::<Namespace>().named(name))
                .await,
        ),
        Cause::ServiceAccountMissing { namespace, name } => {
            let fact = server
                .get_metadata(&Target::of::<ServiceAccount>().within(namespace).named(name))
                .await;
            built_in::service_account_missing(
                Object::within("ServiceAccount", namespace, name),
                subject,
                &fact,
            )
        }
        Cause::Invalid { words } => {
            built_in::invalid(subject, words, &mutators(server, write).await)
        }
        Cause::Server(_)
        | Cause::DryRunUnsupported { .. }
        | Cause::Budget { .. }
        | Cause::BudgetOverlap
        | Cause::AlreadyExists
        | Cause::NotFound => return explain_read(server, subject, refused.failure.clone()).await,
    };
    settle(server, finding, refused).await
}

/// Puts the server's own words first in the evidence, and checks a claim of permanence.
pub async fn settle(server: &Server, finding: Finding, refused: &Refused) -> Finding {
    let read = finding.evidence.clone();
    let finding = Finding {
        evidence: refused.failure.to_string(),
        ..finding
    }
    .seen(read)
    .on(&server.url);
    match (finding.outlook, &refused.cause) {
        (Outlook::Permanent, Cause::Server(ServerFault::Unauthenticated)) => {
            refusal::settle(finding, &server.ready_for_anyone().await)
        }
        (Outlook::Permanent, _) => refusal::settle(finding, &server.still_ready().await),
        _ => finding,
    }
}

/// Hooks in different configurations may share a name, so one that covers the write comes first.
async fn named_webhook(server: &Server, write: &Write, hook: &str) -> Option<Webhook> {
    let all = reads::webhooks(server).await;
    let namesakes: Vec<_> = all
        .found()?
        .iter()
        .filter(|webhook| webhook.name == hook)
        .collect();
    if namesakes.len() > 1
        && let Fact::Found(covering) = reads::webhooks_on(server, write).await
        && let Some(webhook) = covering.into_iter().find(|webhook| webhook.name == hook)
    {
        return Some(webhook);
    }
    namesakes.first().copied().cloned()
}

async fn webhook_failed(
    server: &Server,
    write: &Write,
    hook: &str,
    fault: WebhookFault,
) -> Finding {
    let found = named_webhook(server, write, hook).await;
    let backends = match found
        .as_ref()
        .and_then(|webhook| webhook.client_config.service.as_ref())
    {
        Some(service) => Some(reads::backends(server, service).await),
        None => None,
    };
    webhook::failed(hook, fault, &write.label, found.as_ref(), backends.as_ref())
}

/// A timeout names nobody. On a ready server, webhooks that could take that long are the likely
/// cause.
async fn timed_out(server: &Server, write: &Write, failure: &Failure) -> Finding {
    let by_server = server::timeout(&server.url.to_string(), &write.label);
    let waited = match failure {
        Failure::Unanswered(waited) => *waited,
        _ => write.patience.unwrap_or(Write::SERVERS_PATIENCE),
    };
    if waited < SHORTEST_HANG {
        return by_server;
    }
    if let Err(failure) = server.still_ready().await {
        return by_server.seen(format!("/readyz: {failure}"));
    }
    let covering = reads::webhooks_on(server, write).await;
    let mut suspects: Vec<_> = covering.found().into_iter().flatten().collect();
    let allowance: Duration = suspects.iter().map(|webhook| webhook.timeout()).sum();
    if covering.found().is_some() && allowance + SHORTEST_HANG <= waited {
        return by_server.seen("No webhook on its way may take that long.");
    }
    if suspects.len() != 1 && write.patience.is_some() {
        // Given time, the server names a webhook that fails closed, or gets past one that fails
        // open.
        match server
            .dry_run(&Write {
                patience: None,
                ..write.clone()
            })
            .await
            .map_err(Refused::from)
        {
            Err(Refused {
                cause: Cause::WebhookFailed { hook, fault },
                failure,
            }) => {
                return webhook_failed(server, write, &hook, fault)
                    .await
                    .seen(format!("A more patient request got {failure}"));
            }
            Ok(admitted) if admitted.took >= waited && suspects.is_empty() => {
                return webhook::hanging(&write.label, &[]);
            }
            Ok(admitted)
                if admitted.took >= waited
                    && suspects.iter().any(|webhook| !webhook.fails_closed()) =>
            {
                suspects.retain(|webhook| !webhook.fails_closed());
            }
            _ => {}
        }
    }
    if suspects.is_empty() {
        by_server
    } else {
        webhook::hanging(&write.label, &suspects)
    }
}

async fn mutators(server: &Server, write: &Write) -> Vec<Object> {
    let webhooks = reads::webhooks_on(server, write).await;
    let policies =
        reads::policy_objects::<Policy>(server, Phase::Mutating, "admissionpolicies").await;
    let namespaces = reads::namespaces(server)
        .await
        .found()
        .cloned()
        .unwrap_or_default();
    let webhooks = webhooks
        .found()
        .into_iter()
        .flatten()
        .filter(|webhook| webhook.phase == Phase::Mutating);
    let policies = policies.found().into_iter().flatten().filter(|policy| {
        policy
            .spec
            .match_constraints
            .covers(&write.into(), &namespaces)
    });
    webhooks
        .map(Webhook::object)
        .chain(policies.map(|policy| Phase::Mutating.policy(&policy.metadata.name)))
        .collect()
}
