//! The reads that tell whether a budget will give way, and whether a webhook will be missed.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join, join3};
use k8s_openapi::api::autoscaling::v1::Scale;

use super::Drain;
use crate::{
    checks::{
        drain::{
            budgets,
            longhorn::{self, Storage},
            operators::Postgres,
            webhooks::{self, Removal},
        },
        writes,
    },
    cluster::{Query, Snapshot, each},
    model::{
        admission::{Backends, Webhook},
        answer::Fact,
        budget::{Budget, Budgets, Hold},
        objects::{Partial, Pod},
        request::Target,
    },
    report::{Finding, Outcome},
};

/// None unless the stored budgets hold `pod`.
pub async fn explain_stored_hold(
    snapshot: &Snapshot<'_>,
    pod: &Pod,
    all: &Budgets,
    outcome: &mut Outcome,
) -> Option<Finding> {
    let Hold::Budget(holding) = all.hold(pod)? else {
        return budgets::overlap(pod, all);
    };
    let webhooks = outcome.require(
        snapshot,
        "the webhook configurations",
        snapshot.webhooks().await,
    );
    Some(
        budget(
            snapshot,
            holding,
            pod,
            &webhooks.unwrap_or_default(),
            outcome,
        )
        .await,
    )
}

/// For a budget that holds `pod`. A read that the verdict rests on is required of `outcome`.
pub async fn budget(
    snapshot: &Snapshot<'_>,
    budget: &Budget,
    pod: &Pod,
    webhooks: &[Webhook],
    outcome: &mut Outcome,
) -> Finding {
    let (namespace, postgres) = (&pod.metadata.namespace, Postgres::of_primary(pod));
    let peers = async {
        match postgres
            .map(|it| it.cluster(pod))
            .as_ref()
            .or(budget.selector())
        {
            Some(selector) => snapshot.pods_labelled(namespace, selector).await,
            None => Fact::Absent,
        }
    };
    let at_zero = async {
        if !budget.allows_none() {
            return (Fact::Absent, false);
        }
        join(replicas(snapshot, pod), is_autoscaled(snapshot, budget)).await
    };
    let (peers, (replicas, is_autoscaled), longhorn) =
        join3(peers, at_zero, storage(snapshot, pod, outcome)).await;
    if postgres.is_some() {
        outcome.require(snapshot, "the Pods of a Postgres cluster", peers.clone());
    }
    let facts = budgets::Facts {
        peers,
        replicas,
        longhorn,
        is_autoscaled,
        webhooks,
        now: snapshot.now(),
    };
    budgets::refusing(budget, pod, &facts)
}

/// How many Pods the Pod's controller wants.
async fn replicas(snapshot: &Snapshot<'_>, pod: &Pod) -> Fact<usize> {
    let owner = pod
        .metadata
        .controller()
        .filter(|owner| owner.api_version == "apps/v1");
    let Some(owner) =
        owner.filter(|owner| ["ReplicaSet", "StatefulSet"].contains(&owner.kind.as_str()))
    else {
        return Fact::Absent;
    };
    let set = Target::new("apps/v1", &format!("{}s", owner.kind.to_lowercase()));
    let scale = set
        .within(&pod.metadata.namespace)
        .named(&owner.name)
        .subresource("scale");
    snapshot
        .get::<Scale>(&scale)
        .await
        .and_then(|scale| scale.spec?.replicas?.try_into().ok())
}

async fn is_autoscaled(snapshot: &Snapshot<'_>, budget: &Budget) -> bool {
    let all = Target::new("eviction-autoscaler.azure.com/v1", "evictionautoscalers")
        .within(&budget.metadata.namespace);
    let listed = snapshot
        .list_if_served::<Partial>(&all, &Query::default().metadata_only())
        .await;
    listed.found().is_some_and(|all| {
        all.iter()
            .any(|it| it.metadata.name == budget.metadata.name)
    })
}

