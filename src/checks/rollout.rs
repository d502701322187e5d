//! The rolling drain that the options describe.

use std::collections::BTreeSet;

use crate::{
    findings::{Check, Outcome},
    knowledge::{
        Context,
        drain::Flags,
        nodes,
        rollout::{Roll, play},
    },
    model::names_of,
};

pub async fn run(context: Context<'_>) -> Outcome {
    let (settings, snapshot, mut outcome) =
        (context.settings, context.snapshot, Outcome::default());
    let Some(nodes) = outcome.require_nodes(snapshot).await else {
        return outcome;
    };
    let known = names_of(&nodes);
    let mut names = nodes::chosen(settings, &nodes, &mut outcome);
    if outcome.is_skipped {
        return outcome;
    }
    let missing = names
        .iter()
        .filter(|name| settings.drains(name) && !known.contains(*name));
    outcome.extend(missing.map(|name| nodes::missing(name)));
    let lacks_nodes = !outcome.findings.is_empty();
    // The drain check names them.
    if lacks_nodes && settings.checks.contains(&Check::Drain) {
        outcome.findings.clear();
        outcome.gaps.insert(nodes::some_missing());
    }
    let control_plane = nodes.iter().filter(|node| node.is_control_plane());
    let control_plane: BTreeSet<_> = control_plane.map(|it| it.metadata.name.as_str()).collect();
    names.retain(|name| settings.drains(name) || !control_plane.contains(name));
    let roll = Roll {
        nodes: names
            .into_iter()
            .map(|name| settings.drains(name).then_some(name))
            .collect(),
        serial: settings.serial.clone(),
        flags: Flags::of(settings),
        plan: None,
        waits: false,
    };
    outcome.absorb(play(context, &nodes, &[roll]).await);
    // Any serial would seem safe.
    outcome
        .rollout
        .take_if(|it| lacks_nodes && it.batches.is_empty());
    outcome.cost.retain(|_| outcome.rollout.is_some());
    // No part of it can be asked again by itself.
    outcome
        .findings
        .iter_mut()
        .for_each(|finding| finding.part = None);
    outcome
}
