//! Required Pod affinity, and anti-affinity: the Pod's own, and that of the Pods which are there.

use super::Refusal;
use crate::knowledge::rollout::{
    state::State,
    world::{Footprint, Needs, NodeId, PodId, TermId, World},
};

/// A term, and the domains of its key that hold certain Pods, in order.
type Held = (TermId, Vec<usize>);

pub struct Domains {
    avoided: Vec<Held>,
    barred: Vec<Held>,
    /// None where any domain will do.
    wanted: Vec<(TermId, Option<Vec<usize>>)>,
}

fn holding(
    state: &State,
    term: TermId,
    pods: &[PodId],
    counts: impl Fn(PodId, &Footprint) -> bool,
) -> Held {
    let mut domains = Vec::with_capacity(pods.len());
    for &pod in pods {
        for (node, footprint) in state.presences(pod) {
            domains.extend(
                state
                    .world
                    .domain(term, node)
                    .filter(|_| counts(pod, footprint)),
            );
        }
    }
    domains.sort_unstable();
    (term, domains)
}

impl Domains {
    pub fn new(state: &State, pod: PodId, needs: &Needs) -> Self {
        let world = state.world;
        let of_own =
            |&term: &TermId| holding(state, term, &world.terms[term].selected, |_, _| true);
        let of_others = |&term: &TermId| {
            let carries = |_, it: &Footprint| it.anti_affinity.contains(&term);
            holding(state, term, &world.terms[term].carriers, carries)
        };
        // Replicas that keep apart bar just the domains that the Pod avoids anyway.
        let is_mutual = |term: &TermId| {
            needs.footprint.anti_affinity.contains(term)
                && world.terms[*term].carriers == world.terms[*term].selected
        };
        // A Pod counts only if it matches every term.
        let matches_all = |pod: PodId, _: &Footprint| {
            let selected_by = &world.pods[pod].traits.selected_by;
            needs.affinity.iter().all(|term| selected_by.contains(term))
        };
        let near = |&term: &TermId| holding(state, term, &world.terms[term].selected, matches_all);
        let near: Vec<_> = needs.affinity.iter().map(near).collect();
        let is_the_first =
            near.iter().all(|(_, it)| it.is_empty()) && matches_all(pod, &needs.footprint);
        let wanted = near.into_iter();
        Self {
            avoided: needs.footprint.anti_affinity.iter().map(of_own).collect(),
            barred: world.pods[pod]
                .traits
                .selected_by
                .iter()
                .filter(|term| !is_mutual(term))
                .map(of_others)
                .collect(),
            wanted: wanted
                .map(|(term, near)| (term, (!is_the_first && !state.waived[term]).then_some(near)))
                .collect(),
        }
    }

    pub fn refusal(&self, world: &World, node: NodeId) -> Option<Refusal> {
        let is_among = |term: TermId, domains: &[usize]| {
            world
                .domain(term, node)
                .is_some_and(|own| domains.binary_search(&own).is_ok())
        };
        let is_in_any = |all: &[Held]| all.iter().any(|(term, domains)| is_among(*term, domains));
        let is_near = |(term, domains): &(TermId, Option<Vec<usize>>)| match domains {
            Some(domains) => is_among(*term, domains),
            None => world.domain(*term, node).is_some(),
        };
        if is_in_any(&self.avoided) {
            Some(Refusal::AntiAffinity)
        } else if is_in_any(&self.barred) {
            Some(Refusal::OthersAntiAffinity)
        } else {
            (!self.wanted.iter().all(is_near)).then_some(Refusal::Affinity)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Filter, State};
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn terms_bind_in_their_domains_and_namespaces() {
        let elsewhere = |scope: &str| {
            apart_from("db", HOST)
                .with_at(&format!("/affinity/podAntiAffinity/{REQUIRED}/0"), scope)
        };
        let both = json!([term("db", ZONE), term("web", ZONE)]);
        for (spec, expected) in [
            (apart_from("db", HOST), "AntiAffinity - -"),
            (apart_from("db", ZONE), "AntiAffinity AntiAffinity -"),
            (apart_from("db", "no-such-key"), "- - -"),
            (elsewhere("namespaces: [other]"), "- - -"),
            (
                elsewhere("namespaceSelector: {matchLabels: {team: other}}"),
                "- - -",
            ),
            (
                elsewhere("namespaceSelector: {matchLabels: {team: shop}}"),
                "AntiAffinity - -",
            ),
            (
                elsewhere("{namespaces: [other], namespaceSelector: {}}"),
                "AntiAffinity - -",
            ),
            (elsewhere("labelSelector: null"), "- - -"),
            (beside("db", ZONE), "- - Affinity"),
            (beside("none", ZONE), "Affinity Affinity Affinity"),
            (beside(NEW, ZONE), "- - -"),
            (beside(NEW, "no-such-key"), "Affinity Affinity Affinity"),
            (
                json!({"affinity": {"podAffinity": {REQUIRED: both}}}),
                "Affinity Affinity Affinity",
            ),
        ] {
            let scene = Scene::in_zones().app("db", "a", "{}").app("web", "b", "{}");
            assert_eq!(scene.answers_to(&spec), expected, "{spec}");
        }
    }

    #[test]
    fn an_evicted_pod_keeps_others_away_until_it_has_stopped() {
        let scene = Scene::in_zones().app("db", "a", "{}");
        let world = scene.pending(apart_from("db", ZONE)).world();
        let mut state = State::new(&world);
        state.evict(0);
        assert!(!Filter::new(&state, 1).unwrap().takes(1));
        state.stop_predecessor(0);
        assert!(Filter::new(&state, 1).unwrap().takes(1));
    }

    #[test]
    fn a_pod_that_is_there_keeps_others_away() {
        let scene = Scene::in_zones().app("db", "c", apart_from(NEW, ZONE));
        assert_eq!(scene.answers_to("{}"), "- - OthersAntiAffinity");
    }
}
