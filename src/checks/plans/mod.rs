//! The Plans of system-upgrade-controller, which upgrades K3s and RKE2.

mod cost;
mod doubts;
mod environment;
mod job;
mod placement;
mod probes;
mod rights;
mod selection;

use std::{fs, rc::Rc};

use futures_util::future::{join, join_all, join4};
use k8s_openapi::api::core::v1 as core;

use self::placement::Candidate;
use crate::{
    cluster::{Query, Snapshot, each},
    findings::{Code, Grounds::Harmless, Outcome},
    knowledge::{
        Context,
        admission::{Sender, job_pod},
        drain::{self, Drain},
        plans::{
            self, Turn,
            controller::{self, Controller},
            deployments,
            plan::{self, Plan},
            prepare, release, rules, stalls, validation,
        },
        rollout::{self, Roll, placing::Neighbours},
        writes::eviction,
    },
    model::{Attributes, Fact, Known, Node, SYSTEM, Target, User, serial::Size},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let plans = plans::all(snapshot, &Query::default()).await;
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
    for plan in &plans {
        let mut of_plan = Outcome::from_iter(stalls::rejected(plan));
        of_plan.absorb(unvalidated(context, plan).await);
        outcome.absorb(of_plan.in_part(&plan.part()));
    }
    let Some(nodes) = outcome.require_nodes(snapshot).await else {
        return outcome;
    };
    outcome.absorb(mistakes(&plans, &nodes));
    if !is_installed {
        outcome.gap(
            "the Plans' Jobs were not tried",
            "the cluster has no CRD for Plans, and so no controller",
        );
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
    let played = cost::of_the_upgrade(context.settings, &plans, &nodes, played);
    [outcome, rehearsed, played]
        .into_iter()
        .chain(outcomes)
        .collect()
}

/// None if it never starts.
fn roll<'a>(plan: &Plan, drain: &Drain<'a>) -> Option<Roll<'a>> {
    (plan.spec.concurrency > 0).then(|| Roll {
        nodes: drain.nodes.iter().flatten().copied().map(Some).collect(),
        serial: vec![Size::Count(plan.spec.concurrency)],
        flags: drain.flags.clone(),
        plan: Some(plan.object()),
        waits: prepare::awaited(plan).is_some(),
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
            .chain(validation::dead_ends(plan).filter(|_| plan.has_work(nodes)))
            .collect();
        if !outcome.blocks() {
            outcome.extend(doubts::about_the_version(plan, plans, nodes));
        }
        if release::upgrades_kubernetes(plan)
            && release::installed_by(plan).is_none()
            && plan.has_work(nodes)
            && !(plan.spec.version.is_empty() && plan.spec.channel.is_empty())
        {
            outcome.gap(
                format!("the version that {} installs is not known", plan.object()),
                "its channel is not resolved, or its image's tag is no release",
            );
        }
        outcome.in_part(&plan.part())
    };
    plans.iter().enumerate().map(of_one).collect()
}

/// The part of the controller's validation that needs more than the Plan. Its own verdict, where
/// it has given one, spares those reads.
async fn unvalidated(context: Context<'_>, plan: &Plan) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    if plan.status.conditions.get("Validated").is_some() {
        return outcome;
    }
    let hashed = plan.spec.secrets.iter().filter(|it| !it.ignore_updates);
    for name in hashed.map(|it| &it.name) {
        if probes::comes_with(context.settings, "Secret", name) {
            continue;
        }
        let target = Target::of::<core::Secret>().within(&plan.metadata.namespace);
        let secret = snapshot.metadata(&target.named(name)).await;
        if let Fact::Absent = secret {
            outcome.absorb(validation::secret_missing(plan, name));
        }
        outcome.require(snapshot, "the metadata of a Plan's Secret", secret);
    }
    if validation::time_zone(plan).is_some() {
        match fs::read_to_string(validation::TIME_ZONES) {
            Ok(list) => outcome.extend(validation::unknown_time_zone(plan, &list)),
            Err(_) => outcome.absorb(Outcome::unjudged(
                format!("the time zone of {} was not checked", plan.object()),
                "this machine lacks the package tzdata",
            )),
        }
    }
    outcome
}

