//! Disruption budgets that hold up a drain.

use super::{
    located,
    operators::{self, Operator},
};
use crate::{
    model::{admission::Webhook, answer::Fact, budget::Budget, objects::Pod},
    report::{
        Code, Finding, Object,
        Outlook::{Permanent, Transient, Unknown},
        text::{counted, excerpt, quote, some_of},
    },
};

/// The follow-up reads for a budget that refused to let a Pod go.
pub struct Facts {
    /// The Pods that the budget selects, or those of that Pod's Postgres cluster.
    pub peers: Fact<Vec<Pod>>,
    /// How many Pods that Pod's controller wants. With a whole-number `minAvailable`, a budget
    /// counts only those that exist.
    pub replicas: Fact<usize>,
}

pub fn refusing(
    budget: &Budget,
    pod: &Pod,
    Facts { peers, replicas }: &Facts,
    webhooks: &[Webhook],
) -> Finding {
    let more_to_come = replicas.found().is_some_and(|wanted| {
        *wanted
            > budget
                .status
                .expected_pods
                .max(budget.status.desired_healthy)
    });
    let (object, status) = (budget.object(), &budget.status);
    let alone = |peers: &Vec<Pod>| {
        operators::postgres_cluster(pod).is_some()
            && !peers.iter().any(operators::is_postgres_replica)
    };
    let failure = status
        .conditions
        .get("DisruptionAllowed")
        .filter(|condition| condition.reason == "SyncFailed");
    let finding = if peers.found().is_some_and(alone) {
        Finding::blocker(
            Code::PdbUnsatisfiable,
            Permanent,
            format!(
                "{object} guards a CloudNativePG primary that has no replica to switch \
                 over to."
            ),
        )
        .remedy(
            "Add an instance to the Postgres Cluster, or set its spec.enablePDB to \
             false and accept the downtime.",
        )
    } else if let Some(operator) = operators::holding(budget, pod, webhooks) {
        held(&object, operator)
    } else if budget.is_stale() {
        Finding::blocker(
            Code::PdbExhausted,
            Transient,
            format!(
                "{object} allows no eviction until the disruption controller has seen its \
                 latest change."
            ),
        )
        .remedy("If it lasts, check that kube-controller-manager is running.")
    } else if let Some(failure) = failure {
        let outlook = if failure
            .message
            .contains("does not implement the scale subresource")
        {
            Permanent
        } else {
            Unknown
        };
        Finding::blocker(
            Code::PdbUnsatisfiable,
            outlook,
            format!(
                "{object} allows no eviction, as its Pods cannot be counted: {}.",
                excerpt(&failure.message)
            ),
        )
        .remedy(
            "Give the budget a whole-number minAvailable, which needs no count from \
             the Pods' controller.",
        )
        .command(object.kubectl("edit"))
    } else if budget.allows_none() && !more_to_come {
        unsatisfiable(budget, pod, replicas)
    } else {
        exhausted(&object, peers)
    };
    let (healthy, desired, expected) = (
        status.current_healthy,
        status.desired_healthy,
        status.expected_pods,
    );
    finding
        .seen(format!(
            "It wants {desired} of {} healthy, and has {healthy}.",
            counted(expected, "Pod")
        ))
        .about(object)
}

fn unsatisfiable(budget: &Budget, pod: &Pod, replicas: &Fact<usize>) -> Finding {
    let finding = |outlook| {
        let message = format!(
            "{} allows no eviction even with all its Pods healthy, so {} cannot be drained.",
            budget.object(),
            pod.node()
        );
        Finding::blocker(Code::PdbUnsatisfiable, outlook, message)
            .remedy(
                "Add a replica, or let the budget spare one Pod (for a Pod with no \
                 controller, use minAvailable).",
            )
            .command(budget.object().kubectl("edit"))
    };
    match (budget.metadata.controller(), replicas) {
        // Operators tighten a budget while their application recovers.
        (Some(owner), _) => finding(Unknown).seen(format!(
            "{} {} manages it, and may loosen it.",
            owner.kind, owner.name
        )),
        (None, Fact::Unreadable(_)) => {
            finding(Unknown).seen(replicas.describe("The Pod's controller"))
        }
        (None, _) => finding(Permanent),
    }
}

