//! Whether each node would take the Pod of its Job.

use std::rc::Rc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::plan::{PLAN_LABEL, Plan};
use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    knowledge::{plans::taints, rollout::placing::Neighbours},
    model::{
        HOST_LABEL, Node,
        Outlook::{self, Permanent},
        Placement, Pod, names_of,
    },
    text::some_of,
};

/// The Pod that was tried for one node, as it would be for any other.
pub struct Candidate {
    pub pod: Pod,
    placement: Placement,
    /// Only admission turns its PriorityClass into a number.
    may_outrank: bool,
}

impl Candidate {
    /// `pod` is as admitted or, where no server got that far, as the Job describes it. None if a
    /// mutation takes it away from the default scheduler.
    pub fn new(plan: &Plan, mut pod: Value) -> Option<Self> {
        const TERMS: &str = "/spec/affinity/nodeAffinity/\
                             requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
        fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
            list.and_then(Value::as_array_mut).into_iter().flatten()
        }
        items(pod.pointer_mut(TERMS))
            .flat_map(|term| items(term.get_mut("matchExpressions")))
            .filter(|rule| rule["key"] == HOST_LABEL && rule["operator"] == "In")
            .for_each(|pin| *pin = json!({"key": HOST_LABEL, "operator": "Exists"}));
        // A Pod that is pinned to a node counts only that node's domain, and so is never skewed.
        items(pod.pointer_mut("/spec/topologySpreadConstraints"))
            .filter(|spread| spread.is_object() && spread["nodeAffinityPolicy"] != "Ignore")
            .for_each(|spread| spread["maxSkew"] = i32::MAX.into());
        let spec = &pod["spec"];
        let may_outrank = spec["priority"].is_null() && spec["priorityClassName"].is_string();
        let mut pod = Pod::deserialize(&pod).ok()?;
        pod.metadata.namespace.clone_from(&plan.metadata.namespace);
        (pod.spec.scheduler.is_none() && pod.node().is_empty()).then(|| Self {
            placement: pod.spec.placement(),
            pod,
            may_outrank,
        })
    }

    /// `asked` are the nodes that it stands for, and `nodes` all of the cluster's.
    pub fn findings(
        &self,
        plan: &Plan,
        asked: &[&Node],
        nodes: &[Rc<Node>],
        mut neighbours: Neighbours,
        now: Timestamp,
    ) -> Vec<Finding> {
        // The Pods of Plans take turns, and one that is stuck has its own finding.
        let is_of_a_plan = |pod: &mut Rc<Pod>| pod.metadata.labels.contains_key(PLAN_LABEL);
        let of_plans = Vec::from_iter(neighbours.pods.extract_if(.., is_of_a_plan));
        let has_started = |node: &Node| {
            let mut running = of_plans.iter().filter(|pod| !pod.is_finished());
            running.any(|pod| plan.is_current(&pod.metadata.labels, node))
        };
        let tolerations = &self.placement.tolerations;
        let waiting = asked.iter().copied().filter(|node| !has_started(node));
        let (open, tainted): (Vec<_>, Vec<_>) =
            waiting.partition(|node| taints::in_the_way(node, tolerations).is_empty());
        let names = names_of(&open);
        let obstacles =
            neighbours.obstacles(&self.pod, nodes, |it| names.contains(&*it.metadata.name));
        let mut refused: Vec<_> = open
            .iter()
            .filter_map(|node| Some((*node, obstacles.get(node.name())?)))
            .collect();
        refused.sort_by_key(|(node, it)| (it.is_fleeting, !node.is_ready()));
        let unschedulable = refused.first().map(|(worst, obstacle)| {
            let each = || {
                (refused.iter()).map(|(node, it)| format!("{} {}", node.metadata.name, it.reason))
            };
            let message = format!(
                "The Pod of {} cannot run on every node: {}.",
                plan.object(),
                some_of(each(), 3)
            );
            let describe = worst.object().kubectl("describe");
            let (outlook, remedy, command) = if !worst.is_ready() {
                let outlook = Outlook::after(worst.troubled_for(now));
                (outlook, "If it lasts, repair the node.", describe)
            } else if obstacle.is_for_its_labels {
                let remedy = "The controller copies the Plan's labels to its Pod. Take off the \
                              one that this anti-affinity selects, or move the other Pod.";
                (Permanent, remedy, plan.object().kubectl("edit"))
            } else {
                let remedy = "Make room on the node, or exempt the Plan's namespace from whatever gives its Pod this requirement, such as a LimitRange. With spec.priorityClassName, such as \
                              system-node-critical, the Pod may take the place of others.";
                (Permanent, remedy, describe)
            };
            let mut finding = Finding::blocker(Code::JobUnschedulable, outlook, message)
                .seen("The Pod is tied to its node, and must be there before it can drain it.")
                .seen(format!("{}.", some_of(each(), 20)))
                .remedy(remedy)
                .command(command)
                .affecting((refused.iter()).map(|(it, _)| format!("node {}", it.metadata.name)))
                .about(plan.object());
            if obstacle.is_fleeting {
                finding.outlook = Outlook::Unknown;
                finding.demote(Doubtful, "the Pods in its way end by themselves");
            } else if self.may_outrank && worst.is_ready() {
                finding.demote(
                    Doubtful,
                    "the Pod was not admitted, and its priority may make room",
                );
            }
            finding
        });
        (taints::not_tolerated(plan, tolerations, &tainted, now).into_iter())
            .chain(unschedulable)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        checks::plans::job,
        fixtures::*,
        knowledge::admission::job_pod,
        knowledge::plans::{controller::Controller, fixtures::*},
    };

    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

    #[test]
    fn the_pod_needs_a_place_on_each_node() {
        let none = || json!({});
        let repelling = |home: &str, key: &str| {
            let term = json!({"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": key});
            let spec = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}});
            within("up", pod("other", home, "other")).with_at("/spec", spec)
        };
        let (near, by_host) = (|| repelling("b", HOST_LABEL), HOST_LABEL);
        let marked = || labelled(json!({"app": "x"}));
        let full = || json!({"status": {"allocatable": {"pods": 1}}});
        let own = labelled(json!({PLAN_LABEL: "servers", "upgrade.cattle.io/node": "b"}));
        let spec = |spec| json!({"spec": spec});
        let port = || spec(json!({"containers": [{"ports": [{"hostPort": 80}]}]}));
        let cores =
            |count| spec(json!({"containers": [{"resources": {"requests": {"cpu": count}}}]}));
        let spread = |key| {
            let selector = json!({"matchLabels": {"app": "other"}});
            spec(json!({"topologySpreadConstraints": [
                {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector},
            ]}))
        };
        let tainted = || spec(json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]}));
        let (blocker, warning) = ("blocker job_unschedulable", "warning job_unschedulable");
        for (of_pod, of_node, other, expected) in [
            (none(), none(), near(), ""),
            (marked(), none(), near(), blocker),
            (marked(), none(), repelling("c", by_host), ""),
            (
                marked(),
                none(),
                repelling("c", "kubernetes.io/os"),
                blocker,
            ),
            (marked(), none(), within("elsewhere", near()), ""),
            (marked(), none(), near().with("status: {phase: Failed}"), ""),
            (
                marked(),
                none(),
                near().with("spec: {restartPolicy: Never}"),
                warning,
            ),
            (marked().with("spec: {priority: 1}"), none(), near(), ""),
            (
                marked().with("spec: {priority: 1, preemptionPolicy: Never}"),
                none(),
                near(),
                blocker,
            ),
            (
                marked().with("spec: {priorityClassName: high}"),
                none(),
                near(),
                warning,
            ),
            (
                marked().with("spec: {schedulerName: own}"),
                none(),
                near(),
                "",
            ),
            (none(), full(), near(), blocker),
            (none(), full(), near().with(own), ""),
            (cores(8), none(), near(), ""),
            (cores(9), none(), near(), blocker),
            (port(), none(), near(), ""),
            (port(), none(), near().with(port()), blocker),
            (
                spread(by_host).with(labelled(json!({"app": "other"}))),
                none(),
                near(),
                "",
            ),
            (spread("zone"), none(), near(), blocker),
            (
                spec(json!({"nodeSelector": {"pool": "x"}})),
                none(),
                near(),
                blocker,
            ),
            (none(), spec(json!({"unschedulable": true})), near(), ""),
            (none(), json!({"status": readiness(false)}), near(), blocker),
            (
                none(),
                tainted(),
                near(),
                "blocker plan_taint_not_tolerated",
            ),
            (
                spec(json!({"tolerations": [{"operator": "Exists"}]})),
                tainted(),
                near(),
                "",
            ),
        ] {
            let plan: Plan = typed(servers_plan());
            let nodes: [Rc<Node>; 3] = [node("a"), node("b").with(&of_node), node("c")].map(typed);
            let job = job::write(&plan, &nodes[0], &Controller::default());
            let pod = job_pod::of(&job, &job.body).body.with(&of_pod);
            let neighbours = Neighbours {
                pods: vec![typed(other.clone())],
                ..Neighbours::default()
            };
            let found = Candidate::new(&plan, pod)
                .map(|it| it.findings(&plan, &[&nodes[0], &nodes[1]], &nodes, neighbours, now()));
            assert_eq!(
                gist(found.unwrap_or_default()),
                expected,
                "{of_pod} {of_node} {other}"
            );
        }
    }
}
