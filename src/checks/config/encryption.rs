//! Whether the API server that kubespray writes from its inventory can read what is encrypted.

use serde_json::json;

use super::{
    edits::{ENCRYPTION_FLAG, is_of_kms},
    inventory::{API_SERVER_ARGS, PLACE, VOLUMES, extra_args, of_node},
};
use crate::{
    findings::{
        Code, Finding, Gap,
        Grounds::{Doubtful, Harmless},
        Outcome,
    },
    knowledge::kubeadm::{
        API_SERVER, ClusterConfiguration, manifests, patches,
        patches::PATCHES,
        workloads::{PodSpec, StaticPod},
    },
    model::{
        Object,
        Outlook::Permanent,
        arguments,
        arguments::Argument,
        container::{Mount, on_host},
    },
    settings::Inventory,
};

const ENCRYPTS: &str = "kube_encrypt_secret_data";
const SECTION: &str = "apiServer";
/// The folders that the template mounts by itself, by their volumes' names.
const OWN_VOLUMES: [&str; 3] = ["audit-policy", "etc-pki-tls", "token-auth-config"];

/// What an API server encrypts with.
struct Provider<'a> {
    file: &'a str,
    mounts: Vec<Mount>,
    sockets: Vec<Mount>,
}

fn paths(mount: &Mount) -> impl Iterator<Item = &str> {
    [&mount.host, &mount.at]
        .into_iter()
        .filter_map(|it| it.to_str())
}

impl Provider<'_> {
    /// What the inventory does not bring back, or else the gap that keeps that from being known.
    fn lost(
        &self,
        inventory: &Inventory,
        cluster: &ClusterConfiguration,
    ) -> Result<Option<String>, Gap> {
        let folder = inventory.value("kube_cert_dir").as_str();
        let folder = folder.unwrap_or("/etc/kubernetes/ssl");
        let patched = patches::of(inventory, API_SERVER, &PodSpec::default());
        let mut flags = vec![];
        if !patched.replaces_flags {
            let own = Argument::new(
                ENCRYPTION_FLAG,
                &format!("{folder}/secrets_encryption.yaml"),
            );
            flags.extend((inventory.switch(ENCRYPTS) == Some(true)).then_some(own));
            flags.extend(extra_args(inventory, API_SERVER_ARGS));
        }
        flags.extend(patched.arguments);
        let file = arguments::last(&flags, ENCRYPTION_FLAG).unwrap_or_default();

        let stored = cluster.list("apiServer.extraVolumes").iter();
        let own = stored.filter(|it| OWN_VOLUMES.iter().any(|name| it["name"] == *name));
        let listed = inventory.value(VOLUMES).as_array().into_iter().flatten();
        let next = ClusterConfiguration(json!({
            "certificatesDir": folder,
            "etcd": cluster.0["etcd"],
            SECTION: {"extraVolumes": Vec::from_iter(own.chain(listed))},
        }));
        let mut mounts = manifests::mounts(API_SERVER, SECTION, &next);
        mounts.extend(patched.mounts);

        let now = on_host(self.file, &self.mounts);
        let is_same_file = now.is_some() && now == on_host(file, &mounts);
        let is_lost =
            |it: &Mount| on_host(&it.at.to_string_lossy(), &mounts) != Some(it.host.clone());
        let has_unknown_mount = inventory.gap(VOLUMES).is_some()
            || !mounts.iter().flat_map(paths).all(Inventory::is_known);
        let (what, is_in_doubt) = if file != self.file && !is_same_file {
            let what = match file {
                "" => format!("--{ENCRYPTION_FLAG}"),
                _ => format!("the present file of --{ENCRYPTION_FLAG}"),
            };
            let mut gaps = [ENCRYPTS, API_SERVER_ARGS].into_iter();
            let is_open = gaps.any(|it| inventory.gap(it).is_some());
            (what, is_open || !Inventory::is_known(file))
        } else if now.is_some() && !is_same_file {
            ("the mount of its encryption file".into(), has_unknown_mount)
        } else if self.sockets.iter().any(is_lost) {
            (
                "the mount of its KMS plugin's socket".into(),
                has_unknown_mount,
            )
        } else {
            return Ok(None);
        };
        if is_in_doubt || patched.is_partial {
            let what = format!("whether {PLACE} keeps the API server's encryption is not known");
            return Err(Gap::new(
                what,
                "it needs a variable or fact that is not set yet",
            ));
        }
        Ok(Some(what))
    }
}

