//! Patches and edits by hand, in manifests that real kubeadm writes from a node's patches.

use super::{static_pods::*, *};
use crate::host::node::{MANIFESTS, Node};

const FOLDER: &str = "/etc/kubernetes/patches";

/// The last three are no patches to kubeadm.
fn patches() -> Vec<(&'static str, String)> {
    let adding = |flag: &str| {
        format!("- {{op: add, path: /spec/containers/0/command/-, value: '--{flag}'}}\n")
    };
    let own = |name: &str, fields: &str| format!("containers: [{{name: {name}, {fields}}}]");
    let encryption = own(
        "kube-apiserver",
        "args: [--encryption-provider-config=/etc/enc/a.yaml], volumeMounts: [{name: enc, mountPath: /etc/enc}]",
    );
    let tuning = own(
        "kube-controller-manager",
        "resources: {limits: {memory: 1Gi}}, env: [{name: GOGC, value: hunter2}], livenessProbe: {failureThreshold: 20}",
    );
    vec![
        (
            "kube-apiserver0+json.yaml",
            adding("oidc-client-id=hunter2"),
        ),
        ("old/kube-apiserver+json.yaml", adding("event-ttl=2h")),
        (
            "kube-apiserver1.yaml",
            format!(
                "spec: {{{encryption}}}\n---\nspec: {{volumes: [{{name: enc, hostPath: {{path: /etc/enc}}}}]}}\n"
            ),
        ),
        (
            "kube-controller-manager+strategic.yaml",
            format!("spec: {{{tuning}}}"),
        ),
        (
            "kube-scheduler+merge.json",
            json!({"spec": {"initContainers": [{"name": "wait", "image": "wait:1"}]}}).to_string(),
        ),
        (
            "kube-scheduler2.yaml",
            "spec: {containers: [{name: sidecar, image: 'a:1'}]}".into(),
        ),
        (
            "kube-scheduler3+json.yaml",
            adding("profiling=false").replace("/0/", "/1/"),
        ),
        (
            "etcd.yaml",
            "spec: {volumes: [{name: etcd-data, hostPath: {path: /data/etcd}}]}".into(),
        ),
        (
            "kube-apiserver+json.yml",
            adding("oidc-groups-claim=hunter2"),
        ),
        (
            "kube-apiserver+json.yaml.bak",
            adding("oidc-groups-claim=hunter2"),
        ),
        (
            "9-kube-apiserver+json.yaml",
            adding("oidc-groups-claim=hunter2"),
        ),
    ]
}

fn install(stage: &Stage, node: &Node, manifests: &[Value]) {
    for manifest in manifests {
        let name = text(&manifest["metadata"]["name"]);
        node.write(&format!("{MANIFESTS}/{name}.yaml"), manifest);
    }
    mirror(&stage.cluster, Stage::NODE, manifests);
}

fn risks(outcome: &Outcome) -> Vec<String> {
    let mut findings = outcome.findings("manifest_edit_lost");
    findings.retain(|it| it["risk"] == true || it["severity"] == "blocker");
    assert!(!outcome.stdout.contains("hunter2"), "{outcome}");
    let said = |it: &Finding| format!("{} {}", text(&it["message"]), text(&it["evidence"]));
    findings.iter().map(said).collect()
}

pub fn are_told_from_edits(stage: &Stage) {
    let cluster = &stage.cluster;
    let node = Node::empty().control_plane("/etc/kubernetes/pki", 300);
    for (name, patch) in patches() {
        stage.write(&format!("{FOLDER}/{name}"), &patch);
        node.write(&format!("{FOLDER}/{name}"), &patch);
    }
    let patching = json!({"patches": {"directory": FOLDER}});
    let mut manifests = init_node(stage, patching, json!({}), &["upload-config kubeadm"]);
    let written = json!(manifests).to_string();
    assert!(written.contains("--event-ttl") && !written.contains("--oidc-groups-claim"));
    install(stage, &node, &manifests);

    let options = json!({"target_version": cluster.version, "host_root": node.root, "retries": 0});
    let run = |more: Value| cluster.check(options.clone().with(more));
    let both = || run(json!({"checks": "config,host"}));
    let by_the_role = |folder: &str| {
        let host = json!({"name": "in-the-inventory", "is_control_plane": true, "variables": {}});
        let own =
            run(json!({"kubeadm_patches_dir": folder, "_role": {"stage": "node", "host": host}}));
        assert!(!own.ready().stdout.contains("hunter2"), "{own}");
        let nodes = json!([{"host": host, "result": own.stdout.as_str().into_value()}]);
        run(
            json!({"checks": "config", "_role": {"stage": "cluster", "host": host, "nodes": nodes}}),
        )
    };
    let unseen = run(json!({"checks": "config"}));
    unseen
        .blocked_by("manifest_edit_lost")
        .mentions("--checks all,host");
    assert_eq!(risks(&unseen).len(), 5, "{unseen}");
    for outcome in [both(), by_the_role("")] {
        let given = format!("--patches {FOLDER}");
        // Only the encryption provider is too much to stake on a folder that was merely found.
        outcome
            .at_risk_of("manifest_edit_lost")
            .mentions(&given)
            .mentions("--encryption-provider-config");
        assert_eq!(risks(&outcome).len(), 1, "{outcome}");
    }
    run(json!({"checks": "config,host", "kubeadm_patches_dir": FOLDER})).ready();

    // Another folder counts once a configuration or the option names it.
    std::fs::rename(node.path(FOLDER), node.path("/srv")).unwrap();
    both().blocked_by("manifest_edit_lost").mentions("certain");
    run(json!({"checks": "config,host", "kubeadm_patches_dir": "/srv"})).ready();
    let naming = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\nnode: {patches: {directory: /srv}}";
    node.write("/etc/kubernetes/upgrade.yaml", naming);
    both()
        .at_risk_of("manifest_edit_lost")
        .mentions("--patches /srv");
    let chosen = json!({"checks": "config,host", "kubeadm_patches_dir": "/srv"});
    let both = || run(chosen.clone());

    let mut add_by_hand = |flag: &str| {
        let mut all = manifests.iter_mut();
        let server = all.find(|it| it["metadata"]["name"] == "kube-apiserver");
        let command = server.unwrap()["spec"]["containers"][0]["command"].as_array_mut();
        command.unwrap().push(flag.into());
        install(stage, &node, &manifests);
    };
    add_by_hand("--oidc-groups-claim=hunter2");
    for outcome in [both(), by_the_role("/srv")] {
        let risks = risks(outcome.unsure());
        let is_named =
            |it: &str| it.contains("lacks: --oidc-groups-claim.") && it.contains("certain");
        assert!(matches!(&risks[..], [only] if is_named(only)), "{outcome}");
    }

    let waivers = both()["suggested_waivers"].clone();
    let waiving = || run(chosen.clone().with(json!({"waive": waivers})));
    waiving().ready();
    add_by_hand("--oidc-username-claim=hunter2");
    waiving().unsure();

    let gate =
        "- {op: add, path: /spec/containers/0/command/-, value: --feature-gates=LongGone=true}";
    node.write("/srv/kube-apiserver9+json.yaml", gate);
    both().at_risk_of("feature_gate_refused").mentions("/srv");
    node.write("/srv/kube-apiserver9+json.yaml", "- {op: hunter2");
    let outcome = both();
    outcome.at_risk_of("check_incomplete");
    assert!(!risks(&outcome)[0].contains("certain"), "{outcome}");
}
