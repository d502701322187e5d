//! The points that the default scheduler gives to the nodes that take a Pod. Each rule gives up to
//! 100, times its weight, and rounds as the scheduler does, since that decides what is a tie.

use std::collections::BTreeSet;

use super::spread::counting_domain;
use crate::knowledge::rollout::{
    state::State,
    world::{Needs, NodeId, PodId, Spreading, Tastes, TermId},
};

/// From this minor on, a Pod that asks for nothing has no points for balance.
const BALANCES_ONLY_REQUESTS: u32 = 33;
/// From this one on, the points are for how much the Pod improves the balance.
const BALANCES_BY_CHANGE: u32 = 36;

/// One Pod, and the nodes that it may go to. Each rule gives their points in that order.
pub struct Contest<'a> {
    state: &'a State<'a>,
    pod: PodId,
    needs: &'a Needs,
    tastes: &'a Tastes,
    nodes: &'a [NodeId],
}

/// Which of the scores to take.
#[derive(Clone, Copy)]
pub struct Terms {
    pub minor: u32,
    pub spreads: bool,
    pub pulls: bool,
}

impl<'a> Contest<'a> {
    pub fn new(state: &'a State<'a>, pod: PodId, nodes: &'a [NodeId]) -> Option<Self> {
        Some(Self {
            state,
            pod,
            needs: state.world.needs(pod)?,
            tastes: state.world.pods[pod].tastes.as_ref()?,
            nodes,
        })
    }

    pub fn points(&self, terms: Terms) -> Vec<i64> {
        let of_room = |node: &NodeId| self.emptiness(*node) + self.balance(*node, terms.minor);
        let mut points = Vec::from_iter(self.nodes.iter().map(of_room));
        let weighted = [
            (-3, self.discouragement()),
            (2, self.preference()),
            (2, terms.spreads.then(|| self.spread()).flatten()),
            (2, terms.pulls.then(|| self.company()).flatten()),
        ];
        for (weight, of_rule) in weighted {
            for (sum, own) in points.iter_mut().zip(of_rule.unwrap_or_default()) {
                *sum += weight * own;
            }
        }
        points
    }

    /// The node's size in each scored resource that it has.
    fn sizes(&self, node: NodeId) -> impl Iterator<Item = (usize, i64)> {
        let all = &self.state.world.nodes[node].allocatable;
        (0..2).map(|it| (it, all[it])).filter(|(_, size)| *size > 0)
    }

    /// NodeResourcesFit: the mean share of processor and memory that would be left.
    pub fn emptiness(&self, node: NodeId) -> i64 {
        let (taken, own) = (self.state.assumed(node), self.needs.footprint.assumed);
        let (mut sum, mut count) = (0, 0);
        for (it, size) in self.sizes(node) {
            sum += (size - taken[it].saturating_add(own[it]).clamp(0, size)) * 100 / size;
            count += 1;
        }
        sum / count.max(1)
    }

    /// NodeResourcesBalancedAllocation: how alike the shares are that are really asked for.
    fn balance(&self, node: NodeId, minor: u32) -> i64 {
        let mut own = [0; 2];
        for (resource, amount) in self.needs.footprint.requests.iter().filter(|it| it.0 < 2) {
            own[*resource] = *amount;
        }
        let with = |more: [i64; 2]| {
            let mut shares = self.sizes(node).map(|(it, size)| {
                let taken = (size - self.state.free(node, it)).saturating_add(more[it]);
                (taken as f64 / size as f64).min(1.0)
            });
            let both = shares.next().zip(shares.next());
            let deviation = both.map_or(0.0, |(one, other)| ((one - other) / 2.0).abs());
            ((1.0 - deviation) * 100.0) as i64
        };
        match minor {
            BALANCES_ONLY_REQUESTS.. if own == [0; 2] => 0,
            BALANCES_BY_CHANGE.. => 50 + (50 + with(own) - with([0; 2])) / 2,
            _ => with(own),
        }
    }

    /// TaintToleration, as points to take away.
    fn discouragement(&self) -> Option<Vec<i64>> {
        self.shares_of_the_most(self.tastes.discouraged.iter().map(|set| (*set, 1)))
    }

    /// NodeAffinity.
    fn preference(&self) -> Option<Vec<i64>> {
        self.shares_of_the_most(self.tastes.preferred.iter().copied())
    }

