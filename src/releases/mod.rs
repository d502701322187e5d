//! What each Kubernetes minor takes and refuses, from the `1.MINOR.json` beside this file.
//!
//! docs/contributing/releases.md says what the files hold. Each is parsed when first asked for.

mod coredns;
pub mod faults;
pub mod gates;
pub mod kubeadm;
#[cfg(test)]
mod tests;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use serde::Deserialize;

pub use self::{
    kubeadm::Kubeadm,
    verdict::{Refusal, Verdict},
};

/// Each minor and its deflated file, oldest first.
const FILES: &[(u32, &[u8])] = include!(concat!(env!("OUT_DIR"), "/releases.rs"));

/// A program that takes flags and feature gates. It parses from and prints as the program's name.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Component {
    #[serde(rename = "kube-apiserver")]
    #[strum(serialize = "kube-apiserver")]
    KubeApiServer,
    KubeControllerManager,
    KubeScheduler,
    Kubelet,
    KubeProxy,
}

#[derive(Debug, Deserialize)]
pub struct Release {
    #[serde(skip)]
    pub minor: u32,
    /// The patch release that the file describes, such as `1.34.3`. Others may differ a little.
    pub version: String,
    gates: gates::Gates,
    flags: BTreeMap<Component, Names>,
    admission_plugins: Names,
    runtime_config: Names,
    /// The resources of each group version, with every API and gate on.
    served: BTreeMap<String, BTreeSet<String>>,
    pub kubeadm: Kubeadm,
    corefile_migration: coredns::Migration,
    pub facts: Facts,
}

/// One that is not `complete` still holds every earlier name that is not known to be removed.
#[derive(Debug, Deserialize)]
struct Names {
    complete: bool,
    known: BTreeSet<String>,
}

#[derive(Debug, Deserialize)]
pub struct Facts {
    /// The default of the kubelet's `failCgroupV1`.
    pub cgroup_v1_refused: bool,
    pub static_pod_api_references: ApiReferences,
    /// The lowest patch of the etcd minor before this release's that etcd advises stepping from.
    pub etcd_advised_before: Option<String>,
    /// Older ones do not know the flags that this kubeadm always writes.
    pub etcd_oldest: Option<String>,
    pub containerd_1: Support,
    /// The version of admissionregistration.k8s.io that is off by default, and that the API server
    /// cannot do without once the gate `MutatingAdmissionPolicy` is on.
    pub mutating_policy_api: Option<String>,
}

/// What the kubelet does with a static Pod that refers to a Secret, ConfigMap or ServiceAccount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiReferences {
    Allowed,
    /// The gate is `PreventStaticPodAPIReferences`.
    RefusedUnlessGateOff,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    Supported,
    Deprecated,
    Removed,
}

impl Release {
    pub const OLDEST: u32 = FILES[0].0;
    pub const NEWEST: u32 = FILES[FILES.len() - 1].0;

    /// The table of 1.`minor`, if there is one.
    pub fn of(minor: u32) -> Option<&'static Self> {
        static PARSED: [OnceLock<Option<Release>>; FILES.len()] =
            [const { OnceLock::new() }; FILES.len()];
        let ((_, file), parsed) = FILES.iter().zip(&PARSED).find(|(row, _)| row.0 == minor)?;
        let parse = || {
            let json = miniz_oxide::inflate::decompress_to_vec(file).ok()?;
            let release = serde_json::from_slice(&json).ok()?;
            Some(Self { minor, ..release })
        };
        parsed.get_or_init(parse).as_ref()
    }

    /// Judges a long flag, as `name`, `--name` or `--name=value`.
    pub fn flag(&self, component: Component, flag: &str) -> Verdict {
        let name = flag.split_once('=').map_or(flag, |(name, _)| name);
        let name = name.trim_start_matches('-').replace('_', "-");
        self.judge_name(&name, |release| release.flags.get(&component))
    }

    /// Judges one name in `--enable-admission-plugins` or `--disable-admission-plugins`.
    pub fn admission_plugin(&self, name: &str) -> Verdict {
        self.judge_name(name, |release| Some(&release.admission_plugins))
    }

    /// Judges one of kubeadm's own feature gates.
    pub fn kubeadm_gate(&self, name: &str) -> Verdict {
        self.judge_presence(false, &|release| release.kubeadm.gates.contains(name))
    }

    /// Judges one key of `--runtime-config`. Its value makes no difference, and is ignored.
    pub fn runtime_config(&self, entry: &str) -> Verdict {
        let key = entry.split_once('=').map_or(entry, |(key, _)| key).trim();
        let group_version = match key.split('/').collect::<Vec<_>>()[..] {
            [""] | ["api", "all" | "ga" | "beta" | "alpha" | "legacy"] => return Verdict::Accepted,
            ["v1", ..] | ["api", "v1", ..] => return Verdict::Accepted,
            [_, _, resource] if resource.chars().any(char::is_uppercase) => {
                return Verdict::Refused(Refusal::Malformed);
            }
            ["", version] | ["", version, _] => version.to_owned(),
            [group, version] | [group, version, _] => format!("{group}/{version}"),
            _ => return Verdict::Refused(Refusal::Malformed),
        };
        self.judge_name(&group_version, |release| Some(&release.runtime_config))
    }

    /// Whether a resource can be served. The core group's `group_version` is `v1`.
    pub fn serves(&self, group_version: &str, resource: &str) -> bool {
        let resources = self.served.get(group_version);
        resources.is_some_and(|resources| resources.contains(resource))
    }

    /// Each group version and resource that the minor before could serve and this one cannot.
    /// The oldest table knows of none.
    pub fn removed_resources(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        Self::of(self.minor - 1)
            .into_iter()
            .flat_map(|before| &before.served)
            .flat_map(|(version, all)| all.iter().map(|each| (version.as_str(), each.as_str())))
            .filter(|(version, resource)| !self.serves(version, resource))
    }

    fn judge_name(&self, name: &str, list: impl Fn(&Self) -> Option<&Names>) -> Verdict {
        let complete = list(self).is_some_and(|names| names.complete);
        self.judge_presence(complete, &|release| {
            list(release).is_some_and(|names| names.known.contains(name))
        })
    }

    fn judge_presence(&self, complete: bool, has: &dyn Fn(&Self) -> bool) -> Verdict {
        let held_by = |minor: &u32| Self::of(*minor).is_some_and(has);
        if has(self) {
            Verdict::Accepted
        } else if let Some(last) = (Self::OLDEST..self.minor).rfind(held_by) {
            Verdict::Refused(Refusal::Removed { since: last + 1 })
        } else if complete && !(self.minor + 1..=Self::NEWEST).any(|minor| held_by(&minor)) {
            Verdict::Refused(Refusal::Unrecognized)
        } else {
            // A later minor's name may have been backported to a patch newer than the table's.
            Verdict::NotKnown
        }
    }
}
