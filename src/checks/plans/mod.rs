//! The Plans of system-upgrade-controller, which upgrades K3s and RKE2.

mod controller;
mod doubts;
#[cfg(test)]
mod fixtures;
mod job;
mod plan;
mod prepare;
mod probes;
mod release;
mod rights;
mod rules;
mod selection;
mod stalls;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use futures_util::future::{join, join3};
use k8s_openapi::api::{batch::v1 as batch, core::v1 as core};
use serde::Deserialize;
use serde_json::Value;

use self::plan::{Controller, Job, JobPod, PLAN_LABEL, Plan};
use super::{
    Context,
    drain::{self, Drain},
    rollout::{self, Roll},
};
use crate::{
    admission::{Sender, job_pod},
    cluster::{Query, Snapshot, each},
    model::{
        SYSTEM,
        answer::Fact,
        matching::Attributes,
        objects::Node,
        request::{Target, Write},
        serial::Size,
        workload::Workload,
    },
    report::{Code, Outcome},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let plans = snapshot
        .list_if_served::<Plan>(
            &Target::new("upgrade.cattle.io/v1", "plans"),
            &Query::default(),
        )
        .await;
    let is_installed = !matches!(plans, Fact::Absent);
    let stored = match outcome.require(snapshot, "the Plans", plans) {
        None if is_installed => return outcome,
        stored => stored.unwrap_or_default(),
    };
    let plans = probes::apply(context.settings, &stored, &mut outcome);
    if plans.is_empty() && outcome.gaps.is_empty() {
        return Outcome::skipped(if is_installed {
            "the cluster has no Plan"
        } else {
            "the cluster has no CRD for upgrade.cattle.io/v1 Plans"
        });
    }
    // A Plan that is rejected keeps its old hash, so its nodes all look up to date.
    outcome.findings.extend(
        plans
            .iter()
            .filter_map(|plan| Some(stalls::rejected(plan)?.in_part(plan.part()))),
    );
    let Some(nodes) = outcome.require(snapshot, "the Nodes", snapshot.nodes().await) else {
        return outcome;
    };
    outcome.absorb(mistakes(&plans, &nodes));
    if !is_installed {
        outcome.gaps.insert("the Plans' Jobs were not tried: the cluster has no CRD for Plans, and so no controller".into());
        return outcome;
    }
    for plan in &plans {
        outcome.absorb(unattended(context, plan, &nodes).await);
    }
    let (outcomes, drains): (Vec<_>, Vec<_>) =
        each(plans.iter().map(|plan| of_plan(context, plan, &nodes)))
            .await
            .into_iter()
            .unzip();
    let rolls = plans
        .iter()
        .zip(&drains)
        .filter_map(|(plan, drain)| roll(plan, drain.as_ref()?));
    // A waiting round has only parts of the drains to ask about.
    let rolls: Vec<_> = rolls.filter(|_| context.parts.is_none()).collect();
    let drains: Vec<_> = drains.into_iter().flatten().collect();
    let (played, rehearsed) = join(
        rollout::play(context, &nodes, &rolls),
        drain::rehearse(context, &drains),
    )
    .await;
    [outcome, rehearsed, played]
        .into_iter()
        .chain(outcomes)
        .collect()
}

/// None if no budget can hold it up.
fn roll<'a>(plan: &Plan, drain: &Drain<'a>) -> Option<Roll<'a>> {
    (drain.flags.evict && plan.spec.concurrency > 0).then(|| Roll {
        nodes: drain.nodes.iter().flatten().copied().map(Some).collect(),
        serial: vec![Size::Count(plan.spec.concurrency)],
        flags: drain.flags.clone(),
        plan: Some(plan.object()),
    })
}

