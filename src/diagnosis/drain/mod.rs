//! Why a drain would not finish.

pub mod budgets;
pub mod operators;
pub mod pods;
pub mod safety;
pub mod webhooks;

use std::time::Duration;

use kube::core::{Selector, SelectorExt};

use crate::model::{matching::Attributes, objects::Pod};

/// The flags of `kubectl drain`, and the upgrade that it is part of.
#[derive(Clone, Debug)]
pub struct Rules {
    pub selector: Selector,
    pub timeout: Option<Duration>,
    /// None leaves each Pod its own.
    pub grace_period: Option<Duration>,
    /// False under `--disable-eviction`, which deletes Pods whatever their budgets say.
    pub evict: bool,
    pub force: bool,
    pub ignore_daemon_sets: bool,
    pub delete_empty_dirs: bool,
    /// Whether `--skip-wait-for-delete-timeout` is set.
    pub skip_stuck: bool,
    pub later_writes: Vec<Attributes>,
}

impl Rules {
    /// Whether the drain removes this Pod from its node.
    pub fn removes(&self, pod: &Pod) -> bool {
        self.selector.matches(&pod.metadata.labels) && !pod.is_mirror() && !is_daemon(pod)
    }
}

fn is_daemon(pod: &Pod) -> bool {
    pod.metadata
        .controller()
        .is_some_and(|owner| owner.kind == "DaemonSet")
        && !pod.is_finished()
}

/// A Pod in a list of those that a fault holds up.
pub fn located(pod: &Pod) -> String {
    format!("Pod {} on {}", pod.id(), pod.node())
}
