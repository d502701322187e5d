//! The user's own manifests.

use futures_util::future::join_all;

use super::{Context, Outcome, each, shared::attempt};
use crate::{
    cluster::Server,
    diagnosis::{cause::Cause, refusal::built_in},
    model::{
        answer::Fact,
        request::{Target, Verb, Write},
    },
    settings::{Manifest, Settings},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let on_each = context.servers.iter().map(|server| {
        let parts = context
            .settings
            .probes
            .iter()
            .enumerate()
            .map(|(index, manifest)| (index.to_string(), manifest));
        let wanted = parts.filter(|(part, _)| context.wants(part));
        each(wanted.map(async |(part, manifest)| {
            probe(server, manifest, context.settings)
                .await
                .in_part(&part)
        }))
    });
    join_all(on_each).await.into_iter().flatten().collect()
}

async fn probe(server: &Server, manifest: &Manifest, settings: &Settings) -> Outcome {
    let Manifest {
        api_version,
        kind,
        name,
        ..
    } = manifest;
    let label = format!(
        "the probe {kind} {}",
        name.as_deref().unwrap_or("with a generated name")
    );
    let resource = match server.resource(api_version, kind).await {
        Fact::Absent if settings.probes.iter().any(|other| defines(other, manifest)) => {
            return Outcome::skipping(format!(
                "{label}: its CRD is itself a probe, and a dry run does not install it"
            ));
        }
        Fact::Absent => {
            return built_in::probe_kind_missing(api_version, kind, &label)
                .on(&server.url)
                .affecting([label])
                .into();
        }
        Fact::Unreadable(failure) => {
            return super::explain_read(server, &format!("discovery of {api_version}"), failure)
                .await
                .into();
        }
        Fact::Found(resource) => resource,
    };
    let namespace = resource.namespaced.then(|| {
        manifest
            .namespace
            .clone()
            .unwrap_or(settings.namespace.clone())
    });
    let target = Target {
        namespace,
        name: name.clone(),
        ..Target::new(api_version, &resource.name)
    };
    let create = Write::new(label, Verb::Create, target, manifest.body.clone());
    let attempt = attempt::send(server, &create).await;

    if let Some(Cause::NamespaceUnavailable { name }) = attempt::cause(&attempt)
        && settings
            .probes
            .iter()
            .any(|other| other.kind == "Namespace" && other.name.as_ref() == Some(name))
        && matches!(
            server
                .get_metadata(&Target::new("v1", "namespaces").named(name))
                .await,
            Fact::Absent
        )
    {
        return Outcome::skipping(format!(
            "{}: its Namespace is itself a probe, and a dry run does not create it",
            create.label
        ));
    }
    let created = attempt::conclude(server, &create, &attempt).await;
    let was_turned_down = attempt::is_forbidden(&attempt)
        || created
            .findings
            .iter()
            .any(|finding| finding.code.is_about_the_object());
    let exists = attempt::cause(&attempt) == Some(&Cause::AlreadyExists)
        || (was_turned_down
            && name.is_some()
            && server.get_metadata(&create.target).await.found().is_some());
    if !exists {
        return created;
    }
    // Applying it would be an update, whatever a second create is told.
    let apply = Write {
        verb: Verb::Apply,
        ..create
    };
    let attempt = attempt::send(server, &apply).await;
    if attempt::is_forbidden(&attempt) && created.findings.is_empty() {
        return Outcome::skipping(format!(
            "{} exists, and was tried only as a create: patching it is forbidden",
            apply.label
        ));
    }
    attempt::conclude(server, &apply, &attempt).await
}

fn defines(definition: &Manifest, manifest: &Manifest) -> bool {
    let spec = &definition.body["spec"];
    definition.kind == "CustomResourceDefinition"
        && spec["names"]["kind"] == manifest.kind
        && spec["group"] == Target::new(&manifest.api_version, "").group
}
