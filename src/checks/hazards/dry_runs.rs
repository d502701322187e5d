//! Webhooks and policies that the other checks' dry runs pass by, and the real requests do not.

use crate::{
    findings::Outcome,
    model::{Attributes, FailurePolicy, Known, Labels, MatchConditions, Namespaces, Scope, Target},
    text::some_of,
};

pub fn may_be_told_apart(conditions: &MatchConditions) -> bool {
    conditions.mention("dryRun")
}

/// `who` is a webhook or a policy. Beside the upgrade's own `writes`, it may meet the replacement of
/// any Pod and the Job of any Plan, whatever its selectors are.
pub fn unjudged(
    who: &str,
    scope: &Scope,
    conditions: &MatchConditions,
    writes: &[Attributes],
    namespaces: &Namespaces,
) -> Outcome {
    let anywhere = [("v1", "pods", "new Pods"), ("batch/v1", "jobs", "new Jobs")].map(
        |(api_version, resource, label)| {
            let target = Target::new(api_version, resource).within("");
            Attributes::new("CREATE", target, Labels::new())
                .by(Known::default())
                .called(label)
        },
    );
    let own = writes.iter().filter(|it| scope.covers(it, namespaces));
    let met = own.chain(anywhere.iter().filter(|it| scope.has_rule_for(it)));
    let reach = |it: &Attributes| conditions.reach(it, FailurePolicy::Fail);
    let missed = met.filter(|it| reach(&it.as_dry_run()) < reach(it));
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
