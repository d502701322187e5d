//! Plays a rollout many times to find what can hang, and tries to prove that it must.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::{
    choice::Guess,
    findings::owner,
    outages::{self, Group},
    play::{Down, Hang, OutOfTime, Pace, Play, Player, Style},
    proof::{self, Search, Verdict},
    state::State,
    timing::{Range, Timing},
    world::{BudgetId, Drains, NodeId, PodId, World},
};
use crate::model::serial::{self, Size};

/// The plays of one `serial` move about this many Pods together, within the bounds below.
const PODS_IN_ALL_PLAYS: usize = 20_000;
const PLAYS: (usize, usize) = (2, 240);
/// So many of the cordoned nodes are tried one by one as the cause of a hang.
const MOST_SUSPECTS: usize = 4;
const FEW_WORKERS: usize = 12;
/// Each with whether it is a race.
const STYLES: [(Guess, bool); 6] = {
    use Guess::*;
    [
        (Likeliest, false),
        (AnyNode, false),
        (AnyNode, true),
        (Fullest, true),
        (Likeliest, true),
        (AnyNode, true),
    ]
};
/// In steps of the search, for one budget and for all. Work, unlike time, gives the same verdict
/// on every machine.
const PROOF_WORK: (usize, usize) = (1_000_000, 4_000_000);

/// The nodes of a rollout in their order. None keeps a place in a batch, and is not drained.
pub struct Order {
    /// These go first, one by one.
    pub control_plane: Vec<Option<NodeId>>,
    pub workers: Vec<Option<NodeId>>,
    pub serial: Vec<Size>,
    /// Otherwise the workers may come in any order, and a batch does not wait for all of its nodes.
    pub is_fixed: bool,
    /// No batch should hold all of one of these.
    pub apart: BTreeSet<Group>,
    /// By Pod.
    pub removes: Vec<bool>,
    pub grace_period: Option<Duration>,
    /// Otherwise the drains delete the Pods, whatever their budgets say.
    pub evicts: bool,
    /// It is a Plan's that waits for another Plan.
    pub waits: bool,
}

impl Order {
    pub fn drains(&self, workers: &[Option<NodeId>], serial: &[Size]) -> Drains<'_> {
        let places = self
            .control_plane
            .chunks(1)
            .chain(serial::batches(serial, workers));
        let batches = places.map(|batch| Vec::from_iter(batch.iter().flatten().copied()));
        Drains {
            batches: batches.filter(|batch| !batch.is_empty()).collect(),
            removes: &self.removes,
        }
    }

    /// In their order in the play of that number.
    pub fn in_play(
        &self,
        workers: &[Option<NodeId>],
        number: usize,
        rng: &mut Rng,
    ) -> Vec<Option<NodeId>> {
        let mut workers = workers.to_vec();
        if !self.is_fixed && number > 0 {
            rng.shuffle(&mut workers);
        }
        workers
    }

    pub fn batches(&self) -> Vec<Vec<NodeId>> {
        self.drains(&self.workers, &self.serial).batches
    }

    /// The size of its largest batch of workers.
    pub fn widest(&self) -> usize {
        let batches = serial::batches(&self.serial, &self.workers);
        batches.iter().map(|it| it.len()).max().unwrap_or(1)
    }
}

/// A budget at which some play hung.
pub struct Risk {
    pub hang: Hang,
    pub plays: usize,
    /// In how many of those the budget was still used up as at the start.
    pub unmended: usize,
    pub is_proven: bool,
    /// How many more Pods it must spare for no play to hang at it.
    pub lacks: isize,
    /// The held Pod's node can go first (true) or last (false), and then no play hangs.
    pub cured_by_order: Option<bool>,
    /// Nodes that are cordoned at the start, and without whose cordons it can finish.
    pub cured_by_uncordon: Vec<NodeId>,
}

/// A workload that some play leaves short after the last uncordon.
pub struct LeftPending {
    /// In the first such play.
    pub pods: Vec<Down>,
    /// At least half of the plays do.
    pub is_likely: bool,
}

