//! The cluster as the simulation sees it: numbered, and with every selector matched beforehand.

use std::{collections::BTreeSet, ops::RangeInclusive, sync::Arc, time::Duration};

use crate::model::{HostPort, Object};

pub type NodeId = usize;
pub type PodId = usize;
pub type BudgetId = usize;
pub type WorkloadId = usize;
pub type TermId = usize;
pub type SetId = usize;

#[derive(Default)]
pub struct World {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    pub workloads: Vec<Workload>,
    pub budgets: Vec<Budget>,
    /// The names of the resources that are scored, and then of those that some Pod asks for.
    pub resources: Vec<String>,
    pub terms: Vec<Term>,
    /// For each topology key, each node's domain.
    pub domains: Vec<Vec<Option<usize>>>,
    /// For each topology key, whether no two nodes share a domain.
    pub is_by_node: Vec<bool>,
    pub sets: Vec<NodeSet>,
    /// No Pod is below it.
    pub lowest_priority: i32,
    /// The minors whose default scheduler may place the Pods. None if it may be set up otherwise.
    pub scored_as: Option<RangeInclusive<u32>>,
    /// By how many points a node's score may differ from ours.
    pub score_margin: i64,
}

pub struct Node {
    pub name: String,
    pub is_ready: bool,
    /// It is not Ready, or has a taint that Kubernetes lifts again.
    pub is_troubled: bool,
    pub is_cordoned: bool,
    /// By resource.
    pub allocatable: Vec<i64>,
}

pub struct NodeSet {
    pub has: Vec<bool>,
    pub members: Vec<NodeId>,
}

/// A selector of Pods with a topology key: a term of an affinity, or a spread's.
pub struct Term {
    pub selected: Vec<PodId>,
    pub key: usize,
    /// The Pods whose anti-affinity, or whose replacement's, has this term.
    pub carriers: Vec<PodId>,
    /// The same for a [`Pull`].
    pub pullers: Vec<PodId>,
}

pub struct Workload {
    pub object: Object,
    pub pods: Vec<PodId>,
    /// The seconds that a Pod of it likely takes to become ready, and the most.
    pub start_up: f64,
    pub slowest_start_up: f64,
    /// Its probes let none be ready sooner.
    pub least_start_up: f64,
}

/// A Pod, and its replacements after it.
pub struct Pod {
    pub object: Object,
    pub controller: Option<Object>,
    pub workload: WorkloadId,
    /// None while it is pending.
    pub home: Option<NodeId>,
    /// The node whose uncordon may end its wait, if it is pending.
    pub awaited: Option<NodeId>,
    pub traits: Traits,
    /// None for a Pod that the scheduler will never see.
    pub tastes: Option<Arc<Tastes>>,
    /// Pods of one class have equal traits, and can stand for each other.
    pub class: usize,
    /// Why its replacement may not fare as simulated, as a clause.
    pub doubt: Option<String>,
    /// It may end by itself, as a Job's does.
    pub is_fleeting: bool,
    pub is_mirror: bool,
    /// Its replacement is made only when it has stopped, for its name or its share of a quota.
    pub is_in_the_way: bool,
    pub grace_period: Duration,
    /// In seconds.
    pub sleep_before_stop: u32,
    /// Their names, with a space between them.
    pub empty_dirs: Arc<str>,
    pub start_up: Option<Duration>,
    /// How long it must have been ready before its StatefulSet makes the next.
    pub min_ready: Duration,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Traits {
    pub footprint: Footprint,
    /// What the scheduler will be asked for. None for a Pod that it will never see.
    pub needs: Option<Needs>,
    pub is_replaced: bool,
    /// A Pod that is not ready now spends no budget, and its replacement is taken to be no better.
    pub is_sick: bool,
    pub budget: Option<BudgetId>,
    pub selected_by: Vec<TermId>,
    /// The Pod before it in a StatefulSet that starts its Pods in order.
    pub follows: Option<PodId>,
}

/// What a Pod takes from the others.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// Each resource's number, and the amount.
    pub requests: Vec<(usize, i64)>,
    /// What its containers count as in a node's score.
    pub assumed: [i64; 2],
    pub host_ports: Vec<HostPort>,
    pub priority: i32,
    pub anti_affinity: Vec<TermId>,
    pub pulls: Vec<Pull>,
}

/// A term that draws Pods together in the scores, or apart if its weight is negative.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pull {
    pub term: TermId,
    pub weight: i64,
    /// Then it only draws the others to this Pod.
    pub is_required: bool,
}

/// What a Pod prefers, besides its pulls.
#[derive(Default)]
pub struct Tastes {
    /// Each with its weight.
    pub preferred: Vec<(SetId, i64)>,
    /// A node is in one of these for each `PreferNoSchedule` taint that the Pod does not tolerate.
    pub discouraged: Vec<SetId>,
    pub spreads: Vec<Spread>,
    pub spreading: Spreading,
}

