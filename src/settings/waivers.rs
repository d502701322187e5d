//! Turns the `waive` option into waivers.

use serde_json::Value;

use super::values::{self, Parsed};
use crate::{
    input, limits,
    report::{Code, Waiver},
};

const KEYS: [&str; 5] = ["code", "object", "reason", "until", "mentions"];

pub fn parse(value: &Value) -> Parsed<Vec<Waiver>> {
    let mut entries = vec![];
    for item in values::items(value) {
        match item {
            Value::String(text) => {
                let documents = input::yaml_documents(text).map_err(|error| error.to_string())?;
                entries.extend(documents.iter().flat_map(listed).cloned());
            }
            entry => entries.push(entry.clone()),
        }
    }
    if entries.len() > limits::WAIVERS {
        return Err(format!(
            "there are more than the limit of {} waivers",
            limits::WAIVERS
        ));
    }
    let numbered = entries.iter().zip(1..);
    numbered
        .map(|(entry, number)| waiver(entry).map_err(|reason| format!("waiver {number}: {reason}")))
        .collect()
}

/// One file can serve as the flag's and as the role's variables.
fn listed(document: &Value) -> impl Iterator<Item = &Value> {
    let named = ["admission_ready_waive", "waive", "waivers"]
        .into_iter()
        .find_map(|key| document.get(key));
    values::items(named.unwrap_or(document))
}

fn waiver(entry: &Value) -> Parsed<Waiver> {
    let fields = entry.as_object().ok_or(
        "expected a dict of code, object and reason (to give the module a file, read it with lookup('file', PATH))",
    )?;
    // A mistyped `until` would make it last for ever.
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        let keys = KEYS.join(", ");
        return Err(values::expected(
            &format!("a key among {keys}"),
            &key.as_str().into(),
        ));
    }
    let field = |key: &str| -> Parsed<Option<String>> {
        let given = fields.get(key).filter(|value| !values::is_unset(value));
        let text = given.map(values::text).transpose();
        Ok(text
            .map_err(|why| format!("its {key}: {why}"))?
            .filter(|text| !text.is_empty()))
    };
    let required = |key| field(key)?.ok_or(format!("it has no {key}"));
    let code: Code =
        values::choice(&required("code")?).map_err(|why| format!("its code: {why}"))?;
    if !code.can_be_waived() {
        return Err(format!(
            "{code} says that something was not judged, which cannot be waived; see the option ignore"
        ));
    }
    let object = required("object")?;
    if !object.contains(['/', '*', ' ']) {
        return Err("its object is neither Kind/namespace/name nor Kind/name".into());
    }
    let until = field("until")?.map(|date| date.parse());
    let until = until
        .transpose()
        .map_err(|_| "its until is not a date such as 2027-01-31")?;
    let mut waiver = Waiver::new(code, object, required("reason")?, until);
    waiver.mentions = field("mentions")?.unwrap_or_default();
    Ok(waiver)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::With;

    const YAML: &str = "- {code: pdb_overlap, object: '*', reason: why, until: 2027-01-31}";

    #[test]
    fn every_way_to_give_them_gives_the_same() {
        let entry =
            json!({"code": "pdb_overlap", "object": "*", "reason": "why", "until": "2027-01-31"});
        for given in [
            json!([entry]),
            entry.clone(),
            json!([entry.clone().with(json!({"until": "2027-01-31T00:00:00"}))]),
            json!(YAML),
            json!(["# none yet", format!("waive:\r\n{YAML}")]),
            json!(format!("admission_ready_waive:\n{YAML}")),
            json!(entry.to_string()),
        ] {
            let parsed: Vec<_> = parse(&given)
                .unwrap()
                .iter()
                .map(|it| json!(it.terms))
                .collect();
            assert_eq!(
                parsed,
                [json!({"waiver": "*", "reason": "why", "until": "2027-01-31"})],
                "{given}"
            );
        }
    }

    #[test]
    fn a_slip_is_refused_by_name() {
        let entry = json!({"code": "pdb_overlap", "object": "Node/a", "reason": "why"});
        for (change, complaint) in [
            (json!({"reason": " "}), "waiver 1: it has no reason"),
            (json!({"object": null}), "it has no object"),
            (json!({"object": "db"}), "neither Kind/namespace/name"),
            (
                json!({"object": {"kind": "Node"}}),
                "its object: expected text",
            ),
            (json!({"code": "pdb_overlaps"}), "such as \"pdb_overlap\""),
            (json!({"code": "api_unreachable"}), "cannot be waived"),
            (json!({"code": "check_incomplete"}), "cannot be waived"),
            (json!({"untill": "2027-01-31"}), "not \"untill\""),
            (json!({"until": "31/01/2027"}), "not a date"),
            (json!({"until": "2027-02-30"}), "not a date"),
            (json!("waivers.yml"), "lookup('file', PATH)"),
        ] {
            let refusal = parse(&json!([entry.clone().with(&change)])).err().unwrap();
            assert!(refusal.contains(complaint), "{change}: {refusal}");
        }
        let many = parse(&json!(vec![entry; limits::WAIVERS + 1]))
            .err()
            .unwrap();
        assert!(many.contains("limit of 1000"), "{many}");
    }
}
