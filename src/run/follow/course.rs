//! Each node's phase, and when the upgrade last moved. No I/O.
//!
//! Progress is a milestone that a node has not passed before, so nothing that only flaps or retries
//! counts. The first sight has no past, and goes by the times in the cluster's objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;

use super::sight::{Cordon, Sight};
use crate::{
    knowledge::{kubeadm::ETCD, landing::stragglers::COMPONENTS, plans::Step},
    model::{Node, age},
    report::picture::{Component, NodeState, Phase, Picture, State},
};

/// A cordon that came longer than this before the upgrade has another reason.
const LEAD: Duration = Duration::from_hours(1);
/// The same, where a drain has visibly got stuck on the node.
const LEAD_OF_A_DRAIN: Duration = Duration::from_hours(24);
/// An upgrade starts at the control plane, and a worker's cordon is given this long to be followed
/// by that.
const OUT_OF_TURN: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Course {
    /// None before the first sight.
    target: Option<String>,
    /// There is an upgrade to land. Without one, a cordon or an unready node is somebody's other work.
    is_awaited: bool,
    moved_at: Option<Timestamp>,
    nodes: BTreeMap<String, Past>,
    /// Those that have had a static Pod.
    components: BTreeSet<&'static str>,
    /// The fewest nodes, and then other things, that have been left to do.
    least_left: Option<usize>,
    least_stragglers: Option<usize>,
}

struct Past {
    phase: Phase,
    since: Timestamp,
    /// The time of its cordon, if that is the upgrade's.
    cordoned_at: Option<Timestamp>,
    has_been_done: bool,
    milestones: BTreeSet<String>,
}

pub struct Progress {
    /// Not yet stalled, and with no findings.
    pub picture: Picture,
    /// Until then, a Pod's grace period or a Plan's pause explains that nothing moves.
    pub excused_until: Option<Timestamp>,
}

/// What holds for all nodes at one sight.
struct Setting {
    /// When the first sign of the target came, or else now.
    began: Timestamp,
    /// Nothing runs the target, and the control plane's nodes are untouched.
    awaits_the_control_plane: bool,
}

impl Course {
    /// Whether the next `advance` will need the traces.
    pub fn is_yet_to_see(&self, sight: &Sight) -> bool {
        self.target.is_none() && (sight.is_target_given || is_unfinished(sight))
    }

    pub fn advance(&mut self, sight: &Sight) -> Progress {
        let now = sight.now;
        if self.target.as_ref() != Some(&sight.target.text) {
            *self = Self {
                target: Some(sight.target.text.clone()),
                is_awaited: sight.is_target_given,
                moved_at: (self.target.is_some() || sight.traces.are_hidden).then_some(now),
                ..Self::default()
            };
        }
        self.is_awaited |= is_unfinished(sight);
        let control_plane = self.control_plane(sight);
        let (setting, mut before) = (Setting::of(sight), std::mem::take(&mut self.nodes));
        let is_first = before.is_empty();
        let state = |node: &Rc<Node>| {
            let parts = Vec::from_iter(control_plane.iter().filter(|it| it.node == node.name()));
            self.node(
                sight,
                &setting,
                node,
                &parts,
                before.remove(node.name()),
                is_first,
            )
        };
        let mut nodes = Vec::from_iter(sight.nodes.iter().map(state));
        nodes.sort_by(|a, b| (a.phase, a.since, &a.name).cmp(&(b.phase, b.since, &b.name)));
        let left = nodes.iter().filter(|it| it.phase != Phase::Done).count();
        if is_a_new_low(&mut self.least_left, left) {
            self.moved_at = Some(now);
        }

        let is_at_work = |it: &NodeState| matches!(it.phase, Phase::Draining | Phase::Upgrading);
        let is_busy =
            nodes.iter().any(is_at_work) || sight.works.iter().any(|it| !it.turns.is_empty());
        let at_window = sight.works.iter().find(|it| it.waits_for_its_window(now));
        let at_window = at_window.filter(|_| !is_busy && left > 0);
        let is_untouched =
            nodes.iter().all(|it| it.phase == Phase::Waiting) && sight.works.is_empty();
        let state = match () {
            () if !self.is_awaited => State::Landed,
            () if is_untouched || at_window.is_some() => State::Idle,
            () => State::Moving,
        };
        if state != State::Moving {
            self.moved_at = Some(now);
        }
        let of_plans = sight.works.iter().filter_map(|it| {
            let complete = it.plan.status.conditions.get("Complete")?;
            complete
                .last_update_time
                .as_ref()
                .filter(|_| it.turns.is_empty())?
                .parse()
                .ok()
        });
        let moved_at = match is_first {
            true => of_plans.chain(self.moved_at).max(),
            false => self.moved_at,
        };
        let moved_at = *self.moved_at.insert(moved_at.unwrap_or(now).min(now));

        let resting = sight
            .works
            .iter()
            .filter_map(|it| Some((it.rests_until()?, it.plan.object())));
        let resting = resting.max();
        let draining = nodes.iter().filter(|it| it.phase == Phase::Draining);
        let leaving = draining
            .filter_map(|it| sight.cordons.get(&it.name))
            .flat_map(|it| &it.left);
        let graces = leaving.filter_map(|pod| pod.metadata.deletion_timestamp);
        let excused_until = graces.chain(resting.as_ref().map(|it| it.0)).max();
        let pause = match (at_window, resting) {
            (Some(work), _) => Some(format!(
                "{} waits for its window to open.",
                work.plan.object()
            )),
            (_, Some((end, plan))) if end > now => Some(format!(
                "{plan} pauses for its postCompleteDelay, until {end}."
            )),
            _ => None,
        };
        let picture = Picture {
            state,
            target_version: self.target.clone(),
            checked_at: now,
            watching: true,
            moved_at: (state == State::Moving).then_some(moved_at),
            pause,
            nodes,
            control_plane,
            ..Picture::default()
        };
        Progress {
            picture,
            excused_until,
        }
    }

