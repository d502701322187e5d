//! What writes a static Pod beside the stored configuration: its node's patches, and kubespray.

use super::inventory;
use crate::{
    knowledge::kubeadm::{patches, workloads::StaticPod},
    model::{NodePatches, Restored, container::Mount},
    settings::Inventory,
    text::excerpt,
};

#[derive(Default)]
pub struct Sources {
    /// None if the node's files are not at hand.
    pub patched: Option<Restored>,
    pub folder: Option<String>,
    /// It was found on the node, and nobody has said that the upgrade will be given it.
    pub is_folder_guessed: bool,
    /// kubespray applies these unasked.
    pub by_kubespray: Vec<Restored>,
    /// The node's own inventory is among them.
    pub has_inventory: bool,
}

impl Sources {
    pub fn of(pod: &StaticPod, nodes: &[NodePatches], inventories: &[Inventory]) -> Self {
        let (program, spec) = (pod.program().unwrap_or_default(), &pod.spec);
        let mut sources = Self::default();
        if let Some(node) = nodes.iter().find(|it| it.node == spec.node_name) {
            sources.patched = Some(node.patched.get(program).cloned().unwrap_or_default());
            sources.folder.clone_from(&node.folder);
            sources.is_folder_guessed = !node.is_chosen;
            (sources.by_kubespray).extend(node.rendered.get(program).cloned());
        }
        let own = inventory::of_node(inventories, &spec.node_name);
        sources.has_inventory = own.is_some();
        // A node outside the run most likely shares its group's variables.
        if let Some(inventory) = own.or(inventories.first()) {
            let patched = patches::of(inventory, program, spec);
            let direct = (!patched.replaces_flags).then(|| inventory::direct(inventory, program));
            let all = direct.into_iter().chain([patched]);
            (sources.by_kubespray).extend(all.map(|it| it.restores(program, spec)));
        }
        sources
    }

    fn all(&self) -> impl Iterator<Item = &Restored> {
        self.patched.iter().chain(&self.by_kubespray)
    }

    pub fn replace_flags(&self) -> bool {
        self.all().any(|it| it.replaces_flags)
    }

    pub fn patched_mounts(&self) -> impl Iterator<Item = Mount> {
        let mounts = self.patched.iter().flat_map(|it| it.mounts.clone());
        mounts.map(|(host, at)| Mount { host, at })
    }

    pub fn are_unseen(&self) -> bool {
        self.patched.is_none() && !self.has_inventory
    }

    /// How sure it is that what none of them gives is lost.
    pub fn certainty(&self) -> String {
        match &self.folder {
            _ if self.are_unseen() => "That node's files were not seen. A kubeadm patch looks the same from here, and lasts if the upgrade is given it again.".into(),
            _ if self.all().any(|it| it.is_partial) => "That node's kubeadm patches could not all be read, so one may yet bring them back.".into(),
            _ if self.has_inventory => "No kubeadm patch brings them back, and nor do the inventory's extra flags and volumes. The loss is certain, unless you have since set a variable of kubespray's for them.".into(),
            Some(folder) => format!("No kubeadm patch in {} on that node brings them back, so the loss is certain.", excerpt(folder)),
            None => "That node has no kubeadm patches, so the loss is certain. If it keeps some in an unusual folder, name that in kubeadm_patches_dir.".into(),
        }
    }
}
