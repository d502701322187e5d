//! The outages that the plays may miss, because they need a run of bad luck.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::knowledge::rollout::{
    forecast::Order,
    outages::numbered,
    state::State,
    world::{NodeId, PodId, SetId, WorkloadId, World},
};

/// What is less likely is not told.
const WORTH_TELLING: f64 = 0.01;
/// More Pods come together only if they have no choice, and then every play shows it.
const MOST_PODS: usize = 6;

#[derive(Clone)]
pub struct Chance {
    /// Counted from 0.
    pub batch: usize,
    /// It takes no move, but only an unlucky order of a Plan's nodes.
    pub is_by_order: bool,
}

/// For each of `orders`.
pub fn outages(
    start: &State,
    orders: &[Order],
    are_plays_few: bool,
) -> Vec<BTreeMap<WorkloadId, Chance>> {
    let world = start.world;
    let all = (0..world.workloads.len()).map(|it| (it, world.serving(it)));
    let all = Vec::from_iter(all.filter(|it| it.1.len() > 1));
    let mut rollouts = Vec::from_iter(orders.iter().map(|it| Rollout::new(world, it)));
    let mut found = vec![BTreeMap::new(); orders.len()];
    for (workload, pods) in &all {
        let is_exposed = |order: &Order| {
            pods.iter().all(|it| order.removes[it.0]) && !(order.evicts && is_guarded(world, pods))
        };
        for number in (0..orders.len()).filter(|it| is_exposed(&orders[*it])) {
            let together = taken_together(&rollouts, number, pods);
            let rollout = &mut rollouts[number];
            let may_gather = are_plays_few && rollout.width > 1 && pods.len() <= MOST_PODS;
            if let Some(batch) = together.or_else(|| may_gather.then(|| rollout.gathers(pods))?) {
                let is_by_order = together.is_some();
                found[number].insert(*workload, Chance { batch, is_by_order });
            }
        }
    }
    found
}

/// Whether a budget keeps one of them until another has a replacement.
fn is_guarded(world: &World, pods: &[(PodId, NodeId)]) -> bool {
    let budgets = pods.iter().filter_map(|it| world.pods[it.0].traits.budget);
    BTreeSet::from_iter(budgets.clone()).into_iter().any(|id| {
        let covered = budgets.clone().filter(|it| *it == id).count();
        (world.budgets[id].spare).is_none_or(|spare| covered as isize > spare)
    })
}

/// A Plan takes any of its nodes together, up to its concurrency, and Plans run side by side unless
/// one waits. Gives the batch of the first Pod, if its node is that Plan's.
fn taken_together(all: &[Rollout], number: usize, pods: &[(PodId, NodeId)]) -> Option<usize> {
    let own = &all[number];
    let batch = *own
        .numbers
        .get(&pods[0].1)
        .filter(|_| !own.order.is_fixed)?;
    let mut homes = BTreeSet::from_iter(pods.iter().map(|it| it.1));
    for plan in all.iter().filter(|it| it.order.waits == own.order.waits) {
        let before = homes.len();
        homes.retain(|it| !plan.numbers.contains_key(it));
        if before - homes.len() > plan.width {
            return None;
        }
    }
    homes.is_empty().then_some(batch)
}

struct Rollout<'a> {
    world: &'a World,
    order: &'a Order,
    width: usize,
    batches: usize,
    numbers: HashMap<NodeId, usize>,
    /// How many of the nodes that a Pod selects and tolerates are in each batch, and last in none.
    takers: HashMap<(SetId, SetId), Vec<f64>>,
}

impl<'a> Rollout<'a> {
    fn new(world: &'a World, order: &'a Order) -> Self {
        let batches = order.batches();
        Self {
            world,
            order,
            width: order.widest(),
            batches: batches.len(),
            numbers: numbered(&batches),
            takers: HashMap::new(),
        }
    }

    /// The batch that is likeliest to find them all on its nodes, if any node is as good as another.
    fn gathers(&mut self, pods: &[(PodId, NodeId)]) -> Option<usize> {
        let mut chances = vec![1.0; self.batches];
        for (pod, home) in pods {
            let own = self.whereabouts(*pod, *home)?;
            (chances.iter_mut().zip(own)).for_each(|(all, own)| *all *= own);
        }
        let likeliest = (0..self.batches).max_by(|a, b| chances[*a].total_cmp(&chances[*b]));
        likeliest.filter(|_| chances.iter().sum::<f64>() >= WORTH_TELLING)
    }

    /// For each batch, the chance that it finds this Pod on its nodes.
    fn whereabouts(&mut self, pod: PodId, home: NodeId) -> Option<Vec<f64>> {
        let (first, needs) = (*self.numbers.get(&home)?, self.world.needs(pod)?);
        let count = || {
            let mut takers = vec![0.0; self.batches + 1];
            let sets = &self.world.sets;
            let selected = sets[needs.selected].members.iter();
            for node in selected.filter(|it| sets[needs.tolerated].has[**it]) {
                takers[*self.numbers.get(node).unwrap_or(&self.batches)] += 1.0;
            }
            takers
        };
        let takers = (self.takers.entry((needs.selected, needs.tolerated))).or_insert_with(count);
        let all: f64 = takers.iter().sum();
        let (mut chances, mut of_a_node) = (vec![0.0; self.batches], 0.0);
        for batch in first..self.batches {
            chances[batch] = f64::from(u8::from(batch == first)) + of_a_node * takers[batch];
            of_a_node += chances[batch] / (all - takers[batch]).max(1.0);
        }
        Some(chances)
    }
}
