//! A rollout by the clock. Each move takes a time of its own, so moves overtake each other where they
//! really can. All times are in seconds.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use super::{
    Drained, Moment, OutOfTime, Player,
    pace::{MOMENT, Pace},
};
use crate::knowledge::rollout::{
    state::Place,
    timing::RETRY,
    world::{BudgetId, Drains, NodeId, PodId},
};

/// kubectl sends so many evictions at once, and the others as its rate allows.
const BURST: usize = 10;
/// The API server's pause when two evictions write to one budget at once.
const CONFLICT: f64 = 0.5;
/// The scheduler leaves a refused Pod alone for a second, and twice as long each time, up to this.
const LONGEST_BACKOFF: f64 = 10.0;
/// From the end of a drain to its uncordon.
const UPGRADE: (f64, f64) = (30.0, 300.0);
/// From an uncordon to the next cordon.
const PAUSE: (f64, f64) = (20.0, 120.0);

enum Event {
    /// kubectl asks to evict it from that node.
    Ask(PodId, NodeId),
    /// With the number of times that the Pod had been evicted. After one more, it is void.
    Step(PodId, u32, Step),
    /// The scheduler works through its queue.
    Turn,
    Uncordon(NodeId),
}

enum Step {
    PredecessorStops,
    JoinsQueue,
    IsReady,
    /// It has been ready for its StatefulSet's `minReadySeconds`.
    IsAvailable,
}

#[derive(Clone, Copy, Default)]
struct History {
    evictions: u32,
    backoff: f64,
    backs_off_until: f64,
}

struct Race<'a, 'w> {
    player: &'a mut Player<'w>,
    pace: Pace,
    now: f64,
    /// By their times' bits, which are in the times' order, and then by number.
    events: BTreeMap<(u64, usize), Event>,
    count: usize,
    /// By Pod.
    histories: Vec<History>,
    /// The next Pod of a StatefulSet that starts its Pods in order.
    followers: BTreeMap<PodId, PodId>,
    /// How many Pods the batch's drains have yet to evict.
    left: usize,
    /// When the last evicted Pod will have stopped.
    stopped: f64,
    /// The same of those that the batch's drains wait for, with that Pod.
    last: Option<(f64, PodId)>,
    /// The budgets that have refused an eviction of this batch.
    waited_for: BTreeSet<BudgetId>,
    /// Those whose eviction was refused, each with when.
    held: BTreeMap<Option<BudgetId>, Vec<(PodId, NodeId, f64)>>,
    /// When each budget last let a Pod go.
    spent: BTreeMap<BudgetId, f64>,
    queue: Vec<PodId>,
    /// They are tried again when something changes.
    refused: Vec<PodId>,
    lag: f64,
}

pub fn run(player: &mut Player, pace: Pace, drains: &Drains) -> Result<(), OutOfTime> {
    let pods = player.state.world.pods.iter().enumerate();
    let race = Race {
        pace,
        now: 0.0,
        events: BTreeMap::new(),
        count: 0,
        histories: vec![History::default(); player.state.world.pods.len()],
        followers: pods
            .filter_map(|(id, it)| Some((it.traits.follows?, id)))
            .collect(),
        left: 0,
        stopped: 0.0,
        last: None,
        waited_for: BTreeSet::new(),
        held: BTreeMap::new(),
        spent: BTreeMap::new(),
        queue: vec![],
        refused: player.pending(),
        lag: pace.lag(&mut player.rng),
        player,
    };
    race.run(drains)
}

impl Race<'_, '_> {
    fn run(mut self, drains: &Drains) -> Result<(), OutOfTime> {
        self.retry_refused();
        for batch in &drains.batches {
            self.wait(PAUSE)?;
            let start = self.now;
            if !self.drain(batch, drains)? {
                return Ok(());
            }
            self.pass_until(self.stopped)?;
            self.note_drained(start);
            self.wait(UPGRADE)?;
            self.player.note(Moment::Uncordoned);
            for node in batch {
                let delay = self.pace.stagger(&mut self.player.rng);
                self.after(delay, Event::Uncordon(*node));
            }
        }
        self.pass_until(f64::INFINITY)
    }

