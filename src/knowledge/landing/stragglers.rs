//! What is not at the target yet, or not ready there.

use std::{collections::BTreeSet, rc::Rc};

use super::goal::{Goal, Standing};
use crate::{
    findings::{Code, Finding, Grounds::Harmless, Outcome},
    knowledge::kubeadm::{API_SERVER, CONTROLLER_MANAGER, SCHEDULER},
    model::{
        self, Node, Object,
        Outlook::{Permanent, Unknown},
        SYSTEM, Workload,
        container::WithContainers,
    },
    text::{counted, excerpt, quote},
};

pub type Pod = WithContainers<model::Pod>;
pub type DaemonSet = WithContainers<Workload>;

const PROXY: &str = "kube-proxy";
pub const COMPONENTS: [&str; 3] = [API_SERVER, CONTROLLER_MANAGER, SCHEDULER];
const FINISH: &str = "Finish the upgrade on that control-plane node.";

fn straggler(message: String, remedy: &str) -> Finding {
    Finding::blocker(Code::NotUpgraded, Unknown, message).remedy(remedy)
}

/// `subject` starts a sentence.
fn off_target(goal: &Goal, subject: &str, running: &str, remedy: &str) -> Outcome {
    let shown = excerpt(running);
    match goal.standing(running) {
        Some(Standing::There) => Outcome::default(),
        Some(standing) => {
            let remedy = match standing {
                Standing::Ahead => {
                    "If that version is meant, give it as the target, or give the minor alone."
                }
                _ => remedy,
            };
            straggler(format!("{subject} is at {shown}, not {goal}."), remedy).into()
        }
        None => Outcome::unjudged(
            "a version is not understood",
            format!("{subject} shows \"{shown}\""),
        ),
    }
}

fn about(object: Object, source: &str, outcome: Outcome) -> Outcome {
    let evidence = format!("This comes from its {source}.");
    outcome.map(|it| it.about(object.clone()).seen(&evidence))
}

pub fn of_server(goal: &Goal, url: &str, version: &str) -> Outcome {
    off_target(goal, &format!("The API server {url}"), version, FINISH)
        .map(|it| it.on(&url).seen("This comes from its /version."))
}

pub fn of_node(goal: &Goal, node: &Node) -> Outcome {
    let object = node.object();
    let version = &node.status.node_info.kubelet_version;
    let remedy = "Install the target's kubelet there, and restart it.";
    let mut outcome = off_target(goal, &format!("The kubelet of {object}"), version, remedy);
    if goal.standing(version) == Some(Standing::Ahead) {
        outcome.demote(Harmless, "it is ahead by patches alone", |_| true);
    }
    outcome.extend(unready(node));
    about(object, "status", outcome)
}

pub fn unready(node: &Node) -> Option<Finding> {
    let object = node.object();
    let remedy = "If it lasts, check its kubelet, container runtime and network plugin.";
    let finding = straggler(format!("{object} is not Ready."), remedy).concerning("readiness");
    (!node.is_ready()).then(|| finding.culprit(object, "describe"))
}

pub fn cordoned(node: &Node) -> Option<Finding> {
    let object = node.object();
    let message = format!("{object} is still cordoned.");
    let finding = Finding::note(Code::NodeLeftCordoned, Permanent, message)
        .seen("Its spec.unschedulable is true.")
        .remedy(
            "Uncordon it once it is upgraded, or name it in undrained if it is meant to stay so.",
        )
        .command(format!("kubectl uncordon {}", quote(&object.name)));
    node.spec.unschedulable.then(|| finding.about(object))
}

/// A Pod shows its new image before that runs.
fn of_pod(goal: &Goal, pod: &Pod, program: &str, remedy: &str) -> Outcome {
    let object = pod.object();
    let mut outcome = off_target(goal, &object.to_string(), pod.tag_of(program), remedy);
    if outcome.blocks() || pod.is_healthy() {
        return about(object, "image", outcome);
    }
    let unready = straggler(
        format!("{object} is not ready."),
        "If it lasts, see why it does not start.",
    );
    outcome.absorb(unready.command(object.kubectl("describe")));
    about(object, "status", outcome)
}

