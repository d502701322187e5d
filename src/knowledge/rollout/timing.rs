//! How long the drains take: each wave of evictions waits for the replacements of the one before.

use std::{collections::BTreeMap, ops::AddAssign, time::Duration};

use super::{
    forecast::Order,
    state::{Place, State},
    world::{BudgetId, NodeId, Pod, PodId, Workload, World},
};

/// kubectl's pause after a refused eviction.
pub const RETRY: f64 = 5.0;
/// For kubectl to start, cordon and look for the last time.
pub const OVERHEAD: f64 = 5.0;
/// kubectl makes five requests a second, and a few for each Pod.
pub const FOR_EACH_POD: f64 = 0.6;
/// For a process to end when it is asked to, and for its kubelet to say so.
const ORDINARY_STOP: Range = Range {
    low: 1.5,
    high: 10.0,
};
/// For Pods none of which shows how long it took to become ready.
const UNKNOWN_START_UP: Range = Range {
    low: 0.0,
    high: 120.0,
};

/// In seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl AddAssign for Range {
    fn add_assign(&mut self, other: Self) {
        self.low += other.low;
        self.high += other.high;
    }
}

pub struct Timing {
    /// By budget.
    start_up: Vec<Range>,
    /// The drain's own.
    grace_period: Option<Duration>,
    /// Otherwise the drains delete the Pods, and wait for no budget.
    pub evicts: bool,
}

/// What is known of a batch before it is played.
#[derive(Default)]
pub struct BatchTime {
    least: f64,
    last_wave: f64,
    /// The most that one wave can wait for another.
    wait: f64,
}

/// From half the fastest of these start-ups to twice the slowest.
pub fn start_up(times: impl Iterator<Item = Duration> + Clone) -> Range {
    // The stored times are whole seconds.
    let range = |(fastest, slowest): (Duration, Duration)| Range {
        low: (fastest.as_secs_f64() - 1.0).max(0.0) / 2.0,
        high: (slowest.as_secs_f64() + 1.0) * 2.0,
    };
    (times.clone().min().zip(times.max())).map_or(UNKNOWN_START_UP, range)
}

/// Nothing that is stored tells how long a Pod takes to stop, but for the sleep in its hook. What is
/// slow to start is taken to have more to put away.
pub fn ordinary_stop(pod: &Pod, workload: &Workload) -> f64 {
    let own = ORDINARY_STOP.low + workload.start_up / 4.0;
    f64::from(pod.sleep_before_stop) + own.min(ORDINARY_STOP.high)
}

impl Timing {
    pub fn new(world: &World, order: &Order) -> Self {
        let start_up = world.budgets.iter().map(|budget| {
            let pods = budget.pods.iter();
            start_up(pods.filter_map(|pod| world.pods[*pod].start_up))
        });
        Self {
            start_up: start_up.collect(),
            grace_period: order.grace_period,
            evicts: order.evicts,
        }
    }

    /// The most that it takes to stop.
    pub fn grace(&self, pod: &Pod) -> f64 {
        self.grace_period.unwrap_or(pod.grace_period).as_secs_f64()
    }

    pub fn of_batch(&self, state: &State, leaving: &[(PodId, NodeId)]) -> BatchTime {
        let world = state.world;
        let mut time = BatchTime::default();
        let mut on_node = BTreeMap::<NodeId, f64>::new();
        let mut surely = BTreeMap::<BudgetId, isize>::new();
        for &(id, node) in leaving {
            let pod = &world.pods[id];
            let grace = self.grace(pod);
            time.last_wave = time.last_wave.max(grace);
            *on_node.entry(node).or_default() += FOR_EACH_POD;
            if let Some(budget) = pod.traits.budget.filter(|_| !pod.traits.is_sick) {
                // A StatefulSet may start a wave's replacements one after another.
                let in_a_row = pod
                    .traits
                    .follows
                    .and(world.budgets[budget].spare)
                    .unwrap_or(1)
                    .max(1);
                let least = world.workloads[pod.workload].least_start_up;
                let ready =
                    self.start_up[budget].high.max(2.0 * least) + pod.min_ready.as_secs_f64();
                // A replacement may have to wait until the old Pod has stopped.
                time.wait = time.wait.max((grace + ready) * in_a_row as f64 + RETRY);
                *surely.entry(budget).or_default() +=
                    isize::from(state.place(id) == Place::Old(node));
            }
        }
        time.last_wave += OVERHEAD + on_node.into_values().fold(0.0, f64::max);
        for (id, count) in surely {
            let waits = (count - 1).max(0) / world.budgets[id].most_down().max(1);
            time.least = time.least.max(waits as f64 * self.start_up[id].low);
        }
        time
    }
}

impl BatchTime {
    /// `earlier` is the number of batches before, whose last replacements may still be starting.
    /// A replacement may also wait for Pods that it has preempted, which have `victims_grace` to stop.
    pub fn after(self, waves: usize, earlier: usize, victims_grace: Duration) -> Range {
        let waits = waves.saturating_sub(1) + earlier.min(1);
        Range {
            low: self.least,
            high: self.last_wave + waits as f64 * (self.wait + victims_grace.as_secs_f64()),
        }
    }
}
