//! Members of the control plane that are down, and whether it can spare the next one.

use std::{rc::Rc, time::Duration};

use jiff::Timestamp;

use crate::{
    findings::{Code, Finding, Outcome},
    knowledge::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER},
    model::{Distribution, Node, Object, Outlook, Pod},
};

const COMPONENTS: [&str; 4] = [ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER];

/// One instance of a component.
struct Member<'a> {
    node: &'a str,
    /// Its Pod or, where it has none, its Node.
    object: Object,
    is_up: bool,
    is_running: bool,
    down_for: Option<Duration>,
}

impl<'a> Member<'a> {
    fn of_node(node: &'a Node, now: Timestamp) -> Self {
        Self {
            node: &node.metadata.name,
            object: node.object(),
            is_up: node.is_ready(),
            is_running: true,
            down_for: node.troubled_for(now),
        }
    }

    /// The Pod of a silent kubelet may still read ready.
    fn of_pod(pod: &'a Pod, nodes: &[Rc<Node>], now: Timestamp) -> Self {
        let node = nodes.iter().find(|node| node.name() == pod.node());
        let unready = node.filter(|node| !node.is_ready());
        Self {
            node: pod.node(),
            object: pod.object(),
            is_up: pod.is_healthy() && unready.is_none(),
            is_running: pod.is_running(),
            down_for: pod
                .failing_for(now)
                .max(unready.and_then(|node| node.troubled_for(now))),
        }
    }
}

/// `pods` are those of the control plane's tier.
pub fn degraded(
    nodes: &[Rc<Node>],
    pods: &[Rc<Pod>],
    distribution: Distribution,
    now: Timestamp,
) -> Outcome {
    let mut outcome = Outcome::default();
    let by_kubeadm = distribution == Distribution::Kubeadm;
    for component in COMPONENTS {
        // K3s and RKE2 can keep etcd on nodes of its own.
        let hosts = nodes.iter().map(Rc::as_ref).filter(|node| match component {
            ETCD if !by_kubeadm => node.is_etcd(),
            _ => node.is_control_plane(),
        });
        let pods = pods
            .iter()
            .filter(|pod| pod.has_label("component", component));
        let mut members: Vec<_> = pods.map(|pod| Member::of_pod(pod, nodes, now)).collect();
        if !members.is_empty() {
            let is_bare = |host: &&Node| members.iter().all(|it| it.node != host.name());
            outcome.extend(hosts.filter(is_bare).map(|host| no_pod(component, host)));
        } else if distribution == Distribution::K3s {
            // All components are one process there, and these two stand for it.
            if [ETCD, API_SERVER].contains(&component) {
                members.extend(hosts.map(|host| Member::of_node(host, now)));
            }
        } else if component == ETCD {
            outcome.note("etcd's members: they do not run as Pods");
        }
        let down = members.iter().filter(|member| !member.is_up);
        outcome.extend(down.map(|it| is_down(component, it, &members, by_kubeadm)));
    }
    outcome
}

fn is_down(component: &str, member: &Member, all: &[Member], by_kubeadm: bool) -> Finding {
    let (up, total) = (all.iter().filter(|it| it.is_up).count(), all.len());
    let consequence = match component {
        ETCD if up <= total / 2 + 1 => {
            Some("etcd would have no quorum while the next node is upgraded")
        }
        API_SERVER if up <= 1 => {
            Some("no API server would be left while the next node is upgraded")
        }
        _ if up == 0 => Some("without one no Job runs, and no evicted Pod is replaced"),
        _ if by_kubeadm && !member.is_running => {
            Some("kubeadm waits on every node until all Pods of a component are Running")
        }
        _ => None,
    };
    let message = format!(
        "{component} on {} is not ready, which leaves {up} of {total}.",
        member.node
    );
    let mut finding = Finding::risk(
        Code::ControlPlaneDegraded,
        Outlook::after(member.down_for),
        message,
    )
    .seen(format!(
        "This comes from the status of {}, or of its Node.",
        member.object
    ))
    .concerning(component)
    .remedy("If it lasts, repair it before upgrading any other node.")
    .culprit(member.object.clone(), "describe");
    match consequence {
        Some(consequence) => finding.promote(consequence),
        None if component == ETCD && by_kubeadm => {
            finding = finding.seen("The quorum can spare another member, but all except recent releases of kubeadm upgrade etcd only if every member answers.");
        }
        None => {}
    }
    finding
}

