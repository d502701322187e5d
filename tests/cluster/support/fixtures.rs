//! Small valid objects. Adjust them with [`With`](super::With).

use super::{Cluster, Value, With, closed_port, items, json, text};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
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

/// A Service of the Pods labelled with its name, on [`closed_port`].
pub fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": closed_port()}]});
    object("v1", "Service", name).with(json!({"spec": spec}))
}

/// The EndpointSlice of a Service whose backends are these stored Pods, each as ready as its Pod.
pub fn endpoint_slice(service: &str, pods: &[Value]) -> Value {
    let endpoint = |(index, pod): (usize, &Value)| {
        let (name, namespace) = (&pod["metadata"]["name"], &pod["metadata"]["namespace"]);
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        json!({
            // Never dialled: the API server calls the Service's own address.
            "addresses": [format!("192.0.2.{}", index + 1)],
            "conditions": {"ready": items(&pod["status"]["conditions"]).iter().any(is_ready)},
            "nodeName": pod["spec"]["nodeName"],
            "targetRef": {"kind": "Pod", "name": name, "namespace": namespace},
        })
    };
    object("discovery.k8s.io/v1", "EndpointSlice", service).with(json!({
        "metadata": {"labels": {"kubernetes.io/service-name": service}},
        "addressType": "IPv4",
        "ports": [{"port": closed_port()}],
        "endpoints": pods.iter().enumerate().map(endpoint).collect::<Value>(),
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

/// A fail-closed policy that adds `labels`, a CEL map. `None` before Kubernetes 1.32.
pub fn mutating_policy(
    cluster: &Cluster,
    name: &str,
    resources: &[&str],
    labels: &str,
) -> Option<Value> {
    let version = format!(
        "admissionregistration.k8s.io/{}",
        cluster.mutating_policy_api.as_ref()?
    );
    let expression = format!("Object{{metadata: Object.metadata{{labels: {labels}}}}}");
    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}});
    Some(
        object(&version, "MutatingAdmissionPolicy", name).with(json!({"spec": {
            "matchConstraints": {"resourceRules": rules(resources)},
            "reinvocationPolicy": "Never",
            "mutations": [mutation],
        }})),
    )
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

/// A `client_config` at which nothing listens.
pub fn dead_url() -> Value {
    json!({"url": format!("https://127.0.0.1:{}/", closed_port())})
}

/// The `client_config` of a [`service`].
pub fn service_reference(namespace: &str, name: &str) -> Value {
    json!({"service": {"namespace": namespace, "name": name, "port": closed_port()}})
}
