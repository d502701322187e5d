//! The API servers themselves: starting, stopping, throttling, distrusting, and several at once.

use std::net::TcpListener;
use std::process::Stdio;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::one_round;
use crate::support::*;

fn server_states(outcome: &Outcome) -> Vec<bool> {
    items(&outcome["servers"])
        .iter()
        .map(|server| server["ready"] == true)
        .collect()
}

#[test]
fn credentials_that_are_unknown_or_too_weak() {
    let ns = Cluster::shared().namespace("credentials");
    let stranger = ns.kubeconfig_with(json!({"token": "not-a-token"}));
    ns.check(json!({"kubeconfig": stranger}))
        .blocked_by("unauthenticated")
        .outlook("permanent");

    let (user, powerless) = ns.service_account("powerless");
    ns.check(json!({"kubeconfig": powerless}))
        .blocked_by("rbac_denied")
        .outlook("permanent")
        .mentions(&user);
}

#[test]
fn another_clusters_authority_is_not_trusted() {
    let cluster = Cluster::shared();
    let other = rcgen::generate_simple_self_signed(["other".to_owned()])
        .unwrap()
        .cert
        .pem();
    let authority = json!({"certificate-authority": null, "certificate-authority-data": BASE64_STANDARD.encode(other)});
    let kubeconfig = cluster
        .kubeconfig_with(json!({"token": "unsent"}))
        .with_at("/clusters/0/cluster", authority);
    let outcome = cluster.check(one_round().with(json!({"kubeconfig": kubeconfig})));
    outcome
        .blocked_by("tls_untrusted")
        .outlook("unknown")
        .has("server", cluster.url());
}

#[test]
fn a_listed_server_that_is_down_blocks() {
    let down = format!("https://127.0.0.1:{}", closed_port());
    let outcome = Cluster::shared().check(one_round().with(json!({"api_servers": [down]})));
    outcome
        .blocked_by("api_unreachable")
        .outlook("unknown")
        .has("server", down);
    assert_eq!(server_states(&outcome), [true, false], "{outcome}");
}

#[test]
fn a_listed_server_that_is_silent_is_the_only_one_blamed() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", silent.local_addr().unwrap());
    let outcome = Cluster::shared().check(json!({"api_servers": [url], "timeout": "4s"}));
    let findings = items(&outcome.failed_saying(&url)["findings"]);
    assert!(findings.iter().all(|it| it["server"] == url), "{outcome}");
}

#[test]
fn priority_and_fairness_throttles() {
    let ns = Cluster::shared().namespace("throttled");
    let kubeconfig = ns.kubeconfig_for(&ns.name);
    ns.bind(&ns.name, "cluster-admin");
    let flow_control = |kind| object("flowcontrol.apiserver.k8s.io/v1", kind, &ns.name);
    ns.apply(flow_control("PriorityLevelConfiguration").with(
        "spec: {type: Limited, limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}",
    ));
    ns.apply(flow_control("FlowSchema").with(json!({"spec": {
        "matchingPrecedence": 2,
        "priorityLevelConfiguration": {"name": ns.name},
        "rules": [{
            "subjects": [{"kind": "User", "user": {"name": ns.name}}],
            "resourceRules": [{"verbs": ["create"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
        }],
    }})));
    eventually("the level to exist", || {
        !ns.reload(&flow_control("FlowSchema"))["status"]["conditions"].is_null()
    });

    // A level with no seats still runs one request at a time; a hanging one takes that place.
    let webhook = Webhook::start(|_| Reply::Hang);
    let patient = json!({"timeoutSeconds": 30});
    ns.enforce(&[webhook
        .validating(&ns.name, &["configmaps"])
        .with_at("/webhooks/0", patient)]);
    let mut kubectl = ns.kubectl();
    kubectl
        .env("KUBECONFIG", &kubeconfig)
        .args(["create", "configmap", "a", "-n", &ns.name]);
    let mut occupant = kubectl.stderr(Stdio::null()).spawn().unwrap();
    eventually("the seat to be taken", || !webhook.requests().is_empty());

    let outcome = ns.check(one_round().with(json!({"kubeconfig": kubeconfig})));
    occupant.kill().unwrap();
    occupant.wait().unwrap();
    outcome.blocked_by("api_throttled").outlook("transient");
}

#[test]
fn a_server_that_is_shutting_down_is_not_ready_though_it_admits() {
    let cluster = Cluster::start_with(&["--flag=--shutdown-delay-duration=12s"]);
    thread::scope(|scope| {
        scope.spawn(|| cluster.stop_server(0));
        eventually("the shutdown", || {
            cluster.request("GET", "/readyz", None).status == 500
        });
        cluster.dry_run(&job("admitted")).ok();
        cluster
            .check(one_round())
            .blocked_by("api_not_ready")
            .outlook("transient")
            .mentions("shutdown");
    });
    cluster
        .check(one_round())
        .blocked_by("api_unreachable")
        .outlook("unknown");
}

#[test]
fn without_etcd_a_server_whose_readyz_is_closed_times_out() {
    let cluster = Cluster::start();
    let kubeconfig = cluster.kubeconfig_for("operator");
    cluster.delete(&object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        "system:public-info-viewer",
    ));
    cluster.delete(&object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        "system:discovery",
    ));
    cluster.grant(
        "operator",
        json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}]),
    );
    cluster.stop_etcd();
    let outcome = cluster.check(one_round().with(json!({"kubeconfig": kubeconfig})));
    outcome.blocked_by("api_timeout").outlook("unknown");
}

