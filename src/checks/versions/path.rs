//! The step from the API servers' versions to the target, and the kubeadm that is to take it.

use crate::{
    findings::{
        Code, Finding,
        Grounds::{Accepted, Doubtful, Harmless},
    },
    knowledge::Upgrade,
    model::{Distribution::Kubeadm, Outlook::Permanent, version::Version},
    text::some_of,
};

impl Upgrade<'_> {
    /// None where it does not run.
    pub fn kubeadm(&self) -> Option<Version> {
        self.kubeadm_version.filter(|_| self.is_kubeadms())
    }

    /// A line of evidence.
    pub fn describe_servers(&self) -> String {
        let each = self
            .from
            .iter()
            .map(|(url, version)| format!("{url} runs {version}"));
        format!("{}.", some_of(each, 10))
    }

    /// For a blocker that only kubeadm raises, and that its `--force` skips.
    pub fn forceable(&self, finding: Finding) -> Finding {
        match self.distribution {
            Kubeadm if self.is_forced => finding.demoted(Accepted, "kubeadm gets --force"),
            Kubeadm => {
                finding.seen("kubeadm refuses that, unless it gets --force (kubeadm_force).")
            }
            other => finding.demoted(Harmless, &format!("{other} does not check it")),
        }
    }

    /// For a blocker of kubeadm's that `--force` skips only on the way to a pre-release.
    fn fatal(&self, finding: Finding) -> Finding {
        match self.distribution {
            Kubeadm if self.to.is_some_and(|it| it.is_prerelease) => self.forceable(finding),
            Kubeadm => finding.seen(EVEN_WITH_FORCE),
            other => finding.seen(format!("{other} does not support that.")),
        }
    }
}

const EVEN_WITH_FORCE: &str = "kubeadm refuses that, even with --force.";

