//! What real kubeadm's `init` leaves, by itself and as kubespray sets it up.

use std::fs;

use super::*;

const ONE: [usize; 2] = [1, 0];

/// Runs the phases of `kubeadm init` that need no kubelet, and shows its manifests on each server.
fn init<'a>(stage: &'a Stage, size: [usize; 2], changes: Value, proxy: &str) -> Site<'a> {
    let cluster = &stage.cluster;
    let site = Site::new(cluster, size, &control_plane(), "");
    let (api, first) = (Stage::config_api(cluster), &site.servers[0]);
    let node = json!({
        "apiVersion": api, "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": Stage::ADDRESS},
        "nodeRegistration": {"name": first, "criSocket": "unix:///none"},
    });
    let configuration = json!({
        "apiVersion": api, "kind": "ClusterConfiguration",
        "kubernetesVersion": format!("v{}", cluster.version),
        "controlPlaneEndpoint": cluster.url().strip_prefix("https://"),
        "networking": {"podSubnet": "10.244.0.0/16", "serviceSubnet": "127.96.0.0/16"},
    })
    .with(changes);
    let proxy = json!({"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", "mode": proxy});
    stage.write(
        "init.yaml",
        format!("{node}\n---\n{configuration}\n---\n{proxy}"),
    );
    let folder = stage.root.join("etc/kubernetes/manifests");
    let _ = fs::remove_dir_all(&folder);
    let addon = match configuration["dns"].is_null() {
        true => "addon all",
        false => "addon kube-proxy",
    };
    for phase in [
        "control-plane all",
        "etcd local",
        "upload-config all",
        "bootstrap-token",
        addon,
    ] {
        let line = format!("init phase {phase} --config=/init.yaml");
        let output = stage
            .kubeadm(&Vec::from_iter(line.split(' ')))
            .output()
            .unwrap();
        assert!(output.status.success(), "{phase}: {output:?}");
    }
    for file in fs::read_dir(folder).unwrap() {
        let manifest = fs::read_to_string(file.unwrap().path()).unwrap();
        for server in &site.servers {
            site.mirror(server, manifest.replace(first, server).into_value());
        }
    }
    let mut site = site;
    site.run(&cluster.reload(&kube_proxy("")), &[]);
    site
}

/// With Flannel. Both of CoreDNS's Pods start before any other node has joined.
pub fn plain(stage: &Stage, size: [usize; 2]) -> Site<'_> {
    let mut site = init(stage, size, json!({}), "");
    let first = site.servers[0].clone();
    site.run(
        &stage.cluster.reload(&coredns("coredns", "")),
        &[first.clone(), first],
    );
    site.install(include_str!("data/flannel.yaml"), Form::Default);
    site
}

pub fn of_one_node(stage: &Stage) {
    let site = plain(stage, ONE);
    site.is_ready(&json!({}));

    let by_hand = within("kube-system", pod("debug", &site.servers[0], "debug"));
    site.cluster.apply(by_hand);
    site.survey(&json!({})).at_risk_of("pod_not_replaced");
}

pub fn of_many_nodes(stage: &Stage) -> Site<'_> {
    let site = plain(stage, [3, 3]);
    site.is_ready(&json!({}));

    let worker = node(&site.workers[0]);
    let down = json!({"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
    site.cluster.patch_status(&worker, down);
    site.survey(&json!({})).at_risk_of("node_not_ready");
    site.cluster.patch_status(&worker, readiness(true));
    site
}

/// Its defaults for the drain, which it begins with before kubeadm runs.
pub fn kubesprays_options() -> Value {
    json!({
        "serial": "20%", "drain_timeout": "360s", "drain_grace_period": 300,
        "kubeadm_force": true, "cordoned_first": "server-1",
    })
}

pub fn by_kubespray(stage: &Stage) {
    let cluster = &stage.cluster;
    let file = include_str!("data/kubespray.yaml");
    let mut changes = file.into_value()["kubeadm"].take();
    if cluster.minor() > 30 {
        for component in ["apiServer", "controllerManager", "scheduler"] {
            let flags = changes[component]["extraArgs"].as_object().unwrap().iter();
            let flags = flags.map(|(name, value)| json!({"name": name, "value": value}));
            changes[component]["extraArgs"] = flags.collect();
        }
    }
    // It goes by kubeadm's CoreDNS, at most a few patches apart.
    let images = [
        "config",
        "images",
        "list",
        "--kubernetes-version",
        &cluster.version,
    ];
    let images = String::from_utf8(stage.kubeadm(&images).output().unwrap().stdout).unwrap();
    let image = images.lines().find(|it| it.contains("coredns")).unwrap();
    for size in [ONE, [3, 10]] {
        let mut site = init(stage, size, changes.clone(), "ipvs");
        let form = if size == ONE {
            Form::Default
        } else {
            Form::HighlyAvailable
        };
        site.install(&file.replace("$COREDNS", image), form);
        for worker in site.workers.iter().filter(|_| size != ONE) {
            site.mirror(worker, file.into_value()["proxy"].take());
        }
        site.is_ready(&kubesprays_options());

        let failing = json!({"numberReady": size[0] + size[1] - 1});
        cluster.patch_status(
            &within("kube-system", workload("DaemonSet", "calico-node")),
            failing,
        );
        site.survey(&kubesprays_options())
            .at_risk_of("addon_not_ready");
    }
}
