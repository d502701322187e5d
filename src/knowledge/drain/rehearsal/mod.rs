//! Rehearses `kubectl drain`, for each node as if it alone were drained: the reads and dry runs.

mod evictions;
mod follow_up;
mod losses;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use futures_util::future::{join, join_all, join3};
use k8s_openapi::api::core::v1 as core;

pub use self::{
    follow_up::{explain_stored_hold, storage},
    losses::{explain_loss, lost_webhooks},
};
use super::{Flags, budgets, pods};
use crate::{
    cluster::{Query, Snapshot, each},
    findings::{Finding, Outcome},
    knowledge::Context,
    model::{Attributes, Budgets, Fact, Part, Pod, Target, User, namespaces_of},
};

/// The Job controller, for one, takes its finalizer off within a second.
const FINALIZER_TIME: Duration = Duration::from_millis(2500);

pub struct Drain<'a> {
    /// None for every node.
    pub nodes: Option<BTreeSet<&'a str>>,
    pub flags: Flags,
    /// What the upgrade writes afterwards, besides the Node.
    pub later_writes: Vec<Attributes>,
    /// Its rollout is played too.
    pub is_played: bool,
    /// Who drains, and writes those, if not the caller.
    pub user: Option<User>,
}

impl Drain<'_> {
    fn reaches(&self, pod: &Pod) -> bool {
        !pod.node().is_empty()
            && self
                .nodes
                .as_ref()
                .is_none_or(|nodes| nodes.contains(pod.node()))
    }

    fn removes(&self, pod: &Pod) -> bool {
        self.reaches(pod) && self.flags.removes(pod)
    }
}

/// Several drains share their reads, and a Pod that more than one removes is evicted once.
pub async fn rehearse(context: Context<'_>, drains: &[Drain<'_>]) -> Outcome {
    let (snapshot, mut outcome) = (context.snapshot, Outcome::default());
    if drains.is_empty() {
        return outcome;
    }
    let (listed, webhooks) = join(read_pods(context, drains), snapshot.webhooks()).await;
    let webhooks = outcome.require(snapshot, "the webhook configurations", webhooks);
    let mut listed = outcome
        .require(snapshot, "the Pods", listed)
        .unwrap_or_default();
    listed.sort_by(|a, b| place(a).cmp(&place(b)));
    listed.dedup_by(|a, b| place(a) == place(b));
    let by_any = |applies: fn(&Flags) -> bool| -> Vec<&Pod> {
        let is_removed = |pod: &&Pod| {
            drains
                .iter()
                .any(|drain| applies(&drain.flags) && drain.removes(pod))
        };
        listed.iter().map(Rc::as_ref).filter(is_removed).collect()
    };
    let (evicted, awaited) = (
        by_any(|flags| flags.evict),
        by_any(|flags| !flags.skip_stuck),
    );
    let namespaces = namespaces_of(&evicted);
    let budgets = snapshot.budgets(&namespaces).await;
    let budgets = outcome.require(snapshot, "the PodDisruptionBudgets", budgets);

    let webhooks = webhooks.as_deref().map(Vec::as_slice);
    let of_drains = drains.iter().map(async |drain| {
        let mut leaving: BTreeMap<&str, Vec<&Pod>> = BTreeMap::new();
        for pod in listed.iter().filter(|pod| drain.removes(pod)) {
            leaving.entry(pod.node()).or_default().push(pod);
        }
        let (leaving, mut outcome) = (Vec::from_iter(leaving.into_values()), Outcome::default());
        let all = webhooks.unwrap_or_default();
        let losses = lost_webhooks(snapshot, all, &leaving, &mut outcome).await;
        let runner = match &drain.user {
            Some(user) => user.info(),
            None => {
                context
                    .first_sender()
                    .caller(losses.iter().map(|it| it.webhook))
                    .await
            }
        };
        let explained =
            (losses.iter()).map(|it| explain_loss(snapshot, it, &drain.later_writes, &runner));
        outcome.extend(each(explained).await);
        let reached = listed.iter().filter(|pod| drain.reaches(pod));
        outcome.extend(reached.filter_map(|pod| pods::refused(pod, &drain.flags)));
        for pods in &leaving {
            outcome.extend(pods::outlasting(pods, &drain.flags));
            let budgets = budgets.iter().filter(|_| drain.flags.evict);
            outcome.extend(budgets.flat_map(|budgets| crowded(pods, budgets, drain)));
        }
        outcome
    });
    let in_question: Vec<_> = evicted
        .into_iter()
        .filter(|pod| is_wanted(context, pod, budgets.as_ref()))
        .collect();
    let users = Vec::from_iter(drains.iter().map(|drain| &drain.user));
    let (of_drains, stuck, of_evictions) = join3(
        each(of_drains),
        join_all(awaited.into_iter().filter_map(|pod| stuck(snapshot, pod))),
        evictions::rehearse(context, &in_question, budgets.as_ref(), webhooks, &users),
    )
    .await;
    outcome.extend(stuck.into_iter().flatten());
    [outcome, of_evictions]
        .into_iter()
        .chain(of_drains)
        .collect()
}

