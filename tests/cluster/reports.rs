//! Waivers, and what a saved result says of itself.

use std::{fs, process::Command};

use crate::support::*;

/// A node of its own, with a budget of each name that never lets its Pod go.
fn stuck<'a>(names: &[&str]) -> (Namespace<'a>, Value) {
    let ns = Cluster::shared().namespace("stuck");
    ns.cluster.apply(node(&ns.name));
    for name in names {
        ns.apply(pod(name, &ns.name, name));
        ns.apply(counted_budget(name, name, [1, 1, 1]));
    }
    let args = json!({"checks": "drain", "nodes": ns.name, "retries": 0});
    (ns, args)
}

fn waiver(ns: &Namespace, name: &str) -> Value {
    json!({"code": "pdb_unsatisfiable", "object": format!("PodDisruptionBudget/{}/{name}", ns.name), "reason": "agreed"})
}

#[test]
fn a_waiver_accepts_one_budget_until_it_runs_out() {
    let (ns, args) = stuck(&["db", "queue"]);
    let waiving = |waivers: Value| ns.check(args.clone().with(json!({"waive": waivers})));
    // With a second round, which asks only about what blocked.
    let one = ns.check(
        args.clone()
            .with(json!({"waive": waiver(&ns, "db"), "retries": 1, "delay": 0})),
    );
    one.blocked_by("pdb_unsatisfiable").culprit("queue");
    assert_eq!(
        one.findings("pdb_unsatisfiable").len() + one.findings("waiver_unused").len(),
        1
    );
    let [waived] = items(&one["waived"]) else {
        panic!("{one}")
    };
    assert_eq!(
        [
            &waived["object"]["name"],
            &waived["reason"],
            &waived["check"]
        ],
        ["db", "agreed", "drain"]
    );

    let all = waiving(json!([
        waiver(&ns, "*").with(json!({"until": "2999-01-01"})),
        waiver(&ns, "gone")
    ]));
    all.status("drain", "passed")
        .warned_of("waiver_unused")
        .mentions("/gone");
    assert!(
        text(&all["msg"]).contains("with 2 findings waived"),
        "{all}"
    );

    let ended = waiving(json!([
        waiver(&ns, "*").with(json!({"until": "2020-01-01"}))
    ]));
    ended.blocked_by("pdb_unsatisfiable");
    ended
        .finding("warning", "waiver_expired")
        .mentions("2020-01-01");
    assert_eq!(ended["waived"], json!([]));
    // Ansible prints the warnings first, and then the keys in their order.
    assert!(
        text(&ended["warnings"][0]).starts_with("Not ready, because of 2 pdb_unsatisfiable"),
        "{ended}"
    );
    assert_eq!(items(&ended["blockers"]).len(), 2);
    assert_eq!(
        ended.result.as_object().unwrap().keys().min().unwrap(),
        "blockers"
    );
}

#[test]
fn read_only_blocks_where_a_stored_webhook_is_seen_to_be_down() {
    for (resource, policy, blocks) in [
        ("jobs", "Fail", true),
        ("pods", "Fail", true),
        ("pods", "Ignore", false),
        ("secrets", "Fail", false),
    ] {
        let ns = Cluster::shared().namespace("unsent");
        let hook =
            webhook_configuration(&ns.name, &[resource], service_reference(&ns.name, "gone"));
        ns.enforce(&[hook.with_at("/webhooks/0", json!({"failurePolicy": policy}))]);
        let [tried, stored] =
            [false, true].map(|it| ns.check(json!({"read_only": it, "retries": 0})));
        assert_eq!(tried["ready"], !blocks, "{tried}");
        assert_eq!(stored.codes("blocker"), tried.codes("blocker"), "{stored}");
    }
}

#[test]
fn a_webhook_that_refuses_two_checks_requests_is_one_blocker() {
    let ns = Cluster::shared().namespace("twice");
    let gone = service_reference(&ns.name, "gone");
    ns.enforce(&[webhook_configuration(
        &ns.name,
        &["jobs", "configmaps"],
        gone,
    )]);
    let outcome = ns.check(json!({"probes": [object("v1", "ConfigMap", "mine")], "retries": 0}));
    assert_eq!(outcome.findings("webhook_service_missing").len(), 2);
    let [line] = items(&outcome["blockers"]) else {
        panic!("{outcome}")
    };
    assert!(
        text(line).contains("Job") && text(line).contains("ConfigMap mine"),
        "{line}"
    );
}

