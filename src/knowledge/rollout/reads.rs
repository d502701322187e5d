//! Reads what a rollout depends on.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use futures_util::future::{join, join3};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolume};

use super::{
    Roll, profile,
    replacements::{self, Replacements},
    survey::{self, Stored, volumes::Volume},
    world::World,
};
use crate::{
    cluster::Snapshot,
    findings::Outcome,
    knowledge::{Context, drain},
    model::{Budgets, Fact, Node, Object, Pod, Target, names_of, namespaces_of},
};

pub struct Survey {
    pub world: World,
    /// In the world's order.
    pub pods: Vec<Rc<Pod>>,
    /// They are on their way out, and so take no part.
    pub terminating: Vec<Rc<Pod>>,
    pub replacements: Replacements,
    pub budgets: Budgets,
    /// What is to be said of the budgets that hold a Pod before anything has moved.
    pub held: Outcome,
}

/// The nodes that each of them drains.
fn drained<'a>(rolls: &[&Roll<'a>]) -> Vec<BTreeSet<&'a str>> {
    let nodes = |roll: &&Roll<'a>| roll.nodes.iter().flatten().copied().collect();
    rolls.iter().map(nodes).collect()
}

fn is_leaving(rolls: &[&Roll], drained: &[BTreeSet<&str>], pod: &Pod) -> bool {
    let mut all = rolls.iter().zip(drained);
    all.any(|(roll, nodes)| nodes.contains(pod.node()) && roll.flags.removes(pod))
}

