//! Why a system-upgrade-controller Plan would not finish, or already does not.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use kube::core::{Expression, Selector};
use serde_json::json;

use super::drain::Rules;
use crate::{
    model::{
        matching::Attributes,
        objects::{Node, age},
        plan::{CONTROLLER_LABEL, Controller, Drain, Job, JobPod, Plan, Timeout},
        scheduling,
    },
    report::{
        Code, Finding, Object, Outlook,
        Outlook::{Permanent, Transient, Unknown},
        text::{excerpt, quote, some_of, span},
    },
};

/// The controller's own default deadline for upgrading one node.
const STALLED_AFTER: Duration = Duration::from_secs(600);
/// A restart of K3s may cost a Job one Pod or two.
const STALLED_AFTER_FAILURES: u32 = 3;

/// The taints that keep the Plan's Pod off `node`. Admission makes every Pod tolerate two more.
pub fn taints_in_the_way<'a>(plan: &Plan, node: &'a Node) -> Vec<&'a Taint> {
    let by_default = |taint: &Taint| {
        taint.effect == "NoExecute"
            && [
                "node.kubernetes.io/not-ready",
                "node.kubernetes.io/unreachable",
            ]
            .contains(&taint.key.as_str())
    };
    scheduling::untolerated(node, &plan.tolerations())
        .into_iter()
        .filter(|taint| !by_default(taint))
        .collect()
}

pub fn taints_not_tolerated(plan: &Plan, nodes: &[&Node]) -> Option<Finding> {
    let barred: Vec<_> = nodes
        .iter()
        .map(|node| (node, taints_in_the_way(plan, node)))
        .filter(|(_, taints)| !taints.is_empty())
        .collect();
    let mut taints: Vec<_> = barred
        .iter()
        .flat_map(|(_, taints)| taints.iter().copied())
        .collect();
    taints.sort_by_key(|taint| (&taint.key, &taint.effect));
    taints.dedup_by_key(|taint| (taint.key.clone(), taint.effect.clone()));
    let names = some_of(barred.iter().map(|(node, _)| &node.metadata.name), 5);
    let shown = some_of(taints.iter().map(|taint| scheduling::show(taint)), 5);
    let lasting: Vec<_> = taints
        .iter()
        .filter(|taint| !scheduling::is_temporary(taint))
        .collect();
    let outlook = if lasting.is_empty() {
        Transient
    } else {
        Permanent
    };
    let message = format!(
        "The Pod of {} cannot run on {names}: it does not tolerate {shown}.",
        plan.object()
    );
    let finding = Finding::blocker(Code::PlanTaintNotTolerated, outlook, message)
        .seen("Its Pod tolerates the cordon and the Plan's spec.tolerations, and nothing else.")
        .about(plan.object())
        .affecting(
            barred
                .iter()
                .map(|(node, _)| format!("node {}", node.metadata.name)),
        );
    let (first, _) = barred.first()?;
    if lasting.is_empty() {
        return Some(
            finding
                .remedy("If it lasts, repair the node.")
                .command(Object::global("Node", &first.metadata.name).kubectl("describe")),
        );
    }
    let pasted = |taint: &&&Taint| {
        format!(
            "- {}",
            json!({"key": taint.key, "operator": "Exists", "effect": taint.effect})
        )
    };
    let finding = finding
        .remedy("Add the tolerations below to the Plan's spec.tolerations.")
        .command(plan.object().kubectl("edit"));
    Some(lasting.iter().map(pasted).fold(finding, Finding::command))
}

/// The drain as the controller runs it, and what is wrong with its time limits.
pub fn drain_rules(
    plan: &Plan,
    drain: &Drain,
    controller: &Controller,
    later_writes: Vec<Attributes>,
) -> (Rules, Option<Finding>) {
    let mut selector = drain
        .pod_selector
        .clone()
        .and_then(|selector| Selector::try_from(selector).ok())
        .unwrap_or_default();
    selector.extend([Expression::DoesNotExist(CONTROLLER_LABEL.into())]);
    let deadline = plan.job_deadline(controller);
    let timeout = drain_timeout(plan, drain);
    let own = timeout.as_ref().ok().copied().flatten();
    let rules = Rules {
        later_writes,
        selector,
        timeout: own.into_iter().chain(deadline).min(),
        grace_period: drain
            .grace_period
            .and_then(|seconds| seconds.try_into().ok())
            .map(Duration::from_secs),
        evict: !drain.disable_eviction,
        force: drain.force,
        ignore_daemon_sets: drain.ignore_daemon_sets != Some(false),
        delete_empty_dirs: ![drain.delete_local_data, drain.delete_emptydir_data]
            .contains(&Some(false)),
        skip_stuck: drain.skip_wait_for_delete_timeout > 0,
    };
    let cut_short = own
        .zip(deadline)
        .filter(|(own, deadline)| own > deadline)
        .map(|(own, deadline)| {
            let message = format!(
                "{} gives its drain {}, but its whole Job only {}.",
                plan.object(),
                span(own),
                span(deadline)
            );
            Finding::warning(Code::DrainMayTimeOut, Unknown, message)
                .remedy("Raise the Plan's spec.jobActiveDeadlineSecs above its drain's timeout.")
        });
    let finding = timeout.err().map(|finding| *finding).or(cut_short);
    (
        rules,
        finding.map(|finding| {
            finding
                .seen("The Plan's spec.drain.timeout says so.")
                .command(plan.object().kubectl("edit"))
                .about(plan.object())
        }),
    )
}

