//! What `waive`, `ignore` and the role's tolerances make of a check's outcome. No I/O.

use jiff::Timestamp;

use crate::{
    findings::{self, Code, Finding, Gap, Grounds::Accepted, Nature, Origin, Outcome, waiver},
    knowledge::nodes,
    model::Outlook,
    report::Observation,
    settings::{IdleWaivers, Settings, Tolerance},
};

const IGNORED: &str = "its code is in ignore";

/// Also names the check on its findings, and merges repeats. `was_served` is whether any server
/// has answered anything about the cluster: if none has, there is no verdict to be let off for.
pub fn apply(
    settings: &Settings,
    check: Origin,
    mut outcome: Outcome,
    was_served: bool,
) -> Outcome {
    outcome.findings.iter_mut().for_each(|it| it.check = check);
    if settings.asks_no_dry_runs {
        let withheld = outcome.gaps.extract_if(.., Gap::is_withheld);
        outcome.notes.extend(withheld.map(|it| it.to_string()));
    }
    if !settings.waivers.is_empty() {
        outcome.findings = findings::merge(outcome.findings);
        outcome.waived = waiver::take(&settings.waivers, &mut outcome.findings, Timestamp::now());
    }
    let is_ignored = |finding: &Finding| settings.ignore.contains(&finding.code);
    outcome.demote(Accepted, IGNORED, |finding| {
        is_ignored(finding)
            && !(finding.code == Code::CheckIncomplete && finding.blocks())
            && (was_served || !finding.is_unanswered())
    });
    for Tolerance {
        codes,
        grounds,
        reason,
    } in &settings.tolerances
    {
        outcome.demote(*grounds, reason, |it| codes.contains(&it.code));
    }
    for finding in &mut outcome.findings {
        if !was_served && check != Origin::Server && finding.is_unanswered() {
            finding.promote("no request at all got a verdict");
        }
    }
    // Where a request hung, that is why the time ran out.
    if outcome
        .blockers()
        .any(|it| matches!(it.code, Code::ApiTimeout | Code::WebhookSlow))
    {
        outcome
            .findings
            .retain(|finding| finding.code != Code::CheckIncomplete);
    }
    // One server may be let off while the others are asked, but a check has no such stand-in.
    let let_off = (outcome.findings.iter_mut())
        .filter(|it| check != Origin::Server && !it.blocks() && it.is_unanswered());
    for finding in let_off {
        let may_pass = std::mem::take(&mut finding.risk) && finding.outlook != Outlook::Permanent;
        let nature = if may_pass {
            Nature::Passing
        } else {
            Nature::Lasting
        };
        let gap = Gap::new("a request got no verdict", &finding.message);
        outcome.gaps.insert(gap.of_nature(nature));
    }
    let is_let_missing = |it: &Finding| it.code == Code::NodeMissing && !it.blocks();
    if outcome.findings.iter().any(is_let_missing) {
        outcome.gaps.insert(nodes::some_missing());
    }
    let unwaived = Vec::from_iter(outcome.gaps.iter().filter(|gap| {
        let mut alone = Vec::from_iter(Gap::finding(check, &[gap]));
        let waived = waiver::take(&settings.waivers, &mut alone, Timestamp::now());
        outcome.waived.extend(waived);
        !alone.is_empty()
    }));
    let of_gaps = Gap::finding(check, &unwaived);
    let is_accepted = of_gaps.as_ref().is_some_and(is_ignored);
    outcome.extend(of_gaps.map(|it| it.demoted_if(is_accepted, Accepted, IGNORED)));
    Outcome {
        findings: findings::merge(outcome.findings),
        ..outcome
    }
}

/// The warnings about waivers that covered nothing. Where no server gave a verdict, none could.
pub fn idle_waivers(settings: &Settings, seen: &Observation) -> Vec<Finding> {
    let (waived, is_whole) = match &settings.idle_waivers {
        IdleWaivers::Reported(elsewhere) => (
            [&seen.waived[..], elsewhere].concat(),
            !seen.blockers().any(Finding::is_unanswered),
        ),
        IdleWaivers::Unreported => (vec![], false),
    };
    let idle = settings
        .waivers
        .iter()
        .filter_map(|it| it.idle(&waived, &seen.findings, Timestamp::now()));
    // One that has run out may be why this run is blocked.
    let is_worth_saying =
        |it: &Finding| is_whole || (it.code == Code::WaiverExpired && !seen.passed());
    idle.filter(is_worth_saying).collect()
}

#[cfg(test)]
mod tests;
