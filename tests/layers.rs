//! Imports point down. docs/contributing/architecture.md has the layers.
#![cfg(test)]

use std::{fs, path::Path};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// From the top. A module may use those of later rows, and no other of its own row.
const ROWS: &[&str] = &[
    "main",
    "lib",
    "ansible cli",
    "render",
    "run",
    "flow",
    "report",
    "checks",
    "checks::*",
    "knowledge::plans knowledge::landing knowledge::control_plane",
    "knowledge::rollout",
    "knowledge::drain",
    "knowledge::writes",
    "knowledge",
    "knowledge::k3s",
    "knowledge::refusals",
    "knowledge::context knowledge::faults knowledge::nodes knowledge::target knowledge::kubeadm",
    "knowledge::require knowledge::upgrade",
    "knowledge::admission",
    "settings",
    "cluster",
    "findings",
    "model releases",
    "text output",
    "input secrets",
    "limits",
];

type Module = Vec<String>;

/// The part of the code that a path belongs to, and its row.
fn unit(path: &[String]) -> Result<(String, usize), String> {
    let is_a_module = |name: &String| name.starts_with(char::is_lowercase);
    let (name, listed) = match path {
        [] => ("lib".into(), "lib".into()),
        [top, check, ..] if top == "checks" && is_a_module(check) => {
            (format!("checks::{check}"), "checks::*".into())
        }
        [top, part, ..] if top == "knowledge" && is_a_module(part) => {
            (format!("{top}::{part}"), format!("{top}::{part}"))
        }
        [top, ..] => (top.clone(), top.clone()),
    };
    let has_it = |row: &&str| row.split(' ').any(|it| it == listed);
    match ROWS.iter().position(has_it) {
        Some(row) => Ok((name, row)),
        None => Err(format!("{name} is in no layer")),
    }
}

fn judge(from: &[String], to: &[String]) -> Result<(), String> {
    let is_for_tests = |top: &String| ["fixtures", "seeded"].contains(&top.as_str());
    if from.first().into_iter().chain(to.first()).any(is_for_tests) {
        return Ok(());
    }
    let ((user, own), (used, other)) = (unit(from)?, unit(to)?);
    match other {
        _ if user == used => Ok(()),
        // Its parent as a whole would give it every sibling.
        _ if from.starts_with(to) => Err(format!("{user} uses {used}, which points up")),
        _ if other > own => Ok(()),
        _ if other == own => Err(format!("{user} uses {used}, which points sideways")),
        _ => Err(format!("{user} uses {used}, which points up")),
    }
}

fn is_separator(tokens: &[TokenTree]) -> bool {
    let is_colon = |it: &TokenTree| matches!(it, TokenTree::Punct(it) if it.as_char() == ':');
    tokens.len() >= 2 && tokens[..2].iter().all(is_colon)
}

/// All that a path, or a tree of them, leads to from `here`.
fn follow(mut here: Module, tokens: &[TokenTree]) -> Vec<Module> {
    match tokens.first() {
        Some(TokenTree::Ident(name)) => match name.to_string().as_str() {
            "crate" => here.clear(),
            "super" => drop(here.pop()),
            "self" => {}
            name => here.push(name.trim_start_matches("r#").into()),
        },
        Some(TokenTree::Group(tree)) if tree.delimiter() == Delimiter::Brace => {
            let tokens = Vec::from_iter(tree.stream());
            let branches = tokens.split(|it| it.to_string() == ",");
            let branches = branches.filter(|it| !it.is_empty());
            return branches.flat_map(|it| follow(here.clone(), it)).collect();
        }
        _ => return vec![here],
    }
    match is_separator(&tokens[1..]) {
        true => follow(here, &tokens[3..]),
        false => vec![here],
    }
}

fn is_a_visibility(group: &Group) -> bool {
    let first = group.stream().into_iter().next().map(|it| it.to_string());
    group.stream().into_iter().count() == 1 || first.as_deref() == Some("in")
}

