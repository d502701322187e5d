use super::{Code::*, *};
use crate::{
    findings::{Check, Status::*, Suggestion},
    fixtures::*,
    model::Object,
};

const DRAIN: Origin = Origin::Check(Check::Drain);

fn applied(options: &serde_json::Value, check: Origin, outcome: Outcome) -> Outcome {
    let settings = Settings::new(options.as_object().unwrap()).unwrap();
    apply(&settings, check, outcome, true)
}

/// The worst that it holds.
fn label(outcome: &Outcome) -> &str {
    outcome.findings.first().map_or("", Finding::label)
}

#[test]
fn nothing_makes_an_unjudged_check_pass_in_silence() {
    let found = |code| Outcome::from(Finding::blocker(code, Outlook::Unknown, ""));
    let none = || json!({});
    let lax = json!({"ignore": "check_incomplete"});
    let odd = || Finding::risk(UnrecognizedAnswer, Outlook::Unknown, "").into();
    let gap = || Outcome::incomplete("the Pods may not be read");
    let ignored = |code| (json!({"ignore": code}), found(code));
    let waived = |code| {
        (
            json!({"waive": [{"code": code, "object": "*", "reason": "a"}]}),
            found(code),
        )
    };
    for ((options, outcome), was_served, expected) in [
        ((none(), Outcome::default()), true, (Passed, "")),
        ((none(), Outcome::noting("a stand-in")), true, (Passed, "")),
        ((none(), Outcome::skipped("no CRD")), true, (Skipped, "")),
        ((none(), gap()), true, (Incomplete, "risk")),
        ((lax, gap()), true, (Incomplete, "warning")),
        ((none(), found(PolicyDenied)), true, (Failed, "blocker")),
        (ignored(PolicyDenied), false, (Passed, "warning")),
        (ignored(NodeMissing), true, (Incomplete, "warning")),
        (ignored(ApiTimeout), true, (Incomplete, "risk")),
        (ignored(ApiTimeout), false, (Failed, "blocker")),
        ((none(), odd()), true, (Incomplete, "risk")),
        ((none(), odd()), false, (Failed, "blocker")),
        (ignored(CheckIncomplete), true, (Incomplete, "blocker")),
        (waived(CheckIncomplete), true, (Incomplete, "blocker")),
        (waived(ApiUnreachable), true, (Failed, "blocker")),
    ] {
        let settings = Settings::new(options.as_object().unwrap()).unwrap();
        let outcome = apply(&settings, DRAIN, outcome, was_served);
        assert_eq!(
            (outcome.status(), label(&outcome)),
            expected,
            "{options} {outcome:?}"
        );
        let says_so = outcome.findings.iter().any(|it| it.code == CheckIncomplete);
        assert_eq!(says_so, expected.0 == Incomplete);
    }
}

fn risk(code: Code, message: &str) -> Finding {
    Finding::risk(code, Outlook::Unknown, message)
}

fn gaps(all: &[&str]) -> Outcome {
    all.iter()
        .map(|it| Outcome::unjudged(it, "forbidden"))
        .collect()
}

#[test]
fn a_pasted_waiver_accepts_its_risk_and_no_look_alike() {
    let budget = |name: &str| {
        risk(RolloutAtRisk, "It may hang.").about(Object::within(
            "PodDisruptionBudget",
            "shop",
            name,
        ))
    };
    let file = |path: &str| risk(StaticPodDuplicate, "A copy.").about(Object::global("File", path));
    let gate = |name: &str| {
        risk(FeatureGateRefused, &format!("{name} is gone."))
            .concerning(name)
            .about(Object::global("Node", "a"))
    };
    let target = |minor| {
        risk(
            TargetUnknown,
            &format!("What 1.{minor} refuses is not known."),
        )
    };
    let server = |url: &str| risk(ApiUnreachable, &format!("{url} cannot be reached."));
    let odd = |words: &str| {
        risk(
            EvictionNotTried,
            &format!("It's {words} {{{{ 1 + 1 }}}} \"x\"."),
        )
    };
    let mut worse = budget("db");
    worse.promote("it is proved");
    let rows: [(Origin, Outcome, Outcome); _] = [
        (DRAIN, budget("db").into(), budget("db-2").into()),
        (DRAIN, budget("db").into(), worse.into()),
        (
            DRAIN,
            file("/etc/a b {{c}}.bak").into(),
            file("/etc/b").into(),
        ),
        (DRAIN, gate("Old").into(), gate("OldToo").into()),
        (
            DRAIN,
            gaps(&["/etc/a.yaml~ was not read"]),
            gaps(&["/etc/a.yaml was not read"]),
        ),
        (
            DRAIN,
            gaps(&["/etc/a{{b}} was not read"]),
            gaps(&["the Pods may not be read"]),
        ),
        (DRAIN, target(38).into(), target(39).into()),
        (DRAIN, odd("one").into(), odd("another").into()),
        (
            DRAIN,
            gaps(&["the Pods may not be read", "Node a may not be read"]),
            gaps(&["the Pods may not be read", "Node b may not be read"]),
        ),
        (
            Origin::Server,
            server("https://[fd00::1]:6443").into(),
            server("https://[fd00::2]:6443").into(),
        ),
    ];
    for (check, risky, look_alike) in rows {
        let found = applied(&json!({}), check, risky.clone())
            .findings
            .into_iter()
            .map(Finding::printable);
        let suggested = Vec::from_iter(found.flat_map(|it| Suggestion::all_for(&it)));
        let pasted = String::from_iter(suggested.iter().map(|it| format!("{it}\n")));
        assert!(!pasted.contains("{{") && !pasted.contains('"'), "{pasted}");
        for waive in [json!(pasted), json!(suggested)] {
            let options = json!({"waive": waive});
            let accepted = applied(&options, check, risky.clone());
            assert_eq!(
                (label(&accepted), accepted.waived.len()),
                ("", suggested.len()),
                "{pasted}"
            );
            assert_ne!(
                label(&applied(&options, check, look_alike.clone())),
                "",
                "{pasted}"
            );
        }
    }
}

#[test]
fn only_a_gap_that_a_failed_request_left_is_worth_waiting_for() {
    let failed = || Outcome::from(risk(ApiTimeout, "It took too long."));
    for (outcome, expected) in [
        (failed(), Outlook::Transient),
        (gaps(&["a"]), Outlook::Permanent),
        (
            [failed(), gaps(&["a"])].into_iter().collect(),
            Outlook::Permanent,
        ),
    ] {
        let risks = applied(&json!({}), DRAIN, outcome)
            .findings
            .into_iter()
            .filter(|it| it.risk);
        assert_eq!(Vec::from_iter(risks.map(|it| it.outlook)), [expected]);
    }
}