/// kubeadm asks one server, which behind a load balancer may be any. So each must pass.
pub fn judge(upgrade: &Upgrade) -> Vec<Finding> {
    let skip = skips_minor(upgrade);
    // One cause, where kubeadm is simply the target's.
    let is_said = skip.as_ref().is_some_and(Finding::blocks);
    let kubeadm = kubeadm_against_target(upgrade);
    let ahead = kubeadm_ahead_of_cluster(upgrade).filter(|_| !is_said);
    [
        skip,
        goes_back(upgrade),
        kubeadm,
        ahead,
        prerelease(upgrade),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn skips_minor(upgrade: &Upgrade) -> Option<Finding> {
    let (oldest, target) = (upgrade.oldest()?, upgrade.to?);
    let next = oldest.minor.saturating_add(1);
    (target.minor > next).then(|| {
        let message = format!("The upgrade from {oldest} to {target} skips 1.{next}.");
        let finding = Finding::blocker(Code::UpgradeSkipsMinor, Permanent, message)
            .seen(upgrade.describe_servers())
            .remedy(format!(
                "Bring every API server to 1.{next} first, and go on one minor at a time."
            ));
        upgrade.fatal(finding)
    })
}

fn goes_back(upgrade: &Upgrade) -> Option<Finding> {
    let (newest, target) = (upgrade.newest()?, upgrade.to?);
    if !target.is_older_than(newest) {
        return None;
    }
    let message = format!("The target, {target}, is older than the cluster's {newest}.");
    let mut finding = Finding::blocker(Code::UpgradeGoesBack, Permanent, message)
        .seen(upgrade.describe_servers())
        .remedy(format!("Choose {newest} or later. To undo an upgrade, restore a snapshot of etcd from before it."));
    if !upgrade.is_kubeadms() || newest.minor - target.minor > 1 {
        return Some(upgrade.fatal(finding));
    }
    finding.demote(Doubtful, "kubeadm goes back by as much as one minor");
    Some(finding)
}

fn kubeadm_against_target(upgrade: &Upgrade) -> Option<Finding> {
    let (kubeadm, target) = (upgrade.kubeadm()?, upgrade.to?);
    let mismatch = |how: &str| {
        let message = format!("kubeadm {kubeadm} is {how} the target, {target}.");
        Finding::blocker(Code::KubeadmVersionMismatch, Permanent, message)
            .concerning("target")
            .remedy(format!(
                "Install kubeadm {target}, and set kubeadm_version to it."
            ))
    };
    match kubeadm.minor.checked_sub(target.minor) {
        None => Some(upgrade.fatal(mismatch("of an older minor than"))),
        Some(0) => kubeadm
            .is_older_than(target)
            .then(|| upgrade.forceable(mismatch("older than"))),
        Some(1) => Some(upgrade.forceable(mismatch("a minor ahead of"))),
        Some(_) => Some(mismatch("more than a minor ahead of").seen(EVEN_WITH_FORCE)),
    }
}

/// Whatever the target, kubeadm does not load the configuration of so old a cluster.
fn kubeadm_ahead_of_cluster(upgrade: &Upgrade) -> Option<Finding> {
    let (kubeadm, oldest) = (upgrade.kubeadm()?, upgrade.oldest()?);
    (kubeadm.minor.saturating_sub(oldest.minor) > 1).then(|| {
        let message =
            format!("kubeadm {kubeadm} is more than a minor ahead of the cluster's {oldest}.");
        Finding::blocker(Code::KubeadmVersionMismatch, Permanent, message)
            .concerning("cluster")
            .seen(upgrade.describe_servers())
            .seen(EVEN_WITH_FORCE)
            .remedy(format!(
                "Upgrade with kubeadm 1.{} first, and set kubeadm_version to it.",
                oldest.minor + 1
            ))
    })
}

fn prerelease(upgrade: &Upgrade) -> Option<Finding> {
    let is_unforced = upgrade.is_kubeadms() && !upgrade.is_forced;
    (is_unforced && upgrade.to?.is_prerelease).then(|| {
        let message = "The target is a pre-release, which kubeadm takes only when told to.";
        Finding::blocker(Code::KubeadmVersionMismatch, Permanent, message)
        .concerning("pre-release")
        .demoted(
            Doubtful,
            "kubeadm may get --allow-experimental-upgrades or --allow-release-candidate-upgrades",
        )
        .remedy("Choose a release, or give kubeadm one of those flags and waive this.")
    })
}

#[cfg(test)]
impl Upgrade<'_> {
    /// `tool` is `K3s`, or kubeadm's version if it is not the target's, and then perhaps `--force`.
    pub fn of(servers: &str, target: &str, tool: &str) -> Self {
        let server = |it: &str| ("https://a".into(), it.parse().unwrap());
        let kubeadm = tool.trim_end_matches("--force").trim();
        Self {
            from: servers.split(' ').map(server).collect(),
            to: target.parse().ok(),
            to_text: None,
            distribution: if tool == "K3s" {
                crate::model::Distribution::K3s
            } else {
                Kubeadm
            },
            driver: crate::knowledge::upgrade::Driver::Native,
            kubeadm_version: kubeadm.parse().or(target.parse()).ok(),
            is_forced: tool.ends_with("--force"),
            origin: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::gist;

    #[test]
    fn the_path_is_judged_as_its_tool_does() {
        const SKIPS: &str = "blocker upgrade_skips_minor";
        const BACK: &str = "blocker upgrade_goes_back";
        const MAY_GO_BACK: &str = "warning upgrade_goes_back";
        const MISMATCH: &str = "blocker kubeadm_version_mismatch";
        const MAY_MISMATCH: &str = "warning kubeadm_version_mismatch";
        for (servers, target, tool, expected) in [
            ("1.33.4", "1.34.3", "", ""),
            ("1.34.3", "1.34.3", "", ""),
            ("1.34.3", "1.34", "", ""),
            ("1.33.4 1.34.3", "1.34.3", "", ""),
            ("1.40.1", "1.41", "", ""),
            ("1.32.3", "1.34", "", SKIPS),
            ("1.32.3", "1.34.3", "--force", SKIPS),
            ("1.33.4 1.32.3", "1.34.3", "", SKIPS),
            ("1.34.3", "1.41", "", SKIPS),
            ("1.34.3", "1.34.1", "", MAY_GO_BACK),
            ("1.34.3", "1.33", "", MAY_GO_BACK),
            ("1.33.4 1.34.3", "1.33.4", "", MAY_GO_BACK),
            ("1.34.3", "1.32.3", "--force", BACK),
            ("1.33.4", "1.34.1", "1.34.3", ""),
            ("1.33.4", "1.34", "1.34.0", ""),
            ("1.33.4", "1.34.3", "1.34", ""),
            ("1.33.4", "1.34.3", "1.34.1", MISMATCH),
            ("1.33.4", "1.34.3", "1.34.1 --force", MAY_MISMATCH),
            ("1.33.4", "1.34.3", "1.33.4 --force", MISMATCH),
            ("1.33.4", "1.33.5", "1.34.3", MISMATCH),
            ("1.33.4", "1.33.5", "1.34.3 --force", MAY_MISMATCH),
            (
                "1.32.3",
                "1.33.4",
                "1.34.3 --force",
                &format!("{MAY_MISMATCH}, {MISMATCH}"),
            ),
            (
                "1.33.4",
                "1.32.3",
                "1.34.3 --force",
                &format!("{MAY_GO_BACK}, {MISMATCH}"),
            ),
            ("1.32.3", "", "", ""),
            ("1.32.3", "", "1.33", ""),
            ("1.32.3", "", "1.34", MISMATCH),
            ("1.33.4", "1.34.0-rc.1", "", MAY_MISMATCH),
            ("1.33.4", "1.34.0-rc.1", "--force", ""),
            ("1.33.4", "1.34.0-rc.1", "1.33.4 --force", MAY_MISMATCH),
            (
                "1.32.3",
                "1.34.0-rc.1",
                "--force",
                &format!("warning upgrade_skips_minor, {MISMATCH}"),
            ),
            ("1.33.4+k3s1", "1.34.0-rc1+k3s1", "K3s", ""),
            ("1.33.4+k3s1", "1.33", "K3s", ""),
            ("1.32.3+k3s1", "1.34.0-rc1+k3s1", "K3s", SKIPS),
            ("1.33.4+k3s1", "1.32.3+k3s1", "K3s", BACK),
            ("1.33.4+k3s1", "1.33.3+k3s1", "K3s", BACK),
        ] {
            let findings = judge(&Upgrade::of(servers, target, tool));
            assert_eq!(gist(&findings), expected, "{servers} to {target} by {tool}");
        }
    }
}
