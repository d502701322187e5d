//! Which known faults an upgrade may meet, and what is said of one whose condition holds.

use super::upgrade::Upgrade;
use crate::{
    findings::{Code::TargetKnownBad, Finding, Grounds::Harmless},
    model::{Distribution, Object, Outlook::Permanent, version::Version},
    releases::faults::{Effect, FAULTS, Fault, Patches, Program},
};

/// A fault of a release that the upgrade may install.
pub struct Suspect {
    pub fault: &'static Fault,
    /// Of the faulty program.
    version: Version,
    target: Version,
}

pub fn suspects(upgrade: &Upgrade) -> Vec<Suspect> {
    let suspect = |fault: &'static Fault| {
        let is = |distribution| upgrade.distribution == distribution;
        let version = match fault.program {
            Program::Kubeadm => upgrade.kubeadm_version.filter(|_| upgrade.is_kubeadms()),
            Program::K3s => upgrade.to.filter(|_| is(Distribution::K3s)),
            Program::Rke2 => upgrade.to.filter(|_| is(Distribution::Rke2)),
            _ => upgrade.to,
        }?;
        is_among(version, &fault.to).then(|| Suspect {
            fault,
            version,
            target: upgrade.to.unwrap_or(version),
        })
    };
    FAULTS.iter().filter_map(suspect).collect()
}

/// A version with no patch number may be any of its minor.
fn is_among(version: Version, all: &[Patches]) -> bool {
    let has_patch = |it: &Patches| version.patch.is_none_or(|own| it.numbers.contains(&own));
    all.iter()
        .any(|it| it.minor == version.minor && has_patch(it))
}

/// One that runs with no patch number is where an earlier step leaves it: at its minor's last.
fn runs_one_of(running: Version, all: &[Patches]) -> bool {
    let patch = running.patch.or(Some(u32::MAX));
    is_among(Version { patch, ..running }, all)
}

impl Suspect {
    /// The patch to take.
    pub fn fix(&self) -> Option<Version> {
        let minor = self.version.minor;
        Some(Version {
            minor,
            patch: Some(self.fault.fixed_in(minor)?),
            is_prerelease: false,
        })
    }

    /// The patch is yet to be chosen, and may well be a good one.
    pub fn is_avoidable(&self) -> bool {
        self.version.patch.is_none() && self.fix().is_some()
    }

    pub fn is_in(&self, running: Version) -> bool {
        runs_one_of(running, &self.fault.to)
    }

    /// Whether a server or node that is at `running` has this fault ahead of it.
    pub fn concerns(&self, running: Option<Version>) -> bool {
        let Some(running) = running else {
            return true;
        };
        // A fault of kubeadm's is not lived with: it is met at each step.
        let is_there = match self.fault.program {
            Program::Kubeadm => running == self.target,
            _ => self.is_in(running),
        };
        let is_past =
            self.is_avoidable() && self.fix().is_some_and(|it| !running.is_older_than(it));
        let from = &self.fault.from;
        !is_there && !is_past && (from.is_empty() || runs_one_of(running, from))
    }

    /// Without its full stop.
    pub fn sentence(&self) -> String {
        let Fault { program, fault, .. } = self.fault;
        match self.fix().filter(|_| self.is_avoidable()) {
            Some(fix) => format!("{program} {} before {fix} {fault}", self.version),
            None => format!("{program} {} {fault}", self.version),
        }
    }

