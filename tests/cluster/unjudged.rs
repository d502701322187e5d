//! What was not judged is never taken for fine.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::{
    drain::Site,
    support::*,
    wire::{Call, Front, first, kubeconfig},
};

/// A site whose drain a budget blocks until it is repaired.
fn used_up() -> Site {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    site.budget("web", "web", [1, 2, 1]);
    site
}

#[test]
fn a_starting_servers_403_is_waited_out_whenever_it_begins() {
    let site = used_up();
    let undisturbed = Front::start(|mut call| call.relay());
    let args = site.args(json!({"retries": 3, "delay": 0}));
    undisturbed
        .module(args.clone())
        .run()
        .blocked_by("pdb_exhausted");
    // From the first request of the run, in the middle of a round, and between two.
    let step = if is_thorough() { 1 } else { 4 };
    for begin in (0..undisturbed.requests().len() / 2).step_by(step) {
        for (length, has_roles_for_readyz) in [(6, false), (6, true), (usize::MAX, false)] {
            let (is_up, is_starting) = (first(begin), first(length));
            let front = Front::start(move |mut call| match is_up() || !is_starting() {
                true => call.relay(),
                false if has_roles_for_readyz && call.is("GET", "/readyz") => call.answer(
                    "500 Starting",
                    "[-]poststarthook/rbac/bootstrap-roles failed",
                ),
                false => call.forbid(),
            });
            let outcome = front.module(args.clone()).run();
            assert_eq!(outcome["ready"], false, "from request {begin}: {outcome}");
        }
    }
}

