//! Rounds and the clock.

mod round;
mod supervisor;

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use self::round::Rounds;
pub use self::supervisor::{answer_panics, supervise};
use crate::{
    cluster::{Fleet, kubeconfig::Access},
    report::{Code, Finding, Outlook, Progress, Verdict},
    settings::Settings,
    wait::{Next, Round, Waiter},
};

/// Tells `observe` what is known, once the kubeconfig is read and after each round.
async fn run(settings: &Settings, start: Instant, observe: impl Fn(&Progress)) -> Verdict {
    let deadline = start + settings.patience.timeout;
    let access =
        match Access::load(&settings.kubeconfig, settings.context.as_deref(), deadline).await {
            Ok(access) => access,
            Err(error) => return Verdict::BadInput(error.to_string()),
        };
    let mut rounds = Rounds::new(
        settings,
        Fleet::new(access, &settings.api_servers, deadline),
    );
    let mut waiter = Waiter::new(settings.patience);
    let mut progress = Progress::default();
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
        };
        // What a round met when the deadline cut it off must not hide the last real cause.
        let says_little = ended - started < Duration::from_secs(1)
            || (met(Code::ApiTimeout) && !progress.last.passed());
        if ended >= settings.patience.timeout && !round.passed && progress.rounds > 0 && says_little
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
