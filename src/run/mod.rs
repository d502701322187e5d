//! Rounds and the clock.

mod follow;
mod misplaced;
mod recheck;
mod round;
mod route;
mod servers;
mod severity;
mod supervisor;
mod wait;

use std::{rc::Rc, time::Duration};

use tokio::time::{Instant, sleep_until};

pub use self::{
    follow::{Follower, Patience},
    supervisor::{answer_panics, supervise},
};
use self::{
    round::Rounds,
    wait::{Next, Round, Waiter},
};
use crate::{
    checks::{self, Row},
    cluster::{ServerPool, Snapshot, kubeconfig::Access},
    findings::Code,
    flow,
    model::Node,
    report::{Cluster, Ending, Progress, Unasked},
    settings::Settings,
};

/// Tells `observe` what is known, once the input is read and after each round.
async fn run(mut settings: Settings, start: Instant, observe: impl Fn(&Progress)) -> Ending {
    let (deadline, mut pool) = (start + settings.schedule.timeout, None);
    let mut progress = Progress {
        target_version: settings.target_text.clone(),
        ..Progress::default()
    };
    if checks::chosen(&settings).iter().any(Row::needs_a_server) {
        let access =
            match Access::load(&settings.kubeconfig, settings.context.as_deref(), deadline).await {
                Ok(access) if settings.read_only => access.read_only(),
                Ok(access) => access,
                Err(error) => return Ending::BadInput(error.to_string()),
            };
        progress.cluster = Some(Cluster {
            context: access.context.clone(),
            server: access.server().to_string(),
            version: None,
        });
        pool = Some(ServerPool::new(access, &settings.api_servers, deadline));
    }
    progress.ask(&settings);
    observe(&progress);
    if !settings.cordons.is_empty() {
        let nodes = match &mut pool {
            Some(pool)
                if settings
                    .cordons
                    .iter()
                    .any(|it| !it.is_certain || it.is_before_kubeadm) =>
            {
                nodes(pool).await
            }
            _ => None,
        };
        flow::allow_for_cordons(&mut settings, nodes.as_deref());
    }
    let mut rounds = Rounds::new(&settings, &checks::chosen(&settings), pool);
    let mut waiter = Waiter::new(settings.schedule);
    loop {
        let (seen, round) = rounds.next(start).await;
        let Round { started, ended, .. } = round;
        // What a round met when the deadline cut it off must not hide the last real cause.
        let was_cut_off = seen.met(Code::ApiTimeout) || seen.met(Code::CheckIncomplete);
        let says_little =
            ended - started < Duration::from_secs(1) || (was_cut_off && !progress.last.passed());
        if ended >= settings.schedule.timeout && !round.passed && progress.rounds > 0 && says_little
        {
            return Ending::TimedOut;
        }
        progress.rounds += 1;
        progress.timeline.record(ended, seen.awaited());
        progress.unasked = Unasked::of(&settings, &seen);
        progress.last = seen;
        progress.ask(&settings);
        observe(&progress);
        match waiter.after(&round) {
            Next::RoundAt(at) => pause_until(start + at).await,
            Next::StopAt(at, ending) => {
                pause_until(start + at).await;
                return ending;
            }
        }
    }
}

/// If they cannot be read, the checks say why.
async fn nodes(pool: &mut ServerPool) -> Option<Vec<Rc<Node>>> {
    let (statuses, _) = pool.poll().await;
    let up = Vec::from_iter(statuses.iter().filter(|it| it.can_be_asked()));
    Snapshot::of(&up)?.nodes().await.into_found()
}

/// tokio's timer would round no pause at all up to a millisecond or two.
async fn pause_until(instant: Instant) {
    if instant > Instant::now() {
        sleep_until(instant).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_check_of_the_host_needs_no_kubeconfig() {
        let root = tempfile::tempdir().unwrap();
        for (checks, is_ready) in [("host", true), ("host,kubeadm", false)] {
            let options =
                json!({"kubeconfig": "/no/such/file", "checks": checks, "host_root": root.path()});
            let settings = Settings::new(options.as_object().unwrap()).unwrap();
            match run(settings, Instant::now(), |_| ()).await {
                Ending::Passed => assert!(is_ready),
                ending => assert!(
                    !is_ready && matches!(ending, Ending::BadInput(_)),
                    "{ending:?}"
                ),
            }
        }
    }
}
