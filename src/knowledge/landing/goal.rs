//! Whether a version is the target.

use std::fmt;

use crate::model::version::Version;

pub struct Goal<'a> {
    version: Version,
    text: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Standing {
    There,
    /// By patches alone, as when a package manager took the latest.
    Ahead,
    Elsewhere,
}

/// What follows the numbers, such as `k3s1` or `rc.1`. An image's tag has `-` or `_` for `+`.
fn suffix(text: &str) -> impl Iterator<Item = &str> {
    text.split(['+', '-', '_']).skip(1)
}

impl<'a> Goal<'a> {
    pub fn new(version: Version, text: &'a str) -> Self {
        Self { version, text }
    }

    /// A later patch release has come as far.
    pub fn is_reached_by(&self, running: &str) -> bool {
        matches!(
            self.standing(running),
            Some(Standing::There | Standing::Ahead)
        )
    }

    /// Only what the target states is compared. None if `running` is no version.
    pub fn standing(&self, running: &str) -> Option<Standing> {
        let (wanted, found) = (
            self.version,
            running.replace('_', "+").parse::<Version>().ok()?,
        );
        let is_same_build = suffix(running).next().is_none()
            || suffix(self.text).all(|part| suffix(running).any(|it| it == part));
        Some(match () {
            () if found.minor != wanted.minor || found.is_older_than(wanted) => Standing::Elsewhere,
            () if wanted.is_older_than(found) => Standing::Ahead,
            () if is_same_build => Standing::There,
            () => Standing::Elsewhere,
        })
    }
}

impl fmt::Display for Goal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::{Standing::*, *};

    #[test]
    fn only_what_the_target_states_is_compared() {
        for (target, running, expected) in [
            ("1.34", "v1.34.0", Some(There)),
            ("1.34", "v1.34.9+k3s1", Some(There)),
            ("1.34", "v1.33.9", Some(Elsewhere)),
            ("1.34", "v1.35.0", Some(Elsewhere)),
            ("1.34.3", "v1.34.3", Some(There)),
            ("1.34.3", "v1.34.3-eks-4f2a", Some(There)),
            ("1.34.3", "v1.34.2", Some(Elsewhere)),
            ("1.34.3", "v1.34.10", Some(Ahead)),
            ("1.34.0", "v1.34.0-rc.1", Some(Elsewhere)),
            ("1.34.0-rc.2", "v1.34.0-rc.1", Some(Elsewhere)),
            ("v1.34.3+k3s2", "v1.34.3+k3s1", Some(Elsewhere)),
            ("v1.34.3-k3s2", "v1.34.3+k3s2", Some(There)),
            ("v1.34.3+k3s2", "v1.34.3", Some(There)),
            (
                "v1.34.3+rke2r1",
                "v1.34.3-rke2r1-build20251210",
                Some(There),
            ),
            ("v1.34.3+vmware.1", "v1.34.3_vmware.1", Some(There)),
            ("1.34.3", "latest", None),
            ("1.34.3", "", None),
        ] {
            let goal = Goal::new(target.parse().unwrap(), target);
            assert_eq!(goal.standing(running), expected, "{running} for {target}");
        }
    }
}
