//! Quotas on the number of objects. A create is charged even if it ends in "already exists", until
//! the quota is next counted. A dry run is not, so dry runs show only whether there is room for one.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    knowledge::writes::objects::{How, Object},
    model::{self, Amounts, Meta, Outlook, SYSTEM},
    text::some_of,
};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Quota {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    scopes: Vec<IgnoredAny>,
    scope_selector: Option<IgnoredAny>,
}

/// Admission goes by this, and not by the spec.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Status {
    hard: Amounts,
    used: Amounts,
}

/// An object that kubeadm is not told to leave alone.
pub struct Create<'a> {
    pub object: &'a Object,
    pub exists: bool,
}

impl Create<'_> {
    /// Where an add-on's object is absent, the upgrade may well skip that add-on.
    fn is_certain(&self) -> bool {
        self.object.how == How::CreateFirst && (self.exists || !self.object.is_of_addon())
    }
}

/// With several control-plane nodes the add-ons come with the last, and by then a restarted
/// controller manager has counted the quota again.
pub fn too_small(quota: &Quota, creates: &[Create], has_several_nodes: bool) -> Vec<Finding> {
    // A scope selects none of these kinds.
    if !quota.spec.scopes.is_empty() || quota.spec.scope_selector.is_some() {
        return vec![];
    }
    let of_resource = |(resource, hard): (&String, &i64)| {
        let room = usize::try_from(hard - quota.status.used.0.get(resource)?).unwrap_or(0);
        let charged = creates
            .iter()
            .filter(|it| it.object.is_charged_to(resource));
        let charged = Vec::from_iter(charged);
        let certain = |of_addon| {
            let share = charged
                .iter()
                .filter(|it| it.object.is_of_addon() == of_addon);
            share.filter(|it| it.is_certain()).count()
        };
        let at_once = match has_several_nodes {
            true => certain(false).max(certain(true)),
            false => certain(false) + certain(true),
        };
        (room < charged.len()).then(|| {
            let finding = no_room(quota, resource, room, &charged);
            let reason = "kubeadm may leave some of them alone, or create them after the quota is counted again";
            finding.demoted_if(room >= at_once, Doubtful, reason)
        })
    };
    quota.status.hard.0.iter().filter_map(of_resource).collect()
}

fn no_room(quota: &Quota, resource: &str, room: usize, charged: &[&Create]) -> Finding {
    let object = model::Object::within("ResourceQuota", SYSTEM, &quota.metadata.name);
    let message = format!(
        "{object} has room for {room} more of {resource}, and kubeadm creates up to {}.",
        charged.len()
    );
    // What an earlier upgrade was charged comes back within minutes.
    Finding::blocker(Code::QuotaDenied, Outlook::Unknown, message)
        .concerning(resource)
        .seen(format!(
            "kubeadm creates {}. Each create is charged to the quota, even if the object exists.",
            some_of(charged.iter().map(|it| it.object.label()), 10)
        ))
        .remedy(format!(
            "Raise the quota's {resource} by {} or more.",
            charged.len() - room
        ))
        .culprit(object, "edit")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::writes::objects::OBJECTS};

    #[test]
    fn only_room_for_fewer_than_the_certain_creates_blocks() {
        const ROLES: &str = "count/roles.rbac.authorization.k8s.io";
        for (resource, room, state, expected) in [
            ("configmaps", -1, "", "blocker"),
            ("configmaps", 2, "", "blocker"),
            ("count/configmaps", 2, "", "blocker"),
            ("configmaps", 3, "", "warning"),
            ("configmaps", 4, "", ""),
            ("configmaps", 1, "several", "blocker"),
            ("configmaps", 2, "several", "warning"),
            ("configmaps", 1, "absent", "blocker"),
            ("configmaps", 2, "absent", "warning"),
            ("count/configmaps", 0, "scoped", ""),
            (ROLES, 2, "", "blocker"),
            (ROLES, 3, "", ""),
            ("count/serviceaccounts", 1, "", "blocker"),
            ("count/serviceaccounts", 2, "", ""),
            ("count/daemonsets.apps", 1, "", ""),
            ("services", 0, "", ""),
            ("secrets", 0, "", ""),
            ("count/leases.coordination.k8s.io", 0, "", ""),
            ("count/roles.example.com", 0, "", ""),
        ] {
            let quota = typed(json!({
                "spec": {"scopes": Vec::from_iter((state == "scoped").then_some("BestEffort"))},
                "status": {"hard": {resource: "9"}, "used": {resource: (9 - room).to_string()}},
            }));
            let exists = state != "absent";
            let creates = Vec::from_iter(OBJECTS.iter().map(|object| Create { object, exists }));
            let found = too_small(&quota, &creates, state == "several");
            let found: String = found.iter().map(|it| it.severity.to_string()).collect();
            assert_eq!(found, expected, "{resource} {room} {state}");
        }
    }
}
