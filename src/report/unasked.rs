//! What a narrow question leaves open, and how to ask it.

use serde::{Deserialize, Serialize};

use crate::{
    findings::Check,
    settings::{Front, Settings},
    text::some_of,
};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Unasked {
    pub checks: Vec<Check>,
    /// Two sentences: what was not asked, and how to ask it.
    pub message: String,
}

impl Unasked {
    pub fn of(settings: &Settings) -> Option<Self> {
        let checks = settings.unasked.clone();
        let others = checks.iter().filter(|it| **it != Check::Host);
        let others = Some(some_of(others, usize::MAX)).filter(|it| !it.is_empty());
        let (for_checks, for_target, for_files) = ways(settings.front);
        let parts = [
            others.map(|names| (names, for_checks)),
            (settings.target_version.is_none())
                .then(|| ("what the target version refuses".into(), for_target)),
            (checks.contains(&Check::Host))
                .then(|| ("the nodes' own files (host)".into(), for_files)),
        ];
        let (what, mut how): (Vec<String>, Vec<_>) = parts.into_iter().flatten().unzip();
        how.dedup();
        let message = format!(
            "Not asked: {}. To ask, {}.",
            what.join("; "),
            how.join("; ")
        );
        let is_over = settings.checks.contains(&Check::Upgraded);
        (!what.is_empty() && !is_over).then_some(Self { checks, message })
    }
}

/// How to ask for the cluster's other checks, for a target, and for the nodes' files.
fn ways(front: Front) -> (&'static str, &'static str, &'static str) {
    match front {
        Front::Command => (
            "add --checks all",
            "add --to VERSION",
            "run --checks host on each node",
        ),
        Front::Module => (
            "set checks to all",
            "set target_version",
            "run the host check on each node",
        ),
        Front::Role => {
            let survey = "run before_upgrade with its own checks and a target";
            (survey, survey, survey)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_names_what_is_left_and_the_way_to_it() {
        for (options, front, expected) in [
            (
                json!({}),
                Front::Command,
                "Not asked: writes, hazards, drain, plans, versions, config, health, rollout; what the target version refuses; \
                 the nodes' own files (host). To ask, add --checks all; add --to VERSION; run --checks host on each node.",
            ),
            (
                json!({"target_version": "1.34"}),
                Front::Module,
                "Not asked: the nodes' own files (host). To ask, run the host check on each node.",
            ),
            (
                json!({"checks": "all"}),
                Front::Role,
                "Not asked: what the target version refuses; the nodes' own files (host). \
                 To ask, run before_upgrade with its own checks and a target.",
            ),
            (
                json!({"target_version": "1.34", "checks": "all,host"}),
                Front::Module,
                "",
            ),
            (
                json!({"target_version": "1.34", "checks": "upgraded"}),
                Front::Module,
                "",
            ),
        ] {
            let mut settings = Settings::new(options.as_object().unwrap()).unwrap();
            settings.front = front;
            let message = Unasked::of(&settings).map(|it| it.message);
            assert_eq!(message.unwrap_or_default(), expected);
        }
    }
}