async fn unattended(context: Context<'_>, plan: &Plan, nodes: &[Rc<Node>]) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    if let (all, true) = deployments::candidates(plan, snapshot, &mut outcome).await {
        outcome.extend(deployments::down(plan, &all, snapshot.now()));
    }
    if !plan.has_work(nodes) {
        outcome.demote(Harmless, "the Plan has no node left to upgrade", |it| {
            it.code == Code::PlanControllerDown
        });
    }
    probes::allow_for_companions(context.settings, plan, &mut outcome);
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
    let (deployments, _) = deployments::candidates(plan, snapshot, &mut outcome).await;
    let controller = Controller::of(plan, &deployments, snapshot, &mut outcome).await;
    let flags = (plan.spec.drain.as_ref()).map(|it| rules::drain_flags(plan, it, &controller));
    if context.wants(&plan.part()) {
        let faults = [
            stalls::selects_none_at_a_time(plan),
            rules::no_time_for_the_job(plan, &controller),
            rules::misnamed_nodes(plan, &pending),
            rules::no_kubectl_for_windows(plan, &pending, &controller),
        ];
        outcome.extend(faults.into_iter().flatten());
        outcome.absorb(environment::missing(context, plan).await);
        // A Windows node gets another kind of Job.
        let kinds: (Vec<_>, Vec<_>) = pending.iter().partition(|node| node.is_windows());
        let (windows, linux, permission, progress) = join4(
            of_job(context, plan, &controller, &kinds.0, nodes),
            of_job(context, plan, &controller, &kinds.1, nodes),
            permission(context.first_sender(), plan),
            progress(snapshot, plan, &controller, nodes),
        )
        .await;
        outcome.extend([windows, linux, permission, progress]);
        let pods = outcome.require(snapshot, "the Pods", snapshot.scheduled_pods().await);
        let has_pods = pods.iter().flatten().any(|pod| {
            flags.as_ref().is_some_and(|it| it.removes(pod))
                && pending.iter().any(|node| node.name() == pod.node())
        });
        outcome.extend(rules::wrong_timeout(plan, &controller, has_pods));
        probes::allow_for_companions(context.settings, plan, &mut outcome);
    }
    let drain = flags.map(|flags| {
        let job = job::write(plan, first, &controller);
        let later_writes = vec![
            // The controller makes it, even where we do not know as whom.
            Attributes::from(&job).run_by(&Known::default()),
            (&job_pod::of(&job, &job.body)).into(),
            (&eviction(SYSTEM, "")).into(),
        ];
        Drain {
            is_played: true,
            nodes: Some(pending.iter().map(|node| node.name()).collect()),
            flags,
            later_writes,
            user: Some(User::service_account(
                &plan.metadata.namespace,
                plan.service_account(),
            )),
        }
    });
    (outcome.in_part(&plan.part()), drain)
}

/// Whether the Job for the first of the `alike` nodes is admitted, and each of them takes its Pod.
async fn of_job(
    context: Context<'_>,
    plan: &Plan,
    controller: &Controller,
    alike: &[&Node],
    nodes: &[Rc<Node>],
) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let Some(first) = alike.first() else {
        return outcome;
    };
    let (job, mut admitted) = (job::write(plan, first, controller), None);
    for tried in join_all(context.senders().map(|it| it.job_and_pod(&job, None))).await {
        let is_forbidden = (tried.outcome.findings.iter()).any(|it| it.code == Code::RbacDenied);
        outcome.absorb(
            match tried.job.is_none() && is_forbidden && job.user.is_none() {
                true => Outcome::unjudged(
                    format!("{} was not tried", job.label),
                    "the caller may not create Jobs there",
                ),
                false => tried.outcome,
            },
        );
        admitted = admitted.or(tried.pod);
    }
    outcome.extend(admitted.iter().flat_map(|it| rights::tokenless(plan, it)));
    let pod = admitted.unwrap_or_else(|| job_pod::of(&job, &job.body).body);
    let Some(candidate) = Candidate::new(plan, pod) else {
        let note = format!(
            "the place of the Pod of {}: the default scheduler does not choose it",
            plan.object()
        );
        outcome.note(note);
        return outcome;
    };
    // Without them, the nodes' own taints and labels still tell.
    let neighbours = Neighbours::of(&candidate.pod, snapshot, &mut outcome).await;
    let neighbours = neighbours.unwrap_or_default();
    outcome.extend(candidate.findings(plan, alike, nodes, neighbours, snapshot.now()));
    outcome
}

async fn permission(sender: Sender<'_>, plan: &Plan) -> Outcome {
    if sender.server.is_read_only {
        return Outcome::untried("the rights of the Plans' ServiceAccounts were");
    }
    let reviews = rights::needed(plan).into_iter().map(async |right| {
        let attempt = sender.send(&rights::review(plan, right)).await;
        (right, attempt.map_err(|refused| refused.failure))
    });
    let (mut outcome, mut denied) = (Outcome::default(), Vec::new());
    for (right, review) in each(reviews).await {
        let what = "what a Plan's ServiceAccount may do";
        let review = outcome.require(sender.snapshot, what, review.into());
        if review.is_some_and(|it| it.object["status"]["allowed"] == false) {
            denied.push(right);
        }
    }
    outcome.extend(rights::lacking(plan, &denied));
    outcome
}

async fn progress(
    snapshot: &Snapshot<'_>,
    plan: &Plan,
    controller: &Controller,
    nodes: &[Rc<Node>],
) -> Outcome {
    let mut outcome = Outcome::default();
    for Turn { node, job, pods } in Turn::all(snapshot, plan, nodes, &mut outcome).await {
        let (job, pods) = (job.as_ref(), Vec::from_iter(&pods));
        outcome.extend(stalls::stalled(
            plan,
            controller,
            &node,
            job,
            &pods,
            snapshot.now(),
        ));
    }
    outcome
}
