//! One thing that is wrong, who causes it, and what to do.

use std::fmt;

use serde::Serialize;

use super::{Code, text};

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
        format!(
            "kubectl {}{verb} {} {name}",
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

/// What makes two findings the same fault.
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
    /// One sentence, then any commands, each on an indented line.
    pub remedy: String,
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
    pub part: Option<String>,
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
            remedy: String::new(),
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

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: remedy.into(),
            ..self
        }
    }

    pub fn command(self, command: impl fmt::Display) -> Self {
        Self {
            remedy: format!("{}\n  {command}", self.remedy),
            ..self
        }
    }

    pub fn affecting(self, affected: impl IntoIterator<Item = String>) -> Self {
        Self {
            affected: affected.into_iter().collect(),
            ..self
        }
    }

    pub fn in_part(self, part: impl Into<String>) -> Self {
        Self {
            part: Some(part.into()),
            ..self
        }
    }

    /// Makes a blocker a warning, and says why.
    pub fn demote(&mut self, reason: &str) {
        if self.blocks() {
            self.severity = Severity::Warning;
            *self = self.clone().seen(format!("Only a warning: {reason}."));
        }
    }

    pub fn blocks(&self) -> bool {
        self.severity == Severity::Blocker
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
        self.remedy = text::printable(&self.remedy);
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
    findings.sort_by_cached_key(|finding| {
        (
            finding.identity(),
            finding.subject.clone(),
            finding.severity,
            finding.outlook,
        )
    });
    findings.dedup_by(|later, first| {
        let same = later.identity() == first.identity() && later.subject == first.subject;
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
