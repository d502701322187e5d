//! One way in which a rollout can go: the moves here, and their order by `waves` or by `race`.

mod pace;
mod race;
mod waves;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use fastrand::Rng;

pub use self::pace::Pace;
use super::{
    choice::{self, Guess, MOST_CONSIDERED},
    findings::owner,
    scheduler::{self, Filter, Others, Refusal, preemption},
    state::{Place, State},
    timing::{Range, Timing},
    world::{BudgetId, Drains, NodeId, PodId},
};

pub struct OutOfTime;

#[derive(Clone, Copy)]
pub struct Style {
    pub guess: Guess,
    /// That of a race, in which each move takes its own time. Without one they come in waves.
    pub pace: Option<Pace>,
}

/// Of a race that is played for its cost.
#[derive(Clone, Copy)]
pub enum Moment {
    /// `is_made_up` if its budget would have kept it, and the play has only gone on to see the rest.
    Evicted {
        pod: PodId,
        is_made_up: bool,
    },
    Placed(PodId),
    Ready(PodId),
    Drained(Drained),
    /// The batch is upgraded, and takes Pods again.
    Uncordoned,
}

#[derive(Clone, Copy)]
pub struct Drained {
    pub seconds: f64,
    /// The last Pod to stop, and whether its budget had made the drains wait.
    pub last: Option<PodId>,
    pub was_held: bool,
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
    /// Those that are down at the very end, beyond as many of each workload as were at the start.
    pub left_pending: Vec<Down>,
    pub preempted: BTreeSet<PodId>,
    /// The longest grace period among them.
    victims_grace: Duration,
    /// The budgets that were used up at the start, and have come to spare a Pod.
    mended: BTreeSet<BudgetId>,
    pub seconds: Range,
    pub journal: Vec<Moment>,
}

pub struct Player<'a> {
    pub state: State<'a>,
    timing: &'a Timing,
    style: Style,
    pub trusts_scores: bool,
    pub rng: Rng,
    deadline: Instant,
    /// Otherwise it stops at the first hang, and notes no stranded Pods.
    pub is_thorough: bool,
    /// The classes for which no node can open before the next uncordon or preemption.
    shut_out: BTreeSet<usize>,
    /// Those that have been evicted or preempted, until their next moves are seen to.
    evicted: Vec<PodId>,
    play: Play,
}

impl<'a> Player<'a> {
    /// `number` decides the lots.
    pub fn new(
        state: State<'a>,
        timing: &'a Timing,
        style: Style,
        number: usize,
        deadline: Instant,
    ) -> Self {
        Self {
            state,
            timing,
            style,
            trusts_scores: true,
            rng: Rng::with_seed(number as u64),
            deadline,
            is_thorough: true,
            shut_out: BTreeSet::new(),
            evicted: vec![],
            play: Play::default(),
        }
    }

    pub fn play(&mut self, drains: &Drains) -> Result<Play, OutOfTime> {
        let at_start = self.pending();
        match self.style.pace {
            Some(pace) => race::run(self, pace, drains)?,
            None => waves::run(self, drains)?,
        }
        if self.is_thorough {
            self.play.left_pending = self.more_pending_than(&at_start);
        }
        Ok(std::mem::take(&mut self.play))
    }

    fn note(&mut self, moment: Moment) {
        if self.style.pace.is_some_and(|it| it != Pace::ByLot) {
            self.play.journal.push(moment);
        }
    }

    fn pending(&self) -> Vec<PodId> {
        let all = 0..self.state.world.pods.len();
        all.filter(|it| self.state.place(*it) == Place::Pending)
            .collect()
    }

    /// A workload is no worse off if one of its Pods has taken another's place.
    fn more_pending_than(&self, before: &[PodId]) -> Vec<Down> {
        let pods = &self.state.world.pods;
        let mut excused = BTreeMap::<_, isize>::new();
        for pod in before {
            *excused.entry(owner(&pods[*pod])).or_default() += 1;
        }
        let mut pending = self.pending();
        pending.sort_by_key(|pod| pods[*pod].home.is_some());
        pending.retain(|pod| {
            let left = excused.entry(owner(&pods[*pod])).or_default();
            *left -= 1;
            *left < 0
        });
        pending.iter().map(|pod| self.down(*pod)).collect()
    }

    /// Cordons the batch, and gives the Pods that its drains are to evict.
    fn cordon(&mut self, batch: &[NodeId], drains: &Drains) -> Vec<(PodId, NodeId)> {
        self.state.cordon(batch, true);
        let on = |&node: &NodeId| {
            self.state
                .residents(node)
                .iter()
                .map(move |pod| (*pod, node))
        };
        let mut leaving = Vec::from_iter(batch.iter().flat_map(on));
        leaving.retain(|(pod, _)| drains.removes[*pod]);
        self.rng.shuffle(&mut leaving);
        leaving
    }

