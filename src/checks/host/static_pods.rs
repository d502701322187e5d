//! The files that the kubelet loads as static Pods.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::{decoding, file, kubelet::Kubelet, patches::Patches, shown};
use crate::{
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
    },
    knowledge::kubeadm::{API_SERVER, ETCD, SECTIONS, workloads::PodSpec},
    model::{
        Outlook::Permanent,
        SYSTEM, arguments,
        arguments::Argument,
        container,
        container::{Container, Mount},
        items,
    },
    releases::{ApiReferences, Release},
    text::{excerpt, quote},
};

pub const KUBEADM_FOLDER: &str = "/etc/kubernetes/manifests";
const GATE: &str = "PreventStaticPodAPIReferences";

pub struct Manifest {
    pub path: PathBuf,
    pod: Value,
    /// Those of the program that the file is named after.
    flags: Vec<Argument>,
}

fn is_named(name: &Value) -> bool {
    name.as_str().is_some_and(|name| !name.is_empty())
}

pub fn kubeadms_path(program: &str) -> PathBuf {
    Path::new(KUBEADM_FOLDER).join(format!("{program}.yaml"))
}

fn flags(path: &Path, pod: &Value) -> Vec<Argument> {
    let program = path.file_stem().unwrap_or_default().to_string_lossy();
    let containers = Vec::<Container>::deserialize(&pod["spec"]["containers"]).unwrap_or_default();
    let own = container::running(&program, &containers);
    own.map(|it| it.start(&program).arguments)
        .unwrap_or_default()
}

impl Manifest {
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Box<Finding>> {
        let why = match decoding::pod(bytes) {
            Ok(pod) if is_named(&pod["metadata"]["name"]) => {
                let (flags, path) = (flags(path, &pod), path.into());
                return Ok(Self { path, pod, flags });
            }
            Ok(_) => "its Pod has no name".to_owned(),
            Err(why) => why,
        };
        let message = format!("The kubelet can run no static Pod from {}.", shown(path));
        let mut finding = Finding::note(Code::StaticPodRefused, Permanent, message)
            .about(file(path))
            .seen(format!("The kubelet ignores the file: {why}."))
            .remedy("Correct the file, or move it out of the folder.");
        if SECTIONS.iter().any(|it| path == kubeadms_path(it.0)) {
            finding = finding.remedy("Correct the file, or restore it from a backup.");
            finding.promote("kubeadm reads it before it writes the new one");
        }
        Err(finding.into())
    }

    /// Its namespace and name.
    fn id(&self) -> (&str, &str) {
        let field = |key: &str| {
            self.pod["metadata"][key]
                .as_str()
                .filter(|it| !it.is_empty())
        };
        (
            field("namespace").unwrap_or("default"),
            field("name").unwrap_or_default(),
        )
    }

    fn title(&self) -> String {
        let (namespace, name) = self.id();
        excerpt(&format!("{namespace}/{name}"))
    }

    pub fn is_kubeadms(&self, program: &str) -> bool {
        self.path == kubeadms_path(program)
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        arguments::last(&self.flags, name)
    }

    pub fn host_path(&self, volume: &str) -> Option<&str> {
        let volume = items(&self.pod["spec"]["volumes"]).find(|it| it["name"] == volume)?;
        volume["hostPath"]["path"].as_str()
    }

    /// The host's folders and files that it mounts.
    pub fn mounts(&self) -> Vec<Mount> {
        let mounts =
            items(&self.pod["spec"]["containers"]).flat_map(|it| items(&it["volumeMounts"]));
        let paths = |mount: &Value| {
            let host = self.host_path(mount["name"].as_str()?)?;
            let (host, at) = (host.into(), mount["mountPath"].as_str()?.into());
            Some(Mount { host, at })
        };
        mounts.filter_map(paths).collect()
    }

    pub fn spec(&self) -> PodSpec {
        PodSpec::deserialize(&self.pod["spec"]).unwrap_or_default()
    }
}

