//! tests/rolling holds the cost to real rollouts.

use std::time::{Duration, Instant};

use crate::{
    findings::{Code, Cost},
    fixtures::*,
    knowledge::rollout::{fixtures::*, forecast::Order},
};

fn costs(scene: &Scene, orders: &[Order]) -> Vec<Cost> {
    let deadline = Instant::now() + Duration::from_hours(1);
    super::of(&scene.world(), orders, deadline).ok().unwrap()
}

fn cost(scene: &Scene, serial: &str) -> Cost {
    costs(scene, &[scene.order(serial)]).remove(0)
}

/// A `?` marks what is not certain.
fn gist(cost: &Cost) -> String {
    let all = cost.down.iter().map(|it| {
        let (name, doubt) = (&it.workload.name, if it.certain { "" } else { "?" });
        format!("{name}{doubt} {:?} {:?}", it.reason, it.until)
    });
    Vec::from_iter(all).join(", ")
}

fn on(names: &str) -> Scene {
    Scene::on(&Vec::from_iter(names.split(' ').map(node)))
}

fn web(homes: &str) -> Scene {
    on("a b c d").app("web", homes, "{}")
}

fn started_in(minutes: i64) -> Value {
    let ready = unready_since(0).with_at("/conditions/0", "status: 'True'");
    json!({"status": ready.with(json!({"startTime": minutes_ago(minutes as _)}))})
}

#[test]
fn a_workload_is_down_when_its_last_ready_pod_goes() {
    let sick = json!({"status": unready_since(1)});
    let bare = "metadata: {ownerReferences: null}";
    let mut beyond_the_drains = web("a d");
    beyond_the_drains.undrained = 1;
    let mut left_alone = web("d");
    left_alone.undrained = 1;
    let tied = || {
        web("a b")
            .pod("web-0", json!({"spec": pinned("a")}))
            .pod("web-1", json!({"spec": pinned("b")}))
    };
    for (name, scene, serial, expected) in [
        ("one replica", web("a"), "1", "web OneReplica Replaced"),
        (
            "whose budget lets it go",
            web("a").budget("web", 1),
            "1",
            "web OneReplica Replaced",
        ),
        (
            "whose budget must be loosened",
            web("a").budget("web", 0),
            "1",
            "web OneReplica Replaced",
        ),
        ("on an undrained node", left_alone, "1", ""),
        ("that is down already", web("a").all(&sick), "1", ""),
        (
            "one of two is ready",
            web("a b").pod("web-1", &sick),
            "1",
            "web OneReplica Replaced",
        ),
        ("on one node", web("b b"), "1", "web OneNode Replaced"),
        (
            "on one node, with a budget",
            web("b b").budget("web", 1),
            "1",
            "",
        ),
        (
            "with one that spares all",
            web("b b").budget("web", 2),
            "1",
            "web OneNode Replaced",
        ),
        (
            "with one that spares none",
            web("b b").budget("web", 0),
            "1",
            "",
        ),
        ("in one batch", web("a b"), "2", "web OneBatch Replaced"),
        (
            "in one batch, with a budget",
            web("a b").budget("web", 1),
            "2",
            "",
        ),
        ("in two batches", web("a b"), "1", ""),
        (
            "moved into the next batch",
            web("a c"),
            "2",
            "web Gathered Replaced",
        ),
        ("with one beyond the drains", beyond_the_drains, "3", ""),
        (
            "pinned",
            on("a b").app("web", "a", pinned("a")),
            "1",
            "web OneReplica Uncordoned",
        ),
        ("pinned apart", tied(), "1", ""),
        (
            "pinned apart, and slow",
            tied().all(started_in(20)),
            "1",
            "web NotBackInTime Replaced",
        ),
        (
            "held in a hang",
            on("a b").app("web", "a a", pinned("a")).budget("web", 1),
            "1",
            "",
        ),
        (
            "with no controller",
            web("a").all(bare),
            "1",
            "web-0 OneReplica Mended",
        ),
        (
            "refused",
            web("a b").refusing("web"),
            "1",
            "web NotBackInTime Mended",
        ),
    ] {
        assert_eq!(gist(&cost(&scene, serial)), expected, "{name}");
    }
}

#[test]
fn a_slow_starter_that_is_moved_again_waits_for_no_uncordon() {
    for (spec, expected) in [(json!({}), "Replaced"), (pinned("a"), "Uncordoned")] {
        let scene = on("a b").app("web", "a", spec).all(started_in(25));
        assert_eq!(
            gist(&cost(&scene, "1")),
            format!("web OneReplica {expected}")
        );
    }
}

