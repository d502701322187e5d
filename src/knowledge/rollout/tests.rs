//! Whole rollouts. tests/rolling holds the simulation to real ones.

use std::time::{Duration, Instant};

use super::{
    fixtures::*,
    forecast::{Order, forecast},
    timing::Range,
    world::Limit,
};
use crate::{fixtures::*, model::Outlook};

const HANGS: &str = "blocker rollout_deadlock";
const RISK: &str = "warning rollout_at_risk";
const DOWN: &str = "warning pod_fits_nowhere";

fn three() -> Scene {
    Scene::in_zones()
}

fn pinned_pair() -> Scene {
    three().app("web", "a a", pinned("a"))
}

fn kept_apart() -> Scene {
    three()
        .app("web", "a b c", apart_from("web", HOST))
        .budget("web", 1)
}

/// Two replicas on `home`, and no room on the other nodes.
fn crowded(home: &str, others: &str, spec: &str) -> Scene {
    let pair = three().app("web", &format!("{home} {home}"), cores(4).with(spec));
    pair.budget("web", 1).app("filler", others, cores(8))
}

fn gist(scene: &Scene, serial: &str) -> (String, usize) {
    let (forecast, findings) = scene.roll(serial);
    let mut codes: Vec<_> = findings
        .iter()
        .map(|it| format!("{} {}", it.severity, it.code))
        .collect();
    codes.dedup();
    (codes.join(", "), forecast.largest_safe_serial)
}

#[test]
fn only_a_hang_that_no_choice_avoids_blocks() {
    let spread_out = || three().app("web", "a b c", "{}");
    let and = |one: &str, other: &str| format!("{one}, {other}");
    let bare = "metadata: {ownerReferences: null}";
    let in_zones = |policy| three().app(NEW, "a b c c c", spread(policy)).budget(NEW, 1);
    for (name, scene, serial, expected, safe) in [
        ("pinned", pinned_pair().budget("web", 1), "1", HANGS, 0),
        ("pinned, with no budget", pinned_pair(), "1", DOWN, 3),
        (
            "pinned, with a wide budget",
            pinned_pair().budget("web", 2),
            "1",
            DOWN,
            3,
        ),
        (
            "pinned, and back despite the cordon",
            pinned_pair()
                .all("spec: {tolerations: [{operator: Exists}]}")
                .budget("web", 1),
            "1",
            "",
            3,
        ),
        ("apart", kept_apart(), "1", DOWN, 1),
        ("apart, two at once", kept_apart(), "2", HANGS, 1),
        ("free to move", spread_out().budget("web", 1), "2", "", 2),
        (
            "no room",
            crowded("a", "b c", "{}"),
            "1",
            &and(HANGS, DOWN),
            0,
        ),
        (
            "no room when its turn comes",
            crowded("c", "a b", "{}"),
            "1",
            &and(HANGS, DOWN),
            0,
        ),
        (
            "may preempt",
            crowded("a", "b c", "priority: 9"),
            "1",
            DOWN,
            2,
        ),
        (
            "refused",
            spread_out().budget("web", 1).refusing("web"),
            "1",
            "blocker replacement_refused",
            0,
        ),
        (
            "refused, with no budget",
            spread_out().refusing("web"),
            "1",
            "warning replacement_refused",
            3,
        ),
        (
            "bare",
            spread_out().all(bare).budget("web", 2),
            "1",
            &and(HANGS, "warning pod_not_replaced"),
            0,
        ),
        ("a cordoned zone counts", in_zones("{}"), "1", HANGS, 0),
        (
            "unless taints are honoured",
            in_zones("nodeTaintsPolicy: Honor"),
            "1",
            "",
            2,
        ),
    ] {
        assert_eq!(gist(&scene, serial), (expected.into(), safe), "{name}");
    }
}

