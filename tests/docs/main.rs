//! Holds the module's documentation, the role and the manual to what the code accepts and reports.
#![cfg(test)]

mod generated;
mod pages;

use std::{collections::BTreeSet, env, fs, path::Path};

use admission_ready::{
    input::yaml_documents,
    settings::{Check, OPTIONS},
};
use serde_json::Value;
use strum::VariantNames;

const MODULE: &str = "library/admission_ready.yml";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).expect(path)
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

/// `make docs` runs this with `WRITE_DOCS` set.
#[test]
fn what_is_generated_is_current() {
    let mut stale = Vec::new();
    for (path, parts) in generated::files() {
        let old = read(path);
        let new = parts
            .iter()
            .fold(old.clone(), |text, (name, part)| replace(&text, name, part));
        if new != old && env::var_os("WRITE_DOCS").is_some() {
            fs::write(root().join(path), new).unwrap();
        } else if new != old {
            stale.push(path);
        }
    }
    assert!(stale.is_empty(), "run `make docs` for {stale:?}");
}

/// Puts `part` between the comments `generated: NAME` and `end`, indented as they are.
fn replace(text: &str, name: &str, part: &str) -> String {
    let is_comment =
        |line: &str, words: &str| line.trim_matches(['#', '<', '!', '-', '>', ' ']) == words;
    let lines: Vec<_> = text.lines().collect();
    let start = lines
        .iter()
        .position(|line| is_comment(line, &format!("generated: {name}")));
    let start = start.unwrap_or_else(|| panic!("there is no place for {name}"));
    let end = start
        + lines[start..]
            .iter()
            .position(|line| is_comment(line, "end"))
            .unwrap();
    let indent = lines[start].replace(lines[start].trim_start(), "");
    let part = textwrap::indent(part, &indent);
    format!(
        "{}\n{part}{}\n",
        lines[..=start].join("\n"),
        lines[end..].join("\n")
    )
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
fn the_role_describes_its_defaults() {
    let (defaults, specs) = (role("defaults/main.yml"), role("meta/argument_specs.yml"));
    let described = &specs["argument_specs"]["variables"]["options"];
    assert!(names(&defaults).is_subset(&names(described)));
    for (variable, spec) in described.as_object().unwrap() {
        if let Some(default) = spec.get("default") {
            assert_eq!(default, &defaults[variable], "{variable}");
        }
    }
}

#[test]
fn the_manual_names_every_result_key() {
    let (page, module) = (read("docs/reference/results.md"), yaml(MODULE));
    for name in names(&module["RETURN"]) {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn the_manual_names_every_variable_of_the_role() {
    let (page, specs) = (
        read("docs/reference/role.md"),
        role("meta/argument_specs.yml"),
    );
    for variable in names(&specs["argument_specs"]["variables"]["options"]) {
        let name = variable.trim_start_matches("admission_ready_");
        let is_named = options().contains(name) || page.contains(&format!("`{variable}`"));
        assert!(is_named, "{variable}");
    }
}