pub struct Forecast {
    pub batches: Vec<Vec<NodeId>>,
    pub plays: usize,
    pub risks: Vec<Risk>,
    /// In every play some budget or other was still used up as at the start.
    pub leaves_one_unmended: bool,
    /// The one with the best scores and no races.
    pub likeliest: Play,
    pub left_pending: Vec<LeftPending>,
    /// In any play.
    pub preempted: BTreeSet<PodId>,
    pub largest_safe_serial: usize,
    pub seconds: Range,
}

#[derive(Clone)]
struct Forecaster<'a> {
    start: State<'a>,
    order: &'a Order,
    timing: &'a Timing,
    plays: usize,
    trusts_scores: bool,
    deadline: Instant,
}

/// `rivals` is the number of rollouts that share the effort.
pub fn affordable_plays(start: &State, batches: &[Vec<NodeId>], rivals: usize) -> usize {
    let nodes = batches.iter().flatten();
    let moved: usize = nodes.map(|node| 1 + start.residents(*node).len()).sum();
    (PODS_IN_ALL_PLAYS / rivals / moved.max(1)).clamp(1, PLAYS.1)
}

pub fn forecast(
    world: &World,
    order: &Order,
    rivals: usize,
    deadline: Instant,
) -> Result<Forecast, OutOfTime> {
    let drains = order.drains(&order.workers, &order.serial);
    let start = State::new(world);
    let forecaster = Forecaster {
        plays: affordable_plays(&start, &drains.batches, rivals).max(PLAYS.0),
        start,
        order,
        timing: &Timing::new(world, order),
        trusts_scores: true,
        deadline,
    };
    let mut plays = forecaster.play_all()?;
    let mut risks = risks(&plays);
    forecaster.prove(&drains, &plays, &mut risks)?;
    let largest_safe_serial = forecaster.largest_safe_serial(risks.is_empty())?;
    if let [risk] = &mut risks[..] {
        risk.cured_by_order = forecaster.cure_by_order(risk.hang.held.1)?;
    }
    forecaster.cure_by_uncordon(&mut risks)?;
    // A rollout that hangs has no time, so then it is that of the serial to use instead.
    let seconds = match risks.iter().any(|risk| risk.is_proven) && largest_safe_serial > 0 {
        true => forecaster.try_out(&order.workers, &[Size::Count(largest_safe_serial as i64)])?,
        false => None,
    };
    Ok(Forecast {
        plays: plays.len(),
        leaves_one_unmended: (plays.iter()).all(|it| it.hangs.iter().any(|it| it.is_unmended)),
        seconds: seconds.unwrap_or_else(|| span(&plays)),
        left_pending: left_pending(world, &plays),
        preempted: plays.iter().flat_map(|it| &it.preempted).copied().collect(),
        likeliest: plays.swap_remove(0),
        batches: drains.batches,
        risks,
        largest_safe_serial,
    })
}

fn style(number: usize) -> Style {
    let (guess, is_a_race) = STYLES[number % STYLES.len()];
    let pace = is_a_race.then_some(Pace::ByLot);
    Style { guess, pace }
}

/// What follows a hang is made up, so of the plays that hang only the likeliest counts.
fn left_pending(world: &World, plays: &[Play]) -> Vec<LeftPending> {
    let finished = plays.iter().skip(1).filter(|it| it.hangs.is_empty());
    let counted = Vec::from_iter(plays.iter().take(1).chain(finished));
    let mut by_workload = BTreeMap::<_, Vec<_>>::new();
    for (number, play) in counted.iter().enumerate() {
        for down in &play.left_pending {
            let workload = owner(&world.pods[down.pod]);
            by_workload
                .entry(workload)
                .or_default()
                .push((number, down));
        }
    }
    let of_workload = |all: Vec<(usize, &Down)>| {
        let by_play = Vec::from_iter(all.chunk_by(|one, next| one.0 == next.0));
        LeftPending {
            pods: by_play[0].iter().map(|it| it.1.clone()).collect(),
            is_likely: by_play.len() * 2 >= counted.len(),
        }
    };
    by_workload.into_values().map(of_workload).collect()
}

