//! Plans that are given as probes, as they would be once applied.

use super::plan::{Plan, Status};
use crate::{
    findings::{
        Code,
        Grounds::{Doubtful, Harmless},
        Outcome,
    },
    settings::{Manifest, Settings},
};

/// Names more fields for the controller to hash.
const DIGEST: &str = "upgrade.cattle.io/digest";

/// Each replaces the stored Plan of its name, or joins them.
pub fn apply(settings: &Settings, stored: &[Plan], outcome: &mut Outcome) -> Vec<Plan> {
    let mut plans = stored.to_vec();
    let is_plan = |it: &&Manifest| it.api_version == "upgrade.cattle.io/v1" && it.kind == "Plan";
    for manifest in settings.probes.iter().filter(is_plan) {
        let generated = manifest.body["metadata"]["generateName"].as_str();
        let name = manifest
            .name
            .clone()
            .unwrap_or_else(|| format!("{}probe", generated.unwrap_or_default()));
        let mut plan: Plan = match serde_path_to_error::deserialize(&manifest.body) {
            Ok(plan) => plan,
            Err(error) => {
                outcome.gap(format!("the probe Plan {name} cannot be read"), error);
                continue;
            }
        };
        plan.metadata.name = name;
        plan.metadata.namespace = manifest
            .namespace
            .clone()
            .unwrap_or(settings.namespace.clone());
        let old = stored.iter().find(|old| old.object() == plan.object());
        plan.status = old.map(|old| kept_status(old, &plan)).unwrap_or_default();
        plan.is_probe = true;
        plans.retain(|other| other.object() != plan.object());
        plans.push(plan);
    }
    plans
}

/// Nodes stay up to date while nothing changes that the controller hashes.
fn kept_status(old: &Plan, new: &Plan) -> Status {
    let (before, after) = (&old.spec, &new.spec);
    let digests = [old, new].map(|plan| plan.metadata.annotations.get(DIGEST));
    if before == after && digests[0] == digests[1] {
        return old.status.clone();
    }
    let is_same_version = match after.version.as_str() {
        "" => before.version.is_empty() && before.channel == after.channel,
        _ => new.version() == old.version(),
    };
    let mut status = Status::default();
    if is_same_version {
        status.latest_version.clone_from(&old.status.latest_version);
        if before.service_account_name == after.service_account_name
            && before.secrets == after.secrets
            && digests == [None, None]
        {
            status.latest_hash.clone_from(&old.status.latest_hash);
        }
    }
    status
}

pub fn comes_with(settings: &Settings, kind: &str, name: &str) -> bool {
    (settings.probes.iter()).any(|it| it.kind == kind && it.name.as_deref() == Some(name))
}

/// A dry run creates nothing, so what comes with the Plan is still missing when its Job is tried.
pub fn allow_for_companions(settings: &Settings, plan: &Plan, outcome: &mut Outcome) {
    if !plan.is_probe {
        return;
    }
    let class = plan.spec.priority_class_name.as_str();
    if class.is_some_and(|name| comes_with(settings, "PriorityClass", name)) {
        let reason = "its PriorityClass is among the probes, and does not exist yet";
        outcome.demote(Harmless, reason, |finding| {
            finding.code == Code::ObjectInvalid
        });
    }
    for (kind, code) in [
        ("Namespace", Code::NamespaceUnavailable),
        ("ServiceAccount", Code::ServiceAccountMissing),
        ("ClusterRoleBinding", Code::RbacDenied),
        ("RoleBinding", Code::RbacDenied),
        ("Deployment", Code::PlanControllerDown),
    ] {
        if settings.probes.iter().any(|it| it.kind == kind) {
            let reason = format!("a {kind} among the probes may put that right");
            outcome.demote(Doubtful, &reason, |finding| finding.code == code);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    fn probing(probes: Value) -> Settings {
        Settings::new(json!({"probes": probes}).as_object().unwrap()).unwrap()
    }

    #[test]
    fn a_node_is_pending_again_when_the_hash_would_change() {
        let status = json!({"status": {"latestHash": "done", "latestVersion": "v1.33.2-k3s1"}});
        let stored = servers_plan().with(status);
        let mut node = server(NEW);
        let labels = &mut Rc::make_mut(&mut node).metadata.labels;
        labels.insert("plan.upgrade.cattle.io/servers".into(), "done".into());
        for (change, pending) in [
            (json!({}), &[false][..]),
            (json!({"spec": {"concurrency": 2}}), &[false]),
            (json!({"spec": {"version": "v1.34.1+k3s1"}}), &[true]),
            (
                json!({"spec": {"version": null, "channel": "stable"}}),
                &[true],
            ),
            (json!({"spec": {"serviceAccountName": "other"}}), &[true]),
            (
                json!({"metadata": {"annotations": {DIGEST: "spec.upgrade"}}}),
                &[true],
            ),
            (json!({"metadata": {"namespace": null}}), &[false, true]),
            (
                json!({"apiVersion": "other.io/v1", "metadata": {"name": "new"}}),
                &[false],
            ),
        ] {
            let settings = probing(json!([stored.clone().with(&change)]));
            let plans = apply(&settings, &[typed(stored.clone())], &mut Outcome::default());
            let found: Vec<_> = plans
                .iter()
                .map(|it| it.has_yet_to_upgrade(&node))
                .collect();
            assert_eq!(found, pending, "{change}");
        }
    }

    #[test]
    fn a_malformed_plan_is_a_gap_that_names_the_field() {
        let mut outcome = Outcome::default();
        let settings = probing(json!([
            servers_plan().with(json!({"spec": {"concurrency": "one"}}))
        ]));
        assert!(apply(&settings, &[], &mut outcome).is_empty());
        assert!(
            outcome
                .gaps
                .first()
                .unwrap()
                .to_string()
                .contains("spec.concurrency")
        );
    }
}
