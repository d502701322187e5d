//! What a Plan's ServiceAccount must be allowed to do.

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use serde_json::json;

use super::plan::Plan;
use crate::{
    model::request::{Target, User, Verb, Write},
    report::{Code, Finding, Object, Outlook::Permanent, text::quote},
};

/// What kubectl asks for in the Plan's Pod: verb, group and resource.
pub fn needed(plan: &Plan) -> Vec<(&'static str, &'static str, &'static str)> {
    let cordon = [("get", "", "nodes"), ("patch", "", "nodes")];
    let Some(drain) = &plan.spec.drain else {
        return if plan.spec.cordon {
            cordon.into()
        } else {
            vec![]
        };
    };
    let removal = if drain.disable_eviction {
        ("delete", "", "pods")
    } else {
        ("create", "", "pods/eviction")
    };
    [
        &cordon[..],
        &[
            ("list", "", "pods"),
            ("get", "", "pods"),
            ("get", "apps", "daemonsets"),
            removal,
        ],
    ]
    .concat()
}

/// Asks whether the Plan's ServiceAccount may do this.
pub fn review(plan: &Plan, verb: &str, group: &str, path: &str) -> Write {
    let namespace = &plan.metadata.namespace;
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let spec = json!({
        "user": User::service_account(namespace, plan.service_account()).name,
        "groups": [
            "system:authenticated",
            "system:serviceaccounts",
            format!("system:serviceaccounts:{namespace}"),
        ],
        "resourceAttributes": {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
        },
    });
    let target = Target::of::<SubjectAccessReview>();
    Write {
        wants_object: true,
        ..Write::new("", Verb::Create, target, json!({"spec": spec}))
    }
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
    .concerning(plan.object().to_string())
}
