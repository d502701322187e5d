//! The result: what a run found, and its verdict.

mod asked;
pub mod digest;
pub mod picture;
pub mod route;
pub mod summary;
pub mod timeline;
mod unasked;
mod verdict;

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

use self::timeline::{Entry, Timeline};
pub use self::{
    asked::{Asked, versions_of},
    unasked::Unasked,
    verdict::{Ending, Verdict},
};
use crate::{
    findings::{
        Addon, Check, Code, Cost, Finding, Origin, Rollout, Status, Step, Suggestion, Waived,
    },
    model::NodePatches,
    model::Outlook,
    text,
};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ServerState {
    pub url: String,
    pub version: Option<String>,
    pub ready: bool,
    /// It is another address of the servers that the cluster lists.
    #[serde(skip)]
    pub is_alias: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Skipped {
    pub check: Origin,
    pub reason: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CheckState {
    pub name: Origin,
    pub status: Status,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Cluster {
    pub context: String,
    /// The kubeconfig's.
    pub server: String,
    pub version: Option<String>,
}

/// What one round saw.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub checks: Vec<CheckState>,
    pub servers: Vec<ServerState>,
    pub findings: Vec<Finding>,
    pub waived: Vec<Waived>,
    pub skipped: BTreeSet<Skipped>,
    pub server_warnings: BTreeSet<String>,
    pub rollout: Option<Box<Rollout>>,
    pub cost: Vec<Cost>,
    pub node_versions: asked::NodeVersions,
    /// Names that the cluster has, and so no secrets.
    pub confirmed: BTreeSet<String>,
    pub patches: Option<Box<NodePatches>>,
    pub addons: Vec<Addon>,
    pub route: Vec<Step>,
    /// A risk fails the run.
    pub is_strict: bool,
}

impl Observation {
    pub fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocks())
    }

    pub fn risks(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.risk)
    }

    /// What another round is worth running for: the blockers, or else the risks if all will pass.
    pub fn awaited(&self) -> impl Iterator<Item = &Finding> {
        let will_pass = |it: &Finding| it.outlook == Outlook::Transient;
        let awaits_risks = self.is_strict && self.passed() && self.risks().all(will_pass);
        (self.findings.iter()).filter(move |it| it.blocks() || (it.risk && awaits_risks))
    }

    pub fn met(&self, code: Code) -> bool {
        self.blockers().any(|finding| finding.code == code)
    }

    pub fn passed(&self) -> bool {
        self.blockers().next().is_none()
    }
}

/// What a run knows so far.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// None if no check needs one.
    pub cluster: Option<Cluster>,
    pub target_version: Option<String>,
    pub asked: Asked,
    pub unasked: Option<Unasked>,
    pub rounds: u32,
    pub last: Observation,
    pub timeline: Timeline,
}

/// Every text in it is safe to print. What a document needs of it can be read back.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Report {
    #[serde(skip)]
    pub ending: Ending,
    pub verdict: Verdict,
    /// Whether to go on, which without `strict` an unsure run does too.
    pub ready: bool,
    #[serde(skip_deserializing)]
    failed: bool,
    #[serde(skip_deserializing)]
    changed: bool,
    pub msg: String,
    /// Ansible prints keys in their order, so a failed task opens with this one.
    #[serde(skip_deserializing)]
    pub blockers: Vec<String>,
    pub cluster: Option<Cluster>,
    pub target_version: Option<String>,
    pub checked_at: Option<Timestamp>,
    pub module_version: Option<String>,
    #[serde(serialize_with = "seconds", skip_deserializing)]
    pub elapsed: Duration,
    rounds: u32,
    pub checks: Vec<CheckState>,
    pub servers: Vec<ServerState>,
    pub findings: Vec<Finding>,
    /// Only for a target that is more than one minor ahead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub route: Vec<Step>,
    pub waived: Vec<Waived>,
    /// They would accept every risk of an unsure run.
    pub suggested_waivers: Vec<Suggestion>,
    /// Named so that Ansible prints it after `blockers`.
    #[serde(rename = "was_asked")]
    pub asked: Asked,
    pub not_asked: Option<Unasked>,
    #[serde(skip_deserializing)]
    pub timeline: Vec<Entry>,
    pub skipped_checks: Vec<Skipped>,
    /// Only with its check, since Ansible prints it before `blockers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    addons: Option<Vec<Addon>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<Rollout>>,
    /// One for each rollout that was played.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cost: Vec<Cost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeadm_patches: Option<Box<NodePatches>>,
    #[serde(skip_deserializing)]
    pub warnings: Vec<String>,
    pub summary: Vec<String>,
    /// The verdict alone, for output that shows the checks and the findings beside it.
    #[serde(skip)]
    pub conclusion: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub server_warnings: Vec<String>,
}

