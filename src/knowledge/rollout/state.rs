//! Where each Pod is, at one moment of a rollout.

use super::world::{Footprint, NodeId, PodId, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// The Pod of the snapshot is still there.
    Old(NodeId),
    New(NodeId),
    Pending,
    Gone,
}

impl Place {
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Old(node) | Self::New(node) => Some(node),
            Self::Pending | Self::Gone => None,
        }
    }
}

#[derive(Clone)]
pub struct State<'a> {
    pub world: &'a World,
    places: Vec<Place>,
    residents: Vec<Vec<PodId>>,
    /// By node, then resource.
    used: Vec<i64>,
    /// By budget: how many fewer healthy Pods it has than at the start.
    down: Vec<isize>,
    pub cordoned: Vec<bool>,
    /// By term: an affinity or spread that is taken to hold wherever its key is.
    pub waived: Vec<bool>,
}

impl<'a> State<'a> {
    pub fn new(world: &'a World) -> Self {
        let mut state = Self {
            world,
            places: vec![Place::Pending; world.pods.len()],
            residents: vec![vec![]; world.nodes.len()],
            used: vec![0; world.nodes.len() * world.resources.len()],
            down: vec![0; world.budgets.len()],
            cordoned: world.nodes.iter().map(|node| node.is_cordoned).collect(),
            waived: vec![false; world.terms.len()],
        };
        for (id, pod) in world.pods.iter().enumerate() {
            state.put(id, pod.home.map_or(Place::Pending, Place::Old));
        }
        state.down.fill(0);
        state
    }

    pub fn place(&self, pod: PodId) -> Place {
        self.places[pod]
    }

    pub fn node(&self, pod: PodId) -> Option<NodeId> {
        self.places[pod].node()
    }

    pub fn residents(&self, node: NodeId) -> &[PodId] {
        &self.residents[node]
    }

    pub fn free(&self, node: NodeId, resource: usize) -> i64 {
        self.world.nodes[node].allocatable[resource]
            - self.used[node * self.world.resources.len() + resource]
    }

    pub fn footprint(&self, pod: PodId) -> &'a Footprint {
        let traits = &self.world.pods[pod].traits;
        match (&traits.needs, self.places[pod]) {
            (None, _) | (_, Place::Old(_)) => &traits.footprint,
            (Some(needs), _) => &needs.footprint,
        }
    }

    pub fn cordoned_nodes(&self) -> Vec<NodeId> {
        Vec::from_iter((0..self.cordoned.len()).filter(|it| self.cordoned[*it]))
    }

    pub fn cordon(&mut self, nodes: &[NodeId], is_cordoned: bool) {
        nodes
            .iter()
            .for_each(|node| self.cordoned[*node] = is_cordoned);
    }

    /// Whether its budget refuses its eviction, even if that spared `more` Pods.
    pub fn is_held(&self, pod: PodId, more: impl FnOnce(usize) -> isize) -> bool {
        let traits = &self.world.pods[pod].traits;
        traits.budget.is_some_and(|id| {
            let budget = &self.world.budgets[id];
            (!traits.is_sick || budget.holds_the_sick)
                && budget
                    .spare
                    .is_some_and(|spare| self.down[id] >= spare + more(id))
        })
    }

    /// Whether its StatefulSet is still waiting for an earlier Pod, and so has not made it.
    pub fn awaits_its_turn(&self, pod: PodId) -> bool {
        let before = |pod: &PodId| self.world.pods[*pod].traits.follows;
        std::iter::successors(before(&pod), before)
            .any(|it| self.node(it).is_none() || self.world.pods[it].traits.is_sick)
    }

    /// Where it is once it has been evicted or preempted.
    pub fn place_after_eviction(&self, pod: PodId) -> Place {
        match self.world.pods[pod].traits.is_replaced {
            true => Place::Pending,
            false => Place::Gone,
        }
    }

    pub fn put(&mut self, pod: PodId, place: Place) {
        if let Some(node) = self.node(pod) {
            self.account(pod, node, -1);
            self.residents[node].retain(|it| *it != pod);
        }
        self.places[pod] = place;
        if let Some(node) = place.node() {
            self.account(pod, node, 1);
            self.residents[node].push(pod);
        }
    }

    fn account(&mut self, pod: PodId, node: NodeId, sign: i8) {
        for (resource, amount) in &self.footprint(pod).requests {
            let used = &mut self.used[node * self.world.resources.len() + resource];
            *used = used.wrapping_add(amount * i64::from(sign));
        }
        let traits = &self.world.pods[pod].traits;
        if let Some(budget) = traits.budget.filter(|_| !traits.is_sick) {
            self.down[budget] -= isize::from(sign);
        }
    }
}
