//! The Job of kubeadm's `CreateJob` preflight check, by version.

use std::time::Duration;

use serde_json::json;

use super::configuration::ClusterConfiguration;
use crate::{
    model::{Target, Verb, Write, version::Version},
    releases::Release,
};

pub const NEWEST: Version = Version {
    minor: 36,
    patch: None,
    is_prerelease: false,
};
/// The timeout that kubeadm's client puts on each request.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const NAME: &str = "upgrade-health-check";

/// How long kubeadm waits for the Job to complete.
pub fn completion_wait(version: Version) -> Duration {
    Duration::from_secs(if version.minor >= 36 { 60 } else { 15 })
}

pub fn pause_image(version: Version, cluster: &ClusterConfiguration) -> String {
    let nearest = Release::of(version.minor.clamp(Release::OLDEST, Release::NEWEST));
    let tag = nearest.map_or("", |release| &release.kubeadm.images.pause);
    format!("{}/pause:{tag}", cluster.repository("pause"))
}

/// Field for field, since a policy can tell any difference.
pub fn write(version: Version, namespace: &str, image: &str, unix_millis: i64) -> Write {
    let lifetime = completion_wait(version).as_secs() + 5;
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": namespace},
        "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": lifetime,
            "template": {"spec": {
                "restartPolicy": "Never",
                "securityContext": {"runAsUser": 999, "runAsGroup": 999, "runAsNonRoot": true},
                "tolerations": [{
                    "key": "node-role.kubernetes.io/control-plane",
                    "effect": "NoSchedule",
                }],
                "containers": [{"name": NAME, "image": image, "args": ["-v"]}],
            }},
        },
    });
    // The deadline came with 1.32, and was carried back to 1.30.6 and 1.31.2.
    if !matches!(
        (version.minor, version.patch),
        (..=29, _) | (30, Some(..6)) | (31, Some(..2))
    ) {
        job["spec"]["activeDeadlineSeconds"] = lifetime.into();
    }
    match version.minor {
        ..=31 => job["metadata"]["generateName"] = format!("{NAME}-").into(),
        32.. => job["metadata"]["name"] = format!("{NAME}-{unix_millis}").into(),
    }
    Write {
        field_manager: "kubeadm",
        timeout: Some(REQUEST_TIMEOUT),
        wants_object: true,
        ..Write::new(
            "kubeadm's health-check Job",
            Verb::Create,
            Target::new("batch/v1", "jobs").within(namespace),
            job,
        )
    }
}
