//! The `was_asked` key of a result: what its verdict is a verdict on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text::{counted, some_of};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Asked {
    /// Those that were given. What may hold a secret is only counted.
    pub options: BTreeMap<String, String>,
    /// The nodes by their kubelet's version. Empty unless a check has read them all.
    pub node_versions: BTreeMap<String, Vec<String>>,
}

impl Asked {
    pub const TITLE: &str = "What was asked";

    /// Such as "serial: 20%".
    pub fn options(&self) -> impl Iterator<Item = String> {
        let all = self.options.iter();
        all.map(|(name, value)| format!("{name}: {value}"))
    }

    /// Such as "v1.34.3 on 12 nodes (a, b, c and 9 more)".
    pub fn versions(&self) -> impl Iterator<Item = String> {
        self.node_versions.iter().map(|(version, nodes)| {
            let count = counted(nodes.len(), "node");
            format!("{version} on {count} ({})", some_of(nodes, 3))
        })
    }
}
