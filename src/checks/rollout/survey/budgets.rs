//! A stored budget, as the simulation plays it.

use std::collections::BTreeSet;

use kube::core::SelectorExt;

use super::{Index, Stored};
use crate::{
    checks::{
        drain::{self, Postgres},
        rollout::world::{self, BudgetId, Limit, PodId},
    },
    model::{budget::Budget, objects::Labels},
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
    let awaits_an_uncordon = |pod: &PodId| pods[*pod].home.is_none() && !pods[*pod].traits.is_sick;
    let is_used_up = unplayed == Some(&None) && own.iter().any(awaits_an_uncordon);
    let spare = match is_used_up {
        true => Some(status.current_healthy as isize - status.desired_healthy as isize),
        false => unplayed
            .is_none()
            .then_some(status.disruptions_allowed as isize),
    };
    world::Budget {
        object: budget.object(),
        spare,
        is_used_up,
        limit: limit(stored, budget, &own, index, pods),
        slack: slack as isize,
        holds_the_sick: status.desired_healthy == 0 && !budget.always_lets_unready_pods_go(),
        doubt: unplayed.cloned().unwrap_or(doubt.map(str::to_owned)),
        is_managed: budget.metadata.controller().is_some(),
        pods: own,
    }
}

fn limit(
    stored: &Stored,
    budget: &Budget,
    own: &[PodId],
    index: &Index,
    pods: &[world::Pod],
) -> Option<Limit> {
    let homes = |all: &[PodId]| BTreeSet::from_iter(all.iter().filter_map(|it| pods[*it].home));
    if drain::gives_way_node_by_node(budget) {
        let nodes = homes(own);
        return Some(Limit { nodes, most: 1 });
    }
    let &[id] = own else { return None };
    let primary = stored.pods[id];
    let postgres = Postgres::of_primary(primary).filter(|_| budget.allows_none())?;
    let cluster = postgres.cluster(primary);
    let peers = index.select(&budget.metadata.namespace, |it| cluster.matches(it));
    let mut instances = Vec::from_iter(peers.filter(|it| postgres.is_replica(stored.pods[*it])));
    // With no replica at all, the drain check blocks.
    instances.first()?;
    instances.push(id);
    let nodes = homes(&instances);
    let most = nodes.len().saturating_sub(1);
    Some(Limit { nodes, most })
}
