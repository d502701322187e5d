//! The Secrets and ConfigMaps without which the kubelet does not start a Plan's step.

use std::collections::BTreeSet;

use super::{plan::Plan, probes};
use crate::{
    findings::{Code, Finding, Outcome},
    knowledge::Context,
    model::{Fact, Object, Outlook::Permanent, Target},
};

/// The kind and name of each that is not optional.
fn needed(plan: &Plan) -> BTreeSet<(&'static str, &str)> {
    let mut all = BTreeSet::new();
    for step in [&plan.spec.prepare, &plan.spec.upgrade] {
        for (list, pointer, kind) in [
            ("envFrom", "/secretRef", "Secret"),
            ("envFrom", "/configMapRef", "ConfigMap"),
            ("envs", "/valueFrom/secretKeyRef", "Secret"),
            ("envs", "/valueFrom/configMapKeyRef", "ConfigMap"),
        ] {
            let items = step[list].as_array().into_iter().flatten();
            let sources = items.filter_map(|it| it.pointer(pointer));
            let names = sources.filter(|it| it["optional"] != true);
            let names = names.filter_map(|it| it["name"].as_str().filter(|it| !it.is_empty()));
            all.extend(names.map(|name| (kind, name)));
        }
    }
    all
}

/// Only metadata is read. No documented role may do that, so a refusal is only noted.
pub async fn missing(context: Context<'_>, plan: &Plan) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let namespace = &plan.metadata.namespace;
    for (kind, name) in needed(plan) {
        if probes::comes_with(context.settings, kind, name) {
            continue;
        }
        let source = Object::within(kind, namespace, name);
        let all = Target::new("v1", &format!("{}s", kind.to_lowercase()));
        match snapshot.metadata(&all.within(namespace).named(name)).await {
            Fact::Absent => outcome.absorb(lacks(plan, &source)),
            Fact::Unreadable(failure) if failure.is_forbidden() => {
                let note = format!("whether {source} exists: the caller may not get it");
                outcome.note(note);
            }
            other => {
                outcome.require(snapshot, &format!("the metadata of {source}"), other);
            }
        }
    }
    outcome
}

fn lacks(plan: &Plan, source: &Object) -> Finding {
    let message = format!("{} will stall: there is no {source}.", plan.object());
    Finding::blocker(Code::PlanStalled, Permanent, message)
        .seen("A step's envs or envFrom needs it, so the kubelet does not start that step.")
        .remedy("Create it, correct its name in the Plan, or mark it as optional there.")
        .concerning(source.to_string())
        .culprit(plan.object(), "edit")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn a_step_needs_what_it_names_unless_that_is_optional() {
        for (source, expected) in [
            ("envFrom: [{secretRef: {name: a}}]", Some("Secret")),
            ("envFrom: [{configMapRef: {name: a}}]", Some("ConfigMap")),
            (
                "envs: [{valueFrom: {secretKeyRef: {name: a}}}]",
                Some("Secret"),
            ),
            (
                "envs: [{valueFrom: {configMapKeyRef: {name: a}}}]",
                Some("ConfigMap"),
            ),
            ("envFrom: [{secretRef: {name: a, optional: true}}]", None),
            ("envs: [{name: a, value: b}]", None),
        ] {
            for step in ["prepare", "upgrade"] {
                let change = format!("spec: {{{step}: {{{source}}}}}");
                let plan: Plan = typed(servers_plan().with(change.as_str()));
                let expected = BTreeSet::from_iter(expected.map(|kind| (kind, "a")));
                assert_eq!(needed(&plan), expected, "{change}");
            }
        }
    }
}
