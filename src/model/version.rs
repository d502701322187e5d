//! A Kubernetes release, 1.MINOR.PATCH.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub minor: u32,
    /// None stands for the minor's last release.
    pub patch: Option<u32>,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let release = text.split(['+', '-']).next().unwrap_or(text);
        let after_major = release
            .strip_prefix('v')
            .unwrap_or(release)
            .strip_prefix("1.");
        let mut numbers = after_major.unwrap_or_default().split('.');
        let mut next = || numbers.next()?.parse().ok();
        match next() {
            // YAML reads a bare 1.30 as the number 1.3.
            Some(minor @ ..10) => Err(format!(
                "1.{minor} is too old; if you mean 1.{minor}0, put it in quotes"
            )),
            Some(minor) => Ok(Self {
                minor,
                patch: next(),
            }),
            None => Err("expected a version such as v1.34.3".into()),
        }
    }
}
