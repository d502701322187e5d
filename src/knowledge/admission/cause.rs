//! Who refused a request, and why.
//!
//! The HTTP status cannot tell, since a webhook denies with any. Nor can a search of the message,
//! since a policy's own words can imitate any other. So every match is anchored at the start, where
//! the server names the speaker.

use crate::model::{Failure, ParamKind, Phase, Refusal};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Server(ServerFault),
    Timeout,
    /// Our own deadline came first.
    OutOfTime,
    /// We did not send it.
    Withheld,
    Policy(PolicyRefusal),
    WebhookDenied {
        hook: String,
        words: String,
    },
    WebhookFailed {
        hook: String,
        fault: WebhookFault,
    },
    /// A webhook with side effects: the real request would be sent to it, a dry run is not.
    DryRunUnsupported {
        hook: String,
    },
    BuiltIn(BuiltInFault),
    NamespaceUnavailable {
        name: String,
    },
    ServiceAccountMissing {
        namespace: String,
        name: String,
    },
    Invalid {
        words: String,
    },
    Budget {
        name: String,
    },
    BudgetOverlap,
    /// Storage says these two, so admission has let the request through.
    AlreadyExists,
    NotFound,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServerFault {
    Unreachable,
    Untrusted,
    NotReady,
    Throttled,
    Unauthenticated,
    Forbidden,
    ImpersonationForbidden,
    /// The sender may not grant a role that it does not hold.
    Escalation,
    Unrecognized,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyRefusal {
    pub phase: Phase,
    pub policy: String,
    pub binding: Option<String>,
    pub fault: PolicyFault,
    pub words: String,
}

/// With a binding named, `words` may be the policy's own: only reading the policy tells.
#[derive(Clone, Debug, PartialEq)]
pub enum PolicyFault {
    KindUnresolved(ParamKind),
    NotSynced,
    NoParams,
    Error,
    Denied,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WebhookFault {
    Unreachable,
    Slow,
    Untrusted,
    ServiceMissing,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BuiltInFault {
    PodSecurity,
    QuotaUncounted { quota: String },
    QuotaExceeded { quota: String, allows_none: bool },
    QuotaNeedsLimits { quota: String },
    LimitRange,
}

/// A failed request, classified.
#[derive(Clone, Debug)]
pub struct Refused {
    pub cause: Cause,
    pub failure: Failure,
}

impl From<Failure> for Refused {
    fn from(failure: Failure) -> Self {
        let cause = match &failure {
            Failure::Unreachable(_) => Cause::Server(ServerFault::Unreachable),
            Failure::Untrusted(_) => Cause::Server(ServerFault::Untrusted),
            Failure::Unanswered(_) => Cause::Timeout,
            Failure::Withheld => Cause::Withheld,
            Failure::OutOfTime => Cause::OutOfTime,
            Failure::NotReady(_) => Cause::Server(ServerFault::NotReady),
            Failure::Refused(refusal) => by_speaker(refusal).unwrap_or_else(|| by_status(refusal)),
        };
        Self { cause, failure }
    }
}

impl Refused {
    pub fn is_forbidden(&self) -> bool {
        self.cause == Cause::Server(ServerFault::Forbidden)
    }

    /// Such as the one that finds no PriorityClass.
    pub fn is_by_unknown_plugin(&self) -> bool {
        self.cause == Cause::Server(ServerFault::Unrecognized) && self.failure.is_forbidden()
    }

    /// Why an object was turned down, in words that are the same for others with the same fault.
    pub fn reason(&self, name: Option<&str>) -> String {
        let Failure::Refused(Refusal { message, .. }) = &self.failure else {
            return self.failure.to_string();
        };
        let reason = forbidden_because(message).unwrap_or(message);
        let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let stands_alone = |(at, name): &(usize, &str)| {
            !reason[..*at].ends_with(is_in_name)
                && !reason[at + name.len()..].starts_with(is_in_name)
        };
        let mut general = reason.to_owned();
        for (at, name) in name
            .into_iter()
            .flat_map(|name| reason.rmatch_indices(name))
            .filter(stands_alone)
        {
            general.replace_range(at..at + name.len(), "");
        }
        general
    }
}

/// What lies between `start`, which `text` must begin with, and the first `end`; then the rest.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<(&'a str, &'a str)> {
    text.strip_prefix(start)?.split_once(end)
}

fn by_speaker(refusal: &Refusal) -> Option<Cause> {
    refusal.reason.as_ref()?;
    let message = refusal.message.as_str();
    let reason = forbidden_because(message).unwrap_or(message);
    webhook(message)
        .or_else(|| policy(reason))
        .or_else(|| eviction(refusal))
        .or_else(|| built_in(reason))
}

/// Drops `jobs.batch "name" is forbidden: `.
fn forbidden_because(message: &str) -> Option<&str> {
    let (_resource, rest) = message.split_once(' ')?;
    let mut escaped = false;
    // The name may hold anything, its own quotes escaped.
    let is_end = |c| {
        let is_end = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        is_end
    };
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once(is_end)?.1.strip_prefix(" is forbidden: "),
        None => rest.strip_prefix("is forbidden: "),
    }
}

fn webhook(message: &str) -> Option<Cause> {
    if let Some((hook, rest)) = between(message, "admission webhook \"", "\" ") {
        let hook = hook.to_owned();
        if rest == "does not support dry run" {
            return Some(Cause::DryRunUnsupported { hook });
        }
        let words = rest
            .strip_prefix("denied the request")?
            .trim_start_matches([':', ' '])
            .to_owned();
        return Some(Cause::WebhookDenied { hook, words });
    }
    let (hook, error) = between(
        message,
        "Internal error occurred: failed calling webhook \"",
        "\": ",
    )?;
    let call =
        between(error, "failed to call webhook: Post \"", "\": ").map_or("", |(_url, error)| error);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| call.starts_with(prefix));
    let fault = if error.starts_with("could not get REST client: unable to load root")
        || starts(&["tls: ", "x509: ", "remote error: tls"])
    {
        WebhookFault::Untrusted
    } else if call.starts_with("service \"") && call.ends_with("\" not found") {
        WebhookFault::ServiceMissing
    } else if starts(&[
        "context deadline exceeded",
        "net/http: request canceled (",
        "context canceled",
    ]) {
        WebhookFault::Slow
    } else {
        WebhookFault::Unreachable
    };
    Some(Cause::WebhookFailed {
        hook: hook.to_owned(),
        fault,
    })
}

