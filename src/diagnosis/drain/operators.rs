//! Operators that refuse an eviction on purpose, and give way once the drain is real.
//! A dry run never starts that, so their refusals would be false alarms.

use kube::core::{Expression, Selector};

use crate::model::{admission::Webhook, budget::Budget, objects::Pod};

const CNPG_CLUSTER: &str = "cnpg.io/cluster";
const DRAIN_CLEANER: &str = "strimzi-drain-cleaner.strimzi.io";

/// How an operator's refusal is known.
enum Mark {
    BudgetPrefix(&'static str),
    /// A budget on Pods with this label.
    PodLabel(&'static str, &'static str),
    /// A budget that allows nothing, on Pods with this label, while this webhook is installed.
    PodLabelBehind(&'static str, &'static str, &'static str),
    /// A denial by a webhook whose name ends so, in words that hold this.
    Denial(&'static str, &'static str),
}

pub struct Operator {
    pub name: &'static str,
    /// Completes "It gives way ...".
    pub gives_way: &'static str,
    marks: &'static [Mark],
}

/// The comments name the file that each row rests on, in that operator's source.
const OPERATORS: &[Operator] = &[
    // longhorn-manager: controller/instance_manager_controller.go
    Operator {
        name: "Longhorn",
        gives_way: "after the cordon, once the node's volumes are detached and have a \
                    replica elsewhere",
        marks: &[Mark::PodLabel("longhorn.io/component", "instance-manager")],
    },
    // pkg/operator/ceph/disruption/clusterdisruption/osd.go
    Operator {
        name: "Rook",
        gives_way: "for one failure domain at a time, once Ceph's placement groups are clean",
        marks: &[Mark::BudgetPrefix("rook-ceph-osd")],
    },
    // pkg/specs/poddisruptionbudget.go
    Operator {
        name: "CloudNativePG",
        gives_way: "after the cordon, by switching over to a replica",
        marks: &[Mark::PodLabel("cnpg.io/instanceRole", "primary")],
    },
    // pkg/virt-api/webhooks/validating-webhook/admitters/pod-eviction-admitter.go
    Operator {
        name: "KubeVirt",
        gives_way: "by migrating the virtual machine",
        marks: &[
            Mark::BudgetPrefix("kubevirt-disruption-budget-"),
            Mark::Denial(".kubevirt.io", "Eviction triggered evacuation of VMI"),
            Mark::Denial(".kubevirt.io", "Eviction request for target Pod"),
            Mark::Denial(".kubevirt.io", "cannot evict hotplug pod"),
        ],
    },
    // drain-cleaner: src/main/java/io/strimzi/ValidatingWebhook.java
    Operator {
        name: "Strimzi",
        gives_way: "by rolling the Pod itself",
        marks: &[
            Mark::Denial(DRAIN_CLEANER, ""),
            Mark::PodLabelBehind("strimzi.io/kind", "Kafka", DRAIN_CLEANER),
        ],
    },
];

fn find(fits: impl Fn(&Mark) -> bool) -> Option<&'static Operator> {
    OPERATORS
        .iter()
        .find(|operator| operator.marks.iter().any(&fits))
}

fn has_label(pod: &Pod, key: &str, value: &str) -> bool {
    pod.metadata
        .labels
        .get(key)
        .is_some_and(|found| found == value)
}

pub fn holding(budget: &Budget, pod: &Pod, webhooks: &[Webhook]) -> Option<&'static Operator> {
    find(|mark| match *mark {
        Mark::BudgetPrefix(prefix) => budget.metadata.name.starts_with(prefix),
        Mark::PodLabel(key, value) => has_label(pod, key, value),
        Mark::PodLabelBehind(key, value, hook) => {
            has_label(pod, key, value)
                && budget.allows_none()
                && webhooks.iter().any(|webhook| webhook.name == hook)
        }
        Mark::Denial(..) => false,
    })
}

pub fn denying(hook: &str, words: &str) -> Option<&'static Operator> {
    find(
        |mark| matches!(mark, Mark::Denial(suffix, phrase) if hook.ends_with(suffix) && words.contains(phrase)),
    )
}

/// For a CloudNativePG primary: the Pods of its cluster, which its own budget does not select.
pub fn postgres_cluster(pod: &Pod) -> Option<Selector> {
    let cluster = pod
        .metadata
        .labels
        .get(CNPG_CLUSTER)
        .filter(|_| has_label(pod, "cnpg.io/instanceRole", "primary"))?;
    Some(Expression::Equal(CNPG_CLUSTER.into(), cluster.clone()).into())
}

/// A replica that is still starting has no role yet. A cluster's Jobs and poolers are no instances.
pub fn is_postgres_replica(pod: &Pod) -> bool {
    let is_instance = has_label(pod, "cnpg.io/podRole", "instance")
        || has_label(pod, "cnpg.io/instanceRole", "replica");
    is_instance && !has_label(pod, "cnpg.io/instanceRole", "primary")
}
