//! Whether the target's kubelet starts on this node's cgroups.

use std::path::{Path, PathBuf};

use super::{
    file,
    inventory::CGROUP_V1,
    kubelet::{KUBEADM_CONFIG, KUBESPRAY_CONFIG, Kubelet},
    place::Place,
};
use crate::{
    findings::{Code, Finding, Outcome},
    model::Outlook::Permanent,
    releases::{Component, Release, Verdict},
};

pub const FOLDER: &str = "/sys/fs/cgroup";
const FLAG: &str = "fail-cgroupv1";

fn has(entries: &[PathBuf], name: &str) -> bool {
    entries.iter().any(|entry| entry.ends_with(name))
}

/// `entries` are those of [`FOLDER`].
pub fn is_v1(entries: &[PathBuf]) -> bool {
    // A hybrid has v2 in `unified`, and the controllers on v1.
    let hierarchies = [
        "memory",
        "cpu",
        "cpu,cpuacct",
        "cpuset",
        "pids",
        "systemd",
        "unified",
    ];
    !has(entries, "cgroup.controllers") && hierarchies.iter().any(|it| has(entries, it))
}

/// `is_verified` is whether kubeadm's SystemVerification will
/// run on this node, and stop at an error.
pub fn judge(
    entries: &[PathBuf],
    kubelet: &Kubelet,
    release: &Release,
    is_verified: bool,
) -> Outcome {
    let is_an_option = release.flag(Component::Kubelet, FLAG) == Verdict::Accepted;
    let chosen = kubelet.switch(FLAG, |config| config.fail_cgroup_v1);
    let by_default = release.facts.cgroup_v1_refused;
    let fails = is_an_option && chosen.map_or(by_default, |(fails, _)| fails);
    if has(entries, "cgroup.controllers") || !(fails || by_default) {
        return Outcome::default();
    }
    if !is_v1(entries) {
        return Outcome::noting(format!("the cgroup version: {FOLDER} shows none"));
    }
    if !fails && is_verified {
        let message =
            "kubeadm's preflight check SystemVerification will fail: this node runs cgroup v1.";
        return Finding::blocker(Code::CgroupV1Refused, Permanent, message)
            .about(file(Path::new(FOLDER)))
            .seen("failCgroupV1: false lets the kubelet start, but does not help kubeadm. From 1.35, kubeadm refuses cgroup v1 in both `upgrade apply` and `upgrade node`.")
            .remedy("Boot the node with systemd.unified_cgroup_hierarchy=1; or add SystemVerification to kubeadm's --ignore-preflight-errors and to kubeadm_ignore_preflight_errors.")
            .into();
    }
    if !fails {
        let place = chosen.map(|(_, place)| place.home()).unwrap_or_default();
        return Outcome::noting(format!(
            "cgroup v1: failCgroupV1 must stay false in {place}"
        ));
    }
    let (cause, place) = match chosen {
        Some((_, place @ Place::Variable(CGROUP_V1))) => {
            (format!("will be written from {CGROUP_V1}"), place)
        }
        Some((_, place)) => (format!("is set in {place}"), place),
        None if kubelet.is_kubesprays() => ("is the default".into(), &KUBESPRAY_CONFIG.into()),
        None => ("is the default".into(), &KUBEADM_CONFIG.into()),
    };
    let change = if place.is(KUBESPRAY_CONFIG) || *place == Place::Variable(CGROUP_V1) {
        format!("{CGROUP_V1}: false in kubespray's inventory")
    } else {
        format!("failCgroupV1: false in {}", place.home())
    };
    let minor = release.minor;
    let message = format!("kubelet 1.{minor} will not start: this node runs cgroup v1.");
    Finding::blocker(Code::CgroupV1Refused, Permanent, message)
        .about(file(Path::new(FOLDER)))
        .seen(format!("{FOLDER} has v1's hierarchies and no cgroup.controllers, and failCgroupV1: true {cause}."))
        .remedy(format!("Boot the node with systemd.unified_cgroup_hierarchy=1; or set {change}, and where kubeadm runs have it ignore the preflight error SystemVerification."))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_v1_under_a_kubelet_that_fails_on_it_blocks() {
        let (on, off) = ("failCgroupV1: true", "failCgroupV1: false");
        for (entries, minor, settings, blocks) in [
            ("cpu memory", 35, &[][..], true),
            ("memory unified", 35, &[], true),
            ("cgroup.controllers memory", 35, &[], false),
            ("", 35, &[], false),
            ("memory", 34, &[], false),
            ("memory", 34, &[on], true),
            ("memory", 30, &[on], false),
            ("memory", 35, &[off], false),
            ("memory", 35, &[off, on], true),
            ("memory", 35, &[off, "A=--fail-cgroupv1"], true),
            ("memory", 35, &[on, "A=--fail-cgroupv1=false"], false),
        ] {
            let paths = entries
                .split_whitespace()
                .map(|it| Path::new(FOLDER).join(it));
            let files: Vec<_> = settings.iter().map(|text| ("/f", *text)).collect();
            let release = Release::of(minor).unwrap();
            let outcome = judge(&Vec::from_iter(paths), &Kubelet::of(&files), release, false);
            assert_eq!(outcome.blocks(), blocks, "{entries} {minor} {settings:?}");
        }
        let (v1, kubelet) = (
            [Path::new(FOLDER).join("memory")],
            Kubelet::of(&[("/f", off)]),
        );
        for (minor, blocks) in [(34, false), (35, true)] {
            assert_eq!(
                judge(&v1, &kubelet, Release::of(minor).unwrap(), true).blocks(),
                blocks
            );
        }
    }
}
