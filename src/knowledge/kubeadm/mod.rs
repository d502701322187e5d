//! What kubeadm keeps in a cluster, and what it sends.

mod configuration;
pub mod job;
pub mod manifests;
pub mod patches;
mod patching;
pub mod stored;
pub mod workloads;

use std::rc::Rc;

use k8s_openapi::api::core::v1 as core;
use kube::core::Expression;

pub use self::configuration::{
    API_SERVER, CONTROLLER_MANAGER, ClusterConfiguration, ETCD, SCHEDULER, SECTIONS, section_of,
};
use self::stored::KUBEADM;
use crate::{
    cluster::{Query, Readable, Snapshot},
    findings::Outcome,
    model::{CONTROL_PLANE_LABEL, Fact, Node, Pod, SYSTEM, Target},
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

pub async fn control_plane_pods(snapshot: &Snapshot<'_>) -> Fact<Vec<Rc<Pod>>> {
    let tier = Expression::Equal("tier".into(), "control-plane".into());
    snapshot.pods_labelled(SYSTEM, &tier.into()).await
}

/// Of kube-system, with more of each than the shared Pod type keeps.
pub async fn pods_labelled<T: Readable>(snapshot: &Snapshot<'_>, labels: &str) -> Fact<Rc<Vec<T>>> {
    let target = Target::system::<core::Pod>();
    snapshot.list(&target, &Query::labelled(labels)).await
}
