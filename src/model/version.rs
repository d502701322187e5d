//! A Kubernetes minor version.

use std::{fmt, str::FromStr};

/// The MINOR of 1.MINOR: nothing that we send depends on the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let after_major = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
        match after_major.and_then(|rest| rest.split(['.', '+', '-']).next()?.parse().ok()) {
            // YAML reads a bare 1.30 as the number 1.3.
            Some(minor @ ..10) => Err(format!(
                "1.{minor} is too old; if you mean 1.{minor}0, put it in quotes"
            )),
            Some(minor) => Ok(Self(minor)),
            None => Err("expected a version such as v1.34.3".into()),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
