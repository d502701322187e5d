//! An admission webhook refuses, fails or is slow.

use std::time::Duration;

use super::cause::WebhookFault;
use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    model::{
        Attributes, Backends, Fact, Object,
        Outlook::{self, Permanent, Unknown},
        Phase, Pod, Reach, SYSTEM, Target, User, Webhook,
    },
    text::{excerpt, quote, some_of, span},
};

#[derive(Default)]
pub struct Facts {
    /// The server names only the hook. This is that hook in its configuration.
    pub found: Option<Webhook>,
    pub backends: Option<Backends>,
    /// How long the newest of its Pods has been trying to start.
    pub failing_for: Option<Duration>,
}

fn blame(finding: Finding, hook: &str, found: Option<&Webhook>) -> Finding {
    let finding = finding.concerning(hook);
    match found {
        Some(webhook) => finding.culprit(webhook.object(), "edit"),
        None => finding
            .command("kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations")
            .about(Object::global("Webhook", hook)),
    }
}

pub fn denied(hook: &str, words: &str, subject: &str, facts: &Facts) -> Finding {
    let message = format!("Webhook {hook} refuses {subject}: {}.", excerpt(words));
    let finding = Finding::blocker(Code::WebhookDenied, Permanent, message).remedy(
        "Exempt this request in the rule that the webhook enforces, or in its configuration.",
    );
    blame(finding, hook, facts.found.as_ref())
}

pub fn failed(hook: &str, fault: WebhookFault, subject: &str, facts: &Facts) -> Finding {
    let (found, backends) = (facts.found.as_ref(), facts.backends.as_ref());
    let blocker = |code, outlook, state: &str| {
        let message = format!("Webhook {hook} {state}, so the server refuses {subject}.");
        Finding::blocker(code, outlook, message)
    };
    let service_gone = backends.is_some_and(|backends| matches!(backends.service, Fact::Absent));
    let none_ready =
        backends.filter(|backends| backends.ready().is_some_and(|ready| ready.is_empty()));
    let finding = match (fault, none_ready) {
        _ if service_gone || fault == WebhookFault::ServiceMissing => blocker(
            Code::WebhookServiceMissing,
            if service_gone { Permanent } else { Unknown },
            "points at a Service that does not exist",
        )
        .remedy(
            "Reinstall what served the webhook, or remove the webhook if that was \
             uninstalled.",
        ),
        // An injector or the operator itself may be about to renew the bundle.
        (WebhookFault::Untrusted, _) => blocker(
            Code::WebhookUntrusted,
            Unknown,
            "has a certificate that its caBundle does not vouch for",
        )
        .remedy("Renew the webhook's certificate or its caBundle."),
        (_, Some(backends)) => blocker(
            Code::WebhookUnreachable,
            if backends.are_starting() {
                Outlook::after(facts.failing_for)
            } else {
                Unknown
            },
            "has no ready Pod behind its Service",
        )
        .remedy("Bring its Pods up, or set its failurePolicy to Ignore for the upgrade.")
        .command(format!(
            "kubectl -n {} get pods",
            quote(&backends.name.namespace)
        )),
        (WebhookFault::Slow, _) => {
            blocker(Code::WebhookSlow, Unknown, "does not answer in time").remedy(SLOW_REMEDY)
        }
        _ => blocker(Code::WebhookUnreachable, Unknown, "cannot be called").remedy(
            "Check the webhook's server and the network to it, or set its \
             failurePolicy to Ignore for the upgrade.",
        ),
    };
    blame(
        backends.map_or(finding.clone(), |backends| {
            finding.seen(backends.describe())
        }),
        hook,
        found,
    )
    .met_by(subject)
}

/// If the stored objects alone show that a call would fail. Every Service that selects Pods has a
/// slice, so one with none is reached in a way that we do not know.
pub fn down(subject: &str, facts: &Facts) -> Option<Finding> {
    let (webhook, backends) = facts.found.as_ref().zip(facts.backends.as_ref())?;
    let has_slices = backends
        .slices
        .found()
        .is_some_and(|slices| !slices.is_empty());
    let none_ready = has_slices && backends.ready().is_some_and(|ready| ready.is_empty());
    (none_ready || matches!(backends.service, Fact::Absent))
        .then(|| failed(&webhook.name, WebhookFault::Unreachable, subject, facts))
}

