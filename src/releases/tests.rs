use strum::VariantArray;

use super::{
    Component::{KubeApiServer, KubeControllerManager, KubeProxy, KubeScheduler, Kubelet},
    Verdict::{Accepted, NotKnown, Refused},
    gates::State,
    *,
};

const UNRECOGNIZED: Verdict = Refused(Refusal::Unrecognized);
const MALFORMED: Verdict = Refused(Refusal::Malformed);

fn removed(since: u32) -> Verdict {
    Refused(Refusal::Removed { since })
}

fn locked(to: bool) -> Verdict {
    Refused(Refusal::Locked { to })
}

fn release(minor: u32) -> &'static Release {
    Release::of(minor).unwrap()
}

fn releases() -> Vec<&'static Release> {
    (Release::OLDEST..=Release::NEWEST).map(release).collect()
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map(|n| n.parse().unwrap()).collect()
}

/// Every name that a release takes, with its kind in front.
fn names(release: &Release) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    let mut add = |kind: &str, names: Vec<&String>| {
        all.extend(names.iter().map(|name| format!("{kind} {name}")));
    };
    add("gate", release.gates.known.keys().collect());
    add("plugin", release.admission_plugins.known.iter().collect());
    add("api", release.runtime_config.known.iter().collect());
    for (component, flags) in &release.flags {
        add(&component.to_string(), flags.known.iter().collect());
    }
    all
}

#[test]
fn every_file_parses_and_names_a_source_for_each_section() {
    for (minor, file) in FILES {
        let json = miniz_oxide::inflate::decompress_to_vec(file).unwrap();
        let parsed: Release = serde_json::from_slice(&json).unwrap();
        assert_eq!(numbers(&parsed.version)[..2], [1, *minor]);
        let table: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&json).unwrap();
        for section in table.keys() {
            let sourced = table["sources"][section][0].is_string();
            let exempt = ["version", "sources"].contains(&section.as_str());
            assert!(sourced || exempt, "1.{minor} {section}");
        }
    }
    assert!(Release::of(Release::OLDEST - 1).is_none());
    assert!(Release::of(Release::NEWEST + 1).is_none());
}

#[test]
fn the_manual_says_truly_whether_each_table_is_measured() {
    let manual = include_str!("../../docs/contributing/releases.md");
    for (minor, file) in FILES {
        let json = miniz_oxide::inflate::decompress_to_vec(file).unwrap();
        let table: serde_json::Value = serde_json::from_slice(&json).unwrap();
        let version = &release(*minor).version;
        let is_measured = table["sources"]["gates"][0] == format!("the programs of {version}");
        let how = if is_measured { "measured" } else { "read" };
        let row = format!("| 1.{minor} | {version} | {how}");
        assert!(manual.contains(&row), "the manual lacks {row}");
    }
}

#[test]
fn each_release_agrees_with_itself() {
    for release in releases() {
        let (minor, kubeadm) = (release.minor, &release.kubeadm);
        assert!(release.flags.keys().eq(Component::VARIANTS), "1.{minor}");
        for (program, pod) in kubeadm.static_pods.iter().filter(|pod| pod.0 != "etcd") {
            for flag in pod.flags.keys() {
                let verdict = release.flag(program.parse().unwrap(), flag);
                assert_eq!(verdict, Accepted, "1.{minor} {flag}");
            }
        }
        for version in release.served.keys() {
            let verdict = release.runtime_config(version);
            assert_eq!(verdict, Accepted, "1.{minor} {version}");
        }
        let dependencies = &release.gates.dependencies;
        for (name, gate) in dependencies {
            assert!(release.gates.known.contains_key(name), "1.{minor} {name}");
            let described = gate.needs.iter().all(|n| dependencies.contains_key(n));
            assert!(described, "1.{minor} {name}");
        }
        assert_eq!(release.unmet_gate_dependencies(&[]), [], "1.{minor}");
        let last = release.corefile_migration.steps.last().unwrap();
        assert_eq!(last.version, kubeadm.images.coredns);
    }
}

#[test]
fn neighbours_are_consistent() {
    let mut gone = BTreeSet::new();
    for pair in releases().windows(2) {
        let (old, new) = (pair[0], pair[1]);
        let (minor, now) = (new.minor, names(new));
        let lost: Vec<_> = names(old).difference(&now).cloned().collect();
        assert!(lost.len() < 60, "1.{minor} loses too much: {lost:?}");
        let back: Vec<_> = now.intersection(&gone).collect();
        assert!(back.is_empty(), "1.{minor} brings back {back:?}");
        gone.extend(lost);
        for (name, state) in old.gates.known.iter().filter(|gate| *gate.1 != State::Free) {
            let later = new.gates.known.get(name);
            let kept = later.is_none_or(|later| later == state);
            assert!(kept, "1.{minor} changes the lock of {name}");
        }
        let (old, new) = (&old.kubeadm, &new.kubeadm);
        assert!(!old.config_apis.is_disjoint(&new.config_apis));
        assert!(numbers(&old.images.etcd) <= numbers(&new.images.etcd));
        assert!(numbers(&old.images.pause) <= numbers(&new.images.pause));
        assert_eq!(release(minor).coredns_tag(&old.images.coredns), Accepted);
    }
}

