//! Findings that the user accepts, one object at a time and for a reason.

use std::{collections::BTreeSet, fmt, str::FromStr};

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    tz::Offset,
};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{Code, Finding, Origin, Severity};
use crate::secrets;
use crate::{
    model::{Object, Outlook::Permanent},
    text::{excerpt, printable_line, some_of},
};

pub struct Waiver {
    code: Code,
    pattern: WildMatch,
    /// What the message must hold, where an object has several faults or a fault has no object.
    pub mentions: String,
    /// None for both.
    pub severity: Option<Severity>,
    pub terms: Terms,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Terms {
    /// Its `object`, as it was given.
    pub waiver: String,
    pub reason: String,
    pub until: Option<Until>,
}

/// A waiver's last moment, or its last day in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Until {
    Time(Timestamp),
    Day(Date),
}

impl FromStr for Until {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
        // The last day of 9999 is a date, and yet has no timestamp.
        let Ok(time) = text.parse().or_else(in_utc) else {
            return text.parse().map(Self::Day);
        };
        // Midnight, written in UTC, is what programs make of a bare date.
        let utc = Offset::UTC.to_datetime(time);
        let written = text.parse::<DateTime>().unwrap_or(utc);
        Ok(match written == utc && utc.time() == Time::midnight() {
            true => Self::Day(utc.date()),
            false => Self::Time(time),
        })
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => time.fmt(f),
            Self::Day(day) => day.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Waived {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub terms: Terms,
}

impl Waiver {
    pub fn new(code: Code, object: String, reason: String, until: Option<Until>) -> Self {
        Self {
            code,
            // Reports print a space after the kind.
            pattern: WildMatch::new_case_insensitive(
                &object.replacen(' ', "/", 1).replace("//", "/"),
            ),
            mentions: String::new(),
            severity: None,
            terms: Terms {
                waiver: object,
                reason,
                until,
            },
        }
    }

    /// Only a bare `*` matches a finding with no object.
    fn matches(&self, finding: &Finding) -> bool {
        let path = || finding.object.as_ref().map(Object::path);
        // A server that is out of reach can be done without, but no answer that a check needs.
        let can_be_waived = match finding.code {
            Code::CheckIncomplete => !finding.blocks(),
            _ => !finding.is_unanswered() || (finding.risk && finding.check == Origin::Server),
        };
        finding.code == self.code
            && can_be_waived
            && self.severity.is_none_or(|it| it == finding.severity)
            && self.pattern.matches(&path().unwrap_or_default())
            && holds_whole(&finding.message, &self.mentions)
    }

    fn ended(&self, now: Timestamp) -> Option<Until> {
        self.terms.until.filter(|until| match *until {
            Until::Time(time) => time < now,
            Until::Day(day) => day < Offset::UTC.to_datetime(now).date(),
        })
    }

