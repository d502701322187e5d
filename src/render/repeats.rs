//! What several of a document's reports have in common, so that it is told once.

use std::collections::BTreeMap;

use crate::{
    findings::{Code, Finding},
    model::Object,
};

pub type Words<'a> = (&'static str, Code, &'a Option<Object>, &'a str, &'a str);

/// Equal for two findings that read the same, but for their evidence.
pub fn words(finding: &Finding) -> Words<'_> {
    let Finding {
        code,
        object,
        message,
        remedy,
        ..
    } = finding;
    (finding.label(), *code, object, message, &remedy.advice)
}

/// The items by the nodes that have them. Those of the cluster come with no node, and must come
/// first: a node's copy of one is left out.
pub fn by_nodes<'a, T, K: Ord>(
    items: impl Iterator<Item = (Option<&'a str>, T)>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<Vec<&'a str>, Vec<T>> {
    let (mut places, mut all) = (BTreeMap::new(), Vec::<(Vec<&str>, Vec<T>)>::new());
    for (node, item) in items {
        let place = *places.entry(key(&item)).or_insert_with(|| {
            all.push((Vec::from_iter(node), vec![]));
            all.len() - 1
        });
        let (nodes, copies) = &mut all[place];
        if nodes.first().copied() == node {
            copies.push(item);
        } else if !nodes.is_empty() && nodes.last().copied() != node {
            nodes.extend(node);
        }
    }
    let mut grouped = BTreeMap::<_, Vec<T>>::new();
    for (nodes, copies) in all {
        grouped.entry(nodes).or_default().extend(copies);
    }
    grouped
}

/// Such as "Nodes a, b".
pub fn named(nodes: &[&str]) -> String {
    let noun = if nodes.len() > 1 { "Nodes" } else { "Node" };
    format!("{noun} {}", nodes.join(", "))
}
