//! Rehearses `kubectl drain`, for each node as if it alone were drained.

mod evictions;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join3;
use k8s_openapi::api::{core::v1 as core, policy::v1::PodDisruptionBudget};

use super::reads;
use crate::{
    checks::{Context, Outcome, each},
    cluster::{Query, Server},
    diagnosis::drain::{Rules, budgets, pods, webhooks},
    model::{admission::Webhook, answer::Fact, budget::Budget, objects::Pod, request::Target},
    report::Finding,
};

/// The server goes through all Pods for each list, so for more nodes one list of all is cheaper.
const MOST_LISTS: usize = 4;

pub enum Nodes<'a> {
    All,
    Named(BTreeSet<&'a str>),
}

/// A Pod as a part of a check: NODE/NAMESPACE/NAME.
fn part(pod: &Pod) -> String {
    format!("{}/{}", pod.node(), pod.id())
}

/// A cluster's budgets, by namespace.
struct Budgets(BTreeMap<String, Vec<Budget>>);

impl Budgets {
    fn within(&self, namespace: &str) -> &[Budget] {
        self.0.get(namespace).map_or(&[], Vec::as_slice)
    }
}

pub async fn rehearse(context: Context<'_>, nodes: Nodes<'_>, rules: &Rules) -> Outcome {
    let (lead, mut outcome) = (context.lead, Outcome::default());
    let nodes = narrowed(context, nodes);
    if matches!(&nodes, Nodes::Named(names) if names.is_empty()) {
        return outcome;
    }
    let (lists, budgets, hooks) = join3(
        pods_on(lead, &nodes),
        budgets_for(context),
        reads::webhooks(lead),
    )
    .await;
    let mut pods = Vec::new();
    for list in lists {
        pods.push(
            outcome
                .need(lead, "the Pods", list)
                .await
                .unwrap_or_default(),
        );
    }
    let mut by_namespace = Budgets(BTreeMap::new());
    for budget in outcome
        .need(lead, "the PodDisruptionBudgets", budgets)
        .await
        .unwrap_or_default()
    {
        by_namespace
            .0
            .entry(budget.metadata.namespace.clone())
            .or_default()
            .push(budget);
    }
    let hooks = outcome
        .need(lead, "the webhook configurations", hooks)
        .await;
    let known_hooks = hooks.as_deref();
    let hooks = known_hooks.unwrap_or_default();

    let mut leaving: BTreeMap<&str, Vec<&Pod>> = BTreeMap::new();
    for pod in pods.iter().flatten().filter(|pod| nodes.hold(pod)) {
        let stuck = pods::stuck_terminating(pod, lead.now())
            .filter(|_| rules.removes(pod) && !rules.skip_stuck);
        outcome.findings.extend(
            stuck
                .into_iter()
                .chain(pods::refused(pod, rules))
                .map(|finding| finding.in_part(part(pod))),
        );
        if rules.removes(pod) {
            leaving.entry(pod.node()).or_default().push(pod);
        }
    }
    outcome.findings.extend(
        leaving
            .values()
            .filter_map(|pods| pods::outlasting(pods, rules)),
    );
    outcome.absorb(removed_webhooks(lead, hooks, &leaving, rules).await);
    if rules.evict {
        let wanted: Vec<_> = leaving
            .values()
            .flatten()
            .copied()
            .filter(|pod| context.wants(&part(pod)))
            .collect();
        outcome.absorb(evictions::rehearse(context, &wanted, &by_namespace, known_hooks).await);
        outcome.findings.extend(
            leaving
                .values()
                .flat_map(|pods| crowded(pods, &by_namespace)),
        );
    }
    outcome
}

impl Nodes<'_> {
    fn hold(&self, pod: &Pod) -> bool {
        match self {
            Self::All => !pod.node().is_empty(),
            Self::Named(names) => names.contains(pod.node()),
        }
    }
}