    /// Once every node is done, with how many other things are not at the target.
    pub fn close_in(&mut self, stragglers: usize, Progress { picture, .. }: &mut Progress) {
        if is_a_new_low(&mut self.least_stragglers, stragglers) {
            (self.moved_at, picture.moved_at) =
                (Some(picture.checked_at), Some(picture.checked_at));
        }
        if stragglers == 0 {
            (self.is_awaited, self.least_left, self.least_stragglers) = (false, None, None);
            (picture.state, picture.moved_at, picture.pause) = (State::Landed, None, None);
        }
    }

    fn control_plane(&mut self, sight: &Sight) -> Vec<Component> {
        let mut all = vec![];
        for name in COMPONENTS.into_iter().chain([ETCD]) {
            let pods = sight
                .all_nodes
                .iter()
                .map(|node| (node, sight.static_pod(name, node)));
            let pods = Vec::from_iter(pods);
            if pods.iter().any(|it| it.1.is_some()) {
                self.components.insert(name);
            }
            // etcd may have nodes of its own.
            let is_due = |node: &Node| {
                name != ETCD && node.is_control_plane() && self.components.contains(name)
            };
            let shown = pods
                .into_iter()
                .filter(|(node, pod)| pod.is_some() || is_due(node));
            all.extend(shown.map(|(node, pod)| Component {
                name,
                node: node.name().into(),
                version: pod.map(|it| it.tag_of(name).into()),
                ready: pod.is_some_and(|it| it.is_healthy()),
            }));
        }
        all
    }

    fn node(
        &mut self,
        sight: &Sight,
        setting: &Setting,
        node: &Node,
        parts: &[&Component],
        past: Option<Past>,
        is_first: bool,
    ) -> NodeState {
        let (now, cordon) = (sight.now, sight.cordons.get(node.name()));
        let step = sight
            .turn_of(node)
            .map(|(work, turn)| turn.step(&work.plan));
        let is_new = |it: &&&Component| {
            (it.version.as_ref()).is_some_and(|it| sight.target.goal().is_reached_by(it))
        };
        let versioned = || parts.iter().filter(|it| it.name != ETCD);
        let has_new_kubelet = sight.has_new_kubelet(node);
        let is_there = has_new_kubelet && versioned().all(|it| is_new(&it));
        let is_well = node.is_ready() && parts.iter().all(|it| it.ready);
        let has_been_done = is_there && past.as_ref().is_some_and(|it| it.has_been_done);
        let known = past.as_ref().and_then(|it| it.cordoned_at);
        let cordoned_at = cordon.and_then(|cordon| {
            let since = cordon.since.or(known).unwrap_or(now);
            let is_ours = match step {
                Some(Step::Draining | Step::Upgrading) => true,
                Some(Step::Preparing) => false,
                // The controller lifts it, unless the Plan never cordons.
                Some(Step::Complete) => known.is_some(),
                None => !has_been_done && setting.claims(node, cordon, since, known.is_some(), now),
            };
            is_ours.then(|| known.unwrap_or(since))
        });
        let pods_left = cordoned_at
            .and(cordon)
            .map(|it| it.left.len())
            .filter(|it| *it > 0);
        let is_in_hand = cordoned_at.is_some() || step == Some(Step::Upgrading);
        let phase = match () {
            () if !self.is_awaited => Phase::Done,
            () if pods_left.is_some() => Phase::Draining,
            () if is_in_hand => Phase::Upgrading,
            () if is_there && is_well => Phase::Done,
            () if has_new_kubelet || versioned().any(|it| is_new(&it)) => Phase::Upgrading,
            () if step == Some(Step::Complete) => Phase::Upgrading,
            () => Phase::Waiting,
        };
        let traced = traced(sight, node, phase, cordoned_at);
        let since = match (&past, phase) {
            (Some(past), _) if past.phase == phase => past.since,
            (_, Phase::Draining) => cordoned_at.unwrap_or(now),
            (None, _) => traced.unwrap_or(now),
            _ => now,
        };
        let version = &node.status.node_info.kubelet_version;
        let mut passed = past.map(|it| it.milestones).unwrap_or_default();
        if phase != Phase::Waiting || step.is_some() {
            let own = format!("{phase} {version} {step:?} {cordoned_at:?} {pods_left:?}");
            let of_parts = parts.iter().map(|it| format!("{it:?}"));
            let count = passed.len();
            passed.extend(of_parts.chain([own]));
            if passed.len() > count {
                self.moved_at = self.moved_at.max(if is_first { traced } else { Some(now) });
            }
        }
        let past = Past {
            phase,
            since,
            cordoned_at: cordoned_at.filter(|_| self.is_awaited),
            has_been_done: has_been_done || phase == Phase::Done,
            milestones: passed,
        };
        self.nodes.insert(node.name().into(), past);
        NodeState {
            name: node.name().into(),
            version: version.clone(),
            phase,
            since: whole_seconds(since.min(now)),
            pods_left: pods_left.filter(|_| phase == Phase::Draining),
            ready: node.is_ready(),
            cordoned: node.spec.unschedulable,
        }
    }
}

