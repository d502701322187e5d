//! Turns the `waive` option into waivers.

use serde_json::Value;

use super::values::{self, Parsed};
use crate::{
    findings::{Code, Waiver},
    input, limits, secrets,
};

const KEYS: [&str; 6] = ["code", "object", "reason", "until", "mentions", "severity"];
/// The role's variable, so that one file can serve the flag and the inventory.
const VARIABLE: &str = "admission_ready_waive";
/// The keys under which a file may have its list.
const LISTS: [&str; 3] = [VARIABLE, "waive", "waivers"];
/// What people write for `until`.
const ENDS: [&str; 9] = [
    "expires",
    "expiry",
    "expires_at",
    "expiration",
    "expiry_date",
    "valid_until",
    "valid_to",
    "end_date",
    "deadline",
];

pub fn parse(value: &Value) -> Parsed<Vec<Waiver>> {
    let mut entries = vec![];
    for item in values::items(value) {
        match item {
            Value::String(text) => {
                let documents = input::own_documents(text).map_err(|error| error.to_string())?;
                for document in &documents {
                    entries.extend(values::items(listed(document)?).cloned());
                }
                let is_endless = |it: &Value| it.get("until").is_some_and(Value::is_null);
                if text.lines().any(has_blank_until) && entries.iter().any(is_endless) {
                    return Err("an until is empty; give it a date, or take it out".into());
                }
            }
            entry => entries.extend(values::items(listed(entry)?).cloned()),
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

/// As when a date is forgotten. A template says "no end" with `""` or `null`, and those stay valid.
fn has_blank_until(line: &str) -> bool {
    let code = line.split('#').next().unwrap_or_default();
    let mut fields = code.split(['{', ',', '}']);
    fields.any(|it| it.trim().trim_start_matches(['-', ' ']) == "until:")
}

/// A key beside the list would have no effect, though it may look as if it held for every waiver.
fn listed(document: &Value) -> Parsed<&Value> {
    let Some(list) = LISTS.into_iter().find(|key| document.get(key).is_some()) else {
        return Ok(document);
    };
    let keys = document.as_object().into_iter().flat_map(|it| it.keys());
    for key in keys.filter(|key| *key != list) {
        let known = KEYS
            .iter()
            .chain(&LISTS)
            .chain(&ENDS)
            .find(|it| secrets::is_slip(key, it) || *key == format!("{list}_{it}"));
        let key = match known {
            Some(_) => format!("\"{key}\""),
            None if list == VARIABLE => continue,
            None => "another key".into(),
        };
        return Err(format!(
            "{key} stands beside \"{list}\", where it has no effect; put it into each waiver, or take it out"
        ));
    }
    Ok(&document[list])
}

/// YAML, and so Ansible, has made 1.3 of `1.30` and 420 of `0644` before we see them.
fn as_written(key: &str, value: &Value) -> Parsed<String> {
    let text = values::text(value)?;
    let is_intact = match text.split_once('.') {
        Some((_, decimals)) => decimals.len() == 2,
        None => key != "mentions",
    };
    if value.is_number() && !is_intact {
        return Err("put it in quotes, since YAML changes numbers, such as 1.30 to 1.3".into());
    }
    Ok(text)
}

fn waiver(entry: &Value) -> Parsed<Waiver> {
    let fields = entry.as_object().ok_or(
        "expected a dict of code, object and reason (to give the module a file, read it with lookup('file', PATH))",
    )?;
    // A mistyped `until` would make it last for ever.
    if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
        let slip = values::not_this(key, values::nearest(key, KEYS.into_iter()));
        return Err(format!("expected only the keys {}{slip}", KEYS.join(", ")));
    }
    // Without it the waiver would take more than was meant.
    if fields.get("mentions").is_some_and(Value::is_null) {
        return Err("its mentions is empty; put words that start with # in quotes".into());
    }
    let field = |key: &str| -> Parsed<Option<String>> {
        let given = fields.get(key).filter(|value| !values::is_unset(value));
        let text = given.map(|value| as_written(key, value)).transpose();
        Ok(text
            .map_err(|why| format!("its {key}: {why}"))?
            .filter(|text| !text.is_empty()))
    };
    let required = |key| field(key)?.ok_or(format!("it has no {key}"));
    let code: Code =
        values::choice(&required("code")?).map_err(|why| format!("its code: {why}"))?;
    if !code.can_be_waived() {
        return Err(format!(
            "{code} says that a server gave no answer, which cannot be waived; see the option ignore"
        ));
    }
    let object = required("object")?;
    if !object.contains(['/', '*', ' ']) {
        return Err("its object is neither Kind/namespace/name nor Kind/name".into());
    }
    let until = field("until")?.map(|date| date.parse());
    let until = until.transpose().map_err(
        |_| "its until is not a date such as 2027-01-31, or a time such as 2027-01-31T18:00:00Z",
    )?;
    let mut waiver = Waiver::new(code, object, required("reason")?, until);
    waiver.mentions = field("mentions")?.unwrap_or_default();
    let severity = field("severity")?.map(|it| values::choice(&it)).transpose();
    waiver.severity = severity.map_err(|why| format!("its severity: {why}"))?;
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
    fn a_file_means_what_it_says_or_is_refused() {
        let one = "- code: pdb_overlap\n  object: Node/a\n  reason: why\n";
        let with = |line: &str| format!("{one}  {line}\n");
        let twice = r#"{"code": "pdb_overlap", "object": "Node/a", "reason": "a", "object": "*"}"#;
        for (text, expected) in [
            (one.repeat(2), Ok("")),
            (
                format!("{one} {}", &one[1..]),
                Err("lacks its `-`, at line 4"),
            ),
            (
                format!("waivers:\n{one}waivers:\n{one}"),
                Err("a second time"),
            ),
            (twice.into(), Err("a second time")),
            (format!("[{twice}]"), Err("a second time")),
            (
                format!("- &a {}\n- {{<<: *a, reason: b}}", &YAML[2..]),
                Ok(""),
            ),
            (
                format!("until: 2027-01-31\nwaivers:\n{one}"),
                Err("\"until\" stands beside"),
            ),
            (
                format!("expires: 2027-01-31\nwaive:\n{one}"),
                Err("\"expires\" stands beside"),
            ),
            (
                format!("owner: me\nwaive:\n{one}"),
                Err("another key stands beside"),
            ),
            (
                format!("expiry: 2027-01-31\n{VARIABLE}:\n{one}"),
                Err("stands beside"),
            ),
            (
                format!("valid-until: 2027-01-31\n{VARIABLE}:\n{one}"),
                Err("stands beside"),
            ),
            (
                format!("{VARIABLE}_until: 2027-01-31\n{VARIABLE}:\n{one}"),
                Err("stands beside"),
            ),
            (
                format!("certificate_expiry: 365\n{VARIABLE}:\n{one}"),
                Ok(""),
            ),
            (with("until:"), Err("an until is empty")),
            (with("until: # ask"), Err("an until is empty")),
            (with("# until:"), Ok("")),
            (with("until: ''"), Ok("")),
            (with("until: null"), Ok("")),
            (with("until:\n    2027-01-31"), Ok("")),
            (
                format!("waivers: []\nwaive:\n{one}"),
                Err("\"waivers\" stands beside"),
            ),
            (
                format!("until: 2027-01-31\n{VARIABLE}:\n{one}"),
                Err("\"until\" stands beside"),
            ),
            (format!("kube_version: 1.35.1\n{VARIABLE}:\n{one}"), Ok("")),
            (
                with("mentions: 1.30"),
                Err("its mentions: put it in quotes"),
            ),
            (with("mentions: 2.0"), Err("put it in quotes")),
            (with("mentions: 0x10"), Err("put it in quotes")),
            (with("mentions: #12"), Err("its mentions is empty")),
            (with("mentions: '1.30'"), Ok("1.30")),
            (with("mentions: 1.34"), Ok("1.34")),
            (with("mentions: 1.30.2"), Ok("1.30.2")),
            (with("mentions: 0644"), Ok("0644")),
            (with("mentions: off"), Ok("off")),
        ] {
            match (parse(&json!(text)), expected) {
                (Ok(waivers), Ok(mentions)) => assert_eq!(waivers[0].mentions, mentions),
                (Err(refusal), Err(words)) => assert!(refusal.contains(words), "{refusal}"),
                (parsed, _) => panic!("{text}: {:?}", parsed.err()),
            }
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
            (json!({"code": "api_timeout"}), "cannot be waived"),
            (json!({"severity": "warnings"}), "such as \"warning\""),
            (json!({"untill": "2027-01-31"}), "not \"untill\""),
            (json!({"mentions": 1.30}), "put it in quotes"),
            (json!({"mentions": 420}), "put it in quotes"),
            (json!({"reason": 1.10}), "put it in quotes"),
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
