//! Operators that refuse an eviction on purpose, and give way once the drain is real.
//! A dry run never starts that, so their refusals would be false alarms.

use kube::core::{Expression, Selector};

use super::{longhorn::INSTANCE_MANAGER, safety::COUCHBASE};
use crate::model::{Budget, Labels, Pod, Webhook};

const DRAIN_CLEANER: &str = "strimzi-drain-cleaner.strimzi.io";
/// The `app` of Rook's OSDs, and the start of their budgets' names.
pub const ROOK_OSD: &str = "rook-ceph-osd";

const NAME: &str = "app.kubernetes.io/name";

/// What an operator needs of a drain before it can give way.
#[derive(PartialEq)]
pub enum Cue {
    /// At most the cordon.
    Cordon,
    /// The cordon, and that the Pods with volumes have left.
    Detachment,
    /// The cordon, and the end of work that may take any time.
    EndOfWork,
    /// A real eviction, which leaves no trace here.
    Eviction,
}

/// How an operator's refusal is known.
enum Mark {
    BudgetPrefix(&'static str),
    /// A budget on Pods with this label.
    PodLabel(&'static str, &'static str),
    /// A budget that allows nothing, on Pods with this label, while this webhook is installed.
    PodLabelBehind(&'static str, &'static str, &'static str),
    /// A budget that allows nothing, on this operator's primary.
    Primary(&'static Postgres),
    /// A budget that Azure's eviction-autoscaler looks after.
    Autoscaled,
    /// A denial by a webhook whose name ends so, in words that hold this.
    Denial(&'static str, &'static str),
    /// Any 429 of the webhook of this name.
    Postponement(&'static str),
}

pub struct Operator {
    pub name: &'static str,
    /// Completes "It gives way ...".
    pub gives_way: &'static str,
    /// The Pods that do the giving way have one of these, by its manifests or its chart.
    pub labels: &'static [(&'static str, &'static str)],
    pub cue: Cue,
    marks: &'static [Mark],
}

impl Operator {
    pub fn runs_as(&self, labels: &Labels) -> bool {
        let mut own = self.labels.iter();
        own.any(|(key, value)| labels.get(*key).is_some_and(|it| it == value))
    }
}

/// The comments name the file that each row rests on, in that operator's source.
pub const OPERATORS: &[Operator] = &[
    // longhorn-manager: controller/instance_manager_controller.go
    Operator {
        name: "Longhorn",
        labels: &[("app", "longhorn-manager")],
        cue: Cue::Detachment,
        gives_way: "after the cordon, once the node's volumes are detached and have a \
                    replica elsewhere",
        marks: &[Mark::PodLabel(INSTANCE_MANAGER.0, INSTANCE_MANAGER.1)],
    },
    // pkg/operator/ceph/disruption/clusterdisruption/osd.go
    Operator {
        name: "Rook",
        labels: &[("app", "rook-ceph-operator")],
        cue: Cue::Cordon,
        gives_way: "for one failure domain at a time, once Ceph's placement groups are clean",
        marks: &[Mark::BudgetPrefix(ROOK_OSD)],
    },
    // pkg/specs/poddisruptionbudget.go
    Operator {
        name: "CloudNativePG",
        labels: &[(NAME, "cloudnative-pg")],
        cue: Cue::Cordon,
        gives_way: "after the cordon, by switching over to a replica",
        marks: &[Mark::PodLabel("cnpg.io/instanceRole", "primary")],
    },
    // pkg/virt-api/webhooks/validating-webhook/admitters/pod-eviction-admitter.go
    Operator {
        name: "KubeVirt",
        labels: &[("kubevirt.io", "virt-controller")],
        cue: Cue::Eviction,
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
        labels: &[("strimzi.io/kind", "cluster-operator")],
        cue: Cue::Eviction,
        gives_way: "by rolling the Pod itself",
        marks: &[
            Mark::Denial(DRAIN_CLEANER, ""),
            Mark::PodLabelBehind("strimzi.io/kind", "Kafka", DRAIN_CLEANER),
        ],
    },
    // postgres-operator: pkg/controller/node.go
    Operator {
        name: "Zalando's postgres-operator",
        labels: &[(NAME, "postgres-operator"), ("name", "postgres-operator")],
        cue: Cue::Cordon,
        gives_way: "after the cordon, by switching over to a replica",
        marks: &[Mark::Primary(&SPILO)],
    },
    // internal/controller/node_reconciler.go
    Operator {
        name: "Azure's eviction-autoscaler",
        labels: &[(NAME, "eviction-autoscaler")],
        cue: Cue::Cordon,
        gives_way: "after the cordon, by adding replicas",
        marks: &[Mark::Autoscaled],
    },
    // slurm-operator: internal/controller/nodeset/nodeset_sync_status.go
    Operator {
        name: "Slinky",
        labels: &[(NAME, "slurm-operator")],
        cue: Cue::EndOfWork,
        gives_way: "when the node's Slurm jobs have ended",
        marks: &[Mark::BudgetPrefix("slurm-workers-pdb-")],
    },
    // install/helm/agones/templates/pdb.yaml
    Operator {
        name: "Agones",
        labels: &[("agones.dev/role", "controller")],
        cue: Cue::EndOfWork,
        gives_way: "when the game server ends, which an idle one may never do",
        marks: &[Mark::BudgetPrefix("agones-gameserver-safe-to-evict-false")],
    },
    // eviction-reschedule-hook: pkg/reschedule/reschedule.go
    Operator {
        name: "Couchbase",
        labels: &[(NAME, "couchbase-operator"), ("app", "couchbase-operator")],
        cue: Cue::Eviction,
        gives_way: "by rescheduling the Pod itself",
        marks: &[Mark::Postponement(COUCHBASE)],
    },
    // FoundationDBEvictionHandler
    Operator {
        name: "simplyblock",
        labels: &[("app", "fdb-kubernetes-operator-controller-manager")],
        cue: Cue::Eviction,
        gives_way: "by replacing the FoundationDB process",
        marks: &[Mark::Postponement("foundationdb-eviction.simplyblock.io")],
    },
];

fn find(fits: impl Fn(&Mark) -> bool) -> Option<&'static Operator> {
    OPERATORS
        .iter()
        .find(|operator| operator.marks.iter().any(&fits))
}

/// `is_autoscaled` is whether an EvictionAutoScaler of the budget's name exists.
pub fn holding(
    budget: &Budget,
    pod: &Pod,
    webhooks: &[Webhook],
    is_autoscaled: bool,
) -> Option<&'static Operator> {
    find(|mark| match *mark {
        Mark::BudgetPrefix(prefix) => budget.metadata.name.starts_with(prefix),
        Mark::PodLabel(key, value) => pod.has_label(key, value),
        Mark::PodLabelBehind(key, value, hook) => {
            pod.has_label(key, value)
                && budget.allows_none()
                && webhooks.iter().any(|webhook| webhook.name == hook)
        }
        Mark::Primary(postgres) => {
            // Its second budget is for a bootstrap or a major upgrade, and no cordon releases it.
            let is_critical = budget.metadata.name.ends_with("-critical-op-pdb");
            postgres.is_primary(pod) && budget.allows_none() && !is_critical
        }
        Mark::Autoscaled => {
            let is_its_own =
                budget.metadata.annotations.owned_by.as_deref() == Some("EvictionAutoScaler");
            let scales = !pod.is_of_a_stateful_set();
            (is_autoscaled || is_its_own) && scales && budget.allows_none()
        }
        Mark::Denial(..) | Mark::Postponement(_) => false,
    })
}

/// As a clause, for a budget that an operator widens and narrows as a drain goes on.
pub fn operators_way(budget: &Budget, pod: &Pod) -> Option<String> {
    let Operator {
        name, gives_way, ..
    } = holding(budget, pod, &[], false)?;
    Some(format!(
        "{name} manages that budget, and lets the Pod go {gives_way}"
    ))
}

pub fn is_rooks(budget: &Budget) -> bool {
    budget.metadata.name.starts_with(ROOK_OSD)
}

pub fn denying(hook: &str, status: Option<u16>, words: &str) -> Option<&'static Operator> {
    find(|mark| match *mark {
        Mark::Denial(suffix, phrase) => hook.ends_with(suffix) && words.contains(phrase),
        Mark::Postponement(name) => hook == name && status == Some(429),
        _ => false,
    })
}

/// An operator that gives way by a switchover, and so needs a replica.
pub struct Postgres {
    pub name: &'static str,
    /// What to do without one.
    pub remedy: &'static str,
    cluster_label: &'static str,
    role_label: &'static str,
    primary_roles: &'static [&'static str],
    /// A replica that is still starting has this label, and no role yet. Jobs and poolers lack it.
    instance: (&'static str, &'static str),
}

