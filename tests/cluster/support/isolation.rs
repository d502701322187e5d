//! Linux namespaces of a test's own, which need no root.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, thread};

use super::python;

const INSIDE: &str = "TESTBED_OWN_NETWORK";

fn isolated(addresses: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = python();
    command
        .args(["-m", "testbed.isolate"])
        .args(addresses)
        .arg("--")
        .arg(program);
    command
}

/// Runs `program` as root of a new user namespace, where it may chroot.
pub fn as_namespace_root(program: impl AsRef<OsStr>) -> Command {
    isolated(&[], program)
}

/// Runs the calling test again, and there `body`, in a network of loopback and `addresses` alone.
pub fn in_own_network(addresses: &[&str], body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    // There will be no way out to install from.
    let installed = python()
        .args(["-m", "testbed", "install"])
        .output()
        .unwrap();
    assert!(installed.status.success(), "{installed:?}");
    let output = isolated(addresses, env::current_exe().unwrap())
        .args([
            "--include-ignored",
            "--exact",
            thread::current().name().unwrap(),
        ])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(said.contains("test result: ok. 1 passed"), "{said}");
}
