//! Which edits are a risk, given the target, a node's patches and kubespray's inventory.

use super::{tests::mirror, *};
use crate::{
    fixtures::{Manifest, *},
    knowledge::kubeadm::patches::{Kind, PATCHES, Patched},
    model::NodePatches,
    settings::Inventory,
};

/// Such as "risk: --a. note: --b. patch: --c.", where "patch" is a note that names the folder.
fn judged(
    pod: Value,
    stored: Value,
    minor: u32,
    sources: impl Fn(&StaticPod) -> Sources,
) -> String {
    let (pod, cluster) = (typed(pod), ClusterConfiguration(stored));
    let outcome = lost(&pod, &cluster, &sources(&pod), Release::of(minor));
    assert!(!format!("{outcome:?}").contains("hunter2"));
    let of = |it: &Finding| {
        assert!(it.message.ends_with(&it.subject));
        let label = match it.label() {
            "warning" if it.remedy.advice.contains("--patches /patches") => "patch",
            "warning" => "note",
            other => other,
        };
        it.subject.replace("lacks", label)
    };
    Vec::from_iter(outcome.findings.iter().map(of)).join(" ")
}

fn storing(program: &str, line: &str) -> Value {
    let flags = line
        .split_whitespace()
        .map(|it| it.split_once('=').unwrap());
    let section = json!({"extraArgs": flags.collect::<Value>()});
    match program {
        ETCD => json!({"etcd": {"local": section}}),
        _ => json!({"apiServer": section}),
    }
}

#[test]
fn to_follow_our_remedies_or_to_lose_a_default_is_no_risk() {
    // The target, what runs, what is stored, and whether to drop the difference is a risk.
    let table = "
        34 | --feature-gates=DevicePluginCDIDevices=true | | no
        33 | --feature-gates=DevicePluginCDIDevices=true,AllAlpha=true | feature-gates=AllAlpha=true | no
        34 | --feature-gates=DevicePluginCDIDevices=true,AllAlpha=true | feature-gates=AllAlpha=true | no
        34 | --feature-gates=DevicePluginCDIDevices=true,AllAlpha=true | | yes
        34 | --feature-gates=DevicePluginCDIDevices=true --oidc-client-id=hunter2 | | yes
        34 | --feature-gates=NodeSwap=false | feature-gates=NodeSwap=true | no
        33 | --feature-gates=NodeSwap=false | | yes
        34 | --feature-gates=kube:AllAlpha=True | feature-gates=AllAlpha=true | no
        31 | --enable-admission-plugins=NodeRestriction,PersistentVolumeLabel | | no
        30 | --enable-admission-plugins=NodeRestriction,PersistentVolumeLabel | | yes
        36 | --runtime-config=autoscaling/v2beta2=false,api/all | runtime-config=api/all=true | no
        35 | --runtime-config=autoscaling/v2beta2=false | | yes
        33 | --cloud-provider=a --cloud-config=/cloud/a.conf /cloud | | no
        33 | --cloud-config=/cloud/a.conf --oidc-ca-file=/cloud/ca /cloud | oidc-ca-file=/cloud/ca | yes
        35 | --emulated-version=1.31 | | no
        35 | --emulated-version=1.31 | emulated-version=1.33 | no
        34 | --emulated-version=1.31 | | yes
        34 | --emulated-version=1.32 --feature-gates=KubeletPSI=false | emulated-version=1.32 | no
        34 | --emulated-version=1.32 --feature-gates=KubeletPSI=false | emulated-version=1.33 feature-gates=KubeletPSI=false | no
        35 | --feature-gates=ClusterTrustBundleProjection=true | feature-gates=ClusterTrustBundleProjection=false | no
        34 | --feature-gates=ClusterTrustBundleProjection=true | | yes
        35 | --feature-gates=ClusterTrustBundleProjection=true,ClusterTrustBundle=false | feature-gates=ClusterTrustBundleProjection=true,ClusterTrustBundle=true | no
        34 | --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1alpha1 | | no
        33 | --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1alpha1 | | yes
        37 | etcd --experimental-compact-hash-check-enabled=true | | no
        36 | etcd --experimental-compact-hash-check-enabled=true | | yes
        34 | etcd --enable-v2=true --log-level=debug | | no
        34 | -v=4 | v=2 | no
        34 | --profiling=True --event-ttl=1h --anonymous-auth | | no
        34 | --profiling=true | profiling=false | yes
        34 | --profiling=false | | yes
        34 | --event-ttl=2h | | yes
        34 | --enable-admission-plugins=PodSecurity | | no
        34 | --disable-admission-plugins=PodSecurity | | yes
        33 | --feature-gates=UserNamespacesSupport=true | | no
        32 | --feature-gates=UserNamespacesSupport=true | | yes
        33 | --feature-gates=UserNamespacesSupport=true | feature-gates=UserNamespacesSupport=false | yes
        33 | --feature-gates=AllBeta=false,UserNamespacesSupport=true | feature-gates=AllBeta=false | yes
        34 | --etcd-certfile=/ssl/node-b.pem | etcd-certfile=/ssl/node-a.pem | no
        34 | --etcd-certfile=/new/node-b.pem | etcd-certfile=/ssl/node-a.pem | yes
        34 | --tls-cert-file=/ssl/node-b.pem | tls-cert-file=/ssl/node-a.pem | yes";
    for row in table.trim().lines() {
        let [minor, running, stored, is_risk] = Vec::from_iter(row.split('|').map(str::trim))[..]
        else {
            panic!("{row}")
        };
        let (program, running) = match running.strip_prefix(ETCD) {
            Some(flags) => (ETCD, flags),
            None => (API_SERVER, running),
        };
        let (pod, stored) = (mirror(program, running), storing(program, stored));
        let found = judged(pod, stored, minor.parse().unwrap(), |_| Sources::default());
        assert_eq!(found.contains("risk"), is_risk == "yes", "{row}: {found}");
    }
}

