//! Taints that keep the Pod of a Plan's Job off its node.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Taint, Toleration};
use serde_json::json;

use super::plan::Plan;
use crate::{
    findings::{Code, Finding},
    model::{
        Node,
        Outlook::{self, Permanent},
        scheduling,
    },
    text::some_of,
};

/// An autoscaler's taint goes with the node that it removes, and the Plan then moves on.
pub fn is_lasting(taint: &Taint) -> bool {
    const OF_REMOVALS: [&str; 3] = [
        "ToBeDeletedByClusterAutoscaler",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
    ];
    !scheduling::is_temporary(taint) && !OF_REMOVALS.contains(&taint.key.as_str())
}

/// Admission makes every Pod tolerate two, which one that was not admitted does not show.
pub fn in_the_way<'a>(node: &'a Node, tolerations: &[Toleration]) -> Vec<&'a Taint> {
    let by_default = |taint: &Taint| {
        taint.effect == "NoExecute"
            && [
                "node.kubernetes.io/not-ready",
                "node.kubernetes.io/unreachable",
            ]
            .contains(&taint.key.as_str())
    };
    scheduling::untolerated(node, tolerations)
        .into_iter()
        .filter(|taint| !by_default(taint))
        .collect()
}

pub fn not_tolerated(
    plan: &Plan,
    tolerations: &[Toleration],
    nodes: &[&Node],
    now: Timestamp,
) -> Option<Finding> {
    let first = nodes.first()?;
    let mut taints = Vec::from_iter(nodes.iter().flat_map(|it| in_the_way(it, tolerations)));
    taints.sort_by_key(|taint| (&taint.key, &taint.effect));
    taints.dedup_by_key(|taint| (&taint.key, &taint.effect));
    let names = some_of(nodes.iter().map(|node| node.name()), 5);
    let shown = some_of(taints.iter().map(|taint| scheduling::show(taint)), 5);
    let lasting: Vec<_> = taints.iter().filter(|taint| is_lasting(taint)).collect();
    let outlook = if lasting.is_empty() {
        Outlook::after(nodes.iter().filter_map(|it| it.troubled_for(now)).max())
    } else {
        Permanent
    };
    let message = format!(
        "The Pod of {} cannot run on {names}: it does not tolerate {shown}.",
        plan.object()
    );
    let finding = Finding::blocker(Code::PlanTaintNotTolerated, outlook, message)
        .seen("Its Pod tolerates the cordon and the Plan's spec.tolerations, and nothing else.")
        .about(plan.object())
        .affecting(nodes.iter().map(|node| format!("node {}", node.name())));
    if lasting.is_empty() {
        let finding = finding.remedy("If it lasts, repair the node.");
        return Some(finding.command(first.object().kubectl("describe")));
    }
    let pasted = |taint: &&&Taint| {
        format!(
            "- {}",
            json!({"key": taint.key, "operator": "Exists", "effect": taint.effect})
        )
    };
    let finding = finding
        .remedy("Add these tolerations to the Plan's spec.tolerations.")
        .command(plan.object().kubectl("edit"));
    Some(lasting.iter().map(pasted).fold(finding, Finding::command))
}
