//! Nodes that must not go in one batch, because they hold all there is of something.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use super::{
    Roll,
    forecast::Order,
    reads::Survey,
    scheduler::Filter,
    state::State,
    world::{NodeId, PodId},
};
use crate::{
    cluster::Snapshot,
    findings::{Code, Finding, Grounds::Doubtful, Outcome},
    knowledge::drain,
    model::{Budgets, Known, Object, Outlook::Permanent, Pod, SYSTEM},
    text::some_of,
};

const CURE: &str = "Put those nodes into different batches, for example with a lower serial";

/// All there is of something: the node of each piece, and the nodes that it could move to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Group(Vec<(NodeId, Vec<NodeId>)>);

/// The number of each drained node's batch.
pub fn numbered(batches: &[Vec<NodeId>]) -> HashMap<NodeId, usize> {
    let all = batches.iter().enumerate();
    all.flat_map(|(number, batch)| batch.iter().map(move |it| (*it, number)))
        .collect()
}

impl Group {
    fn of(start: &State, pods: impl Iterator<Item = PodId>) -> Self {
        let piece = |pod| {
            let filter = Filter::new(start, pod);
            let takers = (filter.iter())
                .flat_map(|it| it.candidates().iter().filter(move |node| it.takes(**node)));
            Some((start.node(pod)?, takers.copied().collect()))
        };
        Self(pods.filter_map(piece).collect())
    }

    /// The batch that finds every piece on its nodes, whatever the scheduler chooses.
    pub fn lost_in(&self, numbers: &HashMap<NodeId, usize>) -> Option<usize> {
        let last = self.0.iter().filter_map(|it| numbers.get(&it.0)).max()?;
        let ends_there = |(home, takers): &(NodeId, Vec<NodeId>)| {
            let own = numbers.get(home);
            let others = takers.iter().map(|it| numbers.get(it));
            let mut others = others.filter(|it| *it != own).peekable();
            let moves = own.is_some() && others.peek().is_some();
            own == Some(last) || (moves && others.all(|it| it == Some(last)))
        };
        self.0.iter().all(ends_there).then_some(*last)
    }
}

/// How one batch comes to hold all of a group.
enum Meeting {
    AtTheStart,
    /// In the batch of these nodes.
    AfterMoves(String),
    /// A Plan's controller may take their nodes together.
    ByChance,
}

struct Batches<'a> {
    survey: &'a Survey,
    roll: &'a Roll<'a>,
    order: &'a Order,
    start: State<'a>,
    all: Vec<Vec<NodeId>>,
    numbers: HashMap<NodeId, usize>,
    /// The drained nodes.
    ids: HashMap<&'a str, NodeId>,
    apart: BTreeSet<Group>,
}

impl Batches<'_> {
    /// Notes that these belong in different batches, and gives how one batch gets them all.
    /// `moving` are their Pods, if those are made again elsewhere.
    fn join(&mut self, nodes: &BTreeSet<&str>, moving: &[&Pod]) -> Option<Meeting> {
        let ids = nodes
            .iter()
            .map(|name| Some((*self.ids.get(name)?, vec![])));
        let mut group = Group(ids.collect::<Option<_>>()?);
        // No serial helps against a single node.
        if nodes.len() < 2 {
            return (self.order.is_fixed && nodes.len() == 1).then_some(Meeting::AtTheStart);
        }
        if !self.order.is_fixed && self.all.len() > 1 {
            return (nodes.len() <= self.order.widest()).then_some(Meeting::ByChance);
        }
        let at_the_start = group.lost_in(&self.numbers).map(|_| Meeting::AtTheStart);
        if !moving.is_empty() {
            let all = &self.survey.pods;
            let id = |pod: &&Pod| all.iter().position(|it| std::ptr::eq(&**it, *pod));
            group = Group::of(&self.start, moving.iter().filter_map(id));
        }
        let after_moves = group.lost_in(&self.numbers).map(|number| {
            let names = self.all[number].iter();
            let names = names.map(|it| &self.survey.world.nodes[*it].name);
            Meeting::AfterMoves(some_of(names, 4))
        });
        self.apart.insert(group);
        at_the_start.or(after_moves)
    }

    /// Fits a finding about `what`, on so many `nodes`, to the meeting and to a Plan.
    fn tell(&self, mut finding: Finding, meeting: &Meeting, what: &str, nodes: usize) -> Finding {
        finding.part = None;
        match meeting {
            Meeting::AtTheStart => {}
            Meeting::AfterMoves(batch) => {
                finding.message = format!("Draining {batch} may remove every ready Pod of {what}.");
                finding = finding
                    .seen("Those that are evicted earlier have no other node to move to.")
                    .remedy("Leave them another node to move to, for example with a lower serial, or give them a PodDisruptionBudget.");
                finding.demote(Doubtful, "it depends on where the Pods are by then");
            }
            Meeting::ByChance => {
                finding.demote(
                    Doubtful,
                    "it depends on the order in which the controller takes the nodes",
                );
            }
        }
        let Some(plan) = &self.roll.plan else {
            return finding;
        };
        let widest = self.order.widest();
        finding
            .seen(format!("{plan} drains up to {widest} nodes at once."))
            .remedy(format!("Lower the Plan's concurrency to {}.", nodes - 1))
    }
}

