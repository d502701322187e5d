//! The result: what a run found, and its verdict.

mod code;
pub(crate) mod finding;
mod outcome;
mod rollout;
mod summary;
pub(crate) mod text;
pub(crate) mod timeline;

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use serde::{Serialize, Serializer};

pub use self::code::Code;
use self::timeline::{Entry, Timeline};
pub(crate) use self::{
    finding::{Finding, Object, Outlook},
    outcome::{Outcome, Status},
    rollout::Rollout,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Ready,
    Permanent,
    TimedOut,
    OutOfRetries,
    Interrupted,
    BadInput(String),
    Crashed(String),
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ServerState {
    pub url: String,
    pub version: Option<String>,
    pub ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Skipped {
    pub check: &'static str,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct CheckState {
    pub name: &'static str,
    pub status: Status,
}

/// What one round saw.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observation {
    pub checks: Vec<CheckState>,
    pub servers: Vec<ServerState>,
    pub findings: Vec<Finding>,
    pub skipped: BTreeSet<Skipped>,
    pub server_warnings: BTreeSet<String>,
    pub rollout: Option<Box<Rollout>>,
}

impl Observation {
    pub fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocks())
    }

    pub fn passed(&self) -> bool {
        self.blockers().next().is_none()
    }
}

/// What a run knows so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub rounds: u32,
    pub last: Observation,
    pub timeline: Timeline,
}

/// Every text in it is safe to print.
#[derive(Debug, Serialize)]
pub(crate) struct Report {
    #[serde(skip)]
    pub verdict: Verdict,
    ready: bool,
    failed: bool,
    changed: bool,
    pub msg: String,
    #[serde(serialize_with = "seconds")]
    pub elapsed: Duration,
    rounds: u32,
    checks: Vec<CheckState>,
    pub servers: Vec<ServerState>,
    pub findings: Vec<Finding>,
    pub timeline: Vec<Entry>,
    pub skipped_checks: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<Rollout>>,
    warnings: Vec<String>,
    summary: Vec<String>,
    /// The verdict alone, for output that shows the findings beside it.
    #[serde(skip)]
    pub headline: String,
    #[serde(skip)]
    pub server_warnings: Vec<String>,
}

impl Report {
    pub fn new(verdict: Verdict, elapsed: Duration, progress: Progress) -> Self {
        let Progress {
            rounds,
            mut last,
            mut timeline,
        } = progress;
        timeline.record(elapsed, &last.findings);
        last.findings = last.findings.into_iter().map(Finding::printable).collect();
        let of_servers = last
            .servers
            .iter_mut()
            .flat_map(|it| it.version.iter_mut().chain([&mut it.url]));
        for text in of_servers.chain(timeline.entries.iter_mut().flat_map(|it| &mut it.server)) {
            *text = text::printable_line(text);
        }
        let printable = |skipped: &Skipped| Skipped {
            reason: text::printable_line(&skipped.reason),
            ..*skipped
        };
        let skipped_checks: Vec<_> = last.skipped.iter().map(printable).collect();
        let server_warnings: Vec<_> = last
            .server_warnings
            .iter()
            .map(|warning| text::printable_line(warning))
            .collect();
        let warned = last.findings.iter().filter(|finding| !finding.blocks());
        let warnings: BTreeSet<_> = warned
            .map(summary::warning)
            .chain(server_warnings.clone())
            .collect();
        let headline = summary::headline(&verdict, elapsed, rounds, &last, &timeline);
        let ready = verdict == Verdict::Ready;
        Self {
            ready,
            failed: !ready,
            changed: false,
            msg: summary::msg(&verdict, elapsed, &last).unwrap_or_else(|| headline.clone()),
            summary: summary::lines(&headline, &last, &skipped_checks),
            warnings: warnings.into_iter().collect(),
            rollout: last.rollout,
            checks: last.checks,
            servers: last.servers,
            findings: last.findings,
            timeline: timeline.entries,
            verdict,
            elapsed,
            rounds,
            skipped_checks,
            headline,
            server_warnings,
        }
    }

    pub fn bad_input(reason: impl ToString) -> Self {
        Self::new(
            Verdict::BadInput(reason.to_string()),
            Duration::ZERO,
            Progress::default(),
        )
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.verdict {
            Verdict::Ready => 0,
            Verdict::BadInput(_) => 2,
            _ => 1,
        })
    }
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_millis() as f64 / 1000.0)
}
