//! What `waive`, `ignore` and `strict` make of a check's outcome. No I/O.

use jiff::Timestamp;

use crate::{
    findings::{self, Code, Finding, Gap, Grounds::Accepted, Origin, Outcome, waiver},
    knowledge::nodes,
    report::Observation,
    settings::{IdleWaivers, Settings},
};

/// Also names the check on its findings, and merges repeats. `was_served` is whether any server
/// has answered anything about the cluster: if none has, there is no verdict to be let off for.
pub fn apply(
    settings: &Settings,
    check: Origin,
    mut outcome: Outcome,
    was_served: bool,
) -> Outcome {
    outcome.findings.iter_mut().for_each(|it| it.check = check);
    if !settings.waivers.is_empty() {
        outcome.findings = findings::merge(outcome.findings);
        outcome.waived = waiver::take(&settings.waivers, &mut outcome.findings, Timestamp::now());
    }
    let is_ignored = |finding: &Finding| settings.ignore.contains(&finding.code);
    outcome.demote(Accepted, "its code is in ignore", |finding| {
        is_ignored(finding)
            && finding.code != Code::CheckIncomplete
            && (was_served || !finding.is_unanswered())
    });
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
    let let_off = outcome
        .findings
        .iter()
        .filter(|it| check != Origin::Server && !it.blocks() && it.is_unanswered());
    outcome
        .gaps
        .extend(let_off.map(|finding| Gap::new("a request got no verdict", &finding.message)));
    let is_let_missing = |it: &Finding| it.code == Code::NodeMissing && !it.blocks();
    if outcome.findings.iter().any(is_let_missing) {
        outcome.gaps.insert(nodes::SOME_MISSING.into());
    }
    outcome.extend(outcome.gaps_as_finding(check));
    for finding in &mut outcome.findings {
        finding.check = check;
        if settings.strict && finding.code.is_a_gap() && !is_ignored(finding) {
            finding.promote("of strict");
        }
    }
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
mod tests {
    use super::{Code::*, *};
    use crate::fixtures::*;
    use crate::{findings::Status::*, model::Outlook};

    #[test]
    fn nothing_makes_an_unjudged_check_pass_in_silence() {
        let found = |code| Outcome::from(Finding::blocker(code, Outlook::Unknown, ""));
        let (none, strict) = (|| json!({}), || json!({"strict": true}));
        let lax = strict().with(json!({"ignore": "check_incomplete"}));
        let (noted, skipped) = (Outcome::noting("a stand-in"), Outcome::skipped("no CRD"));
        let odd = Finding::warning(UnrecognizedAnswer, Outlook::Unknown, "");
        let gap = || Outcome::incomplete("the Pods may not be read");
        let ignored = |code| (json!({"ignore": code}), found(code));
        for ((options, outcome), was_served, expected) in [
            ((none(), Outcome::default()), true, (Passed, false)),
            ((strict(), noted), true, (Passed, false)),
            ((strict(), skipped), true, (Skipped, false)),
            ((none(), gap()), true, (Incomplete, false)),
            ((strict(), gap()), true, (Incomplete, true)),
            ((lax, gap()), true, (Incomplete, false)),
            ((none(), found(PolicyDenied)), true, (Failed, true)),
            (ignored(PolicyDenied), false, (Passed, false)),
            (ignored(NodeMissing), true, (Incomplete, false)),
            (ignored(ApiTimeout), true, (Incomplete, false)),
            (ignored(ApiTimeout), false, (Failed, true)),
            ((none(), odd.into()), false, (Failed, true)),
            (ignored(CheckIncomplete), true, (Incomplete, true)),
        ] {
            let settings = Settings::new(options.as_object().unwrap()).unwrap();
            let outcome = apply(
                &settings,
                Origin::Check(crate::findings::Check::Drain),
                outcome,
                was_served,
            );
            assert_eq!(
                (outcome.status(), outcome.blocks()),
                expected,
                "{options} {outcome:?}"
            );
            let says_so = outcome
                .findings
                .iter()
                .any(|it| it.code == Code::CheckIncomplete);
            assert_eq!(says_so, expected.0 == Incomplete);
        }
    }
}