#[test]
fn what_was_asked_shows_a_word_that_the_cluster_has_too() {
    let cluster = Cluster::shared();
    let ns = cluster.namespace("asked");
    cluster.apply(object("v1", "Namespace", "monitoring"));
    cluster.apply(node(&ns.name).with(labelled(json!({"dedicated": ""}))));
    for (option, word, shown) in [
        ("namespace", "monitoring", "monitoring"),
        ("namespace", "swordfish", "[redacted]"),
        ("node_selector", "dedicated", "dedicated"),
        ("node_selector", "swordfish", "[redacted]"),
    ] {
        let args = json!({"checks": "drain", "nodes": ns.name, "retries": 0, option: word});
        assert_eq!(cluster.check(args)["was_asked"]["options"][option], shown);
    }
}

#[test]
fn a_result_says_which_cluster_and_day_it_is_from() {
    let cluster = Cluster::shared();
    let kubeconfig = cluster.kubeconfig_with(
        json!({"client-certificate": cluster.admin_certificate, "client-key": cluster.admin_key}),
    );
    let before = jiff::Timestamp::now().as_second();
    let outcome = cluster.check(
        json!({"kubeconfig": kubeconfig, "checks": "hazards", "target_version": "v1.35.1+k3s1"}),
    );
    let expected = json!({"context": "test", "server": cluster.url(), "version": format!("v{}", cluster.version)});
    assert_eq!(outcome["cluster"], expected);
    assert_eq!(outcome["target_version"], "v1.35.1+k3s1");
    assert_eq!(outcome["module_version"], env!("CARGO_PKG_VERSION"));
    let at: jiff::Timestamp = text(&outcome["checked_at"]).parse().unwrap();
    assert!((before..=jiff::Timestamp::now().as_second()).contains(&at.as_second()));
}

/// What a common reader of each format finds in the file that is its first argument.
const READERS: [(&str, &str); 2] = [
    (
        "markdown",
        "from markdown_it import MarkdownIt
for block in MarkdownIt('gfm-like', {'linkify': False}).parse(open(sys.argv[1]).read()):
    assert block.type != 'html_block'
    parts = block.children or []
    assert not {'html_inline', 'link_open', 'image', 'em_open', 's_open'} & {it.type for it in parts}
    assert not any(mark in it.content.lower() for mark in ('@', '://', 'www.') for it in parts if it.type == 'text')
    print(''.join(it.content for it in parts))",
    ),
    (
        "junit",
        "from junitparser import JUnitXml
suites = JUnitXml.fromfile(sys.argv[1])
assert (suites.failures, suites.errors) == (1, 0)
for case in next(iter(suites)):
    print(case.name, *(f'{it.message} {it.text}' for it in case.result))",
    ),
];

#[test]
fn common_readers_find_the_clusters_words_as_they_were() {
    const WORDS: &str = "<img src=x> [a](https://b.example) ![c](d) *e* _f_ ~~g~~ `h` | &amp; ]]> \\ # (me@b.example) `@c` www. WWW.b.example";
    let (ns, _) = stuck(&["db"]);
    let hook = Webhook::start(|_| Reply::Deny(403, WORDS.into()));
    ns.enforce(&[hook.validating(&ns.name, &["jobs"])]);
    let waivers = ns.folder.join(format!("{}.yml", ns.name));
    let given = json!([waiver(&ns, "db").with(json!({"reason": format!("so: {WORDS}")}))]);
    fs::write(&waivers, format!("\u{feff}{given}\r\n")).unwrap();
    for (format, reader) in READERS {
        let mut check = Command::new(PRODUCT);
        check.args([
            "check",
            "--checks=kubeadm,drain",
            "--retries=0",
            "-n",
            &ns.name,
            "--nodes",
            &ns.name,
            "-o",
            format,
        ]);
        let output = check
            .arg("--waive")
            .arg(&waivers)
            .env_clear()
            .env("KUBECONFIG", &ns.kubeconfig)
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(1), &b""[..])
        );
        let file = waivers.with_extension(format);
        fs::write(&file, output.stdout).unwrap();
        let read = python()
            .args(["-c", &format!("import sys\n{reader}")])
            .arg(file)
            .output()
            .unwrap();
        let found = String::from_utf8_lossy(&read.stdout);
        assert!(read.status.success(), "{read:?}");
        for label in ["denied the request: ", "so: "] {
            assert!(
                found.contains(&format!("{label}{WORDS}")),
                "{label} in {found}"
            );
        }
    }
}
