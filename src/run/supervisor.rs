//! Makes sure that there is an answer: whatever the run does, it does on another thread.

use std::{
    ops::ControlFlow,
    panic, process,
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
        let verdict = work(&settings, start, &sender, stopped);
        drop(sender.send(Event::Done(verdict)));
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
                break Verdict::BadInput(
                    "The kubeconfig, or a file that it names, could not be read before the \
                     timeout."
                        .into(),
                );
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

/// From now on a panic on any thread is printed as a report, and ends the process. A hook, since
/// the release binary does not unwind: the tables for that would be a fifth of its size.
pub fn answer_panics(print: impl Fn(&Report) + Send + Sync + 'static) {
    panic::set_hook(Box::new(move |panic| {
        print(&Report::new(
            Verdict::Crashed(panic.to_string()),
            Duration::ZERO,
            Progress::default(),
        ));
        process::exit(1);
    }));
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;

    #[test]
    fn a_panic_is_a_failed_result_without_secrets() {
        // The hook ends the process, so the test runs itself again to panic there.
        if env::var_os("PANIC_HERE").is_some() {
            crate::secrets::register("token-in-a-panic");
            answer_panics(|report| eprintln!("{}", report.to_json()));
            thread::spawn(|| panic!("bad header token-in-a-panic"))
                .join()
                .unwrap();
        }
        let mut again = process::Command::new(env::current_exe().unwrap());
        let output = again
            .args(["a_panic_is_a_failed_result", "--nocapture"])
            .env("PANIC_HERE", "1")
            .output()
            .unwrap();
        let result: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        let msg = result["msg"].as_str().unwrap();
        assert_eq!(
            (output.status.code(), &result["failed"]),
            (Some(1), &true.into())
        );
        assert!(
            msg.contains("has a bug")
                && msg.contains("bad header")
                && !msg.contains("token-in-a-panic"),
            "{msg}"
        );
    }
}
