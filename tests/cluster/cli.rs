//! `admission_ready check`, as a shell runs it.

use std::{
    io::Write,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn start(mut command: Command, ns: &Namespace, flags: &[&str]) -> Child {
    command
        .args(["check", "-n", &ns.name])
        .args(flags)
        .env_clear()
        .env("KUBECONFIG", &ns.kubeconfig);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The exit status, standard output and standard error.
fn finish(child: Child) -> (i32, String, String) {
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn check(ns: &Namespace, flags: &[&str]) -> (i32, String, String) {
    finish(start(Command::new(PRODUCT), ns, flags))
}

/// What a terminal receives from the command.
fn on_a_terminal(ns: &Namespace, no_color: &str) -> String {
    let mut command = python();
    command.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        "/usr/bin/env",
        &format!("NO_COLOR={no_color}"),
        PRODUCT,
    ]);
    finish(start(
        command,
        ns,
        &["--fail-fast=false", "--retries", "1", "--delay", "1s"],
    ))
    .1
}

#[test]
fn exits_0_when_ready_1_when_not_and_2_on_bad_input() {
    let ns = Cluster::shared().namespace("cli");
    let (status, stdout, _) = check(&ns, &[]);
    assert!(
        status == 0 && stdout.contains("Ready on 1 API server"),
        "{stdout}"
    );
    let (status, stdout, _) = check(
        &ns,
        &["--checks", "drain", "--nodes", "typo", "--output", "json"],
    );
    assert_eq!(
        (
            status,
            &serde_json::from_str::<Value>(&stdout).unwrap()["findings"][0]["code"]
        ),
        (1, &json!("node_missing"))
    );

    for (flags, complaint) in [
        (["--timout", "5"], "--timeout"),
        (["--timeout", "soon"], "expected seconds"),
        (["--kubeconfig", "/no/such/file"], "/no/such/file"),
        (["--probes", "/no/such/probe"], "/no/such/probe"),
    ] {
        let (status, stdout, stderr) = check(&ns, &flags);
        assert!(
            status == 2 && stdout.is_empty() && stderr.contains(complaint),
            "{flags:?}: {stderr}"
        );
    }
}

#[test]
fn reads_manifests_from_files_and_standard_input() {
    let ns = Cluster::shared().namespace("cli");
    ns.enforce(&bound(policy(&ns.name, &["configmaps"], "false")));
    let file = ns.folder.join(&ns.name);
    std::fs::write(&file, object("v1", "ConfigMap", "filed").to_string()).unwrap();
    let child = start(
        Command::new(PRODUCT),
        &ns,
        &[
            "--checks",
            "",
            "-f",
            file.to_str().unwrap(),
            "--probes",
            "-",
        ],
    );
    write!(
        child.stdin.as_ref().unwrap(),
        "{}",
        object("v1", "ConfigMap", "piped")
    )
    .unwrap();
    let (status, stdout, _) = finish(child);
    assert!(
        status == 1 && stdout.contains("ConfigMap filed") && stdout.contains("ConfigMap piped"),
        "{stdout}"
    );
}

#[test]
fn the_clusters_text_cannot_drive_a_terminal() {
    let ns = Cluster::shared().namespace("cli");
    let hook = Webhook::start(|_| Reply::Deny(403, "no\x1b]0;title\x07\u{9b}2J".into()));
    ns.enforce(&[hook.validating(&ns.name, &["jobs"])]);
    let (_, stdout, stderr) = check(&ns, &[]);
    assert!(
        stdout.contains("\nblocker webhook_denied (will not heal)")
            && stdout.contains("no\\u{1b}]0;title"),
        "{stdout}"
    );
    assert!(
        stderr.contains("waiting: webhook_denied on https://"),
        "{stderr}"
    );
    assert!(!(stdout + &stderr).contains(|c: char| c.is_control() && c != '\n'));

    let (coloured, plain) = (on_a_terminal(&ns, ""), on_a_terminal(&ns, "1"));
    assert!(
        coloured.contains("\x1b[31mblocker") && !coloured.contains("\x1b]"),
        "{coloured:?}"
    );
    assert!(
        plain.contains(" left.") && plain.contains("blocker") && !plain.contains("\x1b[0m"),
        "{plain:?}"
    );
}

#[test]
fn ctrl_c_prints_what_is_known() {
    let ns = Cluster::shared().namespace("cli");
    ns.enforce(&[webhook_configuration(&ns.name, &["jobs"], dead_url())]);
    let child = start(Command::new(PRODUCT), &ns, &["--timeout", "10m"]);
    ns.await_requests(&format!("/namespaces/{}/jobs", ns.name), 2);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let (status, stdout, _) = finish(child);
    assert!(
        status == 1 && stdout.contains("webhook_unreachable") && stdout.contains("Interrupted"),
        "{stdout}"
    );
}

#[test]
fn works_as_a_kubectl_plugin_and_prints_completions() {
    let cluster = Cluster::shared();
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(PRODUCT, folder.path().join("kubectl-admission_ready")).unwrap();
    let plugin = |arguments: &[&str]| {
        let output = cluster
            .kubectl()
            .env("PATH", folder.path())
            .arg("admission-ready")
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(plugin(&["check"]).contains("Ready on"));
    assert!(plugin(&["check", "--help"]).contains("Usage: kubectl admission-ready check"));
    assert!(plugin(&["completions", "bash"]).contains("--drain-pod-selector"));
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let ns = Cluster::shared().namespace("cli");
    let file = ns.folder.join(format!("{}.json", ns.name));
    std::fs::write(&file, json!({"namespace": ns.name}).to_string()).unwrap();
    let formats = ["text", "json", "markdown", "junit", "html"]
        .map(|it| vec!["check", "-n", &ns.name, "-o", it]);
    let others = [
        vec![file.to_str().unwrap()],
        vec!["completions", "bash"],
        vec!["--help"],
    ];
    for arguments in formats.into_iter().chain(others) {
        let run = |stdout: Stdio| {
            let mut command = Command::new(PRODUCT);
            command
                .args(&arguments)
                .env_clear()
                .env("KUBECONFIG", &ns.kubeconfig);
            finish(
                command
                    .stdout(stdout)
                    .stderr(Stdio::piped())
                    .spawn()
                    .unwrap(),
            )
        };
        let full = std::fs::File::create("/dev/full").unwrap();
        let (status, _, stderr) = run(full.into());
        assert!(
            status == 2 && stderr.contains("no space left"),
            "{arguments:?}: {stderr}"
        );
        // As under `| head`.
        let (reader, unread) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(run(unread.into()).0, 0, "{arguments:?}");
    }
}
