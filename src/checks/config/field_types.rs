//! Fields of the wrong type. kubeadm passes over a field that it does not know, but not over these.

use std::sync::LazyLock;

use serde_json::Value;

use crate::{input::yaml_documents, model::arguments::name_alone, text::excerpt};

static TYPES: LazyLock<Value> = LazyLock::new(|| {
    let documents = yaml_documents(include_str!("field_types.yaml"));
    documents.into_iter().flatten().next().unwrap_or_default()
});

pub fn are_known(api_version: &str) -> bool {
    TYPES.get(api_version).is_some()
}

/// A clause for each, which holds no value: that could be a secret.
pub fn mismatches(api_version: &str, document: &Value) -> Vec<String> {
    compare(document, &TYPES[api_version], "")
}

fn compare(value: &Value, expected: &Value, path: &str) -> Vec<String> {
    let wanted = match (expected, value) {
        (Value::Null, _) | (_, Value::Null) => return vec![],
        (Value::Object(_), Value::Object(fields)) => {
            let of_field = |(key, field): (&String, &Value)| {
                let expected = expected.get("each").unwrap_or(&expected[key]);
                compare(
                    field,
                    expected,
                    &format!("{path}.{}", field_name(path, key)),
                )
            };
            return fields.iter().flat_map(of_field).collect();
        }
        (Value::Array(_), Value::Array(items)) => {
            let of_item = |(index, item)| compare(item, &expected[0], &format!("{path}[{index}]"));
            return items.iter().enumerate().flat_map(of_item).collect();
        }
        (Value::Object(_), _) => Some("a map"),
        (Value::Array(_), _) => Some("a list"),
        (scalar, _) => match scalar.as_str() {
            Some("boolean") => (!value.is_boolean()).then_some("true or false, without quotes"),
            Some("integer") => (!value.is_i64()).then_some("a whole number, without quotes"),
            Some("duration") => (!is_duration(value)).then_some("a duration such as 1h30m"),
            _ => (!value.is_string()).then_some("text, in quotes"),
        },
    };
    let path = excerpt(path.trim_start_matches('.'));
    Vec::from_iter(wanted.map(|wanted| format!("{path} must be {wanted}")))
}

fn field_name(path: &str, key: &str) -> String {
    match path.ends_with(".extraArgs") {
        true => name_alone(key),
        false => key.into(),
    }
}

fn is_duration(value: &Value) -> bool {
    let text = value.as_str();
    text.is_some_and(|text| text.parse::<kube::core::Duration>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Manifest;

    const V3: &str = "kubeadm.k8s.io/v1beta3";
    const V4: &str = "kubeadm.k8s.io/v1beta4";
    const KUBELET: &str = "kubelet.config.k8s.io/v1beta1";

    #[test]
    fn only_a_known_field_of_another_type_is_named() {
        for (version, fields, expected) in [
            (V3, "apiServer: {extraArgs: {a: b}}", ""),
            (
                V4,
                "apiServer: {extraArgs: {a: b}}",
                "apiServer.extraArgs must be a list",
            ),
            (
                V3,
                "scheduler: {extraArgs: [{name: a}]}",
                "scheduler.extraArgs must be a map",
            ),
            (V4, "etcd: {local: {extraArgs: [{name: a}, null]}}", ""),
            (
                V4,
                "etcd: {local: {extraArgs: [{value: 5}]}}",
                "etcd.local.extraArgs[0].value must be text",
            ),
            (
                V4,
                "featureGates: {A: 'true'}",
                "featureGates.A must be true or false",
            ),
            (V4, "{unknown: 5, dns: null, apiServer: {ExtraArgs: 5}}", ""),
            (V3, "proxy: 5", ""),
            (V4, "certificateValidityPeriod: 87600h0m0s", ""),
            (
                V4,
                "certificateValidityPeriod: 1y",
                "certificateValidityPeriod must be a duration",
            ),
            (
                KUBELET,
                "{syncFrequency: '0', fileCheckFrequency: 0s, imageMinimumGCAge: 1.5m}",
                "",
            ),
            (
                KUBELET,
                "syncFrequency: 0",
                "syncFrequency must be a duration",
            ),
            (KUBELET, "maxPods: '5'", "maxPods must be a whole number"),
            (
                KUBELET,
                "kubeReserved: {cpu: 1}",
                "kubeReserved.cpu must be text",
            ),
        ] {
            let found = mismatches(version, &fields.into_value()).concat();
            assert!(found.starts_with(expected), "{fields}: {found}");
            assert_eq!(found.is_empty(), expected.is_empty(), "{fields}: {found}");
        }
    }

    #[test]
    fn the_table_names_only_types_that_are_told_apart() {
        fn is_sound(node: &Value) -> bool {
            match node {
                Value::Object(fields) => fields.iter().all(|(key, it)| key != "<<" && is_sound(it)),
                Value::Array(items) => items.len() == 1 && is_sound(&items[0]),
                _ => ["string", "boolean", "integer", "duration"]
                    .iter()
                    .any(|it| node == it),
            }
        }
        assert!(is_sound(&TYPES), "{}", *TYPES);
    }
}
