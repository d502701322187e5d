//! The few fields that we read of Pods and Nodes. Whole ones would not fit: a cluster has 150,000.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    NodeAddress, NodeSelector, PodAffinityTerm, PreferredSchedulingTerm, Taint, Toleration,
    TopologySpreadConstraint, WeightedPodAffinityTerm,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{
    Amounts, Object, Part, PodSpec,
    scheduling::CORDON,
    start_up::{self, Run},
};

pub type Labels = BTreeMap<String, String>;

pub const CONTROL_PLANE_LABEL: &str = "node-role.kubernetes.io/control-plane";
/// Set by K3s and RKE2.
pub const ETCD_LABEL: &str = "node-role.kubernetes.io/etcd";
pub const HOST_LABEL: &str = "kubernetes.io/hostname";
pub const OS_LABEL: &str = "kubernetes.io/os";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub labels: Labels,
    pub annotations: Annotations,
    /// A `Vec` would keep room for four in each Pod.
    pub owner_references: Box<[Owner]>,
    pub finalizers: Vec<String>,
    pub creation_timestamp: Option<Timestamp>,
    /// When the grace period ends.
    pub deletion_timestamp: Option<Timestamp>,
    pub generation: i64,
}

impl Meta {
    /// For a kind in namespaces.
    pub fn object(&self, kind: &str) -> Object {
        Object::within(kind, &self.namespace, &self.name)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// What may make it again. Some operators do not mark themselves as the controller. Kubernetes'
    /// own controllers do, at once, for all that they select, so their kinds only have it collected.
    pub fn maker(&self) -> Option<&Owner> {
        let is_custom = |it: &&Owner| {
            let group = it.api_version.split_once('/').map_or("", |it| it.0);
            group.contains('.')
        };
        (self.controller()).or_else(|| self.owner_references.iter().find(is_custom))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    #[serde(rename = "ownedBy")]
    pub owned_by: Option<String>,
    /// A Node's, as a JSON list in which each flag and each value is an item.
    #[serde(rename = "k3s.io/node-args")]
    pub k3s_arguments: Option<Box<str>>,
    #[serde(rename = "rke2.io/node-args")]
    pub rke2_arguments: Option<Box<str>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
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
    last_transition_time: Option<String>,
}

impl Condition {
    /// When it took its present status.
    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref()?.parse().ok()
    }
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
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub conditions: Conditions,
    pub node_info: NodeInfo,
    pub allocatable: Amounts,
    images: Vec<PulledImage>,
    addresses: Vec<NodeAddress>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PulledImage {
    size_bytes: i64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: String,
    pub container_runtime_version: String,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn object(&self) -> Object {
        Object::global("Node", &self.metadata.name)
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.when("Ready", "True").is_some()
    }

    /// How long the longest of its present troubles, such as disk pressure, has lasted.
    pub fn troubled_for(&self, now: Timestamp) -> Option<Duration> {
        let is_trouble = |it: &&Condition| (it.kind == "Ready") != (it.status == "True");
        let troubles = self.status.conditions.0.iter().filter(is_trouble);
        Some(age(now, troubles.filter_map(Condition::since).min()?))
    }

    /// The node controller notes the time in the taint that it adds for a cordon.
    pub fn cordoned_at(&self) -> Option<Timestamp> {
        let taint = self.spec.taints.iter().find(|it| it.key == CORDON)?;
        Some(taint.time_added.as_ref()?.0)
    }

    pub fn cordoned_for(&self, now: Timestamp) -> Option<Duration> {
        Some(age(now, self.cordoned_at()?))
    }

    pub fn is_control_plane(&self) -> bool {
        self.metadata.labels.contains_key(CONTROL_PLANE_LABEL)
    }

    pub fn is_etcd(&self) -> bool {
        self.metadata.labels.contains_key(ETCD_LABEL)
    }

    pub fn is_windows(&self) -> bool {
        self.metadata
            .labels
            .get(OS_LABEL)
            .is_some_and(|os| os == "windows")
    }

    /// In bytes.
    pub fn largest_image(&self) -> i64 {
        let sizes = self.status.images.iter().map(|it| it.size_bytes);
        sizes.max().unwrap_or(0)
    }

    /// The host's name, by the kubelet or the cloud's controller.
    pub fn host_address(&self) -> Option<&String> {
        let mut addresses = self.status.addresses.iter();
        Some(&addresses.find(|it| it.type_ == "Hostname")?.address)
    }

    pub fn hostname(&self) -> Option<&String> {
        self.metadata.labels.get(HOST_LABEL)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "WholePodStatus")]
struct PodStatus {
    phase: String,
    ready: bool,
    unschedulable: bool,
    ready_changed: Option<Timestamp>,
    start_up: Option<Duration>,
    /// Those of the container with the most, among the ones that are not ready.
    restarts: u32,
    fault: Option<Box<Fault>>,
}

/// Why a container does not run. The kubelet's message is left out: a runtime may quote the
/// container's environment in it.
#[derive(Clone, Debug)]
struct Fault {
    container: String,
    image: String,
    reason: String,
    is_crash: bool,
}

impl Fault {
    /// A container that has only ended may well run at the next try.
    fn is_lasting(&self) -> bool {
        !self.is_crash || self.reason == "CrashLoopBackOff"
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WholePodStatus {
    phase: String,
    start_time: Option<Timestamp>,
    conditions: Conditions,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    ready: bool,
    restart_count: u32,
    name: String,
    image: String,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<Halt>,
    running: Option<Running>,
    terminated: Option<Halt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Halt {
    reason: String,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

impl ContainerStatus {
    fn fault(&self) -> Option<Box<Fault>> {
        const USUAL: [&str; 4] = ["", "ContainerCreating", "PodInitializing", "Completed"];
        let ContainerState {
            waiting,
            terminated,
            ..
        } = &self.state;
        let Halt { reason, .. } = waiting.as_ref().or(terminated.as_ref())?;
        (!self.ready && !USUAL.contains(&reason.as_str())).then(|| {
            Box::new(Fault {
                container: self.name.clone(),
                image: self.image.clone(),
                reason: reason.clone(),
                is_crash: terminated.is_some() || reason == "CrashLoopBackOff",
            })
        })
    }
}

impl WholePodStatus {
    /// A node that was silent for a while changes Ready alone. So the last of the conditions that
    /// Ready is made of, which are the containers' and the readiness gates', tells better.
    fn ready_at(&self) -> Option<Timestamp> {
        let ready = self.conditions.when("Ready", "True")?.since()?;
        let others = self.conditions.0.iter().filter(|it| it.kind != "Ready");
        let last = others
            .filter_map(Condition::since)
            .filter(|it| *it <= ready)
            .max();
        let containers = self.conditions.when("ContainersReady", "True");
        let is_explained = containers
            .and_then(Condition::since)
            .is_some_and(|it| it <= ready);
        Some(last.filter(|_| is_explained).unwrap_or(ready))
    }

    fn start_up(&self) -> Option<Duration> {
        let inits = self.init_container_statuses.iter();
        let runs = inits
            .clone()
            .chain(&self.container_statuses)
            .filter_map(|it| {
                Some(Run {
                    since: it.state.running.as_ref()?.started_at?,
                    is_a_restart: it.restart_count > 0,
                })
            });
        let ended = inits.filter_map(|it| it.state.terminated.as_ref());
        let ended = Vec::from_iter(ended.filter_map(|it| it.started_at.zip(it.finished_at)));
        let accepted = (self.start_time).or_else(|| self.conditions.get("PodScheduled")?.since());
        start_up::measured(accepted, &ended, &Vec::from_iter(runs), self.ready_at()?)
    }
}

impl From<WholePodStatus> for PodStatus {
    fn from(whole: WholePodStatus) -> Self {
        let containers = whole
            .init_container_statuses
            .iter()
            .chain(&whole.container_statuses);
        let faults = containers.clone().filter_map(ContainerStatus::fault);
        let fault = faults.min_by_key(|it| !it.is_lasting());
        let restarts = containers.filter(|it| !it.ready).map(|it| it.restart_count);
        let ready = whole.conditions.get("Ready");
        let scheduled = whole.conditions.get("PodScheduled");
        Self {
            ready: ready.is_some_and(|ready| ready.status == "True"),
            unschedulable: scheduled.is_some_and(|it| it.status == "False"),
            ready_changed: ready.or(scheduled).and_then(Condition::since),
            start_up: whole.start_up(),
            restarts: restarts.max().unwrap_or_default(),
            fault,
            phase: whole.phase,
        }
    }
}

impl Pod {
    /// NAMESPACE/NAME.
    pub fn id(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn object(&self) -> Object {
        self.metadata.object("Pod")
    }

    pub fn part(&self) -> Part {
        Part::Pod {
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
        }
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.metadata.controller()
    }

    /// The kind and the name that people know it by: its Deployment, else its controller, else itself.
    pub fn workload(&self) -> (&str, &str) {
        const ABOVE_A_REPLICA_SET: [(&str, &str); 2] = [
            ("Deployment", "pod-template-hash"),
            ("Rollout", "rollouts-pod-template-hash"),
        ];
        let Some(owner) = self.controller().filter(|_| !self.is_mirror()) else {
            return ("Pod", &self.metadata.name);
        };
        let above = ABOVE_A_REPLICA_SET.iter().find_map(|(kind, label)| {
            let name = owner.name.strip_suffix(self.metadata.labels.get(*label)?)?;
            Some((*kind, name.strip_suffix('-')?)).filter(|_| owner.kind == "ReplicaSet")
        });
        above.unwrap_or((&owner.kind, &owner.name))
    }

    pub fn is_of_a_stateful_set(&self) -> bool {
        self.controller().is_some_and(|it| it.kind == "StatefulSet")
    }

    pub fn has_label(&self, key: &str, value: &str) -> bool {
        self.metadata
            .labels
            .get(key)
            .is_some_and(|found| found == value)
    }

    /// Neither ready, nor finished, nor on its way out.
    pub fn is_starting(&self) -> bool {
        !self.status.ready && !self.is_finished() && self.metadata.deletion_timestamp.is_none()
    }

    /// For how long it has failed to become ready. A crash loop turns ready for moments, so there
    /// each restart past the first few stands for the kubelet's longest back-off. One that cannot
    /// start, or is in that back-off, is no slow starter, however young it is.
    pub fn failing_for(&self, now: Timestamp) -> Option<Duration> {
        const QUICK_RESTARTS: u32 = 5;
        let looping = Duration::from_mins(5) * self.status.restarts.saturating_sub(QUICK_RESTARTS);
        let unready = self.status.ready_changed.map(|since| age(now, since));
        self.is_starting().then(|| match &self.status.fault {
            Some(fault) if fault.is_lasting() => Duration::MAX,
            _ => looping.max(unready.unwrap_or_default()),
        })
    }

    /// A line of evidence, if the kubelet says why one of its containers does not run.
    pub fn fault(&self) -> Option<String> {
        let fault = self.status.fault.as_ref().filter(|_| self.is_starting())?;
        Some(format!(
            "Pod {} has {} in its container {}, of the image {}.",
            self.id(),
            fault.reason,
            fault.container,
            fault.image
        ))
    }

    /// The kubelet's reason, if it cannot even start a container, as for want of an image or a Secret.
    pub fn cannot_start(&self) -> Option<&str> {
        let fault = self.status.fault.as_ref().filter(|_| self.is_starting())?;
        (!fault.is_crash).then_some(&fault.reason)
    }

    /// How long it took to become ready. A later change of its readiness hides that.
    pub fn start_up(&self) -> Option<Duration> {
        const PLAUSIBLE: Duration = Duration::from_mins(30);
        let (took, least) = (self.status.start_up?, self.spec.least_start_up());
        (took <= least + PLAUSIBLE).then_some(took.max(least))
    }

    pub fn node(&self) -> &str {
        &self.spec.node_name
    }

    /// As a disruption budget counts it.
    pub fn is_healthy(&self) -> bool {
        self.status.ready && self.metadata.deletion_timestamp.is_none()
    }

    /// The scheduler has tried it, and found no node.
    pub fn is_unschedulable(&self) -> bool {
        self.status.unschedulable
    }

    pub fn is_running(&self) -> bool {
        self.status.phase == "Running"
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

    pub fn grace_period(&self) -> Duration {
        self.spec.grace_period()
    }
}

/// The fields of a Pod's spec that decide where it may run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub tolerations: Vec<Toleration>,
    pub node_selector: Labels,
    pub affinity: Affinity,
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: NodeAffinity,
    pub pod_affinity: PodAffinity,
    pub pod_anti_affinity: PodAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct PodAffinity {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Vec<PodAffinityTerm>,
    #[serde(default, rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<WeightedPodAffinityTerm>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(default, rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<PreferredSchedulingTerm>,
}

/// How long ago `then` was; zero if it is yet to come.
pub fn age(now: Timestamp, then: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

pub fn namespaces_of(pods: &[impl Deref<Target = Pod>]) -> BTreeSet<&str> {
    pods.iter().map(|it| &*it.metadata.namespace).collect()
}

/// None of what is no list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn names_of(nodes: &[impl Deref<Target = Node>]) -> BTreeSet<&str> {
    nodes.iter().map(|it| it.name()).collect()
}
