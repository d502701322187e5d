//! One thing that is wrong, who causes it, and what to do.

use std::{fmt, time::Duration};

use serde::{Serialize, Serializer};

use super::{Code, text};
use crate::model::part::Part;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Blocker,
    Warning,
}

/// Whether waiting helps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outlook {
    Permanent,
    Unknown,
    Transient,
}

impl Outlook {
    /// For the kind of trouble that usually passes, given how long this one has lasted.
    pub fn after(lasted: Option<Duration>) -> Self {
        const USUALLY_OVER: Duration = Duration::from_mins(15);
        if lasted > Some(USUALLY_OVER) {
            Self::Unknown
        } else {
            Self::Transient
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Object {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Object {
    pub fn global(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            namespace: None,
            name: name.into(),
        }
    }

    pub fn within(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..Self::global(kind, name)
        }
    }

    /// A kubectl command for this object, safe to paste into a shell.
    pub fn kubectl(&self, verb: &str) -> String {
        let scope = self
            .namespace
            .as_ref()
            .map(|namespace| format!("-n {} ", text::quote(namespace)));
        let (kind, name) = (self.kind.to_lowercase(), text::quote(&self.name));
        // The name of a budget or a role may look like a flag.
        let end_of_flags = if self.name.starts_with('-') {
            "-- "
        } else {
            ""
        };
        format!(
            "kubectl {}{verb} {} {end_of_flags}{name}",
            scope.unwrap_or_default(),
            text::quote(&kind)
        )
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// One sentence, and commands to paste. Results have them in one text, each command indented.
#[derive(Clone, Debug, Default)]
pub struct Remedy {
    pub advice: String,
    pub commands: Vec<String>,
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.advice)?;
        self.commands
            .iter()
            .try_for_each(|command| write!(f, "\n  {command}"))
    }
}

impl Serialize for Remedy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What makes a fault the same from round to round. Its subject is left out: a webhook's words may
/// differ each time.
pub type Identity = (Code, &'static str, Option<String>, Option<Object>);

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub outlook: Outlook,
    pub check: &'static str,
    pub server: Option<String>,
    pub object: Option<Object>,
    /// One sentence.
    pub message: String,
    pub evidence: String,
    pub remedy: Remedy,
    pub docs: String,
    /// Tells apart faults of one code in one object, such as two webhooks of a configuration.
    #[serde(skip)]
    pub subject: String,
    /// The writes, Pods or nodes that this fault holds up. They end up in `evidence`.
    #[serde(skip)]
    pub affected: Vec<String>,
    /// The part of the check that shows this fault again, so that a waiting round can skip the
    /// rest.
    #[serde(skip)]
    pub part: Option<Part>,
}

impl Finding {
    pub fn blocker(code: Code, outlook: Outlook, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Blocker,
            outlook,
            check: "server",
            server: None,
            object: None,
            message: message.into(),
            evidence: String::new(),
            remedy: Remedy::default(),
            docs: code.docs(),
            subject: String::new(),
            affected: vec![],
            part: None,
        }
    }

    pub fn warning(code: Code, outlook: Outlook, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::blocker(code, outlook, message)
        }
    }

    pub fn recoded(self, code: Code) -> Self {
        Self {
            code,
            docs: code.docs(),
            ..self
        }
    }

    pub fn about(self, object: Object) -> Self {
        Self {
            object: Some(object),
            ..self
        }
    }

