//! The reads that tell apart what a policy's refusal words alike.

use super::reads;
use crate::{
    cluster::{Query, Server},
    diagnosis::{
        cause::{PolicyFault, PolicyRefusal},
        refusal::policy,
    },
    model::{
        admission::{Binding, ParamRef},
        answer::Fact,
        objects::Partial,
        request::Target,
        selector,
    },
    report::Object,
};

/// `namespace` is the refused request's, where a parameter that names none is looked for.
pub async fn read(server: &Server, refusal: &PolicyRefusal, namespace: &str) -> policy::Facts {
    let mut facts = policy::Facts::default();
    if !matches!(refusal.fault, PolicyFault::KindUnresolved(_)) {
        facts.policy = Some(
            reads::policy_object(server, refusal.phase, "admissionpolicies", &refusal.policy).await,
        );
    }
    let about_params = !matches!(refusal.fault, PolicyFault::Denied | PolicyFault::Error);
    let Some(kind) = facts.param_kind(refusal).filter(|_| about_params).cloned() else {
        return facts;
    };
    let served = server.resource(&kind.api_version, &kind.kind).await;
    if let (Fact::Found(resource), Some(binding)) = (&served, &refusal.binding) {
        let binding = reads::policy_object::<Binding>(
            server,
            refusal.phase,
            "admissionpolicybindings",
            binding,
        )
        .await;
        if let Some(reference) = binding
            .found()
            .and_then(|binding| binding.spec.param_ref.as_ref())
        {
            let scope = reference
                .namespace
                .as_deref()
                .filter(|own| !own.is_empty())
                .unwrap_or(namespace);
            let scope = (resource.namespaced && !scope.is_empty()).then(|| scope.to_owned());
            let target = Target {
                namespace: scope,
                ..Target::new(&kind.api_version, &resource.name)
            };
            facts.params = Some(params(server, &kind.kind, target, reference).await);
        }
    }
    facts.kind = Some(served);
    facts
}

async fn params(
    server: &Server,
    kind: &str,
    target: Target,
    reference: &ParamRef,
) -> (String, Fact<()>) {
    if let Some(name) = reference.name.as_ref().filter(|name| !name.is_empty()) {
        let object = Object {
            namespace: target.namespace.clone(),
            ..Object::global(kind, name)
        };
        return (
            object.to_string(),
            server.get_metadata(&target.named(name)).await.map(drop),
        );
    }
    let selector = selector::or_everything(reference.selector.as_ref());
    let query = Query {
        metadata_only: true,
        first_only: true,
        ..Query::labelled(&selector)
    };
    let any = server
        .list::<Partial>(&target, &query)
        .await
        .and_then(|found| found.first().map(drop));
    (format!("{kind} that matches \"{selector}\""), any)
}