/// Gives the groups to keep apart, and reports the batches that do not.
pub async fn foresee(
    snapshot: &Snapshot<'_>,
    survey: &Survey,
    roll: &Roll<'_>,
    order: &Order,
    outcome: &mut Outcome,
) -> BTreeSet<Group> {
    let (nodes, all) = (&survey.world.nodes, order.batches());
    let ids = all.iter().flatten().map(|id| (&*nodes[*id].name, *id));
    let mut batches = Batches {
        survey,
        roll,
        order,
        start: State::new(&survey.world),
        numbers: numbered(&all),
        ids: ids.collect(),
        all,
        apart: BTreeSet::new(),
    };
    let all = || survey.pods.iter().map(Rc::as_ref).zip(&order.removes);
    let is_exposed = |pods: &[&Pod]| !(roll.flags.evict && is_guarded(pods, &survey.budgets));

    let (dns, are_removed): (Vec<_>, Vec<bool>) = all().filter(|it| serves_names(it.0)).unzip();
    let can_move = nodes.len() > 1 && !are_removed.contains(&false);
    // In a small stock cluster, a replica that leaves the control plane always joins the other.
    let mut first = order.control_plane.iter().flatten();
    let is_stock = first.any(|id| dns.iter().any(|pod| pod.node() == nodes[*id].name));
    let moving = if is_stock { &[][..] } else { &dns[..] };
    if can_move
        && is_exposed(&dns)
        && let Some(meeting) = batches.join(&homes(&dns), moving)
    {
        let finding = batches.tell(no_dns(&dns), &meeting, "CoreDNS", homes(&dns).len());
        outcome.absorb(finding);
    }
    // From here on, the drain check tells of a single node.
    if order.workers.iter().flatten().count() > 1 {
        let leaving =
            all().filter(|(pod, removed)| **removed && batches.ids.contains_key(pod.node()));
        let leaving = Vec::from_iter(leaving.map(|it| it.0));
        if let Some(manager) = leaving.iter().find(|it| drain::is_instance_manager(it)) {
            let storage = drain::storage(snapshot, manager, outcome).await;
            let mut volumes = storage.homes();
            volumes.retain(|_, homes| homes.len() > 1 && batches.join(homes, &[]).is_some());
            if let Some((name, homes)) = volumes.iter().min_by_key(|it| it.1.len()) {
                let finding = no_replica(&manager.metadata.namespace, name, homes, roll)
                    .affecting(volumes.keys().map(|it| it.to_string()));
                let finding = batches.tell(finding, &Meeting::AtTheStart, name, homes.len());
                outcome.absorb(finding);
            }
        }
        let webhooks = outcome.require_webhooks(snapshot).await;
        for loss in drain::lost_webhooks(snapshot, &webhooks, &[leaving], outcome).await {
            let homes = homes(&loss.pods);
            if homes.len() > 1
                && is_exposed(&loss.pods)
                && let Some(meeting) = batches.join(&homes, &loss.pods)
            {
                // By the time of the workers, kubeadm's own writes are done.
                let said = drain::explain_loss(snapshot, &loss, &[], &Known::default()).await;
                let what = format!("webhook {}, which fails closed", loss.webhook.name);
                let told = |it| batches.tell(it, &meeting, &what, homes.len());
                outcome.absorb(said.map(|it| told(it.remedy(cure_for_pods())).routine_if(false)));
            }
        }
    }
    batches.apart
}

