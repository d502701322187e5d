//! The survey, again and again. Each is a process of its own, so that its memory is given back
//! whole, and its files, such as the waivers, are read anew.

use std::{cell::RefCell, convert::Infallible, process::Stdio, time::Duration};

use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::{process::Command, sync::Notify, time::timeout};

use super::{latest::Latest, log};
use crate::{
    cli::flags::{FOR_SERVE, flag_of},
    findings::Finding,
    input::os_reason,
    model::version::Version,
    report::Report,
    settings::{Settings, values},
    text::printable_line,
};

/// After one that did not reach the cluster.
const RETRY: Duration = Duration::from_secs(30);
/// The survey keeps its own deadline, and is given this much more to say so.
const OVERRUN: Duration = Duration::from_secs(10);

pub struct Surveyor {
    options: Map<String, Value>,
    pub interval: Duration,
    pub timeout: Duration,
}

impl Surveyor {
    pub fn new(options: &Map<String, Value>, interval: Duration) -> Result<Self, String> {
        let mut options = options.clone();
        // It is not here to wait: one more round confirms what it found.
        options.entry("retries").or_insert("1".into());
        if options.values().flat_map(values::items).any(|it| it == "-") {
            return Err(
                "serve reads its files for each survey, so none can be standard input.".into(),
            );
        }
        Ok(Self {
            timeout: Settings::timeout(&options).map_err(|error| error.to_string())? + OVERRUN,
            options,
            interval,
        })
    }

    /// The first comes when `now` is notified.
    pub async fn repeat(&self, latest: &RefCell<Latest>, now: &Notify) -> Infallible {
        now.notified().await;
        loop {
            let running = latest.borrow().upgrade().server_version.clone();
            let survey = self.once(running.as_deref()).await;
            let (pause, words) = match &survey {
                Ok(report) => (self.interval, report.summary.first().unwrap_or(&report.msg)),
                Err(reason) => (self.interval.min(RETRY), reason),
            };
            log(&format!(
                "{:.0} survey: {}\n",
                Timestamp::now(),
                printable_line(words)
            ));
            latest.borrow_mut().record(survey);
            let _ = timeout(pause, now.notified()).await;
        }
    }

    /// An error is a sentence.
    async fn once(&self, running: Option<&str>) -> Result<Report, String> {
        // Unlike its path, this stays good when the binary is replaced.
        let mut command = Command::new("/proc/self/exe");
        command.args(["check", "--read-only", "--output=json", &flag_of(FOR_SERVE)]);
        for (name, given) in &self.options {
            let given = values::items(given).filter_map(Value::as_str);
            command.args(given.map(|it| format!("{}={it}", flag_of(name))));
        }
        if !self.options.contains_key("target_version") {
            let running = running.and_then(|it| it.parse::<Version>().ok());
            let running =
                running.ok_or("The cluster's version is not known, and so neither is the next.")?;
            command.arg(format!("--to=1.{}", running.minor.saturating_add(1)));
        }
        let ended = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let ended = timeout(self.timeout, ended).await;
        let ended = ended.map_err(|_| "It did not end in time.")?;
        let ended =
            ended.map_err(|error| format!("It could not be started: {}.", os_reason(&error)))?;
        let report: Report = serde_json::from_slice(&ended.stdout)
            .map_err(|_| format!("It gave no report, and ended with {}.", ended.status))?;
        let has_no_answer = |it: &Finding| it.blocks() && it.is_unanswered();
        match report.checks.is_empty() || report.findings.iter().any(has_no_answer) {
            true => Err(report.msg),
            false => Ok(report),
        }
    }
}
