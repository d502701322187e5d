//! When to go again and when to stop: rounds and times in, a decision out. It owns no clock.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use crate::{findings::Identity, report::Ending, settings::Schedule};

/// A change to a policy takes up to a second to apply, so one sighting proves nothing.
const CONFIRMATION: Duration = Duration::from_secs(1);
/// How long a server that went away is waited for when the verdict is certain without it.
const RESTART: Duration = Duration::from_secs(60);
/// Leaves room under 20 a second for the bursts that rounds come in.
const REQUESTS_A_SECOND: u32 = 17;
/// A first failing round ran everything; the next ones send far less.
const LONGEST_FIRST_PACE: Duration = Duration::from_millis(450);
const LONGEST_PACE: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// A finished round. Times count from the start of the run.
#[derive(Clone, Debug, Default)]
pub struct Round {
    pub started: Duration,
    pub ended: Duration,
    pub passed: bool,
    pub permanent: Vec<Identity>,
    pub throttled: bool,
    pub retry_after: Option<Duration>,
    /// The most requests that it sent to one server.
    pub requests: u32,
    /// A server that had been up was away, so the round's report is not whole.
    pub met_an_outage: bool,
    /// It failed on nothing but what a drain would wait for.
    pub holds_only_drains: bool,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    RoundAt(Duration),
    StopAt(Duration, Ending),
}

pub struct Waiter {
    schedule: Schedule,
    passes_in_a_row: u32,
    failures: u32,
    backoff: Duration,
    /// Kept until a round passes: the server reports one denial at a time, and which one varies.
    first_seen: BTreeMap<Identity, Duration>,
    outage_since: Option<Duration>,
    /// The end of the last round that only a drain's trouble failed.
    only_drains_until: Duration,
}

impl Waiter {
    pub fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            passes_in_a_row: 0,
            failures: 0,
            backoff: Duration::ZERO,
            first_seen: BTreeMap::new(),
            outage_since: None,
            only_drains_until: Duration::ZERO,
        }
    }

    pub fn after(&mut self, round: &Round) -> Next {
        let since = self.outage_since.unwrap_or(round.ended);
        self.outage_since = round.met_an_outage.then_some(since);
        let next = if round.passed {
            self.after_pass(round)
        } else {
            self.after_failure(round)
        };
        match next {
            Next::RoundAt(at) if at >= self.schedule.timeout => {
                Next::StopAt(self.schedule.timeout.max(round.ended), Ending::TimedOut)
            }
            next => next,
        }
    }

    fn after_pass(&mut self, round: &Round) -> Next {
        self.passes_in_a_row += 1;
        self.backoff = Duration::ZERO;
        self.first_seen.clear();
        if self.passes_in_a_row >= self.schedule.successes {
            return Next::StopAt(round.ended, Ending::Passed);
        }
        Next::RoundAt(round.ended)
    }

    fn after_failure(&mut self, round: &Round) -> Next {
        self.passes_in_a_row = 0;
        self.failures = self.failures.saturating_add(1);
        let sightings = round
            .permanent
            .iter()
            .map(|fault| *self.first_seen.entry(fault.clone()).or_insert(round.ended));
        let confirmable = sightings
            .min()
            .filter(|_| self.schedule.fail_fast)
            .map(|first| first + CONFIRMATION)
            .map(|at| {
                self.outage_since
                    .map_or(at, |since| at.max(since + RESTART))
            });
        if confirmable.is_some_and(|at| round.started >= at) {
            return Next::StopAt(round.ended, Ending::Permanent);
        }
        if self
            .schedule
            .retries
            .is_some_and(|retries| self.failures > retries)
        {
            return Next::StopAt(round.ended, Ending::OutOfRetries);
        }
        if self.is_out_of_patience(round) {
            return Next::StopAt(round.ended, Ending::TimedOut);
        }
        self.backoff = if round.throttled {
            (self.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF)
        } else {
            Duration::ZERO
        };
        let planned =
            (round.ended + self.schedule.delay).max(round.started + self.pace(round.requests));
        let allowed = round
            .ended
            .saturating_add(round.retry_after.unwrap_or_default().max(self.backoff));
        Next::RoundAt(
            confirmable
                .map_or(planned, |at| at.min(planned))
                .max(allowed),
        )
    }

    fn is_out_of_patience(&mut self, round: &Round) -> bool {
        let Some(patience) = self.schedule.patience else {
            return false;
        };
        if round.holds_only_drains {
            self.only_drains_until = round.ended;
            return round.ended >= patience.with_a_drain;
        }
        round.ended >= self.only_drains_until + patience.otherwise
    }

    fn pace(&self, requests: u32) -> Duration {
        if !self.schedule.paced {
            return Duration::ZERO;
        }
        let longest = if self.failures == 1 {
            LONGEST_FIRST_PACE
        } else {
            LONGEST_PACE
        };
        (Duration::from_secs(requests.into()) / REQUESTS_A_SECOND).min(longest)
    }
}