#[test]
fn a_start_up_is_not_below_the_probes_delay_nor_that_of_a_pod_that_flapped() {
    let delayed = "spec: {containers: [{readinessProbe: {initialDelaySeconds: 400}}]}";
    let quick = || web("a a").all(started_in(1));
    for (name, scene, seconds) in [
        ("unmeasured", web("a a"), 11),
        ("unmeasured, with a delay", web("a a").all(delayed), 401),
        ("one flapped", quick().pod("web-1", started_in(20)), 61),
        ("one was slower", quick().pod("web-1", started_in(2)), 121),
    ] {
        assert_eq!(cost(&scene, "1").down[0].likely_seconds, seconds, "{name}");
    }
}

#[test]
fn min_ready_seconds_holds_up_only_the_next_ordinal() {
    let set = |homes, spec| {
        let mut scene = on("a b c").app("web", homes, spec).ordering("web");
        (scene.min_ready, scene.undrained) = (Duration::from_mins(10), 1);
        scene
    };
    assert_eq!(gist(&cost(&set("a b", pinned("c")), "1")), "");
    for (homes, seconds) in [("a b", 0..30), ("a b b", 200..1300)] {
        let cost = cost(&set(homes, pinned("c")).budget("web", 1), "1");
        assert!(seconds.contains(&cost.likely_seconds), "{homes}: {cost:?}");
    }
}

#[test]
fn what_may_not_come_back_is_given_no_time() {
    let owned = |homes, api: &str, kind: &str, controller: bool, restart: &str| {
        let owner =
            json!({"apiVersion": api, "kind": kind, "name": "web", "controller": controller});
        web(homes).all(
            json!({"metadata": {"ownerReferences": [owner]}, "spec": {"restartPolicy": restart}}),
        )
    };
    let job = |homes| owned(homes, "batch/v1", "Job", true, "Never");
    let (gone, run) = ("web-0 OneReplica Mended", "web Interrupted Retried");
    for (scene, expected) in [
        (owned("a", "v1", "Pod", false, "Always"), gone),
        (owned("a", "apps/v1", "ReplicaSet", false, "Always"), gone),
        (owned("a", "batch/v1", "Job", false, "Never"), gone),
        (
            owned("a", "db.io/v1", "Db", false, "Always"),
            "web-0 OneReplica Retried",
        ),
        (
            owned("a", "db.io/v1", "Db", true, "Always"),
            "web OneReplica Replaced",
        ),
        (owned("a", "ci.io/v1", "Workflow", true, "Never"), run),
        (job("a"), run),
        (job("a b"), run),
    ] {
        assert_eq!(gist(&cost(&scene, "1")), expected);
        let is_risk = scene
            .roll("1")
            .1
            .iter()
            .any(|it| it.code == Code::PodNotReplaced);
        assert_eq!(is_risk, expected == gone, "{expected}");
    }
    assert_eq!(
        cost(&job("a"), "1").down[0].to_string(),
        "Job shop/web: until it is retried, if its backoffLimit allows that, because an eviction ends its run, and that work is lost"
    );
    let mut beyond_the_drains = job("d");
    beyond_the_drains.undrained = 1;
    assert_eq!(gist(&cost(&beyond_the_drains, "1")), "");
}

#[test]
fn the_longest_grace_periods_add_up() {
    for grace in [1 << 62, i64::MAX] {
        let scene = web("a b").all(json!({"spec": {"terminationGracePeriodSeconds": grace}}));
        let worst = cost(&scene.budget("web", 1), "1").worst_case.to_string();
        assert!(worst.contains("may take 1year to stop"), "{worst}");
    }
}

#[test]
fn a_pod_that_moves_to_a_later_batch_goes_down_again() {
    for (home, batch, times) in [("a", 1, 2), ("b", 2, 1)] {
        let cost = cost(&on("a b").app("web", home, "{}").all(started_in(1)), "1");
        let [outage] = &cost.down[..] else {
            panic!("{cost:?}")
        };
        assert_eq!(
            (outage.batch, outage.times, outage.likely_seconds),
            (batch, times, 61)
        );
    }
}

#[test]
fn a_deployment_is_one_workload_across_its_replica_sets() {
    let of_hash = |hash: &str| labelled(json!({"pod-template-hash": hash}));
    let scene = on("a b c d")
        .app("web-1", "a", "{}")
        .app("web-2", "b", "{}");
    assert_eq!(cost(&scene, "2").down.len(), 2);
    let scene = scene
        .pod("web-1-0", of_hash("1"))
        .pod("web-2-0", of_hash("2"));
    assert_eq!(
        cost(&scene, "2").down[0].to_string(),
        "Deployment shop/web: about 11s, likely twice, because all its Pods are in one batch"
    );
}

