//! Whether the upgrade has landed.

mod goal;
pub mod stragglers;

use std::collections::BTreeSet;

use futures_util::future::join3;
use k8s_openapi::api::apps::v1::DaemonSet;

pub use self::goal::Goal;
use crate::{
    cluster::Snapshot,
    findings::Outcome,
    knowledge::{
        context::Stored,
        kubeadm::{ClusterConfiguration, cluster_configuration, pods_labelled},
        nodes,
    },
    model::{Distribution, Fact, Target},
};

/// All that is not at the target yet, or not ready there.
pub async fn missing(stored: Stored<'_>) -> Outcome {
    let (settings, upgrade, snapshot) = (stored.settings, stored.upgrade, stored.snapshot);
    let Some(goal) = upgrade.to.zip(upgrade.to_text) else {
        return Outcome::incomplete("no target_version was given");
    };
    let (goal, mut outcome) = (Goal::new(goal.0, goal.1), Outcome::default());
    let (all, pods, upgrade) = join3(
        snapshot.nodes(),
        pods_labelled(snapshot, "tier=control-plane"),
        upgrade.with_kubelets(snapshot),
    )
    .await;
    for (url, version) in snapshot.versions() {
        if let Some(version) =
            outcome.require(snapshot, &format!("the version of {url}"), version.clone())
        {
            outcome.absorb(stragglers::of_server(&goal, &url.to_string(), &version));
        }
    }
    let Some(all) = outcome.require(snapshot, "the Nodes", all) else {
        return outcome;
    };
    let mut names = BTreeSet::from_iter(nodes::chosen(settings, &all, &mut outcome));
    let is_chosen = names.clone();
    if outcome.is_skipped {
        outcome.gap(
            "no kubelet was judged",
            "nodes and node_selector have no node in common",
        );
    }
    for node in all
        .iter()
        .filter(|it| names.remove(it.metadata.name.as_str()))
    {
        outcome.absorb(stragglers::of_node(&goal, node));
        let cordoned = stragglers::cordoned(node).filter(|_| settings.drains(&node.metadata.name));
        outcome.extend(cordoned);
    }
    outcome.extend(names.into_iter().map(nodes::missing));
    if !settings.nodes.is_empty() && is_chosen.len() < all.len() {
        outcome.note("the nodes that are not in nodes");
    }
    let configuration = match upgrade.is_kubeadms() {
        true => cluster_configuration(snapshot, &mut outcome).await,
        false => ClusterConfiguration::default(),
    };
    // K3s is one process, which its kubelet's version speaks for.
    if upgrade.distribution != Distribution::K3s
        && let Some(pods) = outcome.require(snapshot, "the control plane's Pods", pods)
    {
        // kubeadm and RKE2 always run it as Pods.
        let must_show = !upgrade.is_kubeadms() || configuration.is_stored();
        outcome.absorb(stragglers::of_control_plane(
            &goal, &all, &pods, &is_chosen, must_show,
        ));
    }
    if upgrade.is_kubeadms() {
        let is_whole = is_chosen.len() >= all.len();
        outcome.absorb(kube_proxy(snapshot, &goal, &configuration, &is_chosen, is_whole).await);
    }
    outcome
}

async fn kube_proxy(
    snapshot: &Snapshot<'_>,
    goal: &Goal<'_>,
    configuration: &ClusterConfiguration,
    nodes: &BTreeSet<&str>,
    is_whole: bool,
) -> Outcome {
    let mut outcome = Outcome::default();
    let target = Target::system::<DaemonSet>().named("kube-proxy");
    let set = snapshot.get::<stragglers::DaemonSet>(&target).await;
    if configuration.disables("proxy") || matches!(set, Fact::Absent) {
        outcome.note("kube-proxy: kubeadm runs none here");
        return outcome;
    }
    let pods = pods_labelled::<stragglers::Pod>(snapshot, "k8s-app=kube-proxy").await;
    let set = outcome.require(snapshot, "kube-proxy's DaemonSet", set);
    if let Some((set, pods)) = set.zip(outcome.require(snapshot, "kube-proxy's Pods", pods)) {
        let pods = Vec::from_iter(pods.iter().filter(|pod| nodes.contains(pod.node())));
        outcome.absorb(stragglers::of_kube_proxy(goal, &set, &pods, is_whole));
    }
    outcome
}
