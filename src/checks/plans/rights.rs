//! What a Plan's ServiceAccount must be allowed to do.

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use serde_json::{Value, json};

use super::{plan::Plan, prepare};
use crate::{
    findings::{Code, Finding},
    model::{Object, Outlook::Permanent, Target, User, Verb, Write},
    text::quote,
};

const PLANS: &str = "plans.upgrade.cattle.io";

/// A verb, and a resource as kubectl writes it: RESOURCE.GROUP or RESOURCE/SUBRESOURCE.
pub type Right = (&'static str, &'static str);

/// What kubectl asks for in the Plan's Pod. Those for one resource are side by side.
pub fn needed(plan: &Plan) -> Vec<Right> {
    let mut rights = vec![];
    if prepare::awaited(plan).is_some() {
        rights.extend([("get", PLANS), ("list", "nodes")]);
    }
    if plan.cordons() {
        rights.extend([("get", "nodes"), ("patch", "nodes")]);
    }
    if let Some(drain) = &plan.spec.drain {
        let removal = match drain.disable_eviction {
            true => ("delete", "pods"),
            false => ("create", "pods/eviction"),
        };
        rights.extend([
            ("get", "daemonsets.apps"),
            ("get", "pods"),
            ("list", "pods"),
            removal,
        ]);
    }
    rights
}

/// Asks whether the Plan's ServiceAccount may do this.
pub fn review(plan: &Plan, (verb, path): Right) -> Write {
    let namespace = &plan.metadata.namespace;
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let awaited = prepare::awaited(plan).filter(|_| path == PLANS);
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
            "namespace": awaited.and(Some(namespace)),
            "name": awaited,
        },
    });
    let target = Target::of::<SubjectAccessReview>();
    Write {
        wants_object: true,
        ..Write::new("", Verb::Create, target, json!({"spec": spec}))
    }
}

fn account(plan: &Plan) -> Object {
    Object::within(
        "ServiceAccount",
        &plan.metadata.namespace,
        plan.service_account(),
    )
}

/// The remedy makes its own roles: the controller's may be absent, and none has just these rights.
pub fn lacking(plan: &Plan, denied: &[Right]) -> Option<Finding> {
    denied.first()?;
    let (namespace, name) = (&plan.metadata.namespace, plan.service_account());
    let actions = denied.iter().map(|(verb, path)| format!("{verb} {path}"));
    let message = format!(
        "{}, which runs {}, may not {}.",
        account(plan),
        plan.object(),
        Vec::from_iter(actions).join(", ")
    );
    let finding = Finding::blocker(Code::RbacDenied, Permanent, message)
        .seen("The API server says so when asked with a SubjectAccessReview. Without these rights a prepare step waits for ever, and a cordon or drain fails.")
        .remedy("Name the controller's own ServiceAccount in the Plan, or grant these rights.")
        .about(account(plan))
        .concerning(plan.object().to_string());
    let commands = denied
        .chunk_by(|one, next| one.1 == next.1)
        .flat_map(|rights| {
            let (verbs, path) = (Vec::from_iter(rights.iter().map(|it| it.0)), rights[0].1);
            let role = format!(
                "{namespace}:{name}:{}-{}",
                verbs.join("-"),
                path.replace('/', "-")
            );
            let (role, subject) = (quote(&role), quote(&format!("{namespace}:{name}")));
            let (create, kind) = match path {
                PLANS => (format!("kubectl -n {} create", quote(namespace)), "role"),
                _ => ("kubectl create".into(), "clusterrole"),
            };
            [
                format!(
                    "{create} {kind} {role} --verb={} --resource={path}",
                    verbs.join(",")
                ),
                format!("{create} {kind}binding {role} --{kind}={role} --serviceaccount={subject}"),
            ]
        });
    Some(commands.fold(finding, Finding::command))
}

/// The steps that run kubectl need a token. `pod` is as admitted, which mounts it.
pub fn tokenless(plan: &Plan, pod: &Value) -> Option<Finding> {
    needed(plan).first()?;
    let mut steps = pod["spec"]["initContainers"].as_array()?.iter();
    let last = steps.rfind(|it| {
        ["prepare", "cordon", "drain"]
            .iter()
            .any(|name| it["name"] == *name)
    })?;
    let mut mounts = last["volumeMounts"].as_array().into_iter().flatten();
    let is_token = |it: &Value| it["mountPath"] == "/var/run/secrets/kubernetes.io/serviceaccount";
    let message = format!(
        "The Pod of {} gets no token of {}, so its kubectl cannot reach the cluster.",
        plan.object(),
        account(plan)
    );
    let finding = Finding::blocker(Code::RbacDenied, Permanent, message)
        .seen("The admitted Pod mounts none, as under automountServiceAccountToken: false.")
        .remedy("Name another ServiceAccount in the Plan, or let this one's token be mounted.")
        .culprit(account(plan), "edit")
        .concerning(format!("the token for {}", plan.object()));
    (!mounts.any(is_token)).then_some(finding)
}
