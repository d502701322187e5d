//! Findings about a version that many nodes may share.

use std::{collections::BTreeMap, rc::Rc};

use crate::{
    findings::Finding,
    model::{Node, Object},
};

/// One finding for each value of `key` that `judge` objects to, however many nodes share it.
pub fn for_each_version(
    nodes: &[Rc<Node>],
    key: impl Fn(&Node) -> &str,
    judge: impl Fn(&str) -> Option<Finding>,
) -> Vec<Finding> {
    let mut groups = BTreeMap::<&str, Vec<String>>::new();
    for node in nodes {
        groups
            .entry(key(node))
            .or_default()
            .push(node.metadata.name.clone());
    }
    let findings = groups.into_iter().filter_map(|(version, names)| {
        let finding = judge(version)?.concerning(version);
        Some(
            match &names[..] {
                [only] => finding.about(Object::global("Node", only)),
                _ => finding,
            }
            .affecting(names),
        )
    });
    findings.collect()
}