#[test]
fn a_hang_that_depends_on_a_choice_warns() {
    // The small Pod may take the only room that the large one has.
    let scene = three()
        .app("web", "a a", cores(3))
        .budget("web", 1)
        .app("small", "a", cores(2))
        .app("filler", "b", cores(4).with(pinned("b")))
        .app("ballast", "c", cores(6).with(pinned("c")));
    let (forecast, findings) = scene.roll("1");
    assert!(findings.iter().all(|it| !it.blocks()), "{findings:?}");
    assert!(
        findings[0].evidence.contains("where the scheduler puts"),
        "{findings:?}"
    );
    assert_eq!(forecast.largest_safe_serial, 0);
}

#[test]
fn what_is_not_modelled_warns_and_says_why() {
    let operator = owned_by(&object("example.com/v1", "Database", "db"));
    let shared = "spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}";
    for (change, why) in [
        ("spec: {schedulerName: volcano}".into_value(), "volcano"),
        (
            "spec: {resourceClaims: [{name: gpu}]}".into_value(),
            "devices",
        ),
        (shared.into_value(), "share a volume"),
        (
            "spec: {containers: [{resources: {requests: {example.com/gpu: 1}}}]}".into_value(),
            "devices",
        ),
        (
            operator
                .clone()
                .with_at("/metadata/ownerReferences/0", "controller: false"),
            "Database",
        ),
        (operator, "Database"),
    ] {
        for scene in [pinned_pair(), three().app("web", "a b", "{}")] {
            let scene = scene
                .all(&change)
                .volume("data", json!({}))
                .budget("web", 1);
            assert_eq!(gist(&scene, "1"), (RISK.into(), 0), "{change}");
            assert!(format!("{:?}", scene.roll("1").1).contains(why), "{change}");
        }
        let unneeded = three()
            .app("web", "a b", "{}")
            .all(&change)
            .budget("web", 2);
        assert_eq!(gist(&unneeded, "1").0, "", "{change}");
    }
}

#[test]
fn a_new_node_helps_no_pod_that_names_its_own() {
    for (mut scene, expected) in [
        (kept_apart(), RISK),
        (pinned_pair().budget("web", 1), HANGS),
    ] {
        scene.has_autoscaler = true;
        assert_eq!(gist(&scene, "2").0, expected);
    }
}

#[test]
fn a_plan_blocks_only_on_what_no_order_avoids() {
    let refused = three()
        .app("web", "a b c", "{}")
        .budget("web", 1)
        .refusing("web");
    for (mut scene, concurrency, expected) in [
        (pinned_pair().budget("web", 1), "1", HANGS),
        (refused, "2", "blocker replacement_refused"),
        (kept_apart(), "2", RISK),
    ] {
        scene.is_a_plan = true;
        assert_eq!(gist(&scene, concurrency).0, expected);
    }
}

