//! PodDisruptionBudgets.

use std::{collections::BTreeMap, rc::Rc};

use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use kube::core::{Selector, SelectorExt};
use serde::{Deserialize, de::IgnoredAny};

use super::{Conditions, Meta, Object, Part, Pod};

/// With more evictions than this unconfirmed, the server refuses the next.
const MOST_DISRUPTED: usize = 2000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub metadata: Meta,
    spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    /// None selects nothing, and an empty one everything.
    #[serde(deserialize_with = "compile")]
    selector: Option<Selector>,
    unhealthy_pod_eviction_policy: String,
    min_available: Option<IntOrString>,
}

fn compile<'de, D: serde::Deserializer<'de>>(selector: D) -> Result<Option<Selector>, D::Error> {
    Ok(Option::<LabelSelector>::deserialize(selector)?
        .and_then(|selector| selector.try_into().ok()))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    observed_generation: i64,
    pub disruptions_allowed: usize,
    pub current_healthy: usize,
    pub desired_healthy: usize,
    pub expected_pods: usize,
    pub conditions: Conditions,
    disrupted_pods: BTreeMap<String, IgnoredAny>,
}

impl Budget {
    pub fn object(&self) -> Object {
        self.metadata.object("PodDisruptionBudget")
    }

    pub fn part(&self) -> Part {
        Part::Budget {
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
        }
    }

    /// Any other limit needs the Pods' controller to say how many there should be.
    pub fn has_whole_min_available(&self) -> bool {
        matches!(self.spec.min_available, Some(IntOrString::Int(_)))
    }

    pub fn selector(&self) -> Option<&Selector> {
        self.spec.selector.as_ref()
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.metadata.namespace
            && self
                .selector()
                .is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }

    /// Whether it would allow no eviction even with every Pod that it counts healthy.
    pub fn allows_none(&self) -> bool {
        !self.is_stale() && self.status.desired_healthy >= self.status.expected_pods
    }

    /// Whether the disruption controller has yet to see its latest spec.
    pub fn is_stale(&self) -> bool {
        self.status.observed_generation < self.metadata.generation
    }

    pub fn always_lets_unready_pods_go(&self) -> bool {
        self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    }

    fn lets_go(&self, pod: &Pod) -> bool {
        let status = &self.status;
        let is_met = (1..=status.current_healthy).contains(&status.desired_healthy);
        let spends_nothing = !pod.is_healthy() && (is_met || self.always_lets_unready_pods_go());
        spends_nothing
            || (!self.is_stale()
                && status.disruptions_allowed > 0
                && status.disrupted_pods.len() <= MOST_DISRUPTED)
    }
}

/// Why the API server would refuse an eviction that admission has let through.
#[derive(Clone, Copy, Debug)]
pub enum Hold<'a> {
    Budget(&'a Budget),
    /// More than one budget selects the Pod.
    Overlap,
}

/// Budgets by namespace.
#[derive(Clone, Debug, Default)]
pub struct Budgets(BTreeMap<String, Vec<Rc<Budget>>>);

impl FromIterator<Rc<Budget>> for Budgets {
    fn from_iter<I: IntoIterator<Item = Rc<Budget>>>(budgets: I) -> Self {
        let mut all = Self::default();
        for budget in budgets {
            all.0
                .entry(budget.metadata.namespace.clone())
                .or_default()
                .push(budget);
        }
        all
    }
}

impl Budgets {
    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Budget> + use<'_> {
        self.0.get(namespace).into_iter().flatten().map(Rc::as_ref)
    }

    pub fn named(&self, namespace: &str, name: &str) -> Option<&Budget> {
        self.within(namespace)
            .find(|budget| budget.metadata.name == name)
    }

    pub fn covering(&self, pod: &Pod) -> Vec<&Budget> {
        self.within(&pod.metadata.namespace)
            .filter(|budget| budget.covers(pod))
            .collect()
    }

    /// The API server's own eviction rules, in its order.
    pub fn hold(&self, pod: &Pod) -> Option<Hold<'_>> {
        match self.covering(pod)[..] {
            _ if pod.is_exempt_from_budgets() => None,
            [] => None,
            [only] => (!only.lets_go(pod)).then_some(Hold::Budget(only)),
            [_, _, ..] => Some(Hold::Overlap),
        }
    }
}
