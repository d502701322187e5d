//! The flags of `kubectl drain`, and the Pods that it removes with them.

use std::time::Duration;

use kube::core::{Selector, SelectorExt};

use crate::{
    model::{Owner, Pod},
    settings::Settings,
};

#[derive(Clone, Debug)]
pub struct Flags {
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
}

impl Flags {
    pub fn kubespray() -> Self {
        Self {
            selector: Selector::default(),
            timeout: None,
            grace_period: None,
            evict: true,
            force: true,
            ignore_daemon_sets: true,
            delete_empty_dirs: true,
            skip_stuck: false,
        }
    }

    /// kubespray's, with those that the options set.
    pub fn of(settings: &Settings) -> Self {
        Self {
            selector: settings.drain_pod_selector.clone(),
            timeout: settings.drain_timeout,
            grace_period: settings.drain_grace_period,
            ..Self::kubespray()
        }
    }

    /// Whether the drain removes this Pod from its node.
    pub fn removes(&self, pod: &Pod) -> bool {
        self.selector.matches(&pod.metadata.labels) && !pod.is_mirror() && !is_daemon(pod)
    }
}

/// Its controller, if that is a DaemonSet of any API group.
pub fn daemon_set(pod: &Pod) -> Option<&Owner> {
    pod.controller()
        .filter(|owner| owner.kind == "DaemonSet" && !pod.is_finished())
}

/// kubectl evicts the Pods of other kinds of that name, such as Kruise's.
pub fn is_daemon(pod: &Pod) -> bool {
    daemon_set(pod).is_some_and(|owner| owner.api_version == "apps/v1")
}

/// A Pod in a list of those that a fault holds up.
pub fn located(pod: &Pod) -> String {
    format!("Pod {} on {}", pod.id(), pod.node())
}