#[test]
fn gates() {
    #[rustfmt::skip]
    let rows = [
        (33, KubeApiServer, "DevicePluginCDIDevices=true", Accepted),
        (34, KubeApiServer, "DevicePluginCDIDevices=true", removed(34)),
        (37, Kubelet, "DevicePluginCDIDevices=true", removed(34)),
        (34, Kubelet, " NodeSwap = True", Accepted),
        (34, KubeProxy, "NodeSwap=0", locked(true)),
        (34, KubeScheduler, "DynamicResourceAllocation=false", Accepted),
        (35, KubeScheduler, "DynamicResourceAllocation=false", locked(true)),
        (36, Kubelet, "GitRepoVolumeDriver=true", locked(false)),
        (37, Kubelet, "SidecarContainers=true", removed(37)),
        (36, Kubelet, "JobSuccessPolicy=true", Accepted),
        (37, Kubelet, "JobSuccessPolicy=true", removed(37)),
        (37, Kubelet, "LogarithmicScaleDown=true", removed(37)),
        (37, Kubelet, "PodLifecycleSleepAction=true", removed(37)),
        (37, Kubelet, "PodLifecycleSleepActionAllowZero=true", removed(37)),
        (37, Kubelet, "JobManagedBy=true", Accepted),
        (34, Kubelet, "AllAlpha=true", Accepted),
        (34, KubeApiServer, "kube:AllBeta=false", Accepted),
        (34, KubeApiServer, "kube:NodeSwap=false", locked(true)),
        (34, Kubelet, "kube:NodeSwap=true", UNRECOGNIZED),
        (30, KubeApiServer, "kube:NodeSwap=true", UNRECOGNIZED),
        (34, Kubelet, "nodeswap=true", UNRECOGNIZED),
        (37, Kubelet, "NeverHeardOf=true", NotKnown),
        (34, Kubelet, "ChangeContainerStatusOnKubeletRestart=true", NotKnown),
        (34, Kubelet, "NodeSwap", MALFORMED),
        (34, Kubelet, "NodeSwap=yes", MALFORMED),
        (34, Kubelet, "", Accepted),
    ];
    for (minor, component, entry, verdict) in rows {
        let found = release(minor).gate_entry(component, entry);
        assert_eq!(found, verdict, "1.{minor} {component} {entry}");
    }
}

/// A gate that an emulated minor lacks is taken or refused by its date, so none may be undated.
#[test]
fn every_gate_is_judged_under_every_emulation() {
    for release in releases().into_iter().filter(|release| release.minor > 31) {
        for emulated in (release.minor - 3).max(31)..release.minor {
            for name in release.gates.known.keys() {
                let verdict = release.emulated_gate(KubeApiServer, name, true, emulated);
                assert_ne!(verdict, NotKnown, "{} as {emulated} {name}", release.minor);
            }
        }
    }
}

#[test]
fn gate_dependencies() {
    let (gate, need) = ("ClusterTrustBundleProjection", "ClusterTrustBundle");
    let rules = ("DRAWorkloadResourceClaims", "GenericWorkload");
    #[rustfmt::skip]
    let rows = [
        (34, vec![(gate, true)], vec![]),
        (35, vec![(gate, true)], vec![(gate, need)]),
        (35, vec![(gate, true), (need, true)], vec![]),
        (35, vec![(gate, true), (gate, false)], vec![]),
        (37, vec![(gate, true)], vec![]),
        (37, vec![("kube:ClusterTrustBundle", false)], vec![(gate, need)]),
        (36, vec![("AllAlpha", true), ("AllBeta", true)], vec![]),
        (36, vec![(rules.0, true)], vec![rules]),
        (36, vec![(rules.0, true), ("AllAlpha", true)], vec![]),
        (37, vec![(rules.1, false), (rules.0, true), ("AllBeta", true)], vec![rules]),
    ];
    for (minor, settings, unmet) in rows {
        let found = release(minor).unmet_gate_dependencies(&settings);
        assert_eq!(found, unmet, "1.{minor} {settings:?}");
    }
}

