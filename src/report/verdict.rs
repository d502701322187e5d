//! What a run comes to, and how it ended.

use serde::{Deserialize, Serialize};

use super::Observation;

/// The best first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ready,
    Unsure,
    #[default]
    Blocked,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    Passed,
    #[default]
    Permanent,
    TimedOut,
    OutOfRetries,
    Interrupted,
    BadInput(String),
    Crashed(String),
}

impl Verdict {
    pub fn of(ending: &Ending, last: &Observation) -> Self {
        let was_only_in_doubt = last.passed() && last.awaited().next().is_some();
        match ending {
            Ending::Passed if last.risks().next().is_none() => Self::Ready,
            Ending::Passed => Self::Unsure,
            Ending::TimedOut | Ending::OutOfRetries if was_only_in_doubt => Self::Unsure,
            _ => Self::Blocked,
        }
    }

    /// What every report opens with.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Unsure => "Unsure",
            Self::Blocked => "Not ready",
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Ending::*, Verdict::*, *};
    use crate::{
        findings::{Code, Finding},
        model::Outlook::{self, Transient},
        report::{Progress, Report},
    };

    /// A blocker, a lasting risk, a transient one or a note for each letter.
    fn seen(letters: &str, is_strict: bool) -> Observation {
        let finding = |letter| match letter {
            'b' => Finding::blocker(Code::PolicyDenied, Outlook::Permanent, ""),
            'r' => Finding::risk(Code::RolloutAtRisk, Outlook::Unknown, ""),
            't' => Finding::risk(Code::NodeNotReady, Transient, ""),
            _ => Finding::note(Code::AddonNotReady, Transient, ""),
        };
        Observation {
            findings: letters.chars().map(finding).collect(),
            is_strict,
            ..Observation::default()
        }
    }

    #[test]
    fn only_a_run_with_no_risk_is_called_ready() {
        for (ending, letters, is_strict, verdict, goes_on) in [
            (Passed, "", true, Ready, true),
            (Passed, "n", true, Ready, true),
            (Passed, "nr", true, Unsure, false),
            (Passed, "nr", false, Unsure, true),
            (TimedOut, "t", true, Unsure, false),
            (OutOfRetries, "t", true, Unsure, false),
            (TimedOut, "t", false, Blocked, false),
            (TimedOut, "", true, Blocked, false),
            (Interrupted, "t", true, Blocked, false),
            (Permanent, "br", false, Blocked, false),
        ] {
            let progress = Progress {
                rounds: 1,
                last: seen(letters, is_strict),
                ..Progress::default()
            };
            let report = Report::new(ending, Duration::ZERO, progress);
            assert_eq!(
                (report.verdict, report.ready),
                (verdict, goes_on),
                "{letters}"
            );
            for line in [&report.msg, &report.summary[0], &report.conclusion] {
                assert_eq!(line.starts_with("Ready"), verdict == Ready, "{line}");
            }
            assert_eq!(report.suggested_waivers.is_empty(), verdict != Unsure);
        }
    }

    #[test]
    fn a_risk_is_waited_for_only_if_that_can_change_the_result() {
        for (letters, is_strict, awaited) in [
            ("ttn", true, 2),
            ("ttn", false, 0),
            ("tr", true, 0),
            ("btt", true, 1),
            ("n", true, 0),
        ] {
            assert_eq!(
                seen(letters, is_strict).awaited().count(),
                awaited,
                "{letters}"
            );
        }
    }
}
