//! The verdict `unsure`: what fails on it, what settles it, and what is waited for.

use std::{fs, process::Command};

use crate::support::*;

/// The exit status and the text.
fn command(cluster: &Cluster, flags: &[&str]) -> (i32, String) {
    let mut command = Command::new(PRODUCT);
    command.arg("check").args(flags).env_clear();
    let output = command
        .env("KUBECONFIG", &cluster.kubeconfig)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn an_unsure_run_fails_until_the_waivers_that_it_prints_are_pasted() {
    let ns = Cluster::shared().namespace("unsure");
    let cluster = ns.cluster;
    cluster.apply(node(&ns.name));
    ns.apply(pod("scratch", &ns.name, "scratch"));
    let stranger = cluster.kubeconfig_for("stranger");
    let waivers = cluster.folder.join(format!("{}.yml", ns.name));
    let (stranger, waivers) = (stranger.to_str().unwrap(), waivers.to_str().unwrap());
    for (question, code) in [
        (&["--checks=rollout"][..], "pod_not_replaced"),
        (&["--checks=kubeadm", "--read-only"], "check_incomplete"),
        (
            &["--checks=drain", "--kubeconfig", stranger],
            "check_incomplete",
        ),
    ] {
        let ask = |more: &[&str]| {
            command(
                cluster,
                &[question, &["--nodes", &ns.name, "-n", &ns.name], more].concat(),
            )
        };
        let (status, said) = ask(&[]);
        let verdict = said.lines().last().unwrap();
        assert!(
            status == 1 && said.contains(&format!("risk {code}")),
            "{said}"
        );
        assert!(
            verdict.starts_with("Unsure after") && verdict.contains(" 1 round,"),
            "{said}"
        );

        let (status, lax) = ask(&["--strict=false"]);
        assert!(
            status == 0 && lax.contains("\nUnsure") && !lax.contains("Ready"),
            "{lax}"
        );

        let pasted = said.lines().filter(|it| it.starts_with("- {"));
        fs::write(waivers, Vec::from_iter(pasted).join("\n")).unwrap();
        let (status, accepted) = ask(&["--waive", waivers]);
        assert!(status == 0 && accepted.contains("\nReady"), "{accepted}");
        assert!(!accepted.contains("waiver_unused"), "{accepted}");

        let (status, ignored) = ask(&["--ignore=pod_not_replaced,check_incomplete"]);
        assert!(status == 0 && ignored.contains("\nReady"), "{ignored}");
    }
}

#[test]
fn a_narrow_answer_says_what_was_not_asked() {
    let ns = Cluster::shared().namespace("narrow");
    let outcome = ns.check(json!({}));
    let msg = text(&outcome.ready()["msg"]);
    assert!(
        msg.contains("Not asked: writes, hazards, drain") && msg.contains("set checks to all"),
        "{msg}"
    );
    assert_eq!(items(&outcome["not_asked"]["checks"]).len(), 10);
    for format in ["text", "markdown", "junit", "html"] {
        let (_, said) = command(ns.cluster, &["-n", &ns.name, "--output", format]);
        assert!(
            said.contains("own files (host)") && said.contains("add --checks all"),
            "{said}"
        );
    }
}

#[test]
fn a_risk_that_heals_is_waited_for_and_one_that_does_not_is_not() {
    let cluster = Cluster::start_with(&["--audit"]);
    let down_since = |time: &str| {
        let condition = json!({"type": "Ready", "status": "False", "lastTransitionTime": time});
        cluster.apply(node("worker").with_at("/status/conditions", json!([condition])));
    };
    let health = |args: Value| cluster.module(json!({"checks": "health"}).with(args));
    cluster.apply(node("other"));

    down_since("2020-01-01T00:00:00Z");
    let lasting = health(json!({"fail_fast": false})).run();
    lasting.at_risk_of("node_not_ready");
    assert_eq!((lasting.rounds(), &lasting["failed"]), (1, &json!(true)));
    health(json!({"nodes": "other"}))
        .run()
        .warned_of("node_not_ready");

    down_since(&jiff::Timestamp::now().to_string());
    assert_eq!(health(json!({"strict": false})).run().unsure().rounds(), 1);
    assert_eq!(
        health(json!({"retries": 1, "delay": 0}))
            .run()
            .unsure()
            .rounds(),
        2
    );

    let waiting = health(json!({})).spawn();
    cluster.await_requests("apiservices?", 2);
    cluster.apply(node("worker"));
    waiting.wait().waited_out("node_not_ready");
}
