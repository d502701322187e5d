//! The API server itself is the trouble.

use super::cause::{Cause, Refused, ServerFault};
use crate::{
    findings::{Code, Finding, Gap, Grounds::Doubtful},
    model::{
        Object,
        Outlook::{Permanent, Transient, Unknown},
        User,
    },
    text::{excerpt, quote},
};

/// `subject` is the request as named in a sentence, and `user` whom it impersonated.
pub fn finding(refused: &Refused, url: &str, subject: &str, user: Option<&User>) -> Finding {
    let said = excerpt(&refused.failure.to_string());
    let fault = match (&refused.cause, user) {
        (Cause::Timeout, _) => return timeout(url, subject),
        (Cause::OutOfTime, _) => return out_of_time(),
        (Cause::Server(ServerFault::Forbidden), Some(user)) => {
            return sender_forbidden(user, subject, &said);
        }
        (Cause::Server(fault), _) => *fault,
        _ => ServerFault::Unrecognized,
    };
    match fault {
        ServerFault::Unreachable => Finding::blocker(
            Code::ApiUnreachable,
            Unknown,
            format!("The API server {url} cannot be reached: {said}."),
        )
        .remedy("Check the address, and that kube-apiserver is running on that node.")
        .command("crictl ps -a --name kube-apiserver"),
        ServerFault::Untrusted => Finding::blocker(
            Code::TlsUntrusted,
            Unknown,
            format!("TLS with {url} failed: {said}."),
        )
        .remedy(
            "Check that the kubeconfig is this cluster's, and that the certificates \
             are current and name this address.",
        )
        .command("kubeadm certs check-expiration"),
        ServerFault::NotReady => Finding::blocker(
            Code::ApiNotReady,
            Transient,
            format!("The API server {url} is not ready: it is starting, stopping or without etcd."),
        )
        .remedy("If it lasts, read the API server's log for the checks that fail.")
        .command("kubectl get --raw '/readyz?verbose'"),
        ServerFault::Throttled => Finding::blocker(
            Code::ApiThrottled,
            Transient,
            format!("The API server {url} is shedding load."),
        )
        .remedy("If it lasts, find the client that fills the server's queues.")
        .command("kubectl get --raw /debug/api_priority_and_fairness/dump_priority_levels"),
        ServerFault::Unauthenticated => Finding::blocker(
            Code::Unauthenticated,
            Permanent,
            format!("The API server {url} does not accept the kubeconfig's credentials."),
        )
        .remedy(
            "Renew the kubeconfig's token or certificate; for kubeadm's own, run this \
             on a control-plane node.",
        )
        .command("kubeadm certs renew admin.conf"),
        ServerFault::Forbidden | ServerFault::ImpersonationForbidden | ServerFault::Escalation => {
            forbidden(subject, &said)
                .remedy(
                    "Use the kubeconfig that the upgrade will use, or grant this user the \
             roles in docs/rbac.yaml.",
                )
                .command("kubectl auth can-i --list")
        }
        ServerFault::Unrecognized => Finding::blocker(
            Code::UnrecognizedAnswer,
            Unknown,
            format!("{url} gave an unknown answer to {subject}: {said}."),
        )
        .remedy(
            "Read the server's answer, and check that this address leads to an \
             API server.",
        ),
    }
}

fn forbidden(what: &str, said: &str) -> Finding {
    let gap = Gap::new(format!("RBAC forbids {what}"), format!("{said}."));
    let finding = Finding::blocker(Code::RbacDenied, Permanent, gap.to_string());
    Finding {
        gap: Some(gap.into()),
        ..finding
    }
}

/// The right is missing to the request's real sender, and no kubeconfig of the caller's would help.
fn sender_forbidden(user: &User, subject: &str, said: &str) -> Finding {
    let account = user
        .name
        .strip_prefix("system:serviceaccount:")
        .and_then(|it| it.split_once(':'));
    let culprit = match account {
        Some((namespace, name)) => Object::within("ServiceAccount", namespace, name),
        None => Object::global("User", &user.name),
    };
    let scope = culprit
        .namespace
        .as_ref()
        .map(|namespace| format!("-n {} ", quote(namespace)));
    forbidden(&format!("{culprit} to send {subject}"), said)
        .remedy(format!("Bind {culprit} to a role that allows it."))
        .command(format!(
            "kubectl {}auth can-i --list --as={}",
            scope.unwrap_or_default(),
            quote(&user.name)
        ))
        .about(culprit)
}

pub fn out_of_time() -> Finding {
    let message = "The timeout came before the checks had done their work.";
    Finding::blocker(Code::CheckIncomplete, Unknown, message)
        .seen("No single request was unusually slow.")
        .remedy("Raise timeout, or check fewer nodes at a time.")
}

pub fn timeout(url: &str, subject: &str) -> Finding {
    let message = format!("The API server {url} did not answer {subject} in time.");
    Finding::blocker(Code::ApiTimeout, Unknown, message)
        .remedy("Check etcd, and the load on that node.")
        .command("kubectl get --raw '/readyz?verbose'")
}

/// A discovered server that we cannot ask.
pub fn out_of_reach(finding: Finding) -> Finding {
    let reason = "the cluster lists this server, and it may be up but closed to this host";
    finding
        .remedy("Run from a control-plane node to check that server too, or set api_servers.")
        .demoted(Doubtful, reason)
}
