//! What kubeadm keeps in a cluster, and what it sends.

pub mod configuration;
pub mod job;
pub mod stored;

use std::rc::Rc;

use kube::core::Expression;

use self::{configuration::ClusterConfiguration, stored::KUBEADM};
use crate::{
    cluster::Snapshot,
    findings::Outcome,
    model::{
        answer::Fact,
        objects::{CONTROL_PLANE_LABEL, Node},
    },
};

pub async fn control_plane_nodes(snapshot: &Snapshot<'_>) -> Fact<Vec<Rc<Node>>> {
    snapshot
        .nodes_labelled(Expression::Exists(CONTROL_PLANE_LABEL.into()).into())
        .await
}

pub async fn cluster_configuration(
    snapshot: &Snapshot<'_>,
    outcome: &mut Outcome,
) -> ClusterConfiguration {
    let stored = snapshot.get(&KUBEADM.target()).await;
    let stored = outcome.require(snapshot, "the ConfigMap kubeadm-config", stored);
    let document = stored.and_then(|it| KUBEADM.document(&it));
    ClusterConfiguration(document.unwrap_or_default())
}

pub fn mirror_pod_name(node: &str) -> String {
    format!("kube-apiserver-{node}")
}
