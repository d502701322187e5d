//! What the kubelet will be started with.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    place::Place,
    systemd::{Origin, Word},
};
use crate::{
    model::arguments::{self, Paired},
    releases::gates::parse_entry,
};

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

#[derive(Clone, Default)]
pub struct Kubelet {
    pub flags: Vec<Flag>,
    /// Where the words were written that are neither a flag nor a flag's value.
    pub strays: Vec<Origin>,
    /// `--config`, then the files of `--config-dir`. A later one wins, and flags win over all.
    pub configs: Vec<(Place, Config)>,
}

#[derive(Clone)]
pub struct Flag {
    pub name: String,
    pub value: Option<String>,
    pub origin: Origin,
}

#[derive(Clone, Default, Deserialize)]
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
    pub place: &'a Place,
}

/// The long flags among `words`, and the origins of words that belong to no flag.
pub fn parse_flags(words: Vec<Word>) -> (Vec<Flag>, Vec<Origin>) {
    let (mut flags, mut strays) = (vec![], vec![]);
    let takes = |name: &str, next: &str| {
        let long = name.replace('_', "-");
        let is_a_switch = SWITCHES
            .split(' ')
            .any(|it| long.strip_prefix("--") == Some(it));
        name.starts_with('-') && !is_a_switch && is_value(next)
    };
    for Paired { word, name, value } in arguments::pair(words, takes) {
        let Word { text, origin } = word;
        let Some(name) = name.strip_prefix('-').map(|it| it.replace('_', "-")) else {
            strays.extend((!text.is_empty()).then_some(origin));
            continue;
        };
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

    /// A boolean that is both a flag and a field, and the place that decides it.
    pub fn switch(&self, flag: &str, field: fn(&Config) -> Option<bool>) -> Option<(bool, &Place)> {
        let Some(flag) = self.flag(flag) else {
            let mut configs = self.configs.iter().rev();
            return configs.find_map(|(place, config)| Some((field(config)?, place)));
        };
        let entry = format!("={}", flag.value.as_deref().unwrap_or("true"));
        Some((parse_entry(&entry)?.1, &flag.origin.place))
    }

    pub fn static_pod_path(&self) -> Option<PathBuf> {
        self.path("pod-manifest-path").or_else(|| {
            self.configs.iter().rev().find_map(|(place, config)| {
                let path = config.static_pod_path.as_ref();
                Some(
                    place
                        .path()
                        .parent()?
                        .join(path.filter(|path| !path.is_empty())?),
                )
            })
        })
    }

    /// Each setting of a gate. Of two with one name, the later wins.
    pub fn gates(&self) -> Vec<Gate<'_>> {
        let mut gates: Vec<Gate> = vec![];
        for (place, config) in &self.configs {
            let Some(own) = &config.feature_gates else {
                continue;
            };
            gates.retain(|earlier| own.get(earlier.name) != Some(&None));
            let set = own.iter().filter(|(_, value)| value.is_some());
            gates.extend(set.map(|(name, &value)| Gate { name, value, place }));
        }
        for flag in self.flags.iter().filter(|it| it.name == "feature-gates") {
            let entries = flag.value.iter().flat_map(|value| value.split(','));
            gates.extend(entries.filter(|it| !it.is_empty()).map(|entry| Gate {
                name: entry.split('=').next().unwrap_or(entry).trim(),
                value: parse_entry(entry).map(|(_, value)| value),
                place: &flag.origin.place,
            }));
        }
        gates
    }

    pub fn gate(&self, name: &str) -> Option<bool> {
        self.gates().iter().rfind(|gate| gate.name == name)?.value
    }

    pub fn is_kubesprays(&self) -> bool {
        let flags = self.flags.iter().map(|flag| &flag.origin.place);
        let mut places = flags.chain(self.configs.iter().map(|(place, _)| place));
        places.any(Place::is_kubesprays)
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
