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
    /// By Pod: where its predecessor is, if that has been evicted and has not yet stopped. It still
    /// holds its room and its ports, and counts for affinities, but not for spreads or budgets.
    predecessors: Vec<Place>,
    /// By node: the Pods whose predecessors are there.
    stopping: Vec<Vec<PodId>>,
    /// By Pod: it has a node, and is not yet ready.
    starting: Vec<bool>,
    /// By Pod: it is ready, but not yet for its StatefulSet's `minReadySeconds`. Budgets do not mind.
    pub unproven: Vec<bool>,
    /// By Pod: its StatefulSet has made it, so what becomes of the earlier ones holds it up no more.
    made: Vec<bool>,
    /// By node, then resource.
    used: Vec<i64>,
    /// By node.
    assumed: Vec<[i64; 2]>,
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
            predecessors: vec![Place::Gone; world.pods.len()],
            stopping: vec![vec![]; world.nodes.len()],
            starting: vec![false; world.pods.len()],
            unproven: vec![false; world.pods.len()],
            made: vec![false; world.pods.len()],
            assumed: vec![[0; 2]; world.nodes.len()],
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

    pub fn assumed(&self, node: NodeId) -> [i64; 2] {
        self.assumed[node]
    }

    /// Of all that are on the node, even if they are stopping.
    pub fn footprints(&self, node: NodeId) -> impl Iterator<Item = &'a Footprint> {
        let stopping = self.stopping[node].iter();
        let stopping = stopping.map(|pod| self.footprint_at(*pod, self.predecessors[*pod]));
        let residents = self.residents[node].iter();
        residents.map(|pod| self.footprint(*pod)).chain(stopping)
    }

    /// Where it is, and where its predecessor still is.
    pub fn presences(&self, pod: PodId) -> impl Iterator<Item = (NodeId, &'a Footprint)> {
        let places = [self.places[pod], self.predecessors[pod]].into_iter();
        places.filter_map(move |place| Some((place.node()?, self.footprint_at(pod, place))))
    }

    pub fn stopping(&self, node: NodeId) -> &[PodId] {
        &self.stopping[node]
    }

    pub fn predecessor(&self, pod: PodId) -> Option<NodeId> {
        self.predecessors[pod].node()
    }

    pub fn footprint(&self, pod: PodId) -> &'a Footprint {
        self.footprint_at(pod, self.places[pod])
    }

    fn footprint_at(&self, pod: PodId, place: Place) -> &'a Footprint {
        let traits = &self.world.pods[pod].traits;
        match (&traits.needs, place) {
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
        !self.made[pod]
            && std::iter::successors(before(&pod), before).any(|it| {
                let is_new = self.starting[it] || self.unproven[it];
                self.node(it).is_none() || is_new || self.world.pods[it].traits.is_sick
            })
    }

    /// A StatefulSet makes a Pod as soon as its turn has come, however long the scheduler takes.
    pub fn make_if_due(&mut self, pod: PodId) {
        let is_wanted = self.places[pod] == Place::Pending && self.predecessor(pod).is_none();
        self.made[pod] |= is_wanted && !self.awaits_its_turn(pod);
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

    /// Gives a pending Pod its node, where it has yet to become ready.
    pub fn start(&mut self, pod: PodId, node: NodeId) {
        self.starting[pod] = true;
        self.put(pod, Place::New(node));
    }

    pub fn make_ready(&mut self, pod: PodId) {
        if std::mem::take(&mut self.starting[pod]) {
            self.count_as_healthy(pod, 1);
        }
    }

    /// Leaves it on its node as its replacement's predecessor.
    pub fn evict(&mut self, pod: PodId) {
        self.stop_predecessor(pod);
        let place = self.places[pod];
        self.put(pod, self.place_after_eviction(pod));
        (self.starting[pod], self.unproven[pod], self.made[pod]) = (false, false, false);
        if let Some(node) = place.node() {
            self.predecessors[pod] = place;
            self.stopping[node].push(pod);
            self.occupy(node, self.footprint_at(pod, place), 1);
        }
    }

    pub fn stop_predecessor(&mut self, pod: PodId) {
        let place = std::mem::replace(&mut self.predecessors[pod], Place::Gone);
        if let Some(node) = place.node() {
            self.stopping[node].retain(|it| *it != pod);
            self.occupy(node, self.footprint_at(pod, place), -1);
        }
    }

    fn account(&mut self, pod: PodId, node: NodeId, sign: i8) {
        self.occupy(node, self.footprint(pod), sign.into());
        self.count_as_healthy(pod, sign);
    }

    fn count_as_healthy(&mut self, pod: PodId, sign: i8) {
        let traits = &self.world.pods[pod].traits;
        if let Some(budget) = traits
            .budget
            .filter(|_| !traits.is_sick && !self.starting[pod])
        {
            self.down[budget] -= isize::from(sign);
        }
    }

    fn occupy(&mut self, node: NodeId, footprint: &Footprint, sign: i64) {
        for (resource, amount) in &footprint.requests {
            let used = &mut self.used[node * self.world.resources.len() + resource];
            *used = used.wrapping_add(amount * sign);
        }
        for (sum, amount) in self.assumed[node].iter_mut().zip(footprint.assumed) {
            *sum = sum.wrapping_add(amount * sign);
        }
    }
}
