//! Answers recorded from real API servers, and answers that try to mislead.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, from_value, json};

use super::{
    cause::{Cause, PolicyFault, Refused},
    diagnosis, policy,
};
use crate::{
    findings::{Code, Code::*, Finding},
    model::{Fact, Failure, Refusal, Target, User, Verb, Write},
};

/// Each recorded refusal takes the first row whose text is in its name.
const EXPECTED: &[(&str, Code)] = &[
    ("configmap-param-recreated", PolicyParamCacheStuck),
    ("vap-stale", PolicyParamKindStale),
    ("two-servers", PolicyParamKindStale),
    (":stale", PolicyParamKindStale),
    ("vap-crd-", PolicyParamKindMissing),
    ("map-crd-missing", PolicyParamKindMissing),
    ("vap-version-not-served", PolicyParamKindMissing),
    ("vap-unresolved", PolicyParamKindMissing),
    ("vap-not-synced", PolicyParamNotSynced),
    ("vap-param-missing", PolicyParamMissing),
    ("vap-cel-syntax-error-at-create", ObjectInvalid),
    ("vap-cel-", PolicyError),
    ("map-runtime-error", PolicyError),
    ("vap-deny", PolicyDenied),
    ("vap-imitates", PolicyDenied),
    ("422:deny", PolicyDenied),
    ("400:deny", WebhookDenied),
    ("webhook-deny", WebhookDenied),
    ("webhook-bare", WebhookDenied),
    ("webhook-imitate", WebhookDenied),
    ("-ca/", WebhookUntrusted),
    ("webhook-service-missing", WebhookServiceMissing),
    // By its text alone. That a webhook is behind it, follow-up reads show on a real server.
    ("-query-timeout", ApiTimeout),
    ("webhook-hang30x2", ApiTimeout),
    ("webhook-hang", WebhookSlow),
    ("inflight", WebhookSlow),
    ("webhook-", WebhookUnreachable),
    ("apf-429", ApiThrottled),
    ("job-readyz", ApiNotReady),
    (":fail", ApiNotReady),
    ("/503:", ApiNotReady),
    ("etcd-stopped/readyz", ApiNotReady),
    ("etcd-stopped", ApiTimeout),
    ("rbac", RbacDenied),
    ("anonymous", RbacDenied),
    ("bad-token", Unauthenticated),
    ("psa-", PodSecurityDenied),
    ("quota-status-unknown", QuotaNotReady),
    ("quota-", QuotaDenied),
    ("limitrange", LimitRangeDenied),
    ("serviceaccount-missing", ServiceAccountMissing),
    ("namespace-", NamespaceUnavailable),
    ("evict-two-pdbs", PdbOverlap),
    ("evict-", PdbExhausted),
    // Follow-up reads, which are facts and not refusals of a write.
    ("discovery-", UnrecognizedAnswer),
    ("not-synced/list-params", UnrecognizedAnswer),
];

/// What the follow-up reads find in the cluster of a recording.
fn facts(name: &str, words: &str) -> policy::Facts {
    let validations = if name.contains("imitates") {
        json!([{"message": words}])
    } else {
        json!([])
    };
    let spec = json!({
        "paramKind": {"apiVersion": "conv.example.com/v2", "kind": "Limit"},
        "validations": validations,
    });
    let served = !["crd-", "not-served", "unresolved"]
        .iter()
        .any(|mark| name.contains(mark));
    policy::Facts {
        policy: Some(Fact::Found(
            from_value(json!({"metadata": {}, "spec": spec})).unwrap(),
        )),
        kind: Some(if served {
            Fact::Found(Default::default())
        } else {
            Fact::Absent
        }),
        params: Some((
            String::new(),
            if name.contains("param-missing") {
                Fact::Absent
            } else {
                Fact::Found(())
            },
        )),
    }
}

fn write() -> Write {
    Write::new(
        "it",
        Verb::Create,
        Target::new("v1", "pods").named("p"),
        json!({}),
    )
}

fn finding(name: &str, write: &Write, refused: &Refused) -> Finding {
    let mut all = diagnosis::Facts::default();
    if let Cause::Policy(refusal) = &refused.cause {
        all.policy = facts(name, &refusal.words);
    }
    diagnosis::finding(write, "", refused, &all)
}

fn code(name: &str, refused: &Refused) -> Code {
    let finding = finding(name, &write(), refused);
    assert!(!finding.remedy.advice.is_empty(), "{name}");
    finding.code
}

fn refused(status: u16, body: &Value) -> Refused {
    let body = body
        .as_str()
        .map_or_else(|| body.to_string(), str::to_owned);
    Failure::Refused(Refusal::new(status, body.as_bytes())).into()
}

fn saying(status: u16, message: &str) -> Refused {
    refused(
        status,
        &json!({"kind": "Status", "apiVersion": "v1", "message": message}),
    )
}

fn cause(status: u16, message: &str) -> Cause {
    saying(status, message).cause
}

#[test]
fn every_recorded_refusal_gets_its_code() {
    let mut used = BTreeSet::new();
    for line in include_str!("../../../tests/data/api-answers.jsonl").lines() {
        let answer: Value = serde_json::from_str(line).unwrap();
        let (name, status) = (
            answer["name"].as_str().unwrap(),
            from_value(answer["status"].clone()).unwrap(),
        );
        if status >= 300 {
            let (mark, expected) = EXPECTED
                .iter()
                .find(|(mark, _)| name.contains(mark))
                .expect(name);
            assert_eq!(
                code(name, &refused(status, &answer["body"])),
                *expected,
                "{name}"
            );
            used.insert(mark);
        }
    }
    assert_eq!(used.len(), EXPECTED.len());
}

