//! Whether a controller is there to act on a Plan. Each watches one namespace.

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;
use serde_json::Value;

use super::plan::{CONTROLLER_LABEL, Plan};
use crate::{
    cluster::Snapshot,
    findings::{Code, Finding, Grounds::Doubtful, Outcome},
    model::{
        Outlook::{Permanent, Unknown},
        Target, Workload,
    },
    text::{excerpt, some_of},
};

pub const NAME: &str = "system-upgrade-controller";

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct Deployment {
    pub workload: Workload,
    /// Empty unless it may be a controller: a cluster has thousands of others.
    pub pod: Pod,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    pub service_account_name: Option<String>,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    #[serde(default)]
    pub image: String,
    pub env_from: Option<Vec<core::EnvFromSource>>,
    pub env: Option<Vec<core::EnvVar>>,
}

impl From<Value> for Deployment {
    fn from(whole: Value) -> Self {
        let workload = Workload::deserialize(&whole).unwrap_or_default();
        let pod = (workload.metadata.name == NAME || position(&workload).is_some())
            .then(|| Pod::deserialize(&whole["spec"]["template"]["spec"]).unwrap_or_default());
        Self {
            workload,
            pod: pod.unwrap_or_default(),
        }
    }
}

/// The Deployments that may be the Plan's controller, and whether none is missed. All are listed
/// only if it is not ready in its usual place.
pub async fn candidates(
    plan: &Plan,
    snapshot: &Snapshot<'_>,
    outcome: &mut Outcome,
) -> (Vec<Deployment>, bool) {
    let all = Target::new("apps/v1", "deployments");
    let usual = all.clone().within(&plan.metadata.namespace).named(NAME);
    let usual = snapshot.get::<Deployment>(&usual).await;
    let usual = Vec::from_iter(outcome.require(snapshot, "the controller's Deployment", usual));
    if usual.iter().any(|it| serves(&it.workload, plan)) {
        return (usual, true);
    }
    let all = snapshot.all::<Deployment>(all).await;
    let Some(all) = outcome.require(snapshot, "the Deployments", all) else {
        return (usual, false);
    };
    let candidates = all.iter().filter(|it| !it.pod.containers.is_empty());
    (candidates.cloned().collect(), true)
}

/// Which of its containers is the controller. None if it is no controller.
pub fn position(deployment: &Workload) -> Option<usize> {
    let template = &deployment.spec.template;
    let labels = &template.metadata.labels;
    let is_labelled = labels.contains_key(CONTROLLER_LABEL)
        || labels
            .get("app.kubernetes.io/name")
            .is_some_and(|name| name == NAME);
    let by_image = template
        .spec
        .containers
        .iter()
        .position(|it| it.image().name.contains(NAME));
    by_image.or(is_labelled.then_some(0))
}

/// The namespace that a controller watches.
pub fn watched(deployment: &Workload) -> Option<String> {
    let containers = &deployment.spec.template.spec.containers;
    let container = containers.get(position(deployment)?)?;
    let given = container.setting("namespace", "SYSTEM_UPGRADE_CONTROLLER_NAMESPACE");
    let given = given.filter(|name| !name.starts_with('$'));
    given.or_else(|| Some(deployment.metadata.namespace.clone()))
}

fn serves(deployment: &Workload, plan: &Plan) -> bool {
    watched(deployment).as_ref() == Some(&plan.metadata.namespace) && deployment.ready() > 0
}

/// `deployments` are all of the cluster's that may be a controller.
pub fn down(plan: &Plan, deployments: &[Deployment], now: Timestamp) -> Option<Finding> {
    let deployments = deployments.iter().map(|it| &it.workload);
    if deployments.clone().any(|it| serves(it, plan)) {
        return None;
    }
    let namespace = &plan.metadata.namespace;
    let object = |it: &Workload| it.metadata.object("Deployment");
    let controllers: Vec<_> = deployments
        .filter_map(|it| Some((it, watched(it)?)))
        .collect();
    let blocker = |outlook, cause: String| {
        let message = format!("Nothing acts on {}: {cause}.", plan.object());
        Finding::blocker(Code::PlanControllerDown, outlook, message).about(plan.object())
    };
    if let Some((own, _)) = controllers.iter().find(|(_, watched)| watched == namespace) {
        let cause = format!("its controller, {}, has no ready Pod", object(own));
        return Some(match own.wanted() {
            0 => blocker(Permanent, cause)
                .seen("It is scaled to zero.")
                .remedy("Scale the controller's Deployment up to one replica.")
                .command(object(own).kubectl("scale --replicas=1")),
            _ => blocker(own.outlook(now), cause)
                .seen("The Deployment's status shows no ready replica.")
                .remedy("If it lasts, see why its Pod does not start.")
                .command(object(own).kubectl("describe")),
        });
    }
    if !controllers.is_empty() {
        let each = controllers
            .iter()
            .map(|(it, watched)| format!("{} watches {}", object(it), excerpt(watched)));
        let finding = blocker(Permanent, format!("no controller watches {namespace}"))
            .seen(format!("{}.", some_of(each, 5)))
            .remedy("Move the Plan into the namespace that the controller watches.");
        return Some(finding);
    }
    // A controller may run in some other way, which only the status that it writes would show.
    let finding = blocker(Unknown, format!("no {NAME} was found"))
        .seen("No Deployment has its image or labels, and the Plan has no status.")
        .remedy(format!(
            "Install system-upgrade-controller in the namespace {namespace}."
        ));
    let reason = "a probe has no status that could show a controller";
    (!plan.has_status()).then_some(finding.demoted_if(plan.is_probe, Doubtful, reason))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn a_ready_controller_must_watch_the_plans_namespace() {
        let app = |namespace: &str, ready: u32| {
            let fields = json!({"metadata": {"namespace": namespace}, "spec": {"replicas": 1}, "status": {"readyReplicas": ready}});
            workload("Deployment", "any").with(fields)
        };
        let with = |it: Value, change| it.with_at("/spec/template/spec/containers/0", change);
        let own = |namespace, ready| {
            with(
                app(namespace, ready),
                json!({"image": "rancher/system-upgrade-controller:v0.16.0"}),
            )
        };
        let renamed =
            app("up", 0).with_at("/spec/template", labelled(json!({CONTROLLER_LABEL: "any"})));
        let told = json!({"env": [{"name": "SYSTEM_UPGRADE_CONTROLLER_NAMESPACE", "value": "up"}]});
        let stopped = own("up", 0).with(json!({"spec": {"replicas": 0}}));
        for (deployments, hash, expected) in [
            (vec![own("up", 1)], "", None),
            (vec![own("cattle-system", 0), own("up", 1)], "", None),
            (vec![with(own("cattle-system", 1), told)], "", None),
            (
                vec![with(own("up", 1), json!({"args": ["--namespace=other"]}))],
                "",
                Some(Permanent),
            ),
            (vec![own("cattle-system", 1)], "a", Some(Permanent)),
            (vec![own("up", 0)], "a", Some(Unknown)),
            (vec![renamed], "a", Some(Unknown)),
            (vec![stopped], "a", Some(Permanent)),
            (vec![app("up", 0)], "a", None),
            (vec![app("up", 1)], "", Some(Unknown)),
        ] {
            let plan = typed(servers_plan().with(json!({"status": {"latestHash": hash}})));
            let deployments: Vec<Deployment> = deployments.into_iter().map(typed).collect();
            let found = down(&plan, &deployments, now());
            assert!(found.iter().all(Finding::blocks));
            assert_eq!(found.map(|it| it.outlook), expected, "{deployments:?}");
        }
    }
}
