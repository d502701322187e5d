//! Mirror Pods of the manifests that real kubeadm writes.

use std::fs;

use super::*;

const MANIFESTS: &str = "etc/kubernetes/manifests";

/// Has kubeadm write its manifests for `changes` to a plain configuration, and run the `phases`.
fn init(stage: &Stage, changes: Value, phases: &[&str]) -> Vec<Value> {
    let cluster = &stage.cluster;
    let node = json!({
        "apiVersion": Stage::config_api(cluster),
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": Stage::ADDRESS},
        "nodeRegistration": {"name": Stage::NODE, "criSocket": "unix:///none"},
    });
    let endpoint = json!({"controlPlaneEndpoint": cluster.url().strip_prefix("https://")});
    let configuration = plain(cluster, KUBEADM).with(endpoint).with(changes);
    stage.write("init.yaml", format!("{node}\n---\n{configuration}"));
    let folder = stage.root.join(MANIFESTS);
    let _ = fs::remove_dir_all(&folder);
    for phase in ["control-plane all", "etcd local"].iter().chain(phases) {
        let (succeeded, said) = kubeadm(stage, &format!("init phase {phase} --config=/init.yaml"));
        assert!(succeeded, "{phase}: {said}");
    }
    let files = fs::read_dir(folder).unwrap();
    files
        .map(|file| {
            fs::read_to_string(file.unwrap().path())
                .unwrap()
                .into_value()
        })
        .collect()
}

/// Does as the kubelet of `node` would.
fn mirror(cluster: &Cluster, node: &str, manifests: &[Value]) {
    let pods = "/api/v1/namespaces/kube-system/pods";
    let at_once = json!({"gracePeriodSeconds": 0});
    let on_node = format!("{pods}?fieldSelector=spec.nodeName={node}");
    cluster.request("DELETE", &on_node, Some(&at_once)).ok();
    for manifest in manifests {
        let name = format!("{}-{node}", text(&manifest["metadata"]["name"]));
        cluster.apply(manifest.clone().with(json!({
            "metadata": {"name": name, "annotations": {"kubernetes.io/config.mirror": "hash"}},
            "spec": {"nodeName": node},
            "status": null,
        })));
    }
}

fn volume(name: &str, host: &str, at: &str) -> Value {
    json!({"name": name, "hostPath": host, "mountPath": at})
}

/// Customised as much as kubespray does, and in the same ways.
fn customised(cluster: &Cluster, etcd: Value) -> Value {
    let flags = |line: &str| extra_args(cluster, line.split(' '));
    json!({
        "clusterName": "cluster.example",
        "certificatesDir": "/etc/kubernetes/ssl/",
        "imageRepository": Stage::REGISTRY,
        "networking": {
            "dnsDomain": "cluster.example",
            "serviceSubnet": "10.233.0.0/18,fd85::1000/116",
            "podSubnet": "10.233.64.0/18,fd85:1::/56",
        },
        "etcd": etcd,
        "apiServer": {
            "extraArgs": flags(
                "anonymous-auth=True authorization-mode=Node,RBAC,Webhook bind-address=:: apiserver-count=3 \
                 enable-admission-plugins=NodeRestriction,EventRateLimit feature-gates=AllBeta=true \
                 encryption-provider-config=/etc/kubernetes/ssl/secrets.yaml audit-log-path=- \
                 runtime-config=api/all=true kubelet-preferred-address-types=InternalDNS,InternalIP \
                 oidc-username-prefix= profiling=False service-node-port-range=30000-32767 v=2"
            ),
            "extraVolumes": [
                volume("audit-logs", "/var/log/kubernetes/audit", "/var/log/audit"),
                volume("usr-share-ca-certificates", "/usr/share/ca-certificates", "/usr/share/ca-certificates"),
                volume("ca-certs", "/opt/trust", "/etc/ssl/certs"),
            ],
        },
        "controllerManager": {"extraArgs": flags(
            "bind-address=:: allocate-node-cidrs=false configure-cloud-routes=false \
             flex-volume-plugin-dir=/var/lib/kubelet/volumeplugins node-monitor-period=5s"
        )},
        "scheduler": {
            "extraArgs": flags("bind-address=:: config=/etc/kubernetes/scheduler.yaml"),
            "extraVolumes": [volume("config", "/etc/kubernetes/scheduler.yaml", "/etc/kubernetes/scheduler.yaml")],
        },
    })
}

