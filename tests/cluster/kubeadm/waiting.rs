//! The module's protocol, and the options that say how long to go on.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

/// A namespace whose Jobs are let through (`+`) or fail (`-`) in this order; the last repeats.
fn scripted(script: &'static str) -> (Namespace<'static>, Webhook) {
    let ns = Cluster::shared().namespace("scripted");
    let asked = AtomicUsize::new(0);
    let webhook = Webhook::start(move |_| {
        match script.as_bytes()[asked.fetch_add(1, Ordering::SeqCst).min(script.len() - 1)] {
            b'+' => Reply::Allow,
            _ => Reply::Http(500),
        }
    });
    ns.enforce(&[webhook.validating(&ns.name, &["jobs"])]);
    (ns, webhook)
}

fn denying() -> Namespace<'static> {
    let ns = Cluster::shared().namespace("denying");
    ns.enforce(&bound(policy(&ns.name, &["jobs"], "false")));
    ns
}

#[test]
fn a_healthy_cluster_passes_in_one_round() {
    let cluster = Cluster::shared();
    let outcome = cluster.check(json!({}));
    let server =
        json!({"url": cluster.url(), "version": format!("v{}", cluster.version), "ready": true});
    assert_eq!(outcome.ready().rounds(), 1, "{outcome}");
    assert_eq!(outcome["servers"], json!([server]), "{outcome}");
    assert_eq!(
        outcome["checks"],
        json!([{"name": "kubeadm", "status": "passed"}])
    );
    assert!(
        text(&outcome["msg"]).contains(" Passed: kubeadm. Not asked: "),
        "{outcome}"
    );
    assert!(outcome.elapsed() <= outcome.took.as_secs_f64(), "{outcome}");
    for list in ["findings", "timeline", "skipped_checks", "warnings"] {
        assert!(outcome[list].is_array(), "{list}: {outcome}");
    }
    for reserved in ["attempts", "results", "rc", "skipped"] {
        assert!(
            outcome.result.get(reserved).is_none(),
            "{reserved}: {outcome}"
        );
    }
}

#[test]
fn check_mode_and_templated_values_change_nothing() {
    let (ns, webhook) = scripted("-+");
    let outcome = ns.check(json!({
        "retries": "5", "delay": "0.01", "successes": "2", "timeout": "90", "fail_fast": "yes",
        "checks": "kubeadm", "ignore": ["__omit_place_holder__0123abcd"], "context": null,
        "_ansible_check_mode": true, "_ansible_of_the_future": {"a": 1},
    }));
    assert_eq!(
        outcome.waited_out("webhook_unreachable").rounds(),
        3,
        "{outcome}"
    );
    assert!(webhook.requests().len() >= 3);
}

#[test]
fn bad_input_fails_before_any_request() {
    let ns = Cluster::shared().namespace("bad-input");
    for (args, words) in [
        (json!({"timeuot": 5}), "timeout"),
        (json!({"retries": "many"}), "retries"),
        (json!({"successes": 0}), "successes"),
        (json!({"checks": ["kubadm"]}), "kubeadm"),
        (json!({"ignore": ["policy_denyed"]}), "policy_denied"),
        (json!({"kubeconfig": "absent.conf"}), "absent.conf"),
    ] {
        assert_eq!(ns.check(args).failed_saying(words).rounds(), 0);
    }
    Module::with_args_file("{").run().failed_saying("JSON");
    assert!(ns.requests(&format!("/namespaces/{}/", ns.name)).is_empty());
}

#[test]
fn retries_count_as_ansibles_do() {
    for (retries, is_enough) in [(0, false), (1, false), (2, true)] {
        let (ns, _webhook) = scripted("--+");
        let outcome = ns.check(json!({"retries": retries, "delay": "200ms"}));
        assert_eq!(outcome["ready"], is_enough, "{outcome}");
        assert_eq!(outcome.rounds(), retries + 1, "{outcome}");
        assert!(
            outcome.took.as_millis() >= 200 * u128::from(retries),
            "{outcome}"
        );
    }
}

#[test]
fn successes_must_come_in_a_row() {
    let (ns, _webhook) = scripted("++-+");
    let outcome = ns.check(json!({"successes": 3}));
    assert_eq!(outcome.ready().rounds(), 6, "{outcome}");
}

#[test]
fn a_permanent_denial_is_seen_twice_and_ends_the_run() {
    let ns = denying();
    let outcome = ns.check(json!({"timeout": "2m"}));
    outcome.blocked_by("policy_denied").outlook("permanent");
    outcome.failed_saying("will not help");
    assert!((2..=6).contains(&outcome.rounds()), "{outcome}");
}

#[test]
fn without_fail_fast_a_denial_is_waited_out() {
    let ns = denying();
    let waiting = ns.module(json!({"fail_fast": false})).spawn();
    ns.await_requests(&format!("/namespaces/{}/jobs?", ns.name), 8);
    ns.lift(&bound(policy(&ns.name, &["jobs"], "false")));
    waiting.wait().waited_out("policy_denied");
}

#[test]
fn an_ignored_code_only_warns() {
    let ns = denying();
    for args in [
        json!({"ignore": "webhook_denied,policy_denied"}),
        json!({"kubeadm_ignore_preflight_errors": ["createjob"]}),
        json!({"kubeadm_ignore_preflight_errors": ["all"]}),
    ] {
        let outcome = ns.check(args);
        outcome.warned_of("policy_denied").culprit(&ns.name);
        assert!(
            outcome["warnings"].to_string().contains(&ns.name),
            "{outcome}"
        );
    }
    ns.check(json!({"ignore": ["webhook_denied"]}))
        .blocked_by("policy_denied");
}

#[test]
fn the_deadline_keeps_the_last_real_cause() {
    let ns = Cluster::shared().namespace("deadline");
    let asked = AtomicUsize::new(0);
    let webhook = Webhook::start(move |_| match asked.fetch_add(1, Ordering::SeqCst) {
        0 => Reply::Http(503),
        _ => Reply::Hang,
    });
    ns.enforce(&[webhook.validating(&ns.name, &["jobs"])]);
    let outcome = ns.check(json!({"timeout": "8s"}));
    outcome.failed_saying(&ns.name);
    outcome.lacks("api_timeout").lacks("check_incomplete");
}

#[test]
fn a_server_that_never_answers_ends_at_the_deadline() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let kubeconfig = Cluster::shared().kubeconfig_with(json!({"token": "unused"}));
    let kubeconfig = kubeconfig.with_at(
        "/clusters/0/cluster/server",
        json!(format!("https://{address}")),
    );
    let outcome = Module::new(json!({"kubeconfig": kubeconfig, "timeout": 3})).run();
    outcome.failed_saying(&address);
    // Its limit for connecting would have made that `api_unreachable`.
    outcome.blocked_by("api_timeout");
}

#[test]
fn a_line_separator_in_a_warning_is_spelled_out() {
    let ns = Cluster::shared().namespace("separator");
    let webhook = Webhook::start(|_| Reply::Warn("one\u{2028}two\u{2029}".into()));
    ns.enforce(&[webhook.validating(&ns.name, &["jobs"])]);
    let outcome = ns.check(json!({}));
    assert!(
        items(&outcome.ready()["warnings"]).contains(&json!(r"one\u{2028}two\u{2029}")),
        "{outcome}"
    );
}
