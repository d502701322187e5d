//! The Pod that the Job controller makes of a Job.

use serde_json::{Value, json};

use crate::model::{
    SYSTEM,
    request::{Target, User, Verb, Write},
};

/// `admitted` is the server's answer to `job`, with its defaults, its generated labels and any
/// mutations.
pub fn of(job: &Write, admitted: &Value) -> Write {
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
