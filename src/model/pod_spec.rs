//! What we keep of a Pod's spec: where it runs, and what it asks of a node.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    Amounts, Placement,
    uses::{Expanded, Lifecycle, Uses, Variable},
};

/// The resources that the scheduler scores a node by, each with what it assumes of a container
/// that does not ask for it.
pub const SCORED: [(&str, i64); 2] = [("cpu", 100), ("memory", 200 << 20)];

/// A year, in seconds. The API server takes any grace period, and sums of the longest overflow.
pub const LONGEST_STOP: u32 = 31_557_600;

/// None for a negative one.
pub fn grace_period(seconds: i64) -> Option<Duration> {
    let seconds = u64::try_from(seconds).ok()?;
    Some(Duration::from_secs(seconds.min(LONGEST_STOP.into())))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Whole")]
pub struct PodSpec {
    pub node_name: String,
    termination_grace_period_seconds: Option<i64>,
    /// The longest `initialDelaySeconds` of the probes that its readiness waits for.
    probe_delay: u32,
    /// The seconds for which its hooks sleep before it is asked to stop.
    pub sleep_before_stop: u32,
    /// The names of those volumes, with a space between them.
    pub empty_dirs: Arc<str>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    /// With one of `pods`.
    pub requests: Vec<(String, i64)>,
    /// Of each of [`SCORED`].
    pub assumed: [i64; 2],
    pub host_ports: Vec<HostPort>,
    pub priority: i32,
    pub may_preempt: bool,
    /// None for the default one.
    pub scheduler: Option<String>,
    pub has_device_claims: bool,
    pub is_gated: bool,
    /// Its containers are not restarted for ever.
    pub may_end: bool,
    pub uses: Uses,
    /// Its [`Placement`], as JSON: that takes a tenth of the memory, and shows which are equal.
    pub rules: String,
    /// Those of its containers, with a space between them.
    pub images: Arc<str>,
}

impl PodSpec {
    pub fn grace_period(&self) -> Duration {
        let seconds = self.termination_grace_period_seconds.unwrap_or(30);
        grace_period(seconds).unwrap_or(Duration::from_secs(1))
    }

    pub fn least_start_up(&self) -> Duration {
        Duration::from_secs(self.probe_delay.into())
    }

    pub fn placement(&self) -> Placement {
        serde_json::from_str(&self.rules).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
pub struct HostPort {
    #[serde(rename = "hostIP")]
    pub address: String,
    pub protocol: String,
    #[serde(rename = "hostPort")]
    pub number: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Whole {
    node_name: String,
    termination_grace_period_seconds: Option<i64>,
    volumes: Vec<Volume>,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    resources: Resources,
    overhead: Amounts,
    priority: i32,
    preemption_policy: String,
    restart_policy: String,
    scheduler_name: Option<String>,
    resource_claims: Vec<IgnoredAny>,
    scheduling_gates: Vec<IgnoredAny>,
    tolerations: Raw,
    node_selector: Raw,
    affinity: Raw,
    topology_spread_constraints: Raw,
}

type Raw = Option<Box<RawValue>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    #[serde(default)]
    name: String,
    empty_dir: Option<IgnoredAny>,
    persistent_volume_claim: Option<Claim>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claim {
    claim_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: String,
    resources: Resources,
    ports: Vec<HostPort>,
    restart_policy: String,
    command: Vec<Expanded>,
    args: Vec<Expanded>,
    env: Vec<Variable>,
    env_from: Vec<Variable>,
    lifecycle: Lifecycle,
    startup_probe: Option<Probe>,
    readiness_probe: Option<Probe>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    initial_delay_seconds: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
}

impl Container {
    /// For an init container.
    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Whole {
    fn uses(&self) -> Uses {
        let all = || self.init_containers.iter().chain(&self.containers);
        let variables = || all().flat_map(|it| it.env.iter().chain(&it.env_from));
        let words = all().flat_map(|it| it.command.iter().chain(&it.args));
        let mut texts = words.chain(variables().map(|it| &it.value));
        let mut sidecars = self.init_containers.iter().filter(|it| it.is_sidecar());
        Uses {
            dollar_before_non_ascii: texts.any(|it| it.has_dollar_before_non_ascii),
            sidecar_with_startup_probe: sidecars.any(|it| it.startup_probe.is_some()),
            sleep_after_start: all().any(|it| it.lifecycle.sleeps_only_after_start()),
            variable_from_secret: variables().any(Variable::is_from_a_secret),
        }
    }

    fn requests(&self) -> Vec<(String, i64)> {
        let containers = self.init_containers.iter().chain(&self.containers);
        let all = containers.map(|it| &it.resources.requests);
        let all = all.chain([&self.resources.requests, &self.overhead]);
        let names = all.flat_map(|it| it.0.keys()).map(String::as_str);
        let amount = |name: &str| match name {
            "pods" => (name.into(), 1),
            _ => (name.into(), self.most(name, 0)),
        };
        let amounts = BTreeSet::from_iter(names.chain(["pods"])).into_iter();
        amounts.map(amount).filter(|(_, it)| *it > 0).collect()
    }

    /// The most of a resource that it needs at any moment of its life.
    fn most(&self, name: &str, unasked: i64) -> i64 {
        let among = |amounts: &Amounts| amounts.0.get(name).copied();
        let of = |it: &Container| among(&it.resources.requests).unwrap_or(unasked);
        let (mut sidecars, mut starting) = (0_i64, 0);
        for container in &self.init_containers {
            let meanwhile = sidecars.saturating_add(of(container));
            starting = starting.max(meanwhile);
            if container.is_sidecar() {
                sidecars = meanwhile;
            }
        }
        let running = (self.containers.iter().map(of)).fold(sidecars, i64::saturating_add);
        let own = among(&self.resources.requests).unwrap_or(running.max(starting));
        own.saturating_add(among(&self.overhead).unwrap_or(0))
    }
}

/// Replicas have the same images and volumes, so one copy of the text serves them all.
fn shared(names: String) -> Arc<str> {
    const MOST_KEPT: usize = 1000;
    thread_local!(static MET: RefCell<BTreeSet<Arc<str>>> = RefCell::default());
    MET.with_borrow_mut(|met| {
        let text = met.get(&*names).cloned().unwrap_or_else(|| names.into());
        if met.len() == MOST_KEPT {
            met.clear();
        }
        met.insert(Arc::clone(&text));
        text
    })
}

impl From<Whole> for PodSpec {
    fn from(whole: Whole) -> Self {
        let (requests, uses) = (whole.requests(), whole.uses());
        let assumed = SCORED.map(|(name, unasked)| whole.most(name, unasked));
        let images = Vec::from_iter(whole.containers.iter().map(|it| it.image.as_str()));
        let images = shared(images.join(" "));
        let empty_dirs = whole.volumes.iter().filter(|it| it.empty_dir.is_some());
        let empty_dirs = shared(Vec::from_iter(empty_dirs.map(|it| it.name.as_str())).join(" "));
        let all = whole.containers.iter().chain(&whole.init_containers);
        let probes =
            (all.clone()).flat_map(|it| it.startup_probe.iter().chain(&it.readiness_probe));
        let probe_delay = probes.map(|it| it.initial_delay_seconds).max();
        let sleep_before_stop = all.map(|it| it.lifecycle.sleep_before_stop()).max();
        let sidecars = whole
            .init_containers
            .into_iter()
            .filter(Container::is_sidecar);
        let ports = sidecars.chain(whole.containers).flat_map(|it| it.ports);
        let rules = [
            ("tolerations", whole.tolerations),
            ("nodeSelector", whole.node_selector),
            ("affinity", whole.affinity),
            (
                "topologySpreadConstraints",
                whole.topology_spread_constraints,
            ),
        ];
        let rules: BTreeMap<_, _> = rules.into_iter().filter(|(_, it)| it.is_some()).collect();
        Self {
            node_name: whole.node_name,
            termination_grace_period_seconds: whole.termination_grace_period_seconds,
            probe_delay: probe_delay.unwrap_or(0),
            sleep_before_stop: sleep_before_stop.unwrap_or(0),
            empty_dirs,
            claims: whole
                .volumes
                .into_iter()
                .filter_map(|it| Some(it.persistent_volume_claim?.claim_name))
                .collect(),
            requests,
            assumed,
            uses,
            host_ports: ports.filter(|port| port.number != 0).collect(),
            priority: whole.priority,
            may_preempt: whole.preemption_policy != "Never",
            scheduler: whole
                .scheduler_name
                .filter(|name| name != "default-scheduler"),
            has_device_claims: !whole.resource_claims.is_empty(),
            may_end: ["Never", "OnFailure"].contains(&whole.restart_policy.as_str()),
            is_gated: !whole.scheduling_gates.is_empty(),
            rules: serde_json::to_string(&rules).unwrap_or_default(),
            images,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn each_container_that_asks_for_nothing_is_scored_as_a_small_one() {
        let asking = |requests: Value| json!({"resources": {"requests": requests}});
        for (containers, millicores, mebibytes) in [
            (json!([{}, {}]), 200, 400),
            (json!([{}, asking(json!({"cpu": 1}))]), 1100, 400),
            (json!([asking(json!({"cpu": 0, "memory": "1Mi"}))]), 0, 1),
        ] {
            let spec: PodSpec = typed(json!({"containers": containers}));
            assert_eq!(spec.assumed, [millicores, mebibytes << 20], "{containers}");
        }
    }

    #[test]
    fn a_grace_period_is_at_most_a_year() {
        let year = u64::from(LONGEST_STOP);
        for (stored, seconds) in [
            (0, 0),
            (86400, 86400),
            (-1, 1),
            (1 << 62, year),
            (i64::MAX, year),
        ] {
            let spec: PodSpec = typed(json!({"terminationGracePeriodSeconds": stored}));
            assert_eq!(spec.grace_period().as_secs(), seconds, "{stored}");
        }
    }

    #[test]
    fn a_pod_asks_for_its_hungriest_moment() {
        let plain = |cpu| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = |cpu| plain(cpu).with("restartPolicy: Always");
        for (spec, cores) in [
            (json!({}), 3),
            (json!({"initContainers": [plain(2), plain(2)]}), 3),
            (json!({"initContainers": [plain(5)]}), 5),
            (json!({"initContainers": [sidecar(2)]}), 5),
            (json!({"initContainers": [plain(6), sidecar(2)]}), 6),
            (json!({"initContainers": [sidecar(2), plain(6)]}), 8),
            (json!({"overhead": {"cpu": 1}}), 4),
            (plain(9).with(json!({"overhead": {"cpu": 1}})), 10),
        ] {
            let whole = json!({"containers": [plain(1), plain(2)]}).with(&spec);
            let expected = [("cpu".to_owned(), cores * 1000), ("pods".to_owned(), 1)];
            assert_eq!(typed::<PodSpec>(whole).requests, expected, "{spec}");
        }
    }
}
