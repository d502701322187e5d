//! Real kubeadm as the judge.

use std::{fs, process::Command};

use super::{node::*, stored};
use crate::support::*;

const PKI: &str = "/etc/kubernetes/pki";

pub fn phase(stage: &Stage, name: &str) -> Command {
    // kubeadm names its backups by the second, and fails if an earlier run has taken the name.
    let _ = fs::remove_dir_all(stage.root.join("etc/kubernetes/tmp"));
    stage.kubeadm(&["upgrade", "node", "phase", name, "--kubeconfig=/stage.conf"])
}

#[test]
fn kubeadm_agrees_on_identity_and_on_what_it_rewrites_and_renews() {
    Stage::run(&[], |stage| {
        fs::copy(&stage.cluster.kubeconfig, stage.root.join("stage.conf")).unwrap();
        stored::store_proxy(stage);
        let node = Node::at(&stage.root).control_plane(PKI, 300);
        identity(stage, &node);
        rewriting(stage, &node);
        // kubeadm 1.30 does not know the field.
        if stage.cluster.minor() > 30 {
            stored::cgroup_setting(stage, &node);
        }
        socket(stage, &node);
        kubelets_files(stage, &node);
        let node = node.control_plane(PKI, 10);
        renewal(stage, &node);
        manifests(stage, &node);
    });
}

fn identity(stage: &Stage, node: &Node) {
    for holder in ["kubernetes-admin", "system:node:other", HOLDER] {
        node.write(KUBELET_CONF, Authority::new(3000).kubeconfig(holder, 200));
        let (outcome, real) = (
            node.check(None),
            phase(stage, "kubelet-config").output().unwrap(),
        );
        if holder == HOLDER {
            assert!(real.status.success(), "{real:?}");
            outcome.clean();
        } else {
            let said = String::from_utf8_lossy(&real.stderr);
            assert!(
                said.contains("failed to get corresponding node"),
                "{real:?}"
            );
            outcome
                .blocked_by("kubelet_identity_wrong")
                .mentions(holder)
                .mentions(HOLDER);
        }
    }
}

fn rewriting(stage: &Stage, node: &Node) {
    node.write(
        CONFIG,
        configuration(json!({"featureGates": {"MadeUp": true}})),
    )
    .write(
        FLAGS,
        "KUBELET_KUBEADM_ARGS=\"--feature-gates=MadeUp=true\"\n",
    );
    let blamed = blamed(&node.check(stage.cluster.minor()), "feature_gate_refused");
    let real = phase(stage, "kubelet-config").output().unwrap();
    assert!(real.status.success(), "{real:?}");
    let mut kept = vec![CONFIG, FLAGS];
    kept.retain(|path| {
        fs::read_to_string(node.path(path))
            .unwrap()
            .contains("MadeUp")
    });
    assert_eq!(blamed, kept);
}

/// Registers the Node anew.
fn annotate(stage: &Stage, has_socket: bool) {
    let annotations =
        has_socket.then(|| json!({"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///a"}));
    let own = crate::support::node(Stage::NODE).with(control_plane());
    let path = format!("/api/v1/nodes/{}", Stage::NODE);
    stage.cluster.request("DELETE", &path, None).ok();
    stage
        .cluster
        .apply(own.with(json!({"metadata": {"annotations": annotations}})));
}

