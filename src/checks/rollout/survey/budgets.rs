//! A stored budget, as the simulation plays it.

use std::collections::BTreeSet;

use kube::core::SelectorExt;

use super::{Index, Stored};
use crate::{
    checks::rollout::world::{self, BudgetId, PodId},
    model::{budget::Budget, objects::Labels},
};

/// Also tells its Pods its number.
pub fn playable(
    stored: &Stored,
    budget: &Budget,
    id: BudgetId,
    index: &Index,
    pods: &mut [world::Pod],
) -> world::Budget {
    let (namespace, status) = (&budget.metadata.namespace, &budget.status);
    let selects = |labels: &Labels| budget.selector().is_some_and(|it| it.matches(labels));
    let own: Vec<_> = index.select(namespace, selects).collect();
    own.iter()
        .for_each(|pod| pods[*pod].traits.budget = Some(id));
    let slack = status
        .expected_pods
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
    world::Budget {
        object: budget.object(),
        spare: unplayed
            .is_none()
            .then_some(status.disruptions_allowed as isize),
        slack: slack as isize,
        holds_the_sick: status.desired_healthy == 0 && !budget.always_lets_unready_pods_go(),
        doubt: unplayed.cloned().unwrap_or(doubt.map(str::to_owned)),
        is_managed: budget.metadata.controller().is_some(),
        pods: own,
    }
}
