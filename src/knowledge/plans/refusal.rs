//! A Job whose Pod the API server refuses. Only the Job controller's Events tell of that.

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;

use super::{Turn, plan::Plan, stalls};
use crate::{
    cluster::{Query, Snapshot},
    findings::{Code, Finding},
    model::{
        Object,
        Outlook::{Permanent, Unknown},
        Target,
    },
    text::excerpt,
};

const ENFORCED: &str = "pod-security.kubernetes.io/enforce";

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    reason: String,
    message: String,
    last_timestamp: Option<Timestamp>,
}

pub async fn of_its_pod(snapshot: &Snapshot<'_>, plan: &Plan, turn: &Turn) -> Option<Finding> {
    let job = turn
        .job
        .as_ref()
        .filter(|_| turn.pods.is_empty() && !turn.has("Complete"))?;
    let namespace = &plan.metadata.namespace;
    let query = Query {
        is_spare: true,
        ..Query::field("involvedObject.uid", &job.metadata.uid)
    };
    let target = Target::of::<core::Event>().within(namespace);
    let events = snapshot.list::<Event>(&target, &query).await.into_found()?;
    let refusals = events.iter().filter(|it| it.reason == "FailedCreate");
    let said = &refusals.max_by_key(|it| it.last_timestamp)?.message;
    let cause = format!("its Job's Pod is refused: {}", excerpt(said));
    let outlook = if turn.has("Failed") {
        Permanent
    } else {
        Unknown
    };
    let finding = stalls::on_node(plan, &turn.node, Some(job), outlook, &cause);
    // An Event outlives its cause, so only the label that is there now makes it certain.
    let namespaces = snapshot
        .namespaces(&[namespace.as_str()].into())
        .await
        .found_or_default();
    let level = namespaces.0.get(namespace).and_then(|it| it.get(ENFORCED));
    if !said.contains("violates PodSecurity") || level.is_none_or(|it| it == "privileged") {
        return Some(finding);
    }
    let label = Object::global("Namespace", namespace).kubectl("label");
    let finding = Finding {
        outlook: Permanent,
        ..finding.recoded(Code::PodSecurityDenied)
    };
    let finding = finding.remedy("Let the Plan's namespace run privileged Pods.");
    Some(finding.command(format!("{label} --overwrite {ENFORCED}=privileged")))
}
