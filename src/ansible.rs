//! Ansible's protocol for binary modules: a file of arguments in, one JSON object out.

use std::{io::Write, path::Path, process::ExitCode};

use serde_json::{Map, Value};
use tokio::time::Instant;

use crate::{input, limits, report::Report, run, settings::Settings};

pub fn main(arguments: &Path) -> ExitCode {
    run::answer_panics(print);
    let start = Instant::now();
    let run = |options: Map<String, Value>| {
        let timeout = Settings::timeout(&options).map_err(|error| error.to_string())?;
        let settings = move || Settings::new(&options).map_err(|error| error.to_string());
        Ok(run::supervise(start, timeout, settings, |_, _| ()))
    };
    let report = options(arguments)
        .and_then(run)
        .unwrap_or_else(Report::bad_input);
    print(&report);
    report.exit_code()
}

fn print(report: &Report) {
    // With standard output closed there is nobody left to tell.
    let _ = writeln!(std::io::stdout(), "{}", report.to_json());
}

fn options(arguments: &Path) -> Result<Map<String, Value>, String> {
    let unusable = |reason: &dyn std::fmt::Display| {
        format!(
            "The arguments file {} cannot be used: {reason}.",
            arguments.display()
        )
    };
    let text = input::read_file(arguments, limits::ARGS_BYTES).map_err(|error| unusable(&error))?;
    input::limit_json(&text).map_err(|error| unusable(&error))?;
    let Value::Object(mut options) = serde_json::from_str(&text)
        .map_err(|error| unusable(&format!("it is not JSON: {error}")))?
    else {
        return Err(unusable(&"it does not hold a JSON object"));
    };
    // Check mode is among these: it changes nothing, since nothing is ever changed.
    options.retain(|name, _| !name.starts_with("_ansible_"));
    Ok(options)
}
