//! Where the controller, as it is built and set up, does not do what a Plan seems to say.

use std::time::Duration;

use kube::core::{Expression, Selector};

use super::{
    controller::{Controller, Since},
    plan::{CONTROLLER_LABEL, Drain, Plan, Timeout},
    validation::{cannot_start, go_duration},
};
use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    knowledge::drain::Flags,
    model::{
        Node,
        Outlook::{Permanent, Unknown},
        selector,
    },
    text::{excerpt, some_of, span},
};

/// In less, kubectl gives up before it has sent an eviction.
const NO_TIME: Duration = Duration::from_millis(1);
const WITH_A_UNIT: &str = "Write the timeout with a unit of s, m or h, such as \"90s\".";

pub fn drained_pods(drain: &Drain) -> Selector {
    let mut selector = selector::or_everything(drain.pod_selector.as_ref());
    selector.extend([Expression::DoesNotExist(CONTROLLER_LABEL.into())]);
    selector
}

/// The drain as the controller runs it.
pub fn drain_flags(plan: &Plan, drain: &Drain, controller: &Controller) -> Flags {
    let own = timeout(drain).filter(|it| *it >= NO_TIME);
    Flags {
        selector: drained_pods(drain),
        timeout: own.into_iter().chain(plan.job_deadline(controller)).min(),
        grace_period: drain.grace_period.and_then(crate::model::grace_period),
        evict: !drain.disable_eviction,
        force: drain.force,
        ignore_daemon_sets: drain.ignores_daemon_sets(),
        delete_empty_dirs: drain.deletes_empty_dirs(),
        skip_stuck: drain.skip_wait_for_delete_timeout > 0,
    }
}

/// None for no limit, or no duration. A negative one is over at once.
pub fn timeout(drain: &Drain) -> Option<Duration> {
    let (length, is_negative) = match drain.timeout.as_ref()? {
        Timeout::Nanoseconds(count) => (Duration::from_nanos(count.unsigned_abs()), *count < 0),
        Timeout::Text(text) => go_duration(text).map(|it| (it.into(), it.is_negative()))?,
    };
    (!length.is_zero()).then_some(if is_negative { Duration::ZERO } else { length })
}

/// `has_pods` tells whether the drain finds any to remove.
pub fn wrong_timeout(plan: &Plan, controller: &Controller, has_pods: bool) -> Option<Finding> {
    let (drain, object) = (plan.spec.drain.as_ref()?, plan.object());
    let finding = match (drain.timeout.as_ref()?, timeout(drain)) {
        (Timeout::Text(text), _) if go_duration(text).is_none() => {
            let text = excerpt(text);
            let message = format!("kubectl will refuse the drain timeout \"{text}\" of {object}.");
            Finding::blocker(Code::DrainRefused, Permanent, message).remedy(WITH_A_UNIT)
        }
        (Timeout::Nanoseconds(count), _)
            if i32::try_from(*count).is_err() && controller.has(Since::SHORT_NUMBERS) =>
        {
            let cause = "the controller cannot read so large a number as its spec.drain.timeout";
            return Some(controller.if_found(cannot_start(plan, "timeout", cause, WITH_A_UNIT)));
        }
        (written, Some(own)) if own < Duration::from_secs(1) => {
            let given = match written {
                Timeout::Nanoseconds(count) => {
                    format!("{count} nanoseconds: that is how the controller reads a bare number")
                }
                Timeout::Text(text) => format!("only {}", excerpt(text)),
            };
            let message = format!("{object} gives its drain {given}.");
            let mut finding =
                Finding::risk(Code::DrainMayTimeOut, Permanent, message).remedy(WITH_A_UNIT);
            // Pods that were deleted or evicted in time are gone when the Job tries again.
            if own < NO_TIME && has_pods && !drain.disable_eviction {
                finding
                    .promote("kubectl cordons the node and then gives up, before it evicts a Pod");
            }
            finding
        }
        (_, own) => {
            let limits = own.zip(plan.job_deadline(controller));
            let (own, deadline) = limits.filter(|(own, deadline)| own > deadline)?;
            let (own, deadline) = (span(own), span(deadline));
            let message =
                format!("{object} gives its drain {own}, but its whole Job only {deadline}.");
            Finding::note(Code::DrainMayTimeOut, Unknown, message)
                .remedy("Raise the Plan's spec.jobActiveDeadlineSecs above its drain's timeout.")
        }
    };
    let finding = finding.seen("That time is set in the Plan's spec.drain.timeout.");
    Some(finding.culprit(object, "edit"))
}

