//! The scheduler's hard rules, each in a file, and its `scores` for the nodes that pass them.

mod affinity;
mod nodes;
mod ports;
pub mod preemption;
mod resources;
pub mod scores;
mod spread;

use std::collections::BTreeMap;

pub use self::nodes::suits;
use super::{
    state::State,
    world::{Needs, NodeId, PodId, World},
};

/// Why a node does not take a Pod. The first that applies is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    Selector,
    Volume,
    Taint,
    Cordoned,
    NotReady,
    AntiAffinity,
    OthersAntiAffinity,
    Affinity,
    Spread,
    HostPort,
    Lacks(usize),
}

/// The rules that look at the Pods of many nodes, and so are costly to work out.
pub struct Others {
    affinity: affinity::Domains,
    spreads: Vec<spread::Counts>,
}

impl Others {
    pub fn new(state: &State, pod: PodId, needs: &Needs) -> Self {
        Self {
            affinity: affinity::Domains::new(state, pod, needs),
            spreads: spread::count(state, pod, needs),
        }
    }

    /// Whether they change for the Pod when `other` comes or goes.
    fn mind(state: &State, pod: PodId, needs: &Needs, other: PodId) -> bool {
        let is_selected = |it: PodId, term| state.world.pods[it].traits.selected_by.contains(term);
        let spreads = needs.spreads.iter().map(|it| &it.term);
        let mut own = (needs.footprint.anti_affinity.iter())
            .chain(&needs.affinity)
            .chain(spreads);
        let mut theirs = state.footprint(other).anti_affinity.iter();
        own.any(|term| is_selected(other, term)) || theirs.any(|term| is_selected(pod, term))
    }

    fn refusal(&self, world: &World, node: NodeId) -> Option<Refusal> {
        (self.affinity.refusal(world, node)).or_else(|| spread::refusal(&self.spreads, world, node))
    }
}

/// What the nodes say to one pending Pod, while no Pod moves.
pub struct Filter<'a> {
    state: &'a State<'a>,
    needs: &'a Needs,
    others: Others,
}

impl<'a> Filter<'a> {
    pub fn new(state: &'a State<'a>, pod: PodId) -> Option<Self> {
        let needs = state.world.needs(pod)?;
        Some(Self {
            state,
            needs,
            others: Others::new(state, pod, needs),
        })
    }

    /// No other node can take it.
    pub fn candidates(&self) -> &'a [NodeId] {
        &self.state.world.sets[self.needs.selected].members
    }

    pub fn takes(&self, node: NodeId) -> bool {
        self.refusal(node).is_none()
    }

    pub fn refusal(&self, node: NodeId) -> Option<Refusal> {
        let Self { state, needs, .. } = *self;
        nodes::refusal(state, needs, node)
            .or_else(|| self.others.refusal(state.world, node))
            .or_else(|| ports::refusal(state, needs, node))
            .or_else(|| resources::refusal(state, needs, node))
    }

    /// How many nodes refuse it for each reason.
    pub fn refusals(&self) -> BTreeMap<Refusal, usize> {
        let mut counts = BTreeMap::new();
        for refusal in (0..self.state.world.nodes.len()).filter_map(|node| self.refusal(node)) {
            *counts.entry(refusal).or_default() += 1;
        }
        counts
    }
}

/// Whether what leaves or joins other nodes can never make an uncordoned one take the Pod.
pub fn minds_only_open_nodes(world: &World, pod: PodId) -> bool {
    world.needs(pod).is_some_and(|needs| {
        let repelling = world.pods[pod]
            .traits
            .selected_by
            .iter()
            .filter(|it| !world.terms[**it].carriers.is_empty());
        let mut terms = needs.footprint.anti_affinity.iter().chain(repelling);
        !needs.tolerates_cordon
            && needs.affinity.is_empty()
            && needs.spreads.is_empty()
            && terms.all(|it| world.is_by_node[world.terms[*it].key])
    })
}
