//! The `health` check. Its rules have table tests; here are the reads, and a real etcd that fills up.

use crate::support::*;

const QUOTA: u32 = 16 << 20;

fn static_pod(component: &str, node: &str) -> Value {
    let labels = json!({"tier": "control-plane", "component": component});
    let command = json!({"command": [component, format!("--quota-backend-bytes={QUOTA}")]});
    within(
        "kube-system",
        pod(&format!("{component}-{node}"), node, component),
    )
    .with(labelled(labels))
    .with_at("/spec/containers/0", command)
}

fn check(cluster: &Cluster) -> Outcome {
    cluster.check(json!({"checks": "health", "retries": 0}))
}

#[test]
fn each_part_of_a_cluster_is_found_ailing_and_then_well() {
    let cluster = Cluster::start_with(&[&format!("--etcd-quota={QUOTA}")]);
    for name in ["a", "b", "c"] {
        cluster.apply(node(name).with(control_plane()));
        cluster.apply(static_pod("kube-apiserver", name));
        cluster.apply(static_pod("etcd", name));
    }
    check(&cluster).clean();
    members_go_down(&cluster);
    addons_and_nodes_only_warn(&cluster);
    etcd_fills_up(&cluster);
}

fn members_go_down(cluster: &Cluster) {
    let set = |component, node, ready| {
        cluster.patch_status(&static_pod(component, node), readiness(ready))
    };
    set("kube-apiserver", "b", false);
    check(cluster)
        .at_risk_of("control_plane_degraded")
        .culprit("kube-apiserver-b");
    set("kube-apiserver", "c", false);
    check(cluster)
        .blocked_by("control_plane_degraded")
        .outlook("transient")
        .mentions("1 of 3");
    set("kube-apiserver", "b", true);
    set("kube-apiserver", "c", true);
    set("etcd", "c", false);
    check(cluster)
        .blocked_by("control_plane_degraded")
        .culprit("etcd-c")
        .mentions("quorum");
    set("etcd", "c", true);
}

fn addons_and_nodes_only_warn(cluster: &Cluster) {
    let workers =
        ["x", "y"].map(|name| cluster.apply(node(name).with(json!({"status": readiness(false)}))));
    let counts = json!({"status": {"desiredNumberScheduled": 5, "numberReady": 3}});
    let proxy =
        cluster.apply(within("kube-system", workload("DaemonSet", "kube-proxy")).with(counts));
    let dns = cluster.apply(within("kube-system", workload("Deployment", "coredns")));
    cluster.apply(workload("Deployment", "not-an-addon"));
    // The server finds no such Service, and so dials nothing.
    let service = cluster.apply(object("apiregistration.k8s.io/v1", "APIService", "v1.gone.example.com").with(json!({"spec": {
        "group": "gone.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "kube-system", "name": "gone"},
    }})));
    eventually("the APIService's condition", || {
        cluster.reload(&service)["status"]["conditions"].is_array()
    });

    let outcome = check(cluster);
    outcome
        .unsure()
        .finding("warning", "api_service_unavailable")
        .has("risk", false)
        .mentions("ServiceNotFound");
    let culprits = |code| -> Vec<_> {
        outcome
            .findings(code)
            .iter()
            .map(|it| it["object"]["name"].clone())
            .collect()
    };
    assert_eq!(culprits("node_not_ready"), ["x", "y"]);
    assert_eq!(culprits("addon_not_ready"), ["kube-proxy", "coredns"]);

    for worker in &workers {
        cluster.patch_status(worker, readiness(true));
    }
    cluster.patch_status(&proxy, json!({"numberReady": 5}));
    cluster.patch_status(&dns, json!({"replicas": 1, "readyReplicas": 1}));
    cluster.delete(&service);
    check(cluster).clean();
}

fn etcd_fills_up(cluster: &Cluster) {
    let filler = || {
        object("v1", "ConfigMap", &unique("filler"))
            .with(json!({"data": {"a": "x".repeat(100_000)}}))
    };
    let write = || {
        cluster.request(
            "POST",
            "/api/v1/namespaces/default/configmaps",
            Some(&filler()),
        )
    };
    for _ in 0..80 {
        write().ok();
    }
    // The file grows when etcd commits, so polling also keeps the writes from running ahead of it.
    eventually("etcd to be 80% full", || {
        for _ in 0..5 {
            write().ok();
        }
        let metrics = cluster.get("/metrics");
        let line = text(&metrics)
            .lines()
            .find(|it| it.starts_with("apiserver_storage_size_bytes"));
        let size: f64 = line.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        size >= 0.8 * f64::from(QUOTA)
    });
    check(cluster).warned_of("etcd_nearly_full");
    write().ok();

    let refusal = (0..200).map(|_| write()).find(|it| !it.is_ok()).unwrap();
    assert!(
        refusal.message().contains("database space exceeded"),
        "{}",
        refusal.message()
    );
    assert!(cluster.dry_run(&filler()).is_ok());
    check(cluster)
        .blocked_by("etcd_nearly_full")
        .outlook("permanent")
        .mentions("of 16.0 MiB");
}