/// Where a Pod's soft spreads come from. One that has no constraint is spread from the Pods that
/// both its controller and all its Services select. Services are not read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Spreading {
    #[default]
    Own,
    /// The replicas have equal labels, so no Service makes a difference.
    Replicas,
    /// A StatefulSet's Pod may have a Service to itself, and is then not spread at all.
    ReplicasOrNone,
    /// Its controller does not count, so only its Services do.
    NotKnown,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    pub footprint: Footprint,
    /// By its node selector and node affinity.
    pub selected: SetId,
    pub tolerated: SetId,
    pub volumes: Vec<SetId>,
    pub tolerates_cordon: bool,
    pub may_preempt: bool,
    /// It names its nodes, so no new node could take it.
    pub is_pinned: bool,
    pub affinity: Vec<TermId>,
    pub spreads: Vec<Spread>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Spread {
    pub term: TermId,
    pub max_skew: usize,
    pub min_domains: usize,
    pub honours_affinity: bool,
    pub honours_taints: bool,
}

pub struct Budget {
    pub object: Object,
    pub pods: Vec<PodId>,
    /// How many more Pods it lets go now. None if it is not ours to play: it holds its Pods
    /// already, or an operator works it.
    pub spare: Option<isize>,
    /// How many more it would let go if its sick and missing Pods came to be ready.
    pub slack: isize,
    /// Its pending Pods that wait for an uncordon. They are played, and so are no part of the slack.
    pub returning: isize,
    /// One that wants no Pod healthy lets an unready one go only while it could spare a ready one.
    pub holds_the_sick: bool,
    /// Why it may not behave as simulated, as a clause.
    pub doubt: Option<String>,
    /// Why its replacements may get a place and still not start, as a clause.
    pub omen: Option<String>,
    /// Its controller may change it.
    pub is_managed: bool,
    /// It holds a Pod now, and is played since an uncordon may mend that.
    pub is_used_up: bool,
    pub limit: Option<Limit>,
}

/// An operator gives way only while at most so many of its Pods' nodes are cordoned.
pub struct Limit {
    /// Where its Pods run.
    pub homes: BTreeSet<NodeId>,
    /// The cordoned nodes that its pending Pods wait for.
    pub awaited: BTreeSet<NodeId>,
    pub most: usize,
}

impl Limit {
    /// The number of the first batch that goes past it, and the nodes that are then cordoned.
    pub fn first_breach(&self, batches: &[Vec<NodeId>]) -> Option<(usize, Vec<NodeId>)> {
        let mut awaited = self.awaited.clone();
        batches.iter().enumerate().find_map(|(number, batch)| {
            let own = batch.iter().copied().filter(|it| self.homes.contains(it));
            let own = BTreeSet::from_iter(own);
            let cordoned = Vec::from_iter(own.union(&awaited).copied());
            awaited.retain(|it| !batch.contains(it));
            (!own.is_empty() && cordoned.len() > self.most).then_some((number, cordoned))
        })
    }
}

impl Budget {
    /// How many Pods it lets be down at the very best.
    pub fn most_down(&self) -> isize {
        self.spare
            .map_or(isize::MAX, |spare| spare + self.slack + self.returning)
    }
}

impl World {
    pub fn needs(&self, pod: PodId) -> Option<&Needs> {
        self.pods[pod].traits.needs.as_ref()
    }

    /// Why a budget, or a Pod of it that a drain `removes`, may not behave as simulated.
    pub fn doubt(&self, budget: BudgetId, removes: &[bool]) -> Option<&String> {
        let budget = &self.budgets[budget];
        let pods = budget.pods.iter().filter(|pod| removes[**pod]);
        let of_pods = pods.flat_map(|pod| &self.pods[*pod].doubt);
        budget.doubt.iter().chain(of_pods).next()
    }

    /// Its Pods that are ready before anything has moved, each with its node.
    pub fn serving(&self, workload: WorkloadId) -> Vec<(PodId, NodeId)> {
        let pods = self.workloads[workload].pods.iter();
        let well = pods.filter(|it| !self.pods[**it].traits.is_sick);
        Vec::from_iter(well.filter_map(|it| Some((*it, self.pods[*it].home?))))
    }

    pub fn domain(&self, term: TermId, node: NodeId) -> Option<usize> {
        self.domains[self.terms[term].key][node]
    }
}

/// The drains of one rollout.
pub struct Drains<'a> {
    pub batches: Vec<Vec<NodeId>>,
    /// By Pod: whether a drain of its node removes it.
    pub removes: &'a [bool],
}
