//! Pods that hold up a drain by themselves.

use std::time::Duration;

use jiff::Timestamp;
use kube::core::SelectorExt;

use super::flags::{Flags, daemon_set, is_daemon, located};
use crate::{
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
    },
    model::{
        Object,
        Outlook::{Permanent, Unknown},
        Pod, age,
    },
    text::{some_of, span},
};

/// How long past its grace period a kubelet may take to confirm that a Pod is gone.
const KUBELET_MARGIN: Duration = Duration::from_secs(10);

/// An operator's default grace period, which is far more than its Pods take to stop.
struct Generous {
    label: (&'static str, &'static str),
    grace_period: Duration,
    /// What its source lets it wait for, and a minute to write its data.
    needs: Duration,
}

const GENEROUS: &[Generous] = &[
    // cloudnative-pg: pkg/management/postgres/instance.go. After 180 s it ends its clients' sessions.
    Generous {
        label: ("cnpg.io/podRole", "instance"),
        grace_period: Duration::from_mins(30),
        needs: Duration::from_mins(4),
    },
    // prometheus: cmd/prometheus/main.go. It flushes remote writes for a minute at most.
    Generous {
        label: ("app.kubernetes.io/name", "prometheus"),
        grace_period: Duration::from_mins(10),
        needs: Duration::from_mins(2),
    },
];

/// Whether it is so little past its grace period that a working controller may be about to let it
/// go.
pub fn is_barely_overdue(pod: &Pod, now: Timestamp) -> bool {
    pod.metadata
        .deletion_timestamp
        .is_some_and(|due| age(now, due) <= KUBELET_MARGIN)
}

/// kubectl waits for every Pod that it removes to be gone.
pub fn stuck_terminating(pod: &Pod, now: Timestamp) -> Option<Finding> {
    let due = pod.metadata.deletion_timestamp.filter(|due| *due <= now)?;
    let (object, finalizers, overdue) = (pod.object(), &pod.metadata.finalizers, age(now, due));
    let finding = |cause: String| {
        let message = format!("{object} on {} is stuck terminating, {cause}.", pod.node());
        Finding::blocker(Code::PodStuckTerminating, Unknown, message)
    };
    let finding = if !finalizers.is_empty() {
        finding(format!("held by the finalizer {}", some_of(finalizers, 5)))
            .remedy(
                "Repair the controller that owns the finalizer; only if that is gone for \
                 good, remove the finalizer.",
            )
            .command(format!(
                r#"{} --type=merge -p '{{"metadata":{{"finalizers":null}}}}'"#,
                object.kubectl("patch")
            ))
    } else if overdue > KUBELET_MARGIN {
        finding("as its kubelet has not confirmed that it stopped".into())
            .remedy("Check the kubelet and the container runtime on that node.")
            .command(object.kubectl("describe"))
    } else {
        return None;
    };
    Some(
        finding
            .seen(format!("Its grace period ended {} ago.", span(overdue)))
            .about(object)
            .in_part(pod.part()),
    )
}

/// Whoever changed an operator's grace period may know that the Pod needs it.
fn stops_within(pod: &Pod, time: Duration) -> bool {
    GENEROUS.iter().any(|it| {
        pod.has_label(it.label.0, it.label.1)
            && pod.grace_period() == it.grace_period
            && it.needs <= time
    })
}

/// For the Pods of one node. A grace period is only a bound, so this is a warning.
pub fn outlasting(pods: &[&Pod], flags: &Flags) -> Option<Finding> {
    let timeout = flags.timeout?;
    let grace = |pod: &Pod| flags.grace_period.unwrap_or(pod.grace_period());
    let slow: Vec<_> = pods
        .iter()
        .filter(|pod| !pod.is_finished() && grace(pod) > timeout)
        .collect();
    let slowest = (slow.iter()).max_by_key(|pod| (!stops_within(pod, timeout), grace(pod)))?;
    let is_only_a_bound = stops_within(slowest, timeout);
    let (period, timeout) = (span(grace(slowest)), span(timeout));
    let message = format!(
        "Pod {} may take {period} to stop, and the drain of {} has only {timeout}.",
        slowest.id(),
        slowest.node()
    );
    let finding = Finding::risk(Code::DrainMayTimeOut, Unknown, message)
        .seen(if flags.grace_period.is_some() {
            "That is the drain's grace period."
        } else {
            "That is its terminationGracePeriodSeconds."
        })
        .remedy("Raise the drain's timeout, or lower its grace period.")
        .demoted_if(
            is_only_a_bound,
            Harmless,
            "that is its operator's default, and it stops much sooner",
        )
        .routine_if(is_only_a_bound);
    Some(
        finding
            .about(Object::global("Node", slowest.node()))
            .concerning(slowest.id())
            .affecting(slow.iter().map(|pod| located(pod))),
    )
}

/// kubectl refuses the whole drain for a Pod that its flags do not let it remove or skip.
pub fn refused(pod: &Pod, flags: &Flags) -> Option<Finding> {
    if pod.is_finished() || pod.is_mirror() || !flags.selector.matches(&pod.metadata.labels) {
        return None;
    }
    let (trait_, setting, is_certain) = if is_daemon(pod) {
        if flags.ignore_daemon_sets {
            return None;
        }
        ("belongs to a DaemonSet", "ignoreDaemonSets", true)
    } else if !pod.spec.empty_dirs.is_empty() && !flags.delete_empty_dirs {
        ("keeps data in an emptyDir", "deleteEmptydirData", true)
    } else if flags.force {
        return None;
    } else if pod.controller().is_none() {
        ("has no controller to replace it", "force", true)
    } else {
        daemon_set(pod)?;
        let trait_ = "belongs to a DaemonSet of another API group";
        (trait_, "force", false)
    };
    let message = format!(
        "kubectl will refuse to drain {}, because {} {trait_}.",
        pod.node(),
        pod.object()
    );
    let finding = Finding::blocker(Code::DrainRefused, Permanent, message)
        .seen(format!("The drain runs without {setting}."))
        .remedy(format!(
            "Remove the Pod, or set spec.drain.{setting} to true in the Plan."
        ));
    let reason = "kubectl evicts such a Pod from 1.34 on";
    let finding = finding.demoted_if(!is_certain, Doubtful, reason);
    Some(finding.about(pod.object()).in_part(pod.part()))
}
