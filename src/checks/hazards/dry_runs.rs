//! Webhooks and policies that the other checks' dry runs pass by, and the real requests do not.

use crate::{
    findings::Outcome,
    model::{Attributes, Known, Labels, MatchConditions, Reach, Target},
    text::some_of,
};

pub fn may_be_told_apart(conditions: &MatchConditions) -> bool {
    conditions.mention("dryRun")
}

/// `reach` is that of `who`, a webhook or a policy. Beside the upgrade's own `writes`, it may meet
/// the replacement of any Pod, and the Job of any Plan.
pub fn unjudged(
    who: &str,
    mut writes: Vec<Attributes>,
    reach: impl Fn(&Attributes) -> Reach,
) -> Outcome {
    for (api_version, resource, label) in
        [("v1", "pods", "new Pods"), ("batch/v1", "jobs", "new Jobs")]
    {
        let anywhere = Target::new(api_version, resource).within("");
        writes.push(
            Attributes::new("CREATE", anywhere, Labels::new())
                .by(Known::default())
                .called(label),
        );
    }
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
