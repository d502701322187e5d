//! What a server can say, or fail to say.

use std::{fmt, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause};

pub type Answer<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    Refused(Refusal),
    Unreachable(String),
    Untrusted(String),
    /// We stopped waiting after this long.
    Unanswered(Duration),
}

/// Any HTTP answer but the one asked for.
#[derive(Clone, Debug, Default)]
pub struct Refusal {
    pub status: u16,
    /// The Status's message, or else the body.
    pub message: String,
    /// None where the body is not a Status.
    pub reason: Option<String>,
    pub causes: Vec<StatusCause>,
}

impl Refusal {
    pub fn new(status: u16, body: &[u8]) -> Self {
        const LONGEST: usize = 64 * 1024;
        match serde_json::from_slice(body) {
            Ok(Status {
                message: Some(message),
                reason,
                details,
                ..
            }) => Self {
                status,
                message,
                reason: Some(reason.unwrap_or_default()),
                causes: details
                    .and_then(|details| details.causes)
                    .unwrap_or_default(),
            },
            _ => {
                let message = String::from_utf8_lossy(&body[..body.len().min(LONGEST)])
                    .trim()
                    .to_owned();
                Self {
                    status,
                    message,
                    ..Self::default()
                }
            }
        }
    }
}

impl Failure {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.status),
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(Refusal {
                status,
                message,
                causes,
                ..
            }) => {
                // /readyz lists every check that passed too.
                let lines: Vec<_> = message
                    .lines()
                    .filter(|line| !line.starts_with("[+]"))
                    .collect();
                write!(f, "HTTP {status}: {}", lines.join("\n"))?;
                let budgets = causes
                    .iter()
                    .filter(|cause| cause.reason.as_deref() == Some("DisruptionBudget"));
                budgets
                    .filter_map(|cause| cause.message.as_ref())
                    .try_for_each(|cause| write!(f, " {cause}"))
            }
            Self::Unreachable(reason) | Self::Untrusted(reason) => f.write_str(reason),
            Self::Unanswered(waited) => write!(f, "no answer in {:.1}s", waited.as_secs_f64()),
        }
    }
}

/// The result of a read, such that a forbidden one cannot pass for absence.
#[derive(Clone, Debug)]
pub enum Fact<T> {
    Found(T),
    Absent,
    Unreadable(Failure),
}

impl<T> Fact<T> {
    pub fn found(&self) -> Option<&T> {
        match self {
            Self::Found(value) => Some(value),
            _ => None,
        }
    }

    pub fn map<U>(self, next: impl FnOnce(T) -> U) -> Fact<U> {
        self.and_then(|value| Some(next(value)))
    }

    pub fn and_then<U>(self, next: impl FnOnce(T) -> Option<U>) -> Fact<U> {
        match self {
            Self::Found(value) => next(value).map_or(Fact::Absent, Fact::Found),
            Self::Absent => Fact::Absent,
            Self::Unreadable(failure) => Fact::Unreadable(failure),
        }
    }

    /// A line of evidence.
    pub fn describe(&self, what: impl fmt::Display) -> String {
        match self {
            Self::Found(_) => format!("{what} exists."),
            Self::Absent => format!("{what} does not exist."),
            Self::Unreadable(failure) => format!("{what} could not be read: {failure}"),
        }
    }
}

impl<T> From<Answer<T>> for Fact<T> {
    fn from(answer: Answer<T>) -> Self {
        match answer {
            Ok(value) => Self::Found(value),
            Err(failure) if failure.status() == Some(404) => Self::Absent,
            Err(failure) => Self::Unreadable(failure),
        }
    }
}
