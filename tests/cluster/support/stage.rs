//! Enough of a kubeadm cluster and of its first node's files for real kubeadm to work with.

use std::{fs, path::PathBuf, process::Command};

use super::*;

pub struct Stage {
    pub cluster: Cluster,
    /// What kubeadm takes for `/`.
    pub root: PathBuf,
}

impl Stage {
    pub const NODE: &str = "first";
    pub const REGISTRY: &str = "registry.example.com/mirror";
    /// The node's own. kubeadm may dial it, so the stage has a network to itself.
    pub const ADDRESS: &str = "10.99.0.1";

    /// `flags` are those of [`Cluster::start_with`].
    pub fn run(flags: &[&str], test: impl FnOnce(&Self)) {
        in_own_network(&[Self::ADDRESS], || {
            test(&Self::set_up(Cluster::start_with(flags)))
        });
    }

    fn set_up(cluster: Cluster) -> Self {
        const NODE: &str = Stage::NODE;
        let root = cluster.folder.join("root");
        let etc = root.join("etc/kubernetes");
        fs::create_dir_all(&etc).unwrap();
        fs::copy(&cluster.kubeconfig, etc.join("admin.conf")).unwrap();
        fs::copy(
            cluster.kubeconfig_for(&format!("system:node:{NODE}")),
            etc.join("kubelet.conf"),
        )
        .unwrap();

        let socket = json!({"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///run/containerd/containerd.sock"});
        cluster.apply(
            node(NODE)
                .with(control_plane())
                .with(json!({"metadata": {"annotations": socket}})),
        );
        cluster.apply(pod(&format!("kube-apiserver-{NODE}"), NODE, "none").with(json!({"metadata": {
            "namespace": "kube-system",
            "labels": {"component": "kube-apiserver", "tier": "control-plane"},
            "annotations": {"kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": format!("{}:6443", Self::ADDRESS)},
        }})).with_at("/spec/containers/0", json!({"name": "kube-apiserver"})));
        for stored in stored_configuration(&cluster, json!({"imageRepository": Self::REGISTRY})) {
            cluster.apply(stored);
        }
        let stage = Self { cluster, root };
        // Where kubeadm looks for the device that has the host's address.
        stage.write(
            "/proc/net/route",
            "Iface Destination Gateway\nlo 00000000 0100007F\n",
        );
        stage
    }

    pub fn config_api(cluster: &Cluster) -> String {
        format!(
            "kubeadm.k8s.io/v1beta{}",
            if cluster.minor() < 31 { 3 } else { 4 }
        )
    }

    /// `path` is as kubeadm sees it.
    pub fn write(&self, path: &str, content: impl ToString) {
        let path = self.root.join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    /// The kubeadm of the cluster's version, with these arguments.
    pub fn kubeadm(&self, arguments: &[&str]) -> Command {
        let mut kubeadm = Command::new(self.cluster.program("kubeadm"));
        kubeadm.args(arguments).arg("--rootfs").arg(&self.root);
        kubeadm
    }
}