/// None if something is unreadable. The replacements of the Pods that `rolls` remove get dry runs.
/// So do those of `costed`, but what cannot be tried of them is no gap.
pub async fn survey(
    context: Context<'_>,
    nodes: &[Rc<Node>],
    [rolls, costed]: [&[&Roll<'_>]; 2],
    outcome: &mut Outcome,
) -> Option<Survey> {
    let (snapshot, drained) = (context.snapshot, drained(rolls));
    let is_for_plans = rolls.iter().all(|it| it.plan.is_some());
    let all = outcome.require(snapshot, "the Pods", snapshot.all_pods().await)?;
    let mut known = names_of(nodes);
    known.insert("");
    let has_ended = |pod: &&Rc<Pod>| pod.is_finished() && !pod.is_of_a_stateful_set();
    let ended: Vec<_> = all.iter().filter(has_ended).cloned().collect();
    let is_terminating = |pod: &Rc<Pod>| pod.metadata.deletion_timestamp.is_some();
    let mut pods = all.clone();
    pods.retain(|pod| survey::takes_part(pod) && known.contains(pod.node()));
    let names = namespaces_of(&pods);
    let budgets = snapshot.budgets(&names).await;
    let budgets = outcome.require(snapshot, "the PodDisruptionBudgets", budgets)?;
    let leaving: Vec<_> = pods
        .iter()
        .map(Rc::as_ref)
        .filter(|pod| is_leaving(rolls, &drained, pod))
        .collect();
    let guarded: Vec<_> = leaving
        .iter()
        .copied()
        .filter(|pod| !budgets.covering(pod).is_empty())
        .collect();

    let (mut of_replacements, mut of_budgets) = (Outcome::default(), Outcome::default());
    let tried = if is_for_plans { &guarded } else { &leaving };
    let has_claims = pods.iter().any(|pod| !pod.spec.claims.is_empty());
    let volumes = async {
        match has_claims {
            true => {
                snapshot
                    .all::<Volume>(Target::of::<PersistentVolume>())
                    .await
            }
            false => Fact::Absent,
        }
    };
    let ((namespaces, volumes), mut replacements, (unplayed, held)) = join3(
        join(snapshot.namespaces(&names), volumes),
        replacements::try_all(
            context.first_sender(),
            tried.iter().copied(),
            &mut of_replacements,
        ),
        unplayed(snapshot, &guarded, &budgets, &mut of_budgets),
    )
    .await;
    outcome.extend([of_replacements, of_budgets]);
    let of_costed = self::drained(costed);
    let untried = pods
        .iter()
        .map(Rc::as_ref)
        .filter(|pod| is_leaving(costed, &of_costed, pod) && replacements.of(pod).is_none());
    let more =
        replacements::try_all(context.first_sender(), untried, &mut Outcome::default()).await;
    replacements.0.extend(more.0);
    let namespaces = outcome.require(snapshot, "the Namespaces' labels", namespaces)?;
    let volumes = outcome
        .require(snapshot, "the PersistentVolumes", volumes)
        .unwrap_or_default();
    let unmade = survey::unmade(&all, &replacements).into_iter();
    pods.extend(unmade.filter(|pod| survey::takes_part(pod)));
    let movable = |pod: &Rc<Pod>| drain::Flags::kubespray().removes(pod);
    let mut world = survey::world(&Stored {
        nodes,
        pods: &Vec::from_iter(pods.iter().map(Rc::as_ref)),
        ended: &Vec::from_iter(ended.iter().map(Rc::as_ref)),
        movable: &Vec::from_iter(pods.iter().map(movable)),
        budgets: &budgets,
        namespaces: &namespaces,
        volumes: &volumes.iter().collect(),
        replacements: &replacements,
        unplayed: &unplayed,
    });
    world.scored_as = profile::scored_as(context, nodes, &pods, outcome).await;
    Some(Survey {
        world,
        pods,
        terminating: Vec::from_iter(all.into_iter().filter(is_terminating)),
        replacements,
        budgets,
        held,
    })
}

/// False for Plans whose drains go one by one and meet no budget. It goes by the reads that the
/// drains make anyway, which for a few nodes are not of all Pods.
pub async fn may_go_wrong(snapshot: &Snapshot<'_>, rolls: &[&Roll<'_>]) -> bool {
    if rolls.is_empty() || rolls.iter().any(|it| it.plan.is_none() || it.overlaps()) {
        return !rolls.is_empty();
    }
    let drained = drained(rolls);
    let nodes = drained.iter().flatten().copied().collect();
    let Fact::Found(mut pods) = snapshot.pods_on(&nodes).await else {
        return true;
    };
    pods.retain(|pod| is_leaving(rolls, &drained, pod));
    let namespaces = pods.iter().map(|pod| pod.metadata.namespace.as_str());
    let budgets = snapshot.budgets(&namespaces.collect()).await;
    budgets
        .found()
        .is_none_or(|all| pods.iter().any(|pod| !all.covering(pod).is_empty()))
}

/// The budgets that hold a Pod already, and those that an operator works.
async fn unplayed(
    snapshot: &Snapshot<'_>,
    guarded: &[&Pod],
    budgets: &Budgets,
    outcome: &mut Outcome,
) -> (BTreeMap<Object, Option<String>>, Outcome) {
    let (mut unplayed, mut held) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for &pod in guarded {
        for budget in budgets.covering(pod) {
            if budgets.hold(pod).is_some() {
                unplayed.insert(budget.object(), None);
                held.entry(budget.object()).or_default().push(pod);
            } else if let Some(doubt) = drain::operators_way(budget, pod) {
                unplayed.entry(budget.object()).or_insert(Some(doubt));
            }
        }
    }
    let mut findings = Outcome::default();
    for pods in held.into_values() {
        findings.extend(drain::explain_stored_hold(snapshot, &pods, budgets, outcome).await);
    }
    (unplayed, findings)
}

/// By the marks of the Cluster Autoscaler, which may run outside the cluster, and of Karpenter.
pub async fn has_autoscaler(
    snapshot: &Snapshot<'_>,
    nodes: &[Rc<Node>],
    pods: &[Rc<Pod>],
    outcome: &mut Outcome,
) -> bool {
    let is_one = |pod: &Rc<Pod>| {
        ["cluster-autoscaler", "karpenter"]
            .iter()
            .any(|name| pod.metadata.name.contains(name))
    };
    let is_made_by_one =
        |node: &Rc<Node>| node.metadata.labels.contains_key("karpenter.sh/nodepool");
    let status = Target::system::<ConfigMap>().named("cluster-autoscaler-status");
    pods.iter().any(is_one)
        || nodes.iter().any(is_made_by_one)
        || outcome
            .require(
                snapshot,
                "the autoscaler's status",
                snapshot.metadata(&status).await,
            )
            .is_some()
}