    fn shares_of_the_most(
        &self,
        sets: impl Iterator<Item = (usize, i64)> + Clone,
    ) -> Option<Vec<i64>> {
        sets.clone().next()?;
        let sum = |node: &NodeId| -> i64 {
            let own = sets
                .clone()
                .filter(|it| self.state.world.sets[it.0].has[*node]);
            own.map(|(_, weight)| weight).sum()
        };
        let most = self.nodes.iter().map(sum).max().filter(|it| *it > 0)?;
        Some(self.nodes.iter().map(|it| sum(it) * 100 / most).collect())
    }

    /// PodTopologySpread: the fewer of the selected Pods a node's domains hold, the better.
    fn spread(&self) -> Option<Vec<i64>> {
        let (state, world, spreads) = (self.state, self.state.world, &self.tastes.spreads);
        spreads.first()?;
        // The default spreads also rate a node that lacks one of their keys.
        let required = match self.tastes.spreading {
            Spreading::Own => &spreads[..],
            _ => &[],
        };
        let is_rated = |node| (required.iter()).all(|it| world.domain(it.term, node).is_some());
        let start = |node: &NodeId| is_rated(*node).then_some(0.0);
        let mut crowding = Vec::from_iter(self.nodes.iter().map(start));
        for spread in spreads {
            let mut counts = vec![0.0; world.nodes.len()];
            let domain = |node| counting_domain(state, self.needs, spread, required, node);
            let selected = world.terms[spread.term].selected.iter();
            for it in selected.filter_map(|pod| domain(state.node(*pod)?)) {
                counts[it] += 1.0;
            }
            let domains = self.nodes.iter().map(|it| world.domain(spread.term, *it));
            let rated = domains.clone().zip(&crowding).filter(|it| it.1.is_some());
            let weight = (BTreeSet::from_iter(rated.map(|it| it.0)).len() as f64 + 2.0).ln();
            for (sum, domain) in crowding.iter_mut().zip(domains) {
                if let Some((sum, domain)) = sum.as_mut().zip(domain) {
                    *sum += counts[domain] * weight + (spread.max_skew as f64 - 1.0);
                }
            }
        }
        let rounded = crowding
            .iter()
            .map(|it| it.map(|it: f64| it.round() as i64));
        let rated = rounded.clone().flatten();
        let (least, most) = (rated.clone().min()?, rated.max()?);
        let points = |own: i64| {
            (100 * (most + least - own))
                .checked_div(most)
                .unwrap_or(100)
        };
        Some(rounded.map(|it| it.map_or(0, points)).collect())
    }

    /// InterPodAffinity: its own pulls toward other Pods, and theirs on it.
    fn company(&self) -> Option<Vec<i64>> {
        let (state, world) = (self.state, self.state.world);
        let mut sums = vec![0; self.nodes.len()];
        let mut add = |term: TermId, weights: &mut dyn Iterator<Item = (NodeId, i64)>| {
            let mut by_domain = vec![0; world.nodes.len()];
            for (node, weight) in weights {
                world
                    .domain(term, node)
                    .inspect(|it| by_domain[*it] += weight);
            }
            for (sum, node) in sums.iter_mut().zip(self.nodes) {
                *sum += world.domain(term, *node).map_or(0, |it| by_domain[it]);
            }
        };
        let presences = |pods: &'a [PodId]| pods.iter().flat_map(|pod| state.presences(*pod));
        for pull in self
            .needs
            .footprint
            .pulls
            .iter()
            .filter(|it| !it.is_required)
        {
            let selected = presences(&world.terms[pull.term].selected);
            add(
                pull.term,
                &mut selected.map(|(node, _)| (node, pull.weight)),
            );
        }
        let selecting = world.pods[self.pod].traits.selected_by.iter().copied();
        for term in selecting.filter(|it| !world.terms[*it].pullers.is_empty()) {
            let mut weights = presences(&world.terms[term].pullers).map(|(node, footprint)| {
                let pulls = footprint.pulls.iter().filter(|it| it.term == term);
                (node, pulls.map(|it| it.weight).sum())
            });
            add(term, &mut weights);
        }
        let (least, most) = (*sums.iter().min()?, *sums.iter().max()?);
        let points = |own: &i64| (100.0 * ((own - least) as f64 / (most - least) as f64)) as i64;
        (least < most).then(|| sums.iter().map(points).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    /// For the pending Pod, on `a`, `b` and `c`.
    fn by(scene: Scene, rule: impl Fn(&Contest) -> Option<Vec<i64>>) -> Vec<i64> {
        let world = scene.world();
        let state = State::new(&world);
        rule(&Contest::new(&state, world.pods.len() - 1, &[0, 1, 2]).unwrap()).unwrap_or_default()
    }

    fn preferring(kind: &str, terms: Value) -> Value {
        json!({"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": terms}}})
    }

