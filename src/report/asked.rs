//! The `was_asked` key of a result: what its verdict is a verdict on.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde::{Deserialize, Serialize};

use super::Progress;
use crate::{
    findings::{Check, Status},
    model::Node,
    settings::Settings,
    text::{counted, printable_line, some_of},
};

/// The names of the nodes, by their kubelet's version.
pub type NodeVersions = BTreeMap<String, Vec<String>>;

pub fn versions_of(nodes: &[Rc<Node>]) -> NodeVersions {
    let mut all = NodeVersions::new();
    for node in nodes {
        let version = Some(&node.status.node_info.kubelet_version).filter(|it| !it.is_empty());
        let version = version.map_or("unknown", String::as_str);
        all.entry(version.into())
            .or_default()
            .push(node.name().into());
    }
    all
}

impl Progress {
    /// Brings `asked` up to date. A waiting round may list no Nodes, and then the earlier list stays.
    pub(crate) fn ask(&mut self, settings: &Settings) {
        if !self.last.node_versions.is_empty() {
            self.asked.node_versions = std::mem::take(&mut self.last.node_versions);
        }
        let mut checks = self.last.checks.iter();
        let has_run_a_job =
            checks.any(|it| it.name == Check::Kubeadm && it.status == Status::Passed);
        let names = (self.asked.node_versions.values().flatten())
            .chain(self.cluster.iter().map(|it| &it.context))
            .chain(&self.last.confirmed)
            .chain(has_run_a_job.then_some(&settings.namespace));
        self.asked.options = settings.stated(&BTreeSet::from_iter(names.map(String::as_str)));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Asked {
    /// Those that were given. What may be a secret is counted or masked.
    pub options: BTreeMap<String, String>,
    /// Empty unless a check has read all Nodes.
    pub node_versions: NodeVersions,
}

impl Asked {
    pub const TITLE: &str = "What was asked";

    /// Such as "serial=20%".
    pub fn options(&self) -> impl Iterator<Item = String> {
        let all = self.options.iter();
        all.map(|(name, value)| format!("{name}={value}"))
    }

    /// For a terminal or a log: a line of options, and one of versions.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let both = [
            ("Options", Vec::from_iter(self.options())),
            ("Kubelets", Vec::from_iter(self.versions())),
        ];
        let both = both.into_iter().filter(|it| !it.1.is_empty());
        both.map(|(label, items)| format!("{label}: {}", items.join("; ")))
    }

    pub(super) fn printable(mut self) -> Self {
        let clean = |text: &mut String| *text = printable_line(text);
        self.options.values_mut().for_each(clean);
        self.node_versions.values_mut().flatten().for_each(clean);
        let versions = self.node_versions.into_iter();
        self.node_versions = versions.map(|it| (printable_line(&it.0), it.1)).collect();
        self
    }

    /// Such as "v1.34.3 on 12 nodes (a, b, c and 9 more)".
    pub fn versions(&self) -> impl Iterator<Item = String> {
        self.node_versions.iter().map(|(version, nodes)| {
            let count = counted(nodes.len(), "node");
            format!("{version} on {count} ({})", some_of(nodes, 3))
        })
    }
}