/// Every path that starts at `crate` or `super`, in a `use`, an expression or a macro's call.
fn paths(module: &Module, code: TokenStream) -> Vec<Module> {
    let tokens = Vec::from_iter(code);
    let word = |at: Option<usize>| match at.and_then(|at| tokens.get(at)) {
        Some(TokenTree::Ident(word)) => word.to_string(),
        _ => String::new(),
    };
    let mut found = vec![];
    for (at, token) in tokens.iter().enumerate() {
        let goes_on = at >= 2 && is_separator(&tokens[at - 2..]);
        let before = [1, 2].map(|back| word(at.checked_sub(back)));
        match token {
            // A visibility, or the branches of a path that has been followed.
            TokenTree::Group(it) if before[0] == "pub" && is_a_visibility(it) => {}
            TokenTree::Group(it) if goes_on && it.delimiter() == Delimiter::Brace => {}
            TokenTree::Group(inner) => {
                let inline = (before[1] == "mod").then(|| before[0].clone());
                let module = module.iter().cloned().chain(inline).collect();
                found.extend(paths(&module, inner.stream()));
            }
            // An attribute can name a function in a string.
            TokenTree::Literal(text) if before[1].ends_with("with") => {
                let inner = text
                    .to_string()
                    .trim_matches('"')
                    .parse()
                    .unwrap_or_default();
                found.extend(paths(module, inner));
            }
            // Another file's code, under this module's name.
            TokenTree::Literal(text)
                if text.to_string().ends_with(".rs\"") && !text.to_string().starts_with("\"/") =>
            {
                found.push(vec![])
            }
            _ if !goes_on && ["crate", "super", "self"].contains(&&*word(Some(at))) => {
                found.extend(follow(module.clone(), &tokens[at..]));
            }
            _ => {}
        }
    }
    found
}

/// `file` is within `src/`.
fn breaches(file: &str, code: &str) -> Vec<String> {
    let steps = file.trim_end_matches(".rs").split('/');
    let module = Vec::from_iter(
        steps
            .filter(|it| !["mod", "lib"].contains(it))
            .map(String::from),
    );
    let used = paths(&module, code.parse().unwrap());
    let all = used.iter().chain([&module]);
    let refused = all.filter_map(|it| judge(&module, it).err());
    refused.map(|rule| format!("src/{file}: {rule}")).collect()
}

fn breaches_in(root: &Path, folder: &Path) -> Vec<String> {
    let of_entry = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => breaches_in(root, &path),
        path if path.extension().is_some_and(|it| it == "rs") => {
            let file = path.strip_prefix(root).unwrap().to_str().unwrap();
            breaches(file, &fs::read_to_string(&path).unwrap())
        }
        _ => vec![],
    };
    fs::read_dir(folder).unwrap().flat_map(of_entry).collect()
}

#[test]
fn every_import_points_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let found = breaches_in(&root, &root);
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn a_bad_import_is_refused_in_any_spelling() {
    const CHECK: &str = "checks/host/mod.rs";
    const SIDEWAYS: &str = "checks::host uses checks::config, which points sideways";
    const UP: &str = "checks::host uses run, which points up";
    for (file, code, rule) in [
        (CHECK, "use crate::checks::config::Source;", SIDEWAYS),
        (CHECK, "use super::config;", SIDEWAYS),
        (CHECK, "use self::super::config as own;", SIDEWAYS),
        (
            "checks/host/disk.rs",
            "use super::super::config::*;",
            SIDEWAYS,
        ),
        (
            CHECK,
            "use crate::{model::A, checks::{host::B, config::{C}}};",
            SIDEWAYS,
        ),
        (
            CHECK,
            "mod tests { use super::{super::config, *}; }",
            SIDEWAYS,
        ),
        (CHECK, "use {std::fmt, crate::run};", UP),
        (CHECK, "fn f() { g(crate :: run::next()) }", UP),
        (CHECK, "fn f() -> Vec<super::super::run::Round> {}", UP),
        (
            CHECK,
            "macro_rules! m { () => { $crate::r#run::next() } }",
            UP,
        ),
        (
            CHECK,
            "use crate::checks::Row;",
            "uses checks, which points up",
        ),
        (CHECK, "use super::*;", "uses checks, which points up"),
        (CHECK, "struct A(pub (crate::run::Next, u8));", UP),
        (CHECK, r#"#[serde(with = "crate::run")] struct A;"#, UP),
        (CHECK, r#"#[path = "../config/mod.rs"] mod a;"#, "points up"),
        (CHECK, r#"include!("../config/mod.rs");"#, "points up"),
        (CHECK, "use crate as all;", "uses lib, which points up"),
        ("cli/mod.rs", "use crate::ansible;", "points sideways"),
        ("settings/mod.rs", "pub use crate::run::Next;", "points up"),
        (
            "cluster/pool.rs",
            "use crate::settings::Settings;",
            "points up",
        ),
        ("model/budget.rs", "use crate::findings::Code;", "points up"),
        ("knowledge/drain/mod.rs", "use super::rollout;", "points up"),
        ("knowledge/drain/mod.rs", "use super::*;", "points up"),
        ("novel.rs", "", "novel is in no layer"),
    ] {
        let found = breaches(file, code);
        let is_named = |it: &String| it.contains(file) && it.ends_with(rule);
        assert!(found.iter().any(is_named), "{code}: {found:?}");
    }
}

#[test]
fn what_only_looks_like_one_is_not() {
    let code = r#"
        use crate::{knowledge::target, model::{self, Node}};
        // crate::run
        pub(crate) const WORDS: &str = "crate::run";
        mod tests { use super::*; }
    "#;
    assert_eq!(breaches("checks/host/mod.rs", code), [""; 0]);
}
