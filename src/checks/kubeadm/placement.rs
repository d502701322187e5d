//! Whether an admitted Job would also run.

use std::rc::Rc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    findings::{Check, Code, Finding, Outcome},
    knowledge::{Context, rollout::placing::Neighbours},
    model::{
        Node, Object,
        Outlook::{self, Permanent, Unknown},
        Placement, Pod, scheduling,
    },
    text::{quote, some_of},
};

/// Why a Pod cannot go to a node.
struct Obstacles<'a> {
    node: &'a Node,
    reasons: Vec<String>,
    /// Whether they all pass by themselves.
    passing: bool,
}

fn obstacles<'a>(node: &'a Node, placement: &Placement) -> Obstacles<'a> {
    let taints = scheduling::untolerated(node, &placement.tolerations);
    let lasting = [
        (node.spec.unschedulable, "is cordoned"),
        (node.is_windows(), "runs Windows"),
        (
            !scheduling::selects(placement, node),
            "is not selected by the Pod",
        ),
    ];
    let mut reasons: Vec<_> = lasting
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, reason)| reason.to_string())
        .collect();
    let passing = reasons.is_empty() && taints.iter().all(|taint| scheduling::is_temporary(taint));
    reasons.extend((!node.is_ready()).then(|| "is not Ready".to_owned()));
    reasons.extend(
        taints
            .into_iter()
            .map(|taint| format!("has the taint {}", scheduling::show(taint))),
    );
    Obstacles {
        node,
        reasons,
        passing,
    }
}

fn placement(pod: &Value) -> Placement {
    Placement::deserialize(&pod["spec"]).unwrap_or_default()
}

pub fn takes(node: &Node, pod: &Value) -> bool {
    obstacles(node, &placement(pod)).reasons.is_empty()
}

/// `pod` is as admitted, so with what mutations added to it.
pub fn unschedulable(
    pod: &Value,
    nodes: &[Rc<Node>],
    is_ignored: bool,
    by_then: &str,
    now: Timestamp,
) -> Option<Finding> {
    if pod["spec"]["nodeName"].is_string() {
        // A mutation has gone round the scheduler.
        return None;
    }
    let placement = placement(pod);
    let mut all: Vec<_> = nodes
        .iter()
        .map(|node| obstacles(node, &placement))
        .collect();
    if all.iter().any(|node| node.reasons.is_empty()) {
        return may_land_on_windows(&all).or_else(|| gated(pod));
    }
    all.sort_by_key(|node| {
        (
            !node.passing,
            node.node.spec.unschedulable,
            node.node.is_windows(),
            node.reasons.len(),
        )
    });
    let nearest = all.first()?;
    let describe =
        |node: &Obstacles| format!("{} {}", node.node.metadata.name, node.reasons.join(" and "));
    let node = nearest.node.object();
    let message = format!(
        "No node can run the Pod of kubeadm's health-check Job{by_then}: {}.",
        some_of(all.iter().map(describe), 3)
    );
    let finding = Finding::blocker(
        Code::JobUnschedulable,
        if nearest.passing {
            Outlook::after(nearest.node.troubled_for(now))
        } else {
            Permanent
        },
        message,
    )
    .seen(format!("{}.", some_of(all.iter().map(describe), 20)))
    .remedy(format!(
        "Make sure that one Linux node is Ready, is not cordoned, and has no taint except the control plane's{}.",
        if is_ignored { "" } else { ", or have kubeadm ignore CreateJob" }
    ));
    let command = match scheduling::untolerated(nearest.node, &placement.tolerations).first() {
        Some(taint) if !scheduling::is_temporary(taint) => {
            format!(
                "{} {}",
                node.kubectl("taint"),
                quote(&format!("{}:{}-", taint.key, taint.effect))
            )
        }
        _ => node.kubectl("describe"),
    };
    Some(finding.command(command).about(node))
}

/// For an admitted Pod that some node [`takes`]: whether the Pods that run leave it a place. That
/// needs all Pods, so it is asked only if admission gave the Pod needs, or the round lists them anyway.
pub async fn crowded_out(context: Context<'_>, pod: &Value) -> Outcome {
    let (settings, snapshot, mut outcome) =
        (context.settings, context.snapshot, Outcome::default());
    let Ok(typed) = Pod::deserialize(pod) else {
        return outcome;
    };
    let is_the_schedulers = typed.spec.scheduler.is_none() && typed.node().is_empty();
    if !is_the_schedulers || !(has_needs(&typed) || settings.checks.contains(&Check::Rollout)) {
        return outcome;
    }
    let nodes = outcome.require_nodes(snapshot).await;
    let Some((nodes, neighbours)) = nodes.zip(Neighbours::of(&typed, snapshot, &mut outcome).await)
    else {
        return outcome;
    };
    let is_open =
        |node: &Node| takes(node, pod) && !settings.cordoned_first.contains(&node.metadata.name);
    outcome.extend(without_a_place(&typed, &nodes, &neighbours, is_open));
    outcome
}

/// Whether it asks for more than the place of one Pod.
fn has_needs(Pod { spec, .. }: &Pod) -> bool {
    let Placement {
        affinity,
        topology_spread_constraints,
        ..
    } = spec.placement();
    spec.requests.iter().any(|(name, _)| name != "pods")
        || !spec.host_ports.is_empty()
        || !affinity.pod_affinity.required.is_empty()
        || !affinity.pod_anti_affinity.required.is_empty()
        || !topology_spread_constraints.is_empty()
}

