//! A dry run, its cause and its explanation: what several checks share.

mod built_in;
mod caller;
mod cause;
mod diagnosis;
mod follow_up;
pub mod job_pod;
mod policy;
pub mod server;
#[cfg(test)]
mod tests;
mod timeout;
pub mod webhook;

use std::time::Duration;

use serde_json::Value;

pub use self::{
    cause::{BuiltInFault, Cause, PolicyFault, Refused, ServerFault},
    follow_up::behind,
};
use crate::{
    cluster::{Admitted, Server, Snapshot},
    findings::{Finding, Gap, Grounds::Doubtful, Outcome},
    model::{Failure, Outlook, User, Write},
};

/// No webhook's timeout is shorter.
const SLOW: Duration = Duration::from_secs(1);

pub type Attempt = Result<Admitted, Refused>;

pub fn cause_of(attempt: &Attempt) -> Option<&Cause> {
    attempt.as_ref().err().map(|refused| &refused.cause)
}

pub fn is_forbidden(attempt: &Attempt) -> bool {
    attempt.as_ref().is_err_and(Refused::is_forbidden)
}

/// Sends dry runs to one server, and explains its refusals from the round's snapshot.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub server: &'a Server,
    pub snapshot: &'a Snapshot<'a>,
}

/// A Job and its Pod, each as admitted. A Pod with no spec counts as none.
pub struct JobAndPod {
    pub job: Option<Value>,
    pub pod: Option<Value>,
    pub outcome: Outcome,
}

