//! Plans that select no node, or the same nodes as another.

use std::rc::Rc;

use super::{
    plan::Plan,
    prepare,
    release::{installed_by, is_server, rank, running_on, upgrades_kubernetes},
};
use crate::{
    findings::{Code, Finding},
    model::{CONTROL_PLANE_LABEL, ETCD_LABEL, Node, OS_LABEL, Outlook::Permanent, selector},
    text::{counted, excerpt, some_of},
};

const MASTER_LABEL: &str = "node-role.kubernetes.io/master";
const WORKER_LABEL: &str = "node-role.kubernetes.io/worker";

pub fn selects_nothing(plan: &Plan, plans: &[Plan], nodes: &[Rc<Node>]) -> Option<Finding> {
    if nodes.iter().any(|node| plan.selects(node)) || is_for_absent_nodes(plan, nodes) {
        return None;
    }
    let selector = plan
        .spec
        .node_selector
        .as_ref()
        .map(|it| selector::or_everything(Some(it)));
    let evidence = match &selector {
        Some(selector) => format!(
            "None of {} matches {}.",
            counted(nodes.len(), "node"),
            excerpt(&selector.to_string())
        ),
        None => "It has no spec.nodeSelector, which the controller takes for no node.".into(),
    };
    let has_lost_label = !nodes
        .iter()
        .any(|node| node.metadata.labels.contains_key(MASTER_LABEL));
    let remedy = if has_lost_label && requires(plan, MASTER_LABEL, None) {
        format!("In every Plan, select by {CONTROL_PLANE_LABEL}: no node has {MASTER_LABEL}.")
    } else {
        "Correct its spec.nodeSelector, label the nodes that it is for, or delete it.".into()
    };
    let message = format!("{} selects no node.", plan.object());
    let mut finding = Finding::note(Code::PlanSelectsNothing, Permanent, message)
        .seen(evidence)
        .remedy(remedy)
        .culprit(plan.object(), "edit");
    if let Some(node) = nodes.iter().find(|node| is_left_behind(node, plan, plans)) {
        finding.promote(&format!(
            "no other Plan brings {} to its version",
            node.name()
        ));
    }
    Some(finding)
}

/// The usual Plans come as a set, whether or not the cluster has agents or Windows nodes.
fn is_for_absent_nodes(plan: &Plan, nodes: &[Rc<Node>]) -> bool {
    let excludes = |key| requirements(plan).any(|it| it.0 == key && !it.1);
    let is_for_agents = [CONTROL_PLANE_LABEL, MASTER_LABEL, ETCD_LABEL]
        .into_iter()
        .any(excludes)
        || requires(plan, WORKER_LABEL, None)
        || prepare::awaited(plan).is_some();
    (is_for_agents && nodes.iter().all(|node| is_server(node)))
        || (requires(plan, OS_LABEL, Some("windows"))
            && !nodes.iter().any(|node| node.is_windows()))
}

fn requires(plan: &Plan, key: &str, value: Option<&str>) -> bool {
    requirements(plan).any(|(own, is_required, values)| {
        own == key && is_required && value.is_none_or(|value| values == [value])
    })
}

/// Each term of its selector: the key, whether a node must have it, and the values.
fn requirements(plan: &Plan) -> impl Iterator<Item = (&str, bool, &[String])> {
    let terms = plan.spec.node_selector.iter().flat_map(selector::terms);
    terms.map(|(key, operator, values)| (key, ["In", "Exists"].contains(&operator), values))
}

fn is_left_behind(node: &Node, plan: &Plan, plans: &[Plan]) -> bool {
    // A Plan with a prepare step waits for the servers, so it can upgrade none.
    let takes_over = |other: &Plan| {
        upgrades_kubernetes(other)
            && (other.has_yet_to_upgrade(node)
                || (other.selects(node) && other.is_disabled_on(node)))
            && !(node.is_control_plane() && prepare::awaited(other).is_some())
    };
    let wanted = installed_by(plan).and_then(|tag| rank(&tag));
    rank(&running_on(node)) < wanted && !plans.iter().any(takes_over)
}

