//! Proxies, chosen for each server by Go's rules.

use super::*;
use crate::wire::{Protocol, Proxy};

/// The shared server at `0.0.0.0`, which leads to this host and yet is not loopback to Go.
fn remote() -> (String, Value) {
    let url = Cluster::shared().url().replace("127.0.0.1", "0.0.0.0");
    let entry = cluster(json!({"server": url, "tls-server-name": "kubernetes"}));
    (url.replace("https://", ""), entry)
}

/// Asserts that kubectl and the module both work, and both ask the proxy for exactly `targets`.
#[track_caller]
fn both_ask(proxy: &Proxy, trial: &Trial, targets: &[&str]) {
    let kubectl = trial.kubectl();
    assert!(
        kubectl.status.success(),
        "{:?}: {kubectl:?}",
        trial.variables
    );
    assert_eq!(proxy.take_targets(), targets, "kubectl");
    trial.module().ready();
    assert_eq!(proxy.take_targets(), targets, "the module");
}

#[test]
fn proxy_url_knows_no_exceptions() {
    let port = Cluster::shared().url().rsplit(':').next().unwrap();
    for protocol in [Protocol::Http, Protocol::Https, Protocol::Socks5] {
        let proxy = Proxy::start(protocol);
        let authority = fs::read_to_string(&Cluster::shared().ca_certificate).unwrap();
        for host in ["127.0.0.1", "localhost"] {
            let target = format!("{host}:{port}");
            let changes = json!({"server": format!("https://{target}"), "proxy-url": proxy.url, "certificate-authority": "cas"});
            let trial = Trial::with_cluster(cluster(changes)).env("NO_PROXY", "*");
            trial.write("cas", format!("{authority}{}", proxy.authority));
            both_ask(&proxy, &trial, &[&target]);
        }
    }
}

#[test]
fn an_ipv6_server_is_asked_for_by_its_address() {
    for protocol in [Protocol::Http, Protocol::Socks5] {
        let proxy = Proxy::start(protocol);
        let target = format!("[::1]:{}", closed_port());
        let changes = json!({"server": format!("https://{target}"), "proxy-url": proxy.url});
        both_ask(
            &proxy,
            &Trial::with_cluster(remote().1.with(changes)),
            &[&target],
        );
    }
}

#[test]
fn the_environment_is_read_as_go_reads_it() {
    let (proxy, (target, entry)) = (Proxy::start(Protocol::Http), remote());
    let (url, bare) = (proxy.url.as_str(), proxy.url.trim_start_matches("http://"));
    for (variables, is_used) in [
        ([("HTTPS_PROXY", url), ("NO_PROXY", "example.com, ,")], true),
        ([("HTTPS_PROXY", ""), ("https_proxy", bare)], true),
        ([("HTTPS_PROXY", url), ("NO_PROXY", "0.0.0.0:1")], true),
        ([("HTTPS_PROXY", url), ("NO_PROXY", &target)], false),
        ([("HTTPS_PROXY", url), ("no_proxy", "a,0.0.0.0/8,")], false),
        ([("HTTP_PROXY", url), ("ALL_PROXY", url)], false),
        ([("HTTPS_PROXY", ""), ("https_proxy", "")], false),
        ([("HTTPS_PROXY", "{{ proxy }}"), ("NO_PROXY", "*")], false),
    ] {
        let trial = Trial::with_cluster(entry.clone());
        let trial = variables
            .iter()
            .fold(trial, |trial, (name, value)| trial.env(name, value));
        both_ask(&proxy, &trial, is_used.then_some(&*target).as_slice());
    }
}

#[test]
fn the_choice_is_made_for_each_server() {
    let (proxy, (target, entry)) = (Proxy::start(Protocol::Http), remote());
    let (loopback, other) = (Cluster::shared().url(), format!("https://{target}"));
    for (own, listed) in [(loopback, &*other), (&other, loopback)] {
        let trial = Trial::with_cluster(entry.clone().with(json!({"server": own})));
        let trial = trial
            .env("HTTPS_PROXY", &proxy.url)
            .args(json!({"api_servers": [listed]}));
        assert_eq!(items(&trial.module().ready()["servers"]).len(), 2);
        assert_eq!(proxy.take_targets(), [&*target]);
    }
}

#[test]
fn a_proxy_that_fails_is_named() {
    let wrong_login = |protocol| Proxy::start(protocol).url.replace("user:", "other:");
    for (url, cause) in [
        (
            wrong_login(Protocol::Http),
            "it answered 407 Proxy Authentication Required",
        ),
        (wrong_login(Protocol::Socks5), "credentials"),
        (
            Proxy::start(Protocol::Https).url,
            "not signed by an authority",
        ),
        (
            format!("http://127.0.0.1:{}", closed_port()),
            "connection refused",
        ),
    ] {
        let outcome = Trial::with_cluster(cluster(json!({"proxy-url": url}))).kubectl_refuses();
        outcome
            .blocked_by("api_unreachable")
            .mentions("through the proxy 127.0.0.1:")
            .mentions(cause);
    }
}

#[test]
fn a_variable_that_holds_no_url_is_named() {
    let outcome = Trial::with_cluster(remote().1)
        .env("HTTPS_PROXY", "{{ proxy }}")
        .module();
    outcome
        .blocked_by("api_unreachable")
        .mentions("HTTPS_PROXY is not a URL");
}

/// So a round meets one backend of a load balancer, and the next may meet another.
#[test]
fn each_round_has_one_connection_of_its_own() {
    let proxy = Proxy::start(Protocol::Http);
    let trial = Trial::with_cluster(cluster(json!({"proxy-url": proxy.url})));
    trial.args(json!({"successes": 3})).module().ready();
    assert_eq!(proxy.connections(), 3);
}