impl Sender<'_> {
    pub async fn send(self, write: &Write) -> Attempt {
        let by_rbac = |failure: &Failure| {
            let cause = Refused::from(failure.clone()).cause;
            matches!(
                cause,
                Cause::Server(ServerFault::Forbidden | ServerFault::ImpersonationForbidden)
            )
        };
        let send = async || self.server.dry_run(write).await;
        Box::pin(self.server.past_start_up(send, by_rbac))
            .await
            .map_err(Refused::from)
    }

    /// What there is to say about an attempt: for most that are admitted, nothing.
    pub async fn conclude(self, write: &Write, attempt: &Attempt) -> Outcome {
        let finding = match attempt {
            Ok(admitted) if admitted.took < SLOW => None,
            Ok(admitted) => {
                let covering = self.webhooks_on(write).await.found_or_default();
                webhook::slow(&write.label, admitted.took, &covering)
            }
            Err(refused) => match &refused.cause {
                Cause::AlreadyExists => None,
                Cause::Withheld => return Box::pin(self.unsent(write)).await,
                Cause::DryRunUnsupported { hook } => {
                    let label = &write.label;
                    return Outcome::unjudged(
                        format!("webhook {hook} takes no dry runs"),
                        format!("{label} was not tried"),
                    );
                }
                _ => Some(Box::pin(self.explain(write, refused)).await),
            },
        };
        let placed = |finding: Finding| {
            finding
                .on(&self.server.url)
                .met_by(&write.label)
                .affecting([write.label.clone()])
        };
        finding.into_iter().map(placed).collect()
    }

    /// Under `read_only`, a webhook on its way can still be seen to be down.
    async fn unsent(self, write: &Write) -> Outcome {
        let mut outcome = Outcome::untried(format!("{} was", write.label));
        for (hook, reach) in self.reached(write.into()).await.found_or_default() {
            if hook.fails_closed() {
                let down = webhook::down(&write.label, &behind(self.snapshot, hook).await);
                let down = down.and_then(|it| webhook::as_far_as(it, reach));
                outcome.extend(down.map(|it| it.affecting([write.label.clone()])));
            }
        }
        outcome
    }

    async fn explain(self, write: &Write, refused: &Refused) -> Finding {
        let facts = self.follow_up(write, refused).await;
        let finding = diagnosis::finding(write, &self.server.url.to_string(), refused, &facts);
        confirm(self.server, finding, refused).await
    }

    /// Sends `write` as its real sender. Where we may not impersonate, the caller stands in, and a
    /// verdict that can depend on who asks only warns.
    pub async fn impersonating(self, write: &Write) -> (Attempt, Outcome) {
        let attempt = self.send(write).await;
        let user = match (&write.user, &attempt) {
            (Some(user), Err(refused)) if self.bars_impersonation(user, refused).await => {
                &user.name
            }
            _ => {
                let outcome = self.conclude(write, &attempt).await;
                return (attempt, outcome);
            }
        };
        let (label, mut own) = (&write.label, write.clone());
        own.user = None;
        let attempt = self.send(&own).await;
        if is_forbidden(&attempt) {
            let why =
                format!("impersonating {user} is forbidden, and so is creating it as the caller");
            let outcome = Outcome::unjudged(format!("{label} was not tried"), why);
            return (attempt, outcome);
        }
        let mut outcome = self.conclude(&own, &attempt).await;
        let is_denial = |finding: &Finding| finding.code.is_plain_denial();
        outcome.demote(
            Doubtful,
            "it was sent as the caller, and the real sender may be exempt",
            is_denial,
        );
        let gap = Gap::new(
            format!("{label} was sent as the caller"),
            format!("impersonating {user} is forbidden"),
        );
        match outcome.findings.iter().any(is_denial) {
            true => outcome.absorb(Outcome::incomplete(gap)),
            false => outcome.note(gap),
        }
        (attempt, outcome)
    }

    /// A proxy says so in its own words. Unlike an admission plugin that we do not know, it names
    /// impersonation, or refuses a request that no admission sees.
    async fn bars_impersonation(self, user: &User, refused: &Refused) -> bool {
        use ServerFault::{Forbidden, ImpersonationForbidden, Unauthenticated, Unrecognized};
        let status = refused.failure.status();
        match refused.cause {
            Cause::Server(ImpersonationForbidden) => true,
            Cause::Server(Unrecognized | Unauthenticated) | Cause::Invalid { .. }
                if matches!(status, Some(400..=403)) =>
            {
                let is_alike = |other: Failure| {
                    other.status() == status
                        && Refused::from(other).cause != Cause::Server(Forbidden)
                };
                let words = refused.failure.to_string().to_lowercase();
                words.contains("impersonat")
                    || self
                        .server
                        .try_impersonation(user)
                        .await
                        .is_err_and(is_alike)
            }
            _ => false,
        }
    }

    /// Tries a Job and, if that is admitted, its Pod.
    pub async fn job_and_pod(self, job: &Write, pod_timeout: Option<Duration>) -> JobAndPod {
        let (admitted, mut outcome) = self.impersonating(job).await;
        if cause_of(&admitted).is_some_and(|cause| *cause != Cause::Withheld) {
            return JobAndPod {
                job: None,
                pod: None,
                outcome,
            };
        }
        let admitted = admitted.ok().map(|it| it.object);
        let pod = Write {
            timeout: pod_timeout,
            ..job_pod::of(job, admitted.as_ref().unwrap_or(&job.body))
        };
        let (pod, of_pod) = self.impersonating(&pod).await;
        outcome.absorb(of_pod);
        let pod = pod.ok().map(|pod| pod.object);
        JobAndPod {
            job: admitted,
            pod: pod.filter(|pod| pod["spec"].is_object()),
            outcome,
        }
    }
}

/// Puts the server's own words first in the evidence, and checks a claim of permanence.
pub async fn confirm(server: &Server, finding: Finding, refused: &Refused) -> Finding {
    let finding = diagnosis::quoting(finding, &refused.failure).on(&server.url);
    match (finding.outlook, &refused.cause) {
        (Outlook::Permanent, Cause::Server(ServerFault::Unauthenticated)) => {
            diagnosis::if_ready(finding, &server.ready_for_anyone().await)
        }
        (Outlook::Permanent, _) => diagnosis::if_ready(finding, &server.ready().await),
        _ => finding,
    }
}

/// A read that failed. Nothing here confirms the cause, so none is permanent.
pub fn unread(url: &str, what: &str, failure: Failure) -> Finding {
    let refused = Refused::from(failure);
    let finding = server::finding(&refused, url, &format!("a read of {what}"), None);
    let outlook = finding.outlook.unproven();
    diagnosis::quoting(Finding { outlook, ..finding }, &refused.failure).on(&url)
}
