//! Plays the whole rolling drain through: whether it finishes, how many nodes may go at once, and
//! how long it takes. `reads`, `profile` and `replacements` ask the cluster; all else is pure.

mod choice;
mod costs;
mod findings;
#[cfg(test)]
mod fixtures;
mod forecast;
mod outages;
pub mod placing;
mod play;
mod profile;
mod proof;
mod reads;
mod replacements;
mod scheduler;
mod state;
mod survey;
mod templates;
#[cfg(test)]
mod tests;
mod timing;
mod world;

use std::rc::Rc;

use self::{
    findings::Story,
    forecast::{Order, forecast},
};
use super::{Context, drain::Flags};
use crate::{
    findings::{Check, Code, Outcome, Rollout},
    knowledge::admission,
    model::{
        Node, Object, Pod,
        serial::{self, Size},
    },
};

/// One rollout to be played.
pub struct Roll<'a> {
    /// In their order. None keeps a place in a batch, and is not drained.
    pub nodes: Vec<Option<&'a str>>,
    pub serial: Vec<Size>,
    pub flags: Flags,
    /// Its controller takes the nodes in an order of its own.
    pub plan: Option<Object>,
}

impl Roll<'_> {
    /// Whether it may drain several nodes at once.
    pub fn overlaps(&self) -> bool {
        let batches = serial::batches(&self.serial, &self.nodes);
        batches.iter().any(|it| it.len() > 1)
    }
}

/// Either the user's one rollout, or those of Plans. Of a Plan's, only hangs and outages are told.
pub async fn play(context: Context<'_>, nodes: &[Rc<Node>], rolls: &[Roll<'_>]) -> Outcome {
    let mut outcome = Outcome::default();
    let Some(survey) = reads::survey(context, nodes, rolls, &mut outcome).await else {
        return outcome;
    };
    let (mut to_play, mut orders) = (vec![], vec![]);
    for roll in rolls {
        let mut order = order(roll, nodes, &survey.pods);
        if order.is_fixed || roll.overlaps() {
            let snapshot = context.snapshot;
            order.apart = outages::foresee(snapshot, &survey, roll, &order, &mut outcome).await;
        }
        // No budget holds up a Plan that deletes its Pods.
        if order.is_fixed || roll.flags.evict {
            to_play.push(roll);
            orders.push(order);
        }
    }
    let (world, mut held) = (survey.world, survey.held);
    let deadline = context.servers[0].deadline.into_std();
    // On this thread it would hold up the other checks' requests, and they would seem slow.
    let played = tokio::task::spawn_blocking(move || {
        let forecasts = orders
            .iter()
            .map(|order| forecast(&world, order, orders.len(), deadline));
        let forecasts = forecasts.collect::<Result<Vec<_>, _>>().ok()?;
        Some((world, orders, forecasts))
    });
    let Ok(Some((world, orders, forecasts))) = played.await else {
        outcome.absorb(admission::server::out_of_time());
        return outcome;
    };
    let is_proven = forecasts
        .iter()
        .flat_map(|it| &it.risks)
        .any(|risk| risk.is_proven);
    let has_autoscaler = is_proven
        && reads::has_autoscaler(context.snapshot, nodes, &survey.pods, &mut outcome).await;
    for ((roll, order), forecast) in to_play.iter().zip(&orders).zip(&forecasts) {
        let story = Story {
            world: &world,
            order,
            forecast,
            replacements: &survey.replacements,
            plan: roll.plan.as_ref(),
            has_autoscaler,
        };
        outcome.extend(story.hangs());
        if roll.plan.is_some() {
            continue;
        }
        outcome.extend(story.costs());
        let relieved = story.relieved().collect();
        held.relieve(&relieved);
        let names = |batch: &Vec<usize>| {
            batch
                .iter()
                .map(|node| world.nodes[*node].name.clone())
                .collect()
        };
        let safe = if held.blocks() {
            0
        } else {
            story.largest_safe_serial()
        };
        let seconds = forecast.seconds;
        outcome.rollout = Some(Box::new(Rollout::new(
            forecast.batches.iter().map(names).collect(),
            safe,
            seconds.low,
            seconds.high,
            relieved,
        )));
        // The drain check says the same of those budgets, under its own codes.
        if !context.settings.checks.contains(&Check::Drain) {
            let findings = held.findings.iter().cloned().map(|it| match it.code {
                _ if it.blocks() => it.recoded(Code::RolloutDeadlock),
                // An uncordon mends it in time, so nothing is at risk.
                Code::PdbExhausted => it,
                _ => it.recoded(Code::RolloutAtRisk),
            });
            outcome.extend(findings);
        }
    }
    outcome
}

fn order(roll: &Roll, nodes: &[Rc<Node>], pods: &[Rc<Pod>]) -> Order {
    let ids = survey::node_ids(nodes);
    let places = roll.nodes.iter().map(|name| ids.get((*name)?).copied());
    let goes_first = |node: &Option<usize>| {
        roll.plan.is_none() && node.is_some_and(|it| nodes[it].is_control_plane())
    };
    let (control_plane, workers) = places.partition(goes_first);
    Order {
        control_plane,
        workers,
        serial: roll.serial.clone(),
        is_fixed: roll.plan.is_none(),
        apart: [].into(),
        removes: pods.iter().map(|pod| roll.flags.removes(pod)).collect(),
        grace_period: roll.flags.grace_period,
    }
}
