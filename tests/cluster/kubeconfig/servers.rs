//! Servers' addresses and certificates.

use std::net::TcpListener;

use rcgen::{BasicConstraints, IsCa, date_time_ymd};

use super::*;
use crate::wire::{Front, Serving, listen, stall};

fn at(front: &Front, changes: Value) -> Trial {
    Trial::with_cluster(front.cluster(changes))
}

fn at_localhost_trusting_both(own: &Front, other: &Front) -> Trial {
    let authorities = BASE64_STANDARD.encode(format!("{}{}", own.authority, other.authority));
    let server = format!("https://localhost:{}", own.address.port());
    at(
        own,
        json!({"server": server, "certificate-authority-data": authorities}),
    )
}

#[test]
fn spellings_of_the_server() {
    let url = Cluster::shared().url();
    for server in [
        format!("{url}/"),
        url.replace("127.0.0.1", "LocalHost"),
        url.replace("127.0.0.1", "[::ffff:127.0.0.1]"),
    ] {
        Trial::with_cluster(cluster(json!({"server": server}))).works();
    }
}

#[test]
fn ipv6() {
    let test = || {
        let front = Front::relaying(&Serving {
            ip: "::1",
            ..Serving::named("::1")
        });
        at(&front, json!({})).works();
    };
    // A new network has that address even where the host's has been stripped of it.
    match TcpListener::bind("[::1]:0") {
        Ok(_) => test(),
        Err(_) => in_own_network(&[], test),
    }
}

#[test]
fn a_path_prefix_is_kept() {
    let front = Front::start(|mut call| {
        let Some(rest) = call.request.target.strip_prefix("/k8s/clusters/c-1") else {
            return call.answer("404 Not Found", "");
        };
        call.request.target = rest.to_owned();
        call.relay()
    });
    // `kubectl get --raw` ignores a prefix, so it cannot judge here.
    let server = format!("{}/k8s/clusters/c-1/", front.url());
    at(&front, json!({"server": server})).module().ready();
}

#[test]
fn an_at_sign_in_the_path_does_not_choose_the_host() {
    let other = Front::start(|mut call| call.relay());
    let prefix = format!("/clusters/me@{}", other.address);
    let known = prefix.clone();
    let front = Front::start(move |mut call| {
        call.request.target = call.request.target.replacen(&known, "", 1);
        call.relay()
    });
    let server = format!("{}{prefix}", front.url());
    let cluster = json!({"server": server, "insecure-skip-tls-verify": true});
    Trial::of(cluster, json!({"token": "for-the-first-host"}))
        .args(json!({"api_servers": [server]}))
        .module()
        .ready();
    assert!(
        front
            .requests()
            .iter()
            .all(|it| it.target.starts_with(&prefix))
    );
    assert!(other.requests().is_empty());
}

#[test]
fn tls_server_name_replaces_the_host() {
    let named = |name| Trial::with_cluster(cluster(json!({"tls-server-name": name})));
    named("kubernetes.default").works();
    let outcome = named("other.example").kubectl_refuses();
    outcome
        .blocked_by("tls_untrusted")
        .mentions("not valid for other.example, only for [kubernetes, ");
}

#[test]
fn verification_is_off_only_where_the_kubeconfig_says_so() {
    let without = json!({"certificate-authority": null});
    let outcome = Trial::with_cluster(cluster(without.clone())).kubectl_refuses();
    outcome
        .blocked_by("tls_untrusted")
        .mentions("not signed by an authority");
    let insecure = json!({"insecure-skip-tls-verify": true});
    Trial::with_cluster(cluster(without.clone()).with(insecure)).works();
    let authority = Cluster::shared().ca_certificate.display();
    Trial::with_cluster(cluster(without))
        .env("SSL_CERT_FILE", authority)
        .works();
}

#[test]
fn a_certificate_that_is_its_own_authority_is_held_to_its_names_and_dates() {
    let own = |name, last_year| {
        let mut serving = Serving {
            self_signed: true,
            ..Serving::named(name)
        };
        serving.certificate.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        serving.certificate.not_after = date_time_ymd(last_year, 1, 1);
        Front::relaying(&serving)
    };
    let valid = own("127.0.0.1", 2999);
    at(&valid, json!({})).works();
    let imitation = json!({"server": own("127.0.0.1", 2999).url()});
    at(&valid, imitation)
        .kubectl_refuses()
        .blocked_by("tls_untrusted");
    let expired = at(&own("127.0.0.1", 2020), json!({})).kubectl_refuses();
    expired
        .blocked_by("tls_untrusted")
        .mentions("expired at 2020-01-01T00:00:00Z");
    let misnamed = at(&own("other.example", 2999), json!({})).kubectl_refuses();
    misnamed
        .blocked_by("tls_untrusted")
        .mentions("not valid for 127.0.0.1");
}

