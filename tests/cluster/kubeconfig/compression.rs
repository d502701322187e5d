//! Answers in gzip.

use std::io::{self, Write};

use admission_ready::limits;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::wire::{Call, Front};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn answer_gzipped(mut call: Call, body: &[u8]) -> io::Result<()> {
    let length = body.len();
    call.begin(&format!(
        "200 OK\nContent-Encoding: gzip\nContent-Length: {length}"
    ))?;
    call.stream.write_all(body)
}

#[test]
fn gzip_is_asked_for_unless_the_kubeconfig_disables_it() {
    for (disabled, asked) in [(false, Some("gzip")), (true, None)] {
        let front = Front::start(|mut call| match call.request.header("accept-encoding") {
            Some("gzip") if call.request.target == "/readyz" => answer_gzipped(call, &gzip(b"ok")),
            _ => call.relay(),
        });
        Trial::with_cluster(front.cluster(json!({"disable-compression": disabled}))).works();
        for request in front.requests() {
            assert_eq!(request.header("accept-encoding"), asked, "{request:?}");
        }
    }
}

#[test]
fn a_gzipped_answer_is_held_to_the_limit_and_must_be_whole() {
    let mut cut = gzip(b"ok");
    cut.pop();
    let swollen = gzip(&vec![b' '; limits::ANSWER_BYTES + 1]);
    for (body, code, cause) in [
        (swollen, "unrecognized_answer", "larger than the limit"),
        (cut, "api_unreachable", "the connection broke"),
    ] {
        let front = Front::start(move |call| answer_gzipped(call, &body));
        let outcome = Trial::with_cluster(front.cluster(json!({}))).module();
        outcome.blocked_by(code).mentions(cause);
    }
}
