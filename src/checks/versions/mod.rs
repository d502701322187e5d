//! Whether the cluster can get from its versions to the target.

mod apis;
mod coredns;
mod corefile;
mod etcd;
mod known_bad;
mod kubelets;
mod nodes;
mod path;
mod runtime;

use std::rc::Rc;

use futures_util::future::{join, join4};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Service},
};

use crate::{
    cluster::{Query, Snapshot},
    findings::Outcome,
    knowledge::{
        Stored, Upgrade,
        kubeadm::{ClusterConfiguration, cluster_configuration, pods_labelled, stored::KUBEADM},
        target,
    },
    model::{Distribution::Kubeadm, Fact, Node, Target, version::Version},
    releases::Release,
    text::excerpt,
};

pub async fn run(stored: Stored<'_>) -> Outcome {
    let (snapshot, mut outcome) = (stored.snapshot, Outcome::default());
    let release = target::release(stored.upgrade, &mut outcome);
    let (upgrade, nodes) = join(stored.upgrade.with_kubelets(snapshot), snapshot.nodes()).await;
    let nodes = outcome
        .require(snapshot, "the Nodes", nodes)
        .unwrap_or_default();
    let nodes = upgrade.nodes_by_then(nodes);
    let configuration = match upgrade.distribution {
        Kubeadm => cluster_configuration(snapshot, &mut outcome).await,
        other => {
            outcome.note(format!(
                "the rules about kubeadm and CoreDNS: this is {other}"
            ));
            ClusterConfiguration::default()
        }
    };
    require_versions(snapshot, &mut outcome);
    outcome.extend(path::judge(&upgrade));
    outcome.extend(kubelets::judge(&upgrade, &nodes, configuration.is_stored()));
    if let Some(release) = release {
        outcome.extend(runtime::judge(release, &nodes));
    }
    let cluster = known_bad::Cluster {
        stored: Stored {
            upgrade: &upgrade,
            ..stored
        },
        configuration: &configuration,
        nodes: &nodes,
    };
    let (of_coredns, of_etcd, of_apis, of_faults) = join4(
        coredns(stored, &upgrade, &configuration),
        etcd(snapshot, &upgrade, release, &configuration, &nodes),
        removed_apis(snapshot, &upgrade),
        cluster.judge(),
    )
    .await;
    Outcome::from_iter([outcome, of_coredns, of_etcd, of_apis, of_faults])
}

/// A server whose version is not known is no part of the upgrade that is judged.
fn require_versions(snapshot: &Snapshot<'_>, outcome: &mut Outcome) {
    for (url, version) in snapshot.versions() {
        let what = format!("the version of {url}");
        let text = match version {
            Fact::Absent => Some(String::new()),
            _ => outcome.require(snapshot, &what, version.clone()),
        };
        if let Some(text) = text.filter(|it| it.parse::<Version>().is_err()) {
            outcome.gap(
                format!("{what} is not understood"),
                format!("\"{}\"", excerpt(&text)),
            );
        }
    }
}

async fn coredns(
    stored: Stored<'_>,
    upgrade: &Upgrade<'_>,
    configuration: &ClusterConfiguration,
) -> Outcome {
    let (settings, snapshot) = (stored.settings, stored.snapshot);
    let Some(kubeadm) = upgrade.kubeadm() else {
        return Outcome::default();
    };
    let Some(release) = Release::of(kubeadm.minor) else {
        return match upgrade.to {
            // `target_unknown` says it.
            Some(target) if target.minor == kubeadm.minor => Outcome::default(),
            _ => Outcome::unjudged(
                "CoreDNS was not judged",
                format!("there is no table for kubeadm {kubeadm}"),
            ),
        };
    };
    let (config_map, deployments) = join(
        snapshot.get::<ConfigMap>(&Target::system::<ConfigMap>().named("coredns")),
        snapshot.list::<Deployment>(
            &Target::system::<Deployment>(),
            &Query::labelled(coredns::SELECTOR),
        ),
    )
    .await;
    let mut outcome = Outcome::default();
    let config_map = match config_map {
        Fact::Absent => Some(None),
        read => outcome
            .require(snapshot, "the ConfigMap coredns", read)
            .map(Some),
    };
    let deployments = outcome.require(snapshot, "CoreDNS's Deployment", deployments);
    if let (Some(config_map), Some(deployments)) = (config_map, deployments) {
        let deployments = coredns::by_then(&deployments, upgrade.before(), configuration);
        let ignores = &|check: &str| settings.kubeadm_ignores(check);
        let preflight = coredns::Preflight {
            kubeadm,
            release,
            ignores,
        };
        outcome.extend(preflight.judge(config_map.as_ref(), &deployments));
        // Without its configuration kubeadm stops earlier, and the cluster need not be its own.
        if configuration.is_stored() {
            outcome.extend(preflight.missing(config_map.as_ref(), &deployments));
        }
    }
    outcome
}

async fn etcd(
    snapshot: &Snapshot<'_>,
    upgrade: &Upgrade<'_>,
    release: Option<&Release>,
    configuration: &ClusterConfiguration,
    nodes: &[Rc<Node>],
) -> Outcome {
    let mut outcome = Outcome::default();
    let Some(release) = release else {
        return outcome;
    };
    if !upgrade.is_kubeadms() {
        let members = Vec::from_iter(nodes.iter().filter(|it| it.is_etcd()).cloned());
        if members.is_empty() {
            return Outcome::noting("etcd's version: no node runs an embedded etcd");
        }
        let first = Target::of::<Service>().within("default");
        let first = snapshot.metadata(&first.named("kubernetes")).await;
        let founded = first.into_found().and_then(|it| it.creation_timestamp);
        let is_as_founded = etcd::is_as_founded(founded, &members);
        return etcd::embedded(upgrade, release, &members, is_as_founded);
    }
    let pods = pods_labelled(snapshot, "component=etcd,tier=control-plane").await;
    if let Some(pods) = outcome.require(snapshot, "etcd's Pods", pods) {
        let stored = snapshot.get::<ConfigMap>(&KUBEADM.target()).await;
        let stored = stored
            .into_found()
            .and_then(|it| it.metadata.creation_timestamp);
        let is_as_founded = etcd::is_as_founded(stored.map(|it| it.0), nodes);
        outcome.absorb(etcd::judge(
            upgrade.before(),
            release,
            configuration,
            &pods,
            is_as_founded,
        ));
    }
    outcome
}

async fn removed_apis(snapshot: &Snapshot<'_>, upgrade: &Upgrade<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    // The metrics are megabytes, and only a new minor removes anything.
    let is_new = |target: &Version| {
        upgrade
            .oldest()
            .is_none_or(|oldest| oldest.minor < target.minor)
    };
    let Some(target) = upgrade.to.filter(is_new) else {
        return outcome;
    };
    for (url, metrics) in snapshot.metrics().await {
        if let Some(metrics) = outcome.require(snapshot, &format!("the metrics of {url}"), metrics)
        {
            let removed = metrics
                .samples(apis::METRIC)
                .filter_map(|sample| apis::removed(target.minor, &sample.labels));
            outcome.extend(removed.map(|finding| finding.on(url)));
        }
    }
    outcome
}