    fn note_drained(&mut self, start: f64) {
        let (last, waited_for) = (self.last.take(), take(&mut self.waited_for));
        let budget = last.and_then(|it| self.player.state.world.pods[it.1].traits.budget);
        self.player.note(Moment::Drained(Drained {
            seconds: self.pace.overhead() + last.map_or(0.0, |it| it.0 - start),
            last: last.map(|it| it.1),
            was_held: budget.is_some_and(|it| waited_for.contains(&it)),
        }));
    }

    /// False if the play ends here.
    fn drain(&mut self, batch: &[NodeId], drains: &Drains) -> Result<bool, OutOfTime> {
        let start = |node: &NodeId| (*node, self.pace.stagger(&mut self.player.rng));
        let starts = BTreeMap::from_iter(batch.iter().map(start));
        for (pod, node) in self.player.cordon(batch, drains) {
            let throttled = self
                .player
                .state
                .residents(node)
                .len()
                .saturating_sub(BURST);
            let delay =
                starts[&node] + self.up_to(MOMENT + self.pace.for_each_pod() * throttled as f64);
            self.after(delay, Event::Ask(pod, node));
            self.left += 1;
        }
        while self.left > 0 {
            if self.next(f64::INFINITY)? {
                continue;
            }
            let held = self.held.values().flatten().map(|it| (it.0, it.1));
            let held = Vec::from_iter(held.filter(|it| self.player.state.node(it.0) == Some(it.1)));
            self.player.hang(batch, &held);
            if !held.is_empty() && !self.player.is_thorough {
                return Ok(false);
            }
            for budget in Vec::from_iter(self.held.keys().copied()) {
                self.ask_again(budget);
            }
        }
        Ok(true)
    }

    fn up_to(&mut self, most: f64) -> f64 {
        self.player.rng.f64() * most
    }

    fn after(&mut self, delay: f64, event: Event) {
        self.count += 1;
        self.events
            .insert(((self.now + delay).to_bits(), self.count), event);
    }

    fn step_after(&mut self, delay: f64, pod: PodId, step: Step) {
        self.after(delay, Event::Step(pod, self.histories[pod].evictions, step));
    }

    fn wait(&mut self, between: (f64, f64)) -> Result<(), OutOfTime> {
        let end = self.now + self.pace.pause(between, &mut self.player.rng);
        self.pass_until(end)
    }

    fn pass_until(&mut self, end: f64) -> Result<(), OutOfTime> {
        while self.next(end)? {}
        self.now = self.now.max(end);
        Ok(())
    }

    /// Lets the next event happen. False if none comes by `end`.
    fn next(&mut self, end: f64) -> Result<bool, OutOfTime> {
        let Some(first) = self
            .events
            .first_entry()
            .filter(|it| it.key().0 <= end.to_bits())
        else {
            return Ok(false);
        };
        self.now = f64::from_bits(first.key().0);
        match first.remove() {
            Event::Ask(pod, node) => self.ask(pod, node),
            Event::Step(pod, evictions, _) if evictions != self.histories[pod].evictions => {}
            Event::Step(pod, _, step) => self.step(pod, step),
            Event::Turn => self.take_turn()?,
            Event::Uncordon(node) => {
                self.player.uncordon(&[node]);
                self.retry_refused();
            }
        }
        Ok(true)
    }

    fn ask(&mut self, pod: PodId, node: NodeId) {
        let budget = self.player.state.world.pods[pod].traits.budget;
        let last = budget.and_then(|it| self.spent.get(&it));
        if self.player.state.node(pod) != Some(node) {
            self.left -= 1;
        } else if self.player.is_held(pod) {
            self.waited_for.extend(budget);
            self.held
                .entry(budget)
                .or_default()
                .push((pod, node, self.now));
        } else if last.is_some_and(|it| self.now - it < MOMENT) && self.player.rng.bool() {
            self.after(CONFLICT, Event::Ask(pod, node));
        } else {
            self.left -= 1;
            self.spent.extend(budget.zip(Some(self.now)));
            let next = |it: &PodId| self.followers.get(it).copied();
            for follower in std::iter::successors(next(&pod), next) {
                self.player.state.make_if_due(follower);
            }
            self.player.evict(pod, self.player.is_let_off(pod));
            self.replace_evicted();
        }
    }