#[test]
fn a_volume_pins_its_pod_only_if_it_names_its_node() {
    for (key, value, expected) in [(ZONE, "west", RISK), (HOST, "c", HANGS)] {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let volume = json!({"spec": {"accessModes": ["ReadWriteMany"], "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}});
        let claim = "volumes: [{persistentVolumeClaim: {claimName: data}}]";
        let mut scene = three()
            .app("web", "c c", claim)
            .volume("data", volume)
            .budget("web", 1);
        scene.has_autoscaler = true;
        assert_eq!(gist(&scene, "1").0, expected);
    }
}

#[test]
fn room_that_may_come_by_itself_is_not_ruled_out() {
    let ending = crowded("a", "b c", "{}").pod("filler-0", "spec: {restartPolicy: Never}");
    assert!(gist(&ending, "1").0.starts_with(RISK));
    let bare = ending.pod("filler-0", "metadata: {ownerReferences: null}");
    assert!(gist(&bare, "1").0.starts_with(RISK));
    for (key, outlook) in [
        ("node.kubernetes.io/disk-pressure", Outlook::Unknown),
        ("dedicated", Outlook::Permanent),
    ] {
        let tainted =
            node("b").with(json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}));
        let scene = Scene::on(&[node("a"), tainted])
            .app("web", "a a", "{}")
            .budget("web", 1);
        assert_eq!(scene.roll("1").1[0].outlook, outlook);
    }
}

#[test]
fn pods_that_are_not_ready_are_taken_to_stay_so() {
    let unready = json!({"status": readiness(false)});
    let second_is_pending = three()
        .app("web", "a  b c", "{}")
        .pod("web-1", &unready)
        .budget("web", 2);
    assert_eq!(gist(&second_is_pending, "1").0, "");
    assert_eq!(
        gist(&second_is_pending.ordering("web"), "1").0,
        RISK,
        "no later Pod is made"
    );
    let wants_none = pinned_pair().pod("web-1", unready).budget("web", 2);
    assert!(
        gist(&wants_none, "1").0.starts_with(RISK),
        "it holds the sick one once the other is gone"
    );
}

#[test]
fn among_few_workers_every_count_up_to_the_safe_one_is_safe() {
    let pool =
        |name: &str| node(name).with(labelled(json!({"pool": "cd".contains(name).to_string()})));
    let scene = Scene::on(&["a", "b", "c", "d", "e", "f"].map(pool))
        .app("web", "c d", "nodeSelector: {pool: 'true'}")
        .budget("web", 1);
    assert_eq!(gist(&scene, "2"), (HANGS.into(), 1));
    assert_eq!(gist(&scene, "3"), (String::new(), 1));
}

#[test]
fn the_story_names_the_batch_the_budget_the_pod_the_reasons_and_the_cure() {
    let workers: Vec<_> = (0..50)
        .map(|it| {
            node(&format!("w{it:02}")).with(labelled(
                json!({"pool": (12..15).contains(&it).to_string()}),
            ))
        })
        .collect();
    let spec = apart_from("kafka", HOST).with("nodeSelector: {pool: 'true'}");
    let kafka = Scene::on(&workers)
        .app("kafka", "w12 w13 w14", spec)
        .budget("kafka", 1);
    let (forecast, findings) = kafka.roll("20%");
    let (message, cure) = (&findings[0].message, &findings[0].remedy.advice);
    assert!(message.starts_with("Batch 2 of 5 (w10, w11, w12, w13 and 6 more) will hang: PodDisruptionBudget shop/kafka holds"), "{message}");
    assert!(
        message.ends_with(
            "no place: 47 nodes outside its node selector or affinity, 3 nodes cordoned."
        ),
        "{message}"
    );
    assert_eq!(
        cure,
        "Lower serial to 1, or let the budget allow 2 more Pods to be down."
    );
    assert_eq!(forecast.largest_safe_serial, 1);

    let late = three().app("web", "c c", cores(4)).budget("web", 1).app(
        "filler",
        "b",
        cores(8).with(pinned("b")),
    );
    let late = late.node("a", "spec: {unschedulable: true}");
    assert_eq!(
        gist(&late, "1").0,
        DOWN,
        "a node is uncordoned after its own batch"
    );
    let early = three().app("web", "a a", cores(4)).budget("web", 1).app(
        "filler",
        "b",
        cores(8).with(pinned("b")),
    );
    let (_, findings) = early.node("c", "spec: {unschedulable: true}").roll("1");
    assert!(
        findings[0].remedy.advice.contains("otherwise drain a last"),
        "{findings:?}"
    );
}

#[test]
fn the_time_grows_with_the_waves() {
    let ready_after_a_minute = json!({"status": unready_since(0).with_at("/conditions/0", "status: 'True'").with(json!({"startTime": minutes_ago(1)}))});
    let seconds = |spare| {
        let pair = Scene::on(&[node("a"), node("b")]).app("web", "a a a a", "{}");
        pair.all(&ready_after_a_minute)
            .budget("web", spare)
            .roll("1")
            .0
            .seconds
    };
    let (Range { low, high }, at_once) = (seconds(1), seconds(4));
    // Each node's four Pods go one by one: six waits of a minute.
    assert!(
        (60.0..360.0).contains(&low) && (360.0..1440.0).contains(&high),
        "{low} {high}"
    );
    let in_order = Scene::on(&[node("a"), node("b")])
        .app("web", "a a a a a a", "{}")
        .all(&ready_after_a_minute)
        .budget("web", 3);
    assert!(
        in_order.clone().ordering("web").roll("1").0.seconds.high
            > 2.0 * in_order.roll("1").0.seconds.high
    );
    assert!(at_once.low == 0.0 && at_once.high < 360.0, "{at_once:?}");
}

#[test]
fn the_deadline_ends_the_simulation() {
    let scene = kept_apart();
    assert!(forecast(&scene.world(), &scene.order("1"), 1, Instant::now()).is_err());
}

#[test]
fn a_pod_that_the_scheduler_refused_although_it_fits_is_not_counted_on() {
    let refused = "status: {conditions: [{type: PodScheduled, status: 'False'}]}";
    let pair = Scene::on(&[node("a"), node("b")]).app("web", "a a", cores(4));
    let scene = pair.budget("web", 1).pending(cores(8));
    // It would take all of b.
    assert!(gist(&scene, "1").0.starts_with(RISK));
    assert_eq!(gist(&scene.pod("new-0", refused), "1"), (String::new(), 1));
}

#[test]
fn a_statefulset_that_lacks_a_pod_may_make_no_later_one() {
    let set = || three().app("web", "a b c", "{}").budget("web", 1);
    let with_a_gap = || set().pod("web-0", "metadata: {name: web-3}");
    assert_eq!(gist(&set().ordering("web"), "1").0, "");
    assert_eq!(gist(&with_a_gap(), "1").0, "");
    let (forecast, findings) = with_a_gap().ordering("web").roll("1");
    assert_eq!(forecast.largest_safe_serial, 0);
    assert!(
        findings[0].message.contains("until web-0 is back"),
        "{findings:?}"
    );
}

#[test]
fn the_time_allows_for_victims_and_min_ready_seconds() {
    let high = |scene: &Scene| scene.roll("1").0.seconds.high;
    let preempting = |grace: u32| {
        let victim = cores(8).with(json!({"terminationGracePeriodSeconds": grace}));
        let pair =
            Scene::on(&[node("a"), node("b")]).app("web", "a a", cores(4).with("priority: 9"));
        pair.budget("web", 1).app("filler", "b", victim)
    };
    let first_batch = |scene: Scene| {
        let order = Order {
            workers: vec![Some(0)],
            ..scene.order("1")
        };
        let deadline = Instant::now() + Duration::from_hours(1);
        forecast(&scene.world(), &order, 1, deadline)
            .ok()
            .unwrap()
            .seconds
            .high
    };
    assert!(first_batch(preempting(900)) >= first_batch(preempting(0)) + 900.0);

    let mut set = three()
        .app("web", "a a", "{}")
        .budget("web", 1)
        .ordering("web");
    let at_once = high(&set);
    set.min_ready = Duration::from_mins(10);
    assert!(high(&set) >= at_once + 600.0);
}

#[test]
fn a_pending_pod_awaits_a_node_only_if_the_cordon_is_all_that_it_lacks() {
    let cordoned = || three().node("a", "spec: {unschedulable: true}");
    let claim = pinned("a").with("volumes: [{persistentVolumeClaim: {claimName: data}}]");
    for (name, scene, expected) in [
        ("pinned", cordoned().pending(pinned("a")), Some(0)),
        ("too large", cordoned().pending(cores(9)), None),
        (
            "with its volume",
            cordoned().volume("data", json!({})).pending(&claim),
            Some(0),
        ),
        ("without", cordoned().pending(&claim), None),
        (
            "beside one that waits",
            cordoned()
                .app("cache", "", pinned("a"))
                .pending(beside("cache", HOST)),
            Some(0),
        ),
        (
            "beside none",
            cordoned().pending(beside("cache", HOST)),
            None,
        ),
    ] {
        assert_eq!(
            scene.world().pods.pop().unwrap().awaited,
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_node_that_is_left_cordoned_counts_against_an_operators_limit_until_its_batch_ends() {
    let limit = Limit {
        homes: [1, 2].into(),
        awaited: [0].into(),
        most: 1,
    };
    for (batches, expected) in [
        (vec![vec![0], vec![1], vec![2]], None),
        (vec![vec![3], vec![0, 4], vec![1]], None),
        (vec![vec![0], vec![1, 2]], Some((1, vec![1, 2]))),
        (vec![vec![0, 1]], Some((0, vec![0, 1]))),
        (vec![vec![2], vec![0]], Some((0, vec![0, 2]))),
    ] {
        assert_eq!(limit.first_breach(&batches), expected, "{batches:?}");
    }
}

#[test]
fn a_hang_that_an_uncordon_cures_names_just_that_cordon() {
    let cordon = "spec: {unschedulable: true}";
    let pair = |spec: Value| three().app("web", "a a", spec).budget("web", 1);
    let in_the_east = || pair(json!({"nodeSelector": {ZONE: "east"}}));
    let apart = three().app("web", "a a a", "{}").budget("web", 1);
    for (scene, cordoned, expected) in [
        (in_the_east(), "b", Some("b")),
        (in_the_east(), "b c", Some("b")),
        (
            apart.all(json!({"spec": apart_from("web", HOST)})),
            "b c",
            Some("b c"),
        ),
        (pair(pinned("a")), "b", None),
    ] {
        let scene = (cordoned.split(' ')).fold(scene, |scene, it| scene.node(it, cordon));
        let finding = scene.roll("1").1.remove(0);
        let uncordoned = finding.remedy.commands[0].strip_prefix("kubectl uncordon ");
        assert_eq!(uncordoned, expected, "{finding:?}");
        assert_eq!(
            finding.message.contains("left cordoned"),
            expected.is_some()
        );
    }
}

#[test]
fn a_pending_pod_may_get_the_room_that_the_drain_frees() {
    let cordoned = |spec| {
        let scene = three().node("a", "spec: {unschedulable: true}");
        scene.app("filler", "a", cores(8)).pending(spec)
    };
    for (spec, expected) in [(cores(8), Some(0)), (cores(9), None)] {
        let world = cordoned(spec.with(pinned("a"))).world();
        assert_eq!(world.pods[1].awaited, expected);
    }
}

#[test]
fn a_pod_that_cannot_start_bodes_ill_for_its_siblings_replacements() {
    for (reason, expected) in [
        ("ImagePullBackOff", RISK),
        ("CreateContainerConfigError", RISK),
        ("ContainerCreating", ""),
    ] {
        let waiting = json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
        let scene = three()
            .app("web", "a b c c", "{}")
            .pod("web-3", json!({"status": readiness(false).with(waiting)}))
            .budget("web", 2);
        assert_eq!(gist(&scene, "1").0, expected, "{reason}");
    }
}

/// `mover` goes to `d`, which is emptier, or takes the only room on `c` that `web` can go to.
fn contest() -> Scene {
    let sized = |(name, cpu, pool): (&str, u32, &str)| {
        let changes = json!({"metadata": {"labels": {"pool": pool}}, "status": {"allocatable": {"cpu": cpu}}});
        node(name).with(changes)
    };
    Scene::on(
        &[
            ("a", 8, "any"),
            ("b", 4, "web"),
            ("c", 3, "web"),
            ("d", 8, "any"),
        ]
        .map(sized),
    )
    .app("mover", "a", cores(2))
    .app("web", "b b", cores(2).with("nodeSelector: {pool: web}"))
    .budget("web", 1)
}

fn risks(scene: &Scene) -> String {
    let mut findings = scene.roll("1").1;
    findings.retain(|it| it.risk || it.blocks());
    Vec::from_iter(
        findings
            .iter()
            .map(|it| format!("{} {}", it.severity, it.code)),
    )
    .join(", ")
}

#[test]
fn a_hang_is_a_risk_only_if_the_scheduler_could_choose_it() {
    let image = |mebibytes: i64| json!({"status": {"images": [{"sizeBytes": mebibytes << 20}]}});
    let mut own_scheduler = contest();
    own_scheduler.has_own_scheduler = true;
    let job = owned_by(&object("batch/v1", "Job", "mover"));
    let fleeting = cores(5).with("restartPolicy: Never");
    for (name, scene, expected) in [
        ("the emptier node", contest(), ""),
        (
            "a tie",
            contest().node("d", "status: {allocatable: {cpu: 3}}"),
            RISK,
        ),
        (
            "certain by the scores alone",
            contest().node("d", "status: {allocatable: {cpu: 2}}"),
            RISK,
        ),
        ("small images", contest().node("c", image(100)), ""),
        ("large images", contest().node("c", image(900)), RISK),
        (
            "a scheduler with its own configuration",
            own_scheduler,
            RISK,
        ),
        (
            "spread by Services alone",
            contest().pod("mover-0", job),
            RISK,
        ),
        (
            "room that may come",
            contest().app("job", "a", fleeting.with(pinned("a"))),
            RISK,
        ),
    ] {
        assert_eq!(risks(&scene), expected, "{name}");
    }
}

#[test]
fn a_pod_that_may_never_get_its_place_back_is_a_risk() {
    let scene = |cpu| {
        Scene::on(&[node("a"), node("b")])
            .app("db", "a", cores(6).with(pinned("a")))
            .app("web", "b", cores(cpu).with("priority: 9"))
    };
    assert_eq!(gist(&scene(2), "1").0, DOWN);
    assert_eq!(risks(&scene(2)), "");
    assert_eq!(risks(&scene(3)), DOWN, "web takes its room, and stays");
}

#[test]
fn a_stateful_sets_pod_overtakes_a_deployments_only_if_that_can_be_late() {
    // The first replacement gets all of b, and db has no budget to wait for its own.
    let scene = |kind, idlers: usize| {
        let homes = vec!["a"; idlers].join(" ");
        Scene::on(&[
            node("a").with("status: {allocatable: {cpu: 24}}"),
            node("b"),
        ])
        .app("web", "a a", cores(5))
        .budget("web", 1)
        .app("idler", &homes, "{}")
        .app("db", "a", cores(5))
        .pod("db-0", owned_by(&object("apps/v1", kind, "db")))
    };
    assert_eq!(risks(&scene("StatefulSet", 1)), "");
    assert_eq!(risks(&scene("ReplicaSet", 1)), RISK);
    assert_eq!(
        risks(&scene("StatefulSet", 30)),
        RISK,
        "kubectl throttles itself"
    );
}

#[test]
fn a_pod_with_no_controller_is_lost_to_a_preemption_too() {
    for (spec, expected) in [("priority: 9", "warning pod_not_replaced"), ("{}", "")] {
        let mut scene = Scene::on(&[node("a"), node("b")])
            .app("web", "a", cores(5).with(spec))
            .app("bare", "b", cores(5))
            .pod("bare-0", "metadata: {ownerReferences: null}");
        scene.undrained = 1;
        assert_eq!(risks(&scene), expected, "{spec}");
    }
}

#[test]
fn a_cost_that_there_is_no_time_for_leaves_a_note_and_no_gap() {
    let scene = kept_apart();
    for (hours, costs, notes) in [(1, 1, 0), (0, 0, 1)] {
        let deadline = Instant::now() + Duration::from_hours(hours);
        let found = super::costs_in_time(&scene.world(), &[scene.order("1")], deadline);
        assert_eq!((found.cost.len(), found.notes.len()), (costs, notes));
        assert!(found.gaps.is_empty() && found.notes.iter().all(|it| it.contains("raise timeout")));
    }
}
