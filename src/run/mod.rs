//! Rounds and the clock.

mod misplaced;
mod recheck;
mod round;
mod servers;
mod severity;
mod supervisor;
mod wait;

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub use self::supervisor::{answer_panics, supervise};
use self::{
    round::Rounds,
    wait::{Next, Round, Waiter},
};
use crate::{
    checks::Row,
    cluster::{ServerPool, kubeconfig::Access},
    findings::{Check, Code, Finding, Origin},
    model::Outlook,
    report::{Cluster, Progress, Verdict},
    settings::Settings,
};

/// The checks whose blockers a real drain would meet, and try again.
const DRAINS: [Origin; 2] = [Origin::Check(Check::Drain), Origin::Check(Check::Rollout)];

/// Tells `observe` what is known, once the input is read and after each round.
async fn run(
    settings: &Settings,
    rows: &[Row],
    start: Instant,
    observe: impl Fn(&Progress),
) -> Verdict {
    let (deadline, mut pool) = (start + settings.schedule.timeout, None);
    let mut progress = Progress {
        target_version: settings.target_text.clone(),
        ..Progress::default()
    };
    if rows.iter().any(Row::needs_a_server) {
        let access =
            match Access::load(&settings.kubeconfig, settings.context.as_deref(), deadline).await {
                Ok(access) if settings.read_only => access.read_only(),
                Ok(access) => access,
                Err(error) => return Verdict::BadInput(error.to_string()),
            };
        progress.cluster = Some(Cluster {
            context: access.context.clone(),
            server: access.server().to_string(),
            version: None,
        });
        pool = Some(ServerPool::new(access, &settings.api_servers, deadline));
    }
    let mut rounds = Rounds::new(settings, rows, pool);
    let mut waiter = Waiter::new(settings.schedule);
    observe(&progress);
    loop {
        let started = start.elapsed();
        let (seen, load) = rounds.next().await;
        let ended = start.elapsed();
        let met = |code| seen.blockers().any(|finding| finding.code == code);
        let round = Round {
            started,
            ended,
            passed: seen.passed(),
            permanent: seen
                .blockers()
                .filter(|finding| finding.outlook == Outlook::Permanent)
                .map(Finding::identity)
                .collect(),
            throttled: met(Code::ApiThrottled),
            // A webhook or a budget can set that header too, and they do not speak for the server.
            retry_after: load
                .retry_after
                .filter(|_| met(Code::ApiThrottled) || met(Code::ApiNotReady)),
            requests: load.requests,
            met_an_outage: load.met_an_outage,
            holds_only_drains: seen.blockers().all(|it| DRAINS.contains(&it.check)),
        };
        // What a round met when the deadline cut it off must not hide the last real cause.
        let says_little = ended - started < Duration::from_secs(1)
            || ((met(Code::ApiTimeout) || met(Code::CheckIncomplete)) && !progress.last.passed());
        if ended >= settings.schedule.timeout && !round.passed && progress.rounds > 0 && says_little
        {
            return Verdict::TimedOut;
        }
        progress.rounds += 1;
        progress.timeline.record(ended, &seen.findings);
        progress.last = seen;
        observe(&progress);
        match waiter.after(&round) {
            Next::RoundAt(at) => pause_until(start + at).await,
            Next::StopAt(at, verdict) => {
                pause_until(start + at).await;
                return verdict;
            }
        }
    }
}

/// tokio's timer would round no pause at all up to a millisecond or two.
async fn pause_until(instant: Instant) {
    if instant > Instant::now() {
        sleep_until(instant).await;
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, future::ready};

    use serde_json::json;

    use super::*;
    use crate::{checks::Needs, findings::Outcome, report::Report};

    #[tokio::test]
    async fn a_check_of_the_host_needs_no_kubeconfig() {
        let options = json!({"kubeconfig": "/no/such/file"});
        let settings = Settings::new(options.as_object().unwrap()).unwrap();
        let of_host = Row {
            name: Origin::Check(Check::Host),
            needs: Needs::Host(|_| Box::pin(ready(Outcome::default()))),
        };
        let known = RefCell::default();
        let verdict = run(&settings, &[of_host], Instant::now(), |it| {
            drop(known.replace(it.clone()))
        })
        .await;
        let report = Report::new(verdict, Duration::ZERO, known.take());
        assert_eq!(report.msg, "Ready after 0s and 1 round. Passed: host.");

        let with_a_server = [of_host, crate::checks::chosen(&settings)[0]];
        let verdict = run(&settings, &with_a_server, Instant::now(), |_| ()).await;
        assert!(matches!(verdict, Verdict::BadInput(_)), "{verdict:?}");
    }
}
