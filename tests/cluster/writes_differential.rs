//! The `writes` check beside the real kubeadm's own writes.

use std::{collections::BTreeSet, process::Output};

use crate::support::*;

const SOCKET: &str = "unix:///run/containerd/containerd.sock";

/// The phases of `init` that write what an upgrade does.
const PHASES: [&[&str]; 3] = [
    &["upload-config", "all"],
    &["bootstrap-token"],
    &["addon", "all"],
];

fn configure(stage: &Stage) {
    let cluster = &stage.cluster;
    let of_kind = |kind| json!({"apiVersion": Stage::config_api(cluster), "kind": kind});
    // kubeadm otherwise tries a refused write for a minute.
    let hurried =
        json!({"timeouts": (cluster.minor() > 30).then(|| json!({"kubernetesAPICall": "5s"}))});
    let init = of_kind("InitConfiguration").with(&hurried).with(json!({
        "localAPIEndpoint": {"advertiseAddress": Stage::ADDRESS},
        "nodeRegistration": {"name": Stage::NODE, "criSocket": SOCKET},
    }));
    let of_cluster = of_kind("ClusterConfiguration").with(json!({
        "kubernetesVersion": format!("v{}", cluster.version),
        "controlPlaneEndpoint": cluster.url().trim_start_matches("https://"),
        "networking": {"serviceSubnet": "127.96.0.0/16"},
    }));
    stage.write("/init.yaml", format!("{init}\n---\n{of_cluster}"));
    let skipping = json!({"apply": {"skipPhases": ["preflight", "control-plane", "kubeconfig", "kubelet-config"]}});
    stage.write(
        "/upgrade.yaml",
        of_kind("UpgradeConfiguration").with(hurried).with(skipping),
    );
    let kubelet =
        json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"});
    stage.write(
        "/var/lib/kubelet/instance-config.yaml",
        kubelet.with(json!({"containerRuntimeEndpoint": SOCKET})),
    );
}

fn init(stage: &Stage) -> Result<(), Output> {
    let phase = |phase: &[&str]| {
        run(
            stage,
            &[&["init", "phase"], phase, &["--config=/init.yaml"]].concat(),
        )
    };
    PHASES.into_iter().try_for_each(phase)
}

/// All of `upgrade apply` after the control plane. Before 1.32 it has no phases to skip.
fn upgrade(stage: &Stage) -> Result<(), Output> {
    match stage.cluster.minor() {
        ..32 => init(stage),
        _ => run(
            stage,
            &[
                "upgrade",
                "apply",
                &format!("v{}", stage.cluster.version),
                "--config=/upgrade.yaml",
            ],
        ),
    }
}

fn run(stage: &Stage, arguments: &[&str]) -> Result<(), Output> {
    let output = stage.kubeadm(arguments).output().unwrap();
    if output.status.success() {
        Ok(())
    } else {
        Err(output)
    }
}

/// Such as `create configmaps kube-system/kubeadm-config`. To admission a patch is an update.
fn writes(events: &[Value], agent: &str) -> BTreeSet<String> {
    let own = events.iter().filter(|event| {
        event["userAgent"]
            .as_str()
            .is_some_and(|it| it.starts_with(agent))
    });
    let describe = |event: &Value| {
        let verb = match text(&event["verb"]) {
            "create" => "create",
            "update" | "patch" => "update",
            _ => return None,
        };
        let target = &event["objectRef"];
        let name = target["name"]
            .as_str()
            .or(event["requestObject"]["metadata"]["name"].as_str())?;
        let namespace = target["namespace"].as_str().unwrap_or_default();
        Some(format!(
            "{verb} {} {namespace}/{name}",
            text(&target["resource"])
        ))
    };
    own.filter_map(describe).collect()
}

fn check(stage: &Stage) -> Outcome {
    stage
        .cluster
        .check(json!({"checks": "writes", "retries": 0}))
}

#[test]
#[ignore = "long: it runs with THOROUGH=1"]
fn it_sends_all_that_kubeadm_does_and_is_refused_where_kubeadm_is() {
    Stage::run(&[], |stage| {
        configure(stage);
        init(stage).unwrap();
        same_writes(stage);
        same_verdicts(stage);
        same_room(stage);
    });
}

