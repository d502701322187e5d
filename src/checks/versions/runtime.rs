//! The nodes' container runtimes against the target's kubelet.

use std::rc::Rc;

use super::nodes::for_each_version;
use crate::{
    findings::{Code, Finding, Grounds::Harmless},
    model::{Node, Outlook::Permanent, version::numbers},
    releases::{Release, Support},
    text::excerpt,
};

/// CRI-O's minors are Kubernetes', and it keeps what it deprecates for this many.
const CRI_O_MOST_MINORS_BEHIND: u32 = 2;

pub fn judge(release: &Release, nodes: &[Rc<Node>]) -> Vec<Finding> {
    for_each_version(
        nodes,
        |node| &node.status.node_info.container_runtime_version,
        |runtime| risk(release, runtime),
    )
}

fn risk(release: &Release, runtime: &str) -> Option<Finding> {
    let (name, version) = runtime.split_once("://")?;
    let target = release.minor;
    let (how, wanted) = match (name, numbers(version)?, release.facts.containerd_1) {
        // K3s and RKE2 bring their own, and upgrade it with themselves.
        _ if version.contains("-k3s") => return None,
        ("containerd", [1, ..], Support::Deprecated) => ("is deprecated in", "containerd 2".into()),
        ("containerd", [1, ..], Support::Removed) => ("is not supported by", "containerd 2".into()),
        ("cri-o", [1, minor, _], _) if minor < target - CRI_O_MOST_MINORS_BEHIND => (
            "is more than two minors behind",
            format!("CRI-O 1.{target}"),
        ),
        _ => return None,
    };
    let message = format!(
        "The runtime {name} {} {how} Kubernetes 1.{target}.",
        excerpt(version)
    );
    let finding = Finding::blocker(Code::RuntimeVersionRisk, Permanent, message)
        .demoted(
            Harmless,
            "the upgrade may replace the runtime too, and the kubelet does not go by its version",
        )
        .remedy(format!(
            "Move those nodes to {wanted}, before or with their kubelets."
        ));
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runtime_that_the_target_leaves_behind_is_a_risk() {
        for (runtime, target, expected) in [
            ("containerd://1.7.27", 34, false),
            ("containerd://1.7.27", 35, true),
            ("containerd://1.6.20~ds1", 37, true),
            ("containerd://2.1.4", 37, false),
            ("containerd://1.7.23-k3s2", 35, false),
            ("cri-o://1.32.1", 34, false),
            ("cri-o://1.31.1", 34, true),
            ("docker://1.13.1", 35, false),
            ("", 35, false),
        ] {
            let found = risk(Release::of(target).unwrap(), runtime);
            assert_eq!(found.is_some(), expected, "{runtime} for 1.{target}");
        }
    }
}