#[test]
fn a_page_that_is_not_a_status_names_no_culprit() {
    let page = refused(
        403,
        &json!("admission webhook \"h\" denied the request: no"),
    );
    assert_eq!(code("", &page), UnrecognizedAnswer);
}

#[test]
fn a_webhook_that_takes_no_dry_run_is_not_a_denial() {
    assert_eq!(
        cause(400, "admission webhook \"h\" does not support dry run"),
        Cause::DryRunUnsupported { hook: "h".into() }
    );
}

#[test]
fn only_a_status_is_forbidden() {
    let status = json!({"kind": "Status", "reason": "Forbidden", "message": "no"});
    assert!(refused(403, &status).failure.is_forbidden());
    for other in [
        json!("<h1>Forbidden</h1>"),
        json!({"reason": "Forbidden", "message": "no"}),
    ] {
        assert!(!refused(403, &other).failure.is_forbidden(), "{other}");
    }
}

#[test]
fn any_name_stays_a_name() {
    for name in ["web", "two words", "--all-namespaces", "a needs b"] {
        for end in [
            "needs 1 healthy pods and has 1 currently",
            "is still being processed by the server.",
        ] {
            let cause = json!({"reason": "DisruptionBudget", "message": format!("The disruption budget {name} {end}")});
            let message = "Cannot evict pod as it would violate the pod's disruption budget.";
            let status =
                json!({"kind": "Status", "message": message, "details": {"causes": [cause]}});
            assert_eq!(
                refused(429, &status).cause,
                Cause::Budget { name: name.into() }
            );
        }
    }
    let message = r#"roles.rbac.authorization.k8s.io "a\" is forbidden: b\\" is forbidden: exceeded quota: q, "#;
    assert_eq!(code("", &saying(403, message)), QuotaDenied);
}

#[test]
fn refusals_have_one_subject_if_they_differ_only_in_the_object() {
    let subject = |name: &str, message: &str| {
        let mut write = write();
        write.target.name = Some(name.into());
        finding("", &write, &saying(403, message)).subject
    };
    let denial = |name, words| {
        subject(
            name,
            &format!("admission webhook \"h\" denied the request: {words}"),
        )
    };
    assert_eq!(denial("a", "a has no owner"), denial("b", "b has no owner"));
    assert_ne!(denial("a", "a has no owner"), denial("b", "b is too large"));
    let rule = "is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no";
    assert_eq!(
        subject("x", &format!("pods \"x\" {rule}")),
        subject("y", &format!("jobs.batch \"y\" {rule}"))
    );
}

#[test]
fn a_right_that_the_real_sender_lacks_is_not_the_callers_to_bring() {
    let write = Write {
        user: Some(User::service_account("plans", "upgrader")),
        ..write()
    };
    let finding = finding(
        "",
        &write,
        &saying(403, "pods is forbidden: User \"u\" cannot create resource"),
    );
    assert_eq!(
        finding.object.unwrap().to_string(),
        "ServiceAccount plans/upgrader"
    );
    assert!(!finding.remedy.to_string().contains("kubeconfig"));
}

/// Pieces of every message that the classifier knows, in any order.
fn imitations() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "failed to configure policy: failed to find resource referenced by paramKind: 'a/v1, Kind=B'",
        "failed to configure binding: no params found for policy binding",
        "failed to configure binding: paramKind kind `x` not yet synced to use for admission",
        "Internal error occurred: failed calling webhook \"x\": ",
        "jobs.batch \"j\" is forbidden: ",
        "\" is forbidden: ",
        "ValidatingAdmissionPolicy 'q' denied request: ",
        "' with binding 'c' ",
        "expression 'x' resulted in error: y",
        "User \"u\" cannot impersonate ",
        "does not support dry run",
        "Cannot evict pod as it would violate",
        "not yet ready to handle request",
        "é\n\"'",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 1..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_words_or_status_make_a_webhooks_denial_an_outage(words in imitations(), status in 400..600u16) {
        let cause = cause(status, &format!("admission webhook \"h\" denied the request: {words}"));
        prop_assert_eq!(cause, Cause::WebhookDenied { hook: "h".into(), words });
    }

    #[test]
    fn no_words_or_status_make_a_policys_denial_an_outage(words in imitations(), status in 400..600u16) {
        let message = format!("jobs.batch \"j\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: {words}");
        let Cause::Policy(refusal) = cause(status, &message) else { panic!("{message}") };
        prop_assert!(!matches!(refusal.fault, PolicyFault::KindUnresolved(_)));
        let finding = policy::finding(&refusal, "", &facts("imitates", words.trim()));
        prop_assert_eq!((finding.code, finding.object.unwrap().name), (PolicyDenied, "p".into()));
    }

    #[test]
    fn any_answer_has_a_cause(words in imitations(), cut in 0..200usize, status in 200..600u16) {
        let message: String = words.chars().take(cut).collect();
        let refused = refused(status, &json!({"message": message}));
        prop_assert_eq!(refused.failure.status(), Some(status));
    }
}
