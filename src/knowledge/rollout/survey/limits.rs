//! How many nodes at once an operator can give way for.

use std::collections::BTreeSet;

use kube::core::SelectorExt;

use super::{Index, Stored};
use crate::{
    knowledge::{
        drain::{self, Postgres},
        rollout::world::{Limit, Pod, PodId},
    },
    model::{Budget, Labels},
};

/// `own` are the budget's Pods.
pub fn of(
    stored: &Stored,
    budget: &Budget,
    own: &[PodId],
    index: &Index,
    pods: &[Pod],
) -> Option<Limit> {
    let namespace = &budget.metadata.namespace;
    let of_pods = |all: &[PodId]| Limit {
        homes: BTreeSet::from_iter(all.iter().filter_map(|it| pods[*it].home)),
        awaited: BTreeSet::from_iter(all.iter().filter_map(|it| pods[*it].awaited)),
        most: 1,
    };
    if drain::is_rooks(budget) {
        // In mid-drain Rook has a budget for each node but the drained one. The first stands for all.
        let all = stored.budgets.within(namespace);
        let all = Vec::from_iter(all.filter(|it| drain::is_rooks(it)));
        all.first()
            .filter(|it| it.metadata.name == budget.metadata.name)?;
        let is_osd = |labels: &Labels| {
            let mut selectors = all.iter().filter_map(|it| it.selector());
            labels.get("app").is_some_and(|it| it == drain::ROOK_OSD)
                || selectors.any(|it| it.matches(labels))
        };
        return Some(of_pods(&Vec::from_iter(index.select(namespace, is_osd))));
    }
    let &[id] = own else { return None };
    let primary = stored.pods[id];
    let postgres = Postgres::of_primary(primary).filter(|_| budget.allows_none())?;
    let cluster = postgres.cluster(primary);
    let peers = index.select(namespace, |it| cluster.matches(it));
    let mut instances = Vec::from_iter(peers.filter(|it| postgres.is_replica(stored.pods[*it])));
    // With no replica at all, the drain check blocks.
    instances.first()?;
    instances.push(id);
    let limit = of_pods(&instances);
    let most = limit.homes.union(&limit.awaited).count().saturating_sub(1);
    Some(Limit { most, ..limit })
}
