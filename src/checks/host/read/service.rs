//! Follows the kubelet's unit to its flags and its configuration.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::Root;
use crate::{
    checks::host::{
        kubelet::{
            self, Config, KUBEADM_CONFIG, KUBEADM_FLAGS, KUBESPRAY_CONFIG, KUBESPRAY_FLAGS, Kubelet,
        },
        systemd::{self, Environment, Service, Word},
    },
    limits::HOST_ITEMS,
    report::{Outcome, text::excerpt},
};

/// Of two files with one name, that in the earlier folder counts.
const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
const KUBEADM_FLAG_FILES: [&str; 3] = [
    KUBEADM_FLAGS,
    "/etc/default/kubelet",
    "/etc/sysconfig/kubelet",
];

pub fn exists(root: &Root) -> bool {
    let mut files = KUBEADM_FLAG_FILES.into_iter().chain([KUBEADM_CONFIG]);
    files.any(|path| root.has(path)) || !unit_files(root).is_empty()
}

pub fn kubelet(root: &Root, outcome: &mut Outcome) -> Kubelet {
    let mut service = Service::default();
    for path in unit_files(root).iter().filter(|it| !root.is_masked(it)) {
        if let Some(line) = root.text(path).and_then(|text| service.add(path, &text)) {
            root.gap(path, format!("line {line} is no setting of a unit"));
        }
    }
    let told = command_line(root, &service, outcome);
    let is_guessed = told.is_none();
    let (flags, strays) = kubelet::parse_flags(told.unwrap_or_else(|| usual_flags(root, &service)));
    for origin in strays {
        root.gap(origin.file, "among its flags is a word that is none");
    }
    let mut kubelet = Kubelet {
        flags,
        configs: vec![],
    };
    let main = kubelet
        .path("config")
        .inspect(|path| root.require(path, "--config"));
    let usual = [KUBESPRAY_CONFIG, KUBEADM_CONFIG]
        .into_iter()
        .find(|path| is_guessed && root.has(path));
    let folder = kubelet
        .path("config-dir")
        .inspect(|path| root.require(path, "--config-dir"));
    let drop_ins = folder
        .iter()
        .flat_map(|folder| root.walk(folder))
        .map(|(path, _)| path);
    let drop_ins = drop_ins.filter(|path| is_conf(path) && !root.is_folder(path));
    for path in main
        .or(usual.map(PathBuf::from))
        .into_iter()
        .chain(drop_ins)
    {
        kubelet
            .configs
            .extend(config(root, &path).map(|config| (path, config)));
    }
    kubelet
}

fn is_conf(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "conf")
}

/// The unit, then its drop-ins in their order.
fn unit_files(root: &Root) -> Vec<PathBuf> {
    let folders = UNIT_FOLDERS.map(Path::new);
    let mut units = folders.iter().map(|folder| folder.join("kubelet.service"));
    let drop_ins: BTreeMap<_, _> = folders
        .iter()
        .rev()
        .flat_map(|folder| root.list(folder.join("kubelet.service.d")))
        .filter(|path| is_conf(path))
        .filter_map(|path| Some((path.file_name()?.to_owned(), path)))
        .filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"."))
        .collect();
    let unit = units.find(|path| root.has(path));
    unit.into_iter().chain(drop_ins.into_values()).collect()
}

fn variables(root: &Root, path: &Path) -> Environment {
    let text = root.text(path).unwrap_or_default();
    let (variables, malformed) = systemd::environment_file(path, &text);
    if let Some(line) = malformed {
        root.gap(
            path,
            format!("line {line} is not NAME=value with its quotes closed"),
        );
    }
    variables
}

/// Those of the unit itself, and over them those of the files that it names.
fn environment(root: &Root, service: &Service) -> Environment {
    let mut environment = service.environment.clone();
    for entry in &service.environment_files {
        let path = Path::new(entry.trim_start_matches('-'));
        if entry.contains(['*', '?', '[', '%']) {
            root.gap(path, "wildcards and specifiers are not followed");
        } else if !entry.starts_with('-') {
            root.require(path, "the kubelet's unit");
        }
        environment.extend(variables(root, path));
    }
    environment
}

/// The kubelet's arguments, if the unit tells them.
fn command_line(root: &Root, service: &Service, outcome: &mut Outcome) -> Option<Vec<Word>> {
    let command = service.exec_start.as_ref()?;
    let unit = &command.origin.file;
    let Some(mut words) = systemd::expand(command, &environment(root, service)) else {
        root.gap(unit, "its command line is too long");
        return None;
    };
    let is_kubelet =
        |word: &Word| !word.text.contains(['=', ' ']) && Path::new(&word.text).ends_with("kubelet");
    let Some(program) = words.iter().position(is_kubelet) else {
        root.gap(
            unit,
            "it starts another program, which may give the kubelet any flags",
        );
        return None;
    };
    for path in KUBEADM_FLAG_FILES.into_iter().chain([KUBESPRAY_FLAGS]) {
        let mut named = service.environment_files.iter();
        if root.has(path) && !named.any(|entry| entry.trim_start_matches('-') == path) {
            outcome
                .notes
                .insert(format!("{path}: the kubelet's unit does not read it"));
        }
    }
    Some(words.split_off(program + 1))
}

/// What the stock unit of kubespray, or else that of the packages, would pass.
fn usual_flags(root: &Root, service: &Service) -> Vec<Word> {
    let files = if root.has(KUBESPRAY_FLAGS) {
        &[KUBESPRAY_FLAGS][..]
    } else {
        &KUBEADM_FLAG_FILES
    };
    let sets = files.iter().map(|path| variables(root, Path::new(path)));
    let variables = [environment(root, service)]
        .into_iter()
        .chain(sets)
        .flatten();
    let mut words = vec![];
    for (_, value) in
        variables.filter(|(name, _)| name.starts_with("KUBELET_") || name == "KUBE_LOG_LEVEL")
    {
        words.extend(value.split());
        if words.len() > HOST_ITEMS {
            root.gap(&value.origin.file, "it makes the command line too long");
            words.truncate(HOST_ITEMS);
            break;
        }
    }
    words
}

fn config(root: &Root, path: &Path) -> Option<Config> {
    let document = root.yaml(path)?;
    if document["kind"] != "KubeletConfiguration" {
        root.gap(path, "it holds no KubeletConfiguration");
    }
    document.as_object()?;
    // The error's own words would quote the value.
    let mistyped = |error: serde_path_to_error::Error<_>| {
        let field = excerpt(&error.path().to_string());
        root.gap(path, format!("{field} has the wrong type"));
    };
    serde_path_to_error::deserialize(document)
        .map_err(mistyped)
        .ok()
}
