//! What kubeadm, the controllers and kubectl send during an upgrade. No I/O.

pub mod kubeadm;
pub mod objects;
pub mod plan_job;

use serde_json::{Value, json};

use crate::model::{
    matching::Attributes,
    objects::Node,
    request::{Target, User, Verb, Write},
};

pub const SYSTEM: &str = "kube-system";

/// The Pod that the Job controller makes. `admitted` is the server's answer to `job`, with its
/// defaults, its generated labels and any mutations.
pub fn pod_of(job: &Write, admitted: &Value) -> Write {
    let source = if admitted["spec"]["template"].is_object() {
        admitted
    } else {
        &job.body
    };
    let (metadata, template) = (&source["metadata"], &source["spec"]["template"]);
    let name = metadata["name"].as_str().unwrap_or("job");
    let inherited = template["metadata"]["finalizers"]
        .as_array()
        .into_iter()
        .flatten()
        .cloned();
    let finalizers: Vec<_> = inherited
        .chain(["batch.kubernetes.io/job-tracking".into()])
        .collect();
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": format!("{name}-"),
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
            "finalizers": finalizers,
            "ownerReferences": [{
                "apiVersion": "batch/v1",
                "kind": "Job",
                "name": name,
                "uid": metadata["uid"].as_str().unwrap_or("00000000-0000-0000-0000-000000000000"),
                "controller": true,
                "blockOwnerDeletion": true,
            }],
        },
        "spec": template["spec"],
    });
    let target = Target {
        namespace: job.target.namespace.clone(),
        ..Target::new("v1", "pods")
    };
    Write {
        user: Some(User::service_account(SYSTEM, "job-controller")),
        field_manager: "kube-controller-manager",
        wants_object: true,
        ..Write::new(
            format!("the Pod of {}", job.label),
            Verb::Create,
            target,
            pod,
        )
    }
}

pub fn eviction(namespace: &str, pod: &str) -> Write {
    let target = Target {
        subresource: Some("eviction"),
        ..Target::new("v1", "pods").within(namespace).named(pod)
    };
    let body = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod, "namespace": namespace},
    });
    Write {
        wants_object: true,
        ..Write::new("evictions", Verb::Create, target, body)
    }
}

/// Every write of a Plan's upgrade, for matching against webhooks.
pub fn plan_writes(job: &Write, node: &Node) -> Vec<Attributes> {
    let others = [
        pod_of(job, &job.body),
        objects::node_update(node),
        eviction(SYSTEM, ""),
    ];
    [job]
        .into_iter()
        .chain(&others)
        .map(Attributes::from)
        .collect()
}

/// Every write of kubeadm's upgrade, for matching against webhooks and policies.
pub fn kubeadm_writes() -> Vec<Attributes> {
    let job = kubeadm::job(kubeadm::NEWEST, SYSTEM, "", 0);
    let mut node = Node::default();
    node.metadata.labels.insert(
        "node-role.kubernetes.io/control-plane".into(),
        String::new(),
    );
    let others = [
        job.clone(),
        pod_of(&job, &job.body),
        objects::node_update(&node),
        objects::mirror_pod(None, None),
        eviction(SYSTEM, ""),
    ];
    let stored = objects::stored().into_iter().flat_map(|object| {
        let create = Attributes::from(&object.create);
        [
            Attributes {
                operation: "UPDATE",
                ..create.clone()
            },
            create,
        ]
    });
    others.iter().map(Attributes::from).chain(stored).collect()
}
