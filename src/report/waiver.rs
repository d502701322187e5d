//! Findings that the user accepts, one object at a time and for a reason.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{
    Code, Finding, Object,
    Outlook::Permanent,
    text::{excerpt, printable_line, some_of},
};

pub struct Waiver {
    code: Code,
    pattern: WildMatch,
    /// What the message must hold, where an object has several faults or a fault has no object.
    pub mentions: String,
    pub terms: Terms,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Terms {
    /// Its `object`, as it was given.
    pub waiver: String,
    pub reason: String,
    /// Its last day, in UTC.
    pub until: Option<Date>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Waived {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub terms: Terms,
}

impl Waiver {
    pub fn new(code: Code, object: String, reason: String, until: Option<Date>) -> Self {
        Self {
            code,
            // Reports print a space after the kind.
            pattern: WildMatch::new_case_insensitive(
                &object.replacen(' ', "/", 1).replace("//", "/"),
            ),
            mentions: String::new(),
            terms: Terms {
                waiver: object,
                reason,
                until,
            },
        }
    }

    /// Only a bare `*` matches a finding with no object.
    fn matches(&self, finding: &Finding) -> bool {
        let path = || {
            finding
                .object
                .as_ref()
                .map(Object::path)
                .unwrap_or_default()
        };
        finding.code == self.code
            && !finding.is_unanswered()
            && self.pattern.matches(&path())
            && finding.message.contains(&self.mentions)
    }

    fn ended(&self, today: Date) -> Option<Date> {
        self.terms.until.filter(|until| *until < today)
    }

    /// Its warning, unless it has covered one of `waived`. `left` are the other findings.
    pub fn idle(&self, waived: &[Waived], left: &[Finding], today: Date) -> Option<Finding> {
        let name = format!("{} for {} {}", self.code, self.terms.waiver, self.mentions);
        let name = excerpt(&name);
        let finding = match self.ended(today) {
            Some(day) => {
                let message = format!("The waiver of {name} ran out after {day}.");
                Finding::warning(Code::WaiverExpired, Permanent, message)
                    .remedy("Give it a later until, or take it out.")
            }
            None if waived.iter().any(|it| self.matches(&it.finding)) => return None,
            None => {
                let message = format!("The waiver of {name} matches no finding of this run.");
                let finding = Finding::warning(Code::WaiverUnused, Permanent, message)
                    .remedy("Correct it; or take it out, unless it is for a check or a node that this run leaves out.");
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
                check: "waive",
                ..finding
            }
            .seen(format!("Its reason: {reason}."))
            .concerning(name),
        )
    }
}

/// Takes out of `findings` those that a waiver covers today.
pub fn take(waivers: &[Waiver], findings: &mut Vec<Finding>, today: Date) -> Vec<Waived> {
    let mut waived = vec![];
    findings.retain(|finding| {
        let covers = |it: &&Waiver| it.ended(today).is_none() && it.matches(finding);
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

impl Waived {
    pub(super) fn printable(self) -> Self {
        let Terms {
            waiver,
            reason,
            until,
        } = self.terms;
        Self {
            finding: self.finding.printable(),
            terms: Terms {
                waiver: printable_line(&waiver),
                reason: printable_line(&reason),
                until,
            },
        }
    }

    /// Such as "the owner agreed (until 2027-01-31)".
    pub fn why(&self) -> String {
        let until = self.terms.until.map(|day| format!(" (until {day})"));
        format!("{}{}", self.terms.reason, until.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    const TODAY: Date = date(2027, 1, 15);

    /// Whether the finding was waived, and what is said of the waiver.
    fn judge(waiver: Waiver, finding: Finding) -> (bool, Option<Code>) {
        let (waivers, mut findings) = ([waiver], vec![finding]);
        let waived = take(&waivers, &mut findings, TODAY);
        assert_eq!(waived.len() + findings.len(), 1);
        (
            findings.is_empty(),
            waivers[0].idle(&waived, &findings, TODAY).map(|it| it.code),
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
    fn it_holds_through_its_last_day() {
        for (day, expected) in [(15, (true, None)), (14, (false, Some(Code::WaiverExpired)))] {
            let waiver = Waiver::new(
                Code::PdbOverlap,
                "*".into(),
                "why".into(),
                Some(date(2027, 1, day)),
            );
            assert_eq!(
                judge(waiver, Finding::blocker(Code::PdbOverlap, Permanent, "")),
                expected
            );
        }
    }

    #[test]
    fn it_can_tell_two_faults_of_one_object_apart() {
        for (mentions, is_covered) in [("OldGate", true), ("OtherGate", false)] {
            let mut waiver = Waiver::new(Code::FeatureGateRefused, "*".into(), "why".into(), None);
            waiver.mentions = mentions.into();
            let finding = Finding::blocker(Code::FeatureGateRefused, Permanent, "OldGate is gone.");
            assert_eq!(judge(waiver, finding).0, is_covered);
        }
    }

    #[test]
    fn it_never_covers_a_request_that_got_no_verdict() {
        let waiver = Waiver::new(Code::RbacDenied, "*".into(), "why".into(), None);
        assert!(!judge(waiver, Finding::blocker(Code::RbacDenied, Permanent, "")).0);
    }
}