    fn uncordon(&mut self, nodes: &[NodeId]) {
        self.state.cordon(nodes, false);
        self.shut_out.clear();
    }

    fn is_held(&self, pod: PodId) -> bool {
        let widened = |budget| self.play.widened.get(&budget).copied().unwrap_or(0);
        self.timing.evicts && self.state.is_held(pod, widened)
    }

    /// Whether only a hang that was played past, or a budget that is not played, lets it go.
    fn is_let_off(&self, pod: PodId) -> bool {
        let world = self.state.world;
        let budget = world.pods[pod].traits.budget.filter(|_| self.timing.evicts);
        budget.is_some_and(|it| world.budgets[it].spare.is_none() || self.state.is_held(pod, |_| 0))
    }

    fn evict(&mut self, pod: PodId, is_made_up: bool) {
        self.note(Moment::Evicted { pod, is_made_up });
        self.stop_predecessor(pod);
        self.state.evict(pod);
        self.evicted.push(pod);
    }

    fn stop_predecessor(&mut self, pod: PodId) {
        if self
            .state
            .predecessor(pod)
            .is_some_and(|it| !self.state.cordoned[it])
        {
            self.shut_out.clear();
        }
        self.state.stop_predecessor(pod);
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

    /// Gives whether it got a node.
    fn schedule(&mut self, pod: PodId) -> Result<bool, OutOfTime> {
        let world = self.state.world;
        if self.shut_out.contains(&world.pods[pod].class) || self.state.awaits_its_turn(pod) {
            return Ok(false);
        }
        if Instant::now() > self.deadline {
            return Err(OutOfTime);
        }
        let node = self.choose(pod).or_else(|| self.preempt(pod));
        match node {
            Some(node) => {
                self.state.start(pod, node);
                self.note(Moment::Placed(pod));
            }
            None if scheduler::minds_only_open_nodes(world, pod) => {
                self.shut_out.insert(world.pods[pod].class);
            }
            None => {}
        }
        Ok(node.is_some())
    }

    fn make_ready(&mut self, id: PodId) {
        self.state.make_ready(id);
        self.note(Moment::Ready(id));
        let pod = &self.state.world.pods[id];
        if pod.awaited.is_some() && !self.state.is_held(id, |_| 0) {
            self.play.mended.extend(pod.traits.budget);
        }
    }

    fn choose(&mut self, pod: PodId) -> Option<NodeId> {
        let way = (self.style.guess, self.trusts_scores);
        choice::choose(&self.state, pod, way, &mut self.rng)
    }

    /// As the scheduler does, it breaks the fewest budgets, and then takes the lowest priorities and
    /// the fewest Pods.
    fn preempt(&mut self, pod: PodId) -> Option<NodeId> {
        let world = self.state.world;
        let needs = world
            .needs(pod)
            .filter(|it| it.may_preempt && it.footprint.priority > world.lowest_priority)?;
        let mut nodes = world.sets[needs.selected].members.clone();
        // The victims of others are its own too, while they are there.
        let open = nodes.iter().filter(|it| !self.state.cordoned[**it]);
        let mut stopping = Vec::from_iter(open.flat_map(|it| self.state.stopping(*it)).copied());
        stopping.retain(|it| self.state.footprint(*it).priority < needs.footprint.priority);
        stopping.iter().for_each(|it| self.stop_predecessor(*it));
        if let Some(node) = stopping.first().and_then(|_| self.choose(pod)) {
            return Some(node);
        }
        self.rng.shuffle(&mut nodes);
        let others = Others::new(&self.state, pod, needs);
        let options = nodes.into_iter().filter_map(|node| {
            let mut outranked = preemption::outranked(&self.state, pod, node);
            outranked.first()?;
            self.rng.shuffle(&mut outranked);
            let victims = preemption::victims(&mut self.state, pod, node, outranked, &others)?;
            let held = victims
                .iter()
                .filter(|it| self.state.is_held(**it, |_| 0))
                .count();
            let priorities = victims.iter().map(|it| self.state.footprint(*it).priority);
            let sum: i64 = (priorities.clone())
                .map(|it| i64::from(it) - i64::from(i32::MIN))
                .sum();
            Some(((held, priorities.max(), sum), node, victims))
        });
        let (_, node, victims) = options
            .take(MOST_CONSIDERED)
            .min_by_key(|(harm, ..)| *harm)?;
        victims.iter().for_each(|victim| self.evict(*victim, false));
        let graces = victims.iter().map(|it| world.pods[*it].grace_period);
        self.play.victims_grace = graces.fold(self.play.victims_grace, Duration::max);
        self.play.preempted.extend(victims);
        self.shut_out.clear();
        Some(node)
    }
}
