//! A target that is several minors ahead, step by step. The checks are the usual ones: each is asked
//! once for every step, over the round's one snapshot.

use std::collections::BTreeSet;

use super::severity;
use crate::{
    checks::Row,
    findings::{self, Check, Finding, Origin, Outcome, Step, Waived},
    knowledge::{Context, Local, Upgrade},
};

/// Their rules go by the target.
const STEPWISE: [Check; 4] = [Check::Versions, Check::Config, Check::Addons, Check::Host];

/// The steps, or none if the target is at most a minor ahead, or no check goes by it.
pub fn steps<'a>(local: Local<'a>, mut rows: impl Iterator<Item = Row>) -> Vec<Upgrade<'a>> {
    let told = local.settings.departure.map(|it| it.minor);
    let from = local.upgrade.oldest().map(|it| it.minor).or(told);
    let from = from.filter(|_| rows.any(|row| STEPWISE.iter().any(|it| row.name == *it)));
    from.map(|it| local.upgrade.steps(it)).unwrap_or_default()
}

/// What a check says of each step, or nothing if it says the same of all.
pub async fn judge(
    row: Row,
    steps: &[Upgrade<'_>],
    local: Local<'_>,
    context: Option<Context<'_>>,
    was_served: bool,
) -> Vec<Outcome> {
    let (mut outcomes, mut gaps) = (vec![], BTreeSet::new());
    // Few hazards go by the target, such as a policy on what only a later server writes.
    if row.name != Check::Hazards && !STEPWISE.iter().any(|it| row.name == *it) {
        return outcomes;
    }
    for upgrade in steps {
        let context = context.map(|it| Context { upgrade, ..it });
        let outcome = row.run(Local { upgrade, ..local }, context).await;
        let mut outcome = outcome.unwrap_or_default();
        outcome.gaps.retain(|it| gaps.insert(it.clone()));
        outcomes.push(severity::apply(
            local.settings,
            row.name,
            outcome,
            was_served,
        ));
    }
    outcomes
}

pub struct Route {
    steps: Vec<Step>,
    /// The target cannot be reached in one go, so the steps are all that matters.
    is_binding: bool,
}

impl Route {
    pub fn new(steps: &[Upgrade], is_binding: bool) -> Self {
        let step = |it: &Upgrade| Step {
            to: (it.to_text.map(str::to_owned))
                .or(it.to.map(|it| it.to_string()))
                .unwrap_or_default(),
            ..Step::default()
        };
        Self {
            steps: steps.iter().map(step).collect(),
            is_binding,
        }
    }

    /// Puts each of a check's findings under the first step that has it, and gives what the result
    /// is to hold for that check. `direct` is what it says of going to the target in one go. If that
    /// is allowed, it alone decides the verdict, and otherwise the steps' findings take its place.
    pub fn absorb(&mut self, check: Origin, mut direct: Outcome, each: &[Outcome]) -> Outcome {
        let Some(first) = each.first().filter(|_| each.len() == self.steps.len()) else {
            return direct;
        };
        let is_of_no_step = |it: &Finding| {
            let is_a_hazard_now =
                check == Check::Hazards && first.findings.iter().any(|now| covers(now, it));
            it.skips_a_minor() || it.is_unanswered() || is_a_hazard_now
        };
        if self.is_binding {
            direct.findings.retain(is_of_no_step);
            (direct.gaps, direct.notes, direct.waived) = Default::default();
        }
        let mut told = direct.findings.clone();
        told.retain(is_of_no_step);
        for (step, outcome) in self.steps.iter_mut().zip(each) {
            let at_step = |it: &Finding| Finding {
                step: Some(step.to.clone()),
                ..it.clone()
            };
            let mut own = outcome.findings.clone();
            own.retain(|it| !it.skips_a_minor() && !told.iter().any(|old| covers(old, it)));
            if self.is_binding {
                direct.findings.extend(own.iter().map(at_step));
                direct.gaps.extend(outcome.gaps.clone());
            } else {
                let alike = direct.findings.iter_mut().filter(|it| {
                    it.step.is_none()
                        && !is_of_no_step(it)
                        && own.iter().any(|own| reads_as(own, it))
                });
                alike.for_each(|it| *it = at_step(it));
                let others = outcome.gaps.difference(&direct.gaps);
                direct.notes.extend(others.map(ToString::to_string));
            }
            direct.notes.extend(outcome.notes.clone());
            for Waived { finding, terms } in &outcome.waived {
                if !direct.waived.iter().any(|it| covers(&it.finding, finding)) {
                    let (finding, terms) = (at_step(finding), terms.clone());
                    direct.waived.push(Waived { finding, terms });
                }
            }
            told.extend(own.clone());
            step.findings.extend(own);
            if let Some(safe) = outcome.lowest_safe_patch {
                step.lowest_safe_patch = Some(safe.to_string());
            }
        }
        direct
    }

    pub fn into_steps(self) -> Vec<Step> {
        let merged = |step: Step| Step {
            findings: findings::merge(step.findings),
            ..step
        };
        self.steps.into_iter().map(merged).collect()
    }
}

/// Whether `told` is the same fault as `other`, and at least as grave.
fn covers(told: &Finding, other: &Finding) -> bool {
    let gravity = |it: &Finding| (it.blocks(), it.risk);
    (told.code, &told.subject, &told.object) == (other.code, &other.subject, &other.object)
        && (&told.server, &told.unjudged) == (&other.server, &other.unjudged)
        && gravity(told) >= gravity(other)
}

/// Whether a reader of `told` misses nothing of `other`. A jump may need more than a step does.
fn reads_as(told: &Finding, other: &Finding) -> bool {
    covers(told, other)
        && covers(other, told)
        && (&told.message, &told.affected) == (&other.message, &other.affected)
        && told.remedy.to_string() == other.remedy.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{findings::Code, model::Outlook::Permanent};

    /// A capital is a blocker and a small letter a warning, of the same fault. `!` is the skip.
    fn outcome(letters: &str) -> Outcome {
        let finding = |letter: char| {
            let finding = match letter {
                '!' => Finding::blocker(Code::UpgradeSkipsMinor, Permanent, letter),
                'A'..='Z' => Finding::blocker(Code::FlagRemoved, Permanent, letter),
                _ => Finding::note(Code::FlagRemoved, Permanent, letter),
            };
            Finding {
                check: Origin::Check(Check::Versions),
                ..finding.concerning(letter.to_ascii_lowercase())
            }
        };
        letters.chars().map(finding).collect()
    }

    #[test]
    fn a_step_stands_for_a_jumps_finding_only_if_it_says_the_same() {
        type Change = fn(Finding) -> Finding;
        let changes: [(Change, _); 5] = [
            (|it| it, Some("")),
            (|it| it.remedy("Upgrade to 1.32."), None),
            (|it| it.command("kubectl get nodes"), None),
            (|it| it.affecting(["w2".into()]), None),
            (
                |it| Finding {
                    message: "Of 1.35.".into(),
                    ..it
                },
                None,
            ),
        ];
        for (change, step) in changes {
            let mut route = Route {
                steps: vec![Step::default()],
                is_binding: false,
            };
            let found = route.absorb(
                Origin::Check(Check::Versions),
                outcome("A").map(change),
                &[outcome("A")],
            );
            assert_eq!(found.findings[0].step.as_deref(), step, "{found:?}");
        }
    }

    #[test]
    fn a_fault_stands_at_its_first_step_and_an_allowed_jump_keeps_its_findings() {
        use Check::{Hazards, Versions};
        // In the result, a digit after a finding is its step.
        for (check, is_binding, direct, each, result, steps) in [
            (Versions, true, "!AB", "A,AB,AB", "!A1B2", "A,B,"),
            (Versions, true, "!X", ",c,!", "!c2", ",c,"),
            (Versions, true, "!A", "a,A,a", "!a1A2", "a,A,"),
            (Versions, false, "ABX", "A,AB,ABC", "A1B2X", "A,B,C"),
            (Versions, false, "A", ",a,a", "A", ",a,"),
            (Versions, false, "a", ",A,A", "a", ",A,"),
            (Hazards, true, "ab", "a,ab,ab", "ab2", ",b,"),
            (Hazards, false, "ab", "a,ab,ab", "ab2", ",b,"),
        ] {
            let step = |number: u8| Step {
                to: number.to_string(),
                ..Step::default()
            };
            let mut route = Route {
                steps: (1..=3).map(step).collect(),
                is_binding,
            };
            let outcomes = Vec::from_iter(each.split(',').map(outcome));
            let found = route.absorb(Origin::Check(check), outcome(direct), &outcomes);
            let gist = |all: Vec<Finding>| {
                String::from_iter(
                    all.into_iter()
                        .map(|it| it.message + &it.step.unwrap_or_default()),
                )
            };
            let laid = Vec::from_iter(route.into_steps().into_iter().map(|it| gist(it.findings)));
            assert_eq!(
                (&*gist(found.findings), &*laid.join(",")),
                (result, steps),
                "{direct} {each}"
            );
        }
    }
}