/// What is wrong with the Plans as they are written.
fn mistakes(plans: &[Plan], nodes: &[Rc<Node>]) -> Outcome {
    let of_one = |(index, plan): (usize, &Plan)| {
        let later = plans[index + 1..].iter();
        let mut outcome: Outcome = later
            .filter_map(|other| selection::overlap(plan, other, nodes))
            .chain(selection::selects_nothing(plan, plans, nodes))
            .chain(prepare::waits_in_vain(plan, plans, nodes))
            .chain(release::wrong_steps(plan, nodes))
            .collect();
        if !outcome.blocks() {
            outcome
                .findings
                .extend(doubts::about_the_version(plan, plans, nodes));
        }
        if release::upgrades_kubernetes(plan)
            && release::installed_by(plan).is_none()
            && plan.has_work(nodes)
        {
            outcome.gaps.insert(format!("the version that {} installs is not known: its channel is not resolved, or its image's tag is no release", plan.object()));
        }
        outcome.in_part(&plan.part())
    };
    plans.iter().enumerate().map(of_one).collect()
}

/// All Deployments are listed only if the controller is not ready in its usual place.
async fn unattended(context: Context<'_>, plan: &Plan, nodes: &[Rc<Node>]) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let usual = usual_deployment(snapshot, &plan.metadata.namespace, &mut outcome).await;
    if Workload::deserialize(&usual).is_ok_and(|it| controller::serves(&it, plan)) {
        return outcome;
    }
    let all = snapshot
        .list::<Workload>(&Target::new("apps/v1", "deployments"), &Query::default())
        .await;
    let all = outcome.require(snapshot, "the Deployments", all);
    let down = all.and_then(|all| controller::down(plan, &all, snapshot.now()));
    outcome.findings.extend(down);
    if !plan.has_work(nodes) {
        outcome.demote("the Plan has no node left to upgrade", |it| {
            it.code == Code::PlanControllerDown
        });
    }
    if plan.is_probe {
        probes::allow_for_companions(context.settings, &mut outcome);
    }
    outcome.in_part(&plan.part())
}

/// All but its drain, which is left to be rehearsed with the others.
async fn of_plan<'a>(
    context: Context<'_>,
    plan: &Plan,
    nodes: &'a [Rc<Node>],
) -> (Outcome, Option<Drain<'a>>) {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let pending: Vec<_> = nodes
        .iter()
        .map(Rc::as_ref)
        .filter(|node| plan.has_yet_to_upgrade(node))
        .collect();
    let Some(first) = pending.first() else {
        let note = if nodes.iter().any(|node| plan.selects(node)) {
            "has no node left to upgrade"
        } else {
            "selects no node"
        };
        return (Outcome::noting(format!("{} {note}", plan.object())), None);
    };
    let controller = controller(snapshot, &plan.metadata.namespace, &mut outcome).await;
    let job = job::write(plan, first, &controller);
    if context.wants(&plan.part()) {
        outcome
            .findings
            .extend(stalls::selects_none_at_a_time(plan));
        outcome
            .findings
            .extend(rules::taints_not_tolerated(plan, &pending, snapshot.now()));
        let (admission, permission, progress) = join3(
            context.on_each_server(async |sender| admission(sender, &job).await),
            permission(context.first_sender(), plan),
            progress(snapshot, plan, &controller, &pending),
        )
        .await;
        outcome.absorb([admission, permission, progress].into_iter().collect());
        if plan.is_probe {
            probes::allow_for_companions(context.settings, &mut outcome);
        }
    }
    let drain = plan.spec.drain.as_ref().map(|drain| {
        let (flags, finding) = rules::drain_flags(plan, drain, &controller);
        outcome.findings.extend(finding);
        let later_writes = [
            &job,
            &job_pod::of(&job, &job.body),
            &drain::eviction(SYSTEM, ""),
        ];
        Drain {
            nodes: Some(
                pending
                    .iter()
                    .map(|node| node.metadata.name.as_str())
                    .collect(),
            ),
            flags,
            later_writes: later_writes.map(Attributes::from).into(),
        }
    });
    (outcome.in_part(&plan.part()), drain)
}