const OPEN_REMEDY: &str = "Repair the webhook, or lower its timeoutSeconds.";
const SLOW_REMEDY: &str = "Repair the webhook, or lower its timeoutSeconds and set its \
                           failurePolicy to Ignore for the upgrade.";

fn blame_among(finding: Finding, suspects: &[&Webhook]) -> Finding {
    let describe = |hook: &&Webhook| {
        format!(
            "{} ({}, timeout {})",
            hook.name,
            hook.object(),
            span(hook.timeout())
        )
    };
    match suspects.iter().max_by_key(|hook| hook.timeout()) {
        Some(likeliest) => {
            let finding = finding.seen(format!(
                "These webhooks match the request: {}.",
                some_of(suspects.iter().map(describe), 5)
            ));
            blame(finding, &likeliest.name, Some(likeliest))
        }
        None => finding,
    }
}

fn one_of(suspects: &[&Webhook]) -> String {
    match suspects {
        [] => "A webhook".into(),
        [only] => format!("Webhook {}", only.name),
        several => format!(
            "One of the webhooks {}",
            some_of(several.iter().map(|hook| &hook.name), 3)
        ),
    }
}

/// The request timed out on a ready server, which does not say where. Even `Ignore` does not help
/// then.
pub fn hanging(subject: &str, suspects: &[&Webhook]) -> Finding {
    let message = format!(
        "{} holds up {subject} until the request times out.",
        one_of(suspects)
    );
    let fail_open = !suspects.is_empty() && suspects.iter().all(|hook| !hook.fails_closed());
    let remedy = if fail_open { OPEN_REMEDY } else { SLOW_REMEDY };
    blame_among(
        Finding::blocker(Code::WebhookSlow, Unknown, message).remedy(remedy),
        suspects,
    )
}

/// Admitted, but only after a webhook that fails open had used up its time.
pub fn slow(subject: &str, took: Duration, covering: &[Webhook]) -> Option<Finding> {
    let suspects: Vec<_> = covering
        .iter()
        .filter(|hook| !hook.fails_closed() && hook.timeout() <= took)
        .collect();
    let message = format!(
        "{} seems to time out, and delays {subject}.",
        one_of(&suspects)
    );
    let finding = Finding::note(Code::WebhookSlow, Unknown, message)
        .seen(format!("Admitted after {}.", span(took)))
        .remedy(OPEN_REMEDY);
    (!suspects.is_empty()).then(|| blame_among(finding, &suspects))
}

/// Completes "Only a warning: ...".
pub const UNDECIDED: &str = "its matchConditions may exempt these requests, and rest on something \
                             that cannot be known beforehand";

/// What a finding that holds for requests that match is worth, for those of that reach.
pub fn as_far_as(finding: Finding, reach: Reach) -> Option<Finding> {
    (reach != Reach::Exempt)
        .then(|| finding.demoted_if(reach == Reach::Unknown, Doubtful, UNDECIDED))
}

/// The creation of a Pod behind the webhook's Service: one like `pod`, or else any.
pub fn own_pod(webhook: &Webhook, backends: &Backends, pod: Option<&Pod>) -> Attributes {
    let target = Target::new("v1", "pods").within(&backends.name.namespace);
    let create = |labels| Attributes::new("CREATE", target.clone(), labels);
    let any = create(backends.labels().cloned().unwrap_or_default());
    let mut request = match pod {
        Some(pod) => create(pod.metadata.labels.clone()).with_no_other_labels(),
        None => any.clone(),
    };
    // The stored labels include what mutations add, and a mutating webhook is called before that.
    if webhook.phase == Phase::Mutating {
        request.sure_labels = any.sure_labels;
    }
    let account = pod.and_then(Pod::controller).and_then(|owner| {
        match (owner.api_version.as_str(), owner.kind.as_str()) {
            ("apps/v1", "ReplicaSet") => Some("replicaset-controller"),
            ("apps/v1", "StatefulSet") => Some("statefulset-controller"),
            ("apps/v1", "DaemonSet") => Some("daemon-set-controller"),
            _ => None,
        }
    });
    let user = account.map(|name| User::service_account(SYSTEM, name).info());
    request
        .by(user.unwrap_or_default())
        .called("its own replacement Pod")
}
