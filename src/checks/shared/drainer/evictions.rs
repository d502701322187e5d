//! Dry-runs evictions, and explains each cause once however many Pods it holds.

use std::{collections::BTreeMap, future::ready, pin::pin};

use futures_util::{StreamExt, future::join, stream};
use k8s_openapi::api::{autoscaling::v1::Scale, core::v1 as core};

use super::{Budgets, part};
use crate::{
    checks::{
        AT_ONCE, Context, Outcome, each,
        shared::{attempt, explain, reads},
    },
    cluster::{Query, Server},
    diagnosis::{
        cause::{Cause, Refused},
        drain::{budgets, located, operators, safety, webhooks},
    },
    model::{
        admission::Webhook,
        answer::Fact,
        budget::{self, Hold},
        objects::Pod,
        request::Target,
    },
    report::Finding,
    upgrade,
};

/// Pods that were refused for one reason, with the first one's refusal.
struct Held<'a> {
    refused: Refused,
    pods: Vec<&'a Pod>,
}

/// `hooks` is None where they could not be read.
pub async fn rehearse(
    context: Context<'_>,
    pods: &[&Pod],
    budgets: &Budgets,
    hooks: Option<&[Webhook]>,
) -> Outcome {
    let on_evictions = |hook: &Webhook| {
        hook.scope
            .has_rule_for(&(&upgrade::eviction("", "")).into())
    };
    let namespaces = match hooks {
        Some(hooks) if hooks.iter().any(on_evictions) => reads::namespaces(context.lead).await,
        _ => Fact::Absent,
    };
    let namespaces = namespaces.found().cloned().unwrap_or_default();
    let (mut outcome, mut safe) = (Outcome::default(), Vec::new());
    for pod in pods {
        let eviction = upgrade::eviction(&pod.metadata.namespace, &pod.metadata.name);
        let warnings = hooks.map_or(vec![safety::none_tried()], |hooks| {
            safety::may_be_called(hooks, &(&eviction).into(), &namespaces)
                .into_iter()
                .filter(|hook| !safety::may_be_asked(hook, &context.settings.ask_eviction_webhooks))
                .map(safety::not_tried)
                .collect()
        });
        if warnings.is_empty() {
            safe.push(*pod);
            continue;
        }
        let nearby = budgets.within(&pod.metadata.namespace);
        let held = match budget::hold(pod, nearby) {
            Some(Hold::Budget(budget)) => {
                let (name, hooks) = (&budget.metadata.name, hooks.unwrap_or_default());
                Some(by_budget(context.lead, pod, name, budgets, hooks).await)
            }
            Some(Hold::Overlap) => Some(budgets::overlap(pod, nearby)),
            None => None,
        };
        let findings = warnings.into_iter().chain(held);
        outcome
            .findings
            .extend(findings.map(|finding| finding.affecting([located(pod)]).in_part(part(pod))));
    }
    outcome.absorb(dry_run(context, &safe, budgets, hooks.unwrap_or_default()).await);
    outcome
}

async fn dry_run(
    context: Context<'_>,
    pods: &[&Pod],
    budgets: &Budgets,
    hooks: &[Webhook],
) -> Outcome {
    // Budgets are the same on every server. One Pod shows whether another server's admission is.
    let on_each = context
        .servers
        .iter()
        .enumerate()
        .map(async |(index, server)| {
            let sample = if index == 0 {
                pods
            } else {
                pods.get(..1).unwrap_or_default()
            };
            let (mut held, complete) = refusals(server, sample, budgets).await;
            held.retain(|held| index == 0 || is_outage(&held.refused.cause));
            let mut outcome: Outcome = each(
                held.iter()
                    .map(|held| explain_held(server, held, budgets, hooks)),
            )
            .await
            .into_iter()
            .collect();
            if !complete {
                outcome.skipped.push(
                    "the remaining evictions, after one that failed for no fault of its Pod".into(),
                );
            }
            outcome
        });
    each(on_each).await.into_iter().collect()
}

fn is_outage(cause: &Cause) -> bool {
    match cause {
        Cause::Policy(refusal) => refusal.binding.is_none(),
        Cause::Server(_) | Cause::Timeout | Cause::WebhookFailed { .. } => true,
        _ => false,
    }
}

