//! Ansible's protocol for binary modules: a file of arguments in, one JSON object out.

mod role;

use std::{path::Path, process::ExitCode};

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use self::role::Call;
use crate::{
    flow::Step,
    input, limits, output,
    render::html,
    report::{Report, digest},
    run, secrets,
    settings::{Error, Settings},
};

type Options = Map<String, Value>;

const ROLE: &str = "_role";
/// The results of many clusters by name, of which playbooks/survey.yml wants one page.
const SURVEY: &str = "_survey";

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
    if let Some(clusters) = options.remove(SURVEY) {
        let clusters = serde_json::from_value(clusters)
            .map_err(|_| "The survey is not of this module's release.".to_owned())?;
        let answer = json!({"changed": false, "page": html::survey(&clusters)});
        return Ok((answer, ExitCode::SUCCESS));
    }
    let Some(call) = options.remove(ROLE) else {
        let report = check(options, None, start).unwrap_or_else(Report::bad_input);
        return Ok((result(&report), report.exit_code()));
    };
    let call: Call = serde_json::from_value(call)
        .map_err(|_| "The role is not of this module's release.".to_owned())?;
    let Some(stage) = call.stage else {
        let answer = json!({"changed": false, ROLE: call.conclusion(&options)});
        return Ok((answer, ExitCode::SUCCESS));
    };
    let report = check(options, Some(call.step(stage)), start).unwrap_or_else(Report::bad_input);
    let mut result = report.to_json();
    result["warnings"] = json!([]);
    result[ROLE] = json!(call.answer(&report));
    Ok((result, report.exit_code()))
}

fn check(mut options: Options, step: Option<Step>, start: Instant) -> Result<Report, Error> {
    let patience = step
        .as_ref()
        .map(|it| it.complete(&mut options))
        .transpose()?;
    let timeout = Settings::timeout(&options)?;
    let settings = move || {
        let settings = step.map_or_else(|| Settings::new(&options), |it| it.settings(&options));
        let mut settings = settings.map_err(|error| error.to_string())?;
        settings.schedule.patience = patience.flatten();
        Ok(settings)
    };
    Ok(run::supervise(start, timeout, settings, |_, _| ()))
}

/// Ansible prints `warnings` before all else.
fn result(report: &Report) -> Value {
    let mut result = report.to_json();
    let lead = (!report.blockers.is_empty() && !report.warnings.is_empty()).then(|| {
        let blockers = digest::blocking(&report.findings);
        format!("Not ready, because of {blockers}. The other warnings do not block.")
    });
    result["warnings"] = lead.into_iter().chain(report.brief_warnings()).collect();
    result
}

fn options(arguments: &Path) -> Result<Options, String> {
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
