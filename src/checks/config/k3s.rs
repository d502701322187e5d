//! K3s and RKE2 store no configuration, but each Node tells what its process was started with.

use std::{collections::BTreeMap, rc::Rc};

use futures_util::future::join_all;

use super::traefik::{self, ChartConfig, OLD_GROUP, OLD_KINDS};
use crate::{
    cluster::{Query, Snapshot},
    findings::{Finding, Outcome},
    knowledge::{
        Upgrade,
        k3s::{Bundle, PROGRAMS, Setup, own_refusals},
    },
    model::{Distribution, Node, NodePatches, Object, Partial, SYSTEM, Target},
    releases::{Component, Refusal, Release, Verdict},
    text::{counted, some_of},
};

/// `seen` are the nodes whose files `host` has judged. Those are what the next start will read.
pub async fn run(
    upgrade: &Upgrade<'_>,
    snapshot: &Snapshot<'_>,
    release: Option<&Release>,
    seen: &[NodePatches],
) -> Outcome {
    let mut outcome = Outcome::default();
    let Some(release) = release else {
        return outcome;
    };
    let nodes = outcome.require_nodes(snapshot).await.unwrap_or_default();
    let nodes = upgrade.nodes_by_then(nodes);
    let setups = setups(&nodes, &mut outcome);
    let servers = Vec::from_iter(setups.iter().map(|it| &it.1).filter(|it| it.is_server));
    // Agents take this from the servers.
    let lacks_proxy = servers.iter().any(|it| it.is_on("disable-kube-proxy"));
    let mut faults = BTreeMap::<_, Finding>::new();
    for (node, setup) in &setups {
        if seen.iter().any(|it| it.node == node.name()) {
            continue;
        }
        let mut refused = refusals(node, setup, release, lacks_proxy);
        for finding in refused.findings.drain(..) {
            let known = faults.entry(finding.fault()).or_insert(finding);
            known.affected.push(node.name().into());
        }
        outcome.absorb(refused);
    }
    outcome.extend(faults.into_values().map(|it| match &it.affected[..] {
        [only] => {
            let object = Object::global("Node", only);
            it.about(object)
        }
        _ => it,
    }));
    if !servers.iter().any(|it| traefik::is_off(it)) {
        outcome.absorb(bundled_traefik(upgrade, snapshot, &nodes).await);
    }
    outcome
}

fn setups<'a>(nodes: &'a [Rc<Node>], outcome: &mut Outcome) -> Vec<(&'a Node, Setup)> {
    let (mut setups, mut silent) = (vec![], vec![]);
    for node in nodes {
        match Setup::of_node(node) {
            Some(Ok(setup)) => setups.push((&**node, setup)),
            Some(Err(_)) => outcome.gap(
                format!("the settings of {} were not judged", node.object()),
                "its annotation node-args is no list of words",
            ),
            None => silent.push(node.name()),
        }
    }
    if !silent.is_empty() {
        outcome.note(format!(
            "the settings of {} without the annotation node-args: {}",
            counted(silent.len(), "Node"),
            some_of(silent, 3)
        ));
    }
    setups
}

fn refusals(node: &Node, setup: &Setup, release: &Release, lacks_proxy: bool) -> Outcome {
    let running = PROGRAMS
        .iter()
        .filter(|it| !lacks_proxy || it.component != Component::KubeProxy);
    let mut outcome = Outcome::default();
    for program in running {
        let mut given = program.arguments(setup);
        // The tables are of the programs for Linux.
        let unknown = Verdict::Refused(Refusal::Unrecognized);
        given.retain(|it| {
            !node.is_windows() || release.flag(program.component, &it.0.name) != unknown
        });
        outcome.absorb(program.refusals(&given, release));
    }
    outcome.extend(own_refusals(setup, release));
    outcome
}

async fn bundled_traefik(
    upgrade: &Upgrade<'_>,
    snapshot: &Snapshot<'_>,
    nodes: &[Rc<Node>],
) -> Outcome {
    let (distribution, mut outcome) = (upgrade.distribution, Outcome::default());
    let servers = nodes.iter().filter(|it| it.is_control_plane());
    let now =
        servers.filter_map(|it| Bundle::of(distribution, &it.status.node_info.kubelet_version));
    let (Some(from), Some(to)) = (
        now.map(|it| it.traefik_chart).min(),
        Bundle::of_target(upgrade),
    ) else {
        return outcome;
    };
    let step = traefik::Step {
        distribution,
        from,
        to: to.traefik_chart,
    };
    if step.from >= step.to {
        return outcome;
    }
    let name = match distribution {
        Distribution::Rke2 => "rke2-traefik",
        _ => "traefik",
    };
    let configs = Target::new("helm.cattle.io/v1", "helmchartconfigs").within(SYSTEM);
    let config = snapshot.get::<ChartConfig>(&configs.named(name)).await;
    if let Some(config) = outcome.require(snapshot, &format!("the HelmChartConfig {name}"), config)
    {
        outcome.absorb(step.values(&config));
    }
    let listing = OLD_KINDS
        .iter()
        .filter(|_| step.drops_the_old_group())
        .map(async |kind| {
            let target = Target::new(&format!("{OLD_GROUP}/v1alpha1"), kind);
            let query = Query::default().metadata_only();
            (
                kind,
                snapshot.list_if_served::<Partial>(&target, &query).await,
            )
        });
    for (kind, listed) in join_all(listing).await {
        let listed = outcome.require(snapshot, &format!("the {kind} of {OLD_GROUP}"), listed);
        outcome.extend(listed.and_then(|it| step.stranded(kind, &it)));
    }
    outcome
}
