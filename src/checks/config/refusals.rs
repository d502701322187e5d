//! The stored gates, flags, admission plugins and APIs with which the target's programs exit.

use serde_json::Value;

use crate::{
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
        Outcome,
    },
    knowledge::{
        kubeadm::{
            ClusterConfiguration, SECTIONS,
            manifests::Manifest,
            stored::{KUBE_PROXY, KUBEADM, KUBELET, Source},
            workloads::DaemonSet,
        },
        refusals::{Judge, of_arguments},
    },
    model::{
        NodePatches, Object,
        Outlook::Permanent,
        SYSTEM, arguments,
        arguments::{Argument, GATES_FLAG},
    },
    releases::{Component, Release},
    text::excerpt,
};

pub fn of_control_plane(release: &Release, cluster: &ClusterConfiguration) -> Outcome {
    let of_section = |(program, section): (&str, &str)| {
        let arguments = cluster.extra_args(section);
        let place = format!("{section}.extraArgs of kubeadm-config");
        match program.parse() {
            Ok(component) => {
                let mut judge = Judge::new(release, component, &place);
                judge.arguments(&arguments);
                stored_in(judge, &KUBEADM)
            }
            Err(_) => of_etcd(release, cluster, &arguments, &place),
        }
    };
    SECTIONS.into_iter().map(of_section).collect()
}

/// What a node's patches add to the refusals of the stored configuration.
pub fn of_patches(
    release: &Release,
    cluster: &ClusterConfiguration,
    node: &NodePatches,
) -> Outcome {
    let folder = node.folder.as_deref().unwrap_or_default();
    let place = format!("a kubeadm patch in {folder}");
    let of_section = |(program, section): (&str, &str)| {
        let (patched, component) = (node.patched.get(program)?, program.parse().ok()?);
        let mut arguments = cluster.extra_args(section);
        let stored = of_arguments(release, component, &place, &arguments);
        arguments.retain(|_| !patched.replaces_flags);
        arguments.extend(patched.flags.keys().map(|it| Argument::new(it, "")));
        let lists = patched.lists.iter();
        arguments.extend(lists.map(|(flag, entries)| Argument::new(flag, &entries.join(","))));
        let mut all = of_arguments(release, component, &place, &arguments);
        let is_new = |it: &Finding| stored.findings.iter().all(|old| old.fault() != it.fault());
        all.findings.retain(is_new);
        Some(all)
    };
    let mut outcome: Outcome = SECTIONS.into_iter().filter_map(of_section).collect();
    let reason = "kubeadm applies that patch only if it is given the folder";
    outcome.demote(Doubtful, reason, |_| true);
    outcome.map(|it| {
        it.about(Object::global("File", folder))
            .affecting([node.node.clone()])
    })
}

pub fn of_kubelet(release: &Release, configuration: &Value) -> Outcome {
    of_component(release, Component::Kubelet, &KUBELET, configuration)
}

/// `is_managed` is whether kubeadm upgrades kube-proxy, and `runs` whether it has a DaemonSet.
pub fn of_kube_proxy(
    release: &Release,
    configuration: &Value,
    is_managed: bool,
    runs: bool,
) -> Outcome {
    let mut outcome = of_component(release, Component::KubeProxy, &KUBE_PROXY, configuration);
    match (is_managed, runs) {
        (true, true) => {}
        (true, false) => outcome.demote(
            Doubtful,
            "kube-proxy has no DaemonSet, so the upgrade may well skip it",
            |_| true,
        ),
        (false, true) => outcome.demote(Harmless, UNMANAGED, |_| true),
        (false, false) => return Outcome::default(),
    }
    outcome
}

const UNMANAGED: &str = "proxy.disabled is set, so kubeadm leaves kube-proxy at its version";

