//! An operator that is meant to give way, and shows that it will not.

use std::{rc::Rc, time::Duration};

use jiff::Timestamp;

use super::operators::Operator;
use crate::{
    findings::{Code, Finding},
    model::{
        Node,
        Outlook::{self, Permanent, Transient, Unknown},
        Pod, Workload,
    },
    text::{quote, span},
};

/// The follow-up reads for an operator's refusal.
pub struct Signs {
    /// The operator's own.
    pub pods: Vec<Rc<Pod>>,
    /// That of the held Pods.
    pub namespace: String,
    /// All of the cluster's.
    pub deployments: Rc<Vec<Workload>>,
    /// The held Pods' nodes on which the operator has had all that it needs of a drain.
    pub cordoned: Vec<Rc<Node>>,
    pub now: Timestamp,
}

/// None if nothing speaks against its giving way. `held` is what it should let go of.
pub fn judge(operator: &Operator, held: &str, signs: &Signs) -> Option<Finding> {
    let (name, pods) = (operator.name, &signs.pods);
    let is_its = |it: &&Workload| operator.runs_as(&it.spec.template.metadata.labels);
    let deployments = Vec::from_iter(signs.deployments.iter().filter(is_its));
    let blocker = |outlook, why: &str| {
        let message = format!("{name} must release {held}, and {why}.");
        Finding::blocker(Code::PdbUnsatisfiable, outlook, message)
    };
    let is_up =
        pods.iter().any(|pod| pod.is_healthy()) || deployments.iter().any(|it| it.ready() > 0);
    let youngest = (pods.iter()).min_by_key(|pod| pod.failing_for(signs.now));
    let deployment = deployments.iter().max_by_key(|it| it.wanted());
    if !is_up && let Some(pod) = youngest {
        let outlook = Outlook::after(pod.failing_for(signs.now));
        let finding = blocker(outlook, "its operator has no ready Pod")
            .seen((pod.fault()).unwrap_or_else(|| format!("Pod {} is not ready.", pod.id())))
            .remedy("Repair the operator's Pod.");
        return Some(finding.command(pod.object().kubectl("describe")));
    }
    if !is_up && let Some(deployment) = deployment {
        let object = deployment.metadata.object("Deployment");
        return Some(match deployment.wanted() {
            0 => blocker(Permanent, "its operator is scaled to zero")
                .seen(format!("{object} wants no Pod."))
                .remedy("Start the operator again.")
                .command(format!("{} --replicas=1", object.kubectl("scale"))),
            _ => blocker(deployment.outlook(signs.now), "its operator has no Pod")
                .seen(format!("{object} has made none."))
                .remedy("See why the operator's Pod is not made.")
                .command(object.kubectl("describe")),
        });
    }
    if let Some((time, node)) = long_cordoned(signs) {
        let why = format!(
            "has not done so in the {} since {node} was cordoned",
            span(time)
        );
        let finding = blocker(Unknown, &why)
            .seen(format!(
                "It normally lets the Pod go {}.",
                operator.gives_way
            ))
            .remedy("Read the operator's log to see what it is waiting for, and repair that.");
        let log = pods.first().map(|pod| {
            let namespace = quote(&pod.metadata.namespace);
            let own = pods.iter().find(|it| it.node() == node).unwrap_or(pod);
            let name = quote(&own.metadata.name);
            format!("kubectl -n {namespace} logs {name}")
        });
        return Some(log.into_iter().fold(finding, Finding::command));
    }
    let (own, others): (Vec<&Workload>, Vec<&Workload>) =
        (deployments.iter().copied()).partition(|it| it.may_watch(&signs.namespace));
    if let Some(Workload { metadata, .. }) = others.first().copied()
        && own.iter().all(|it| it.ready() == 0)
    {
        let other = metadata.object("Deployment");
        let message = format!(
            "{name} must release {held}, and no operator that watches its namespace was found ready."
        );
        let finding = Finding::risk(Code::PdbOperatorHeld, Unknown, message)
            .seen(format!(
                "The WATCH_NAMESPACE of {other} leaves out {}.",
                signs.namespace
            ))
            .remedy("Start the operator for that namespace, since the drain hangs without it.");
        return Some(finding);
    }
    // It may run under other labels, or outside the cluster.
    (!is_up).then(|| {
        let labels = operator
            .labels
            .iter()
            .map(|(key, it)| format!("{key}={it}"));
        let message = format!("{name} must release {held}, and its operator was not found.");
        Finding::risk(Code::PdbOperatorHeld, Unknown, message)
            .seen(format!(
                "No Pod has the label {}, and no Deployment makes such Pods.",
                Vec::from_iter(labels).join(" or ")
            ))
            .remedy("Make sure that the operator runs, since the drain hangs without it.")
    })
}

fn long_cordoned(signs: &Signs) -> Option<(Duration, &str)> {
    let times = (signs.cordoned.iter())
        .filter_map(|node| Some((node.cordoned_for(signs.now)?, &*node.metadata.name)));
    times
        .max()
        .filter(|(time, _)| Outlook::after(Some(*time)) != Transient)
}
