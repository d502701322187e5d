//! The Pods that a StatefulSet has yet to make, because it waits for an earlier one to get a node.

use std::{collections::BTreeMap, rc::Rc};

use super::ordinal;
use crate::{
    knowledge::rollout::{
        replacements::{self, Replacements},
        templates::IDENTITY,
    },
    model::Pod,
};

/// A count of replicas is outside input, and no drain takes this many of one set.
const MOST_OF_ONE_SET: usize = 256;

/// `pods` are all of the cluster's, since one that is terminating keeps its name taken.
pub fn unmade(pods: &[Rc<Pod>], replacements: &Replacements) -> Vec<Rc<Pod>> {
    let mut sets = BTreeMap::<_, BTreeMap<_, _>>::new();
    for pod in pods {
        let sequence = replacements.of(pod).and_then(|it| it.sequence);
        if let Some((sequence, ordinal)) = sequence.zip(ordinal(pod)) {
            let set = (replacements::controller(pod), sequence.end);
            sets.entry(set).or_default().insert(ordinal, pod);
        }
    }
    let mut unmade = vec![];
    for ((_, end), own) in sets {
        if let Some((first, pending)) = own.iter().find(|(_, pod)| pod.node().is_empty()) {
            let lacking = (*first..end).filter(|it| !own.contains_key(it));
            unmade.extend(lacking.take(MOST_OF_ONE_SET).map(|it| like(pending, it)));
        }
    }
    unmade
}

/// The claims that a StatefulSet makes for a Pod end in that Pod's name.
fn like(sibling: &Pod, ordinal: u64) -> Rc<Pod> {
    let old = &sibling.metadata.name;
    let name = format!("{}{ordinal}", old.trim_end_matches(char::is_numeric));
    let mut pod = Pod::default();
    (pod.metadata, pod.spec) = (sibling.metadata.clone(), sibling.spec.clone());
    for claim in &mut pod.spec.claims {
        if let Some(template) = claim.strip_suffix(old) {
            *claim = format!("{template}{name}");
        }
    }
    let identity = IDENTITY.map(String::from).into_iter();
    (pod.metadata.labels).extend(identity.zip([name.clone(), ordinal.to_string()]));
    pod.metadata.name = name;
    pod.into()
}
