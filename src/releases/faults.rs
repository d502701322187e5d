//! The releases that are known to fail or harm an upgrade, from `faults.yaml`.

use std::{ops::RangeInclusive, sync::LazyLock};

use serde::Deserialize;

use crate::input::own_documents;

/// Empty if the file is malformed, which a test rules out.
pub static FAULTS: LazyLock<Vec<Fault>> = LazyLock::new(|| parse().unwrap_or_default());

fn parse() -> Result<Vec<Fault>, Box<dyn std::error::Error>> {
    let document = own_documents(include_str!("faults.yaml"))?.pop();
    Ok(serde_json::from_value(document.unwrap_or_default())?)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub program: Program,
    /// The releases from which the step must start. Empty for any.
    #[serde(default)]
    pub from: Vec<Patches>,
    /// The releases that have it.
    pub to: Vec<Patches>,
    /// The first release of each minor that is rid of it.
    #[serde(default)]
    take: Vec<Patches>,
    pub condition: Condition,
    /// With this one turned off, it does not occur.
    pub gate: Option<Gate>,
    pub effect: Effect,
    /// What the program does, as the rest of a sentence.
    pub fault: String,
    /// The remedy, where there is no patch to take.
    #[serde(default)]
    pub instead: String,
    pub source: String,
}

impl Fault {
    /// The patch number.
    pub fn fixed_in(&self, minor: u32) -> Option<u32> {
        let fix = self.take.iter().find(|it| it.minor == minor)?;
        Some(*fix.numbers.start())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Program {
    Kubeadm,
    KubeApiserver,
    KubeControllerManager,
    Kubelet,
    #[strum(to_string = "K3s")]
    K3s,
    #[strum(to_string = "RKE2")]
    Rke2,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub name: String,
    pub of: Program,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// The upgrade stops, or a node does not come back.
    Fails,
    Harms,
    /// Most clusters meet the condition, and what else it takes cannot be seen.
    MayHarm,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Condition {
    EveryNodeCordoned,
    WindowsNode,
    WindowsCloudProvider,
    WorkerNotNamedAsHost,
    AgentBehindServers,
    AuthorizationFile,
    OwnKubeletSettings,
    RequestedServingCertificate,
    RollingStatefulSet,
    ParallelStatefulSet,
    DeviceClaim,
    DollarBeforeNonAscii,
    SidecarWithStartupProbe,
    SleepAfterStart,
    VariableFromSecret,
    KernelWithoutCgroupOptions,
    KubeletOnZfs,
    NoKubeletFlags,
}

/// Of one minor: `1.34.0`, `1.34.0-1.34.3`, or `1.34.x` for all.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Patches {
    pub minor: u32,
    pub numbers: RangeInclusive<u32>,
}

impl TryFrom<String> for Patches {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (first, last) = text.split_once('-').unwrap_or((&text, &text));
            let (minor, first) = first.strip_prefix("1.")?.split_once('.')?;
            let numbers = match (first, last.strip_prefix(&format!("1.{minor}."))?) {
                ("x", "x") => 0..=u32::MAX,
                (first, last) => first.parse().ok()?..=last.parse().ok()?,
            };
            let minor = minor.parse().ok()?;
            (!numbers.is_empty()).then_some(Self { minor, numbers })
        };
        parse().ok_or_else(|| format!("{text} names no patches of one minor"))
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::releases::Release;

    #[test]
    fn each_fault_has_a_source_and_a_way_out() {
        for it in parse().unwrap() {
            assert!(it.source.starts_with("https://github.com/"), "{it:?}");
            assert!(it.fault.starts_with(char::is_lowercase), "{it:?}");
            assert!(!it.fault.ends_with('.') && !it.to.is_empty(), "{it:?}");
            assert!(it.to.is_sorted_by(|a, b| a.minor < b.minor), "{it:?}");
            assert_ne!(it.take.is_empty(), it.instead.is_empty(), "{it:?}");
            for Patches { minor, numbers } in &it.to {
                assert!(Release::of(*minor).is_some(), "{it:?}");
                assert_eq!(it.fixed_in(*minor), numbers.end().checked_add(1), "{it:?}");
            }
        }
    }

    #[test]
    fn each_condition_is_used_and_each_fault_is_in_the_manual() {
        let manual = include_str!("../../docs/reference/bad-releases.md");
        for condition in Condition::VARIANTS {
            let mut faults = FAULTS.iter().filter(|it| it.condition == *condition);
            assert!(faults.next().is_some(), "{condition}");
        }
        for it in FAULTS.iter() {
            assert!(manual.contains(&format!("({})", it.source)), "{it:?}");
        }
    }

    #[test]
    fn a_slip_is_not_taken_for_patches() {
        for text in ["1.34", "1.34.2-1.34.1", "1.34.0-1.35.1", "1.34.0-1.34.x"] {
            assert!(Patches::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
