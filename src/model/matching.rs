//! Which requests a webhook or a policy applies to.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::{Attributes, Labels, selector};

pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The labels of Namespaces.
#[derive(Clone, Debug, Default)]
pub struct Namespaces(pub std::collections::BTreeMap<String, Labels>);

/// A webhook's own matching fields, or a policy's `matchConstraints`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    #[serde(alias = "resourceRules")]
    rules: Vec<Rule>,
    exclude_resource_rules: Vec<Rule>,
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    operations: Vec<String>,
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    scope: String,
}

impl Scope {
    /// The labels of the requests that it covers.
    pub fn covered(&self, requests: &[Attributes], namespaces: &Namespaces) -> Vec<String> {
        let covered = requests
            .iter()
            .filter(|request| self.covers(request, namespaces));
        let mut labels: Vec<_> = covered.map(|request| request.label.clone()).collect();
        labels.dedup();
        labels
    }

    pub fn covers(&self, request: &Attributes, namespaces: &Namespaces) -> bool {
        // Every Namespace has its name as a label, whether we could read it or not.
        let by_name = |name: &str| Labels::from([(NAME_LABEL.into(), name.into())]);
        let selects = |name: &String| {
            let labels = namespaces.0.get(name).cloned();
            selector::matches(
                &self.namespace_selector,
                &labels.unwrap_or_else(|| by_name(name)),
            )
        };
        self.has_rule_for(request)
            && request.target.namespace.as_ref().is_none_or(selects)
            && self.selects_object(request)
    }

    /// As [`Self::covers`], but a Namespace whose labels are unknown may have any.
    pub fn may_cover(&self, request: &Attributes, namespaces: &Namespaces) -> bool {
        self.has_rule_for(request)
            && self.may_select_namespace(request, namespaces)
            && self.selects_object(request)
    }

    pub fn has_rule_for(&self, request: &Attributes) -> bool {
        let any_covers = |rules: &[Rule]| rules.iter().any(|rule| rule.covers(request));
        any_covers(&self.rules) && !any_covers(&self.exclude_resource_rules)
    }

    pub fn may_select_namespace(&self, request: &Attributes, namespaces: &Namespaces) -> bool {
        let selects = |name| {
            let labels = namespaces.0.get(name)?;
            selector::try_match(&self.namespace_selector, labels)
        };
        request.target.namespace.as_ref().and_then(selects) != Some(false)
    }

    pub fn selects_object(&self, request: &Attributes) -> bool {
        let selects = |labels| selector::try_match(&self.object_selector, labels) != Some(false);
        request.labels.iter().any(selects)
    }

    pub fn has_object_selector(&self) -> bool {
        !selector::or_everything(Some(&self.object_selector)).selects_all()
    }
}

impl Rule {
    fn covers(&self, request: &Attributes) -> bool {
        let target = &request.target;
        let fits = |pattern: &str, value: &str| pattern == "*" || pattern == value;
        let lists =
            |patterns: &[String], value: &str| patterns.iter().any(|pattern| fits(pattern, value));
        let fits_resource = |pattern: &String| {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            fits(resource, &target.resource)
                && fits(subresource, target.subresource.unwrap_or_default())
        };
        let is_named = |name| target.name.as_ref() == Some(name);
        let other_scope = match target.namespace {
            Some(_) => "Cluster",
            None => "Namespaced",
        };
        lists(&self.operations, request.operation)
            && lists(&self.api_groups, &target.group)
            && lists(&self.api_versions, &target.version)
            && self.resources.iter().any(fits_resource)
            && (self.resource_names.is_empty() || self.resource_names.iter().any(is_named))
            && self.scope != other_scope
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::model::{Target, Verb, Write};

    fn rule(resource: &str) -> Value {
        json!({
            "operations": ["*"],
            "apiGroups": ["*"],
            "apiVersions": ["*"],
            "resources": [resource],
        })
    }

    fn covers(scope: Value, target: &Target) -> bool {
        let request = Attributes::new("CREATE", target.clone(), Labels::new());
        from_value::<Scope>(scope)
            .unwrap()
            .covers(&request, &Namespaces::default())
    }

    #[test]
    fn wildcards_treat_subresources_as_the_server_does() {
        let pod = Target::new("v1", "pods").within("a");
        let eviction = Target {
            subresource: Some("eviction"),
            ..pod.clone()
        };
        for (pattern, expected) in [
            ("*", [true, false]),
            ("*/*", [true, true]),
            ("pods", [true, false]),
            ("pods/*", [true, true]),
            ("*/eviction", [false, true]),
            ("nodes/*", [false, false]),
        ] {
            assert_eq!(
                [&pod, &eviction].map(|target| covers(json!({"rules": [rule(pattern)]}), target)),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn an_update_is_selected_by_the_stored_labels_or_the_new() {
        let selects = |wanted: &str, sent: Value| {
            let scope =
                json!({"rules": [rule("*")], "objectSelector": {"matchLabels": {"role": wanted}}});
            let write = Write {
                stored_labels: Some(Labels::from([("role".into(), "old".into())])),
                ..Write::new("", Verb::Patch, Target::new("v1", "nodes"), sent)
            };
            from_value::<Scope>(scope)
                .unwrap()
                .covers(&(&write).into(), &Namespaces::default())
        };
        let relabel = || json!({"metadata": {"labels": {"role": "new"}}});
        assert!(
            selects("old", json!({})) && selects("old", relabel()) && selects("new", relabel())
        );
        assert!(!selects("new", json!({})));
    }

    fn targets() -> impl Strategy<Value = Target> {
        ("v1|apps/v1", "pods|nodes", prop::option::of("a|b")).prop_map(
            |(version, resource, namespace)| Target {
                namespace,
                ..Target::new(&version, &resource)
            },
        )
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_exclusion_beats_any_rule(target in targets(), pattern in r"\*|pods|nodes|\*/\*") {
            let scope = json!({
                "resourceRules": [rule("*")],
                "excludeResourceRules": [rule(&pattern)],
            });
            prop_assert_eq!(covers(scope, &target), !covers(json!({
                "rules": [rule(&pattern)],
            }), &target));
        }

        #[test]
        fn a_namespace_selector_spares_no_cluster_wide_object(target in targets()) {
            let selector = json!({
                "matchExpressions": [{
                    "key": "kubernetes.io/metadata.name",
                    "operator": "NotIn",
                    "values": ["a"],
                }],
            });
            let scope = json!({"rules": [rule("*")], "namespaceSelector": selector});
            prop_assert_eq!(covers(scope, &target), target.namespace.as_deref() != Some("a"));
        }

        #[test]
        fn the_two_scopes_split_all_objects(target in targets()) {
            let mut rule = rule("*");
            for (scope, namespaced) in [("Namespaced", true), ("Cluster", false)] {
                rule["scope"] = scope.into();
                prop_assert_eq!(covers(json!({
                    "rules": [rule],
                }), &target), target.namespace.is_some() == namespaced);
            }
        }
    }
}
