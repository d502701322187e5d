//! The few fields that we read of Deployments and DaemonSets.

use jiff::Timestamp;
use serde::Deserialize;

use super::{Conditions, Meta, Outlook, age, container::Container};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub metadata: Meta,
    pub spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    replicas: Option<u32>,
    pub template: Template,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Meta,
    pub spec: TemplateSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TemplateSpec {
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(alias = "numberReady")]
    ready_replicas: u32,
    desired_number_scheduled: u32,
    updated_number_scheduled: u32,
    observed_generation: i64,
    conditions: Conditions,
}

impl Workload {
    pub fn wanted(&self) -> u32 {
        self.spec
            .replicas
            .unwrap_or(self.status.desired_number_scheduled)
    }

    /// For a DaemonSet: the nodes that are yet to get a Pod of its present template.
    pub fn outdated(&self) -> u32 {
        self.wanted()
            .saturating_sub(self.status.updated_number_scheduled)
    }

    /// Its controller has seen it, and wants no Pod of it.
    pub fn is_parked(&self) -> bool {
        self.status.observed_generation > 0 && self.wanted() == 0
    }

    /// Its controller has seen it, and counts no ready Pod.
    pub fn is_down(&self) -> bool {
        self.status.observed_generation > 0 && self.ready() == 0
    }

    /// For an operator: false if its `WATCH_NAMESPACE` is known, and leaves `namespace` out.
    pub fn may_watch(&self, namespace: &str) -> bool {
        let containers = self.spec.template.spec.containers.iter();
        let mut variables = containers.flat_map(|it| &it.env);
        let watched = variables.rfind(|it| it.name == "WATCH_NAMESPACE");
        let watched = watched.and_then(|it| match &it.source {
            Some(source) => (source.field_ref.as_ref()?.field_path == "metadata.namespace")
                .then_some(&self.metadata.namespace),
            None => Some(&it.value),
        });
        watched.is_none_or(|list| {
            let mut names = list.split(',').map(str::trim);
            list.trim().is_empty() || list.contains(['*', '$']) || names.any(|it| it == namespace)
        })
    }

    pub fn ready(&self) -> u32 {
        self.status.ready_replicas
    }

    /// For one that lacks Pods. Only a Deployment that is unavailable says since when.
    pub fn outlook(&self, now: Timestamp) -> Outlook {
        let unavailable = self.status.conditions.when("Available", "False");
        match unavailable.and_then(|it| it.since()) {
            Some(since) => Outlook::after(Some(age(now, since))),
            None => Outlook::Unknown,
        }
    }
}
