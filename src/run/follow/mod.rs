//! Follows an upgrade: keeps to one API server while it answers, and looks again at each change.
//!
//! `sight` reads, `course` and each node's `passage` work out the phases and the last progress,
//! `causes` asks the checks' rules what is in the way, and `judge` decides whether that is a stall.

mod aim;
mod causes;
mod course;
mod judge;
mod passage;
mod sight;
mod start;
#[cfg(test)]
mod tests;
mod traces;

use std::{convert::Infallible, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep, timeout};

pub use self::judge::Patience;
use self::{aim::Aim, course::Course, judge::Judge, sight::Sight};
use super::servers;
use crate::{
    cluster::{
        ServerPool, ServerStatus, Snapshot,
        kubeconfig::{self, Access},
    },
    findings::{Code, Finding, Outcome},
    knowledge::{Stored, Upgrade},
    report::picture::{Picture, State},
    settings::{self, Settings},
};

/// Following has no deadline. Each request still has its own.
const NEVER: Duration = Duration::from_hours(24 * 365 * 20);
/// Between two questions to a server whether it is still there.
const PULSE: Duration = Duration::from_secs(5);
/// Time alone can make a stall.
const TICK: Duration = Duration::from_secs(1);
/// Between two tries of a server that says it is ready, and shows nothing. Each lists all anew.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A drain changes many objects at once.
const BURST: Duration = Duration::from_millis(200);

pub struct Follower<'a> {
    settings: &'a Settings,
    pool: ServerPool,
    aim: Aim,
    course: Course,
    judge: Judge,
    /// How far the servers' clock, which their objects' times go by, is ahead of ours.
    skew: SignedDuration,
    /// It grows until a look succeeds.
    pause: Duration,
}

impl<'a> Follower<'a> {
    pub async fn new(settings: &'a Settings, patience: Patience) -> Result<Self, String> {
        let never = Instant::now() + NEVER;
        let loading = Access::load(&settings.kubeconfig, settings.context.as_deref(), never);
        let access = timeout(settings::TIMEOUT, loading).await;
        let access = access.unwrap_or(Err(kubeconfig::Error::TimedOut));
        let access = access.map_err(|error| error.to_string())?.read_only();
        Ok(Self {
            settings,
            pool: ServerPool::new(access, &settings.api_servers, never),
            aim: Aim::new(settings),
            course: Course::default(),
            judge: Judge::new(patience, settings.target_text.clone()),
            skew: SignedDuration::ZERO,
            pause: TICK,
        })
    }

    /// Calls `tell` after each look, changed or not. It must run in a `LocalSet`.
    pub async fn run(mut self, mut tell: impl FnMut(Picture)) -> Infallible {
        loop {
            self.pool.forget_versions();
            let (mut statuses, _) = self.pool.poll().await;
            let up = statuses.iter().position(ServerStatus::can_be_asked);
            let down = match up {
                Some(up) => Box::pin(self.stay_with(statuses.swap_remove(up), &mut tell)).await,
                None => servers::down(&statuses).await,
            };
            tell(
                self.judge
                    .without_sight(down.findings, self.now())
                    .printable(),
            );
            sleep(self.pause).await;
            self.pause = up.map_or(TICK, |_| (self.pause * 2).min(LONGEST_PAUSE));
        }
    }

    /// Ends with why the server shows nothing any more.
    async fn stay_with(
        &mut self,
        mut status: ServerStatus,
        tell: &mut impl FnMut(Picture),
    ) -> Outcome {
        status.server.follow();
        loop {
            let asked = Instant::now();
            let skew = status.server.now().duration_since(Timestamp::now());
            // Its clock is told in whole seconds, and not always promptly.
            self.skew = Some(skew)
                .filter(|it| it.abs().as_secs() > 2)
                .unwrap_or_default();
            while asked.elapsed() < PULSE {
                match self.look(&status).await {
                    Ok(picture) => picture.into_iter().for_each(|it| tell(it.printable())),
                    // Another server would refuse the same, and all would be listed again.
                    Err(unread) if !unread.findings.iter().any(is_an_outage) => {
                        let findings = unproven_unless(status.readiness.is_ok(), unread.findings);
                        tell(self.judge.without_sight(findings, self.now()).printable());
                    }
                    Err(unread) => return unread,
                }
                sleep(BURST).await;
                let _ = timeout(TICK - BURST, status.server.changed()).await;
            }
            status.refresh().await;
            if !status.can_be_asked() {
                return servers::down(&[status]).await;
            }
        }
    }

    /// None while the first look waits for a second that confirms it.
    async fn look(&mut self, status: &ServerStatus) -> Result<Option<Picture>, Outcome> {
        let (settings, up) = (self.settings, [status]);
        let snapshot = &Snapshot::of(&up).ok_or_else(Outcome::default)?;
        let mut unread = Outcome::default();
        let Some(mut sight) = Sight::read(settings, snapshot, &mut self.aim, &mut unread).await
        else {
            return Err(unread);
        };
        if self.course.is_yet_to_see(&sight) {
            sight.traces = traces::read(snapshot, &sight).await;
        }
        sight.now = self.now();
        let mut progress = self.course.advance(&sight);
        let upgrade = &Upgrade {
            to: Some(sight.target.version),
            to_text: Some(&sight.target.text),
            ..Upgrade::new(settings, Some(snapshot))
        };
        let stored = Stored {
            settings,
            upgrade,
            snapshot,
        };
        unread.absorb(causes::of_landing(stored, &mut self.course, &mut progress, &sight).await);
        let is_overdue = self.judge.is_overdue(&progress);
        unread.absorb(causes::find(stored, &sight, &progress.picture, is_overdue).await);
        if unread.findings.iter().any(is_an_outage) {
            unread.findings.retain(is_an_outage);
            return Err(unread);
        }
        let mut findings = causes::weighed(settings, unread);
        findings.retain(|_| progress.picture.state != State::Landed);
        self.pause = TICK;
        progress.picture.server_version = status.version.found().cloned();
        Ok(self.judge.of(progress, findings))
    }

    fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        now.checked_add(self.skew).unwrap_or(now)
    }
}

fn is_an_outage(finding: &Finding) -> bool {
    matches!(finding.code, Code::ApiNotReady | Code::ApiUnreachable)
}

/// A server that is starting forbids everything.
fn unproven_unless(is_ready: bool, mut findings: Vec<Finding>) -> Vec<Finding> {
    let doubtful = findings.iter_mut().filter(|_| !is_ready);
    doubtful.for_each(|it| it.outlook = it.outlook.unproven());
    findings
}
