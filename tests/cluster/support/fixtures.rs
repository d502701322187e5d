//! Objects that only the cluster tests need.

use std::process::Command;

use super::*;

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

/// The flags for a cluster that has mutating policies, which came with 1.32. Under an older
/// Kubernetes they choose a newer one, and install it.
pub fn with_mutating_policies() -> &'static [&'static str] {
    const NEWER: &[&str] = &["--version=1.34"];
    let install = |flags: &[&str]| {
        let installed = python()
            .args(["-m", "testbed", "install"])
            .args(flags)
            .output()
            .unwrap();
        assert!(installed.status.success(), "{installed:?}");
        String::from_utf8(installed.stdout).unwrap().into_value()
    };
    let server = format!("{}/kube-apiserver", text(&install(&[])["bin"]));
    let said = Command::new(server)
        .arg("--version")
        .output()
        .unwrap()
        .stdout;
    let minor = str::from_utf8(&said).unwrap().split('.').nth(1).unwrap();
    if minor.parse::<u32>().unwrap() >= 32 {
        return &[];
    }
    install(NEWER);
    NEWER
}

/// A fail-closed policy that adds `labels`, a CEL map, for a cluster [`with_mutating_policies`].
pub fn mutating_policy(cluster: &Cluster, name: &str, resources: &[&str], labels: &str) -> Value {
    let version = format!(
        "admissionregistration.k8s.io/{}",
        cluster.mutating_policy_api.as_ref().unwrap()
    );
    let expression = format!("Object{{metadata: Object.metadata{{labels: {labels}}}}}");
    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}});
    object(&version, "MutatingAdmissionPolicy", name).with(json!({"spec": {
        "matchConstraints": {"resourceRules": rules(resources)},
        "reinvocationPolicy": "Never",
        "mutations": [mutation],
    }}))
}

/// A `client_config` at which nothing listens.
pub fn dead_url() -> Value {
    json!({"url": format!("https://127.0.0.1:{}/", closed_port())})
}

/// The `client_config` of a [`service`].
pub fn service_reference(namespace: &str, name: &str) -> Value {
    json!({"service": {"namespace": namespace, "name": name, "port": closed_port()}})
}

const COREFILE: &str = "errors\nhealth {\nlameduck 5s\n}\nready\n\
    kubernetes cluster.local in-addr.arpa ip6.arpa {\npods insecure\nfallthrough in-addr.arpa\nttl 30\n}\n\
    prometheus :9153\nforward . /etc/resolv.conf {\nmax_concurrent 1000\n}\n\
    cache 30\nloop\nreload\nloadbalance";

/// `reference` follows the image's name: a tag, a digest or both.
pub fn coredns(name: &str, reference: &str) -> Value {
    let image = json!({"image": format!("mirror.example.com:5000/coredns{reference}")});
    within("kube-system", workload("Deployment", name))
        .with(labelled(json!({"k8s-app": "kube-dns"})))
        .with_at("/spec/template/spec/containers/0", image)
}

/// kubeadm's own Corefile, with `more` in its server block.
pub fn corefile(more: &str) -> Value {
    let data = json!({"Corefile": format!(".:53 {{\n{more}\n{COREFILE}\n}}\n")});
    within("kube-system", object("v1", "ConfigMap", "coredns")).with(json!({"data": data}))
}

/// `kubeadm-config` with these further fields, and `kubelet-config`, as kubeadm stores them.
pub fn stored_configuration(cluster: &Cluster, fields: Value) -> [Value; 2] {
    let configuration = json!({
        "apiVersion": Stage::config_api(cluster),
        "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{}", cluster.version),
    });
    let kubelet =
        json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"});
    [
        (
            "kubeadm-config",
            "ClusterConfiguration",
            configuration.with(fields),
        ),
        ("kubelet-config", "kubelet", kubelet),
    ]
    .map(|(name, key, content)| {
        within("kube-system", object("v1", "ConfigMap", name))
            .with(json!({"data": {key: content.to_string()}}))
    })
}

/// kubeadm's DaemonSet, before it has any Pod.
pub fn kube_proxy(version: &str) -> Value {
    within("kube-system", workload("DaemonSet", "kube-proxy")).with_at(
        "/spec/template/spec/containers/0",
        json!({"image": format!("kube-proxy:{version}")}),
    )
}
