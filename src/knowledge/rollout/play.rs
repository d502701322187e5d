//! One way in which a rollout can go. The scheduler's choices and the races are drawn by lot.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::{
    scheduler::{self, Filter, Others, Refusal, preemption},
    state::{Place, State},
    timing::{Range, Timing},
    world::{BudgetId, Drains, NodeId, PodId},
};

/// Like the scheduler in a large cluster, it looks at only a few nodes once it has found one.
const MOST_CONSIDERED: usize = 12;

pub struct OutOfTime;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The default scheduler's leaning.
    Emptiest,
    Fullest,
    AnyNode,
    /// Any node, and evictions and replacements overtake each other.
    Erratic,
}

/// A Pod that is down, and why each kind of node refuses it. No reason is given for one that was
/// not made again.
#[derive(Clone)]
pub struct Down {
    pub pod: PodId,
    pub is_gone: bool,
    pub refusals: BTreeMap<Refusal, usize>,
}

#[derive(Clone)]
pub struct Hang {
    pub budget: BudgetId,
    pub batch: Vec<NodeId>,
    /// A Pod that the budget holds, and its node.
    pub held: (PodId, NodeId),
    pub down: Option<Down>,
    /// The budget is still used up as it was at the start.
    pub is_unmended: bool,
}

#[derive(Default)]
pub struct Play {
    /// Each budget's first.
    pub hangs: Vec<Hang>,
    /// To go on past a hang, its budget is made to spare this many more.
    pub widened: BTreeMap<BudgetId, isize>,
    /// The Pods that were still down when their batch was drained, each with that batch's number.
    pub stranded: Vec<(usize, Down)>,
    /// Those that are down at the very end.
    pub left_pending: BTreeSet<PodId>,
    pub preempted: BTreeSet<PodId>,
    /// The longest grace period among them.
    victims_grace: Duration,
    /// The budgets that were used up at the start, and have come to spare a Pod.
    mended: BTreeSet<BudgetId>,
    pub seconds: Range,
}

pub struct Player<'a> {
    pub state: State<'a>,
    pub timing: &'a Timing,
    pub style: Style,
    pub rng: Rng,
    pub deadline: Instant,
    /// Otherwise it stops at the first hang, and notes no stranded Pods.
    pub is_thorough: bool,
    /// The classes for which no node can open before the next uncordon or preemption.
    pub shut_out: BTreeSet<usize>,
    pub play: Play,
}