/// Empty unless the Pod is one of Longhorn's instance managers.
async fn storage(snapshot: &Snapshot<'_>, pod: &Pod, outcome: &mut Outcome) -> Storage {
    if !pod.has_label(longhorn::INSTANCE_MANAGER.0, longhorn::INSTANCE_MANAGER.1) {
        return Storage::default();
    }
    let target =
        |resource| Target::new(longhorn::API_VERSION, resource).within(&pod.metadata.namespace);
    let all = Query::default();
    let (policy, volumes, replicas) = join3(
        snapshot.get(&target("settings").named(longhorn::DRAIN_POLICY)),
        snapshot.list(&target("volumes"), &all),
        snapshot.list(&target("replicas"), &all),
    )
    .await;
    if let Fact::Unreadable(_) = policy {
        outcome.require(snapshot, "Longhorn's drain policy", policy);
        return Storage::default();
    }
    Storage {
        drain_policy: policy.into_found().unwrap_or_default(),
        volumes: outcome
            .require(snapshot, "Longhorn's Volumes", volumes)
            .unwrap_or_default(),
        replicas: outcome
            .require(snapshot, "Longhorn's Replicas", replicas)
            .unwrap_or_default(),
    }
}

pub fn require_backends(snapshot: &Snapshot<'_>, backends: Backends, outcome: &mut Outcome) {
    let service = backends.name.object();
    outcome.require(snapshot, &service.to_string(), backends.service);
    outcome.require(
        snapshot,
        &format!("the endpoints of {service}"),
        backends.slices,
    );
}

/// `leaving` has the Pods that the drain removes, by node.
pub async fn removed_webhooks(
    snapshot: &Snapshot<'_>,
    all: &[Webhook],
    leaving: &BTreeMap<&str, Vec<&Pod>>,
    drain: &Drain<'_>,
) -> Outcome {
    let namespaces: BTreeSet<_> = leaving
        .values()
        .flatten()
        .map(|pod| &pod.metadata.namespace)
        .collect();
    let closed = all.iter().filter(|webhook| webhook.fails_closed());
    let served =
        closed.filter_map(|webhook| Some((webhook, webhook.client_config.service.as_ref()?)));
    let at_risk = served.filter(|(_, service)| namespaces.contains(&service.namespace));
    let outcomes = each(at_risk.map(async |(webhook, service)| {
        let (backends, mut outcome) = (snapshot.backends(service).await, Outcome::default());
        if let Some(lost) = leaving
            .values()
            .find_map(|pods| webhooks::lost_backends(&backends, pods))
        {
            outcome = removed(snapshot, webhook, &backends, &lost, drain).await;
        }
        require_backends(snapshot, backends, &mut outcome);
        outcome
    }));
    outcomes.await.into_iter().collect()
}

async fn removed(
    snapshot: &Snapshot<'_>,
    webhook: &Webhook,
    backends: &Backends,
    lost: &[&Pod],
    drain: &Drain<'_>,
) -> Outcome {
    let mut outcome = Outcome::default();
    let written = drain
        .later_writes
        .iter()
        .filter_map(|write| write.target.namespace.as_deref());
    let names = written.chain([backends.name.namespace.as_str()]).collect();
    let ((namespaces, node), (pods, replicas)) = join(
        join(snapshot.namespaces(&names), snapshot.node(lost[0].node())),
        join(snapshot.pods_behind(backends), replicas(snapshot, lost[0])),
    )
    .await;
    let namespaces = outcome.require(snapshot, "the Namespaces' labels", namespaces);
    let uncordon = writes::node::update(
        &outcome
            .require(snapshot, "a Node's labels", node)
            .unwrap_or_default(),
    );
    let later_writes = [&[(&uncordon).into()], &drain.later_writes[..]].concat();
    let removal = Removal {
        webhook,
        backends,
        lost,
        pods,
        replicas,
    };
    let mut finding = webhooks::removed(
        &removal,
        &later_writes,
        &namespaces.clone().unwrap_or_default(),
        snapshot.now(),
    );
    if namespaces.is_none() {
        finding.demote("the Namespaces' labels, which may exempt these requests, are unknown");
    }
    outcome.findings.push(finding);
    outcome
}
