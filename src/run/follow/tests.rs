//! Phases and stalls, on objects alone.

use std::{rc::Rc, time::Duration};

use super::{
    aim::{self, Aim, Release},
    course::Course,
    judge::{Judge, Patience},
    sight::{Cordon, Sight},
    traces::Traces,
};
use crate::{
    findings::{Code, Finding},
    fixtures::*,
    model::{Node, Outlook},
    report::picture::{Phase, Picture, State},
    settings::Settings,
};

const DAY: i64 = 24 * 60;

/// The cluster at a minute after `now()`. A node is such as `w old cordoned=5 pods=2`: its name, its
/// kubelet, for how many minutes it has been cordoned, and the Pods that are left. `cp` is of the
/// control plane, and has had a Pod of the target for `api` minutes.
fn sight(minute: i64, nodes: &str) -> Sight {
    let mut sight = Sight {
        now: minutes_ago(-minute),
        target: Release {
            version: "1.34.3".parse().unwrap(),
            text: "v1.34.3".into(),
        },
        is_target_given: true,
        server_version: None,
        all_nodes: vec![],
        nodes: vec![],
        static_pods: Rc::default(),
        plans: Rc::default(),
        works: vec![],
        cordons: Default::default(),
        traces: Traces::default(),
    };
    for line in nodes.split(", ") {
        let words = Vec::from_iter(line.split(' '));
        let number = |key| (words.iter()).find_map(|it| it.strip_prefix(key)?.parse::<i64>().ok());
        let time = |key| number(key).map(|it| minutes_ago(it - minute));
        let (name, version) = (
            words[0],
            if words[1] == "new" {
                "v1.34.3"
            } else {
                "v1.33.4"
            },
        );
        let status = readiness(!words.contains(&"down"))
            .with_at(
                "/conditions/0",
                json!({"lastTransitionTime": minutes_ago(90 * DAY)}),
            )
            .with(json!({"nodeInfo": {"kubeletVersion": version}}));
        let role = if name == "cp" {
            control_plane()
        } else {
            json!({})
        };
        let spec = json!({"unschedulable": time("cordoned=").is_some()});
        let own: Rc<Node> = typed(
            node(name)
                .with(role)
                .with(json!({"metadata": {"creationTimestamp": minutes_ago(90 * DAY)}, "spec": spec, "status": status})),
        );
        sight.nodes.push(own);
        if let Some(made) = time("api=") {
            let server = pod("api", name, "")
                .with(json!({"metadata": {"creationTimestamp": made, "labels": {"component": "kube-apiserver"}}}))
                .with_at("/spec/containers/0", json!({"image": "kube-apiserver:v1.34.3"}));
            sight.static_pods = Rc::new(vec![typed(server)]);
        }
        if let Some(since) = time("cordoned=") {
            let grace = json!({"metadata": {"deletionTimestamp": time("grace_ended=")}});
            let left =
                (0..number("pods=").unwrap_or(0)).map(|_| typed(pod("p", name, "").with(&grace)));
            let cordon = Cordon {
                since: Some(since),
                left: left.collect(),
                has_met_a_drain: words.contains(&"held"),
                budget_turned_at: None,
            };
            sight.cordons.insert(name.into(), cordon);
        }
        sight
            .traces
            .of_pods
            .extend(time("evicted=").map(|it| (name.into(), it)));
        sight
            .traces
            .of_nodes
            .extend(time("uncordoned=").map(|it| (name.into(), it)));
    }
    sight.all_nodes = sight.nodes.clone();
    sight
}

struct Watch(Course, Judge);

impl Watch {
    fn new() -> Self {
        let patience = Patience {
            stall: Duration::from_mins(10),
            first_sight: Duration::from_mins(1),
        };
        Self(Course::default(), Judge::new(patience, None))
    }

    fn look(&mut self, sight: &Sight, findings: &[Finding]) -> Option<Picture> {
        let mut progress = self.0.advance(sight);
        if progress.picture.count(Phase::Done) == sight.nodes.len() {
            self.0.close_in(0, &mut progress);
        }
        self.1.of(progress, findings.to_vec())
    }

    /// The state, and each node's phase by its name.
    fn see(&mut self, sight: &Sight) -> String {
        let mut picture = self.look(sight, &[]).unwrap();
        picture.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        let phases = Vec::from_iter(picture.nodes.iter().map(|it| it.phase.to_string()));
        format!("{}: {}", picture.state, phases.join(" "))
    }
}