fn same_writes(stage: &Stage) {
    let before = stage.cluster.audit("").len();
    upgrade(stage).unwrap();
    check(stage).clean();
    stage.cluster.logged("");
    let events = stage.cluster.audit("").split_off(before);
    let (mut real, ours) = (writes(&events, "kubeadm"), writes(&events, "admission"));
    let only_of_init = [
        "kubeadm:cluster-admins",
        "kube-public/cluster-info",
        "/bootstrap-token-",
    ];
    real.retain(|write| !only_of_init.iter().any(|name| write.contains(name)));
    assert!(real.len() >= 48, "{real:#?}");
    assert!(real.is_subset(&ours), "{:?}", real.difference(&ours));
}

fn same_verdicts(stage: &Stage) {
    let cluster = &stage.cluster;
    let agree = |blocker: Option<(&str, &str)>| {
        let (outcome, upgraded) = (check(stage), upgrade(stage));
        assert_eq!(outcome["ready"], upgraded.is_ok(), "{upgraded:?} {outcome}");
        if let Some((code, words)) = blocker {
            outcome.blocked_by(code).mentions(words);
        }
    };
    let agree_under = |objects: &[Value], blocker| {
        cluster.enforce(objects);
        agree(blocker);
        cluster.lift(objects);
    };
    let no_creates = |resource| bound(policy("no", &[resource], "request.operation != 'CREATE'"));
    agree_under(&no_creates("services"), None);
    agree_under(
        &no_creates("daemonsets"),
        Some(("policy_denied", "DaemonSet kube-proxy")),
    );

    let outside = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}]});
    let dead = webhook_configuration("dead", &["rolebindings"], dead_url())
        .with_at("/webhooks/0", json!({"namespaceSelector": outside}));
    agree_under(
        &[dead],
        Some(("webhook_unreachable", "bootstrap-signer-clusterinfo")),
    );
}

/// No controller runs here, so what kubeadm is charged stays in the quota's status.
fn same_room(stage: &Stage) {
    let cluster = &stage.cluster;
    let quota = within("kube-system", object("v1", "ResourceQuota", "counts"));
    let probe = within("kube-system", object("v1", "ConfigMap", "a"));
    cluster.apply(&quota);
    let agree = |room: &Value| {
        cluster.delete(&quota);
        eventually("no quota", || cluster.dry_run(&probe).is_ok());
        let each =
            |count: &str| Value::from_iter(room.as_object().unwrap().keys().map(|it| (it, count)));
        cluster.apply(
            quota.clone().with(
                json!({"spec": {"hard": room}, "status": {"hard": room, "used": each("99")}}),
            ),
        );
        eventually("the full quota", || !cluster.dry_run(&probe).is_ok());
        cluster.patch_status(&quota, json!({"used": each("0")}));
        eventually("the quota's room", || cluster.dry_run(&probe).is_ok());
        let (outcome, upgraded) = (check(stage), upgrade(stage));
        assert_eq!(
            outcome["verdict"] != "blocked",
            upgraded.is_ok(),
            "{upgraded:?} {outcome}"
        );
        (outcome, cluster.reload(&quota)["status"]["used"].take())
    };
    let enough = json!({
        "configmaps": "4",
        "count/serviceaccounts": "2",
        "count/roles.rbac.authorization.k8s.io": "3",
        "count/rolebindings.rbac.authorization.k8s.io": "3",
        "count/deployments.apps": "1",
        "count/daemonsets.apps": "1",
    });
    // kubeadm writes a Corefile that it finds empty, and leaves one alone that is the user's.
    cluster.apply(corefile("").with("data: {Corefile: ''}"));
    let (outcome, used) = agree(&enough);
    outcome.clean();
    assert_eq!(used, enough);
    cluster.apply(corefile("log"));
    agree(&json!({"count/configmaps": "3"}))
        .0
        .at_risk_of("quota_denied");
    let (outcome, _) = agree(&json!({"configmaps": "2"}));
    outcome
        .blocked_by("quota_denied")
        .culprit("counts")
        .mentions("ConfigMap kubeadm-config");

    cluster.patch_status(&quota, json!({"used": {"configmaps": "2"}}));
    assert_eq!(check(stage).findings("quota_denied").len(), 1);
}
