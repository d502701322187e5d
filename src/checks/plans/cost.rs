//! Where Plans upgrade Kubernetes, the upgrade costs what they do.

use std::rc::Rc;

use crate::{
    findings::{Check, Cost, Outcome},
    knowledge::plans::{plan::Plan, release::upgrades_kubernetes},
    model::Node,
    settings::Settings,
};

/// `played` has the costs of those that drain.
pub fn of_the_upgrade(
    settings: &Settings,
    plans: &[Plan],
    nodes: &[Rc<Node>],
    mut played: Outcome,
) -> Outcome {
    let is_due = |plan: &&Plan| upgrades_kubernetes(plan) && plan.has_work(nodes);
    for plan in plans.iter().filter(is_due) {
        if plan.spec.drain.is_none() && settings.checks.contains(&Check::Rollout) {
            played.cost.push(Cost {
                plan: Some(plan.object()),
                ..Cost::default()
            });
        }
        let mut own = played.cost.iter_mut();
        if let Some(cost) = own.find(|it| it.plan == Some(plan.object())) {
            cost.is_the_upgrade = true;
        }
    }
    played
}
