//! What kubeadm keeps in a cluster, and what it sends.

pub mod configuration;
pub mod job;

use std::rc::Rc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::Expression;
use serde_json::Value;

use crate::{
    cluster::Snapshot,
    findings::Outcome,
    model::{
        SYSTEM,
        answer::Fact,
        objects::{CONTROL_PLANE_LABEL, Node},
        request::Target,
    },
};

pub async fn control_plane_nodes(snapshot: &Snapshot<'_>) -> Fact<Vec<Rc<Node>>> {
    snapshot
        .nodes_labelled(Expression::Exists(CONTROL_PLANE_LABEL.into()).into())
        .await
}

/// As stored in `kubeadm-config`; null where there is none.
pub async fn cluster_configuration(snapshot: &Snapshot<'_>, outcome: &mut Outcome) -> Value {
    let config = snapshot
        .get::<ConfigMap>(
            &Target::of::<ConfigMap>()
                .within(SYSTEM)
                .named("kubeadm-config"),
        )
        .await;
    let config = outcome.require(snapshot, "the ConfigMap kubeadm-config", config);
    let text = config.and_then(|config| config.data?.remove("ClusterConfiguration"));
    let documents = crate::input::yaml_documents(&text.unwrap_or_default());
    documents.into_iter().flatten().next().unwrap_or_default()
}

pub fn mirror_pod_name(node: &str) -> String {
    format!("kube-apiserver-{node}")
}