const CNPG: Postgres = Postgres {
    name: "CloudNativePG",
    remedy: "Add an instance to the Postgres Cluster, or set its spec.enablePDB to false and accept the downtime.",
    cluster_label: "cnpg.io/cluster",
    role_label: "cnpg.io/instanceRole",
    primary_roles: &["primary"],
    instance: ("cnpg.io/podRole", "instance"),
};

const SPILO: Postgres = Postgres {
    name: "Zalando Postgres",
    remedy: "Raise numberOfInstances, or turn off the operator's enable_pod_disruption_budget and accept the downtime.",
    cluster_label: "cluster-name",
    role_label: "spilo-role",
    primary_roles: &["master", "primary"],
    instance: ("application", "spilo"),
};

impl Postgres {
    pub fn of_primary(pod: &Pod) -> Option<&'static Self> {
        [&CNPG, &SPILO]
            .into_iter()
            .find(|postgres| postgres.is_primary(pod))
    }

    fn is_primary(&self, pod: &Pod) -> bool {
        self.primary_roles
            .iter()
            .any(|role| pod.has_label(self.role_label, role))
    }

    /// The Pods of the primary's cluster, which its own budget does not select. An operator can be
    /// set to another label for that, and then all of its instances are.
    pub fn cluster(&self, primary: &Pod) -> Selector {
        let (key, value) = match primary.metadata.labels.get(self.cluster_label) {
            Some(cluster) => (self.cluster_label, cluster.as_str()),
            None => self.instance,
        };
        Expression::Equal(key.into(), value.into()).into()
    }

    pub fn is_replica(&self, pod: &Pod) -> bool {
        let is_instance = pod.has_label(self.instance.0, self.instance.1)
            || pod.has_label(self.role_label, "replica");
        is_instance && !self.is_primary(pod) && !pod.is_finished()
    }
}