/// As the `host` check would hand them on.
fn on_node(node: &str, pod: &StaticPod, patch: &(Kind, Value)) -> Sources {
    let patched = Patched::by(std::slice::from_ref(patch), API_SERVER, &pod.spec);
    let patches = NodePatches {
        node: node.into(),
        folder: Some("/patches".into()),
        is_chosen: true,
        patched: [(API_SERVER.into(), patched.restores(API_SERVER, &pod.spec))].into(),
        ..NodePatches::default()
    };
    assert!(!json!(patches).to_string().contains("hunter2"));
    Sources::of(pod, &[patches], &[])
}

fn own(fields: &str, volumes: &str) -> Value {
    format!("spec: {{containers: [{{name: {API_SERVER}, {fields}}}], volumes: [{volumes}]}}")
        .into_value()
}

fn step(op: &str, path: &str, value: &str) -> (Kind, Value) {
    let steps = format!("[{{op: {op}, path: /spec/{path}, value: {value}}}]");
    (Kind::Json, steps.into_value())
}

#[test]
fn what_a_patch_brings_back_is_no_loss() {
    let line = |line| mirror(API_SERVER, line);
    let with = |fields: &str| line("").with_at("/spec/containers/0", fields);
    let merging = |fields| (Kind::Strategic, own(fields, ""));
    let adding = |flag| step("add", "containers/0/command/-", flag);
    let oidc = "--oidc-client-id=hunter2";
    let mounting = |fields: &str, host: &str| {
        let fields = format!("volumeMounts: [{{name: '{host}', mountPath: /enc}}], {fields}");
        let volume = format!("{{name: '{host}', hostPath: {{path: /enc}}}}");
        (Kind::Strategic, own(&fields, &volume))
    };
    let encrypting = "--encryption-provider-config=/enc/a /enc";
    let limits = "resources: {limits: {memory: 1Gi}}";
    let variable = "env: [{name: GOGC, value: hunter2}]";
    let probe = "livenessProbe: {httpGet: {}, initialDelaySeconds: 10, periodSeconds: 10, timeoutSeconds: 15, failureThreshold: 20}";
    let threshold = |it| step("replace", "containers/0/livenessProbe/failureThreshold", it);
    for (pod, patch, expected) in [
        (line(oidc), adding(oidc), "patch: --oidc-client-id."),
        (
            line(oidc),
            adding("--oidc-client-id=b"),
            "risk: --oidc-client-id.",
        ),
        (
            line(oidc),
            step("test", "containers/0/command/-", oidc),
            "risk: --oidc-client-id.",
        ),
        (
            line(oidc),
            step("replace", "containers/0/command/7", oidc),
            "patch: --oidc-client-id.",
        ),
        (
            line(oidc),
            step("add", "containers/1/command/-", oidc),
            "risk: --oidc-client-id.",
        ),
        (
            line("--oidc-client-id=hunter2 --event-ttl=2h"),
            merging("args: [--oidc-client-id, hunter2]"),
            "risk: --event-ttl. patch: --oidc-client-id.",
        ),
        (
            line("--tls-sni-cert-key=a --tls-sni-cert-key=b"),
            adding("--tls-sni-cert-key=b"),
            "risk: --tls-sni-cert-key, --tls-sni-cert-key.",
        ),
        (
            line("--allow-privileged=true --oidc-client-id=hunter2"),
            merging("command: [kube-apiserver, --oidc-client-id=hunter2]"),
            "risk: --allow-privileged. patch: --oidc-client-id.",
        ),
        (
            line("--feature-gates=AllAlpha=true,AllBeta=true"),
            adding("--feature-gates=AllBeta=True"),
            "risk: AllAlpha=true in --feature-gates. patch: AllBeta=true in --feature-gates.",
        ),
        (
            line("/enc"),
            mounting("", "/enc"),
            "patch: the mount of /enc.",
        ),
        (
            line("/new:/enc"),
            mounting("", "/new:/enc"),
            "risk: the mount of /new.",
        ),
        (
            line("/new"),
            step("replace", "volumes/0/hostPath/path", "/new"),
            "patch: the mount of /new.",
        ),
        (
            line(encrypting),
            mounting("args: [--encryption-provider-config=/enc/a]", "/enc"),
            "patch: --encryption-provider-config, the mount of /enc.",
        ),
        (
            line(encrypting),
            mounting("args: [--encryption-provider-config=/enc/b]", "/enc"),
            "blocker: --encryption-provider-config. patch: the mount of /enc.",
        ),
        (
            line(encrypting),
            adding("--encryption-provider-config=/enc/a"),
            "blocker: the mount of /enc. patch: --encryption-provider-config.",
        ),
        (with(limits), merging(limits), "patch: its resources."),
        (
            with(limits),
            merging("resources: {limits: {memory: 2Gi}}"),
            "risk: its resources.",
        ),
        (
            with(variable),
            merging(variable),
            "patch: the variable GOGC.",
        ),
        (
            with(variable),
            merging("env: [{name: GOGC, value: b}]"),
            "risk: the variable GOGC.",
        ),
        (with(probe), threshold("20"), "patch: its probes."),
        (with(probe), threshold("30"), "risk: its probes."),
        (
            with("image: own/a:1"),
            merging("image: own/a:1"),
            "patch: the registry own (stored: registry.k8s.io).",
        ),
        (
            line("").with("spec: {initContainers: [{name: a}, {name: b}]}"),
            (
                Kind::Merge,
                "spec: {initContainers: [{name: a}]}".into_value(),
            ),
            "risk: the container b. patch: the container a.",
        ),
    ] {
        let found = judged(pod.clone(), json!({}), 34, |it| on_node("a", it, &patch));
        assert_eq!(found, expected, "{patch:?}");
        let elsewhere = judged(pod, json!({}), 34, |it| on_node("b", it, &patch));
        assert!(!elsewhere.contains("patch:"), "{patch:?}");
    }
}

