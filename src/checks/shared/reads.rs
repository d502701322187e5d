//! Reads that several checks make.

use futures_util::future::join;
use k8s_openapi::api::{
    core::v1::{self as core, Namespace, Service},
    discovery::v1::EndpointSlice,
};
use serde::de::DeserializeOwned;

use crate::{
    cluster::{Query, Server},
    model::{
        admission::{Backends, Phase, ServiceName, Webhook, WebhookConfiguration},
        answer::Fact,
        matching::Namespaces,
        objects::{Node, Partial},
        request::{Target, Write},
    },
};

/// Mutating policies are at one of these, depending on the server's version and flags.
const POLICY_VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];

pub fn metadata_only() -> Query {
    Query {
        metadata_only: true,
        ..Query::default()
    }
}

pub async fn nodes(server: &Server) -> Fact<Vec<Node>> {
    server
        .list(&Target::of::<core::Node>(), &Query::default())
        .await
}

pub async fn namespaces(server: &Server) -> Fact<Namespaces> {
    let listed = server
        .list::<Partial>(&Target::of::<Namespace>(), &metadata_only())
        .await;
    listed.map(|all| {
        Namespaces(
            all.into_iter()
                .map(|one| (one.metadata.name, one.metadata.labels))
                .collect(),
        )
    })
}

pub async fn webhooks(server: &Server) -> Fact<Vec<Webhook>> {
    let of = async |phase: Phase| {
        let listed = server
            .list::<WebhookConfiguration>(
                &phase.target("v1", "webhookconfigurations"),
                &Query::default(),
            )
            .await;
        listed.map(|all| {
            all.into_iter()
                .flat_map(|configuration| configuration.into_webhooks(phase))
                .collect::<Vec<_>>()
        })
    };
    match join(of(Phase::Mutating), of(Phase::Validating)).await {
        (Fact::Found(mutating), validating) => {
            validating.map(|validating| [mutating, validating].concat())
        }
        (unread, _) => unread,
    }
}

/// The webhooks whose rules and selectors cover `write`.
pub async fn webhooks_on(server: &Server, write: &Write) -> Fact<Vec<Webhook>> {
    let (webhooks, namespaces) = join(webhooks(server), namespaces(server)).await;
    let namespaces = namespaces.found().cloned().unwrap_or_default();
    webhooks.map(|all| {
        all.into_iter()
            .filter(|webhook| webhook.scope.covers(&write.into(), &namespaces))
            .collect()
    })
}

pub async fn backends(server: &Server, name: &ServiceName) -> Backends {
    let (service, slices) = (
        Target::of::<Service>().within(&name.namespace),
        Target::of::<EndpointSlice>().within(&name.namespace),
    );
    let query = Query::labelled(format!("kubernetes.io/service-name={}", name.name));
    let (service, slices) = join(
        server.get(&service.named(&name.name)),
        server.list(&slices, &query),
    )
    .await;
    Backends {
        name: name.clone(),
        service,
        slices,
    }
}

/// `resource` is "admissionpolicies" or "admissionpolicybindings".
pub async fn policy_objects<T: DeserializeOwned>(
    server: &Server,
    phase: Phase,
    resource: &str,
) -> Fact<Vec<T>> {
    at_served_version(async |version| {
        server
            .list(&phase.target(version, resource), &Query::default())
            .await
    })
    .await
}

pub async fn policy_object<T: DeserializeOwned>(
    server: &Server,
    phase: Phase,
    resource: &str,
    name: &str,
) -> Fact<T> {
    at_served_version(async |version| {
        server
            .get(&phase.target(version, resource).named(name))
            .await
    })
    .await
}

async fn at_served_version<T>(read: impl AsyncFn(&str) -> Fact<T>) -> Fact<T> {
    for version in POLICY_VERSIONS {
        match read(version).await {
            Fact::Absent => {}
            fact => return fact,
        }
    }
    Fact::Absent
}