#[test]
fn a_refused_client_certificate_is_named() {
    let front = Front::relaying(&Serving {
        refuses_clients: true,
        ..Serving::named("127.0.0.1")
    });
    let outcome = at(&front, json!({})).kubectl_refuses();
    outcome
        .blocked_by("tls_untrusted")
        .mentions("wants a client certificate");
}

#[test]
fn a_listed_server_may_bear_its_own_name_or_the_kubeconfigs_and_no_other() {
    let own = Front::relaying(&Serving::named("localhost"));
    let beside = |name| {
        let listed = Front::relaying(&Serving::named(name));
        at_localhost_trusting_both(&own, &listed)
            .args(json!({"api_servers": [listed.url()]}))
            .module()
    };
    beside("127.0.0.1").ready();
    beside("localhost").ready();
    beside("kubernetes.default.svc").blocked_by("tls_untrusted");
}

/// A server named localhost that lists `discovered` as the cluster's.
fn listing(discovered: &Front) -> Front {
    // A real server refuses a loopback address in an EndpointSlice.
    let slice = object("discovery.k8s.io/v1", "EndpointSlice", "kubernetes").with(json!({
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["127.0.0.1"]}],
        "ports": [{"name": "https", "port": discovered.address.port()}],
    }));
    Front::serving(&Serving::named("localhost"), move |mut call| {
        if !call.request.target.contains("/endpointslices") {
            return call.relay();
        }
        call.answer(
            "200 OK",
            &json!({"metadata": {}, "items": [slice]}).to_string(),
        )
    })
}

#[test]
fn a_discovered_server_gets_a_request_only_if_it_bears_one_of_three_names() {
    for (name, by_the_kubeconfig, by_the_host) in [
        ("127.0.0.1", true, true),
        ("localhost", true, true),
        ("kubernetes.default.svc", true, false),
        ("other.example", false, false),
    ] {
        let discovered = Front::relaying(&Serving::named(name));
        let own = listing(&discovered);
        let server = format!("https://localhost:{}", own.address.port());
        let from_store = Trial::with_cluster(json!({"server": server}));
        let store = from_store.write(
            "store",
            format!("{}{}", own.authority, discovered.authority),
        );
        for (trial, is_trusted) in [
            (
                from_store.env("SSL_CERT_FILE", store.display()),
                by_the_host,
            ),
            (
                at_localhost_trusting_both(&own, &discovered),
                by_the_kubeconfig,
            ),
        ] {
            let before = discovered.requests().len();
            let outcome = trial.module();
            assert_eq!(discovered.requests().len() > before, is_trusted, "{name}");
            let warnings = outcome.ready().findings("tls_untrusted");
            assert_eq!(warnings.is_empty(), is_trusted, "{outcome}");
        }
    }
}

#[test]
fn without_verification_only_a_named_server_is_sent_anything() {
    let discovered = Front::relaying(&Serving::named("other.example"));
    let cluster = json!({"server": listing(&discovered).url(), "insecure-skip-tls-verify": true});
    let with = |args| {
        let trial = Trial::of(cluster.clone(), json!({"token": "for-named-servers"}));
        trial.args(args).module()
    };
    let outcome = with(json!({}));
    outcome
        .at_risk_of("check_incomplete")
        .has("server", discovered.url())
        .mentions("insecure-skip-tls-verify");
    let waived = with(json!({"waive": outcome["suggested_waivers"]}));
    assert!(
        text(&waived.clean()["msg"]).contains("on 1 API server"),
        "{waived}"
    );
    with(json!({"api_servers": "kubeconfig"})).clean();
    assert!(discovered.requests().is_empty());

    with(json!({"api_servers": ["all", discovered.url()]})).clean();
    let sent = discovered.requests();
    assert_eq!(
        sent[0].header("authorization"),
        Some("Bearer for-named-servers")
    );
}

#[test]
fn no_credentials_go_over_plain_http() {
    let (sender, received) = std::sync::mpsc::channel();
    let address = listen("127.0.0.1", move |mut socket| {
        let request = crate::wire::Request::read(&mut std::io::BufReader::new(&socket))?;
        sender.send(request).unwrap();
        std::io::Write::write_all(
            &mut socket,
            b"HTTP/1.1 401 No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
        )?;
        stall(&mut socket)
    });
    let plain = format!("http://{address}");
    let user = admin(json!({"token": "not-for-plain-http"}));
    Trial::of(json!({"server": plain}), user.clone()).kubectl_refuses();
    Trial::with_user(user)
        .args(json!({"api_servers": [plain]}))
        .module();
    let requests: Vec<_> = received.try_iter().collect();
    assert!(requests.len() >= 3, "{requests:?}");
    assert!(
        requests
            .iter()
            .all(|it| it.header("authorization").is_none()),
        "{requests:?}"
    );
}
