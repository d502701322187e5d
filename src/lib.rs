//! Tells whether a Kubernetes cluster will really accept its upgrade.
//!
//! This is a program: what is public here serves its own tests.
//! docs/contributing/architecture.md is the map.

mod ansible;
mod checks;
mod cli;
mod cluster;
pub mod findings;
#[cfg(test)]
mod fixtures;
mod flow;
pub mod input;
mod knowledge;
pub mod limits;
mod model;
mod output;
mod releases;
mod render;
mod report;
mod run;
mod secrets;
pub mod settings;
mod text;

use std::{env, ffi::OsString, process::ExitCode};

/// With a file's path as its one argument this is the Ansible module, and otherwise a command.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().collect();
    match arguments.as_slice() {
        [_, path] if cli::is_path(path) => ansible::main(path.as_ref()),
        _ => cli::main(arguments),
    }
}

/// The same cases on every run, so that a property test cannot flake.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