    #[test]
    fn room_is_scored_as_each_minor_does() {
        let asking = |requests: &str| json!({"containers": [{"resources": {"requests": requests.into_value()}}]});
        let scene = Scene::in_zones()
            .app("busy", "a", asking("{cpu: 4, memory: 0}"))
            .app("modest", "b b b b", asking("{}"));
        for (requests, minor, emptiness, balance) in [
            ("{cpu: 2, memory: 4Gi}", 34, [50, 70, 75], [75, 100, 100]),
            ("{cpu: 0, memory: 8Gi}", 35, [50, 70, 75], [100, 75, 75]),
            ("{cpu: 0, memory: 8Gi}", 36, [50, 70, 75], [87, 62, 62]),
            ("{}", 32, [73, 93, 98], [75, 100, 100]),
            ("{}", 33, [73, 93, 98], [0, 0, 0]),
        ] {
            let scene = scene.clone().pending(asking(requests));
            let found = by(scene, |it| {
                let of = |node| [it.emptiness(node), it.balance(node, minor)];
                Some((0..3).flat_map(of).collect())
            });
            let expected = emptiness
                .into_iter()
                .zip(balance)
                .flat_map(<[i64; 2]>::from);
            assert_eq!(found, Vec::from_iter(expected), "{requests} {minor}");
        }
    }

    #[test]
    fn taints_and_preferences_count_as_shares_of_the_most() {
        let soft = |key: &str| json!({"key": key, "effect": "PreferNoSchedule"});
        let tainted = Scene::in_zones()
            .node("a", json!({"spec": {"taints": [soft("x"), soft("y")]}}))
            .node("b", json!({"spec": {"taints": [soft("x")]}}));
        for (spec, expected) in [
            ("{}", &[100, 50, 0][..]),
            ("tolerations: [{key: x, operator: Exists}]", &[100, 0, 0]),
            (
                "tolerations: [{operator: Exists, effect: NoSchedule}]",
                &[100, 50, 0],
            ),
            ("tolerations: [{operator: Exists}]", &[]),
        ] {
            assert_eq!(
                by(tainted.clone().pending(spec), |it| it.discouragement()),
                expected,
                "{spec}"
            );
        }
        let term = |weight: u8, key: &str, value: &str| json!({"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}});
        for (terms, expected) in [
            (
                json!([term(1, ZONE, "east"), term(3, HOST, "b")]),
                &[25, 100, 0][..],
            ),
            (json!([term(1, ZONE, "north")]), &[]),
        ] {
            let scene = Scene::in_zones().pending(preferring("nodeAffinity", terms));
            assert_eq!(by(scene, |it| it.preference()), expected);
        }
    }

    #[test]
    fn replicas_are_spread_by_default_unless_they_have_a_constraint() {
        let soft = |more: &str| {
            spread("whenUnsatisfiable: ScheduleAnyway")
                .with_at("/topologySpreadConstraints/0", more)
        };
        for (app, spec, expected) in [
            (NEW, json!({}), &[50, 75, 100][..]),
            ("other", json!({}), &[100, 100, 100]),
            (NEW, spread("maxSkew: 9"), &[]),
            (NEW, soft("{}"), &[0, 0, 100]),
            (NEW, soft("maxSkew: 4"), &[50, 50, 100]),
            (NEW, soft("topologyKey: no-such-key"), &[]),
        ] {
            let scene = Scene::in_zones().app(app, "a a", &spec).pending(&spec);
            assert_eq!(by(scene, |it| it.spread()), expected, "{app} {spec}");
        }
    }

    #[test]
    fn pods_pull_in_both_directions() {
        let rather = |kind, app, key| {
            preferring(
                kind,
                json!([{"weight": 7, "podAffinityTerm": term(app, key)}]),
            )
        };
        for (theirs, own, expected) in [
            (
                json!({}),
                rather("podAffinity", "db", HOST),
                &[100, 0, 50][..],
            ),
            (
                json!({}),
                rather("podAntiAffinity", "db", ZONE),
                &[0, 0, 100],
            ),
            (json!({}), rather("podAffinity", "other", HOST), &[]),
            (json!({}), beside("db", HOST), &[]),
            (
                rather("podAntiAffinity", NEW, HOST),
                json!({}),
                &[0, 100, 50],
            ),
            (beside(NEW, HOST), json!({}), &[100, 0, 50]),
            (apart_from(NEW, HOST), json!({}), &[]),
        ] {
            let scene = Scene::in_zones().app("db", "a a c", &theirs).pending(&own);
            assert_eq!(by(scene, |it| it.company()), expected, "{theirs} {own}");
        }
    }
}
