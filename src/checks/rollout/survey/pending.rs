//! What keeps a Pod pending before anything has moved.

use super::Stored;
use crate::checks::rollout::{
    scheduler::Filter,
    state::State,
    world::{PodId, World},
};

/// One that the scheduler has refused although it fits is held by something that is not modelled,
/// such as a missing claim, and stays where it is. One that only a cordon keeps out will be well.
pub fn explain(stored: &Stored, world: &mut World) {
    let pending = (0..world.pods.len()).filter(|pod| world.pods[*pod].home.is_none());
    let fits = |state: &State, pod: &PodId| {
        Filter::new(state, *pod).is_some_and(|it| it.candidates().iter().any(|on| it.takes(*on)))
    };
    let mut state = State::new(world);
    let (mut stuck, mut waiting): (Vec<_>, Vec<_>) = pending.partition(|pod| fits(&state, pod));
    stuck.retain(|pod| stored.pods[*pod].is_unschedulable());
    state.cordoned.fill(false);
    waiting.retain(|pod| fits(&state, pod));
    for pod in stuck {
        world.pods[pod].traits.needs = None;
    }
    for pod in waiting {
        world.pods[pod].traits.is_sick = false;
    }
}
