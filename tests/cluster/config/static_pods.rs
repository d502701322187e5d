//! Mirror Pods of the manifests that real kubeadm writes.

use std::fs;

use super::*;

const MANIFESTS: &str = "etc/kubernetes/manifests";

/// Has kubeadm write its manifests for `changes` to a plain configuration, and run the `phases`.
fn init(stage: &Stage, changes: Value, phases: &[&str]) -> Vec<Value> {
    init_node(stage, json!({}), changes, phases)
}

/// The same, with changes of its `own` to the InitConfiguration.
pub fn init_node(stage: &Stage, own: Value, changes: Value, phases: &[&str]) -> Vec<Value> {
    let cluster = &stage.cluster;
    let node = json!({
        "apiVersion": Stage::config_api(cluster),
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": Stage::ADDRESS},
        "nodeRegistration": {"name": Stage::NODE, "criSocket": "unix:///none"},
    })
    .with(own);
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
pub fn mirror(cluster: &Cluster, node: &str, manifests: &[Value]) {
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
    let elsewhere = json!({
        "localAPIEndpoint": {"advertiseAddress": "fd00::2", "bindPort": 8443},
        "nodeRegistration": {"name": "other"},
    });
    mirror(
        cluster,
        "other",
        &init_node(stage, elsewhere, json!({}), &[]),
    );
    let next = format!("1.{}", cluster.minor() + 1);
    cluster
        .check(json!({"checks": "config", "target_version": next}))
        .clean();
    cluster.check(json!({"checks": "config"})).clean();
    mirror(cluster, "other", &[]);
}

/// In the shape that the sample inventory gives it, on the host `name`.
fn kubesprays(cluster: &Cluster, name: &str) -> Value {
    let flags = |line: &str| extra_args(cluster, line.split_whitespace());
    let scheduler = "/etc/kubernetes/kubescheduler-config.yaml";
    let stores = "/usr/share/ca-certificates";
    customised(cluster, json!({"external": {
        "endpoints": ["https://10.99.0.1:2379", "https://10.99.0.2:2379"],
        "caFile": "/etc/ssl/etcd/ssl/ca.pem",
        "certFile": format!("/etc/ssl/etcd/ssl/node-{name}.pem"),
        "keyFile": format!("/etc/ssl/etcd/ssl/node-{name}-key.pem"),
    }}))
    .with(json!({"apiServer": null, "controllerManager": null, "scheduler": null}))
    .with(json!({
        "apiServer": {
            "extraArgs": flags(
                "etcd-compaction-interval=5m0s default-not-ready-toleration-seconds=300 anonymous-auth=True
                 default-unreachable-toleration-seconds=300 authorization-mode=Node,RBAC bind-address=::
                 endpoint-reconciler-type=lease service-node-port-range=30000-32767 profiling=False
                 service-cluster-ip-range=10.233.0.0/18 request-timeout=1m0s enable-aggregator-routing=False
                 kubelet-preferred-address-types=InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP
                 service-account-lookup=True storage-backend=etcd3 allow-privileged=true event-ttl=1h0m0s"
            ),
            "extraVolumes": [volume("usr-share-ca-certificates", stores, stores)],
        },
        "controllerManager": {"extraArgs": flags(
            "node-monitor-grace-period=40s node-monitor-period=5s cluster-cidr=10.233.64.0/18 profiling=False
             service-cluster-ip-range=10.233.0.0/18 allocate-node-cidrs=false terminated-pod-gc-threshold=12500
             bind-address=:: leader-elect-lease-duration=15s leader-elect-renew-deadline=10s
             configure-cloud-routes=false flex-volume-plugin-dir=/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
        )},
        "scheduler": {
            "extraArgs": flags(&format!("bind-address=:: config={scheduler} profiling=False")),
            "extraVolumes": [volume("kubescheduler-config", scheduler, scheduler)],
        },
    }))
}

/// After its first upgrade, each node runs what its own configuration says, and the first's is stored.
pub fn find_no_risk_in_what_kubespray_writes(stage: &Stage) {
    let cluster = &stage.cluster;
    mirror(
        cluster,
        "other",
        &init(stage, kubesprays(cluster, "other"), &[]),
    );
    let first = init(
        stage,
        kubesprays(cluster, Stage::NODE),
        &["upload-config kubeadm"],
    );
    mirror(cluster, Stage::NODE, &first);
    let host = |name| {
        let variables = json!({"admission_ready_kubespray": true, "kubeadm_patches": []});
        json!({"name": name, "is_control_plane": true, "variables": variables})
    };
    let nodes = [Stage::NODE, "other"].map(|name| json!({"host": host(name)}));
    let role = json!({"_role": {"stage": "cluster", "host": host(Stage::NODE), "nodes": nodes}});
    for target in [
        cluster.version.clone(),
        format!("1.{}", cluster.minor() + 1),
    ] {
        let options = json!({"checks": "config", "target_version": target});
        cluster.check(options.clone()).clean();
        cluster.check(options.with(&role)).clean();
    }
    mirror(cluster, "other", &[]);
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
    findings[2].has("risk", true).mentions("--oidc-client-id");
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
        .mentions("Do not add them");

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
        outcome.unsure().is_complete() && outcome.stdout.contains(dropped),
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
