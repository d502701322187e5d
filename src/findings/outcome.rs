//! What one check found, and how much of its subject it judged.

use std::{collections::BTreeSet, fmt::Display};

use serde::{Deserialize, Serialize};

use super::{Addon, Code, Cost, Finding, Gap, Grounds, Grounds::Harmless, Nature, Rollout, Waived};
use crate::model::{NodePatches, Object, Part, version::Version};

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
    pub gaps: BTreeSet<Gap>,
    /// What was left out or stood in for, at no loss to the verdict.
    pub notes: BTreeSet<String>,
    /// The whole check does not apply.
    pub is_skipped: bool,
    pub rollout: Option<Box<Rollout>>,
    pub cost: Vec<Cost>,
    pub patches: Option<Box<NodePatches>>,
    pub addons: Vec<Addon>,
    pub waived: Vec<Waived>,
    pub lowest_safe_patch: Option<Version>,
}

impl Outcome {
    pub fn incomplete(gap: impl Into<Gap>) -> Self {
        Self {
            gaps: [gap.into()].into(),
            ..Self::default()
        }
    }

    pub fn unjudged(what: impl Display, why: impl Display) -> Self {
        Self::incomplete(Gap::new(what, why))
    }

    /// For dry runs that `read_only` holds back. `what` ends in "was" or "were".
    pub fn untried(what: impl Display) -> Self {
        let gap = Gap::new(format!("{what} not tried"), "read_only is set");
        Self::incomplete(gap.of_nature(Nature::Withheld))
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

    pub fn gap(&mut self, what: impl Display, why: impl Display) {
        self.gaps.insert(Gap::new(what, why));
    }

    pub fn note(&mut self, note: impl Display) {
        self.notes.insert(note.to_string());
    }

    pub fn map(mut self, change: impl FnMut(Finding) -> Finding) -> Self {
        self.findings = self.findings.into_iter().map(change).collect();
        self
    }

    pub fn absorb(&mut self, other: impl Into<Self>) {
        let other = other.into();
        self.findings.extend(other.findings);
        self.gaps.extend(other.gaps);
        self.notes.extend(other.notes);
        self.addons.extend(other.addons);
        self.cost.extend(other.cost);
        self.rollout = other.rollout.or(self.rollout.take());
        self.patches = other.patches.or(self.patches.take());
        self.lowest_safe_patch = other.lowest_safe_patch.or(self.lowest_safe_patch);
    }

    pub fn demote(&mut self, grounds: Grounds, reason: &str, applies: impl Fn(&Finding) -> bool) {
        let demoted = self.findings.iter_mut().filter(|finding| applies(finding));
        demoted.for_each(|finding| finding.demote(grounds, reason));
    }

    pub fn relieve(&mut self, budgets: &BTreeSet<Object>) {
        let reason = "the rollout uncordons a node for its pending Pod before a drain needs it";
        self.demote(Harmless, reason, |it| {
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
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            ..Self::default()
        }
    }
}

impl<T: Into<Self>> Extend<T> for Outcome {
    fn extend<I: IntoIterator<Item = T>>(&mut self, others: I) {
        others.into_iter().for_each(|other| self.absorb(other));
    }
}

impl<T: Into<Self>> FromIterator<T> for Outcome {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        let mut all = Self::default();
        all.extend(parts);
        all
    }
}
