//! The user's own manifests.

mod rules;

use crate::{
    cluster::each,
    findings::Outcome,
    knowledge::{
        Context, admission,
        admission::{Cause, Sender, cause_of, is_forbidden},
    },
    model::{Fact, Target, Verb, Write},
    settings::{Manifest, Settings},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let probes = async |sender| {
        let wanted = context.wanted(&context.settings.probes);
        let outcomes = each(wanted.map(async |(part, manifest)| {
            probe(sender, manifest, context.settings)
                .await
                .in_part(&part)
        }));
        outcomes.await.into_iter().collect()
    };
    context.on_each_server(probes).await
}

async fn probe(sender: Sender<'_>, manifest: &Manifest, settings: &Settings) -> Outcome {
    let (api_version, kind, name) = (&manifest.api_version, &manifest.kind, &manifest.name);
    let probes = &settings.probes;
    let (snapshot, url) = (sender.snapshot, sender.server.url.to_string());
    let label = format!(
        "the probe {kind} {}",
        name.as_deref().unwrap_or("with a generated name")
    );
    let resource = match sender.server.resource(api_version, kind).await {
        Fact::Absent if probes.iter().any(|other| rules::defines(other, manifest)) => {
            return Outcome::noting(format!(
                "{label}: its CRD is itself a probe, and a dry run does not install it"
            ));
        }
        Fact::Absent => {
            return rules::kind_missing(api_version, kind, &label)
                .on(&url)
                .affecting([label])
                .into();
        }
        Fact::Unreadable(failure) => {
            return admission::unread(&url, &format!("the discovery of {api_version}"), failure)
                .affecting([label])
                .into();
        }
        Fact::Found(resource) => resource,
    };
    let namespace = manifest.namespace.as_ref().unwrap_or(&settings.namespace);
    let target = Target {
        namespace: resource.namespaced.then(|| namespace.clone()),
        name: name.clone(),
        ..Target::new(api_version, &resource.name)
    };
    let create = Write::new(&label, Verb::Create, target, manifest.body.clone());
    let attempt = sender.send(&create).await;

    if let Some(Cause::NamespaceUnavailable { name }) = cause_of(&attempt)
        && probes
            .iter()
            .any(|other| other.kind == "Namespace" && other.name.as_ref() == Some(name))
        && let Fact::Absent = snapshot
            .metadata(&Target::new("v1", "namespaces").named(name))
            .await
    {
        return Outcome::noting(format!(
            "{label}: its Namespace is itself a probe, and a dry run does not create it"
        ));
    }
    let created = sender.conclude(&create, &attempt).await;
    let exists = cause_of(&attempt) == Some(&Cause::AlreadyExists);
    let was_turned_down = is_forbidden(&attempt)
        || created
            .findings
            .iter()
            .any(|it| it.code.is_about_the_object());
    let stored = match name {
        Some(_) if exists || was_turned_down => {
            snapshot.metadata(&create.target).await.into_found()
        }
        _ => None,
    };
    if !exists && stored.is_none() {
        return created;
    }
    // Applying it would be an update, whatever a second create is told.
    let apply = Write {
        verb: Verb::Apply,
        stored_labels: stored.map(|it| it.labels),
        ..create
    };
    let attempt = sender.send(&apply).await;
    if is_forbidden(&attempt) && created.findings.is_empty() {
        return Outcome::unjudged(
            format!("{label} exists, and was tried only as a create"),
            "patching it is forbidden",
        );
    }
    sender.conclude(&apply, &attempt).await
}