/// The fields by which a Pod refers to API objects.
fn references_of(pod: &Value) -> Vec<String> {
    let spec = &pod["spec"];
    let mut found = vec![];
    let mut add = |field: &str, is_set: bool| found.extend(is_set.then(|| field.to_owned()));
    for field in ["serviceAccountName", "serviceAccount"] {
        add(field, is_named(&spec[field]));
    }
    for field in ["imagePullSecrets", "resourceClaims"] {
        add(field, items(&spec[field]).any(|it| is_named(&it["name"])));
    }
    for container in items(&spec["containers"]).chain(items(&spec["initContainers"])) {
        for (list, within, field) in [
            ("env", "/valueFrom", "secretKeyRef"),
            ("env", "/valueFrom", "configMapKeyRef"),
            ("envFrom", "", "secretRef"),
            ("envFrom", "", "configMapRef"),
        ] {
            let name = format!("{within}/{field}/name");
            let mut names = items(&container[list]).filter_map(|it| it.pointer(&name));
            add(&format!("{list}'s {field}"), names.any(is_named));
        }
    }
    for volume in items(&spec["volumes"]) {
        for kind in [
            "secret",
            "configMap",
            "persistentVolumeClaim",
            "ephemeral",
            "csi",
            "glusterfs",
            "azureFile",
        ] {
            add(&format!("a volume's {kind}"), !volume[kind].is_null());
        }
        let sources = volume.as_object().into_iter().flat_map(|it| it.values());
        let mut secrets = sources.map(|source| &source["secretRef"]["name"]);
        add("a volume's secretRef", secrets.any(is_named));
        for kind in [
            "secret",
            "configMap",
            "serviceAccountToken",
            "clusterTrustBundle",
            "podCertificate",
        ] {
            let mut sources = items(&volume["projected"]["sources"]);
            add(
                &format!("a projected {kind}"),
                sources.any(|it| !it[kind].is_null()),
            );
        }
    }
    found.sort();
    found.dedup();
    found
}

pub fn duplicates(manifests: &[Manifest]) -> Vec<Finding> {
    let mut by_pod = BTreeMap::<_, Vec<_>>::new();
    for manifest in manifests {
        by_pod.entry(manifest.id()).or_default().push(manifest);
    }
    let mut findings = vec![];
    for ((namespace, name), mut files) in by_pod {
        // A copy is named after its original, with something added.
        files.sort_by_key(|it| (!it.is_kubeadms(name), it.path.as_os_str().len()));
        for copy in &files[1..] {
            let (original, stray) = (shown(&files[0].path), shown(&copy.path));
            let message = format!(
                "{stray} defines the static Pod {} a second time.",
                copy.title()
            );
            let away = copy.path.ancestors().nth(2).unwrap_or(Path::new("/"));
            let [from, to] = [&*copy.path, away].map(|it| quote(&it.to_string_lossy()));
            let finding = Finding::blocker(Code::StaticPodDuplicate, Permanent, message)
                .about(file(&copy.path))
                .seen(format!("{original} defines it too. The kubelet loads every file whose name has no leading dot, and either may win."))
                .remedy("Move the copy out of the folder.")
                .command(format!("mv -i {from} {to}"));
            let is_vital = namespace == SYSTEM && [API_SERVER, ETCD].contains(&name);
            let reason = "the upgrade may well finish, with the copy still running";
            let mut finding = finding.demoted_if(!is_vital, Doubtful, reason);
            if copy.pod == files[0].pod && SECTIONS.iter().all(|it| it.0 != name) {
                finding.demote(Harmless, "the two are the same, and kubeadm writes neither");
            }
            findings.push(finding);
        }
    }
    findings
}

