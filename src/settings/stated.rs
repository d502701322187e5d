//! The options as a report states them. A value that may be a secret is counted or masked.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde_json::{Map, Value};

use super::{Front, OPTIONS, OptionSpec, Settings, values};
use crate::{
    cluster::kubeconfig::Source,
    secrets::{self, MASK},
    text::{counted, some_of},
};

/// They may hold whole documents, or a login, so only what was made of them is stated.
const NEVER_QUOTED: [&str; 5] = [
    "kubeconfig",
    "api_servers",
    "probes",
    "waive",
    "addon_tables",
];
/// The names of kubeadm's preflight checks, up to any hyphen. They read like passwords.
const PREFLIGHT: &str = "ContainerRuntimeVersion ControlPlaneNodesReady CoreDNSMigration \
    CoreDNSUnsupportedPlugins CreateJob DirAvailable ExternalEtcdClientCertificates \
    ExternalEtcdVersion FileAvailable FileContent FileExisting Firewalld Hostname HTTPProxy \
    HTTPProxyCIDR ImagePull IsPrivilegedUser KubeletVersion KubernetesVersion NumCPU Port Service \
    StaticPodManifest SystemVerification";
/// So many letters and digits in a row, with a digit among them, were made by a machine.
const SHORTEST_KEY: usize = 16;
const MOST_ITEMS: usize = 20;

/// The options that are set, with the values of those that may be quoted.
pub fn given(options: &Map<String, Value>) -> Map<String, Value> {
    let set = (options.iter()).filter(|it| !values::is_unset(it.1) && it.1 != "");
    let kept = |(name, value): (&String, &Value)| match NEVER_QUOTED.contains(&name.as_str()) {
        true => (name.clone(), Value::Null),
        false => (name.clone(), value.clone()),
    };
    set.map(kept).collect()
}

impl Settings {
    /// `confirmed` are names that the cluster or the kubeconfig has too, and so no secrets.
    pub fn stated(&self, confirmed: &BTreeSet<&str>) -> BTreeMap<String, String> {
        let stated = |option: &OptionSpec| {
            let items = self.items(option, confirmed).filter(|it| !it.is_empty())?;
            Some((option.name.into(), some_of(items, MOST_ITEMS)))
        };
        OPTIONS.iter().filter_map(stated).collect()
    }

    fn items(&self, option: &OptionSpec, confirmed: &BTreeSet<&str>) -> Option<Vec<String>> {
        let name = |word: &String| match confirmed.contains(word.trim_end_matches('='))
            || is_plain(option, word)
        {
            true => word.clone(),
            false => MASK.into(),
        };
        // The role takes these from the inventory, whose names Ansible prints anyway.
        let nodes = |all: &[String]| match self.front {
            Front::Role => all.to_vec(),
            _ => all.iter().map(name).collect(),
        };
        let count = |count, noun| Vec::from_iter((count > 0).then(|| counted(count, noun)));
        let given = self.given.get(option.name);
        Some(match (option.name, option.value) {
            ("nodes", _) => nodes(&self.nodes),
            ("undrained", _) => nodes(&self.undrained),
            ("cordoned_first", _) => nodes(&self.cordoned_first),
            ("probes", _) => count(self.probes.len(), "manifest"),
            ("waive", _) => count(self.waivers.len(), "waiver"),
            ("addon_tables", _) => count(self.addon_tables.len(), "table"),
            ("kubeconfig", _) => match &self.kubeconfig {
                Source::Default | Source::DefaultOrPod => vec![],
                Source::Paths(all) => all.iter().map(|it| path(it)).collect(),
                Source::Inline(_) => vec!["given inline".into()],
            },
            ("api_servers", _) => {
                let others = given.map(|_| {
                    if self.api_servers.discover {
                        "all"
                    } else {
                        "kubeconfig"
                    }
                })?;
                let listed = self.api_servers.listed.iter().map(ToString::to_string);
                [others.into()].into_iter().chain(listed).collect()
            }
            ("kubeadm_version", _) => vec![given.and(self.kubeadm_version)?.to_string()],
            (_, "FOLDER") => vec![path(values::text(given?).ok()?.as_ref())],
            (_, "BOOL") => vec![values::boolean(given?).ok()?.to_string()],
            (_, "DURATION" | "SECONDS") => {
                vec![humantime::format_duration(values::duration(given?).ok()?).to_string()]
            }
            // Nothing else gets past their parsers.
            ("checks" | "serial" | "target_version", _) | (_, "COUNT" | "CODES") => words(given?),
            _ if option.repeats => words(given?).iter().map(name).collect(),
            _ => vec![name(&values::text(given?).ok()?)],
        })
    }
}

fn words(value: &Value) -> Vec<String> {
    values::list(value, |word| Ok(word.to_owned())).unwrap_or_default()
}

fn path(path: &Path) -> String {
    let whole = path.display().to_string();
    match secrets::can_be_masked(&whole) {
        true => secrets::shown_path("".as_ref(), path).unwrap_or(MASK.into()),
        false => whole,
    }
}

