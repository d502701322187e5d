//! The cluster's result and its nodes' as one summary, for a playbook's log.

use super::NO_CLUSTER;
use crate::{
    findings::{Code, Status},
    report::{
        Report, Verdict,
        digest::{distinct, grouped},
    },
    text::{printable_line, some_of},
};

/// `run` is the number of nodes, if kubespray does the upgrade.
pub fn of_survey(
    cluster: Option<&Report>,
    nodes: &[(String, Report)],
    run: Option<usize>,
) -> Vec<String> {
    let mut lines = vec![];
    if let Some(cluster) = cluster {
        lines.extend(part("Cluster", cluster));
        let strangers = cluster
            .findings
            .iter()
            .filter(|it| it.code == Code::NodeMissing && it.object.is_some());
        if let (strangers @ 1.., Some(run)) = (strangers.count(), run) {
            lines.push(format!(
                "Inventory names that are not Nodes: {strangers} of {run}. kubespray will upgrade those hosts without a drain."
            ));
        }
    }
    lines.extend(cluster.is_none().then(|| NO_CLUSTER.into()));
    let (clean, others): (Vec<_>, Vec<_>) = nodes.iter().partition(|(_, it)| is_clean(it));
    // Nodes that have the same to say, say it once.
    for (_, alike) in grouped(others, |&(_, report)| gist(report)) {
        let noun = if alike.len() > 1 { "Nodes" } else { "Node" };
        lines.extend(part(&format!("{noun} {}", names(&alike)), &alike[0].1));
    }
    if !clean.is_empty() {
        lines.push(format!("Nodes that passed: {}.", names(&clean)));
        lines.extend(distinct(clean.iter().flat_map(|(_, it)| details(it))));
    }
    if nodes.is_empty() {
        lines.push("No node's files were checked.".into());
    }
    lines
}

/// Why one of them is not ready, by codes alone, since the summary has the rest.
pub fn cause(subject: &str, report: &Report) -> String {
    let is_unsure = report.verdict == Verdict::Unsure;
    let causes = (report.findings.iter()).filter(|it| it.blocks() || (it.risk && is_unsure));
    let codes = some_of(distinct(causes.map(|it| it.code)), usize::MAX);
    let why = match &report.module_version {
        _ if !codes.is_empty() => &codes,
        Some(_) => report.msg.trim_matches('.'),
        None => "not checked",
    };
    printable_line(&format!("{subject}: {why}."))
}

fn part(subject: &str, report: &Report) -> Vec<String> {
    let is_unchecked = report.checks.is_empty() && report.findings.is_empty();
    let mark = if is_unchecked { "NOT CHECKED: " } else { "" };
    let verdict = report.summary.first().map_or("", String::as_str);
    [format!("{subject}: {mark}{verdict}")]
        .into_iter()
        .chain(details(report))
        .collect()
}

fn details(report: &Report) -> impl Iterator<Item = String> {
    report
        .summary
        .iter()
        .skip(1)
        .map(|line| format!("  {line}"))
}

/// The verdict's line has times in it, so it counts only where it is all.
fn gist(report: &Report) -> &[String] {
    let details = report.summary.get(1..).filter(|it| !it.is_empty());
    details.unwrap_or(&report.summary)
}

fn is_clean(report: &Report) -> bool {
    let passed = report
        .checks
        .first()
        .is_some_and(|it| it.status == Status::Passed);
    let has_steps = report.route.iter().any(|it| !it.findings.is_empty());
    report.ready && passed && !has_steps && report.findings.is_empty() && report.waived.is_empty()
}

fn names(nodes: &[&(String, Report)]) -> String {
    Vec::from_iter(nodes.iter().map(|(name, _)| name.as_str())).join(", ")
}
