//! The step that is judged. Rules go by this, and not by the options.

use std::rc::Rc;

use crate::{
    cluster::Snapshot,
    model::{Distribution, Node, version::Version},
    releases::Release,
    settings::{Inventory, Settings},
};

/// A route has so many steps for which there is no table, and then only its last.
const MOST_UNKNOWN_STEPS: u32 = 3;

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
    /// For a step of a route that others come before: the oldest server's minor today.
    pub origin: Option<u32>,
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
            origin: None,
        }
    }

    /// One for each minor after `origin`, if there are several. Each finds the servers at the last
    /// patch release of the step before.
    pub fn steps(&self, origin: u32) -> Vec<Self> {
        let Some(target) = self.to.filter(|it| it.minor.saturating_sub(origin) > 1) else {
            return vec![];
        };
        let first = origin + 1;
        let furthest = origin
            .max(Release::NEWEST)
            .saturating_add(MOST_UNKNOWN_STEPS);
        let step = |minor: u32| {
            let (is_last, before) = (minor == target.minor, Version::last_of(minor - 1));
            let to = if is_last {
                target
            } else {
                Version::last_of(minor)
            };
            let mut from = self.from.clone();
            let moved = from
                .iter_mut()
                .filter(|it| minor > first && it.1.minor < minor);
            moved.for_each(|it| it.1 = before);
            // The kubeadm that was named takes the step that it suits best.
            let named = self.kubeadm_version;
            let named = named.filter(|it| it.minor.clamp(first, target.minor) == minor);
            Self {
                from,
                to: Some(to),
                to_text: self.to_text.filter(|_| is_last),
                kubeadm_version: named.or(Some(to)),
                origin: (minor > first).then_some(origin),
                ..self.clone()
            }
        };
        let between = (first..target.minor).take_while(|it| *it <= furthest);
        between.chain([target.minor]).map(step).collect()
    }

    /// Whether earlier steps will have rewritten what any upgrade rewrites.
    pub fn is_later(&self) -> bool {
        self.origin.is_some()
    }

    /// Whether an earlier step goes to that minor.
    pub fn has_passed(&self, minor: u32) -> bool {
        let ends = self.origin.zip(self.to);
        ends.is_some_and(|(origin, to)| origin < minor && minor < to.minor)
    }

    /// The table of the step before, if there is one.
    pub fn before(&self) -> Option<&'static Release> {
        Release::of(self.origin.and(self.to)?.minor - 1)
    }

    /// A node that keeps up with the servers goes with every step. One that is behind today stays
    /// where it is, unless its version is also that of a server of K3s or RKE2.
    pub fn nodes_by_then(&self, mut nodes: Vec<Rc<Node>>) -> Vec<Rc<Node>> {
        let Some((origin, to)) = self.origin.zip(self.to) else {
            return nodes;
        };
        for node in &mut nodes {
            let is_server = !self.is_kubeadms() && (node.is_control_plane() || node.is_etcd());
            let own = node.status.node_info.kubelet_version.parse::<Version>();
            if own.is_ok_and(|it| (is_server || it.minor >= origin) && it.minor < to.minor) {
                let version = Version::last_of(to.minor - 1).to_string();
                Rc::make_mut(node).status.node_info.kubelet_version = version;
            }
        }
        nodes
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    fn steps(servers: &str, target: &str, tool: &str) -> Vec<Upgrade<'static>> {
        let upgrade = Upgrade::of(servers, target, tool);
        upgrade.steps(upgrade.oldest().unwrap().minor)
    }

    #[test]
    fn each_step_starts_where_the_one_before_ends() {
        // A step is its servers, its target and its kubeadm, all without "1.".
        for (servers, target, kubeadm, expected) in [
            ("1.33.4", "1.34.3", "", ""),
            ("1.33.4", "1.31", "", ""),
            ("1.32.3", "1.34.3", "", "32.3>33/33 33>34.3/34.3"),
            ("1.32.3", "1.34.3", "1.33.1", "32.3>33/33.1 33>34.3/34.3"),
            ("1.32.3", "1.34.3", "1.32.3", "32.3>33/32.3 33>34.3/34.3"),
            ("1.32.3", "1.34", "1.35.1", "32.3>33/33 33>34/35.1"),
            ("1.33.4 1.32.3", "1.34", "", "33.4,32.3>33/33 33,33>34/34"),
            ("1.34.3 1.32.3", "1.34", "", "34.3,32.3>33/33 34.3,33>34/34"),
            (
                "1.60.1",
                "1.999",
                "",
                "60.1>61/61 61>62/62 62>63/63 998>999/999",
            ),
        ] {
            let gist = |it: &Upgrade| {
                let short = |it: Version| it.to_string()[2..].to_owned();
                let from = Vec::from_iter(it.versions().map(short)).join(",");
                let (to, kubeadm) = (it.to.unwrap(), it.kubeadm_version.unwrap());
                format!("{from}>{}/{}", short(to), short(kubeadm))
            };
            let found = Vec::from_iter(steps(servers, target, kubeadm).iter().map(gist));
            assert_eq!(found.join(" "), expected, "{servers} to {target}");
        }
    }

    #[test]
    fn only_a_node_that_keeps_up_goes_with_the_steps() {
        for (kubelet, tool, is_server, expected) in [
            ("v1.31.4", "", false, "v1.31.4 1.32 1.33"),
            ("v1.33.4", "", false, "v1.33.4 v1.33.4 1.33"),
            ("v1.30.3", "", true, "v1.30.3 v1.30.3 v1.30.3"),
            ("v1.30.3", "K3s", false, "v1.30.3 v1.30.3 v1.30.3"),
            ("v1.30.3", "K3s", true, "v1.30.3 1.32 1.33"),
            ("odd", "", false, "odd odd odd"),
        ] {
            let role = if is_server {
                control_plane()
            } else {
                json!({})
            };
            let status = json!({"status": {"nodeInfo": {"kubeletVersion": kubelet}}});
            let node: Rc<Node> = typed(node("a").with(role).with(status));
            let by_then = |it: &Upgrade| {
                let nodes = it.nodes_by_then(vec![node.clone()]);
                nodes[0].status.node_info.kubelet_version.clone()
            };
            let found = Vec::from_iter(steps("1.31.4", "1.34", tool).iter().map(by_then));
            assert_eq!(found.join(" "), expected, "{kubelet} {tool}");
        }
    }
}
