//! What the static Pods and kube-proxy run with. The shared Pod type leaves that out, to stay small.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

use super::arguments::{self, Argument};
use crate::model::objects::Labels;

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
#[serde(default)]
pub struct DaemonSet {
    spec: DaemonSetSpec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct DaemonSetSpec {
    template: Template,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    name: String,
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    volume_mounts: Vec<VolumeMount>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeMount {
    name: String,
    mount_path: String,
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

/// A part of the host's files, and where a container sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub host: PathBuf,
    pub at: PathBuf,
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

    /// The address and port that kubeadm will give this API server.
    pub fn endpoint(&self) -> Option<(&str, &str)> {
        const KEY: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
        let (address, port) = self.metadata.annotations.get(KEY)?.rsplit_once(':')?;
        Some((address.trim_matches(['[', ']']), port))
    }
}

impl DaemonSet {
    pub fn arguments(&self) -> Vec<Argument> {
        let container = self.spec.template.spec.container("kube-proxy");
        container.map(Container::arguments).unwrap_or_default()
    }
}

impl PodSpec {
    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|it| it.name == name)
    }

    pub fn mounts(&self, container: &Container) -> Vec<Mount> {
        let of_host = |mount: &VolumeMount| {
            let volume = self.volumes.iter().find(|it| it.name == mount.name)?;
            Some(Mount {
                host: (&volume.host_path.as_ref()?.path).into(),
                at: (&mount.mount_path).into(),
            })
        };
        container.volume_mounts.iter().filter_map(of_host).collect()
    }
}

impl Container {
    pub fn arguments(&self) -> Vec<Argument> {
        arguments::parse(self.command.iter().chain(&self.args).map(String::as_str))
    }

    /// The image without its own name and tag.
    pub fn repository(&self) -> &str {
        self.image
            .rsplit_once('/')
            .map_or("docker.io/library", |(repository, _)| repository)
    }
}
