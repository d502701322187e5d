//! Reads the policies and webhooks for what a restart will turn into an outage. It only warns.

mod policies;
mod webhooks;

use futures_util::future::{join, join_all};

use crate::{
    cluster::{Snapshot, each},
    findings::{Grounds::Doubtful, Outcome},
    knowledge::{Stored, admission::webhook::gates_own_pod, writes},
    model::{
        Attributes, Backends, Binding, Fact, Labels, Meta, Namespaces, Phase, Policy, Webhook,
    },
};

pub async fn run(Stored { snapshot, .. }: Stored<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let all = outcome.require_webhooks(snapshot).await;
    let closed = || all.iter().filter(|webhook| webhook.fails_closed());
    let own = closed()
        .filter_map(|webhook| Some(webhook.client_config.service.as_ref()?.namespace.as_str()));
    let names = own
        .chain(policies::NAMESPACES)
        .chain(webhooks::LEASE_NAMESPACES)
        .collect();
    let namespaces = outcome
        .require_namespaces(snapshot, &names)
        .await
        .unwrap_or_default();
    let of_webhooks = each(closed().map(|webhook| of_webhook(snapshot, webhook, &namespaces)));
    let of_policies = join_all(Phase::BOTH.map(|phase| of_policies(snapshot, phase, &namespaces)));
    let (of_webhooks, of_policies) = join(of_webhooks, of_policies).await;
    outcome.extend(of_webhooks.into_iter().chain(of_policies));
    outcome.demote(
        Doubtful,
        "only the search for hazards is incomplete",
        |_| true,
    );
    outcome
}

async fn of_policies(snapshot: &Snapshot<'_>, phase: Phase, namespaces: &Namespaces) -> Outcome {
    let mut outcome = Outcome::default();
    let all = snapshot
        .policy_objects::<Policy>(phase, "admissionpolicies")
        .await;
    let all = outcome
        .require(snapshot, &format!("the {phase}AdmissionPolicies"), all)
        .unwrap_or_default();
    let risky: Vec<_> = all
        .iter()
        .filter(|policy| policies::has_a_window(policy))
        .collect();
    if risky.is_empty() {
        return outcome;
    }
    let bindings = snapshot
        .policy_objects::<Binding>(phase, "admissionpolicybindings")
        .await;
    let what = format!("the {phase}AdmissionPolicyBindings");
    let bindings = outcome
        .require(snapshot, &what, bindings)
        .unwrap_or_default();
    for policy in risky {
        if bindings
            .iter()
            .any(|binding| binding.spec.policy_name == policy.metadata.name)
        {
            let writes = [
                node_updates(snapshot, policy, &mut outcome).await,
                writes::of_kubeadm(),
            ]
            .concat();
            outcome.extend(policies::restart_window(phase, policy, &writes, namespaces));
        }
    }
    outcome
}

/// The Nodes are read only for a policy that tells them apart by their labels.
async fn node_updates(
    snapshot: &Snapshot<'_>,
    policy: &Policy,
    outcome: &mut Outcome,
) -> Vec<Attributes> {
    let update = |node: &Meta| Attributes::from(&writes::node::update(node));
    let (scope, any) = (&policy.spec.match_constraints, update(&Meta::default()));
    if !(scope.has_object_selector() && scope.has_rule_for(&any)) {
        return vec![any];
    }
    let nodes = outcome.require_nodes(snapshot).await.unwrap_or_default();
    nodes.iter().map(|node| update(&node.metadata)).collect()
}

async fn of_webhook(
    snapshot: &Snapshot<'_>,
    webhook: &Webhook,
    namespaces: &Namespaces,
) -> Outcome {
    let mut outcome: Outcome = webhooks::ca_expiring(webhook, snapshot.now())
        .into_iter()
        .collect();
    let mut by_scope = Vec::from_iter(webhooks::gates_leases(webhook, namespaces));
    if let Some(service) = &webhook.client_config.service {
        let backends = snapshot.backends(service).await;
        outcome.extend(webhooks::no_endpoints(webhook, &backends));
        let gates = |labels: &Labels| gates_own_pod(webhook, service, labels, namespaces);
        let own_pods = own_pod_labels(snapshot, &backends).await;
        let own_pods = outcome.require(
            snapshot,
            &format!("the Pods behind {}", service.object()),
            own_pods,
        );
        if own_pods.iter().flatten().any(gates) {
            by_scope.push(webhooks::gates_itself(webhook, service));
        }
        outcome.require_backends(snapshot, &backends);
    }
    if webhook.is_conditional() {
        outcome.notes.extend(by_scope.iter().map(|finding| {
            format!(
                "{} for webhook {}: it depends on matchConditions, which are not evaluated",
                finding.code, webhook.name
            )
        }));
    } else {
        outcome.extend(by_scope);
    }
    outcome
}

/// The labels of the Pods behind a Service or, while there are none, those that they must have.
async fn own_pod_labels(snapshot: &Snapshot<'_>, backends: &Backends) -> Fact<Vec<Labels>> {
    snapshot
        .pods_behind(backends)
        .await
        .map(|pods| match pods[..] {
            [] => backends.labels().cloned().into_iter().collect(),
            _ => pods.iter().map(|pod| pod.metadata.labels.clone()).collect(),
        })
}
