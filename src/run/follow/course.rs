//! The state of the whole upgrade, and when it last moved. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    passage::{Passage, Scene, is_a_new_low},
    sight::Sight,
    start::Start,
};
use crate::{
    knowledge::{kubeadm::ETCD, landing::stragglers::COMPONENTS, plans::Work},
    model::Node,
    report::picture::{Component, NodeState, Phase, Picture, State},
};

#[derive(Default)]
pub struct Course {
    /// None before the first sight.
    target: Option<String>,
    /// There is an upgrade to land. Without one, a cordon or an unready node is somebody's other work.
    is_awaited: bool,
    moved_at: Option<Timestamp>,
    nodes: BTreeMap<String, Passage>,
    /// Those that have had a static Pod.
    components: BTreeSet<&'static str>,
    /// The fewest nodes, and then other things, that have been left to do.
    least_left: Option<usize>,
    least_stragglers: Option<usize>,
}

pub struct Progress {
    /// Not yet stalled, and with no findings.
    pub picture: Picture,
    /// Until then, a Pod's grace period or a Plan's pause explains that nothing moves.
    pub excused_until: Option<Timestamp>,
    /// What was begun and undone, as sentences.
    pub setbacks: Vec<String>,
}

impl Course {
    /// Whether the next `advance` will need the traces.
    pub fn is_yet_to_see(&self, sight: &Sight) -> bool {
        self.target.is_none() && (awaits_at_first(sight) || sight.is_unfinished())
    }

    pub fn advance(&mut self, sight: &Sight) -> Progress {
        let now = sight.now;
        if self.target.as_ref() != Some(&sight.target.text) {
            *self = Self {
                target: Some(sight.target.text.clone()),
                is_awaited: awaits_at_first(sight),
                moved_at: (self.target.is_some() || sight.traces.are_hidden).then_some(now),
                ..Self::default()
            };
            self.moved_at = self
                .moved_at
                .max(sight.works.iter().filter_map(Work::idle_since).max());
        }
        self.is_awaited |= sight.is_unfinished();
        let control_plane = self.control_plane(sight);
        let nodes = self.nodes(sight, &control_plane);
        let left = nodes.iter().filter(|it| it.phase != Phase::Done).count();
        let setbacks = Vec::from_iter(self.nodes.values().filter_map(|it| it.setback.clone()));
        let mut turns = sight.works.iter().flat_map(|it| &it.turns);
        // A prepare step only waits for another Plan.
        let is_busy = nodes.iter().any(|it| it.phase < Phase::Waiting)
            || turns.any(|it| !it.is_running("prepare"));
        let at_window = sight.works.iter().find(|it| it.waits_for_its_window(now));
        let at_window = at_window.filter(|_| !is_busy && left > 0);
        let is_untouched = nodes.iter().all(|it| it.phase == Phase::Waiting)
            && sight.works.is_empty()
            && setbacks.is_empty();
        let state = match () {
            () if !self.is_awaited => State::Landed,
            () if is_untouched || at_window.is_some() => State::Idle,
            () => State::Moving,
        };
        if is_untouched {
            self.nodes.values_mut().for_each(Passage::forget_milestones);
        }
        if is_a_new_low(&mut self.least_left, left) || state != State::Moving {
            self.moved_at = Some(now);
        }
        let moved_at = *self.moved_at.insert(self.moved_at.unwrap_or(now).min(now));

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
            setbacks,
        }
    }

    /// Once every node is done, with how many other things are not at the target.
    pub fn close_in(&mut self, stragglers: usize, Progress { picture, .. }: &mut Progress) {
        if is_a_new_low(&mut self.least_stragglers, stragglers) {
            self.moved_at = Some(picture.checked_at);
            picture.moved_at = self.moved_at;
        }
        if stragglers == 0 {
            (self.is_awaited, self.least_left, self.least_stragglers) = (false, None, None);
            (picture.state, picture.moved_at, picture.pause) = (State::Landed, None, None);
        }
    }

    /// The worst first.
    fn nodes(&mut self, sight: &Sight, control_plane: &[Component]) -> Vec<NodeState> {
        let mut before = std::mem::take(&mut self.nodes);
        let scene = Scene {
            sight,
            control_plane,
            start: Start::of(sight),
            is_awaited: self.is_awaited,
            is_first: before.is_empty(),
        };
        let mut states = vec![];
        for node in &sight.nodes {
            let mut passage = before.remove(node.name()).unwrap_or_default();
            let (state, moved_at) = passage.advance(&scene, node);
            self.moved_at = self.moved_at.max(moved_at);
            self.nodes.insert(node.name().into(), passage);
            states.push(state);
        }
        states.sort_by(|a, b| (a.phase, a.since, &a.name).cmp(&(b.phase, b.since, &b.name)));
        states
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
}

/// Where every node has the target, the last may still be on its way back.
fn awaits_at_first(sight: &Sight) -> bool {
    sight.is_target_given || Start::of(sight).is_recent
}
