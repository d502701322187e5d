//! The `rollout` check's reads and dry runs. Its rules have table tests, and tests/rolling rolls
//! real clusters.

use std::sync::{LazyLock, Mutex};

use crate::support::*;

const WORKERS: [&str; 3] = ["w1", "w2", "w3"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.apply(node("z-first").with(control_plane()));
    for name in WORKERS {
        cluster.apply(node(name));
    }
    cluster
});

/// A namespace whose Pods are the cluster's only ones.
fn alone(test: impl FnOnce(&Namespace)) {
    static TURNS: Mutex<()> = Mutex::new(());
    let cluster = Turn::take(&CLUSTER, &TURNS);
    for pod in items(&cluster.get("/api/v1/pods")["items"]) {
        cluster.delete(&pod.clone().with("{apiVersion: v1, kind: Pod}"));
    }
    test(&CLUSTER.namespace("rollout"));
}

fn roll(args: Value) -> Outcome {
    CLUSTER.check(json!({"checks": "rollout", "retries": 0}).with(args))
}

fn with_w1_cordoned_first_and_last() -> [Outcome; 2] {
    let cordon = |on: bool| CLUSTER.patch(&node("w1"), json!({"spec": {"unschedulable": on}}));
    cordon(true);
    let outcomes = ["w1,w2,w3", "w2,w3,w1"]
        .map(|nodes| roll(json!({"checks": "drain,rollout", "nodes": nodes})));
    cordon(false);
    outcomes
}

/// One Pod on each worker, under a budget that spares one.
fn spread_out(ns: &Namespace, set: Value) -> Value {
    let set = ns.apply(set);
    for (number, node) in WORKERS.iter().enumerate() {
        ns.apply(pod(&format!("web-{number}"), node, "web").with(owned_by(&set)));
    }
    ns.apply(counted_budget("web", "web", [2, 3, 3]))
}

#[test]
fn the_batches_follow_serial_and_the_order_of_nodes() {
    alone(|_| {
        for (args, batches) in [
            (json!({}), json!([["z-first"], ["w1"], ["w2"], ["w3"]])),
            (
                json!({"serial": "67%"}),
                json!([["z-first"], ["w1", "w2"], ["w3"]]),
            ),
            (
                json!({"serial": [1, "100%"], "nodes": "w3,z-first,w1,w2,w3"}),
                json!([["z-first"], ["w3"], ["w1", "w2"]]),
            ),
            (
                json!({"serial": 2, "undrained": "w1,z-first"}),
                json!([["w2"], ["w3"]]),
            ),
        ] {
            let outcome = roll(args);
            assert_eq!(outcome.clean()["rollout"]["batches"], batches);
            assert_eq!(outcome["rollout"]["largest_safe_serial"], 3);
            assert!(
                outcome["summary"]
                    .to_string()
                    .contains("The drains will likely take")
            );
        }
        roll(json!({"nodes": "w1,w9"})).blocked_by("node_missing");
        let none = roll(json!({"nodes": "w9", "ignore": "node_missing"}));
        assert!(none.status("rollout", "incomplete")["rollout"].is_null());
        roll(json!({"serial": "many"})).failed_saying("a percentage such as 20%");
    });
}

#[test]
fn a_replacement_is_sent_once_as_its_controller_and_counts_as_admitted() {
    alone(|ns| {
        let claims = json!([{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}]);
        let set = workload("StatefulSet", "web")
            .with(json!({"spec": {"replicas": 3, "serviceName": "web", "volumeClaimTemplates": claims}}))
            .with_at("/spec/template/spec/containers/0", "volumeMounts: [{name: data, mountPath: /data}]");
        spread_out(ns, set);
        let warning = json!({"pod-security.kubernetes.io/warn": "restricted"});
        ns.patch(&object("v1", "Namespace", &ns.name), labelled(warning));
        assert_eq!(roll(json!({})).clean()["warnings"], json!([]));

        let nowhere =
            json!([{"op": "add", "path": "/spec/nodeSelector", "value": {"pool": "gone"}}]);
        let hook = Webhook::start(move |_| Reply::Mutate(nowhere.clone()));
        ns.enforce(&[hook.mutating(&ns.name, &["pods"])]);
        roll(json!({}))
            .blocked_by("rollout_deadlock")
            .culprit("web")
            .outlook("permanent")
            .mentions("4 nodes outside its node selector");
        let sent: Vec<_> = hook
            .requests()
            .into_iter()
            .filter(|it| it["name"] == "web-3")
            .collect();
        assert_eq!(sent.len(), 1);
        assert_eq!(
            sent[0]["userInfo"]["username"],
            "system:serviceaccount:kube-system:statefulset-controller"
        );
    });
}

