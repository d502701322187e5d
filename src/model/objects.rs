//! The few fields that we read of Pods and Nodes. Whole ones would not fit: a cluster has 150,000.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{NodeSelector, Taint, Toleration};
use serde::{Deserialize, de::IgnoredAny};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub labels: Labels,
    annotations: Annotations,
    owner_references: Vec<Owner>,
    pub finalizers: Vec<String>,
    /// When the grace period ends.
    pub deletion_timestamp: Option<Timestamp>,
    pub generation: i64,
}

impl Meta {
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    controller: bool,
}

/// An object of any kind, read for its metadata alone.
#[derive(Clone, Debug, Deserialize)]
pub struct Partial {
    pub metadata: Meta,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_update_time: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn when(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.get(kind)
            .filter(|condition| condition.status == status)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Meta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    pub conditions: Conditions,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.status.conditions.when("Ready", "True").is_some()
    }

    pub fn is_control_plane(&self) -> bool {
        self.metadata
            .labels
            .contains_key("node-role.kubernetes.io/control-plane")
    }

    pub fn is_windows(&self) -> bool {
        self.metadata
            .labels
            .get("kubernetes.io/os")
            .is_some_and(|os| os == "windows")
    }

    pub fn hostname(&self) -> Option<&String> {
        self.metadata.labels.get("kubernetes.io/hostname")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    termination_grace_period_seconds: Option<u64>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    #[serde(rename = "conditions", deserialize_with = "holds_ready")]
    ready: bool,
}

fn holds_ready<'de, D: serde::Deserializer<'de>>(conditions: D) -> Result<bool, D::Error> {
    Ok(Conditions::deserialize(conditions)?
        .when("Ready", "True")
        .is_some())
}

impl Pod {
    /// NAMESPACE/NAME.
    pub fn id(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn node(&self) -> &str {
        &self.spec.node_name
    }

    /// As a disruption budget counts it.
    pub fn is_healthy(&self) -> bool {
        self.status.ready && self.metadata.deletion_timestamp.is_none()
    }

    pub fn is_finished(&self) -> bool {
        ["Succeeded", "Failed"].contains(&self.status.phase.as_str())
    }

    /// Whether its eviction passes whatever the budgets say.
    pub fn is_exempt_from_budgets(&self) -> bool {
        self.is_finished()
            || self.status.phase == "Pending"
            || self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_mirror(&self) -> bool {
        self.metadata.annotations.mirror.is_some()
    }

    pub fn has_empty_dir(&self) -> bool {
        self.spec
            .volumes
            .iter()
            .any(|volume| volume.empty_dir.is_some())
    }

    pub fn grace_period(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.spec.termination_grace_period_seconds.unwrap_or(30))
    }
}

/// The fields of a Pod's spec that decide where it may run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
    pub affinity: Affinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}

/// How long ago `then` was; zero if it is yet to come.
pub fn age(now: Timestamp, then: Timestamp) -> std::time::Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}
