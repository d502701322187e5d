//! One thing that is wrong, who causes it, and what to do.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::{Check, Code, Gap};
use crate::{
    findings::Origin,
    model::{Object, Outlook, Part},
    text,
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Blocker,
    Warning,
}

/// Why something that would block is only a warning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grounds {
    /// It is known not to stop this upgrade.
    Harmless,
    /// It may stop the upgrade, and we cannot tell.
    Doubtful,
    /// The user has said to go on in spite of it.
    Accepted,
}

/// One sentence, and commands to paste. Results have them in one text, each command indented.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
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

impl From<String> for Remedy {
    fn from(text: String) -> Self {
        let mut lines = text.lines().map(|line| line.trim().to_owned());
        Self {
            advice: lines.next().unwrap_or_default(),
            commands: lines.collect(),
        }
    }
}

impl Serialize for Remedy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

const MOST_AFFECTED: usize = 20;

/// What makes a fault the same from round to round. Its subject is left out: a webhook's words may
/// differ each time.
pub type Identity = (Code, Origin, Option<String>, Option<Object>);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// A warning that may fail or hang the upgrade, lose something for good, or that stands for
    /// something not judged.
    pub risk: bool,
    pub outlook: Outlook,
    pub check: Origin,
    pub server: Option<String>,
    pub object: Option<Object>,
    /// One sentence.
    pub message: String,
    pub evidence: String,
    pub remedy: Remedy,
    pub docs: String,
    /// A healthy stock install gives this warning, and nothing need be done.
    pub routine: bool,
    /// The `to` of the route's step that tells this fault, so that a report need not tell it twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// The request that its object holds up, in the words of `message`. Other checks may find the
    /// same fault with other requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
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
    /// The gaps that it stands for, each of which can be waived by itself.
    #[serde(skip)]
    pub unjudged: Vec<String>,
    /// For a forbidden request: the gap that it leaves where a check can do without it.
    #[serde(skip)]
    pub gap: Option<Box<Gap>>,
    /// `evidence` with fewer of what it affects, for a terminal.
    #[serde(skip)]
    pub brief_evidence: String,
}