/// As its own manifests install it, beside its Plans.
async fn controller(snapshot: &Snapshot<'_>, namespace: &str, outcome: &mut Outcome) -> Controller {
    let config = Target::of::<core::ConfigMap>()
        .within(namespace)
        .named("default-controller-env");
    let (config, deployment) = join(
        snapshot.get::<core::ConfigMap>(&config),
        usual_deployment(snapshot, namespace, outcome),
    )
    .await;
    let config = outcome.require(snapshot, "the controller's ConfigMap", config);
    Controller {
        environment: config.and_then(|config| config.data).unwrap_or_default(),
        service_account: deployment["spec"]["template"]["spec"]["serviceAccountName"]
            .as_str()
            .map(str::to_owned),
    }
}

/// Null where there is none.
async fn usual_deployment(
    snapshot: &Snapshot<'_>,
    namespace: &str,
    outcome: &mut Outcome,
) -> Value {
    let target = Target::new("apps/v1", "deployments")
        .within(namespace)
        .named(controller::NAME);
    let deployment = snapshot.get(&target).await;
    outcome
        .require(snapshot, "the controller's Deployment", deployment)
        .unwrap_or_default()
}

async fn admission(sender: Sender<'_>, job: &Write) -> Outcome {
    let tried = sender.job_and_pod(job, None).await;
    let is_forbidden = tried
        .outcome
        .findings
        .iter()
        .any(|finding| finding.code == Code::RbacDenied);
    if tried.job.is_none() && is_forbidden && job.user.is_none() {
        return Outcome::incomplete(format!(
            "{} was not tried: the caller may not create Jobs there",
            job.label
        ));
    }
    tried.outcome
}

async fn permission(sender: Sender<'_>, plan: &Plan) -> Outcome {
    if sender.server.is_read_only {
        return Outcome::untried("the rights of the Plans' ServiceAccounts were");
    }
    let reviews = rights::needed(plan)
        .into_iter()
        .map(async |(verb, group, path)| {
            let attempt = sender.send(&rights::review(plan, verb, group, path)).await;
            (
                format!("{verb} {path}"),
                Fact::from(attempt.map_err(|refused| refused.failure)),
            )
        });
    let (mut outcome, mut denied) = (Outcome::default(), Vec::new());
    for (action, review) in each(reviews).await {
        let review = outcome.require(
            sender.snapshot,
            "what a Plan's ServiceAccount may do",
            review,
        );
        denied.extend(
            review
                .filter(|review| review.object["status"]["allowed"] == false)
                .map(|_| action),
        );
    }
    if !denied.is_empty() {
        outcome.findings.push(rights::may_not_drain(plan, &denied));
    }
    outcome
}

async fn progress(
    snapshot: &Snapshot<'_>,
    plan: &Plan,
    controller: &Controller,
    pending: &[&Node],
) -> Outcome {
    let mut outcome = Outcome::default();
    let applying: Vec<_> = pending
        .iter()
        .filter(|node| plan.is_applying(node))
        .collect();
    if applying.is_empty() {
        return outcome;
    }
    // Those of all Plans, which then share these lists.
    let (namespace, query) = (&plan.metadata.namespace, Query::labelled(PLAN_LABEL));
    let (jobs, pods) = (
        Target::of::<batch::Job>().within(namespace),
        Target::of::<core::Pod>().within(namespace),
    );
    let (jobs, pods) = join(
        snapshot.list::<Job>(&jobs, &query),
        snapshot.list::<JobPod>(&pods, &query),
    )
    .await;
    let jobs = outcome.require(snapshot, "the Plans' Jobs", jobs);
    let Some((jobs, pods)) = jobs.zip(outcome.require(snapshot, "the Plans' Pods", pods)) else {
        return outcome;
    };
    for node in applying {
        let job = jobs
            .iter()
            .find(|job| plan.is_current(&job.metadata.labels, node));
        let pods: Vec<_> = pods
            .iter()
            .filter(|pod| plan.is_current(&pod.metadata.labels, node))
            .collect();
        outcome.findings.extend(stalls::stalled(
            plan,
            controller,
            node,
            job,
            &pods,
            snapshot.now(),
        ));
    }
    outcome
}