#[test]
fn nor_is_what_kubespray_writes_from_its_inventory() {
    let flags = "kube_kubeadm_apiserver_extra_args";
    let patch =
        |kind, patch| json!({PATCHES: [{"target": API_SERVER, "type": kind, "patch": patch}]});
    for (variables, is_lost) in [
        (json!({}), true),
        (json!({flags: {"oidc-client-id": "hunter2"}}), false),
        (
            json!({flags: {"oidc-client-id": "$(not-known-yet)"}}),
            false,
        ),
        (json!({flags: {"oidc-client-id": "b"}}), true),
        (
            patch("strategic", own("args: [--oidc-client-id=hunter2]", "")),
            false,
        ),
        (
            patch(
                "json",
                step("add", "containers/0/args/-", "--oidc-client-id=hunter2").1,
            ),
            false,
        ),
        (
            patch("strategic", own("args: [--oidc-client-id=b]", "")),
            true,
        ),
    ] {
        let inventory = [Inventory::of(variables.clone())];
        let pod = mirror(API_SERVER, "--oidc-client-id=hunter2");
        let found = judged(pod, json!({}), 34, |it| Sources::of(it, &[], &inventory));
        let expected = if is_lost {
            "risk: --oidc-client-id."
        } else {
            ""
        };
        assert_eq!(found, expected, "{variables}");
    }
}
