use super::*;
use crate::fixtures::{Manifest, *};

const MANAGER: &str = "kube-controller-manager";

/// `line` holds its flags and, as `HOST:AT`, its mounts.
pub fn mirror(program: &str, line: &str) -> Value {
    let (mounts, flags): (Vec<_>, Vec<_>) =
        line.split_whitespace().partition(|it| it.starts_with('/'));
    let paths = || {
        mounts
            .iter()
            .map(|it| (it, it.split_once(':').unwrap_or((it, it))))
    };
    let mounts: Value = paths()
        .map(|(name, (_, at))| json!({"name": name, "mountPath": at}))
        .collect();
    let volumes: Value = paths()
        .map(|(name, (host, _))| json!({"name": name, "hostPath": {"path": host}}))
        .collect();
    let image = format!("registry.k8s.io/{program}:v1");
    json!({
        "metadata": {"name": format!("{program}-a"), "labels": {"component": program}, "annotations": {
            "kubernetes.io/config.mirror": "hash",
            "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": "[fd00::1]:6443",
        }},
        "spec": {"nodeName": "a", "volumes": volumes, "containers": [
            {"name": program, "image": image, "command": flags, "volumeMounts": mounts},
        ]},
    })
}

fn found(pod: Value, stored: &str) -> Vec<Finding> {
    lost(
        &typed(pod),
        &ClusterConfiguration(stored.into_value()),
        &Sources::default(),
        Release::of(34),
    )
    .findings
}

