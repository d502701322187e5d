//! Whether trouble passes by itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whether waiting helps.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outlook {
    Permanent,
    Unknown,
    Transient,
}

impl Outlook {
    /// The more, the likelier waiting is to help.
    pub fn hope(self) -> u8 {
        match self {
            Self::Permanent => 0,
            Self::Unknown => 1,
            Self::Transient => 2,
        }
    }

    /// Without any claim that it will last.
    pub fn unproven(self) -> Self {
        match self {
            Self::Permanent => Self::Unknown,
            other => other,
        }
    }

    /// For the kind of trouble that usually passes, given how long this one has lasted.
    pub fn after(lasted: Option<Duration>) -> Self {
        const USUALLY_OVER: Duration = Duration::from_mins(15);
        if lasted > Some(USUALLY_OVER) {
            Self::Unknown
        } else {
            Self::Transient
        }
    }
}
