//! The `route` key of a result.

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::text::printable_line;

/// One upgrade on the way to a target that is several minors ahead.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Step {
    /// Such as "1.33". The last step has the target as it was given.
    pub to: String,
    /// What first matters at this step, blockers first.
    pub findings: Vec<Finding>,
}

impl Step {
    pub fn printable(self) -> Self {
        Self {
            to: printable_line(&self.to),
            findings: self.findings.into_iter().map(Finding::printable).collect(),
        }
    }
}
