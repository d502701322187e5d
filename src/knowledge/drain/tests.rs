//! The drain's rules, on objects alone.

use std::{rc::Rc, time::Duration};

use super::{
    Flags, budgets,
    classes::{self, Obstacles},
    longhorn::Storage,
    moving::Elsewhere,
    operators, pods,
    standstill::{self, Signs},
    webhooks::{self, Removal},
};
use crate::{
    findings::{Code::*, Finding},
    fixtures::*,
    model::{
        Backends, Budget, Budgets, Fact, Namespaces, Outlook::*, Phase, Pod, Webhook,
        WebhookConfiguration, scheduling::CORDON,
    },
};

const WEEKS: i64 = 60 * 24 * 21;

fn web(name: &str, with: Value) -> Rc<Pod> {
    typed(within("a", pod(name, "here", "web")).with(with))
}

fn elsewhere(with: Value) -> Rc<Pod> {
    web("other", json!({"spec": {"nodeName": "there"}}).with(with))
}

fn owned(api_version: &str, kind: &str) -> Value {
    owned_by(&object(api_version, kind, "set"))
}

fn facts(peers: Vec<Rc<Pod>>) -> budgets::Facts<'static> {
    budgets::Facts {
        peers: Fact::Found(peers),
        replicas: Fact::Absent,
        longhorn: Storage::default(),
        is_autoscaled: false,
        webhooks: &[],
        standstill: None,
        cordoned: vec![],
        now: now(),
    }
}

fn refusing(budget: Value, pod: Value, facts: &budgets::Facts) -> Finding {
    budgets::refusing(&typed(within("a", budget)), &web("held", pod), facts)
}

fn full(name: &str) -> Value {
    counted_budget(name, "web", [1, 1, 1])
}

fn hook(name: &str, resources: &[&str], with: Value) -> Webhook {
    let configuration = webhook_configuration("c", resources, json!({}))
        .with_at("/webhooks/0", json!({"name": name}).with(with));
    let mut all = typed::<WebhookConfiguration>(configuration).into_webhooks(Phase::Validating);
    all.next().unwrap()
}

#[test]
fn only_the_daemon_sets_of_apps_v1_are_left_alone() {
    let unforced = Flags {
        force: false,
        ..Flags::kubespray()
    };
    for (api_version, is_removed, is_in_doubt) in [
        ("apps/v1", false, false),
        ("apps.kruise.io/v1alpha1", true, true),
    ] {
        let pod = web("a", owned(api_version, "DaemonSet"));
        assert_eq!(Flags::kubespray().removes(&pod), is_removed);
        assert!(pods::refused(&pod, &Flags::kubespray()).is_none());
        assert_eq!(
            pods::refused(&pod, &unforced).map(|it| it.blocks()),
            is_in_doubt.then_some(false)
        );
    }
}

