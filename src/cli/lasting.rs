//! What the commands that follow an upgrade share.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::ArgMatches;
use futures_util::future::select_all;
use tokio::{
    runtime::Builder,
    signal::unix::{SignalKind, signal},
    task::LocalSet,
};

use super::flags;
use crate::{run, text::printable_line};

/// An error is bad input.
pub fn main(command: impl Future<Output = Result<ExitCode, String>>) -> ExitCode {
    run::answer_panics(|report| complain(&report.msg));
    let runtime = match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return complain(&error.to_string()),
    };
    let ended = LocalSet::new().block_on(&runtime, command);
    runtime.shutdown_background();
    ended.unwrap_or_else(|error| complain(&error))
}

fn complain(error: &str) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {}", printable_line(error));
    ExitCode::from(2)
}

pub fn stall(flags: &ArgMatches) -> Result<Duration, String> {
    Ok(flags::duration(flags, "stall")?.unwrap_or_default())
}

/// The first process of a container gets no signal that it has no handler for.
pub async fn signalled() {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
    let signals = kinds.into_iter().filter_map(|kind| signal(kind).ok());
    let waits = Vec::from_iter(signals.map(|mut it| Box::pin(async move { it.recv().await })));
    match waits.is_empty() {
        true => std::future::pending().await,
        false => drop(select_all(waits).await),
    }
}