/// Stops at an outage, which would only repeat itself for thousands of Pods; and says whether it
/// got to the end.
async fn refusals<'a>(
    server: &Server,
    pods: &[&'a Pod],
    budgets: &Budgets,
) -> (Vec<Held<'a>>, bool) {
    let evict = async |pod: &'a Pod| {
        (
            pod,
            attempt::send(
                server,
                &upgrade::eviction(&pod.metadata.namespace, &pod.metadata.name),
            )
            .await,
        )
    };
    let attempts = stream::iter(pods.iter().copied())
        .map(evict)
        .buffered(AT_ONCE);
    let mut refusals = pin!(
        attempts.filter_map(|(pod, attempt)| ready(attempt.err().map(|refused| (pod, refused))))
    );
    let mut held = BTreeMap::new();
    while let Some((pod, refused)) = refusals.next().await {
        let namespace = &pod.metadata.namespace;
        let reason = match &refused.cause {
            // Gone, or going with its namespace: either suits the drain.
            Cause::NotFound | Cause::NamespaceUnavailable { .. } => continue,
            cause if is_outage(cause) => {
                return (
                    held.into_values()
                        .chain([Held {
                            refused,
                            pods: vec![pod],
                        }])
                        .collect(),
                    pods.len() == 1,
                );
            }
            Cause::Budget { name } => format!("budget {namespace}/{name}"),
            Cause::BudgetOverlap => {
                let covering = budgets
                    .within(namespace)
                    .iter()
                    .filter(|budget| budget.covers(pod));
                covering.fold(format!("overlap {namespace}"), |reason, budget| {
                    format!("{reason}/{}", budget.metadata.name)
                })
            }
            // One webhook may give way for one Pod and not for the next.
            Cause::WebhookDenied { hook, words } => {
                format!(
                    "webhook {hook} {:?} {}",
                    refused.failure.status(),
                    operators::denying(hook, words).is_some()
                )
            }
            Cause::Policy(refusal) => format!("policy {}", refusal.policy),
            _ => refused.failure.to_string(),
        };
        held.entry(reason)
            .or_insert(Held {
                refused,
                pods: vec![],
            })
            .pods
            .push(pod);
    }
    (held.into_values().collect(), true)
}

async fn explain_held(
    server: &Server,
    Held { refused, pods }: &Held<'_>,
    all: &Budgets,
    hooks: &[Webhook],
) -> Outcome {
    let Some(pod) = pods.first() else {
        return Outcome::default();
    };
    let namespace = &pod.metadata.namespace;
    let mut outcome = match &refused.cause {
        Cause::Budget { name } => explain::settle(
            server,
            by_budget(server, pod, name, all, hooks).await,
            refused,
        )
        .await
        .into(),
        Cause::BudgetOverlap => explain::settle(
            server,
            budgets::overlap(pod, all.within(namespace)),
            refused,
        )
        .await
        .into(),
        _ => {
            attempt::conclude(
                server,
                &upgrade::eviction(namespace, &pod.metadata.name),
                &Err(refused.clone()),
            )
            .await
        }
    };
    let recast = |finding: Finding| {
        if finding.code.is_plain_denial() {
            webhooks::eviction_denied(finding, refused)
        } else {
            finding
        }
    };
    let findings = outcome.findings.into_iter().map(recast);
    outcome.findings = findings
        .map(|finding| finding.affecting(pods.iter().map(|pod| located(pod))))
        .collect();
    outcome.in_part(&part(pod))
}

async fn by_budget(
    server: &Server,
    pod: &Pod,
    name: &str,
    all: &Budgets,
    hooks: &[Webhook],
) -> Finding {
    let namespace = &pod.metadata.namespace;
    let Some(budget) = all
        .within(namespace)
        .iter()
        .find(|budget| budget.metadata.name == name)
    else {
        return budgets::unread(namespace, name);
    };
    let peers = async {
        let Some(selector) = operators::postgres_cluster(pod).or(budget.selector().cloned()) else {
            return Fact::Absent;
        };
        server
            .list(
                &Target::of::<core::Pod>().within(namespace),
                &Query::labelled(selector),
            )
            .await
    };
    let replicas = async {
        let scaled = pod
            .metadata
            .controller()
            .filter(|owner| ["ReplicaSet", "StatefulSet"].contains(&owner.kind.as_str()));
        let Some(owner) = scaled.filter(|_| budget.allows_none()) else {
            return Fact::Absent;
        };
        let set = Target::new("apps/v1", &format!("{}s", owner.kind.to_lowercase()))
            .within(namespace)
            .named(&owner.name);
        let scale = server
            .get::<Scale>(&Target {
                subresource: Some("scale"),
                ..set
            })
            .await;
        scale.and_then(|scale| scale.spec?.replicas?.try_into().ok())
    };
    let (peers, replicas) = join(peers, replicas).await;
    budgets::refusing(budget, pod, &budgets::Facts { peers, replicas }, hooks)
}