fn policy(message: &str) -> Option<Cause> {
    let validating = between(message, "ValidatingAdmissionPolicy '", "' ");
    let phase = if validating.is_some() {
        Phase::Validating
    } else {
        Phase::Mutating
    };
    let (policy, rest) = validating
        .or(between(message, "policy '", "' "))
        .or(between(message, "policy \"", "\" "))?;
    let (binding, rest) = between(rest, "with binding '", "' ")
        .map_or((None, rest), |(binding, rest)| (Some(binding), rest));
    let words = rest.strip_prefix("denied request: ")?;
    let unresolved = between(
        words,
        "failed to configure policy: failed to find resource referenced by paramKind: '",
        ", Kind=",
    );
    let unbound = words.strip_prefix("failed to configure binding: ");
    let fault = match (binding, unresolved, unbound) {
        (None, Some((api_version, kind)), _) => PolicyFault::KindUnresolved(ParamKind {
            api_version: api_version.trim_start_matches('/').into(),
            kind: kind.trim_end_matches('\'').into(),
        }),
        (_, _, Some(why)) if why.starts_with("no params found") => PolicyFault::NoParams,
        (_, _, Some(why)) if why.ends_with("not yet synced to use for admission") => {
            PolicyFault::NotSynced
        }
        // A mutating policy has no way to deny on purpose.
        _ if phase == Phase::Mutating
            || binding.is_none()
            || unbound.is_some()
            || is_cel_error(words) =>
        {
            PolicyFault::Error
        }
        _ => PolicyFault::Denied,
    };
    Some(Cause::Policy(PolicyRefusal {
        phase,
        policy: policy.into(),
        binding: binding.map(str::to_owned),
        fault,
        words: words.into(),
    }))
}

fn is_cel_error(words: &str) -> bool {
    between(words, "expression '", "' resulted in error: ").is_some()
        || [
            "compilation error: ",
            "validation failed due to running out of cost budget",
        ]
        .iter()
        .any(|start| words.starts_with(start))
}

fn eviction(refusal: &Refusal) -> Option<Cause> {
    let message = &refusal.message;
    if message.starts_with("This pod has more than one PodDisruptionBudget") {
        return Some(Cause::BudgetOverlap);
    }
    message.strip_prefix("Cannot evict pod as it would violate")?;
    // A budget's name may hold spaces, so it is found from both ends.
    let name = refusal.causes.iter().find_map(|cause| {
        let rest = cause
            .message
            .as_ref()?
            .strip_prefix("The disruption budget ")?;
        [
            " is still being processed",
            " does not allow evicting",
            " needs ",
        ]
        .into_iter()
        .find_map(|end| Some(rest.rsplit_once(end)?.0))
    });
    Some(Cause::Budget {
        name: name.unwrap_or_default().to_owned(),
    })
}

