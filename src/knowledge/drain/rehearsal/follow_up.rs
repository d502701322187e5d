//! The reads that tell whether a budget or an operator will give way.

use std::rc::Rc;

use futures_util::future::{join, join3};
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::Value;

use crate::{
    cluster::{Query, Snapshot, each},
    findings::{Finding, Outcome},
    knowledge::drain::{
        Flags, budgets,
        gatekeeper::{self, Constraint},
        longhorn::{self, Storage},
        operators::{self, Cue, Operator, Postgres},
        standstill::{self, Signs},
    },
    model::{Budget, Budgets, Fact, Hold, Node, Owner, Partial, Pod, Target, Webhook, names_of},
};

/// For Pods of one budget. None unless the stored budgets hold them.
pub async fn explain_stored_hold(
    snapshot: &Snapshot<'_>,
    pods: &[&Pod],
    all: &Budgets,
    outcome: &mut Outcome,
) -> Option<Finding> {
    let pod = pods.first()?;
    let Hold::Budget(holding) = all.hold(pod)? else {
        return budgets::overlap(pod, all);
    };
    let webhooks = outcome.require_webhooks(snapshot).await;
    Some(budget(snapshot, holding, pods, &webhooks, outcome).await)
}

/// For a budget that holds `pods`, at least one. A read that the verdict rests on is required of `outcome`.
pub async fn budget(
    snapshot: &Snapshot<'_>,
    budget: &Budget,
    pods: &[&Pod],
    webhooks: &[Webhook],
    outcome: &mut Outcome,
) -> Finding {
    let pod = pods[0];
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
    let operator = operators::holding(budget, pod, webhooks, is_autoscaled);
    let standstill = match operator {
        Some(it) => standstill(snapshot, it, &budget.object().to_string(), pods, outcome).await,
        None => None,
    };
    let is_waiting = peers
        .found()
        .into_iter()
        .flatten()
        .any(|it| it.is_unschedulable());
    let cordoned = match is_waiting || operator.is_some_and(|it| it.cue != Cue::Eviction) {
        true => snapshot.cordoned_nodes().await.into_found(),
        false => None,
    };
    let facts = budgets::Facts {
        standstill,
        cordoned: cordoned.unwrap_or_default(),
        peers,
        replicas,
        longhorn,
        is_autoscaled,
        webhooks,
        now: snapshot.now(),
    };
    budgets::refusing(budget, pod, &facts)
}

/// What speaks against the operator's letting go of `held`, and so of `pods`.
pub async fn standstill(
    snapshot: &Snapshot<'_>,
    operator: &Operator,
    held: &str,
    pods: &[&Pod],
    outcome: &mut Outcome,
) -> Option<Finding> {
    let lists = (operator.labels.iter()).map(|(key, value)| snapshot.pods_anywhere(key, value));
    let own = Fact::from_iter(each(lists).await).map(|lists| lists.concat());
    let mut own = outcome.require(snapshot, "an operator's Pods", own)?;
    own.retain(|pod| pod.is_healthy() || pod.is_starting());
    let all = snapshot.all(Target::of::<Deployment>()).await;
    // Beside a Pod that runs, they only tell which namespaces it watches.
    let deployments = match own.is_empty() {
        true => outcome.require(snapshot, "the Deployments", all),
        false => all.into_found(),
    };
    let signs = Signs {
        pods: own,
        namespace: pods
            .first()
            .map(|it| it.metadata.namespace.clone())
            .unwrap_or_default(),
        deployments: deployments.unwrap_or_default(),
        cordoned: cued(snapshot, &operator.cue, pods, outcome).await,
        now: snapshot.now(),
    };
    standstill::judge(operator, held, &signs)
}

