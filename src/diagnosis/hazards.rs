//! What works now, and will bite once something restarts.

use std::time::Duration;

use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_cert::{Certificate, der::Decode};

use crate::{
    model::{
        admission::{Backends, FailurePolicy, Phase, Policy, ServiceName, Webhook},
        answer::Fact,
        matching::{Attributes, Namespaces},
        objects::{Labels, age},
        request::Target,
    },
    report::{
        Code, Finding,
        Outlook::{Permanent, Unknown},
        text::{quote, some_of, span},
    },
    upgrade::{self, SYSTEM},
};

const CA_NOTICE: Duration = Duration::from_secs(30 * 24 * 3600);
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

fn creates_and_updates(target: Target, labels: &Labels) -> [Attributes; 2] {
    ["CREATE", "UPDATE"].map(|operation| Attributes {
        label: target.resource.clone(),
        operation,
        target: target.clone(),
        labels: labels.clone(),
    })
}

/// For a policy that has a binding. What the binding selects or does plays no part in this fault.
pub fn restart_window(phase: Phase, policy: &Policy, namespaces: &Namespaces) -> Vec<Finding> {
    let spec = &policy.spec;
    let Some(kind) = spec
        .param_kind
        .as_ref()
        .filter(|kind| !kind.is_built_in() && spec.failure_policy == FailurePolicy::Fail)
    else {
        return vec![];
    };
    let culprit = phase.policy(&policy.metadata.name);
    let hazard = |code, message: String, remedy: &str| {
        Finding::warning(code, Permanent, message)
            .seen(format!(
                "It is bound, has failurePolicy Fail, and takes parameters of the custom \
                 kind {kind}."
            ))
            .remedy(remedy)
            .command(culprit.kubectl("edit"))
            .about(culprit.clone())
    };
    let writes = spec
        .match_constraints
        .covered(&upgrade::kubeadm_writes(), namespaces);
    let window = (!writes.is_empty()).then(|| {
        let message = format!(
            "For up to 30s after an API server starts, {culprit} may refuse {}.",
            some_of(&writes, 4)
        );
        let remedy = "Exclude kube-system, Nodes and RBAC objects in the policy's own \
                      matchConstraints (its binding's do not count), or keep its parameters in \
                      a ConfigMap.";
        hazard(Code::RestartWindow, message, remedy).affecting(writes)
    });
    let startup = bootstrap_writes()
        .any(|write| spec.match_constraints.covers(&write, namespaces))
        .then(|| {
            let message = format!(
                "{culprit} matches the RBAC objects that a starting API server writes, \
                 and can stop it from starting."
            );
            let remedy = "Before any restart, add the API group rbac.authorization.k8s.io to the \
                          policy's matchConstraints.excludeResourceRules, or set its failurePolicy \
                          to Ignore.";
            hazard(Code::RestartWindowBlocksStartup, message, remedy)
        });
    window.into_iter().chain(startup).collect()
}

/// What the `rbac/bootstrap-roles` hook of a starting server writes.
fn bootstrap_writes() -> impl Iterator<Item = Attributes> {
    let rbac = |resource| Target::new(&format!("{RBAC_GROUP}/v1"), resource);
    let namespaced = [SYSTEM, "kube-public"]
        .into_iter()
        .flat_map(move |namespace| {
            ["roles", "rolebindings"].map(|resource| rbac(resource).within(namespace))
        });
    let labels = Labels::from([("kubernetes.io/bootstrapping".into(), "rbac-defaults".into())]);
    let targets = ["clusterroles", "clusterrolebindings"]
        .map(rbac)
        .into_iter()
        .chain(namespaced);
    targets.flat_map(move |target| creates_and_updates(target, &labels))
}

