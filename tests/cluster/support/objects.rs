//! Small valid objects, for these tests and the table tests in `src/`. Adjust them with [`With`].

use serde_json::{Value, json};

/// An object, as JSON or as YAML text.
pub trait Manifest {
    fn into_value(self) -> Value;
}

impl Manifest for Value {
    fn into_value(self) -> Value {
        self
    }
}

impl Manifest for &Value {
    fn into_value(self) -> Value {
        self.clone()
    }
}

impl Manifest for &str {
    fn into_value(self) -> Value {
        serde_saphyr::from_str(self).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl Manifest for String {
    fn into_value(self) -> Value {
        self.as_str().into_value()
    }
}

/// Adjusts a fixture.
pub trait With {
    /// Merges `changes` in, as a JSON merge patch does: null removes, and a list replaces.
    fn with(self, changes: impl Manifest) -> Value;

    /// Merges `changes` into the part at `pointer`, such as `/webhooks/0`.
    fn with_at(self, pointer: &str, changes: impl Manifest) -> Value;
}

impl With for Value {
    fn with(self, changes: impl Manifest) -> Value {
        let changes = match changes.into_value() {
            Value::Object(changes) => changes,
            other => return other,
        };
        let mut fields = match self {
            Value::Object(fields) => fields,
            _ => serde_json::Map::new(),
        };
        for (key, change) in changes {
            let old = fields.remove(&key).unwrap_or_default();
            if !change.is_null() {
                fields.insert(key, old.with(change));
            }
        }
        fields.into()
    }

    fn with_at(mut self, pointer: &str, changes: impl Manifest) -> Value {
        let part = self
            .pointer_mut(pointer)
            .unwrap_or_else(|| panic!("no {pointer}"));
        *part = part.take().with(changes);
        self
    }
}

/// The string at `value`.
#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The items of the array at `value`; none for null.
#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        other => panic!("{other} is not an array"),
    }
}

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn within(namespace: &str, object: Value) -> Value {
    object.with(json!({"metadata": {"namespace": namespace}}))
}

/// The `status` of a Node or Pod that is, or is not, Ready.
pub fn readiness(ready: bool) -> Value {
    json!({"conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}]})
}

/// A Ready Linux worker.
pub fn node(name: &str) -> Value {
    let room = json!({"cpu": "8", "memory": "16Gi", "pods": "110"});
    object("v1", "Node", name).with(json!({
        "metadata": {"labels": {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name}},
        "status": readiness(true).with(json!({
            "nodeInfo": {"operatingSystem": "linux"}, "capacity": room, "allocatable": room,
        })),
    }))
}

/// The label and taint that kubeadm gives a control-plane Node: `node("a").with(control_plane())`.
pub fn control_plane() -> Value {
    json!({
        "metadata": {"labels": {CONTROL_PLANE: ""}},
        "spec": {"taints": [{"key": CONTROL_PLANE, "effect": "NoSchedule"}]},
    })
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "main", "image": "registry.k8s.io/pause:3.10"}]})
}

/// A running, Ready Pod on `node`, labelled `app`, that no controller owns.
pub fn pod(name: &str, node: &str, app: &str) -> Value {
    object("v1", "Pod", name).with(json!({
        "metadata": {"labels": {"app": app}},
        "spec": pod_spec().with(json!({"nodeName": node})),
        "status": readiness(true).with(json!({"phase": "Running"})),
    }))
}

/// A `ReplicaSet`, `Deployment` or the like of the Pods labelled `app`, and named so.
pub fn workload(kind: &str, app: &str) -> Value {
    object("apps/v1", kind, app).with(json!({"spec": {
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}, "spec": pod_spec()},
    }}))
}

/// Makes the stored object `owner` the controller: `pod(..).with(owned_by(&set))`.
pub fn owned_by(owner: &Value) -> Value {
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
    }]}})
}

/// A budget over the Pods labelled `app`, with a `limit` such as `{"minAvailable": 1}`.
pub fn budget(name: &str, app: &str, limit: Value) -> Value {
    let spec = limit.with(json!({"selector": {"matchLabels": {"app": app}}}));
    object("policy/v1", "PodDisruptionBudget", name).with(json!({"spec": spec}))
}

/// A Job for kube-system.
pub fn job(name: &str) -> Value {
    object("batch/v1", "Job", name).with(json!({
        "metadata": {"namespace": "kube-system"},
        "spec": {"template": {"spec": pod_spec().with(json!({"restartPolicy": "Never"}))}},
    }))
}

/// A cluster-wide kind `group/v1` that takes any fields.
pub fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let name = format!("{plural}.{group}");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name).with(json!({"spec": {
        "group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
        "versions": [
            {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
        ],
    }}))
}

/// As [`crd`], for a kind in namespaces and with a status of its own.
pub fn namespaced_crd(group: &str, version: &str, kind: &str) -> Value {
    crd(group, kind)
        .with(json!({"spec": {"scope": "Namespaced"}}))
        .with_at(
            "/spec/versions/0",
            json!({"name": version, "subresources": {"status": {}}}),
        )
}

/// Admission rules that match creating and updating `resources`, in any group.
pub fn rules(resources: &[&str]) -> Value {
    json!([{
        "apiGroups": ["*"], "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"], "resources": resources,
    }])
}

/// A fail-closed validating policy that admits `resources` where `expression` is true.
pub fn policy(name: &str, resources: &[&str], expression: &str) -> Value {
    object(ADMISSION, "ValidatingAdmissionPolicy", name).with(json!({"spec": {
        "matchConstraints": {"resourceRules": rules(resources)},
        "validations": [{"expression": expression}],
    }}))
}

/// Gives a policy parameters: `policy(..).with(param_kind("example.com/v1", "Limit"))`.
pub fn param_kind(api_version: &str, kind: &str) -> Value {
    json!({"spec": {"paramKind": {"apiVersion": api_version, "kind": kind}}})
}

/// A denying binding, `POLICY-binding`. Any parameter is named `default`, and must exist.
pub fn binding(policy: &Value) -> Value {
    let (name, kind) = (text(&policy["metadata"]["name"]), text(&policy["kind"]));
    let has_params = !policy["spec"]["paramKind"].is_null();
    object(text(&policy["apiVersion"]), &format!("{kind}Binding"), &format!("{name}-binding")).with(json!({"spec": {
        "policyName": name,
        "validationActions": kind.starts_with("Validating").then_some(["Deny"]),
        "paramRef": has_params.then(|| json!({"name": "default", "parameterNotFoundAction": "Deny"})),
    }}))
}

/// The policy and its [`binding`], to enforce.
pub fn bound(policy: Value) -> [Value; 2] {
    let binding = binding(&policy);
    [policy, binding]
}

/// A validating configuration of one fail-closed webhook, `NAME.example.com`.
pub fn webhook_configuration(name: &str, resources: &[&str], client_config: Value) -> Value {
    object(ADMISSION, "ValidatingWebhookConfiguration", name).with(json!({"webhooks": [{
        "name": format!("{name}.example.com"),
        "clientConfig": client_config,
        "rules": rules(resources),
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }]}))
}

/// A budget that wants `desired` of `expected` Pods, and has `healthy`.
pub fn counted_budget(name: &str, app: &str, [desired, expected, healthy]: [u32; 3]) -> Value {
    budget(name, app, json!({"minAvailable": desired})).with(json!({"status": {
        "observedGeneration": 1, "desiredHealthy": desired, "expectedPods": expected,
        "currentHealthy": healthy, "disruptionsAllowed": healthy.saturating_sub(desired),
    }}))
}

pub fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}
