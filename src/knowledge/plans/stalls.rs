//! Plans that are already not moving.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    controller::Controller,
    plan::{Job, JobPod, Plan},
    taints, validation,
};
use crate::{
    findings::{Code, Finding},
    model::{
        Node, Object,
        Outlook::{self, Permanent, Unknown},
        age, scheduling,
    },
    text::{excerpt, quote, span},
};

/// For a Job that is missing, or has no Pod at work. It is the controller's own default deadline.
const STALLED_AFTER: Duration = Duration::from_mins(10);
/// For one that is at work, and has no deadline.
const ENDLESS_AFTER: Duration = Duration::from_hours(2);
/// A restart of K3s may cost a Job one Pod or two.
const STALLED_AFTER_FAILURES: u32 = 3;

/// The controller makes no Job for a Plan that it could not validate or resolve.
pub fn rejected(plan: &Plan) -> Vec<Finding> {
    match validation::faults(plan) {
        faults if faults.is_empty() => Vec::from_iter(rejected_by_status(plan)),
        faults => faults,
    }
}

fn rejected_by_status(plan: &Plan) -> Option<Finding> {
    let mut kinds = ["Validated", "LatestResolved"].into_iter();
    let condition = kinds.find_map(|kind| plan.status.conditions.when(kind, "False"))?;
    let cause = excerpt(&condition.message);
    let message = format!("{} cannot start: {cause}.", plan.object());
    let finding = Finding::blocker(Code::PlanStalled, Unknown, message)
        .seen(format!("Its condition {} is False.", condition.kind))
        .remedy("Correct the Plan.");
    Some(finding.culprit(plan.object(), "edit"))
}

/// For a Plan with nodes left. With no `concurrency` the controller picks none, and calls it done.
pub fn selects_none_at_a_time(plan: &Plan) -> Option<Finding> {
    let is_complete = plan.status.conditions.when("Complete", "True").is_some();
    if plan.spec.concurrency > 0 || !(is_complete || plan.is_probe) {
        return None;
    }
    let object = plan.object();
    let message = format!("{object} upgrades no node, because it has no concurrency.");
    let finding = Finding::blocker(Code::PlanStalled, Permanent, message)
    .seen(
        "The controller calls such a Plan complete, yet it selects nodes that are not up to date.",
    )
    .remedy("Set its spec.concurrency to 1 or more.");
    Some(finding.culprit(plan.object(), "edit"))
}

/// For a node that the Plan is being applied to, with its Job for that node and that Job's Pods.
pub fn stalled(
    plan: &Plan,
    controller: &Controller,
    node: &Node,
    job: Option<&Job>,
    pods: &[&JobPod],
    now: Timestamp,
) -> Option<Finding> {
    let (outlook, cause) = match job {
        Some(job) if job.status.conditions.when("Complete", "True").is_some() => return None,
        Some(job) => job_trouble(plan, node, job, pods)
            .or_else(|| overdue(plan, controller, job, pods, now))?,
        None => no_job(plan, now)?,
    };
    Some(on_node(plan, node, job, outlook, &cause))
}

pub fn on_node(
    plan: &Plan,
    node: &Node,
    job: Option<&Job>,
    outlook: Outlook,
    cause: &str,
) -> Finding {
    let name = &node.metadata.name;
    let message = format!("{} is stalled on node {name}: {cause}.", plan.object());
    let mut finding = Finding::blocker(Code::PlanStalled, outlook, message)
        .seen(format!("Its status.applying lists {name}."))
        .remedy(
            "Remove the cause and delete the Job, which the controller then makes \
         anew; or give up on this node with the label, and uncordon it.",
        )
        .about(plan.object())
        .concerning(name)
        .affecting([format!("node {name}")]);
    if let Some(job) = job {
        let job = Object::within("Job", &plan.metadata.namespace, &job.metadata.name);
        let logs = format!(
            "kubectl -n {} logs --all-containers {}",
            quote(&plan.metadata.namespace),
            quote(&format!("job/{}", job.name))
        );
        finding = finding.command(logs).command(job.kubectl("delete"));
    }
    let uncordon = format!("kubectl uncordon {}", quote(name));
    finding.command(plan.leave_out(node)).command(uncordon)
}

