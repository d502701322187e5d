//! Which evictions to send. Pods that must get the same answer need one dry run between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::safety;
use crate::{
    knowledge::writes::eviction_target,
    model::{Attributes, Budgets, Labels, Namespaces, Pod, Policy, Webhook},
};

/// What an eviction can meet. None is what could not be read.
pub struct Obstacles<'a> {
    pub webhooks: Option<&'a [Webhook]>,
    pub policies: Option<Vec<Rc<Vec<Policy>>>>,
    pub budgets: Option<&'a Budgets>,
    pub namespaces: &'a Namespaces,
    /// The option `ask_eviction_webhooks`.
    pub vouched_for: &'a [String],
    pub is_read_only: bool,
}

#[derive(Default)]
pub struct Sorted<'a> {
    /// Each needs one dry run.
    pub classes: Vec<Vec<&'a Pod>>,
    /// For the other servers, whose budgets are the same: Pods that meet the same admission.
    pub by_admission: Vec<Vec<&'a Pod>>,
    /// No dry run may be sent for these.
    pub withheld: Vec<&'a Pod>,
    /// The webhooks because of which, each with its Pods.
    pub unasked: Vec<(&'a Webhook, Vec<&'a Pod>)>,
    /// The policies that those evictions would have met as well.
    pub unasked_policies: BTreeSet<String>,
}

/// As admission sees the eviction of this Pod.
pub fn request(pod: &Pod) -> Attributes {
    Attributes::new(
        "CREATE",
        eviction_target(&pod.metadata.namespace, &pod.metadata.name),
        Labels::new(),
    )
}

pub fn sort<'a>(pods: &[&'a Pod], obstacles: &Obstacles<'a>) -> Sorted<'a> {
    let Some(webhooks) = obstacles.webhooks else {
        return Sorted {
            withheld: pods.to_vec(),
            ..Sorted::default()
        };
    };
    let mut by_namespace: BTreeMap<&str, Vec<&Pod>> = BTreeMap::new();
    for pod in pods {
        by_namespace
            .entry(&pod.metadata.namespace)
            .or_default()
            .push(pod);
    }
    let (mut sorted, mut unasked) = (Sorted::default(), BTreeMap::new());
    for pods in by_namespace.into_values() {
        // A webhook's rules know no names, so it matches all of a namespace's evictions or none.
        let called = safety::may_be_called(webhooks, &request(pods[0]), obstacles.namespaces);
        let is_unsafe = |webhook: &&&Webhook| {
            obstacles.is_read_only || !safety::may_be_asked(webhook, obstacles.vouched_for)
        };
        if !obstacles.is_read_only && !called.iter().any(|webhook| is_unsafe(&webhook)) {
            sorted.add(&pods, !called.is_empty(), obstacles);
            continue;
        }
        for webhook in called.iter().filter(is_unsafe) {
            let key = (webhook.object(), &webhook.name);
            unasked
                .entry(key)
                .or_insert((*webhook, vec![]))
                .1
                .extend(&pods);
        }
        let policies = pods
            .iter()
            .flat_map(|pod| policies_on(pod, obstacles))
            .flatten();
        sorted.unasked_policies.extend(policies.map(str::to_owned));
        sorted.withheld.extend(pods);
    }
    sorted.unasked = unasked.into_values().collect();
    sorted
}

impl<'a> Sorted<'a> {
    /// For the Pods of one namespace.
    fn add(&mut self, pods: &[&'a Pod], meet_a_webhook: bool, obstacles: &Obstacles) {
        let (mut classes, mut by_admission) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for &pod in pods {
            let policies = policies_on(pod, obstacles);
            let budgets = obstacles.budgets.map(|all| all.covering(pod));
            let is_on_its_own = meet_a_webhook
                || budgets.is_none()
                || policies.as_ref().is_none_or(|it| !it.is_empty());
            let budgets: Vec<_> = budgets
                .iter()
                .flatten()
                .map(|budget| &budget.metadata.name)
                .collect();
            let state =
                (!budgets.is_empty()).then(|| (pod.is_exempt_from_budgets(), pod.is_healthy()));
            let class = (budgets, state, is_on_its_own.then_some(&pod.metadata.name));
            classes.entry(class).or_default().push(pod);
            by_admission.entry(policies).or_default().push(pod);
        }
        self.classes.extend(classes.into_values());
        self.by_admission.extend(by_admission.into_values());
    }
}

fn policies_on<'a>(pod: &Pod, obstacles: &'a Obstacles) -> Option<Vec<&'a str>> {
    let all = obstacles.policies.as_ref()?.iter().flat_map(|it| it.iter());
    let request = request(pod);
    // A mutation may label the Eviction, so an objectSelector is taken to hold.
    let may_match = |Policy { spec, .. }: &&Policy| {
        let scope = &spec.match_constraints;
        scope.has_rule_for(&request) && scope.may_select_namespace(&request, obstacles.namespaces)
    };
    Some(
        all.filter(may_match)
            .map(|policy| policy.metadata.name.as_str())
            .collect(),
    )
}
