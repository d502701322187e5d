//! Whether the cluster can get from its versions to the target.

mod apis;
mod coredns;
mod corefile;
mod etcd;
mod image;
mod kubelets;
mod nodes;
mod path;
mod runtime;

use futures_util::future::{join, join3};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use serde_json::Value;

use self::path::{Tool, Upgrade};
use crate::{
    cluster::{Query, Snapshot},
    findings::Outcome,
    knowledge::{Stored, kubeadm::cluster_configuration, target},
    model::{SYSTEM, answer::Fact, request::Target, version::Version},
    releases::Release,
    text::excerpt,
};

pub async fn run(stored: Stored<'_>) -> Outcome {
    let Stored { settings, snapshot } = stored;
    let mut outcome = Outcome::default();
    let release = target::release(settings, &mut outcome);
    let (distribution, nodes) = join(target::other_distribution(snapshot), snapshot.nodes()).await;
    let nodes = outcome
        .require(snapshot, "the Nodes", nodes)
        .unwrap_or_default();
    let (tool, configuration) = match distribution {
        Some(name) => {
            outcome.notes.insert(format!(
                "the rules about kubeadm, CoreDNS and etcd: this is {name}"
            ));
            (Tool::Distribution(name), Value::Null)
        }
        None => {
            let tool = Tool::Kubeadm {
                version: settings.kubeadm_version,
                force: settings.kubeadm_force,
            };
            (tool, cluster_configuration(snapshot, &mut outcome).await)
        }
    };
    let upgrade = Upgrade {
        servers: server_versions(snapshot, &mut outcome),
        target: settings.target_version,
        tool,
    };
    outcome.findings.extend(path::judge(&upgrade));
    outcome
        .findings
        .extend(kubelets::judge(&upgrade, &nodes, !configuration.is_null()));
    if let Some(release) = release {
        outcome.findings.extend(runtime::judge(release, &nodes));
    }
    let (of_coredns, of_etcd, of_apis) = join3(
        coredns(stored, upgrade.kubeadm(), !configuration.is_null()),
        etcd(
            snapshot,
            release.filter(|_| distribution.is_none()),
            &configuration,
        ),
        removed_apis(snapshot, &upgrade),
    )
    .await;
    Outcome::from_iter([outcome, of_coredns, of_etcd, of_apis])
}

fn server_versions(snapshot: &Snapshot<'_>, outcome: &mut Outcome) -> Vec<(String, Version)> {
    let mut versions = vec![];
    for (url, version) in snapshot.versions() {
        let what = format!("the version of {url}");
        let text = match version {
            Fact::Absent => Some(String::new()),
            _ => outcome.require(snapshot, &what, version.clone()),
        };
        let Some(text) = text else { continue };
        match text.parse() {
            Ok(version) => versions.push((url.to_string(), version)),
            Err(_) => {
                outcome
                    .gaps
                    .insert(format!("{what} is not understood: \"{}\"", excerpt(&text)));
            }
        }
    }
    versions
}

async fn coredns(
    Stored { settings, snapshot }: Stored<'_>,
    kubeadm: Option<Version>,
    is_kubeadms: bool,
) -> Outcome {
    let Some(kubeadm) = kubeadm else {
        return Outcome::default();
    };
    let Some(release) = Release::of(kubeadm.minor) else {
        return match settings.target_version {
            // `target_unknown` says it.
            Some(target) if target.minor == kubeadm.minor => Outcome::default(),
            _ => Outcome::incomplete(format!(
                "CoreDNS was not judged: there is no table for kubeadm {kubeadm}"
            )),
        };
    };
    let (config_map, deployments) = join(
        snapshot.get::<ConfigMap>(&Target::of::<ConfigMap>().within(SYSTEM).named("coredns")),
        snapshot.list::<Deployment>(
            &Target::of::<Deployment>().within(SYSTEM),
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
        let ignores = &|check: &str| settings.kubeadm_ignores(check);
        let preflight = coredns::Preflight {
            kubeadm,
            release,
            ignores,
        };
        outcome
            .findings
            .extend(preflight.judge(config_map.as_ref(), &deployments));
        // Without its configuration kubeadm stops earlier, and the cluster need not be its own.
        if is_kubeadms {
            outcome
                .findings
                .extend(preflight.missing(config_map.as_ref(), &deployments));
        }
    }
    outcome
}

async fn etcd(
    snapshot: &Snapshot<'_>,
    release: Option<&Release>,
    configuration: &Value,
) -> Outcome {
    let mut outcome = Outcome::default();
    let Some(release) = release else {
        return outcome;
    };
    let members = Query::labelled("component=etcd,tier=control-plane");
    let pods = snapshot
        .list::<etcd::Pod>(&Target::of::<Pod>().within(SYSTEM), &members)
        .await;
    if let Some(pods) = outcome.require(snapshot, "etcd's Pods", pods) {
        outcome.absorb(etcd::judge(release, configuration, &pods));
    }
    outcome
}

async fn removed_apis(snapshot: &Snapshot<'_>, upgrade: &Upgrade) -> Outcome {
    let mut outcome = Outcome::default();
    // The metrics are megabytes, and only a new minor removes anything.
    let is_new = |target: &Version| {
        upgrade
            .oldest()
            .is_none_or(|oldest| oldest.minor < target.minor)
    };
    let Some(target) = upgrade.target.filter(is_new) else {
        return outcome;
    };
    for (url, metrics) in snapshot.metrics().await {
        if let Some(metrics) = outcome.require(snapshot, &format!("the metrics of {url}"), metrics)
        {
            let removed = metrics
                .samples(apis::METRIC)
                .filter_map(|sample| apis::removed(target.minor, &sample.labels));
            outcome
                .findings
                .extend(removed.map(|finding| finding.on(url)));
        }
    }
    outcome
}

/// "blocker upgrade_skips_minor, warning ...", for the table tests.
#[cfg(test)]
fn verdicts(findings: &[crate::findings::Finding]) -> String {
    let each = findings
        .iter()
        .map(|it| format!("{} {}", it.severity, it.code));
    each.collect::<Vec<_>>().join(", ")
}