impl Setting {
    fn of(sight: &Sight) -> Self {
        let goal = sight.target.goal();
        let new = Vec::from_iter(COMPONENTS.iter().flat_map(|name| {
            let pods = sight
                .static_pods
                .iter()
                .filter(|it| it.has_label("component", name));
            pods.filter(|it| goal.is_reached_by(it.tag_of(name)))
        }));
        let made = new.iter().filter_map(|it| it.metadata.creation_timestamp);
        let has_begun = !new.is_empty()
            || sight
                .server_version
                .as_ref()
                .is_some_and(|it| goal.is_reached_by(it))
            || sight.all_nodes.iter().any(|it| sight.has_new_kubelet(it));
        let mut servers = sight
            .all_nodes
            .iter()
            .filter(|it| it.is_control_plane())
            .peekable();
        Self {
            began: made
                .min()
                .filter(|_| is_unfinished(sight))
                .unwrap_or(sight.now),
            awaits_the_control_plane: !has_begun
                && servers.peek().is_some()
                && servers.all(|it| !it.spec.unschedulable),
        }
    }

    /// Whether a cordon is this upgrade's.
    fn claims(
        &self,
        node: &Node,
        cordon: &Cordon,
        since: Timestamp,
        was_ours: bool,
        now: Timestamp,
    ) -> bool {
        let is_drained = cordon.has_met_a_drain && node.is_ready();
        if self.awaits_the_control_plane && !is_drained && age(now, since) >= OUT_OF_TURN {
            return false;
        }
        let is_leaving = |end: Timestamp| age(now, end) < LEAD;
        let mut ends = cordon
            .left
            .iter()
            .filter_map(|it| it.metadata.deletion_timestamp);
        was_ours
            || age(self.began, since) < LEAD
            || (is_drained && (age(self.began, since) < LEAD_OF_A_DRAIN || ends.any(is_leaving)))
    }
}

/// Whether a node has yet to get the target, or a Plan is being applied.
fn is_unfinished(sight: &Sight) -> bool {
    let is_old = |node: &Node, name: &str| {
        let pod = sight.static_pod(name, node);
        pod.is_some_and(|it| !sight.target.goal().is_reached_by(it.tag_of(name)))
    };
    let is_behind = |node: &Node| {
        !sight.has_new_kubelet(node) || COMPONENTS.iter().any(|name| is_old(node, name))
    };
    sight.nodes.iter().any(|it| is_behind(it)) || sight.works.iter().any(|it| !it.turns.is_empty())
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
    let of_drain = of_drain.into_iter().flatten().flatten();
    if phase == Phase::Draining {
        return of_drain.max();
    }
    let pods = sight.static_pods.iter().filter(|it| it.node() == name);
    let of_pods = pods.filter_map(|it| it.metadata.creation_timestamp);
    let of_readiness = node
        .status
        .conditions
        .get("Ready")
        .and_then(|it| it.since());
    let own = [
        of_job,
        of_readiness,
        sight.traces.of_nodes.get(name).copied(),
    ];
    let latest = own
        .into_iter()
        .flatten()
        .chain(of_drain)
        .chain(of_pods)
        .max();
    latest.or(node.metadata.creation_timestamp)
}

/// The first count is no progress.
fn is_a_new_low(least: &mut Option<usize>, count: usize) -> bool {
    let is_lower = least.is_some_and(|least| count < least);
    *least = Some(least.unwrap_or(count).min(count));
    is_lower
}

pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
