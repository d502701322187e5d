//! Ansible's protocol for binary modules: a file of arguments in, one JSON object out.

use std::{collections::BTreeMap, path::Path, process::ExitCode};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::{
    findings::Waived,
    input, limits, output,
    render::{Document, Format},
    report::{Report, digest},
    run, secrets,
    settings::{IdleWaivers, Settings},
};

/// The argument `_role`, which only this project's role passes.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    /// It checks a part of what the waivers are for.
    Part,
    /// It checks the rest, and the nodes' own runs have waived these.
    Rest(Vec<Waived>),
    /// It checks nothing, and makes one document of earlier results.
    Document(Box<Results>),
}

#[derive(Deserialize)]
struct Results {
    format: Format,
    ready: bool,
    cluster: Option<Report>,
    nodes: BTreeMap<String, Report>,
}

pub fn main(arguments: &Path) -> ExitCode {
    run::answer_panics(|report| {
        output::print(format!("{}\n", report.to_json()), report.exit_code())
    });
    let start = Instant::now();
    let (result, status) = answer(arguments, start).unwrap_or_else(|reason| {
        let report = Report::bad_input(reason);
        (report.to_json(), report.exit_code())
    });
    output::print(format!("{result}\n"), status)
}

fn answer(arguments: &Path, start: Instant) -> Result<(Value, ExitCode), String> {
    let mut options = options(arguments)?;
    let role = options
        .remove("_role")
        .map(serde_json::from_value)
        .transpose();
    let role =
        role.map_err(|error| format!("The role is not of this module's release: {error}."))?;
    let is_for_the_role = role.is_some();
    let idle_waivers = match role {
        None => None,
        Some(Role::Part) => Some(IdleWaivers::Unreported),
        Some(Role::Rest(waived)) => Some(IdleWaivers::Reported(waived)),
        Some(Role::Document(it)) => {
            let document = Document {
                ready: it.ready,
                cluster: it.cluster.as_ref(),
                nodes: &it.nodes,
            };
            return Ok((
                json!({"changed": false, "document": document.render(it.format)}),
                ExitCode::SUCCESS,
            ));
        }
    };
    let timeout = Settings::timeout(&options).map_err(|error| error.to_string())?;
    let settings = move || match (Settings::new(&options), idle_waivers) {
        (Ok(settings), Some(idle_waivers)) => Ok(settings.for_the_role(idle_waivers)),
        (settings, _) => settings.map_err(|error| error.to_string()),
    };
    let report = run::supervise(start, timeout, settings, |_, _| ());
    Ok((result(&report, is_for_the_role), report.exit_code()))
}

/// Ansible prints `warnings` before all else.
fn result(report: &Report, is_for_the_role: bool) -> Value {
    let mut result = report.to_json();
    if is_for_the_role {
        if report.warnings != report.server_warnings {
            // Its summary shows the findings, and it then puts these back.
            result["_warnings"] =
                std::mem::replace(&mut result["warnings"], json!(report.server_warnings));
        }
        return result;
    }
    let lead = (!report.blockers.is_empty() && !report.warnings.is_empty()).then(|| {
        let blockers = digest::blocking(&report.findings);
        format!("Not ready, because of {blockers}. The other warnings do not block.")
    });
    result["warnings"] = lead.into_iter().chain(report.brief_warnings()).collect();
    result
}

fn options(arguments: &Path) -> Result<Map<String, Value>, String> {
    let unusable = |reason: &dyn std::fmt::Display| {
        let path = secrets::shown_path(Path::new(""), arguments);
        let path = path.unwrap_or("that was named".into());
        format!("The arguments file {path} cannot be used: {reason}.")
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
