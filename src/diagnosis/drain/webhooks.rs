//! Webhooks and policies that stand in a drain's way, or that it takes away.

use k8s_openapi::api::discovery::v1::Endpoint;

use super::{Rules, located, operators};
use crate::{
    diagnosis::{
        cause::{Cause, Refused},
        hazards,
    },
    model::{
        admission::{Backends, Webhook},
        matching::Namespaces,
        objects::Pod,
    },
    report::{
        Code, Finding,
        Outlook::{Permanent, Transient, Unknown},
        text::some_of,
    },
};

/// Recasts the finding for a plain denial, when what it denied is an eviction.
pub fn eviction_denied(denial: Finding, refused: &Refused) -> Finding {
    let mut finding = denial.recoded(Code::EvictionDenied);
    let Cause::WebhookDenied { hook, words } = &refused.cause else {
        return finding;
    };
    if let Some(operator) = operators::denying(hook, words) {
        finding.demote(&format!(
            "{} denies evictions on purpose, and gives way {}",
            operator.name, operator.gives_way
        ));
        let remedy = format!(
            "Make sure that {} is healthy, and allow the drain time and retries for it.",
            operator.name
        );
        return Finding {
            outlook: Transient,
            ..finding
        }
        .remedy(remedy);
    }
    // With 429 a webhook asks kubectl to try again, and kubectl does.
    if refused.failure.status() == Some(429) {
        finding.outlook = Unknown;
    }
    finding
}

/// The Pods behind a Service, if a drain that removes `leaving` takes every ready one.
pub fn lost_backends<'a>(backends: &Backends, leaving: &[&'a Pod]) -> Option<Vec<&'a Pod>> {
    let service = backends
        .service
        .found()
        .and_then(|service| service.spec.as_ref()?.selector.as_ref());
    let is_behind = |endpoint: &Endpoint, pod: &Pod| match &endpoint.target_ref {
        Some(target) => target.name.as_ref() == Some(&pod.metadata.name),
        None => {
            let selected = service
                .into_iter()
                .flatten()
                .all(|(key, value)| pod.metadata.labels.get(key) == Some(value));
            endpoint.node_name.as_deref() == Some(pod.node()) && selected
        }
    };
    let neighbours = || {
        leaving
            .iter()
            .copied()
            .filter(|pod| pod.metadata.namespace == backends.name.namespace)
    };
    let pods = backends
        .ready()?
        .into_iter()
        .map(|endpoint| neighbours().find(|pod| is_behind(endpoint, pod)));
    pods.collect::<Option<Vec<_>>>()
        .filter(|pods| !pods.is_empty())
}

pub fn removed(
    webhook: &Webhook,
    backends: &Backends,
    lost: &[&Pod],
    rules: &Rules,
    namespaces: &Namespaces,
) -> Finding {
    let gates_itself = lost.iter().any(|pod| {
        hazards::gates_own_pod(webhook, &backends.name, &pod.metadata.labels, namespaces)
    });
    let own_pod = gates_itself.then(|| "its own replacement Pod".to_owned());
    let gated: Vec<_> = own_pod
        .into_iter()
        .chain(webhook.scope.covered(&rules.later_writes, namespaces))
        .collect();
    let node = lost.first().map(|pod| pod.node()).unwrap_or_default();
    let start = format!(
        "Draining {node} removes every ready Pod of webhook {}, which fails closed",
        webhook.name
    );
    let mut finding = if gated.is_empty() {
        Finding::warning(Code::DrainRemovesWebhook, Permanent, format!("{start}."))
    } else {
        Finding::blocker(
            Code::DrainRemovesWebhook,
            Permanent,
            format!("{start} and must admit {}.", some_of(&gated, 3)),
        )
    };
    if webhook.is_conditional() {
        finding
            .demote("its matchConditions, which are not evaluated here, may exempt these requests");
    }
    finding
        .seen(backends.describe())
        .remedy(
            "Run a replica on another node first, or exclude the webhook's own \
             namespace and kube-system from it.",
        )
        .command(webhook.object().kubectl("edit"))
        .about(webhook.object())
        .affecting(lost.iter().map(|pod| located(pod)))
}
