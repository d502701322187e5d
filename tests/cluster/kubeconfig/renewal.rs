//! Credentials that expire during the wait.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::wire::{Call, Front, exec_credential, plugin};

/// A plugin whose script knows, as `$run`, how many times it has been started.
struct Counted(TempDir);

impl Counted {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn user(&self, script: &str) -> Value {
        let folder = self.0.path().display();
        plugin(&format!(
            "cd {folder}; run=0; [ -e runs ] && read -r run < runs; run=$((run + 1)); echo $run > runs; {script}"
        ))
    }

    fn read(&self, file: &str) -> usize {
        let text = fs::read_to_string(self.0.path().join(file)).unwrap();
        text.trim().parse().unwrap()
    }
}

/// Prints `status`, in which `@` stands for the number of the run.
fn printing(status: Value) -> String {
    let credential = exec_credential(status).to_string().replace('@', "'$run'");
    format!("printf %s '{credential}'")
}

fn numbered_token() -> String {
    printing(json!({"token": "planted-@"}))
}

fn token_number(call: &Call) -> Option<usize> {
    let header = call.request.header("authorization")?;
    header.strip_prefix("Bearer planted-")?.parse().ok()
}

fn refuse(mut call: Call) -> io::Result<()> {
    let sent = call.request.header("authorization").unwrap_or_default();
    let status = json!({"kind": "Status", "status": "Failure", "code": 401, "message": sent});
    call.answer("401 Unauthorized", &status.to_string())
}

/// Takes anonymous requests, and tokens from this number on.
fn taking_from(first: usize) -> Front {
    Cluster::shared();
    Front::start(move |mut call| match token_number(&call) {
        Some(number) if number < first => refuse(call),
        _ => call.relay(),
    })
}

#[test]
fn requests_that_meet_a_401_together_share_one_run_of_the_plugin() {
    let front = Front::start(
        |mut call| match (&*call.request.method, token_number(&call)) {
            ("POST", Some(1)) => refuse(call),
            _ => call.relay(),
        },
    );
    let plugin = Counted::new();
    let probes: Vec<_> = (0..8)
        .map(|_| object("v1", "ConfigMap", &unique("probe")))
        .collect();
    let trial = Trial::of(front.cluster(json!({})), plugin.user(&numbered_token()));
    trial.args(json!({"probes": probes})).module().ready();
    assert_eq!(plugin.read("runs"), 2);
}

#[test]
fn a_token_file_is_read_again_each_time_that_its_token_is_refused() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("token");
    fs::write(&file, "planted-0\n").unwrap();
    let user = json!({"tokenFile": file});
    let current = AtomicUsize::new(0);
    let front = Front::start(move |mut call| {
        if token_number(&call) != Some(current.load(Ordering::SeqCst)) {
            return refuse(call);
        }
        if call.request.method == "POST" && call.request.target.contains("/jobs") {
            let next = current.load(Ordering::SeqCst) + 1;
            fs::write(file.with_extension("new"), format!("planted-{next}\n"))?;
            fs::rename(file.with_extension("new"), &file)?;
            current.store(next, Ordering::SeqCst);
        }
        call.relay()
    });
    let trial = Trial::of(front.cluster(json!({})), user);
    let outcome = trial.args(json!({"successes": 3})).module();
    assert_eq!(outcome.ready().rounds(), 3);
    let last = front.requests().pop().unwrap();
    assert_ne!(last.header("authorization"), Some("Bearer planted-0"));
}

#[test]
fn a_plugin_runs_again_at_its_expiry_without_a_401() {
    let front = Front::start(|mut call| match token_number(&call) {
        Some(1) => call.answer("503 Starting", "[-]etcd failed"),
        _ => call.relay(),
    });
    let plugin = Counted::new();
    let soon = "'$(/bin/date -u -d '+2 seconds' +%FT%TZ)'";
    let script = printing(json!({"token": "planted-@", "expirationTimestamp": soon}));
    let trial = Trial::of(front.cluster(json!({})), plugin.user(&script));
    trial.args(json!({"retries": null})).module().ready();
    assert!(plugin.read("runs") >= 2);
}

#[test]
fn a_renewed_certificate_gets_a_new_connection() {
    let (shared, plugin) = (Cluster::shared(), Counted::new());
    let stranger = rcgen::generate_simple_self_signed(["stranger".to_owned()]).unwrap();
    let [certificate, key] =
        [&shared.admin_certificate, &shared.admin_key].map(|it| fs::read_to_string(it).unwrap());
    let [refused, taken] = [
        (stranger.cert.pem(), stranger.signing_key.serialize_pem()),
        (certificate, key),
    ]
    .map(|(certificate, key)| {
        printing(json!({"clientCertificateData": certificate, "clientKeyData": key}))
    });
    let script = format!("if [ $run = 1 ]; then {refused}; else {taken}; fi");
    Trial::with_user(plugin.user(&script)).module().ready();
    assert_eq!(plugin.read("runs"), 2);
}

#[test]
fn a_wrong_credential_is_not_renewed_for_each_request_and_every_token_is_masked() {
    let (front, plugin) = (taking_from(usize::MAX), Counted::new());
    let script =
        printing(json!({"token": "planted-@", "expirationTimestamp": "2020-01-01T00:00:00Z"}));
    let trial = Trial::of(front.cluster(json!({})), plugin.user(&script));
    let outcome = trial
        .args(json!({"retries": 20, "delay": 0, "fail_fast": false}))
        .module();
    outcome.blocked_by("unauthenticated").mentions("redacted");
    assert!(!outcome.stdout.contains("planted"), "{outcome}");
    assert_eq!(outcome.rounds(), 21);
    let allowed = 2 + 2 * outcome.took.as_secs() as usize / 5;
    assert!((2..=allowed).contains(&plugin.read("runs")), "{outcome}");
    assert!(
        front
            .requests()
            .iter()
            .any(|it| it.header("authorization").is_none())
    );
}

#[test]
fn a_plugin_that_fails_on_renewal_is_named() {
    let (front, plugin) = (taking_from(2), Counted::new());
    let script = format!("[ $run = 1 ] || exit 3; {}", numbered_token());
    let trial = Trial::of(front.cluster(json!({})), plugin.user(&script));
    let outcome = trial.args(json!({"retries": 20, "delay": 0})).module();
    outcome
        .blocked_by("api_unreachable")
        .mentions("cannot be renewed: its exec plugin /bin/sh failed (exit status: 3)");
    assert!(plugin.read("runs") <= 2 + outcome.took.as_secs() as usize / 5);
}

#[test]
fn a_plugin_that_hangs_on_renewal_is_ended_with_its_children() {
    let (front, plugin) = (taking_from(2), Counted::new());
    let hang = "/bin/sleep 300 & echo $! > child; wait";
    let script = format!("[ $run = 1 ] || {{ {hang}; }}; {}", numbered_token());
    let outcome = Trial::of(front.cluster(json!({})), plugin.user(&script)).module();
    outcome
        .blocked_by("api_unreachable")
        .mentions("gave nothing within 8 s");
    let stat = format!("/proc/{}/stat", plugin.read("child"));
    eventually("the plugin's child to end", || {
        !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "))
    });
}
