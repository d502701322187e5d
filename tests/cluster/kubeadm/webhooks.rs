//! Admission webhooks that deny, fail or dawdle.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{one_round, outlasts_fail_fast};
use crate::support::*;

const VALIDATING: &str = "ValidatingWebhookConfiguration";

fn answering(stem: &str, reply: Reply, settings: Value) -> (Namespace<'static>, Webhook) {
    let ns = Cluster::shared().namespace(stem);
    let webhook = Webhook::start(move |_| reply.clone());
    ns.enforce(&[webhook
        .validating(&ns.name, &["jobs"])
        .with_at("/webhooks/0", settings)]);
    (ns, webhook)
}

#[test]
fn a_denial_is_a_denial_whatever_its_status_or_words() {
    for (status, words) in [
        (400, "rule 7"),
        (400, ""),
        (401, "Unauthorized"),
        (
            403,
            "jobs.batch is forbidden: User \"kubernetes-admin\" cannot create resource \"jobs\"",
        ),
        (409, "jobs.batch \"upgrade-health-check\" already exists"),
        (429, "Too many requests, please try again later."),
        (
            500,
            "Internal error occurred: failed calling webhook \"x\": connection refused",
        ),
        (503, "the server is currently unable to handle the request"),
        (
            504,
            "Timeout: request did not complete within the allotted timeout",
        ),
    ] {
        let (ns, _webhook) = answering("denies", Reply::Deny(status, words.into()), json!({}));
        let outcome = ns.check(one_round());
        let finding = outcome.blocked_by("webhook_denied").outlook("permanent");
        finding
            .culprit(&ns.name)
            .culprit_kind(VALIDATING)
            .mentions(words);
    }
}

#[test]
fn a_webhook_that_gives_no_review_is_unreachable() {
    for reply in [
        Reply::Http(404),
        Reply::Http(500),
        Reply::Http(503),
        Reply::Close,
    ] {
        let (ns, _webhook) = answering("broken", reply, json!({}));
        ns.check(one_round())
            .blocked_by("webhook_unreachable")
            .outlook("unknown")
            .culprit(&ns.name);
    }
}

#[test]
fn a_dead_mutating_webhook_blocks_unless_it_fails_open() {
    let ns = Cluster::shared().namespace("dead");
    let kind = "MutatingWebhookConfiguration";
    let dead = webhook_configuration(&ns.name, &["pods"], dead_url()).with(json!({"kind": kind}));
    ns.enforce(std::slice::from_ref(&dead));
    let outcome = outlasts_fail_fast(|args| ns.check(args));
    outcome
        .blocked_by("webhook_unreachable")
        .culprit(&ns.name)
        .culprit_kind(kind);

    ns.enforce(&[dead.with_at("/webhooks/0", json!({"failurePolicy": "Ignore"}))]);
    ns.check(json!({})).ready().lacks("webhook_unreachable");
}

#[test]
fn the_service_tells_gone_from_starting() {
    let ns = Cluster::shared().namespace("service");
    ns.enforce(&[webhook_configuration(
        &ns.name,
        &["jobs"],
        service_reference(&ns.name, "hook"),
    )]);
    let outcome = ns.check(json!({}));
    outcome
        .blocked_by("webhook_service_missing")
        .outlook("permanent")
        .culprit(&ns.name)
        .mentions("hook");

    ns.apply(service("hook"));
    eventually("the Service to be seen", || {
        ns.dry_run(&ns.confine(job("a")))
            .message()
            .contains("refused")
    });
    ns.check(one_round())
        .blocked_by("webhook_unreachable")
        .outlook("unknown");

    let starting =
        ns.apply(pod("hook", &ns.name, "hook").with(json!({"status": readiness(false)})));
    ns.apply(endpoint_slice("hook", &[starting]));
    ns.check(one_round())
        .blocked_by("webhook_unreachable")
        .outlook("transient")
        .culprit(&ns.name);
}

#[test]
fn a_wrong_or_unreadable_ca_is_untrusted() {
    let stranger = Webhook::start(|_| Reply::Allow);
    for bundle in [&stranger.client_config["caBundle"], &json!("AAAA")] {
        let (ns, _webhook) = answering(
            "ca",
            Reply::Allow,
            json!({"clientConfig": {"caBundle": bundle}}),
        );
        ns.check(one_round())
            .blocked_by("webhook_untrusted")
            .outlook("unknown")
            .culprit(&ns.name);
    }
}

#[test]
fn a_hang_blocks_if_it_fails_closed_and_else_warns() {
    let (ns, _webhook) = answering("hangs", Reply::Hang, json!({"timeoutSeconds": 1}));
    ns.check(one_round())
        .blocked_by("webhook_slow")
        .outlook("unknown")
        .culprit(&ns.name);

    let settings = json!({"timeoutSeconds": 1, "failurePolicy": "Ignore"});
    let (ns, _webhook) = answering("dawdles", Reply::Hang, settings);
    ns.check(json!({}))
        .warned_of("webhook_slow")
        .culprit(&ns.name);
}

#[test]
fn a_hang_that_outlasts_kubeadm_blocks_even_if_it_fails_open() {
    let settings = json!({"timeoutSeconds": 12, "failurePolicy": "Ignore"});
    let (ns, _webhook) = answering("outlasts", Reply::Hang, settings);
    ns.check(one_round())
        .blocked_by("webhook_slow")
        .culprit(&ns.name);
}

#[test]
fn of_two_webhooks_the_hanging_one_is_named() {
    let (ns, _hanging) = answering("suspect", Reply::Hang, json!({"timeoutSeconds": 11}));
    let healthy = Webhook::start(|_| Reply::Allow);
    ns.enforce(&[healthy.validating(&unique("bystander"), &["jobs"])]);
    ns.check(one_round())
        .blocked_by("webhook_slow")
        .culprit(&ns.name);
}

#[test]
fn a_webhook_that_comes_up_is_waited_for() {
    let ns = Cluster::shared().namespace("late");
    let is_up = Arc::new(AtomicBool::new(false));
    let switch = is_up.clone();
    let webhook = Webhook::behind_service(&ns, "hook", move |_| {
        if is_up.load(Ordering::SeqCst) {
            Reply::Warn("back again".into())
        } else {
            Reply::Close
        }
    });
    ns.enforce(&[webhook.validating(&ns.name, &["jobs"])]);
    let waiting = ns.module(json!({})).spawn();
    eventually("some rounds", || webhook.requests().len() >= 5);
    assert!(!waiting.is_finished());

    switch.store(true, Ordering::SeqCst);
    let outcome = waiting.wait();
    assert!(
        outcome.waited_out("webhook_unreachable")["warnings"]
            .to_string()
            .contains("back again")
    );
    assert!(
        webhook
            .requests()
            .iter()
            .all(|request| request["dryRun"] == true)
    );
}
