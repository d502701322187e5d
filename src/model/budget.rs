//! PodDisruptionBudgets.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

use super::objects::{Conditions, Meta, Pod};
use crate::report::Object;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub metadata: Meta,
    spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    /// None selects nothing, and an empty one everything.
    #[serde(deserialize_with = "compile")]
    selector: Option<Selector>,
}

fn compile<'de, D: serde::Deserializer<'de>>(selector: D) -> Result<Option<Selector>, D::Error> {
    Ok(Option::<LabelSelector>::deserialize(selector)?
        .and_then(|selector| selector.try_into().ok()))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    observed_generation: i64,
    pub disruptions_allowed: usize,
    pub current_healthy: usize,
    pub desired_healthy: usize,
    pub expected_pods: usize,
    pub conditions: Conditions,
}

impl Budget {
    pub fn object(&self) -> Object {
        Object::within(
            "PodDisruptionBudget",
            &self.metadata.namespace,
            &self.metadata.name,
        )
    }

    pub fn selector(&self) -> Option<&Selector> {
        self.spec.selector.as_ref()
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.metadata.namespace
            && self
                .selector()
                .is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }

    /// Whether it would allow no eviction even with every Pod that it counts healthy.
    pub fn allows_none(&self) -> bool {
        !self.is_stale() && self.status.desired_healthy >= self.status.expected_pods
    }

    /// Whether the disruption controller has yet to see its latest spec.
    pub fn is_stale(&self) -> bool {
        self.status.observed_generation < self.metadata.generation
    }
}