#[test]
fn a_start_half_way_goes_by_the_times_in_the_cluster() {
    for (nodes, expected) in [
        ("cp old, w old", "idle: waiting waiting"),
        (
            "cp old cordoned=1 pods=2, w old",
            "moving: draining waiting",
        ),
        ("cp old api=1, w old", "moving: upgrading waiting"),
        ("cp old api=11, w old", "stalled: upgrading waiting"),
        ("cp new api=30 uncordoned=2, w old", "moving: done waiting"),
        (
            "cp new api=30 uncordoned=20, w old",
            "stalled: done waiting",
        ),
        // A slow drain, and one that has stopped.
        (
            "cp new api=90, w old cordoned=50 pods=2 evicted=3",
            "moving: done draining",
        ),
        (
            "cp new api=90, w old cordoned=50 evicted=3",
            "moving: done upgrading",
        ),
        (
            "cp new api=90, w old cordoned=50 pods=2 evicted=40",
            "stalled: done draining",
        ),
        (
            "cp new api=90, w old cordoned=50 pods=1 grace_ended=-10",
            "moving: done draining",
        ),
        (
            "cp new api=90, w old cordoned=50 pods=1 grace_ended=11",
            "stalled: done draining",
        ),
        (
            "cp new api=9000, w old cordoned=8000 pods=2",
            "stalled: done draining",
        ),
        // Cordons that have another reason, and a stuck drain that looks like one.
        (
            "cp new api=5, w old cordoned=180 pods=2",
            "moving: done waiting",
        ),
        (
            "cp old, w old cordoned=4000 pods=1 held",
            "idle: waiting waiting",
        ),
        ("cp old, w old cordoned=15", "idle: waiting waiting"),
        ("cp old cordoned=180 pods=2, w old", "idle: waiting waiting"),
        (
            "cp old cordoned=180 pods=1 held, w old",
            "stalled: draining waiting",
        ),
        ("cp new api=9000, w new cordoned=4000", "landed: done done"),
        ("cp new api=30, w new cordoned=2", "moving: done upgrading"),
        ("cp new api=3, w new down", "moving: done upgrading"),
    ] {
        assert_eq!(Watch::new().see(&sight(0, nodes)), expected, "{nodes}");
    }
}

#[test]
fn only_a_new_milestone_is_progress() {
    let mut watch = Watch::new();
    for (minute, nodes, expected) in [
        (0, "a old, b old", "idle: waiting waiting"),
        (500, "a old, b old", "idle: waiting waiting"),
        (
            501,
            "a old cordoned=0 pods=3, b old",
            "moving: draining waiting",
        ),
        (
            510,
            "a old cordoned=9 pods=2, b old",
            "moving: draining waiting",
        ),
        (
            519,
            "a old cordoned=18 pods=1, b old",
            "moving: draining waiting",
        ),
        (
            529,
            "a old cordoned=28 pods=1, b old",
            "stalled: draining waiting",
        ),
        (
            700,
            "a old cordoned=199, b old",
            "moving: upgrading waiting",
        ),
        (
            701,
            "a new cordoned=200, b old",
            "moving: upgrading waiting",
        ),
        (702, "a new, b old", "moving: done waiting"),
        (705, "a new down, b old", "moving: upgrading waiting"),
        (706, "a new, b old", "moving: done waiting"),
        (711, "a new down, b old", "moving: upgrading waiting"),
        (712, "a new, b old", "stalled: done waiting"),
        (
            716,
            "a new cordoned=0, b old, c old",
            "stalled: done waiting waiting",
        ),
        (717, "a new cordoned=1, b new", "landed: done done"),
        (900, "a new down, b new cordoned=20", "landed: done done"),
    ] {
        assert_eq!(watch.see(&sight(minute, nodes)), expected, "{minute}");
    }
}

#[test]
fn with_no_target_a_cluster_at_one_version_has_nothing_to_follow() {
    let mut resting = sight(0, "cp new down, w new cordoned=20");
    resting.is_target_given = false;
    assert_eq!(Watch::new().see(&resting), "landed: done done");
    for (nodes, expected) in [
        (
            "cp new api=9000, w new down cordoned=1",
            "landed: done done",
        ),
        (
            "cp new api=30, w new down cordoned=1",
            "moving: done upgrading",
        ),
        (
            "cp new api=200, w new cordoned=90",
            "stalled: done upgrading",
        ),
    ] {
        let mut late = sight(0, nodes);
        late.is_target_given = false;
        assert_eq!(Watch::new().see(&late), expected, "{nodes}");
    }
}

#[test]
fn what_is_begun_and_undone_is_a_stall_and_not_idle() {
    for (begun, evidence) in [
        ("cp old api=0, w old", Some("kubeadm rolls back")),
        ("cp old cordoned=0 pods=1 held, w old", Some("was given up")),
        // Maintenance.
        ("cp old cordoned=0, w old", None),
        ("cp old, w old cordoned=0 pods=1 held", None),
    ] {
        let mut watch = Watch::new();
        watch.see(&sight(0, begun));
        watch.see(&sight(1, "cp old, w old"));
        let later = watch.look(&sight(30, "cp old, w old"), &[]).unwrap();
        match evidence {
            Some(words) => assert!(later.findings[0].evidence.contains(words), "{begun}"),
            None => assert_eq!(later.state, State::Idle, "{begun}"),
        }
    }
}

