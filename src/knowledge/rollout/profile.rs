//! Whether the cluster's scheduler scores as the default one does.

use std::{ops::RangeInclusive, rc::Rc};

use serde_json::json;

use crate::{
    findings::Outcome,
    knowledge::{
        Context,
        kubeadm::{self, SCHEDULER, workloads::StaticPod},
    },
    model::{Node, Pod, SYSTEM, arguments},
    settings::Inventory,
};

/// The minors whose scores may place the Pods. None if the scheduler has a configuration of its own.
pub async fn scored_as(
    context: Context<'_>,
    nodes: &[Rc<Node>],
    pods: &[Rc<Pod>],
    outcome: &mut Outcome,
) -> Option<RangeInclusive<u32>> {
    let (snapshot, upgrade) = (context.snapshot, context.upgrade);
    let is_one =
        |it: &Rc<Pod>| it.metadata.namespace == SYSTEM && it.has_label("component", SCHEDULER);
    if pods.iter().any(is_one) {
        let listed = kubeadm::pods_labelled(snapshot, &format!("component={SCHEDULER}")).await;
        let listed: Rc<Vec<StaticPod>> =
            outcome.require(snapshot, "the scheduler's Pods", listed)?;
        if !listed
            .iter()
            .all(|it| is_default(it, upgrade.inventories()))
        {
            return None;
        }
    }
    let (oldest, newest) = (upgrade.oldest()?.minor, upgrade.newest()?.minor);
    let last = upgrade.to.map_or(oldest + 1, |it| it.minor).max(newest);
    (!nodes.iter().any(|it| configures_k3s_scheduler(it))).then_some(oldest..=last)
}

fn is_default(pod: &StaticPod, inventories: &[Inventory]) -> bool {
    let Some(start) = pod.spec.running(SCHEDULER).map(|it| it.start(SCHEDULER)) else {
        return false;
    };
    // kubespray always writes a file. Only these variables put more than timings into it.
    let is_plain = |it: &Inventory| {
        *it.value("kube_scheduler_profiles") == json!([])
            && *it.value("kube_scheduler_extenders") == json!([])
            && *it.value("kube_scheduler_config_extra_opts") == json!({})
    };
    let mut hosts = inventories
        .iter()
        .filter(|it| it.is_control_plane)
        .peekable();
    let is_plain_kubespray = hosts.peek().is_some() && hosts.all(is_plain);
    let file = arguments::last(&start.arguments, "config");
    start.is_whole
        && file.is_none_or(|it| is_plain_kubespray && it.ends_with("/kubescheduler-config.yaml"))
}

fn configures_k3s_scheduler(node: &Node) -> bool {
    let listed = node.metadata.annotations.k3s_arguments.as_deref();
    let words: Vec<String> = serde_json::from_str(listed.unwrap_or("[]")).unwrap_or_default();
    words.windows(2).any(|pair| {
        pair[0] == "--kube-scheduler-arg" && pair[1].trim_start_matches('-').starts_with("config")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_a_file_that_kubespray_leaves_plain_keeps_the_default_scores() {
        let plain = "{kube_scheduler_profiles: [], kube_scheduler_extenders: [], kube_scheduler_config_extra_opts: {}}";
        let packing = plain
            .into_value()
            .with("kube_scheduler_profiles: [{pluginConfig: []}]");
        let kubesprays = "--config=/etc/kubernetes/kubescheduler-config.yaml";
        for (flag, variables, expected) in [
            ("--kubeconfig=/etc/kubernetes/scheduler.conf", None, true),
            ("$(MORE)", None, false),
            (kubesprays, None, false),
            (kubesprays, Some(plain.into_value()), true),
            (kubesprays, Some(packing), false),
            (kubesprays, Some(json!({})), false),
            ("--config=/etc/own.yaml", Some(plain.into_value()), false),
        ] {
            let pod = typed(json!({"spec": {"containers": [{"command": [SCHEDULER, flag]}]}}));
            let mut hosts = Vec::from_iter(variables.clone().map(Inventory::of));
            hosts.iter_mut().for_each(|it| it.is_control_plane = true);
            assert_eq!(is_default(&pod, &hosts), expected, "{flag} {variables:?}");
        }
    }

    #[test]
    fn k3s_tells_its_schedulers_flags_on_the_node() {
        for (flag, value, expected) in [
            ("--kube-scheduler-arg", "config=/etc/own.yaml", true),
            ("--kube-scheduler-arg", "--config=/etc/own.yaml", true),
            ("--kube-scheduler-arg", "bind-address=0.0.0.0", false),
            ("--kubelet-arg", "config=/etc/own.yaml", false),
        ] {
            let annotations =
                json!({"k3s.io/node-args": json!(["server", flag, value]).to_string()});
            let node = typed(json!({"metadata": {"annotations": annotations}}));
            assert_eq!(configures_k3s_scheduler(&node), expected, "{flag} {value}");
        }
    }
}