    /// `met_by` is what meets the condition.
    pub fn finding(&self, met_by: &[Object]) -> Finding {
        let Fault { effect, source, .. } = self.fault;
        let message = format!("{}.", self.sentence());
        let finding = match effect {
            Effect::Fails => Finding::blocker(TargetKnownBad, Permanent, message),
            Effect::Harms => Finding::risk(TargetKnownBad, Permanent, message),
            Effect::MayHarm => Finding::note(TargetKnownBad, Permanent, message)
                .seen("The fault is rare, and the check cannot see whether it would occur here."),
        };
        let remedy = match (self.fix(), self.fault.program) {
            (Some(fix), Program::Kubeadm) => format!("Use kubeadm {fix} or a later patch."),
            (Some(fix), _) => format!("Upgrade to {fix} or a later patch."),
            (None, _) => self.fault.instead.clone(),
        };
        match met_by {
            [only] => finding.about(only.clone()),
            _ => finding.affecting(met_by.iter().map(Object::to_string)),
        }
        .concerning(format!(
            "{} in 1.{}",
            self.fault.condition, self.version.minor
        ))
        .seen(format!("Its makers describe the fault in {source}."))
        .remedy(remedy)
        .demoted_if(self.is_avoidable(), Harmless, "no patch release was named")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        knowledge::upgrade::Driver,
        model::Distribution::*,
        releases::faults::Condition::{self, *},
    };

    #[test]
    fn a_fault_lies_ahead_only_on_the_way_into_a_bad_release() {
        const NAME: Condition = WorkerNotNamedAsHost;
        // The versions are the present one, the target, and kubeadm's if that is another.
        for (condition, distribution, versions, expected) in [
            (NAME, Kubeadm, "1.33.4 1.34.0", "blocker"),
            (NAME, Kubeadm, "1.33.4 1.34.0-rc.1", "blocker"),
            (NAME, Kubeadm, "1.34.0 1.34.1", "blocker"),
            (NAME, Kubeadm, "1.34.1 1.34.1", ""),
            (NAME, Kubeadm, "1.33.4 1.34.2", ""),
            (NAME, Kubeadm, "1.32.3 1.33.4", ""),
            (NAME, Kubeadm, "1.33.4 1.34.1 1.34.3", ""),
            (NAME, Kubeadm, "1.33.4 1.34 1.34.1", "blocker"),
            (NAME, Kubeadm, "1.33.4 1.34", "warning"),
            (NAME, Kubeadm, "1.34.2 1.34", ""),
            (NAME, K3s, "1.33.4 1.34.1", ""),
            (NAME, Rke2, "1.33.4 1.34.1", ""),
            (RollingStatefulSet, Kubeadm, "1.33.4 1.34.1 1.34.3", "risk"),
            (RollingStatefulSet, K3s, "1.33.4+k3s1 1.34.1+k3s1", "risk"),
            (RollingStatefulSet, Kubeadm, "1.34.0 1.34.1", ""),
            (RollingStatefulSet, Kubeadm, "1.34.2 1.34.1", ""),
            (RollingStatefulSet, Kubeadm, "1.33.4 1.34", "warning"),
            (DollarBeforeNonAscii, Kubeadm, "1.34.4 1.35.0", "risk"),
            (DollarBeforeNonAscii, Kubeadm, "1.34.3 1.35.0", ""),
            (DollarBeforeNonAscii, Kubeadm, "1.34 1.35.0", "risk"),
            (RollingStatefulSet, Kubeadm, "1.33 1.34.1", "risk"),
            (AgentBehindServers, K3s, "1.31 1.32", ""),
            (VariableFromSecret, Kubeadm, "1.33.4 1.34.8", "warning"),
            (AgentBehindServers, K3s, "1.31.4 1.32", "risk"),
            (AgentBehindServers, K3s, "1.31.5 1.32.9", ""),
            (AgentBehindServers, Rke2, "1.31.4 1.32.9", ""),
        ] {
            let each: Vec<Version> = versions.split(' ').map(|it| it.parse().unwrap()).collect();
            let upgrade = Upgrade {
                from: vec![],
                to: Some(each[1]),
                to_text: None,
                distribution,
                driver: Driver::Native,
                kubeadm_version: each.last().copied(),
                is_forced: false,
                origin: None,
            };
            let mut ahead = suspects(&upgrade);
            ahead.retain(|it| it.fault.condition == condition && it.concerns(Some(each[0])));
            let labels = String::from_iter(ahead.iter().map(|it| it.finding(&[]).label()));
            assert_eq!(labels, expected, "{condition} {distribution} {versions}");
        }
    }
}
