//! When the upgrade began, and so which cordons are its own. No I/O.

use std::time::Duration;

use jiff::Timestamp;

use super::sight::{Cordon, Sight};
use crate::{
    knowledge::landing::stragglers::COMPONENTS,
    model::{Node, age},
};

/// A cordon that came longer than this before the upgrade has another reason.
const LEAD: Duration = Duration::from_hours(1);
/// The same, where a drain has visibly got stuck on the node.
const LEAD_OF_A_DRAIN: Duration = Duration::from_hours(24);
/// An upgrade starts at the control plane, and a worker's cordon is given this long to be followed
/// by that.
const OUT_OF_TURN: Duration = Duration::from_mins(10);
/// An upgrade that has reached every node is over by then.
const RECENT: Duration = Duration::from_hours(24);
/// Static Pods that came this soon after their node were installed, and not upgraded.
const INSTALLATION: Duration = Duration::from_mins(10);

pub struct Start {
    /// When the control plane got its first Pod of the target, or else now.
    at: Timestamp,
    /// That Pod is of an upgrade which may not be over.
    pub is_recent: bool,
    /// Nothing runs the target, and the control plane's nodes are untouched.
    pub awaits_the_control_plane: bool,
}

impl Start {
    pub fn of(sight: &Sight) -> Self {
        let (goal, now) = (sight.target.goal(), sight.now);
        let new = Vec::from_iter(COMPONENTS.iter().flat_map(|name| {
            let pods = sight
                .static_pods
                .iter()
                .filter(|it| it.has_label("component", name));
            pods.filter(|it| goal.is_reached_by(it.tag_of(name)))
        }));
        let first = new
            .iter()
            .filter_map(|it| it.metadata.creation_timestamp)
            .min();
        let founded = sight
            .all_nodes
            .iter()
            .filter_map(|it| it.metadata.creation_timestamp)
            .min();
        let is_recent = first.zip(founded).is_some_and(|(first, founded)| {
            age(now, first) < RECENT && age(first, founded) > INSTALLATION
        });
        let has_begun = !new.is_empty()
            || (sight.server_version.as_ref()).is_some_and(|it| goal.is_reached_by(it))
            || sight.all_nodes.iter().any(|it| sight.has_new_kubelet(it));
        let servers = Vec::from_iter(sight.all_nodes.iter().filter(|it| it.is_control_plane()));
        Self {
            at: first
                .filter(|_| is_recent || sight.is_unfinished())
                .unwrap_or(now),
            is_recent,
            awaits_the_control_plane: !has_begun
                && !servers.is_empty()
                && servers.iter().all(|it| !it.spec.unschedulable),
        }
    }

    /// Whether a cordon is this upgrade's. Once it `was_claimed`, its age does not matter.
    pub fn claims(&self, node: &Node, cordon: &Cordon, was_claimed: bool, now: Timestamp) -> bool {
        let since = cordon.since.unwrap_or(now);
        let is_drained = cordon.has_met_a_drain && node.is_ready();
        if self.awaits_the_control_plane && !is_drained && age(now, since) >= OUT_OF_TURN {
            return false;
        }
        let mut ends = cordon
            .left
            .iter()
            .filter_map(|it| it.metadata.deletion_timestamp);
        let lead = age(self.at, since);
        was_claimed
            || lead < LEAD
            || (is_drained && (lead < LEAD_OF_A_DRAIN || ends.any(|end| age(now, end) < LEAD)))
    }
}
