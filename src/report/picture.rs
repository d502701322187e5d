//! An upgrade at one moment: how far each node has come, and what holds it up.

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, VariantArray};

use crate::{findings::Finding, text::printable_line};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Idle,
    Moving,
    Stalled,
    Landed,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    Draining,
    Upgrading,
    Waiting,
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeState {
    pub name: String,
    /// Its kubelet's.
    pub version: String,
    pub phase: Phase,
    pub since: Timestamp,
    /// Only while it is drained.
    pub pods_left: Option<usize>,
    pub ready: bool,
    pub cordoned: bool,
}

/// A static Pod of the control plane.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Component {
    pub name: &'static str,
    pub node: String,
    /// Its image's tag. None while its node shows no Pod of it.
    pub version: Option<String>,
    pub ready: bool,
}

/// Every text in it is safe to print, once it is `printable`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Picture {
    pub state: State,
    pub target_version: Option<String>,
    pub checked_at: Timestamp,
    /// False while no API server answers. The rest is then what was last seen.
    pub watching: bool,
    /// The last progress, while there should be some.
    pub moved_at: Option<Timestamp>,
    /// A planned wait, as a sentence.
    pub pause: Option<String>,
    pub nodes: Vec<NodeState>,
    pub control_plane: Vec<Component>,
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub server_version: Option<String>,
}

impl Picture {
    pub fn count(&self, phase: Phase) -> usize {
        self.nodes.iter().filter(|it| it.phase == phase).count()
    }

    /// Times that only go on, and the words that tell them, are no change.
    pub fn is_like(&self, other: &Self) -> bool {
        let gist = |it: &Self| {
            let findings = it.findings.iter().map(|it| (it.fault(), it.severity));
            let heading = (it.state, it.target_version.clone(), it.watching);
            (heading, it.pause.clone(), Vec::from_iter(findings))
        };
        gist(self) == gist(other)
            && self.nodes == other.nodes
            && self.control_plane == other.control_plane
    }

    pub fn printable(mut self) -> Self {
        self.findings = self.findings.into_iter().map(Finding::printable).collect();
        let nodes = self.nodes.iter_mut();
        let nodes = nodes.flat_map(|it| [&mut it.name, &mut it.version]);
        let parts = self.control_plane.iter_mut();
        let parts = parts.flat_map(|it| it.version.iter_mut().chain([&mut it.node]));
        let heading = self.target_version.iter_mut().chain(&mut self.pause);
        for text in nodes.chain(parts).chain(heading) {
            *text = printable_line(text);
        }
        self
    }
}
