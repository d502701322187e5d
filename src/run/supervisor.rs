//! Makes sure that there is an answer: whatever the run does, it does on another thread.

use std::{
    any::Any,
    ops::ControlFlow,
    panic::{self, AssertUnwindSafe},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use tokio::{runtime, sync::oneshot, time::Instant};

use crate::{
    report::{Progress, Report, Verdict},
    settings::Settings,
};

const TICK: Duration = Duration::from_millis(100);
/// The run keeps its own deadline. This is for a read of a file that never returns.
const OVERRUN: Duration = Duration::from_millis(700);

enum Event {
    Progress(Progress),
    Done(Verdict),
}

/// Calls `watch` with what is known after each round and each tick. It may break off the run.
pub fn supervise(
    settings: Settings,
    mut watch: impl FnMut(Duration, &Progress) -> ControlFlow<()>,
) -> Report {
    let (start, last_moment) = (Instant::now(), settings.patience.timeout + OVERRUN);
    let (sender, events) = mpsc::channel();
    let (stop, stopped) = oneshot::channel();
    // The thread is never joined, so a name lookup that hangs in it delays nothing.
    thread::spawn(move || {
        let verdict = panic::catch_unwind(AssertUnwindSafe(|| {
            work(&settings, start, &sender, stopped)
        }));
        drop(sender.send(Event::Done(verdict.unwrap_or_else(crashed))));
    });
    let mut known = None;
    let verdict = loop {
        match events.recv_timeout(TICK) {
            Ok(Event::Done(verdict)) => break verdict,
            Ok(Event::Progress(progress)) => known = Some(progress),
            Err(RecvTimeoutError::Disconnected) => {
                break Verdict::Crashed("the run ended without a verdict".into());
            }
            Err(RecvTimeoutError::Timeout) if start.elapsed() < last_moment => {}
            Err(RecvTimeoutError::Timeout) if known.is_some() => break Verdict::TimedOut,
            Err(RecvTimeoutError::Timeout) => {
                break Verdict::BadInput("The kubeconfig, or a file that it names, could not be read before the timeout.".into());
            }
        }
        if watch(
            start.elapsed(),
            known.as_ref().unwrap_or(&Progress::default()),
        )
        .is_break()
        {
            // Gives the run a moment to end a credential plugin, which would outlive us.
            let _ = stop.send(()).map(|()| events.recv_timeout(TICK));
            break Verdict::Interrupted;
        }
    };
    Report::new(verdict, start.elapsed(), known.unwrap_or_default())
}

fn work(
    settings: &Settings,
    start: Instant,
    events: &Sender<Event>,
    stopped: oneshot::Receiver<()>,
) -> Verdict {
    let runtime = match runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return Verdict::Crashed(error.to_string()),
    };
    let observe = |progress: &Progress| drop(events.send(Event::Progress(progress.clone())));
    let verdict = runtime.block_on(async {
        tokio::select! {
            verdict = super::run(settings, start, observe) => verdict,
            _ = stopped => Verdict::Interrupted,
        }
    });
    runtime.shutdown_background();
    verdict
}

/// Turns a panic into a report.
pub fn survive(work: impl FnOnce() -> Report) -> Report {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Report::new(crashed(panic), Duration::ZERO, Progress::default()))
}

fn crashed(panic: Box<dyn Any + Send>) -> Verdict {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    Verdict::Crashed(message.unwrap_or("a panic").to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failed_result_without_secrets() {
        crate::secrets::register("token-in-a-panic");
        let result = serde_json::to_value(survive(|| {
            panic!("bad header {}", String::from("token-in-a-panic"))
        }))
        .unwrap();
        let msg = result["msg"].as_str().unwrap();
        assert_eq!(
            (&result["failed"], &result["ready"]),
            (&true.into(), &false.into())
        );
        assert!(
            msg.contains("has a bug")
                && msg.contains("bad header")
                && !msg.contains("token-in-a-panic"),
            "{msg}"
        );
    }
}