pub fn of_daemon_set(release: &Release, set: &DaemonSet, is_managed: bool) -> Outcome {
    let start = set.running("kube-proxy").map(|it| it.start("kube-proxy"));
    let mut arguments = start.map(|it| it.arguments).unwrap_or_default();
    if arguments::last(&arguments, "config").is_some() {
        // kube-proxy then takes its gates from that file alone.
        arguments.retain(|it| it.name != GATES_FLAG);
    }
    let mut judge = Judge::new(release, Component::KubeProxy, "the DaemonSet kube-proxy");
    judge.arguments(&arguments);
    let object = Object::within("DaemonSet", SYSTEM, "kube-proxy");
    let mut outcome = judge.finish(|finding, change| {
        let advice = format!("{change}, and from whatever puts it there.");
        finding.remedy(advice).culprit(object.clone(), "edit")
    });
    let rewritten =
        "kubeadm writes the DaemonSet anew, without it, unless its addon phase is skipped";
    outcome.demote(
        Harmless,
        if is_managed { rewritten } else { UNMANAGED },
        |_| true,
    );
    outcome
}

fn of_component(
    release: &Release,
    component: Component,
    source: &Source,
    configuration: &Value,
) -> Outcome {
    let gates = configuration["featureGates"]
        .as_object()
        .into_iter()
        .flatten();
    let gates: Vec<_> = gates
        .map(|(name, on)| (name.as_str(), on == true))
        .collect();
    let place = format!("featureGates of the ConfigMap {}", source.name);
    let mut judge = Judge::new(release, component, &place);
    judge.gates(&gates, None);
    stored_in(judge, source)
}

fn stored_in(judge: Judge, source: &Source) -> Outcome {
    judge.finish(|finding, change| source.mended_by(finding.about(source.object()), change))
}

fn etcd_tag<'a>(release: &'a Release, cluster: &'a ClusterConfiguration) -> &'a str {
    let stored = cluster.text("etcd.local.imageTag");
    stored.unwrap_or(&release.kubeadm.images.etcd)
}

/// The minor that removed the flag, if this version lacks it. The tables hold none of etcd's flags:
/// these are the ones that its upgrade guides name.
fn etcd_removed(tag: &str, flag: &str) -> Option<u32> {
    let since = match flag {
        "enable-v2" | "experimental-enable-v2v3" => 6,
        _ if flag.starts_with("experimental-") => 7,
        _ => return None,
    };
    (tag.split('.').nth(1)?.parse::<u32>().ok()? >= since).then_some(since)
}

fn of_etcd(
    release: &Release,
    cluster: &ClusterConfiguration,
    arguments: &[Argument],
    place: &str,
) -> Outcome {
    let tag = etcd_tag(release, cluster);
    let removed = |Argument { name, .. }: &Argument| {
        let since = etcd_removed(tag, name)?;
        let name = excerpt(name);
        let message = format!(
            "etcd {} will not start: --{name}, set in {place}, was removed in 3.{since}.",
            excerpt(tag)
        );
        let finding = Finding::blocker(Code::FlagRemoved, Permanent, message)
            .about(KUBEADM.object())
            .concerning(format!("etcd {name}"))
            .seen("This comes from etcd's upgrade guides.")
            .demoted(Doubtful, "kubeadm may be told to leave etcd alone");
        let change = format!("Remove --{name}, or replace it as etcd's upgrade guide says");
        Some(KUBEADM.mended_by(finding, &change))
    };
    arguments.iter().filter_map(removed).collect()
}

/// What the target would refuse of the arguments that a static Pod runs with now.
pub struct Refused<'a> {
    target: Option<&'a Release>,
    manifest: &'a Manifest<'a>,
    at_odds: Vec<String>,
}

impl<'a> Refused<'a> {
    pub fn among(
        arguments: &[Argument],
        manifest: &'a Manifest,
        target: Option<&'a Release>,
    ) -> Self {
        let judged = target.zip(manifest.program.parse().ok());
        let at_odds = judged.map(|(release, component)| {
            let mut judge = Judge::new(release, component, "");
            judge.arguments(arguments);
            judge.at_odds
        });
        Self {
            target,
            manifest,
            at_odds: at_odds.unwrap_or_default(),
        }
    }

