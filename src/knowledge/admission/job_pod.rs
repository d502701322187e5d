//! The Pod that the Job controller makes of a Job.

use serde_json::{Value, json};

use crate::model::{SYSTEM, Target, User, Verb, Write, items};

const TRACKING: &str = "batch.kubernetes.io/job-tracking";

/// `admitted` is the server's answer to `job`, with its defaults, its generated labels and any
/// mutations.
pub fn of(job: &Write, admitted: &Value) -> Write {
    let source = if admitted["spec"]["template"].is_object() {
        admitted
    } else {
        &job.body
    };
    let (metadata, template) = (&source["metadata"], &source["spec"]["template"]);
    let owner = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": metadata["name"].as_str().unwrap_or("job"),
        "uid": metadata["uid"].as_str().unwrap_or("00000000-0000-0000-0000-000000000000"),
    });
    let label = format!("the Pod of {}", job.label);
    let mut pod = from_template(label, template, owner, "job-controller");
    let own = items(&template["metadata"]["finalizers"]).cloned();
    pod.body["metadata"]["finalizers"] = own.chain([TRACKING.into()]).collect();
    pod.target.namespace.clone_from(&job.target.namespace);
    pod
}

/// As any built-in controller does it, whose ServiceAccount is `account`. It has no namespace yet.
pub fn from_template(label: String, template: &Value, mut owner: Value, account: &str) -> Write {
    owner["controller"] = true.into();
    owner["blockOwnerDeletion"] = true.into();
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": format!("{}-", owner["name"].as_str().unwrap_or_default()),
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
            "finalizers": template["metadata"]["finalizers"],
            "ownerReferences": [owner],
        },
        "spec": template["spec"],
    });
    Write {
        user: Some(User::service_account(SYSTEM, account)),
        field_manager: "kube-controller-manager",
        wants_object: true,
        ..Write::new(label, Verb::Create, Target::new("v1", "pods"), pod)
    }
}
