//! What there is to say about the API servers themselves.

use futures_util::future::join_all;

use crate::{
    cluster::ServerStatus,
    findings::{Code, Finding, Gap, Nature, Outcome},
    knowledge::{admission, admission::Refused},
    model::{Fact, Failure, Outlook},
    report::{Observation, ServerState},
};

pub async fn down(statuses: &[ServerStatus]) -> Outcome {
    let down = statuses.iter().filter(|status| !status.can_be_asked());
    let explained =
        down.filter_map(|status| Some(unready(status, status.readiness.clone().err()?)));
    join_all(explained).await.into_iter().collect()
}

async fn unready(status: &ServerStatus, failure: Failure) -> Finding {
    let (server, refused) = (&status.server, Refused::from(failure));
    if server.is_stranger() {
        return not_asked(&server.url.to_string());
    }
    let finding =
        admission::server::finding(&refused, &server.url.to_string(), "GET /readyz", None);
    let finding = admission::confirm(server, finding, &refused).await;
    if status.is_out_of_reach() {
        admission::server::out_of_reach(finding)
    } else {
        finding
    }
}

fn not_asked(url: &str) -> Finding {
    let message = format!(
        "The cluster lists the API server {url}, which was not checked because it cannot be verified."
    );
    Finding::risk(Code::CheckIncomplete, Outlook::Permanent, message)
        .on(&url)
        .seen("The kubeconfig sets insecure-skip-tls-verify, so whatever answers at that address would get the credentials.")
        .remedy("Give the kubeconfig the cluster's certificate-authority, or name the servers that you trust in api_servers.")
}

/// A starting server forbids `/readyz` until it has loaded its roles, and all else with it. Others
/// forbid it for good. `would_pass` is whether the round has found no blocker.
pub async fn second_look(status: &ServerStatus, would_pass: bool) -> Outcome {
    let (readiness, url) = (status.server.ready().await, &status.server.url);
    let (served, forbade) = (
        status.server.traffic().served,
        status.server.traffic().forbade,
    );
    let starting = |evidence: &str| Failure::NotReady(evidence.into());
    let failure = match readiness {
        Ok(()) if forbade => {
            starting("It forbade requests, /readyz among them, which it now answers.")
        }
        Ok(()) => return Outcome::default(),
        Err(failure) if failure.is_forbidden() && (served || !would_pass) => {
            return Outcome::unjudged(format!("/readyz of {url} may not be read"), failure);
        }
        Err(failure) if failure.is_forbidden() => starting(&format!(
            "It forbids everything, as a starting server does: {failure}"
        )),
        Err(failure) => failure,
    };
    unready(status, failure).await.into()
}

/// The reads that failed. A check may do without one, and yet its answer might have changed the verdict.
pub fn unread(status: &ServerStatus) -> Outcome {
    let mut failed = status.server.traffic().unread.clone();
    if let Fact::Unreadable(failure) = &status.version {
        failed.insert("an API server's version".into(), failure.clone());
    }
    let gap = |(what, failure): (String, Failure)| {
        let nature = match failure.is_forbidden() {
            true => Nature::Lasting,
            false => Nature::Passing,
        };
        Outcome::incomplete(
            Gap::new(format!("{what} could not be read"), failure).of_nature(nature),
        )
    };
    failed.into_iter().map(gap).collect()
}

pub fn state(status: &ServerStatus, seen: &Observation, was_asked: bool) -> ServerState {
    let url = status.server.url.to_string();
    ServerState {
        ready: was_asked
            && status.can_be_asked()
            && seen.blockers().all(|it| it.server.as_ref() != Some(&url)),
        version: status.version.found().cloned(),
        url,
    }
}