fn homes<'a>(pods: &[&'a Pod]) -> BTreeSet<&'a str> {
    pods.iter().map(|pod| pod.node()).collect()
}

/// Whether a budget keeps one of them until another has a replacement.
fn is_guarded(pods: &[&Pod], budgets: &Budgets) -> bool {
    let mut covering = pods.iter().flat_map(|pod| budgets.covering(pod));
    covering.any(|budget| {
        let covered = pods.iter().filter(|pod| budget.covers(pod));
        covered.count() > budget.status.disruptions_allowed
    })
}

/// By the label that the Service of the cluster's DNS selects.
fn serves_names(pod: &Pod) -> bool {
    pod.metadata.namespace == SYSTEM && pod.has_label("k8s-app", "kube-dns") && pod.is_healthy()
}

fn cure_for_pods() -> String {
    format!("{CURE}, or give the Pods a PodDisruptionBudget.")
}

fn no_dns(pods: &[&Pod]) -> Finding {
    let nodes = homes(pods);
    let message = format!(
        "Draining {} removes every ready Pod of CoreDNS, so no name resolves until a replacement is ready.",
        some_of(&nodes, 4)
    );
    // kubeadm and K3s start all of them on the first node.
    let is_stock = nodes.len() == 1;
    Finding::note(Code::RolloutAtRisk, Permanent, message)
        .seen("No PodDisruptionBudget keeps one of them running.")
        .remedy(match is_stock {
            true => "If a gap of some seconds matters, run a replica on another node first.".into(),
            false => cure_for_pods(),
        })
        .about(Object::within("Service", SYSTEM, "kube-dns"))
        .affecting(pods.iter().map(|pod| pod.id()))
        .routine_if(is_stock)
}

fn no_replica(namespace: &str, volume: &str, homes: &BTreeSet<&str>, roll: &Roll) -> Finding {
    let harm = match roll.flags.evict {
        true => "hang",
        false => "take a volume down",
    };
    let message = format!(
        "The batch with {} may {harm}: it holds every healthy replica of the Longhorn volume {volume}.",
        some_of(homes, 4)
    );
    Finding::risk(Code::RolloutAtRisk, Permanent, message)
        .seen("According to its source code, Longhorn lets a replica go only if another is on a node that is not cordoned.")
        .remedy(format!("{CURE}, or give the volume a replica on another node."))
        .about(Object::within("Volume", namespace, volume))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn pods_meet_in_a_batch_if_they_have_nowhere_else_to_go() {
        let tolerant = "tolerations: [{operator: Exists}]";
        for (homes, spec, serial, expected) in [
            ("a b", "{}", 2, Some(0)),
            ("a c", "{}", 2, Some(1)),
            ("a d", "{}", 3, Some(1)),
            ("a c", "{}", 1, None),
            ("a c", tolerant, 2, None),
            ("a e", "{}", 2, None),
        ] {
            let scene = Scene::on(&["a", "b", "c", "d", "e"].map(node))
                .node("e", "spec: {taints: [{key: own, effect: NoSchedule}]}");
            let world = scene.app("hook", homes, spec).world();
            let batches = Vec::from_iter([0, 1, 2, 3].chunks(serial).map(<[_]>::to_vec));
            let lost = Group::of(&State::new(&world), 0..2).lost_in(&numbered(&batches));
            assert_eq!(lost, expected, "{homes} {spec} {serial}");
        }
    }
}
