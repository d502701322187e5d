//! The `writes` check. It sends to kube-system, so these tests take turns on a cluster of their
//! own.

use std::sync::{LazyLock, Mutex};

use crate::{support::*, wire::Front};

const NODE: &str = "first";

fn system(object: Value) -> Value {
    within("kube-system", object)
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.apply(node("a-worker"));
    cluster.apply(node(NODE).with(control_plane()));
    cluster.apply(
        system(object("v1", "ConfigMap", "kubeadm-config"))
            .with(json!({"data": {"kept": "as it is"}})),
    );
    cluster.apply(
        system(object("v1", "Secret", "kubeadm-certs"))
            .with(json!({"stringData": {"key": "private"}})),
    );
    cluster.apply(system(object(
        "coordination.k8s.io/v1",
        "Lease",
        "kube-controller-manager",
    )));
    cluster
});

/// The cluster, for as long as no other test has it.
fn cluster() -> Turn {
    static TURNS: Mutex<()> = Mutex::new(());
    Turn::take(&CLUSTER, &TURNS)
}

#[track_caller]
fn writes_under(cluster: &Cluster, objects: &[Value]) -> Outcome {
    cluster.enforce(objects);
    let outcome = cluster.check(json!({"checks": "writes", "retries": 0}));
    cluster.lift(objects);
    outcome
}

#[test]
fn sends_each_kind_with_existing_objects_unchanged_and_no_secrets_data() {
    let cluster = cluster();
    let hook = Webhook::start(|_| Reply::Allow);
    let outcome = writes_under(&cluster, &[hook.validating("all", &["*"])]);
    assert_eq!(outcome.clean()["skipped_checks"], json!([]));

    let reviews: Vec<_> = hook
        .requests()
        .into_iter()
        .filter(|review| review["dryRun"] == true)
        .collect();
    let sent = |operation: &str, kind: &str| {
        reviews
            .iter()
            .find(|review| review["operation"] == operation && review["kind"]["kind"] == kind)
    };
    for kind in [
        "ConfigMap",
        "Secret",
        "ClusterRole",
        "ClusterRoleBinding",
        "Role",
        "RoleBinding",
        "Lease",
        "DaemonSet",
        "Deployment",
    ] {
        assert!(sent("CREATE", kind).is_some(), "{kind}");
    }
    assert_eq!(sent("UPDATE", "Node").unwrap()["name"], NODE);
    assert_eq!(
        sent("UPDATE", "ConfigMap").unwrap()["object"]["data"],
        json!({"kept": "as it is"})
    );
    assert_eq!(
        sent("CREATE", "Pod").unwrap()["userInfo"]["username"],
        format!("system:node:{NODE}")
    );
    let on_secrets = cluster.requests("\"resource\":\"secrets\"");
    assert!(!on_secrets.is_empty() && on_secrets.iter().all(|event| event["verb"] == "create"));
}

#[test]
fn an_outage_on_any_write_blocks_and_is_reported_once() {
    let cluster = cluster();
    for (resources, affected) in [
        (&["nodes"][..], "Node updates"),
        (&["secrets"], "Secret kubeadm-certs"),
        (&["pods"], "mirror Pod"),
        (
            &["daemonsets", "deployments"],
            "DaemonSet kube-proxy, Deployment coredns",
        ),
    ] {
        let outcome = writes_under(
            &cluster,
            &[webhook_configuration("dead", resources, dead_url())],
        );
        outcome
            .blocked_by("webhook_unreachable")
            .has("check", "writes")
            .culprit("dead")
            .mentions(affected);
        assert_eq!(items(&outcome["findings"]).len(), 1, "{outcome}");
    }
}

#[test]
fn a_denial_blocks_only_for_an_object_that_the_upgrade_really_sends() {
    let cluster = cluster();
    let denying = |resource, expression| {
        writes_under(&cluster, &bound(policy("strict", &[resource], expression)))
    };
    denying("nodes", "false")
        .blocked_by("policy_denied")
        .outlook("permanent");
    denying("configmaps", "false")
        .blocked_by("policy_denied")
        .mentions("kubeadm-config");
    denying("deployments", "false")
        .at_risk_of("policy_denied")
        .mentions("stand-in");
    denying("leases", "request.name != 'kube-controller-manager'")
        .at_risk_of("policy_denied")
        .mentions("another user");
    // The real kubeadm-config has data, so what is said of its empty stand-in does not count.
    denying(
        "configmaps",
        "request.name != 'kubeadm-config' || has(object.data)",
    )
    .clean();
}

#[test]
fn a_mutation_that_spoils_the_mirror_pod_is_named() {
    let cluster = cluster();
    let volumes = json!([{"name": "injected", "secret": {"secretName": "injected"}}]);
    let hook = Webhook::start(move |_| {
        Reply::Mutate(json!([{"op": "add", "path": "/spec/volumes", "value": volumes}]))
    });
    let injector = [hook.mutating("injector", &["pods"])];
    writes_under(&cluster, &injector)
        .at_risk_of("object_invalid")
        .culprit("injector");

    let marks = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}});
    let mirror = cluster.apply(
        system(pod(
            &format!("kube-apiserver-{NODE}"),
            NODE,
            "kube-apiserver",
        ))
        .with(marks),
    );
    writes_under(&cluster, &[]).clean();
    let outcome = writes_under(&cluster, &injector);
    cluster.delete(&mirror);
    outcome
        .blocked_by("object_invalid")
        .culprit("injector")
        .mentions("secret");
}

