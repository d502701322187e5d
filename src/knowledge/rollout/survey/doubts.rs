//! Pods whose replacements the simulation cannot vouch for.

use crate::{
    knowledge::rollout::replacements,
    model::{Node, Pod, PodSpec},
    text::excerpt,
};

/// As a clause about its budget. `spec` is its replacement's, and `home` its node.
pub fn about(
    pod: &Pod,
    spec: &PodSpec,
    home: Option<&Node>,
    shares_a_volume: bool,
) -> Option<String> {
    let owner = pod.metadata.maker()?;
    // A DeviceClass may serve an extended resource, which no node then lists.
    let is_unlisted = |(name, _): &(String, i64)| {
        name.contains('/') && home.is_some_and(|it| !it.status.allocatable.0.contains_key(name))
    };
    Some(if !replacements::is_built_in(owner) {
        format!(
            "a {} decides when and where its Pods come back",
            excerpt(&owner.kind)
        )
    } else if let Some(scheduler) = &spec.scheduler {
        format!(
            "its Pods are placed by the scheduler {}",
            excerpt(scheduler)
        )
    } else if spec.is_gated {
        "its Pods wait at a scheduling gate".into()
    } else if spec.has_device_claims || pod.spec.requests.iter().any(is_unlisted) {
        "its Pods claim devices".into()
    } else if spec.may_end {
        "its Pods are a Job's, which may end, or fail for the eviction".into()
    } else {
        shares_a_volume
            .then_some("its Pods share a volume that only one node can mount")?
            .into()
    })
}
