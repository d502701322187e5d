//! How long each move of a race takes, in seconds.

use fastrand::Rng;

use crate::knowledge::rollout::{
    timing::{self, FOR_EACH_POD, OVERHEAD},
    world::{Pod, Workload},
};

/// For one request, or for a controller to act on a change.
pub const MOMENT: f64 = 0.25;
/// No kubelet removes a Pod sooner, if it has a grace period.
const QUICKEST_STOP: f64 = 1.0;
/// Between the requests for the nodes of one batch.
const STAGGER: f64 = 10.0;
/// For a scheduler that is busy.
const LAG: f64 = 3.0;
/// For an image that the new node lacks.
const PULL: f64 = 60.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Anything that can happen, to find what can hang.
    ByLot,
    /// Pods start as they did before, and stop when they are asked to.
    Ordinary,
    /// They start slowly, and use up their grace periods.
    Slowest,
}

/// Mostly a moment.
fn now_and_then(most: f64, rng: &mut Rng) -> f64 {
    let is_slow = rng.u8(..3) == 0;
    rng.f64() * if is_slow { most } else { MOMENT }
}

impl Pace {
    pub fn lag(self, rng: &mut Rng) -> f64 {
        match self == Self::ByLot && rng.u8(..4) == 0 {
            true => LAG,
            false => 0.0,
        }
    }

    pub fn stagger(self, rng: &mut Rng) -> f64 {
        match self {
            Self::ByLot => now_and_then(STAGGER, rng),
            _ => rng.f64() * MOMENT,
        }
    }

    /// Of kubectl's requests for one Pod. Mostly they are the eviction and one look.
    pub fn for_each_pod(self) -> f64 {
        match self {
            Self::Ordinary => 0.4,
            _ => FOR_EACH_POD,
        }
    }

    /// kubectl's own, before the first eviction and after the last Pod has gone.
    pub fn overhead(self) -> f64 {
        match self {
            Self::Ordinary => 1.0,
            _ => OVERHEAD,
        }
    }

    pub fn stop(self, pod: &Pod, workload: &Workload, grace: f64, rng: &mut Rng) -> f64 {
        grace.min(match self {
            Self::ByLot => QUICKEST_STOP + now_and_then(grace, rng),
            Self::Ordinary => timing::ordinary_stop(pod, workload) + rng.f64() - 0.5,
            Self::Slowest => grace,
        })
    }

    pub fn start_up(self, pod: &Pod, workload: &Workload, rng: &mut Rng) -> f64 {
        match self {
            Self::ByLot => {
                let range = timing::start_up(pod.start_up.into_iter());
                let own = range.low + rng.f64() * (range.high - range.low);
                own.max(workload.least_start_up) + now_and_then(PULL, rng)
            }
            Self::Ordinary => workload.start_up * (0.8 + 0.4 * rng.f64()),
            Self::Slowest => workload.slowest_start_up,
        }
    }

    /// For what happens between two drains. The shorter it is, the more the next one has to wait.
    pub fn pause(self, (least, most): (f64, f64), rng: &mut Rng) -> f64 {
        match self {
            Self::Slowest => least,
            _ => least + rng.f64() * (most - least),
        }
    }
}
