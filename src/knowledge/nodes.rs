//! The nodes that `nodes` and `node_selector` choose.

use std::{collections::BTreeSet, rc::Rc};

use kube::core::SelectorExt;

use crate::{
    findings::{Code, Finding, Gap, Nature, Outcome},
    model::{Node, Object, Outlook::Permanent, Part},
    settings::Settings,
};

/// The gap that `node_missing` leaves where it does not fail the check.
pub fn some_missing() -> Gap {
    Gap::from("not every node that was asked for is a Node of this cluster")
        .of_nature(Nature::Consequent)
}

/// In their order, each once. A name that is no Node's stays, so that it can be reported.
/// If the two options have no node in common, `outcome` is skipped.
pub fn chosen<'a>(
    settings: &'a Settings,
    all: &'a [Rc<Node>],
    outcome: &mut Outcome,
) -> Vec<&'a str> {
    let is_selected = |node: &&Rc<Node>| {
        let selector = settings.node_selector.as_ref();
        selector.is_none_or(|it| it.matches(&node.metadata.labels))
    };
    let name = |node: &'a Rc<Node>| node.name();
    let selected: BTreeSet<_> = all.iter().filter(is_selected).map(name).collect();
    let mut left_out: BTreeSet<_> = all.iter().filter(|it| !is_selected(it)).map(name).collect();
    let names: Vec<_> = match settings.nodes.as_slice() {
        [] => selected.iter().copied().collect(),
        named => named
            .iter()
            .map(String::as_str)
            .filter(|it| left_out.insert(it))
            .collect(),
    };
    if let Some(selector) = &settings.node_selector {
        outcome.is_skipped = names.is_empty() && !selected.is_empty();
        let message = format!("The node_selector {selector} matches no Node.");
        let matches_none = Finding::blocker(Code::NodeMissing, Permanent, message)
            .seen("The server lists none with those labels.")
            .remedy("Change node_selector to labels that the Nodes have.")
            .command("kubectl get nodes --show-labels");
        outcome.extend(selected.is_empty().then_some(matches_none));
        outcome.note(format!("the nodes outside the node_selector {selector}"));
    }
    names
}

pub fn missing(name: &str) -> Finding {
    let message = format!("There is no node named {name}, so its drain was not checked.");
    Finding::blocker(Code::NodeMissing, Permanent, message)
        .about(Object::global("Node", name))
        .seen("The API server has no Node of that name.")
        .remedy("Use the name that kubectl get nodes shows. In an inventory, set it as the host's kube_override_hostname.")
        .command("kubectl get nodes")
        .in_part(Part::Node(name.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_selector_narrows_the_names_and_keeps_their_order() {
        let all = [("b", "x"), ("a", "x"), ("c", "y")]
            .map(|(name, pool)| typed(node(name).with(labelled(json!({"pool": pool})))));
        for (options, expected, blocks) in [
            (json!({}), "abc", false),
            (json!({"nodes": "c,a,c"}), "ca", false),
            (json!({"node_selector": "pool=x"}), "ab", false),
            (
                json!({"node_selector": "pool=x", "nodes": "c,b,z,a"}),
                "bza",
                false,
            ),
            (json!({"node_selector": "pool=x", "nodes": "c"}), "", false),
            (json!({"node_selector": "pool=z"}), "", true),
        ] {
            let (settings, mut outcome) = (
                Settings::new(options.as_object().unwrap()).unwrap(),
                Outcome::default(),
            );
            let names = chosen(&settings, &all, &mut outcome).concat();
            assert_eq!(
                (names.as_str(), outcome.blocks()),
                (expected, blocks),
                "{options}"
            );
        }
    }
}
