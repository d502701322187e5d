//! What the stored configuration asks of a node, with the real programs as judges.

use std::{fs, thread};

use super::{kubeadm::phase, node::*};
use crate::support::*;

const MISSING: &str = "/no/such/file";

/// With the cluster in sight.
pub fn check(stage: &Stage, more: Value) -> Outcome {
    let args = json!({
        "checks": "host",
        "host_root": stage.root,
        "kubeconfig": stage.cluster.kubeconfig,
        "retries": 0,
    });
    Module::new(args.with(more)).run()
}

fn store(stage: &Stage, name: &str, key: &str, document: Value) {
    let data =
        json!({"metadata": {"namespace": "kube-system"}, "data": {key: document.to_string()}});
    stage
        .cluster
        .apply(object("v1", "ConfigMap", name).with(data));
}

pub fn store_cluster(stage: &Stage, fields: Value) {
    let head = json!({
        "apiVersion": Stage::config_api(&stage.cluster),
        "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{}", stage.cluster.version),
    });
    store(
        stage,
        "kubeadm-config",
        "ClusterConfiguration",
        head.with(fields),
    );
}

/// Without it, each run of kubeadm asks again and again for a second.
pub fn store_proxy(stage: &Stage) {
    let plain =
        json!({"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"});
    store(stage, "kube-proxy", "config.conf", plain);
}

/// The ConfigMap decides, since kubeadm writes the node's file from it.
pub fn cgroup_setting(stage: &Stage, node: &Node) {
    fs::rename(
        node.path("/sys/fs/cgroup/cgroup.controllers"),
        node.path("/sys/fs/cgroup/memory"),
    )
    .unwrap();
    for (in_file, stored) in [(json!(false), json!(null)), (json!(null), json!(false))] {
        node.write(CONFIG, configuration(json!({"failCgroupV1": in_file})));
        store(
            stage,
            "kubelet-config",
            "kubelet",
            configuration(json!({"failCgroupV1": stored})),
        );
        let to = json!({"target_version": "1.35", "kubeadm_ignore_preflight_errors": "all"});
        let outcome = check(stage, to);
        let real = phase(stage, "kubelet-config").output().unwrap();
        assert!(real.status.success(), "{real:?}");
        let is_saved = fs::read_to_string(node.path(CONFIG))
            .unwrap()
            .contains("failCgroupV1: false");
        assert_eq!(
            outcome.findings("cgroup_v1_refused").is_empty(),
            is_saved,
            "{outcome}"
        );
    }
    node.write("/sys/fs/cgroup/cgroup.controllers", "cpu memory\n");
}

#[test]
fn a_program_exits_without_a_file_that_its_flags_name() {
    Stage::run(&[], |stage| {
        let node = Node::at(&stage.root).control_plane("/etc/kubernetes/pki", 300);
        let (cluster, key) = (&stage.cluster, stage.cluster.admin_key.display());
        let sound = format!(
            "etcd-servers={} etcd-prefix=/other service-account-issuer=https://issuer secure-port=6444 \
             service-account-key-file={key} service-account-signing-key-file={key}",
            cluster.etcd
        );
        let cases = [
            ("admission-control-config-file", ""),
            ("audit-policy-file", "audit-log-path=-"),
            ("authentication-config", ""),
            ("encryption-provider-config", ""),
            (
                "oidc-ca-file",
                "oidc-issuer-url=https://127.0.0.1:1 oidc-client-id=a",
            ),
            ("token-auth-file", ""),
        ];
        let program = Program::of(stage, "kube-apiserver");
        for (flag, beside) in cases {
            let flags = format!("{sound} {beside} {flag}={MISSING}");
            let flags = Vec::from_iter(flags.split_whitespace().map(|it| format!("--{it}")));
            thread::scope(|scope| {
                let said = scope.spawn(|| program.says(&flags));
                let arguments = match cluster.minor() {
                    30 => json!({flag: MISSING}),
                    _ => json!([{"name": flag, "value": MISSING}]),
                };
                let volumes = json!([{"name": "a", "hostPath": "/no", "mountPath": "/no"}]);
                let section = json!({"extraArgs": arguments, "extraVolumes": volumes});
                store_cluster(stage, json!({"apiServer": section}));
                check(stage, json!({}))
                    .blocked_by("kubeadm_config_refused")
                    .mentions(flag);
                node.write(MISSING, "");
                check(stage, json!({})).clean();
                store_cluster(stage, json!({"apiServer": {"extraArgs": arguments}}));
                check(stage, json!({}))
                    .blocked_by("kubeadm_config_refused")
                    .mentions("no volume");
                node.vacate(MISSING);
                let said = said.join().unwrap();
                let last = said.lines().last().unwrap_or_default();
                assert!(
                    last.contains(MISSING) && !said.contains("Serving securely"),
                    "{flag}: {said}"
                );
            });
        }
    });
}

#[test]
fn kubeadm_refuses_in_a_file_the_gates_of_its_own_that_the_table_lacks() {
    Stage::run(&[], |stage| {
        let minor = stage.cluster.minor();
        for gate in [
            "EtcdLearnerMode",
            "RootlessControlPlane",
            "UpgradeAddonsBeforeControlPlane",
        ] {
            let head = json!({"apiVersion": Stage::config_api(&stage.cluster), "kind": "ClusterConfiguration"});
            let fields =
                json!({"kubernetesVersion": stage.cluster.version, "featureGates": {gate: true}});
            stage.write("/given.yaml", head.with(fields));
            let real = stage
                .kubeadm(&["config", "validate", "--config=/given.yaml"])
                .output()
                .unwrap();
            let inventory = json!({
                "name": "first",
                "is_control_plane": true,
                "variables": {"admission_ready_kubespray": true, "kubeadm_feature_gates": [format!("{gate}=true")]},
            });
            let outcome = stage.cluster.check(json!({
                "checks": "config",
                "target_version": format!("1.{minor}"),
                "retries": 0,
                "_role": {"stage": "cluster", "host": inventory, "nodes": [{"host": inventory}]},
            }));
            let refused = outcome.findings("feature_gate_refused");
            assert_eq!(
                refused.is_empty(),
                real.status.success(),
                "{real:?} {outcome}"
            );
        }
    });
}
