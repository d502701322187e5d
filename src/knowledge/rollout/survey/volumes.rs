//! The nodes from which bound volumes can be reached.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::NodeSelector;
use serde::Deserialize;

use crate::{
    knowledge::rollout::world::PodId,
    model::{Labels, Meta, Node, Pod, scheduling},
};

const PLACES: [&str; 2] = [
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
];

/// A PersistentVolume.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    access_modes: Vec<String>,
    claim_ref: Meta,
    node_affinity: Affinity,
}

#[derive(Clone, Default, Deserialize)]
struct Affinity {
    required: Option<NodeSelector>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

pub struct Reach {
    /// The same for the same nodes.
    pub key: String,
    affinity: Option<NodeSelector>,
    /// Older volumes tell their zones and region by labels.
    places: Labels,
    is_for_one_node: bool,
}

impl Reach {
    pub fn is_local(&self) -> bool {
        self.affinity.as_ref().is_some_and(scheduling::names_nodes)
    }

    pub fn includes(&self, node: &Node) -> bool {
        let labels = &node.metadata.labels;
        let is_there = |(key, places): (&String, &String)| {
            labels
                .get(key)
                .is_some_and(|own| places.split("__").any(|it| it == own))
        };
        let is_nowhere = !PLACES.iter().any(|key| labels.contains_key(*key));
        self.affinity
            .as_ref()
            .is_none_or(|it| scheduling::matches(it, node))
            && (is_nowhere || self.places.iter().all(is_there))
    }
}

/// By the namespace and name of their claims.
#[derive(Default)]
pub struct Volumes(BTreeMap<(String, String), Reach>);

impl<'a> FromIterator<&'a Volume> for Volumes {
    fn from_iter<I: IntoIterator<Item = &'a Volume>>(volumes: I) -> Self {
        // A released one still names the claim that it once had.
        let bound = volumes
            .into_iter()
            .filter(|it| !["Released", "Failed"].contains(&it.status.phase.as_str()));
        let entry = |Volume { metadata, spec, .. }: &Volume| {
            let (mut places, affinity) =
                (metadata.labels.clone(), spec.node_affinity.required.clone());
            places.retain(|key, _| PLACES.contains(&key.as_str()));
            let reach = Reach {
                key: format!("{affinity:?} {places:?}"),
                affinity,
                places,
                is_for_one_node: !spec.access_modes.iter().any(|mode| mode.ends_with("Many")),
            };
            let claim = &spec.claim_ref;
            ((claim.namespace.clone(), claim.name.clone()), reach)
        };
        Self(bound.map(entry).collect())
    }
}

impl Volumes {
    fn bound_to(&self, pod: &Pod, claim: &str) -> Option<&Reach> {
        self.0.get(&(pod.metadata.namespace.clone(), claim.into()))
    }

    pub fn of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Reach> {
        pod.spec
            .claims
            .iter()
            .filter_map(|claim| self.bound_to(pod, claim))
    }

    pub fn has_all_of(&self, pod: &Pod) -> bool {
        self.of(pod).count() == pod.spec.claims.len()
    }

    /// The Pods that share a volume which one node alone can mount. The scheduler does not mind
    /// that, and a replacement elsewhere then waits for the volume.
    pub fn shared(&self, pods: &[&Pod]) -> BTreeSet<PodId> {
        let mut users = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, pod) in pods.iter().enumerate() {
            let is_exclusive = |claim: &&String| {
                self.bound_to(pod, claim)
                    .is_some_and(|it| it.is_for_one_node)
            };
            for claim in pod.spec.claims.iter().filter(is_exclusive) {
                users
                    .entry((&pod.metadata.namespace, claim))
                    .or_default()
                    .insert(id);
            }
        }
        users
            .into_values()
            .filter(|pods| pods.len() > 1)
            .flatten()
            .collect()
    }
}
