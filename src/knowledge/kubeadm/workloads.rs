//! What the static Pods and kube-proxy run with.

use std::{collections::BTreeMap, ptr};

use serde::{Deserialize, de::IgnoredAny};

use crate::model::{
    Labels,
    container::{self, Container, Mount, VolumeMount, WithContainers},
};

pub type DaemonSet = WithContainers<IgnoredAny>;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct StaticPod {
    pub metadata: Metadata,
    pub spec: PodSpec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    labels: Labels,
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    host_path: Option<HostPath>,
}

#[derive(Clone, Deserialize)]
struct HostPath {
    path: String,
}

impl StaticPod {
    /// The program, if this is the mirror Pod of a manifest named as kubeadm names its own.
    pub fn program(&self) -> Option<&str> {
        let Metadata {
            name,
            labels,
            annotations,
        } = &self.metadata;
        let program = labels.get("component")?;
        let is_kubeadms = annotations.contains_key("kubernetes.io/config.mirror")
            && *name == format!("{program}-{}", self.spec.node_name);
        is_kubeadms.then_some(program)
    }

    /// A LimitRange gave them to the mirror Pod, and the manifest may have none.
    pub fn has_default_resources(&self) -> bool {
        self.metadata
            .annotations
            .contains_key("kubernetes.io/limit-ranger")
    }

    /// The address and port that kubeadm will give this API server.
    pub fn endpoint(&self) -> Option<(&str, &str)> {
        const KEY: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
        let (address, port) = self.metadata.annotations.get(KEY)?.rsplit_once(':')?;
        Some((address.trim_matches(['[', ']']), port))
    }
}

impl PodSpec {
    pub fn running(&self, program: &str) -> Option<&Container> {
        container::running(program, &self.containers)
    }

    pub fn others<'a>(&'a self, main: &'a Container) -> impl Iterator<Item = &'a Container> {
        let all = self.init_containers.iter().chain(&self.containers);
        all.filter(move |it| !ptr::eq(*it, main))
    }

    pub fn volume_names(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().map(|it| it.name.as_str())
    }

    pub fn mounts(&self, container: &Container) -> Vec<Mount> {
        let of_host = |mount: &VolumeMount| {
            let mut named = self.volumes.iter().filter(|it| it.name == mount.name);
            Some(Mount {
                host: (&named.find_map(|it| it.host_path.as_ref())?.path).into(),
                at: (&mount.mount_path).into(),
            })
        };
        container.volume_mounts.iter().filter_map(of_host).collect()
    }
}
