//! Small objects for the table tests. The cluster tests build on the same ones.

#[path = "../tests/cluster/support/objects.rs"]
#[allow(dead_code)]
mod objects;

use std::borrow::Borrow;

use jiff::{SignedDuration, Timestamp};
pub use serde_json::{Value, json};

pub use self::objects::*;
use crate::findings::Finding;

pub fn typed<T: serde::de::DeserializeOwned>(object: Value) -> T {
    serde_json::from_value(object).unwrap()
}

pub fn now() -> Timestamp {
    "2030-01-01T00:00:00Z".parse().unwrap()
}

pub fn minutes_ago(minutes: i64) -> Timestamp {
    now() - SignedDuration::from_mins(minutes)
}

/// The `status` of a Node or Pod.
pub fn unready_since(minutes: i64) -> Value {
    readiness(false).with_at(
        "/conditions/0",
        json!({"lastTransitionTime": minutes_ago(minutes)}),
    )
}

/// Such as "blocker plan_overlap, warning plan_stalled".
pub fn gist(findings: impl IntoIterator<Item = impl Borrow<Finding>>) -> String {
    let word = |it: &Finding| format!("{} {}", it.severity, it.code);
    Vec::from_iter(findings.into_iter().map(|it| word(it.borrow()))).join(", ")
}
