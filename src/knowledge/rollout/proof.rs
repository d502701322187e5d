//! Whether a rollout hangs whatever the scheduler chooses. Every doubt counts for the rollout.

use std::{collections::HashSet, time::Instant};

use super::{
    play::OutOfTime,
    scheduler::{self, Filter, preemption},
    state::{Place, State},
    world::{BudgetId, Drains, NodeId, PodId, World},
};

/// With more Pods on the move, the ways for all of them are too many to try.
const MOST_PODS_TOGETHER: usize = 24;

/// Whether more of the budget's Pods have nowhere to go than it can spare: those that are never
/// replaced, and those that no node outside their batch would take even if it were empty.
pub fn by_counting(world: &World, drains: &Drains, budget: BudgetId, is_in_order: bool) -> bool {
    let budget = &world.budgets[budget];
    let spare = budget.most_down();
    let mut lost = 0;
    drains.batches.iter().any(|batch| {
        let (mut stuck, lost_before) = (0, lost);
        for &id in budget.pods.iter().filter(|pod| drains.removes[**pod]) {
            let (pod, traits) = (&world.pods[id], &world.pods[id].traits);
            if traits.is_sick || !pod.home.is_some_and(|home| batch.contains(&home)) {
                continue;
            }
            match traits.needs.as_ref().filter(|_| traits.is_replaced) {
                None => lost += 1,
                Some(needs) => {
                    let is_open = |node: &NodeId| needs.tolerates_cordon || !batch.contains(node);
                    let mut nodes = world.sets[needs.selected]
                        .members
                        .iter()
                        .copied()
                        .filter(is_open);
                    stuck += isize::from(!nodes.any(|node| scheduler::suits(world, needs, node)));
                }
            }
        }
        let surely_lost = if is_in_order {
            lost
        } else {
            lost - lost_before
        };
        lost > spare || surely_lost + stuck > spare
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Hangs,
    MayFinish,
    /// It was too much work, or something was met that the search does not follow.
    NotKnown,
}

/// Each mover's place, and whether a drain is yet to evict it.
type Position = Vec<(Place, bool)>;

/// Tries every order of evictions and every node for every replacement, of some Pods.
pub struct Search<'a> {
    state: State<'a>,
    drains: &'a Drains<'a>,
    /// Those that can stand for each other are side by side.
    movers: Vec<PodId>,
    /// Whether they are all the Pods that move. Otherwise the others vanish when they are evicted,
    /// and since those might have taken any room, a mover may stay pending at will.
    is_whole: bool,
    work_left: &'a mut usize,
    deadline: Instant,
}

enum Stop {
    Because(Verdict),
    OutOfTime,
}

/// By Pod.
fn moving(world: &World, drains: &Drains) -> Vec<bool> {
    let drained: HashSet<_> = drains.batches.iter().flatten().collect();
    let pods = world.pods.iter().zip(drains.removes);
    pods.map(|(pod, removed)| {
        pod.home
            .is_none_or(|home| *removed && drained.contains(&home))
    })
    .collect()
}

impl<'a> Search<'a> {
    /// For the Pods of one budget or, with None, for all.
    pub fn run(
        mut state: State<'a>,
        drains: &'a Drains<'a>,
        budget: Option<BudgetId>,
        work_left: &'a mut usize,
        deadline: Instant,
    ) -> Result<Verdict, OutOfTime> {
        let world = state.world;
        let moves = moving(world, drains);
        let is_mover = |pod: &PodId| {
            moves[*pod] && budget.is_none_or(|it| world.pods[*pod].traits.budget == Some(it))
        };
        let mut movers: Vec<_> = (0..world.pods.len()).filter(is_mover).collect();
        movers.sort_by_key(|pod| (world.pods[*pod].class, drains.removes[*pod]));
        // A replacement may be drawn to its own predecessor, which is there until it has stopped.
        let is_drawn_to_itself = |pod: &PodId| {
            let selected_by = &world.pods[*pod].traits.selected_by;
            world
                .needs(*pod)
                .is_some_and(|it| it.affinity.iter().any(|term| selected_by.contains(term)))
        };
        if budget.is_none() {
            let is_doubtful =
                |pod: &PodId| world.pods[*pod].doubt.is_some() || is_drawn_to_itself(pod);
            let has_fleeting = world.pods.iter().any(|pod| pod.is_fleeting);
            if movers.len() > MOST_PODS_TOGETHER || has_fleeting || movers.iter().any(is_doubtful) {
                return Ok(Verdict::NotKnown);
            }
        } else {
            let preemptors = movers
                .iter()
                .filter_map(|pod| world.needs(*pod))
                .filter(|it| it.may_preempt);
            let rank = preemptors
                .map(|it| it.footprint.priority)
                .max()
                .unwrap_or(i32::MIN);
            for (id, pod) in world.pods.iter().enumerate() {
                let may_go = pod.is_fleeting || pod.traits.footprint.priority < rank;
                if may_go && pod.traits.budget == budget {
                    return Ok(Verdict::NotKnown);
                }
                if may_go {
                    state.put(id, Place::Gone);
                }
                if may_go || (moves[id] && (!is_mover(&id) || is_drawn_to_itself(&id))) {
                    pod.traits
                        .selected_by
                        .iter()
                        .for_each(|term| state.waived[*term] = true);
                }
            }
        }
        let is_whole = budget.is_none();
        let search = Self {
            state,
            drains,
            movers,
            is_whole,
            work_left,
            deadline,
        };
        match search.through_all_batches() {
            Ok(verdict) | Err(Stop::Because(verdict)) => Ok(verdict),
            Err(Stop::OutOfTime) => Err(OutOfTime),
        }
    }

    fn through_all_batches(mut self) -> Result<Verdict, Stop> {
        let start = self
            .movers
            .iter()
            .map(|pod| (self.state.place(*pod), false))
            .collect();
        let mut positions = vec![start];
        for batch in &self.drains.batches {
            positions = self.reach(positions, true)?;
            self.state.cordon(batch, true);
            let residents = batch.iter().flat_map(|node| self.state.residents(*node));
            let others =
                residents.filter(|pod| self.drains.removes[**pod] && !self.movers.contains(pod));
            for pod in Vec::from_iter(others.copied()) {
                self.state.put(pod, Place::Gone);
            }
            for position in &mut positions {
                for (pod, (place, is_leaving)) in self.movers.iter().zip(position) {
                    *is_leaving = self.drains.removes[*pod]
                        && place.node().is_some_and(|it| batch.contains(&it));
                }
            }
            positions = self.reach(positions, false)?;
            if positions.is_empty() {
                return Ok(Verdict::Hangs);
            }
            self.state.cordon(batch, false);
        }
        Ok(Verdict::MayFinish)
    }

    /// All that can follow from `start` in which no Pod is left to evict. `must_settle` is for the
    /// time between two batches, in which every Pod that has a place takes one.
    fn reach(&mut self, start: Vec<Position>, must_settle: bool) -> Result<Vec<Position>, Stop> {
        let (mut seen, mut open, mut ends) = (HashSet::new(), start, vec![]);
        while let Some(position) = open.pop() {
            let position = self.in_order(position);
            self.spend(position.len())?;
            if !seen.insert(position.clone()) {
                continue;
            }
            let is_restless = self.expand(&position, &mut open)?;
            let is_drained = position.iter().all(|(_, is_leaving)| !is_leaving);
            if is_drained && !(must_settle && self.is_whole && is_restless) {
                ends.push(position);
            }
        }
        Ok(ends)
    }

    /// Adds what one eviction or placement makes of it. Gives whether a placement is bound to come.
    fn expand(&mut self, position: &Position, open: &mut Vec<Position>) -> Result<bool, Stop> {
        let world = self.state.world;
        for (&pod, &(place, _)) in self.movers.iter().zip(position) {
            if self.state.place(pod) != place {
                self.state.put(pod, place);
            }
        }
        let mut is_restless = false;
        for (index, &(place, is_leaving)) in position.iter().enumerate() {
            let pod = self.movers[index];
            let mut step = |place| {
                let mut next = position.clone();
                next[index] = (place, false);
                open.push(next);
            };
            if is_leaving
                && !self
                    .state
                    .is_held(pod, |budget| world.budgets[budget].slack)
            {
                step(self.state.place_after_eviction(pod));
            }
            let Some(filter) = (place == Place::Pending)
                .then(|| Filter::new(&self.state, pod))
                .flatten()
            else {
                continue;
            };
            let candidates = filter.candidates();
            let nodes: Vec<_> = candidates
                .iter()
                .copied()
                .filter(|node| filter.takes(*node))
                .collect();
            let may_preempt =
                |node: &NodeId| !preemption::outranked(&self.state, pod, *node).is_empty();
            if self.is_whole && nodes.is_empty() && candidates.iter().any(may_preempt) {
                return Err(Stop::Because(Verdict::NotKnown));
            }
            // What is not modelled may be what has kept a Pod pending all along.
            is_restless |= !nodes.is_empty()
                && !self.state.awaits_its_turn(pod)
                && world.pods[pod].home.is_some();
            nodes.into_iter().for_each(|node| step(Place::New(node)));
            let work = candidates.len();
            self.spend(work)?;
        }
        Ok(is_restless)
    }

    /// One spelling for positions that differ only in which of two equal Pods is where.
    fn in_order(&self, mut position: Position) -> Position {
        let kind = |pod: &PodId| (self.state.world.pods[*pod].class, self.drains.removes[*pod]);
        let mut start = 0;
        for equals in self.movers.chunk_by(|one, other| kind(one) == kind(other)) {
            position[start..start + equals.len()].sort_unstable();
            start += equals.len();
        }
        position
    }

    fn spend(&mut self, work: usize) -> Result<(), Stop> {
        if Instant::now() > self.deadline {
            return Err(Stop::OutOfTime);
        }
        *self.work_left = self
            .work_left
            .checked_sub(work + 8)
            .ok_or(Stop::Because(Verdict::NotKnown))?;
        Ok(())
    }
}
