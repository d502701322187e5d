//! The flags and gates that the target's kubelet refuses, and that the upgrade leaves in place.

use std::{collections::BTreeSet, path::Path};

use super::{
    file, inventory,
    kubeadm_files::PAUSE_FLAG,
    kubelet::{
        Flag, Gate, KUBEADM_CONFIG, KUBEADM_FLAGS, KUBESPRAY_CONFIG, KUBESPRAY_FLAGS, Kubelet,
    },
    shown,
};
use crate::{
    findings::{Code, Finding, Outcome},
    knowledge::target,
    limits::HOST_ITEMS,
    model::{Object, Outlook::Permanent},
    releases::{Component, Refusal, Release, Verdict},
    text::excerpt,
};

pub fn all(kubelet: &Kubelet, release: &Release, loses_pause: bool) -> Outcome {
    Outcome::from_iter([
        flags(kubelet, release, loses_pause),
        gates(kubelet, release),
    ])
}

/// What only kubespray's present files have. `next` is the verdict on those that it will write.
pub fn outgoing(now: &Kubelet, release: &Release, next: &Outcome) -> Outcome {
    let mut findings = all(now, release, false).findings;
    findings.retain(|it| {
        let is_rewritten = |file: &Object| inventory::is_rewritten(Path::new(&file.name));
        it.object.as_ref().is_some_and(is_rewritten)
            && !next.blockers().any(|stays| stays.code == it.code)
    });
    let mut outcome = Outcome::from_iter(findings);
    outcome.demote(
        "kubespray first writes that file anew, and its inventory does not set this",
        |_| true,
    );
    outcome
}

/// `loses_pause` is whether kubeadm will take [`PAUSE_FLAG`] out of its own file.
pub fn flags(kubelet: &Kubelet, release: &Release, loses_pause: bool) -> Outcome {
    let judge = |flag: &Flag| {
        let (setting, path) = (format!("--{}", flag.name), &flag.origin.file);
        let why = match release.flag(Component::Kubelet, &flag.name) {
            Verdict::Accepted => return Outcome::default(),
            Verdict::NotKnown => return not_known(release, &setting, path),
            Verdict::Refused(why) => why,
        };
        match dropped_by(flag, loses_pause) {
            Some(tool) => Outcome::noting(format!(
                "{setting} in {}: {tool} takes it out during the upgrade",
                shown(path)
            )),
            None => refused(Code::FlagRemoved, release, &setting, path, why).into(),
        }
    };
    kubelet.flags.iter().map(judge).collect()
}

/// The words are never shown: one may be a secret that has lost its flag.
pub fn strays(kubelet: &Kubelet) -> impl Iterator<Item = Finding> {
    let files: BTreeSet<_> = kubelet.strays.iter().map(|it| &it.file).collect();
    files.into_iter().map(|path| {
        let message = format!(
            "The kubelet will not start again: {} gives it a word that is neither a flag nor a flag's value.",
            shown(path)
        );
        Finding::blocker(Code::FlagRemoved, Permanent, message)
            .about(file(path))
            .seen("A flag that is true or false takes its value only after =, and systemd knows no comment at the end of a line.")
            .remedy(format!("Write each flag as --name=value, and each comment on a line of its own, in {}.", home(path)))
    })
}

fn dropped_by(flag: &Flag, loses_pause: bool) -> Option<&'static str> {
    let variable = flag.origin.variable.as_deref();
    match (flag.origin.file.to_str()?, flag.name.as_str()) {
        (KUBEADM_FLAGS, PAUSE_FLAG) if loses_pause => Some("kubeadm"),
        // The template wrote it by itself until kubespray 2.26.
        (KUBESPRAY_FLAGS, "cloud-config") if variable == Some("KUBELET_CLOUDPROVIDER") => {
            Some("kubespray")
        }
        _ => None,
    }
}

