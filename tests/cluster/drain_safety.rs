//! No eviction reaches a webhook that might act on it, and budgets are judged all the same.

use std::collections::BTreeSet;

use crate::{drain::Site, support::*};

const EVICTIONS: &[&str] = &["pods/eviction"];

fn evictions_sent(site: &Site) -> usize {
    site.logged(&format!("/namespaces/{}/pods/", site.name))
        .len()
}

#[test]
fn a_webhook_that_may_match_is_never_called() {
    let barred = "authorizer.path('/').check('get').errored()";
    let undecided = json!([{"name": "barred", "expression": barred}]);
    let unlabelled = json!({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]});
    for (resource, kind, with) in [
        ("pods/eviction", "Validating", json!({})),
        ("pods/*", "Mutating", json!({"failurePolicy": "Ignore"})),
        (
            "*/eviction",
            "Validating",
            json!({"sideEffects": "NoneOnDryRun"}),
        ),
        (
            "pods/eviction",
            "Validating",
            json!({"matchConditions": undecided}),
        ),
        // The Pod has that label, but the selector sees the Eviction's.
        (
            "pods/eviction",
            "Validating",
            json!({"objectSelector": unlabelled}),
        ),
    ] {
        let site = Site::new();
        site.pod("a", "web", json!({}));
        site.pod("b", "db", json!({}));
        let hook = Webhook::start(|_| Reply::Allow);
        site.enforce(&[hook
            .validating(&site.name, &[resource])
            .with(json!({"kind": format!("{kind}WebhookConfiguration")}))
            .with_at("/webhooks/0", with)]);
        let outcome = site.drain(json!({}));
        outcome
            .at_risk_of("eviction_not_tried")
            .culprit(&site.name)
            .mentions("/a on")
            .mentions("/b on");
        assert_eq!(items(&outcome["findings"]).len(), 1, "{outcome}");

        site.budget("db", "db", [1, 1, 1]);
        site.drain(json!({}))
            .blocked_by("pdb_unsatisfiable")
            .culprit("db");
        assert_eq!(evictions_sent(&site), 0, "{resource}");
    }
}

#[test]
fn a_webhook_that_cannot_match_stops_no_eviction() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    let hook = Webhook::start(|_| Reply::Allow);
    let named =
        |name: &str, resources| hook.validating(&format!("{}-{name}", site.name), resources);
    site.enforce(&[
        // Unscoped, it would also get the Nodes of other tests.
        named("pods", &["*"]).with_at("/webhooks/0/rules/0", "scope: Namespaced"),
        named("labelled", EVICTIONS).with_at(
            "/webhooks/0",
            json!({"objectSelector": {"matchLabels": {"app": "web"}}}),
        ),
    ]);
    let elsewhere = Cluster::shared().namespace("elsewhere");
    elsewhere.enforce(&[named("elsewhere", EVICTIONS)]);
    site.drain(json!({})).clean();
    assert_eq!(evictions_sent(&site), 1);
    assert!(hook.requests().iter().all(|it| it["dryRun"] == false));
}

#[test]
fn each_webhook_of_a_configuration_needs_its_own_word() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    let hook = Webhook::start(|_| Reply::Allow);
    let mut configuration = hook.validating(&site.name, EVICTIONS);
    let names = ["one.example.com", "two.example.com"];
    let template = configuration["webhooks"][0].take();
    configuration["webhooks"] =
        json!(names.map(|name| template.clone().with(json!({"name": name}))));
    site.enforce(&[configuration]);
    for (vouched_for, warnings, calls) in [(0, 2, 0), (1, 1, 0), (2, 0, 2)] {
        let outcome = site.drain(json!({"ask_eviction_webhooks": names[..vouched_for]}));
        assert_eq!(outcome["ready"], warnings == 0, "{outcome}");
        assert_eq!(
            (
                outcome.findings("eviction_not_tried").len(),
                hook.requests().len()
            ),
            (warnings, calls),
            "{outcome}"
        );
    }
}

#[test]
fn what_cannot_be_read_may_match() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    site.budget("web", "web", [1, 1, 1]);
    let elsewhere = Cluster::shared().namespace("elsewhere");
    elsewhere.enforce(&[webhook_configuration(
        &elsewhere.name,
        EVICTIONS,
        dead_url(),
    )]);
    let (user, kubeconfig) = site.service_account("limited");
    let grant = |resources: &[&str]| {
        site.grant(
            &user,
            json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]),
        );
    };
    let drain = || site.drain(json!({"kubeconfig": kubeconfig}));

    grant(&[
        "nodes",
        "pods",
        "pods/eviction",
        "poddisruptionbudgets",
        "validatingwebhookconfigurations",
    ]);
    let outcome = drain();
    outcome.blocked_by("pdb_unsatisfiable");
    outcome
        .finding("warning", "eviction_not_tried")
        .mentions("could not be read");

    grant(&["mutatingwebhookconfigurations"]);
    let outcome = drain();
    let warnings = outcome.findings("eviction_not_tried");
    assert!(
        warnings
            .iter()
            .any(|it| it["object"]["name"] == elsewhere.name),
        "{outcome}"
    );
    assert_eq!(evictions_sent(&site), 0);
}

