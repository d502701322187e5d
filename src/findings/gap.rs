//! Something that should have been judged, and was not.

use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    /// With the cause, if one is given.
    sentence: String,
    pub(super) what: String,
    /// The option `read_only` is the cause.
    pub(super) is_withheld: bool,
}

impl Gap {
    pub fn new(what: impl Display, why: impl Display) -> Self {
        Self {
            sentence: format!("{what}: {why}"),
            ..what.to_string().into()
        }
    }
}

/// For one that is its own explanation.
impl<T: Into<String>> From<T> for Gap {
    fn from(what: T) -> Self {
        let what = what.into();
        Self {
            sentence: what.clone(),
            what,
            is_withheld: false,
        }
    }
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)
    }
}
