//! A timeout names nobody. On a ready server, webhooks that could take that long are the likely
//! cause.

use std::time::Duration;

use super::{
    Attempt,
    cause::{Cause, Refused},
    server, webhook,
};
use crate::{
    findings::Finding,
    model::{Failure, Webhook, Write},
};

/// A request that our own deadline cut off sooner than this says nothing about any webhook.
const SHORTEST_HANG: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Facts {
    /// What `/readyz` said afterwards, if not 200.
    pub unready: Option<Failure>,
    /// The webhooks on the request's way, if they were read.
    pub covering: Option<Vec<Webhook>>,
    /// The same request, with all the time that the server allows.
    pub unhurried: Option<Attempt>,
}

fn waited(write: &Write, failure: &Failure) -> Duration {
    match failure {
        Failure::Unanswered(waited) => *waited,
        _ => write.timeout.unwrap_or(Write::SERVERS_TIMEOUT),
    }
}

pub fn is_long_enough(write: &Write, failure: &Failure) -> bool {
    waited(write, failure) >= SHORTEST_HANG
}

fn outlasts_them(covering: &[Webhook], waited: Duration) -> bool {
    covering.iter().map(Webhook::timeout).sum::<Duration>() + SHORTEST_HANG <= waited
}

/// Given time, the server names a webhook that fails closed, or gets past one that fails open.
pub fn is_worth_more_time(write: &Write, failure: &Failure, covering: Option<&[Webhook]>) -> bool {
    let is_clear = |covering: &[Webhook]| {
        covering.len() == 1 || outlasts_them(covering, waited(write, failure))
    };
    write.timeout.is_some() && !covering.is_some_and(is_clear)
}

/// `named` are the facts of the webhook that the unhurried request named, if it named one.
pub fn finding(
    write: &Write,
    url: &str,
    failure: &Failure,
    facts: &Facts,
    named: &webhook::Facts,
) -> Finding {
    let (subject, waited) = (&write.label, waited(write, failure));
    let by_server = server::timeout(url, subject);
    if let Some(failure) = &facts.unready {
        return by_server.seen(format!("/readyz: {failure}"));
    }
    if facts
        .covering
        .as_ref()
        .is_some_and(|covering| outlasts_them(covering, waited))
    {
        return by_server.seen("No webhook that matches this request has so long a timeout, so the delay is the server's own.");
    }
    let mut suspects: Vec<_> = facts.covering.iter().flatten().collect();
    match &facts.unhurried {
        Some(Err(Refused {
            cause: Cause::WebhookFailed { hook, fault },
            failure,
        })) => {
            return webhook::failed(hook, *fault, subject, named).seen(format!(
                "Sent again with a longer timeout, the request got {failure}"
            ));
        }
        Some(Ok(admitted)) if admitted.took >= waited => {
            let any_fails_open = suspects.iter().any(|webhook| !webhook.fails_closed());
            suspects.retain(|webhook| !(any_fails_open && webhook.fails_closed()));
        }
        _ if suspects.is_empty() => return by_server,
        _ => {}
    }
    webhook::hanging(subject, &suspects)
}
