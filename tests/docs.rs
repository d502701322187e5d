//! Holds the module's documentation, the role and the manual to what the code accepts and reports.
#![cfg(test)]

use std::{collections::BTreeSet, fs, path::Path};

use admission_ready::{
    input::yaml_documents,
    report::Code,
    settings::{Check, OPTIONS},
};
use serde_json::Value;
use strum::VariantNames;

const MODULE: &str = "library/admission_ready.yml";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).expect(path)
}

fn yaml(path: &str) -> Value {
    yaml_documents(&read(path)).expect(path).remove(0)
}

fn role(path: &str) -> Value {
    yaml(&format!("roles/admission_ready/{path}"))
}

/// A dict's keys or a list's items.
fn names(value: &Value) -> BTreeSet<&str> {
    match value {
        Value::Object(dict) => dict.keys().map(String::as_str).collect(),
        Value::Array(list) => list.iter().map(|name| name.as_str().unwrap()).collect(),
        other => panic!("expected a dict or a list, not {other}"),
    }
}

fn options() -> BTreeSet<&'static str> {
    OPTIONS.iter().map(|option| option.name).collect()
}

#[track_caller]
fn assert_same<'a>(documented: BTreeSet<&'a str>, real: impl IntoIterator<Item = &'a str>) {
    let real = real.into_iter().collect();
    let differing: Vec<_> = documented.symmetric_difference(&real).collect();
    assert!(differing.is_empty(), "on one side only: {differing:?}");
}

#[test]
fn ansible_doc_lists_every_option_check_and_code() {
    let module = yaml(MODULE);
    let documented = &module["DOCUMENTATION"]["options"];
    assert_same(names(documented), options());
    assert_same(
        names(&documented["checks"]["choices"]),
        Check::VARIANTS.iter().copied(),
    );
    let codes = &module["RETURN"]["findings"]["contains"]["code"]["choices"];
    assert_same(names(codes), Code::VARIANTS.iter().copied());
}

#[test]
fn ansible_doc_and_the_command_line_state_the_same_defaults() {
    let module = yaml(MODULE);
    for option in OPTIONS {
        let default = match &module["DOCUMENTATION"]["options"][option.name]["default"] {
            Value::Array(items) => items.first().unwrap_or(&Value::Null),
            scalar => scalar,
        };
        if !default.is_null() {
            let stated = format!("[default: {}]", default.to_string().trim_matches('"'));
            assert!(option.help.contains(&stated), "{}: {stated}", option.name);
        }
    }
}

#[test]
fn the_examples_use_real_options_and_checks() {
    let examples = yaml_documents(yaml(MODULE)["EXAMPLES"].as_str().unwrap()).unwrap();
    let tasks = examples[0].as_array().unwrap().iter();
    let calls: Vec<_> = tasks
        .filter_map(|task| task.get("k8s_upgrade.preflight.admission_ready"))
        .collect();
    assert!(!calls.is_empty());
    for call in calls {
        assert!(names(call).is_subset(&options()), "{call}");
        let checks = call.get("checks").map(names).unwrap_or_default();
        assert!(
            checks.iter().all(|check| Check::VARIANTS.contains(check)),
            "{call}"
        );
    }
}

#[test]
fn the_role_has_a_variable_for_every_option_and_passes_it_on() {
    let defaults = role("defaults/main.yml");
    for option in options() {
        assert!(
            defaults.get(format!("admission_ready_{option}")).is_some(),
            "{option}"
        );
    }
    let tasks = role("tasks/check.yml");
    let call = tasks
        .as_array()
        .unwrap()
        .iter()
        .find_map(|task| task.get("admission_ready"));
    assert_same(names(call.unwrap()), options());
}

#[test]
fn each_entry_point_of_the_role_describes_its_defaults() {
    let (defaults, specs) = (role("defaults/main.yml"), role("meta/argument_specs.yml"));
    for entry_point in ["main", "before_drain", "after_restart"] {
        let described = &specs["argument_specs"][entry_point]["options"];
        assert_same(names(described), names(&defaults));
        for (variable, spec) in described.as_object().unwrap() {
            if let Some(default) = spec.get("default") {
                assert_eq!(default, &defaults[variable], "{variable}");
            }
        }
    }
}

#[test]
fn the_manual_names_every_option_and_result_key() {
    let (page, module) = (read("docs/options.md"), yaml(MODULE));
    for name in options().union(&names(&module["RETURN"])) {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn the_manual_has_a_heading_for_every_code() {
    let page = read("docs/codes.md");
    let headings = page.lines().filter_map(|line| line.strip_prefix("### "));
    let headings = headings.map(|heading| heading.trim_matches('`')).collect();
    assert_same(headings, Code::VARIANTS.iter().copied());
}
