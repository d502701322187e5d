//! Plans of system-upgrade-controller, and the Jobs that it runs for them.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Toleration, apimachinery::pkg::apis::meta::v1::LabelSelector};
use serde::Deserialize;
use serde_json::Value;

use super::controller::Controller;
use crate::{
    model::{Conditions, Labels, Meta, Node, Object, Part, scheduling, selector},
    text::quote,
};

pub const PLAN_LABEL: &str = "upgrade.cattle.io/plan";
pub const NODE_LABEL: &str = "upgrade.cattle.io/node";
pub const CONTROLLER_LABEL: &str = "upgrade.cattle.io/controller";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub metadata: PlanMeta,
    pub spec: Spec,
    pub status: Status,
    #[serde(skip)]
    pub is_probe: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PlanMeta {
    pub name: String,
    pub namespace: String,
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_selector: Option<LabelSelector>,
    pub service_account_name: String,
    pub version: String,
    pub channel: String,
    tolerations: Vec<Toleration>,
    pub job_active_deadline_secs: Option<i64>,
    pub concurrency: i64,
    pub exclusive: bool,
    pub cordon: bool,
    pub drain: Option<Drain>,
    pub prepare: Value,
    pub upgrade: Value,
    pub secrets: Vec<Secret>,
    pub window: Option<Window>,
    pub post_complete_delay: Option<String>,
    pub post_complete_labels: Labels,
    pub image_pull_secrets: Value,
    pub priority_class_name: Value,
    /// Only to tell whether a probe changes anything.
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Secret {
    pub name: String,
    pub path: String,
    pub ignore_updates: bool,
    pub default_mode: Option<i32>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Window {
    pub days: Vec<String>,
    pub start_time: String,
    pub end_time: String,
    pub time_zone: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Drain {
    pub timeout: Option<Timeout>,
    pub grace_period: Option<i64>,
    pub delete_local_data: Option<bool>,
    pub delete_emptydir_data: Option<bool>,
    pub ignore_daemon_sets: Option<bool>,
    pub force: bool,
    pub disable_eviction: bool,
    pub skip_wait_for_delete_timeout: i64,
    pub pod_selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Conditions,
    pub latest_version: String,
    pub latest_hash: String,
    /// Host names.
    applying: Vec<String>,
}

/// Older controllers took only the number, so it can be far too large for an `IntOrString`.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(untagged)]
pub enum Timeout {
    Nanoseconds(i64),
    /// Goes to kubectl as it is.
    Text(String),
}

impl Drain {
    pub fn ignores_daemon_sets(&self) -> bool {
        self.ignore_daemon_sets != Some(false)
    }

    pub fn deletes_empty_dirs(&self) -> bool {
        ![self.delete_local_data, self.delete_emptydir_data].contains(&Some(false))
    }
}

impl Plan {
    pub fn object(&self) -> Object {
        Object::within("Plan", &self.metadata.namespace, &self.metadata.name)
    }

    pub fn part(&self) -> Part {
        Part::Plan {
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
        }
    }

    /// Whether a Job or a Pod with these labels is this Plan's present one for `node`. One for an
    /// earlier hash lingers until its time to live is over.
    pub fn is_current(&self, labels: &Labels, node: &Node) -> bool {
        labels.get(PLAN_LABEL) == Some(&self.metadata.name)
            && labels.get(NODE_LABEL) == Some(&node.metadata.name)
            && labels
                .get(&self.progress_label())
                .is_none_or(|hash| *hash == self.status.latest_hash)
    }

    /// The label that a node gets, with the latest hash, once it is upgraded.
    pub fn progress_label(&self) -> String {
        format!("plan.upgrade.cattle.io/{}", self.metadata.name)
    }

    /// The command that takes a node out of the Plan.
    pub fn leave_out(&self, node: &Node) -> String {
        let label = quote(&format!("{}=disabled", self.progress_label()));
        format!("{} --overwrite {label}", node.object().kubectl("label"))
    }

    /// As an image tag. Empty while its channel is not resolved.
    pub fn version(&self) -> String {
        match self.spec.version.as_str() {
            "" => self.status.latest_version.clone(),
            version => version.replace('+', "-"),
        }
    }

    /// Until a controller has worked it out, one of the same length stands in.
    pub fn hash(&self) -> &str {
        match self.status.latest_hash.as_str() {
            "" => "00000000000000000000000000000000000000000000000000000000",
            hash => hash,
        }
    }

    pub fn cordons(&self) -> bool {
        self.spec.cordon || self.spec.drain.is_some()
    }

    /// Whether a controller has ever seen it.
    pub fn has_status(&self) -> bool {
        !self.status.latest_hash.is_empty() || self.status.conditions.get("Validated").is_some()
    }

    /// A Plan with no `nodeSelector` selects no node.
    pub fn selects(&self, node: &Node) -> bool {
        let wanted = self.spec.node_selector.as_ref();
        wanted.is_some_and(|wanted| selector::matches(wanted, &node.metadata.labels))
            && node.hostname().is_some()
    }

    pub fn is_disabled_on(&self, node: &Node) -> bool {
        self.mark(node).is_some_and(|mark| mark == "disabled")
    }

    pub fn has_yet_to_upgrade(&self, node: &Node) -> bool {
        // The hash is still the old version's until the controller has seen the new one.
        let resolved = &self.status.latest_version;
        let is_done = self.mark(node) == Some(&self.status.latest_hash)
            && (resolved.is_empty() || *resolved == self.version());
        self.selects(node) && !self.is_disabled_on(node) && !is_done
    }

    pub fn has_work(&self, nodes: &[Rc<Node>]) -> bool {
        nodes.iter().any(|node| self.has_yet_to_upgrade(node))
    }

    fn mark<'a>(&self, node: &'a Node) -> Option<&'a String> {
        node.metadata.labels.get(&self.progress_label())
    }

    pub fn is_applying(&self, node: &Node) -> bool {
        node.hostname()
            .is_some_and(|hostname| self.status.applying.contains(hostname))
    }

    pub fn service_account(&self) -> &str {
        Some(self.spec.service_account_name.as_str())
            .filter(|name| !name.is_empty())
            .unwrap_or("default")
    }

    pub fn tolerations(&self) -> Vec<Toleration> {
        let cordon = Toleration {
            key: Some(scheduling::CORDON.into()),
            operator: Some("Exists".into()),
            effect: Some("NoSchedule".into()),
            ..Toleration::default()
        };
        [cordon]
            .into_iter()
            .chain(self.spec.tolerations.clone())
            .collect()
    }

    pub fn job_deadline(&self, controller: &Controller) -> Option<Duration> {
        let own = self
            .spec
            .job_active_deadline_secs
            .and_then(|seconds| u64::try_from(seconds).ok());
        let chosen = own
            .or(controller.job_setting("ACTIVE_DEADLINE_SECONDS"))
            .unwrap_or(600);
        let most = controller
            .job_setting("ACTIVE_DEADLINE_SECONDS_MAX")
            .unwrap_or(0);
        [chosen, most]
            .into_iter()
            .filter(|seconds| *seconds > 0)
            .min()
            .map(Duration::from_secs)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Job {
    pub metadata: Meta,
    pub spec: JobSpec,
    pub status: JobStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobSpec {
    pub active_deadline_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobStatus {
    pub start_time: Option<Timestamp>,
    pub active: u32,
    pub failed: u32,
    pub conditions: Conditions,
}

/// A Job's Pod, read for where it is stuck.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct JobPod {
    pub metadata: Meta,
    pub status: JobPodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobPodStatus {
    pub phase: String,
    pub conditions: Conditions,
    init_container_statuses: Vec<Value>,
    container_statuses: Vec<Value>,
}

impl JobPodStatus {
    pub fn is_scheduled(&self) -> bool {
        self.conditions.when("PodScheduled", "True").is_some() || self.steps().next().is_some()
    }

    /// Null until the kubelet reports the step, which is `prepare`, `cordon`, `drain` or `upgrade`.
    pub fn state_of(&self, step: &str) -> &Value {
        let found = self.steps().find(|it| it["name"] == step);
        found.map_or(&Value::Null, |it| &it["state"])
    }

    pub fn steps(&self) -> impl Iterator<Item = &Value> {
        let first = self.init_container_statuses.iter();
        first.chain(&self.container_statuses)
    }
}