pub fn references(
    manifest: &Manifest,
    kubelet: &Kubelet,
    release: &Release,
    patches: &Patches,
) -> Option<Finding> {
    let references = references_of(&manifest.pod);
    let is_refused = || match release.facts.static_pod_api_references {
        ApiReferences::Allowed => false,
        ApiReferences::RefusedUnlessGateOff => {
            kubelet.gate(GATE).or(kubelet.gate("AllBeta")) != Some(false)
        }
        ApiReferences::Refused => true,
    };
    if references.is_empty() || !is_refused() {
        return None;
    }
    let message = format!(
        "kubelet 1.{} will not run the static Pod {}, which refers to API objects.",
        release.minor,
        manifest.title()
    );
    let mut finding = Finding::blocker(Code::StaticPodRefused, Permanent, message)
        .about(file(&manifest.path))
        .seen(format!(
            "{} has {}.",
            shown(&manifest.path),
            references.join(", ")
        ))
        .remedy("Take the references out, and give the Pod what it needs in hostPath volumes.");
    // kubespray starts the new kubelet before kubeadm writes anything.
    let mut programs = release.kubeadm.static_pods.keys();
    let program = programs.find(|it| !kubelet.is_kubesprays() && manifest.is_kubeadms(it));
    if let Some(program) = program {
        let patched = patches.by_program.get(program.as_str());
        match patched.is_some_and(|it| !references_of(&it.pod).is_empty()) {
            true => finding.demote(Doubtful, "kubeadm writes this file anew, but a patch on this node brings the references back if the upgrade is given it"),
            false => finding.demote(Harmless, "kubeadm writes this file anew before the kubelet is upgraded, and no patch on this node brings the references back"),
        }
    }
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::{super::kubelet::KUBESPRAY_FLAGS, *};

    fn manifest(file: &str, name: &str, spec: &str) -> Manifest {
        let (namespace, name) = name.split_once('/').unwrap_or((SYSTEM, name));
        let pod = format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, namespace: '{namespace}'}}\nspec: {{{spec}}}"
        );
        Manifest::parse(&Path::new(KUBEADM_FOLDER).join(file), pod.as_bytes()).unwrap()
    }

    #[test]
    fn flags_are_the_programs_own_however_it_is_started() {
        let sidecar = "{name: proxy, args: [--a=other]}";
        for containers in [
            "{name: etcd, command: [etcd, --a=other, '--a=b c']}".into(),
            "{name: any, args: [--a, b, '--a=b c']}".into(),
            format!("{sidecar}, {{name: etcd, args: ['--a=b c']}}"),
            format!(
                r#"{sidecar}, {{name: main, command: [sh, -c, "exec /bin/etcd \\\n --a 'b c'"]}}"#
            ),
        ] {
            let manifest = manifest("etcd.yaml", "etcd", &format!("containers: [{containers}]"));
            assert_eq!(manifest.flag("a"), Some("b c"), "{containers}");
        }
    }

    #[test]
    fn a_copy_is_blamed_and_blocks_for_the_api_server_and_etcd() {
        for (name, copy, its_name, blocks) in [
            (
                "kube-apiserver",
                "kube-apiserver.yaml.bak",
                "kube-apiserver",
                Some(true),
            ),
            ("etcd", "e", "etcd", Some(true)),
            (
                "kube-scheduler",
                "kube-scheduler.yaml~",
                "kube-scheduler",
                Some(false),
            ),
            ("default/web", "web.yaml.old", "/web", Some(false)),
            ("etcd", "etcd.yaml.bak", "other/etcd", None),
            ("etcd", "etcd-events.yaml", "etcd-events", None),
        ] {
            let original = format!("{}.yaml", name.rsplit('/').next().unwrap());
            let found = duplicates(&[manifest(copy, its_name, ""), manifest(&original, name, "")]);
            assert_eq!(found.first().map(Finding::blocks), blocks, "{copy}");
            assert!(
                found
                    .iter()
                    .all(|it| it.object.as_ref().unwrap().name.ends_with(copy))
            );
        }
    }

    #[test]
    fn a_reference_blocks_where_the_new_kubelet_will_meet_and_refuse_it() {
        let off = (
            "/f",
            "A=--feature-gates=PreventStaticPodAPIReferences=false",
        );
        for (file, minor, settings, blocks) in [
            ("vip.yaml", 33, None, None),
            ("vip.yaml", 34, None, Some(true)),
            ("vip.yaml", 36, Some(off), None),
            (
                "vip.yaml",
                34,
                Some(("/f", "featureGates: {AllBeta: false}")),
                None,
            ),
            ("vip.yaml", 37, Some(off), Some(true)),
            ("etcd.yaml", 34, None, Some(false)),
            (
                "etcd.yaml",
                34,
                Some((KUBESPRAY_FLAGS, "A=--v=2")),
                Some(true),
            ),
        ] {
            let manifest = manifest(file, "a", "serviceAccountName: a");
            let kubelet = Kubelet::of(settings.as_slice());
            let found = references(
                &manifest,
                &kubelet,
                Release::of(minor).unwrap(),
                &Patches::default(),
            );
            assert_eq!(found.map(|it| it.blocks()), blocks, "{file} {minor}");
        }
    }
}