/// `pods` are those of the control plane's tier. Among them RKE2 has each node's kube-proxy.
pub fn of_control_plane(
    goal: &Goal,
    nodes: &[Rc<Node>],
    pods: &[Pod],
    chosen: &BTreeSet<&str>,
    must_show: bool,
) -> Outcome {
    let of = |component| {
        pods.iter()
            .filter(move |it| it.has_label("component", component))
    };
    let proxies = of(PROXY).filter(|it| chosen.contains(it.node()));
    let mut outcome: Outcome = proxies
        .map(|it| of_pod(goal, it, PROXY, "Finish the upgrade on that node."))
        .collect();
    if !must_show && COMPONENTS.into_iter().flat_map(of).next().is_none() {
        outcome.note("the control plane's Pods: there are none");
        return outcome;
    }
    for component in COMPONENTS {
        if of(component).next().is_none() {
            outcome.gap(
                format!("the version of {component} is not known"),
                "no node shows a Pod of it",
            );
            continue;
        }
        outcome.extend(of(component).map(|it| of_pod(goal, it, component, FINISH)));
        let hosts = nodes
            .iter()
            .filter(|it| it.is_control_plane())
            .map(|it| &it.metadata.name);
        let bare = hosts.filter(|name| !of(component).any(|it| it.node() == *name));
        outcome.extend(bare.map(|name| {
            let message = format!("Node {name} shows no Pod of {component}, so its version there is not known.");
            straggler(message, "If it lasts, look for its manifest there, and for \"mirror pod\" in the kubelet's log.")
                .seen("The other control-plane nodes have one.")
                .about(Object::global("Node", name))
                .concerning(component)
        }));
    }
    outcome
}

