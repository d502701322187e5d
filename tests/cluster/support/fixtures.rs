//! Objects that need a port or a cluster of the test.

use super::{Cluster, Value, With, closed_port, items, json, object, rules};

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

/// A `client_config` at which nothing listens.
pub fn dead_url() -> Value {
    json!({"url": format!("https://127.0.0.1:{}/", closed_port())})
}

/// The `client_config` of a [`service`].
pub fn service_reference(namespace: &str, name: &str) -> Value {
    json!({"service": {"namespace": namespace, "name": name, "port": closed_port()}})
}
