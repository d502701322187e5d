//! The step that is judged. Rules go by this, and not by the options.

use crate::{
    cluster::Snapshot,
    model::{Distribution, version::Version},
    settings::{Inventory, Settings},
};

/// What takes the nodes through the upgrade.
#[derive(Clone, Copy)]
pub enum Driver<'a> {
    /// With the host's own inventory for `host`, and the control plane's for the cluster.
    Kubespray(&'a [Inventory]),
    /// The distribution's own tools.
    Native,
}

#[derive(Clone)]
pub struct Upgrade<'a> {
    /// The address and version of each API server that tells it.
    pub from: Vec<(String, Version)>,
    pub to: Option<Version>,
    /// As it was given, with any suffix.
    pub to_text: Option<&'a str>,
    /// By the servers' versions, which costs no request. See [`Self::with_kubelets`].
    pub distribution: Distribution,
    pub driver: Driver<'a>,
    pub kubeadm_version: Option<Version>,
    /// Whether kubeadm gets `--force`.
    pub is_forced: bool,
}

impl<'a> Upgrade<'a> {
    pub fn new(settings: &'a Settings, snapshot: Option<&Snapshot>) -> Self {
        let servers = snapshot.into_iter().flat_map(Snapshot::versions);
        let servers = Vec::from_iter(servers.filter_map(|(url, it)| Some((url, it.found()?))));
        let parsed = servers
            .iter()
            .filter_map(|(url, it)| Some((url.to_string(), it.parse().ok()?)));
        Self {
            from: parsed.collect(),
            to: settings.target_version,
            to_text: settings.target_text.as_deref(),
            distribution: distribution(servers.iter().map(|it| it.1)),
            driver: match &settings.inventories[..] {
                [] => Driver::Native,
                inventories => Driver::Kubespray(inventories),
            },
            kubeadm_version: settings.kubeadm_version,
            is_forced: settings.kubeadm_force,
        }
    }

    /// Where only the kubelets' versions bear the distribution's mark, it takes a read to know it.
    pub async fn with_kubelets(&self, snapshot: &Snapshot<'_>) -> Self {
        let nodes = snapshot.first_nodes().await.found_or_default();
        let mut upgrade = self.clone();
        if self.is_kubeadms() {
            upgrade.distribution =
                distribution(nodes.iter().map(|it| &it.status.node_info.kubelet_version));
        }
        upgrade
    }

    pub fn is_kubeadms(&self) -> bool {
        self.distribution == Distribution::Kubeadm
    }

    pub fn inventories(&self) -> &'a [Inventory] {
        match self.driver {
            Driver::Kubespray(inventories) => inventories,
            Driver::Native => &[],
        }
    }

    pub fn oldest(&self) -> Option<Version> {
        self.versions().min_by_key(|it| (it.minor, it.patch))
    }

    pub fn newest(&self) -> Option<Version> {
        self.versions().max_by_key(|it| (it.minor, it.patch))
    }

    fn versions(&self) -> impl Iterator<Item = Version> {
        self.from.iter().map(|(_, version)| *version)
    }
}

fn distribution<'a>(mut versions: impl Iterator<Item = &'a String>) -> Distribution {
    let of = |it: &String| Distribution::marked(|mark| it.contains(&format!("+{mark}")));
    versions.find_map(of).unwrap_or(Distribution::Kubeadm)
}
