//! What is in an upgrade's way, by the rules of the checks.

use std::collections::{BTreeMap, BTreeSet};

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
    model::{Object, Outlook::Unknown, Part},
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
    // Kubelets may be catching up with a control plane that is a minor further on.
    let is_further = stored
        .upgrade
        .oldest()
        .is_some_and(|it| it.minor > sight.target.version.minor);
    let mut missing = match is_further {
        true => vec![],
        false => weighed(stored.settings, landing::missing(stored).await),
    };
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
    // A Plan's dead end is worth knowing before its window has been missed.
    for work in sight
        .works
        .iter()
        .filter(|_| picture.state != State::Landed)
    {
        outcome.absorb(work.holds(snapshot, &sight.plans, &sight.all_nodes).await);
        outcome.extend(work.unattended(sight.now).filter(|_| is_overdue));
    }
    if picture.state != State::Moving {
        return outcome;
    }
    let phases = BTreeMap::from_iter(picture.nodes.iter().map(|it| (&*it.name, it.phase)));
    let is_between_nodes = is_overdue && phases.values().all(|it| *it >= Phase::Waiting);
    let (mut drained, mut only_cordoned) = (vec![], vec![]);
    for node in &sight.nodes {
        let phase = phases.get(node.name()).copied().unwrap_or(Phase::Done);
        if phase < Phase::Waiting || is_between_nodes {
            outcome.extend(stragglers::unready(node));
        }
        match sight
            .cordons
            .get(node.name())
            .filter(|_| sight.turn_of(node).is_none())
        {
            Some(it) if phase == Phase::Draining && it.has_met_a_drain => {
                drained.extend(it.left.clone())
            }
            Some(it) if phase == Phase::Draining => only_cordoned.extend(it.left.clone()),
            Some(_) if phase == Phase::Upgrading && is_overdue => {
                let is_back = node.is_ready() && sight.has_new_kubelet(node);
                outcome.extend(
                    stragglers::cordoned(node)
                        .filter(|_| is_back)
                        .map(in_the_way),
                );
            }
            _ => {}
        }
    }
    let flags = Flags::of(stored.settings);
    let mut of_drains = under_way::holds(snapshot, &drained, &flags).await;
    // A node may be upgraded with its Pods on it, and then no budget is in the way.
    of_drains.absorb(
        under_way::holds(snapshot, &only_cordoned, &flags)
            .await
            .map(|mut it| {
                if matches!(it.part, Some(Part::Budget { .. })) || it.code == Code::PdbOverlap {
                    it.outlook = it.outlook.unproven();
                }
                it
            }),
    );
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