/// Every state of a Pod under every state of its budgets, each pair with an `app` of its own.
fn every_case(site: &Site) -> Vec<Value> {
    let always = json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}});
    let stale = json!({"status": {"observedGeneration": 0}});
    let budgets = [
        vec![],
        vec![([1, 2, 2], json!({}))],
        vec![([2, 2, 2], json!({}))],
        vec![([2, 3, 1], json!({}))],
        vec![([0, 1, 0], json!({}))],
        vec![([2, 3, 1], always.clone())],
        vec![([1, 2, 2], stale.clone())],
        vec![([2, 3, 1], stale.with(&always))],
        vec![([1, 2, 2], json!({})), ([1, 2, 2], always)],
        vec![([2, 2, 2], json!({"spec": {"selector": null}}))],
    ];
    let states = [
        json!({}),
        json!({"status": readiness(false)}),
        json!({"status": {"conditions": null}}),
        json!({"status": readiness(false).with(json!({"phase": "Pending"}))}),
        json!({"status": readiness(false).with(json!({"phase": "Failed"}))}),
    ];
    let mut pods = Vec::new();
    for (row, budgets) in budgets.iter().enumerate() {
        let app = format!("app-{row}");
        for (counts, with) in budgets {
            site.apply(counted_budget(&unique(&app), &app, *counts).with(with));
        }
        for state in &states {
            // Two of each, which differ in what no rule looks at.
            for twin in ["a", "b"] {
                let state = state.clone().with(labelled(json!({"twin": twin})));
                pods.push(site.pod(&unique("pod"), &app, state));
            }
        }
        let leaving = site.pod(&unique("pod"), &app, json!({}));
        let path = format!("{}?gracePeriodSeconds=3600", site.path(&leaving));
        pods.push(site.request("DELETE", &path, None).ok());
    }
    pods
}

/// Each Pod that a blocker names, and whether that blocker is an overlap.
fn held(outcome: &Outcome, pods: &[Value]) -> BTreeSet<(String, bool)> {
    let mut held = BTreeSet::new();
    for finding in items(&outcome["findings"])
        .iter()
        .filter(|it| it["severity"] == "blocker")
    {
        let names = pods.iter().map(|pod| text(&pod["metadata"]["name"]));
        let named =
            names.filter(|name| text(&finding["evidence"]).contains(&format!("/{name} on")));
        held.extend(named.map(|name| (name.to_owned(), finding["code"] == "pdb_overlap")));
    }
    held
}

#[test]
fn the_verdicts_are_those_of_a_real_dry_run_of_every_pod() {
    let site = Site::new();
    let pods = every_case(&site);
    let refused = pods.iter().filter_map(|pod| {
        let name = text(&pod["metadata"]["name"]);
        let path = format!("{}/eviction?dryRun=All", site.path(pod));
        let answer = site.request("POST", &path, Some(&object("policy/v1", "Eviction", name)));
        (!answer.is_ok()).then(|| (name.to_owned(), answer.status == 500))
    });
    let real: BTreeSet<_> = refused.collect();
    assert!((20..80).contains(&real.len()), "{real:?}");

    let tried = site.drain(json!({}));
    assert_eq!(held(&tried, &pods), real, "{tried}");

    let sent = evictions_sent(&site);
    assert!(sent < pods.len() / 3, "{sent} evictions");
    site.enforce(&[webhook_configuration(&site.name, EVICTIONS, dead_url())]);
    let stored = site.drain(json!({}));
    assert_eq!(held(&stored, &pods), real, "{stored}");
    assert_eq!(stored.codes("blocker"), tried.codes("blocker"));
    assert_eq!(evictions_sent(&site), sent);
}

#[test]
fn a_webhook_that_is_not_called_can_be_seen_to_be_down() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    let hook = webhook_configuration(&site.name, EVICTIONS, service_reference(&site.name, "hook"));
    site.enforce(std::slice::from_ref(&hook));
    site.drain(json!({})).blocked_by("webhook_service_missing");

    site.apply(service("hook"));
    let backend = |ready| {
        let pod =
            site.apply(pod("hook", "elsewhere", "hook").with(json!({"status": readiness(ready)})));
        site.apply(endpoint_slice("hook", &[pod]));
    };
    backend(true);
    site.drain(json!({})).at_risk_of("eviction_not_tried");
    backend(false);
    site.drain(json!({})).blocked_by("webhook_unreachable");
    site.apply(hook.with_at("/webhooks/0", json!({"failurePolicy": "Ignore"})));
    site.drain(json!({})).at_risk_of("eviction_not_tried");
    assert_eq!(evictions_sent(&site), 0);
}

#[test]
fn a_policy_on_an_eviction_that_is_not_tried_leaves_a_gap() {
    let site = Site::new();
    site.pod("a", "web", json!({}));
    let hook = Webhook::start(|_| Reply::Allow);
    site.enforce(&[hook.validating(&site.name, EVICTIONS)]);
    site.drain(json!({})).status("drain", "passed");
    site.enforce(&bound(policy(&site.name, EVICTIONS, "false")));
    site.drain(json!({}))
        .status("drain", "incomplete")
        .at_risk_of("check_incomplete")
        .mentions(&site.name);
}

#[test]
fn a_denial_that_is_ignored_hides_no_budget() {
    let site = Site::new();
    site.pod("a", "db", json!({}));
    site.budget("db", "db", [1, 1, 1]);
    site.enforce(&bound(policy(&site.name, EVICTIONS, "false")));
    site.drain(json!({"ignore": "eviction_denied,policy_denied"}))
        .blocked_by("pdb_unsatisfiable");
}
