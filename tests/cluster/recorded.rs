//! Whole results in every format, held to those in `tests/data/recorded`.
//!
//! After a change that is meant, `RECORD_WITH=target/debug/admission_ready` writes them anew.

use std::{env, fs, path::Path, process::Command};

use crate::support::*;

const EVERY_FORMAT: &[&str] = &["json", "text", "markdown", "junit"];
const TEXT: &[&str] = &["text"];

/// The results quote the server's own words.
const VERSION: &str = "--version=1.34";

/// What follows each of these differs from run to run.
const BEFORE_A_TIME: [&str; 8] = [
    "after ",
    "Checked at:** ",
    "\"at\": ",
    "\"elapsed\": ",
    "upgrade-health-check-",
    "timestamp=\"",
    "\"checked_at\": \"",
    "\"checked_at\" value=\"",
];

#[test]
fn results_are_as_recorded() {
    let install = python()
        .args(["-m", "testbed", "install", VERSION])
        .output();
    assert!(install.unwrap().status.success());
    let cluster = Cluster::start_with(&[VERSION]);
    let check = |name, formats, flags| compare(&cluster, name, formats, flags);

    cluster.apply(node_at("first", "v1.34.0").with(control_plane()));
    cluster.apply(node_at("worker", "v1.34.0"));
    check("healthy", EVERY_FORMAT, "");

    check("unsure", EVERY_FORMAT, "--checks=writes --read-only");

    plant_faults_of_the_control_plane(&cluster);
    plant_faults_of_workloads(&cluster);
    plant_files(&cluster.folder);
    check(
        "survey",
        EVERY_FORMAT,
        "--to=1.35 --probes=probe.yml --waive=waivers.yml",
    );
    check(
        "host",
        EVERY_FORMAT,
        "--to=1.35 --checks=host --host-root=.",
    );
    check("upgraded", TEXT, "--to=1.35 --checks=upgraded");
    check(
        "read_only",
        TEXT,
        "--checks=kubeadm,writes,drain --read-only --ignore=pdb_unsatisfiable",
    );
    let stranger = cluster.kubeconfig_for("stranger");
    fs::copy(stranger, cluster.folder.join("nobody.yml")).unwrap();
    check("forbidden", TEXT, "--to=1.35 --kubeconfig=nobody.yml");

    cluster.apply(node_at("worker", "v1.34.0+k3s1"));
    check("k3s", TEXT, "--to=1.36 --checks=all --nodes=gone");
}

fn node_at(name: &str, version: &str) -> Value {
    node(name).with(json!({"status": {"nodeInfo": {"kubeletVersion": version}}}))
}

fn plant_faults_of_the_control_plane(cluster: &Cluster) {
    let gates = json!([{"name": "feature-gates", "value": "AppArmor=true,NodeSwap=false"}]);
    let stored = stored_configuration(cluster, json!({"apiServer": {"extraArgs": gates}}));
    cluster.enforce(&stored);
    cluster.enforce(&[coredns("coredns", ":v1.11.1"), corefile("alternate")]);
    cluster.apply(node_at("old", "v1.30.0").with(json!({"status": readiness(false)})));
    let container = json!({"name": "kube-apiserver", "image": "registry.k8s.io/kube-apiserver:v1.34.0",
        "command": ["kube-apiserver", "--oidc-client-id", "a", "--profiling=false"]});
    cluster.apply(
        within("kube-system", pod("kube-apiserver-first", "first", "none"))
            .with(labelled(
                json!({"component": "kube-apiserver", "tier": "control-plane"}),
            ))
            .with(json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "0"}}}))
            .with_at("/spec/containers/0", container),
    );
    let gone = webhook_configuration(
        "gone",
        &["podtemplates/status"],
        service_reference("default", "gone"),
    );
    let [policy, binding] = bound(policy("closed", &["jobs", "configmaps"], "false"));
    cluster.enforce(&[gone, policy, binding]);
}

fn plant_faults_of_workloads(cluster: &Cluster) {
    for name in ["db", "queue"] {
        cluster.apply(pod(name, "worker", name));
        cluster.apply(counted_budget(name, name, [1, 1, 1]));
    }
    cluster.apply(namespaced_crd("upgrade.cattle.io", "v1", "Plan"));
    cluster.apply(object("upgrade.cattle.io/v1", "Plan", "k3s").with(
        "spec:
           nodeSelector: {matchLabels: {kubernetes.io/hostname: worker}}
           upgrade: {image: rancher/k3s-upgrade}
           version: v1.33.1+k3s1
           concurrency: 1",
    ));
}

fn plant_files(folder: &Path) {
    let probe = object("v1", "ConfigMap", "probe").to_string();
    let waivers = json!([
        {"code": "pdb_unsatisfiable", "object": "*/queue", "reason": "agreed"},
        {"code": "pdb_overlap", "object": "*", "reason": "long ago"},
    ]);
    for (path, content) in [
        ("probe.yml", probe.as_str()),
        ("waivers.yml", &waivers.to_string()),
        (
            "etc/default/kubelet",
            "KUBELET_EXTRA_ARGS=--cloud-config c --feature-gates=NodeSwap=false",
        ),
        ("etc/kubernetes/manifests/broken.yaml", "kind: ["),
        ("sys/fs/cgroup/memory/tasks", ""),
    ] {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

fn compare(cluster: &Cluster, name: &str, formats: &[&str], flags: &str) {
    let recorder = env::var_os("RECORD_WITH").map(|it| fs::canonicalize(it).unwrap());
    for format in formats {
        let output = Command::new(recorder.as_deref().unwrap_or(PRODUCT.as_ref()))
            .args(["check", "--retries=0", "--output", format])
            .args(flags.split_whitespace())
            .current_dir(&cluster.folder)
            .env_clear()
            .env("KUBECONFIG", &cluster.kubeconfig)
            .output()
            .unwrap();
        let result = normalised(cluster, &String::from_utf8(output.stdout).unwrap());
        let result = format!("{result}{}\n", output.status);
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recorded");
        let file = folder.join(format!("{name}-{format}.txt"));
        if recorder.is_some() {
            fs::write(&file, &result).unwrap();
        }
        let recorded = fs::read_to_string(&file).unwrap();
        for (number, (found, wanted)) in (1..).zip(result.lines().zip(recorded.lines())) {
            assert_eq!(found, wanted, "{}:{number} in\n{result}", file.display());
        }
        assert_eq!(result, recorded, "{}", file.display());
    }
}

fn normalised(cluster: &Cluster, result: &str) -> String {
    let mut result = result
        .replace(cluster.url().trim_start_matches("https://"), "SERVER")
        .replace(&format!(":{}", closed_port()), ":PORT")
        .replace(env!("CARGO_PKG_VERSION"), "RELEASE");
    let is_of_a_time = |it: char| it.is_ascii_digit() || ".:-TZ".contains(it);
    for before in BEFORE_A_TIME {
        let parts = result.split(before).enumerate().map(|(index, part)| {
            match index > 0 && part.starts_with(|it: char| it.is_ascii_digit()) {
                true => format!("TIME{}", part.trim_start_matches(is_of_a_time)),
                false => part.into(),
            }
        });
        result = Vec::from_iter(parts).join(before);
    }
    result
}