fn no_pod(component: &str, node: &Node) -> Finding {
    let node = node.object();
    let message = format!("{node} has no Pod of {component}, as the others of its role do.");
    Finding::risk(Code::ControlPlaneDegraded, Outlook::Unknown, message)
        .seen("It is counted neither as up nor as down: it may run without a mirror Pod, or have been removed.")
        .remedy("Look for its manifest on that node, and for \"mirror pod\" in the kubelet's log.")
        .concerning(component)
        .about(node)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, model::ETCD_LABEL};

    /// One server for each letter. Its Pod is `u`p, `d`own for a minute, `c`rash-looping, `p`ending
    /// or `m`issing; or its node is `n`ot Ready.
    fn judge(component: &str, states: &str, distribution: Distribution) -> String {
        let (mut nodes, mut pods) = (vec![], vec![]);
        for (index, state) in states.chars().enumerate() {
            let name = index.to_string();
            let server = node(&name)
                .with(control_plane())
                .with(labelled(json!({ETCD_LABEL: "true"})));
            let status = if state == 'n' {
                unready_since(60)
            } else {
                json!({})
            };
            nodes.push(typed(server.with(json!({"status": status}))));
            let status = match state {
                'd' => unready_since(1),
                'c' => unready_since(1).with(json!({"containerStatuses": [{"restartCount": 40}]})),
                'p' => unready_since(1).with(json!({"phase": "Pending"})),
                _ => json!({}),
            };
            if state != 'm' && distribution != Distribution::K3s {
                let pod = pod(&name, &name, "").with(labelled(json!({"component": component})));
                pods.push(typed(pod.with(json!({"status": status}))));
            }
        }
        let findings = degraded(&nodes, &pods, distribution, now()).findings;
        let own = findings.iter().filter(|it| it.subject == component);
        let shown: Vec<_> = own
            .map(|it| format!("{} {}", it.severity, it.outlook))
            .collect();
        shown.join(", ")
    }

    #[test]
    fn a_member_blocks_where_the_next_cannot_be_spared_or_kubeadm_would_wait() {
        use Distribution::{K3s, Kubeadm, Rke2};
        for (component, states, distribution, expected) in [
            (API_SERVER, "u", Kubeadm, ""),
            (API_SERVER, "uuu", Kubeadm, ""),
            (API_SERVER, "uud", Kubeadm, "warning transient"),
            (API_SERVER, "uun", Kubeadm, "warning unknown"),
            (API_SERVER, "uum", Kubeadm, "warning unknown"),
            (
                API_SERVER,
                "ucc",
                Kubeadm,
                "blocker unknown, blocker unknown",
            ),
            (API_SERVER, "ud", Kubeadm, "blocker transient"),
            (API_SERVER, "uup", Kubeadm, "blocker transient"),
            (API_SERVER, "uup", Rke2, "warning transient"),
            (API_SERVER, "un", K3s, "blocker unknown"),
            (ETCD, "u", Kubeadm, ""),
            (ETCD, "uu", Kubeadm, ""),
            (ETCD, "mmm", Kubeadm, ""),
            (ETCD, "uud", Kubeadm, "blocker transient"),
            (ETCD, "uuud", Kubeadm, "blocker transient"),
            (ETCD, "uuuud", Kubeadm, "warning transient"),
            (ETCD, "uuudn", Rke2, "blocker transient, blocker unknown"),
            (ETCD, "uuu", K3s, ""),
            (ETCD, "uun", K3s, "blocker unknown"),
            ("kube-scheduler", "ud", Kubeadm, "warning transient"),
            ("kube-controller-manager", "c", Kubeadm, "blocker unknown"),
            ("cloud-controller-manager", "c", Kubeadm, ""),
        ] {
            assert_eq!(
                judge(component, states, distribution),
                expected,
                "{component} {states} {distribution:?}"
            );
        }
    }

    #[test]
    fn servers_with_split_roles_lack_no_pod() {
        let nodes = [
            node("a").with(control_plane()),
            node("b").with(labelled(json!({ETCD_LABEL: "true"}))),
        ];
        let pods = [("a", API_SERVER), ("b", ETCD)].map(|(node, name)| {
            typed(pod(name, node, "").with(labelled(json!({"component": name}))))
        });
        assert!(
            degraded(&nodes.map(typed), &pods, Distribution::Rke2, now())
                .findings
                .is_empty()
        );
    }
}
