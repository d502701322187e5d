//! The workloads that some play leaves with no ready Pod.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{ENOUGH_PLAYS, chance::Chance};
use crate::{
    findings::cost::{Outage, Reason, Until},
    knowledge::rollout::{
        forecast::Order,
        outages::numbered,
        play::Moment,
        state::State,
        timing::{self, Timing},
        world::{Pod, PodId, WorkloadId, World},
    },
};

/// For a controller to make a Pod, the scheduler to place it, and its Service to learn of it.
const TURNOVER: f64 = 1.0;

/// How one workload fared in one play.
#[derive(Clone, Copy)]
struct Sighting {
    /// The first that took it down, counted from 0.
    batch: usize,
    /// That batch evicted all its Pods.
    was_at_once: bool,
    times: usize,
    until: Until,
}

impl Sighting {
    fn at(batch: usize) -> Self {
        Self {
            batch,
            was_at_once: true,
            times: 1,
            until: Until::Replaced,
        }
    }
}

#[derive(Default)]
pub struct Sightings(BTreeMap<WorkloadId, Vec<Sighting>>);

#[derive(Clone, Copy, Default)]
struct Count {
    at_the_start: usize,
    ready: usize,
    /// A batch, and how many of its ready Pods that has evicted.
    evicted: (usize, usize),
    /// The batch that took it down, while it is.
    down_since: Option<usize>,
    /// A Pod went that its budget would have kept.
    is_made_up: bool,
}

impl Sightings {
    pub fn note(&mut self, before: &State, journal: &[Moment]) {
        let pods = &before.world.pods;
        let is_ready = |id: PodId| before.node(id).is_some() && !pods[id].traits.is_sick;
        let mut ready = Vec::from_iter((0..pods.len()).map(is_ready));
        let mut counts = vec![Count::default(); before.world.workloads.len()];
        for (pod, _) in pods.iter().zip(&ready).filter(|it| *it.1) {
            counts[pod.workload].at_the_start += 1;
            counts[pod.workload].ready += 1;
        }
        // The batch in which each first got a place since it was last ready.
        let (mut batch, mut placed_in) = (0, vec![None; pods.len()]);
        let mut seen = BTreeMap::<_, Sighting>::new();
        for moment in journal {
            match *moment {
                Moment::Uncordoned => batch += 1,
                Moment::Placed(pod) => placed_in[pod] = placed_in[pod].or(Some(batch)),
                Moment::Evicted { pod, is_made_up } if ready[pod] => {
                    let (workload, count) = (pods[pod].workload, &mut counts[pods[pod].workload]);
                    let earlier = Some(count.evicted).filter(|it| it.0 == batch);
                    count.evicted = (batch, earlier.map_or(0, |it| it.1) + 1);
                    // However the budget of a lone Pod is loosened, that Pod has to go.
                    count.is_made_up |= is_made_up && count.at_the_start > 1;
                    (ready[pod], count.ready) = (false, count.ready - 1);
                    if count.ready == 0 && count.at_the_start > 0 && !count.is_made_up {
                        count.down_since = Some(batch);
                        let first = Sighting {
                            was_at_once: count.evicted.1 >= count.at_the_start,
                            times: 0,
                            ..Sighting::at(batch)
                        };
                        seen.entry(workload).or_insert(first).times += 1;
                    } else if is_a_run(&pods[pod]) && !count.is_made_up {
                        seen.entry(workload).or_insert(Sighting::at(batch));
                    }
                }
                Moment::Ready(pod) if !pods[pod].traits.is_sick => {
                    let (workload, count) = (pods[pod].workload, &mut counts[pods[pod].workload]);
                    (ready[pod], count.ready) = (true, count.ready + 1);
                    let (since, placed) = (count.down_since.take(), placed_in[pod].take());
                    if since.is_some() && placed > since {
                        seen.entry(workload)
                            .and_modify(|it| it.until = Until::Uncordoned);
                    }
                }
                _ => {}
            }
        }
        for (workload, mut sighting) in seen {
            if counts[workload].down_since.is_some() {
                sighting.until = Until::Mended;
            }
            self.0.entry(workload).or_default().push(sighting);
        }
    }

    /// What is certain comes first, and then what lasts longest. `by_chance` are those that the
    /// plays may have missed.
    pub fn outages(
        &self,
        world: &World,
        order: &Order,
        timing: &Timing,
        plays: usize,
        by_chance: BTreeMap<WorkloadId, Chance>,
    ) -> Vec<Outage> {
        let batches = order.batches();
        let numbers = numbered(&batches);
        let outage = |workload: WorkloadId, all: &[Sighting], is_always: bool| {
            let (first, serving) = (all[0], world.serving(workload));
            let homes = BTreeSet::from_iter(serving.iter().map(|it| it.1));
            let starts_there = |home| numbers.get(home) == Some(&first.batch);
            let is_by_order = by_chance.get(&workload).is_some_and(|it| it.is_by_order);
            let any = |is: fn(&Pod) -> bool| serving.iter().any(|it| is(&world.pods[it.0]));
            let until = median(all.iter().map(|it| it.until)).unwrap_or(first.until);
            let reason = match homes.iter().all(starts_there) {
                _ if any(is_a_run) => Reason::Interrupted,
                _ if serving.len() == 1 => Reason::OneReplica,
                true if homes.len() == 1 => Reason::OneNode,
                _ if !first.was_at_once => Reason::NotBackInTime,
                true => Reason::OneBatch,
                false if is_by_order && homes.len() > 1 => Reason::OneBatch,
                false => Reason::Gathered,
            };
            let needs_no_move = homes.iter().all(starts_there) && order.is_fixed;
            let is_plain = needs_no_move || reason <= Reason::OneNode;
            Outage {
                workload: world.workloads[workload].object.clone(),
                reason,
                certain: is_always && (is_plain || plays >= ENOUGH_PLAYS),
                batch: batches.len().min(first.batch + 1),
                times: median(all.iter().map(|it| it.times)).unwrap_or(1),
                until: match any(|it| is_a_run(it) || it.controller.is_none()) {
                    true => until.max(Until::Retried),
                    false => until,
                },
                likely_seconds: gap(world, timing, workload),
            }
        };
        let played = (self.0.iter()).map(|(it, all)| outage(*it, all, all.len() == plays));
        let unseen = by_chance.iter().filter(|it| !self.0.contains_key(it.0));
        let unseen = unseen.map(|(it, chance)| outage(*it, &[Sighting::at(chance.batch)], false));
        let mut all = Vec::from_iter(played.chain(unseen));
        all.sort_by_key(|it| Reverse((it.certain, it.until, it.likely_seconds * it.times as u64)));
        all
    }
}

/// A Job's or a workflow's. Its work is lost with it, whatever the other Pods do.
fn is_a_run(pod: &Pod) -> bool {
    pod.is_fleeting && pod.controller.is_some()
}

fn median<T: Ord + Copy>(all: impl Iterator<Item = T>) -> Option<T> {
    let mut all = Vec::from_iter(all);
    all.sort();
    all.get(all.len() / 2).copied()
}

/// From an eviction until the replacement is ready, if it finds a place at once.
fn gap(world: &World, timing: &Timing, workload: WorkloadId) -> u64 {
    let workload = &world.workloads[workload];
    let pods = workload.pods.iter().map(|it| &world.pods[*it]);
    let in_the_way = pods.filter(|it| it.is_in_the_way);
    let stops = in_the_way.map(|it| timing::ordinary_stop(it, workload).min(timing.grace(it)));
    (TURNOVER + stops.fold(0.0, f64::max) + workload.start_up).round() as u64
}
