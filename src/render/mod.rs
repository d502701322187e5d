//! A result to keep: the cluster's, with those of its nodes.

pub mod following;
pub mod html;
mod junit;
pub mod log;
mod markdown;
pub mod metrics;
pub mod screen;
pub mod terminal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Deserialize;
use strum::VariantArray;

use crate::{
    findings::{Check, Finding},
    report::{Report, Verdict},
};

const NO_CLUSTER: &str =
    "Not asked: the cluster. To ask, run before_upgrade with its own checks and a target.";

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Markdown,
    Junit,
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
