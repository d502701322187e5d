//! Linux namespaces of a test's own, which need no root.

use std::{env, thread};

use super::{GO_TUNING, python};

const INSIDE: &str = "TESTBED_OWN_NETWORK";

/// Runs the calling test again, and there `body`, in a network of loopback and `addresses` alone.
/// It is root of a user namespace there, so kubeadm may chroot.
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
    let output = python()
        .args(["-m", "testbed.isolate"])
        .args(addresses)
        .arg("--")
        .arg(env::current_exe().unwrap())
        .args([
            "--include-ignored",
            "--exact",
            thread::current().name().unwrap(),
        ])
        .env(INSIDE, "1")
        .envs(GO_TUNING)
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(said.contains("test result: ok. 1 passed"), "{said}");
}
