//! Nodes that must not go in one batch, because they hold all there is of something.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use super::{forecast::Order, reads::Survey, world::NodeId};
use crate::{
    cluster::Snapshot,
    findings::{Code, Finding, Outcome},
    knowledge::drain,
    model::{Budgets, Object, Outlook::Permanent, Pod, SYSTEM},
    text::some_of,
};

const CURE: &str = "Put those nodes into different batches, as a lower serial does";

struct Batches<'a> {
    /// Each drained node's own number, and its batch's.
    places: HashMap<&'a str, (NodeId, usize)>,
    apart: BTreeSet<BTreeSet<NodeId>>,
}

impl Batches<'_> {
    /// Notes that these belong in different batches, and gives whether one batch has them all.
    fn join(&mut self, nodes: &BTreeSet<&str>) -> bool {
        let places = nodes.iter().map(|name| self.places.get(name).copied());
        let Some((ids, numbers)) = places.collect::<Option<(BTreeSet<_>, BTreeSet<_>)>>() else {
            return false;
        };
        // No serial helps against a single node.
        self.apart.extend((ids.len() > 1).then_some(ids));
        numbers.len() == 1
    }
}

/// Tells `order` which nodes to keep apart, and reports the batches that do not.
pub async fn foresee(snapshot: &Snapshot<'_>, survey: &Survey, order: &mut Order) -> Outcome {
    let (mut outcome, nodes) = (Outcome::default(), &survey.world.nodes);
    let places = order
        .batches()
        .into_iter()
        .enumerate()
        .flat_map(|(number, batch)| {
            (batch.into_iter()).map(move |id| (nodes[id].name.as_str(), (id, number)))
        });
    let mut batches = Batches {
        places: places.collect(),
        apart: BTreeSet::new(),
    };
    let all = || survey.pods.iter().map(Rc::as_ref).zip(&order.removes);
    let is_exposed = |pods: &[&Pod]| !is_guarded(pods, &survey.budgets);

    let (dns, are_removed): (Vec<_>, Vec<bool>) = all().filter(|it| serves_names(it.0)).unzip();
    let can_move = nodes.len() > 1 && !are_removed.contains(&false);
    if can_move && is_exposed(&dns) && batches.join(&homes(&dns)) {
        outcome.absorb(no_dns(&dns));
    }
    // From here on, the drain check tells of a single node.
    if order.workers.iter().flatten().count() > 1 {
        let leaving =
            all().filter(|(pod, removed)| **removed && batches.places.contains_key(pod.node()));
        let leaving = Vec::from_iter(leaving.map(|it| it.0));
        if let Some(manager) = leaving.iter().find(|it| drain::is_instance_manager(it)) {
            let storage = drain::storage(snapshot, manager, &mut outcome).await;
            let mut volumes = storage.homes();
            volumes.retain(|_, homes| homes.len() > 1 && batches.join(homes));
            let first = volumes.first_key_value();
            let finding =
                first.map(|(name, homes)| no_replica(&manager.metadata.namespace, name, homes));
            let names = volumes.keys().map(|it| it.to_string());
            outcome.extend(finding.map(|it| it.affecting(names)));
        }
        let webhooks = outcome.require_webhooks(snapshot).await;
        for loss in drain::lost_webhooks(snapshot, &webhooks, &[leaving], &mut outcome).await {
            let homes = homes(&loss.pods);
            if homes.len() > 1 && is_exposed(&loss.pods) && batches.join(&homes) {
                // By the time of the workers, kubeadm's own writes are done.
                let said = drain::explain_loss(snapshot, &loss, &[]).await;
                outcome.absorb(said.map(|it| it.remedy(cure_for_pods()).routine_if(false)));
            }
        }
    }
    order.apart = batches.apart;
    outcome
}

fn homes<'a>(pods: &[&'a Pod]) -> BTreeSet<&'a str> {
    pods.iter().map(|pod| pod.node()).collect()
}

/// Whether a budget keeps one of them until another has a replacement.
fn is_guarded(pods: &[&Pod], budgets: &Budgets) -> bool {
    let mut covering = pods.iter().flat_map(|pod| budgets.covering(pod));
    covering.any(|budget| {
        let covered = pods.iter().filter(|pod| budget.covers(pod));
        covered.count() > budget.status.disruptions_allowed
    })
}

/// By the label that the Service of the cluster's DNS selects.
fn serves_names(pod: &Pod) -> bool {
    pod.metadata.namespace == SYSTEM && pod.has_label("k8s-app", "kube-dns") && pod.is_healthy()
}

fn cure_for_pods() -> String {
    format!("{CURE}, or give the Pods a PodDisruptionBudget.")
}

fn no_dns(pods: &[&Pod]) -> Finding {
    let nodes = homes(pods);
    let message = format!(
        "Draining {} removes every ready Pod of CoreDNS, so no name resolves until a replacement is ready.",
        some_of(&nodes, 4)
    );
    // kubeadm and K3s start all of them on the first node.
    let is_stock = nodes.len() == 1;
    Finding::warning(Code::RolloutAtRisk, Permanent, message)
        .seen("No PodDisruptionBudget keeps one of them running.")
        .remedy(match is_stock {
            true => "If a gap of some seconds matters, run a replica on another node first.".into(),
            false => cure_for_pods(),
        })
        .about(Object::within("Service", SYSTEM, "kube-dns"))
        .affecting(pods.iter().map(|pod| pod.id()))
        .routine_if(is_stock)
}

fn no_replica(namespace: &str, volume: &str, homes: &BTreeSet<&str>) -> Finding {
    let message = format!(
        "The batch with {} may hang: it holds every healthy replica of the Longhorn volume {volume}.",
        some_of(homes, 4)
    );
    Finding::warning(Code::RolloutAtRisk, Permanent, message)
        .seen("By its source, Longhorn lets a replica go only if another is on a node that is not cordoned.")
        .remedy(format!("{CURE}, or give the volume a replica on another node."))
        .about(Object::within("Volume", namespace, volume))
}
