//! Reads text and YAML as people save them. No error quotes the source, which may hold a secret.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error as YamlError};

use crate::limits::{self, Size};

/// Displays as a clause, to follow the name of what was being read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", os_reason(.0))]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {0}")]
    TooLarge(Size),
    #[error("line {line} is not {encoding} text; save it as UTF-8")]
    Encoding { encoding: &'static str, line: usize },
    #[error("{reason} at line {line}, column {column}")]
    Yaml {
        reason: String,
        line: u64,
        column: u64,
    },
}

/// The system's words for an error, without its number.
pub fn os_reason(error: &dyn std::error::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) => words.to_lowercase(),
        None => text,
    }
}

/// Reads a file as [`read_text`] does.
pub fn read_file(path: &Path, limit: usize) -> Result<String, Error> {
    read_text(File::open(path)?, limit)
}

/// Reads at most `limit` bytes of UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_text(source: impl Read, limit: usize) -> Result<String, Error> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(Error::TooLarge(Size(limit)));
    }
    // Without a mark, the zero half of the first character gives UTF-16 away.
    let text = match bytes[..] {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Err(not_text("UTF-8 or UTF-16", b"")),
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = error.utf8_error().valid_up_to();
            not_text("UTF-8", &error.as_bytes()[..valid])
        }),
    }?;
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| not_text("UTF-16", text.as_bytes()))?);
    }
    match odd_byte {
        [] => Ok(text),
        _ => Err(not_text("UTF-16", text.as_bytes())),
    }
}

fn not_text(encoding: &'static str, before: &[u8]) -> Error {
    let line = before.split(|&byte| byte == b'\n').count();
    Error::Encoding { encoding, line }
}

/// The non-empty documents of a YAML or JSON text, read as kubectl reads them: `0644` is octal,
/// `yes` is true, and the last of two equal keys wins.
pub fn yaml_documents(text: &str) -> Result<Vec<Value>, Error> {
    let text = text.trim_start_matches('\u{FEFF}');
    let mut documents = match json_stream(text) {
        Some(documents) => documents,
        None => {
            serde_saphyr::from_multiple_with_options(text, yaml_options()).map_err(|error| {
                let at = error.location();
                Error::Yaml {
                    reason: yaml_reason(&error),
                    line: at.map_or(1, |at| at.line()),
                    column: at.map_or(1, |at| at.column()),
                }
            })?
        }
    };
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// JSON objects one after another, as `jq` writes them, are not YAML.
fn json_stream(text: &str) -> Option<Vec<Value>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let objects = serde_json::Deserializer::from_str(text).into_iter();
    objects.collect::<Result<_, _>>().ok()
}

fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: limits::NESTING,
            max_nodes: limits::YAML_NODES,
            max_documents: limits::YAML_NODES,
            max_total_scalar_bytes: limits::YAML_EXPANDED_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// Our own words wherever the parser's could hold a piece of the source.
fn yaml_reason(error: &YamlError) -> String {
    match error {
        YamlError::AliasError { error, .. } => yaml_reason(error),
        YamlError::ExternalMessage { msg, .. } => format!("it is not valid YAML or JSON: {msg}"),
        YamlError::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => format!("its nesting passes the limit of {} levels", limits::NESTING),
        YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => format!(
            "with its aliases expanded it passes the limit of {} values or {}",
            limits::YAML_NODES,
            Size(limits::YAML_EXPANDED_BYTES)
        ),
        YamlError::UnknownAnchor { .. } => "an alias names no anchor".into(),
        YamlError::RecursiveReferencesRequireWeakTypes { .. } => "an alias contains itself".into(),
        YamlError::MergeValueNotMapOrSeqOfMaps { .. } => "`<<` merges what is not a mapping".into(),
        _ => "a key or value has no JSON form (quote it if it is text)".into(),
    }
}
