//! An admission policy refuses.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use super::cause::{PolicyFault, PolicyRefusal};
use crate::{
    findings::{Code, Finding},
    model::{
        Fact, Object,
        Outlook::{self, Permanent, Transient, Unknown},
        ParamKind, Phase, Policy, Validation,
    },
    text::excerpt,
};

/// The follow-up reads. Each is None where the ones before leave no reason or no way to make it.
#[derive(Default)]
pub struct Facts {
    pub policy: Option<Fact<Policy>>,
    pub kind: Option<Fact<APIResource>>,
    /// What the binding refers to, in words, and whether there is any such object.
    pub params: Option<(String, Fact<()>)>,
}

impl Facts {
    pub fn param_kind<'a>(&'a self, refusal: &'a PolicyRefusal) -> Option<&'a ParamKind> {
        match &refusal.fault {
            PolicyFault::KindUnresolved(kind) => Some(kind),
            _ => self.policy.as_ref()?.found()?.spec.param_kind.as_ref(),
        }
    }
}

struct Case<'a> {
    refusal: &'a PolicyRefusal,
    subject: &'a str,
    policy: Object,
}

pub fn finding(refusal: &PolicyRefusal, subject: &str, facts: &Facts) -> Finding {
    let case = Case {
        refusal,
        subject,
        policy: refusal.phase.policy(&refusal.policy),
    };
    let policy = facts.policy.as_ref().and_then(Fact::found);
    let finding = match (&refusal.fault, facts.param_kind(refusal), &facts.kind) {
        _ if policy.is_some_and(|policy| are_own_words(refusal, policy)) => case.denied(),
        (PolicyFault::Denied, ..) => case.denied(),
        (PolicyFault::Error, ..) => case.error(),
        (_, Some(kind), Some(Fact::Absent)) => case.kind_missing(kind),
        (PolicyFault::KindUnresolved(kind), _, served) => case.kind_stale(kind, served.as_ref()),
        (PolicyFault::NotSynced, ..) => case.not_synced(facts),
        (PolicyFault::NoParams, kind, _) => case.no_params(kind, facts),
    };
    match &facts.policy {
        Some(unread @ Fact::Unreadable(_)) => finding.seen(unread.describe(&case.policy)),
        _ => finding,
    }
}

/// Whether words that sound like the server's are the policy's own.
fn are_own_words(refusal: &PolicyRefusal, Policy { spec, .. }: &Policy) -> bool {
    let words = refusal.words.trim();
    let server_could_say = match (&refusal.fault, &spec.param_kind) {
        (PolicyFault::NotSynced | PolicyFault::NoParams, None) => false,
        (PolicyFault::NotSynced, Some(kind)) => words.contains(&format!(
            "APIVersion:{},Kind:{},",
            kind.api_version, kind.kind
        )),
        _ => true,
    };
    let opening: String = words.chars().take("failed to configure".len()).collect();
    let says = |rule: &Validation| {
        rule.message.trim() == words || rule.message_expression.contains(&opening)
    };
    refusal.phase == Phase::Validating
        && refusal.binding.is_some()
        && (!server_could_say || spec.validations.iter().any(says))
}

impl Case<'_> {
    fn refuses(&self, code: Code, outlook: Outlook, why: &str) -> Finding {
        let message = format!("{} refuses {}{why}.", self.policy, self.subject);
        Finding::blocker(code, outlook, message).about(self.policy.clone())
    }

    fn edit_binding(&self) -> String {
        let kind = format!("{}Binding", self.policy.kind);
        let binding = self
            .refusal
            .binding
            .as_ref()
            .map(|it| Object::global(&kind, it));
        binding.as_ref().unwrap_or(&self.policy).kubectl("edit")
    }

    fn denied(&self) -> Finding {
        self.refuses(
            Code::PolicyDenied,
            Permanent,
            &format!(": {}", excerpt(&self.refusal.words)),
        )
        .remedy(
            "Exempt this request in the policy or its binding, or set the binding's \
             validationActions to Warn for the upgrade.",
        )
        .command(self.edit_binding())
    }

    fn error(&self) -> Finding {
        self.refuses(
            Code::PolicyError,
            Permanent,
            &format!(
                " because it cannot be evaluated: {}",
                excerpt(&self.refusal.words)
            ),
        )
        .remedy("Correct the policy; guard fields that may be absent with has().")
        .command(self.policy.kubectl("edit"))
    }

    fn kind_missing(&self, kind: &ParamKind) -> Finding {
        self.refuses(
            Code::PolicyParamKindMissing,
            Permanent,
            &format!(" because its paramKind {kind} is not served"),
        )
        .seen(format!(
            "Discovery of {} does not list {}.",
            kind.api_version, kind.kind
        ))
        .remedy(
            "Install the CRD with that version served, or correct the paramKind, or \
             delete the policy's bindings.",
        )
        .command(self.policy.kubectl("edit"))
    }

    fn kind_stale(&self, kind: &ParamKind, served: Option<&Fact<APIResource>>) -> Finding {
        let (outlook, discovery) = match served {
            Some(Fact::Unreadable(failure)) => (Unknown, format!("failed: {failure}")),
            _ => (Transient, format!("lists {}.", kind.kind)),
        };
        let why = format!(" until this API server notices its paramKind {kind}");
        self.refuses(Code::PolicyParamKindStale, outlook, &why)
            .seen(format!("Discovery of {} {discovery}", kind.api_version))
            .remedy(
                "Wait: each API server recovers within 30s of its start. To prevent this, keep the \
                 upgrade's writes out of the policy's matchConstraints.",
            )
    }

    fn not_synced(&self, facts: &Facts) -> Finding {
        let (outlook, evidence) = match &facts.params {
            Some((params, unread @ Fact::Unreadable(_))) => (Unknown, unread.describe(params)),
            Some(_) => (Transient, "The parameters can be read.".into()),
            None => (Unknown, String::new()),
        };
        let why = " until this API server has loaded its parameters";
        self.refuses(Code::PolicyParamNotSynced, outlook, why)
            .seen(evidence)
            .remedy(
                "If it lasts, make sure that the parameters can be listed; a conversion \
                 webhook that is down prevents it.",
            )
    }

    fn no_params(&self, kind: Option<&ParamKind>, facts: &Facts) -> Finding {
        let missing = |outlook, params: &str| {
            self.refuses(
                Code::PolicyParamMissing,
                outlook,
                &format!(" because it finds no {params}"),
            )
            .remedy("Create the parameter, or set the binding's parameterNotFoundAction to Allow.")
            .command(self.edit_binding())
        };
        let Some((params, fact)) = &facts.params else {
            return missing(Unknown, "parameter");
        };
        let finding = match fact {
            Fact::Absent => missing(Permanent, params),
            Fact::Unreadable(_) => missing(Unknown, params),
            Fact::Found(()) => {
                // A CRD's informer is restarted and catches up. A built-in kind's is shared, and
                // stays dead.
                let outlook = if kind.is_some_and(ParamKind::is_built_in) {
                    Permanent
                } else {
                    Unknown
                };
                self.refuses(
                    Code::PolicyParamCacheStuck,
                    outlook,
                    &format!(" because this API server's cache lacks {params}, which exists"),
                )
                .remedy("Restart this API server; with kubeadm, run this on its node.")
                .command("crictl stop $(crictl ps -q --name kube-apiserver)")
            }
        };
        finding.seen(fact.describe(params))
    }
}
