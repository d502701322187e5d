//! Dry-runs evictions, and explains each cause once however many Pods it holds.

use std::{collections::BTreeMap, pin::pin};

use futures_util::{
    StreamExt,
    future::{join, join_all},
    stream,
};

use super::follow_up;
use crate::{
    cluster::{AT_ONCE, each},
    findings::{Finding, Outcome},
    knowledge::{
        Context, admission,
        admission::{Cause, PolicyFault, Refused, Sender},
        drain::{
            budgets, classes,
            classes::{Obstacles, Sorted},
            flags::located,
            safety::{self, Evictors, Unasked},
            webhooks,
        },
        writes::eviction,
    },
    model::{
        Attributes, Budgets, Fact, Hold, Known, Namespaces, Phase, Pod, Policy, Reach, User,
        Webhook, namespaces_of,
    },
};

/// Pods that are held for one reason.
struct Held<'a> {
    /// The first one's refusal. None if their budget was only judged as it is stored.
    refused: Option<Refused>,
    pods: Vec<&'a Pod>,
}

#[derive(Default)]
struct Holds<'a>(BTreeMap<String, Held<'a>>);

impl<'a> Holds<'a> {
    fn add(&mut self, pods: &[&'a Pod], refused: Option<Refused>, budgets: &Budgets) {
        let Some(first) = pods.first() else { return };
        let names: Vec<_> = budgets
            .covering(first)
            .iter()
            .map(|it| &it.metadata.name)
            .collect();
        let reason = match &refused {
            Some(refused) if !is_by_budgets(&refused.cause) || names.is_empty() => {
                let budget = is_by_budgets(&refused.cause)
                    .then_some((&first.metadata.namespace, &refused.cause));
                format!("{} {budget:?}", refused.reason(Some(&first.metadata.name)))
            }
            _ => format!("{} {names:?}", first.metadata.namespace),
        };
        self.0
            .entry(reason)
            .or_insert(Held {
                refused,
                pods: vec![],
            })
            .pods
            .extend(pods);
    }
}

fn is_by_budgets(cause: &Cause) -> bool {
    matches!(cause, Cause::Budget { .. } | Cause::BudgetOverlap)
}

/// Whether one server may say it and another not, and then of any Pod that meets the same admission.
fn is_outage(cause: &Cause) -> bool {
    match cause {
        Cause::Policy(refusal) => {
            !matches!(refusal.fault, PolicyFault::Denied | PolicyFault::Error)
        }
        Cause::Server(_) | Cause::Timeout | Cause::OutOfTime | Cause::WebhookFailed { .. } => true,
        _ => false,
    }
}

/// `budgets` and `webhooks` are None where they could not be read. `users` are those of the drains.
pub async fn rehearse(
    context: Context<'_>,
    pods: &[&Pod],
    budgets: Option<&Budgets>,
    webhooks: Option<&[Webhook]>,
    users: &[&Option<User>],
) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    let Some(first) = pods.first() else {
        return outcome;
    };
    // Without the policies no Pod can stand for another, which costs only time.
    let policies = join_all(
        Phase::BOTH.map(|phase| snapshot.policy_objects::<Policy>(phase, "admissionpolicies")),
    )
    .await;
    let policies = Fact::from_iter(
        policies
            .into_iter()
            .filter(|list| !matches!(list, Fact::Absent)),
    )
    .into_found();
    let any = classes::request(first);
    let on_evictions = || (webhooks.into_iter().flatten()).filter(|it| it.scope.has_rule_for(&any));
    let meets_webhooks = on_evictions().next().is_some();
    // Each server may know us by another name.
    let mut callers = join_all(context.senders().map(|it| it.caller(on_evictions()))).await;
    callers.dedup();
    let caller = <[Known; 1]>::try_from(callers)
        .map(|[it]| it)
        .unwrap_or_default();
    let info = |user: &&Option<User>| user.as_ref().map_or(caller.clone(), User::info);
    let evictors = &Evictors {
        real: users.iter().map(info).collect(),
        caller,
    };
    let mut all_policies = policies.iter().flatten().flat_map(|list| list.iter());
    let names = namespaces_of(pods);
    let namespaces = if meets_webhooks {
        outcome.require_namespaces(snapshot, &names).await
    } else if all_policies.any(|it| it.spec.match_constraints.has_rule_for(&any)) {
        snapshot.namespaces(&names).await.into_found()
    } else {
        None
    };
    let namespaces = &namespaces.unwrap_or_default();
    let vouched_for = &context.settings.ask_eviction_webhooks;
    let sorted = classes::sort(
        pods,
        &Obstacles {
            webhooks,
            policies,
            budgets,
            namespaces,
            vouched_for,
            is_read_only: context.settings.read_only,
            evictors,
        },
    );

