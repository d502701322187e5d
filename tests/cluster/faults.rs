//! Whatever a server does, the module is never wrongly ready and always answers by its deadline.

use std::io::{self, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use admission_ready::limits;

use crate::support::*;
use crate::wire::{Call, Front, kubeconfig, listen, stall};

const TIMEOUT: f64 = 3.0;

type Fault = fn(Call) -> io::Result<()>;

/// A server with the fault in every answer, and one that is healthy until the first dry run.
fn servers_with(fault: Fault) -> [Front; 2] {
    let on_writes = move |mut call: Call| match call.request.method.as_str() {
        "GET" => call.relay(),
        _ => fault(call),
    };
    Cluster::shared();
    [Front::start(fault), Front::start(on_writes)]
}

fn one_round(kubeconfig: Value) -> Outcome {
    Module::new(json!({"kubeconfig": kubeconfig, "retries": 0, "timeout": "90s"})).run()
}

fn until_timeout(kubeconfig: Value) -> Outcome {
    on_time(Module::new(json!({"kubeconfig": kubeconfig, "timeout": TIMEOUT})).run())
}

/// Asserts that it was the deadline that ended the run.
#[track_caller]
fn on_time(outcome: Outcome) -> Outcome {
    assert!(
        text(&outcome["summary"][0]).contains("the timeout") && outcome["ready"] == false,
        "{outcome}"
    );
    outcome
}

fn at_socket(serve: fn(std::net::TcpStream) -> io::Result<()>) -> Value {
    let server = format!("https://{}", listen("127.0.0.1", serve));
    kubeconfig(
        json!({"server": server, "insecure-skip-tls-verify": true}),
        json!({}),
    )
}

/// Writes `bytes` again and again, until the other side gives up.
fn repeat(call: Call, bytes: &[u8], pause: Duration) -> io::Result<()> {
    let end = Instant::now() + Duration::from_secs(120);
    while Instant::now() < end {
        call.stream.write_all(bytes)?;
        sleep(pause);
    }
    Ok(())
}

#[test]
fn a_server_that_stalls_or_drips() {
    let faults: [Fault; 4] = [
        |mut call| stall(&mut call.stream),
        |call| {
            call.stream.write_all(b"HTTP/1.1 200 OK\r\nSlow: ")?;
            repeat(call, b"a", Duration::from_millis(50))
        },
        |mut call| {
            call.begin("200 OK")?;
            repeat(call, b" ", Duration::from_millis(50))
        },
        |call| {
            repeat(
                call,
                b"HTTP/1.1 100 Continue\r\n\r\n",
                Duration::from_millis(1),
            )
        },
    ];
    std::thread::scope(|scope| {
        for front in faults.into_iter().flat_map(servers_with) {
            scope.spawn(move || {
                until_timeout(front.kubeconfig("")).blocked_by("api_timeout");
            });
        }
    });
}

#[test]
fn a_port_that_never_shakes_hands() {
    let silent = at_socket(|mut socket| stall(&mut socket));
    until_timeout(silent.clone());
    one_round(silent)
        .blocked_by("api_unreachable")
        .mentions("no TLS handshake within 5 s");
}

#[test]
fn a_port_that_is_closed_resets_or_speaks_no_tls() {
    let closed = json!({"server": format!("https://127.0.0.1:{}", closed_port())});
    // Closing with bytes unread sends a reset.
    let resets = at_socket(|socket| socket.peek(&mut [0]).map(drop));
    let plain = at_socket(|mut socket| {
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        stall(&mut socket)
    });
    for (kubeconfig, cause) in [
        (kubeconfig(closed, json!({})), "connection refused"),
        (resets, "connection reset"),
        (plain, "does not speak TLS"),
    ] {
        one_round(kubeconfig)
            .blocked_by("api_unreachable")
            .mentions(cause);
    }
}

#[test]
fn a_server_that_hangs_up_before_or_in_its_answer() {
    let faults: [Fault; 3] = [
        |_| Ok(()),
        |call| call.stream.write_all(b"SSH-2.0-OpenSSH\r\n"),
        |mut call| {
            call.begin("200 OK\nContent-Length: 100")?;
            call.stream.write_all(b"ok")
        },
    ];
    for front in faults.into_iter().flat_map(servers_with) {
        one_round(front.kubeconfig(""))
            .blocked_by("api_unreachable")
            .mentions("the connection broke");
    }
}

#[test]
fn a_hang_up_when_the_requests_own_timeout_is_over_is_a_timeout() {
    let [_, on_writes] = servers_with(|_| {
        sleep(Duration::from_secs(10));
        Ok(())
    });
    one_round(on_writes.kubeconfig("")).blocked_by("api_timeout");
}

#[test]
fn a_server_that_floods() {
    let announced: Fault = |mut call| {
        call.begin(&format!(
            "200 OK\nContent-Length: {}",
            limits::ANSWER_BYTES + 1
        ))?;
        stall(&mut call.stream)
    };
    let endless = Front::start(|mut call| {
        call.begin("200 OK")?;
        repeat(call, &[b' '; 1 << 16], Duration::ZERO)
    });
    for front in servers_with(announced).into_iter().chain([endless]) {
        one_round(front.kubeconfig(""))
            .blocked_by("unrecognized_answer")
            .mentions("larger than the limit");
    }
    let headers = Front::start(|call| {
        call.stream.write_all(b"HTTP/1.1 200 OK\r\n")?;
        repeat(call, b"Again: and again\r\n", Duration::ZERO)
    });
    one_round(headers.kubeconfig(""))
        .blocked_by("api_unreachable")
        .mentions("too large");
}

#[test]
fn a_200_that_is_not_an_api_servers_is_never_ready() {
    let faults: [Fault; 6] = [
        |mut call| call.answer("200 OK\nContent-Type: text/html", "<html>Sign in</html>"),
        |mut call| call.answer("200 OK\nContent-Type: application/json", "{}"),
        |mut call| call.answer("200 OK", ""),
        |mut call| call.answer("200 OK", "ok"),
        |mut call| call.answer("200 OK", r#"{"kind": "Status", "status": "Failure"}"#),
        |mut call| call.answer("200 OK", &"[".repeat(100_000)),
    ];
    for front in faults.into_iter().flat_map(servers_with) {
        let outcome = one_round(front.kubeconfig(""));
        outcome.blocked_by("unrecognized_answer");
        assert!(
            outcome.stdout.len() < 50_000,
            "{} bytes",
            outcome.stdout.len()
        );
    }
}

#[test]
fn a_redirect_is_not_followed() {
    Cluster::shared();
    for status in [301, 302, 307, 308] {
        let front = Front::start(move |mut call| match call.request.target.as_str() {
            "/elsewhere" => call.answer("200 OK", "ok"),
            _ => call.answer(&format!("{status} Moved\nLocation: /elsewhere"), ""),
        });
        let outcome = one_round(front.kubeconfig("not-for-redirects"));
        outcome
            .blocked_by("unrecognized_answer")
            .mentions(&status.to_string());
        assert!(
            front
                .requests()
                .iter()
                .all(|request| request.target != "/elsewhere")
        );
    }
}

#[test]
fn a_days_retry_after_ends_at_the_deadline_with_no_further_round() {
    let faults: [Fault; 3] = [
        |mut call| call.answer("429 Wait\nRetry-After: 86400", "Too many requests"),
        |mut call| {
            call.answer(
                "429 Wait\nRetry-After: 18446744073709551615",
                "Too many requests",
            )
        },
        |mut call| {
            call.answer(
                "429 Wait\nRetry-After: Fri, 01 Jan 2100 00:00:00 GMT",
                "Too many requests",
            )
        },
    ];
    for fault in faults {
        let outcome = until_timeout(Front::start(fault).kubeconfig(""));
        outcome.blocked_by("api_throttled");
        assert_eq!(outcome.rounds(), 1, "{outcome}");
    }
}

/// The pauses after each of the first dry runs, which are answered with `head`.
fn pauses_when_throttled(head: &'static str, times: usize) -> Vec<Duration> {
    Cluster::shared();
    let jobs = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&jobs);
    let front = Front::start(move |mut call| {
        if call.request.method == "POST" && call.request.target.contains("/jobs") {
            let mut seen = seen.lock().unwrap();
            seen.push(Instant::now());
            if seen.len() <= times {
                return call.answer(head, "Too many requests, please try again later.");
            }
        }
        call.relay()
    });
    front.module(json!({"retries": null})).run().ready();
    let jobs = jobs.lock().unwrap();
    jobs.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn retry_after_is_honoured() {
    let pauses = pauses_when_throttled("429 Wait\nRetry-After: 2", 1);
    assert!(pauses[0] >= Duration::from_secs(2), "{pauses:?}");
}

#[test]
fn it_eases_off_while_throttled() {
    let pauses = pauses_when_throttled("429 Wait", 3);
    assert!(pauses[2] >= Duration::from_secs(1), "{pauses:?}");
}

#[test]
fn a_webhook_that_hangs_past_the_deadline() {
    let namespace = Cluster::shared().namespace("hangs");
    let webhook = Webhook::start(|_| Reply::Hang);
    let configuration = webhook.validating(&namespace.name, &["jobs"]);
    namespace.enforce(&[configuration.with_at("/webhooks/0", json!({"timeoutSeconds": 30}))]);
    let outcome = on_time(namespace.check(json!({"timeout": TIMEOUT})));
    let codes = outcome.codes("blocker");
    assert!(
        codes == ["webhook_slow"] || codes == ["api_timeout"],
        "{outcome}"
    );
}

#[test]
fn etcd_stops_and_later_the_server_is_killed_mid_request() {
    let cluster = Cluster::start();
    cluster.stop_etcd();
    let outcome = on_time(cluster.check(json!({"timeout": TIMEOUT})));
    let codes = outcome.codes("blocker");
    assert!(
        codes == ["api_not_ready"] || codes == ["api_timeout"],
        "{outcome}"
    );
    cluster.start_etcd();
    cluster.check(json!({})).ready();

    let webhook = Webhook::start(|_| Reply::Hang);
    let configuration = webhook.validating("hangs", &["jobs"]);
    cluster.enforce(&[configuration.with_at("/webhooks/0", json!({"timeoutSeconds": 30}))]);
    let running = cluster.module(json!({"retries": 0})).spawn();
    eventually("the Job to be under way", || !webhook.requests().is_empty());
    cluster.kill_server(0);
    running
        .wait()
        .blocked_by("api_unreachable")
        .mentions("the connection broke");
}

#[test]
fn a_kubeconfig_that_never_arrives() {
    let module = Module::new(json!({"kubeconfig": "pipe", "timeout": TIMEOUT}));
    assert!(
        Command::new("mkfifo")
            .arg(module.home().join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    on_time(module.run()).failed_saying("did not end before the timeout");
}

#[test]
fn input_past_a_limit_is_refused_before_any_request() {
    let front = Front::start(|_| Ok(()));
    let manifest = object("v1", "ConfigMap", "a");
    let aliases = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let bomb = format!("a0: &a0 x\n{}", aliases.collect::<String>());
    let deep = format!("a:\n{}x", "- ".repeat(limits::NESTING));
    for (args, cause) in [
        (
            json!({"image": "a".repeat(limits::ARGS_BYTES)}),
            "limit of 16 MiB",
        ),
        (json!({"kubeconfig": "/dev/zero"}), "limit of 8 MiB"),
        (
            json!({"probes": ["#".repeat(limits::PROBE_BYTES + 1)]}),
            "larger than the limit",
        ),
        (
            json!({"probes": vec![manifest; limits::PROBES + 1]}),
            "limit of 500",
        ),
        (json!({"probes": [deep]}), "limit of 128 levels"),
        (json!({"probes": [bomb]}), "aliases expanded"),
    ] {
        let args = json!({"kubeconfig": front.kubeconfig("")}).with(args);
        Module::new(args).run().failed_saying(cause);
    }
    let deep_args = format!("{{\"probes\": {}", "[".repeat(100_000));
    Module::with_args_file(deep_args)
        .run()
        .failed_saying("limit");
    assert_eq!(front.requests().len(), 0);
}
