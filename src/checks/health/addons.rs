//! Aggregated APIs and kube-system's workloads that are down.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    findings::{Code, Finding},
    model::{Conditions, Meta, Object, Outlook, SYSTEM, Workload, age},
    text::{counted, excerpt},
};

/// The DaemonSets of network plugins, as their own manifests and charts name them.
const NETWORK_PLUGINS: &[&str] = &[
    "antrea-agent",
    "calico-node",
    "canal",
    "cilium",
    "kube-flannel",
    "kube-flannel-ds",
    "kube-ovn-cni",
    "kube-router",
    "rke2-canal",
    "weave-net",
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ApiService {
    metadata: Meta,
    status: ApiServiceStatus,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct ApiServiceStatus {
    conditions: Conditions,
}

/// One that was registered a moment ago has no condition yet.
pub fn unavailable(service: &ApiService, now: Timestamp) -> Option<Finding> {
    let available = service.status.conditions.get("Available");
    let available = available.filter(|it| it.status != "True")?;
    let outlook = Outlook::after(available.since().map(|since| age(now, since)));
    let service = Object::global("APIService", &service.metadata.name);
    let message = format!(
        "{service} is unavailable, so discovery is incomplete and no namespace can finish being deleted."
    );
    let finding = Finding::note(Code::ApiServiceUnavailable, outlook, message)
        .seen(excerpt(&format!(
            "{}: {}",
            available.reason, available.message
        )))
        .remedy(
            "Start the Pods that serve this API. If they were uninstalled, delete the APIService.",
        );
    Some(finding.culprit(service, "describe"))
}

/// The Pods of the `unready_nodes` are not the add-on's fault.
pub fn not_ready(
    kind: &str,
    workload: &Workload,
    unready_nodes: usize,
    now: Timestamp,
) -> Option<Finding> {
    let (ready, wanted) = (workload.ready(), workload.wanted());
    if ready >= wanted {
        return None;
    }
    let object = Object::within(kind, SYSTEM, &workload.metadata.name);
    let message = format!(
        "{object} has {ready} of {} ready.",
        counted(wanted as usize, "Pod")
    );
    let mut finding = Finding::note(Code::AddonNotReady, workload.outlook(now), message)
        .seen("These counts come from its status.")
        .remedy(
            "Find out why its Pods are not ready, and repair that before the upgrade, so that the upgrade is not blamed for it.",
        );
    let is_network = NETWORK_PLUGINS.contains(&workload.metadata.name.as_str());
    if is_network && (wanted - ready) as usize > unready_nodes {
        finding = finding.risk_if(true).seen(
            "A Ready node without its network plugin is given Pods that it may not start, such as kubeadm's Job and the replacements of a drain.",
        );
    }
    if workload.is_down() && ["coredns", "kube-proxy"].contains(&workload.metadata.name.as_str()) {
        finding = finding
            .risk_if(true)
            .seen("Without it, the replacements of a drain may never turn ready.");
    }
    Some(finding.culprit(object, "describe"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, model::Outlook::*};

    fn available(status: &str, minutes: i64) -> Value {
        json!({"conditions": [{"type": "Available", "status": status, "lastTransitionTime": minutes_ago(minutes)}]})
    }

    #[test]
    fn an_api_service_is_unavailable_when_its_condition_says_so() {
        for (status, expected) in [
            (available("True", 60), None),
            (json!({}), None),
            (available("False", 1), Some(Transient)),
            (available("Unknown", 60), Some(Unknown)),
        ] {
            let found = unavailable(&typed(json!({"status": status})), now());
            assert_eq!(found.map(|it| it.outlook), expected, "{status}");
        }
    }

    #[test]
    fn only_a_network_plugin_that_fails_on_a_ready_node_is_a_risk() {
        for (name, unready_nodes, is_risk) in [
            ("calico-node", 0, true),
            ("calico-node", 1, false),
            ("node-exporter", 0, false),
        ] {
            let status = "status: {numberReady: 2, desiredNumberScheduled: 3}";
            let set = typed(workload("DaemonSet", name).with(status));
            let found = not_ready("DaemonSet", &set, unready_nodes, now()).unwrap();
            assert_eq!(found.risk, is_risk, "{name} {unready_nodes}");
        }
    }

    #[test]
    fn coredns_is_a_risk_once_none_of_it_is_ready() {
        for (name, ready, is_risk) in [
            ("coredns", 0, true),
            ("coredns", 1, false),
            ("other", 0, false),
        ] {
            let state = json!({"spec": {"replicas": 2}, "status": {"observedGeneration": 1, "readyReplicas": ready}});
            let found = not_ready(
                "Deployment",
                &typed(workload("Deployment", name).with(state)),
                0,
                now(),
            );
            assert_eq!(found.unwrap().risk, is_risk, "{name} {ready}");
        }
    }

    #[test]
    fn a_workload_is_ready_with_all_the_pods_that_it_wants() {
        let daemons =
            |ready, wanted| json!({"numberReady": ready, "desiredNumberScheduled": wanted});
        for (replicas, status, expected) in [
            (Some(2), json!({"readyReplicas": 2}), None),
            (Some(2), json!({"readyReplicas": 3}), None),
            (Some(0), json!({}), None),
            (Some(2), json!({"readyReplicas": 1}), Some(Unknown)),
            (Some(2), available("False", 1), Some(Transient)),
            (Some(2), available("False", 60), Some(Unknown)),
            (None, daemons(3, 3), None),
            (None, daemons(0, 0), None),
            (None, daemons(2, 3), Some(Unknown)),
        ] {
            let workload = json!({"spec": {"replicas": replicas}, "status": status});
            let found = not_ready("Deployment", &typed(workload.clone()), 0, now());
            assert_eq!(found.map(|it| it.outlook), expected, "{workload}");
        }
    }
}
