//! What each check sends and reads. What the answers mean is for `diagnosis`.

mod drain;
mod hazards;
mod kubeadm;
mod plans;
mod probes;
mod shared;
mod writes;

use std::collections::BTreeSet;

use futures_util::{FutureExt, StreamExt, stream};

pub use self::shared::explain::explain_read;
use crate::{
    cluster::Server,
    model::{answer::Fact, version::Version},
    report::Finding,
    settings::{Check, Settings},
};

/// The most requests that a check has under way at once.
const AT_ONCE: usize = 16;

/// A check, or the user's probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Check(Check),
    Probes,
}

impl Step {
    pub fn chosen(settings: &Settings) -> Vec<Self> {
        let probes = (!settings.probes.is_empty()).then_some(Self::Probes);
        settings
            .checks
            .iter()
            .copied()
            .map(Self::Check)
            .chain(probes)
            .collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Check(check) => check.into(),
            Self::Probes => "probes",
        }
    }

    pub async fn run(self, context: Context<'_>) -> Outcome {
        match self {
            Self::Check(Check::Kubeadm) => kubeadm::run(context).boxed_local(),
            Self::Check(Check::Writes) => writes::run(context).boxed_local(),
            Self::Check(Check::Hazards) => hazards::run(context).boxed_local(),
            Self::Check(Check::Drain) => drain::run(context).boxed_local(),
            Self::Check(Check::Plans) => plans::run(context).boxed_local(),
            Self::Probes => probes::run(context).boxed_local(),
        }
        .await
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// The servers that are up. Admission is asked on each.
    pub servers: &'a [&'a Server],
    /// The first of them. Stored objects, which are the same on all, are read here.
    pub lead: &'a Server,
    pub version: Option<Version>,
    /// In a waiting round, the parts that blocked before: the check may leave out all others.
    pub focus: Option<&'a BTreeSet<String>>,
}

impl Context<'_> {
    fn wants(&self, part: &str) -> bool {
        self.focus.is_none_or(|parts| parts.contains(part))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    /// What could not be checked, and why.
    pub skipped: Vec<String>,
}

impl Outcome {
    pub fn skipping(reason: String) -> Self {
        Self {
            findings: vec![],
            skipped: vec![reason],
        }
    }

    fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.skipped.extend(other.skipped);
    }

    fn demote(&mut self, reason: &str, applies: impl Fn(&Finding) -> bool) {
        self.findings
            .iter_mut()
            .filter(|finding| applies(finding))
            .for_each(|finding| finding.demote(reason));
    }

    /// Gives a part to the findings that have none.
    fn in_part(mut self, part: &str) -> Self {
        for finding in &mut self.findings {
            finding.part.get_or_insert_with(|| part.to_owned());
        }
        self
    }

    /// Unwraps a read that a check rests on. Forbidden, it is a skip; failed, it blocks: a pass
    /// would be a guess.
    pub async fn need<T>(&mut self, server: &Server, what: &str, fact: Fact<T>) -> Option<T> {
        match fact {
            Fact::Found(value) => return Some(value),
            Fact::Absent => {}
            Fact::Unreadable(failure) if failure.status() == Some(403) => self
                .skipped
                .push(format!("{what} may not be read: {failure}")),
            Fact::Unreadable(failure) => self
                .findings
                .push(explain_read(server, &format!("a read of {what}"), failure).await),
        }
        None
    }
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            skipped: vec![],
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

/// Runs tasks side by side, a bounded number at a time, and keeps their order.
async fn each<T>(tasks: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
    stream::iter(tasks).buffered(AT_ONCE).collect().await
}