#[test]
fn the_stale_window_on_node_updates_is_waited_out() {
    let cluster = Cluster::start();
    let node = cluster.apply(node(NODE));
    cluster.open_window(&["nodes"]);
    cluster
        .check(json!({"checks": "writes"}))
        .waited_out("policy_param_kind_stale");
    cluster.patch(&node, json!({"spec": {"unschedulable": true}}));
}

#[test]
fn an_add_on_that_kubeadm_does_not_manage_is_not_created() {
    let cluster = cluster();
    let stored = cluster.apply(system(workload("Deployment", "coredns")));
    let no_creates = bound(policy(
        "no",
        &["deployments"],
        "request.operation != 'CREATE'",
    ));
    let disabling = |text: Value| {
        let data = json!({"data": {"ClusterConfiguration": text}});
        cluster.patch(&system(object("v1", "ConfigMap", "kubeadm-config")), data);
    };
    disabling(json!("dns: {disabled: true}"));
    let disabled = writes_under(&cluster, &no_creates);
    disabling(Value::Null);
    let managed = writes_under(&cluster, &no_creates);
    cluster.delete(&stored);
    disabled.clean();
    managed.blocked_by("policy_denied");
}

#[test]
fn a_caller_that_may_write_only_some_objects_is_told_so_and_not_blocked() {
    let cluster = cluster();
    let check = || {
        cluster.check(
            json!({"checks": "writes", "retries": 0, "kubeconfig": cluster.kubeconfig_for("gate")}),
        )
    };
    check().blocked_by("rbac_denied");
    cluster.grant(
        "gate",
        json!([{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]),
    );
    check().status("writes", "incomplete").unsure();
}

#[test]
fn a_node_that_is_deleted_in_mid_round_gives_way_to_the_next() {
    let doomed = node("a-doomed").with(control_plane());
    let cluster = cluster();
    cluster.apply(&doomed);
    let front = Front::start(move |mut call| {
        if call.request.path().contains("a-doomed") {
            CLUSTER.request("DELETE", &CLUSTER.path(&doomed), None);
        }
        call.relay_to(&CLUSTER)
    });
    front.module(json!({"checks": "writes"})).run().clean();
    assert!(
        front
            .requests()
            .iter()
            .any(|it| it.path().ends_with(&format!("/nodes/{NODE}")))
    );
}

#[test]
fn the_create_is_judged_as_kubeadm_sends_it() {
    let cluster = cluster();
    let by_hand = json!({"metadata": {"labels": {"team": "a"}}});
    let stored = cluster.apply(system(workload("Deployment", "coredns")).with(by_hand));
    let wants_a_label = "request.operation != 'CREATE' || 'team' in object.metadata.labels";
    let unlabelled = writes_under(
        &cluster,
        &bound(policy("teams", &["deployments"], wants_a_label)),
    );

    let container = stored["spec"]["template"]["spec"]["containers"][0].clone();
    let hook = Webhook::start(move |review| match text(&review["operation"]) {
        "CREATE" => Reply::Mutate(
            json!([{"op": "add", "path": "/spec/template/spec/containers/-", "value": container}]),
        ),
        _ => Reply::Allow,
    });
    let injected_twice = writes_under(&cluster, &[hook.mutating("injector", &["deployments"])]);
    cluster.delete(&stored);
    unlabelled.blocked_by("policy_denied");
    injected_twice
        .at_risk_of("object_invalid")
        .mentions("once already");
}

#[test]
fn only_a_mutation_stands_in_the_way_of_the_services_create() {
    let cluster = cluster();
    let spec = json!({"spec": {"clusterIP": "127.96.0.10", "ports": [{"port": 53}]}});
    let service = system(object("v1", "Service", "kube-dns")).with(spec);
    cluster.apply(&service);
    for (kind, stops_it) in [("Mutating", true), ("Validating", false)] {
        let dead = [webhook_configuration("dead", &["services"], dead_url())
            .with(json!({"kind": format!("{kind}WebhookConfiguration")}))
            .with_at("/webhooks/0/rules/0", json!({"operations": ["CREATE"]}))];
        cluster.enforce(&dead);
        let outcome = cluster.check(json!({"checks": "writes", "retries": 0}));
        let real = cluster.request("POST", &cluster.collection(&service), Some(&service));
        let blind = Front::start(|mut call| match &call.request.target {
            target if target.contains("webhookconfigurations") => call.forbid(),
            _ => {
                let (head, body) = call.request.answer_of(&CLUSTER);
                call.answer(&head, &body)
            }
        });
        let unsure = blind
            .module(json!({"checks": "writes", "retries": 0}))
            .run();
        cluster.lift(&dead);
        unsure
            .at_risk_of("webhook_unreachable")
            .mentions("a mutating one");
        assert_eq!(real.status == 500, stops_it, "{kind}");
        assert_eq!(outcome["ready"], !stops_it, "{outcome}");
    }
    cluster.delete(&service);
}
