//! The `prepare` step of K3s's and RKE2's upgrade images. It waits until the Plan that it names
//! exists and is applied to no node, and then until the whole control plane has its own version.

use std::rc::Rc;

use super::{
    plan::Plan,
    release::{installed_by, running_on, upgrade_image, upgrades_kubernetes},
    stalls,
};
use crate::{
    findings::{Code, Finding},
    model::{
        Node,
        Outlook::{Permanent, Unknown},
        items,
    },
    text::{excerpt, some_of},
};

/// The name that the step is given, which may be empty. None without such a step.
pub fn awaited(plan: &Plan) -> Option<&str> {
    let step = &plan.spec.prepare;
    upgrade_image(step)?;
    let words = items(&step["command"]).chain(items(&step["args"]));
    let mut words = words.filter_map(|word| word.as_str());
    words.find(|word| *word == "prepare")?;
    Some(words.next().unwrap_or_default())
}

pub fn waits_in_vain(plan: &Plan, plans: &[Plan], nodes: &[Rc<Node>]) -> Option<Finding> {
    awaited(plan).filter(|_| plan.has_work(nodes))?;
    let finding = broken_chain(plan, plans, nodes)
        .or_else(|| no_server(plan, nodes))
        .or_else(|| server_left_behind(plan, plans, nodes))?;
    Some(finding.about(plan.object()))
}

fn never_ends(plan: &Plan, cause: &str) -> Finding {
    let message = format!(
        "The prepare step of {} would never end: {cause}.",
        plan.object()
    );
    Finding::blocker(Code::PlanWaitsInVain, Permanent, message)
}

fn broken_chain(plan: &Plan, plans: &[Plan], nodes: &[Rc<Node>]) -> Option<Finding> {
    let namespace = &plan.metadata.namespace;
    let siblings = plans
        .iter()
        .filter(|it| it.metadata.namespace == *namespace);
    let (mut chain, mut last) = (vec![plan.metadata.name.as_str()], plan);
    // Each turn adds a Plan that is not in the chain yet.
    let cause = loop {
        let name = awaited(last)?;
        let is_circle = chain.contains(&name);
        chain.push(name);
        match siblings.clone().find(|it| it.metadata.name == name) {
            None if name.is_empty() => {
                break format!("{} names no Plan to wait for", last.metadata.name);
            }
            None => break format!("there is no Plan {} in {namespace}", excerpt(name)),
            Some(_) if is_circle => break format!("Plan {name} waits for itself"),
            Some(next) if next.has_work(nodes) => last = next,
            Some(_) => return None,
        }
    };
    let finding = never_ends(plan, &cause)
        .seen(format!("The Plans wait for each other in this order: {}.", excerpt(&chain.join(" -> "))))
        .seen(format!("The Plans in that namespace are {}.", some_of(siblings.map(|it| &it.metadata.name), 10)))
        .remedy("Name the servers' Plan after \"prepare\" in spec.prepare.args. That Plan itself must have no such step.");
    Some(finding.command(last.object().kubectl("edit")))
}

/// As where the servers run with no agent, and so have no Node.
fn no_server(plan: &Plan, nodes: &[Rc<Node>]) -> Option<Finding> {
    let finding = never_ends(plan, "no node has the control plane's label")
        .seen("The step waits until it finds such nodes, all at its version.")
        .remedy("Upgrade the servers first, and take spec.prepare out of the Plan.")
        .command(plan.object().kubectl("edit"));
    (!nodes.iter().any(|node| node.is_control_plane())).then_some(finding)
}