fn place(pod: &Pod) -> (&str, &str) {
    (&pod.metadata.namespace, &pod.metadata.name)
}

fn is_wanted(context: Context<'_>, pod: &Pod, budgets: Option<&Budgets>) -> bool {
    let by_budget = |all: &Budgets| {
        all.covering(pod)
            .iter()
            .any(|budget| context.wants(&budget.part()))
    };
    context.parts.is_none() || context.wants(&pod.part()) || budgets.is_some_and(by_budget)
}

/// In a waiting round only those of its parts, however many nodes they are on.
async fn read_pods(context: Context<'_>, drains: &[Drain<'_>]) -> Fact<Vec<Rc<Pod>>> {
    let snapshot = context.snapshot;
    let Some(parts) = context.parts else {
        let named: Option<Vec<_>> = drains.iter().map(|drain| drain.nodes.as_ref()).collect();
        return match named {
            Some(named) => {
                snapshot
                    .pods_on(&named.into_iter().flatten().copied().collect())
                    .await
            }
            None => snapshot.scheduled_pods().await,
        };
    };
    let lists = each(parts.iter().map(async |part| match part {
        Part::Node(name) => snapshot.pods_on_node(name).await,
        Part::Pod { namespace, name } => snapshot.pods_named(namespace, name).await,
        Part::Budget { namespace, name } => {
            match snapshot.budgets(&[namespace.as_str()].into()).await {
                Fact::Found(budgets) => {
                    match budgets.named(namespace, name).and_then(|it| it.selector()) {
                        Some(selector) => snapshot.pods_labelled(namespace, selector).await,
                        None => Fact::Found(vec![]),
                    }
                }
                unread => unread.and_then(|_| None),
            }
        }
        _ => Fact::Found(vec![]),
    }));
    Fact::from_iter(lists.await).map(|lists| lists.concat())
}

fn stuck<'a>(
    snapshot: &'a Snapshot<'_>,
    pod: &'a Pod,
) -> Option<impl Future<Output = Option<Finding>>> {
    let finding = pods::stuck_terminating(pod, snapshot.now())?;
    Some(async move {
        let target = Target::of::<core::Pod>().within(&pod.metadata.namespace);
        let own = Query::field("metadata.name", &pod.metadata.name);
        let is_gone = |found: &[Pod]| found.iter().all(|it| it.metadata.uid != pod.metadata.uid);
        let goes = pods::is_barely_overdue(pod, snapshot.now())
            && snapshot
                .comes_to(&target, &own, FINALIZER_TIME, is_gone)
                .await;
        (!goes).then_some(finding)
    })
}

/// For the Pods of one node.
fn crowded(pods: &[&Pod], all: &Budgets, drain: &Drain) -> Vec<Finding> {
    let nearby = namespaces_of(pods)
        .into_iter()
        .flat_map(|it| all.within(it));
    Vec::from_iter(
        nearby.filter_map(|it| budgets::crowded(it, pods, drain.flags.timeout, drain.is_played)),
    )
}
