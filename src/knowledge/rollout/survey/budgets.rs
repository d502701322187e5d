//! A stored budget, as the simulation plays it.

use std::collections::BTreeSet;

use kube::core::SelectorExt;

use super::{Index, Stored, limits};
use crate::{
    knowledge::{
        drain,
        rollout::world::{self, BudgetId, PodId},
    },
    model::{Budget, Labels},
};

/// Also tells its Pods its number.
pub fn playable(
    stored: &Stored,
    budget: &Budget,
    id: BudgetId,
    [index, ended]: [&Index; 2],
    pods: &mut [world::Pod],
) -> world::Budget {
    let (namespace, status) = (&budget.metadata.namespace, &budget.status);
    let selects = |labels: &Labels| budget.selector().is_some_and(|it| it.matches(labels));
    let own: Vec<_> = index.select(namespace, selects).collect();
    own.iter()
        .for_each(|pod| pods[*pod].traits.budget = Some(id));
    // Only this kind expects the Pods that exist, and not those that their controllers want.
    let ended = ended
        .select(namespace, selects)
        .filter(|_| budget.has_whole_min_available());
    let slack = status
        .expected_pods
        .saturating_sub(ended.count())
        .max(own.len())
        .saturating_sub(status.current_healthy);

    let may_be_admitted_later = |pod: &PodId| {
        let overdraft = stored
            .replacements
            .of(stored.pods[*pod])
            .map_or(0, |it| it.overdraft);
        let has_neighbours = || {
            index
                .select(namespace, |_| true)
                .any(|it| pods[it].controller != pods[*pod].controller)
        };
        overdraft > 0 && (overdraft < status.disruptions_allowed + slack || has_neighbours())
    };
    let controllers: BTreeSet<_> = own.iter().map(|pod| &pods[*pod].controller).collect();
    let may_shrink = !budget.has_whole_min_available()
        && controllers.len() > 1
        && own.iter().any(|pod| !pods[*pod].traits.is_replaced);
    let doubt = if own.iter().any(may_be_admitted_later) {
        Some("its quota is overdrawn, and has room again when enough Pods are gone")
    } else {
        may_shrink.then_some(
            "it counts the Pods of several controllers, and forgets those that have none left",
        )
    };
    let unplayed = stored.unplayed.get(&budget.object());
    let is_operators = |pod: &PodId| drain::operators_way(budget, stored.pods[*pod]).is_some();
    let is_used_up = unplayed == Some(&None)
        && own.iter().any(|pod| pods[*pod].awaited.is_some())
        && !own.iter().any(is_operators);
    let spare = match is_used_up {
        true => Some(status.current_healthy as isize - status.desired_healthy as isize),
        false => unplayed
            .is_none()
            .then_some(status.disruptions_allowed as isize),
    };
    let returning = own.iter().filter(|it| pods[**it].awaited.is_some()).count();
    let omen = own.iter().find_map(|&pod| {
        let reason = stored.pods[pod].cannot_start()?;
        let is_alike = |it: &PodId| pods[*it].controller == pods[pod].controller;
        let has_sibling = own
            .iter()
            .any(|it| is_alike(it) && !pods[*it].traits.is_sick);
        let name = &pods[pod].object.name;
        has_sibling.then(|| format!("its Pod {name} has {reason}, and so may the next replacement"))
    });
    world::Budget {
        omen,
        returning: returning as isize,
        object: budget.object(),
        spare,
        is_used_up,
        limit: limits::of(stored, budget, &own, index, pods),
        slack: slack.saturating_sub(returning) as isize,
        holds_the_sick: status.desired_healthy == 0 && !budget.always_lets_unready_pods_go(),
        doubt: unplayed.cloned().unwrap_or(doubt.map(str::to_owned)),
        is_managed: budget.metadata.controller().is_some(),
        pods: own,
    }
}