/// On a control-plane node, and on a worker.
fn socket(stage: &Stage, node: &Node) {
    let server = node.path(&format!("{MANIFESTS}/kube-apiserver.yaml"));
    for away in [server.clone(), node.path("/away")] {
        fs::rename(&server, &away).unwrap();
        for (is_annotated, has_file) in [(false, false), (false, true), (true, false)] {
            if has_file && stage.cluster.minor() < 34 {
                // These write the file only under a gate of their own.
                continue;
            }
            annotate(stage, is_annotated);
            node.write(FLAGS, "KUBELET_KUBEADM_ARGS=\"--max-pods=9\"\n")
                .vacate(INSTANCE);
            if has_file {
                node.write(INSTANCE, "containerRuntimeEndpoint: unix:///a\n");
            }
            let outcome = stored::check(stage, json!({"target_version": stage.cluster.version}));
            let real = phase(stage, "kubelet-config").output().unwrap();
            let said = String::from_utf8_lossy(&real.stderr);
            assert_ne!(
                real.status.success(),
                said.contains("cri-socket annotation"),
                "{said}"
            );
            let is_ready = outcome.findings("kubeadm_config_refused").is_empty();
            assert_eq!(is_ready, real.status.success(), "{away:?} {said} {outcome}");
        }
        fs::rename(&away, &server).unwrap();
    }
}

/// It blocks where kubeadm fails or garbles a value, and warns where kubeadm drops a flag.
fn kubelets_files(stage: &Stage, node: &Node) {
    let minor = stage.cluster.minor();
    let of = |flags: &str| format!("KUBELET_KUBEADM_ARGS={flags}\n");
    let with = |flags: &str| {
        of(&format!(
            "\"--container-runtime-endpoint=unix:///a {flags}\""
        ))
    };
    let sound = with("--max-pods=9");
    let judge = |case: &str| {
        // kubeadm takes it off the Node each time that it succeeds.
        annotate(stage, true);
        let (outcome, before) = (node.check(minor), fs::read_to_string(node.path(FLAGS)));
        let real = phase(stage, "kubelet-config").output().unwrap();
        let after = fs::read_to_string(node.path(FLAGS)).unwrap_or_default();
        let is_rewritten = before.is_ok_and(|it| it != after);
        let is_garbled = is_rewritten && (after.contains("=--") || after.contains("\\\""));
        let severity = match () {
            () if !real.status.success() || is_garbled => Some("blocker"),
            () if is_rewritten && !after.contains("--max-pods=9") => Some("warning"),
            () if case.contains("--runonce") && !after.contains("--runonce") => Some("warning"),
            () => None,
        };
        let found = outcome.findings("kubeadm_config_refused");
        let found = found.first().map(|it| text(&it["severity"]));
        assert_eq!(found, severity, "{case}: {after} {real:?} {outcome}");
        node.write(CONFIG, configuration(json!({})));
    };
    for flags in [
        sound.clone(),
        format!("# Ansible managed\n{sound}"),
        format!("\u{FEFF}{sound}"),
        format!("\n  {}", sound.replace('\n', "\r\n")),
        format!("{sound}# A comment\n"),
        String::new(),
        of("\"\""),
        of("--max-pods=9"),
        with("--max-pods 9"),
        with("--runonce --max-pods=9"),
        with("--runonce=true --max-pods=9"),
        with("--max-pods=9 --runonce"),
    ] {
        node.write(FLAGS, &flags).vacate(INSTANCE);
        judge(&flags);
    }
    node.vacate(FLAGS);
    node.write(INSTANCE, "containerRuntimeEndpoint: unix:///a\n");
    judge("no flags, once they are not needed");
    node.vacate(INSTANCE);
    judge("no flags");
    node.write(FLAGS, &sound).vacate(CONFIG);
    judge("no configuration");
    node.write(FLAGS, &sound).write(CONFIG, "");
    judge("an empty configuration");
}

/// kubeadm renews the certificate right after it has read the manifest. A spoilt one stops it there,
/// before it waits for a kubelet.
fn manifests(stage: &Stage, node: &Node) {
    let path = format!("{MANIFESTS}/kube-apiserver.yaml");
    node.write(&format!("{PKI}/apiserver.crt"), "");
    for bytes in spellings("kube-apiserver") {
        let outcome = node.write_bytes(&path, &bytes).check(None);
        let real = phase(stage, "control-plane").output().unwrap();
        let said = String::from_utf8_lossy(&real.stderr);
        let case = format!("{}: {said} {outcome}", bytes.escape_ascii());
        let is_refused = ["unmarshal manifest", "parse Pod object"]
            .iter()
            .any(|it| said.contains(it));
        assert_ne!(said.contains("failed to renew"), is_refused, "{case}");
        let expected = is_refused.then_some("static_pod_refused");
        assert_eq!(outcome.codes("blocker"), expected.as_slice(), "{case}");
    }
}