#[test]
fn any_refusal_of_a_replacement_blocks_only_behind_a_budget() {
    for (template, words) in [
        ("priorityClassName: gone", "PriorityClass"),
        ("serviceAccountName: gone", "ServiceAccount"),
    ] {
        alone(|ns| {
            let budget = spread_out(
                ns,
                workload("ReplicaSet", "web").with_at("/spec/template/spec", template),
            );
            roll(json!({}))
                .blocked_by("replacement_refused")
                .mentions("Batch 3 of 4 (w2)")
                .mentions(words);
            ns.delete(&budget);
            roll(json!({}))
                .at_risk_of("replacement_refused")
                .culprit("web");
        });
    }
}

#[test]
fn a_budget_that_holds_already_is_told_once_and_an_operators_only_warns() {
    alone(|ns| {
        ns.apply(pod("db", "w1", "db").with(owned_by(&ns.apply(workload("ReplicaSet", "db")))));
        let budget = ns.apply(counted_budget("db", "db", [1, 1, 1]));
        roll(json!({})).blocked_by("rollout_deadlock").culprit("db");
        let both = roll(json!({"checks": "drain,rollout"}));
        both.blocked_by("pdb_unsatisfiable");
        assert_eq!(both["rollout"]["largest_safe_serial"], 0);
        ns.delete(&budget);
        ns.apply(counted_budget("rook-ceph-osd", "db", [1, 1, 1]));
        roll(json!({}))
            .at_risk_of("rollout_at_risk")
            .mentions("Rook");
    });
}

#[test]
fn an_autoscaler_outside_the_cluster_is_known_by_its_status() {
    alone(|ns| {
        let large = json!({"resources": {"requests": {"cpu": 64}}});
        spread_out(
            ns,
            workload("ReplicaSet", "web").with_at("/spec/template/spec/containers/0", large),
        );
        roll(json!({}))
            .blocked_by("rollout_deadlock")
            .mentions("without room for its cpu");
        let status = CLUSTER.apply(within(
            "kube-system",
            object("v1", "ConfigMap", "cluster-autoscaler-status"),
        ));
        let outcome = roll(json!({}));
        CLUSTER.delete(&status);
        outcome.at_risk_of("rollout_at_risk").mentions("autoscaler");
    });
}

#[test]
fn the_scores_count_unless_the_scheduler_has_a_file_of_its_own() {
    alone(|ns| {
        let asking = |app, cpu: u8| {
            let resources = json!({"resources": {"requests": {"cpu": cpu}}});
            workload("ReplicaSet", app).with_at("/spec/template/spec/containers/0", resources)
        };
        // It would rather not take the only room that web can go to.
        let rather = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [w3]}]}}]}}";
        let mover = ns.apply(asking("mover", 5).with_at("/spec/template/spec", rather));
        ns.apply(pod("mover", "w1", "mover").with(owned_by(&mover)));
        let on_w3 = "nodeSelector: {kubernetes.io/hostname: w3}";
        let web = ns.apply(asking("web", 4).with_at("/spec/template/spec", on_w3));
        for name in ["web-0", "web-1"] {
            ns.apply(pod(name, "w2", "web").with(owned_by(&web)));
        }
        ns.apply(counted_budget("web", "web", [1, 2, 2]));
        for (flag, verdict) in [("kubeconfig", "ready"), ("config", "unsure")] {
            let command = json!({"command": ["kube-scheduler", format!("--{flag}=/etc/file")]});
            let scheduler = pod(flag, "z-first", "scheduler")
                .with(labelled(json!({"component": "kube-scheduler"})))
                .with_at("/spec/containers/0", command);
            CLUSTER.apply(within("kube-system", scheduler));
            let outcome = roll(json!({"nodes": "w1,w2", "serial": 1}));
            assert_eq!(outcome["verdict"], verdict, "{outcome}");
        }
    });
}

