//! Topology spread constraints of the kind `DoNotSchedule`.

use super::Refusal;
use crate::knowledge::rollout::{
    state::State,
    world::{Needs, NodeId, PodId, Spread, TermId, World},
};

pub struct Counts {
    term: TermId,
    /// None for a domain that does not count.
    by_domain: Vec<Option<usize>>,
    /// The most that a domain may have and still take the Pod.
    most: usize,
}

/// The node's domain, if its Pods count. For that it must have the key of each of `all`.
pub fn counting_domain(
    state: &State,
    needs: &Needs,
    spread: &Spread,
    all: &[Spread],
    node: NodeId,
) -> Option<usize> {
    let world = state.world;
    // So a cordoned node's zone counts, unless the constraint honours taints.
    let is_tolerated = || {
        world.sets[needs.tolerated].has[node] && (needs.tolerates_cordon || !state.cordoned[node])
    };
    let counts = (!spread.honours_affinity || world.sets[needs.selected].has[node])
        && (!spread.honours_taints || is_tolerated())
        && all.iter().all(|it| world.domain(it.term, node).is_some());
    world.domain(spread.term, node).filter(|_| counts)
}

pub fn count(state: &State, pod: PodId, needs: &Needs) -> Vec<Counts> {
    let world = state.world;
    let of = |spread: &Spread| {
        let domain = |node| counting_domain(state, needs, spread, &needs.spreads, node);
        let mut by_domain = vec![None; world.nodes.len()];
        (0..world.nodes.len())
            .filter_map(domain)
            .for_each(|it| by_domain[it] = Some(0));
        let selected = world.terms[spread.term].selected.iter();
        for it in selected.filter_map(|pod| domain(state.node(*pod)?)) {
            by_domain[it] = by_domain[it].map(|count| count + 1);
        }
        let counts = by_domain.iter().flatten();
        let has_enough_domains = counts.clone().count() >= spread.min_domains;
        let least = counts.min().filter(|_| has_enough_domains).unwrap_or(&0);
        let itself = usize::from(world.pods[pod].traits.selected_by.contains(&spread.term));
        Counts {
            term: spread.term,
            most: match state.waived[spread.term] {
                true => usize::MAX,
                false => (least + spread.max_skew).saturating_sub(itself),
            },
            by_domain,
        }
    };
    needs.spreads.iter().map(of).collect()
}

pub fn refusal(all: &[Counts], world: &World, node: NodeId) -> Option<Refusal> {
    let holds = |counts: &Counts| {
        let domain = world.domain(counts.term, node);
        domain.is_some_and(|it| counts.by_domain[it].unwrap_or(0) <= counts.most)
    };
    (!all.iter().all(holds)).then_some(Refusal::Spread)
}

#[cfg(test)]
mod tests {
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn a_domain_may_lead_the_emptiest_that_counts_by_the_skew() {
        let in_east = json!({"nodeSelector": {ZONE: "east"}});
        let (free, west_is_cordoned) = ("{}", "spec: {unschedulable: true}");
        for (spec, west, expected) in [
            (spread("{}"), free, "Spread Spread -"),
            (spread("maxSkew: 2"), free, "- - -"),
            (spread("whenUnsatisfiable: ScheduleAnyway"), free, "- - -"),
            (
                spread("topologyKey: no-such-key"),
                free,
                "Spread Spread Spread",
            ),
            (
                spread("labelSelector: {matchLabels: {app: other}}"),
                free,
                "- - -",
            ),
            (spread("labelSelector: {matchLabels: null}"), free, "- - -"),
            (spread("matchLabelKeys: [name]"), free, "- - -"),
            (spread("{}"), west_is_cordoned, "Spread Spread Cordoned"),
            (
                spread("nodeTaintsPolicy: Honor"),
                west_is_cordoned,
                "- - Cordoned",
            ),
            (spread("{}").with(&in_east), free, "- - Selector"),
            (
                spread("nodeAffinityPolicy: Ignore").with(&in_east),
                free,
                "Spread Spread Selector",
            ),
            (
                spread("minDomains: 2").with(&in_east),
                free,
                "Spread Spread Selector",
            ),
        ] {
            let scene = Scene::in_zones().node("c", west).app(NEW, "a", "{}");
            assert_eq!(scene.answers_to(&spec), expected, "{spec} {west}");
        }
    }
}
