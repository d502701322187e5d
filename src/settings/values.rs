//! Reads one value as Ansible's own modules would. An error is a clause about that value.

use std::{str::FromStr, time::Duration};

use serde_json::Value;
use strum::VariantNames;

use crate::secrets;

pub type Parsed<T> = Result<T, String>;

const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

/// ansible-core 2.18 leaves these where a template said `omit`.
pub fn is_unset(value: &Value) -> bool {
    value.is_null()
        || value
            .as_str()
            .is_some_and(|text| text.starts_with("__omit_place_holder__"))
}

/// Never quotes the value, which may be a secret in the wrong place.
pub fn expected(what: &str, value: &Value) -> String {
    let found = match value {
        Value::Array(_) => ", not a list",
        Value::Object(_) => ", not a dict",
        Value::Bool(_) => ", not true or false",
        _ => "",
    };
    format!("expected {what}{found}")
}

pub fn text(value: &Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(expected("text", other)),
    }
}

fn number(value: &Value) -> Option<f64> {
    text(value)
        .ok()?
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

pub fn count(value: &Value, least: u32) -> Parsed<u32> {
    number(value)
        .filter(|number| {
            number.fract() == 0.0 && (f64::from(least)..=f64::from(u32::MAX)).contains(number)
        })
        .map(|number| number as u32)
        .ok_or_else(|| expected(&format!("a whole number from {least} up"), value))
}

pub fn boolean(value: &Value) -> Parsed<bool> {
    let word = value
        .as_bool()
        .map_or_else(|| text(value), |flag| Ok(flag.to_string()));
    match word.unwrap_or_default().to_lowercase().as_str() {
        "y" | "yes" | "on" | "t" | "true" | "1" | "1.0" => Ok(true),
        "n" | "no" | "off" | "f" | "false" | "0" | "0.0" => Ok(false),
        _ => Err(expected("true or false", value)),
    }
}

pub fn duration(value: &Value) -> Parsed<Duration> {
    match number(value) {
        Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        None => text(value)
            .ok()
            .and_then(|text| humantime::parse_duration(&text).ok()),
    }
    .filter(|duration| *duration <= LONGEST)
    .ok_or_else(|| {
        expected(
            "seconds, or a duration such as 90s, 4.5s or 1m30s, of at most 30 days",
            value,
        )
    })
}

/// As in kubectl, a negative period leaves each Pod its own.
pub fn grace_period(value: &Value) -> Parsed<Option<Duration>> {
    if number(value).is_some_and(|seconds| seconds < 0.0) {
        return Ok(None);
    }
    duration(value).map(Some)
}

/// A list's items, or a lone value as a list of one.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !is_unset(item))
}

/// A list of words, each of which may be several joined by commas.
pub fn list<T>(value: &Value, parse: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    let texts = items(value).map(text).collect::<Parsed<Vec<_>>>()?;
    let words = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let placed = |(word, number): (&&str, usize)| {
        parse(word).map_err(|why| match words.len() {
            1 => why,
            _ => format!("item {number}: {why}"),
        })
    };
    words.iter().zip(1..).map(placed).collect()
}

pub fn choice<T: FromStr + VariantNames>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| {
        let nearest = nearest(word, T::VARIANTS.iter().copied());
        format!(
            "expected a known name such as \"{nearest}\"{}",
            not_this(word, nearest)
        )
    })
}

/// The end of a complaint, which quotes `word` only if it is a slip for `nearest`.
pub fn not_this(word: &str, nearest: &str) -> String {
    match secrets::is_slip(word, nearest) {
        true => format!(", not \"{word}\""),
        false => String::new(),
    }
}

pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> &'a str {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |candidate: &&str| strsim::jaro_winkler(&word, candidate);
    candidates
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}

/// The name of a Node or a Namespace.
pub fn object_name(name: &str) -> Parsed<String> {
    let alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid = name.len() <= 253
        && name.starts_with(alphanumeric)
        && name.chars().all(|c| alphanumeric(c) || "-.".contains(c));
    let complaint = "expected a name of lower-case letters, digits, '-' and '.'";
    valid.then(|| name.to_owned()).ok_or(complaint.into())
}