pub fn find_nothing_in_what_kubeadm_writes(stage: &Stage) {
    let cluster = &stage.cluster;
    // kubeadm mounts these where the host has them.
    for store in [
        "etc/pki/ca-trust",
        "etc/pki/tls/certs",
        "etc/ca-certificates",
        "usr/share/ca-certificates",
    ] {
        fs::create_dir_all(stage.root.join(store)).unwrap();
    }
    let local = json!({"local": {
        "imageRepository": "etcd.example.com/coreos",
        "imageTag": "v3.5.26",
        "dataDir": "/data/etcd",
        "extraArgs": extra_args(cluster, ["snapshot-count=100000", "metrics=basic", "advertise-client-urls=https://etcd.example.com:2379"]),
    }});
    let external = json!({"external": {
        "endpoints": ["https://a.example.com:2379", "https://b.example.com:2379"],
        "caFile": "/etc/ssl/etcd/ca.pem",
        "certFile": "/etc/etcd/node.pem",
        "keyFile": "/etc/etcd/private/node-key.pem",
    }});
    // v1beta3 passes over the field.
    let with_variables =
        |it: Value| it.with(json!({"scheduler": {"extraEnvs": [{"name": "GOGC", "value": "50"}]}}));
    let upload = &["upload-config kubeadm"][..];
    for (changes, phases, count) in [
        (customised(cluster, external), upload, 3),
        (with_variables(customised(cluster, local)), upload, 4),
        (json!({}), &["upload-config all", "addon kube-proxy"], 4),
    ] {
        let manifests = init(stage, changes, phases);
        assert_eq!(manifests.len(), count);
        mirror(cluster, Stage::NODE, &manifests);
        check(cluster).clean();
    }
    let next = format!("1.{}", cluster.minor() + 1);
    cluster
        .check(json!({"checks": "config", "target_version": next}))
        .clean();
    cluster.check(json!({"checks": "config"})).clean();
}

/// The second node runs what kubeadm wrote for a configuration that is not the stored one.
pub fn find_edits_until_they_are_stored(stage: &Stage) {
    let cluster = &stage.cluster;
    store(cluster, KUBEADM, plain(cluster, KUBEADM));
    cluster.apply(node("second").with(control_plane()));
    check(cluster)
        .at_risk_of("check_incomplete")
        .mentions("second");

    let encryption = "encryption-provider-config=/etc/encryption/config.yaml";
    let edits = json!({
        "apiServer": {
            "extraArgs": extra_args(cluster, [encryption, "oidc-client-id=hunter2"]),
            "extraVolumes": [volume("encryption", "/etc/encryption", "/etc/encryption")],
        },
        "etcd": {"local": {"dataDir": "/var/lib/restored", "imageRepository": Stage::REGISTRY}},
    });
    let mut manifests = init(stage, edits.clone(), &[]);
    mirror(cluster, "second", &manifests);
    let outcome = check(cluster);
    outcome
        .blocked_by("manifest_edit_lost")
        .outlook("permanent")
        .culprit("kube-apiserver-second")
        .mentions("--encryption-provider-config, the mount of /etc/encryption");
    let findings = outcome.findings("manifest_edit_lost");
    assert_eq!(findings.len(), 3, "{outcome}");
    findings[1]
        .culprit("etcd-second")
        .mentions("/var/lib/restored")
        .mentions(Stage::REGISTRY);
    findings[2]
        .has("severity", "warning")
        .mentions("--oidc-client-id");
    assert!(!outcome.stdout.contains("hunter2"), "{outcome}");

    store(cluster, KUBEADM, plain(cluster, KUBEADM).with(edits));
    mirror(cluster, Stage::NODE, &manifests);
    check(cluster).clean();

    let scheduler = manifests
        .iter_mut()
        .find(|it| it["metadata"]["name"] == "kube-scheduler");
    scheduler.unwrap()["spec"]["containers"][0]["args"] = json!(["--feature-gates=LongGone=true"]);
    mirror(cluster, "second", &manifests);
    check(cluster)
        .warned_of("manifest_edit_lost")
        .mentions("Do not store");

    let server = manifests
        .iter_mut()
        .find(|it| it["metadata"]["name"] == "kube-apiserver");
    let containers = &mut server.unwrap()["spec"]["containers"];
    let line = Vec::from_iter(items(&containers[0]["command"]).iter().map(text)).join(" \\\n");
    let wrapped = containers[0]
        .take()
        .with(json!({"command": ["sh", "-c", format!("exec {line}")]}));
    *containers = json!([{"name": "sidecar", "image": "sidecar:1"}, wrapped]);
    mirror(cluster, "second", &manifests);
    let dropped = "lacks: the container sidecar, the command that starts it.";
    let outcome = check(cluster);
    assert!(
        outcome.ready().is_complete() && outcome.stdout.contains(dropped),
        "{outcome}"
    );
    store(cluster, KUBEADM, plain(cluster, KUBEADM));
    let outcome = check(cluster);
    let is_named = |it: &Finding| {
        it["severity"] == "blocker" && it["object"]["name"] == "kube-apiserver-second"
    };
    assert!(
        outcome.findings("manifest_edit_lost").iter().any(is_named),
        "{outcome}"
    );
    assert!(!outcome.stdout.contains("hunter2"), "{outcome}");
}