/// Such as "risk: --a, --b".
fn summary(findings: &[Finding]) -> String {
    let of = |it: &Finding| {
        format!(
            "{}: {}",
            it.label(),
            it.message.split_once("lacks: ").unwrap().1
        )
    };
    findings.iter().map(of).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_what_neither_kubeadm_nor_the_configuration_explains_is_lost() {
    for (program, line, stored, expected) in [
        (API_SERVER, "--profiling=false", "{}", "--profiling"),
        (
            API_SERVER,
            "--profiling false",
            "apiServer: {extraArgs: {profiling: 'false'}}",
            "",
        ),
        (
            API_SERVER,
            "--profiling",
            "apiServer: {extraArgs: {profiling: 'false'}}",
            "the value of --profiling",
        ),
        (
            API_SERVER,
            "--allow-privileged=true --etcd-servers=https://[::1]:2379",
            "{}",
            "",
        ),
        (
            API_SERVER,
            "--advertise-address=fd00::1 --secure-port=443",
            "{}",
            "the value of --secure-port",
        ),
        (
            API_SERVER,
            "--service-account-key-file=/etc/kubernetes/pki/sa.pub",
            "{}",
            "",
        ),
        (
            API_SERVER,
            "--service-account-key-file=/old.pub",
            "{}",
            "the value of --service-account-key-file",
        ),
        (
            API_SERVER,
            "--enable-admission-plugins=AlwaysPullImages,NodeRestriction",
            "{}",
            "AlwaysPullImages in --enable-admission-plugins",
        ),
        (
            API_SERVER,
            "--runtime-config=v1,api/all",
            "apiServer: {extraArgs: {runtime-config: 'api/all, v1'}}",
            "",
        ),
        (
            API_SERVER,
            "--etcd-servers=https://a,https://b",
            "etcd: {external: {endpoints: ['https://a']}}",
            "the value of --etcd-servers",
        ),
        (
            API_SERVER,
            "/etc/ssl/certs /etc/pki /etc/kubernetes/pki/",
            "{}",
            "",
        ),
        (API_SERVER, "/var/log:/log", "{}", "the mount of /var/log"),
        (
            API_SERVER,
            "/var/log:/log",
            "apiServer: {extraVolumes: [{hostPath: /var/log, mountPath: /log}]}",
            "",
        ),
        (
            API_SERVER,
            "",
            "imageRepository: mirror.example",
            "the registry registry.k8s.io (stored: mirror.example)",
        ),
        (
            API_SERVER,
            "",
            "etcd: {local: {imageRepository: mirror.example}}",
            "",
        ),
        (
            MANAGER,
            "--allocate-node-cidrs=true --cluster-cidr=10.0.0.0/8",
            "{}",
            "--allocate-node-cidrs, --cluster-cidr",
        ),
        (
            MANAGER,
            "--allocate-node-cidrs=true --cluster-cidr=10.0.0.0/8",
            "networking: {podSubnet: 10.0.0.0/8}",
            "",
        ),
        (MANAGER, "--cluster-signing-key-file=", "{}", ""),
        (
            "kube-scheduler",
            "--bind-address=0.0.0.0",
            "{}",
            "the value of --bind-address",
        ),
        (
            ETCD,
            "--name=a --initial-cluster-state=existing --listen-metrics-urls=http://[::1]:2381",
            "{}",
            "",
        ),
        (
            ETCD,
            "--experimental-initial-corrupt-check=true --feature-gates=InitialCorruptCheck=true",
            "{}",
            "",
        ),
        (
            ETCD,
            "/var/lib/restored:/var/lib/etcd",
            "{}",
            "the mount of /var/lib/restored",
        ),
        (ETCD, "--quota-backend-bytes=1", "etcd: {external: {}}", ""),
        ("kube-vip", "--anything", "{}", ""),
    ] {
        let expected = if expected.is_empty() {
            String::new()
        } else {
            format!("risk: {expected}.")
        };
        assert_eq!(
            summary(&found(mirror(program, line), stored)),
            expected,
            "{line}"
        );
    }
}

#[test]
fn only_the_loss_of_the_encryption_provider_blocks() {
    let flag = "extraArgs: {encryption-provider-config: /enc/a.yaml}";
    let both = format!("{flag}, extraVolumes: [{{hostPath: /enc, mountPath: /enc}}]");
    for (file, stored, expected) in [
        (
            "/enc/a.yaml /enc",
            "",
            "blocker: --encryption-provider-config, the mount of /enc.",
        ),
        ("/enc/a.yaml /enc", flag, "blocker: the mount of /enc."),
        ("/enc/a.yaml /enc", &both, ""),
        (
            "/enc/b.yaml /enc",
            &both,
            "blocker: --encryption-provider-config.",
        ),
        (
            "/new/a.yaml /new",
            flag,
            "blocker: --encryption-provider-config, the mount of /new.",
        ),
        (
            "/enc/a.yaml /new:/enc",
            &both,
            "blocker: the mount of /new.",
        ),
        (
            "/at/a.yaml /enc:/at",
            &both,
            "risk: the value of --encryption-provider-config, the mount of /enc.",
        ),
        ("/enc/a.yaml /enc /log", &both, "risk: the mount of /log."),
        (
            "/etc/kubernetes/pki/a /etc/kubernetes/pki",
            "",
            "blocker: --encryption-provider-config.",
        ),
    ] {
        let pod = mirror(API_SERVER, &format!("--{ENCRYPTION_FLAG}={file}"));
        assert_eq!(
            summary(&found(pod, &format!("apiServer: {{{stored}}}"))),
            expected,
            "{file} {stored}"
        );
    }
}

#[test]
fn what_the_target_refuses_is_not_to_be_stored_and_no_value_is_printed() {
    let line = "--cloud-config=hunter2 --oidc-client-id=hunter2 --feature-gates=NodeSwap=false,AllBeta=true";
    let findings = found(mirror(API_SERVER, line), "{}");
    assert_eq!(
        summary(&findings),
        "risk: --oidc-client-id, AllBeta=true in --feature-gates. \
             warning: --cloud-config, NodeSwap=false in --feature-gates."
    );
    assert!(findings[1].remedy.advice.starts_with("Do not add them"));
    assert!(!format!("{findings:?}").contains("hunter2"));
}

fn edited(change: &str) -> Value {
    mirror(API_SERVER, API_SERVER).with_at("/spec/containers/0", change)
}

#[test]
fn nor_is_one_that_shares_an_item_with_its_flag() {
    for item in [
        "--oidc-client-id hunter2",
        "--oidc-client-id hunter2=a",
        "--oidc-client-id:hunter2",
        "--feature-gates=AllBeta=true --oidc-client-id=a,hunter2",
        "--runtime-config=v1 --oidc-client-id hunter2",
        "-vhunter2",
    ] {
        let findings = found(edited(&format!("args: ['{item}']")), "{}");
        assert_eq!(findings.len(), 1, "{item}");
        assert!(!format!("{findings:?}").contains("hunter2"), "{findings:?}");
    }
}

#[test]
fn a_wrapper_hides_no_flag_in_silence() {
    let stored = "apiServer: {extraArgs: {encryption-provider-config: /a}}";
    let wrapper = "risk: the command that starts it.";
    let lost_flag = format!("blocker: --{ENCRYPTION_FLAG}. {wrapper}");
    let encrypting = format!("exec kube-apiserver --{ENCRYPTION_FLAG}=/a");
    for (script, stored, expected, gaps) in [
        (encrypting.as_str(), "{}", lost_flag.as_str(), 0),
        (&encrypting, stored, wrapper, 0),
        ("exec kube-apiserver $FLAGS", "{}", wrapper, 1),
        ("/start.sh", "{}", wrapper, 1),
    ] {
        let pod = typed(edited(&format!("command: [sh, -c, '{script}']")));
        let outcome = lost(
            &pod,
            &ClusterConfiguration(stored.into_value()),
            &Sources::default(),
            None,
        );
        assert_eq!(summary(&outcome.findings), expected, "{script}");
        assert_eq!(outcome.gaps.len(), gaps, "{script}");
    }
}

#[test]
fn the_rest_of_a_manifest_is_compared_too() {
    let stored = "apiServer: {extraEnvs: [{name: GOGC, value: '50'}]}";
    let mut with_sidecar = edited("{}");
    let main = with_sidecar["spec"]["containers"][0].take();
    with_sidecar["spec"]["containers"] = json!([{"name": "audit", "image": "a:1"}, main]);
    let limited = edited("resources: {limits: {memory: 1Gi}}");
    for (pod, expected) in [
        (edited("env: [{name: GOGC, value: '50'}]"), ""),
        (edited("env: [{name: https_proxy, value: hunter2}]"), ""),
        (
            edited("env: [{name: GOGC, value: hunter2}]"),
            "risk: the variable GOGC.",
        ),
        (with_sidecar, "risk: the container audit."),
        (
            edited("{}").with("spec: {initContainers: [{name: wait}]}"),
            "risk: the container wait.",
        ),
        (edited("name: renamed"), ""),
        (edited("resources: {requests: {cpu: '0.25'}}"), ""),
        (
            edited("resources: {requests: {cpu: '2'}}"),
            "risk: its resources.",
        ),
        (limited.clone(), "risk: its resources."),
        (
            limited.with("metadata: {annotations: {kubernetes.io/limit-ranger: a}}"),
            "",
        ),
        (edited("readinessProbe: {httpGet: {}}"), ""),
        (
            edited("readinessProbe: {tcpSocket: {}}"),
            "risk: its probes.",
        ),
        (
            edited("livenessProbe: {httpGet: {}, failureThreshold: 99}"),
            "risk: its probes.",
        ),
    ] {
        let findings = found(pod, stored);
        assert_eq!(summary(&findings), expected);
        assert!(!format!("{findings:?}").contains("hunter2"));
    }
}

#[test]
fn so_does_the_loss_of_a_kms_socket_block_while_the_provider_is_in_use() {
    let stored = |volumes| {
        format!("apiServer: {{extraArgs: {{{ENCRYPTION_FLAG}: /a}}, extraVolumes: [{volumes}]}}")
    };
    let flag = format!("--{ENCRYPTION_FLAG}=/a");
    for (flag, mount, volumes, expected) in [
        (
            flag.as_str(),
            "/run/kms",
            "",
            "blocker: the mount of /run/kms.",
        ),
        (
            &flag,
            "/run/kms",
            "{hostPath: /run/kms, mountPath: /run/kms}",
            "",
        ),
        (
            &flag,
            "/run/kms",
            "{hostPath: /run, mountPath: /run}",
            "risk: the mount of /run/kms.",
        ),
        (&flag, "/run/other", "", "risk: the mount of /run/other."),
        ("", "/run/kms", "", "risk: the mount of /run/kms."),
    ] {
        let findings = found(
            mirror(API_SERVER, &format!("{flag} {mount}")),
            &stored(volumes),
        );
        assert_eq!(summary(&findings), expected, "{flag} {mount} {volumes}");
    }
}

#[test]
fn a_node_whose_api_server_cannot_be_seen_is_a_gap() {
    let ordinary = mirror(API_SERVER, "").with("metadata: {annotations: null}");
    for (name, pod, gaps) in [
        ("a", mirror(API_SERVER, ""), 0),
        ("b", mirror(API_SERVER, ""), 1),
        ("a", mirror(ETCD, ""), 1),
        ("a", ordinary, 0),
    ] {
        assert_eq!(unseen(&[typed(node(name))], &[typed(pod)]).gaps.len(), gaps);
    }
}
