//! Policies that refuse for a while after an API server starts.

use crate::{
    findings::{Code, Finding},
    model::{
        Attributes, FailurePolicy, Labels, Namespaces, Outlook::Permanent, Phase, Policy, SYSTEM,
        Target,
    },
    text::some_of,
};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
pub const NAMESPACES: [&str; 2] = [SYSTEM, "kube-public"];

pub fn has_a_window(policy: &Policy) -> bool {
    let spec = &policy.spec;
    spec.failure_policy == FailurePolicy::Fail
        && spec
            .param_kind
            .as_ref()
            .is_some_and(|kind| !kind.is_built_in())
}

/// For a policy that has a binding. What the binding selects or does plays no part in this fault.
pub fn restart_window(
    phase: Phase,
    policy: &Policy,
    writes: &[Attributes],
    namespaces: &Namespaces,
) -> Vec<Finding> {
    let spec = &policy.spec;
    let Some(kind) = spec.param_kind.as_ref().filter(|_| has_a_window(policy)) else {
        return vec![];
    };
    let culprit = phase.policy(&policy.metadata.name);
    let hazard = |code, message: String, remedy: &str| {
        Finding::note(code, Permanent, message)
            .risk_if(code == Code::RestartWindowBlocksStartup)
            .seen(format!(
                "It is bound, has failurePolicy Fail, and takes parameters of the custom \
                 kind {kind}."
            ))
            .remedy(remedy)
            .culprit(culprit.clone(), "edit")
    };
    let writes = spec.match_constraints.covered(writes, namespaces);
    let window = (!writes.is_empty()).then(|| {
        let message = format!(
            "For up to 30s after an API server starts, {culprit} may refuse {}.",
            some_of(&writes, 4)
        );
        let remedy = "Exclude the writes that it affects in the policy's own \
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
    let namespaced = NAMESPACES.into_iter().flat_map(move |namespace| {
        ["roles", "rolebindings"].map(|resource| rbac(resource).within(namespace))
    });
    let labels = Labels::from([("kubernetes.io/bootstrapping".into(), "rbac-defaults".into())]);
    let targets = ["clusterroles", "clusterrolebindings"]
        .map(rbac)
        .into_iter()
        .chain(namespaced);
    targets.flat_map(move |target| {
        ["CREATE", "UPDATE"]
            .map(|operation| Attributes::new(operation, target.clone(), labels.clone()))
    })
}