#[test]
fn a_cordon_that_is_tried_again_is_no_progress() {
    let mut watch = Watch::new();
    for minute in 0..10 {
        let nodes = ["a new, b old cordoned=0 pods=2", "a new, b old"][minute % 2];
        assert!(
            watch
                .see(&sight(minute as i64, nodes))
                .starts_with("moving")
        );
    }
    assert_eq!(
        watch.see(&sight(10, "a new, b old cordoned=0 pods=3")),
        "stalled: done draining"
    );
}

#[test]
fn a_cause_counts_once_it_has_lasted_and_an_outage_changes_no_state() {
    let cause = |outlook| [Finding::blocker(Code::PdbUnsatisfiable, outlook, "")];
    let draining = |minute| sight(minute, &format!("a old cordoned={minute} pods=1"));
    let told = |it: Picture| (it.state, gist(it.findings));
    let (mut watch, outage) = (Watch::new(), || {
        vec![Finding::blocker(Code::ApiUnreachable, Outlook::Unknown, "")]
    });
    assert!(
        Watch::new()
            .look(&draining(0), &cause(Outlook::Permanent))
            .is_none()
    );
    watch.look(&draining(0), &[]);
    for (minute, outlook, state, findings) in [
        (1, Outlook::Unknown, State::Moving, ""),
        (
            2,
            Outlook::Unknown,
            State::Moving,
            "warning pdb_unsatisfiable",
        ),
        (
            3,
            Outlook::Permanent,
            State::Moving,
            "warning pdb_unsatisfiable",
        ),
        (
            4,
            Outlook::Permanent,
            State::Stalled,
            "blocker pdb_unsatisfiable",
        ),
    ] {
        let picture = watch.look(&draining(minute), &cause(outlook)).unwrap();
        assert_eq!(told(picture), (state, findings.into()), "{minute}");
    }
    assert_eq!(
        watch.1.without_sight(outage(), minutes_ago(-5)).state,
        State::Stalled
    );
    assert_eq!(
        told(watch.look(&draining(6), &[]).unwrap()),
        (State::Moving, "".into())
    );
    for (minute, state, findings) in [
        (7, State::Moving, "warning api_unreachable"),
        (17, State::Stalled, "blocker api_unreachable"),
    ] {
        let picture = watch.1.without_sight(outage(), minutes_ago(-minute));
        assert_eq!(told(picture), (state, findings.into()));
    }
}

#[test]
fn the_target_is_the_plans_or_else_the_newest_that_has_run() {
    let mut aim = Aim::new(&Settings::new(&Default::default()).unwrap());
    for (planned, applied, running, expected) in [
        ("", "", "v1.33.4 v1.33.10-eks-4f2a latest", "v1.33.10"),
        ("", "", "v1.34.0-rc.1 v1.33.4", "v1.34.0-rc.1"),
        (
            "",
            "v1.30.1+k3s1",
            "v1.34.1 v1.34.1+k3s1 v1.34.1+k3s2",
            "v1.34.1+k3s2",
        ),
        ("v1.34.3+k3s1", "", "v1.34.1+k3s1", "v1.34.3+k3s1"),
        ("", "v1.34.3+k3s1", "v1.34.1+k3s1", "v1.34.3+k3s1"),
        // After kubeadm has rolled back.
        ("", "", "v1.33.4", "v1.34.1+k3s2"),
    ] {
        let [planned, applied] = [planned, applied].map(|it| it.split(' ').map(String::from));
        assert_eq!(
            aim.target(planned, applied, running.split(' '))
                .unwrap()
                .text,
            expected
        );
    }
}

#[test]
fn a_worker_that_is_a_patch_ahead_sets_no_target_and_one_that_is_passed_is_forgotten() {
    let at = |node: Value, version| -> Rc<Node> {
        typed(node.with(json!({"status": {"nodeInfo": {"kubeletVersion": version}}})))
    };
    let nodes = [
        at(node("cp").with(control_plane()), "v1.34.3"),
        at(node("a"), "v1.34.4"),
        at(node("b"), "v1.35.0"),
    ];
    assert_eq!(Vec::from_iter(aim::leading(&nodes)), ["v1.34.3", "v1.35.0"]);
    assert_eq!(aim::leading(&nodes[1..]).count(), 2);
    for (target, nodes, other, is_kept) in [
        ("1.34", &nodes[..2], "v1.34.3", true),
        ("1.34.3", &nodes[..2], "v1.34.3", true),
        ("1.35", &nodes[..], "v1.36.0", true),
        ("1.34.1", &nodes[..2], "v1.34.3", false),
        ("1.34", &nodes[..2], "v1.35.1+k3s1", false),
        ("1.34", &nodes[..], "v1.34.3", false),
    ] {
        let options = json!({"target_version": target});
        let mut aim = Aim::new(&Settings::new(options.as_object().unwrap()).unwrap());
        aim.forget_if_passed(nodes, &[other.into()]);
        assert_eq!(aim.is_given(), is_kept, "{target} {other}");
    }
}
