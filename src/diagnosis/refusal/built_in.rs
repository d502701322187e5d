//! The API server's own admission plugins refuse.

use crate::{
    diagnosis::cause::BuiltInFault,
    model::{answer::Fact, objects::Partial},
    report::{
        Code, Finding, Object,
        Outlook::{Permanent, Transient, Unknown},
        text::{excerpt, quote, some_of},
    },
};

/// `limit_ranges` are those of `namespace`: their plugin does not say which one refused.
pub fn fault(
    fault: &BuiltInFault,
    subject: &str,
    namespace: &str,
    limit_ranges: &[Partial],
) -> Finding {
    let quota = |code, outlook, name: &str, verdict: &str, remedy: &str, verb| {
        let quota = Object::within("ResourceQuota", namespace, name);
        Finding::blocker(code, outlook, format!("{quota} {verdict} {subject}."))
            .remedy(remedy)
            .command(quota.kubectl(verb))
            .about(quota)
    };
    match fault {
        BuiltInFault::PodSecurity => {
            let namespace = Object::global("Namespace", namespace);
            Finding::blocker(
                Code::PodSecurityDenied,
                Permanent,
                format!("Pod Security in {namespace} refuses {subject}."),
            )
            .remedy("Lower the namespace's enforced level for the time of the upgrade.")
            .command(format!(
                "{} --overwrite pod-security.kubernetes.io/enforce=privileged",
                namespace.kubectl("label")
            ))
            .about(namespace)
        }
        BuiltInFault::QuotaUncounted { quota: name } => {
            let remedy = "If it lasts, check that kube-controller-manager is running.";
            quota(
                Code::QuotaNotReady,
                Transient,
                name,
                "has not been counted yet, and so refuses",
                remedy,
                "describe",
            )
        }
        // Finished Jobs and Pods give their share back.
        BuiltInFault::QuotaExceeded {
            quota: name,
            allows_none,
        } => {
            let outlook = if *allows_none { Permanent } else { Unknown };
            quota(
                Code::QuotaDenied,
                outlook,
                name,
                "has no room for",
                "Raise the quota, or free some of it.",
                "edit",
            )
        }
        BuiltInFault::QuotaNeedsLimits { quota: name } => {
            let remedy = "Add a LimitRange with defaults to the namespace, or take those resources \
                          out of the quota.";
            quota(
                Code::QuotaDenied,
                Permanent,
                name,
                "wants requests or limits, and there are none on",
                remedy,
                "edit",
            )
        }
        BuiltInFault::LimitRange => {
            let culprit = match limit_ranges {
                [only] => Object::within("LimitRange", namespace, &only.metadata.name),
                _ => Object::global("Namespace", namespace),
            };
            Finding::blocker(
                Code::LimitRangeDenied,
                Permanent,
                format!("A LimitRange in namespace {namespace} refuses {subject}."),
            )
            .about(culprit)
            .remedy(
                "Give the LimitRange container defaults that meet its own bounds, or loosen it.",
            )
            .command(format!("kubectl -n {} edit limitrange", quote(namespace)))
        }
    }
}

pub fn namespace_unavailable(name: &str, subject: &str, fact: &Fact<Partial>) -> Finding {
    let namespace = Object::global("Namespace", name);
    let (outlook, state) = match fact {
        Fact::Absent => (Permanent, "does not exist"),
        Fact::Found(found) if found.metadata.deletion_timestamp.is_some() => {
            (Permanent, "is being deleted")
        }
        Fact::Found(_) => (Transient, "is new to this server"),
        Fact::Unreadable(_) => (Unknown, "is missing or being deleted"),
    };
    Finding::blocker(
        Code::NamespaceUnavailable,
        outlook,
        format!("{namespace} {state}, so the server refuses {subject}."),
    )
    .seen(fact.describe(&namespace))
    .remedy("Name another namespace, or create this one once it is gone.")
    .command(namespace.kubectl("create"))
    .about(namespace)
}

pub fn service_account_missing(account: Object, subject: &str, fact: &Fact<Partial>) -> Finding {
    let (outlook, remedy) = match fact {
        _ if account.name == "default" => (
            Transient,
            "If it lasts, check kube-controller-manager, which creates it; or create it yourself.",
        ),
        Fact::Absent => (Permanent, "Create it, or name another."),
        Fact::Found(_) | Fact::Unreadable(_) => (Unknown, "Create it, or name another."),
    };
    Finding::blocker(
        Code::ServiceAccountMissing,
        outlook,
        format!("{account} is missing, so the server refuses {subject}."),
    )
    .seen(fact.describe(&account))
    .remedy(remedy)
    .command(account.kubectl("create"))
    .about(account)
}

/// `mutators` are the mutating webhooks and policies whose rules cover the object.
pub fn invalid(subject: &str, words: &str, mutators: &[Object]) -> Finding {
    let words = excerpt(words);
    let Some(first) = mutators.first() else {
        return Finding::blocker(
            Code::ObjectInvalid,
            Permanent,
            format!("The server finds {subject} invalid: {words}."),
        )
        .remedy("Correct what the evidence names.");
    };
    let message = format!(
        "The server finds {subject} invalid, perhaps as changed by {}: {words}.",
        some_of(mutators, 3)
    );
    Finding::blocker(Code::ObjectInvalid, Permanent, message)
        .about(first.clone())
        .remedy(
            "Correct what the evidence names; if a mutation adds it, exclude this \
             object from that mutation.",
        )
        .command(first.kubectl("edit"))
}

/// An operator that is being installed brings its CRDs in time.
pub fn probe_kind_missing(api_version: &str, kind: &str, subject: &str) -> Finding {
    Finding::blocker(
        Code::ProbeKindMissing,
        Unknown,
        format!("The server does not serve {kind} ({api_version}), the kind of {subject}."),
    )
    .about(Object::global(
        "CustomResourceDefinition",
        &format!("{kind} ({api_version})"),
    ))
    .seen(format!("Discovery of {api_version} does not list {kind}."))
    .remedy("Install its CRD, or correct the probe's apiVersion and kind.")
    .command("kubectl api-resources")
}
