//! Finding the API servers in the `kubernetes` Service, whose endpoints may not be on loopback.

use std::net::TcpListener;

use super::one_round;
use crate::support::*;

const ADDRESSES: [&str; 3] = ["10.99.0.1", "10.99.0.2", "10.99.0.3"];
const OWN_SLICE: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";

fn urls(outcome: &Outcome) -> Vec<&str> {
    items(&outcome["servers"])
        .iter()
        .map(|server| text(&server["url"]))
        .collect()
}

fn await_listed(cluster: &Cluster, count: usize) {
    eventually("the servers to list themselves", || {
        items(&cluster.request("GET", OWN_SLICE, None).body["endpoints"]).len() == count
    });
}

#[test]
fn servers_are_discovered_asked_and_remembered() {
    in_own_network(&ADDRESSES, || {
        let cluster = Cluster::start_with(&["--addresses", ADDRESSES[0], ADDRESSES[1]]);
        await_listed(&cluster, 2);
        each_is_asked(&cluster);
        a_silent_one_only_warns(&cluster);
        one_that_leaves_the_list_is_remembered(&cluster);
    });
}

fn each_is_asked(cluster: &Cluster) {
    assert_eq!(urls(cluster.check(json!({})).ready()), cluster.servers);
    // A discovered server has one second to connect, which a busy machine can miss.
    eventually("both to be reached, with TLS verified", || {
        cluster.check(json!({}))["findings"] == json!([])
    });
    assert_eq!(
        urls(&cluster.check(json!({"api_servers": "kubeconfig"}))),
        [cluster.url()]
    );

    let ns = cluster.namespace("each");
    ns.enforce(&bound(policy("never", &["jobs"], "false")));
    let outcome = ns.check(one_round());
    outcome.blocked_by("policy_denied");
    assert!(
        items(&outcome["servers"])
            .iter()
            .all(|server| server["ready"] == false),
        "{outcome}"
    );
}

fn a_silent_one_only_warns(cluster: &Cluster) {
    let listener = TcpListener::bind((ADDRESSES[2], 0)).unwrap();
    let address = listener.local_addr().unwrap();
    let slice = cluster.apply(endpoint_slice("kubernetes", &[]).with(json!({
        "metadata": {"name": "silent"},
        "ports": [{"name": "https", "port": address.port()}],
        "endpoints": [{"addresses": [address.ip()]}],
    })));
    let url = format!("https://{address}");
    let outcome = cluster.check(json!({"successes": 40}));
    outcome.at_risk_of("api_unreachable");
    assert!(
        outcome
            .findings("api_unreachable")
            .iter()
            .any(|it| it["server"] == url),
        "{outcome}"
    );
    // Waiting for it in every round would have taken a connection for each.
    listener.set_nonblocking(true).unwrap();
    assert!(listener.incoming().map_while(Result::ok).count() < 40);
    cluster.delete(&slice);
}

fn one_that_leaves_the_list_is_remembered(cluster: &Cluster) {
    let first = cluster.apply(
        node("first")
            .with(control_plane())
            .with(json!({"status": readiness(false)})),
    );
    let asked_second = || {
        std::fs::read_to_string(&cluster.audit_logs[1])
            .unwrap()
            .matches("/jobs?")
            .count()
    };
    let before = asked_second();
    let waiting = cluster.module(json!({"timeout": "3m"})).spawn();
    eventually("the second server to be asked", || asked_second() > before);

    cluster.stop_server(1);
    await_listed(cluster, 1);
    cluster.patch_status(&first, readiness(true));
    let outcome = waiting.wait();
    outcome
        .at_risk_of("api_unreachable")
        .has("server", cluster.servers[1].as_str());
    assert_eq!(urls(&outcome), cluster.servers);
    assert_eq!(urls(cluster.check(json!({})).clean()), [cluster.url()]);
}