fn server_left_behind(plan: &Plan, plans: &[Plan], nodes: &[Rc<Node>]) -> Option<Finding> {
    let version = Some(plan.version()).filter(|version| !version.is_empty())?;
    let can_bring = |other: &&Plan| {
        upgrades_kubernetes(other)
            && awaited(other).is_none()
            && installed_by(other).is_none_or(|tag| tag == version)
            && stalls::rejected(other).is_empty()
            && stalls::selects_none_at_a_time(other).is_none()
    };
    let able: Vec<_> = plans.iter().filter(can_bring).collect();
    let server = nodes.iter().find(|node| {
        node.is_control_plane()
            && !["", &version].contains(&running_on(node).as_str())
            && !able.iter().any(|other| other.has_yet_to_upgrade(node))
    })?;
    let (name, version) = (&server.metadata.name, excerpt(&version));
    let mut finding = never_ends(
        plan,
        &format!("no Plan brings the server {name} to {version}"),
    )
    .seen(format!(
        "The step waits until every control-plane node has that version, and {name} has {}.",
        excerpt(&running_on(server))
    ))
    .remedy("Let a Plan of the same version, with no prepare step, upgrade every server.");
    // A server reports its version only after its Job is done, and each Plan polls its channel alone.
    let is_restarting = able
        .iter()
        .any(|it| it.selects(server) && !it.is_disabled_on(server));
    if is_restarting
        || plans
            .iter()
            .any(|it| upgrades_kubernetes(it) && it.spec.version.is_empty())
    {
        finding.outlook = Unknown;
    }
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn the_wait_ends_only_if_the_servers_reach_its_version() {
        let same = || json!({});
        let spec = |spec| json!({"spec": spec});
        let nowhere = || selecting("typo", "Exists");
        let rejected =
            json!({"status": {"conditions": [{"type": "Validated", "status": "False"}]}});
        let behind = "no Plan brings the server server to v1.33.2-k3s1";
        for (of_agents, of_servers, running, expected) in [
            (same(), same(), OLD, ""),
            (same(), nowhere(), NEW, ""),
            (
                same(),
                spec(json!({"version": "", "channel": "https://example.com/stable"})),
                OLD,
                "",
            ),
            (waiting_for("typo").with(nowhere()), same(), OLD, ""),
            (
                waiting_for("typo").with(spec(json!({"prepare": {"image": "own"}}))),
                same(),
                OLD,
                "",
            ),
            (
                waiting_for("typo"),
                same(),
                NEW,
                "there is no Plan typo in up",
            ),
            (
                same(),
                json!({"metadata": {"namespace": "other"}}),
                OLD,
                "there is no Plan servers in up",
            ),
            (
                same(),
                waiting_for("typo"),
                NEW,
                "there is no Plan typo in up",
            ),
            (
                waiting_for(""),
                same(),
                OLD,
                "agents names no Plan to wait for",
            ),
            (
                waiting_for("agents"),
                same(),
                NEW,
                "Plan agents waits for itself",
            ),
            (
                same(),
                waiting_for("agents"),
                OLD,
                "Plan agents waits for itself",
            ),
            (
                same(),
                waiting_for("servers"),
                OLD,
                "Plan servers waits for itself",
            ),
            (same(), nowhere(), OLD, behind),
            (same(), rejected, OLD, behind),
            (
                same(),
                spec(json!({"version": "v1.33.2+k3s2"})),
                OLD,
                behind,
            ),
        ] {
            let plans = [
                agents_plan().with(of_agents),
                servers_plan().with(of_servers),
            ]
            .map(typed);
            let found = waits_in_vain(&plans[0], &plans, &[server(running), agent(OLD)]);
            let message = found.map(|it| it.message).unwrap_or_default();
            let cause = message.split_once(": ").unwrap_or_default().1;
            assert_eq!(cause.trim_end_matches('.'), expected, "{plans:?}");
        }
    }

    #[test]
    fn the_wait_needs_a_server_to_look_at() {
        let plans = [agents_plan(), servers_plan()].map(typed);
        let found = waits_in_vain(&plans[0], &plans, &[agent(OLD)]);
        assert_eq!(gist(found), "blocker plan_waits_in_vain");
    }

    #[test]
    fn a_server_whose_job_is_done_may_still_be_restarting() {
        let mut nodes = [server(OLD), agent(OLD)];
        let labels = &mut Rc::make_mut(&mut nodes[0]).metadata.labels;
        labels.insert("plan.upgrade.cattle.io/servers".into(), "done".into());
        let plans = [
            agents_plan(),
            servers_plan().with(json!({"status": {"latestHash": "done"}})),
        ]
        .map(typed);
        assert_eq!(
            waits_in_vain(&plans[0], &plans, &nodes).map(|it| it.outlook),
            Some(Unknown)
        );
    }
}
