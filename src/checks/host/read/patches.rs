//! The node's kubeadm patches, found as kubeadm finds them once it is given their folder.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Root;
use crate::{
    input::yaml_documents,
    knowledge::kubeadm::{
        ClusterConfiguration,
        patches::{Kind, Patched},
        workloads::PodSpec,
    },
};

const USUAL_FOLDER: &str = "/etc/kubernetes/patches";
const KUBESPRAYS: &str = "/etc/kubernetes/kubeadm-config.yaml";
/// Where people and installers leave the file that they gave kubeadm.
const CONFIGURATIONS: [&str; 6] = [
    "/etc/kubernetes/*.y*ml",
    "/etc/kubeadm/*.y*ml",
    "/etc/kubeadm*.y*ml",
    "/root/*kubeadm*.y*ml",
    "/run/kubeadm/*.yaml",
    "/kind/kubeadm.conf",
];

/// kubeadm's among them. A file that cannot be read may be anything, so it leaves no gap.
fn documents(root: &Root, patterns: &[&str]) -> Vec<Value> {
    let mut all = root.without_gaps(|| {
        let files = patterns.iter().flat_map(|it| root.matches(Path::new(it)));
        let texts = files.filter_map(|it| root.text(it));
        Vec::from_iter(texts.flat_map(|it| yaml_documents(&it).unwrap_or_default()))
    });
    let is_kubeadms = |api: &str| api.starts_with("kubeadm.k8s.io/");
    all.retain(|it| it["apiVersion"].as_str().is_some_and(is_kubeadms));
    all
}

/// Nothing in the cluster names it. The one for an upgrade goes before the one for `init` or `join`.
pub fn folder(root: &Root, given: Option<&Path>) -> Option<PathBuf> {
    if let Some(given) = given {
        root.require(given, "kubeadm_patches_dir");
        return Some(given.into());
    }
    let documents = documents(root, &CONFIGURATIONS);
    let named = ["/apply", "/node", ""].into_iter().flat_map(|within| {
        let field = format!("{within}/patches/directory");
        (documents.iter()).filter_map(move |it| it.pointer(&field)?.as_str())
    });
    let mut folders = named.chain([USUAL_FOLDER]).map(PathBuf::from);
    folders.find(|it| it.is_absolute() && root.is_folder(it))
}

/// The one that kubespray last wrote for this node.
pub fn rendered(root: &Root) -> Option<ClusterConfiguration> {
    let mut documents = documents(root, &[KUBESPRAYS]).into_iter();
    let document = documents.find(|it| it["kind"] == "ClusterConfiguration");
    document.map(ClusterConfiguration)
}

/// The suffix and the type in `target[suffix][+type].extension`, if that is a patch for `program`.
fn parts<'a>(name: &'a str, program: &str) -> Option<(&'a str, Option<Kind>)> {
    let stem = name.strip_suffix(".yaml").or(name.strip_suffix(".json"))?;
    let rest = stem.strip_prefix(program)?;
    let (suffix, rest) = rest.split_at(rest.find(['.', '+']).unwrap_or(rest.len()));
    let kind = match rest.strip_prefix('+') {
        None => Some(Kind::Strategic),
        Some(rest) => ["strategic", "merge", "json"]
            .into_iter()
            .find(|it| rest.starts_with(it))
            .and_then(|it| it.parse().ok()),
    };
    Some((suffix, kind))
}

/// `is_kubesprays` leaves out the files that kubespray first writes anew from its inventory.
pub fn patched(
    root: &Root,
    folder: &Path,
    program: &str,
    present: &PodSpec,
    is_kubesprays: bool,
) -> Patched {
    let (mut patches, mut is_partial) = (vec![], false);
    for (path, _) in root.walk(folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((suffix, kind)) = parts(&name, program).filter(|_| !root.is_folder(&path)) else {
            continue;
        };
        if is_kubesprays && suffix.parse::<u32>().is_ok() && name.contains('+') {
            continue;
        }
        let documents = root.text(&path).and_then(|text| {
            let documents = yaml_documents(&text);
            documents.map_err(|error| root.gap(&path, error)).ok()
        });
        match kind.zip(documents) {
            Some((kind, documents)) => patches.extend(documents.into_iter().map(|it| (kind, it))),
            None => is_partial = true,
        }
    }
    let mut patched = Patched::by(&patches, program, present);
    patched.is_partial |= is_partial;
    if patched.is_partial {
        let why =
            format!("a patch for {program} has a name, a form or a step that cannot be followed");
        root.gap(folder, why);
    }
    patched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_the_target_and_the_type() {
        for (name, expected) in [
            ("etcd.yaml", Some(("", Some(Kind::Strategic)))),
            ("etcd0+json.yaml", Some(("0", Some(Kind::Json)))),
            ("etcd-a+merge.json", Some(("-a", Some(Kind::Merge)))),
            ("etcd.a+json.yaml", Some(("", Some(Kind::Strategic)))),
            ("etcd+other.yaml", Some(("", None))),
            ("etcd.yml", None),
            ("etcd.yaml.bak", None),
            ("10-etcd.yaml", None),
        ] {
            assert_eq!(parts(name, "etcd"), expected, "{name}");
        }
    }
}