    /// Its warning, unless it has covered one of `waived`. `left` are the other findings.
    pub fn idle(&self, waived: &[Waived], left: &[Finding], now: Timestamp) -> Option<Finding> {
        // Words that are in no finding may be a secret in the wrong place.
        let narrowed = if self.mentions.is_empty() {
            ""
        } else {
            " with mentions"
        };
        let given = self.terms.waiver.as_str();
        let object = match secrets::reads_as_an_object(given) {
            true => given,
            false => "an object that reads like a secret",
        };
        let name = excerpt(&format!("{} for {object}{narrowed}", self.code));
        let finding = match self.ended(now) {
            Some(day) => {
                let message = format!("The waiver of {name} ran out after {day}.");
                Finding::note(Code::WaiverExpired, Permanent, message)
                    .remedy("Set the waiver's until to a later date, or remove the waiver.")
            }
            None if waived.iter().any(|it| self.matches(&it.finding)) => return None,
            None => {
                let message = format!("The waiver of {name} matches no finding of this run.");
                let finding = Finding::note(Code::WaiverUnused, Permanent, message)
                    .remedy("Correct the waiver or remove it. Keep it if it is for a check or a node that this run leaves out.");
                let alike = left.iter().filter(|it| it.code == self.code);
                let objects = alike.map(|it| it.object.as_ref().map_or("*".into(), Object::path));
                match some_of(BTreeSet::from_iter(objects), 5).as_str() {
                    "" => finding,
                    objects => finding.seen(format!("That code was found for {objects}.")),
                }
            }
        };
        let reason = excerpt(&self.terms.reason);
        Some(
            Finding {
                check: Origin::Waive,
                ..finding
            }
            .seen(format!("Its reason: {reason}."))
            .concerning(format!("{} {given} {}", self.code, self.mentions)),
        )
    }
}

/// Whether `words` stand in `text` other than as a piece of a longer name or number: `1.3` is not
/// in `1.34`, nor `--cloud` in `--cloud-config`, but `1.34` is in `v1.34.3`.
pub(super) fn holds_whole(text: &str, words: &str) -> bool {
    fn goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
        let next = match beyond.next() {
            Some('-' | '_') => beyond.next(),
            next => next,
        };
        next.is_some_and(char::is_alphanumeric)
    }
    let is_whole = |(at, _): (usize, &str)| {
        let (mut before, after) = (&text[..at], &text[at + words.len()..]);
        if words.starts_with(char::is_numeric) {
            before = before.strip_suffix(['v', '.']).unwrap_or(before);
        }
        let starts_within =
            words.starts_with(char::is_alphanumeric) && goes_on(before.chars().rev());
        let ends_within = words.ends_with(char::is_alphanumeric) && goes_on(after.chars());
        !starts_within && !ends_within
    };
    text.match_indices(words).any(is_whole)
}

/// Takes out of `findings` those that a waiver covers now.
pub fn take(waivers: &[Waiver], findings: &mut Vec<Finding>, now: Timestamp) -> Vec<Waived> {
    let mut waived = vec![];
    findings.retain(|finding| {
        let covers = |it: &&Waiver| it.ended(now).is_none() && it.matches(finding);
        let terms = waivers.iter().find(covers).map(|it| it.terms.clone());
        let is_kept = terms.is_none();
        waived.extend(terms.map(|terms| Waived {
            finding: finding.clone(),
            terms,
        }));
        is_kept
    });
    waived
}

impl fmt::Display for Waived {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding { code, message, .. } = &self.finding;
        let object = self.finding.unnamed_object().map(|it| format!(" ({it})"));
        let object = object.unwrap_or_default();
        write!(f, "{code}{object}: {message} Reason: {}", self.why())
    }
}

impl Waived {
    pub fn printable(mut self) -> Self {
        self.finding = self.finding.printable();
        self.terms.waiver = printable_line(&self.terms.waiver);
        self.terms.reason = printable_line(&self.terms.reason);
        self
    }

