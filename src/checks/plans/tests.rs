//! The Plans' rules, on objects alone.

use super::{
    plan::{Controller, Plan},
    rules, stalls,
};
use crate::{fixtures::*, report::Code};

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
        let controller = Controller {
            environment: typed(environment.clone()),
            service_account: None,
        };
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
    for (timeout, seconds, code) in [
        (json!("1m30s"), 90, None),
        (json!("1.5m"), 90, None),
        (json!("0"), 600, None),
        (json!(90_000_000_000u64), 90, None),
        (json!(90), 600, Some(Code::DrainMayTimeOut)),
        (json!("90"), 600, Some(Code::DrainRefused)),
        (json!("1d"), 600, Some(Code::DrainRefused)),
        (json!("1m 30s"), 600, Some(Code::DrainRefused)),
    ] {
        let plan: Plan = typed(json!({"spec": {"drain": {"timeout": timeout}}}));
        let (flags, finding) = rules::drain_flags(
            &plan,
            plan.spec.drain.as_ref().unwrap(),
            &Controller::default(),
        );
        assert_eq!(
            (flags.timeout.unwrap().as_secs(), finding.map(|it| it.code)),
            (seconds, code),
            "{timeout}"
        );
    }
}