fn drain_timeout(plan: &Plan, drain: &Drain) -> Result<Option<Duration>, Box<Finding>> {
    let finding = match &drain.timeout {
        None | Some(Timeout::Nanoseconds(..=0)) => return Ok(None),
        Some(Timeout::Nanoseconds(meant @ 1_000_000_000..)) => {
            return Ok(Some(Duration::from_nanos(meant.unsigned_abs())));
        }
        Some(Timeout::Nanoseconds(nanoseconds)) => {
            let message = format!(
                "{} gives its drain {nanoseconds} nanoseconds: that is how the controller reads a bare number.",
                plan.object()
            );
            Finding::warning(Code::DrainMayTimeOut, Permanent, message)
        }
        Some(Timeout::Text(text)) => match go_duration(text) {
            Some(timeout) => return Ok(Some(timeout).filter(|timeout| !timeout.is_zero())),
            None => Finding::blocker(
                Code::DrainRefused,
                Permanent,
                format!(
                    "kubectl will refuse the drain timeout \"{}\" of {}.",
                    excerpt(text),
                    plan.object()
                ),
            ),
        },
    };
    Err(Box::new(finding.remedy(
        "Write the timeout with a unit of s, m or h, such as \"90s\".",
    )))
}

/// humantime knows more units than Go does.
fn go_duration(text: &str) -> Option<Duration> {
    let mut units = text.split(|c: char| c.is_ascii_digit() || c == '.');
    let known = units.all(|unit| ["", "ns", "us", "ms", "s", "m", "h"].contains(&unit));
    humantime::parse_duration(text).ok().filter(|_| known)
}

/// `denied` holds what the Plan's ServiceAccount may not do, such as "patch nodes".
pub fn may_not_drain(plan: &Plan, denied: &[String]) -> Finding {
    let account = Object::within(
        "ServiceAccount",
        &plan.metadata.namespace,
        plan.service_account(),
    );
    let subject = quote(&format!(
        "{}:{}",
        plan.metadata.namespace,
        plan.service_account()
    ));
    Finding::blocker(Code::RbacDenied, Permanent, format!("{account}, which runs {}, may not {}.", plan.object(), denied.join(", ")))
        .seen("SubjectAccessReviews say so.")
        .remedy("Name a ServiceAccount that may drain in the Plan, or bind the controller's drainer role to this one.")
        .command(format!("kubectl create clusterrolebinding plan-drainer --clusterrole=system-upgrade-controller-drainer --serviceaccount={subject}"))
        .about(account)
}

/// The controller makes no Job for a Plan that it could not validate or resolve.
pub fn rejected(plan: &Plan) -> Option<Finding> {
    let condition = ["Validated", "LatestResolved"]
        .into_iter()
        .find_map(|kind| plan.status.conditions.when(kind, "False"))?;
    let finding = Finding::blocker(
        Code::PlanStalled,
        Unknown,
        format!(
            "{} cannot start: {}.",
            plan.object(),
            excerpt(&condition.message)
        ),
    )
    .seen(format!("Its condition {} is False.", condition.kind))
    .remedy("Correct the Plan.");
    Some(
        finding
            .command(plan.object().kubectl("edit"))
            .about(plan.object()),
    )
}

