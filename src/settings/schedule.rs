//! How long and how often to try.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    pub timeout: Duration,
    /// Unless the user chose a limit, a gate has these.
    pub patience: Option<Patience>,
    pub retries: Option<u32>,
    pub delay: Duration,
    /// Whether `delay` may stretch to spare the server. A delay that the user chose does not.
    pub paced: bool,
    pub successes: u32,
    pub fail_fast: bool,
}

/// For how long a gate waits, by what holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patience {
    /// With what a drain would wait for as well.
    pub with_a_drain: Duration,
    pub otherwise: Duration,
}

impl Patience {
    pub fn longest(self) -> Duration {
        self.with_a_drain.max(self.otherwise)
    }
}
