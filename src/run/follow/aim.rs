//! Which version is being upgraded to.

use std::rc::Rc;

use crate::{
    knowledge::{landing::Goal, plans::release},
    model::{Distribution, Node, version::Version},
    settings::Settings,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: Version,
    pub text: String,
}

impl Release {
    /// Of what runs. Only K3s and RKE2 give all their parts the same suffix.
    fn running(text: &str) -> Option<Self> {
        let version: Version = text.replace('_', "+").parse().ok()?;
        let is_marked = Distribution::marked(|mark| text.contains(&format!("+{mark}"))).is_some();
        let text = match is_marked {
            true => text,
            false if version.is_prerelease => text.split('+').next()?,
            false => text.split(['+', '-', '_']).next()?,
        };
        Some(Self {
            version,
            text: text.into(),
        })
    }

    pub fn goal(&self) -> Goal<'_> {
        Goal::new(self.version, &self.text)
    }

    fn rank(&self) -> impl Ord + use<> {
        let Version {
            minor,
            patch,
            is_prerelease,
        } = self.version;
        (
            minor,
            patch,
            !is_prerelease,
            self.text.len(),
            self.text.clone(),
        )
    }
}

fn minor_of(node: &Node) -> Option<u32> {
    let version = node.status.node_info.kubelet_version.parse::<Version>();
    version.ok().map(|it| it.minor)
}

/// The kubelets' versions that tell where the cluster is going. A worker that is ahead of the
/// control plane by patches alone has only taken the latest package.
pub fn leading(nodes: &[Rc<Node>]) -> impl Iterator<Item = &str> {
    let servers = nodes.iter().filter(|it| release::is_server(it));
    let minor = servers.filter_map(|it| minor_of(it)).max();
    let leading = nodes
        .iter()
        .filter(move |it| release::is_server(it) || minor_of(it) > minor);
    leading.map(|it| &*it.status.node_info.kubelet_version)
}

pub struct Aim {
    given: Option<Release>,
    /// It never falls, or an upgrade that kubeadm has rolled back would seem to have landed.
    newest: Option<Release>,
}

impl Aim {
    pub fn new(settings: &Settings) -> Self {
        let given = settings.target_version.zip(settings.target_text.clone());
        Self {
            given: given.map(|(version, text)| Release { version, text }),
            newest: None,
        }
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    /// A target that every node has reached says nothing of an upgrade that goes beyond it. `others`
    /// are the versions of those nodes' static Pods, and of the Plans that are being applied to them.
    pub fn forget_if_passed(&mut self, nodes: &[Rc<Node>], others: &[String]) {
        self.given.take_if(|given| {
            let known = |text: &str| Release::running(text).map(|it| it.version);
            let mut kubelets = nodes
                .iter()
                .map(|it| known(&it.status.node_info.kubelet_version));
            let mut ahead = leading(nodes)
                .chain(others.iter().map(String::as_str))
                .filter_map(known);
            kubelets.all(|it| it.is_some_and(|it| !it.is_older_than(given.version)))
                && ahead.any(|it| given.version.is_older_than(it))
        });
    }

    /// `planned` are the releases of the Plans that have nodes left, and `applied` of the others. A
    /// Plan is done with a node before the kubelet shows the release, if it ever does.
    pub fn target<'a>(
        &mut self,
        planned: impl Iterator<Item = String>,
        applied: impl Iterator<Item = String>,
        running: impl Iterator<Item = &'a str>,
    ) -> Option<Release> {
        let running = running.filter_map(Release::running);
        self.newest = running.chain(self.newest.take()).max_by_key(Release::rank);
        let planned = planned
            .filter_map(|it| Release::running(&it))
            .max_by_key(Release::rank);
        let applied = applied.filter_map(|it| Release::running(&it));
        let newest = applied.chain(self.newest.clone()).max_by_key(Release::rank);
        self.given.clone().or(planned).or(newest)
    }
}