impl Finding {
    pub fn blocker(code: Code, outlook: Outlook, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Blocker,
            risk: false,
            outlook,
            check: Origin::Server,
            server: None,
            object: None,
            message: message.into(),
            evidence: String::new(),
            remedy: Remedy::default(),
            docs: code.docs(),
            routine: false,
            step: None,
            request: None,
            subject: String::new(),
            affected: vec![],
            part: None,
            unjudged: vec![],
            gap: None,
            brief_evidence: String::new(),
        }
    }

    pub fn risk(code: Code, outlook: Outlook, message: impl Into<String>) -> Self {
        Self::note(code, outlook, message).risk_if(true)
    }

    /// A warning that is no risk.
    pub fn note(code: Code, outlook: Outlook, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::blocker(code, outlook, message)
        }
    }

    pub fn risk_if(self, is_risk: bool) -> Self {
        let risk = self.risk || (is_risk && !self.blocks());
        Self {
            risk,
            routine: self.routine && !risk,
            ..self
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

    /// Names the culprit, with the kubectl command to run on it.
    pub fn culprit(self, object: Object, verb: &str) -> Self {
        self.command(object.kubectl(verb)).about(object)
    }

    pub fn concerning(self, subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            ..self
        }
    }

    /// Only a culprit makes several requests' findings one fault.
    pub fn met_by(self, request: &str) -> Self {
        let is_named = self.object.is_some() && self.message.contains(request);
        Self {
            request: is_named.then(|| request.into()),
            ..self
        }
    }

    /// What `message` says before its request and after it, or else all of it.
    pub fn around_the_request(&self) -> (&str, Option<&str>) {
        let parts = self
            .request
            .as_ref()
            .and_then(|it| self.message.split_once(it.as_str()));
        parts.map_or((&self.message, None), |(before, after)| {
            (before, Some(after))
        })
    }

    pub fn on(self, server: &impl fmt::Display) -> Self {
        Self {
            server: Some(server.to_string()),
            ..self
        }
    }

    /// Adds a line of evidence.
    pub fn seen(mut self, evidence: impl fmt::Display) -> Self {
        self.add_evidence(evidence);
        self
    }

    fn add_evidence(&mut self, line: impl fmt::Display) {
        self.evidence = format!("{}\n{line}", self.evidence).trim().to_owned();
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

    pub fn routine_if(self, routine: bool) -> Self {
        Self {
            routine,
            risk: self.risk && !routine,
            ..self
        }
    }

    pub fn in_part(self, part: Part) -> Self {
        Self {
            part: Some(part),
            ..self
        }
    }

    /// Makes a blocker a warning, and says why. Later grounds may settle a risk, but raise none.
    pub fn demote(&mut self, grounds: Grounds, reason: &str) {
        if self.blocks() {
            (self.severity, self.risk) = (Severity::Warning, grounds == Grounds::Doubtful);
            self.add_evidence(format!("Only a warning: {reason}."));
        } else if self.risk && grounds != Grounds::Doubtful {
            self.risk = false;
            self.add_evidence(format!("No risk: {reason}."));
        }
    }

    pub fn demoted(self, grounds: Grounds, reason: &str) -> Self {
        self.demoted_if(true, grounds, reason)
    }

    pub fn demoted_if(mut self, applies: bool, grounds: Grounds, reason: &str) -> Self {
        if applies {
            self.demote(grounds, reason);
        }
        self
    }

    /// Makes a warning a blocker, and says why.
    pub fn promote(&mut self, reason: &str) {
        if !self.blocks() {
            (self.severity, self.routine, self.risk) = (Severity::Blocker, false, false);
            self.evidence = format!("{}\nA blocker, because {reason}.", self.evidence);
        }
    }

    pub fn blocks(&self) -> bool {
        self.severity == Severity::Blocker
    }

    /// Whether a report has it among its findings, and not as routine or under a step.
    pub fn is_listed(&self) -> bool {
        !self.routine && self.step.is_none()
    }

    /// What people read it under.
    pub fn label(&self) -> &'static str {
        match self.severity {
            Severity::Blocker => "blocker",
            Severity::Warning if self.risk => "risk",
            Severity::Warning => "warning",
        }
    }

    /// Its object as a waiver names it, unless the message shows that.
    pub fn unnamed_object(&self) -> Option<String> {
        let object = self.object.as_ref()?;
        (!self.message.contains(&object.to_string())).then(|| object.path())
    }

    /// Whether it says only that a request of ours got no verdict.
    pub fn is_unanswered(&self) -> bool {
        self.code.is_about_the_server() && self.object.is_none()
    }

    /// Whether it is about the way to the target, and not about a Plan's own version.
    pub fn skips_a_minor(&self) -> bool {
        self.code == Code::UpgradeSkipsMinor && self.check == Check::Versions
    }

    /// Whether it only repeats its check's entries in `skipped_checks`. It goes by what a saved
    /// result keeps: any other finding of that code has a culprit, or an unknown outlook.
    pub fn lists_gaps(&self) -> bool {
        let has_culprit = self.server.is_some() || self.object.is_some();
        self.code == Code::CheckIncomplete && self.outlook != Outlook::Unknown && !has_culprit
    }

    pub fn identity(&self) -> Identity {
        (
            self.code,
            self.check,
            self.server.clone(),
            self.object.clone(),
        )
    }

    /// Equal for two findings that say the same.
    pub fn fault(&self) -> (Code, Option<Origin>, Option<String>, Option<Object>, String) {
        // These are said once, whichever checks they hold back.
        let is_shared = matches!(self.code, Code::EvictionNotTried | Code::TargetUnknown);
        let (code, check, server, object) = self.identity();
        let check = (!is_shared).then_some(check);
        let step = self.step.as_deref().unwrap_or_default();
        (
            code,
            check,
            server,
            object,
            format!("{}{step}", self.subject),
        )
    }

    /// Fit for output: no secret, no escape sequence, no unbounded text.
    pub fn printable(mut self) -> Self {
        self.evidence = text::printable(&self.evidence);
        self.brief_evidence = self.evidence.clone();
        let is_named = matches!(&self.affected[..], [only] if self.message.contains(only));
        if !is_named && !self.affected.is_empty() {
            let naming = |most| {
                let some = text::printable_line(&text::some_of(&self.affected, most));
                let evidence = format!("{}\nAffects {some}.", self.evidence);
                evidence.trim().to_owned()
            };
            let few = if self.blocks() { 8 } else { 2 };
            (self.evidence, self.brief_evidence) = (naming(MOST_AFFECTED), naming(few));
        }
        let Remedy { advice, commands } = &mut self.remedy;
        let mut lines = vec![&mut self.message, advice];
        lines.extend(commands.iter_mut().chain(&mut self.server));
        lines.extend(self.unjudged.iter_mut().chain(&mut self.step));
        lines.extend(&mut self.request);
        if let Some(object) = &mut self.object {
            lines.extend([&mut object.kind, &mut object.name]);
            lines.extend(&mut object.namespace);
        }
        for line in lines {
            *line = text::printable_line(line);
        }
        self
    }
}

/// One finding for each fault, blockers first, then risks, and among each those that will not heal.
pub fn merge(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_cached_key(|it| {
        (
            it.fault(),
            !it.blocks(),
            !it.risk,
            it.routine,
            it.outlook.hope(),
        )
    });
    findings.dedup_by(|later, first| {
        let same = later.fault() == first.fault();
        if same {
            first.affected.append(&mut later.affected);
        }
        same
    });
    for finding in &mut findings {
        finding.affected.sort();
        finding.affected.dedup();
    }
    findings.sort_by_key(|finding| (!finding.blocks(), !finding.risk, finding.outlook.hope()));
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_grounds_settle_a_risk_and_raise_none() {
        use Grounds::*;
        for (first, later, is_risk, evidence) in [
            (Doubtful, Doubtful, true, "Only a warning: a."),
            (Doubtful, Accepted, false, "Only a warning: a.\nNo risk: b."),
            (Harmless, Doubtful, false, "Only a warning: a."),
        ] {
            let finding = Finding::blocker(Code::ObjectInvalid, Outlook::Permanent, "");
            let finding = finding.demoted(first, "a").demoted(later, "b");
            assert_eq!(
                (finding.risk, finding.evidence.as_str()),
                (is_risk, evidence)
            );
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