#[test]
fn a_plans_drain_is_played_unless_it_deletes() {
    alone(|ns| {
        for object in pinned_pair(ns, "w2") {
            ns.apply(object);
        }
        CLUSTER.apply(namespaced_crd("upgrade.cattle.io", "v1", "Plan"));
        CLUSTER.bind(
            &format!("system:serviceaccount:{}:default", ns.name),
            "cluster-admin",
        );
        let with = |drain: Value| {
            let selector =
                json!({"matchExpressions": [{"key": CONTROL_PLANE, "operator": "DoesNotExist"}]});
            let spec = json!({"nodeSelector": selector, "concurrency": 2, "version": "1", "upgrade": {"image": "upgrade:1"}, "drain": drain});
            ns.apply(
                object("upgrade.cattle.io/v1", "Plan", "agents")
                    .with(json!({"spec": spec, "status": {"latestHash": "a"}})),
            );
            roll(json!({"checks": "plans"}))
        };
        with(json!({"force": true}))
            .blocked_by("rollout_deadlock")
            .has("check", "plans")
            .mentions("agents");
        with(json!({"disableEviction": true})).clean();
    });
}

#[test]
fn a_budget_that_waits_for_an_uncordon_blocks_only_if_a_drain_comes_first() {
    alone(|ns| {
        let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [
            {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"},
        ]}}});
        let set = ns.apply(workload("ReplicaSet", "web").with_at("/spec/template/spec", &apart));
        let own = |name, node| {
            pod(name, node, "web")
                .with(owned_by(&set))
                .with_at("/spec", &apart)
        };
        let refused =
            "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False'}]}";
        ns.apply(own("web-0", "").with(refused));
        ns.apply(own("web-1", "w2"));
        ns.apply(own("web-2", "w3"));
        ns.apply(counted_budget("web", "web", [2, 3, 2]));
        let [first, last] = with_w1_cordoned_first_and_last();
        first.ready().finding("warning", "pdb_exhausted");
        assert_eq!(first["rollout"]["largest_safe_serial"], 1);
        last.blocked_by("pdb_exhausted").mentions("uncordoning w1");
        assert_eq!(last["rollout"]["largest_safe_serial"], 0);
    });
}

#[test]
fn an_operator_gives_way_for_only_so_many_nodes_at_once() {
    let instance = |role| json!({"cnpg.io/cluster": "db", "cnpg.io/instanceRole": role});
    for (budget, counts, pods) in [
        (
            "rook-ceph-osd",
            [1, 2, 2],
            [("rook-ceph-osd", json!({})), ("rook-ceph-osd", json!({}))],
        ),
        (
            "db-primary",
            [1, 1, 1],
            [("held", instance("primary")), ("free", instance("replica"))],
        ),
    ] {
        alone(|ns| {
            let set = ns.apply(workload("ReplicaSet", "held"));
            ns.apply(counted_budget(budget, pods[0].0, counts));
            for ((app, labels), node) in pods.into_iter().zip(WORKERS) {
                ns.apply(
                    pod(node, node, app)
                        .with(labelled(labels))
                        .with(owned_by(&set)),
                );
            }
            let in_pairs =
                |nodes| roll(json!({"checks": "drain,rollout", "serial": 2, "nodes": nodes}));
            let together = in_pairs("w1,w2,w3");
            together
                .unsure()
                .finding("warning", "rollout_at_risk")
                .mentions("it has w1, w2 cordoned at once")
                .mentions("Lower serial to 1");
            let parted = in_pairs("w1,w3,w2");
            assert_eq!(parted.codes("blocker"), [""; 0], "{parted}");
            assert_eq!(parted["rollout"]["largest_safe_serial"], 2);
            assert!(!parted["findings"].to_string().contains("may hang"));
        });
    }
}

#[test]
fn a_statefulsets_changed_template_is_doubted_until_it_is_tried() {
    alone(|ns| {
        let set = workload("StatefulSet", "web")
            .with("{spec: {replicas: 3}, status: {replicas: 3, updateRevision: new}}");
        spread_out(ns, set);
        for (revision, doubts) in [("new", 0), ("old", 1)] {
            let first = within(&ns.name, object("v1", "Pod", "web-0"));
            ns.patch(
                &first,
                labelled(json!({"controller-revision-hash": revision})),
            );
            roll(json!({})).clean();
            let untried = roll(json!({"read_only": true}));
            assert_eq!(untried.findings("rollout_at_risk").len(), doubts);
        }
    });
}