#[test]
fn a_budget_is_held_by_an_operator_only_where_that_can_give_way() {
    let spilo =
        |role| labelled(json!({"application": "spilo", "cluster-name": "db", "spilo-role": role}));
    let (master, replica) = (spilo("master"), || vec![elsewhere(spilo("replica"))]);
    let annotated = json!({"metadata": {"annotations": {"ownedBy": "EvictionAutoScaler"}}});
    let autoscaled = || budgets::Facts {
        is_autoscaled: true,
        ..facts(vec![])
    };
    let plain = || json!({});
    for (budget, pod, facts, expected) in [
        (
            full("postgres-db-pdb"),
            master.clone(),
            facts(replica()),
            PdbOperatorHeld,
        ),
        (
            full("postgres-db-pdb"),
            master.clone(),
            facts(vec![web("held", master.clone())]),
            PdbUnsatisfiable,
        ),
        (
            full("postgres-db-critical-op-pdb"),
            master.clone(),
            facts(replica()),
            PdbUnsatisfiable,
        ),
        (
            full("postgres-db-pdb"),
            spilo("replica"),
            facts(replica()),
            PdbUnsatisfiable,
        ),
        (
            counted_budget("own", "web", [2, 3, 2]),
            master,
            facts(replica()),
            PdbExhausted,
        ),
        (
            full("web"),
            owned("apps/v1", "ReplicaSet"),
            autoscaled(),
            PdbOperatorHeld,
        ),
        (
            full("web").with(annotated),
            plain(),
            facts(vec![]),
            PdbOperatorHeld,
        ),
        (
            full("web"),
            owned("apps/v1", "StatefulSet"),
            autoscaled(),
            PdbUnsatisfiable,
        ),
        (
            full("slurm-workers-pdb-slurm"),
            plain(),
            facts(vec![]),
            PdbOperatorHeld,
        ),
        (
            full("agones-gameserver-safe-to-evict-false"),
            plain(),
            facts(vec![]),
            PdbOperatorHeld,
        ),
        (
            full("my-slurm-workers-pdb-slurm"),
            plain(),
            facts(vec![]),
            PdbUnsatisfiable,
        ),
    ] {
        let finding = refusing(budget.clone(), pod.clone(), &facts);
        assert_eq!(
            (finding.code, finding.blocks()),
            (expected, expected != PdbOperatorHeld),
            "{budget} {pod}"
        );
    }
}

#[test]
fn a_webhook_gives_way_only_with_the_answer_that_says_so() {
    for (hook, status, gives_way) in [
        ("reschedule-hook-server.default.svc", 429, true),
        ("reschedule-hook-server.default.svc", 500, false),
        ("foundationdb-eviction.simplyblock.io", 429, true),
        ("other.example.com", 429, false),
    ] {
        assert_eq!(
            operators::denying(hook, Some(status), "").is_some(),
            gives_way,
            "{hook} {status}"
        );
    }
}

#[test]
fn longhorn_keeps_a_last_replica_and_a_strict_local_volume() {
    let replica = |node, healthy, failed| json!({"spec": {"nodeID": node, "volumeName": "v", "healthyAt": healthy, "failedAt": failed}});
    let (here, there) = (
        || replica("here", "then", ""),
        || replica("there", "then", ""),
    );
    for (policy, locality, replicas, expected) in [
        ("", "disabled", vec![here(), there()], None),
        ("", "disabled", vec![there()], None),
        ("", "disabled", vec![replica("here", "", "")], None),
        ("", "disabled", vec![here()], Some(Permanent)),
        ("", "disabled", vec![here(), here()], Some(Permanent)),
        (
            "",
            "disabled",
            vec![here(), replica("there", "then", "since")],
            Some(Permanent),
        ),
        (
            "",
            "disabled",
            vec![here(), replica("there", "", "")],
            Some(Unknown),
        ),
        (
            "block-for-eviction-if-contains-last-replica",
            "disabled",
            vec![here()],
            None,
        ),
        (
            "block-for-eviction",
            "strict-local",
            vec![here()],
            Some(Permanent),
        ),
        ("", "strict-local", vec![here()], Some(Permanent)),
        ("", "strict-local", vec![there()], None),
        ("always-allow", "strict-local", vec![here()], None),
        (
            "allow-if-replica-is-stopped",
            "disabled",
            vec![here()],
            None,
        ),
    ] {
        let longhorn = Storage {
            drain_policy: typed(json!({"value": policy})),
            volumes: typed(
                json!([{"metadata": {"name": "v"}, "spec": {"dataLocality": locality}}]),
            ),
            replicas: typed(json!(replicas)),
        };
        let manager = labelled(json!({"longhorn.io/component": "instance-manager"}));
        let finding = refusing(
            full("manager"),
            manager,
            &budgets::Facts {
                longhorn,
                ..facts(vec![])
            },
        );
        assert_eq!(
            finding.blocks().then_some(finding.outlook),
            expected,
            "{policy} {locality} {replicas:?}"
        );
    }
}

