//! The names of the checks.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray, VariantNames};

// `make docs` puts each comment into the manual. New checks go at the end.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    Display,
    EnumMessage,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Check {
    /// Will [kubeadm's health-check Job](checks.md#kubeadm) be admitted, and can it run?
    Kubeadm,
    /// Will [the upgrade's other writes](checks.md#writes), such as to Nodes, be admitted?
    Writes,
    /// Will [a policy or a webhook](checks.md#hazards) get in the way once something restarts?
    Hazards,
    /// Can each node [be drained](drains.md#drain)?
    Drain,
    /// Can [the Plans](k3s.md#plans) of system-upgrade-controller finish?
    Plans,
    /// Do kubeadm, the kubelets, CoreDNS and etcd allow [this step](checks.md#versions)?
    Versions,
    /// Will the new version start with [the stored configuration](checks.md#config)?
    Config,
    /// Do [this node's own files](checks.md#host) suit the new version?
    Host,
    /// Are the control plane, etcd, the system's Pods and the nodes [healthy](checks.md#health)?
    Health,
    /// Will [all the drains](drains.md#rollout) finish, one batch of nodes after another?
    Rollout,
    /// Afterwards, is [everything at the new version](checks.md#upgraded), and is every node Ready?
    Upgraded,
    /// Do the makers of [your add-ons](addons.md) support the new version?
    Addons,
}

impl Check {
    /// A real drain would meet its blockers, and try again.
    pub(crate) fn is_about_drains(self) -> bool {
        matches!(self, Self::Drain | Self::Rollout)
    }

    /// The others are for another place, or another time.
    pub(crate) fn is_part_of_all(self) -> bool {
        !matches!(self, Self::Host | Self::Upgraded)
    }
}

/// What a result gives as a finding's `check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// The API servers themselves.
    Server,
    Probes,
    /// The option of this name.
    Waive,
    #[serde(untagged)]
    #[strum(transparent)]
    Check(Check),
}

impl PartialEq<Check> for Origin {
    fn eq(&self, check: &Check) -> bool {
        *self == Self::Check(*check)
    }
}

/// Results list them by name.
impl Ord for Origin {
    fn cmp(&self, other: &Self) -> Ordering {
        match self == other {
            true => Ordering::Equal,
            false => self.to_string().cmp(&other.to_string()),
        }
    }
}

impl PartialOrd for Origin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
