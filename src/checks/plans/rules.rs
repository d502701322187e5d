//! Why a system-upgrade-controller Plan would not finish.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use kube::core::Expression;
use serde_json::json;

use super::plan::{CONTROLLER_LABEL, Controller, Drain, Plan, Timeout};
use crate::{
    checks::drain::Flags,
    model::{objects::Node, scheduling, selector},
    report::{
        Code, Finding, Object,
        Outlook::{self, Permanent, Unknown},
        text::{excerpt, some_of, span},
    },
};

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

pub fn taints_not_tolerated(plan: &Plan, nodes: &[&Node], now: Timestamp) -> Option<Finding> {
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
        Outlook::after(
            barred
                .iter()
                .filter_map(|(node, _)| node.troubled_for(now))
                .max(),
        )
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
pub fn drain_flags(
    plan: &Plan,
    drain: &Drain,
    controller: &Controller,
) -> (Flags, Option<Finding>) {
    let mut selector = selector::or_everything(drain.pod_selector.as_ref());
    selector.extend([Expression::DoesNotExist(CONTROLLER_LABEL.into())]);
    let deadline = plan.job_deadline(controller);
    let timeout = drain_timeout(plan, drain);
    let own = timeout.as_ref().ok().copied().flatten();
    let flags = Flags {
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
        flags,
        finding.map(|finding| {
            finding
                .seen("The Plan's spec.drain.timeout says so.")
                .command(plan.object().kubectl("edit"))
                .about(plan.object())
                .in_part(plan.part())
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
                "{} gives its drain {nanoseconds} nanoseconds: that is how the controller \
                 reads a bare number.",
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

/// With a negative one kubectl has no time to drain in.
fn go_duration(text: &str) -> Option<Duration> {
    let parsed: kube::core::Duration = text.parse().ok()?;
    (!text.is_empty() && !parsed.is_negative()).then(|| parsed.into())
}
