//! When Longhorn keeps the budget of a node's instance manager for good, by the rules of
//! longhorn-manager's controller/instance_manager_controller.go.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde::Deserialize;

use crate::{
    findings::{Code, Finding},
    model::{
        Meta, Object,
        Outlook::{Permanent, Unknown},
        Pod,
    },
    text::some_of,
};

pub const API_VERSION: &str = "longhorn.io/v1beta2";
pub const INSTANCE_MANAGER: (&str, &str) = ("longhorn.io/component", "instance-manager");
pub const SHARE_MANAGER: (&str, &str) = (INSTANCE_MANAGER.0, "share-manager");
pub const DRAIN_POLICY: &str = "node-drain-policy";

pub fn is_instance_manager(pod: &Pod) -> bool {
    pod.has_label(INSTANCE_MANAGER.0, INSTANCE_MANAGER.1)
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Setting {
    value: String,
}

/// A Volume or a Replica, each with its own share of the fields.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    metadata: Meta,
    spec: Spec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "nodeID")]
    node: String,
    data_locality: String,
    volume_name: String,
    healthy_at: String,
    failed_at: String,
}

#[derive(Default)]
pub struct Storage {
    pub drain_policy: Setting,
    pub volumes: Rc<Vec<Resource>>,
    pub replicas: Rc<Vec<Resource>>,
}

impl Spec {
    fn is_healthy(&self) -> bool {
        !self.healthy_at.is_empty() && self.failed_at.is_empty()
    }
}

impl Storage {
    /// By volume, the nodes of its healthy replicas, of which one must stay uncordoned. The other
    /// policies let a last replica go, or copy it away.
    pub fn homes(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut homes = BTreeMap::<_, BTreeSet<_>>::new();
        if ["", "block-if-contains-last-replica"].contains(&self.drain_policy.value.as_str()) {
            for Resource { spec, .. } in self.replicas.iter().filter(|it| it.spec.is_healthy()) {
                homes
                    .entry(&*spec.volume_name)
                    .or_default()
                    .insert(&*spec.node);
            }
        }
        homes
    }

    fn replicas_of(&self, volume: &str) -> impl Iterator<Item = &Spec> {
        self.replicas
            .iter()
            .map(|replica| &replica.spec)
            .filter(move |spec| spec.volume_name == volume)
    }

    fn pinned_to(&self, node: &str) -> Vec<&str> {
        let is_here = |volume: &&Resource| {
            let mut replicas = self.replicas_of(&volume.metadata.name);
            volume.spec.node == node || replicas.any(|replica| replica.node == node)
        };
        let pinned = self
            .volumes
            .iter()
            .filter(|volume| volume.spec.data_locality == "strict-local");
        pinned
            .filter(is_here)
            .map(|volume| volume.metadata.name.as_str())
            .collect()
    }

    fn last_replicas_on(&self, node: &str) -> Vec<&str> {
        let here = self
            .replicas
            .iter()
            .map(|replica| &replica.spec)
            .filter(|spec| spec.node == node);
        let used = here.filter(|spec| !(spec.healthy_at.is_empty() && spec.failed_at.is_empty()));
        let covers = |other: &Spec| other.node != node && other.is_healthy();
        let volumes = used.map(|spec| spec.volume_name.as_str());
        volumes
            .filter(|volume| !self.replicas_of(volume).any(covers))
            .collect()
    }

    pub fn never_gives_way(&self, budget: &Object, node: &str) -> Option<Finding> {
        let policy = self.drain_policy.value.as_str();
        if ["always-allow", "allow-if-replica-is-stopped"].contains(&policy) {
            return None;
        }
        let (pinned, last) = (self.pinned_to(node), self.last_replicas_on(node));
        let is_being_rebuilt = |volume: &&str| {
            self.replicas_of(volume).any(|other| {
                ![node, ""].contains(&other.node.as_str()) && other.failed_at.is_empty()
            })
        };
        let (outlook, what, cure) = if !pinned.is_empty() {
            (
                Permanent,
                format!("the strict-local volume {}", some_of(&pinned, 5)),
                "Change the volume's dataLocality and give it a second replica",
            )
        } else if last.is_empty() || policy.starts_with("block-for-eviction") {
            return None;
        } else {
            let what = format!("the last healthy replica of {}", some_of(&last, 5));
            match last.iter().all(is_being_rebuilt) {
                true => (
                    Unknown,
                    what,
                    "Let the volume's other replica finish rebuilding",
                ),
                false => (Permanent, what, "Give the volume a replica on another node"),
            }
        };
        let message = format!("Longhorn will not release {budget}, because {node} holds {what}.");
        Some(Finding::blocker(Code::PdbUnsatisfiable, outlook, message).remedy(format!(
            "{cure}, or set {DRAIN_POLICY} to allow-if-replica-is-stopped and accept the downtime."
        )))
    }
}
