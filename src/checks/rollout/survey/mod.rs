//! Makes the simulation's world of the stored objects. No I/O.

mod rules;
pub mod volumes;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use kube::core::SelectorExt;

use self::{rules::Rules, volumes::Volumes};
use super::{
    replacements::{self, Replacements},
    world::{self, BudgetId, PodId, Traits, World},
};
use crate::{
    model::{
        budget::{Budget, Budgets},
        matching::Namespaces,
        objects::{Labels, Node, Pod},
        pod_spec::PodSpec,
    },
    report::{Object, text::excerpt},
};

pub struct Stored<'a> {
    pub nodes: &'a [Rc<Node>],
    /// Those that [take part](takes_part), in the world's order.
    pub pods: &'a [&'a Pod],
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

pub fn world(stored: &Stored) -> World {
    let index = Index::of(stored.pods);
    let mut rules = Rules::new(stored, &index);
    let homes: HashMap<_, _> = stored
        .nodes
        .iter()
        .enumerate()
        .map(|(id, it)| (it.metadata.name.as_str(), id))
        .collect();
    let (shared, follows) = (stored.volumes.shared(stored.pods), in_order(stored));
    let pod = |id: PodId| {
        let pod = stored.pods[id];
        let replacement = stored.replacements.of(pod);
        let spec = replacement.and_then(|it| it.admitted.as_ref());
        let owner = pod.metadata.controller();
        let is_seen_again = stored.movable[id] || pod.node().is_empty();
        let is_refused = replacement.is_some_and(|it| it.refusal.is_some());
        world::Pod {
            object: pod.object(),
            controller: replacements::controller(pod),
            home: homes.get(pod.node()).copied(),
            class: 0,
            doubt: replacement
                .and_then(|it| it.doubt.clone())
                .or_else(|| doubt(pod, spec.unwrap_or(&pod.spec), shared.contains(&id))),
            is_fleeting: owner.is_some_and(|it| it.kind == "Job"),
            is_mirror: pod.is_mirror(),
            grace_period: pod.grace_period(),
            start_up: pod.start_up(),
            traits: Traits {
                footprint: rules.footprint(id, &pod.spec),
                needs: is_seen_again.then(|| rules.needs(id, spec)),
                is_replaced: is_seen_again && owner.is_some() && !is_refused,
                is_sick: !pod.is_healthy() && !pod.node().is_empty(),
                budget: None,
                selected_by: vec![],
                follows: follows.get(&id).copied(),
            },
        }
    };
    let mut pods: Vec<_> = (0..stored.pods.len()).map(pod).collect();
    let mut world = rules.into_world();
    for (id, term) in world.terms.iter().enumerate() {
        term.selected
            .iter()
            .for_each(|pod| pods[*pod].traits.selected_by.push(id));
    }
    for stored_budget in index
        .0
        .keys()
        .flat_map(|namespace| stored.budgets.within(namespace))
    {
        let budget = budget(
            stored,
            stored_budget,
            world.budgets.len(),
            &index,
            &mut pods,
        );
        world.budgets.push(budget);
    }
    let mut known = HashMap::new();
    let class = |traits| {
        let next = known.len();
        *known.entry(traits).or_insert(next)
    };
    let classes: Vec<_> = pods.iter().map(|pod| &pod.traits).map(class).collect();
    pods.iter_mut()
        .zip(classes)
        .for_each(|(pod, class)| pod.class = class);
    World { pods, ..world }
}

fn doubt(pod: &Pod, spec: &PodSpec, shares_a_volume: bool) -> Option<String> {
    let owner = pod.metadata.controller()?;
    Some(if !replacements::is_built_in(owner) {
        format!(
            "a {} decides when and where its Pods come back",
            excerpt(&owner.kind)
        )
    } else if let Some(scheduler) = &spec.scheduler {
        format!(
            "its Pods are placed by the scheduler {}",
            excerpt(scheduler)
        )
    } else if spec.is_gated {
        "its Pods wait at a scheduling gate".into()
    } else if spec.has_device_claims {
        "its Pods claim devices".into()
    } else if owner.kind == "Job" {
        "its Pods are a Job's, which may end, or fail for the eviction".into()
    } else {
        shares_a_volume
            .then_some("its Pods share a volume that only one node can mount")?
            .into()
    })
}

/// Each Pod of a StatefulSet that starts them in order, with the one before it.
fn in_order(stored: &Stored) -> HashMap<PodId, PodId> {
    let place = |(id, pod): (PodId, &&Pod)| {
        stored.replacements.of(pod).filter(|it| it.is_ordered)?;
        let ordinal: u32 = pod.metadata.name.rsplit_once('-')?.1.parse().ok()?;
        Some((replacements::controller(pod)?, ordinal, id))
    };
    let places = Vec::from_iter(BTreeSet::from_iter(
        stored.pods.iter().enumerate().filter_map(place),
    ));
    let neighbours = places.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    neighbours.map(|pair| (pair[1].2, pair[0].2)).collect()
}

fn budget(
    stored: &Stored,
    budget: &Budget,
    id: BudgetId,
    index: &Index,
    pods: &mut [world::Pod],
) -> world::Budget {
    let selects = |labels: &Labels| budget.selector().is_some_and(|it| it.matches(labels));
    let own: Vec<_> = index.select(&budget.metadata.namespace, selects).collect();
    own.iter()
        .for_each(|pod| pods[*pod].traits.budget = Some(id));
    let own_pods = || own.iter().map(|pod| &pods[*pod]);
    let (status, pending) = (
        &budget.status,
        own_pods().filter(|pod| pod.home.is_none()).count(),
    );
    let controllers: BTreeSet<_> = own_pods().map(|pod| &pod.controller).collect();
    // A controller's replicas are counted only while one of them exists.
    let may_shrink = !budget.has_whole_min_available()
        && controllers.len() > 1
        && own_pods().any(|pod| !pod.traits.is_replaced);
    let slack = status
        .expected_pods
        .max(own.len())
        .saturating_sub(status.current_healthy + pending);
    let may_be_admitted_later = own.iter().any(|pod| {
        let overdraft = stored
            .replacements
            .of(stored.pods[*pod])
            .map_or(0, |it| it.overdraft);
        let mut neighbours = index.select(&budget.metadata.namespace, |_| true);
        overdraft > 0
            && (overdraft < status.disruptions_allowed + slack
                || neighbours.any(|it| pods[it].controller != pods[*pod].controller))
    });
    let doubt = if may_be_admitted_later {
        Some("its quota is overdrawn, and has room again when enough Pods are gone")
    } else {
        may_shrink.then_some(
            "it counts the Pods of several controllers, and forgets those that have none left",
        )
    };
    let unplayed = stored.unplayed.get(&budget.object());
    world::Budget {
        object: budget.object(),
        spare: unplayed
            .is_none()
            .then_some(status.disruptions_allowed as isize),
        slack: slack as isize,
        doubt: unplayed.cloned().unwrap_or(doubt.map(str::to_owned)),
        is_managed: budget.metadata.controller().is_some(),
        pods: own,
    }
}
