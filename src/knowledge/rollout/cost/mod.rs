//! What rollouts cost if they finish: their time, and what they take down and lose. No I/O.

mod chance;
mod downtime;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use self::downtime::Sightings;
use super::{
    choice::Guess,
    forecast::{Order, affordable_plays},
    play::{Drained, Moment, OutOfTime, Pace, Player, Style},
    state::State,
    timing::Timing,
    world::{NodeId, PodId, World},
};
use crate::findings::{
    Cost,
    cost::{Batch, Loss, Slowest, WorstCase},
};

/// There is one play at the slowest pace for so many at the ordinary one.
const FOR_A_SLOW_ONE: usize = 10;
/// Fewer plays than this miss what happens by chance, and make nothing certain.
const ENOUGH_PLAYS: usize = 60;

/// What the plays have shown of one rollout.
#[derive(Default)]
struct Tally {
    /// By batch, and summed over the ordinary plays.
    seconds: Vec<f64>,
    /// The batches of the longest play.
    worst: Vec<Drained>,
    down: Sightings,
    evicted: BTreeSet<PodId>,
}

/// One for each of `orders`, which run in turn: each finds the Pods where the last has left them.
/// The Plans and the nodes that hang are left to be filled in.
pub fn of(world: &World, orders: &[Order], deadline: Instant) -> Result<Vec<Cost>, OutOfTime> {
    let start = State::new(world);
    let batches = Vec::from_iter(orders.iter().map(|it| it.batches()));
    let plays = affordable_plays(&start, &batches.concat(), 1);
    let timings = Vec::from_iter(orders.iter().map(|it| Timing::new(world, it)));
    let mut tallies = Vec::from_iter(orders.iter().map(|_| Tally::default()));
    let slow = (0..plays.div_ceil(FOR_A_SLOW_ONE)).map(|it| (it, Pace::Slowest));
    for (number, pace) in (0..plays).map(|it| (it, Pace::Ordinary)).chain(slow) {
        let mut state = start.clone();
        for ((order, timing), tally) in orders.iter().zip(&timings).zip(&mut tallies) {
            let style = Style {
                guess: [Guess::Likeliest, Guess::AnyNode][number % 2],
                pace: Some(pace),
            };
            let before = state.clone();
            let mut player = Player::new(state, timing, style, number, deadline);
            let workers = order.in_play(&order.workers, number, &mut player.rng);
            let play = player.play(&order.drains(&workers, &order.serial))?;
            match pace {
                Pace::Slowest => tally.note_slow(&play.journal),
                _ => tally.note(&before, &play.journal),
            }
            state = player.state;
        }
    }
    let by_chance = chance::outages(&start, orders, plays < ENOUGH_PLAYS);
    let cost = |(number, by_chance): (usize, _)| {
        let (tally, timing, batches) = (&tallies[number], &timings[number], &batches[number]);
        Cost {
            down: (tally.down).outages(world, &orders[number], timing, plays, by_chance),
            empty_dirs: losses(world, &tally.evicted),
            ..tally.times(world, timing, batches, plays)
        }
    };
    Ok(by_chance.into_iter().enumerate().map(cost).collect())
}

fn drains(journal: &[Moment]) -> impl Iterator<Item = Drained> {
    journal.iter().filter_map(|it| match it {
        Moment::Drained(drained) => Some(*drained),
        _ => None,
    })
}

impl Tally {
    fn note(&mut self, before: &State, journal: &[Moment]) {
        self.seconds.resize(drains(journal).count(), 0.0);
        for (sum, drained) in self.seconds.iter_mut().zip(drains(journal)) {
            *sum += drained.seconds;
        }
        for moment in journal {
            if let Moment::Evicted { pod, .. } = *moment
                && !before.world.pods[pod].empty_dirs.is_empty()
                && before.world.pods[pod].home.is_some()
            {
                self.evicted.insert(pod);
            }
        }
        self.down.note(before, journal);
    }

    fn note_slow(&mut self, journal: &[Moment]) {
        let sum = |all: &[Drained]| all.iter().map(|it| it.seconds).sum::<f64>();
        let all = Vec::from_iter(drains(journal));
        if sum(&all) > sum(&self.worst) {
            self.worst = all;
        }
    }

    fn times(&self, world: &World, timing: &Timing, nodes: &[Vec<NodeId>], plays: usize) -> Cost {
        let batch = |((nodes, sum), worst): ((&Vec<NodeId>, &f64), &Drained)| {
            let likely_seconds = (sum / plays as f64).round() as u64;
            Batch {
                nodes: Vec::from_iter(nodes.iter().map(|it| world.nodes[*it].name.clone())),
                likely_seconds,
                worst_seconds: likely_seconds.max(worst.seconds.ceil() as u64),
                ..Batch::default()
            }
        };
        let batches = Vec::from_iter(nodes.iter().zip(&self.seconds).zip(&self.worst).map(batch));
        Cost {
            likely_seconds: batches.iter().map(|it| it.likely_seconds).sum(),
            worst_case: WorstCase {
                seconds: batches.iter().map(|it| it.worst_seconds).sum(),
                cause: self.slowest(world, timing),
            },
            batches,
            ..Cost::default()
        }
    }

    /// Each batch is put down to the workload whose Pod was the last to stop.
    fn slowest(&self, world: &World, timing: &Timing) -> Option<Slowest> {
        let mut shares = BTreeMap::<_, (f64, f64, bool)>::new();
        for drained in &self.worst {
            let Some(pod) = drained.last.map(|it| &world.pods[it]) else {
                continue;
            };
            let (seconds, grace, was_held) = shares.entry(pod.workload).or_default();
            *seconds += drained.seconds;
            *grace = grace.max(timing.grace(pod));
            *was_held |= drained.was_held;
        }
        let largest = shares.into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0));
        let (workload, (seconds, grace, was_held)) = largest?;
        let workload = &world.workloads[workload];
        Some(Slowest {
            workload: workload.object.clone(),
            seconds: seconds as u64,
            grace_seconds: grace as u64,
            start_up_seconds: was_held.then_some(workload.slowest_start_up as u64),
        })
    }
}

fn losses(world: &World, evicted: &BTreeSet<PodId>) -> Vec<Loss> {
    let mut all = BTreeMap::<_, (usize, BTreeSet<_>)>::new();
    for pod in evicted.iter().map(|it| &world.pods[*it]) {
        let (pods, volumes) = all.entry(pod.workload).or_default();
        *pods += 1;
        volumes.extend(pod.empty_dirs.split(' '));
    }
    let loss = |(workload, (pods, volumes)): (usize, (_, BTreeSet<&str>))| Loss {
        workload: world.workloads[workload].object.clone(),
        pods,
        volumes: volumes.into_iter().map(String::from).collect(),
    };
    all.into_iter().map(loss).collect()
}
