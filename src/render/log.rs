//! The cluster's result and its nodes' as one summary, for a playbook's log.

use std::collections::BTreeMap;

use super::{NO_CLUSTER, repeats};
use crate::{
    findings::{Code, Finding, Status, Waived},
    report::{
        Report, Verdict,
        digest::{distinct, grouped},
        summary,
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
        lines.push(headline("Cluster", cluster));
        lines.extend(details(cluster));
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
    lines.extend(of_nodes(cluster, &others));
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

/// Nodes that have the same to say, say it once. What they share with other nodes comes last.
fn of_nodes(cluster: Option<&Report>, nodes: &[&(String, Report)]) -> Vec<String> {
    let of_nodes = nodes.iter().map(|(name, it)| (Some(name.as_str()), it));
    let all = cluster.map(|it| (None, it)).into_iter().chain(of_nodes);
    let findings = (all.clone()).flat_map(|(node, it)| {
        it.findings
            .iter()
            .filter(|it| it.step.is_none())
            .map(move |it| (node, it))
    });
    let waived = all.flat_map(|(node, it)| it.waived.iter().map(move |it| (node, it)));
    let mut told = BTreeMap::<_, (Vec<Finding>, Vec<Waived>)>::new();
    for (nodes, own) in repeats::by_nodes(findings, |&it| repeats::words(it)) {
        told.entry(nodes)
            .or_default()
            .0
            .extend(own.into_iter().cloned());
    }
    for (nodes, own) in repeats::by_nodes(waived, |&it| it.to_string()) {
        told.entry(nodes)
            .or_default()
            .1
            .extend(own.into_iter().cloned());
    }
    let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}"));
    let mut lines = vec![];
    for (_, alike) in grouped(nodes, |&(_, report)| gist(report)) {
        let (names, first) = (
            Vec::from_iter(alike.iter().map(|it| it.0.as_str())),
            &alike[0].1,
        );
        let (findings, waived) = told.remove(&names).unwrap_or_default();
        lines.push(headline(&repeats::named(&names), first));
        lines.extend(indented(summary::details_with(first, &findings, &waived)));
    }
    for (names, (findings, waived)) in told.iter().filter(|it| !it.0.is_empty()) {
        lines.push(format!("{} also have:", repeats::named(names)));
        lines.extend(indented(summary::details_with(
            &Report::default(),
            findings,
            waived,
        )));
    }
    lines
}

fn headline(subject: &str, report: &Report) -> String {
    let is_unchecked = report.checks.is_empty() && report.findings.is_empty();
    let mark = if is_unchecked { "NOT CHECKED: " } else { "" };
    let verdict = report.summary.first().map_or("", String::as_str);
    format!("{subject}: {mark}{verdict}")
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