    let none = Budgets::default();
    let evictor = |sender| Evictor {
        sender,
        budgets: budgets.unwrap_or(&none),
        webhooks: webhooks.unwrap_or_default(),
    };
    let on_others = join_all(
        context
            .senders()
            .skip(1)
            .map(|sender| evictor(sender).outages(&sorted)),
    );
    let (on_first, on_others) =
        join(evictor(context.first_sender()).verdicts(&sorted), on_others).await;
    let unasked = sorted.unasked.iter().map(|(webhook, why, pods)| {
        unasked(
            context.first_sender(),
            webhook,
            *why,
            pods,
            namespaces,
            evictors,
        )
    });
    if context.settings.read_only {
        outcome.absorb(Outcome::untried(
            "budgets were judged as stored, and evictions were",
        ));
    } else {
        for name in &sorted.unasked_policies {
            let what = format!("what the policy {name} says of some evictions is not known");
            outcome.gap(what, "they were not tried");
        }
        outcome.extend(webhooks.is_none().then(safety::none_tried));
    }
    [outcome, on_first]
        .into_iter()
        .chain(on_others)
        .chain(each(unasked).await)
        .collect()
}

/// A webhook that is not called can still be seen to be down.
async fn unasked(
    sender: Sender<'_>,
    webhook: &Webhook,
    why: Unasked,
    pods: &[&Pod],
    namespaces: &Namespaces,
    evictors: &Evictors,
) -> Outcome {
    let mut outcome = Outcome::default();
    if !sender.server.is_read_only {
        let is_harmless = follow_up::allows_evictions(sender.snapshot, webhook).await;
        outcome.absorb(affecting(
            safety::not_tried(webhook, why, is_harmless),
            pods,
        ));
    }
    let is_certain = |pod: &&Pod| {
        let matches = |it: &Attributes| webhook.reach(it, namespaces) == Reach::Matches;
        namespaces.0.contains_key(&pod.metadata.namespace)
            && (evictors.real_requests(&classes::request(pod)).iter()).all(matches)
    };
    let certain: Vec<_> = pods.iter().copied().filter(is_certain).collect();
    if webhook.fails_closed() && !certain.is_empty() {
        let facts = admission::behind(sender.snapshot, webhook.clone()).await;
        outcome.extend(
            admission::webhook::down("evictions", &facts).map(|it| affecting(it, &certain)),
        );
        if let Some(backends) = facts.backends {
            outcome.require_backends(sender.snapshot, &backends);
        }
    }
    outcome
}

fn affecting(mut finding: Finding, pods: &[&Pod]) -> Finding {
    finding.part = finding.part.or(pods.first().map(|pod| pod.part()));
    finding.affecting(pods.iter().map(|pod| located(pod)))
}

#[derive(Clone, Copy)]
struct Evictor<'a> {
    sender: Sender<'a>,
    budgets: &'a Budgets,
    webhooks: &'a [Webhook],
}

impl<'a> Evictor<'a> {
    /// Every Pod's: by a dry run of its class or, where none was sent, by its stored budgets.
    async fn verdicts(self, sorted: &Sorted<'a>) -> Outcome {
        let (mut holds, unasked) = self
            .ask(&sorted.classes, |pod| self.budgets.hold(pod).is_some())
            .await;
        // Admission refuses first, and that refusal may be ignored, or heal.
        let is_by_admission = |held: &&Held| {
            held.refused
                .as_ref()
                .is_some_and(|it| !is_by_budgets(&it.cause))
        };
        let behind_admission: Vec<_> = holds
            .0
            .values()
            .filter(is_by_admission)
            .flat_map(|held| held.pods.clone())
            .collect();
        for &pod in unasked
            .iter()
            .flatten()
            .chain(&sorted.withheld)
            .chain(&behind_admission)
        {
            if self.budgets.hold(pod).is_some() {
                holds.add(&[pod], None, self.budgets);
            }
        }
        self.explain(holds, unasked).await
    }

