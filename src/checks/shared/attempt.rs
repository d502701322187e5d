//! Dry runs, from sending to finding.

use std::time::Duration;

use serde_json::Value;

use super::{explain::explain, reads};
use crate::{
    checks::Outcome,
    cluster::{Admitted, Server},
    diagnosis::{
        cause::{Cause, Refused, ServerFault},
        refusal::webhook,
    },
    model::request::Write,
    upgrade,
};

/// No webhook's timeout is shorter.
const SLOW: Duration = Duration::from_secs(1);

pub type Attempt = Result<Admitted, Refused>;

pub async fn send(server: &Server, write: &Write) -> Attempt {
    server.dry_run(write).await.map_err(Refused::from)
}

pub fn cause(attempt: &Attempt) -> Option<&Cause> {
    attempt.as_ref().err().map(|refused| &refused.cause)
}

pub fn is_forbidden(attempt: &Attempt) -> bool {
    cause(attempt) == Some(&Cause::Server(ServerFault::Forbidden))
}

/// What there is to say about an attempt: for most that are admitted, nothing.
pub async fn conclude(server: &Server, write: &Write, attempt: &Attempt) -> Outcome {
    let finding = match attempt {
        Ok(admitted) if admitted.took < SLOW => None,
        Ok(admitted) => {
            let covering = reads::webhooks_on(server, write).await;
            covering
                .found()
                .and_then(|covering| webhook::dawdling(&write.label, admitted.took, covering))
        }
        Err(Refused {
            cause: Cause::AlreadyExists,
            ..
        }) => None,
        Err(Refused {
            cause: Cause::DryRunUnsupported { hook },
            ..
        }) => {
            return Outcome::skipping(format!(
                "{}: webhook {hook} has side effects, and takes no dry runs",
                write.label
            ));
        }
        Err(refused) => Some(explain(server, write, refused).await),
    };
    finding
        .map(|finding| {
            finding
                .on(&server.url)
                .affecting([write.label.clone()])
                .into()
        })
        .unwrap_or_default()
}

/// Sends `write` as its real sender. Where we may not impersonate, the caller stands in, and a
/// verdict that can depend on who asks only warns.
pub async fn impersonating(server: &Server, write: &Write) -> (Option<Value>, Outcome) {
    let mut attempt = send(server, write).await;
    let barred = cause(&attempt) == Some(&Cause::Server(ServerFault::ImpersonationForbidden));
    let Some(user) = write.user.as_ref().filter(|_| barred) else {
        let outcome = conclude(server, write, &attempt).await;
        return (attempt.ok().map(|admitted| admitted.object), outcome);
    };
    let own = Write {
        user: None,
        ..write.clone()
    };
    attempt = send(server, &own).await;
    let forbidden = format!("impersonating {} is forbidden", user.name);
    if is_forbidden(&attempt) {
        return (
            None,
            Outcome::skipping(format!(
                "{}: {forbidden}, and so is creating it as the caller",
                write.label
            )),
        );
    }
    let mut outcome = conclude(server, &own, &attempt).await;
    outcome.demote(
        "it was sent as the caller, and the real sender may be exempt",
        |finding| finding.code.is_plain_denial(),
    );
    outcome.skipped.push(format!(
        "{} was sent as the caller: {forbidden}",
        write.label
    ));
    (attempt.ok().map(|admitted| admitted.object), outcome)
}

/// Tries a Job and, if that is admitted, its Pod. Returns each as admitted.
pub async fn job_and_pod(
    server: &Server,
    job: &Write,
    patience: Option<Duration>,
) -> (Option<Value>, Option<Value>, Outcome) {
    let (admitted, mut outcome) = impersonating(server, job).await;
    let Some(admitted) = admitted else {
        return (None, None, outcome);
    };
    let (pod, of_pod) = impersonating(
        server,
        &Write {
            patience,
            ..upgrade::pod_of(job, &admitted)
        },
    )
    .await;
    outcome.absorb(of_pod);
    (Some(admitted), pod, outcome)
}
