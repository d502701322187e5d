//! Makes the simulation's world of the stored objects. No I/O.

mod budgets;
mod doubts;
mod limits;
mod margin;
mod pending;
mod rules;
mod unmade;
pub mod volumes;
mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

pub use self::unmade::unmade;
use self::{rules::Rules, volumes::Volumes};
use super::{
    replacements::{self, Replacements},
    world::{self, NodeId, PodId, Traits, World},
};
use crate::model::{Budgets, Labels, Namespaces, Node, Object, Pod};

pub struct Stored<'a> {
    pub nodes: &'a [Rc<Node>],
    /// Those that [take part](takes_part), in the world's order.
    pub pods: &'a [&'a Pod],
    /// Finished Pods that nothing starts again. A budget may still count them.
    pub ended: &'a [&'a Pod],
    /// By Pod: whether some drain would remove it, wherever it is.
    pub movable: &'a [bool],
    pub budgets: &'a Budgets,
    pub namespaces: &'a Namespaces,
    pub volumes: &'a Volumes,
    pub replacements: &'a Replacements,
    /// The budgets that are not to be played, each perhaps with a doubt to be told.
    pub unplayed: &'a BTreeMap<Object, Option<String>>,
}

/// Whether it holds room on a node for good, or is waiting for the default scheduler to give it some.
pub fn takes_part(pod: &Pod) -> bool {
    let is_queued = pod.spec.scheduler.is_none() && !pod.spec.is_gated;
    !pod.is_finished()
        && pod.metadata.deletion_timestamp.is_none()
        && (is_queued || !pod.node().is_empty())
}

/// Pods by namespace and labels, so that a selector is matched once for all replicas.
struct Index<'a>(BTreeMap<&'a str, BTreeMap<&'a Labels, Vec<PodId>>>);

impl<'a> Index<'a> {
    fn of(pods: &[&'a Pod]) -> Self {
        let mut index = Self(BTreeMap::new());
        for (id, Pod { metadata, .. }) in pods.iter().enumerate() {
            let alike = index
                .0
                .entry(&metadata.namespace)
                .or_default()
                .entry(&metadata.labels);
            alike.or_default().push(id);
        }
        index
    }

    fn select(
        &self,
        namespace: &str,
        selects: impl Fn(&Labels) -> bool,
    ) -> impl Iterator<Item = PodId> {
        let alike = self.0.get(namespace).into_iter().flatten();
        alike
            .filter(move |(labels, _)| selects(labels))
            .flat_map(|(_, pods)| pods.iter().copied())
    }
}

pub fn node_ids(nodes: &[Rc<Node>]) -> HashMap<&str, NodeId> {
    nodes.iter().map(|it| it.name()).zip(0..).collect()
}

pub fn world(stored: &Stored) -> World {
    let index = Index::of(stored.pods);
    let mut rules = Rules::new(stored, &index);
    let homes = node_ids(stored.nodes);
    let (shared, (follows, gaps)) = (stored.volumes.shared(stored.pods), in_order(stored));
    let pod = |id: PodId| {
        let pod = stored.pods[id];
        let replacement = stored.replacements.of(pod);
        let spec = replacement.and_then(|it| it.admitted.as_ref());
        let is_owned = pod.metadata.maker().is_some();
        let home = homes.get(pod.node()).copied();
        let is_seen_again = stored.movable[id] || pod.node().is_empty();
        let is_refused = replacement.is_some_and(|it| it.refusal.is_some());
        world::Pod {
            object: pod.object(),
            controller: replacements::controller(pod),
            workload: 0,
            home,
            awaited: None,
            tastes: None,
            class: 0,
            doubt: (replacement.and_then(|it| it.doubt_about(pod)))
                .or_else(|| gaps.get(&replacements::controller(pod)?).cloned())
                .or_else(|| {
                    doubts::about(
                        pod,
                        spec.unwrap_or(&pod.spec),
                        home.map(|it| &*stored.nodes[it]),
                        shared.contains(&id),
                    )
                }),
            is_fleeting: pod.spec.may_end,
            is_mirror: pod.is_mirror(),
            is_in_the_way: pod.is_of_a_stateful_set()
                || replacement.is_some_and(|it| it.meets_a_full_quota),
            grace_period: pod.grace_period(),
            sleep_before_stop: pod.spec.sleep_before_stop,
            empty_dirs: pod.spec.empty_dirs.clone(),
            start_up: pod.start_up(),
            min_ready: replacement
                .and_then(|it| it.sequence)
                .map(|it| it.min_ready)
                .unwrap_or_default(),
            traits: Traits {
                footprint: rules.footprint(id, &pod.spec),
                needs: is_seen_again.then(|| rules.needs(id, spec)),
                is_replaced: is_seen_again && is_owned && !is_refused,
                is_sick: !pod.is_healthy(),
                budget: None,
                selected_by: vec![],
                follows: follows.get(&id).copied(),
            },
        }
    };
    let mut pods: Vec<_> = (0..stored.pods.len()).map(pod).collect();
    // Before the tastes add their terms, which would tell Pods of one class apart.
    for (id, term) in rules.terms().iter().enumerate() {
        term.selected
            .iter()
            .for_each(|pod| pods[*pod].traits.selected_by.push(id));
    }
    rules.add_tastes(&mut pods);
    let mut world = rules.into_world();
    world.workloads = workloads::of(stored.pods, &mut pods);
    world.pods = pods;
    world.score_margin = margin::of(stored, &world);
    pending::explain(stored, &mut world);
    let ended = Index::of(stored.ended);
    let namespaces = index.0.keys();
    for budget in namespaces.flat_map(|namespace| stored.budgets.within(namespace)) {
        let id = world.budgets.len();
        let budget = budgets::playable(stored, budget, id, [&index, &ended], &mut world.pods);
        world.budgets.push(budget);
    }
    let mut known = HashMap::new();
    for pod in &mut world.pods {
        let next = known.len();
        pod.class = *known.entry(&pod.traits).or_insert(next);
    }
    world
}

fn ordinal(pod: &Pod) -> Option<u64> {
    pod.metadata.name.rsplit_once('-')?.1.parse().ok()
}

/// Each Pod of a StatefulSet that starts them in order, with the one before it. And the doubt about
/// each such set that lacks a Pod before its last, as when one is stuck on a dead node.
fn in_order(stored: &Stored) -> (HashMap<PodId, PodId>, BTreeMap<Object, String>) {
    let place = |(id, pod): (PodId, &&Pod)| {
        let first = stored.replacements.of(pod)?.sequence?.first;
        Some((replacements::controller(pod)?, first, ordinal(pod)?, id))
    };
    let places = Vec::from_iter(BTreeSet::from_iter(
        stored.pods.iter().enumerate().filter_map(place),
    ));
    let (mut follows, mut gaps) = (HashMap::new(), BTreeMap::new());
    for own in places.chunk_by(|one, next| one.0 == next.0) {
        let (set, first, ..) = &own[0];
        follows.extend(own.windows(2).map(|pair| (pair[1].3, pair[0].3)));
        if let Some((lacking, _)) = (*first..).zip(own).find(|(wanted, it)| it.2 > *wanted) {
            let name = format!("{}-{lacking}", set.name);
            gaps.insert(
                set.clone(),
                format!("its StatefulSet makes no later Pod until {name} is back"),
            );
        }
    }
    (follows, gaps)
}