/// The Pods' nodes on which an operator has had its cue.
async fn cued(
    snapshot: &Snapshot<'_>,
    cue: &Cue,
    pods: &[&Pod],
    outcome: &mut Outcome,
) -> Vec<Rc<Node>> {
    if *cue == Cue::Eviction {
        return vec![];
    }
    let nodes = snapshot.cordoned_nodes().await;
    let nodes = outcome.require(snapshot, "the cordoned Nodes", nodes);
    let mut nodes = nodes.unwrap_or_default();
    nodes.retain(|node| pods.iter().any(|pod| pod.node() == node.metadata.name));
    if *cue == Cue::Detachment && !nodes.is_empty() {
        let residents = snapshot.pods_on(&names_of(&nodes)).await;
        let Some(mut users) = outcome.require(snapshot, "the Pods", residents) else {
            return vec![];
        };
        let (key, value) = longhorn::SHARE_MANAGER;
        users.retain(|pod| {
            let has_volume = !pod.spec.claims.is_empty() || pod.has_label(key, value);
            has_volume && !pod.is_finished() && Flags::kubespray().removes(pod)
        });
        nodes.retain(|node| users.iter().all(|pod| pod.node() != node.metadata.name));
    }
    nodes
}

/// How many Pods the Pod's controller wants.
pub async fn replicas(snapshot: &Snapshot<'_>, pod: &Pod) -> Fact<usize> {
    let is_a_set = |it: &&Owner| {
        it.api_version == "apps/v1" && ["ReplicaSet", "StatefulSet"].contains(&&*it.kind)
    };
    let Some(owner) = pod.controller().filter(is_a_set) else {
        return Fact::Absent;
    };
    let set = Target::new("apps/v1", &format!("{}s", owner.kind.to_lowercase()));
    let scale = set
        .within(&pod.metadata.namespace)
        .named(&owner.name)
        .subresource("scale");
    snapshot
        .get::<Value>(&scale)
        .await
        .and_then(|scale| scale["spec"]["replicas"].as_u64()?.try_into().ok())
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

/// Whether the stored objects show that a webhook which was not asked would allow any eviction.
pub async fn allows_evictions(snapshot: &Snapshot<'_>, webhook: &Webhook) -> bool {
    if webhook.name != gatekeeper::VALIDATION {
        return webhook.name == gatekeeper::MUTATION;
    }
    let templates = Target::new(gatekeeper::TEMPLATES, "constrainttemplates");
    let names = Query::default().metadata_only();
    let templates = match snapshot.list_if_served::<Partial>(&templates, &names).await {
        Fact::Unreadable(_) => return false,
        listed => listed.found_or_default(),
    };
    let allow = templates.iter().map(async |template| {
        let target = Target::new(gatekeeper::CONSTRAINTS, &template.metadata.name);
        match snapshot.list_if_served(&target, &Query::default()).await {
            Fact::Unreadable(_) => false,
            all => !(all.found_or_default().iter()).any(Constraint::may_deny_evictions),
        }
    });
    !each(allow).await.contains(&false)
}

/// Empty unless the Pod is one of Longhorn's instance managers.
pub async fn storage(snapshot: &Snapshot<'_>, pod: &Pod, outcome: &mut Outcome) -> Storage {
    if !longhorn::is_instance_manager(pod) {
        return Storage::default();
    }
    let target =
        |resource| Target::new(longhorn::API_VERSION, resource).within(&pod.metadata.namespace);
    let (policy, volumes, replicas) = join3(
        snapshot.get(&target("settings").named(longhorn::DRAIN_POLICY)),
        snapshot.all(target("volumes")),
        snapshot.all(target("replicas")),
    )
    .await;
    if let Fact::Unreadable(_) = policy {
        outcome.require(snapshot, "Longhorn's drain policy", policy);
        return Storage::default();
    }
    Storage {
        drain_policy: policy.found_or_default(),
        volumes: outcome
            .require(snapshot, "Longhorn's Volumes", volumes)
            .unwrap_or_default(),
        replicas: outcome
            .require(snapshot, "Longhorn's Replicas", replicas)
            .unwrap_or_default(),
    }
}