/// For two Plans that both upgrade Kubernetes. One for the operating system beside them is usual.
pub fn overlap(plan: &Plan, other: &Plan, nodes: &[Rc<Node>]) -> Option<Finding> {
    let both = [plan, other];
    if !both.into_iter().all(upgrades_kubernetes) {
        return None;
    }
    let is_shared = |node: &&Rc<Node>| {
        both.iter()
            .all(|it| it.selects(node) && !it.is_disabled_on(node))
    };
    let shared: Vec<_> = nodes.iter().filter(is_shared).collect();
    let names = shared.iter().map(|node| node.name());
    let message = format!(
        "{} and {} both upgrade {}.",
        plan.object(),
        other.object(),
        some_of(names.clone(), 5)
    );
    let mut finding = Finding::note(Code::PlanOverlap, Permanent, message)
        .seen("Each Plan runs its own Job there, and its concurrency does not count the other's.")
        .remedy("Narrow one spec.nodeSelector, or delete one of the Plans.")
        .command(plan.object().kubectl("edit"))
        .command(other.object().kubectl("edit"))
        .affecting(names.map(|name| format!("node {name}")))
        .concerning(other.object().to_string())
        .about(plan.object());
    finding.risk = (shared.iter()).any(|node| both.iter().all(|it| it.has_yet_to_upgrade(node)));
    if let [Some(one), Some(another)] = both.map(installed_by)
        && one != another
        && finding.risk
    {
        finding.promote(&format!(
            "both are yet to run, in no set order, with {} and {}",
            excerpt(&one),
            excerpt(&another)
        ));
    }
    (!shared.is_empty()).then_some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn selecting_nothing_blocks_if_a_node_is_left_behind() {
        let (blocker, warning) = (
            "blocker plan_selects_nothing",
            "warning plan_selects_nothing",
        );
        let by_master = || servers_plan().with(selecting(MASTER_LABEL, "Exists"));
        let not_master = agents_plan().with(selecting(MASTER_LABEL, "DoesNotExist"));
        let windows = json!({"spec": {"nodeSelector": {"matchLabels": {OS_LABEL: "windows"}}}});
        let both = || vec![server(OLD), agent(OLD)];
        for (plans, nodes, expected) in [
            (vec![servers_plan(), agents_plan()], both(), ""),
            (vec![agents_plan(), servers_plan()], vec![server(OLD)], ""),
            (
                vec![agents_plan().with(json!({"spec": {"prepare": null}}))],
                vec![server(OLD)],
                "",
            ),
            (vec![servers_plan().with(windows)], both(), ""),
            (vec![by_master()], vec![server(OLD)], blocker),
            (vec![by_master(), not_master], both(), blocker),
            (vec![by_master()], vec![server(NEW)], warning),
            (
                vec![by_master(), servers_plan(), agents_plan()],
                both(),
                warning,
            ),
            (vec![by_master().with(of_the_os())], both(), warning),
            (
                vec![servers_plan().with(json!({"spec": {"nodeSelector": null}}))],
                both(),
                blocker,
            ),
            (
                vec![
                    agents_plan().with(selecting("typo", "Exists")),
                    servers_plan(),
                ],
                both(),
                blocker,
            ),
        ] {
            let plans: Vec<Plan> = plans.into_iter().map(typed).collect();
            assert_eq!(
                gist(selects_nothing(&plans[0], &plans, &nodes)),
                expected,
                "{plans:?}"
            );
        }
    }

    #[test]
    fn a_node_that_is_left_out_on_purpose_is_not_left_behind() {
        let mut nodes = [server(OLD), agent(OLD)];
        let labels = &mut Rc::make_mut(&mut nodes[1]).metadata.labels;
        labels.insert("plan.upgrade.cattle.io/agents".into(), "disabled".into());
        let plans: [Plan; 3] = [
            servers_plan().with(selecting("gpu", "Exists")),
            servers_plan(),
            agents_plan(),
        ]
        .map(typed);
        assert_eq!(
            gist(selects_nothing(&plans[0], &plans, &nodes)),
            "warning plan_selects_nothing"
        );
    }

    #[test]
    fn an_overlap_blocks_if_two_versions_are_yet_to_be_installed() {
        let second = |change| {
            servers_plan()
                .with(json!({"metadata": {"name": "second"}}))
                .with(change)
        };
        let older = || second(json!({"spec": {"version": OLD}, "status": {"latestHash": "done"}}));
        for (other, mark, expected, is_risk) in [
            (agents_plan(), "none", "", false),
            (second(of_the_os()), "none", "", false),
            (second(json!({})), "none", "warning plan_overlap", true),
            (older(), "none", "blocker plan_overlap", false),
            (older(), "done", "warning plan_overlap", false),
            (older(), "disabled", "", false),
        ] {
            let mut nodes = [server(OLD), agent(OLD)];
            let labels = &mut Rc::make_mut(&mut nodes[0]).metadata.labels;
            labels.insert("plan.upgrade.cattle.io/second".into(), mark.into());
            let found = overlap(&typed(servers_plan()), &typed(other.clone()), &nodes);
            assert_eq!(found.iter().any(|it| it.risk), is_risk, "{other} {mark}");
            assert_eq!(gist(found), expected, "{other} {mark}");
        }
    }
}
