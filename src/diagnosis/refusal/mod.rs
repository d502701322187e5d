//! Findings for refused requests. `subject` is always what was refused, as named in a sentence.
//!
//! A permanent outlook from here is a claim: `settle` keeps it only on a server that is ready.

pub mod built_in;
pub mod policy;
pub mod server;
pub mod webhook;

use crate::{
    model::answer::Answer,
    report::{Finding, Outlook},
};

/// A server that is starting or stopping refuses in the same words as one that means it.
pub fn settle(finding: Finding, readiness: &Answer<()>) -> Finding {
    match readiness {
        Ok(()) => finding.seen("/readyz is 200."),
        Err(failure) => {
            let outlook = if failure.status() == Some(500) {
                Outlook::Transient
            } else {
                Outlook::Unknown
            };
            Finding { outlook, ..finding }
                .seen(format!("/readyz is not 200, so this may pass: {failure}"))
        }
    }
}
