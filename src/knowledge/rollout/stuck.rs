//! The nodes whose drains may never end.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Roll, reads::Survey};
use crate::{
    findings::{Cost, Finding},
    knowledge::drain,
    model::Outlook,
};

/// Those that are held before anything has moved: by a budget, by kubectl, or by a Pod that stays.
/// Each comes with whether that is certain.
pub fn at_the_start<'a>(
    survey: &'a Survey,
    held: &[Finding],
    roll: &Roll,
    now: Timestamp,
) -> Vec<(&'a str, bool)> {
    let mut stuck = vec![];
    let mut note = |node, finding: &Finding| {
        if finding.blocks() || finding.risk {
            stuck.push((
                node,
                finding.blocks() && finding.outlook == Outlook::Permanent,
            ));
        }
    };
    let held = BTreeMap::from_iter(held.iter().filter_map(|it| Some((it.object.as_ref()?, it))));
    for budget in survey.world.budgets.iter().filter(|_| roll.flags.evict) {
        let Some(finding) = held.get(&budget.object) else {
            continue;
        };
        let pods = budget.pods.iter().map(|it| &survey.pods[*it]);
        pods.filter(|it| roll.flags.removes(it) && survey.budgets.hold(it).is_some())
            .for_each(|it| note(it.node(), finding));
    }
    for pod in &survey.pods {
        drain::refused(pod, &roll.flags).inspect(|it| note(pod.node(), it));
    }
    let awaited = survey.terminating.iter().filter(|_| !roll.flags.skip_stuck);
    for pod in awaited.filter(|it| roll.flags.removes(it) && !drain::is_barely_overdue(it, now)) {
        drain::stuck_terminating(pod, now).inspect(|it| note(pod.node(), it));
    }
    stuck
}

pub fn mark<'a>(cost: &mut Cost, nodes: impl Iterator<Item = (&'a str, bool)>) {
    let mut stuck = BTreeMap::<_, bool>::new();
    nodes.for_each(|(node, is_certain)| *stuck.entry(node).or_default() |= is_certain);
    for batch in &mut cost.batches {
        let those = |is_certain| {
            let nodes = batch.nodes.iter();
            Vec::from_iter(
                nodes
                    .filter(|it| stuck.get(it.as_str()) == Some(&is_certain))
                    .cloned(),
            )
        };
        (batch.will_hang, batch.may_hang) = (those(true), those(false));
    }
}