/// `outcome` is the verdict on the edits to this Pod.
pub fn allow_for(
    inventories: &[Inventory],
    cluster: &ClusterConfiguration,
    pod: &StaticPod,
    outcome: &mut Outcome,
) {
    let container = pod.spec.running(API_SERVER);
    let Some(container) = container.filter(|_| outcome.blocks() && !inventories.is_empty()) else {
        return;
    };
    let (flags, mounts) = (
        container.start(API_SERVER).arguments,
        pod.spec.mounts(container),
    );
    let sockets = mounts.iter().filter(|it| is_of_kms(it, container));
    let provider = Provider {
        file: arguments::last(&flags, ENCRYPTION_FLAG).unwrap_or_default(),
        sockets: sockets.cloned().collect(),
        mounts,
    };
    let own = of_node(inventories, &pod.spec.node_name);
    let (mut grounds, mut keeps) = (Harmless, "keeps");
    for inventory in own.map_or(inventories, std::slice::from_ref) {
        match provider.lost(inventory, cluster) {
            Ok(None) => {}
            Ok(Some(what)) => {
                for finding in outcome.findings.iter_mut().filter(|it| it.blocks()) {
                    finding.evidence += &format!("\nIn {PLACE}, {what} is missing too.");
                }
                return;
            }
            Err(gap) => {
                (grounds, keeps) = (Doubtful, "may keep");
                outcome.gaps.insert(gap);
            }
        }
    }
    let reason = format!("kubespray then writes the manifest from its inventory, which {keeps} it");
    outcome.demote(grounds, &reason, Finding::blocks);
}

/// What the stored configuration has, and the inventory lacks.
pub fn lost(inventory: &Inventory, cluster: &ClusterConfiguration) -> Outcome {
    let stored = cluster.extra_args(SECTION);
    let file = arguments::last(&stored, ENCRYPTION_FLAG).unwrap_or_default();
    // kubespray's groups alone do not prove that kubespray made the cluster.
    let is_kubesprays =
        cluster.certificates_dir().ends_with("/ssl") || file.ends_with("/secrets_encryption.yaml");
    if file.is_empty() || !is_kubesprays {
        return Outcome::default();
    }
    let volumes = cluster.extra_volumes(SECTION).into_iter();
    let sockets = volumes.filter(|(name, mount)| {
        let mut names = paths(mount).chain([*name]);
        names.any(|it| it.to_lowercase().contains("kms"))
    });
    let provider = Provider {
        file,
        mounts: manifests::mounts(API_SERVER, SECTION, cluster),
        sockets: sockets.map(|(_, mount)| mount).collect(),
    };
    let blocker = |what: String| {
        let message = format!(
            "kubespray will write the API server without {what}, and it will then read no Secret that is encrypted."
        );
        Finding::blocker(Code::ManifestEditLost, Permanent, message)
            .about(Object::global("Inventory", API_SERVER))
            .concerning(what)
            .seen(format!("kubeadm-config has that, and {PLACE} does not ask for it."))
            .affecting([inventory.host.clone()])
            .remedy(format!(
                "For kubespray's own file, set {ENCRYPTS}: true. For another, put the flag into {API_SERVER_ARGS} and its mounts into {VOLUMES}, or both into {PATCHES}."
            ))
    };
    let lost = provider.lost(inventory, cluster);
    lost.map_or_else(Outcome::incomplete, |it| {
        it.map(blocker).into_iter().collect()
    })
}

#[cfg(test)]
mod tests {
    use super::{super::edits, *};
    use crate::{findings::Status::*, fixtures::typed};

