//! The Pod that each built-in controller makes of its template.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    knowledge::admission::job_pod,
    model::{Amounts, Meta, Object, Owner, Partial, Pod, PodSpec, Target, Write},
};

pub const REVISION: &str = "controller-revision-hash";
/// The labels that tell a StatefulSet's Pods apart.
pub const IDENTITY: [&str; 2] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

/// Of a StatefulSet that makes a Pod only when all before it are ready.
#[derive(Clone, Copy, Default)]
pub struct Sequence {
    pub first: u64,
    /// The ordinal after its last.
    pub end: u64,
    pub min_ready: Duration,
}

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
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    update_revision: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    template: Option<Box<RawValue>>,
    replicas: u64,
    min_ready_seconds: u64,
    // The rest is a StatefulSet's.
    service_name: String,
    pod_management_policy: String,
    volume_claim_templates: Vec<Partial>,
    ordinals: Value,
    update_strategy: Value,
}

impl Controller {
    pub fn sequence(&self) -> Option<Sequence> {
        (self.spec.pod_management_policy == "OrderedReady").then(|| Sequence {
            first: self.first_ordinal(),
            end: self.first_ordinal() + self.spec.replicas,
            min_ready: Duration::from_secs(self.spec.min_ready_seconds),
        })
    }

    /// That of every Pod that a StatefulSet makes from now on.
    pub fn revision(&self) -> Option<String> {
        self.status
            .update_revision
            .clone()
            .filter(|_| !self.is_partitioned())
    }

    /// Where a change to its template lasts: a Deployment, a CronJob or an operator overwrites it.
    pub fn source(&self, itself: &Object) -> Object {
        let owner = self.metadata.controller();
        owner.map_or(itself.clone(), |it| {
            Object::within(&it.kind, &self.metadata.namespace, &it.name)
        })
    }

    fn first_ordinal(&self) -> u64 {
        self.spec.ordinals["start"].as_u64().unwrap_or(0)
    }

    fn is_partitioned(&self) -> bool {
        self.spec.update_strategy["rollingUpdate"]["partition"].as_u64() > Some(0)
    }

    /// `sibling` is one of its Pods. None if its template need not be what it makes a Pod of.
    pub fn next_pod(&self, kind: Kind, object: &Object, sibling: &Pod) -> Option<Write> {
        if self.is_partitioned() {
            return None;
        }
        let template: Value = serde_json::from_str(self.spec.template.as_ref()?.get()).ok()?;
        template["spec"].as_object()?;
        let owner = json!({"apiVersion": kind.api_version, "kind": kind.name, "name": object.name, "uid": self.metadata.uid});
        let label = format!("a new Pod of {object}");
        let mut pod = job_pod::from_template(label, &template, owner, kind.account);
        pod.target.namespace = Some(self.metadata.namespace.clone());
        // They are of the workload as it has long been.
        pod.wants_warnings = false;
        if kind.name == "StatefulSet" {
            self.add_identity(&mut pod.body, sibling);
        }
        Some(pod)
    }

    /// That of the next ordinal: the evicted Pod still holds its own name.
    fn add_identity(&self, pod: &mut Value, sibling: &Pod) {
        let ordinal = self.spec.replicas + self.first_ordinal();
        let name = format!("{}-{ordinal}", self.metadata.name);
        let labels = &mut pod["metadata"]["labels"];
        labels[IDENTITY[0]] = json!(name);
        labels[IDENTITY[1]] = json!(ordinal.to_string());
        let revision = sibling.metadata.labels.get(REVISION);
        labels[REVISION] = json!(revision.map_or("", String::as_str));
        let templates = &self.spec.volume_claim_templates;
        let claims = || templates.iter().map(|it| &it.metadata.name);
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

/// How many Pods like `old` must go, besides itself, before a quota admits its replacement. `words`
/// are those of the refusal. One that is only full has room once the old Pod's share is back.
pub fn overdraft(words: &str, old: &PodSpec) -> usize {
    let amounts = |title: &str| -> Amounts {
        let (_, rest) = words.rsplit_once(title).unwrap_or_default();
        let list = rest.split_whitespace().next().unwrap_or_default();
        let entries = list.split(',').filter_map(|entry| entry.split_once('='));
        let entries = entries.map(|(name, amount)| (name.trim_start_matches("requests."), amount));
        Amounts::deserialize(Value::from_iter(entries)).unwrap_or_default()
    };
    let (used, limits) = (amounts("used: "), amounts("limited: "));
    let lacking = |(name, wanted): (&String, &i64)| {
        // Limits, and what else is not requested, are taken to be as before.
        let share = old
            .requests
            .iter()
            .find(|it| it.0 == *name)
            .map_or(*wanted, |it| it.1);
        let excess = used.0.get(name)? - share + wanted - limits.0.get(name)?;
        Some(
            usize::try_from(excess)
                .ok()?
                .div_ceil(usize::try_from(share.max(1)).ok()?),
        )
    };
    amounts("requested: ")
        .0
        .iter()
        .filter_map(lacking)
        .max()
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::typed;

    #[test]
    fn a_full_quota_has_room_for_a_replacement_that_is_no_larger() {
        let old = typed(json!({"containers": [{"resources": {"requests": {"cpu": "500m"}}}]}));
        for (name, [wanted, used, limit], expected) in [
            ("pods", ["1", "3", "3"], 0),
            ("count/pods", ["1", "3", "2"], 1),
            ("requests.cpu", ["500m", "1800m", "2"], 0),
            ("requests.cpu", ["500m", "1600m", "1"], 2),
            ("cpu", ["1", "1800m", "2"], 1),
            ("limits.memory", ["1Gi", "1536Mi", "2Gi"], 0),
        ] {
            let words = format!(
                "exceeded quota: q, requested: {name}={wanted}, used: {name}={used}, limited: {name}={limit}"
            );
            assert_eq!(overdraft(&words, &old), expected, "{words}");
        }
    }
}
