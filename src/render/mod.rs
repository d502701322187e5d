//! A result to keep: the cluster's, with those of its nodes.

pub mod following;
pub mod html;
mod junit;
pub mod log;
mod markdown;
pub mod metrics;
mod repeats;
pub mod screen;
pub mod terminal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Deserialize;
use strum::VariantArray;

use crate::{
    findings::{Check, Finding, Waived},
    report::{Asked, Report, Verdict, digest},
};

const NO_CLUSTER: &str =
    "Not asked: the cluster. To ask, run before_upgrade with its own checks and a target.";

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Markdown,
    Junit,
    Html,
}

pub struct Document<'a> {
    pub verdict: Verdict,
    /// The role may go on without a node that could not be checked.
    pub ready: bool,
    pub cluster: Option<&'a Report>,
    pub nodes: &'a BTreeMap<String, Report>,
}

impl<'a> Document<'a> {
    pub fn of(report: &'a Report) -> Self {
        const NO_NODES: &BTreeMap<String, Report> = &BTreeMap::new();
        Self {
            verdict: report.verdict,
            ready: report.ready,
            cluster: Some(report),
            nodes: NO_NODES,
        }
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Markdown => markdown::render(self),
            Format::Junit => junit::render(self),
            Format::Html => html::page(self, &[]),
        }
    }

    /// Every part got a verdict, and left nothing unjudged.
    fn is_whole(&self) -> bool {
        let has_gaps = |it: &Report| it.findings.iter().any(|it| it.code.is_a_gap());
        self.reports().all(|(_, it)| it.ready && !has_gaps(it))
    }

    fn heading(&self) -> &'static str {
        match self.verdict {
            Verdict::Ready if !self.is_whole() => "Ready, but the checks are incomplete",
            verdict => verdict.heading(),
        }
    }

    /// Each with the name of its node.
    fn reports(&self) -> impl Iterator<Item = (Option<&'a str>, &'a Report)> + use<'a> {
        let nodes = self
            .nodes
            .iter()
            .map(|(name, it)| (Some(name.as_str()), it));
        self.cluster.map(|it| (None, it)).into_iter().chain(nodes)
    }

    /// Each once, by the nodes that have it. The cluster's have none.
    fn findings(&self) -> BTreeMap<Vec<&'a str>, Vec<&'a Finding>> {
        let all = self.reports();
        let all = all.flat_map(|(node, report)| report.findings.iter().map(move |it| (node, it)));
        repeats::by_nodes(all, |&it| (repeats::words(it), &it.evidence))
    }

    /// Each once, with the nodes that have it.
    fn waived(&self) -> Vec<(Vec<&'a str>, &'a Waived)> {
        let all = self.reports().flat_map(|(node, report)| {
            let own = digest::waived(&report.waived).into_iter();
            own.map(move |it| (node, it))
        });
        let groups = repeats::by_nodes(all, |&it| (repeats::words(&it.finding), it.why()));
        let rows =
            |(nodes, all): (Vec<_>, Vec<_>)| all.into_iter().map(move |it| (nodes.clone(), it));
        groups.into_iter().flat_map(rows).collect()
    }

    /// Of the cluster, or else of the first node.
    fn asked(&self) -> Option<&'a Asked> {
        let mut all = self.reports().map(|it| &it.1.asked);
        all.find(|it| **it != Asked::default())
    }

    /// The checks that were not chosen. No one run is both before and after an upgrade.
    fn not_run(&self) -> Vec<&'static str> {
        let ran = |name: Check| {
            self.reports()
                .any(|(_, it)| it.checks.iter().any(|it| it.name == name))
        };
        let all = Check::VARIANTS.iter().copied();
        all.filter(|name| !ran(*name) && *name != Check::Upgraded && !ran(Check::Upgraded))
            .map(Into::into)
            .collect()
    }
}

/// Why it is not ready where no finding says so, as after bad input or a timeout.
fn unexplained(report: &Report) -> Option<&str> {
    let said = Some(&report.msg).filter(|it| !it.is_empty());
    let said = said.or(report.summary.first()).map_or("", String::as_str);
    (report.verdict == Verdict::Blocked && !report.findings.iter().any(Finding::blocks))
        .then_some(said)
}
