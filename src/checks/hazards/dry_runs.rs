//! Webhooks and policies that the other checks' dry runs pass by, and the real requests do not.

use crate::{
    findings::Outcome,
    model::{Attributes, MatchConditions, Reach},
    text::some_of,
};

pub fn may_be_told_apart(conditions: &MatchConditions) -> bool {
    conditions.mention("dryRun")
}

/// `reach` is that of `who`, a webhook or a policy.
pub fn unjudged(who: &str, writes: &[Attributes], reach: impl Fn(&Attributes) -> Reach) -> Outcome {
    let missed = writes
        .iter()
        .filter(|it| reach(&it.as_dry_run()) < reach(it));
    let mut missed = Vec::from_iter(missed.map(|it| &it.label));
    missed.dedup();
    let mut outcome = Outcome::default();
    if !missed.is_empty() {
        outcome.gap(
            format!("what {who} says of {} is not known", some_of(missed, 3)),
            "its matchConditions exempt a dry run, and not the real request",
        );
    }
    outcome
}
