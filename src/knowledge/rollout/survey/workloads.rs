//! The Pods by the workload that people know them as.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    knowledge::rollout::{
        timing,
        world::{self, Workload},
    },
    model::{Object, Pod},
};

/// If no Pod of the cluster shows how long it took to become ready.
const USUAL_START_UP: Duration = Duration::from_secs(10);

/// A Pod that turned ready again after a fault seems slower than it is, and never faster. So of two
/// in the middle that are far apart, the faster is believed.
fn median(mut times: Vec<Duration>) -> Option<Duration> {
    times.sort();
    let upper = *times.get(times.len() / 2)?;
    let lower = times[(times.len() - 1) / 2];
    let is_near = upper <= lower * 2 + Duration::from_mins(1);
    Some(if is_near { upper } else { lower })
}

/// Also tells the Pods their numbers.
pub fn of(stored: &[&Pod], pods: &mut [world::Pod]) -> Vec<Workload> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (id, pod) in stored.iter().enumerate() {
        let (kind, name) = pod.workload();
        members
            .entry((pod.metadata.namespace.as_str(), kind, name))
            .or_default()
            .push(id);
    }
    let usual = median(pods.iter().filter_map(|it| it.start_up).collect());
    let workload = |(number, ((namespace, kind, name), own)): (usize, ((_, _, _), Vec<usize>))| {
        own.iter().for_each(|id| pods[*id].workload = number);
        let times = own.iter().filter_map(|id| pods[*id].start_up);
        let start_up = median(times.clone().collect()).or(usual);
        let delays = own.iter().map(|id| stored[*id].spec.least_start_up());
        let least = delays.min().unwrap_or_default();
        Workload {
            object: Object::within(kind, namespace, name),
            start_up: start_up.unwrap_or(USUAL_START_UP).max(least).as_secs_f64(),
            slowest_start_up: timing::start_up(times).high.max(2.0 * least.as_secs_f64()),
            least_start_up: least.as_secs_f64(),
            pods: own,
        }
    };
    members.into_iter().enumerate().map(workload).collect()
}
