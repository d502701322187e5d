//! Operators that refuse evictions on purpose, with the names and labels that their sources use.

use crate::{drain::Site, support::*};

fn hook_named(hook: &Webhook, site: &Site, name: &str) -> Value {
    hook.validating(&site.name, &["pods/eviction"])
        .with_at("/webhooks/0", json!({"name": name}))
}

#[test]
fn a_budget_that_an_operator_releases_only_warns() {
    for (operator, budget, labels, look_alike) in [
        (
            "Longhorn",
            "instance-manager-1f",
            json!({"longhorn.io/component": "instance-manager"}),
            json!({"longhorn.io/component": "ui"}),
        ),
        ("Rook", "rook-ceph-osd-host-a", json!({}), json!({})),
        (
            "KubeVirt",
            "kubevirt-disruption-budget-x",
            json!({}),
            json!({}),
        ),
    ] {
        let site = Site::new();
        site.pod("held", "held", labelled(labels));
        site.budget(budget, "held", [1, 1, 1]);
        site.drain(json!({}))
            .at_risk_of("pdb_operator_held")
            .culprit(budget)
            .mentions(operator);

        site.pod("other", "other", labelled(look_alike));
        site.budget(&format!("my-{budget}"), "other", [1, 1, 1]);
        site.drain(json!({}))
            .blocked_by("pdb_unsatisfiable")
            .culprit(&format!("my-{budget}"));
    }
}

#[test]
fn a_postgres_primary_needs_a_replica_in_its_own_cluster() {
    let site = Site::new();
    let instance =
        |cluster, role| labelled(json!({"cnpg.io/cluster": cluster, "cnpg.io/instanceRole": role}));
    site.pod("db-1", "primary", instance("db", "primary"));
    site.apply(pod("other-2", "elsewhere", "replica").with(instance("other", "replica")));
    site.budget("db-primary", "primary", [1, 1, 1]);
    site.drain(json!({}))
        .blocked_by("pdb_unsatisfiable")
        .outlook("permanent")
        .mentions("no replica");

    let starting = labelled(json!({"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"}));
    site.apply(pod("db-2", "elsewhere", "replica").with(starting));
    site.drain(json!({})).at_risk_of("pdb_operator_held");
    site.apply(pod("db-2", "elsewhere", "replica").with(instance("db", "replica")));
    site.drain(json!({}))
        .at_risk_of("pdb_operator_held")
        .mentions("CloudNativePG");
}

#[test]
fn kubevirt_gives_way_unless_the_machine_cannot_migrate() {
    let site = Site::new();
    let hook = Webhook::start(|review| match text(&review["name"]) {
        "pinned" => Reply::Deny(
            429,
            "VMI pinned is configured with an eviction strategy but is not live-migratable".into(),
        ),
        name => Reply::Deny(
            429,
            format!("Eviction triggered evacuation of VMI \"vms/{name}\""),
        ),
    });
    site.enforce(&[hook_named(
        &hook,
        &site,
        "virt-launcher-eviction-interceptor.kubevirt.io",
    )]);
    site.pod("mobile", "vm", json!({}));
    site.drain(json!({}))
        .at_risk_of("eviction_denied")
        .mentions("KubeVirt");
    site.pod("pinned", "vm", json!({}));
    site.drain(json!({}))
        .blocked_by("eviction_denied")
        .mentions("not live-migratable");
}

#[test]
fn kafka_is_released_only_by_the_drain_cleaner() {
    let site = Site::new();
    site.pod(
        "broker",
        "kafka",
        labelled(json!({"strimzi.io/kind": "Kafka"})),
    );
    site.budget("kafka", "kafka", [3, 3, 3]);
    site.drain(json!({})).blocked_by("pdb_unsatisfiable");

    let (legacy, current) = (
        Reply::Allow,
        Reply::Deny(
            500,
            "The pod will be rolled by the Strimzi Cluster Operator".into(),
        ),
    );
    for (reply, code) in [(legacy, "pdb_operator_held"), (current, "eviction_denied")] {
        let hook = Webhook::start(move |_| reply.clone());
        site.enforce(&[hook_named(&hook, &site, "strimzi-drain-cleaner.strimzi.io")]);
        site.drain(json!({})).at_risk_of(code).mentions("Strimzi");
    }
}

#[test]
fn zalandos_master_needs_a_replica_in_its_own_cluster() {
    let site = Site::new();
    let spilo = |cluster, role| {
        labelled(json!({"application": "spilo", "cluster-name": cluster, "spilo-role": role}))
    };
    site.pod("db-0", "master", spilo("db", "master"));
    site.budget("postgres-db-pdb", "master", [1, 1, 1]);
    site.apply(pod("other-1", "elsewhere", "replica").with(spilo("other", "replica")));
    site.drain(json!({})).blocked_by("pdb_unsatisfiable");
    site.apply(pod("db-1", "elsewhere", "replica").with(spilo("db", "replica")));
    site.drain(json!({})).at_risk_of("pdb_operator_held");
}

