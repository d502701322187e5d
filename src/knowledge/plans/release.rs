//! Plans that install a release of K3s or RKE2, and the step from each node's own to that one.

use std::rc::Rc;

use serde_json::Value;

use super::plan::Plan;
use crate::{
    findings::{Code, Finding, Grounds::Harmless},
    model::{Distribution, Image, Node, Outlook::Permanent, version::Version},
    text::{excerpt, some_of},
};

/// Whose upgrade image a step runs, from whichever registry, and what it pins.
pub fn upgrade_image(step: &Value) -> Option<(Distribution, Option<&str>)> {
    let image = Image::parse(step["image"].as_str()?);
    let distribution =
        Distribution::marked(|mark| image.name.ends_with(&format!("{mark}-upgrade")))?;
    Some((distribution, image.pin))
}

/// Other Plans upgrade such things as the operating system, and their versions mean nothing here.
pub fn upgrades_kubernetes(plan: &Plan) -> bool {
    upgrade_image(&plan.spec.upgrade).is_some()
}

/// As an image tag. None for a digest, and for a channel that is not resolved yet.
pub fn installed_by(plan: &Plan) -> Option<String> {
    let (_, pinned) = upgrade_image(&plan.spec.upgrade)?;
    Some(pinned.map_or_else(|| plan.version(), str::to_owned))
        .filter(|tag| tag.parse::<Version>().is_ok())
}

/// The release that it brings its nodes to, as a kubelet writes it. A site's own image is known by
/// the mark in the Plan's version.
pub fn aimed_at(plan: &Plan) -> Option<String> {
    let tag = match upgrades_kubernetes(plan) {
        true => installed_by(plan)?,
        false => plan.version(),
    };
    tag.parse::<Version>().ok()?;
    match Distribution::marked(|mark| tag.contains(mark)).map(Distribution::program) {
        Some(mark) => Some(tag.replace(&format!("-{mark}"), &format!("+{mark}"))),
        None => upgrades_kubernetes(plan).then_some(tag),
    }
}

/// As an image tag.
pub fn running_on(node: &Node) -> String {
    node.status.node_info.kubelet_version.replace('+', "-")
}

/// Minor and patch, which sort as releases do.
pub fn rank(tag: &str) -> Option<(u32, u32)> {
    let version: Version = tag.parse().ok()?;
    Some((version.minor, version.patch.unwrap_or(u32::MAX)))
}

pub fn is_server(node: &Node) -> bool {
    node.is_control_plane() || node.is_etcd()
}

pub fn wrong_steps(plan: &Plan, nodes: &[Rc<Node>]) -> Vec<Finding> {
    let tag = installed_by(plan).unwrap_or_default();
    let Some(to) = rank(&tag) else {
        return vec![];
    };
    let all = nodes
        .iter()
        .filter_map(|node| Some((node.as_ref(), rank(&running_on(node))?)));
    let pending = all
        .clone()
        .filter(|(node, _)| plan.has_yet_to_upgrade(node));
    let blocker = |code, verb: &str, nodes: &[(&Node, (u32, u32))]| {
        let names = nodes.iter().map(|(node, _)| &node.metadata.name);
        let message = format!(
            "{} {verb} {} to {}.",
            plan.object(),
            some_of(names.clone(), 5),
            excerpt(&tag)
        );
        let (first, _) = nodes.first()?;
        let running = excerpt(&first.status.node_info.kubelet_version);
        let finding = Finding::blocker(code, Permanent, message)
            .seen(format!("The kubelet of {} is {running}.", first.name()))
            .affecting(names.map(|name| format!("node {name}")));
        Some(finding.about(plan.object()))
    };

    let ahead: Vec<_> = pending.clone().filter(|(_, from)| *from > to).collect();
    let back = blocker(Code::UpgradeGoesBack, "would downgrade", &ahead).map(|finding| {
        let finding = finding.remedy(
            "Give the Plan a version that is not older than what its nodes run, or the channel of their minor version.",
        );
        if let Some((Distribution::K3s, _)) = upgrade_image(&plan.spec.upgrade) {
            return finding.seen(
                "K3s's upgrade image refuses that, and a node that was cordoned for it stays so.",
            );
        }
        let reason = "RKE2's upgrade image installs an earlier patch release";
        let is_within_a_minor = ahead.iter().all(|(_, from)| from.0 == to.0);
        finding.demoted_if(is_within_a_minor, Harmless, reason)
    });

    let behind: Vec<_> = pending.filter(|(_, from)| from.0 + 1 < to.0).collect();
    let skip = blocker(
        Code::UpgradeSkipsMinor,
        "would skip a minor version by taking",
        &behind,
    )
    .map(|finding| {
        let next = behind
            .iter()
            .map(|(_, from)| from.0 + 1)
            .min()
            .unwrap_or(to.0);
        let remedy = format!(
            "Upgrade these nodes to 1.{next} first: give the Plan that version, or its channel."
        );
        let servers = all
            .filter(|(node, _)| is_server(node))
            .map(|(_, from)| from.0);
        let are_near = servers.min().is_some_and(|oldest| oldest + 1 >= to.0);
        let reason = "these are agents that catch up with their servers";
        finding
            .remedy(remedy)
            .demoted_if(are_near, Harmless, reason)
    });
    let edit = |finding: Finding| finding.command(plan.object().kubectl("edit"));
    back.into_iter().chain(skip).map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn a_plan_may_stay_or_go_up_one_minor() {
        let to = |version: &str| json!({"spec": {"version": version}});
        let by =
            |image: &str, version| to(version).with(json!({"spec": {"upgrade": {"image": image}}}));
        let channel = |latest: &str| json!({"spec": {"version": "", "channel": "stable"}, "status": {"latestVersion": latest}});
        let (back, skip) = ("blocker upgrade_goes_back", "blocker upgrade_skips_minor");
        for (change, expected) in [
            (to(OLD), ""),
            (to(NEW), ""),
            (to("v1.32.10+k3s1"), ""),
            (to("v1.32.4+k3s1"), back),
            (to("v1.31.9+k3s1"), back),
            (to("v1.34.1+k3s1"), skip),
            (channel("v1.34.1-k3s1"), skip),
            (channel(""), ""),
            (to("v1.31.9+k3s1").with(selecting("other", "Exists")), ""),
            (by("mirror:5000/k3s-upgrade", "v1.31.9+k3s1"), back),
            (by("rancher/k3s-upgrade:v1.31.9-k3s1", NEW), back),
            (by("rancher/k3s-upgrade@sha256:0", "v1.31.9+k3s1"), ""),
            (by("rancher/rke2-upgrade", "v1.31.9+rke2r1"), back),
            (
                by("rancher/rke2-upgrade", "v1.32.4+rke2r1"),
                "warning upgrade_goes_back",
            ),
            (by("talos-upgrade", "v1.11.0"), ""),
        ] {
            let found = wrong_steps(&typed(servers_plan().with(&change)), &[server(OLD)]);
            assert_eq!(gist(found), expected, "{change}");
        }
    }

    #[test]
    fn only_agents_that_catch_up_may_skip() {
        let nodes = |of_server| [server(of_server), agent("v1.31.0+k3s1")];
        let found = |of_server| gist(wrong_steps(&typed(agents_plan()), &nodes(of_server)));
        assert_eq!(found(OLD), "warning upgrade_skips_minor");
        assert_eq!(found("v1.31.0+k3s1"), "blocker upgrade_skips_minor");
    }
}
