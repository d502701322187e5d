//! Which evictions to send. Pods that must get the same answer need one dry run between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::safety::{self, Evictors, Unasked};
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
    pub evictors: &'a Evictors,
}

impl Obstacles<'_> {
    /// Whether a policy may change the eviction.
    fn may_mutate(&self, eviction: &Attributes) -> bool {
        let mutates = |Policy { spec, .. }: &Policy| {
            !spec.mutations.is_empty()
                && spec.match_constraints.may_cover(eviction, self.namespaces)
        };
        let lists = self.policies.iter().flatten();
        lists.flat_map(|it| it.iter()).any(mutates)
    }
}

#[derive(Default)]
pub struct Sorted<'a> {
    /// Each needs one dry run.
    pub classes: Vec<Vec<&'a Pod>>,
    /// For the other servers, whose budgets are the same: Pods that meet the same admission.
    pub by_admission: Vec<Vec<&'a Pod>>,
    /// No dry run may be sent for these.
    pub withheld: Vec<&'a Pod>,
    /// The webhooks whose word on some Pods is not had, each with those Pods.
    pub unasked: Vec<(&'a Webhook, Unasked, Vec<&'a Pod>)>,
    /// The policies that real evictions may meet, and no dry run does.
    pub unasked_policies: BTreeSet<String>,
}

/// As admission sees the eviction of this Pod.
pub fn request(pod: &Pod) -> Attributes {
    Attributes::new(
        "CREATE",
        eviction_target(&pod.metadata.namespace, &pod.metadata.name),
        Labels::new(),
    )
    .with_no_other_labels()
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
        // A webhook's rules know no names, so they cover all of a namespace's evictions or none.
        let mut any = request(pods[0]);
        any.target.name = None;
        any.is_mutated = safety::may_be_mutated(webhooks, &any, obstacles.namespaces)
            || obstacles.may_mutate(&any);
        if obstacles.policies.is_none() {
            any.sure_labels = None;
        }
        let mut in_scope = safety::in_scope(webhooks, &any, obstacles.namespaces);
        in_scope
            .retain(|it| obstacles.evictors.may_call(&it.match_conditions, &any) != (false, false));
        let mut sent = vec![];
        for pod in pods {
            let mut eviction = any.clone();
            eviction.target.name = Some(pod.metadata.name.clone());
            let mut is_withheld = obstacles.is_read_only;
            for &webhook in &in_scope {
                let (by_us, for_real) = obstacles
                    .evictors
                    .may_call(&webhook.match_conditions, &eviction);
                let is_safe = safety::may_be_asked(webhook, obstacles.vouched_for);
                let why = match (by_us, for_real) {
                    (_, true) if obstacles.is_read_only => Unasked::MayAct,
                    (true, _) if !is_safe => Unasked::MayAct,
                    (false, true) => Unasked::ExemptsDryRun,
                    _ => continue,
                };
                is_withheld |= why == Unasked::MayAct;
                let entry = unasked.entry((webhook.object(), &webhook.name, why));
                entry.or_insert((webhook, why, vec![])).2.push(pod);
            }
            let missed = policies_on(pod, obstacles, |by_us, for_real| {
                for_real && (is_withheld || !by_us)
            });
            sorted
                .unasked_policies
                .extend(missed.into_iter().flatten().map(str::to_owned));
            match is_withheld {
                true => sorted.withheld.push(pod),
                false => sent.push(pod),
            }
        }
        sorted.add(&sent, !in_scope.is_empty(), obstacles);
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
            let policies = policies_on(pod, obstacles, |by_us, _| by_us);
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

/// `counts` is told whether our dry run may meet a policy, and whether the real eviction may.
fn policies_on<'a>(
    pod: &Pod,
    obstacles: &'a Obstacles,
    counts: impl Fn(bool, bool) -> bool,
) -> Option<Vec<&'a str>> {
    let all = obstacles.policies.as_ref()?.iter().flat_map(|it| it.iter());
    // A mutation may label the Eviction, so an objectSelector is taken to hold.
    let request = Attributes {
        is_mutated: true,
        ..request(pod)
    };
    let in_scope = |Policy { spec, .. }: &&Policy| {
        let scope = &spec.match_constraints;
        scope.has_rule_for(&request) && scope.may_select_namespace(&request, obstacles.namespaces)
    };
    let name = |policy: &'a Policy| {
        let (by_us, for_real) = obstacles
            .evictors
            .may_call(&policy.spec.match_conditions, &request);
        counts(by_us, for_real).then_some(policy.metadata.name.as_str())
    };
    Some(all.filter(in_scope).filter_map(name).collect())
}
