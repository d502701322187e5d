//! Disruption budgets that hold up a drain.

use std::{collections::BTreeSet, rc::Rc, time::Duration};

use jiff::Timestamp;

use super::{
    flags::located,
    longhorn::Storage,
    operators::{self, Cue, Operator, Postgres},
};
use crate::{
    findings::{Code, Finding},
    model::{
        Budget, Budgets, Fact, Node, Object,
        Outlook::{self, Permanent, Transient, Unknown},
        Pod, Webhook, scheduling,
    },
    text::{counted, excerpt, quote, some_of, span},
};

/// The follow-up reads for a budget that refused to let a Pod go.
pub struct Facts<'a> {
    /// The Pods that the budget selects, or those of that Pod's Postgres cluster.
    pub peers: Fact<Vec<Rc<Pod>>>,
    /// How many Pods that Pod's controller wants. With a whole-number `minAvailable`, a budget
    /// counts only those that exist.
    pub replicas: Fact<usize>,
    pub longhorn: Storage,
    pub is_autoscaled: bool,
    pub webhooks: &'a [Webhook],
    /// What speaks against its operator's giving way.
    pub standstill: Option<Finding>,
    /// Empty unless an operator holds the budget, or one of the peers has found no node.
    pub cordoned: Vec<Rc<Node>>,
    pub now: Timestamp,
}

pub fn refusing(budget: &Budget, pod: &Pod, facts: &Facts) -> Finding {
    let (peers, replicas) = (&facts.peers, &facts.replicas);
    let (object, status) = (budget.object(), &budget.status);
    let known = status.expected_pods.max(status.desired_healthy);
    let more_to_come = replicas.found().is_some_and(|wanted| *wanted > known);
    let is_alone = |postgres: &&Postgres| {
        peers
            .found()
            .is_some_and(|peers| !peers.iter().any(|peer| postgres.is_replica(peer)))
    };
    // One that is pending may only be waiting for an uncordon.
    let broken_replicas = || {
        let postgres = Postgres::of_primary(pod)?;
        let mut replicas = (peers.found()?.iter()).filter(|it| postgres.is_replica(it));
        let is_broken = |it: &Rc<Pod>| {
            !it.node().is_empty() && Outlook::after(it.failing_for(facts.now)) != Transient
        };
        (replicas.clone().all(is_broken)).then(|| replicas.next())?
    };
    let failure = status
        .conditions
        .get("DisruptionAllowed")
        .filter(|condition| condition.reason == "SyncFailed");
    let finding = if let Some(postgres) = Postgres::of_primary(pod).filter(is_alone) {
        let message = format!(
            "{object} guards a {} primary that has no replica to switch over to.",
            postgres.name
        );
        Finding::blocker(Code::PdbUnsatisfiable, Permanent, message).remedy(postgres.remedy)
    } else if let Some(finding) = facts.longhorn.never_gives_way(&object, pod.node()) {
        finding
    } else if let Some(operator) =
        operators::holding(budget, pod, facts.webhooks, facts.is_autoscaled)
    {
        (broken_replicas().map(|it| no_working_replica(&object, it)))
            .or_else(|| facts.standstill.clone())
            .or_else(|| behind_a_cordon(&object, operator, pod, facts))
            .unwrap_or_else(|| held(&object, operator))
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
        .remedy(if budget.has_whole_min_available() {
            "Read the log of kube-controller-manager, which counts them."
        } else {
            "Set the budget's minAvailable to a whole number. That form needs no count of replicas from the Pods' controller."
        })
        .command(object.kubectl("edit"))
    } else if budget.allows_none() && !more_to_come {
        unsatisfiable(budget, pod, replicas)
    } else {
        exhausted(budget, facts)
    };
    let (healthy, desired) = (status.current_healthy, status.desired_healthy);
    finding
        .seen(format!(
            "The budget requires {desired} of {} to be healthy, and counts {healthy}.",
            counted(status.expected_pods, "Pod")
        ))
        .about(object)
        .in_part(budget.part())
}

