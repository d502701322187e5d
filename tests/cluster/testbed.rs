//! The test control plane's own promise.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use crate::support::*;

#[test]
fn nothing_outlives_an_owner_that_is_killed() {
    let mut serve = python();
    serve
        .args(["-m", "testbed", "serve"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut owner = serve.spawn().unwrap();
    writeln!(
        owner.stdin.as_ref().unwrap(),
        r#"{{"command": "describe"}}"#
    )
    .unwrap();
    let reply = BufReader::new(owner.stdout.take().unwrap()).lines().next();
    let reply: Value = serde_json::from_str(&reply.unwrap().unwrap()).unwrap();
    let folder = text(&reply["ok"]["folder"]);
    let processes = || {
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let commands =
            entries.filter_map(|it| std::fs::read_to_string(it.path().join("cmdline")).ok());
        commands.filter(|command| command.contains(folder)).count()
    };
    assert!(Path::new(folder).exists() && processes() >= 2);

    owner.kill().unwrap();
    owner.wait().unwrap();
    eventually("the cleanup", || {
        !Path::new(folder).exists() && processes() == 0
    });
}
