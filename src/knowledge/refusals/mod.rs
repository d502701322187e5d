//! The gates, flags, admission plugins and APIs with which a program of the target exits, wherever
//! they are set.

mod mutating_policies;

use std::collections::BTreeMap;

use super::target;
use crate::{
    findings::{Code, Finding, Gap, Grounds::Doubtful, Outcome},
    model::{
        Outlook::Permanent,
        arguments,
        arguments::{APIS_FLAG, Argument, GATES_FLAG, PLUGIN_FLAGS},
        version::Version,
    },
    releases::{
        Component, Refusal, Release, Verdict,
        gates::{Judgement, parse_entry},
    },
    text::excerpt,
};

pub const EMULATION: &str = "emulated-version";

pub fn of_arguments(
    release: &Release,
    component: Component,
    place: &str,
    arguments: &[Argument],
) -> Outcome {
    let mut judge = Judge::new(release, component, place);
    judge.arguments(arguments);
    judge.finish(|finding, change| finding.remedy(format!("{change}.")))
}

/// Judges what one program is given in one place.
pub struct Judge<'a> {
    release: &'a Release,
    component: Component,
    place: &'a str,
    /// Each with the change that mends it.
    pub refused: Vec<(Finding, String)>,
    not_known: Vec<String>,
    /// The flags, gates and APIs that are refused only beside others, and whose change mends that.
    pub at_odds: Vec<String>,
}

impl<'a> Judge<'a> {
    pub fn new(release: &'a Release, component: Component, place: &'a str) -> Self {
        Self {
            release,
            component,
            place,
            refused: vec![],
            not_known: vec![],
            at_odds: vec![],
        }
    }

    pub fn finish(self, mend: impl Fn(Finding, &str) -> Finding) -> Outcome {
        let findings = self
            .refused
            .into_iter()
            .map(|(finding, change)| mend(finding, &change));
        Outcome {
            gaps: self.not_known.into_iter().map(Gap::from).collect(),
            ..findings.collect()
        }
    }

    fn record(&mut self, code: Code, setting: &str, verdict: Verdict) {
        let (release, component, place) = (self.release, self.component, self.place);
        match verdict {
            Verdict::Accepted => {}
            Verdict::Refused(why) => {
                let or_else = match why {
                    Refusal::NewerThanEmulated { .. } => ", or raise --emulated-version",
                    _ => "",
                };
                self.refused.push((
                    target::refused(code, release, component, setting, place, why),
                    format!("Remove {} from {place}{or_else}", excerpt(setting)),
                ))
            }
            Verdict::NotKnown => self.not_known.push(format!(
                "whether {component} 1.{} takes {} is not known",
                release.minor,
                excerpt(setting)
            )),
        }
    }

    /// For a refusal that is not of one name alone.
    fn conflict(&self, code: Code, fault: &str) -> Finding {
        let (release, component, place) = (self.release, self.component, self.place);
        let message = format!(
            "{component} 1.{} will not start: in {place}, {fault}.",
            release.minor
        );
        Finding::blocker(code, Permanent, message).concerning(format!("{component} {fault}"))
    }

    pub fn arguments(&mut self, arguments: &[Argument]) {
        arguments
            .iter()
            .for_each(|argument| self.argument(argument));
        let emulated = self.emulated_minor(arguments);
        let mut gates = vec![];
        for entry in arguments::entries(arguments, GATES_FLAG).filter(|it| is_literal(it)) {
            // An empty prefix stands for `kube`.
            match parse_entry(entry.trim_start_matches(':')) {
                Some(gate) => gates.push(gate),
                None => self.gate_entry(entry),
            }
        }
        self.gates(&gates, emulated);
        if self.component == Component::KubeApiServer
            && emulated.is_none()
            && let Some(api) = mutating_policies::missing_api(self.release, arguments)
        {
            let gate = mutating_policies::GATE;
            self.at_odds
                .extend([gate, mutating_policies::GROUP].map(String::from));
            let fault = format!("the gate {gate} ends up on, and the API {api} off");
            let change = format!(
                "In {}, add {api}=true to --{APIS_FLAG}, or turn {gate} off",
                self.place
            );
            self.refused
                .push((self.conflict(Code::FeatureGateRefused, &fault), change));
        }
    }

