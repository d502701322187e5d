//! What an upgrade writes about a node: the Node itself, and its API server's mirror Pod.

use serde_json::{Value, json};

use super::objects::{by_kubeadm, pause_image};
use crate::{
    knowledge::kubeadm::mirror_pod_name,
    model::{Meta, Node, SYSTEM, Target, User, Verb, Write},
};

/// Stands for the cordon, the labels, the taints and the uncordon. It changes nothing, so that no
/// webhook can take it for a cordon.
pub fn update(node: &Meta) -> Write {
    let target = Target::new("v1", "nodes").named(&node.name);
    Write {
        stored_labels: Some(node.labels.clone()),
        ..by_kubeadm("Node updates", Verb::Patch, target, json!({}))
    }
}

pub fn mirror_pod_target(node: Option<&Node>) -> Target {
    Target::new("v1", "pods")
        .within(SYSTEM)
        .named(&mirror_pod_name(node_name(node)))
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
                "image": pause_image(),
            }],
        },
    });
    let is_mirror =
        |pod: &&Value| pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_string();
    let source = existing.filter(is_mirror).unwrap_or(&invented);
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
    Write {
        user: node.map(|node| User::kubelet(&node.metadata.name)),
        field_manager: "kubelet",
        ..Write::new("the API server's mirror Pod", Verb::Create, target, pod)
    }
}
