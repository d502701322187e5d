//! Ansible's protocol for binary modules: a file of arguments in, one JSON object out.

use std::{io::Write, ops::ControlFlow, path::Path, process::ExitCode};

use serde_json::{Map, Value};

use crate::{input, limits, report::Report, run, settings::Settings};

pub fn main(arguments: &Path) -> ExitCode {
    run::answer_panics(print);
    let report = match settings(arguments) {
        Ok(settings) => run::supervise(settings, |_, _| ControlFlow::Continue(())),
        Err(reason) => Report::bad_input(reason),
    };
    print(&report);
    report.exit_code()
}

fn print(report: &Report) {
    // With standard output closed there is nobody left to tell.
    let _ = writeln!(std::io::stdout(), "{}", report.to_json());
}

fn settings(arguments: &Path) -> Result<Settings, String> {
    let unusable = |reason: &dyn std::fmt::Display| {
        format!(
            "The arguments file {} cannot be used: {reason}.",
            arguments.display()
        )
    };
    let text = input::read_file(arguments, limits::ARGS_BYTES).map_err(|error| unusable(&error))?;
    let Value::Object(options) = serde_json::from_str(&text)
        .map_err(|error| unusable(&format!("it is not JSON: {error}")))?
    else {
        return Err(unusable(&"it does not hold a JSON object"));
    };
    // Check mode is among these: it changes nothing, since nothing is ever changed.
    let options: Map<_, _> = options
        .into_iter()
        .filter(|(name, _)| !name.starts_with("_ansible_"))
        .collect();
    Settings::new(&options).map_err(|error| error.to_string())
}
