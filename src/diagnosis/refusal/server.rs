//! The API server itself is the trouble.

use crate::{
    diagnosis::cause::ServerFault,
    model::answer::Failure,
    report::{
        Code, Finding,
        Outlook::{Permanent, Transient, Unknown},
        text::excerpt,
    },
};

pub fn fault(fault: ServerFault, url: &str, subject: &str, failure: &Failure) -> Finding {
    let said = excerpt(&failure.to_string());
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
        ServerFault::Forbidden | ServerFault::ImpersonationForbidden => Finding::blocker(
            Code::RbacDenied,
            Permanent,
            format!("RBAC forbids {subject}: {said}."),
        )
        .remedy(
            "Use the kubeconfig that the upgrade will use, or grant this user the \
             roles in docs/rbac.yaml.",
        )
        .command("kubectl auth can-i --list"),
        ServerFault::Unrecognized => Finding::blocker(
            Code::UnrecognizedAnswer,
            Unknown,
            format!("{url} gave an unknown answer to {subject}: {said}."),
        )
        .remedy(
            "Read the answer in the evidence, and check that this address leads to an \
             API server.",
        ),
    }
}

pub fn timeout(url: &str, subject: &str) -> Finding {
    Finding::blocker(
        Code::ApiTimeout,
        Unknown,
        format!("The API server {url} did not answer {subject} in time."),
    )
    .remedy("Check etcd, and the load on that node.")
    .command("kubectl get --raw '/readyz?verbose'")
}

/// A discovered server that we cannot ask.
pub fn out_of_reach(finding: Finding) -> Finding {
    let mut finding = finding
        .remedy("Run from a control-plane node to check that server too, or set api_servers.");
    finding.demote("the cluster lists this server, and it may be up but closed to this host");
    finding
}
