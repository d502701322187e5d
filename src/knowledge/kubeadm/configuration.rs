//! A ClusterConfiguration that kubeadm can read, of either API version, with kubeadm's defaults.

use serde_json::Value;

use crate::model::{arguments::Argument, container::Mount};

pub const ETCD: &str = "etcd";
pub const API_SERVER: &str = "kube-apiserver";
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";
pub const SCHEDULER: &str = "kube-scheduler";

/// Each program that kubeadm runs as a static Pod, and the field that configures it.
pub const SECTIONS: [(&str, &str); 4] = [
    (API_SERVER, "apiServer"),
    (CONTROLLER_MANAGER, "controllerManager"),
    (SCHEDULER, "scheduler"),
    (ETCD, "etcd.local"),
];

pub fn section_of(program: &str) -> Option<&'static str> {
    let found = SECTIONS.iter().find(|(name, _)| *name == program);
    found.map(|(_, section)| *section)
}

/// Null where none is stored.
#[derive(Default)]
pub struct ClusterConfiguration(pub Value);

impl ClusterConfiguration {
    /// `path` is such as `etcd.local`.
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(&self.0, |value, key| &value[key])
    }

    /// None if it is empty, which to kubeadm is unset.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.at(path).as_str().filter(|text| !text.is_empty())
    }

    pub fn list(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn extra_args(&self, section: &str) -> Vec<Argument> {
        match &self.at(section)["extraArgs"] {
            Value::Object(of_v1beta3) => of_v1beta3
                .iter()
                .map(|(name, value)| Argument::new(name, text(value)))
                .collect(),
            Value::Array(of_v1beta4) => of_v1beta4
                .iter()
                .map(|it| Argument::new(text(&it["name"]), text(&it["value"])))
                .collect(),
            _ => vec![],
        }
    }

    /// Each name and value.
    pub fn extra_envs(&self, section: &str) -> Vec<(&str, &str)> {
        let variables = self.list(&format!("{section}.extraEnvs")).iter();
        variables
            .map(|it| (text(&it["name"]), text(&it["value"])))
            .collect()
    }

    /// Each with its volume's name.
    pub fn extra_volumes(&self, section: &str) -> Vec<(&str, Mount)> {
        let volumes = self.list(&format!("{section}.extraVolumes")).iter();
        volumes
            .map(|it| {
                let (host, at) = (text(&it["hostPath"]).into(), text(&it["mountPath"]).into());
                (text(&it["name"]), Mount { host, at })
            })
            .collect()
    }

    pub fn repository(&self, program: &str) -> &str {
        let of_etcd = self
            .text("etcd.local.imageRepository")
            .filter(|_| program == ETCD);
        let repository = of_etcd.or(self.text("imageRepository"));
        repository.unwrap_or("registry.k8s.io")
    }

    pub fn certificates_dir(&self) -> &str {
        let folder = self.text("certificatesDir");
        folder.map_or("/etc/kubernetes/pki", |it| it.trim_end_matches('/'))
    }

    pub fn etcd_data_dir(&self) -> &str {
        self.text("etcd.local.dataDir").unwrap_or("/var/lib/etcd")
    }

    pub fn has_external_etcd(&self) -> bool {
        !self.at("etcd.external").is_null()
    }

    pub fn is_stored(&self) -> bool {
        !self.0.is_null()
    }

    /// `addon` is `dns` or `proxy`.
    pub fn disables(&self, addon: &str) -> bool {
        self.0[addon]["disabled"] == true
    }

    /// v1beta3 has no such field, and ignores it.
    pub fn disables_proxy(&self) -> bool {
        self.disables("proxy") && self.0["apiVersion"] != "kubeadm.k8s.io/v1beta3"
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
