//! What is in an upgrade's way, by the rules of the checks.

use std::collections::BTreeSet;

use super::{
    course::{Course, Progress},
    sight::Sight,
};
use crate::{
    findings::{self, Check, Code, Finding, Origin, Outcome},
    knowledge::{
        Stored, control_plane,
        drain::{Flags, under_way},
        kubeadm::control_plane_pods,
        landing::{self, stragglers},
        plans::Work,
    },
    model::{Object, Outlook::Unknown},
    report::picture::{Component, Phase, Picture, State},
    run::severity,
    settings::Settings,
};

/// Lands the upgrade if its nodes are done and the `upgraded` check agrees.
pub async fn of_landing(
    stored: Stored<'_>,
    course: &mut Course,
    progress: &mut Progress,
    sight: &Sight,
) -> Outcome {
    let picture = &progress.picture;
    let is_applying = |work: &Work| work.turns.iter().any(|it| !it.has("Complete"));
    if picture.state != State::Moving
        || picture.count(Phase::Done) < picture.nodes.len()
        || sight.works.iter().any(is_applying)
    {
        return Outcome::default();
    }
    let followed = BTreeSet::from_iter(sight.nodes.iter().map(|it| it.object()));
    let is_left_out = |it: &Object| it.kind == "Node" && !followed.contains(it);
    let mut missing = weighed(stored.settings, landing::missing(stored).await);
    missing.retain(|it| it.blocks() && !it.object.as_ref().is_some_and(is_left_out));
    course.close_in(missing.len(), progress);
    missing.into_iter().collect()
}

/// What may well be harmless is asked only once the upgrade `is_overdue`.
pub async fn find(
    stored: Stored<'_>,
    sight: &Sight,
    picture: &Picture,
    is_overdue: bool,
) -> Outcome {
    let (snapshot, mut outcome) = (stored.snapshot, Outcome::default());
    if picture.state != State::Moving {
        return outcome;
    }
    for work in &sight.works {
        outcome.absorb(work.holds(snapshot, &sight.plans, &sight.all_nodes).await);
        outcome.extend(work.unattended(sight.now).filter(|_| is_overdue));
    }
    let mut left = vec![];
    for node in &sight.nodes {
        let state = picture.nodes.iter().find(|it| it.name == node.name());
        match state.map(|it| it.phase) {
            Some(Phase::Draining) if sight.turn_of(node).is_none() => {
                left.extend(
                    sight
                        .cordons
                        .get(node.name())
                        .into_iter()
                        .flat_map(|it| it.left.clone()),
                );
            }
            Some(Phase::Upgrading) if !node.is_ready() => outcome.extend(stragglers::unready(node)),
            Some(Phase::Upgrading) if is_overdue && sight.has_new_kubelet(node) => {
                outcome.extend(stragglers::cordoned(node).map(in_the_way));
            }
            _ => {}
        }
    }
    let of_drains = under_way::holds(snapshot, &left, &Flags::of(stored.settings)).await;
    outcome.absorb(of_drains.map(|it| of(Check::Drain, it)));
    outcome.absorb(of_control_plane(stored, sight, picture).await);
    if is_overdue {
        outcome.absorb(under_way::webhooks_in_the_way(snapshot).await);
    }
    outcome
}

async fn of_control_plane(stored: Stored<'_>, sight: &Sight, picture: &Picture) -> Outcome {
    let (snapshot, mut outcome) = (stored.snapshot, Outcome::default());
    let distribution = stored.upgrade.with_kubelets(snapshot).await.distribution;
    let pods = control_plane_pods(snapshot).await;
    let pods = outcome
        .require(snapshot, "the control plane's Pods", pods)
        .unwrap_or_default();
    for finding in
        control_plane::degraded(&sight.all_nodes, &pods, distribution, sight.now).findings
    {
        let pod = pods.iter().find(|it| Some(it.object()) == finding.object);
        let fault = pod.and_then(|it| it.fault()).unwrap_or_default();
        outcome.absorb(in_the_way(finding.seen(fault)));
    }
    let is_nowhere = |it: &&Component| !pods.iter().any(|pod| pod.has_label("component", it.name));
    outcome.extend(picture.control_plane.iter().filter(is_nowhere).map(
        |Component { name, node, .. }| {
            let message = format!("The Pod of {name} on {node} has gone, and has not come back.");
            Finding::blocker(Code::ControlPlaneDegraded, Unknown, message)
                .remedy(
                    "If it lasts, look for its manifest on that node, and read the kubelet's log.",
                )
                .about(Object::global("Node", node))
                .concerning(*name)
        },
    ));
    outcome.map(|it| of(Check::Health, it))
}

fn in_the_way(mut finding: Finding) -> Finding {
    finding.promote("the upgrade waits for it");
    finding.outlook = finding.outlook.unproven();
    finding
}

fn of(check: Check, finding: Finding) -> Finding {
    Finding {
        check: Origin::Check(check),
        ..finding
    }
}

/// With `ignore` and `waive`, as in a run of the check that each comes from.
pub fn weighed(settings: &Settings, mut outcome: Outcome) -> Vec<Finding> {
    let mut all = vec![];
    for check in [Check::Drain, Check::Plans, Check::Health].map(Origin::Check) {
        let own = outcome
            .findings
            .extract_if(.., |it| it.check == check)
            .collect();
        all.extend(severity::apply(settings, check, own, true).findings);
    }
    all.extend(severity::apply(settings, Origin::Check(Check::Upgraded), outcome, true).findings);
    findings::merge(all)
}
