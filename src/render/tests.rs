//! What people and programs get to read, in each format.

use std::{collections::BTreeMap, time::Duration};

use super::{Document, Format, html, screen::Screen, terminal};
use crate::{
    findings::*,
    model::{Object, Outlook},
    report::*,
};

const HOSTILE: &str =
    "<b>x</b> [a](b) *c* _d_ `e` | # &amp; ]]> \"q\" \u{ffff}\u{1b}[2J www.a.b/<i>\n# f";

fn budget(number: usize) -> Finding {
    let object = Object::within(
        "PodDisruptionBudget",
        &format!("team-{}", number % 3),
        &format!("db{number:02}"),
    );
    Finding {
        check: Origin::Check(Check::Drain),
        ..Finding::blocker(
            Code::PdbUnsatisfiable,
            Outlook::Permanent,
            format!("{object} is stuck."),
        )
    }
    .seen("It wants them all.")
    .remedy("Add a replica.")
    .culprit(object, "edit")
}

fn warning(code: Code, name: &str) -> Finding {
    Finding {
        check: Origin::Check(Check::Drain),
        ..Finding::note(code, Outlook::Unknown, format!("Something about {name}."))
    }
    .remedy(format!("Mend the {code}."))
    .about(Object::global("Node", name))
}

fn report(findings: Vec<Finding>, waived: Vec<Waived>) -> Report {
    let outcome = Outcome::from_iter(findings);
    let ending = if outcome.blocks() {
        Ending::Permanent
    } else {
        Ending::Passed
    };
    let server = "https://10.0.0.1:6443".to_owned();
    let last = Observation {
        checks: vec![
            CheckState {
                name: Origin::Check(Check::Drain),
                status: outcome.status(),
            },
            CheckState {
                name: Origin::Check(Check::Plans),
                status: Status::Skipped,
            },
        ],
        servers: vec![ServerState {
            url: server.clone(),
            version: Some("v1.34.3".into()),
            ready: true,
            is_alias: false,
        }],
        skipped: [Skipped {
            check: Origin::Check(Check::Plans),
            reason: "the cluster has no Plan".into(),
        }]
        .into(),
        rollout: Some(
            Rollout::new(
                vec![vec!["a".into()], vec!["b".into(), "c".into()]],
                2,
                1.0,
                90.0,
                [].into(),
            )
            .into(),
        ),
        findings: outcome.findings,
        is_strict: true,
        waived,
        ..Observation::default()
    };
    let progress = Progress {
        cluster: Some(Cluster {
            context: "prod".into(),
            server,
            version: None,
        }),
        target_version: Some("1.35".into()),
        rounds: 1,
        last,
        ..Progress::default()
    };
    Report::new(ending, Duration::from_secs(2), progress)
}

fn waived(finding: Finding, reason: &str) -> Vec<Waived> {
    let waiver = Waiver::new(finding.code, "*".into(), reason.into(), None);
    waiver::take(&[waiver], &mut vec![finding], jiff::Timestamp::MIN)
}

fn terminal(report: &Report) -> String {
    terminal::report(
        report,
        Screen {
            width: Some(80),
            colour: false,
        },
    )
}

/// The terminal's, the log's, the ticket's and CI's.
fn formats(report: &Report) -> [String; 4] {
    let document = |format| Document::of(report).render(format);
    [
        terminal(report),
        report.summary.join("\n"),
        document(Format::Markdown),
        document(Format::Junit),
    ]
}

#[test]
fn the_text_goes_from_the_cluster_to_the_verdict() {
    let mut findings = vec![
        warning(Code::ApiRemoved, "later"),
        budget(1),
        budget(4),
        warning(Code::PodNotReplaced, "loss"),
    ];
    findings.extend((1..=6).map(|it| warning(Code::NodeNotReady, &format!("n{it}"))));
    findings.extend(["r1", "r2"].map(|it| warning(Code::PdbOperatorHeld, it).routine_if(true)));
    let expected = "\
Cluster prod, from v1.34.3 to 1.35
API server https://10.0.0.1:6443

  drain     failed      2 blockers, 8 warnings
  plans     skipped     the cluster has no Plan

blocker pdb_unsatisfiable (will not heal), 2 times
  - PodDisruptionBudget team-1/db01 is stuck.
  - PodDisruptionBudget team-1/db04 is stuck.
    seen: It wants them all.
  fix:  Add a replica.
          kubectl -n team-1 edit poddisruptionbudget db01
          kubectl -n team-1 edit poddisruptionbudget db04

warning pod_not_replaced
  Something about loss.
  fix:  Mend the pod_not_replaced.

warning node_not_ready, 6 times
  - Something about n1.
  - Something about n2.
  - Something about n3.
  - Likewise Node n4, n5, n6.
  fix:  Mend the node_not_ready.

warning api_removed
  Something about later.
  fix:  Mend the api_removed.

routine: 2 pdb_operator_held
waived:  pdb_unsatisfiable: PodDisruptionBudget team-0/db09 is stuck. Reason:
         agreed
batches: [a] [b, c]
rollout: 2 batches, and the largest safe serial is 2.

Not ready after 2s and 1 round: waiting will not help.
";
    assert_eq!(
        terminal(&report(findings, waived(budget(9), "agreed"))),
        expected
    );
}