impl Report {
    pub fn new(ending: Ending, elapsed: Duration, progress: Progress) -> Self {
        let Progress {
            mut cluster,
            target_version,
            asked,
            unasked,
            rounds,
            mut last,
            mut timeline,
        } = progress;
        timeline.record(elapsed, last.awaited());
        last.findings = last.findings.into_iter().map(Finding::printable).collect();
        last.waived = last.waived.into_iter().map(Waived::printable).collect();
        last.addons = last.addons.into_iter().map(Addon::printable).collect();
        let of_servers = last
            .servers
            .iter_mut()
            .flat_map(|it| it.version.iter_mut().chain([&mut it.url]));
        let of_timeline = timeline.entries.iter_mut().flat_map(|it| &mut it.server);
        let of_cluster = cluster
            .iter_mut()
            .flat_map(|it| [&mut it.context, &mut it.server]);
        for text in of_servers.chain(of_timeline).chain(of_cluster) {
            *text = text::printable_line(text);
        }
        let printable = |skipped: &Skipped| Skipped {
            reason: text::printable_line(&skipped.reason),
            ..*skipped
        };
        let server_warnings: Vec<_> = last
            .server_warnings
            .iter()
            .map(|warning| text::printable_line(warning))
            .collect();
        let verdict = Verdict::of(&ending, &last);
        let not_asked = unasked.filter(|_| verdict != Verdict::Blocked);
        let risks = last.risks().filter(|_| verdict == Verdict::Unsure);
        let suggested_waivers =
            Vec::from_iter(digest::distinct(risks.flat_map(Suggestion::all_for)));
        let run = summary::Run {
            verdict,
            ending: &ending,
            elapsed,
            rounds,
            last: &last,
            timeline: &timeline,
            unasked: not_asked.as_ref(),
        };
        let (conclusion, headline) = (run.headline(""), run.headline(&summary::coverage(&last)));
        let ready = verdict == Verdict::Ready || (verdict == Verdict::Unsure && !last.is_strict);
        let mut report = Self {
            ready,
            failed: !ready,
            changed: false,
            msg: run.msg().unwrap_or_else(|| headline.clone()),
            blockers: summary::listed(last.blockers()),
            warnings: [
                summary::listed(last.findings.iter().filter(|it| !it.blocks())),
                server_warnings.clone(),
            ]
            .concat(),
            cluster: cluster.map(|cluster| Cluster {
                version: last.servers.iter().find_map(|it| it.version.clone()),
                ..cluster
            }),
            target_version: target_version.as_deref().map(text::printable_line),
            checked_at: Timestamp::from_second(Timestamp::now().as_second()).ok(),
            module_version: Some(env!("CARGO_PKG_VERSION").into()),
            skipped_checks: last.skipped.iter().map(printable).collect(),
            summary: vec![headline],
            addons: (last.checks.iter().any(|it| it.name == Check::Addons)).then_some(last.addons),
            rollout: last.rollout,
            cost: last.cost.into_iter().map(Cost::printable).collect(),
            kubeadm_patches: last.patches,
            checks: last.checks,
            servers: last.servers,
            findings: last.findings,
            route: last.route.into_iter().map(Step::printable).collect(),
            waived: last.waived,
            timeline: timeline.entries,
            ending,
            verdict,
            suggested_waivers,
            asked: asked.printable(),
            not_asked,
            elapsed,
            rounds,
            conclusion,
            server_warnings,
        };
        report.summary.extend(summary::details(&report));
        report
    }

    pub fn addons(&self) -> &[Addon] {
        self.addons.as_deref().unwrap_or_default()
    }

    /// The rollout that the options describe, unless a cost shows its batches.
    pub fn uncosted_rollout(&self) -> Option<&Rollout> {
        let is_shown = self.cost.iter().any(|it| it.plan.is_none());
        self.rollout.as_deref().filter(|_| !is_shown)
    }

    /// `warnings`, with one line in place of several routine ones.
    pub fn brief_warnings(&self) -> Vec<String> {
        let count = self.findings.iter().filter(|it| it.routine).count();
        let Some(line) = digest::routine(&self.findings).filter(|_| count > 1) else {
            return self.warnings.clone();
        };
        let others = self
            .findings
            .iter()
            .filter(|it| !it.routine && !it.blocks());
        let mut lines = summary::listed(others);
        lines.push(format!("routine: {line}"));
        lines.extend_from_slice(&self.server_warnings);
        lines
    }

    /// Such as "from v1.34.3 to 1.35", with as much of that as is known.
    pub fn path(&self) -> Option<String> {
        let from = self.cluster.as_ref().and_then(|it| it.version.as_ref());
        let is_over = self
            .checks
            .iter()
            .any(|check| check.name == Check::Upgraded);
        match (from, &self.target_version) {
            (Some(from), Some(to)) if is_over => {
                Some(format!("at {from}, and meant to be at {to}"))
            }
            (Some(from), Some(to)) => Some(format!("from {from} to {to}")),
            (Some(from), None) => Some(format!("at {from}, with no target")),
            (None, to) => to.as_ref().map(|to| format!("to {to}")),
        }
    }

    /// How each check went, and the servers' own part where it left something out.
    pub fn statuses(&self) -> impl Iterator<Item = (Origin, Status)> {
        let of_servers = self
            .left_out(Origin::Server)
            .next()
            .map(|_| (Origin::Server, Status::Incomplete));
        self.checks
            .iter()
            .map(|it| (it.name, it.status))
            .chain(of_servers)
    }

    /// What a check left out, or stood in for.
    pub fn left_out(&self, check: Origin) -> impl Iterator<Item = &str> {
        let own = self
            .skipped_checks
            .iter()
            .filter(move |it| it.check == check);
        own.map(|it| it.reason.as_str())
    }

    pub fn bad_input(reason: impl ToString) -> Self {
        Self::new(
            Ending::BadInput(reason.to_string()),
            Duration::ZERO,
            Progress::default(),
        )
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.ending {
            _ if self.ready => 0,
            Ending::BadInput(_) => 2,
            _ => 1,
        })
    }
}

fn seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_millis() as f64 / 1000.0)
}
