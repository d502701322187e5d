//! What a round cost a server, and what that server said in its headers.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderMap, Response, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

use crate::model::{Failure, Refusal, age};

/// So much of an answer weighs as one more request.
const BYTES_A_REQUEST: usize = 256 * 1024;
const MOST_WARNINGS: usize = 50;

#[derive(Default)]
pub struct Traffic {
    pub requests: u32,
    /// The longest that the server asked us to stay away, where we did not already.
    pub retry_after: Option<Duration>,
    pub warnings: BTreeSet<String>,
    /// Whether it got past its own checks on any read of objects or any dry run.
    pub served: bool,
    /// Whether it forbade any of those.
    pub forbade: bool,
    /// Whether a read found it gone or starting.
    pub dropped_out: bool,
    /// The resources that could not be read, each with the reasons.
    pub unread: BTreeMap<String, Vec<Failure>>,
    pub(super) slowest: Duration,
    /// What its clock last said, and when.
    clock: Option<(Timestamp, Instant)>,
}

impl Traffic {
    pub(super) fn now(&self) -> Timestamp {
        let run_on = |(said, at): (Timestamp, Instant)| {
            said.checked_add(Duration::from_secs(at.elapsed().as_secs()))
                .ok()
        };
        self.clock.and_then(run_on).unwrap_or_else(Timestamp::now)
    }

    /// Returns the refusal, if the answer is one.
    pub(super) fn note(&mut self, response: &Response<Bytes>, took: Duration) -> Option<Refusal> {
        let text = |name| response.headers().get(name)?.to_str().ok();
        let date = |text: &str| DateTimeParser::new().parse_timestamp(text).ok();
        self.requests += u32::try_from(response.body().len() / BYTES_A_REQUEST).unwrap_or_default();
        self.slowest = self.slowest.max(took);
        let said = text(header::DATE).and_then(date);
        self.clock = said.map(|it| (it, Instant::now())).or(self.clock);
        (!response.status().is_success()).then(|| Refusal {
            retry_after: text(header::RETRY_AFTER).and_then(|text| match text.parse() {
                Ok(seconds) => Some(Duration::from_secs(seconds)),
                Err(_) => Some(age(date(text)?, self.now())),
            }),
            ..Refusal::new(response.status().as_u16(), response.body())
        })
    }

    pub(super) fn note_warnings(&mut self, headers: &HeaderMap) {
        let room = MOST_WARNINGS.saturating_sub(self.warnings.len());
        for value in headers.get_all(header::WARNING).iter().take(room) {
            let value = String::from_utf8_lossy(value.as_bytes());
            let quoted = value
                .strip_prefix("299 - ")
                .and_then(|quoted| serde_json::from_str(quoted).ok());
            self.warnings
                .insert(quoted.unwrap_or_else(|| value.into_owned()));
        }
    }
}
