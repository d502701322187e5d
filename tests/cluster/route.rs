//! The steps to a target that is several minors ahead.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    process::Command,
};

use crate::{
    host::node::{EXTRA, FLAGS},
    support::*,
};

const SKIPS: &str = "upgrade_skips_minor";
const GATE: &str = "feature_gate_refused";

fn start(minor: u32, more: &[&str]) -> Cluster {
    let version = format!("--version=1.{minor}");
    let install = python()
        .args(["-m", "testbed", "install", &version])
        .output();
    assert!(install.unwrap().status.success());
    Cluster::start_with(&[&[version.as_str()], more].concat())
}

fn node_at(name: &str, kubelet: &str, runtime: &str) -> Value {
    let info = json!({"kubeletVersion": kubelet, "containerRuntimeVersion": runtime});
    node(name).with(json!({"status": {"nodeInfo": info}}))
}

/// As the kubeadm of the cluster's version leaves it, with these gates, plugins and node's files.
fn furnish(cluster: &Cluster, gates: &str, plugins: &str, files: &[(&str, &str)]) {
    let table = format!(
        "{}/src/releases/1.{}.json",
        env!("CARGO_MANIFEST_DIR"),
        cluster.minor()
    );
    let table: Value = serde_json::from_slice(&fs::read(table).unwrap()).unwrap();
    let own = |image: &str| text(&table["kubeadm"]["images"][image]);
    let version = format!("v{}", cluster.version);
    cluster.apply(node_at("first", &version, "containerd://2.1.4").with(control_plane()));
    let gates = json!([{"name": "feature-gates", "value": gates}]);
    let stored = stored_configuration(cluster, json!({"scheduler": {"extraArgs": gates}}));
    let etcd = within("kube-system", pod("etcd-first", "first", "etcd"))
        .with(labelled(
            json!({"component": "etcd", "tier": "control-plane"}),
        ))
        .with_at(
            "/spec/containers/0",
            json!({"image": format!("etcd:{}", own("etcd"))}),
        );
    let dns = coredns("coredns", &format!(":v{}", own("coredns")));
    for object in stored.into_iter().chain([etcd, dns, corefile(plugins)]) {
        cluster.apply(object);
    }
    for (path, content) in [("/etc/kubernetes/manifests/.keep", "")]
        .iter()
        .chain(files)
    {
        let path = cluster.folder.join("root").join(&path[1..]);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

fn towards(cluster: &Cluster, target: &str) -> Value {
    json!({
        "checks": "versions,config,addons,hazards,host", "host_root": cluster.folder.join("root"),
        "target_version": target, "retries": 0,
    })
}

/// Each step's target and codes.
fn steps(outcome: &Outcome) -> Vec<String> {
    let step = |step: &Value| {
        let mut codes = Vec::from_iter(items(&step["findings"]).iter().map(|it| text(&it["code"])));
        codes.sort_unstable();
        [&[text(&step["to"])], &codes[..]].concat().join(" ")
    };
    items(&outcome["route"]).iter().map(step).collect()
}

#[test]
#[ignore = "it starts three minors, so it runs with THOROUGH=1"]
fn each_step_has_what_a_real_cluster_first_gets_for_it() {
    const BETA: &str = "admissionregistration.k8s.io/v1beta1";
    let cluster_at = |minor, more: &[&str]| {
        let serving = format!("--flag=--runtime-config={BETA}=true");
        let cluster = start(minor, &[&[serving.as_str()], more].concat());
        let gates = "KMSv2=true,AppArmor=true,ElasticIndexedJob=true";
        let flags =
            "KUBELET_EXTRA_ARGS=--register-schedulable=true --feature-gates=PodHostIPs=true";
        furnish(&cluster, gates, "k8s_gateway a", &[(EXTRA, flags)]);
        cluster.apply(node_at("old", "v1.30.3", "cri-o://1.30.1"));
        cluster.apply(workload("StatefulSet", "db"));
        cluster.apply(running("certs", "jetstack/cert-manager-controller:v1.17.1"));
        cluster.apply(running(
            "strimzi-cluster-operator",
            "quay.io/strimzi/operator:0.45.0",
        ));
        let on_addresses = policy("addresses", &["ipaddresses"], "true");
        for object in bound(on_addresses.with(param_kind("example.com/v1", "Range"))) {
            cluster.apply(object);
        }
        for path in [
            "flowcontrol.apiserver.k8s.io/v1beta3/flowschemas",
            &format!("{BETA}/validatingadmissionpolicies"),
        ] {
            cluster.request("GET", &format!("/apis/{path}"), None);
        }
        cluster
    };
    let said = |findings: &Value| {
        let keys = ["code", "severity", "risk", "object", "message", "remedy"];
        BTreeSet::from_iter(
            items(findings)
                .iter()
                .map(|it| keys.map(|key| it[key].to_string())),
        )
    };
    // A fault that lasts is told again in the same words, but for the versions.
    let fault = |it: &[String; 6]| {
        [&it[0], &it[3], &it[4]].map(|it| it.replace(|it: char| it.is_numeric() || it == '.', ""))
    };
    let (mut route, mut known) = (None, BTreeSet::new());
    for (index, target) in ["1.32", "1.33", "1.34.1"].into_iter().enumerate() {
        let cluster = cluster_at(31 + index as u32, &[]);
        let route = route.get_or_insert_with(|| cluster.check(towards(&cluster, "1.34.1")));
        let alone = cluster.check(towards(&cluster, target));
        assert_eq!(alone["route"], Value::Null);
        let mut first = said(&alone["findings"]);
        // A fault of a release is that release's own.
        first.retain(|it| known.insert(fault(it)) || it[0].contains("target_known_bad"));
        assert_eq!(said(&route["route"][index]["findings"]), first, "{target}");
    }
    let route = route.unwrap();
    assert_eq!(route["verdict"], "blocked");
    assert_eq!(
        steps(&route),
        [
            "1.32 addon_unsupported api_removed feature_gate_refused feature_gate_refused",
            "1.33 addon_breaks coredns_refused feature_gate_refused \
             restart_window_blocks_startup runtime_version_risk",
            "1.34.1 addon_unsupported api_removed etcd_version_risk feature_gate_refused \
             flag_removed kubelet_version_skew target_known_bad",
        ]
    );

    let half_way = cluster_at(31, &["--another-version=1.32"]);
    let servers = json!({"api_servers": half_way.servers});
    let mixed = half_way.check(towards(&half_way, "1.34.1").with(servers));
    assert_eq!(items(&mixed["servers"]).len(), 2);
    assert_eq!(steps(&mixed), steps(&route));
}

#[test]
fn a_route_tells_each_fault_once_and_reads_nothing_twice() {
    let cluster = start(34, &[]);
    let files = [
        (
            FLAGS,
            "KUBELET_KUBEADM_ARGS=\"--pod-infra-container-image=pause --v=2\"",
        ),
        (
            EXTRA,
            "KUBELET_EXTRA_ARGS=--feature-gates=MemoryManager=true",
        ),
        ("/sys/fs/cgroup/memory/tasks", ""),
        (
            "/var/lib/kubelet/config.yaml",
            "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration}",
        ),
    ];
    furnish(&cluster, "PodIndexLabel=true", "", &files);
    cluster.apply(node_at("old", "v1.32.3", "containerd://2.1.4"));
    let gone = service_reference("default", "gone");
    cluster.apply(webhook_configuration(
        "gone",
        &["podtemplates/status"],
        gone,
    ));
    let check = |target, more: Value| cluster.check(towards(&cluster, target).with(more));

    let counted = |target, more| {
        let before = cluster.logged("").len();
        let outcome = check(target, more);
        let mut counts = BTreeMap::<String, usize>::new();
        for event in &cluster.logged("")[before..] {
            *counts.entry(text(&event["requestURI"]).into()).or_default() += 1;
        }
        (outcome, counts)
    };
    let (one_step, usual) = counted("1.35", json!({}));
    assert_eq!(one_step["route"], Value::Null);
    let (outcome, counts) = counted("1.37", json!({}));
    assert!(counts.contains_key("/metrics"), "{counts:?}");
    for (request, count) in &counts {
        // `host` asks with a client of its own, beside the snapshot.
        let most = 1 + usize::from(request.ends_with("/kubelet-config") || request == "/readyz");
        assert!(
            *count <= most && usual.contains_key(request),
            "{request}: {counts:?}"
        );
    }

    // kubeadm 1.35 takes the pause flag out, so no later kubelet meets it.
    let expected = [
        "1.35 cgroup_v1_refused feature_gate_refused",
        "1.36 feature_gate_refused kubelet_version_skew",
        "1.37 etcd_version_risk",
    ];
    assert_eq!(steps(&outcome), expected, "{outcome}");
    assert_eq!(outcome["verdict"], "blocked");
    assert_eq!(outcome["route"][1]["lowest_safe_patch"], "1.36.1");
    assert_eq!(outcome["route"][2]["lowest_safe_patch"], Value::Null);
    outcome.lacks("flag_removed").status("host", "failed");
    outcome.finding("blocker", SKIPS).has("step", Value::Null);
    outcome
        .finding("warning", "webhook_no_endpoints")
        .has("step", Value::Null);
    outcome
        .finding("blocker", "kubelet_version_skew")
        .has("step", "1.36");

    for format in ["text", "markdown", "junit"] {
        let printed = Command::new(PRODUCT)
            .args([
                "check",
                "--to=1.37",
                "--retries=0",
                "--host-root=root",
                "--output",
                format,
            ])
            .arg("--checks=versions,config,hazards,host")
            .current_dir(&cluster.folder)
            .env("KUBECONFIG", &cluster.kubeconfig)
            .output();
        let printed = String::from_utf8(printed.unwrap().stdout).unwrap();
        let in_order = [
            "fails closed",
            "runs cgroup v1",
            "minors behind",
            "will take etcd",
        ];
        let places = in_order.map(|it| Vec::from_iter(printed.match_indices(it).map(|it| it.0)));
        assert!(
            places.iter().all(|it| it.len() == 1) && places.is_sorted(),
            "{printed}"
        );
    }

    let waive = json!([{"code": GATE, "object": "File/*", "reason": "on its way"}]);
    let accepted = check(
        "1.37",
        json!({"waive": waive, "ignore": "kubelet_version_skew"}),
    );
    assert_eq!(steps(&accepted)[1], "1.36 kubelet_version_skew");
    assert_eq!(accepted["route"][1]["findings"][0]["severity"], "warning");
    assert_eq!(items(&accepted.lacks("waiver_unused")["waived"]).len(), 1);

    // Who insists on the jump is judged by the jump.
    let jump = check("1.37", json!({"ignore": SKIPS}));
    assert_eq!(steps(&jump), expected);
    jump.finding("blocker", "flag_removed")
        .has("step", Value::Null);
    jump.finding("blocker", GATE).mentions("1.37");
    // A step's remedy would leave the jump blocked.
    jump.finding("blocker", "kubelet_version_skew")
        .has("step", Value::Null)
        .mentions("1.34 or later");
    assert!(
        jump["summary"].to_string().contains("to 1.34 or later"),
        "{jump}"
    );

    // kubeadm 1.37 cannot read v1beta3, but the first step stores it as v1beta4.
    let [old, _] = stored_configuration(&cluster, json!({"apiVersion": "kubeadm.k8s.io/v1beta3"}));
    cluster.apply(old);
    check("1.37", json!({})).lacks("kubeadm_config_refused");
    check("1.37", json!({"ignore": SKIPS})).finding("blocker", "kubeadm_config_refused");

    let far = steps(&check("1.999", json!({})));
    assert!(far.len() < 10, "{far:?}");
    assert_eq!(far.last().unwrap(), "1.999 target_unknown");
}

#[test]
#[ignore = "it installs a third minor, so it runs with THOROUGH=1"]
fn k3s_goes_by_what_each_steps_release_bundles() {
    let cluster = start(32, &[]);
    let words = json!(["server", "--kubelet-arg", "cloud-config=/etc/cloud.conf"]).to_string();
    let server = node_at("first", "v1.32.3+k3s1", "containerd://2.0.4-k3s2")
        .with(control_plane())
        .with(labelled(json!({"node-role.kubernetes.io/etcd": "true"})))
        .with(json!({"metadata": {"annotations": {"k3s.io/node-args": words}}}));
    cluster.apply(server);
    let to = json!({"checks": "versions,config", "target_version": "v1.35.6+k3s1", "retries": 0});
    let outcome = cluster.check(to);
    // The last release of 1.33 has etcd 3.6 already, and no kubelet is left behind.
    let expected = [
        "1.33 etcd_version_risk",
        "1.34 flag_removed",
        "v1.35.6+k3s1",
    ];
    assert_eq!(steps(&outcome), expected, "{outcome}");
}
