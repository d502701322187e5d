//! The flags and gates that the target's kubelet refuses, and that the upgrade leaves in place.

use std::collections::BTreeSet;

use super::{
    kubeadm_files::PAUSE_FLAG,
    kubelet::{Flag, Gate, KUBEADM_CONFIG, KUBEADM_FLAGS, KUBESPRAY_FLAGS, Kubelet},
    place::Place,
};
use crate::{
    findings::{Code, Finding, Grounds::Harmless, Outcome},
    knowledge::target,
    limits::HOST_ITEMS,
    model::{Object, Outlook::Permanent},
    releases::{Component, Refusal, Release, Verdict, gates::Judgement},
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
        let is_rewritten = |file: &Object| Place::from(&file.name).is_kubesprays();
        it.object.as_ref().is_some_and(is_rewritten)
            && !next.blockers().any(|stays| stays.code == it.code)
    });
    let mut outcome = Outcome::from_iter(findings);
    outcome.demote(
        Harmless,
        "kubespray first writes that file anew, and its inventory does not set this",
        |_| true,
    );
    outcome
}

/// `loses_pause` is whether kubeadm will take [`PAUSE_FLAG`] out of its own file.
pub fn flags(kubelet: &Kubelet, release: &Release, loses_pause: bool) -> Outcome {
    let judge = |flag: &Flag| {
        let (setting, place) = (format!("--{}", flag.name), &flag.origin.place);
        let why = match release.flag(Component::Kubelet, &flag.name) {
            Verdict::Accepted => return Outcome::default(),
            Verdict::NotKnown => return not_known(release, &setting, place),
            Verdict::Refused(why) => why,
        };
        match dropped_by(flag, loses_pause) {
            Some(tool) => Outcome::noting(format!(
                "{setting} in {}: {tool} takes it out during the upgrade",
                place
            )),
            None => refused(Code::FlagRemoved, release, &setting, place, why).into(),
        }
    };
    kubelet.flags.iter().map(judge).collect()
}

/// The words are never shown: one may be a secret that has lost its flag.
pub fn strays(kubelet: &Kubelet) -> impl Iterator<Item = Finding> {
    let files: BTreeSet<_> = kubelet.strays.iter().map(|it| &it.place).collect();
    files.into_iter().map(|place| {
        let message = format!(
            "The kubelet will not start again: {} gives it a word that is neither a flag nor a flag's value.",
            place
        );
        Finding::blocker(Code::FlagRemoved, Permanent, message)
            .about(place.object())
            .seen("A flag that is true or false takes its value only after =, and systemd knows no comment at the end of a line.")
            .remedy(format!("Write each flag as --name=value, and each comment on a line of its own, in {}.", place.home()))
    })
}

fn dropped_by(flag: &Flag, loses_pause: bool) -> Option<&'static str> {
    let (place, variable) = (&flag.origin.place, flag.origin.variable.as_deref());
    match flag.name.as_str() {
        PAUSE_FLAG if loses_pause && place.is(KUBEADM_FLAGS) => Some("kubeadm"),
        // The template wrote it by itself until kubespray 2.26.
        "cloud-config"
            if place.is(KUBESPRAY_FLAGS) && variable == Some("KUBELET_CLOUDPROVIDER") =>
        {
            Some("kubespray")
        }
        _ => None,
    }
}

pub fn gates(kubelet: &Kubelet, release: &Release) -> Outcome {
    let gates = kubelet.gates();
    if let Some(gate) = gates.get(HOST_ITEMS) {
        let place = gate.place;
        return Outcome::unjudged(
            format!("{place} was not fully judged"),
            format!("the kubelet has more than {HOST_ITEMS} gates"),
        );
    }
    let given = Vec::from_iter(gates.iter().map(|it| (it.name, it.value)));
    let Judgement { verdicts, unmet } = release.judge_gates(Component::Kubelet, &given, None);
    let judge = |(gate, verdict): (&Gate, Verdict)| {
        let value = gate.value.map(|on| format!("={on}")).unwrap_or_default();
        let setting = format!("the gate {}{value}", excerpt(gate.name));
        match verdict {
            Verdict::Accepted => Outcome::default(),
            _ if is_rewritten(gate) => Outcome::noting(format!(
                "{setting} in {KUBEADM_CONFIG}: kubeadm writes that file anew from the ConfigMap kubelet-config, which the config check judges"
            )),
            Verdict::NotKnown => not_known(release, &setting, gate.place),
            Verdict::Refused(why) => {
                refused(Code::FeatureGateRefused, release, &setting, gate.place, why).into()
            }
        }
    };
    let mut outcome: Outcome = gates.iter().zip(verdicts).map(judge).collect();
    outcome.extend(
        unmet
            .into_iter()
            .filter_map(|it| unmet_dependency(it, &gates, release)),
    );
    outcome
}

fn is_rewritten(gate: &Gate) -> bool {
    gate.place.is(KUBEADM_CONFIG)
}

fn unmet_dependency(
    (name, needed): (&str, &str),
    gates: &[Gate],
    release: &Release,
) -> Option<Finding> {
    let causes = [needed, name, "AllAlpha", "AllBeta"].into_iter();
    let mut causes = causes.filter_map(|name| gates.iter().rfind(|it| it.name == name));
    let cause = causes.find(|gate| !is_rewritten(gate))?;
    let (minor, place) = (release.minor, cause.place);
    let message = format!(
        "kubelet 1.{minor} will not start: the gate {name} is on and needs {needed}, which is off."
    );
    let finding = Finding::blocker(Code::FeatureGateRefused, Permanent, message)
        .about(cause.place.object())
        .concerning(format!("{name} {needed}"))
        .seen(format!("{} is set in {place}.", cause.name))
        .remedy(format!(
            "Turn {needed} on or {name} off in {}.",
            cause.place.home()
        ));
    Some(finding)
}

fn refused(code: Code, release: &Release, setting: &str, place: &Place, why: Refusal) -> Finding {
    let shown = place.to_string();
    target::refused(code, release, Component::Kubelet, setting, &shown, why)
        .about(place.object())
        .remedy(format!("Take it out of {}.", place.home()))
}

fn not_known(release: &Release, setting: &str, place: &Place) -> Outcome {
    Outcome::unjudged(
        format!("{} in {} was not judged", excerpt(setting), place),
        format!("the table of 1.{} does not tell", release.minor),
    )
}

#[cfg(test)]
mod tests {
    use super::{super::kubelet::KUBESPRAY_CONFIG, *};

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