/// Every certificate is about to expire, and the front proxy's CA is external.
fn renewal(stage: &Stage, node: &Node) {
    let cluster = &stage.cluster;
    node.write(KUBELET_CONF, Authority::new(3000).kubeconfig(HOLDER, 10));
    node.vacate(&format!("{PKI}/front-proxy-ca.key"));
    let external = json!({
        "endpoints": [format!("https://127.0.0.1:{}", closed_port())],
        "caFile": format!("{PKI}/ca.crt"),
        "certFile": "/etc/ssl/etcd/node-cp1.crt",
        "keyFile": "/etc/ssl/etcd/node-cp1.key",
    });
    stored::store_cluster(stage, json!({"etcd": {"external": external}}));
    let in_system = json!({"metadata": {"namespace": "kube-system"}});
    // Does as a kubelet that has restarted the Pods.
    let restart = || {
        for name in PROGRAMS {
            let annotations = json!({
                "kubernetes.io/config.hash": unique("hash"),
                "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": format!("{}:6443", Stage::ADDRESS),
            });
            let metadata = json!({"labels": {"component": name, "tier": "control-plane"}, "annotations": annotations});
            let mirror =
                pod(&format!("{name}-{}", Stage::NODE), Stage::NODE, "none").with(&in_system);
            cluster.apply(
                mirror
                    .with(json!({"metadata": metadata}))
                    .with_at("/spec/containers/0", json!({"name": name})),
            );
        }
    };
    restart();

    let client = || Authority::new(3000).issue("client", 300);
    node.pair("/etc/ssl/etcd/node-cp2", client());
    let real = phase(stage, "control-plane").output().unwrap();
    let said = String::from_utf8_lossy(&real.stderr);
    assert!(
        !real.status.success() && said.contains("node-cp1"),
        "{said}"
    );
    let lacking = blamed(&stored::check(stage, json!({})), "kubeadm_config_refused");
    assert_eq!(
        lacking,
        ["crt", "key"].map(|it| format!("/etc/ssl/etcd/node-cp1.{it}"))
    );
    node.pair("/etc/ssl/etcd/node-cp1", client());
    stored::check(stage, json!({})).ready();

    let certificates = [
        "ca",
        "front-proxy-ca",
        "apiserver",
        "apiserver-kubelet-client",
        "front-proxy-client",
    ];
    let kubeconfigs = [
        "admin",
        "super-admin",
        "controller-manager",
        "scheduler",
        "kubelet",
    ];
    let certificates = certificates.map(|name| format!("{PKI}/{name}.crt"));
    let kubeconfigs = kubeconfigs.map(|name| format!("/etc/kubernetes/{name}.conf"));
    let read = |path: &String| (path.clone(), fs::read(node.path(path)).unwrap());
    let before: Vec<_> = certificates.iter().chain(&kubeconfigs).map(read).collect();
    let warned = blamed(node.check(None).ready(), "certificate_expiring");

    let log = fs::File::create(node.path("/log")).unwrap();
    let mut upgrade = phase(stage, "control-plane");
    let mut running = upgrade
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    eventually("kubeadm to upgrade the control plane", || {
        restart();
        running.try_wait().unwrap().is_some()
    });
    let said = fs::read_to_string(node.path("/log")).unwrap();
    assert!(running.wait().unwrap().success(), "{said}");
    let unchanged = before.into_iter().filter(|file| read(&file.0) == *file);
    let mut unchanged: Vec<_> = unchanged.map(|(path, _)| path).collect();
    unchanged.sort();
    assert_eq!(warned, unchanged, "{said}");
}
