//! Whether trouble passes by itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whether waiting helps.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outlook {
    Permanent,
    Unknown,
    Transient,
}

impl Outlook {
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
