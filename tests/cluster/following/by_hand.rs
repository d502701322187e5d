//! An upgrade by kubeadm and kubectl.

use std::sync::LazyLock;

use super::*;

/// With the nodes `w1` and `w2` behind, and nothing else.
fn cluster() -> Turn {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
    static TURNS: Mutex<()> = Mutex::new(());
    let cluster = Turn::take(&CLUSTER, &TURNS);
    for pod in items(&cluster.get("/api/v1/pods")["items"]) {
        remove(&cluster, &pod.clone().with("{apiVersion: v1, kind: Pod}"));
    }
    cluster.request("DELETE", "/api/v1/nodes", None).ok();
    cluster.apply(at("w1", OLD));
    cluster.apply(at("w2", OLD));
    cluster
}

fn static_pod(component: &str, tag: &str) -> Value {
    within("kube-system", pod(&format!("{component}-cp"), "cp", "none"))
        .with(labelled(
            json!({"tier": "control-plane", "component": component}),
        ))
        .with(json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "0"}}}))
        .with_at(
            "/spec/containers/0",
            json!({"image": format!("{component}:{tag}")}),
        )
}

fn control_plane_at(cluster: &Cluster, tag: &str) {
    for component in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        cluster.apply(static_pod(component, tag));
    }
}

#[test]
fn it_goes_through_each_phase_and_a_restart_and_only_watches() {
    let cluster = Cluster::start_with(&["--servers=2"]);
    let (ns, new) = (cluster.namespace("apps"), format!("v{}", cluster.version));
    cluster.apply(at("cp", OLD).with(control_plane()));
    cluster.apply(at("w1", OLD));
    control_plane_at(&cluster, OLD);
    let pods = ["a", "b"].map(|name| ns.apply(pod(name, "w1", "web")));
    ns.apply(pod("agent", "w1", "agent").with(owned_by(&ns.apply(workload("DaemonSet", "agent")))));
    let mut watch = Running::watch(&cluster, &["--api-servers", &cluster.servers[1]]);
    let mut log = Running::start(&cluster.kubeconfig, &["watch", "--to", &new]);
    watch.shows("idle: cp waiting, w1 waiting");
    eventually("the log's first lines", || log.text().contains("Idle"));

    let lists = || cluster.logged(r#""verb":"list""#).len();
    let before = lists();
    cluster.await_requests("/readyz", 4);
    assert_eq!(lists(), before);

    control_plane_at(&cluster, &new);
    watch.shows("moving: cp upgrading, w1 waiting");
    cluster.kill_server(0);
    eventually("the log to tell of it", || {
        log.text().contains("warning api_unreachable")
    });
    let status = json!({"status": {"nodeInfo": {"kubeletVersion": new}}}).to_string();
    let patch = [
        "patch",
        "node",
        "cp",
        "--subresource=status",
        "--patch",
        &status,
    ];
    let patched = cluster
        .kubectl()
        .args(patch)
        .args(["--server", &cluster.servers[1]])
        .output();
    assert!(patched.unwrap().status.success());
    watch.shows("moving: cp done, w1 waiting");
    cluster.start_server(0);

    cluster.apply(at("w1", OLD).with(cordoned(0)));
    watch.shows("moving: cp done, w1 draining 2");
    remove(&cluster, &pods[0]);
    watch.shows("moving: cp done, w1 draining 1");
    eventually("the log to go on", || {
        log.text()
            .contains("node w1: draining at v1.20.0, 1 Pod left")
    });
    remove(&cluster, &pods[1]);
    watch.shows("moving: cp done, w1 upgrading");
    cluster.apply(at("w1", &new));
    watch.shows("landed: cp done, w1 done");
    assert_eq!((watch.status(), log.status()), (0, 0));
    assert!(
        log.text()
            .ends_with(&format!("Landed at {new}: 2 of 2 nodes done.")),
        "{}",
        log.text()
    );
    let is_a_read = |it: &Value| ["get", "list", "watch"].contains(&text(&it["verb"]));
    assert!(cluster.logged("").iter().all(is_a_read));
}

#[test]
fn a_budget_that_holds_up_kubectl_is_named_however_late_the_watch_starts() {
    let cluster = cluster();
    let ns = cluster.namespace("held");
    ns.apply(pod("db-0", "w1", "db"));
    ns.apply(counted_budget("db", "db", [1, 1, 1]));
    let mut watch = Running::watch(&cluster, &[]);
    watch.shows("idle: w1 waiting, w2 waiting");
    let drain = cluster
        .kubectl()
        .args(["drain", "w1", "--force", "--timeout=2s"])
        .output();
    assert!(
        String::from_utf8(drain.unwrap().stderr)
            .unwrap()
            .contains("disruption budget")
    );
    let cause = watch.stalls_on("pdb_unsatisfiable");
    assert_eq!(cause["object"]["name"], "db");
    assert!(text(&cause["evidence"]).contains("/db-0 on w1"), "{cause}");

    let mut late = Running::watch(&cluster, &["--once"]);
    assert_eq!(late.stalls_on("pdb_unsatisfiable"), cause);
    assert_eq!(late.pictures().len(), 1);
    assert_eq!(late.last()["nodes"], watch.last()["nodes"]);

    let mut accepted = Running::watch(&cluster, &["--once", "--ignore=pdb_unsatisfiable"]);
    accepted.shows("moving: w1 draining 1, w2 waiting");
    assert_eq!(accepted.status(), 0);

    // A drain would have taken this one, so the node is only cordoned.
    let free = ns.apply(pod("web-0", "w1", "web"));
    let mut undrained = Running::watch(&cluster, &["--once"]);
    let finding = &undrained.shows("moving: w1 draining 2, w2 waiting")["findings"][0];
    assert_eq!(finding["object"]["name"], "db");
    remove(&cluster, &free);

    // A budget that is only spent holds up the drain in the same way, and heals.
    ns.apply(counted_budget("db", "db", [1, 2, 1]));
    let mut spent = Running::watch(&cluster, &["--once"]);
    let finding = &spent.shows("moving: w1 draining 1, w2 waiting")["findings"][0];
    assert_eq!(
        [&finding["code"], &finding["severity"]],
        ["pdb_exhausted", "warning"]
    );
    Running::watch(&cluster, &["--stall=1s"]).stalls_on("pdb_exhausted");

    cluster.apply(at("w1", &cluster.version).with(cordoned(0)));
    Running::watch(&cluster, &["--stall=1s"]).stalls_on("pdb_exhausted");

    cluster.apply(at("w1", OLD).with(cordoned(3 * 24 * 60)));
    let mut long_ago = Running::watch(&cluster, &["--once", "--stall=1s"]);
    assert_eq!(
        long_ago.shows("idle: w1 waiting, w2 waiting")["findings"],
        json!([])
    );
}

#[test]
fn standing_still_is_a_stall_with_its_cause_if_one_shows() {
    let cluster = cluster();
    let new = format!("v{}", cluster.version);
    cluster.apply(at("w1", OLD).with(cordoned(0)));
    let stalled = Running::watch(&cluster, &["--stall=1s"]).stalls_on("upgrade_stalled");
    assert_eq!(stalled["object"]["name"], "w1");
    cluster.apply(at("w1", &new).with(cordoned(0)));
    Running::watch(&cluster, &["--stall=1s"]).stalls_on("node_left_cordoned");
    cluster.apply(at("w1", &new));
    let mut waiting = Running::watch(&cluster, &["--timeout=1s"]);
    assert_eq!(waiting.status(), 1);
    assert!(waiting.text().contains("within the timeout"));
    assert_eq!(Running::watch(&cluster, &["--nodes=w1"]).status(), 0);

    cluster.apply(at("w2", OLD).with(json!({"status": readiness(false)})));
    let cause = Running::watch(&cluster, &["--stall=1s"]).stalls_on("not_upgraded");
    assert_eq!(cause["message"], "Node w2 is not Ready.");

    cluster.apply(at("cp", OLD).with(control_plane()));
    control_plane_at(&cluster, &new);
    let pull = json!({"name": "main", "image": "nowhere", "state": {"waiting": {"reason": "ImagePullBackOff"}}});
    let status = readiness(false).with(json!({"phase": "Pending", "containerStatuses": [pull]}));
    cluster.apply(static_pod("kube-scheduler", &new).with(json!({"status": status})));
    let cause = Running::watch(&cluster, &["--stall=1s"]).stalls_on("control_plane_degraded");
    assert_eq!(cause["object"]["name"], "kube-scheduler-cp");
    assert!(
        text(&cause["evidence"]).contains("ImagePullBackOff"),
        "{cause}"
    );
}

#[test]
fn more_drains_than_one_connection_has_streams_are_watched_and_not_listed() {
    let cluster = cluster();
    let ns = cluster.namespace("batch");
    for name in (0..120).map(|number| format!("n{number}")) {
        cluster.apply(at(&name, OLD).with(cordoned(0)));
        ns.apply(pod(&name, &name, "web"));
    }
    let watch = Running::watch(&cluster, &[]);
    let draining = || gist(&watch.last()).matches("draining 1").count();
    eventually("every drain", || draining() == 120);
    // A hundred that each read all Pods from etcd would take a large cluster's server down.
    let of_nodes = cluster.logged("spec.nodeName%3Dn");
    let mut asked = of_nodes
        .iter()
        .filter(|it| it["verb"] == "list")
        .map(|it| text(&it["requestURI"]))
        .peekable();
    assert!(
        asked.peek().is_some()
            && asked.all(|it| it.contains("resourceVersion=0") && !it.contains("limit"))
    );
    let lists = || cluster.logged(r#""verb":"list""#).len();
    let before = lists();
    remove(&cluster, &ns.confine(pod("n99", "", "")));
    eventually("the last node's watch", || draining() == 119);
    cluster.await_requests("/readyz", 2);
    assert_eq!(lists(), before);
}

#[test]
fn a_webhook_that_has_gone_stops_every_eviction() {
    let cluster = cluster();
    let ns = cluster.namespace("gated");
    ns.apply(pod("web-0", "w1", "web"));
    let service = json!({"service": {"namespace": ns.name, "name": "gone"}});
    let hook = ns.apply(webhook_configuration(&ns.name, &["pods/eviction"], service));
    eventually("kubectl to meet the webhook", || {
        let drain = ["drain", "w1", "--force", "--dry-run=server", "--timeout=2s"];
        let said = cluster.kubectl().args(drain).output().unwrap().stderr;
        String::from_utf8(said)
            .unwrap()
            .contains("failed calling webhook")
    });
    cluster.apply(at("w1", OLD).with(cordoned(0)));
    let cause = Running::watch(&cluster, &[]).stalls_on("webhook_service_missing");
    cluster.delete(&hook);
    assert_eq!(cause["object"]["name"], ns.name);
}

#[test]
fn a_terminal_gets_a_table_that_is_drawn_over() {
    let cluster = cluster();
    let ns = cluster.namespace("drawn");
    ns.apply(pod("db-0", "w2", "db"));
    cluster.apply(at("w1", "v1.20.0\x1b[2J"));
    cluster.apply(at("w2", OLD).with(cordoned(0)));
    let mut command = python();
    command.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        "/usr/bin/env",
        "NO_COLOR=1",
        PRODUCT,
    ]);
    command
        .args(["watch", "--stall=8s", "--to", &cluster.version])
        .env("KUBECONFIG", &cluster.kubeconfig);
    let shown = String::from_utf8(command.stdin(Stdio::null()).output().unwrap().stdout).unwrap();
    let last = shown.rsplit("\x1b[J").next().unwrap();
    assert!(
        last.starts_with("Stalled on the way to") && !last.contains('\x1b'),
        "{shown}"
    );
    let mut rows = last
        .lines()
        .skip_while(|it| !it.starts_with("NODE"))
        .skip(1);
    let first = rows.next().unwrap();
    assert!(
        first.starts_with("w2 ") && first.contains("draining") && first.ends_with("1 Pod left")
    );
}

