//! Feature gates: which exist, which are locked, and which need others.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Component, Refusal, Release, Verdict};

#[derive(Debug, Deserialize)]
pub(super) struct Gates {
    complete: bool,
    take_kube_prefix: Vec<Component>,
    /// The gates that some components lack.
    only_in: BTreeMap<String, Vec<Component>>,
    pub(super) known: BTreeMap<String, State>,
    /// For each newer gate, the first minor under whose emulation it is taken. The earlier tables do
    /// not show that: some gates are dated before the release that brought them.
    emulated_since: BTreeMap<String, u32>,
    /// Every gate that needs another or is needed.
    pub(super) dependencies: BTreeMap<String, Dependency>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Free,
    LockedTrue,
    LockedFalse,
}

#[derive(Debug, Deserialize)]
pub(super) struct Dependency {
    default: bool,
    /// `AllAlpha` or `AllBeta`, for a gate at one of those stages.
    follows: Option<String>,
    #[serde(default)]
    pub(super) needs: Vec<String>,
}

impl Gates {
    fn state(&self, component: Component, name: &str) -> Option<State> {
        let holders = self.only_in.get(name);
        let state = self.known.get(name).copied();
        state.filter(|_| holders.is_none_or(|holders| holders.contains(&component)))
    }
}

/// What a program makes of all the gates that it is given.
pub struct Judgement<'a> {
    /// For each, in their order.
    pub verdicts: Vec<Verdict>,
    /// Each gate that ends up on, with one that it needs and that ends up off.
    pub unmet: Vec<(&'a str, &'a str)>,
}

impl Release {
    /// A value is None if it is no boolean. A later value mends a lock, but not a name.
    pub fn judge_gates(
        &self,
        component: Component,
        given: &[(&str, Option<bool>)],
        emulated: Option<u32>,
    ) -> Judgement<'_> {
        let last: BTreeMap<_, _> = given.iter().map(|it| it.0).zip(0..).collect();
        let judge = |(&(name, value), index)| {
            let verdict = match (value, emulated) {
                (None, _) => Verdict::Refused(Refusal::Malformed),
                (Some(on), None) => self.gate(component, name, on),
                (Some(on), Some(minor)) => self.emulated_gate(component, name, on, minor),
            };
            match verdict {
                Verdict::Refused(Refusal::Locked { .. }) if last[name] != index => {
                    Verdict::Accepted
                }
                verdict => verdict,
            }
        };
        let values = Vec::from_iter(given.iter().filter_map(|it| Some((it.0, it.1?))));
        Judgement {
            verdicts: given.iter().zip(0..).map(judge).collect(),
            unmet: self.unmet_gate_dependencies(&values),
        }
    }

    /// Judges one `Name=value` of `--feature-gates`.
    pub fn gate_entry(&self, component: Component, entry: &str) -> Verdict {
        match parse_entry(entry) {
            Some((name, value)) => self.gate(component, name, value),
            None if entry.is_empty() => Verdict::Accepted,
            None => Verdict::Refused(Refusal::Malformed),
        }
    }

    /// Judges one gate by itself.
    pub(super) fn gate(&self, component: Component, name: &str, value: bool) -> Verdict {
        let name = match name.strip_prefix("kube:") {
            None => name,
            Some(bare) if self.gates.take_kube_prefix.contains(&component) => bare,
            Some(_) => return Verdict::Refused(Refusal::Unrecognized),
        };
        match (self.gates.state(component, name), value) {
            (Some(State::LockedTrue), false) | (Some(State::LockedFalse), true) => {
                Verdict::Refused(Refusal::Locked { to: !value })
            }
            _ if matches!(name, "AllAlpha" | "AllBeta") => Verdict::Accepted,
            _ => self.judge_presence(self.gates.complete, &|release| {
                release.gates.state(component, name).is_some()
            }),
        }
    }

    /// Judges one gate under an `--emulated-version` of the earlier 1.`minor`.
    pub(super) fn emulated_gate(
        &self,
        component: Component,
        name: &str,
        value: bool,
        minor: u32,
    ) -> Verdict {
        let verdict = self.gate(component, name, value);
        let is_known = matches!(
            verdict,
            Verdict::Accepted | Verdict::Refused(Refusal::Locked { .. })
        );
        // The gates of 1.31 take no notice of the flag.
        let Some(then) = Self::of(minor).filter(|_| is_known && self.minor > 31) else {
            return verdict;
        };
        let name = name.trim_start_matches("kube:");
        match (
            self.gates.emulated_since.get(name),
            then.gate(component, name, value),
        ) {
            (Some(&since), _) if since > minor => {
                Verdict::Refused(Refusal::NewerThanEmulated { since })
            }
            (_, Verdict::Refused(Refusal::Locked { .. })) => verdict,
            (Some(_), _) | (_, Verdict::Accepted) => Verdict::Accepted,
            _ => Verdict::NotKnown,
        }
    }

    /// Of two settings of one gate, the last wins.
    pub(super) fn unmet_gate_dependencies(&self, settings: &[(&str, bool)]) -> Vec<(&str, &str)> {
        let given = |name: &str| {
            let is_it = |(set, _): &&(&str, bool)| set.strip_prefix("kube:").unwrap_or(set) == name;
            settings.iter().rfind(is_it).map(|(_, value)| *value)
        };
        let gates = &self.gates.dependencies;
        let is_on = |name: &str| {
            let gate = gates.get(name)?;
            let chosen = given(name).or_else(|| given(gate.follows.as_ref()?));
            Some(chosen.unwrap_or(gate.default))
        };
        gates
            .iter()
            .flat_map(|(name, gate)| gate.needs.iter().map(|need| (name.as_str(), need.as_str())))
            .filter(|(name, need)| is_on(name) == Some(true) && is_on(need) == Some(false))
            .collect()
    }
}

/// Splits `Name=value`, with the spellings of a boolean that Go takes.
pub fn parse_entry(entry: &str) -> Option<(&str, bool)> {
    let (name, value) = entry.split_once('=')?;
    match value.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some((name.trim(), true)),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some((name.trim(), false)),
        _ => None,
    }
}