#[test]
fn a_plan_may_take_any_of_its_nodes_together_and_finds_what_another_has_moved() {
    let plan = |scene: &Scene, nodes: &[usize], serial, evicts, waits| Order {
        workers: nodes.iter().copied().map(Some).collect(),
        is_fixed: false,
        evicts,
        waits,
        ..scene.order(serial)
    };
    let gists = |scene: &Scene, plans: &[Order]| {
        Vec::from_iter(costs(scene, plans).iter().map(gist)).join(" | ")
    };
    let guarded = web("a a").budget("web", 1);
    assert_eq!(
        gists(&guarded, &[plan(&guarded, &[0], "1", true, false)]),
        ""
    );
    assert_eq!(
        gists(&guarded, &[plan(&guarded, &[0], "1", false, false)]),
        "web OneNode Replaced"
    );

    let apart = on("a b c d e f").app("web", "a f", "{}");
    assert_eq!(
        gists(&apart, &[plan(&apart, &[0, 1, 2, 5], "1", true, false)]),
        ""
    );
    assert_eq!(
        gists(&apart, &[plan(&apart, &[0, 1, 2, 5], "2", true, false)]),
        "web? OneBatch Replaced"
    );
    for (waits, expected) in [(true, " | "), (false, "web? OneBatch Replaced | ")] {
        let plans = [
            plan(&apart, &[0], "1", true, false),
            plan(&apart, &[5], "1", true, waits),
        ];
        assert_eq!(gists(&apart, &plans), expected);
    }

    let pair = on("a b").app("web", "a b", "{}");
    let plans = [
        plan(&pair, &[0], "1", true, false),
        plan(&pair, &[1], "1", true, true),
    ];
    assert_eq!(gists(&pair, &plans), " | web Gathered Replaced");
}

#[test]
fn in_a_large_cluster_what_may_come_together_is_reckoned() {
    let names = Vec::from_iter((0..120).map(|it| format!("n{it}")));
    let everywhere = [&names[..]; 3].concat().join(" ");
    let scene = on(&names.join(" ")).app("filler", &everywhere, "{}");
    let scene = (0..8).fold(scene, |scene, it| {
        scene.app(&format!("pair{it}"), &format!("n{it} n119"), "{}")
    });
    let scene = scene.app("kept", "n0 n119", "{}").budget("kept", 1);
    let down = cost(&scene, "10%").down;
    assert!(
        down.len() == 8
            && down
                .iter()
                .all(|it| !it.certain && it.workload.name != "kept"),
        "{down:?}"
    );
}

#[test]
fn the_likely_time_is_that_of_start_ups_and_hooks_and_not_of_grace_periods() {
    let hook = "containers: [{lifecycle: {preStop: {sleep: {seconds: 20}}}}]";
    let three = |spec| on("a b").app("web", "b b b", spec).all(started_in(1));
    for (name, scene, seconds) in [
        (
            "at once",
            three("terminationGracePeriodSeconds: 3600"),
            10..14,
        ),
        ("with a hook", three(hook), 30..34),
        (
            "whose grace period is shorter",
            three(hook).all("spec: {terminationGracePeriodSeconds: 5}"),
            5..8,
        ),
        ("one by one", three("{}").budget("web", 1), 125..145),
        ("two and one", three("{}").budget("web", 2), 65..80),
    ] {
        let cost = cost(&scene, "1");
        let [empty, full] = [0, 1].map(|it| cost.batches[it].likely_seconds);
        assert!(empty == 1 && seconds.contains(&full), "{name}: {cost:?}");
        assert_eq!(cost.likely_seconds, empty + full);
    }
}

#[test]
fn the_worst_case_names_what_it_waits_for() {
    let scene = on("a b").app("web", "b b b", "{}").all(started_in(1));
    let worst = |grace: u32| {
        let db = json!({"terminationGracePeriodSeconds": grace});
        let scene = scene.clone().budget("web", 1).app("db", "b", db);
        cost(&scene, "1").worst_case.to_string()
    };
    assert!(
        worst(3600).ends_with("ReplicaSet shop/db, whose Pods may take 1h to stop."),
        "{}",
        worst(3600)
    );
    assert!(
        worst(60).ends_with("shop/web, whose Pods may take 30s to stop and 2m 2s to start."),
        "{}",
        worst(60)
    );
}

#[test]
fn only_an_evicted_pod_loses_its_empty_dirs() {
    let volumes = "volumes: [{name: tmp, emptyDir: {}}, {name: cache, emptyDir: {medium: Memory}}, {name: etc, configMap: {}}]";
    let mut scene = on("a b c")
        .app("web", "a b c", volumes)
        .app("far", "c", volumes)
        .app("plain", "a", "{}");
    scene.undrained = 1;
    let losses = Vec::from_iter(cost(&scene, "1").empty_dirs.iter().map(ToString::to_string));
    assert_eq!(losses, ["ReplicaSet shop/web: cache, tmp, in 2 Pods"]);
}
