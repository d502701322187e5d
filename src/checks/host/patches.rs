//! What this node's own files will put back into its static Pods.

use std::{collections::BTreeMap, path::PathBuf};

use super::{Node, read::patches, shown};
use crate::{
    knowledge::kubeadm::{
        API_SERVER, SECTIONS,
        patches::{PATCHES, Patched},
        workloads::PodSpec,
    },
    model::NodePatches,
    settings::Settings,
};

#[derive(Default)]
pub struct Patches {
    folder: Option<PathBuf>,
    is_chosen: bool,
    pub by_program: BTreeMap<&'static str, Patched>,
}

impl Node<'_> {
    fn spec(&self, program: &str) -> PodSpec {
        let manifest = self.manifest(program);
        manifest.map(|it| it.spec()).unwrap_or_default()
    }

    pub(super) fn patches(&self, settings: &Settings) -> Patches {
        // kubespray names the folder to kubeadm only while its inventory has patches.
        let has_none =
            |it: &serde_json::Value| it.is_null() || it.as_array().is_some_and(Vec::is_empty);
        let is_unused = self.inventory.is_some_and(|it| has_none(it.value(PATCHES)));
        if is_unused || !self.runs(API_SERVER) {
            return Patches::default();
        }
        let folder = patches::folder(self.root, settings.kubeadm_patches_dir.as_deref());
        let of = |(program, _)| {
            let (spec, is_kubesprays) = (self.spec(program), self.inventory.is_some());
            let folder = folder.as_ref().filter(|_| self.runs(program))?;
            let patched = patches::patched(self.root, folder, program, &spec, is_kubesprays);
            Some((program, patched))
        };
        Patches {
            by_program: SECTIONS.into_iter().filter_map(of).collect(),
            folder,
            is_chosen: settings.kubeadm_patches_dir.is_some() || self.inventory.is_some(),
        }
    }

    /// None on a worker.
    pub(super) fn restored(&self, patches: &Patches) -> Option<NodePatches> {
        let restored = |program: &str, it: &Patched| {
            (
                program.to_owned(),
                it.restores(program, &self.spec(program)),
            )
        };
        let rendered = self
            .kubelet
            .is_kubesprays()
            .then(|| patches::rendered(self.root));
        let rendered = rendered.flatten().into_iter().flat_map(|cluster| {
            SECTIONS.map(|(program, section)| {
                let mounts = cluster.extra_volumes(section).into_iter();
                let given = Patched {
                    arguments: cluster.extra_args(section),
                    mounts: mounts.map(|(_, mount)| mount).collect(),
                    ..Patched::default()
                };
                restored(program, &given)
            })
        });
        let patched = patches.by_program.iter();
        self.runs(API_SERVER).then(|| NodePatches {
            node: self.registered_name().unwrap_or_default(),
            folder: patches.folder.as_deref().map(shown),
            is_chosen: patches.is_chosen,
            patched: patched.map(|(program, it)| restored(program, it)).collect(),
            rendered: rendered.collect(),
        })
    }
}