/// Only in a Plan does 0 stand for no deadline.
pub fn no_time_for_the_job(plan: &Plan, controller: &Controller) -> Option<Finding> {
    let is_default = plan.spec.job_active_deadline_secs.is_none_or(|it| it < 0);
    let is_zero = controller.job_setting("ACTIVE_DEADLINE_SECONDS") == Some(0);
    (is_default && is_zero && controller.has(Since::ALWAYS_SETS_DEADLINE)).then(|| {
        let message = format!(
            "Each Job of {} would fail at once: its deadline is 0 seconds.",
            plan.object()
        );
        let finding = Finding::blocker(Code::PlanStalled, Permanent, message)
            .seen("The controller's SYSTEM_UPGRADE_JOB_ACTIVE_DEADLINE_SECONDS is 0.")
            .remedy("Set the Plan's spec.jobActiveDeadlineSecs. There, 0 means no deadline.")
            .culprit(plan.object(), "edit")
            .concerning("deadline");
        controller.if_found(finding)
    })
}

/// A finding about some of the pending nodes, with the label that leaves out the first.
fn stops_at(
    plan: &Plan,
    nodes: &[&Node],
    subject: &str,
    cause: &str,
    remedy: &str,
) -> Option<Finding> {
    let names = nodes.iter().map(|node| node.name());
    let shown = some_of(names.clone(), 5);
    let message = format!("{} would stop at {shown}: {cause}.", plan.object());
    let finding = Finding::blocker(Code::PlanStalled, Permanent, message)
        .remedy(remedy)
        .command(plan.leave_out(nodes.first()?))
        .affecting(names.map(|name| format!("node {name}")));
    Some(finding.concerning(subject).about(plan.object()))
}

pub fn misnamed_nodes(plan: &Plan, pending: &[&Node]) -> Option<Finding> {
    let is_misnamed = |node: &&Node| node.hostname() != Some(&node.metadata.name);
    let misnamed = Vec::from_iter(pending.iter().copied().filter(is_misnamed));
    let (name, label) = misnamed
        .first()
        .and_then(|it| Some((&it.metadata.name, it.hostname()?)))?;
    let cause = "the controller deletes the Job of a node whose name is not its hostname label";
    let remedy = "Register the node under its host name. Or upgrade it by hand, and leave it out of the Plan.";
    let finding = stops_at(plan, &misnamed, "hostname", cause, remedy)?
        .seen(format!(
            "{name} has the label kubernetes.io/hostname={label}."
        ))
        .seen("The controller notes the node by that label, and then looks for it by its name.");
    Some(finding)
}

pub fn no_kubectl_for_windows(
    plan: &Plan,
    pending: &[&Node],
    controller: &Controller,
) -> Option<Finding> {
    let windows = Vec::from_iter(pending.iter().copied().filter(|node| node.is_windows()));
    let cause = "the controller has no kubectl image for Windows";
    let remedy = match controller.has(Since::KNOWS_WINDOWS) {
        true => {
            "Set the controller's SYSTEM_UPGRADE_JOB_KUBECTL_IMAGE_WINDOWS and restart it, or leave the Windows nodes out of the Plan."
        }
        false => "Upgrade the controller, or leave the Windows nodes out of the Plan.",
    };
    let finding = stops_at(plan, &windows, "windows", cause, remedy)?;
    if controller.has(Since::KNOWS_WINDOWS) {
        let finding = finding.seen(
            "It then makes no more Jobs for the Plan, even if that neither cordons nor drains.",
        );
        return controller
            .kubectl_for_windows()
            .is_none()
            .then(|| controller.if_found(finding));
    }
    let mut finding =
        finding.seen("Before v0.19.0 it cordons and drains every node with the same image.");
    finding.demote(Doubtful, "that image may have a build for Windows");
    plan.cordons().then_some(finding)
}
