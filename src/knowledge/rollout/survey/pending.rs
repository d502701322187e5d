//! What keeps a Pod pending before anything has moved.

use super::Stored;
use crate::knowledge::rollout::{
    scheduler::{Filter, Others, preemption},
    state::{Place, State},
    world::{NodeId, PodId, World},
};

/// One that the scheduler has refused although it fits is held by something that is not modelled,
/// such as a missing claim, and stays where it is. One that a cordoned node may come to take will
/// be well once it is placed. Whether it is placed, and who loses the race for room, the plays tell.
pub fn explain(stored: &Stored, world: &mut World) {
    let pending = (0..world.pods.len()).filter(|pod| world.pods[*pod].home.is_none());
    let state = State::new(world);
    let (fitting, mut waiting): (Vec<_>, Vec<_>) =
        pending.partition(|pod| place(&state, *pod).is_some());
    waiting.retain(|pod| stored.volumes.has_all_of(stored.pods[*pod]));
    for (pod, node) in returning(stored, state, waiting) {
        world.pods[pod].traits.is_sick = false;
        world.pods[pod].awaited = Some(node);
    }
    for pod in fitting {
        let before = |pod: &PodId| world.pods[*pod].traits.follows;
        let mut earlier = std::iter::successors(before(&pod), before);
        if stored.pods[pod].is_unschedulable() {
            world.pods[pod].traits.needs = None;
        } else if let Some(node) = earlier.find_map(|it| world.pods[it].awaited) {
            // Its StatefulSet makes it when that one is back.
            world.pods[pod].traits.is_sick = false;
            world.pods[pod].awaited = Some(node);
        }
    }
}

fn place(state: &State, pod: PodId) -> Option<NodeId> {
    let filter = Filter::new(state, pod)?;
    let mut candidates = filter.candidates().iter().copied();
    candidates.find(|node| filter.takes(*node))
}

/// Those that would have a place after the uncordon: as the nodes are, or once they are drained.
fn returning(stored: &Stored, mut state: State, mut waiting: Vec<PodId>) -> Vec<(PodId, NodeId)> {
    let cordoned = state.cordoned_nodes();
    state.cordon(&cordoned, false);
    let mut placed = each_alone(state.clone(), &mut waiting, &cordoned);
    let residents = cordoned.iter().flat_map(|node| state.residents(*node));
    for pod in Vec::from_iter(residents.copied().filter(|pod| stored.movable[*pod])) {
        state.put(pod, Place::Gone);
    }
    placed.extend(each_alone(state, &mut waiting, &cordoned));
    placed
}

/// Takes out of `waiting` those that fit by themselves, or beside others that have come back.
fn each_alone(
    mut state: State,
    waiting: &mut Vec<PodId>,
    opened: &[NodeId],
) -> Vec<(PodId, NodeId)> {
    let mut placed = vec![];
    while !opened.is_empty() {
        let known = placed.len();
        waiting.retain(|&pod| {
            let node = place(&state, pod).or_else(|| by_preemption(&mut state, pod, opened));
            placed.extend(node.map(|node| (pod, node)));
            node.is_none()
        });
        if placed.len() == known {
            break;
        }
        for &(pod, node) in &placed[known..] {
            state.put(pod, Place::New(node));
        }
    }
    placed
}

fn by_preemption(state: &mut State, pod: PodId, nodes: &[NodeId]) -> Option<NodeId> {
    let others = Others::new(state, pod, state.world.needs(pod)?);
    let mut nodes = nodes.iter().copied();
    nodes.find(|node| preemption::helps(state, pod, *node, &others))
}