fn no_job(plan: &Plan, now: Timestamp) -> Option<(Outlook, String)> {
    let complete = plan.status.conditions.get("Complete")?;
    if complete.reason == "JobFailed" {
        return Some((Unknown, excerpt(&complete.message)));
    }
    let idle = age(now, complete.last_update_time.as_ref()?.parse().ok()?);
    let cause = format!(
        "it has no Job after {}, so the controller is down or its Job is refused",
        span(idle)
    );
    (idle > STALLED_AFTER).then_some((Unknown, cause))
}

fn job_trouble(plan: &Plan, node: &Node, job: &Job, pods: &[&JobPod]) -> Option<(Outlook, String)> {
    let status = &job.status;
    let place = place(pods);
    if let Some(failed) = status.conditions.when("Failed", "True") {
        let (reason, words) = (&failed.reason, excerpt(&failed.message));
        let cause = format!("its Job failed with {reason} ({words}){place}");
        return Some((Permanent, cause));
    }
    let has_started = pods.iter().any(|pod| pod.status.is_scheduled());
    if let Some(taint) = scheduling::untolerated(node, &plan.tolerations())
        .into_iter()
        .find(|taint| !has_started && taints::is_lasting(taint))
    {
        let cause = format!("its Pod does not tolerate {}", scheduling::show(taint));
        return Some((Permanent, cause));
    }
    let cause = format!("{} of its Pods have failed{place}", status.failed);
    (status.failed >= STALLED_AFTER_FAILURES).then_some((Unknown, cause))
}

/// A Job that is at work has until its deadline.
fn overdue(
    plan: &Plan,
    controller: &Controller,
    job: &Job,
    pods: &[&JobPod],
    now: Timestamp,
) -> Option<(Outlook, String)> {
    let running = age(now, job.status.start_time?);
    let is_at_work = match pods {
        [] => job.status.active > 0,
        _ => pods.iter().any(|pod| is_at_work(pod)),
    };
    let own = job.spec.active_deadline_seconds.map(Duration::from_secs);
    let deadline = own
        .or(plan.job_deadline(controller))
        .unwrap_or(ENDLESS_AFTER);
    let place = match pods {
        [] => ", and has no Pod".to_owned(),
        _ => place(pods),
    };
    let allowed = if is_at_work { deadline } else { STALLED_AFTER };
    let cause = format!("its Job has run for {}{place}", span(running));
    (running > allowed).then_some((Unknown, cause))
}

pub fn is_at_work(JobPod { status, .. }: &JobPod) -> bool {
    let is_stuck = |step: &Value| {
        let reason = step["state"]["waiting"]["reason"].as_str();
        reason.is_some_and(|reason| !["PodInitializing", "ContainerCreating"].contains(&reason))
    };
    status.phase != "Failed"
        && status.conditions.when("PodScheduled", "False").is_none()
        && !status.steps().any(is_stuck)
}

fn place(pods: &[&JobPod]) -> String {
    let place = pods.iter().find_map(|pod| stuck_at(pod));
    place
        .map(|place| format!(", and {place}"))
        .unwrap_or_default()
}

pub fn stuck_at(pod: &JobPod) -> Option<String> {
    let status = &pod.status;
    if let Some(unscheduled) = status.conditions.when("PodScheduled", "False") {
        return Some(format!(
            "its Pod cannot be scheduled: {}",
            excerpt(&unscheduled.message)
        ));
    }
    let step = status
        .steps()
        .find(|step| step["state"]["terminated"]["exitCode"] != 0)?;
    let (name, state) = (step["name"].as_str()?, &step["state"]);
    Some(match state["waiting"]["reason"].as_str() {
        Some(reason) => format!("its {name} step waits in {reason}"),
        None if state["terminated"].is_object() => format!("its {name} step failed"),
        None => format!("its {name} step is still running"),
    })
}
