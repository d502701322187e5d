//! The conditions that a StatefulSet shows.

use serde::Deserialize;
use serde_json::Value;

use crate::model::Meta;

#[derive(Clone, Deserialize)]
pub struct StatefulSet {
    pub metadata: Meta,
    spec: Spec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u64>,
    pod_management_policy: String,
    update_strategy: Value,
}

impl StatefulSet {
    /// Whether its controller replaces any Pod for a new revision.
    pub fn rolls(&self) -> bool {
        let strategy = &self.spec.update_strategy;
        let kept = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
        strategy["type"] != "OnDelete" && self.spec.replicas.unwrap_or(1) > kept
    }

    pub fn rolls_in_parallel(&self) -> bool {
        self.rolls() && self.spec.pod_management_policy == "Parallel"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_a_set_whose_controller_replaces_pods_rolls() {
        for (spec, expected) in [
            ("{}", [true, false]),
            ("{podManagementPolicy: Parallel}", [true, true]),
            ("{podManagementPolicy: Parallel, replicas: 0}", [false; 2]),
            (
                "{podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}}",
                [false; 2],
            ),
            (
                "{replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}",
                [true, false],
            ),
            (
                "{replicas: 3, updateStrategy: {rollingUpdate: {partition: 3}}}",
                [false; 2],
            ),
        ] {
            let set: StatefulSet = typed(workload("StatefulSet", "db").with_at("/spec", spec));
            assert_eq!([set.rolls(), set.rolls_in_parallel()], expected, "{spec}");
        }
    }
}