impl Player<'_> {
    pub fn play(mut self, drains: &Drains) -> Result<Play, OutOfTime> {
        let world = self.state.world;
        let mut pending: Vec<_> = (0..world.pods.len())
            .filter(|it| world.pods[*it].home.is_none())
            .collect();
        self.settle(&mut pending)?;
        let mut noted: BTreeSet<_> = pending.iter().copied().collect();
        for (number, batch) in drains.batches.iter().enumerate() {
            self.state.cordon(batch, true);
            let on = |&node: &NodeId| {
                self.state
                    .residents(node)
                    .iter()
                    .map(move |pod| (*pod, node))
            };
            let mut leaving: Vec<_> = batch
                .iter()
                .flat_map(on)
                .filter(|(pod, _)| drains.removes[*pod])
                .collect();
            self.rng.shuffle(&mut leaving);
            let batch_time = self.timing.of_batch(&self.state, &leaving);
            let Some(waves) = self.drain(batch, leaving, &mut pending)? else {
                break;
            };
            self.play.seconds += batch_time.after(waves, number, self.play.victims_grace);
            if self.is_thorough {
                let new = pending.iter().filter(|pod| noted.insert(**pod));
                let stranded: Vec<_> = new.map(|pod| (number, self.down(*pod))).collect();
                self.play.stranded.extend(stranded);
            }
            self.state.cordon(batch, false);
            self.shut_out.clear();
            self.settle(&mut pending)?;
        }
        self.play.left_pending.extend(pending);
        Ok(self.play)
    }

    /// Gives the number of waves, or None if the play ends here.
    fn drain(
        &mut self,
        batch: &[NodeId],
        mut leaving: Vec<(PodId, NodeId)>,
        pending: &mut Vec<PodId>,
    ) -> Result<Option<usize>, OutOfTime> {
        let mut waves = 0;
        while !leaving.is_empty() {
            let (before, mut is_moving) = (leaving.len(), false);
            leaving.retain(|&(pod, node)| {
                if self.state.node(pod) != Some(node) {
                    return false;
                }
                let widened = |budget| self.play.widened.get(&budget).copied().unwrap_or(0);
                if self.state.is_held(pod, widened) {
                    return true;
                }
                is_moving = true;
                if self.by_chance() {
                    return true;
                }
                self.evict(pod, pending);
                if self.by_chance() && self.state.place(pod) == Place::Pending {
                    self.schedule(pod, pending);
                }
                false
            });
            waves += usize::from(leaving.len() < before);
            if !self.settle(pending)? && !is_moving && leaving.len() == before {
                self.hang(batch, &leaving);
                if !self.is_thorough {
                    return Ok(None);
                }
            }
        }
        Ok(Some(waves))
    }

    fn by_chance(&mut self) -> bool {
        self.style == Style::Erratic && self.rng.u8(..3) == 0
    }

    fn evict(&mut self, pod: PodId, pending: &mut Vec<PodId>) {
        let place = self.state.place_after_eviction(pod);
        self.state.put(pod, place);
        pending.extend((place == Place::Pending).then_some(pod));
    }

    fn hang(&mut self, batch: &[NodeId], leaving: &[(PodId, NodeId)]) {
        let world = self.state.world;
        let by_budget = leaving
            .iter()
            .filter_map(|held| Some((world.pods[held.0].traits.budget?, *held)));
        for (budget, held) in BTreeMap::from_iter(by_budget) {
            if !self.play.widened.contains_key(&budget) {
                let down = world.budgets[budget].pods.iter().copied();
                let down = down.filter(|pod| self.state.node(*pod).is_none());
                // One that waits for its turn, or was pending all along, explains least.
                let down = down.min_by_key(|pod| {
                    (
                        self.state.awaits_its_turn(*pod),
                        world.pods[*pod].home.is_none(),
                    )
                });
                let (batch, down) = (batch.to_vec(), down.map(|pod| self.down(pod)));
                self.play.hangs.push(Hang {
                    budget,
                    batch,
                    held,
                    down,
                    is_unmended: world.budgets[budget].is_used_up
                        && !self.play.mended.contains(&budget),
                });
            }
            *self.play.widened.entry(budget).or_default() += 1;
        }
    }

    fn down(&self, pod: PodId) -> Down {
        let is_gone = self.state.place(pod) == Place::Gone;
        let is_made = !is_gone && !self.state.awaits_its_turn(pod);
        let filter = Filter::new(&self.state, pod).filter(|_| is_made);
        let refusals = filter.map(|it| it.refusals()).unwrap_or_default();
        Down {
            pod,
            is_gone,
            refusals,
        }
    }

    /// Schedules until no pending Pod has a place. Gives whether any had.
    fn settle(&mut self, pending: &mut Vec<PodId>) -> Result<bool, OutOfTime> {
        let world = self.state.world;
        let mut has_placed = false;
        loop {
            pending.sort_unstable();
            pending.dedup();
            pending.retain(|pod| self.state.place(*pod) == Place::Pending);
            let mut queue = pending.clone();
            queue.retain(|pod| !self.shut_out.contains(&world.pods[*pod].class));
            self.rng.shuffle(&mut queue);
            if self.style != Style::Erratic {
                queue.sort_by_key(|pod| Reverse(self.state.footprint(*pod).priority));
            }
            let (mut refused, mut is_moving) = (BTreeSet::new(), false);
            for pod in queue {
                if Instant::now() > self.deadline {
                    return Err(OutOfTime);
                }
                let class = world.pods[pod].class;
                if !refused.contains(&class) && self.schedule(pod, pending) {
                    is_moving = true;
                } else {
                    refused.insert(class);
                }
            }
            if !is_moving {
                return Ok(has_placed);
            }
            has_placed = true;
        }
    }

    fn schedule(&mut self, pod: PodId, pending: &mut Vec<PodId>) -> bool {
        if self.state.awaits_its_turn(pod) {
            return false;
        }
        let node = self.choose(pod).or_else(|| self.preempt(pod, pending));
        let world = self.state.world;
        match node {
            Some(node) => self.state.put(pod, Place::New(node)),
            None if scheduler::minds_only_open_nodes(world, pod) => {
                self.shut_out.insert(world.pods[pod].class);
            }
            None => {}
        }
        if node.is_some() && world.pods[pod].awaited.is_some() && !self.state.is_held(pod, |_| 0) {
            self.play.mended.extend(world.pods[pod].traits.budget);
        }
        node.is_some()
    }

    fn choose(&mut self, pod: PodId) -> Option<NodeId> {
        let (filter, needs) = Filter::new(&self.state, pod).zip(self.state.world.needs(pod))?;
        let is_one_of_many = filter.candidates().len() > MOST_CONSIDERED;
        let nodes = from_anywhere(filter.candidates(), &mut self.rng)
            .skip_while(|node| !filter.takes(*node));
        let nodes = nodes
            .take(MOST_CONSIDERED)
            .filter(|node| filter.takes(*node));
        let fullness = |node: &NodeId| scheduler::fullness(&self.state, needs, *node);
        match self.style {
            Style::Emptiest => nodes.min_by_key(fullness),
            Style::Fullest => nodes.max_by_key(fullness),
            _ if is_one_of_many => nodes.into_iter().next(),
            Style::AnyNode | Style::Erratic => self.rng.choice(Vec::from_iter(nodes)),
        }
    }

    /// As the scheduler does, it breaks the fewest budgets, and then takes the lowest priorities.
    fn preempt(&mut self, pod: PodId, pending: &mut Vec<PodId>) -> Option<NodeId> {
        let world = self.state.world;
        let needs = world
            .needs(pod)
            .filter(|it| it.footprint.priority > world.lowest_priority)?;
        let nodes = from_anywhere(&world.sets[needs.selected].members, &mut self.rng);
        let others = Others::new(&self.state, pod, needs);
        let options = nodes.filter_map(|node| {
            let mut outranked = preemption::outranked(&self.state, pod, node);
            outranked.first()?;
            self.rng.shuffle(&mut outranked);
            let victims = preemption::victims(&mut self.state, pod, node, outranked, &others)?;
            let held = victims
                .iter()
                .filter(|it| self.state.is_held(**it, |_| 0))
                .count();
            let highest = victims
                .iter()
                .map(|it| self.state.footprint(*it).priority)
                .max();
            Some(((held, highest), node, victims))
        });
        let (_, node, victims) = options
            .take(MOST_CONSIDERED)
            .min_by_key(|(harm, ..)| *harm)?;
        victims
            .iter()
            .for_each(|victim| self.evict(*victim, pending));
        let graces = victims.iter().map(|it| world.pods[*it].grace_period);
        self.play.victims_grace = graces.fold(self.play.victims_grace, Duration::max);
        self.play.preempted.extend(victims);
        self.shut_out.clear();
        Some(node)
    }
}

fn from_anywhere<'a>(nodes: &'a [NodeId], rng: &mut Rng) -> impl Iterator<Item = NodeId> + use<'a> {
    let (before, after) = nodes.split_at(rng.usize(..nodes.len().max(1)));
    after.iter().chain(before).copied()
}