fn built_in(reason: &str) -> Option<Cause> {
    // Several complaints of one plugin come as a list in brackets.
    let reason = reason.trim_start_matches('[');
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| reason.starts_with(prefix));
    let namespace = between(reason, "namespaces \"", "\" not found").or(between(
        reason,
        "unable to create new content in namespace ",
        " because it is being terminated",
    ));
    if let Some((name, _)) = namespace {
        return Some(Cause::NamespaceUnavailable { name: name.into() });
    }
    if let Some((account, _)) = between(reason, "error looking up service account ", ": ") {
        let (namespace, name) = account.split_once('/')?;
        return Some(Cause::ServiceAccountMissing {
            namespace: namespace.into(),
            name: name.into(),
        });
    }
    if let Some((_user, rest)) = between(reason, "User \"", "\" cannot ") {
        let impersonating = rest.starts_with("impersonate");
        return Some(Cause::Server(if impersonating {
            ServerFault::ImpersonationForbidden
        } else {
            ServerFault::Forbidden
        }));
    }
    if between(
        reason,
        "user \"",
        ") is attempting to grant RBAC permissions",
    )
    .is_some()
    {
        return Some(Cause::Server(ServerFault::Escalation));
    }
    if starts(&[
        "not yet ready to handle request",
        "The apiserver is shutting down",
    ]) {
        return Some(Cause::Server(ServerFault::NotReady));
    }
    let by_node = between(reason, "node \"", "\" can not create pods that ").is_some();
    if by_node
        || starts(&[
            "a mirror pod may not reference",
            "no PriorityClass with name",
            "failed to create typed patch object",
        ])
    {
        return Some(Cause::Invalid {
            words: reason.into(),
        });
    }
    let is_limit = starts(&["minimum ", "maximum "]) && reason.contains(" usage per ")
        || reason.contains(" max limit to request ratio per ");
    let fault = quota(reason).or(is_limit.then_some(BuiltInFault::LimitRange));
    fault
        .or(reason
            .starts_with("violates PodSecurity")
            .then_some(BuiltInFault::PodSecurity))
        .map(Cause::BuiltIn)
}

fn quota(reason: &str) -> Option<BuiltInFault> {
    if let Some((quota, _)) = between(reason, "status unknown for quota: ", ",") {
        return Some(BuiltInFault::QuotaUncounted {
            quota: quota.into(),
        });
    }
    if let Some((quota, _)) = between(reason, "failed quota: ", ": ") {
        return Some(BuiltInFault::QuotaNeedsLimits {
            quota: quota.into(),
        });
    }
    let (quota, amounts) = between(reason, "exceeded quota: ", ",")?;
    let limits = amounts.rsplit_once("limited: ").unwrap_or_default().1;
    Some(BuiltInFault::QuotaExceeded {
        quota: quota.into(),
        allows_none: limits.split(',').any(|limit| limit.ends_with("=0")),
    })
}

/// For what no admission plugin said.
fn by_status(refusal: &Refusal) -> Cause {
    let message = &refusal.message;
    let fault = match (refusal.status, refusal.reason.as_deref()) {
        (409, Some("AlreadyExists")) => return Cause::AlreadyExists,
        (404, Some("NotFound")) => return Cause::NotFound,
        (422, Some("Invalid")) | (400, Some("BadRequest")) => {
            return Cause::Invalid {
                words: message.clone(),
            };
        }
        (504, _) | (_, Some("Timeout" | "ServerTimeout")) => return Cause::Timeout,
        (500, Some(_)) if message.starts_with("etcdserver: request timed out") => {
            return Cause::Timeout;
        }
        (500, Some(_)) if message.starts_with("etcdserver: ") => ServerFault::NotReady,
        (500, None) if message.starts_with("[+]") || message.starts_with("[-]") => {
            ServerFault::NotReady
        }
        (429, None) if message.starts_with("The apiserver is shutting down") => {
            ServerFault::NotReady
        }
        (503, _) => ServerFault::NotReady,
        (429, _) => ServerFault::Throttled,
        (401, _) => ServerFault::Unauthenticated,
        (502, _) => ServerFault::Unreachable,
        _ => ServerFault::Unrecognized,
    };
    Cause::Server(fault)
}