#[test]
fn the_ordinal_of_the_dry_run_is_in_no_pods_selector() {
    alone(|ns| {
        const INDEX: &str = "apps.kubernetes.io/pod-index";
        let term = json!({"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "kubernetes.io/os", "matchLabelKeys": [INDEX]});
        let beside_its_cache = json!({"affinity": {"podAffinity": {REQUIRED: [term]}}});
        for (app, spec) in [("cache", json!({})), ("web", beside_its_cache)] {
            let set = workload("StatefulSet", app).with("spec: {replicas: 2}");
            let set = ns.apply(set.with_at("/spec/template/spec", &spec));
            for ordinal in ["0", "1"] {
                let pod = pod(&format!("{app}-{ordinal}"), "w1", app).with(owned_by(&set));
                ns.apply(
                    pod.with(labelled(json!({INDEX: ordinal})))
                        .with_at("/spec", &spec),
                );
            }
        }
        ns.apply(counted_budget("web", "web", [1, 2, 2]));
        roll(json!({})).clean();
    });
}

#[test]
fn rooks_budgets_in_mid_drain_are_one_limit() {
    alone(|ns| {
        for node in WORKERS {
            let set = ns.apply(workload("ReplicaSet", node));
            let osd = pod(node, node, "rook-ceph-osd")
                .with(owned_by(&set))
                .with(labelled(json!({"host": node})));
            if node == "w1" {
                let waiting = "{spec: {nodeName: '', nodeSelector: {kubernetes.io/hostname: w1}}, status: {phase: Pending, conditions: []}}";
                ns.apply(osd.with(waiting));
                continue;
            }
            ns.apply(osd);
            let budget = counted_budget(
                &format!("rook-ceph-osd-host-{node}"),
                "rook-ceph-osd",
                [1, 1, 1],
            );
            ns.apply(budget.with_at("/spec/selector/matchLabels", json!({"host": node})));
        }
        let [first, last] = with_w1_cordoned_first_and_last();
        assert_eq!(
            first.unsure().lacks("rollout_at_risk")["rollout"]["largest_safe_serial"],
            1
        );
        assert_eq!(last.unsure().findings("rollout_at_risk").len(), 1);
        last.finding("warning", "rollout_at_risk")
            .mentions("Upgrade w1 first");
    });
}

#[test]
fn no_batch_may_hold_every_pod_of_a_webhook_or_of_coredns() {
    let in_pairs = |nodes| roll(json!({"serial": 2, "nodes": nodes}));
    let pair = |namespace: &str, app: &str| {
        let set = CLUSTER.apply(within(namespace, workload("ReplicaSet", app)));
        ["w1", "w2"].map(|node| {
            let own = pod(&format!("{app}-{node}"), node, app).with(owned_by(&set));
            CLUSTER.apply(within(
                namespace,
                own.with(labelled(json!({"k8s-app": app}))),
            ))
        })
    };
    let is_cured_by_serial_or_budget = |namespace: &str, app: &str, verdict: &str| {
        assert_eq!(in_pairs("w1,w2,w3")["rollout"]["largest_safe_serial"], 1);
        // The first Pod can only move to w2.
        let gathered = in_pairs("w1,w3,w2");
        assert_eq!(gathered["verdict"], verdict, "{gathered}");
        assert_eq!(gathered["rollout"]["largest_safe_serial"], 1);
        assert!(gathered.to_string().contains("Draining w2 may remove"));
        roll(json!({"serial": 1})).clean();
        let budget = CLUSTER.apply(within(namespace, counted_budget(app, app, [1, 2, 2])));
        in_pairs("w1,w2,w3").clean();
        CLUSTER.delete(&budget);
    };
    alone(|ns| {
        let hook = Webhook::behind_service(ns, "hook", |_| Reply::Allow);
        ns.apply(endpoint_slice("hook", &pair(&ns.name, "hook")));
        let configuration = hook.validating(&ns.name, &["pods"]);
        ns.enforce(std::slice::from_ref(&configuration));
        in_pairs("w1,w2,w3")
            .blocked_by("drain_removes_webhook")
            .mentions("Draining w1, w2 removes")
            .mentions("different batches");
        is_cured_by_serial_or_budget(&ns.name, "hook", "unsure");
        ns.enforce(&[configuration.with_at("/webhooks/0", "failurePolicy: Ignore")]);
        in_pairs("w1,w2,w3").clean();
    });
    alone(|_| {
        pair("kube-system", "kube-dns");
        in_pairs("w1,w2,w3")
            .warned_of("rollout_at_risk")
            .mentions("CoreDNS");
        is_cured_by_serial_or_budget("kube-system", "kube-dns", "ready");
    });
}

#[test]
fn the_first_cure_for_a_refused_replacement_is_to_mend_its_workload() {
    alone(|ns| {
        let deployment = ns.apply(workload("Deployment", "shop"));
        let set = |image: &str| {
            (workload("ReplicaSet", "web").with(owned_by(&deployment)))
                .with_at("/spec/template/spec/containers/0", json!({"image": image}))
        };
        spread_out(ns, set("web:latest"));
        let hook =
            Webhook::start(
                |review| match review["object"].to_string().contains(":latest") {
                    true => Reply::Deny(400, "the tag latest is not allowed".into()),
                    false => Reply::Allow,
                },
            );
        ns.enforce(&[hook.validating(&ns.name, &["pods"])]);
        let outcome = roll(json!({}));
        outcome.blocked_by("replacement_refused");
        let remedy = text(&outcome["findings"][0]["remedy"]);
        assert!(remedy.starts_with("Change Deployment"), "{remedy}");
        assert!(remedy.ends_with("edit deployment shop"), "{remedy}");
        ns.apply(set("web:1"));
        roll(json!({})).clean();
    });
}

#[test]
fn no_batch_may_hold_every_replica_of_a_longhorn_volume() {
    alone(|ns| {
        CLUSTER.apply(namespaced_crd("longhorn.io", "v1beta2", "Replica"));
        let manager = labelled(json!({"longhorn.io/component": "instance-manager"}));
        for node in ["w1", "w2"] {
            let spec = json!({"spec": {"nodeID": node, "volumeName": "data", "healthyAt": "then"}});
            ns.apply(object("longhorn.io/v1beta2", "Replica", node).with(spec));
            ns.apply(pod(node, node, "manager").with(&manager));
        }
        for (nodes, risks, safe) in [("w1,w2,w3", 1, 1), ("w1,w3,w2", 0, 2)] {
            let outcome = roll(json!({"serial": 2, "nodes": nodes}));
            assert_eq!(outcome.findings("rollout_at_risk").len(), risks);
            assert_eq!(outcome["rollout"]["largest_safe_serial"], safe);
        }
    });
}

#[test]
fn the_cost_comes_with_what_was_asked_and_changes_no_verdict() {
    alone(|ns| {
        let set = ns.apply(workload("ReplicaSet", "lone"));
        let scratch = "spec: {volumes: [{name: scratch, emptyDir: {}}]}";
        ns.apply(pod("lone", "w2", "lone").with(owned_by(&set)).with(scratch));
        let outcome = roll(json!({"serial": 2}));
        let cost = &outcome.clean()["cost"][0];
        assert_eq!(cost["down"][0]["workload"]["name"], "lone");
        assert_eq!(cost["down"][0]["batch"], 2);
        assert_eq!(cost["empty_dirs"][0]["volumes"], json!(["scratch"]));
        let asked = &outcome["was_asked"];
        assert_eq!(asked["options"]["serial"], "2");
        let versions = asked["node_versions"].as_object().unwrap();
        assert_eq!(versions.values().flat_map(items).count(), 4);
        assert_eq!(
            roll(json!({"undrained": "w2"}))["cost"][0]["down"],
            json!([])
        );

        ns.apply(counted_budget("lone", "lone", [1, 1, 1]));
        let batch = &roll(json!({"serial": 2, "checks": "drain,rollout"}))["cost"][0]["batches"][1];
        assert_eq!(batch["will_hang"], json!(["w2"]));
        assert!(roll(json!({"checks": "drain"}))["cost"].is_null());
    });
}
