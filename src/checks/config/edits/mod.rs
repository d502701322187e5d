//! The findings about what a static Pod runs with and the stored configuration does not explain.
//! kubeadm writes each manifest anew from that configuration, so the rest vanishes.

use std::{path::Path, rc::Rc};

use super::{
    fates::{Comparison, Edit, Fate, describe, is_proxy_setting},
    sources::Sources,
};
use crate::{
    findings::{Code, Finding, Outcome},
    knowledge::kubeadm::{
        API_SERVER, ClusterConfiguration, ETCD, manifests,
        manifests::{Manifest, Written},
        section_of,
        stored::KUBEADM,
        workloads::StaticPod,
    },
    model::{
        Node, Object,
        Outlook::Permanent,
        SYSTEM, arguments,
        arguments::Argument,
        container::{Container, Mount, on_host},
    },
    releases::Release,
    text::{excerpt, quote, some_of},
};

pub const ENCRYPTION_FLAG: &str = "encryption-provider-config";
const KMS: &str = "This API server encrypts. If a KMS plugin runs in one of those containers, or has its socket in one of those mounts, the new one can read nothing that is encrypted.";

/// Says which nodes' manifests cannot be compared. Only the API server's could block.
pub fn unseen(nodes: &[Rc<Node>], pods: &[StaticPod]) -> Outcome {
    if pods.iter().all(|pod| pod.program().is_none()) {
        return Outcome::noting("edits to the static Pods: the control plane has no mirror Pods");
    }
    let is_seen = |node: &str| {
        pods.iter()
            .any(|pod| pod.program() == Some(API_SERVER) && pod.spec.node_name == node)
    };
    let names = nodes.iter().map(|node| node.name());
    let gap = |node| {
        Outcome::unjudged(
            format!(
                "edits to the API server on {} cannot be seen",
                excerpt(node)
            ),
            "it has no mirror Pod",
        )
    };
    names.filter(|node| !is_seen(node)).map(gap).collect()
}

pub fn lost(
    pod: &StaticPod,
    cluster: &ClusterConfiguration,
    sources: &Sources,
    target: Option<&Release>,
) -> Outcome {
    compare(pod, cluster, sources, target).unwrap_or_default()
}

fn compare(
    pod: &StaticPod,
    cluster: &ClusterConfiguration,
    sources: &Sources,
    target: Option<&Release>,
) -> Option<Outcome> {
    let is_rewritten = |program: &&str| !(*program == ETCD && cluster.has_external_etcd());
    let program = pod.program().filter(is_rewritten)?;
    let section = section_of(program)?;
    let manifest = &Manifest {
        program,
        section,
        pod,
        cluster,
    };
    let container = pod.spec.running(program)?;
    let start = container.start(program);
    let (mut arguments, mut mounts) = (start.arguments, pod.spec.mounts(container));
    let written = manifests::mounts(program, section, cluster);
    let comparison = &Comparison {
        manifest,
        container,
        sources,
        target,
    };
    let encryption = encryption(comparison, &mut arguments, &mut mounts, &written);
    mounts.retain(|mount| !written.contains(mount));
    let edits = comparison.edits(&arguments, &mounts);
    let having = |fate| {
        let alike = Vec::from_iter(edits.iter().filter(|it| it.fate == fate));
        let names = Vec::from_iter(alike.iter().map(|it| it.name.clone()));
        (!alike.is_empty()).then_some((names, alike))
    };
    let lost = having(Fate::Lost).map(|(names, edits)| {
        let mut finding = undone(manifest, &names).risk_if(true);
        finding = finding.seen(sources.certainty());
        if sources.replace_flags() {
            finding =
                finding.seen("A kubeadm patch sets the whole command, so no stored flag counts.");
        }
        let may_serve_kms = !mounts.is_empty() || pod.spec.others(container).next().is_some();
        if may_serve_kms && arguments::last(&arguments, ENCRYPTION_FLAG).is_some() {
            finding = finding.seen(KMS);
        }
        mended(
            finding,
            sources,
            &format!("To keep them, store {}", homes(&edits)),
        )
    });
    let refused = having(Fate::Refused).map(|(names, _)| {
        undone(manifest, &names)
            .seen("The new version would refuse these, so it is right that they go, unless a kubeadm patch puts them back.")
            .remedy("Do not add them to kubeadm-config, and take them out of any kubeadm patch.")
    });
    let needless = having(Fate::Needless).map(|(names, edits)| {
        undone(manifest, &names)
            .seen("Each is the program's default anyway, or only sets how much it logs.")
            .remedy(format!(
                "Nothing need be done. To keep them, store {}.",
                homes(&edits)
            ))
    });
    let patched = having(Fate::Patched).map(|(names, _)| {
        let folder = sources.folder.as_deref().unwrap_or_default();
        let holds_the_keys = names.iter().any(|it| it.strip_prefix("--") == Some(ENCRYPTION_FLAG));
        let is_vital = holds_the_keys && sources.is_folder_guessed;
        let settle = match is_vital {
            true => ". Otherwise nothing encrypted can be read. Then set kubeadm_patches_dir to that folder, to confirm it",
            false => "",
        };
        named(manifest, "A kubeadm patch brings back", &names)
            .risk_if(is_vital)
            .seen(format!("The patches in {folder} on that node give {}.", some_of(&names, 40)))
            .remedy(format!(
                "kubeadm does not remember patches, so the upgrade must be given that folder: pass --patches {} to `kubeadm upgrade` on that node, or name it in the UpgradeConfiguration{settle}.",
                quote(folder)
            ))
    });
    let findings = [encryption, lost, refused, needless, patched];
    let mut outcome = Outcome::from_iter(findings.into_iter().flatten());
    let whose = format!("{program} on {}", excerpt(&pod.spec.node_name));
    if !start.is_whole {
        outcome.gap(
            format!("not all flags of {whose} can be seen"),
            "a script or a variable supplies them",
        );
    }
    if container.env.iter().any(is_proxy_setting) {
        outcome.note("the control plane's proxy variables: kubeadm takes them from its own environment, unless they are stored");
    }
    Some(outcome)
}