#[test]
fn an_unsure_report_has_the_doubt_its_cure_and_the_waiver_in_every_format() {
    let findings = vec![
        warning(Code::ApiRemoved, "later"),
        warning(Code::NodeNotReady, "n1").risk_if(true),
    ];
    let report = report(findings, vec![]);
    let read_back: Report = serde_json::from_value(report.to_json()).unwrap();
    assert_eq!(formats(&read_back)[2..], formats(&report)[2..]);
    for format in formats(&report) {
        let format = format.replace("&apos;", "'");
        for words in [
            "Unsure",
            "Something about n1.",
            "Mend the node_not_ready.",
            "- {code: node_not_ready, object: 'Node/n1', severity: warning, reason: 'Say why this is accepted'}",
        ] {
            assert!(format.contains(words), "{words} in {format}");
        }
        assert!(
            !format.contains("Ready") && !format.contains("code: api_removed"),
            "{format}"
        );
    }
    let [text, _, markdown, junit] = formats(&report);
    assert!(
        text.contains("1 risk, 1 warning\n") && text.contains("\nrisk node_not_ready\n"),
        "{text}"
    );
    assert!(markdown.starts_with("# Unsure: prod\n"), "{markdown}");
    assert!(
        junit.contains(r#"<failure message="node_not_ready Node/n1">"#),
        "{junit}"
    );
}

#[test]
fn ansible_gets_one_line_for_all_that_is_routine() {
    let routine = ["a", "b"].map(|it| warning(Code::PdbOperatorHeld, it).routine_if(true));
    let report = report(
        [&routine[..], &[warning(Code::ApiRemoved, "c")]].concat(),
        vec![],
    );
    assert_eq!(report.warnings.len(), 3);
    assert_eq!(
        report.brief_warnings(),
        [
            "api_removed: Something about c.",
            "routine: 2 pdb_operator_held"
        ]
    );
}

#[test]
fn every_format_has_every_blocker_once() {
    let on_three_servers =
        (0..30).flat_map(|it| ["a", "b", "c"].map(|server| budget(it).on(&server)));
    for format in formats(&report(on_three_servers.collect(), vec![])) {
        for finding in (0..30).map(budget) {
            assert_eq!(format.matches(&finding.message).count(), 1, "{format}");
            assert_eq!(
                format.matches(&finding.remedy.commands[0]).count(),
                1,
                "{format}"
            );
        }
    }
}

#[test]
fn faults_that_differ_only_in_their_evidence_stay_two() {
    let findings = ["one", "other"].map(|it| budget(0).seen(format!("Refusal {it}.")));
    let text = terminal(&report(findings.into(), vec![]));
    assert!(
        text.contains("Refusal one.") && text.contains("Refusal other."),
        "{text}"
    );
}

#[test]
fn of_many_blockers_alike_the_terminal_shows_the_evidence_of_one() {
    for (count, shown) in [(4, 4), (5, 1)] {
        let findings = (0..count).map(|it| budget(it).seen(format!("Refusal {it}.")));
        let [text, _, markdown, _] = formats(&report(findings.collect(), vec![]));
        assert_eq!(
            [text, markdown].map(|it| it.matches("Refusal").count()),
            [shown, count]
        );
    }
}

#[test]
fn a_document_says_what_it_is_and_what_it_is_not() {
    let report = report(vec![], waived(budget(0), "the owner agreed"));
    let checked_at = report.checked_at.unwrap().to_string();
    for document in &formats(&report)[2..] {
        let version = env!("CARGO_PKG_VERSION");
        for words in [
            "prod",
            "v1.34.3",
            "1.35",
            &checked_at,
            version,
            "no Plan",
            "not run",
            "host",
            "db00",
            "the owner agreed",
        ] {
            assert!(document.contains(words), "{words} in {document}");
        }
    }
}

#[test]
fn markdown_has_a_section_for_each_team_and_node_with_blockers_first() {
    let cluster = report(
        vec![
            warning(Code::NodeNotReady, "n"),
            budget(2),
            budget(1),
            budget(4),
        ],
        vec![],
    );
    let unreached = serde_json::from_str(r#"{"ready": false, "msg": "no route"}"#).unwrap();
    let nodes = BTreeMap::from([
        (
            "w1".into(),
            report(vec![warning(Code::DiskSpaceLow, "w1")], vec![]),
        ),
        ("w2".into(), unreached),
    ]);
    let document = Document {
        verdict: Verdict::Blocked,
        ready: false,
        cluster: Some(&cluster),
        nodes: &nodes,
    };
    let markdown = document.render(Format::Markdown);
    let headings: Vec<_> = markdown
        .lines()
        .filter_map(|it| it.strip_prefix("### "))
        .collect();
    assert_eq!(
        headings,
        [
            "Namespace team-1",
            "Namespace team-2",
            "Cluster-wide",
            "Node w1"
        ]
    );
    assert!(
        markdown.contains("**Node w2 has no verdict.** no route"),
        "{markdown}"
    );
    assert!(
        document
            .render(Format::Junit)
            .contains(r#"<error message="no route">"#)
    );
}

#[test]
fn a_result_that_is_read_back_gives_the_same_documents() {
    let gap = Gap::finding(
        Origin::Check(Check::Drain),
        &[&"the Pods may not be read".into()],
    );
    let findings = [
        budget(0),
        warning(Code::PdbOperatorHeld, "r").routine_if(true),
    ];
    let mut report = report(
        findings.into_iter().chain(gap).collect(),
        waived(budget(1), "why"),
    );
    report.server_warnings = vec!["it is deprecated".into()];
    let read_back = serde_json::from_value(report.to_json()).unwrap();
    assert_eq!(formats(&read_back)[2..], formats(&report)[2..]);
    for document in &formats(&read_back)[2..] {
        assert_eq!(document.matches("it is deprecated").count(), 1);
    }
}

#[test]
fn a_document_shows_the_object_to_waive_where_the_message_does_not() {
    let unnamed = warning(Code::NodeNotReady, "n1");
    for document in &formats(&report(vec![unnamed, budget(1)], vec![]))[2..] {
        assert_eq!(document.matches("bject:").count(), 1, "{document}");
        assert!(document.contains("bject: Node/n1"), "{document}");
    }
}

#[test]
fn the_clusters_words_stay_words() {
    let finding = Finding::blocker(Code::WebhookDenied, Outlook::Permanent, HOSTILE)
        .seen(HOSTILE)
        .remedy(HOSTILE)
        .command("kubectl get '````'")
        .about(Object::within("Pod", HOSTILE, HOSTILE));
    let [.., markdown, junit] = formats(&report(vec![finding.clone()], waived(finding, HOSTILE)));
    let escaped = r#"&lt;b&gt;x&lt;/b&gt; \[a\](b) \*c\* \_d\_ \`e\` \| `#` &amp;amp; \]\]&gt; "q" \\u{ffff}\\u{1b}\[2J `www.a.b/`&lt;i&gt;"#;
    assert_eq!(markdown.matches(escaped).count(), 10, "{markdown}");
    assert!(!markdown.contains("\n# f"), "{markdown}");
    assert!(
        markdown.contains("`````sh\nkubectl get '````'\n`````\n"),
        "{markdown}"
    );
    for document in [markdown, junit] {
        assert!(
            !["<b>", "]]>", "\u{ffff}", "\u{1b}"]
                .iter()
                .any(|it| document.contains(it)),
            "{document}"
        );
    }
}

#[test]
fn add_ons_are_shown_with_the_age_of_their_tables() {
    let addon = |name: &str, day, table_age_days| Addon {
        name: name.into(),
        version: Some("1.18.2".into()),
        object: Object::within("DaemonSet", "net", name),
        status: Standing::Supported,
        reason: "its makers say so".into(),
        table_source: HOSTILE.into(),
        table_date: jiff::civil::date(2026, 8, day),
        table_age_days,
    };
    let last = Observation {
        checks: vec![CheckState {
            name: Origin::Check(Check::Addons),
            status: Status::Passed,
        }],
        addons: vec![addon("calico", 21, 30), addon("cilium", 1, 50)],
        ..Observation::default()
    };
    let progress = Progress {
        last,
        ..Progress::default()
    };
    let report = Report::new(Ending::Passed, Duration::ZERO, progress);
    let [text, log, markdown, _] = formats(&report);
    for lines in [text, log] {
        assert!(
            lines.contains("calico 1.18.2 (DaemonSet net/calico): supported; its makers say so"),
            "{lines}"
        );
        assert!(
            lines.contains("for cilium, is of 2026-08-01 and 50 days"),
            "{lines}"
        );
    }
    let row = "| calico 1.18.2 | DaemonSet net/calico | supported | its makers say so | 2026-08-21, 30 days old |";
    assert!(markdown.contains(row), "{markdown}");
    assert!(!report.addons()[0].table_source.contains('\u{1b}'));
}

fn by(check: Check, finding: Finding) -> Finding {
    let check = Origin::Check(check);
    Finding { check, ..finding }
}

#[test]
fn what_several_checks_find_is_told_once_unless_their_cures_differ() {
    let reworded = |words: &str| Finding {
        message: words.into(),
        ..by(Check::Plans, budget(1))
    };
    let findings = vec![
        budget(1),
        reworded("The Plan waits for it."),
        by(Check::Rollout, budget(1).recoded(Code::RolloutDeadlock)),
        reworded("It goes too fast.").remedy("Lower the concurrency."),
        warning(Code::NodeNotReady, "n1"),
        by(
            Check::Health,
            warning(Code::NodeNotReady, "n1").risk_if(true),
        ),
    ];
    let copies = [Check::Drain, Check::Plans].map(|it| waived(by(it, budget(2)), "agreed"));
    let report = report(findings, copies.concat());
    assert_eq!(report.blockers.len(), 2, "{:?}", report.blockers);
    for format in formats(&report) {
        for words in [
            "Add a replica.",
            "It goes too fast.",
            "Something about n1.",
            "agreed",
        ] {
            assert_eq!(format.matches(words).count(), 1, "{words} in {format}");
        }
        assert!(format.contains("risk"), "{format}");
    }
}

#[test]
fn what_several_nodes_have_is_told_once() {
    let [disk, gate, own] = ["disk", "gate", "own"].map(|it| warning(Code::DiskSpaceLow, it));
    let of_node = |findings| report(findings, waived(warning(Code::NodeNotReady, "x"), "agreed"));
    let nodes = || {
        [
            ("a".to_owned(), of_node(vec![disk.clone(), gate.clone()])),
            ("b".to_owned(), of_node(vec![disk.clone(), gate.clone()])),
            ("c".to_owned(), of_node(vec![gate.clone(), own.clone()])),
        ]
    };
    let document = Document {
        verdict: Verdict::Ready,
        ready: true,
        cluster: None,
        nodes: &nodes().into(),
    };
    let log = super::log::of_survey(None, &nodes(), None).join("\n");
    let [markdown, junit] = [Format::Markdown, Format::Junit].map(|it| document.render(it));
    for format in [&log, &markdown, &junit] {
        for finding in [&disk, &gate, &own] {
            assert_eq!(format.matches(&finding.message).count(), 1, "{format}");
        }
    }
    for format in [&log, &markdown] {
        assert!(
            format.contains("Nodes a, b, c") && format.contains("Node/x"),
            "{format}"
        );
        assert_eq!(format.matches("agreed").count(), 1, "{format}");
    }
}

#[test]
fn a_gap_is_spelled_out_once() {
    let gap = Gap::new("the Nodes were not read", "HTTP 500").of_nature(Nature::Passing);
    let checks = [Check::Drain, Check::Health].map(Origin::Check);
    let last = Observation {
        checks: (checks.map(|name| CheckState {
            name,
            status: Status::Incomplete,
        }))
        .into(),
        skipped: (checks.map(|check| Skipped {
            check,
            reason: gap.to_string(),
        }))
        .into(),
        findings: Vec::from_iter(checks.iter().flat_map(|it| Gap::finding(*it, &[&gap]))),
        ..Observation::default()
    };
    let progress = Progress {
        last,
        ..Progress::default()
    };
    for format in formats(&Report::new(Ending::Passed, Duration::ZERO, progress)) {
        assert_eq!(format.matches("HTTP 500").count(), 1, "{format}");
    }
}

#[test]
fn every_format_has_the_cost_and_what_was_asked_also_when_read_back() {
    let web = serde_json::json!({"kind": "Deployment", "namespace": "shop", "name": HOSTILE});
    let cost = serde_json::json!({
        "batches": [{"nodes": ["a", "b"], "likely_seconds": 75, "worst_seconds": 600, "will_hang": ["b"], "may_hang": []}],
        "likely_seconds": 75,
        "worst_case": {"seconds": 600, "cause": {"workload": web, "seconds": 590, "grace_seconds": 300}},
        "down": [{"workload": web, "reason": "one_replica", "certain": true, "batch": 1, "times": 2, "until": "replaced", "likely_seconds": 21}],
        "empty_dirs": [{"workload": web, "pods": 1, "volumes": ["scratch"]}],
    });
    let last = Observation {
        checks: vec![CheckState {
            name: Origin::Check(Check::Rollout),
            status: Status::Passed,
        }],
        cost: vec![serde_json::from_value(cost).unwrap()],
        ..Observation::default()
    };
    let asked = Asked {
        options: [("serial".into(), "20%".into())].into(),
        node_versions: [("v1.33.9".into(), vec![HOSTILE.into()])].into(),
    };
    let progress = Progress {
        last,
        asked,
        ..Progress::default()
    };
    let report = Report::new(Ending::Passed, Duration::ZERO, progress);
    let read_back = serde_json::from_value(report.to_json()).unwrap();
    assert_eq!(formats(&read_back)[2..], formats(&report)[2..]);
    for format in formats(&report) {
        let format = Vec::from_iter(format.split_whitespace()).join(" ");
        for words in [
            "likely take 1m 15s",
            "b will hang",
            "At worst they take 10m. Of that, 9m 50s",
            "about 21s, likely twice",
            "scratch",
            "20%",
            "v1.33.9",
        ] {
            assert!(format.contains(words), "{words} in {format}");
        }
        assert!(!format.contains('\u{1b}'), "{format}");
    }
    assert!(!formats(&report)[2..].concat().contains("<b>"));
}

#[test]
fn one_culprit_has_its_remedy_once_and_no_warning_of_what_already_blocks() {
    let hook = |check, finding: Finding, service: &str| {
        let finding = by(check, finding).seen(format!("Service {service} does not exist."));
        finding.about(Object::global("ValidatingWebhookConfiguration", "hooks"))
    };
    let refuses = |check, what: &str| {
        let finding = Finding::blocker(Code::WebhookServiceMissing, Outlook::Permanent, what);
        hook(check, finding.remedy("Reinstall it."), "a")
    };
    let warns = |service: &str| {
        let message = format!("Nothing answers for {service}.");
        let finding = Finding::risk(Code::WebhookNoEndpoints, Outlook::Unknown, message);
        hook(Check::Hazards, finding, service)
    };
    let findings = vec![
        refuses(Check::Kubeadm, "It refuses the Job."),
        refuses(Check::Writes, "It refuses a ConfigMap."),
        warns("a"),
        warns("b"),
    ];
    for format in &formats(&report(findings, vec![]))[..3] {
        let format = Vec::from_iter(format.split_whitespace()).join(" ");
        for (words, count) in [
            ("the Job.", 1),
            ("a ConfigMap.", 1),
            ("Reinstall it.", 1),
            ("also reported as webhook_no_endpoints", 1),
            ("answers for a", 0),
            ("answers for b", 1),
        ] {
            assert_eq!(format.matches(words).count(), count, "{words} in {format}");
        }
    }
}

/// Those of `formats` and the page, from a result that was saved, each as one line.
fn saved_formats(report: &Report) -> Vec<String> {
    let saved: Report = serde_json::from_value(report.to_json()).unwrap();
    let documents = [Format::Markdown, Format::Junit, Format::Html];
    let documents = documents.map(|it| Document::of(&saved).render(it));
    let all = [terminal(report), report.summary.join("\n")]
        .into_iter()
        .chain(documents);
    all.map(|it| Vec::from_iter(it.split_whitespace()).join(" "))
        .collect()
}

#[test]
fn one_culprit_that_refuses_several_requests_alike_is_one_fault() {
    let refuses = |check, hook: &str, request: &str, why: &str| {
        let message = format!("Webhook {hook} refuses {request}: {why}.");
        by(
            check,
            Finding::blocker(Code::WebhookDenied, Outlook::Permanent, message),
        )
        .remedy("Exempt it.")
        .culprit(
            Object::global("ValidatingWebhookConfiguration", "hooks"),
            "edit",
        )
        .seen("HTTP 400")
        .met_by(request)
    };
    let job = refuses(Check::Kubeadm, "a", "the Job", "closed");
    let map = |hook, why| refuses(Check::Writes, hook, "a ConfigMap", why);
    let alike = map("a", "closed").affecting(["a ConfigMap".into(), "the mirror Pod".into()]);
    let one = report(vec![job.clone(), alike], vec![]);
    let sentence = "Webhook a refuses the Job and a ConfigMap: closed.";
    assert_eq!(one.blockers, [format!("webhook_denied: {sentence}")]);
    assert_eq!(digest::tally(&one.findings), "1 blocker");
    for (number, format) in saved_formats(&one).iter().enumerate() {
        // A log has no evidence.
        let seen = usize::from(number != 1);
        for (words, count) in [
            (sentence, 1),
            ("Webhook a", 1),
            ("HTTP 400", seen),
            ("the mirror Pod", seen),
        ] {
            assert_eq!(format.matches(words).count(), count, "{words} in {format}");
        }
    }
    for other in [
        map("b", "closed"),
        map("a", "no owner"),
        map("a", "closed").command("kubectl get pods"),
        map("a", "closed").about(Object::global("ValidatingWebhookConfiguration", "others")),
        map("a", "closed").demoted(Grounds::Accepted, "it is ignored"),
    ] {
        assert_eq!(digest::faults([&job, &other]).len(), 2, "{other:?}");
    }
}

fn on_a_route(steps: &[&str], findings: Vec<Finding>) -> Report {
    let step = |to: &&str| {
        let own = findings.iter().filter(|it| it.step.as_deref() == Some(to));
        Step {
            to: (*to).into(),
            findings: own
                .map(|it| Finding {
                    step: None,
                    ..it.clone()
                })
                .collect(),
            ..Step::default()
        }
    };
    let batch = cost::Batch {
        nodes: vec!["w2".into()],
        will_hang: vec!["w2".into()],
        ..Default::default()
    };
    let last = Observation {
        checks: vec![CheckState {
            name: Origin::Check(Check::Rollout),
            status: Status::Passed,
        }],
        cost: vec![Cost {
            batches: vec![batch],
            likely_seconds: 11,
            ..Cost::default()
        }],
        route: steps.iter().map(step).collect(),
        findings,
        ..Observation::default()
    };
    Report::new(
        Ending::Permanent,
        Duration::ZERO,
        Progress {
            last,
            ..Progress::default()
        },
    )
}

#[test]
fn the_cost_says_how_often_it_is_paid() {
    let skip = Finding::blocker(Code::UpgradeSkipsMinor, Outlook::Permanent, "It skips.");
    let skip = || vec![by(Check::Versions, skip.clone())];
    for (steps, findings, time) in [
        (&[][..], vec![], "11s"),
        (
            &["1.33", "1.34", "v1.35.6+k3s1"],
            skip(),
            "11s for each of the 3 steps",
        ),
        (
            &["1.33", "1.34", "1.40"],
            skip(),
            "11s for each of the 8 steps",
        ),
        (
            &["1.33", "1.34"],
            vec![],
            "11s for the jump, or for each of the 2 steps",
        ),
    ] {
        let report = on_a_route(steps, findings);
        for format in saved_formats(&report) {
            assert!(
                format.contains(&format!("take {time} if none hangs")),
                "{format}"
            );
        }
        let survey = html::survey(&[("prod".into(), report)].into());
        assert!(
            survey.contains(&format!("<td>{time}, but w2 will hang</td>")),
            "{survey}"
        );
    }
}

#[test]
fn the_page_of_an_allowed_jump_opens_with_what_blocks_it() {
    let blocker = Finding {
        step: Some("1.34".into()),
        ..budget(1)
    };
    let page = Document::of(&on_a_route(&["1.33", "1.34"], vec![blocker])).render(Format::Html);
    let (above, route) = page.split_once("<h2>The route</h2>").unwrap();
    assert!(
        above.contains("What to do, in order") && above.contains("Add a replica."),
        "{above}"
    );
    assert!(!route.contains("Add a replica."), "{route}");
    assert_eq!(route.matches(route::NOTHING).count(), 1, "{route}");
}
