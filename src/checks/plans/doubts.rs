//! Versions with which a Plan for K3s or RKE2 will probably fail. The cluster cannot tell for sure.

use std::rc::Rc;

use super::{
    plan::Plan,
    release::{installed_by, is_server, rank, running_on, upgrade_image},
};
use crate::{
    findings::{Code, Finding},
    model::{Distribution, Node, Outlook::Permanent},
    text::excerpt,
};

/// Patches come monthly, and a minor every four months.
const PATCHES_IN_A_MINOR: u32 = 4;

pub fn about_the_version(plan: &Plan, plans: &[Plan], nodes: &[Rc<Node>]) -> Option<Finding> {
    let ((distribution, _), tag) = upgrade_image(&plan.spec.upgrade).zip(installed_by(plan))?;
    let (minor, patch) = rank(&tag)?;
    let mut pending = nodes.iter().filter(|node| plan.has_yet_to_upgrade(node));
    let first = pending.clone().next()?;
    let (suffix, example) = match distribution {
        Distribution::K3s => ("-k3s", "v1.34.3+k3s1"),
        Distribution::Rke2 => ("-rke2r", "v1.34.3+rke2r1"),
        Distribution::Kubeadm => return None,
    };
    let is_built_later = |node: &&Rc<Node>| {
        rank(&running_on(node)).is_some_and(|from| {
            from.0 + 1 == minor && from.1.saturating_sub(PATCHES_IN_A_MINOR) > patch
        })
    };
    let will_run = |node: &Rc<Node>| {
        let own = plans.iter().filter(|it| it.has_yet_to_upgrade(node));
        let tags = own.filter_map(|it| upgrade_image(&it.spec.upgrade).map(|_| installed_by(it)));
        // A version that is not known may be any.
        let minors = tags
            .chain([Some(running_on(node))])
            .map(|tag| Some(rank(&tag?)?.0));
        minors.map(|minor| minor.unwrap_or(u32::MAX)).max()
    };
    let of_servers = nodes
        .iter()
        .filter(|node| is_server(node))
        .filter_map(will_run)
        .max();
    let is_k3s = distribution == Distribution::K3s;
    let (code, fault, remedy) = if !(tag.starts_with('v') && tag.contains(suffix)) {
        let remedy = format!("Name the release in full, as {example} does.");
        (
            Code::PlanStalled,
            "which is no tag of its image".into(),
            remedy,
        )
    } else if is_k3s && let Some(node) = pending.find(is_built_later) {
        let fault = format!(
            "which is probably an older build than {} runs, and K3s's upgrade image refuses that",
            node.name()
        );
        let remedy = "Name the latest patch of that minor.";
        (Code::UpgradeGoesBack, fault, remedy.into())
    } else {
        let behind = of_servers.filter(|of_servers| *of_servers < minor)?;
        let fault = format!(
            "so the kubelet of {} will be ahead of the servers, which stay at 1.{behind}",
            first.name()
        );
        let remedy = "Upgrade the servers first, with a Plan of their own.";
        (Code::KubeletVersionSkew, fault, remedy.into())
    };
    let message = format!("{} installs {}, {fault}.", plan.object(), excerpt(&tag));
    let finding = Finding::risk(code, Permanent, message).concerning("version");
    Some(finding.remedy(remedy).culprit(plan.object(), "edit"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn only_a_version_that_will_probably_fail_is_doubted() {
        let to = |version: &str| vec![servers_plan().with(json!({"spec": {"version": version}}))];
        let unresolved = servers_plan().with("spec: {version: '', channel: stable}");
        for (plans, running, expected) in [
            (to(NEW), OLD, ""),
            (to(NEW), "v1.32.6+k3s1", ""),
            (to(NEW), "v1.32.9+k3s1", "warning upgrade_goes_back"),
            (to("v1.33.5"), OLD, "warning plan_stalled"),
            (to("1.33.5+k3s1"), OLD, "warning plan_stalled"),
            (to("v1.33.5+rke2r1"), OLD, "warning plan_stalled"),
            (vec![agents_plan()], OLD, "warning kubelet_version_skew"),
            (vec![agents_plan(), servers_plan()], OLD, ""),
            (vec![agents_plan(), unresolved], OLD, ""),
        ] {
            let plans: Vec<Plan> = plans.into_iter().map(typed).collect();
            let found = about_the_version(&plans[0], &plans, &[server(running), agent(running)]);
            assert_eq!(gist(found), expected, "{running} {plans:?}");
        }
    }
}