/// `is_whole` is whether `pods` are those of every node.
pub fn of_kube_proxy(goal: &Goal, set: &DaemonSet, pods: &[&Pod], is_whole: bool) -> Outcome {
    let object = Object::within("DaemonSet", SYSTEM, PROXY);
    if set.is_parked() && pods.is_empty() {
        return Outcome::noting("kube-proxy: its DaemonSet is for no node");
    }
    let remedy = "Upgrade every control-plane node: kubeadm takes kube-proxy along with the last.";
    let mut of_set = off_target(goal, &object.to_string(), set.tag_of(PROXY), remedy);
    if of_set.blocks() || !of_set.gaps.is_empty() {
        return about(object, "template", of_set);
    }
    let remedy = "If it lasts, see what holds up the DaemonSet's rollout.";
    let of_pods: Outcome = pods
        .iter()
        .map(|it| of_pod(goal, it, PROXY, remedy))
        .collect();
    if of_pods.blocks() || !is_whole || set.outdated() == 0 {
        return of_pods;
    }
    let message = format!(
        "{object} has yet to reach {}.",
        counted(set.outdated() as usize, "node")
    );
    of_set.absorb(straggler(message, remedy).command(object.kubectl("describe")));
    about(object, "status", of_set)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    fn goal() -> Goal<'static> {
        Goal::new("1.34.3".parse().unwrap(), "1.34.3")
    }

    fn verdict(outcome: Outcome) -> String {
        let findings = outcome
            .findings
            .iter()
            .map(|it| format!("{} {}", it.severity, it.object.as_ref().unwrap().name));
        Vec::from_iter(findings.chain(outcome.gaps.iter().map(|_| "gap".into()))).join(", ")
    }

    /// `tag` ends in `!` for one that is not ready.
    fn running(component: &str, node: &str, tag: &str) -> Pod {
        let image =
            json!({"image": format!("mirror:5000/{component}:{}", tag.trim_end_matches('!'))});
        let pod =
            pod(&format!("pod-{node}"), node, "").with(labelled(json!({"component": component})));
        typed(
            pod.with(json!({"spec": {"containers": [{"image": "sidecar:v1.0.0"}, image]}}))
                .with(json!({"status": readiness(!tag.ends_with('!'))})),
        )
    }

    #[test]
    fn a_node_must_be_there_and_ready() {
        for (version, is_ready, expected) in [
            ("v1.34.3", true, ""),
            ("v1.34.3", false, "blocker a"),
            ("v1.33.4", true, "blocker a"),
            ("v1.33.4", false, "blocker a, blocker a"),
            ("v1.34.4", true, "warning a"),
            ("v1.35.0", true, "blocker a"),
            ("", true, "gap"),
        ] {
            let status = readiness(is_ready).with(json!({"nodeInfo": {"kubeletVersion": version}}));
            let found = of_node(&goal(), &typed(node("a").with(json!({"status": status}))));
            assert_eq!(verdict(found), expected, "{version} {is_ready}");
        }
    }

    #[test]
    fn each_control_plane_node_must_run_each_component_at_the_target() {
        let nodes = ["a", "b"].map(|name| typed(node(name).with(control_plane())));
        for (component, tags, expected) in [
            ("kube-scheduler", &["v1.34.3", "v1.34.3"][..], ""),
            ("kube-scheduler", &["v1.34.3", "v1.33.4"], "blocker pod-b"),
            (
                "kube-apiserver",
                &["v1.34.3!", "v1.34.4"],
                "blocker pod-a, blocker pod-b",
            ),
            ("kube-apiserver", &["v1.34.3"], "blocker b"),
            ("kube-apiserver", &["v1.34.3", "latest"], "gap"),
            ("kube-scheduler", &[], "gap"),
            ("etcd", &["3.6.5-0"], ""),
            (
                "kube-proxy",
                &["v1.33.4-rke2r1", "v1.33.4-rke2r1"],
                "blocker pod-a",
            ),
        ] {
            let pods: Vec<_> = ["a", "b"]
                .iter()
                .zip(tags)
                .map(|(node, tag)| running(component, node, tag))
                .collect();
            let others = COMPONENTS.into_iter().filter(|it| *it != component);
            let others = others.flat_map(|it| ["a", "b"].map(|node| running(it, node, "v1.34.3")));
            let found = of_control_plane(
                &goal(),
                &nodes,
                &Vec::from_iter(others.chain(pods)),
                &["a"].into(),
                true,
            );
            assert_eq!(verdict(found), expected, "{component} {tags:?}");
        }
        for (must_show, expected) in [(true, "gap, gap, gap"), (false, "")] {
            let found = of_control_plane(&goal(), &nodes, &[], &[].into(), must_show);
            assert_eq!(verdict(found), expected);
        }
    }

    #[test]
    fn a_kube_proxy_that_is_kept_off_every_node_may_stay_old() {
        for (status, blocks) in [(json!({"observedGeneration": 1}), false), (json!({}), true)] {
            let old = json!({"image": "kube-proxy:v1.20.0"});
            let set = workload("DaemonSet", "kube-proxy")
                .with_at("/spec/template/spec/containers/0", old);
            let set = typed(set.with(json!({"status": status})));
            assert_eq!(of_kube_proxy(&goal(), &set, &[], true).blocks(), blocks);
        }
    }

    #[test]
    fn kube_proxy_is_named_once_until_its_pods_begin_to_roll() {
        for (template, pod, updated, is_whole, expected) in [
            ("v1.34.3", "v1.34.3", 2, true, ""),
            ("v1.33.4", "v1.33.4", 2, true, "blocker kube-proxy"),
            ("v1.34.3", "v1.33.4", 1, true, "blocker pod-a"),
            ("v1.34.3", "v1.34.3!", 2, true, "blocker pod-a"),
            ("v1.34.3", "v1.34.3", 1, true, "blocker kube-proxy"),
            ("v1.34.3", "v1.34.3", 1, false, ""),
        ] {
            let set = workload("DaemonSet", "kube-proxy")
                .with_at("/spec/template/spec", json!({"containers": [{"image": "sidecar:v1.0.0"}, {"image": format!("kube-proxy:{template}")}]}))
                .with(json!({"status": {"desiredNumberScheduled": 2, "updatedNumberScheduled": updated}}));
            let found = of_kube_proxy(
                &goal(),
                &typed(set),
                &[&running("kube-proxy", "a", pod)],
                is_whole,
            );
            assert_eq!(verdict(found), expected, "{template} {pod} {updated}");
        }
    }
}
