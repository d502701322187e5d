//! The kubelets' versions against the target's and the API servers'.

use std::rc::Rc;

use super::nodes::for_each_version;
use crate::{
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
    },
    knowledge::Upgrade,
    model::{Node, Outlook::Permanent, version::Version},
    text::excerpt,
};

const MOST_MINORS_BEHIND: u32 = 3;

/// `is_kubeadms` if the cluster has kubeadm's configuration, without which kubeadm reads no Node.
pub fn judge(upgrade: &Upgrade, nodes: &[Rc<Node>], is_kubeadms: bool) -> Vec<Finding> {
    let rule = |text: &str| match text.parse::<Version>() {
        Ok(kubelet) => too_old(upgrade, kubelet).or_else(|| ahead(upgrade, kubelet)),
        Err(_) => (is_kubeadms && upgrade.to.is_some()).then(|| unparsable(upgrade, text)),
    };
    for_each_version(nodes, |node| &node.status.node_info.kubelet_version, rule)
}

fn too_old(upgrade: &Upgrade, kubelet: Version) -> Option<Finding> {
    let server = upgrade.to.or(upgrade.newest())?;
    let oldest_allowed = server.minor - MOST_MINORS_BEHIND;
    if kubelet.minor >= oldest_allowed {
        return None;
    }
    let message = format!(
        "Kubelet {kubelet} is more than {MOST_MINORS_BEHIND} minors behind an API server of {server}."
    );
    let mut finding = Finding::blocker(Code::KubeletVersionSkew, Permanent, message)
        .remedy(format!("Upgrade those nodes to 1.{oldest_allowed} or later first, or delete the Nodes that are gone."));
    if upgrade.to.is_none() {
        finding.demote(Doubtful, "no target_version was given");
        return Some(finding);
    }
    Some(upgrade.forceable(finding))
}

fn ahead(upgrade: &Upgrade, kubelet: Version) -> Option<Finding> {
    let server = upgrade
        .oldest()
        .filter(|server| server.minor < kubelet.minor)?;
    let message = format!(
        "Kubelet {kubelet} is ahead of an API server of {server}, which Kubernetes does not support."
    );
    let finding = Finding::blocker(Code::KubeletVersionSkew, Permanent, message)
        .seen(upgrade.describe_servers())
        .demoted(Harmless, "it does not stop an upgrade")
        .remedy(format!(
            "Bring every API server to 1.{} before any more kubelets.",
            kubelet.minor
        ));
    Some(finding)
}

fn unparsable(upgrade: &Upgrade, text: &str) -> Finding {
    let message = format!(
        "A Node gives \"{}\" as its kubelet's version, which kubeadm cannot parse.",
        excerpt(text)
    );
    let finding = Finding::blocker(Code::KubeletVersionSkew, Permanent, message)
        .remedy("Start the kubelet there, or delete the Node if it has none.");
    upgrade.forceable(finding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    fn running(name: &str, version: &str) -> Rc<Node> {
        typed(node(name).with(json!({"status": {"nodeInfo": {"kubeletVersion": version}}})))
    }

    #[test]
    fn a_kubelet_may_be_three_minors_behind_and_none_ahead() {
        const BLOCKS: &str = "blocker kubelet_version_skew";
        const WARNS: &str = "warning kubelet_version_skew";
        for (kubelet, servers, target, tool, expected) in [
            ("v1.31.0", "1.33.4", "1.34", "", ""),
            ("v1.30.9", "1.33.4", "1.34", "", BLOCKS),
            ("v1.30.9", "1.33.4", "1.34", "--force", WARNS),
            ("v1.30.9+k3s1", "1.33.4", "1.34", "K3s", WARNS),
            ("v1.30.9", "1.33.4", "", "", ""),
            ("v1.30.9", "1.33.4 1.34.3", "", "", WARNS),
            ("v1.33.9", "1.33.4", "1.34", "", ""),
            ("v1.34.3", "1.33.4", "", "", WARNS),
            ("v1.34.3", "1.34.3 1.33.4", "1.34", "", WARNS),
            ("", "1.33.4", "1.34", "", BLOCKS),
            ("", "1.33.4", "1.34", "--force", WARNS),
            ("", "1.33.4", "", "", ""),
        ] {
            let findings = judge(
                &Upgrade::of(servers, target, tool),
                &[running("a", kubelet)],
                tool != "K3s",
            );
            assert_eq!(
                gist(&findings),
                expected,
                "{kubelet} under {servers} to {target} by {tool}"
            );
        }
    }

    #[test]
    fn nodes_of_one_version_share_a_finding() {
        let nodes = [
            ("a", "v1.29.1"),
            ("b", "v1.30.1"),
            ("c", "v1.29.1"),
            ("d", ""),
        ];
        let nodes = nodes.map(|(name, version)| running(name, version));
        let findings = judge(&Upgrade::of("1.33.4", "1.34", ""), &nodes, false);
        let found: Vec<_> = findings
            .iter()
            .map(|it| (it.affected.concat(), it.object.is_some()))
            .collect();
        assert_eq!(found, [("ac".into(), false), ("b".into(), true)]);
    }
}
