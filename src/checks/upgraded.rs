//! Whether the upgrade has landed and, while Plans are at it, whether it still can.

use std::{collections::BTreeSet, rc::Rc};

use crate::{
    cluster::Query,
    findings::{Finding, Outcome},
    knowledge::{
        Stored,
        landing::{self, Goal},
        nodes,
        plans::{self, Work},
    },
    model::{Node, Outlook::Permanent},
};

pub async fn run(stored: Stored<'_>) -> Outcome {
    let mut outcome = landing::missing(stored).await;
    if outcome.blocks() {
        outcome.extend(dead_ends(stored).await.into_iter().flatten());
    }
    outcome
}

/// They only end the waiting early, so a read that fails costs no more than that.
async fn dead_ends(stored: Stored<'_>) -> Option<Vec<Finding>> {
    let (snapshot, unheeded) = (stored.snapshot, &mut Outcome::default());
    let goal = Goal::new(stored.upgrade.to?, stored.upgrade.to_text?);
    let spare = Query {
        is_spare: true,
        ..Query::default()
    };
    let plans = plans::all(snapshot, &spare).await.into_found()?;
    let all = snapshot.nodes().await.into_found()?;
    let chosen = BTreeSet::from_iter(nodes::chosen(stored.settings, &all, unheeded));
    let is_awaited = |node: &&Rc<Node>| chosen.contains(node.name());
    let awaited = Vec::from_iter(all.iter().filter(is_awaited).cloned());
    let is_wanted = |release: &str| goal.is_reached_by(release);
    let mut found = vec![];
    for work in Work::all(snapshot, &plans, &awaited, is_wanted, unheeded).await {
        found.extend(work.holds(snapshot, &plans, &all).await.findings);
    }
    found.retain(Finding::blocks);
    // A round that asked only for their parts would not see the nodes arrive.
    found.iter_mut().for_each(|it| it.part = None);
    found
        .iter()
        .any(|it| it.outlook == Permanent)
        .then_some(found)
}
