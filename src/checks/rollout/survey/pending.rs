//! What keeps a Pod pending before anything has moved.

use super::Stored;
use crate::checks::rollout::{
    scheduler::Filter,
    state::{Place, State},
    world::{NodeId, PodId, World},
};

/// One that the scheduler has refused although it fits is held by something that is not modelled,
/// such as a missing claim, and stays where it is. One that only a cordon keeps out will be well.
pub fn explain(stored: &Stored, world: &mut World) {
    let pending = (0..world.pods.len()).filter(|pod| world.pods[*pod].home.is_none());
    let state = State::new(world);
    let (mut stuck, mut waiting): (Vec<_>, Vec<_>) =
        pending.partition(|pod| place(&state, *pod).is_some());
    stuck.retain(|pod| stored.pods[*pod].is_unschedulable());
    waiting.retain(|pod| stored.volumes.has_all_of(stored.pods[*pod]));
    for (pod, node) in after_the_uncordon(state, waiting) {
        world.pods[pod].traits.is_sick = false;
        world.pods[pod].awaited = Some(node);
    }
    for pod in stuck {
        world.pods[pod].traits.needs = None;
    }
}

fn place(state: &State, pod: PodId) -> Option<NodeId> {
    let filter = Filter::new(state, pod)?;
    let mut candidates = filter.candidates().iter().copied();
    candidates.find(|node| filter.takes(*node))
}

/// Those that would have a place, each by itself or beside others that have come back.
fn after_the_uncordon(mut state: State, mut waiting: Vec<PodId>) -> Vec<(PodId, NodeId)> {
    state.cordoned.fill(false);
    let mut placed = vec![];
    loop {
        let known = placed.len();
        waiting.retain(|&pod| {
            let node = place(&state, pod);
            placed.extend(node.map(|node| (pod, node)));
            node.is_none()
        });
        if placed.len() == known {
            return placed;
        }
        for &(pod, node) in &placed[known..] {
            state.put(pod, Place::New(node));
        }
    }
}