    /// At kubectl's next try for each.
    fn ask_again(&mut self, budget: Option<BudgetId>) {
        for (pod, node, refused) in self.held.remove(&budget).unwrap_or_default() {
            let delay = RETRY - (self.now - refused) % RETRY + self.up_to(MOMENT);
            self.after(delay, Event::Ask(pod, node));
        }
    }

    fn replace_evicted(&mut self) {
        for id in take(&mut self.player.evicted) {
            let pod = &self.player.state.world.pods[id];
            self.histories[id] = History {
                evictions: self.histories[id].evictions + 1,
                ..History::default()
            };
            let grace = self.player.timing.grace(pod);
            let workload = &self.player.state.world.workloads[pod.workload];
            let stop = self.pace.stop(pod, workload, grace, &mut self.player.rng);
            self.stopped = self.stopped.max(self.now + stop);
            let state = &self.player.state;
            let is_drained = state.predecessor(id).is_some_and(|it| state.cordoned[it]);
            if is_drained && self.last.is_none_or(|it| it.0 < self.now + stop) {
                // What goes only after a hang has waited for all the others.
                let widened = &self.player.play.widened;
                let has_hung = pod
                    .traits
                    .budget
                    .is_some_and(|it| widened.contains_key(&it));
                let blamed = self.last.filter(|_| has_hung).map_or(id, |it| it.1);
                self.last = Some((self.now + stop, blamed));
            }
            self.step_after(stop, id, Step::PredecessorStops);
            if self.player.state.place(id) == Place::Pending {
                let delay = self.up_to(MOMENT) + if pod.is_in_the_way { stop } else { 0.0 };
                self.step_after(delay, id, Step::JoinsQueue);
            }
        }
        self.retry_refused();
    }

    fn step(&mut self, pod: PodId, step: Step) {
        match step {
            Step::JoinsQueue => {
                if self.queue.is_empty() {
                    let lag = self.up_to(self.lag);
                    self.after(lag, Event::Turn);
                }
                return self.queue.push(pod);
            }
            Step::PredecessorStops => self.player.stop_predecessor(pod),
            Step::IsReady => {
                self.player.make_ready(pod);
                self.ask_again(self.player.state.world.pods[pod].traits.budget);
                let min_ready = self.player.state.world.pods[pod].min_ready;
                if !min_ready.is_zero() {
                    self.player.state.unproven[pod] = true;
                    self.step_after(min_ready.as_secs_f64(), pod, Step::IsAvailable);
                }
            }
            Step::IsAvailable => self.player.state.unproven[pod] = false,
        }
        self.retry_refused();
    }

    fn take_turn(&mut self) -> Result<(), OutOfTime> {
        let mut queue = take(&mut self.queue);
        queue.sort_by_key(|pod| Reverse(self.player.state.footprint(*pod).priority));
        for id in queue {
            if self.player.schedule(id)? {
                let world = self.player.state.world;
                let (pod, rng) = (&world.pods[id], &mut self.player.rng);
                let start_up = self.pace.start_up(pod, &world.workloads[pod.workload], rng);
                self.step_after(start_up, id, Step::IsReady);
                self.replace_evicted();
                continue;
            }
            self.refused.push(id);
            if !self.player.state.awaits_its_turn(id) {
                let history = &mut self.histories[id];
                history.backoff = (history.backoff * 2.0).clamp(1.0, LONGEST_BACKOFF);
                history.backs_off_until = self.now + history.backoff;
            }
        }
        Ok(())
    }

    fn retry_refused(&mut self) {
        let Player {
            state, shut_out, ..
        } = &*self.player;
        let may_fit = |pod: &mut PodId| !shut_out.contains(&state.world.pods[*pod].class);
        for pod in Vec::from_iter(self.refused.extract_if(.., may_fit)) {
            let rest = (self.histories[pod].backs_off_until - self.now).max(0.0);
            // From 1.33 on, an idle scheduler does not wait for a backoff to end.
            let delay = self.up_to(rest) + self.up_to(MOMENT);
            self.step_after(delay, pod, Step::JoinsQueue);
        }
    }
}
