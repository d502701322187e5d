//! One node's way through the upgrade. No I/O.
//!
//! Progress is a milestone that the node has not passed before, so nothing that only flaps or retries
//! counts. The first sight has no past, and goes by the times in the cluster's objects.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{sight::Sight, start::Start};
use crate::{
    knowledge::{kubeadm::ETCD, plans::Step},
    model::Node,
    report::picture::{Component, NodeState, Phase},
};

/// What holds for all nodes at one sight.
pub struct Scene<'a> {
    pub sight: &'a Sight,
    pub control_plane: &'a [Component],
    pub start: Start,
    pub is_awaited: bool,
    pub is_first: bool,
}

#[derive(Default)]
pub struct Passage {
    /// With since when. None for a node that is new to us.
    phase: Option<(Phase, Timestamp)>,
    /// The time of its cordon, if that is the upgrade's.
    cordoned_at: Option<Timestamp>,
    has_been_done: bool,
    milestones: BTreeSet<String>,
    least_pods: Option<usize>,
    /// What the setback would be, if it went back to waiting.
    at_stake: Option<String>,
    pub setback: Option<String>,
}

impl Passage {
    /// Gives its state, and when it moved if it has passed a milestone.
    pub fn advance(&mut self, scene: &Scene, node: &Node) -> (NodeState, Option<Timestamp>) {
        let (sight, name) = (scene.sight, node.name());
        let (now, cordon) = (sight.now, sight.cordons.get(name));
        let step = sight
            .turn_of(node)
            .map(|(work, turn)| turn.step(&work.plan));
        let parts = Vec::from_iter(scene.control_plane.iter().filter(|it| it.node == name));
        let is_new = |it: &&Component| {
            (it.version.as_ref()).is_some_and(|it| sight.target.goal().is_reached_by(it))
        };
        let versioned = || parts.iter().filter(|it| it.name != ETCD);
        let (has_new_kubelet, has_new_part) =
            (sight.has_new_kubelet(node), versioned().any(is_new));
        let is_there = has_new_kubelet && versioned().all(is_new);
        self.has_been_done &= is_there;
        self.cordoned_at = self.own_cordon(scene, node, step);
        let left = self.cordoned_at.and(cordon).map(|it| it.left.len());
        let pods_left = left.filter(|it| *it > 0);
        let phase = match () {
            () if !scene.is_awaited => Phase::Done,
            () if pods_left.is_some() => Phase::Draining,
            () if self.cordoned_at.is_some() || step == Some(Step::Upgrading) => Phase::Upgrading,
            () if is_there && node.is_ready() && parts.iter().all(|it| it.ready) => Phase::Done,
            () if has_new_kubelet || has_new_part => Phase::Upgrading,
            () if step == Some(Step::Complete) || sight.is_marked_done(node) => Phase::Upgrading,
            () => Phase::Waiting,
        };
        self.has_been_done |= phase == Phase::Done;
        let traced = || traced(sight, node, phase, self.cordoned_at);
        let since = match (self.phase, phase) {
            (Some((before, since)), _) if before == phase => since,
            (_, Phase::Draining) => self.cordoned_at.unwrap_or(now),
            (None, _) => traced().unwrap_or(now),
            _ => now,
        };
        let moved_at = if scene.is_first { traced() } else { Some(now) };
        self.phase = Some((phase, since));

        let version = &node.status.node_info.kubelet_version;
        let passed = self.milestones.len();
        if phase != Phase::Waiting || step.is_some() {
            self.milestones
                .insert(format!("{phase} {version} {step:?}"));
            self.milestones
                .extend(parts.iter().map(|it| format!("{it:?}")));
        }
        let has_fewer = pods_left.is_some_and(|it| is_a_new_low(&mut self.least_pods, it));
        let has_moved = has_fewer || self.milestones.len() > passed;
        if phase == Phase::Waiting {
            self.setback = self.at_stake.take().or(self.setback.take());
        } else {
            let mut left = cordon
                .iter()
                .filter(|it| it.has_met_a_drain)
                .flat_map(|it| &it.left);
            let is_held = left.any(|it| it.metadata.deletion_timestamp.is_none());
            self.setback = None;
            self.at_stake = match () {
                () if has_new_part => Some(format!(
                    "The control plane on {name} went back to its old version, as when kubeadm rolls back."
                )),
                () if is_held && step.is_none() && !scene.start.awaits_the_control_plane => Some(
                    format!("The drain of {name} was given up while a budget held it."),
                ),
                () => None,
            };
        }
        let state = NodeState {
            name: name.into(),
            version: version.clone(),
            phase,
            since: whole_seconds(since.min(now)),
            pods_left,
            ready: node.is_ready(),
            cordoned: node.spec.unschedulable,
        };
        (state, moved_at.filter(|_| has_moved))
    }

    /// What a node went through before the upgrade began, it may go through again.
    pub fn forget_milestones(&mut self) {
        (self.milestones, self.least_pods) = Default::default();
    }

    fn own_cordon(&self, scene: &Scene, node: &Node, step: Option<Step>) -> Option<Timestamp> {
        let (now, known) = (scene.sight.now, self.cordoned_at);
        let cordon = scene
            .sight
            .cordons
            .get(node.name())
            .filter(|_| scene.is_awaited)?;
        let is_ours = match step {
            Some(Step::Draining | Step::Upgrading) => true,
            Some(Step::Preparing) => false,
            // The controller lifts it, unless the Plan never cordons.
            Some(Step::Complete) => known.is_some(),
            None => !self.has_been_done && scene.start.claims(node, cordon, known.is_some(), now),
        };
        is_ours.then(|| known.or(cordon.since).unwrap_or(now))
    }
}

/// The latest time that the cluster's objects give for what a node has been through.
fn traced(
    sight: &Sight,
    node: &Node,
    phase: Phase,
    cordoned_at: Option<Timestamp>,
) -> Option<Timestamp> {
    let name = node.name();
    let turn = sight.turn_of(node).map(|it| it.1);
    let of_job = turn.and_then(|it| it.completed_at().or(it.job.as_ref()?.status.start_time));
    let of_drain = cordoned_at.and(sight.cordons.get(name)).map(|cordon| {
        [
            cordoned_at,
            cordon.budget_turned_at,
            sight.traces.of_pods.get(name).copied(),
        ]
    });
    let of_work = of_drain.into_iter().flatten().flatten().chain(of_job);
    if phase == Phase::Draining {
        return of_work.max();
    }
    let pods = sight.static_pods.iter().filter(|it| it.node() == name);
    let of_pods = pods.filter_map(|it| it.metadata.creation_timestamp);
    let of_readiness = node
        .status
        .conditions
        .get("Ready")
        .and_then(|it| it.since());
    let own = of_readiness
        .into_iter()
        .chain(sight.traces.of_nodes.get(name).copied());
    own.chain(of_work)
        .chain(of_pods)
        .max()
        .or(node.metadata.creation_timestamp)
}

/// The first count is no progress.
pub fn is_a_new_low(least: &mut Option<usize>, count: usize) -> bool {
    let is_lower = least.is_some_and(|least| count < least);
    *least = Some(least.unwrap_or(count).min(count));
    is_lower
}

pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