pub fn gates(kubelet: &Kubelet, release: &Release) -> Outcome {
    let gates = kubelet.gates();
    if let Some(gate) = gates.get(HOST_ITEMS) {
        let path = shown(gate.file);
        return Outcome::incomplete(format!(
            "{path} was not fully judged: the kubelet has more than {HOST_ITEMS} gates"
        ));
    }
    let judge = |(index, gate): (usize, &Gate)| {
        let (setting, verdict) = match gate.value {
            Some(value) => (
                format!("the gate {}={value}", excerpt(gate.name)),
                release.gate(Component::Kubelet, gate.name, value),
            ),
            None => (
                format!("the gate {}", excerpt(gate.name)),
                Verdict::Refused(Refusal::Malformed),
            ),
        };
        let is_overridden = gates[index + 1..].iter().any(|it| it.name == gate.name);
        match verdict {
            Verdict::Accepted => Outcome::default(),
            Verdict::Refused(Refusal::Locked { .. }) if is_overridden => Outcome::default(),
            _ if is_rewritten(gate) => Outcome::noting(format!(
                "{setting} in {KUBEADM_CONFIG}: kubeadm writes that file anew from the ConfigMap kubelet-config, which the config check judges"
            )),
            Verdict::NotKnown => not_known(release, &setting, gate.file),
            Verdict::Refused(why) => {
                refused(Code::FeatureGateRefused, release, &setting, gate.file, why).into()
            }
        }
    };
    let mut outcome: Outcome = gates.iter().enumerate().map(judge).collect();
    outcome.findings.extend(unmet_dependencies(&gates, release));
    outcome
}

fn is_rewritten(gate: &Gate) -> bool {
    gate.file == Path::new(KUBEADM_CONFIG)
}

fn unmet_dependencies(gates: &[Gate], release: &Release) -> Vec<Finding> {
    let values: Vec<_> = gates
        .iter()
        .filter_map(|it| Some((it.name, it.value?)))
        .collect();
    let judge = |(name, needed): (&str, &str)| {
        let causes = [needed, name, "AllAlpha", "AllBeta"].into_iter();
        let mut causes = causes.filter_map(|name| gates.iter().rfind(|it| it.name == name));
        let cause = causes.find(|gate| !is_rewritten(gate))?;
        let (minor, path) = (release.minor, shown(cause.file));
        let message = format!(
            "kubelet 1.{minor} will not start: the gate {name} is on and needs {needed}, which is off."
        );
        let finding = Finding::blocker(Code::FeatureGateRefused, Permanent, message)
            .about(file(cause.file))
            .concerning(format!("{name} {needed}"))
            .seen(format!("{} is set in {path}.", cause.name))
            .remedy(format!(
                "Turn {needed} on or {name} off in {}.",
                home(cause.file)
            ));
        Some(finding)
    };
    let unmet = release.unmet_gate_dependencies(&values);
    unmet.into_iter().filter_map(judge).collect()
}

fn refused(code: Code, release: &Release, setting: &str, path: &Path, why: Refusal) -> Finding {
    target::refused(
        code,
        release,
        Component::Kubelet,
        setting,
        &shown(path),
        why,
    )
    .about(file(path))
    .remedy(format!("Take it out of {}.", home(path)))
}

fn not_known(release: &Release, setting: &str, path: &Path) -> Outcome {
    Outcome::incomplete(format!(
        "{} in {} was not judged: the table of 1.{} does not tell",
        excerpt(setting),
        shown(path),
        release.minor
    ))
}