/// Only plays in waves are timed.
fn span(plays: &[Play]) -> Range {
    let timed = plays
        .iter()
        .enumerate()
        .filter(|(number, _)| style(*number).pace.is_none());
    let widest = |one: Range, other: Range| Range {
        low: one.low.min(other.low),
        high: one.high.max(other.high),
    };
    timed
        .map(|(_, play)| play.seconds)
        .reduce(widest)
        .unwrap_or_default()
}

fn risks(plays: &[Play]) -> Vec<Risk> {
    let mut risks = BTreeMap::<BudgetId, Risk>::new();
    for (play, hang) in plays
        .iter()
        .flat_map(|play| play.hangs.iter().map(move |hang| (play, hang)))
    {
        let risk = risks.entry(hang.budget).or_insert_with(|| Risk {
            hang: hang.clone(),
            plays: 0,
            unmended: 0,
            is_proven: false,
            lacks: 0,
            cured_by_order: None,
            cured_by_uncordon: vec![],
        });
        risk.plays += 1;
        risk.unmended += usize::from(hang.is_unmended);
        risk.lacks = risk.lacks.max(play.widened[&hang.budget]);
    }
    risks.into_values().collect()
}

impl Forecaster<'_> {
    fn play(
        &self,
        number: usize,
        workers: &[Option<NodeId>],
        serial: &[Size],
        is_thorough: bool,
    ) -> Result<Play, OutOfTime> {
        let start = self.start.clone();
        let mut player = Player::new(start, self.timing, style(number), number, self.deadline);
        (player.trusts_scores, player.is_thorough) = (self.trusts_scores, is_thorough);
        let workers = self.order.in_play(workers, number, &mut player.rng);
        let mut play = player.play(&self.order.drains(&workers, serial))?;
        if number > 0 {
            play.stranded = vec![];
        }
        Ok(play)
    }

    /// Of the order as it is given, and each to its end.
    fn play_all(&self) -> Result<Vec<Play>, OutOfTime> {
        let play = |number| self.play(number, &self.order.workers, &self.order.serial, true);
        (0..self.plays).map(play).collect()
    }

    /// Its time, if no play hangs.
    fn try_out(
        &self,
        workers: &[Option<NodeId>],
        serial: &[Size],
    ) -> Result<Option<Range>, OutOfTime> {
        let mut plays = vec![];
        for number in 0..self.plays {
            plays.push(self.play(number, workers, serial, false)?);
            if !plays[number].hangs.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(span(&plays)))
    }

    /// Among a few workers every lower count is safe too. Among many it is found by bisection, and
    /// a lower one, which makes other batches, is not bound to be.
    fn largest_safe_serial(&self, is_safe_as_given: bool) -> Result<usize, OutOfTime> {
        let (workers, serial) = (&self.order.workers, &self.order.serial);
        let (mut safe, mut unsafe_) = (0, workers.len().max(1) + 1);
        // Full nodes make slow plays, so a count from 64 on is found to within a quarter.
        while safe + 1 + safe / 64 * 16 < unsafe_ {
            let next = match self.order.widest() {
                _ if workers.len() <= FEW_WORKERS => safe + 1,
                given if (safe + 1..unsafe_).contains(&given) => given,
                _ => safe.midpoint(unsafe_),
            };
            let count = [Size::Count(next as i64)];
            let drains = self.order.drains(workers, &count);
            let mut limits = self.start.world.budgets.iter().flat_map(|it| &it.limit);
            let is_within_limits = limits.all(|it| it.first_breach(&drains.batches).is_none());
            let numbers = outages::numbered(&drains.batches);
            // No lower serial is left for Pods that meet even when the nodes go one by one.
            let is_parted = |group: &Group| group.lost_in(&numbers).is_none();
            let is_safe = is_within_limits
                && (next == 1 || self.order.apart.iter().all(is_parted))
                && match serial::batches(&count, workers) == serial::batches(serial, workers) {
                    true => is_safe_as_given,
                    false => self.try_out(workers, &count)?.is_some(),
                };
            *(if is_safe { &mut safe } else { &mut unsafe_ }) = next;
        }
        Ok(safe)
    }

    fn cure_by_order(&self, node: NodeId) -> Result<Option<bool>, OutOfTime> {
        let (workers, serial) = (&self.order.workers, &self.order.serial);
        for first in [false, true].into_iter().filter(|_| self.order.is_fixed) {
            let mut moved = workers.clone();
            moved.sort_by_key(|it| (*it == Some(node)) != first);
            if moved != *workers && self.try_out(&moved, serial)?.is_some() {
                return Ok(Some(first));
            }
        }
        Ok(None)
    }

    /// One node if that is enough, since another may be cordoned on purpose; otherwise all.
    fn cure_by_uncordon(&self, found: &mut [Risk]) -> Result<(), OutOfTime> {
        let all = self.start.cordoned_nodes();
        let singles = all.chunks(1).take(MOST_SUSPECTS);
        for nodes in singles.chain((all.len() > 1).then_some(&all[..])) {
            if found.iter().all(|it| !it.cured_by_uncordon.is_empty()) {
                break;
            }
            let mut freed = self.clone();
            freed.start.cordon(nodes, false);
            let left = risks(&freed.play_all()?);
            for risk in found
                .iter_mut()
                .filter(|it| it.cured_by_uncordon.is_empty())
            {
                let after = left.iter().find(|it| it.hang.budget == risk.hang.budget);
                if after.is_none_or(|it| risk.plays == self.plays && it.plays < self.plays) {
                    risk.cured_by_uncordon = nodes.into();
                }
            }
        }
        Ok(())
    }

    fn prove(&self, drains: &Drains, plays: &[Play], risks: &mut [Risk]) -> Result<(), OutOfTime> {
        let (world, order) = (self.start.world, self.order);
        if plays.iter().any(|play| play.hangs.is_empty()) {
            return Ok(());
        }
        // A blocker may not rest on the scores.
        let unscored = Self {
            trusts_scores: false,
            ..self.clone()
        };
        let unscored = unscored.play_all()?;
        let plays = Vec::from_iter(plays.iter().chain(&unscored));
        if plays.iter().any(|play| play.hangs.is_empty()) {
            return Ok(());
        }
        let always_hangs = |budget| plays.iter().all(|it| it.widened.contains_key(&budget));
        let mut work_left = PROOF_WORK.1;
        let mut search = |budget| {
            let allowed = work_left.min(PROOF_WORK.0);
            let mut unspent = allowed;
            let verdict = Search::run(
                self.start.clone(),
                drains,
                budget,
                &mut unspent,
                self.deadline,
            );
            work_left -= allowed - unspent;
            verdict
        };
        let preempted = || plays.iter().flat_map(|play| &play.preempted);
        let can_search =
            (order.is_fixed || order.workers.len() == 1) && preempted().next().is_none();
        let whole = if can_search {
            search(None)?
        } else {
            Verdict::NotKnown
        };
        let alone = order.drains(&order.workers, &[]);
        let counted = if order.is_fixed { drains } else { &alone };
        let is_certain = |budget| world.doubt(budget, drains.removes).is_none();
        for risk in risks
            .iter_mut()
            .filter(|risk| always_hangs(risk.hang.budget) && is_certain(risk.hang.budget))
        {
            let budget = risk.hang.budget;
            let is_counted = preempted().all(|pod| world.pods[*pod].traits.budget != Some(budget))
                && proof::by_counting(world, counted, budget, order.is_fixed);
            risk.is_proven = is_counted
                || (can_search
                    && whole != Verdict::MayFinish
                    && search(Some(budget))? == Verdict::Hangs);
        }
        // It hangs at one budget or another, so the likeliest is named.
        if whole == Verdict::Hangs
            && risks
                .iter()
                .all(|risk| is_certain(risk.hang.budget) && !risk.is_proven)
        {
            for risk in risks {
                risk.is_proven = risk.hang.budget == plays[0].hangs[0].budget;
            }
        }
        Ok(())
    }
}
