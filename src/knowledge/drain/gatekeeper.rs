//! Gatekeeper's chart sends it every eviction, but it denies only what a constraint matches.

use serde::Deserialize;

pub const VALIDATION: &str = "validation.gatekeeper.sh";
/// It denies nothing.
pub const MUTATION: &str = "mutation.gatekeeper.sh";
pub const TEMPLATES: &str = "templates.gatekeeper.sh/v1";
/// Each template makes a resource of its own name here.
pub const CONSTRAINTS: &str = "constraints.gatekeeper.sh/v1beta1";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Constraint {
    spec: Spec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    enforcement_action: String,
    r#match: Match,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Match {
    kinds: Vec<Kinds>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Kinds {
    api_groups: Vec<String>,
    kinds: Vec<String>,
}

impl Constraint {
    /// An empty list matches everything.
    pub fn may_deny_evictions(&self) -> bool {
        let lists = |all: &[String], wanted| {
            all.is_empty() || all.iter().any(|it| it == "*" || it == wanted)
        };
        let covers = |it: &Kinds| lists(&it.api_groups, "policy") && lists(&it.kinds, "Eviction");
        let kinds = &self.spec.r#match.kinds;
        !["warn", "dryrun"].contains(&self.spec.enforcement_action.as_str())
            && (kinds.is_empty() || kinds.iter().any(covers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn a_constraint_counts_if_it_denies_and_its_kinds_include_evictions() {
        let on =
            |group, kind| json!({"match": {"kinds": [{"apiGroups": [group], "kinds": [kind]}]}});
        for (spec, expected) in [
            (json!({}), true),
            (on("policy", "Eviction"), true),
            (on("*", "*"), true),
            (
                json!({"match": {"kinds": [{"apiGroups": ["policy"]}]}}),
                true,
            ),
            (on("", "Pod"), false),
            (on("", "*"), false),
            (on("policy", "PodDisruptionBudget"), false),
            (json!({"enforcementAction": "dryrun"}), false),
        ] {
            let constraint: Constraint = typed(json!({"spec": spec}));
            assert_eq!(constraint.may_deny_evictions(), expected, "{spec}");
        }
    }
}
