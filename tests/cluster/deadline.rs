//! Whatever it is given, and whatever happens to it, it answers.

use std::{
    fs,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use rustix::process::{Pid, Signal, test_kill_process};

use crate::{
    drain::Site,
    support::*,
    wire::{Front, kubeconfig, plugin},
};

#[test]
fn a_pipe_of_probes_that_stays_silent() {
    let mut child = Command::new(PRODUCT)
        .args(["check", "--timeout=1s", "--output=json", "-f", "-"])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let _silent = child.stdin.take();
    eventually("the timeout", || child.try_wait().unwrap().is_some());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("before the timeout")
    );
}

#[test]
fn limits_count_across_all_probes() {
    let levels = (1..5).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let aliases = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\na0: &a0 [{}]\n{}",
        "x,".repeat(9),
        levels.collect::<String>()
    );
    let refusal =
        |probes: Value| Module::new(json!({"kubeconfig": "none", "probes": probes})).run();
    refusal(json!([aliases])).failed_saying("No kubeconfig");
    refusal(json!(vec![aliases; 10])).failed_saying("all probes together");
}

#[test]
fn many_small_dicts_are_refused_within_a_gibibyte() {
    let dicts = |mebibytes: usize| r#"{"a":1},"#.repeat(mebibytes << 17) + "{}";
    let as_text = json!({"probes": [format!(r#"{{"items": [{}]}}"#, dicts(7))]});
    for args in [
        format!(r#"{{"probes": [{}]}}"#, dicts(15)),
        as_text.to_string(),
    ] {
        Module::with_args_file(args)
            .capped(1 << 20)
            .run()
            .failed_saying("limit of 500000 values");
    }
}

#[test]
fn a_signal_ends_the_exec_plugin_and_is_answered() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("pid");
        let user = plugin(&format!("echo $$ >{}; exec /bin/sleep 600", file.display()));
        let server = json!({"server": format!("https://127.0.0.1:{}", closed_port())});
        let running = Module::new(json!({"kubeconfig": kubeconfig(server, user)})).spawn();
        let pid = || Pid::from_raw(fs::read_to_string(&file).ok()?.trim().parse().ok()?);
        eventually("the plugin to start", || pid().is_some());
        running.signal(signal);
        running.wait().failed_saying("Interrupted");
        // Where nothing reaps orphans, it stays as a zombie.
        let stat = format!("/proc/{}/stat", pid().unwrap().as_raw_nonzero());
        eventually("the plugin to end", || {
            test_kill_process(pid().unwrap()).is_err()
                || fs::read_to_string(&stat).is_ok_and(|it| it.contains(") Z "))
        });
    }
}

#[test]
fn work_that_outgrows_the_timeout_is_not_blamed_on_the_server() {
    let site = Site::new();
    // A server that is steady, and a list that always has another page.
    let front = Front::start(|mut call| {
        if !call.is("GET", "/pods") {
            return call.relay();
        }
        sleep(Duration::from_millis(100));
        call.answer(
            "200 OK",
            &json!({"metadata": {"continue": unique("page")}, "items": []}).to_string(),
        )
    });
    let outcome = front.module(site.args(json!({"timeout": "4s"}))).run();
    outcome
        .status("drain", "incomplete")
        .failed_saying("raise timeout")
        .blocked_by("check_incomplete");
}
