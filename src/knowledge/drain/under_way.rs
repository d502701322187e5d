//! What holds up a drain that has begun, by the stored objects alone.

use std::{collections::BTreeMap, rc::Rc};

use super::{Flags, classes, explain_stored_hold, flags::located, pods};
use crate::{
    cluster::{Snapshot, each},
    findings::{Finding, Outcome},
    knowledge::{
        admission,
        writes::{self, background},
    },
    model::{Attributes, Known, Namespaces, Node, Pod, Reach, Webhook, namespaces_of, scheduling},
};

/// Those of `all` that the drain of this cordoned node still waits for.
pub fn left(node: &Node, all: &[Rc<Pod>], flags: &Flags) -> Vec<Rc<Pod>> {
    // kubectl lists the Pods once, so it does not wait for one that came back to the node.
    let came_later = |pod: &Pod| {
        (node.cordoned_at())
            .is_some_and(|cordoned| pod.metadata.creation_timestamp > Some(cordoned))
            && scheduling::tolerates_a_cordon(&pod.spec.placement().tolerations)
    };
    let is_gone = |pod: &Pod| pod.is_finished() && pod.metadata.deletion_timestamp.is_none();
    let here = all.iter().filter(|pod| pod.node() == node.name());
    let left = here.filter(|pod| flags.removes(pod) && !is_gone(pod) && !came_later(pod));
    left.cloned().collect()
}

/// For the Pods on a node, whether the drain removes them or not.
pub fn refusals<'a>(all: &'a [Rc<Pod>], flags: &'a Flags) -> impl Iterator<Item = Finding> {
    all.iter().filter_map(|pod| pods::refused(pod, flags))
}

/// Why the Pods that are `left` do not go.
pub async fn holds(snapshot: &Snapshot<'_>, left: &[Rc<Pod>], flags: &Flags) -> Outcome {
    let stuck = left.iter().filter(|_| !flags.skip_stuck);
    let mut outcome =
        Outcome::from_iter(stuck.filter_map(|pod| pods::stuck_terminating(pod, snapshot.now())));
    let unevicted = left.iter().map(Rc::as_ref);
    let unevicted =
        unevicted.filter(|pod| flags.evict && pod.metadata.deletion_timestamp.is_none());
    let unevicted = Vec::from_iter(unevicted);
    if unevicted.is_empty() {
        return outcome;
    }
    let budgets = snapshot.budgets(&namespaces_of(&unevicted)).await;
    let budgets = outcome.require(snapshot, "the PodDisruptionBudgets", budgets);
    let budgets = budgets.unwrap_or_default();
    let mut by_budget = BTreeMap::<_, Vec<&Pod>>::new();
    for &pod in unevicted.iter().filter(|pod| budgets.hold(pod).is_some()) {
        let covering = Vec::from_iter(budgets.covering(pod).iter().map(|it| it.object()));
        by_budget.entry(covering).or_default().push(pod);
    }
    for pods in by_budget.values() {
        let held = explain_stored_hold(snapshot, pods, &budgets, &mut outcome).await;
        outcome.extend(held.map(|it| it.affecting(pods.iter().map(|pod| located(pod)))));
    }
    outcome.absorb(unanswered_evictions(snapshot, &unevicted).await);
    outcome
}

async fn unanswered_evictions(snapshot: &Snapshot<'_>, pods: &[&Pod]) -> Outcome {
    let mut outcome = Outcome::default();
    let all = outcome.require_webhooks(snapshot).await;
    let any = background::any_eviction();
    for webhook in all
        .iter()
        .filter(|it| it.fails_closed() && it.may_meet_some(&any))
    {
        let Some(down) = down(snapshot, webhook, "evictions").await else {
            continue;
        };
        let namespaces = outcome
            .require_namespaces(snapshot, &namespaces_of(pods))
            .await;
        let is_met = |pod: &&&Pod| {
            let request = classes::request(pod).run_by(&Known::default());
            (namespaces.iter()).any(|it| webhook.reach(&request, it) == Reach::Matches)
        };
        let met = Vec::from_iter(pods.iter().filter(is_met).map(|pod| located(pod)));
        outcome.extend((!met.is_empty()).then(|| down.affecting(met)));
    }
    outcome
}

/// The webhooks that are down, and may meet a new Pod or a write of the upgrade. Whether one is what
/// the upgrade waits for is not known, so none is permanent.
pub async fn webhooks_in_the_way(snapshot: &Snapshot<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let all = outcome.require_webhooks(snapshot).await;
    let mut requests = writes::of_kubeadm();
    requests.push(Attributes::from(&writes::node::update(&Default::default())));
    let is_met = |webhook: &&Webhook| {
        webhook.reach_of_any(&requests, &Namespaces::default()) != Reach::Exempt
            || (background::of_moving_pods().iter()).any(|it| webhook.may_meet_some(it))
    };
    let met = all.iter().filter(|it| it.fails_closed()).filter(is_met);
    let down = each(met.map(|it| down(snapshot, it, "requests that an upgrade needs"))).await;
    outcome.extend(down.into_iter().flatten().map(|it| Finding {
        outlook: it.outlook.unproven(),
        ..it
    }));
    outcome
}

async fn down(snapshot: &Snapshot<'_>, webhook: &Webhook, subject: &str) -> Option<Finding> {
    admission::webhook::down(subject, &admission::behind(snapshot, webhook.clone()).await)
}
