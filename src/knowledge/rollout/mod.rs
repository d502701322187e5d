//! Plays the whole rolling drain through: whether it finishes, how many nodes may go at once, and
//! what it costs. `reads`, `profile` and `replacements` ask the cluster; all else is pure.

mod aftermath;
mod choice;
mod cost;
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
mod stuck;
mod survey;
mod templates;
#[cfg(test)]
mod tests;
mod timing;
mod world;

use std::{rc::Rc, time::Instant};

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
    /// It is a Plan's that waits for another Plan.
    pub waits: bool,
}

impl Roll<'_> {
    /// Whether it may drain several nodes at once.
    fn overlaps(&self) -> bool {
        let batches = serial::batches(&self.serial, &self.nodes);
        batches.iter().any(|it| it.len() > 1)
    }
}

/// Either the user's one rollout, or those of Plans. Of a Plan's, only hangs, outages and the cost
/// are told. The cost comes with the `rollout` check, which has read all that it takes.
pub async fn play(context: Context<'_>, nodes: &[Rc<Node>], rolls: &[Roll<'_>]) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let mut rolls = Vec::from_iter(rolls);
    rolls.sort_by_key(|it| it.waits);
    let is_costed = context.settings.checks.contains(&Check::Rollout) && !rolls.is_empty();
    let costed = if is_costed { &rolls[..] } else { &[] };
    let mut judged = rolls.clone();
    judged.retain(|it| it.flags.evict || it.overlaps());
    let is_judged = reads::may_go_wrong(snapshot, &judged).await;
    // A cost that cannot be told leaves no gap in the verdict.
    let unheeded = &mut Outcome::default();
    let survey = match is_judged {
        true => reads::survey(context, nodes, [&judged, costed], &mut outcome).await,
        false if is_costed => reads::survey(context, nodes, [&[], costed], unheeded).await,
        false => None,
    };
    let Some(mut survey) = survey else {
        if is_costed && !is_judged {
            let causes = unheeded.findings.iter().map(|it| it.message.clone());
            let why = unheeded
                .gaps
                .iter()
                .map(ToString::to_string)
                .chain(causes)
                .next();
            outcome
                .notes
                .extend(why.map(|it| format!("what it will cost: {it}")));
        }
        return outcome;
    };
    let mut orders = vec![];
    for roll in &rolls {
        let mut order = order(roll, nodes, &survey.pods);
        if order.is_fixed || roll.overlaps() {
            order.apart = outages::foresee(snapshot, &survey, roll, &order, &mut outcome).await;
        }
        orders.push(order);
    }
    let world = std::mem::take(&mut survey.world);
    let deadline = context.servers[0].deadline.into_std();
    // On this thread it would hold up the other checks' requests, and they would seem slow.
    let played = tokio::task::spawn_blocking(move || {
        // No budget holds up a Plan that deletes its Pods.
        let may_hang = |order: &&Order| is_judged && order.evicts;
        let rivals = orders.iter().filter(may_hang).count();
        let forecasts = orders.iter().map(|order| {
            let order = Some(order).filter(may_hang);
            order
                .map(|it| forecast(&world, it, rivals, deadline))
                .transpose()
        });
        let forecasts = forecasts.collect::<Result<Vec<_>, _>>().ok()?;
        let costs = is_costed.then(|| costs_in_time(&world, &orders, deadline));
        Some((world, orders, forecasts, costs.unwrap_or_default()))
    });
    let Ok(Some((world, orders, forecasts, mut costs))) = played.await else {
        outcome.extend(is_judged.then(admission::server::out_of_time));
        return outcome;
    };
    survey.world = world;
    let mut risks = forecasts.iter().flatten().flat_map(|it| &it.risks);
    let has_autoscaler = risks.any(|risk| risk.is_proven)
        && reads::has_autoscaler(snapshot, nodes, &survey.pods, &mut outcome).await;
    let mut held = std::mem::take(&mut survey.held);
    for (number, roll) in rolls.iter().enumerate() {
        let story = forecasts[number].as_ref().map(|forecast| Story {
            world: &survey.world,
            order: &orders[number],
            forecast,
            replacements: &survey.replacements,
            plan: roll.plan.as_ref(),
            has_autoscaler,
        });
        outcome.extend(story.iter().flat_map(Story::hangs));
        if let Some(story) = story.as_ref().filter(|_| roll.plan.is_none()) {
            outcome.absorb(of_the_options(context, story, &mut held));
        }
        if let Some(cost) = costs.cost.get_mut(number) {
            cost.plan = roll.plan.clone();
            let at_the_start = stuck::at_the_start(&survey, &held.findings, roll, snapshot.now());
            let later = story.iter().flat_map(Story::stuck_nodes);
            stuck::mark(cost, at_the_start.into_iter().chain(later));
        }
    }
    outcome.absorb(costs);
    outcome
}

/// The verdict must not wait for them until its own time is up, so they get half of what is left.
fn costs_in_time(world: &world::World, orders: &[Order], deadline: Instant) -> Outcome {
    let halfway = deadline - deadline.saturating_duration_since(Instant::now()) / 2;
    match cost::of(world, orders, halfway) {
        Ok(cost) => Outcome {
            cost,
            ..Outcome::default()
        },
        Err(_) => Outcome::noting(
            "what it will cost: too little time was left to work it out, so raise timeout",
        ),
    }
}

/// What is told only of the user's own rollout. `held` is about the budgets that hold a Pod now.
fn of_the_options(context: Context<'_>, story: &Story, held: &mut Outcome) -> Outcome {
    let (world, forecast) = (story.world, story.forecast);
    let mut outcome = Outcome::from_iter(story.aftermath());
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
    outcome.rollout = Some(Box::new(Rollout::new(
        forecast.batches.iter().map(names).collect(),
        safe,
        forecast.seconds.low,
        forecast.seconds.high,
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
        evicts: roll.flags.evict,
        waits: roll.waits,
    }
}
