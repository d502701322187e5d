//! A Pod that fits nowhere may take the place of Pods of a lower priority, all on one node.

use std::cmp::Reverse;

use super::{Others, nodes, ports, resources};
use crate::knowledge::rollout::{
    state::State,
    world::{Needs, NodeId, PodId},
};

/// The Pods that it may remove from that node.
pub fn outranked(state: &State, pod: PodId, node: NodeId) -> Vec<PodId> {
    let may_try = |it: &&Needs| it.may_preempt && nodes::refusal(state, it, node).is_none();
    let Some(needs) = state.world.needs(pod).filter(may_try) else {
        return vec![];
    };
    let is_lower = |other: &PodId| {
        state.footprint(*other).priority < needs.footprint.priority
            && !state.world.pods[*other].is_mirror
    };
    state
        .residents(node)
        .iter()
        .copied()
        .filter(is_lower)
        .collect()
}

/// Whether it could take a place on that node from Pods that it outranks.
pub fn helps(state: &mut State, pod: PodId, node: NodeId, others: &Others) -> bool {
    let outranked = outranked(state, pod, node);
    !outranked.is_empty() && victims(state, pod, node, outranked, others).is_some()
}

/// Those of `outranked` that must go for the Pod to fit; None if not even all would do. Among
/// equals, the earlier ones are spared first. The state is left as it was. `others` are
/// the Pod's in that state.
pub fn victims(
    state: &mut State,
    pod: PodId,
    node: NodeId,
    outranked: Vec<PodId>,
    others: &Others,
) -> Option<Vec<PodId>> {
    let (world, needs) = (state.world, state.world.needs(pod)?);
    let minded = outranked.iter().copied();
    let minded = Vec::from_iter(minded.filter(|it| Others::mind(state, pod, needs, *it)));
    if minded.is_empty() && others.refusal(world, node).is_some() {
        return None;
    }
    let has_room = |state: &State| {
        (ports::refusal(state, needs, node).or(resources::refusal(state, needs, node))).is_none()
    };
    let is_welcome = |state: &State| {
        Others::new(state, pod, needs)
            .refusal(world, node)
            .is_none()
    };
    let mut lifted: Vec<_> = outranked
        .into_iter()
        .map(|it| (it, state.place(it)))
        .collect();
    lifted
        .sort_by_key(|(it, _)| Reverse((state.is_held(*it, |_| 0), state.footprint(*it).priority)));
    let lift = |state: &mut State, victim| state.put(victim, state.place_after_eviction(victim));
    lifted.iter().for_each(|(victim, _)| lift(state, *victim));
    let helps = has_room(state) && (minded.is_empty() || is_welcome(state));
    if helps {
        lifted.retain(|&(victim, place)| {
            state.put(victim, place);
            let must_go = !has_room(state) || (minded.contains(&victim) && !is_welcome(state));
            if must_go {
                lift(state, victim);
            }
            must_go
        });
    }
    lifted
        .iter()
        .for_each(|&(victim, place)| state.put(victim, place));
    helps.then(|| lifted.into_iter().map(|(victim, _)| victim).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn the_fewest_and_lowest_pods_give_way() {
        for (spec, expected) in [
            (cores(3).with("priority: 9"), Some("low-0")),
            (cores(5).with("priority: 9"), Some("middle-0 low-0")),
            (cores(7).with("priority: 9"), None),
            (cores(5).with("priority: 2"), None),
            (
                cores(3).with("{priority: 9, preemptionPolicy: Never}"),
                None,
            ),
            (
                apart_from("middle", HOST).with("priority: 9"),
                Some("middle-0"),
            ),
        ] {
            let world = Scene::on(&[node("a")])
                .app("low", "a", cores(3).with("priority: 1"))
                .app("middle", "a", cores(3).with("priority: 2"))
                .app("high", "a", cores(2).with("priority: 9"))
                .pending(&spec)
                .world();
            let (mut state, pod) = (State::new(&world), world.pods.len() - 1);
            let outranked = outranked(&state, pod, 0);
            let others = Others::new(&state, pod, world.needs(pod).unwrap());
            let found = victims(&mut state, pod, 0, outranked, &others);
            let names = found.map(|all| {
                Vec::from_iter(all.iter().map(|it| &*world.pods[*it].object.name)).join(" ")
            });
            assert_eq!(names.as_deref(), expected, "{spec}");
            assert_eq!(state.residents(0).len(), 3);
        }
    }
}
