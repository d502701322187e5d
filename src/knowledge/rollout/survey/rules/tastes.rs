//! Turns what Pods only prefer into the world's numbered sets.

use std::{collections::BTreeMap, sync::Arc};

use super::Rules;
use crate::{
    knowledge::rollout::world::{self, PodId, Spread, Spreading, Tastes},
    model::{HOST_LABEL, Meta, Node, PodSpec, scheduling},
};

/// The keys over which the scheduler spreads replicas that have no constraint, and the skews.
const DEFAULT_SPREADS: [(&str, usize); 2] = [(HOST_LABEL, 3), ("topology.kubernetes.io/zone", 5)];

impl Rules<'_> {
    /// Gives each of the world's `pods` its tastes. Replicas share theirs.
    pub fn add_tastes(&mut self, pods: &mut [world::Pod]) {
        let stored = self.stored;
        let mut families = BTreeMap::<_, Vec<PodId>>::new();
        for id in (0..pods.len()).filter(|it| pods[*it].traits.needs.is_some()) {
            let family = pods[id].controller.as_ref().ok_or(id);
            families.entry(family).or_default().push(id);
        }
        for family in Vec::from_iter(families.into_values()) {
            let pod = stored.pods[family[0]];
            let admitted = stored
                .replacements
                .of(pod)
                .and_then(|it| it.admitted.as_ref());
            let tastes = self.tastes(&pod.metadata, admitted.unwrap_or(&pod.spec), &family);
            let tastes = Arc::new(tastes);
            for id in family {
                pods[id].tastes = Some(tastes.clone());
            }
        }
    }

    fn tastes(&mut self, metadata: &Meta, spec: &PodSpec, family: &[PodId]) -> Tastes {
        let placement = spec.placement();
        let constraints = &placement.topology_spread_constraints;
        let spreading = match metadata
            .controller()
            .map(|it| (&*it.api_version, &*it.kind))
        {
            _ if !constraints.is_empty() => Spreading::Own,
            Some(("apps/v1", "ReplicaSet") | ("v1", "ReplicationController")) => {
                Spreading::Replicas
            }
            Some(("apps/v1", "StatefulSet")) => Spreading::ReplicasOrNone,
            _ => Spreading::NotKnown,
        };
        let spreads = match spreading {
            Spreading::Own | Spreading::NotKnown => {
                let soft =
                    (constraints.iter()).filter(|it| it.when_unsatisfiable != "DoNotSchedule");
                soft.map(|it| self.spread(metadata, it)).collect()
            }
            _ => Vec::from(DEFAULT_SPREADS.map(|it| self.default_spread(family, it))),
        };
        let preferred = placement.affinity.node_affinity.preferred.iter().map(|it| {
            let set = self.set(|node| scheduling::term_matches(&it.preference, node));
            (set, it.weight.into())
        });
        let preferred = preferred.collect();
        let taints = |node: &Node| scheduling::discouragements(node, &placement.tolerations);
        let most = self.stored.nodes.iter().map(|it| taints(it)).max();
        let discouraged = (0..most.unwrap_or(0)).map(|some| self.set(|node| taints(node) > some));
        Tastes {
            preferred,
            discouraged: discouraged.collect(),
            spreads,
            spreading,
        }
    }

    fn default_spread(&mut self, family: &[PodId], (key, max_skew): (&str, usize)) -> Spread {
        let key = self.key(key);
        Spread {
            term: self.term_of(family.into(), key),
            max_skew,
            min_domains: 1,
            honours_affinity: true,
            honours_taints: false,
        }
    }
}
