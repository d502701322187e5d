//! The `kubeadm` check, and the waiting and diagnosis that all checks share.

mod built_in;
mod differential;
mod discovery;
mod job;
mod nodes;
mod policies;
mod servers;
mod waiting;
mod webhooks;

use crate::support::*;

const JOB_CONTROLLER: &str = "system:serviceaccount:kube-system:job-controller";

/// For a fault that would be waited out.
fn one_round() -> Value {
    json!({"retries": 0})
}

/// Asserts that a blocker is waited for, as a run that goes on past the time to confirm it shows.
#[track_caller]
fn outlasts_fail_fast(check: impl Fn(Value) -> Outcome) -> Outcome {
    let outcome = check(json!({"retries": 2, "delay": "1100ms"}));
    assert_eq!(outcome.rounds(), 3, "{outcome}");
    outcome
}

/// What a Job was sent with, less what differs from run to run or between server versions.
fn comparable(job: &Value) -> Value {
    let name = job["metadata"]["name"].as_str();
    let name = name.map(|name| name.replace(|c: char| c.is_ascii_digit(), "0"));
    job.clone().with(json!({
        "metadata": {"name": name, "namespace": null, "creationTimestamp": null},
        "spec": {"template": {"metadata": {"creationTimestamp": null}}},
    }))
}
