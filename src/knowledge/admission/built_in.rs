//! The API server's own admission plugins refuse.

use super::cause::BuiltInFault;
use crate::{
    findings::{Code, Finding},
    model::{
        Fact, Meta, Object,
        Outlook::{Permanent, Transient, Unknown},
    },
    text::{excerpt, quote, some_of},
};

pub fn fault(
    fault: &BuiltInFault,
    subject: &str,
    namespace: &str,
    limit_ranges: &[String],
) -> Finding {
    let quota = |code, outlook, name: &str, verdict: &str, remedy: &str| {
        let quota = Object::within("ResourceQuota", namespace, name);
        let verb = if outlook == Transient {
            "describe"
        } else {
            "edit"
        };
        Finding::blocker(code, outlook, format!("{quota} {verdict} {subject}."))
            .remedy(remedy)
            .culprit(quota, verb)
    };
    match fault {
        BuiltInFault::PodSecurity => {
            let namespace = Object::global("Namespace", namespace);
            let message = format!("Pod Security in {namespace} refuses {subject}.");
            Finding::blocker(Code::PodSecurityDenied, Permanent, message)
                .remedy("Lower the namespace's enforced level for the time of the upgrade.")
                .command(format!(
                    "{} --overwrite pod-security.kubernetes.io/enforce=privileged",
                    namespace.kubectl("label")
                ))
                .about(namespace)
        }
        BuiltInFault::QuotaUncounted { quota: name } => {
            let remedy = "If it lasts, check that kube-controller-manager is running.";
            let verdict = "has not been counted yet, and so refuses";
            quota(Code::QuotaNotReady, Transient, name, verdict, remedy)
        }
        // Finished Jobs and Pods give their share back.
        BuiltInFault::QuotaExceeded {
            quota: name,
            allows_none,
        } => {
            let outlook = if *allows_none { Permanent } else { Unknown };
            let remedy = "Raise the quota, or free some of it.";
            quota(Code::QuotaDenied, outlook, name, "has no room for", remedy)
        }
        BuiltInFault::QuotaNeedsLimits { quota: name } => {
            let remedy = "Add a LimitRange with defaults to the namespace, or take those resources \
                          out of the quota.";
            let verdict = "wants requests or limits, and there are none on";
            quota(Code::QuotaDenied, Permanent, name, verdict, remedy)
        }
        BuiltInFault::LimitRange => {
            let culprit = match limit_ranges {
                [only] => Object::within("LimitRange", namespace, only),
                _ => Object::global("Namespace", namespace),
            };
            let message = format!("A LimitRange in namespace {namespace} refuses {subject}.");
            Finding::blocker(Code::LimitRangeDenied, Permanent, message)
            .about(culprit)
            .remedy(
                "Give the LimitRange container defaults that meet its own bounds, or loosen it.",
            )
            .command(format!("kubectl -n {} edit limitrange", quote(namespace)))
        }
    }
}

pub fn namespace_unavailable(name: &str, subject: &str, fact: &Fact<Meta>) -> Finding {
    let namespace = Object::global("Namespace", name);
    let (outlook, state) = match fact {
        Fact::Absent => (Permanent, "does not exist"),
        Fact::Found(found) if found.deletion_timestamp.is_some() => (Permanent, "is being deleted"),
        Fact::Found(_) => (Transient, "is new to this server"),
        Fact::Unreadable(_) => (Unknown, "is missing or being deleted"),
    };
    let message = format!("{namespace} {state}, so the server refuses {subject}.");
    let finding = Finding::blocker(Code::NamespaceUnavailable, outlook, message)
        .seen(fact.describe(&namespace));
    match outlook {
        Transient => finding.remedy(CACHE_REMEDY),
        _ => finding
            .remedy("Create the namespace, or use another one. If it is being deleted, first wait until it is gone.")
            .command(namespace.kubectl("create")),
    }
    .about(namespace)
}

const CACHE_REMEDY: &str = "If it lasts, restart this API server, whose cache lacks it.";

pub fn service_account_missing(account: Object, subject: &str, fact: &Fact<Meta>) -> Finding {
    let (outlook, remedy) = match fact {
        Fact::Found(_) => (Transient, CACHE_REMEDY),
        _ if account.name == "default" => (
            Transient,
            "If it lasts, check kube-controller-manager, which creates it; or create it yourself.",
        ),
        Fact::Absent => (
            Permanent,
            "Create the ServiceAccount, or use another one in the Pod.",
        ),
        Fact::Unreadable(_) => (
            Unknown,
            "Create the ServiceAccount, or use another one in the Pod.",
        ),
    };
    let message = format!("{account} is missing, so the server refuses {subject}.");
    let finding = Finding::blocker(Code::ServiceAccountMissing, outlook, message)
        .seen(fact.describe(&account))
        .remedy(remedy);
    match fact {
        Fact::Found(_) => finding.about(account),
        _ => finding.culprit(account, "create"),
    }
}

/// For a budget that we could not read. The drain says more of those that it has.
pub fn budget(namespace: &str, name: &str) -> Finding {
    let budget = Object::within("PodDisruptionBudget", namespace, name);
    let message = format!("{budget} allows no eviction now.");
    Finding::blocker(Code::PdbExhausted, Unknown, message)
        .remedy("Look at the budget's status. Repair its Pods if some are not ready, and otherwise loosen the budget.")
        .culprit(budget, "describe")
}

/// Likewise.
pub fn overlap(namespace: &str, pod: &str) -> Finding {
    let pod = Object::within("Pod", namespace, pod);
    let message = format!(
        "More than one PodDisruptionBudget selects {pod}, and such a Pod can never be evicted."
    );
    Finding::blocker(Code::PdbOverlap, Unknown, message)
        .remedy("Narrow the budgets' selectors, or delete one of them, until each Pod has only one budget.")
        .command(format!(
            "kubectl -n {} get poddisruptionbudgets",
            quote(namespace)
        ))
        .about(pod)
}

/// `mutators` are the mutating webhooks and policies whose rules cover the object.
pub fn invalid(subject: &str, words: &str, mutators: &[Object]) -> Finding {
    let words = excerpt(words);
    let Some(first) = mutators.first() else {
        let message = format!("The server finds {subject} invalid: {words}.");
        return Finding::blocker(Code::ObjectInvalid, Permanent, message)
            .remedy("Correct the field that the server's answer names.");
    };
    let message = format!(
        "The server finds {subject} invalid, perhaps as changed by {}: {words}.",
        some_of(mutators, 3)
    );
    Finding::blocker(Code::ObjectInvalid, Permanent, message)
        .remedy(
            "Correct the field that the server's answer names. If a mutating webhook or policy adds it, exempt this object from that mutation.",
        )
        .culprit(first.clone(), "edit")
}