fn without_a_place(
    pod: &Pod,
    nodes: &[Rc<Node>],
    neighbours: &Neighbours,
    is_open: impl Fn(&Node) -> bool,
) -> Option<Finding> {
    let obstacles = neighbours.obstacles(pod, nodes, &is_open);
    if obstacles.len() < nodes.iter().filter(|node| is_open(node)).count() {
        return None;
    }
    let (name, nearest) = obstacles.iter().min_by_key(|(_, it)| !it.is_fleeting)?;
    let each = || {
        obstacles
            .iter()
            .map(|(name, it)| format!("{name} {}", it.reason))
    };
    let message = format!(
        "No node has a place for the Pod of kubeadm's health-check Job: {}.",
        some_of(each(), 3)
    );
    let outlook = if nearest.is_fleeting {
        Unknown
    } else {
        Permanent
    };
    let node = Object::global("Node", name);
    let finding = Finding::blocker(Code::JobUnschedulable, outlook, message)
        .seen(format!("{}.", some_of(each(), 20)))
        .remedy("Make room on one node, or exempt kube-system from whatever gives the Pod this requirement, such as a LimitRange.");
    Some(finding.culprit(node, "describe"))
}

fn may_land_on_windows(all: &[Obstacles]) -> Option<Finding> {
    let open = all
        .iter()
        .find(|node| node.node.is_windows() && node.reasons.len() == 1)?;
    let node = open.node.object();
    let message = format!(
        "The Pod of kubeadm's health-check Job may be put on {node}, which runs \
         Windows and cannot start it."
    );
    let finding = Finding::risk(Code::JobUnschedulable, Unknown, message)
        .seen("The Pod selects no operating system, and the node has no taint that keeps it off.")
        .remedy("Give the Windows nodes a NoSchedule taint, so that the Pod goes to a Linux node.");
    Some(
        finding
            .command(format!("{} os=windows:NoSchedule", node.kubectl("taint")))
            .about(node),
    )
}

fn gated(pod: &Value) -> Option<Finding> {
    let gate = pod["spec"]["schedulingGates"][0]["name"].as_str()?;
    let message = format!(
        "A mutation holds the Pod of kubeadm's health-check Job behind the scheduling gate {gate}."
    );
    let finding = Finding::risk(Code::JobUnschedulable, Unknown, message)
        .seen("The admitted Pod has spec.schedulingGates.");
    Some(
        finding.remedy(
            "Unless the gate is lifted within seconds, exempt kube-system from what sets it.",
        ),
    )
}

/// A queueing controller may resume it in time, so this is only a warning.
pub fn suspended(job: &Value) -> Option<Finding> {
    let message = "A mutation suspends kubeadm's health-check Job.";
    let finding = Finding::risk(Code::JobUnschedulable, Unknown, message)
        .seen("The admitted Job has spec.suspend.")
        .remedy("Unless it is resumed within seconds, exempt kube-system from what suspends it.");
    (job["spec"]["suspend"] == true).then_some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, model::Outlook::Transient};

    #[test]
    fn the_pod_needs_one_node_that_takes_it() {
        let tainted = |key| json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
        let down = |minutes| json!({"status": unready_since(minutes)});
        let windows = || labelled(json!({"kubernetes.io/os": "windows"}));
        for (nodes, expected) in [
            (vec![json!({})], None),
            (vec![tainted("gpu"), json!({})], None),
            (vec![tainted("gpu")], Some((true, Permanent))),
            (
                vec![tainted("gpu"), tainted("node.kubernetes.io/disk-pressure")],
                Some((true, Transient)),
            ),
            (vec![down(1)], Some((true, Transient))),
            (vec![down(60 * 24 * 21)], Some((true, Unknown))),
            (vec![windows()], Some((true, Permanent))),
            (vec![windows(), json!({})], Some((false, Unknown))),
        ] {
            let read: Vec<_> = nodes
                .iter()
                .map(|with| typed(node("n").with(with)))
                .collect();
            let finding = unschedulable(&json!({"spec": {}}), &read, false, "", now());
            assert_eq!(
                finding.map(|it| (it.blocks(), it.outlook)),
                expected,
                "{nodes:?}"
            );
        }
    }

    #[test]
    fn the_pod_needs_one_node_with_a_place_for_it() {
        let asking =
            |cpu: u32| json!({"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}});
        let ending = || asking(8).with("spec: {restartPolicy: Never}");
        for (own, on_b, expected) in [
            (json!({}), asking(8), None),
            (asking(1), asking(7), None),
            (asking(1), asking(8), Some(Permanent)),
            (asking(1), ending(), Some(Unknown)),
            (asking(1).with("spec: {priority: 1}"), asking(8), None),
        ] {
            let neighbours = Neighbours {
                pods: [
                    pod("a", "a", "a").with(asking(8)),
                    pod("b", "b", "b").with(&on_b),
                ]
                .map(typed)
                .into(),
                ..Neighbours::default()
            };
            let (nodes, new) = (
                [node("a"), node("b")].map(typed),
                typed(pod("new", "", "new").with(&own)),
            );
            assert_eq!(has_needs(&new), own != json!({}));
            let found = without_a_place(&new, &nodes, &neighbours, |_| true);
            assert_eq!(found.map(|it| it.outlook), expected, "{own} {on_b}");
        }
    }

    #[test]
    fn the_remedy_does_not_ask_to_ignore_what_is_ignored() {
        let nodes = [typed(node("n").with(json!({"status": readiness(false)})))];
        for is_ignored in [false, true] {
            let finding = unschedulable(&json!({}), &nodes, is_ignored, "", now()).unwrap();
            assert_eq!(finding.remedy.advice.contains("ignore"), !is_ignored);
        }
    }
}