    /// All but its gates, which are judged together.
    pub fn argument(&mut self, argument: &Argument) {
        let (release, name) = (self.release, argument.name.as_str());
        let verdict = if argument.is_malformed() {
            Verdict::Refused(Refusal::Malformed)
        } else {
            release.flag(self.component, name)
        };
        self.record(Code::FlagRemoved, &format!("--{name}"), verdict);
        if verdict != Verdict::Accepted {
            return;
        }
        for entry in argument.entries().filter(|it| is_literal(it)) {
            if PLUGIN_FLAGS.contains(&name) {
                let setting = format!("the plugin \"{entry}\" of --{name}");
                self.record(Code::FlagRemoved, &setting, release.admission_plugin(entry));
            } else if name == APIS_FLAG {
                let setting = format!("the entry {entry} of --{name}");
                self.record(Code::FlagRemoved, &setting, release.runtime_config(entry));
            }
        }
    }

    /// The earlier minor that the program is to behave as, if any.
    fn emulated_minor(&mut self, arguments: &[Argument]) -> Option<u32> {
        let mut versions = arguments::entries(arguments, EMULATION)
            .map(|it| it.trim().trim_start_matches("kube="));
        let emulated = versions.find_map(|it| it.parse::<Version>().ok())?.minor;
        let newest = self.release.minor;
        // Three minors back, and not before 1.31, which itself emulates 1.30.
        let oldest = (newest - 3).max(31).min(newest - 1);
        if !(oldest..=newest).contains(&emulated) {
            self.at_odds.push(EMULATION.into());
            let fault = format!(
                "--{EMULATION} is 1.{emulated}, and it emulates only 1.{oldest} to 1.{newest}"
            );
            let change = format!(
                "Remove --{EMULATION} from {}, or set it to one of those",
                self.place
            );
            // It is one fault, whatever the target emulates.
            let subject = format!("{} --{EMULATION}=1.{emulated}", self.component);
            let finding = self.conflict(Code::FlagRemoved, &fault).concerning(subject);
            self.refused.push((finding, change));
        }
        (emulated < newest).then_some(emulated)
    }

    pub fn gate_entry(&mut self, entry: &str) {
        let verdict = self.release.gate_entry(self.component, entry.trim());
        self.record(
            Code::FeatureGateRefused,
            &format!("the gate {entry}"),
            verdict,
        );
    }

    pub fn gates(&mut self, given: &[(&str, bool)], emulated: Option<u32>) {
        let (release, component) = (self.release, self.component);
        let values = Vec::from_iter(given.iter().map(|&(name, on)| (name, Some(on))));
        let Judgement { verdicts, unmet } = release.judge_gates(component, &values, emulated);
        // They are all in one place, so a gate is named once, with its last value.
        let judged = given.iter().zip(verdicts);
        let last = BTreeMap::from_iter(judged.map(|(it, verdict)| (it.0, (it.1, verdict))));
        for (name, &(on, verdict)) in &last {
            let setting = format!("the gate {name}={on}");
            if let Verdict::Refused(Refusal::NewerThanEmulated { .. }) = verdict {
                self.at_odds.extend([name, EMULATION].map(String::from));
            }
            self.record(Code::FeatureGateRefused, &setting, verdict);
        }
        let prefixed = last.keys().filter(|name| name.starts_with("kube:")).count();
        if (1..last.len()).contains(&prefixed) {
            let fault = "only some gates have the prefix kube:";
            let finding = self.conflict(Code::FeatureGateRefused, fault);
            let change = format!("Take the prefix off the gates in {}", self.place);
            self.refused.push((finding, change));
        }
        for (gate, needed) in unmet {
            self.at_odds.extend([gate, needed].map(String::from));
            let fault =
                format!("the gate {gate} ends up on, and needs {needed}, which ends up off");
            let finding = self
                .conflict(Code::FeatureGateRefused, &fault)
                .seen(format!(
                    "This comes from the built-in list of what Kubernetes {} accepts, counting defaults, AllAlpha and AllBeta.",
                    release.version
                ));
            let reason = "the gates of an emulated version have other defaults";
            let change = format!("In {}, turn {needed} on or {gate} off", self.place);
            let finding = finding.demoted_if(emulated.is_some(), Doubtful, reason);
            self.refused.push((finding, change));
        }
    }
}

/// The kubelet fills `$(NAME)` in from the container's environment.
fn is_literal(entry: &str) -> bool {
    !entry.contains("$(")
}
