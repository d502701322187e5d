//! What the kubelet will be started with.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::systemd::{Origin, Word};
use crate::releases::gates::parse_entry;

pub const KUBEADM_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
pub const KUBEADM_CONFIG: &str = "/var/lib/kubelet/config.yaml";
pub const KUBESPRAY_FLAGS: &str = "/etc/kubernetes/kubelet.env";
pub const KUBESPRAY_CONFIG: &str = "/etc/kubernetes/kubelet-config.yaml";

/// The flags that take a value only after `=`: the next word is never theirs.
const SWITCHES: &str = "anonymous-auth authentication-token-webhook cgroups-per-qos \
    contention-profiling cpu-cfs-quota enable-controller-attach-detach enable-debugging-handlers \
    enable-load-reader enable-server exit-on-lock-contention experimental-allocatable-ignore-eviction \
    fail-cgroupv1 fail-swap-on kernel-memcg-notification local-storage-capacity-isolation \
    log-cadvisor-usage log-json-split-stream log-text-split-stream make-iptables-util-chains \
    protect-kernel-defaults register-node register-schedulable rotate-certificates \
    rotate-server-certificates runonce seccomp-default serialize-image-pulls storage-driver-secure";

#[derive(Default)]
pub struct Kubelet {
    pub flags: Vec<Flag>,
    /// Where the words were written that are neither a flag nor a flag's value.
    pub strays: Vec<Origin>,
    /// `--config`, then the files of `--config-dir`. A later one wins, and flags win over all.
    pub configs: Vec<(PathBuf, Config)>,
}

pub struct Flag {
    pub name: String,
    pub value: Option<String>,
    pub origin: Origin,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    /// In a drop-in, null takes an earlier file's gate away.
    pub feature_gates: Option<BTreeMap<String, Option<bool>>>,
    pub fail_cgroup_v1: Option<bool>,
    pub rotate_certificates: Option<bool>,
    pub static_pod_path: Option<String>,
}

pub struct Gate<'a> {
    pub name: &'a str,
    /// None if it is no boolean.
    pub value: Option<bool>,
    pub file: &'a Path,
}

/// The long flags among `words`, and the origins of words that belong to no flag.
pub fn parse_flags(words: Vec<Word>) -> (Vec<Flag>, Vec<Origin>) {
    let (mut flags, mut strays) = (vec![], vec![]);
    let mut words = words.into_iter().peekable();
    while let Some(Word { text, origin }) = words.next() {
        let Some(flag) = text.strip_prefix('-') else {
            strays.extend((!text.is_empty()).then_some(origin));
            continue;
        };
        let (name, value) = flag.split_once('=').unzip();
        let name = name.unwrap_or(flag).replace('_', "-");
        let is_a_switch = SWITCHES
            .split(' ')
            .any(|it| name.strip_prefix('-') == Some(it));
        let value = value.map(str::to_owned).or_else(|| {
            let next = words.next_if(|next| !is_a_switch && is_value(&next.text));
            next.map(|next| next.text)
        });
        match name.strip_prefix('-') {
            Some(name) if is_name(name) => flags.push(Flag {
                name: name.into(),
                value,
                origin,
            }),
            None if name.starts_with('v') => {}
            Some("") if text == "--" && value.is_none() => {}
            _ => strays.push(origin),
        }
    }
    (flags, strays)
}

fn is_value(word: &str) -> bool {
    let rest = word.strip_prefix('-');
    rest.is_none_or(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Anything else may be a value that has lost its `=`, and is never shown.
fn is_name(text: &str) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    !text.is_empty() && text.chars().all(fits)
}

impl Kubelet {
    fn flag(&self, name: &str) -> Option<&Flag> {
        self.flags.iter().rfind(|flag| flag.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        let value = self.flag(name)?.value.as_deref();
        value.filter(|value| !value.is_empty())
    }

    /// A service's working directory is `/`.
    pub fn path(&self, flag: &str) -> Option<PathBuf> {
        Some(Path::new("/").join(self.value(flag)?))
    }

    /// A boolean that is both a flag and a field, and the file that decides it.
    pub fn switch(&self, flag: &str, field: fn(&Config) -> Option<bool>) -> Option<(bool, &Path)> {
        let Some(flag) = self.flag(flag) else {
            let mut configs = self.configs.iter().rev();
            return configs.find_map(|(file, config)| Some((field(config)?, file.as_path())));
        };
        let entry = format!("={}", flag.value.as_deref().unwrap_or("true"));
        Some((parse_entry(&entry)?.1, &flag.origin.file))
    }

    pub fn static_pod_path(&self) -> Option<PathBuf> {
        self.path("pod-manifest-path").or_else(|| {
            self.configs.iter().rev().find_map(|(file, config)| {
                let path = config.static_pod_path.as_ref();
                Some(file.parent()?.join(path.filter(|path| !path.is_empty())?))
            })
        })
    }

    /// Each setting of a gate. Of two with one name, the later wins.
    pub fn gates(&self) -> Vec<Gate<'_>> {
        let mut gates: Vec<Gate> = vec![];
        for (file, config) in &self.configs {
            let Some(own) = &config.feature_gates else {
                continue;
            };
            gates.retain(|earlier| own.get(earlier.name) != Some(&None));
            let set = own.iter().filter(|(_, value)| value.is_some());
            gates.extend(set.map(|(name, &value)| Gate { name, value, file }));
        }
        for flag in self.flags.iter().filter(|it| it.name == "feature-gates") {
            let entries = flag.value.iter().flat_map(|value| value.split(','));
            gates.extend(entries.filter(|it| !it.is_empty()).map(|entry| Gate {
                name: entry.split('=').next().unwrap_or(entry).trim(),
                value: parse_entry(entry).map(|(_, value)| value),
                file: &flag.origin.file,
            }));
        }
        gates
    }

    pub fn gate(&self, name: &str) -> Option<bool> {
        self.gates().iter().rfind(|gate| gate.name == name)?.value
    }

    pub fn is_kubesprays(&self) -> bool {
        let flags = self.flags.iter().map(|flag| &flag.origin.file);
        let mut files = flags.chain(self.configs.iter().map(|(file, _)| file));
        files.any(|file| file == KUBESPRAY_FLAGS || file == KUBESPRAY_CONFIG)
    }
}

#[cfg(test)]
impl Kubelet {
    /// From pairs of a path and its text: a configuration if that has a `: `, or else variables.
    pub fn of(files: &[(&str, &str)]) -> Self {
        let mut kubelet = Self::default();
        for (path, text) in files {
            if text.contains(": ") {
                let config = serde_saphyr::from_str(text).unwrap();
                kubelet.configs.push((path.into(), config));
            } else {
                let (variables, _) = super::systemd::environment_file(Path::new(path), text);
                let words = variables.values().flat_map(Word::split).collect();
                kubelet.flags.extend(parse_flags(words).0);
            }
        }
        kubelet
    }
}
