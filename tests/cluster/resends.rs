//! What kubectl rides out costs no round.

use crate::{
    drain::Site,
    support::*,
    wire::{Front, first},
};

#[test]
fn a_server_that_ends_its_connections_at_random() {
    let cluster = Cluster::start_with(&["--flag=--goaway-chance=0.02"]);
    cluster.apply(node("first").with(control_plane()));
    // About a thousand requests, of which one in fifty ends its connection.
    let outcome = cluster.check(json!({"checks": "kubeadm,writes", "successes": 15, "retries": 0}));
    assert_eq!(outcome.clean().rounds(), 15);
}

#[test]
fn one_throttled_eviction_among_many() {
    let site = Site::new();
    for index in 0..80 {
        site.apply(pod(&format!("web-{index}"), &site.name, "web").with(json!({"status": null})));
    }
    // Under a policy every Pod is asked.
    site.apply(policy(&site.name, &["pods/eviction"], "true"));
    for head in ["429 Wait\nRetry-After: 1", "429 Wait"] {
        let once = first(1);
        let front =
            Front::start(
                move |mut call| match call.is("POST", "/web-40/eviction") && once() {
                    true => call.answer(head, "Too many requests, please try again later."),
                    false => call.relay(),
                },
            );
        front.module(site.args(json!({}))).run().clean();
        assert_eq!(
            front
                .requests()
                .iter()
                .filter(|it| it.method == "POST")
                .count(),
            81
        );
    }
}

#[test]
fn a_continue_token_that_has_expired() {
    let site = Site::new();
    site.pod("a", "free", json!({}));
    site.pod("z", "held", json!({}));
    site.budget("held", "held", [1, 1, 1]);
    let once = first(1);
    let front = Front::start(move |mut call| {
        if call.is("GET", "/pods") {
            call.request.target = call.request.target.replace("limit=500", "limit=1");
        }
        match call.request.target.contains("continue=") && once() {
            true => call.refuse(410, "Expired", "The provided continue parameter is too old"),
            false => call.relay(),
        }
    });
    front
        .module(site.args(json!({})))
        .run()
        .blocked_by("pdb_unsatisfiable")
        .mentions("/z on");
}

#[test]
fn a_proxy_that_forbids_impersonation_in_its_own_words() {
    let ns = Cluster::shared().namespace("proxied");
    let args = json!({"namespace": ns.name});
    for (head, words) in [
        ("403 Forbidden", "Impersonation requests are disabled"),
        (
            "403 Forbidden\nContent-Type: text/html",
            "<h1>Access denied</h1>",
        ),
        (
            "400 Bad Request",
            r#"{"kind": "Status", "reason": "BadRequest", "message": "header not allowed"}"#,
        ),
    ] {
        let front = Front::start(
            move |mut call| match call.request.header("impersonate-user") {
                Some(_) => call.answer(head, words),
                None => call.relay(),
            },
        );
        let outcome = front.module(args.clone()).run();
        assert!(
            outcome.ready()["skipped_checks"]
                .to_string()
                .contains("sent as the caller"),
            "{outcome}"
        );
    }

    // An admission plugin that we do not know refuses the controller's Pod, and nothing else.
    let front = Front::start(|mut call| {
        match call.request.header("impersonate-user").is_some() && call.is("POST", "/pods") {
            true => call.refuse(
                403,
                "Forbidden",
                "pods \"p\" is forbidden: no security context constraint fits",
            ),
            false => call.relay(),
        }
    });
    front.module(args).run().blocked_by("unrecognized_answer");
}
