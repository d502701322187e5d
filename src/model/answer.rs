//! What a server can say, or fail to say.

use std::{fmt, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause};
use serde::Deserialize;

pub type Answer<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    Refused(Refusal),
    Unreachable(String),
    Untrusted(String),
    /// We stopped waiting after this long.
    Unanswered(Duration),
    /// The run's deadline cut off a request that was no slower than those before it.
    OutOfTime,
    /// It was forbidden by a server that is not ready, which a starting one does to everybody.
    NotReady(String),
    /// It is no GET, and `read_only` is set.
    Withheld,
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
    pub retry_after: Option<Duration>,
}

impl Refusal {
    pub fn new(status: u16, body: &[u8]) -> Self {
        const LONGEST: usize = 64 * 1024;
        // A gateway's JSON may have a message too, so the kind must be there.
        let is_status =
            serde_json::from_slice::<TypeMeta>(body).is_ok_and(|it| it.kind == "Status");
        let parsed = serde_json::from_slice::<Status>(body).unwrap_or_default();
        let text = || {
            String::from_utf8_lossy(&body[..body.len().min(LONGEST)])
                .trim()
                .to_owned()
        };
        Self {
            status,
            reason: (is_status && parsed.message.is_some())
                .then(|| parsed.reason.unwrap_or_default()),
            message: parsed.message.unwrap_or_else(text),
            causes: parsed
                .details
                .and_then(|details| details.causes)
                .unwrap_or_default(),
            retry_after: None,
        }
    }

    /// Whether a webhook or a budget speaks. Either may choose the status of a busy server.
    pub fn is_verdict(&self) -> bool {
        !self.causes.is_empty() || self.message.starts_with("admission webhook ")
    }
}

#[derive(Deserialize)]
struct TypeMeta {
    kind: String,
}

impl Failure {
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(refusal) => Some(refusal.status),
            _ => None,
        }
    }

    /// By the API server's own Status, and not by a page of something in front of it.
    pub fn is_forbidden(&self) -> bool {
        self.is_status(403, "Forbidden")
    }

    pub fn is_status(&self, status: u16, reason: &str) -> bool {
        matches!(self, Self::Refused(it) if it.status == status && it.reason.as_deref() == Some(reason))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(refusal) => {
                // /readyz lists every check that passed too.
                let lines = refusal.message.lines().filter(|it| !it.starts_with("[+]"));
                let message = Vec::from_iter(lines).join("\n");
                write!(f, "HTTP {}: {message}", refusal.status)?;
                let causes = refusal.causes.iter();
                causes
                    .filter(|cause| cause.reason.as_deref() == Some("DisruptionBudget"))
                    .filter_map(|cause| cause.message.as_ref())
                    .try_for_each(|cause| write!(f, " {cause}"))
            }
            Self::Unreachable(reason) | Self::Untrusted(reason) | Self::NotReady(reason) => {
                f.write_str(reason)
            }
            Self::Withheld => f.write_str("read_only is set"),
            Self::OutOfTime => f.write_str("the timeout came first"),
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

    pub fn into_found(self) -> Option<T> {
        match self {
            Self::Found(value) => Some(value),
            _ => None,
        }
    }

    /// For a read that no verdict rests on.
    pub fn found_or_default(self) -> T
    where
        T: Default,
    {
        self.into_found().unwrap_or_default()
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

/// Found if all are.
impl<T> FromIterator<Fact<T>> for Fact<Vec<T>> {
    fn from_iter<I: IntoIterator<Item = Fact<T>>>(facts: I) -> Self {
        let mut values = Vec::new();
        for fact in facts {
            match fact {
                Fact::Found(value) => values.push(value),
                other => return other.and_then(|_| None),
            }
        }
        Self::Found(values)
    }
}

impl<T> From<Answer<T>> for Fact<T> {
    fn from(answer: Answer<T>) -> Self {
        match answer {
            Ok(value) => Self::Found(value),
            Err(failure) => Self::Unreadable(failure),
        }
    }
}