#[test]
fn flags() {
    #[rustfmt::skip]
    let rows = [
        (33, Kubelet, "--cloud-config=/a_b", Accepted),
        (34, Kubelet, "--cloud_config", removed(34)),
        (34, KubeApiServer, "cloud-config", removed(33)),
        (34, KubeControllerManager, "cloud_config", Accepted),
        (35, Kubelet, "pod-infra-container-image", removed(35)),
        (36, Kubelet, "containerd", Accepted),
        (37, Kubelet, "containerd", removed(37)),
        (37, Kubelet, "housekeeping-interval", Accepted),
        (37, KubeControllerManager, "concurrent-service-syncs", removed(37)),
        (34, KubeProxy, "etcd-servers", UNRECOGNIZED),
        (36, KubeProxy, "etcd-servers", UNRECOGNIZED),
        (37, KubeProxy, "etcd-servers", NotKnown),
        (36, KubeProxy, "boot-id-file", Accepted),
        (37, KubeProxy, "boot-id-file", removed(37)),
    ];
    for (minor, component, flag, verdict) in rows {
        let found = release(minor).flag(component, flag);
        assert_eq!(found, verdict, "1.{minor} {component} {flag}");
    }
}

#[test]
fn admission_plugins() {
    for (minor, name, verdict) in [
        (30, "PersistentVolumeLabel", Accepted),
        (31, "PersistentVolumeLabel", removed(31)),
        (34, "PodSecurityPolicy", UNRECOGNIZED),
        (37, "NodeRestriction", Accepted),
        (37, "PodGroupWorkloadExists", removed(37)),
    ] {
        let found = release(minor).admission_plugin(name);
        assert_eq!(found, verdict, "1.{minor} {name}");
    }
}

#[test]
fn runtime_config() {
    for (minor, entry, verdict) in [
        (34, "api/all=true", Accepted),
        (34, "api/v1", Accepted),
        (34, "/v1/pods=false", Accepted),
        (34, "flowcontrol.apiserver.k8s.io/v1beta3", Accepted),
        (34, "networking.k8s.io/v1alpha1=false", removed(34)),
        (35, "autoscaling/v2beta2", Accepted),
        (36, "autoscaling/v2beta2/anything", removed(36)),
        (34, "batch/v2alpha1", UNRECOGNIZED),
        (36, "batch/v2alpha1", UNRECOGNIZED),
        (37, "batch/v2alpha1", NotKnown),
        (34, "batch/v1/Jobs", MALFORMED),
        (34, "batch", MALFORMED),
    ] {
        let found = release(minor).runtime_config(entry);
        assert_eq!(found, verdict, "1.{minor} {entry}");
    }
}

#[test]
fn removed_resources() {
    let schemas = ("flowcontrol.apiserver.k8s.io/v1beta3", "flowschemas");
    let ranges = ("networking.k8s.io/v1beta1", "servicecidrs");
    for (resource, minor) in [(schemas, 32), (ranges, 37)] {
        let removes = |release: &&Release| release.removed_resources().any(|r| r == resource);
        let minors: Vec<_> = releases()
            .into_iter()
            .filter(removes)
            .map(|r| r.minor)
            .collect();
        assert_eq!(minors, [minor]);
    }
}

#[test]
fn coredns_tags() {
    for (minor, tag, verdict) in [
        (33, "v1.11.3", Accepted),
        (33, "1.12.0", Accepted),
        (33, "v1.13.1", UNRECOGNIZED),
        (33, "v1.11.3-eksbuild.1", UNRECOGNIZED),
        (33, "", UNRECOGNIZED),
        (37, "v1.14.2", Accepted),
        (37, "v1.14.5", NotKnown),
        (37, "v1.14.6", Accepted),
        (37, "v1.15.0", UNRECOGNIZED),
    ] {
        assert_eq!(release(minor).coredns_tag(tag), verdict, "1.{minor} {tag}");
    }
}

#[test]
fn corefile_entries() {
    for (tag, plugin, option, verdict) in [
        ("v1.12.0", "forward", None, Accepted),
        ("v1.12.0", "forward", Some("max_concurrent"), Accepted),
        ("v1.12.0", "forward", Some("made_up"), UNRECOGNIZED),
        ("v1.12.0", "k8s_gateway", None, UNRECOGNIZED),
        ("v1.12.1", "k8s_gateway", None, Accepted),
        ("v1.3.1", "proxy", None, UNRECOGNIZED),
        ("v1.12.0", "hosts", Some("fallthrough"), Accepted),
        ("v1.12.0", "hosts", Some("10.0.0.1"), Accepted),
        ("v1.12.0", "hosts", Some("2001:db8::1"), Accepted),
        ("v1.12.0", "hosts", Some("fd00::1"), UNRECOGNIZED),
        ("v9.9.9", "forward", None, NotKnown),
    ] {
        let found = release(34).corefile_entry(tag, plugin, option);
        assert_eq!(found, verdict, "{tag} {plugin} {option:?}");
    }
    for (tag, plugin, verdict) in [
        ("v1.14.2", "forward", Accepted),
        ("v1.14.2", "k8s_gateway", UNRECOGNIZED),
        ("v1.14.4", "k8s_gateway", NotKnown),
    ] {
        let found = release(37).corefile_entry(tag, plugin, None);
        assert_eq!(found, verdict, "{tag} {plugin}");
    }
}