#[test]
fn longhorns_and_the_autoscalers_own_objects_decide() {
    let site = Site::new();
    let (longhorn, azure) = ("longhorn.io", "eviction-autoscaler.azure.com");
    let create = |group: &str, version: &str, kind: &str, name: &str, with: Value| {
        site.apply(namespaced_crd(group, version, kind));
        site.apply(object(&format!("{group}/{version}"), kind, name).with(with))
    };
    site.pod(
        "manager",
        "manager",
        labelled(json!({"longhorn.io/component": "instance-manager"})),
    );
    site.budget("manager", "manager", [1, 1, 1]);
    let last = json!({"spec": {"nodeID": site.name, "volumeName": "data", "healthyAt": "2026-01-01T00:00:00Z"}});
    create(longhorn, "v1beta2", "Replica", "data-r", last);
    site.drain(json!({}))
        .blocked_by("pdb_unsatisfiable")
        .mentions("last healthy replica of data");
    create(
        longhorn,
        "v1beta2",
        "Volume",
        "data",
        json!({"spec": {"dataLocality": "strict-local"}}),
    );
    site.drain(json!({}))
        .blocked_by("pdb_unsatisfiable")
        .mentions("strict-local volume data");
    create(
        longhorn,
        "v1beta2",
        "Setting",
        "node-drain-policy",
        json!({"value": "always-allow"}),
    );
    site.drain(json!({})).at_risk_of("pdb_operator_held");

    site.pod("web", "web", json!({}));
    site.budget("web", "web", [1, 1, 1]);
    site.drain(json!({})).blocked_by("pdb_unsatisfiable");
    create(azure, "v1", "EvictionAutoScaler", "web", json!({}));
    assert_eq!(
        site.drain(json!({}))
            .unsure()
            .findings("pdb_operator_held")
            .len(),
        2
    );
}

/// On a cluster of its own, since an operator is looked for in every namespace.
#[test]
fn an_operator_that_is_down_or_has_long_had_its_cue_does_not_give_way() {
    let cluster = Cluster::start();
    let ns = cluster.namespace("operators");
    let drain = || ns.check(json!({"checks": "drain", "nodes": "here", "retries": 0}));
    let cordon = |since: &str| {
        let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": since});
        cluster.patch(
            &node("here"),
            json!({"spec": {"unschedulable": true, "taints": [taint]}}),
        );
    };
    let stopped = |labels: Value| {
        let set = workload("Deployment", "operator").with("spec: {replicas: 0}");
        ns.apply(set.with_at("/spec/template", labelled(labels)))
    };
    cluster.apply(node("here"));
    let role = |role| labelled(json!({"cnpg.io/cluster": "db", "cnpg.io/instanceRole": role}));
    ns.apply(pod("db-1", "here", "primary").with(role("primary")));
    ns.apply(pod("db-2", "there", "replica").with(role("replica")));
    let budget = ns.apply(counted_budget("db", "primary", [1, 1, 1]));
    drain()
        .at_risk_of("pdb_operator_held")
        .mentions("not found");
    let cnpg = json!({"app.kubernetes.io/name": "cloudnative-pg"});
    stopped(cnpg.clone());
    drain()
        .blocked_by("pdb_unsatisfiable")
        .outlook("permanent")
        .mentions("scaled to zero");
    ns.apply(pod("operator", "there", "operator").with(labelled(cnpg)));
    assert_eq!(
        drain().ready().findings("pdb_operator_held")[0]["routine"],
        true
    );
    ns.delete(&budget);

    let manager = labelled(json!({"longhorn.io/component": "instance-manager"}));
    ns.apply(pod("longhorn", "there", "longhorn-manager"));
    ns.apply(pod("manager", "here", "manager").with(manager));
    let budget = ns.apply(counted_budget("manager", "manager", [1, 1, 1]));
    cordon(&jiff::Timestamp::now().to_string());
    drain().warned_of("pdb_operator_held");
    cordon("2020-01-01T00:00:00Z");
    drain()
        .blocked_by("pdb_unsatisfiable")
        .mentions("since here was cordoned");
    let claim = "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}";
    ns.apply(pod("user", "here", "user").with(claim));
    drain().warned_of("pdb_operator_held");
    ns.delete(&budget);

    let hook = Webhook::start(|_| Reply::Deny(429, "Eviction triggered evacuation of VMI".into()));
    let name = json!({"name": "virt-launcher-eviction-interceptor.kubevirt.io"});
    ns.enforce(&[hook
        .validating("virt", &["pods/eviction"])
        .with_at("/webhooks/0", name)]);
    let controller = json!({"kubevirt.io": "virt-controller"});
    stopped(controller.clone());
    drain()
        .blocked_by("eviction_denied")
        .mentions("scaled to zero");
    ns.apply(pod("virt", "there", "virt").with(labelled(controller)));
    drain().warned_of("eviction_denied");
}