    /// Such as "the owner agreed (until 2027-01-31)".
    pub fn why(&self) -> String {
        let until = self.terms.until.map(|day| format!(" (until {day})"));
        format!("{}{}", self.terms.reason, until.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-15T08:00:00Z
    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    /// Whether the finding was waived, and what is said of the waiver.
    fn judge(waiver: Waiver, finding: Finding) -> (bool, Option<Code>) {
        let (waivers, mut findings) = ([waiver], vec![finding]);
        let waived = take(&waivers, &mut findings, NOW);
        assert_eq!(waived.len() + findings.len(), 1);
        (
            findings.is_empty(),
            waivers[0].idle(&waived, &findings, NOW).map(|it| it.code),
        )
    }

    #[test]
    fn it_covers_its_own_code_and_object_alone() {
        let budget = || Some(Object::within("PodDisruptionBudget", "shop", "db"));
        let file = || Some(Object::global("File", "/etc/a"));
        for (pattern, object, is_covered) in [
            ("PodDisruptionBudget/shop/db", budget(), true),
            ("poddisruptionbudget/shop/db", budget(), true),
            ("PodDisruptionBudget/shop/*", budget(), true),
            ("PodDisruptionBudget shop/db", budget(), true),
            ("*/shop/d*", budget(), true),
            ("PodDisruptionBudget/*", budget(), true),
            ("PodDisruptionBudget/shop/d", budget(), false),
            ("PodDisruptionBudget/shop/db-2", budget(), false),
            ("PodDisruptionBudget/db", budget(), false),
            ("PodDisruptionBudget/*/web", budget(), false),
            ("File/etc/a", file(), true),
            ("File//etc/a", file(), true),
            ("*", None, true),
            ("*/*", None, false),
        ] {
            let waiver = |code| Waiver::new(code, pattern.into(), "why".into(), None);
            let finding = Finding {
                object,
                ..Finding::blocker(Code::PdbOverlap, Permanent, "")
            };
            let unused = Some(Code::WaiverUnused);
            assert_eq!(
                judge(waiver(Code::PdbOverlap), finding.clone()),
                (is_covered, unused.filter(|_| !is_covered)),
                "{pattern}"
            );
            assert_eq!(judge(waiver(Code::PdbExhausted), finding), (false, unused));
        }
    }

    #[test]
    fn it_holds_through_its_last_day_or_moment() {
        for (until, holds) in [
            ("2027-01-15", true),
            ("2027-01-14", false),
            ("9999-12-31", true),
            ("2027-01-15T00:00:00Z", true),
            ("2027-01-15T00:00:00+00:00", true),
            ("2027-01-14T16:00:00-08:00", false),
            ("2027-01-15T01:00:00+01:00", false),
            ("2027-01-15T08:00:01Z", true),
            ("2027-01-15t07:59:59.5z", false),
            ("2027-01-15 07:00:00", false),
            ("2027-01-15T09:00:00+02:00", false),
            ("2027-01-14T23:59:00-09:00", true),
        ] {
            let end: Until = until.parse().unwrap();
            assert_eq!(Until::deserialize(serde_json::json!(end)).unwrap(), end);
            let waiver = Waiver::new(Code::PdbOverlap, "*".into(), "why".into(), Some(end));
            assert_eq!(
                judge(waiver, Finding::blocker(Code::PdbOverlap, Permanent, "")),
                (holds, (!holds).then_some(Code::WaiverExpired)),
                "{until}"
            );
        }
    }

    #[test]
    fn it_can_tell_two_faults_of_one_object_apart() {
        let message = "OldGateTwo and --cloud-config of node-10 are gone in v1.34.3.";
        for (all, is_covered) in [
            (
                "OldGateTwo|--cloud-config|cloud-config|node-10 are|1.34|v1.34.3|",
                true,
            ),
            (
                "OtherGate|OldGate|GateTwo|--cloud|config|node-1|1.3|34|4.3",
                false,
            ),
        ] {
            for mentions in all.split('|') {
                let mut waiver =
                    Waiver::new(Code::FeatureGateRefused, "*".into(), "why".into(), None);
                waiver.mentions = mentions.into();
                let finding = Finding::blocker(Code::FeatureGateRefused, Permanent, message);
                assert_eq!(judge(waiver, finding).0, is_covered, "{mentions}");
            }
        }
    }

    #[test]
    fn an_idle_one_does_not_show_what_may_be_a_password() {
        for (all, is_shown) in [
            (
                "Xy9Qk/z+wAb3d|abc/dEf9Gh2k|correct horse battery|p*ssW0rd!",
                false,
            ),
            (
                "Pod/shop/web-5d8f7c9b6-x2k4q|Node W1|*/shop/d*|*|File/etc/My.conf|ClusterRole/a:b",
                true,
            ),
        ] {
            for object in all.split('|') {
                let waiver = Waiver::new(Code::PdbOverlap, object.into(), "why".into(), None);
                let message = waiver.idle(&[], &[], NOW).unwrap().message;
                assert_eq!(message.contains(object), is_shown, "{message}");
            }
        }
    }

    #[test]
    fn it_never_covers_a_request_that_got_no_verdict() {
        let waiver = Waiver::new(Code::RbacDenied, "*".into(), "why".into(), None);
        assert!(!judge(waiver, Finding::blocker(Code::RbacDenied, Permanent, "")).0);
    }
}
