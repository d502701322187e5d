//! Why a system-upgrade-controller Plan would not finish.

pub mod stalls;

use std::time::Duration;

use k8s_openapi::api::core::v1::Taint;
use kube::core::Expression;
use serde_json::json;

use super::drain::Rules;
use crate::{
    model::{
        matching::Attributes,
        objects::Node,
        plan::{CONTROLLER_LABEL, Controller, Drain, Plan, Timeout},
        scheduling, selector,
    },
    report::{
        Code, Finding, Object,
        Outlook::{Permanent, Transient, Unknown},
        text::{excerpt, quote, some_of, span},
    },
};

/// The taints that keep the Plan's Pod off `node`. Admission makes every Pod tolerate two more.
fn taints_in_the_way<'a>(plan: &Plan, node: &'a Node) -> Vec<&'a Taint> {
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
    let mut selector = selector::or_everything(drain.pod_selector.as_ref());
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
    Finding::blocker(
        Code::RbacDenied,
        Permanent,
        format!(
            "{account}, which runs {}, may not {}.",
            plan.object(),
            denied.join(", ")
        ),
    )
    .seen("SubjectAccessReviews say so.")
    .remedy(
        "Name a ServiceAccount that may drain in the Plan, or bind the \
         controller's drainer role to this one.",
    )
    .command(format!(
        "kubectl create clusterrolebinding plan-drainer \
         --clusterrole=system-upgrade-controller-drainer \
         --serviceaccount={subject}"
    ))
    .about(account)
}
