//! The objects that an upgrade writes besides its Job.

use serde_json::{Value, json};

use super::{SYSTEM, kubeadm};
use crate::model::{
    objects::Node,
    request::{Target, User, Verb, Write},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// An object that the upgrade updates where it exists, and creates where it does not.
pub struct Stored {
    /// An empty patch, which puts the stored object through admission unchanged.
    pub update: Option<Write>,
    /// A stand-in of our own invention, under the real name.
    pub create: Write,
    /// Whether the upgrade writes it under the caller's identity.
    pub by_caller: bool,
}

fn by_kubeadm(label: &str, verb: Verb, target: Target, body: Value) -> Write {
    Write {
        field_manager: "kubeadm",
        patience: Some(kubeadm::PATIENCE),
        ..Write::new(label, verb, target, body)
    }
}

fn object(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
    mut body: Value,
) -> Stored {
    let resource = format!("{}s", kind.to_lowercase());
    let target = Target {
        namespace: namespace.map(str::to_owned),
        ..Target::new(api_version, &resource).named(name)
    };
    let label = format!("{kind} {name}");
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"]["name"] = name.into();
    Stored {
        update: Some(by_kubeadm(&label, Verb::Patch, target.clone(), json!({}))),
        create: by_kubeadm(&label, Verb::Create, target, body),
        by_caller: true,
    }
}

fn addon(app: &str) -> Value {
    let labels = json!({"k8s-app": app});
    let image = kubeadm::pause_image(kubeadm::NEWEST, "");
    let template = json!({
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": app, "image": image}]},
    });
    json!({
        "metadata": {"labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    })
}

pub fn stored() -> Vec<Stored> {
    let system = Some(SYSTEM);
    // Everyone holds this role, so binding it is no escalation for any caller.
    let binding = json!({
        "roleRef": {
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "system:public-info-viewer",
        },
    });
    let dns =
        json!({"metadata": {"labels": {"k8s-app": "kube-dns"}}, "spec": {"clusterIP": "None"}});
    vec![
        object("v1", "ConfigMap", system, "kubeadm-config", json!({})),
        object("v1", "ConfigMap", system, "kubelet-config", json!({})),
        // An existing Secret is never touched: the answer could carry its data.
        Stored {
            update: None,
            ..object("v1", "Secret", system, "kubeadm-certs", json!({}))
        },
        object("v1", "ServiceAccount", system, "kube-proxy", json!({})),
        object("v1", "Service", system, "kube-dns", dns),
        object(RBAC, "ClusterRole", None, "kubeadm:get-nodes", json!({})),
        object(
            RBAC,
            "ClusterRoleBinding",
            None,
            "kubeadm:get-nodes",
            binding.clone(),
        ),
        object(RBAC, "Role", system, "kubeadm:kubelet-config", json!({})),
        object(
            RBAC,
            "RoleBinding",
            system,
            "kubeadm:kubelet-config",
            binding,
        ),
        Stored {
            by_caller: false,
            ..object(
                "coordination.k8s.io/v1",
                "Lease",
                system,
                "kube-controller-manager",
                json!({}),
            )
        },
        object(
            "apps/v1",
            "DaemonSet",
            system,
            "kube-proxy",
            addon("kube-proxy"),
        ),
        object(
            "apps/v1",
            "Deployment",
            system,
            "coredns",
            addon("kube-dns"),
        ),
    ]
}

/// Stands for the cordon, the labels, the taints and the uncordon.
pub fn node_update(node: &Node) -> Write {
    let target = Target::new("v1", "nodes").named(&node.metadata.name);
    by_kubeadm("Node updates", Verb::Patch, target, json!({}))
}

pub fn mirror_pod_target(node: Option<&Node>) -> Target {
    Target::new("v1", "pods")
        .within(SYSTEM)
        .named(&mirror_pod_name(node_name(node)))
}

pub fn mirror_pod_name(node: &str) -> String {
    format!("kube-apiserver-{node}")
}

fn node_name(node: Option<&Node>) -> &str {
    node.map_or("control-plane", |node| &node.metadata.name)
}

/// What the kubelet creates for the restarted API server: a copy of `existing`, or else a stand-in.
pub fn mirror_pod(node: Option<&Node>, existing: Option<&Value>) -> Write {
    let target = mirror_pod_target(node);
    let invented = json!({
        "metadata": {
            "labels": {"component": "kube-apiserver", "tier": "control-plane"},
            "annotations": {
                "kubernetes.io/config.mirror": "0",
                "kubernetes.io/config.source": "file",
            },
        },
        "spec": {
            "nodeName": node_name(node),
            "hostNetwork": true,
            "containers": [{
                "name": "kube-apiserver",
                "image": kubeadm::pause_image(kubeadm::NEWEST, ""),
            }],
        },
    });
    let source = existing.unwrap_or(&invented);
    let owner = |node: &Node| {
        json!([{
            "apiVersion": "v1",
            "kind": "Node",
            "name": node.metadata.name,
            "uid": node.metadata.uid,
            "controller": true,
        }])
    };
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": target.name,
            "labels": source["metadata"]["labels"],
            "annotations": source["metadata"]["annotations"],
            "ownerReferences": node.map(owner),
        },
        "spec": source["spec"],
    });
    let kubelet = |node: &Node| User {
        name: format!("system:node:{}", node.metadata.name),
        groups: &["system:nodes"],
    };
    Write {
        user: node.map(kubelet),
        field_manager: "kubelet",
        ..Write::new("the API server's mirror Pod", Verb::Create, target, pod)
    }
}