fn held(budget: &Object, operator: &Operator) -> Finding {
    let message = format!(
        "{} holds {budget} at zero, and gives way {}.",
        operator.name, operator.gives_way
    );
    Finding::warning(Code::PdbOperatorHeld, Transient, message).remedy(format!(
        "Make sure that {} is healthy, and allow the drain time for it.",
        operator.name
    ))
}

fn exhausted(budget: &Object, peers: &Fact<Vec<Pod>>) -> Finding {
    let unready = peers
        .found()
        .into_iter()
        .flatten()
        .filter(|pod| !pod.is_healthy() && !pod.is_finished());
    let unready: Vec<_> = unready.map(|pod| &pod.metadata.name).collect();
    let namespace = budget.namespace.as_deref().unwrap_or_default();
    let (cause, command) = match unready.first() {
        Some(first) => (
            format!("Pods that are not ready: {}", some_of(&unready, 10)),
            Object::within("Pod", namespace, first).kubectl("describe"),
        ),
        None => (
            "Pods that are missing or were just evicted".into(),
            format!("kubectl -n {} get pods", quote(namespace)),
        ),
    };
    Finding::blocker(
        Code::PdbExhausted,
        Transient,
        format!("{budget} is used up by {cause}."),
    )
    .remedy(
        "If it lasts, repair those Pods; unhealthyPodEvictionPolicy: AlwaysAllow \
         lets the unready ones go.",
    )
    .command(command)
}

/// The server named a budget that we could not read.
pub fn unread(namespace: &str, name: &str) -> Finding {
    let budget = Object::within("PodDisruptionBudget", namespace, name);
    Finding::blocker(
        Code::PdbExhausted,
        Unknown,
        format!("{budget} allows no eviction now."),
    )
    .remedy("See whether it lacks ready Pods, or can never allow one.")
    .command(budget.kubectl("describe"))
    .about(budget)
}

pub fn overlap(pod: &Pod, budgets: &[Budget]) -> Finding {
    let covering: Vec<_> = budgets.iter().filter(|budget| budget.covers(pod)).collect();
    let (outlook, culprit, names) = match covering.as_slice() {
        [first, _, ..] => (
            Permanent,
            first.object(),
            format!(
                " ({})",
                some_of(covering.iter().map(|budget| &budget.metadata.name), 5)
            ),
        ),
        _ => (
            Unknown,
            Object::within("Pod", &pod.metadata.namespace, &pod.metadata.name),
            String::new(),
        ),
    };
    Finding::blocker(
        Code::PdbOverlap,
        outlook,
        format!(
            "More than one PodDisruptionBudget{names} selects Pod {}, and such a Pod \
             can never be evicted.",
            pod.id()
        ),
    )
    .about(culprit)
    .remedy("Narrow or delete budgets until each Pod has one.")
    .command(format!(
        "kubectl -n {} get poddisruptionbudgets",
        quote(&pod.metadata.namespace)
    ))
}

/// Each of `pods`, all on one node, passed alone; but a dry run spends no budget, and a drain does.
pub fn crowded(budget: &Budget, pods: &[&Pod]) -> Option<Finding> {
    let spending: Vec<_> = pods
        .iter()
        .filter(|pod| pod.is_healthy() && budget.covers(pod))
        .collect();
    let allowed = budget.status.disruptions_allowed;
    let first = spending.first().filter(|_| spending.len() > allowed)?;
    let message = format!(
        "{} lets {allowed} of its {} on {} go at once, so the drain must wait for replacements.",
        budget.object(),
        counted(spending.len(), "Pod"),
        first.node()
    );
    let finding = Finding::warning(Code::DrainMayTimeOut, Unknown, message)
        .seen(format!("Its disruptionsAllowed is {allowed}."))
        .remedy(
            "Make sure that other nodes have room for them, and that the drain's \
             timeout covers their start.",
        );
    Some(
        finding
            .about(budget.object())
            .affecting(spending.iter().map(|pod| located(pod))),
    )
}
