//! What a waiting round asks again, and what its answer does to the outcome before. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    findings::{Code, Finding, Outcome},
    model::Part,
};

/// The parts that show the blockers again. None if some blocker takes the whole check.
pub fn parts(earlier: &Outcome) -> Option<BTreeSet<Part>> {
    earlier
        .blockers()
        .map(|finding| finding.part.clone())
        .collect()
}

/// Unlike a missing right or another gap, this passes when the server recovers.
pub fn is_a_failed_request(finding: &Finding) -> bool {
    finding.is_unanswered() && !matches!(finding.code, Code::CheckIncomplete | Code::RbacDenied)
}

/// Whether the check saw less than there is to see.
pub fn was_cut_short(outcome: &Outcome) -> bool {
    outcome.findings.iter().any(is_a_failed_request)
}

/// Its part is one of several that it holds up, and can get through while the others do not.
fn is_sampled(finding: &Finding) -> bool {
    finding.affected.len() > 1 && finding.part.as_ref().is_some_and(Part::is_single)
}

/// A run of the parts knows what still blocks; the earlier run knew all that it affects, and the
/// warnings. None if only a whole run can tell whether a blocker is over.
pub fn updated(earlier: &Outcome, partial: Outcome) -> Option<Outcome> {
    let mut sampled: BTreeMap<_, _> = earlier
        .blockers()
        .filter(|it| is_sampled(it))
        .map(|it| (it.fault(), it))
        .collect();
    let blockers = partial.findings.into_iter().filter(Finding::blocks);
    let mut findings: Vec<_> = blockers
        .map(|finding| match sampled.remove(&finding.fault()) {
            Some(before) => finding.affecting(before.affected.clone()),
            None => finding,
        })
        .collect();
    findings.extend(earlier.findings.iter().filter(|it| !it.blocks()).cloned());
    sampled.is_empty().then(|| Outcome {
        findings,
        gaps: earlier.gaps.clone(),
        notes: earlier.notes.clone(),
        waived: earlier.waived.clone(),
        cost: earlier.cost.clone(),
        ..Outcome::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Outlook;

    /// A blocker of this subject, shown by `part`, that holds up one thing for each letter.
    fn blocker(subject: &str, part: Part, affected: &str) -> Finding {
        Finding::blocker(Code::PolicyDenied, Outlook::Unknown, "")
            .concerning(subject)
            .in_part(part)
            .affecting(affected.chars().map(String::from))
    }

    fn budget() -> Part {
        Part::Budget {
            namespace: "a".into(),
            name: "b".into(),
        }
    }

    fn warning() -> Finding {
        Finding::note(Code::WebhookSlow, Outlook::Unknown, "").concerning("w")
    }

    #[test]
    fn only_blockers_are_asked_again_and_one_without_a_part_takes_everything() {
        let parted = [
            blocker("x", Part::Write(1), ""),
            blocker("y", budget(), ""),
            warning(),
        ];
        assert_eq!(
            parts(&parted.iter().cloned().collect()),
            Some([Part::Write(1), budget()].into())
        );
        let whole = Finding::blocker(Code::ApiTimeout, Outlook::Unknown, "");
        assert_eq!(parts(&parted.into_iter().chain([whole]).collect()), None);
    }

    #[test]
    fn a_blocker_is_over_only_when_all_that_it_held_up_was_asked() {
        let write = |affected| blocker("x", Part::Write(0), affected);
        let held = |affected| blocker("x", budget(), affected);
        for (earlier, partial, expected) in [
            (write("a"), vec![], Some("w:")),
            (write("abc"), vec![], None),
            (write("abc"), vec![write("a")], Some("x:abc w:")),
            (write("abc"), vec![blocker("y", Part::Write(0), "a")], None),
            (held("abc"), vec![], Some("w:")),
            (held("abc"), vec![held("bc"), warning()], Some("x:bc w:")),
        ] {
            let updated = updated(
                &[earlier, warning()].into_iter().collect(),
                partial.into_iter().collect(),
            );
            let show = |it: &Finding| format!("{}:{}", it.subject, it.affected.concat());
            let shown =
                updated.map(|it| it.findings.iter().map(show).collect::<Vec<_>>().join(" "));
            assert_eq!(shown.as_deref(), expected);
        }
    }
}