/// What to store where, as the object of a sentence.
fn homes(edits: &[&Edit]) -> String {
    let mut homes = Vec::from_iter(edits.iter().filter_map(|it| it.home.clone()));
    homes.dedup();
    let homeless = edits.iter().filter(|it| it.home.is_none());
    let homeless = some_of(homeless.map(|it| &it.name), 5);
    homes.extend((!homeless.is_empty()).then(|| format!("{homeless} in a kubeadm patch")));
    homes.join(", ")
}

fn mended(finding: Finding, sources: &Sources, change: &str) -> Finding {
    let settle = match sources.are_unseen() {
        true => {
            ". To learn whether a patch has them already, run `--checks all,host` on that node, or the role's before_upgrade"
        }
        false => "",
    };
    KUBEADM.mended_by(finding, &format!("{change}{settle}"))
}

/// Takes what it reports out of `arguments` and `mounts`.
fn encryption(
    &Comparison {
        manifest,
        container,
        sources,
        ..
    }: &Comparison,
    arguments: &mut Vec<Argument>,
    mounts: &mut Vec<Mount>,
    written: &[Mount],
) -> Option<Finding> {
    let file = arguments::last(arguments, ENCRYPTION_FLAG)
        .filter(|it| !it.is_empty())?
        .to_owned();
    let written = &Vec::from_iter(written.iter().cloned().chain(sources.patched_mounts()));
    let mut patched = sources.patched.iter();
    let stored = match manifest.flag(ENCRYPTION_FLAG) {
        _ if patched.any(|it| it.flags.get(ENCRYPTION_FLAG) > Some(&0)) => Some(file.clone()),
        Written::As(mut values) => values.pop().filter(|it| !it.is_empty()),
        _ => None,
    };
    let (mut edits, mut fields) = (vec![], vec![]);
    let now = on_host(&file, mounts);
    let then = on_host(stored.as_ref().unwrap_or(&file), written);
    // Where no mount holds the file now, it comes from a volume that cannot be compared.
    let is_another_file = now.is_some() && now != then;
    if stored.is_none() || (is_another_file && stored.as_ref() != Some(&file)) {
        arguments.retain(|it| it.name != ENCRYPTION_FLAG);
        edits.push(format!("--{ENCRYPTION_FLAG}"));
        fields.push("the flag as it runs in apiServer.extraArgs");
    }
    if now.is_some() && now != on_host(&file, written) && is_another_file {
        let holding = mounts.extract_if(.., |it| Path::new(&file).starts_with(&it.at));
        edits.extend(holding.map(|it| describe(&it)));
        fields.push("the mount of its file in apiServer.extraVolumes");
    }
    let is_lost =
        |it: &Mount| on_host(&it.at.to_string_lossy(), written).as_ref() != Some(&it.host);
    let sockets = mounts.extract_if(.., |it| is_of_kms(it, container) && is_lost(it));
    let sockets = Vec::from_iter(sockets.map(|it| describe(&it)));
    fields.extend(
        (!sockets.is_empty())
            .then_some("the mount of the KMS plugin's socket in apiServer.extraVolumes"),
    );
    edits.extend(sockets);
    (!edits.is_empty()).then(|| {
        let mut finding = undone(manifest, &edits);
        if !sources.has_inventory {
            finding = finding.seen(sources.certainty());
        }
        finding.promote(
            "without its encryption provider the new API server can read nothing that is encrypted",
        );
        mended(
            finding,
            sources,
            &format!("Store {}", fields.join(", and ")),
        )
    })
}

/// The encryption file names the socket, and cannot be read from here: only names tell.
pub fn is_of_kms(mount: &Mount, container: &Container) -> bool {
    let volumes = container.volume_mounts.iter();
    let volumes = volumes.filter(|it| mount.at == Path::new(&it.mount_path));
    let mut names = volumes
        .flat_map(|it| [it.name.as_str(), &it.mount_path])
        .chain(mount.host.to_str());
    names.any(|it| it.to_lowercase().contains("kms"))
}

fn undone(manifest: &Manifest, edits: &[String]) -> Finding {
    named(manifest, "The upgrade will drop", edits).seen(format!(
        "kubeadm writes the manifest anew, without {}.",
        some_of(edits, 40)
    ))
}

fn named(Manifest { program, pod, .. }: &Manifest, opening: &str, edits: &[String]) -> Finding {
    // With both its ends, so that a waiver of these edits does not cover a further one.
    let subject = format!("lacks: {}.", some_of(edits, 3));
    let message = format!(
        "{opening} what {program} on {} runs with and kubeadm-config {subject}",
        excerpt(&pod.spec.node_name),
    );
    Finding::note(Code::ManifestEditLost, Permanent, message)
        .about(Object::within("Pod", SYSTEM, &pod.metadata.name))
        .concerning(subject)
}

#[cfg(test)]
mod fate_tests;
#[cfg(test)]
mod tests;
