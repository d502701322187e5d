//! What a node's own files will put back into its static Pods. It travels in results, so it holds
//! no value of a flag or a variable: the node has compared those with its manifests.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct NodePatches {
    /// The Node's name, or empty if the files do not tell.
    pub node: String,
    /// None if the node has none that the upgrade could be given.
    pub folder: Option<String>,
    /// The user has said that the upgrade will be given it.
    pub is_chosen: bool,
    /// By program, from the patches in that folder.
    pub patched: BTreeMap<String, Restored>,
    /// By program, from the configuration that kubespray last wrote for this node alone.
    pub rendered: BTreeMap<String, Restored>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Restored {
    /// Its flags stand in place of those that kubeadm writes.
    pub replaces_flags: bool,
    /// Each flag that it sets, and how many of that flag's present values it gives.
    pub flags: BTreeMap<String, usize>,
    /// The entries of each flag that lists gates, plugins or APIs.
    pub lists: BTreeMap<String, Vec<String>>,
    /// Each path on the host, and in the container.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    pub variables: BTreeSet<String>,
    pub containers: BTreeSet<String>,
    pub aspects: BTreeSet<Aspect>,
    /// A part could not be read, and may give more.
    pub is_partial: bool,
}

/// Of a program's own container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Registry,
    Command,
    Resources,
    Probes,
}
