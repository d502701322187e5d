//! Where the scheduler would put one Pod that does not exist yet.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    scheduler::{Filter, Others, Refusal, preemption},
    state::{Place, State},
    survey::{self, Stored},
    world::{NodeId, PodId},
};
use crate::{
    cluster::Snapshot,
    findings::Outcome,
    model::{Namespaces, Node, Pod, names_of},
    text::{excerpt, some_of},
};

/// Why a node does not take the Pod, even by preemption.
pub struct Obstacle {
    /// To follow the node's name, such as "has no room for one more Pod".
    pub reason: String,
    /// It goes when the Pods that end by themselves, as a Job's do, have ended.
    pub is_fleeting: bool,
    /// Another Pod's anti-affinity selects this Pod by its labels.
    pub is_for_its_labels: bool,
}

/// What a new Pod finds in the cluster.
#[derive(Default)]
pub struct Neighbours {
    pub pods: Vec<Rc<Pod>>,
    pub namespaces: Namespaces,
}

impl Neighbours {
    /// All Pods, since an anti-affinity may reach across a zone.
    pub async fn of(pod: &Pod, snapshot: &Snapshot<'_>, outcome: &mut Outcome) -> Option<Self> {
        let pods = outcome.require(snapshot, "the Pods", snapshot.scheduled_pods().await)?;
        let all = || pods.iter().map(Rc::as_ref).chain([pod]);
        let names = match all().any(|it| it.spec.rules.contains("namespaceSelector")) {
            true => all().map(|it| it.metadata.namespace.as_str()).collect(),
            false => BTreeSet::new(),
        };
        let namespaces = outcome.require_namespaces(snapshot, &names).await?;
        Some(Self { pods, namespaces })
    }

    /// By name, for each of the `asked` nodes that refuses `pod`. `nodes` are all of the cluster's.
    pub fn obstacles<'a>(
        &self,
        pod: &Pod,
        nodes: &'a [Rc<Node>],
        asked: impl Fn(&Node) -> bool,
    ) -> BTreeMap<&'a str, Obstacle> {
        let known = names_of(nodes);
        let mut pods = vec![pod];
        pods.extend(
            (self.pods.iter().map(Rc::as_ref))
                .filter(|it| survey::takes_part(it) && known.contains(it.node())),
        );
        let world = survey::world(&Stored {
            nodes,
            pods: &pods,
            ended: &[],
            movable: &vec![false; pods.len()],
            budgets: &Default::default(),
            namespaces: &self.namespaces,
            volumes: &Default::default(),
            replacements: &Default::default(),
            unplayed: &Default::default(),
        });
        let mut state = State::new(&world);
        let ids = (0..nodes.len()).filter(|id| asked(&nodes[*id])).collect();
        let mut at_present = refusals(&mut state, ids);
        // A Node that reports no room at all has not been described by a kubelet.
        at_present.retain(|node, refusal| {
            !(matches!(refusal, Refusal::Lacks(_)) && nodes[*node].status.allocatable.0.is_empty())
        });
        let mut later = state.clone();
        for fleeting in (NEW + 1..pods.len()).filter(|it| world.pods[*it].is_fleeting) {
            later.put(fleeting, Place::Gone);
        }
        let lasting = refusals(&mut later, at_present.keys().copied().collect());
        let obstacle = |(node, refusal): (NodeId, Refusal)| {
            let (state, refusal) = lasting
                .get(&node)
                .map_or((&state, refusal), |it| (&later, *it));
            let obstacle = Obstacle {
                reason: reason(state, node, refusal),
                is_fleeting: !lasting.contains_key(&node),
                is_for_its_labels: refusal == Refusal::OthersAntiAffinity,
            };
            (nodes[node].metadata.name.as_str(), obstacle)
        };
        at_present.into_iter().map(obstacle).collect()
    }
}

/// The new Pod is the world's first.
const NEW: PodId = 0;

fn refusals(state: &mut State, nodes: Vec<NodeId>) -> BTreeMap<NodeId, Refusal> {
    let (Some(needs), Some(filter)) = (state.world.needs(NEW), Filter::new(state, NEW)) else {
        return BTreeMap::new();
    };
    let refused = |node| Some((node, filter.refusal(node)?));
    let mut refused: BTreeMap<_, _> = nodes.into_iter().filter_map(refused).collect();
    let others = Others::new(state, NEW, needs);
    refused.retain(|node, _| !preemption::helps(state, NEW, *node, &others));
    refused
}

fn reason(state: &State, node: NodeId, refusal: Refusal) -> String {
    match refusal {
        Refusal::Selector => "is not selected by the Pod".into(),
        Refusal::Volume => "cannot reach the Pod's volume".into(),
        Refusal::Taint => "has a taint that the Pod does not tolerate".into(),
        Refusal::Cordoned => "is cordoned".into(),
        Refusal::NotReady => "is not Ready".into(),
        Refusal::AntiAffinity => "is ruled out by the Pod's anti-affinity".into(),
        Refusal::OthersAntiAffinity => format!(
            "is ruled out by the anti-affinity of {}",
            repelling(state, node)
        ),
        Refusal::Affinity => "lacks the Pods that the Pod's affinity wants".into(),
        Refusal::Spread => "is ruled out by the Pod's topology spread".into(),
        Refusal::HostPort => "has the Pod's host port taken".into(),
        Refusal::Lacks(resource) => match state.world.resources[resource].as_str() {
            "pods" => "has no room for one more Pod".into(),
            name => format!("has no room for the Pod's {}", excerpt(name)),
        },
    }
}

fn repelling(state: &State, node: NodeId) -> String {
    let world = state.world;
    let carriers = world.pods[NEW].traits.selected_by.iter().flat_map(|&term| {
        let domain = world.domain(term, node);
        let is_near = move |pod: &&PodId| {
            domain.is_some() && state.node(**pod).and_then(|it| world.domain(term, it)) == domain
        };
        world.terms[term].carriers.iter().filter(is_near)
    });
    some_of(
        BTreeSet::from_iter(carriers.map(|it| &world.pods[*it].object)),
        2,
    )
}