    pub fn concerning(self, subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            ..self
        }
    }

    pub fn on(self, server: &impl fmt::Display) -> Self {
        Self {
            server: Some(server.to_string()),
            ..self
        }
    }

    /// Adds a line of evidence.
    pub fn seen(mut self, evidence: impl fmt::Display) -> Self {
        self.evidence = format!("{}\n{evidence}", self.evidence).trim().to_owned();
        self
    }

    /// Replaces any earlier one, with its commands.
    pub fn remedy(self, advice: impl Into<String>) -> Self {
        let remedy = Remedy {
            advice: advice.into(),
            commands: vec![],
        };
        Self { remedy, ..self }
    }

    pub fn command(mut self, command: impl Into<String>) -> Self {
        self.remedy.commands.push(command.into());
        self
    }

    pub fn affecting(self, affected: impl IntoIterator<Item = String>) -> Self {
        Self {
            affected: affected.into_iter().collect(),
            ..self
        }
    }

    pub fn in_part(self, part: Part) -> Self {
        Self {
            part: Some(part),
            ..self
        }
    }

    /// Makes a blocker a warning, and says why.
    pub fn demote(&mut self, reason: &str) {
        if self.blocks() {
            self.severity = Severity::Warning;
            self.evidence = format!("{}\nOnly a warning: {reason}.", self.evidence)
                .trim()
                .to_owned();
        }
    }

    /// Makes a warning a blocker, and says why.
    pub fn promote(&mut self, reason: &str) {
        if !self.blocks() {
            self.severity = Severity::Blocker;
            self.evidence = format!("{}\nA blocker, because {reason}.", self.evidence);
        }
    }

    pub fn blocks(&self) -> bool {
        self.severity == Severity::Blocker
    }

    /// Whether it says only that a request of ours got no verdict.
    pub fn is_unanswered(&self) -> bool {
        self.code.is_about_the_server() && self.object.is_none()
    }

    pub fn identity(&self) -> Identity {
        (
            self.code,
            self.check,
            self.server.clone(),
            self.object.clone(),
        )
    }

    /// Fit for output: no secret, no escape sequence, no unbounded text.
    pub(super) fn printable(mut self) -> Self {
        self.evidence = text::printable(&self.evidence);
        if !matches!(self.affected.as_slice(), [only] if self.message.contains(only))
            && !self.affected.is_empty()
        {
            let affected = text::printable_line(&text::some_of(&self.affected, 20));
            self = self.seen(format!("Affects {affected}."));
        }
        self.message = text::printable_line(&self.message);
        let Remedy { advice, commands } = &mut self.remedy;
        for line in commands.iter_mut().chain([advice]).chain(&mut self.server) {
            *line = text::printable_line(line);
        }
        if let Some(object) = &mut self.object {
            for field in [&mut object.kind, &mut object.name]
                .into_iter()
                .chain(&mut object.namespace)
            {
                *field = text::printable_line(field);
            }
        }
        self
    }
}

/// One finding for each fault, blockers first, and among them those that will not heal.
pub fn merge(mut findings: Vec<Finding>) -> Vec<Finding> {
    let fault = |finding: &Finding| {
        let (code, check, server, object) = finding.identity();
        // These are said once, whichever checks they hold back.
        let check =
            (!matches!(code, Code::EvictionNotTried | Code::TargetUnknown)).then_some(check);
        (code, check, server, object, finding.subject.clone())
    };
    findings.sort_by_cached_key(|finding| (fault(finding), finding.severity, finding.outlook));
    findings.dedup_by(|later, first| {
        let same = fault(later) == fault(first);
        if same {
            first.affected.append(&mut later.affected);
        }
        same
    });
    for finding in &mut findings {
        finding.affected.sort();
        finding.affected.dedup();
    }
    findings.sort_by_key(|finding| (finding.severity, finding.outlook));
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_argument_and_never_a_flag() {
        for (name, words) in [
            ("web", &["web"][..]),
            ("two words", &["two words"]),
            ("--all-namespaces", &["--", "--all-namespaces"]),
        ] {
            let command = Object::within("Role", "a", name).kubectl("edit");
            assert_eq!(shlex::split(&command).unwrap()[5..], *words);
        }
    }

    #[test]
    fn faults_merge_only_if_their_subjects_are_equal() {
        let invalid = |subject: &str, probe: &str| {
            Finding::blocker(Code::ObjectInvalid, Outlook::Permanent, "")
                .concerning(subject)
                .affecting([probe.to_owned()])
        };
        let merged = merge(vec![
            invalid("x", "a"),
            invalid("y", "b"),
            invalid("x", "c"),
        ]);
        let affected: Vec<_> = merged.iter().map(|it| it.affected.concat()).collect();
        assert_eq!(affected, ["ac", "b"]);
    }
}
