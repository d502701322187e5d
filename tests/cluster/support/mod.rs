//! What the cluster tests are written with.
//!
//! ```ignore
//! let ns = Cluster::shared().namespace("denied");
//! ns.enforce(&bound(policy(&ns.name, &["jobs"], "false")));
//! ns.check(json!({})).blocked_by("policy_denied").outlook("permanent").culprit(&ns.name);
//! ```
#![allow(dead_code, unused_imports)]

mod api;
mod cluster;
mod enforce;
mod fixtures;
mod furnished;
mod isolation;
mod module;
mod namespace;
mod objects;
mod programs;
mod stage;
mod webhook;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use api::Answer;
pub use cluster::{Cluster, Turn, python};
pub use fixtures::*;
pub use furnished::*;
pub use isolation::in_own_network;
pub use module::{Finding, Module, Outcome, PRODUCT, Running};
pub use namespace::Namespace;
pub use objects::*;
pub use programs::{Program, names_after};
pub use serde_json::{Value, json};
pub use stage::Stage;
pub use webhook::{Reply, Webhook};

/// A program that runs for a moment is better off spending memory than collecting it.
const GO_TUNING: [(&str, &str); 1] = [("GOGC", "400")];

/// Polls until `condition` holds; fails the test after a time that no healthy run reaches.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// As by `make test THOROUGH=1`.
pub fn is_thorough() -> bool {
    std::env::var_os("THOROUGH").is_some_and(|it| !it.is_empty())
}

/// `stem` with a suffix that no other call gets.
pub fn unique(stem: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(100);
    format!("{stem}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A loopback port that refuses connections: this process holds it and never listens.
pub fn closed_port() -> u16 {
    static SOCKET: LazyLock<tokio::net::TcpSocket> = LazyLock::new(|| {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    });
    SOCKET.local_addr().unwrap().port()
}

/// For the tests' own TLS.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which loopback does not need"
)]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