    /// For `--flag`, or for that entry of its list.
    pub fn has(&self, flag: &str, entry: Option<&str>) -> bool {
        let Some(release) = self.target else {
            return false;
        };
        let Ok(component) = self.manifest.program.parse() else {
            return etcd_removed(etcd_tag(release, self.manifest.cluster), flag).is_some();
        };
        let mut judge = Judge::new(release, component, "");
        match entry {
            Some(entry) if flag == GATES_FLAG => judge.gate_entry(entry),
            _ => judge.argument(&Argument::new(flag, entry.unwrap_or_default())),
        }
        let name = entry.unwrap_or(flag).split(['=', '/']).next();
        let name = name.unwrap_or_default().trim_start_matches("kube:");
        let is_at_odds = |it: &String| it.trim_start_matches("kube:") == name;
        !judge.refused.is_empty() || self.at_odds.iter().any(is_at_odds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    fn release(minor: u32) -> &'static Release {
        Release::of(minor).unwrap()
    }

    /// Such as "blocker flag_removed", each once.
    fn summary(outcome: &Outcome) -> String {
        let of = |it: &Finding| format!("{} {}", it.severity, text(&json!(it.code)));
        let gaps = outcome.gaps.iter().map(|_| "gap".to_owned());
        let mut all: Vec<_> = outcome.findings.iter().map(of).chain(gaps).collect();
        all.dedup();
        all.join(", ")
    }

    const GATE: &str = "blocker feature_gate_refused";
    const FLAG: &str = "blocker flag_removed";

    #[test]
    fn the_api_servers_arguments_are_judged_in_both_shapes() {
        for (minor, line, expected) in [
            (34, "feature-gates=DevicePluginCDIDevices=true", GATE),
            (33, "feature-gates=DevicePluginCDIDevices=true", ""),
            (34, "feature_gates=NodeSwap=false", GATE),
            (34, "feature-gates=NodeSwap=true,,", ""),
            (34, "feature-gates=NodeSwap=false,NodeSwap=true", ""),
            (34, "feature-gates=NodeSwap", GATE),
            (34, "feature-gates=$(GATES)", ""),
            (34, "feature-gates=kube:NodeSwap=true", ""),
            (34, "feature-gates=kube:NodeSwap=true,AllBeta=true", GATE),
            (
                34,
                "feature-gates=NodeSwap=false emulated-version=kube=1.33",
                "",
            ),
            (
                34,
                "feature-gates=NodeSwap=false emulated-version=1.34",
                GATE,
            ),
            (
                34,
                "feature-gates=SidecarContainers=false emulated-version=1.33",
                GATE,
            ),
            (
                34,
                "feature-gates=DevicePluginCDIDevices=true emulated-version=1.33",
                GATE,
            ),
            (
                34,
                "feature-gates=EnvFiles=false emulated-version=1.33",
                GATE,
            ),
            (
                34,
                "feature-gates=kube:EnvFiles=true emulated-version=1.33",
                GATE,
            ),
            (34, "feature-gates=EnvFiles=true emulated-version=1.34", ""),
            (
                34,
                "feature-gates=KubeletPSI=true emulated-version=1.33",
                "",
            ),
            (
                34,
                "feature-gates=KubeletPSI=true emulated-version=1.32",
                GATE,
            ),
            (
                34,
                "feature-gates=GitRepoVolumeDriver=true emulated-version=1.32",
                "",
            ),
            (34, "feature-gates=AllAlpha=false emulated-version=1.32", ""),
            (
                31,
                "feature-gates=ImageVolume=true emulated-version=1.30",
                "",
            ),
            (
                31,
                "feature-gates=AppArmor=false emulated-version=1.30",
                GATE,
            ),
            (
                35,
                "feature-gates=GenericWorkload=true emulated-version=1.34",
                GATE,
            ),
            (
                37,
                "feature-gates=CompositePodGroup=false emulated-version=1.36",
                GATE,
            ),
            (34, "emulated-version=1.31", ""),
            (35, "emulated-version=1.31", FLAG),
            (
                35,
                "feature-gates=ClusterTrustBundleProjection=true,ClusterTrustBundle=true",
                "",
            ),
            (35, "feature-gates=ClusterTrustBundleProjection=true", GATE),
            (
                35,
                "feature-gates=ClusterTrustBundleProjection=true emulated-version=1.34",
                "warning feature_gate_refused",
            ),
            (32, "cloud-provider=external v=2", ""),
            (33, "cloud-provider=external", FLAG),
            (34, "--profiling=false", FLAG),
            (34, "no-such-flag=1", FLAG),
            (37, "no-such-flag=1", "gap"),
            (
                30,
                "enable-admission-plugins=NodeRestriction,PersistentVolumeLabel",
                "",
            ),
            (31, "disable-admission-plugins=PersistentVolumeLabel", FLAG),
            (34, "enable-admission-plugins= runtime-config=", ""),
            (
                35,
                "runtime-config=api/all=true,autoscaling/v2beta2=false",
                "",
            ),
            (
                36,
                "runtime-config=api/all=true,autoscaling/v2beta2=false",
                FLAG,
            ),
        ] {
            let pairs = || line.split(' ').map(|it| it.split_once('=').unwrap());
            let list: Value = pairs()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect();
            for shape in [pairs().collect::<Value>(), list] {
                let cluster = ClusterConfiguration(json!({"apiServer": {"extraArgs": shape}}));
                let outcome = of_control_plane(release(minor), &cluster);
                assert_eq!(summary(&outcome), expected, "{minor} {line}: {outcome:?}");
            }
        }
    }

    #[test]
    fn no_value_of_a_removed_flag_is_printed() {
        let arguments = json!({"cloud-config": "hunter2", "token=hunter2": ""});
        let cluster = ClusterConfiguration(json!({"apiServer": {"extraArgs": arguments}}));
        let outcome = of_control_plane(release(34), &cluster);
        assert_eq!(outcome.findings.len(), 2);
        assert!(!format!("{outcome:?}").contains("hunter2"));
    }

    #[test]
    fn nor_is_a_value_that_slipped_into_a_name_or_a_list() {
        for (section, name, value) in [
            ("apiServer", "oidc-client-id hunter2", ""),
            ("apiServer", "--oidc-client-id\thunter2", "a"),
            ("apiServer", "oidc-client-id:hunter2", ""),
            (
                "apiServer",
                "feature-gates",
                "AllBeta=false --oidc-client-id=hunter2",
            ),
            (
                "apiServer",
                "feature-gates",
                "AllBeta=false, --a=b,hunter2=true",
            ),
            (
                "apiServer",
                "enable-admission-plugins",
                "PodSecurity hunter2",
            ),
            ("etcd", "experimental-token hunter2", ""),
        ] {
            let arguments = json!({"extraArgs": {name: value}});
            let stored = json!({section: arguments.clone().with(json!({"local": arguments}))});
            let outcome = of_control_plane(release(37), &ClusterConfiguration(stored));
            assert!(!summary(&outcome).is_empty(), "{name} {value}");
            assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
        }
    }

    #[test]
    fn etcds_flags_go_by_the_version_that_it_will_have() {
        for (minor, tag, flag, expected) in [
            (33, "", "enable-v2", ""),
            (34, "", "enable-v2", "warning flag_removed"),
            (34, "v3.5.26", "enable-v2", ""),
            (36, "", "experimental-initial-corrupt-check", ""),
            (
                37,
                "",
                "experimental-initial-corrupt-check",
                "warning flag_removed",
            ),
            (37, "", "quota-backend-bytes", ""),
        ] {
            let local = json!({"imageTag": tag, "extraArgs": {flag: "true"}});
            let cluster = ClusterConfiguration(json!({"etcd": {"local": local}}));
            assert_eq!(
                summary(&of_control_plane(release(minor), &cluster)),
                expected,
                "{minor} {flag}"
            );
        }
    }

    #[test]
    fn kube_proxy_blocks_only_where_the_upgrade_will_start_it_so() {
        let configuration = json!({"featureGates": {"DevicePluginCDIDevices": true}});
        for (is_managed, runs, expected) in [
            (true, true, GATE),
            (true, false, "warning feature_gate_refused"),
            (false, true, "warning feature_gate_refused"),
            (false, false, ""),
        ] {
            let outcome = of_kube_proxy(release(34), &configuration, is_managed, runs);
            assert_eq!(summary(&outcome), expected);
        }
        for (line, expected) in [
            ("--config=/a --hostname-override=$(NODE_NAME) -v 2", ""),
            ("--config=/a --feature-gates=Gone=true", ""),
            ("--feature-gates=Gone=true", "warning feature_gate_refused"),
            ("--config=/a --gone", "warning flag_removed"),
        ] {
            let container = json!({"name": "kube-proxy", "args": Vec::from_iter(line.split(' '))});
            let set = workload("DaemonSet", "kube-proxy")
                .with_at("/spec/template/spec/containers/0", container);
            assert_eq!(
                summary(&of_daemon_set(release(34), &typed(set), true)),
                expected,
                "{line}"
            );
        }
    }
}
