//! From what came back to what was asked for, or to a failure.

use serde::de::DeserializeOwned;

use super::transport;
use crate::model::{Answer, Failure, Refusal};

impl From<transport::Error> for Failure {
    fn from(error: transport::Error) -> Self {
        match error {
            transport::Error::Unreachable(reason) | transport::Error::Broken(reason) => {
                Self::Unreachable(reason)
            }
            transport::Error::Untrusted(reason) => Self::Untrusted(reason),
            transport::Error::TooLarge => unexpected(error.to_string().as_bytes()),
        }
    }
}

pub fn unexpected(body: &[u8]) -> Failure {
    Failure::Refused(Refusal::new(200, body))
}

pub fn expect_ok(body: &[u8]) -> Answer<()> {
    if body.trim_ascii() == b"ok" {
        Ok(())
    } else {
        Err(unexpected(body))
    }
}

/// A real object that we fail to read is not shown: its environment or data may hold secrets.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    serde_json::from_slice(body).map_err(|error| {
        if String::from_utf8_lossy(body).contains("\"metadata\"") {
            return unexpected(
                format!("an object that cannot be read, at byte {}", error.column()).as_bytes(),
            );
        }
        unexpected(body)
    })
}
