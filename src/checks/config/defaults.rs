//! The flags and entries that a program does as well without.

use std::sync::LazyLock;

use serde_json::Value;

use crate::{
    input::yaml_documents,
    model::arguments::{Argument, GATES_FLAG, PLUGIN_FLAGS},
    releases::{Refusal, Release, Verdict, gates::parse_entry},
};

static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    let documents = yaml_documents(include_str!("defaults.yaml"));
    documents.into_iter().flatten().next().unwrap_or_default()
});

const OF_LOGGING: [&str; 4] = ["v", "vmodule", "log-level", "log-flush-frequency"];

fn words(text: &Value) -> impl Iterator<Item = &str> {
    text.as_str().unwrap_or_default().split(' ')
}

pub fn is_of_logging(flag: &str) -> bool {
    OF_LOGGING.contains(&flag)
}

pub fn is_default(program: &str, Argument { name, value }: &Argument) -> bool {
    let mut known = words(&DEFAULTS["flags"][program]).filter_map(|it| it.split_once('='));
    let Some((_, default)) = known.find(|it| it.0 == name) else {
        return false;
    };
    let switch = |it: &str| parse_entry(&format!("={it}")).map(|it| it.1);
    let span = |it: &str| humantime::parse_duration(it).ok();
    value == default
        || (default.parse::<bool>().is_ok() && switch(value) == switch(default))
        || span(default).is_some_and(|it| span(value) == Some(it))
}

/// For an entry of a list, in its [plain](super::fates::plain) spelling.
pub fn is_default_entry(program: &str, flag: &str, entry: &str, target: Option<&Release>) -> bool {
    if flag == PLUGIN_FLAGS[0] {
        return words(&DEFAULTS["plugins"]).any(|it| it == entry);
    }
    let gate = parse_entry(entry).filter(|_| flag == GATES_FLAG);
    let (Some((name, is_on)), Some(target), Ok(component)) = (gate, target, program.parse()) else {
        return false;
    };
    let opposite = target.gate_entry(component, &format!("{name}={}", !is_on));
    let is_on_since = |(minor, gates): (&String, &Value)| {
        minor.parse().is_ok_and(|it: u32| it <= target.minor) && words(gates).any(|it| it == name)
    };
    let mut minors = DEFAULTS["gates"].as_object().into_iter().flatten();
    matches!(opposite, Verdict::Refused(Refusal::Locked { .. }))
        || (is_on && minors.any(is_on_since))
}