/// Where a setting must be changed for the change to last.
pub fn home(path: &Path) -> String {
    let source = match path.to_str() {
        Some(KUBESPRAY_FLAGS) => "kubespray's inventory (kubelet_custom_flags)",
        Some(KUBESPRAY_CONFIG) => {
            "kubespray's inventory (kubelet_feature_gates, kube_feature_gates or kubelet_config_extra_args)"
        }
        Some(KUBEADM_CONFIG) => "the ConfigMap kubelet-config",
        _ => return shown(path),
    };
    format!(
        "both {} and {source}, from which the upgrade writes that file",
        shown(path)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXTRA: &str = "/etc/default/kubelet";
    const DROP_IN: &str = "/etc/kubelet.d/a.conf";

    /// The file of each blocker.
    fn blamed(minor: u32, files: &[(&str, &str)]) -> Vec<String> {
        let (kubelet, release) = (Kubelet::of(files), Release::of(minor).unwrap());
        let mut outcome = flags(&kubelet, release, minor == 35);
        outcome.absorb(gates(&kubelet, release));
        assert!(outcome.gaps.is_empty(), "{outcome:?}");
        let name = |it: &Finding| it.object.clone().unwrap().name;
        outcome.blockers().map(name).collect()
    }

    #[test]
    fn a_refused_setting_blocks_unless_the_upgrade_takes_it_out() {
        let pause = "A=--pod-infra-container-image=p";
        let gone = "featureGates: {AppArmor: true}";
        for (minor, path, text, blocks) in [
            (34, EXTRA, "A=--cloud-config=c", true),
            (34, EXTRA, "A=--cloud_config c", true),
            (33, EXTRA, "A=--cloud-config=c", false),
            (34, EXTRA, "A=-v 2 --node-labels=a=--cloud-config", false),
            (34, KUBEADM_FLAGS, "A=--cloud-config=c", true),
            (35, KUBEADM_FLAGS, pause, false),
            (36, KUBEADM_FLAGS, pause, true),
            (35, EXTRA, pause, true),
            (34, KUBESPRAY_FLAGS, "KUBELET_ARGS=--cloud-config=c", true),
            (
                34,
                KUBESPRAY_FLAGS,
                "KUBELET_CLOUDPROVIDER=--cloud-config=c",
                false,
            ),
            (
                34,
                EXTRA,
                "A=--feature-gates NodeSwap=true,AppArmor=true",
                true,
            ),
            (34, EXTRA, "A=--feature-gates=NodeSwap=true,", false),
            (34, EXTRA, "A=--feature-gates=NodeSwap=false", true),
            (34, EXTRA, "A=--feature-gates=NodeSwap=yes", true),
            (34, KUBEADM_CONFIG, gone, false),
            (34, KUBESPRAY_CONFIG, gone, true),
            (34, DROP_IN, gone, true),
        ] {
            let expected = Vec::from_iter(blocks.then_some(path));
            assert_eq!(blamed(minor, &[(path, text)]), expected, "{minor} {text}");
        }
    }

    #[test]
    fn a_later_setting_mends_a_lock_but_not_a_name() {
        for (first, later, expected) in [
            (
                "NodeSwap: false",
                (EXTRA, "A=--feature-gates=NodeSwap=true"),
                &[][..],
            ),
            (
                "NodeSwap: true",
                (DROP_IN, "featureGates: {NodeSwap: false}"),
                &[DROP_IN],
            ),
            (
                "AppArmor: true",
                (DROP_IN, "featureGates: {AppArmor: null}"),
                &[],
            ),
            (
                "AppArmor: true",
                (EXTRA, "A=--feature-gates=AppArmor=false"),
                &["/c", EXTRA],
            ),
        ] {
            let config = format!("featureGates: {{{first}}}");
            assert_eq!(blamed(34, &[("/c", &config), later]), expected, "{first}");
        }
    }

    #[test]
    fn from_1_35_a_gate_needs_those_it_depends_on() {
        let flag = [(EXTRA, "A=--feature-gates=GracefulNodeShutdown=false")];
        assert!(blamed(34, &flag).is_empty());
        assert_eq!(blamed(35, &flag)[0], EXTRA);
        let rewritten = [(
            KUBEADM_CONFIG,
            "featureGates: {GracefulNodeShutdown: false}",
        )];
        assert!(blamed(35, &rewritten).is_empty());
    }
}
