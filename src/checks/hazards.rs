//! Reads the policies and webhooks for what a restart will turn into an outage. It only warns.

use futures_util::future::{join, join_all};
use k8s_openapi::api::core::v1::Pod;
use kube::core::Selector;

use super::{Context, Outcome, each, shared::reads};
use crate::{
    cluster::{Query, Server},
    diagnosis::hazards,
    model::{
        admission::{Backends, Binding, Phase, Policy, Webhook},
        matching::Namespaces,
        objects::{Labels, Partial},
        request::Target,
    },
};

pub async fn run(Context { lead, .. }: Context<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let (namespaces, webhooks) = join(reads::namespaces(lead), reads::webhooks(lead)).await;
    let namespaces = outcome
        .need(lead, "the Namespaces' labels", namespaces)
        .await
        .unwrap_or_default();
    let webhooks = outcome
        .need(lead, "the webhook configurations", webhooks)
        .await
        .unwrap_or_default();
    let closed = webhooks.iter().filter(|webhook| webhook.fails_closed());
    let of_webhooks = each(closed.map(|webhook| of_webhook(lead, webhook, &namespaces)));
    let of_policies = join_all(Phase::BOTH.map(|phase| of_policies(lead, phase, &namespaces)));
    let (of_webhooks, of_policies) = join(of_webhooks, of_policies).await;
    outcome.absorb(of_webhooks.into_iter().chain(of_policies).collect());
    outcome.demote("only the search for hazards is incomplete", |_| true);
    outcome
}

async fn of_policies(server: &Server, phase: Phase, namespaces: &Namespaces) -> Outcome {
    let mut outcome = Outcome::default();
    let policies = reads::policy_objects::<Policy>(server, phase, "admissionpolicies").await;
    let policies = outcome
        .need(server, &format!("the {phase}AdmissionPolicies"), policies)
        .await
        .unwrap_or_default();
    if policies.is_empty() {
        return outcome;
    }
    let bindings = reads::policy_objects::<Binding>(server, phase, "admissionpolicybindings").await;
    let bindings = outcome
        .need(
            server,
            &format!("the {phase}AdmissionPolicyBindings"),
            bindings,
        )
        .await
        .unwrap_or_default();
    let bound = policies.iter().filter(|policy| {
        bindings
            .iter()
            .any(|binding| binding.spec.policy_name == policy.metadata.name)
    });
    outcome
        .findings
        .extend(bound.flat_map(|policy| hazards::restart_window(phase, policy, namespaces)));
    outcome
}

async fn of_webhook(server: &Server, webhook: &Webhook, namespaces: &Namespaces) -> Outcome {
    let mut outcome = Outcome::default();
    outcome
        .findings
        .extend(hazards::ca_expiring(webhook, server.now()));
    let mut by_scope: Vec<_> = hazards::gates_leases(webhook, namespaces)
        .into_iter()
        .collect();
    if let Some(service) = &webhook.client_config.service {
        let backends = reads::backends(server, service).await;
        outcome
            .findings
            .extend(hazards::no_endpoints(webhook, &backends));
        let own_pods = own_pod_labels(server, &backends, &mut outcome).await;
        if own_pods
            .iter()
            .any(|labels| hazards::gates_own_pod(webhook, service, labels, namespaces))
        {
            by_scope.push(hazards::gates_itself(webhook, service));
        }
        outcome
            .need(
                server,
                &format!("the endpoints of {}", service.object()),
                backends.slices,
            )
            .await;
    }
    if !webhook.is_conditional() {
        outcome.findings.extend(by_scope);
        return outcome;
    }
    let undecided = |code| {
        format!(
            "{code} for webhook {}: it depends on matchConditions, which are not evaluated",
            webhook.name
        )
    };
    outcome
        .skipped
        .extend(by_scope.iter().map(|finding| undecided(finding.code)));
    outcome
}

/// The labels of the Pods behind a Service or, while there are none, those that they must have.
async fn own_pod_labels(
    server: &Server,
    backends: &Backends,
    outcome: &mut Outcome,
) -> Vec<Labels> {
    let service = outcome
        .need(
            server,
            &backends.name.object().to_string(),
            backends.service.clone(),
        )
        .await;
    let Some(selector) = service.and_then(|service| service.spec?.selector) else {
        return vec![];
    };
    let query = Query {
        metadata_only: true,
        ..Query::labelled(Selector::from_iter(selector.clone()))
    };
    let pods = server
        .list::<Partial>(
            &Target::of::<Pod>().within(&backends.name.namespace),
            &query,
        )
        .await;
    match outcome
        .need(
            server,
            &format!("the Pods behind {}", backends.name.object()),
            pods,
        )
        .await
    {
        Some(pods) if pods.is_empty() => vec![selector],
        pods => pods
            .into_iter()
            .flatten()
            .map(|pod| pod.metadata.labels)
            .collect(),
    }
}
