//! What is sent: kubeadm's own Job, and the Job controller's Pod.

use super::{JOB_CONTROLLER, comparable};
use crate::support::*;

/// The audit event of the product's latest create of `resource` in the namespace.
fn sent(ns: &Namespace, resource: &str) -> Value {
    let mut events = Vec::new();
    eventually("the audit event", || {
        events = ns.requests(&format!("/namespaces/{}/{resource}?", ns.name));
        !events.is_empty()
    });
    events.pop().unwrap()
}

fn image(event: &Value) -> &str {
    text(&event["requestObject"]["spec"]["template"]["spec"]["containers"][0]["image"])
}

#[test]
fn the_job_is_that_of_each_kubeadm() {
    let recorded: Value =
        serde_json::from_str(include_str!("../../data/kubeadm-jobs.json")).unwrap();
    for (version, real) in recorded.as_object().unwrap() {
        let ns = Cluster::shared().namespace("job");
        ns.check(json!({"kubeadm_version": version})).ready();
        let ours = sent(&ns, "jobs");
        assert_eq!(
            comparable(&ours["requestObject"]),
            comparable(&real["job"]),
            "{version}"
        );
        assert_eq!(ours["user"]["username"], real["user"]);
        assert!(text(&ours["requestURI"]).contains("timeout=10s"), "{ours}");
    }
}

#[test]
fn the_job_has_a_deadline_from_the_patch_release_that_added_it() {
    for (version, deadline) in [
        ("1.29.15", None),
        ("1.30.5", None),
        ("1.30.6", Some(20)),
        ("1.30", Some(20)),
        ("v1.31.1+k3s1", None),
        ("1.31.2", Some(20)),
        ("1.32.0", Some(20)),
    ] {
        let ns = Cluster::shared().namespace("deadline");
        ns.check(json!({"kubeadm_version": version})).ready();
        let spec = &sent(&ns, "jobs")["requestObject"]["spec"];
        assert_eq!(
            spec["activeDeadlineSeconds"].as_u64(),
            deadline,
            "{version}"
        );
    }
}

#[test]
fn the_image_can_be_chosen() {
    let ns = Cluster::shared().namespace("image");
    ns.check(json!({"image": "registry.example.com/pause:1"}))
        .ready();
    assert_eq!(image(&sent(&ns, "jobs")), "registry.example.com/pause:1");
}

#[test]
fn the_pod_is_the_job_controllers_and_nothing_is_stored() {
    let ns = Cluster::shared().namespace("pod");
    let outcome = ns.check(json!({}));
    assert_eq!(outcome.ready()["skipped_checks"], json!([]), "{outcome}");

    let event = sent(&ns, "pods");
    let metadata = &event["requestObject"]["metadata"];
    let owner = &metadata["ownerReferences"][0];
    assert_eq!(event["impersonatedUser"]["username"], JOB_CONTROLLER);
    assert_eq!(
        (&owner["kind"], &owner["controller"]),
        (&json!("Job"), &json!(true))
    );
    assert_eq!(
        metadata["generateName"],
        format!("{}-", text(&owner["name"]))
    );
    assert_eq!(
        metadata["labels"]["batch.kubernetes.io/job-name"],
        owner["name"]
    );
    for kind in [object("batch/v1", "Job", "any"), object("v1", "Pod", "any")] {
        assert_eq!(
            ns.get(&ns.collection(&ns.confine(kind)))["items"],
            json!([])
        );
    }
}

#[test]
fn without_impersonation_a_denied_pod_warns_and_an_outage_blocks() {
    let ns = Cluster::shared().namespace("caller");
    let (user, kubeconfig) = ns.service_account("caller");
    ns.grant(
        &user,
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "create"]}]),
    );
    let args = json!({"kubeconfig": kubeconfig, "retries": 0});

    let only_the_controller = format!("request.userInfo.username == '{JOB_CONTROLLER}'");
    let denial = bound(policy(&ns.name, &["pods"], &only_the_controller));
    ns.enforce(&denial);
    ns.check(json!({})).ready().lacks("policy_denied");
    let outcome = ns.check(args.clone());
    outcome.at_risk_of("policy_denied").culprit(&ns.name);
    assert!(
        outcome["skipped_checks"].to_string().contains("impersonat"),
        "{outcome}"
    );

    ns.lift(&denial);
    ns.enforce(&[webhook_configuration(&ns.name, &["pods"], dead_url())]);
    ns.check(args).blocked_by("webhook_unreachable");
}

#[test]
fn forbidden_reads_are_skipped_and_prove_nothing() {
    let ns = Cluster::shared().namespace("blind");
    let (user, kubeconfig) = ns.service_account("blind");
    ns.grant(
        &user,
        json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}]),
    );
    let outcome = ns.check(json!({"kubeconfig": kubeconfig}));
    assert!(
        outcome.unsure().codes("warning") == ["check_incomplete"]
            && outcome["skipped_checks"].to_string().contains("Nodes"),
        "{outcome}"
    );
}