/// For a Plan with nodes left. With no `concurrency` the controller picks none, and calls it done.
pub fn selects_none_at_a_time(plan: &Plan) -> Option<Finding> {
    plan.status
        .conditions
        .when("Complete", "True")
        .filter(|_| plan.spec.concurrency <= 0)?;
    let finding = Finding::blocker(
        Code::PlanStalled,
        Permanent,
        format!(
            "{} upgrades no node, because it has no concurrency.",
            plan.object()
        ),
    )
    .seen("Its condition Complete is True, yet it selects nodes that are not up to date.")
    .remedy("Set its spec.concurrency to 1 or more.");
    Some(
        finding
            .command(plan.object().kubectl("edit"))
            .about(plan.object()),
    )
}

/// For a node that the Plan is being applied to, with its Job for that node and that Job's Pods.
pub fn stalled(
    plan: &Plan,
    node: &Node,
    job: Option<&Job>,
    pods: &[&JobPod],
    now: Timestamp,
) -> Option<Finding> {
    let (outlook, cause) = match job {
        Some(job) => job_trouble(plan, node, job, pods, now)?,
        None => no_job(plan, now)?,
    };
    let name = &node.metadata.name;
    let mut finding = Finding::blocker(Code::PlanStalled, outlook, format!("{} is stalled on node {name}: {cause}.", plan.object()))
        .seen(format!("Its status.applying lists {name}."))
        .remedy("Remove the cause and delete the Job, which the controller then makes anew; or give up on this node with the label, and uncordon it.")
        .about(plan.object())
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
    let disable = format!(
        "{} --overwrite {}",
        Object::global("Node", name).kubectl("label"),
        quote(&format!("{}=disabled", plan.progress_label()))
    );
    Some(
        finding
            .command(disable)
            .command(format!("kubectl uncordon {}", quote(name))),
    )
}

fn no_job(plan: &Plan, now: Timestamp) -> Option<(Outlook, String)> {
    let complete = plan.status.conditions.get("Complete")?;
    if complete.reason == "JobFailed" {
        return Some((Unknown, excerpt(&complete.message)));
    }
    let idle = age(now, complete.last_update_time.as_ref()?.parse().ok()?);
    (idle > STALLED_AFTER).then(|| {
        (
            Unknown,
            format!(
                "it has no Job after {}, so the controller is down or its Job is refused",
                span(idle)
            ),
        )
    })
}

fn job_trouble(
    plan: &Plan,
    node: &Node,
    job: &Job,
    pods: &[&JobPod],
    now: Timestamp,
) -> Option<(Outlook, String)> {
    let status = &job.status;
    if status.conditions.when("Complete", "True").is_some() {
        return None;
    }
    let place = pods
        .iter()
        .find_map(|pod| stuck_at(pod))
        .map(|place| format!(", and {place}"))
        .unwrap_or_default();
    if let Some(failed) = status.conditions.when("Failed", "True") {
        return Some((
            Permanent,
            format!(
                "its Job failed with {} ({}){place}",
                failed.reason,
                excerpt(&failed.message)
            ),
        ));
    }
    let has_started = pods
        .iter()
        .any(|pod| pod.status.conditions.when("PodScheduled", "True").is_some());
    if let Some(taint) = taints_in_the_way(plan, node)
        .into_iter()
        .find(|taint| !has_started && !scheduling::is_temporary(taint))
    {
        return Some((
            Permanent,
            format!("its Pod does not tolerate {}", scheduling::show(taint)),
        ));
    }
    if status.failed >= STALLED_AFTER_FAILURES {
        return Some((
            Unknown,
            format!("{} of its Pods have failed{place}", status.failed),
        ));
    }
    let running = age(now, status.start_time?);
    let place = if pods.is_empty() {
        ", and has no Pod".to_owned()
    } else {
        place
    };
    (running > STALLED_AFTER).then(|| {
        (
            Unknown,
            format!("its Job has run for {}{place}", span(running)),
        )
    })
}

fn stuck_at(pod: &JobPod) -> Option<String> {
    let status = &pod.status;
    if let Some(unscheduled) = status.conditions.when("PodScheduled", "False") {
        return Some(format!(
            "its Pod cannot be scheduled: {}",
            excerpt(&unscheduled.message)
        ));
    }
    let mut steps = status
        .init_container_statuses
        .iter()
        .chain(&status.container_statuses);
    let step = steps.find(|step| step["state"]["terminated"]["exitCode"] != 0)?;
    let (name, state) = (step["name"].as_str()?, &step["state"]);
    Some(
        match (
            state["waiting"]["reason"].as_str(),
            state["terminated"].is_object(),
        ) {
            (Some(reason), _) => format!("its {name} step waits in {reason}"),
            (None, true) => format!("its {name} step failed"),
            (None, false) => format!("its {name} step is still running"),
        },
    )
}
