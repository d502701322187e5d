//! The waiver to paste for a risk.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Code, Finding, Severity, waiver::holds_whole};
use crate::secrets::MASK;

const LONGEST_MENTION: usize = 160;

/// An entry of the option `waive`, as narrow as it can be and still hold for the next run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Suggestion {
    code: Code,
    object: String,
    /// So that it never lets a blocker through, should the risk turn into one.
    severity: Severity,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    mentions: String,
    reason: String,
}

impl Suggestion {
    /// One for a risk, or one for each thing that a check left unjudged.
    pub fn all_for(risk: &Finding) -> Vec<Self> {
        let object = match risk.object.as_ref().map(|it| it.path()) {
            None => "*".into(),
            Some(path) => match active_at(&path).into_iter().chain(path.find(' ')).min() {
                Some(end) => format!("{}*", &path[..end]),
                None => path,
            },
        };
        let words = match &risk.object {
            _ if !risk.unjudged.is_empty() => &risk.unjudged[..],
            _ if !risk.subject.is_empty() && holds_whole(&risk.message, &risk.subject) => {
                std::slice::from_ref(&risk.subject)
            }
            None => std::slice::from_ref(&risk.message),
            Some(_) => &[String::new()],
        };
        let suggestion = |words: &String| Self {
            code: risk.code,
            object: object.clone(),
            severity: Severity::Warning,
            mentions: match inert_start(words) {
                // With neither an object nor words it would accept every finding of its code.
                "" if risk.object.is_none() => inert_start(&risk.message).into(),
                start => start.into(),
            },
            reason: "Say why this is accepted".into(),
        };
        words.iter().map(suggestion).collect()
    }
}

/// Where a mask starts, or what may mean something to Jinja, a pattern or a log.
fn active_at(text: &str) -> Option<usize> {
    let is_inert = |it: char| it.is_alphanumeric() || " -_.,:/()[]=+@'~%;".contains(it);
    let places = [text.find(|it| !is_inert(it)), text.find(MASK)];
    places.into_iter().flatten().min()
}

/// Its start, up to where a waiver would take a word to end.
fn inert_start(words: &str) -> &str {
    let mut ends = words.match_indices(' ').map(|it| it.0);
    let far_enough = ends.find(|at| *at >= LONGEST_MENTION);
    let end = active_at(words).into_iter().chain(far_enough).min();
    words[..end.unwrap_or(words.len())].trim()
}

/// One line of YAML. Its quotes are single, since Ansible's log would escape others.
impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        let (code, object, severity) = (self.code, quoted(&self.object), self.severity);
        write!(
            f,
            "- {{code: {code}, object: {object}, severity: {severity}"
        )?;
        if !self.mentions.is_empty() {
            write!(f, ", mentions: {}", quoted(&self.mentions))?;
        }
        write!(f, ", reason: {}}}", quoted(&self.reason))
    }
}