#[test]
fn pods_that_have_long_been_failing_do_not_heal_by_themselves() {
    let looping = |restarts| {
        unready_since(1)
            .with(json!({"containerStatuses": [{"ready": false, "restartCount": restarts}]}))
    };
    for (status, expected) in [
        (readiness(false), Transient),
        (unready_since(2), Transient),
        (looping(2), Transient),
        (unready_since(WEEKS), Unknown),
        (looping(4000), Unknown),
    ] {
        let peers = vec![
            elsewhere(json!({"status": unready_since(0)})),
            elsewhere(json!({"status": status})),
        ];
        let finding = refusing(
            counted_budget("web", "web", [2, 4, 2]),
            json!({}),
            &facts(peers),
        );
        assert_eq!(
            (finding.code, finding.outlook),
            (PdbExhausted, expected),
            "{status}"
        );
    }
}

#[test]
fn no_remedy_advises_what_the_budget_has() {
    let sick = || facts(vec![elsewhere(json!({"status": readiness(false)}))]);
    let used_up = || counted_budget("web", "web", [2, 3, 2]);
    let uncounted =
        json!({"status": {"conditions": [{"type": "DisruptionAllowed", "reason": "SyncFailed"}]}});
    let by_share = json!({"spec": {"minAvailable": "100%"}});
    for (lacking, having, advice) in [
        (
            used_up(),
            used_up().with(json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})),
            "AlwaysAllow",
        ),
        (full("web").with(&by_share), full("web"), "whole number"),
        (
            full("web").with(&uncounted).with(&by_share),
            full("web").with(&uncounted),
            "whole number",
        ),
    ] {
        let advises = |budget| {
            refusing(budget, json!({}), &sick())
                .remedy
                .advice
                .contains(advice)
        };
        assert_eq!(
            (advises(lacking), advises(having)),
            (true, false),
            "{advice}"
        );
    }
}

#[test]
fn a_webhooks_last_pod_is_waited_for_while_another_is_on_its_way() {
    let own = web("own", json!({}));
    let leaving = json!({"metadata": {"deletionTimestamp": now()}});
    for (others, replicas, expected) in [
        (vec![], 1, Permanent),
        (vec![elsewhere(leaving)], 1, Permanent),
        (
            vec![web("beside", json!({"status": readiness(false)}))],
            2,
            Permanent,
        ),
        (vec![], 2, Unknown),
        (
            vec![elsewhere(json!({"status": unready_since(1)}))],
            2,
            Transient,
        ),
        (
            vec![elsewhere(
                json!({"spec": {"nodeName": ""}, "status": {"phase": "Pending", "conditions": null}}),
            )],
            2,
            Transient,
        ),
        (
            vec![elsewhere(json!({"status": unready_since(WEEKS)}))],
            2,
            Unknown,
        ),
    ] {
        let removal = Removal {
            webhook: &hook("h", &["pods"], json!({})),
            backends: &Backends {
                name: typed(json!({"namespace": "a", "name": "web"})),
                service: Fact::Absent,
                slices: Fact::Absent,
            },
            lost: &[&own],
            pods: Fact::Found([vec![Rc::clone(&own)], others].concat()),
            replicas: Fact::Found(replicas),
            elsewhere: Elsewhere::default(),
        };
        let finding = webhooks::removed(&removal, &[], &[], &Namespaces::default(), now());
        assert_eq!(
            (finding.blocks(), finding.outlook),
            (true, expected),
            "{:?}",
            removal.pods
        );
    }
}

