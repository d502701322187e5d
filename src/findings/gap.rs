//! Something that should have been judged, and was not.

use std::fmt::{self, Display};

use super::{Code, Finding, Origin};
use crate::{model::Outlook, text::some_of};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    what: String,
    why: Option<String>,
    nature: Nature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nature {
    Lasting,
    /// A request failed, and the next may not.
    Passing,
    /// The option `read_only` is the cause.
    Withheld,
    /// It follows from a finding, which decides whether there is a risk.
    Consequent,
}

impl Gap {
    pub fn new(what: impl Display, why: impl Display) -> Self {
        Self {
            why: Some(why.to_string()),
            ..what.to_string().into()
        }
    }

    pub fn is_due_to(&self, cause: &impl Display) -> bool {
        self.why == Some(cause.to_string())
    }

    pub fn is_withheld(&self) -> bool {
        self.nature == Nature::Withheld
    }

    pub fn of_nature(self, nature: Nature) -> Self {
        Self { nature, ..self }
    }

    /// The one warning that these gaps of a check amount to.
    pub fn finding(check: Origin, gaps: &[&Self]) -> Option<Finding> {
        let own = Vec::from_iter(gaps.iter().filter(|it| it.nature != Nature::Consequent));
        let are_all = |nature| !own.is_empty() && own.iter().all(|it| it.nature == nature);
        let what = &gaps.first()?.what;
        let more = if gaps.len() > 1 {
            ", among other things"
        } else {
            ""
        };
        let message = format!("The {check} check could not judge everything: {what}{more}.");
        let outlook = match are_all(Nature::Passing) {
            true => Outlook::Transient,
            false => Outlook::Permanent,
        };
        let finding = Finding::note(Code::CheckIncomplete, outlook, message)
            .risk_if(!own.is_empty())
            .seen(some_of(gaps, 10))
            .concerning("gaps")
            .remedy(if are_all(Nature::Withheld) {
                "Run once more without read_only, with an identity that may send dry runs."
            } else {
                "Remove the cause that is given for each part that was left out. If a request was forbidden, grant the roles in docs/rbac.yaml."
            });
        Some(Finding {
            check,
            unjudged: own.iter().map(|it| it.what.clone()).collect(),
            ..finding
        })
    }
}

/// For one that is its own explanation.
impl<T: Into<String>> From<T> for Gap {
    fn from(what: T) -> Self {
        Self {
            what: what.into(),
            why: None,
            nature: Nature::Lasting,
        }
    }
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        self.why.iter().try_for_each(|why| write!(f, ": {why}"))
    }
}