    async fn outages(self, sorted: &Sorted<'a>) -> Outcome {
        let (mut holds, unasked) = self.ask(&sorted.by_admission, |_| false).await;
        holds
            .0
            .retain(|_, held| held.refused.as_ref().is_some_and(|it| is_outage(&it.cause)));
        self.explain(holds, unasked).await
    }

    /// Stops at an outage, which would only repeat itself, and gives back the classes left.
    async fn ask<'c>(
        self,
        classes: &'c [Vec<&'a Pod>],
        should_be_held: impl Fn(&Pod) -> bool,
    ) -> (Holds<'a>, &'c [Vec<&'a Pod>]) {
        let asked = stream::iter(classes).map(|class| self.ask_one_of(class, &should_be_held));
        let (mut holds, mut answers) =
            (Holds::default(), pin!(asked.buffered(AT_ONCE).enumerate()));
        while let Some((index, answer)) = answers.next().await {
            if let Some((refused, pods)) = answer {
                let ends = is_outage(&refused.cause);
                holds.add(pods, Some(refused), self.budgets);
                if ends {
                    return (holds, &classes[index + 1..]);
                }
            }
        }
        (holds, &[])
    }

    /// A Pod that has gone or changed since it was listed cannot speak for the others.
    async fn ask_one_of<'c>(
        self,
        class: &'c [&'a Pod],
        should_be_held: impl Fn(&Pod) -> bool,
    ) -> Option<(Refused, &'c [&'a Pod])> {
        for (index, pod) in class.iter().enumerate() {
            let refused = match self
                .sender
                .send(&eviction(&pod.metadata.namespace, &pod.metadata.name))
                .await
            {
                Ok(_) if should_be_held(pod) => continue,
                Ok(_) => return None,
                Err(refused) => refused,
            };
            match refused.cause {
                // They all go with their namespace, which suits the drain.
                Cause::NamespaceUnavailable { .. } => return None,
                // kubectl takes a webhook's 404 for that too.
                Cause::NotFound | Cause::WebhookDenied { .. }
                    if refused.failure.status() == Some(404) => {}
                _ => return Some((refused, &class[index..])),
            }
        }
        None
    }

    async fn explain(self, holds: Holds<'a>, unasked: &[Vec<&Pod>]) -> Outcome {
        let outcomes = each(holds.0.values().map(async |held| {
            let outcome = self.explain_held(held).await;
            outcome.map(|it| affecting(it, &held.pods))
        }));
        let mut outcome: Outcome = outcomes.await.into_iter().collect();
        if !unasked.is_empty() {
            outcome.gap(
                "the remaining evictions were not tried",
                "one failed for no fault of its Pod",
            );
        }
        outcome
    }

    async fn explain_held(self, Held { refused, pods }: &Held<'_>) -> Outcome {
        let (Sender { server, snapshot }, pod, mut outcome) =
            (self.sender, pods[0], Outcome::default());
        let hold = match refused.as_ref().map(|refused| &refused.cause) {
            Some(Cause::Budget { name }) => self
                .budgets
                .named(&pod.metadata.namespace, name)
                .map(Hold::Budget),
            Some(Cause::BudgetOverlap) => Some(Hold::Overlap),
            Some(_) => None,
            None => self.budgets.hold(pod),
        };
        let by_budgets = match hold {
            Some(Hold::Budget(budget)) => {
                Some(follow_up::budget(snapshot, budget, pods, self.webhooks, &mut outcome).await)
            }
            Some(Hold::Overlap) => budgets::overlap(pod, self.budgets),
            None => None,
        };
        match (by_budgets, refused) {
            (Some(finding), Some(refused)) => {
                outcome.absorb(admission::confirm(server, finding, refused).await)
            }
            (finding, None) => outcome.extend(finding.map(|it| {
                it.seen("This comes from the budget's stored status. No eviction was sent.")
            })),
            (None, Some(refused)) => {
                let write = eviction(&pod.metadata.namespace, &pod.metadata.name);
                outcome = self.sender.conclude(&write, &Err(refused.clone())).await;
                let standstill = match webhooks::denied_on_purpose(refused) {
                    Some(it) => {
                        follow_up::standstill(snapshot, it, "these Pods", pods, &mut outcome).await
                    }
                    None => None,
                };
                outcome = outcome.map(|it| webhooks::as_eviction(it, refused, standstill.as_ref()));
            }
        }
        outcome
    }
}
