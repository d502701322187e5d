//! What a release's kubeadm reads and writes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Kubeadm {
    /// The `apiVersion`s that it reads, such as `kubeadm.k8s.io/v1beta4`.
    pub config_apis: BTreeSet<String>,
    /// The names of its own feature gates.
    pub(super) gates: BTreeSet<String>,
    pub images: Images,
    /// By program: `etcd`, `kube-apiserver`, `kube-controller-manager` and `kube-scheduler`.
    pub static_pods: BTreeMap<String, StaticPod>,
}

/// Versions, with no `v` and no image revision.
#[derive(Debug, Deserialize)]
pub struct Images {
    pub etcd: String,
    pub coredns: String,
    pub pause: String,
}

/// All that kubeadm may write unasked. A value is None where it follows the configuration.
#[derive(Debug, Deserialize)]
pub struct StaticPod {
    /// By name, without dashes in front.
    pub flags: BTreeMap<String, Option<String>>,
    /// The host path of each volume, by the volume's name.
    pub mounts: BTreeMap<String, Option<String>>,
}
