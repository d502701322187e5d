//! The three ConfigMaps that kubeadm keeps its configuration in.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

use crate::{
    input,
    model::{Object, SYSTEM, Target},
};

pub struct Source {
    pub name: &'static str,
    pub key: &'static str,
    pub kind: &'static str,
    /// The only one that there is. None for kubeadm's own, which depends on the release.
    pub api_version: Option<&'static str>,
    /// The `kubeadm init phase` that stores it.
    pub phase: &'static str,
    pub is_required: bool,
}

pub const KUBEADM: Source = Source {
    name: "kubeadm-config",
    key: "ClusterConfiguration",
    kind: "ClusterConfiguration",
    api_version: None,
    phase: "upload-config kubeadm",
    is_required: true,
};

pub const KUBELET: Source = Source {
    name: "kubelet-config",
    key: "kubelet",
    kind: "KubeletConfiguration",
    api_version: Some("kubelet.config.k8s.io/v1beta1"),
    phase: "upload-config kubelet",
    is_required: true,
};

pub const KUBE_PROXY: Source = Source {
    name: "kube-proxy",
    key: "config.conf",
    kind: "KubeProxyConfiguration",
    api_version: Some("kubeproxy.config.k8s.io/v1alpha1"),
    phase: "addon kube-proxy",
    is_required: false,
};

impl Source {
    pub fn object(&self) -> Object {
        Object::within("ConfigMap", SYSTEM, self.name)
    }

    pub fn target(&self) -> Target {
        Target::system::<ConfigMap>().named(self.name)
    }

    /// None if it holds none that can be read. Why not is for the `config` check to say.
    pub fn document(&self, stored: &ConfigMap) -> Option<Value> {
        let document = first_document(stored.data.as_ref()?.get(self.key)?);
        document.ok().filter(|it| !it.is_null())
    }
}

/// kubeadm never looks beyond it. Null if there is none.
pub fn first_document(text: &str) -> Result<Value, input::Error> {
    let mut parts = text.split("\n---").map(input::yaml_documents);
    let first = parts.find(|part| !part.as_ref().is_ok_and(Vec::is_empty));
    Ok(first
        .transpose()?
        .into_iter()
        .flatten()
        .next()
        .unwrap_or_default())
}
