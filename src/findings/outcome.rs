//! What one check found, and how much of its subject it judged.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Code, Finding, Rollout, Waived, finding::HAS_GAPS};
use crate::{
    findings::Origin,
    model::{Object, Outlook, part::Part},
    text::some_of,
};

/// Ends every gap that the option `read_only` leaves.
const READ_ONLY: &str = "not tried: read_only is set";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    Incomplete,
    /// It does not apply to this cluster.
    Skipped,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    /// What should have been judged and was not, and why.
    pub gaps: BTreeSet<String>,
    /// What was left out or stood in for, at no loss to the verdict.
    pub notes: BTreeSet<String>,
    /// The whole check does not apply.
    pub is_skipped: bool,
    pub rollout: Option<Box<Rollout>>,
    pub waived: Vec<Waived>,
}

impl Outcome {
    pub fn incomplete(reason: impl Into<String>) -> Self {
        Self {
            gaps: [reason.into()].into(),
            ..Self::default()
        }
    }

    /// For dry runs that `read_only` holds back. `what` ends in "was" or "were".
    pub fn untried(what: impl std::fmt::Display) -> Self {
        Self::incomplete(format!("{what} {READ_ONLY}"))
    }

    pub fn noting(note: impl Into<String>) -> Self {
        Self {
            notes: [note.into()].into(),
            ..Self::default()
        }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self {
            is_skipped: true,
            ..Self::noting(reason)
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.gaps.extend(other.gaps);
        self.notes.extend(other.notes);
        self.rollout = other.rollout.or(self.rollout.take());
    }

    pub fn demote(&mut self, reason: &str, applies: impl Fn(&Finding) -> bool) {
        let demoted = self.findings.iter_mut().filter(|finding| applies(finding));
        demoted.for_each(|finding| finding.demote(reason));
    }

    pub fn relieve(&mut self, budgets: &BTreeSet<Object>) {
        let reason = "the rollout uncordons a node for its pending Pod before a drain needs it";
        self.demote(reason, |it| {
            let is_listed = it.object.as_ref().is_some_and(|it| budgets.contains(it));
            is_listed && it.code == Code::PdbExhausted
        });
    }

    /// Gives a part to the findings that have none.
    pub fn in_part(mut self, part: &Part) -> Self {
        for finding in &mut self.findings {
            finding.part.get_or_insert_with(|| part.clone());
        }
        self
    }

    pub fn blockers(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocks())
    }

    pub fn blocks(&self) -> bool {
        self.blockers().next().is_some()
    }

    pub fn status(&self) -> Status {
        let is_gap = |finding: &Finding| finding.code.is_a_gap();
        if !self.blockers().all(is_gap) {
            Status::Failed
        } else if !self.gaps.is_empty() || self.findings.iter().any(is_gap) {
            Status::Incomplete
        } else if self.is_skipped {
            Status::Skipped
        } else {
            Status::Passed
        }
    }

    /// The warning that its gaps amount to.
    pub fn gaps_as_finding(&self, check: Origin) -> Option<Finding> {
        let first = self.gaps.first()?;
        let what = first.split(": ").next().unwrap_or(first);
        let more = if self.gaps.len() > 1 {
            ", among other things"
        } else {
            ""
        };
        let message = format!("The {check} {HAS_GAPS}: {what}{more}.");
        let finding = Finding::warning(Code::CheckIncomplete, Outlook::Permanent, message)
            .seen(some_of(&self.gaps, 10))
            .concerning("gaps")
            .remedy(if self.gaps.iter().all(|gap| gap.ends_with(READ_ONLY)) {
                "Run once more without read_only, with an identity that may send dry runs."
            } else {
                "Mend what kept it from judging; for a forbidden request, docs/rbac.yaml has the rights that each check needs."
            });
        Some(finding)
    }
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        Self::from_iter([finding])
    }
}

impl FromIterator<Finding> for Outcome {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        Self {
            findings: findings.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl FromIterator<Self> for Outcome {
    fn from_iter<I: IntoIterator<Item = Self>>(outcomes: I) -> Self {
        let mut all = Self::default();
        outcomes.into_iter().for_each(|outcome| all.absorb(outcome));
        all
    }
}
