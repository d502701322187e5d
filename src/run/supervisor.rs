//! Makes sure that there is an answer: whatever the run does, it does on another thread.

use std::{
    panic,
    process::{self, ExitCode},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::{runtime, sync::oneshot, time::Instant};

use crate::{
    limits,
    report::{Ending, Progress, Report},
    settings::Settings,
};

const TICK: Duration = Duration::from_millis(100);
/// The run keeps its own deadline. This is for work that does not look at it, such as reading a
/// pipe.
const OVERRUN: Duration = Duration::from_millis(700);

enum Event {
    Progress(Box<Progress>),
    Done(Ending),
}

/// `timeout` counts from `start`, and covers `read_input` too. Calls `watch` with what is known
/// after each round and each tick. A signal ends the run with that.
pub fn supervise(
    start: Instant,
    timeout: Duration,
    read_input: impl FnOnce() -> Result<Settings, String> + Send + 'static,
    mut watch: impl FnMut(Duration, &Progress),
) -> Report {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // Without a handler the signal just ends the process, which is no worse.
        let _ = signal_hook::flag::register(signal, Arc::clone(&interrupted));
    }
    let (sender, events) = mpsc::channel();
    let (stop, stopped) = oneshot::channel();
    // The thread is never joined, so whatever hangs in it delays nothing. If it cannot start, its
    // end of the channel is dropped.
    let thread = thread::Builder::new().stack_size(limits::STACK_BYTES);
    drop(thread.spawn(move || {
        let ending =
            read_input().map_or_else(Ending::BadInput, |it| work(it, start, &sender, stopped));
        drop(sender.send(Event::Done(ending)));
    }));
    let mut known = None;
    let ending = loop {
        match events.recv_timeout(TICK) {
            Ok(Event::Done(ending)) => break ending,
            Ok(Event::Progress(progress)) => known = Some(*progress),
            Err(RecvTimeoutError::Disconnected) => {
                break Ending::Crashed("the run ended without a verdict".into());
            }
            Err(RecvTimeoutError::Timeout) if start.elapsed() < timeout + OVERRUN => {}
            Err(RecvTimeoutError::Timeout) if known.is_some() => break Ending::TimedOut,
            Err(RecvTimeoutError::Timeout) => {
                break Ending::BadInput(
                    "Reading the probes or the kubeconfig did not end before the timeout.".into(),
                );
            }
        }
        if interrupted.load(Ordering::Relaxed) {
            // Lets the run end a credential plugin, which would outlive us.
            let _ = stop.send(());
            while let Ok(Event::Progress(_)) = events.recv_timeout(OVERRUN) {}
            break Ending::Interrupted;
        }
        watch(
            start.elapsed(),
            known.as_ref().unwrap_or(&Progress::default()),
        );
    };
    Report::new(ending, start.elapsed(), known.unwrap_or_default())
}

fn work(
    settings: Settings,
    start: Instant,
    events: &Sender<Event>,
    stopped: oneshot::Receiver<()>,
) -> Ending {
    let runtime = match runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return Ending::Crashed(error.to_string()),
    };
    let observe = |progress: &Progress| drop(events.send(Event::Progress(progress.clone().into())));
    let ending = runtime.block_on(async {
        tokio::select! {
            biased;
            _ = stopped => Ending::Interrupted,
            ending = super::run(settings, start, observe) => ending,
        }
    });
    runtime.shutdown_background();
    ending
}

/// From now on a panic on any thread is printed as a report, and ends the process. A hook, since
/// the release binary does not unwind: the tables for that would be a fifth of its size.
pub fn answer_panics(print: impl Fn(&Report) -> ExitCode + Send + Sync + 'static) {
    panic::set_hook(Box::new(move |panic| {
        print(&Report::new(
            Ending::Crashed(panic.to_string()),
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
            answer_panics(|report| {
                eprintln!("{}", report.to_json());
                report.exit_code()
            });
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
