//! Whether the control plane, etcd, the add-ons and the nodes are well.

mod addons;
mod etcd;
mod nodes;

use std::{collections::BTreeSet, rc::Rc};

use futures_util::future::{join, join4};
use k8s_openapi::{
    api::apps::v1::{DaemonSet, Deployment},
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};

use self::addons::ApiService;
use crate::{
    cluster::Snapshot,
    findings::{Check, Gap, Nature, Outcome},
    knowledge::{
        Stored, Upgrade, control_plane,
        kubeadm::{control_plane_pods, pods_labelled},
        nodes::chosen,
    },
    model::{Distribution, Node, SYSTEM, Target, Workload},
};

pub async fn run(stored: Stored<'_>) -> Outcome {
    let (settings, upgrade, snapshot) = (stored.settings, stored.upgrade, stored.snapshot);
    let (nodes, pods, Upgrade { distribution, .. }, mut outcome) = join4(
        snapshot.nodes(),
        control_plane_pods(snapshot),
        upgrade.with_kubelets(snapshot),
        addons(snapshot),
    )
    .await;
    let now = snapshot.now();
    let nodes = outcome
        .require(snapshot, "the Nodes", nodes)
        .unwrap_or_default();
    let to_upgrade = BTreeSet::from_iter(chosen(settings, &nodes, &mut Outcome::default()));
    let unready = (nodes.iter()).filter_map(|node| nodes::not_ready(node, &to_upgrade, now));
    let upgraded_says_it = settings.checks.contains(&Check::Upgraded)
        && settings.nodes.is_empty()
        && settings.node_selector.is_none();
    outcome.extend(unready.filter(|_| !upgraded_says_it));
    if let Some(pods) = outcome.require(snapshot, "the control plane's Pods", pods) {
        outcome.absorb(control_plane::degraded(&nodes, &pods, distribution, now));
    }
    outcome.absorb(storage(snapshot, &nodes, distribution).await);
    outcome
}

async fn addons(snapshot: &Snapshot<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let (nodes, services, daemon_sets, deployments) = join4(
        snapshot.nodes(),
        snapshot.all::<ApiService>(Target::of::<APIService>()),
        snapshot.all::<Workload>(Target::system::<DaemonSet>()),
        snapshot.all::<Workload>(Target::system::<Deployment>()),
    )
    .await;
    let now = snapshot.now();
    if let Some(services) = outcome.require(snapshot, "the APIServices", services) {
        let unavailable = services
            .iter()
            .filter_map(|it| addons::unavailable(it, now));
        outcome.extend(unavailable);
    }
    let nodes = nodes.found_or_default();
    let unready_nodes = nodes.iter().filter(|node| !node.is_ready()).count();
    for (kind, listed) in [("DaemonSet", daemon_sets), ("Deployment", deployments)] {
        if let Some(all) = outcome.require(snapshot, &format!("the {kind}s of {SYSTEM}"), listed) {
            let unready = all
                .iter()
                .filter_map(|it| addons::not_ready(kind, it, unready_nodes, now));
            outcome.extend(unready);
        }
    }
    outcome
}

async fn storage(
    snapshot: &Snapshot<'_>,
    nodes: &[Rc<Node>],
    distribution: Distribution,
) -> Outcome {
    if distribution == Distribution::K3s
        && !nodes.is_empty()
        && !nodes.iter().any(|it| it.is_etcd())
    {
        return Outcome::noting("etcd's size: no node of this K3s runs etcd");
    }
    let (mut outcome, mut sizes) = (Outcome::default(), Vec::new());
    let members = pods_labelled(snapshot, "component=etcd,tier=control-plane");
    let (metrics, pods) = join(snapshot.metrics(), members).await;
    // Each server asks one of the members, whose files differ in size.
    for (url, metrics) in metrics {
        let Some(metrics) = outcome.require(snapshot, &format!("/metrics of {url}"), metrics)
        else {
            continue;
        };
        sizes.extend(etcd::size(&metrics));
    }
    if sizes.is_empty() && outcome.gaps.is_empty() && !outcome.blocks() {
        // A server leaves it out of one scrape when etcd is slow to answer.
        let gap = Gap::from("etcd's size is not in /metrics");
        outcome.gaps.insert(gap.of_nature(Nature::Passing));
    }
    let pods = outcome.require(snapshot, "etcd's Pods", pods);
    if let Some((size, pods)) = sizes.into_iter().max().zip(pods) {
        outcome.absorb(etcd::nearly_full(size, &pods));
    }
    outcome
}
