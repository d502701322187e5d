//! How long a Pod took to become ready, from the few times that its status keeps.

use std::time::Duration;

use jiff::Timestamp;

use super::objects::age;

/// A longer wait for its first container is no pull, and its replacement would not have it. It is a
/// fault since mended, or a reboot that wiped the runtime's state, and with it the count of restarts.
const LONGEST_WAIT: Duration = Duration::from_mins(10);

/// A container that is running.
pub struct Run {
    pub since: Timestamp,
    pub is_a_restart: bool,
}

/// `inits` are the starts and ends of the init containers that have ended.
pub fn measured(
    accepted: Option<Timestamp>,
    inits: &[(Timestamp, Timestamp)],
    runs: &[Run],
    ready: Timestamp,
) -> Option<Duration> {
    let starts = runs.iter().map(|it| it.since);
    let restarts = runs.iter().filter(|it| it.is_a_restart).count();
    let since = match restarts {
        0 => starts.min(),
        _ if restarts == runs.len() => starts.max(),
        // A sidecar's restart says nothing of the other container.
        _ => return None,
    };
    let whole = accepted.map(|it| age(ready, it));
    let Some(since) = since else {
        return whole;
    };
    let earlier = inits.iter().filter(|it| it.1 <= since);
    let own = age(ready, since) + earlier.map(|it| age(it.1, it.0)).sum::<Duration>();
    let whole = whole.filter(|it| restarts == 0 && *it <= own + LONGEST_WAIT);
    Some(whole.unwrap_or(own))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, model::Pod};

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    /// Accepted at 0. Each container has its restarts and its start.
    fn ran(containers: &[(u32, i64)], ready: i64) -> Value {
        let containers = Vec::from_iter(containers.iter().map(|(restarts, since)| {
            json!({"restartCount": restarts, "state": {"running": {"startedAt": at(*since)}}})
        }));
        let status = json!({"startTime": at(0), "containerStatuses": containers});
        json!({"status": status}).with(conditions(&[("Ready", ready)]))
    }

    fn conditions(all: &[(&str, i64)]) -> Value {
        let one = |it: &(&str, i64)| json!({"type": it.0, "status": "True", "lastTransitionTime": at(it.1)});
        json!({"status": {"conditions": Vec::from_iter(all.iter().map(one))}})
    }

    #[test]
    fn a_start_up_is_what_a_replacement_would_go_through() {
        let init = |from, to| {
            let state = json!({"terminated": {"startedAt": at(from), "finishedAt": at(to)}});
            json!({"status": {"initContainerStatuses": [{"ready": true, "state": state}]}})
        };
        let delay = |probe: &str, seconds: u32| json!({"spec": {"containers": [{probe: {"initialDelaySeconds": seconds}}]}});
        let plain = || ran(&[(0, 1)], 5);
        let flapped = [("ContainersReady", 5), ("Ready", 1200)];
        let gated = [("ContainersReady", 5), ("lb.io/in", 90), ("Ready", 90)];
        for (name, pod, seconds) in [
            ("plain", plain(), Some(5)),
            ("with a pull", ran(&[(0, 90)], 95), Some(95)),
            ("slow", ran(&[(0, 1)], 1500), Some(1500)),
            ("restarted", ran(&[(1, 1498)], 1500), Some(2)),
            ("uncounted restart", ran(&[(0, 1498)], 1500), Some(2)),
            ("a day later", ran(&[(0, 86000)], 86400), Some(400)),
            ("half restarted", ran(&[(0, 1), (1, 1498)], 1500), None),
            (
                "long init",
                ran(&[(0, 1498)], 1500).with(init(1, 1497)),
                Some(1500),
            ),
            (
                "init and restart",
                ran(&[(1, 1498)], 1500).with(init(1, 61)),
                Some(62),
            ),
            ("node flapped", plain().with(conditions(&flapped)), Some(5)),
            ("gated", plain().with(conditions(&gated)), Some(90)),
            ("ready again much later", ran(&[(0, 1)], 86400), None),
            (
                "readiness delay",
                plain().with(delay("readinessProbe", 400)),
                Some(400),
            ),
            (
                "startup delay",
                plain().with(delay("startupProbe", 400)),
                Some(400),
            ),
            (
                "liveness delay",
                plain().with(delay("livenessProbe", 400)),
                Some(5),
            ),
            (
                "an hour's delay",
                ran(&[(0, 1)], 3610).with(delay("readinessProbe", 3600)),
                Some(3610),
            ),
        ] {
            let took = typed::<Pod>(pod).start_up();
            assert_eq!(took, seconds.map(Duration::from_secs), "{name}");
        }
    }
}