/// Real nodes finished the first upgrade, and hung in the one whose Pod is tied to its node.
#[test]
fn a_webhook_that_may_come_back_on_another_node_is_only_a_risk() {
    let of = |kind| owned_by(&workload(kind, "web").with("metadata: {uid: u}"));
    let tied = of("ReplicaSet").with("spec: {nodeSelector: {kubernetes.io/hostname: here}}");
    let on_a_disk = "spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}";
    let asking = |cpu| json!({"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}});
    for (pod, gated, other_node, blocks) in [
        (of("ReplicaSet"), "pods", json!({}), false),
        (tied, "pods", json!({}), true),
        (of("ReplicaSet"), "pods", control_plane(), true),
        (of("ReplicaSet").with(on_a_disk), "nodes", json!({}), true),
        (
            of("ReplicaSet").with(asking("1")),
            "nodes",
            json!({}),
            false,
        ),
        (of("ReplicaSet").with(asking("2")), "nodes", json!({}), true),
        (of("StatefulSet"), "pods", json!({}), true),
        (of("StatefulSet"), "nodes", json!({}), false),
    ] {
        let own = web("own", pod.clone());
        let removal = Removal {
            webhook: &hook("h", &[gated], json!({})),
            backends: &Backends {
                name: typed(json!({"namespace": "a", "name": "web"})),
                service: Fact::Absent,
                slices: Fact::Absent,
            },
            lost: &[&own],
            pods: Fact::Found(vec![Rc::clone(&own)]),
            replicas: Fact::Found(1),
            elsewhere: Elsewhere {
                nodes: vec![typed(node("there").with(other_node.clone()))],
                pods: vec![elsewhere(asking("7"))],
            },
        };
        let uncordon = (&crate::knowledge::writes::node::update(&Default::default())).into();
        let found = webhooks::removed(&removal, &[uncordon], &[], &Namespaces::default(), now());
        assert_eq!(
            (found.blocks(), found.risk),
            (blocks, !blocks),
            "{pod} {gated} {other_node}"
        );
    }
}

#[test]
fn a_pod_that_was_ready_again_after_a_reboot_was_not_slow_to_start() {
    let at = |minute| format!("2026-01-01T00:{minute:02}:00Z");
    let container = |(restarts, since)| {
        let state = json!({"running": {"startedAt": at(since)}});
        json!({"ready": true, "restartCount": restarts, "state": state})
    };
    for (containers, minutes) in [
        ([(0, 1), (0, 7)], Some(8)),
        ([(1, 7), (1, 7)], Some(1)),
        ([(1, 1), (2, 2)], Some(6)),
        // A sidecar's restart says nothing of the other container.
        ([(0, 1), (1, 7)], None),
    ] {
        let status = json!({
            "startTime": at(0),
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": at(8)}],
            "containerStatuses": containers.map(container),
        });
        let took = web("a", json!({"status": status})).start_up();
        assert_eq!(took, minutes.map(Duration::from_mins));
    }
}

/// The classes of six Pods, such as "a b|c", and after "-" those that are withheld.
fn classes(webhooks: Option<&[Webhook]>, policies: Option<Value>, budgets_known: bool) -> String {
    let pods = [
        web("a", json!({})),
        web("b", json!({"spec": {"nodeName": "there"}})),
        web("c", json!({"status": readiness(false)})),
        web("d", labelled(json!({"app": "free"}))),
        web(
            "e",
            labelled(json!({"app": "free"})).with(json!({"status": readiness(false)})),
        ),
        web("f", json!({"metadata": {"namespace": "z"}})),
    ];
    let budgets = Budgets::from_iter([Rc::new(typed::<Budget>(within("a", full("web"))))]);
    let obstacles = Obstacles {
        webhooks,
        policies: policies.map(|all| vec![typed(all)]),
        budgets: Some(&budgets).filter(|_| budgets_known),
        namespaces: &Namespaces(typed(json!({"a": {}, "z": {"guarded": "yes"}}))),
        vouched_for: &["vouched".into()],
        is_read_only: false,
        evictors: &Default::default(),
    };
    let sorted = classes::sort(&pods.each_ref().map(Rc::as_ref), &obstacles);
    let names = |pods: &Vec<&Pod>| {
        pods.iter()
            .map(|pod| &*pod.metadata.name)
            .collect::<String>()
    };
    let mut classes: Vec<_> = sorted.classes.iter().map(names).collect();
    classes.sort();
    format!("{}-{}", classes.join("|"), names(&sorted.withheld))
}

#[test]
fn pods_share_a_dry_run_only_if_nothing_can_tell_them_apart() {
    let (evictions, none) = (&["pods/eviction"], || Some(json!([])));
    let guarded = || json!({"namespaceSelector": {"matchLabels": {"guarded": "yes"}}});
    let couchbase = |effects| {
        hook(
            "reschedule-hook-server.default.svc",
            evictions,
            json!({"sideEffects": effects}),
        )
    };
    for (webhook, expected) in [
        (hook("unknown", &["pods"], json!({})), "ab|c|de|f-"),
        (hook("unknown", evictions, json!({})), "-abcdef"),
        (hook("unknown", evictions, guarded()), "ab|c|de-f"),
        (hook("vouched", evictions, json!({})), "a|b|c|d|e|f-"),
        (hook("vouched", evictions, guarded()), "ab|c|de|f-"),
        (
            hook("strimzi-drain-cleaner.strimzi.io", evictions, json!({})),
            "a|b|c|d|e|f-",
        ),
        (couchbase("NoneOnDryRun"), "a|b|c|d|e|f-"),
        (couchbase("None"), "-abcdef"),
    ] {
        assert_eq!(
            classes(Some(std::slice::from_ref(&webhook)), none(), true),
            expected,
            "{webhook:?}"
        );
    }
    let on = |resources| policy("p", resources, "true");
    let only_b = on(evictions).with_at(
        "/spec/matchConstraints/resourceRules/0",
        json!({"resourceNames": ["b"]}),
    );
    for (policies, budgets_known, expected) in [
        (Some(json!([on(&["pods"])])), true, "ab|c|de|f-"),
        (Some(json!([only_b])), true, "a|b|c|de|f-"),
        (Some(json!([on(evictions)])), true, "a|b|c|d|e|f-"),
        (None, true, "a|b|c|d|e|f-"),
        (none(), false, "a|b|c|d|e|f-"),
    ] {
        assert_eq!(
            classes(Some(&[]), policies.clone(), budgets_known),
            expected,
            "{policies:?}"
        );
    }
    assert_eq!(classes(None, none(), true), "-abcdef");
}

fn halted(list: &str, state: &str, reason: &str) -> Value {
    let container =
        json!({"name": "main", "state": {state: {"reason": reason, "message": "PASSWORD=x"}}});
    json!({"status": unready_since(0).with(json!({list: [container]}))})
}

#[test]
fn a_container_that_cannot_run_is_named_and_does_not_heal_by_itself() {
    let (main, init) = ("containerStatuses", "initContainerStatuses");
    for (list, state, reason, expected) in [
        (main, "waiting", "ImagePullBackOff", Unknown),
        (main, "waiting", "ErrImagePull", Unknown),
        (main, "waiting", "InvalidImageName", Unknown),
        (main, "waiting", "CreateContainerConfigError", Unknown),
        (main, "waiting", "CrashLoopBackOff", Unknown),
        (main, "terminated", "OOMKilled", Transient),
        (init, "terminated", "Error", Transient),
        (init, "waiting", "ImagePullBackOff", Unknown),
        (main, "waiting", "ContainerCreating", Transient),
        (main, "waiting", "PodInitializing", Transient),
        (init, "terminated", "Completed", Transient),
    ] {
        let peers = facts(vec![elsewhere(halted(list, state, reason))]);
        let finding = refusing(counted_budget("web", "web", [2, 3, 2]), json!({}), &peers);
        assert_eq!(finding.outlook, expected, "{reason}");
        let is_usual = ["ContainerCreating", "PodInitializing", "Completed"].contains(&reason);
        assert_eq!(finding.evidence.contains(reason), !is_usual);
        assert!(!finding.evidence.contains("PASSWORD"));
    }
}

#[test]
fn a_primary_needs_a_replica_that_works_or_may_come_to() {
    let role = |role| labelled(json!({"cnpg.io/instanceRole": role}));
    let looping = halted("containerStatuses", "waiting", "CrashLoopBackOff");
    let crashed = |restarts: u32| {
        halted("containerStatuses", "terminated", "Error").with_at(
            "/status/containerStatuses/0",
            json!({"restartCount": restarts}),
        )
    };
    let long_unready = json!({"status": unready_since(WEEKS)});
    for (replicas, blocks) in [
        (vec![looping.clone()], true),
        (vec![long_unready.clone()], true),
        (vec![crashed(0)], false),
        (vec![crashed(20)], true),
        (vec![looping, json!({})], false),
        (vec![json!({"status": unready_since(1)})], false),
        (vec![long_unready.with("spec: {nodeName: ''}")], false),
    ] {
        let peers = replicas
            .iter()
            .map(|it| elsewhere(role("replica").with(it)));
        let finding = refusing(full("db"), role("primary"), &facts(peers.collect()));
        assert_eq!(finding.blocks(), blocks, "{replicas:?}");
    }
}

#[test]
fn no_operator_gives_way_while_it_is_down_or_long_after_its_cue() {
    let (ready, unready) = (|| json!({}), |it| json!({"status": unready_since(it)}));
    for operator in operators::OPERATORS {
        let own = labelled(Value::from_iter([operator.labels[0]]));
        for (pods, replicas, cordoned_for, expected) in [
            (vec![ready()], None, None, None),
            (vec![unready(WEEKS), ready()], None, None, None),
            (vec![unready(1)], None, None, Some((true, Transient))),
            (vec![unready(WEEKS)], None, None, Some((true, Unknown))),
            (vec![], Some(0), None, Some((true, Permanent))),
            (vec![], Some(1), None, Some((true, Unknown))),
            (vec![], None, None, Some((false, Unknown))),
            (vec![ready()], None, Some(2), None),
            (vec![ready()], None, Some(90), Some((true, Unknown))),
        ] {
            let its = replicas.map(|it| {
                (workload("Deployment", "operator").with_at("/spec/template", &own))
                    .with(json!({"spec": {"replicas": it}}))
            });
            let other = workload("Deployment", "other").with("spec: {replicas: 0}");
            let cordon = |minutes| {
                let taint = json!({"key": CORDON, "effect": "NoSchedule", "timeAdded": minutes_ago(minutes)});
                typed(node("here").with(json!({"spec": {"taints": [taint]}})))
            };
            let signs = Signs {
                namespace: "a".into(),
                pods: pods.iter().cloned().map(elsewhere).collect(),
                deployments: typed(its.into_iter().chain([other]).collect()),
                cordoned: cordoned_for.map(cordon).into_iter().collect(),
                now: now(),
            };
            let found = standstill::judge(operator, "it", &signs);
            assert_eq!(
                found.map(|it| (it.blocks(), it.outlook)),
                expected,
                "{} {pods:?} {replicas:?} {cordoned_for:?}",
                operator.name
            );
        }
    }
}

#[test]
fn a_replica_on_a_cordoned_node_is_none_to_fall_back_on() {
    let role = |role| labelled(json!({"cnpg.io/instanceRole": role}));
    let manager = labelled(json!({"longhorn.io/component": "instance-manager"}));
    let replica = |node| json!({"spec": {"nodeID": node, "volumeName": "v", "healthyAt": "then"}});
    for (held, replicas) in [
        (role("primary"), json!([])),
        (manager, json!(["here", "there"].map(replica))),
    ] {
        for (cordoned, is_routine) in [("there", false), ("here", true), ("far", true)] {
            let facts = budgets::Facts {
                cordoned: vec![typed(node(cordoned))],
                longhorn: Storage {
                    replicas: typed(replicas.clone()),
                    ..Storage::default()
                },
                ..facts(vec![elsewhere(role("replica"))])
            };
            let finding = refusing(full("b"), held.clone(), &facts);
            assert_eq!((finding.blocks(), finding.routine), (false, is_routine));
        }
    }
}

#[test]
fn an_operator_for_other_namespaces_does_not_stand_in() {
    let operator = &operators::OPERATORS[2];
    let own = labelled(Value::from_iter([operator.labels[0]]));
    let its = |name| workload("Deployment", name).with_at("/spec/template", &own);
    for (watched, warns) in [
        ("value: b", true),
        (
            "valueFrom: {fieldRef: {fieldPath: metadata.namespace}}",
            true,
        ),
        ("value: 'b, a'", false),
        ("value: ''", false),
        ("valueFrom: {configMapKeyRef: {name: c, key: d}}", false),
    ] {
        let variable = json!({"name": "WATCH_NAMESPACE"}).with(watched);
        let second = within("b", its("second"))
            .with("status: {readyReplicas: 1}")
            .with_at(
                "/spec/template/spec/containers/0",
                json!({"env": [variable]}),
            );
        let signs = Signs {
            namespace: "a".into(),
            pods: vec![elsewhere(json!({}))],
            deployments: typed(json!([its("first").with("spec: {replicas: 0}"), second])),
            cordoned: vec![],
            now: now(),
        };
        let found = standstill::judge(operator, "it", &signs).map(|it| it.blocks() || it.routine);
        assert_eq!(found, warns.then_some(false), "{watched}");
    }
}

#[test]
fn an_operator_that_waits_for_others_work_is_a_risk() {
    for (budget, is_risk) in [
        ("rook-ceph-osd-host-a", false),
        ("slurm-workers-pdb-slurm", true),
        ("agones-gameserver-safe-to-evict-false", true),
    ] {
        let finding = refusing(full(budget), json!({}), &facts(vec![]));
        assert_eq!((finding.risk, finding.routine), (is_risk, !is_risk));
    }
}

#[test]
fn a_long_grace_period_is_no_risk_where_it_is_only_an_operators_bound() {
    let graceful = |labels, seconds: u32| {
        let spec = json!({"spec": {"terminationGracePeriodSeconds": seconds}});
        web("slow", labelled(labels).with(spec))
    };
    let postgres = |seconds| graceful(json!({"cnpg.io/podRole": "instance"}), seconds);
    let prometheus = graceful(json!({"app.kubernetes.io/name": "prometheus"}), 600);
    let other = |seconds| graceful(json!({}), seconds);
    for (pods, timeout, is_risk) in [
        (vec![other(360)], 360, None),
        (vec![other(1800)], 360, Some(true)),
        (vec![postgres(1800), prometheus], 360, Some(false)),
        (vec![postgres(1800)], 200, Some(true)),
        (vec![postgres(3600)], 360, Some(true)),
        (vec![postgres(1800), other(400)], 360, Some(true)),
    ] {
        let flags = Flags {
            timeout: Some(Duration::from_secs(timeout)),
            ..Flags::kubespray()
        };
        let found = pods::outlasting(&Vec::from_iter(pods.iter().map(Rc::as_ref)), &flags);
        assert_eq!(found.map(|it| it.risk), is_risk, "{pods:?} in {timeout}");
    }
}

#[test]
fn pods_that_share_a_node_are_a_risk_unless_their_replacements_come_in_time() {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": minutes_ago(6)});
    let started = json!({"status": {"startTime": minutes_ago(10), "conditions": [ready]}});
    let pod = web("slow", started);
    for (name, count, minutes, is_played, is_risk) in [
        ("web", 1, Some(6), false, None),
        ("web", 2, Some(6), true, Some(false)),
        ("web", 2, Some(6), false, Some(true)),
        ("web", 3, Some(6), true, Some(true)),
        ("web", 3, None, true, Some(false)),
        ("rook-ceph-osd", 3, Some(6), false, None),
    ] {
        let budget = typed(within("a", counted_budget(name, "web", [2, 3, 3])));
        let timeout = minutes.map(Duration::from_mins);
        let found = budgets::crowded(&budget, &vec![&*pod; count], timeout, is_played);
        assert_eq!(found.map(|it| it.risk), is_risk, "{count} of {name}");
    }
}
