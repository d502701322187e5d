//! The `route` key of a result.

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::text::printable_line;

/// One upgrade on the way to a target that is several minors ahead.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Step {
    /// Such as "1.33". The last step has the target as it was given.
    pub to: String,
    /// Where `to` names no patch release: the lowest that has no known fault which may be met here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowest_safe_patch: Option<String>,
    /// What first matters at this step, blockers first.
    pub findings: Vec<Finding>,
}

/// What a run on a node cannot see, and is told by the run on its cluster.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Departure {
    /// Of the oldest API server.
    pub minor: u32,
    /// The run was refused for skipping a minor.
    pub is_binding: bool,
}

impl Step {
    pub fn printable(self) -> Self {
        Self {
            to: printable_line(&self.to),
            lowest_safe_patch: self.lowest_safe_patch,
            findings: self.findings.into_iter().map(Finding::printable).collect(),
        }
    }
}