fn webhook_hazard(code: Code, webhook: &Webhook, state: &str, remedy: &str) -> Finding {
    let outlook = if code == Code::WebhookNoEndpoints {
        Unknown
    } else {
        Permanent
    };
    Finding::warning(
        code,
        outlook,
        format!("Webhook {} fails closed and {state}.", webhook.name),
    )
    .about(webhook.object())
    .affecting([format!("webhook {}", webhook.name)])
    .remedy(remedy)
    .command(webhook.object().kubectl("edit"))
}

pub fn no_endpoints(webhook: &Webhook, backends: &Backends) -> Option<Finding> {
    let down = matches!(backends.service, Fact::Absent) || backends.ready()?.is_empty();
    let finding = webhook_hazard(
        Code::WebhookNoEndpoints,
        webhook,
        "has nothing ready to answer for it",
        "Bring its Pods up, or remove the webhook if they were uninstalled.",
    );
    down.then(|| {
        finding.seen(backends.describe()).command(format!(
            "kubectl -n {} get pods",
            quote(&backends.name.namespace)
        ))
    })
}

/// Whether the webhook must admit a new Pod with these labels beside its Service.
pub fn gates_own_pod(
    webhook: &Webhook,
    service: &ServiceName,
    labels: &Labels,
    namespaces: &Namespaces,
) -> bool {
    let [create, _] =
        creates_and_updates(Target::new("v1", "pods").within(&service.namespace), labels);
    webhook.scope.covers(&create, namespaces)
}

pub fn gates_itself(webhook: &Webhook, service: &ServiceName) -> Finding {
    let remedy = format!(
        "Exclude the namespace {} in the webhook's namespaceSelector.",
        service.namespace
    );
    webhook_hazard(
        Code::WebhookGatesItself,
        webhook,
        "must admit its own Pods, so once they are all gone none can start",
        &remedy,
    )
    .seen(format!(
        "Its rules and selectors cover the creation of the Pods behind {}.",
        service.object()
    ))
}

pub fn gates_leases(webhook: &Webhook, namespaces: &Namespaces) -> Option<Finding> {
    let gated = |namespace: &&str| {
        let [_, renewal] = creates_and_updates(
            Target::new("coordination.k8s.io/v1", "leases").within(namespace),
            &Labels::new(),
        );
        webhook.scope.covers(&renewal, namespaces)
    };
    let places: Vec<_> = [SYSTEM, "kube-node-lease"]
        .into_iter()
        .filter(gated)
        .collect();
    let state = "sits on Leases, so while it is down leaders step down or nodes turn NotReady";
    let remedy = "Take coordination.k8s.io out of the webhook's rules, or exclude \
                  kube-system and kube-node-lease.";
    let finding = webhook_hazard(Code::WebhookGatesLeases, webhook, state, remedy);
    (!places.is_empty()).then(|| {
        finding.seen(format!(
            "It covers updates of Leases in {}.",
            places.join(" and ")
        ))
    })
}

/// The last certificate to expire counts: a bundle holds the old one too while it is rotated.
pub fn ca_expiring(webhook: &Webhook, now: Timestamp) -> Option<Finding> {
    let expiry = |der: CertificateDer| {
        let since_epoch = Certificate::from_der(&der)
            .ok()?
            .tbs_certificate()
            .validity()
            .not_after
            .to_unix_duration();
        Timestamp::UNIX_EPOCH.checked_add(since_epoch).ok()
    };
    let bundle = CertificateDer::pem_slice_iter(&webhook.client_config.ca_bundle.0);
    let last = bundle
        .map_while(Result::ok)
        .map(expiry)
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .max()?;
    let state = match age(last, now) {
        Duration::ZERO => "its CA has expired".to_owned(),
        left if left < CA_NOTICE => format!("its CA expires in {}", span(left)),
        _ => return None,
    };
    let finding = webhook_hazard(
        Code::WebhookCaExpiring,
        webhook,
        &state,
        "Renew its CA and the caBundle before the upgrade.",
    );
    Some(finding.seen(format!(
        "No certificate in its caBundle is valid after {last}."
    )))
}