fn unsatisfiable(budget: &Budget, pod: &Pod, replicas: &Fact<usize>) -> Finding {
    let finding = |outlook| {
        let message = format!(
            "{} allows no eviction even with all its Pods healthy, so {} cannot be drained.",
            budget.object(),
            pod.node()
        );
        Finding::blocker(Code::PdbUnsatisfiable, outlook, message)
            .remedy(match (budget.has_whole_min_available(), pod.controller()) {
                (true, _) => "Add a replica, or lower the budget's minAvailable.",
                (false, Some(_)) => "Let the budget allow one eviction, for example with maxUnavailable: 1.",
                (false, None) => "Set the budget's minAvailable to a whole number below its count of Pods. No other form works for Pods with no controller.",
            })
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

fn no_working_replica(budget: &Object, replica: &Pod) -> Finding {
    let message =
        format!("{budget} guards a primary that has no working replica to switch over to.");
    Finding::blocker(Code::PdbUnsatisfiable, Unknown, message)
        .seen((replica.fault()).unwrap_or(format!("Pod {} has long been unready.", replica.id())))
        .remedy("Repair one of the replicas, so that it can take over as the primary.")
        .command(replica.object().kubectl("describe"))
}

/// Only a warning, since the rollout may take those nodes first, and so uncordon them in time.
fn behind_a_cordon(
    budget: &Object,
    operator: &Operator,
    pod: &Pod,
    facts: &Facts,
) -> Option<Finding> {
    let of_postgres = Postgres::of_primary(pod).zip(facts.peers.found());
    let of_postgres = of_postgres.map(|(postgres, peers)| {
        let replicas = peers.iter().filter(|it| postgres.is_replica(it));
        BTreeSet::from_iter(replicas.map(|it| it.node()))
    });
    let of_volumes = facts.longhorn.homes().into_values();
    let of_volumes = of_volumes.filter_map(|mut homes| homes.remove(pod.node()).then_some(homes));
    let is_cordoned = |name: &&str| facts.cordoned.iter().any(|it| it.metadata.name == *name);
    let others = (of_volumes.chain(of_postgres))
        .find(|others| !others.is_empty() && others.iter().all(is_cordoned))?;
    let (name, others) = (operator.name, some_of(others, 4));
    let message = format!(
        "{name} will not release {budget} while the other replicas are on cordoned nodes: {others}."
    );
    let finding = Finding::risk(Code::PdbOperatorHeld, Unknown, message);
    Some(finding.remedy(format!(
        "Uncordon {others} before {} is drained.",
        pod.node()
    )))
}

fn held(budget: &Object, operator: &Operator) -> Finding {
    let message = format!(
        "{} holds {budget} at zero, and gives way {}.",
        operator.name, operator.gives_way
    );
    if operator.cue == Cue::EndOfWork {
        return Finding::risk(Code::PdbOperatorHeld, Unknown, message)
            .remedy("Let that work end before the drain, or give the drain the time for it.");
    }
    Finding::note(Code::PdbOperatorHeld, Transient, message)
        .remedy(format!(
            "Nothing need be done while {} is healthy.",
            operator.name
        ))
        .routine_if(true)
}

fn exhausted(budget: &Budget, facts: &Facts) -> Finding {
    let Facts { peers, now, .. } = facts;
    let peers = peers.found().into_iter().flatten();
    let mut unready: Vec<_> = peers
        .filter(|pod| !pod.is_healthy() && !pod.is_finished())
        .collect();
    unready.sort_by_key(|pod| std::cmp::Reverse(pod.failing_for(*now)));
    let (cause, command) = match unready.first() {
        Some(first) => (
            format!(
                "Pods that are not ready: {}",
                some_of(unready.iter().map(|pod| &pod.metadata.name), 10)
            ),
            first.object().kubectl("describe"),
        ),
        None => (
            "Pods that are missing or were just evicted".into(),
            format!("kubectl -n {} get pods", quote(&budget.metadata.namespace)),
        ),
    };
    let outlook = Outlook::after(unready.first().and_then(|pod| pod.failing_for(*now)));
    let faults = Vec::from_iter(unready.iter().filter_map(|pod| pod.fault()).take(3));
    let is_wanted = |node: &&Rc<Node>| {
        let mut pending = unready.iter().filter(|pod| pod.is_unschedulable());
        pending.any(|pod| scheduling::selects(&pod.spec.placement(), node))
    };
    let cordoned = facts.cordoned.iter().filter(is_wanted);
    let cordoned = Vec::from_iter(cordoned.map(|it| &it.metadata.name));
    let advice = if !cordoned.is_empty() {
        &format!(
            "Make room for the pending Pods, for example by uncordoning {}",
            some_of(&cordoned, 4)
        )
    } else if unready.iter().any(|pod| pod.is_unschedulable()) {
        "Make room for the pending Pods on a node that they may use"
    } else if !faults.is_empty() {
        "Repair what keeps their containers from running"
    } else if outlook == Transient {
        "If it lasts, repair those Pods"
    } else {
        "Repair those Pods, which have long been failing"
    };
    let way_round = if unready.is_empty() || budget.always_lets_unready_pods_go() {
        ""
    } else {
        ". With unhealthyPodEvictionPolicy: AlwaysAllow, the budget lets Pods that are not ready be evicted"
    };
    let message = format!("{} is used up by {cause}.", budget.object());
    let finding = Finding::blocker(Code::PdbExhausted, outlook, message)
        .seen(faults.join("\n"))
        .remedy(format!("{advice}{way_round}."))
        .command(command);
    // Of several, some may be cordoned on purpose.
    match &cordoned[..] {
        [node] => finding.command(format!("kubectl uncordon {}", quote(node))),
        _ => finding,
    }
}

/// None unless more than one of the stored budgets selects the Pod.
pub fn overlap(pod: &Pod, budgets: &Budgets) -> Option<Finding> {
    let covering = budgets.covering(pod);
    let [first, _, ..] = covering[..] else {
        return None;
    };
    let names = some_of(covering.iter().map(|budget| &budget.metadata.name), 5);
    let message = format!(
        "More than one PodDisruptionBudget ({names}) selects Pod {}, and such a Pod can never be evicted.",
        pod.id()
    );
    let finding = Finding::blocker(Code::PdbOverlap, Permanent, message)
        .remedy("Narrow the budgets' selectors, or delete one of them, until each Pod has only one budget.")
        .command(format!(
            "kubectl -n {} get poddisruptionbudgets",
            quote(&pod.metadata.namespace)
        ));
    Some(finding.about(first.object()).concerning(names))
}

/// Each of `pods`, all on one node, passed alone; but a dry run spends no budget, and a drain does.
/// Whether the replacements find a place is known only if the rollout `is_played` too.
pub fn crowded(
    budget: &Budget,
    pods: &[&Pod],
    timeout: Option<Duration>,
    is_played: bool,
) -> Option<Finding> {
    let spending: Vec<_> = pods
        .iter()
        .filter(|pod| pod.is_healthy() && budget.covers(pod))
        .collect();
    let allowed = budget.status.disruptions_allowed;
    let first = spending
        .first()
        .filter(|_| (1..spending.len()).contains(&allowed))
        // Once one OSD is down, Rook lets the others of its node go without waiting for it.
        .filter(|_| !operators::is_rooks(budget))?;
    let message = format!(
        "{} lets {allowed} of its {} on {} go at once, so the drain must wait for replacements.",
        budget.object(),
        counted(spending.len(), "Pod"),
        first.node()
    );
    let mut finding = Finding::note(Code::DrainMayTimeOut, Unknown, message)
        .seen(format!("Its disruptionsAllowed is {allowed}."))
        .remedy("Spread those Pods over more nodes, or let the budget allow as many evictions as one node needs.");
    // A Pod that turned ready again after a fault seems slower than it is.
    let start_up = spending.iter().filter_map(|pod| pod.start_up()).min();
    let waits = u32::try_from((spending.len() - 1) / allowed).unwrap_or(u32::MAX);
    let wait = start_up.unwrap_or(first.spec.least_start_up()) * waits;
    if timeout.is_some_and(|it| wait >= it) {
        finding = finding.risk_if(true).seen(format!(
            "Judging by how long these Pods took to start, that takes {}, which is longer than the drain's timeout.",
            span(wait)
        ));
    } else if !is_played {
        let unasked = "Add the rollout check to learn whether the replacements can be scheduled.";
        finding = finding.risk_if(true).seen(unasked);
    }
    Some(
        finding
            .about(budget.object())
            .affecting(spending.iter().map(|pod| located(pod))),
    )
}