/// The node and namespace of each Pod in focus.
fn in_focus<'a>(context: Context<'a>) -> Option<impl Iterator<Item = (&'a str, &'a str)>> {
    Some(context.focus?.iter().filter_map(|part| {
        let (node, id) = part.split_once('/')?;
        Some((node, id.split_once('/')?.0))
    }))
}

fn narrowed<'a>(context: Context<'a>, nodes: Nodes<'a>) -> Nodes<'a> {
    let Some(focus) = in_focus(context) else {
        return nodes;
    };
    let is_ours = |node: &&str| !matches!(&nodes, Nodes::Named(names) if !names.contains(node));
    Nodes::Named(focus.map(|(node, _)| node).filter(is_ours).collect())
}

async fn pods_on(server: &Server, nodes: &Nodes<'_>) -> Vec<Fact<Vec<Pod>>> {
    let selectors = match nodes {
        Nodes::Named(names) if names.len() <= MOST_LISTS => names
            .iter()
            .map(|name| format!("spec.nodeName={name}"))
            .collect(),
        _ => vec![String::new()],
    };
    let list = async |fields| {
        server
            .list(
                &Target::of::<core::Pod>(),
                &Query {
                    fields,
                    ..Query::default()
                },
            )
            .await
    };
    each(selectors.into_iter().map(list)).await
}

async fn budgets_for(context: Context<'_>) -> Fact<Vec<Budget>> {
    let namespaces: BTreeSet<_> = in_focus(context)
        .into_iter()
        .flatten()
        .map(|(_, namespace)| namespace)
        .collect();
    let only = namespaces
        .first()
        .filter(|_| namespaces.len() == 1)
        .map(|namespace| namespace.to_string());
    context
        .lead
        .list(
            &Target {
                namespace: only,
                ..Target::of::<PodDisruptionBudget>()
            },
            &Query::default(),
        )
        .await
}

fn crowded(pods: &[&Pod], budgets: &Budgets) -> Vec<Finding> {
    let namespaces: BTreeSet<_> = pods.iter().map(|pod| &pod.metadata.namespace).collect();
    let open = namespaces
        .into_iter()
        .flat_map(|namespace| budgets.within(namespace))
        .filter(|budget| budget.status.disruptions_allowed > 0);
    open.filter_map(|budget| budgets::crowded(budget, pods))
        .collect()
}

async fn removed_webhooks(
    server: &Server,
    hooks: &[Webhook],
    leaving: &BTreeMap<&str, Vec<&Pod>>,
    rules: &Rules,
) -> Outcome {
    let namespaces: BTreeSet<_> = leaving
        .values()
        .flatten()
        .map(|pod| &pod.metadata.namespace)
        .collect();
    let served = hooks
        .iter()
        .filter(|hook| hook.fails_closed())
        .filter_map(|hook| Some((hook, hook.client_config.service.as_ref()?)));
    let at_risk = served.filter(|(_, service)| namespaces.contains(&service.namespace));
    let outcomes = each(at_risk.map(async |(hook, service)| {
        let mut outcome = Outcome::default();
        let backends = reads::backends(server, service).await;
        if let Some(lost) = leaving
            .values()
            .find_map(|pods| webhooks::lost_backends(&backends, pods))
        {
            let namespaces = outcome
                .need(
                    server,
                    "the Namespaces' labels",
                    reads::namespaces(server).await,
                )
                .await;
            let mut finding = webhooks::removed(
                hook,
                &backends,
                &lost,
                rules,
                &namespaces.clone().unwrap_or_default(),
            );
            if namespaces.is_none() {
                finding
                    .demote("the Namespaces' labels, which may exempt these requests, are unknown");
            }
            finding.part = lost.first().map(|pod| part(pod));
            outcome.findings.push(finding);
        }
        outcome
            .need(
                server,
                &format!("the endpoints of {}", service.object()),
                backends.slices,
            )
            .await;
        outcome
    }));
    outcomes.await.into_iter().collect()
}