    #[test]
    fn the_inventory_must_bring_back_the_file_and_its_mounts() {
        let (own, kubesprays) = (
            "/etc/enc/own.yaml",
            "/etc/kubernetes/ssl/secrets_encryption.yaml",
        );
        let unknown = "$(not-known-yet)";
        let volume = |at: &str| json!({"name": at, "hostPath": at, "mountPath": at});
        let (enc, kms, ssl) = ("/etc/enc", "/run/kms", "/etc/kubernetes/ssl");
        let with = |volumes| json!({API_SERVER_ARGS: {ENCRYPTION_FLAG: own}, VOLUMES: volumes});
        let patch = |target, patch| json!({PATCHES: [{"target": target, "patch": patch}]});
        let by_patch = json!({"spec": {
            "containers": [{
                "name": API_SERVER,
                "args": [format!("--{ENCRYPTION_FLAG}={own}")],
                "volumeMounts": [{"name": "a", "mountPath": enc}],
            }],
            "volumes": [{"name": "a", "hostPath": {"path": enc}}],
        }});
        for (file, folders, variables, expected) in [
            (kubesprays, &[ssl][..], json!({}), Failed),
            (kubesprays, &[ssl], json!({ENCRYPTS: "true"}), Passed),
            (kubesprays, &[ssl], json!({ENCRYPTS: unknown}), Incomplete),
            (kubesprays, &[ssl, kms], json!({ENCRYPTS: true}), Failed),
            (own, &[enc], json!({ENCRYPTS: true}), Failed),
            (
                own,
                &[enc],
                json!({API_SERVER_ARGS: {"v": unknown}}),
                Failed,
            ),
            (
                own,
                &[enc],
                json!({API_SERVER_ARGS: {unknown: "a"}}),
                Incomplete,
            ),
            (own, &[enc], json!({API_SERVER_ARGS: unknown}), Incomplete),
            (own, &[enc], with(json!([])), Failed),
            (own, &[enc], with(json!(unknown)), Incomplete),
            (own, &[enc], with(json!([volume(enc)])), Passed),
            (own, &[enc, kms], with(json!([volume(enc)])), Failed),
            (
                own,
                &[enc, kms],
                with(json!([volume(enc), volume("/run")])),
                Passed,
            ),
            (own, &[enc], patch("etcd", json!(unknown)), Failed),
            (
                own,
                &[enc],
                patch(API_SERVER, json!({"metadata": {"labels": {"a": unknown}}})),
                Failed,
            ),
            (own, &[enc], patch(API_SERVER, json!(unknown)), Incomplete),
            (own, &[enc], patch(API_SERVER, by_patch), Passed),
        ] {
            let inventory = Inventory::of(variables.clone());
            let volumes = Vec::from_iter(folders.iter().map(|it| volume(it)));
            let stored = |folder| {
                let section =
                    json!({"extraArgs": {ENCRYPTION_FLAG: file}, "extraVolumes": volumes});
                ClusterConfiguration(json!({"certificatesDir": folder, SECTION: section}))
            };
            assert_eq!(
                lost(&inventory, &stored(ssl)).status(),
                expected,
                "{variables}"
            );
            assert!(file != own || !lost(&inventory, &stored("/pki")).blocks());

            let on_host = folders
                .iter()
                .map(|it| json!({"name": it, "hostPath": {"path": it}}));
            let pod = typed(json!({
                "metadata": {
                    "name": "kube-apiserver-a",
                    "labels": {"component": API_SERVER},
                    "annotations": {"kubernetes.io/config.mirror": "a"},
                },
                "spec": {"nodeName": "a", "volumes": Vec::from_iter(on_host), "containers": [
                    {"args": [format!("--{ENCRYPTION_FLAG}={file}")], "volumeMounts": volumes},
                ]},
            }));
            let bare = ClusterConfiguration(json!({"certificatesDir": ssl}));
            let mut by_hand = edits::lost(&pod, &bare, &Default::default(), None);
            allow_for(&[inventory], &bare, &pod, &mut by_hand);
            assert_eq!(by_hand.status(), expected, "by hand: {variables}");
        }
    }
}