#[test]
fn a_gateways_page_is_neither_forbidden_nor_absent() {
    let site = Site::new();
    let pages: [fn(Call) -> io::Result<()>; 5] = [
        |mut call| {
            call.answer(
                "403 Forbidden\nContent-Type: text/html",
                "<h1>Forbidden</h1>",
            )
        },
        |mut call| call.answer("403 Forbidden", r#"{"message": "Forbidden"}"#),
        |mut call| {
            call.answer(
                "404 Not Found\nContent-Type: text/html",
                "<h1>Not Found</h1>",
            )
        },
        |mut call| call.answer("404 Not Found", "404 page not found"),
        |mut call| {
            call.refuse(
                404,
                "NotFound",
                "the server could not find the requested resource",
            )
        },
    ];
    for page in pages {
        let on_pods = Front::start(move |mut call| match call.is("GET", "/pods") {
            true => page(call),
            false => call.relay(),
        });
        on_pods
            .module(site.args(json!({})))
            .run()
            .blocked_by("unrecognized_answer");
        let everywhere = Front::start(page);
        for args in [
            json!({"checks": "drain,hazards,plans", "ignore": "unrecognized_answer"}),
            json!({"checks": "hazards"}),
        ] {
            everywhere
                .module(site.args(args))
                .run()
                .blocked_by("unrecognized_answer");
        }
    }
}

#[test]
fn a_forbidden_read_is_unsure_at_once() {
    let site = used_up();
    let (_, kubeconfig) = site.service_account("blind");
    let args =
        json!({"kubeconfig": kubeconfig, "api_servers": "kubeconfig", "checks": "drain,plans"});
    let outcome = site.drain(args.clone());
    outcome
        .status("drain", "incomplete")
        .status("plans", "skipped");
    outcome
        .at_risk_of("check_incomplete")
        .has("check", "drain")
        .mentions("the Pods may not be read");
    let verdict = text(&outcome["summary"][0]);
    assert!(
        verdict.contains("check_incomplete. Incomplete: drain. Skipped: plans."),
        "{verdict}"
    );

    let patient = site.drain(args.with(json!({"retries": null})));
    assert_eq!(patient.failed_saying("To settle it").unsure().rounds(), 1);
}

#[test]
fn ignoring_a_servers_fault_needs_another_that_answers() {
    let down = format!("https://127.0.0.1:{}", closed_port());
    let ignoring = json!({"ignore": "api_unreachable", "retries": 0});
    let ns = Cluster::shared().namespace("ignored");
    let all_down = json!({"kubeconfig": kubeconfig(json!({"server": down}), json!({}))});
    ns.check(all_down.with(&ignoring))
        .status("kubeadm", "incomplete")
        .blocked_by("api_unreachable");
    ns.check(ignoring.with(json!({"api_servers": down})))
        .status("kubeadm", "passed")
        .warned_of("api_unreachable");
}

#[test]
fn ignoring_the_job_excuses_no_read() {
    let ns = Cluster::shared().namespace("ignored");
    for (head, code) in [
        ("429 Wait", "api_throttled"),
        ("504 Timeout", "api_timeout"),
    ] {
        let front = Front::start(move |mut call| match call.is("GET", "/nodes") {
            true => call.answer(head, "Not now"),
            false => call.relay(),
        });
        let args = json!({"namespace": ns.name, "kubeadm_ignore_preflight_errors": "CreateJob"});
        front
            .module(args)
            .run()
            .blocked_by(code)
            .mentions("Not now");
    }
}

#[test]
fn a_second_server_that_is_stale_in_one_namespace_is_waited_for() {
    let (site, later) = (Site::new(), Cluster::shared().namespace("zzz"));
    site.pod("a", "web", json!({}));
    later.apply(pod("b", &site.name, "web"));
    let (path, is_stale) = (format!("/{}/pods/b/eviction", later.name), first(2));
    let second = Front::start(move |mut call| {
        match call.is("POST", &path) && is_stale() {
        true => call.refuse(422, "Invalid", "pods \"b\" is forbidden: ValidatingAdmissionPolicy 'p' denied request: \
            failed to configure policy: failed to find resource referenced by paramKind: 'apps/v1, Kind=Deployment'"),
        false => call.relay(),
    }
    });
    let lead = Front::start(|mut call| call.relay());
    let trusting_both =
        json!({"certificate-authority-data": null, "insecure-skip-tls-verify": true});
    let args = json!({"kubeconfig": kubeconfig(lead.cluster(trusting_both), json!({})), "api_servers": second.url(), "retries": null});
    let outcome = site.drain(args);
    outcome.waited_out("policy_param_kind_stale");
    assert_eq!(outcome["timeline"][0]["server"], second.url());
}

#[test]
fn a_blocker_does_not_end_with_the_pod_that_showed_it() {
    let site = Site::new();
    let hook = Webhook::start(|review| match text(&review["name"]).starts_with("kept") {
        true => Reply::Deny(429, "not now".into()),
        false => Reply::Allow,
    });
    site.enforce(&[hook.validating(&site.name, &["pods/eviction"])]);
    let pods = [
        ("kept-1", "free"),
        ("web-1", "web"),
        ("kept-2", "free"),
        ("web-2", "web"),
    ];
    let pods = pods.map(|(name, app)| site.pod(name, app, json!({})));
    site.budget("web", "web", [2, 3, 2]);
    let running = site
        .module(site.args(site.asking()).with(json!({"retries": null})))
        .spawn();
    let asked_again =
        |name| site.await_requests(&format!("/{}/pods/{name}/eviction", site.name), 3);
    asked_again("kept-1");
    site.delete(&pods[1]);
    asked_again("web-2");
    site.delete(&pods[0]);
    asked_again("kept-2");
    pods[2..].iter().for_each(|pod| site.delete(pod));
    let outcome = running.wait();
    outcome
        .waited_out("pdb_exhausted")
        .waited_out("eviction_denied");
    assert_eq!(items(&outcome["timeline"]).len(), 4, "{outcome}");
}

#[test]
fn readiness_is_asked_after_the_refusal_that_it_confirms() {
    let ns = Cluster::shared().namespace("stopping");
    // One refusal has /readyz read. The server then begins to stop, and a slower one follows.
    let looks = Arc::new(AtomicUsize::new(0));
    let front = Front::start(move |mut call| {
        if call.is("GET", "/readyz") && looks.fetch_add(1, Ordering::SeqCst) >= 2 {
            return call.answer("500 Stopping", "[-]shutdown failed");
        }
        if call.is("POST", "/secrets") {
            eventually("the first refusal's look", || {
                looks.load(Ordering::SeqCst) >= 2
            });
        }
        match call.request.method.as_str() {
            "POST" => call.refuse(
                422,
                "Invalid",
                &format!("invalid at {}", call.request.path()),
            ),
            _ => call.relay(),
        }
    });
    let probes = ["ConfigMap", "Secret"].map(|kind| object("v1", kind, "probe"));
    let outcome = front
        .module(json!({"checks": [], "probes": probes, "namespace": ns.name}))
        .run();
    let findings = outcome.findings("object_invalid");
    findings[0]
        .outlook("permanent")
        .mentions("configmaps")
        .mentions("/readyz is 200");
    findings[1]
        .outlook("transient")
        .mentions("secrets")
        .mentions("/readyz is not 200");
}

#[test]
fn an_answer_without_items_is_an_empty_list_only_by_its_kind() {
    let site = used_up();
    for (kind, is_read) in [("PodDisruptionBudgetList", true), ("Status", false)] {
        let front = Front::start(move |mut call| {
            if !call.request.path().ends_with("/poddisruptionbudgets") {
                return call.relay();
            }
            let body = json!({"kind": kind, "metadata": {"resourceVersion": "1"}});
            call.answer("200 OK\nContent-Type: application/json", &body.to_string())
        });
        let outcome = front.module(site.args(json!({"read_only": true}))).run();
        let is_unread = outcome.to_string().contains("an object that is no list");
        assert_eq!(is_unread, !is_read, "{outcome}");
        assert!(!is_read || outcome.codes("blocker").is_empty(), "{outcome}");
    }
}

/// What a survey says of the cluster.
fn substance(outcome: &Outcome) -> Value {
    let said = |it: &Value| json!([it["code"], it["severity"], it["object"]]);
    let findings: Vec<_> = items(&outcome["findings"]).iter().map(said).collect();
    json!([findings, outcome["checks"], outcome["skipped_checks"]])
}

#[test]
fn a_survey_is_whole_wherever_an_outage_cuts_it() {
    let site = Site::new();
    for name in ["db", "queue"] {
        site.pod(name, name, json!({}));
        site.budget(name, name, [1, 1, 1]);
    }
    site.pod(
        "lone",
        "lone",
        json!({"metadata": {"ownerReferences": null}}),
    );
    let args =
        site.args(json!({"checks": "kubeadm,drain", "namespace": site.name, "retries": 100, "delay": "250ms"}));
    let undisturbed = Front::start(|mut call| call.relay());
    let expected = undisturbed.module(args.clone()).run();
    expected.blocked_by("pdb_unsatisfiable");
    let step = if is_thorough() { 1 } else { 3 };
    let mut runs = (0..undisturbed.requests().len())
        .step_by(step)
        .map(|begin| {
            let (is_up, is_down) = (first(begin), first(4));
            // As a load balancer with nothing behind it.
            let front = Front::start(move |mut call| match is_up() || !is_down() {
                true => call.relay(),
                false => call.answer("502 Bad Gateway", ""),
            });
            (begin, front.module(args.clone()).spawn())
        });
    // A few at a time: all at once fill the shared server's queues, and it throttles every test.
    let batches = std::iter::from_fn(|| {
        Some(Vec::from_iter(runs.by_ref().take(4))).filter(|it| !it.is_empty())
    });
    for (begin, running) in batches.flatten() {
        let outcome = running.wait();
        assert_eq!(
            substance(&outcome),
            substance(&expected),
            "from request {begin}: {outcome}"
        );
    }
}

#[test]
fn a_survey_is_whole_after_its_server_has_restarted() {
    let cluster = Cluster::start();
    let ns = cluster.namespace("restart");
    ns.apply(node("w1"));
    ns.apply(pod("db", "w1", "db"));
    ns.apply(counted_budget("db", "db", [1, 1, 1]));
    let args = json!({"checks": "all", "timeout": "5m"});
    let expected = ns.check(args.clone());

    let is_first = first(1);
    let webhook = Webhook::start(move |_| {
        if is_first() {
            Reply::Hang
        } else {
            Reply::Allow
        }
    });
    let hook = webhook.validating(&ns.name, &["jobs"]);
    ns.enforce(&[hook.with_at("/webhooks/0", json!({"timeoutSeconds": 30}))]);
    let running = ns.module(args).spawn();
    eventually("the Job to be under way", || !webhook.requests().is_empty());
    cluster.kill_server(0);
    cluster.start_server(0);
    let outcome = running.wait();
    assert!(
        outcome["timeline"].to_string().contains("api_unreachable"),
        "{outcome}"
    );
    assert_eq!(substance(&outcome), substance(&expected), "{outcome}");
}

#[test]
fn a_name_that_nothing_can_have_is_no_fault_of_the_server() {
    let long = "a".repeat(70_000);
    let codes = ["gone", "a%zz", "a/b", "a?b#c", "..", "a b,c=é", "a\0", &long].map(|name| {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": "1", "controller": true});
        let site = Site::new();
        site.pod("a", "web", json!({"metadata": {"ownerReferences": [owner]}}));
        let outcome = site.drain(json!({"checks": "drain,rollout"}));
        site.budget("web", "web", [1, 1, 1]);
        site.drain(json!({})).blocked_by("pdb_unsatisfiable");
        (outcome.codes("blocker").join(","), outcome.is_complete())
    });
    assert!(codes.iter().all(|it| *it == codes[0]), "{codes:?}");

    for (namespace, name) in [
        ("default", "gone"),
        ("..", "a"),
        ("a/b", "a%zz"),
        ("default", "a b("),
    ] {
        let ns = Cluster::shared().namespace("named");
        ns.enforce(&[webhook_configuration(
            &ns.name,
            &["jobs"],
            service_reference(namespace, name),
        )]);
        let outcome = ns.check(json!({"read_only": true, "retries": 0}));
        outcome.blocked_by("webhook_service_missing");
    }
}