#[test]
fn what_cannot_be_followed_is_said_and_never_passes() {
    let cluster = cluster();
    let nobody = cluster.kubeconfig_for("nobody");
    let cause = Running::start(&nobody, &["watch", "-ojson"]).stalls_on("rbac_denied");
    assert!(text(&cause["remedy"]).contains("list and watch"), "{cause}");

    let closed = format!("https://127.0.0.1:{}", closed_port());
    let kubeconfig = cluster.kubeconfig_with(json!({}));
    let path = cluster.folder.join("closed.conf");
    std::fs::write(
        &path,
        kubeconfig
            .with_at("/clusters/0/cluster", json!({"server": closed}))
            .to_string(),
    )
    .unwrap();
    Running::start(&path, &["watch", "-ojson", "--once", "--stall=1s"])
        .stalls_on("api_unreachable");

    for (arguments, complaint) in [
        (["watch", "--stall=soon"], "Bad value for \"stall\""),
        (["watch", "--kubeconfig=/no/such/file"], "No kubeconfig"),
        (["watch", "--nodes=typo"], "no node named typo"),
        (["serve", "--interval=0"], "more than zero"),
        (["serve", "--listen=9791"], "an IP address and a port"),
    ] {
        let mut command = Running::start(&cluster.kubeconfig, &arguments);
        assert_eq!(command.status(), 2);
        assert!(command.text().contains(complaint), "{}", command.text());
    }
}
