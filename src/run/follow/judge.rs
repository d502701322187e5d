//! Whether what holds up an upgrade is a stall. No I/O, and no clock of its own.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::{course::Progress, passage::whole_seconds};
use crate::{
    findings::{Check, Code, Finding, Grounds::Harmless, Origin},
    model::{Object, Outlook, age},
    report::picture::{NodeState, Phase, Picture, State},
    text::{counted, quote, span},
};

/// Controllers take a moment to catch up with each other, and until then anything may seem wrong.
const CONFIRMATION: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub struct Patience {
    /// How long nothing may move.
    pub stall: Duration,
    /// How long a cluster that has never been seen is waited for.
    pub first_sight: Duration,
}

pub struct Judge {
    patience: Patience,
    last: Picture,
    started: Option<Timestamp>,
    has_seen: bool,
    blind_since: Option<Timestamp>,
    /// Since when each fault has been there, and since when it has been permanent.
    sightings: BTreeMap<(String, bool), Timestamp>,
}

impl Judge {
    pub fn new(patience: Patience, target_version: Option<String>) -> Self {
        Self {
            patience,
            last: Picture {
                target_version,
                ..Picture::default()
            },
            started: None,
            has_seen: false,
            blind_since: None,
            sightings: BTreeMap::new(),
        }
    }

    pub fn is_overdue(&self, progress: &Progress) -> bool {
        let Picture {
            moved_at,
            checked_at,
            ..
        } = progress.picture;
        let still_since = moved_at.map(|it| it.max(progress.excused_until.unwrap_or(it)));
        still_since.is_some_and(|it| age(checked_at, it) >= self.patience.stall)
    }

    /// None while the first picture waits for a cause to be confirmed, so that a start half way
    /// does not begin with a wrong one.
    pub fn of(&mut self, progress: Progress, mut findings: Vec<Finding>) -> Option<Picture> {
        let is_overdue = self.is_overdue(&progress);
        let mut picture = progress.picture;
        let now = picture.checked_at;
        let started = *self.started.get_or_insert(now);
        self.blind_since = None;
        self.note(&findings, now);
        let is_stuck = findings.iter().any(|it| self.is_a_dead_end(it, now));
        let is_in_doubt = !is_stuck && !is_overdue && findings.iter().any(is_permanent);
        if !self.has_seen && is_in_doubt && age(now, started) < CONFIRMATION * 2 {
            return None;
        }
        if !self.has_seen {
            self.sightings
                .iter_mut()
                .filter(|it| !it.0.1)
                .for_each(|it| *it.1 = Timestamp::MIN);
        }
        self.has_seen = true;
        if is_stuck || is_overdue {
            picture.state = State::Stalled;
            if !findings.iter().any(Finding::blocks) {
                findings.insert(0, no_progress(&picture, &progress.setbacks));
            }
        } else {
            findings.retain(|it| self.has_lasted(it, false, now));
            findings
                .iter_mut()
                .for_each(|it| it.demote(Harmless, "the upgrade may yet get past it"));
        }
        self.last = Picture {
            checked_at: whole_seconds(now),
            moved_at: picture.moved_at.map(whole_seconds),
            findings,
            ..picture
        };
        Some(self.last.clone())
    }

    /// What was last seen, with why nothing is seen now.
    pub fn without_sight(&mut self, mut findings: Vec<Finding>, now: Timestamp) -> Picture {
        // Every read that failed says the same.
        findings.dedup_by_key(|it| it.identity());
        for finding in &mut findings {
            finding.subject.clear();
            if finding.message.contains(&finding.evidence) {
                finding.evidence.clear();
            }
        }
        let blind_for = age(now, *self.blind_since.get_or_insert(now));
        let is_lost = match self.has_seen {
            true => blind_for >= self.patience.stall,
            false => {
                self.note(&findings, now);
                blind_for >= self.patience.first_sight
                    || findings.iter().any(|it| self.is_a_dead_end(it, now))
            }
        };
        let mut picture = self.last.clone();
        if is_lost {
            picture.state = State::Stalled;
        } else {
            let reason = "API servers restart in an upgrade";
            findings
                .iter_mut()
                .for_each(|it| it.demote(Harmless, reason));
        }
        picture.findings.retain(Finding::blocks);
        picture.findings.extend(findings);
        Picture {
            checked_at: whole_seconds(now),
            watching: false,
            ..picture
        }
    }

    fn note(&mut self, findings: &[Finding], now: Timestamp) {
        let before = std::mem::take(&mut self.sightings);
        let keys = findings
            .iter()
            .flat_map(|it| [key(it, false), key(it, is_permanent(it))]);
        self.sightings.extend(keys.map(|key| {
            let since = before.get(&key).copied().unwrap_or(now);
            (key, since)
        }));
    }

    fn has_lasted(&self, finding: &Finding, as_permanent: bool, now: Timestamp) -> bool {
        let since = self.sightings.get(&key(finding, as_permanent));
        since.is_some_and(|it| age(now, *it) >= CONFIRMATION)
    }

    fn is_a_dead_end(&self, finding: &Finding, now: Timestamp) -> bool {
        self.has_lasted(finding, true, now)
    }
}

fn key(finding: &Finding, as_permanent: bool) -> (String, bool) {
    (format!("{:?}", finding.fault()), as_permanent)
}

fn is_permanent(finding: &Finding) -> bool {
    finding.blocks() && finding.outlook == Outlook::Permanent
}

fn no_progress(picture: &Picture, setbacks: &[String]) -> Finding {
    let still = age(
        picture.checked_at,
        picture.moved_at.unwrap_or(picture.checked_at),
    );
    let still = span(Duration::from_secs(still.as_secs()));
    let worst = picture.nodes.first();
    let (state, remedy) = match worst {
        Some(NodeState {
            name,
            pods_left: Some(count),
            ..
        }) => (
            format!(
                "{name} is cordoned, and still has {}",
                counted(*count, "Pod")
            ),
            "Read the output of the drain, which names any eviction that is refused. If no drain runs, start it again.",
        ),
        Some(NodeState {
            name,
            phase: Phase::Upgrading,
            version,
            ..
        }) => (
            format!("the upgrade of {name} is unfinished, with its kubelet at {version}"),
            "Read the output of whatever upgrades that node, and its kubelet's log. Then run it again.",
        ),
        _ => (
            format!(
                "nothing is being done about {}",
                counted(picture.count(Phase::Waiting), "node")
            ),
            "See whether the playbook or the Plan has ended or waits for an answer, and let it go on. If those nodes are meant to stay behind, leave them out with --node-selector.",
        ),
    };
    let message = format!("The upgrade has not moved for {still}: {state}.");
    let mut finding = Finding::blocker(Code::UpgradeStalled, Outlook::Unknown, message)
        .seen(
            setbacks
                .first()
                .map_or("Nothing in the cluster shows why.", |it| it),
        )
        .remedy(remedy);
    finding.check = Origin::Check(Check::Upgraded);
    match worst.filter(|it| it.phase < Phase::Waiting) {
        Some(node) => {
            let on_it = quote(&format!("spec.nodeName={}", node.name));
            finding
                .about(Object::global("Node", &node.name))
                .command(format!(
                    "kubectl get pods --all-namespaces --field-selector {on_it}"
                ))
        }
        None => finding.command("kubectl get nodes"),
    }
}
