//! The configuration that kubeadm keeps in the cluster: whether the new kubeadm can read it, the
//! new programs start with it, and it holds all that the static Pods run with. `k3s` has the same
//! for K3s and RKE2.

mod defaults;
mod edits;
mod encryption;
mod fates;
mod field_types;
mod inventory;
mod k3s;
mod refusals;
mod sources;
mod stored;
mod traefik;

use futures_util::future::{join, join3};
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
use serde_json::Value;

use self::sources::Sources;
use crate::{
    cluster::Snapshot,
    findings::Outcome,
    knowledge::{
        Stored, Upgrade,
        kubeadm::{
            ClusterConfiguration, control_plane_nodes, pods_labelled,
            stored::{KUBE_PROXY, KUBEADM, KUBELET, Source},
            workloads::{DaemonSet, StaticPod},
        },
        target,
    },
    model::{Fact, NodePatches, Target},
    releases::Release,
    settings::Inventory,
};

/// `patches` are those of the nodes whose files are at hand.
pub async fn run(stored: Stored<'_>, patches: Vec<NodePatches>) -> Outcome {
    let (upgrade, snapshot) = (stored.upgrade, stored.snapshot);
    let mut outcome = Outcome::default();
    let release = target::release(upgrade, &mut outcome);
    let marked = upgrade.with_kubelets(snapshot).await;
    if !marked.is_kubeadms() {
        outcome.absorb(k3s::run(&marked, snapshot, release, &patches).await);
        return outcome;
    }
    let cluster = what_is_stored(upgrade, snapshot, release, &patches, &mut outcome).await;
    inventory::allow_for(upgrade.inventories(), &mut outcome);
    let mut written = Outcome::default();
    for own in upgrade.inventories() {
        written.extend(release.map(|it| inventory::refusals(own, it)));
        written.extend(cluster.iter().map(|it| encryption::lost(own, it)));
    }
    if upgrade.is_later() && !upgrade.inventories().is_empty() {
        inventory::allow_for_earlier_steps(&written, &mut outcome);
    }
    outcome.absorb(written);
    outcome
}

async fn what_is_stored(
    upgrade: &Upgrade<'_>,
    snapshot: &Snapshot<'_>,
    release: Option<&Release>,
    patches: &[NodePatches],
    outcome: &mut Outcome,
) -> Option<ClusterConfiguration> {
    // Only the first kubeadm of a route reads what is stored today, and it stores that in its own form.
    let first = upgrade.origin.map(|it| it + 1);
    let kubeadm = first.or(upgrade.kubeadm_version.map(|it| it.minor));
    let kubeadm = kubeadm.and_then(Release::of);
    let (cluster, kubelet, proxy) = join3(
        snapshot.get(&KUBEADM.target()),
        snapshot.get(&KUBELET.target()),
        snapshot.get(&KUBE_PROXY.target()),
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
        outcome.absorb(
            kube_proxy(
                upgrade,
                snapshot,
                release,
                &proxy.unwrap_or_default(),
                is_managed,
            )
            .await,
        );
    }
    let cluster = cluster?;
    if let Some(kubeadm) = kubeadm
        && let Some(running) =
            outcome.require(snapshot, "the server's version", snapshot.version().clone())
    {
        let stale = stored::stale_version(&cluster, &running, kubeadm);
        outcome.extend(stale);
    }
    if let Some(release) = release {
        outcome.absorb(refusals::of_control_plane(release, &cluster));
        let of_node = |it| refusals::of_patches(release, &cluster, it);
        outcome.extend(patches.iter().map(of_node));
    }
    // No edit by hand outlasts the first step.
    if !upgrade.is_later() {
        let inventories = upgrade.inventories();
        outcome.absorb(static_pods(snapshot, release, &cluster, patches, inventories).await);
    }
    Some(cluster)
}

fn text(
    snapshot: &Snapshot<'_>,
    source: &Source,
    config_map: Fact<core::ConfigMap>,
    outcome: &mut Outcome,
) -> Option<String> {
    if source.is_required && matches!(config_map, Fact::Absent) {
        outcome.absorb(source.missing("does not exist"));
    }
    let what = format!("the ConfigMap {}", source.name);
    let data = outcome.require(snapshot, &what, config_map)?.data;
    let text = data.unwrap_or_default().remove(source.key);
    let without_key = || source.missing(&format!("has no key {}", source.key));
    outcome.extend(text.is_none().then(without_key));
    text
}

async fn kube_proxy(
    upgrade: &Upgrade<'_>,
    snapshot: &Snapshot<'_>,
    release: &Release,
    configuration: &Value,
    is_managed: bool,
) -> Outcome {
    let target = Target::system::<apps::DaemonSet>();
    let set = snapshot.get::<DaemonSet>(&target.named("kube-proxy")).await;
    let is_absent = matches!(set, Fact::Absent);
    let mut outcome = refusals::of_kube_proxy(release, configuration, is_managed, !is_absent);
    let is_rewritten = is_managed && upgrade.is_later();
    if let Some(set) = outcome.require(snapshot, "the DaemonSet kube-proxy", set)
        && !is_rewritten
    {
        outcome.absorb(refusals::of_daemon_set(release, &set, is_managed));
    }
    outcome
}

async fn static_pods(
    snapshot: &Snapshot<'_>,
    release: Option<&Release>,
    cluster: &ClusterConfiguration,
    patches: &[NodePatches],
    inventories: &[Inventory],
) -> Outcome {
    let pods = pods_labelled::<StaticPod>(snapshot, "tier=control-plane");
    let (pods, nodes) = join(pods, control_plane_nodes(snapshot)).await;
    let mut outcome = Outcome::default();
    let nodes = outcome.require(snapshot, "the Nodes", nodes);
    if let Some(pods) = outcome.require(snapshot, "the control plane's Pods", pods) {
        outcome.absorb(edits::unseen(&nodes.unwrap_or_default(), &pods));
        for pod in pods.iter() {
            let sources = Sources::of(pod, patches, inventories);
            let mut lost = edits::lost(pod, cluster, &sources, release);
            encryption::allow_for(inventories, cluster, pod, &mut lost);
            outcome.absorb(lost);
        }
    }
    outcome
}
