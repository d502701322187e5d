//! A Kubernetes release, 1.MINOR.PATCH.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub minor: u32,
    /// None stands for the minor's last release.
    pub patch: Option<u32>,
    /// An alpha, a beta or a release candidate. A vendor's suffix, such as `-k3s1`, makes none.
    pub is_prerelease: bool,
}

impl Version {
    pub fn last_of(minor: u32) -> Self {
        Self {
            minor,
            patch: None,
            is_prerelease: false,
        }
    }

    /// Where either has no patch number, only the minors are compared.
    pub fn is_older_than(self, other: Self) -> bool {
        match (self.patch, other.patch) {
            (Some(own), Some(others)) => {
                (self.minor, own, !self.is_prerelease) < (other.minor, others, !other.is_prerelease)
            }
            _ => self.minor < other.minor,
        }
    }

    /// Stops at what follows the numbers, as in `1.34.x`.
    pub fn from_start_of(text: &str) -> Result<Self, String> {
        let start = |parts| Vec::from_iter(text.split('.').take(parts)).join(".");
        text.parse()
            .or_else(|_| start(3).parse())
            .or_else(|_| start(2).parse())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        if let Some(patch) = self.patch {
            write!(f, ".{patch}")?;
        }
        f.write_str(if self.is_prerelease {
            " (pre-release)"
        } else {
            ""
        })
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let release = text.split(['+', '-']).next().unwrap_or(text);
        let after_major = release
            .strip_prefix('v')
            .unwrap_or(release)
            .strip_prefix("1.");
        let numbers = after_major.unwrap_or_default().split('.');
        let numbers: Result<Vec<u32>, _> = numbers.map(str::parse).collect();
        match numbers.unwrap_or_default()[..] {
            // YAML reads a bare 1.30 as the number 1.3.
            [minor @ ..10, ..] => Err(format!(
                "1.{minor} is too old; if you mean 1.{minor}0, put it in quotes"
            )),
            [minor, ref rest @ ..] if rest.len() <= 1 => Ok(Self {
                minor,
                patch: rest.first().copied(),
                is_prerelease: ["-alpha", "-beta", "-rc"]
                    .iter()
                    .any(|stage| text[release.len()..].starts_with(stage)),
            }),
            _ => Err("expected a version such as v1.34.3".into()),
        }
    }
}

/// Major, minor and patch of `v1.2.3`, with or without a suffix.
pub fn numbers(version: &str) -> Option<[u32; 3]> {
    let release = version
        .trim_start_matches('v')
        .split(['-', '+', '~'])
        .next()?;
    let numbers: Option<Vec<_>> = release.split('.').map(|part| part.parse().ok()).collect();
    numbers?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_not_taken_for_a_version() {
        for text in ["1.34.3x", "1.35.O", "1.34.3.1", "1.34.", "2.34", "1", ""] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn its_start_may_be_enough() {
        for (text, expected) in [
            ("1.34.x", "1.34"),
            ("v1.34.", "1.34"),
            ("1.34.3.1", "1.34.3"),
            ("1.34.0-rc.1", "1.34.0 (pre-release)"),
        ] {
            assert_eq!(Version::from_start_of(text).unwrap().to_string(), expected);
        }
        assert!(Version::from_start_of("1.x").is_err());
    }

    #[test]
    fn only_what_both_state_is_compared() {
        for (one, other, is_older) in [
            ("1.33.9", "v1.34.0", true),
            ("1.34.2", "1.34.10", true),
            ("1.34.0-rc.1", "1.34.0", true),
            ("1.34.0-rc1+k3s1", "1.34.0+k3s1", true),
            ("1.34.0-k3s1", "1.34.0", false),
            ("1.34.0+build-rc", "1.34.0", false),
            ("1.34.3", "1.34.3", false),
            ("1.34", "1.34.3", false),
            ("1.34.3", "1.34", false),
            ("1.33", "1.34.3", true),
        ] {
            let version = |text: &str| text.parse::<Version>().unwrap();
            assert_eq!(
                version(one).is_older_than(version(other)),
                is_older,
                "{one} {other}"
            );
        }
    }
}
