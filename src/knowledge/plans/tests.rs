//! The Plans' rules, on objects alone.

use super::{controller::Controller, fixtures::*, plan::Plan, rules, stalls};
use crate::{fixtures::*, model::Node};

#[test]
fn a_job_that_is_at_work_has_until_its_deadline() {
    let waiting = |reason| json!({"initContainerStatuses": [{"name": "drain", "state": {"waiting": {"reason": reason}}}]});
    let unscheduled = json!({"conditions": [{"type": "PodScheduled", "status": "False"}]});
    let shipped = json!({"SYSTEM_UPGRADE_JOB_ACTIVE_DEADLINE_SECONDS": "900"});
    let (none, running) = (json!({}), json!({"phase": "Running"}));
    for (minutes, of_job, of_plan, environment, pod, is_stalled) in [
        (11, Some(900), None, &none, &running, false),
        (11, None, Some(900), &none, &running, false),
        (11, None, None, &shipped, &waiting("PodInitializing"), false),
        (11, None, Some(0), &none, &running, false),
        (11, None, None, &none, &running, true),
        (16, Some(900), None, &none, &running, true),
        (600, None, Some(0), &none, &running, true),
        (9, Some(900), None, &none, &unscheduled, false),
        (11, Some(900), None, &none, &unscheduled, true),
        (
            11,
            Some(900),
            None,
            &none,
            &waiting("ImagePullBackOff"),
            true,
        ),
    ] {
        let plan = typed(json!({"spec": {"jobActiveDeadlineSecs": of_plan}}));
        let controller = controller("latest", environment.clone());
        let job = json!({"spec": {"activeDeadlineSeconds": of_job}, "status": {"startTime": minutes_ago(minutes), "active": 1}});
        let pods = [&typed(json!({"status": pod}))];
        let finding = stalls::stalled(
            &plan,
            &controller,
            &typed(node("n")),
            Some(&typed(job)),
            &pods,
            now(),
        );
        assert_eq!(
            finding.is_some(),
            is_stalled,
            "{minutes} {of_job:?} {of_plan:?} {pod}"
        );
    }
}

#[test]
fn a_drains_timeout_is_read_as_go_reads_it() {
    let (too_short, short) = ("blocker drain_may_time_out", "warning drain_may_time_out");
    for (drain, release, has_pods, seconds, expected) in [
        ("timeout: 1m30s", "latest", true, 90, ""),
        ("timeout: 1.5m", "latest", true, 90, ""),
        ("timeout: '0'", "latest", true, 600, ""),
        ("timeout: 0", "latest", true, 600, ""),
        ("timeout: 90000000000", "v0.16.2", true, 90, ""),
        (
            "timeout: 90000000000",
            "v0.16.3",
            true,
            90,
            "blocker plan_stalled",
        ),
        ("timeout: 300", "latest", true, 600, too_short),
        ("timeout: 300", "latest", false, 600, short),
        (
            "{timeout: 300, disableEviction: true}",
            "latest",
            true,
            600,
            short,
        ),
        ("timeout: 300ns", "latest", true, 600, too_short),
        ("timeout: 300ms", "latest", true, 0, short),
        ("timeout: -1", "latest", true, 600, too_short),
        ("timeout: -5m", "latest", true, 600, too_short),
        (
            "timeout: '90'",
            "latest",
            true,
            600,
            "blocker drain_refused",
        ),
        ("timeout: 1d", "latest", true, 600, "blocker drain_refused"),
        (
            "timeout: 1m 30s",
            "latest",
            true,
            600,
            "blocker drain_refused",
        ),
    ] {
        let plan: Plan = typed(json!({"spec": {"drain": drain.into_value()}}));
        let controller = controller(release, json!({}));
        let flags = rules::drain_flags(&plan, plan.spec.drain.as_ref().unwrap(), &controller);
        let found = gist(rules::wrong_timeout(&plan, &controller, has_pods));
        assert_eq!(
            (flags.timeout.unwrap().as_secs(), &*found),
            (seconds, expected),
            "{drain}"
        );
    }
}

#[test]
fn some_nodes_and_settings_stop_the_controller() {
    let (blocker, warning) = ("blocker plan_stalled", "warning plan_stalled");
    let (windows, bare) = ("kubernetes.io/os: windows", |tag| {
        controller(tag, json!({}))
    });
    let set = |tag, name: &str, value: &str| {
        controller(tag, json!({format!("SYSTEM_UPGRADE_JOB_{name}"): value}))
    };
    let no_deadline = |tag| set(tag, "ACTIVE_DEADLINE_SECONDS", "0");
    for (spec, labels, controller, expected) in [
        ("{}", "{}", bare("v0.19.0"), ""),
        (
            "{}",
            "kubernetes.io/hostname: short",
            bare("v0.19.0"),
            blocker,
        ),
        ("{}", windows, bare("v0.19.0"), blocker),
        (
            "{}",
            windows,
            set("v0.19.0", "KUBECTL_IMAGE_WINDOWS", ""),
            blocker,
        ),
        (
            "{}",
            windows,
            set("v0.19.0", "KUBECTL_IMAGE_WINDOWS", "kubectl:1"),
            "",
        ),
        ("{}", windows, Controller::default(), warning),
        ("{}", windows, bare("v0.18.0"), ""),
        ("cordon: true", windows, bare("v0.18.0"), warning),
        ("{}", "{}", no_deadline("v0.15.3"), blocker),
        ("{}", "{}", no_deadline("v0.15.2"), ""),
        ("jobActiveDeadlineSecs: 0", "{}", no_deadline("v0.15.3"), ""),
    ] {
        let plan: Plan = typed(servers_plan().with_at("/spec", spec));
        let node: Node = typed(node("n.example.com").with_at("/metadata/labels", labels));
        let found = [
            rules::misnamed_nodes(&plan, &[&node]),
            rules::no_kubectl_for_windows(&plan, &[&node], &controller),
            rules::no_time_for_the_job(&plan, &controller),
        ];
        assert_eq!(
            gist(found.into_iter().flatten()),
            expected,
            "{spec} {labels} {controller:?}"
        );
    }
}
