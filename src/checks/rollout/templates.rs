//! The Pod that each built-in controller makes of its template.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    model::{
        SYSTEM,
        objects::{Meta, Owner, Partial, Pod},
        quantity,
        request::{Target, User, Verb, Write},
    },
    report::Object,
};

#[derive(Clone, Copy)]
pub struct Kind {
    api_version: &'static str,
    name: &'static str,
    /// The ServiceAccount of kube-system that it creates Pods as.
    account: &'static str,
}

impl Kind {
    pub fn of(owner: &Owner) -> Option<Self> {
        let all = [
            ("apps/v1", "ReplicaSet", "replicaset-controller"),
            ("apps/v1", "StatefulSet", "statefulset-controller"),
            ("batch/v1", "Job", "job-controller"),
            ("v1", "ReplicationController", "replication-controller"),
        ];
        let mut all = all.into_iter().map(|(api_version, name, account)| Self {
            api_version,
            name,
            account,
        });
        all.find(|it| it.api_version == owner.api_version && it.name == owner.kind)
    }

    pub fn target(self, controller: &Object) -> Target {
        Target {
            namespace: controller.namespace.clone(),
            ..Target::new(self.api_version, &format!("{}s", self.name.to_lowercase()))
                .named(&controller.name)
        }
    }
}

#[derive(Deserialize)]
pub struct Controller {
    metadata: Meta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    template: Option<Box<RawValue>>,
    replicas: u64,
    // The rest is a StatefulSet's.
    service_name: String,
    pod_management_policy: String,
    volume_claim_templates: Vec<Partial>,
    ordinals: Value,
    update_strategy: Value,
}

impl Controller {
    pub fn is_ordered(&self) -> bool {
        self.spec.pod_management_policy == "OrderedReady"
    }

    /// `sibling` is one of its Pods. None if its template need not be what it makes a Pod of.
    pub fn next_pod(&self, kind: Kind, object: &Object, sibling: &Pod) -> Option<Write> {
        if self.spec.update_strategy["rollingUpdate"]["partition"].as_u64() > Some(0) {
            return None;
        }
        let template: Value = serde_json::from_str(self.spec.template.as_ref()?.get()).ok()?;
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": format!("{}-", object.name),
                "labels": template["metadata"]["labels"],
                "annotations": template["metadata"]["annotations"],
                "finalizers": template["metadata"]["finalizers"],
                "ownerReferences": [{
                    "apiVersion": kind.api_version,
                    "kind": kind.name,
                    "name": object.name,
                    "uid": self.metadata.uid,
                    "controller": true,
                    "blockOwnerDeletion": true,
                }],
            },
            "spec": template["spec"].as_object()?,
        });
        if kind.name == "StatefulSet" {
            self.add_identity(&mut pod, sibling);
        }
        let target = Target::new("v1", "pods").within(&self.metadata.namespace);
        Some(Write {
            user: Some(User::service_account(SYSTEM, kind.account)),
            field_manager: "kube-controller-manager",
            wants_object: true,
            // They are of the workload as it has long been.
            wants_warnings: false,
            ..Write::new(format!("a new Pod of {object}"), Verb::Create, target, pod)
        })
    }

    /// That of the next ordinal: the evicted Pod still holds its own name.
    fn add_identity(&self, pod: &mut Value, sibling: &Pod) {
        const REVISION: &str = "controller-revision-hash";
        let ordinal = self.spec.replicas + self.spec.ordinals["start"].as_u64().unwrap_or(0);
        let name = format!("{}-{ordinal}", self.metadata.name);
        let labels = &mut pod["metadata"]["labels"];
        labels["statefulset.kubernetes.io/pod-name"] = json!(name);
        labels["apps.kubernetes.io/pod-index"] = json!(ordinal.to_string());
        labels[REVISION] = json!(
            sibling
                .metadata
                .labels
                .get(REVISION)
                .map_or("", String::as_str)
        );
        let claims = || {
            self.spec
                .volume_claim_templates
                .iter()
                .map(|it| &it.metadata.name)
        };
        let own = pod["spec"]["volumes"].as_array().into_iter().flatten();
        let own = own
            .filter(|volume| !claims().any(|claim| volume["name"] == **claim))
            .cloned();
        let claimed = claims().map(|claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}")}}));
        pod["spec"]["volumes"] = claimed.chain(own).collect();
        pod["spec"]["subdomain"] = json!(self.spec.service_name);
        pod["spec"]["hostname"] = json!(name);
        pod["metadata"]["name"] = json!(name);
    }
}

/// By how many such Pods a quota is over its limit, from the words of its refusal. One that is only
/// full has room again once the evicted Pod has given its equal share back.
pub fn overdraft(words: &str) -> usize {
    let amounts = |title: &str| {
        let list = words
            .rsplit_once(title)
            .unwrap_or_default()
            .1
            .split_whitespace()
            .next();
        let entries = list.unwrap_or_default().split(',');
        Vec::from_iter(entries.filter_map(|entry| {
            Some((quantity::parse(entry.split_once('=')?.1)? * 1000.0).round())
        }))
    };
    let excess = amounts("used: ")
        .into_iter()
        .zip(amounts("limited: "))
        .map(|(used, limit)| used - limit);
    let pods = excess
        .zip(amounts("requested: "))
        .map(|(excess, share)| (excess / share).ceil() as usize);
    pods.max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_quota_has_room_for_a_replacement() {
        for (used, limit, expected) in [
            ("pods=3", "pods=3", 0),
            ("pods=3", "pods=2", 1),
            ("pods=3,requests.cpu=1800m", "pods=3,requests.cpu=2", 0),
            ("pods=3,requests.cpu=1600m", "pods=3,requests.cpu=1", 2),
        ] {
            let words = format!(
                "exceeded quota: q, requested: pods=1,requests.cpu=500m, used: {used}, limited: {limit}"
            );
            assert_eq!(overdraft(&words), expected, "{words}");
        }
    }
}