/// Whether it has a form that only this option's values have, or is no password anyway.
fn is_plain(option: &OptionSpec, value: &str) -> bool {
    let reads_as_a_name = |it: &str| !it.contains('@') && !secrets::could_be_a_password(it);
    match (option.name, option.value) {
        // Base64 ends in `=` too.
        (_, "SELECTOR") => match value.trim_end_matches('=') {
            terms if terms.contains(['=', '(', '!', ',']) => {
                let mut words = terms.split(|it: char| !it.is_alphanumeric());
                words.all(|it| it.len() < SHORTEST_KEY || !it.contains(char::is_numeric))
            }
            key => reads_as_a_name(key),
        },
        ("image", _) => {
            let image = value.split_once("@sha256:").map_or(value, |it| it.0);
            match (image.split_once('/'), image.split_once(':')) {
                (Some((registry, _)), _) if registry.contains('.') => !image.contains('@'),
                (None, Some((name, tag))) => {
                    reads_as_a_name(name)
                        && tag.contains('.')
                        && tag.chars().all(|it| it.is_numeric() || "v.".contains(it))
                }
                _ => reads_as_a_name(&image.replace(':', "-")),
            }
        }
        ("kubeadm_ignore_preflight_errors", _) => {
            let check = value.split('-').next().unwrap_or_default();
            PREFLIGHT
                .split(' ')
                .any(|it| it.eq_ignore_ascii_case(check))
                || reads_as_a_name(value)
        }
        _ => reads_as_a_name(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_ordinary_value_is_shown_and_a_secret_in_its_place_is_not() {
        let digest = format!("@sha256:{}", "7031c1b2".repeat(8));
        let ordinary = [
            ("node_selector", "node-role.kubernetes.io/worker="),
            ("node_selector", "dedicated"),
            ("node_selector", "dedicated="),
            ("node_selector", "eks.amazonaws.com/nodegroup=ng-2a3b4c5d"),
            (
                "node_selector",
                "node.kubernetes.io/instance-type in (Standard_D4s_v3, m5.2xlarge)",
            ),
            ("drain_pod_selector", "app!=k8saudit"),
            ("drain_pod_selector", "!controlledBy"),
            (
                "kubeadm_ignore_preflight_errors",
                "NumCPU, KubeletVersion, Mem, all, Port-10250",
            ),
            (
                "kubeadm_ignore_preflight_errors",
                "DirAvailable--var-lib-etcd, imagepull",
            ),
            ("image", &format!("registry.k8s.io/pause{digest}")),
            ("image", &format!("localhost:5000/pause:3.10{digest}")),
            (
                "image",
                "602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/pause:3.5",
            ),
            ("image", "pause:3.10"),
        ];
        let stated = |name: &str, value: &str| {
            let settings = Settings::new(json!({name: value}).as_object().unwrap()).ok()?;
            settings.stated(&["dedicated"].into()).remove(name)
        };
        for (name, value) in ordinary {
            assert_eq!(stated(name, value).as_deref(), Some(value));
            for secret in [
                "hunter2",
                "swordfish",
                "abcdef.0123456789abcdef",
                "token=abcdef.0123456789abcdef",
                "c2Vj/mV0cGFzc3dvcmQ=",
                "c2VjcmV0cA==",
                "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJtZSJ9.c2lnbmVk",
                "first.last:pw@registry.example.com/pause",
                "https://hooks.example.com/T0a1B2c3",
            ] {
                assert!(
                    stated(name, secret).is_none_or(|it| it == MASK),
                    "{name}: {secret}"
                );
            }
        }
    }

    #[test]
    fn an_option_is_stated_unless_it_may_be_a_secret() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "b"}});
        let waiver = json!({"code": "pdb_overlap", "object": "*", "reason": "why"});
        for (name, value, expected) in [
            ("serial", json!([1, "20%"]), "1, 20%"),
            ("checks", json!("drain,rollout"), "drain, rollout"),
            ("timeout", json!(90.0), "1m 30s"),
            ("drain_grace_period", json!(-1), ""),
            ("host_root", json!("/"), "/"),
            ("strict", json!("no"), "false"),
            ("context", json!(""), ""),
            (
                "kubeconfig",
                json!("/etc/kubernetes/admin.conf"),
                "/etc/kubernetes/admin.conf",
            ),
            ("kubeconfig", json!("hunter2"), MASK),
            (
                "kubeconfig",
                json!({"users": [{"user": {"token": "t"}}]}),
                "given inline",
            ),
            (
                "kubeconfig",
                json!("users:\n- user: {token: t}"),
                "given inline",
            ),
            (
                "api_servers",
                json!("all,https://me:pw@a:6443"),
                "all, https://a:6443",
            ),
            ("probes", json!([secret]), "1 manifest"),
            ("waive", json!([waiver]), "1 waiver"),
            (
                "nodes",
                json!("worker1,hunter2,cp-1"),
                "worker1, [redacted], cp-1",
            ),
            (
                "image",
                json!("registry.k8s.io/pause:3.10"),
                "registry.k8s.io/pause:3.10",
            ),
            ("image", json!("me:pw@registry/pause"), MASK),
            ("image", json!("admin:hunter2"), MASK),
            (
                "node_selector",
                json!("pool in (a, b),tier!=db"),
                "pool in (a, b),tier!=db",
            ),
            ("node_selector", json!("key=9f86d081884c7d659a2f"), MASK),
            (
                "kubeadm_ignore_preflight_errors",
                json!("CreateJob,Swordfish"),
                "CreateJob, [redacted]",
            ),
        ] {
            let options = json!({name: value});
            let settings = Settings::new(options.as_object().unwrap()).unwrap();
            let stated = Vec::from_iter(settings.stated(&["worker1"].into()).into_values());
            assert_eq!(stated.concat(), expected, "{options}");
        }
    }
}
