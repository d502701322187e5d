//! Whether the control plane is in a state for kubeadm to work with.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;

use crate::{
    model::{
        objects::{Node, Pod, age},
        version::Version,
    },
    report::{
        Code, Finding, Object,
        Outlook::{Transient, Unknown},
        text::{some_of, span},
    },
    upgrade::{SYSTEM, objects::mirror_pod_name},
};

/// A component that lost its Lease is restarted, with a back-off, well within this.
const LEADER_RETURNS_WITHIN: Duration = Duration::from_secs(300);

/// As kubeadm's `ControlPlaneNodesReady`, to which a node with no Ready condition is ready.
pub fn not_ready(node: &Node) -> Option<Finding> {
    let ready = node
        .status
        .conditions
        .get("Ready")
        .filter(|ready| node.is_control_plane() && ready.status != "True")?;
    let node = Object::global("Node", &node.metadata.name);
    let finding = Finding::blocker(
        Code::ControlPlaneNotReady,
        Transient,
        format!("The control-plane {node} is not Ready."),
    )
    .seen(format!(
        "Ready is {}. {} {}",
        ready.status, ready.reason, ready.message
    ))
    .remedy(
        "If it lasts, check the kubelet, the container runtime and the network \
         plugin on that node.",
    );
    Some(finding.command(node.kubectl("describe")).about(node))
}

/// kubeadm reads its node's address from the API server's mirror Pod. `pods` are those of the
/// control plane's tier: only a node with another of them is known to run static Pods.
pub fn mirror_pod_missing(node: &Node, pods: &[Pod]) -> Option<Finding> {
    if !(node.is_control_plane() && node.is_ready()) {
        return None;
    }
    let name = &node.metadata.name;
    let components: BTreeSet<&str> = pods
        .iter()
        .filter(|pod| pod.node() == name && pod.is_mirror())
        .filter_map(|pod| Some(pod.metadata.labels.get("component")?.as_str()))
        .collect();
    let missing = !components.is_empty() && !components.contains("kube-apiserver");
    let finding = Finding::blocker(
        Code::MirrorPodMissing,
        Transient,
        format!(
            "The API server on {name} has no mirror Pod, and kubeadm cannot start there without it."
        ),
    )
    .about(Object::within("Pod", SYSTEM, &mirror_pod_name(name)))
    .seen(format!(
        "The node has mirror Pods for {} only.",
        some_of(&components, 5)
    ))
    .remedy(
        "A kubelet that was refused can take three minutes to try again. If it lasts, \
         search that kubelet's log for \"mirror pod\".",
    );
    missing.then_some(finding)
}

pub fn leader_lease_stale(lease: &Lease, now: Timestamp) -> Option<Finding> {
    let name = lease
        .metadata
        .name
        .as_deref()
        .filter(|name| ["kube-controller-manager", "kube-scheduler"].contains(name))?;
    let spec = lease.spec.as_ref()?;
    let silence = age(now, spec.renew_time.as_ref()?.0);
    let term = Duration::from_secs(
        spec.lease_duration_seconds
            .and_then(|seconds| seconds.try_into().ok())
            .unwrap_or(15),
    );
    let released = spec.holder_identity.as_deref() == Some("");
    let outlook = if silence < LEADER_RETURNS_WITHIN {
        Transient
    } else {
        Unknown
    };
    let finding = Finding::blocker(
        Code::LeaderLeaseStale,
        outlook,
        format!("No {name} is leading, so a Job would not run."),
    )
    .about(Object::within("Lease", SYSTEM, name))
    .seen(format!(
        "Its Lease of {} was last renewed {} ago, by the server's clock.",
        span(term),
        span(silence)
    ))
    .remedy(format!(
        "If it lasts, read the log of {name}; if that runs without leader \
         election, delete the Lease."
    ))
    .command(format!("kubectl -n {SYSTEM} logs -l component={name}"));
    (released || silence > term).then_some(finding)
}

/// `servers` holds each one's URL and version.
pub fn version_skew(servers: &[(String, &str)]) -> Option<Finding> {
    let minors: BTreeSet<String> = servers
        .iter()
        .filter_map(|(_, version)| version.parse::<Version>().ok())
        .map(|version| format!("1.{}", version.minor))
        .collect();
    let message = format!(
        "The API servers run different versions: {}.",
        some_of(&minors, 5)
    );
    let finding = Finding::warning(Code::VersionSkew, Unknown, message)
        .seen(some_of(
            servers
                .iter()
                .map(|(url, version)| format!("{url} is {version}")),
            10,
        ))
        .remedy(
            "Finish the upgrade in progress before the next: a controller-manager \
             newer than its API server may run no Job.",
        );
    (minors.len() > 1).then_some(finding)
}