#[test]
fn restarts_neither_fail_a_gate_early_nor_pass_a_blocked_one() {
    let cluster = Cluster::start();
    cluster.apply(pod("held", "worker", "web"));
    cluster.apply(counted_budget("web", "web", [1, 2, 1]));
    let held = cluster
        .module(json!({"checks": "drain", "delay": "100ms", "timeout": "1h"}))
        .spawn();
    for _ in 0..if is_thorough() { 20 } else { 2 } {
        cluster.kill_server(0);
        let waiting = cluster
            .module(json!({"delay": "50ms", "timeout": "3m"}))
            .spawn();
        cluster.start_server(0);
        let outcome = waiting.wait();
        assert!(outcome.clean().rounds() > 1, "{outcome}");
    }
    assert!(!held.is_finished(), "{}", held.wait());
    cluster.apply(counted_budget("web", "web", [1, 2, 2]));
    held.wait().waited_out("pdb_exhausted");
}

#[test]
#[ignore = "long: it runs with THOROUGH=1"]
fn of_two_servers_the_stale_one_is_waited_for() {
    let cluster = Cluster::start_with(&["--servers=2"]);
    let admits = |server| cluster.dry_run_on(server, &job("a")).is_ok();
    let both = json!({"api_servers": [cluster.servers[1]]});
    // The first server misses the window by being down, but its start may open one of its own.
    let attempt = |_| {
        cluster.kill_server(0);
        cluster.call(json!({"command": "open-window", "at_least": 20}));
        cluster.start_server(0);
        let first_alone = cluster.check(json!({"api_servers": "kubeconfig", "timeout": "4s"}));
        let waiting = cluster.module(both.clone()).spawn();
        let stale = cluster.check(one_round().with(&both));
        if first_alone["ready"] == true && !admits(1) {
            return Some((waiting, stale));
        }
        waiting.wait().ready();
        None
    };
    let (waiting, stale) = (0..15)
        .find_map(attempt)
        .expect("both servers were stale each time");
    stale
        .blocked_by("policy_param_kind_stale")
        .has("server", cluster.servers[1].as_str());
    assert_eq!(server_states(&stale), [true, false], "{stale}");

    let outcome = waiting.wait();
    assert!(admits(0) && admits(1), "{outcome}");
    assert_eq!(
        server_states(outcome.waited_out("policy_param_kind_stale")),
        [true, true]
    );
}

#[test]
fn servers_of_two_versions_give_a_warning() {
    let minor = Cluster::shared().minor();
    let other = &format!("1.{}", if minor == 30 { 31 } else { minor - 1 });
    let cluster = Cluster::start_with(&["--another-version", other]);
    let outcome = cluster.check(json!({"api_servers": [cluster.servers[1]]}));
    outcome
        .warned_of("version_skew")
        .mentions(other)
        .mentions(&cluster.version);
}
