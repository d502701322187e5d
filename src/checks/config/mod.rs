//! The configuration that kubeadm keeps in the cluster: whether the new kubeadm can read it, the
//! new programs start with it, and it holds all that the static Pods run with.

mod cluster_configuration;
mod containers;
mod edits;
mod encryption;
mod field_types;
mod inventory;
mod manifests;
mod mutating_policies;
mod patches;
mod refusals;
mod stored;
mod workloads;

use futures_util::future::{join, join3};
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
use serde_json::Value;

pub use self::{
    cluster_configuration::{ClusterConfiguration, SECTIONS},
    manifests::mounts as written_mounts,
    patches::of as patched,
};
use self::{
    stored::{KUBE_PROXY, KUBEADM, KUBELET, Source},
    workloads::{DaemonSet, StaticPod},
};
use super::{Check, Stored, kubeadm::control_plane_nodes, target};
use crate::{
    cluster::{Query, Snapshot},
    model::{SYSTEM, answer::Fact, request::Target},
    releases::Release,
    report::Outcome,
    settings::Inventory,
};

pub async fn run(Stored { settings, snapshot }: Stored<'_>) -> Outcome {
    if let Some(skipped) = target::skipped_without_kubeadm(Check::Config, settings, snapshot).await
    {
        return skipped;
    }
    let mut outcome = Outcome::default();
    let release = target::release(settings, &mut outcome);
    let cluster = what_is_stored(Stored { settings, snapshot }, release, &mut outcome).await;
    inventory::allow_for(&settings.inventories, &mut outcome);
    for own in &settings.inventories {
        outcome.absorb(
            release
                .map(|it| inventory::refusals(own, it))
                .unwrap_or_default(),
        );
        outcome.absorb(cluster.iter().map(|it| encryption::lost(own, it)).collect());
    }
    outcome
}

async fn what_is_stored(
    Stored { settings, snapshot }: Stored<'_>,
    release: Option<&Release>,
    outcome: &mut Outcome,
) -> Option<ClusterConfiguration> {
    let kubeadm = settings
        .kubeadm_version
        .and_then(|it| Release::of(it.minor));
    let (cluster, kubelet, proxy) = join3(
        config_map(snapshot, &KUBEADM),
        config_map(snapshot, &KUBELET),
        config_map(snapshot, &KUBE_PROXY),
    )
    .await;
    let mut document = |source: &Source, fact| {
        let text = text(snapshot, source, fact, outcome)?;
        let read = source.read(&text, kubeadm);
        read.map_err(|unread| outcome.absorb(unread)).ok()
    };
    let (cluster, kubelet, proxy) = (
        document(&KUBEADM, cluster),
        document(&KUBELET, kubelet),
        document(&KUBE_PROXY, proxy),
    );
    let cluster = cluster.map(ClusterConfiguration);
    if let Some(release) = release {
        outcome.absorb(refusals::of_kubelet(release, &kubelet.unwrap_or_default()));
        let is_managed = !cluster.as_ref().is_some_and(|it| it.disables_proxy());
        outcome.absorb(kube_proxy(snapshot, release, &proxy.unwrap_or_default(), is_managed).await);
    }
    let cluster = cluster?;
    if let Some(kubeadm) = kubeadm
        && let Some(running) =
            outcome.require(snapshot, "the server's version", snapshot.version().clone())
    {
        let stale = stored::stale_version(&cluster, &running, kubeadm);
        outcome.findings.extend(stale);
    }
    if let Some(release) = release {
        outcome.absorb(refusals::of_control_plane(release, &cluster));
    }
    outcome.absorb(static_pods(snapshot, release, &cluster, &settings.inventories).await);
    Some(cluster)
}

async fn config_map(snapshot: &Snapshot<'_>, source: &Source) -> Fact<core::ConfigMap> {
    let target = Target::of::<core::ConfigMap>().within(SYSTEM);
    snapshot.get(&target.named(source.name)).await
}

fn text(
    snapshot: &Snapshot<'_>,
    source: &Source,
    config_map: Fact<core::ConfigMap>,
    outcome: &mut Outcome,
) -> Option<String> {
    if matches!(config_map, Fact::Absent) {
        outcome.findings.extend(source.absent());
    }
    let what = format!("the ConfigMap {}", source.name);
    let data = outcome.require(snapshot, &what, config_map)?.data;
    let text = data.unwrap_or_default().remove(source.key);
    outcome
        .findings
        .extend(text.is_none().then(|| source.without_key()));
    text
}

async fn kube_proxy(
    snapshot: &Snapshot<'_>,
    release: &Release,
    configuration: &Value,
    is_managed: bool,
) -> Outcome {
    let target = Target::of::<apps::DaemonSet>().within(SYSTEM);
    let set = snapshot.get::<DaemonSet>(&target.named("kube-proxy")).await;
    let is_absent = matches!(set, Fact::Absent);
    let mut outcome = refusals::of_kube_proxy(release, configuration, is_managed, !is_absent);
    if let Some(set) = outcome.require(snapshot, "the DaemonSet kube-proxy", set) {
        outcome.absorb(refusals::of_daemon_set(release, &set, is_managed));
    }
    outcome
}

async fn static_pods(
    snapshot: &Snapshot<'_>,
    release: Option<&Release>,
    cluster: &ClusterConfiguration,
    inventories: &[Inventory],
) -> Outcome {
    let target = Target::of::<core::Pod>().within(SYSTEM);
    let query = Query::labelled("tier=control-plane");
    let (pods, nodes) = join(
        snapshot.list::<StaticPod>(&target, &query),
        control_plane_nodes(snapshot),
    )
    .await;
    let mut outcome = Outcome::default();
    let nodes = outcome.require(snapshot, "the Nodes", nodes);
    if let Some(pods) = outcome.require(snapshot, "the control plane's Pods", pods) {
        outcome.absorb(edits::unseen(&nodes.unwrap_or_default(), &pods));
        for pod in pods.iter() {
            let mut lost = edits::lost(pod, cluster, release);
            encryption::allow_for(inventories, cluster, pod, &mut lost);
            outcome.absorb(lost);
        }
    }
    outcome
}
