//! Whether a controller is there to act on a Plan. Each watches one namespace.

use jiff::Timestamp;

use super::plan::{CONTROLLER_LABEL, Plan};
use crate::{
    model::workload::Workload,
    report::{
        Code, Finding, Object,
        Outlook::{Permanent, Unknown},
        text::{excerpt, some_of},
    },
};

pub const NAME: &str = "system-upgrade-controller";

/// The namespace that a Deployment watches. None if it is no controller.
fn watched(deployment: &Workload) -> Option<&str> {
    let template = &deployment.spec.template;
    let (labels, containers) = (&template.metadata.labels, &template.spec.containers);
    let is_labelled = labels.contains_key(CONTROLLER_LABEL)
        || labels
            .get("app.kubernetes.io/name")
            .is_some_and(|name| name == NAME);
    let by_image = containers.iter().find(|it| {
        it.image
            .rsplit('/')
            .next()
            .is_some_and(|last| last.contains(NAME))
    });
    let container = by_image.or(containers.first().filter(|_| is_labelled))?;
    let given = container.setting("--namespace", "SYSTEM_UPGRADE_CONTROLLER_NAMESPACE");
    Some(
        given
            .filter(|name| !name.starts_with('$'))
            .unwrap_or(&deployment.metadata.namespace),
    )
}

pub fn serves(deployment: &Workload, plan: &Plan) -> bool {
    watched(deployment) == Some(&plan.metadata.namespace) && deployment.ready() > 0
}

/// `deployments` are all of the cluster's.
pub fn down(plan: &Plan, deployments: &[Workload], now: Timestamp) -> Option<Finding> {
    if deployments.iter().any(|it| serves(it, plan)) {
        return None;
    }
    let namespace = &plan.metadata.namespace;
    let object =
        |it: &Workload| Object::within("Deployment", &it.metadata.namespace, &it.metadata.name);
    let controllers: Vec<_> = deployments
        .iter()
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
                .remedy("Scale it up.")
                .command(object(own).kubectl("scale --replicas=1")),
            _ => blocker(own.outlook(now), cause)
                .seen("Its status says so.")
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
            .remedy("Move the Plan into a namespace that is watched.");
        return Some(finding);
    }
    // A controller may run in some other way, which only the status that it writes would show.
    let mut finding = blocker(Unknown, format!("no {NAME} was found"))
        .seen("No Deployment has its image or labels, and the Plan has no status.")
        .remedy(format!("Install the controller in {namespace}."));
    if plan.is_probe {
        finding.demote("a probe has no status that could show a controller");
    }
    (!plan.has_status()).then_some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{checks::plans::fixtures::*, fixtures::*};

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
            let deployments: Vec<Workload> = deployments.into_iter().map(typed).collect();
            let found = down(&plan, &deployments, now());
            assert!(found.iter().all(Finding::blocks));
            assert_eq!(found.map(|it| it.outlook), expected, "{deployments:?}");
        }
    }
}
