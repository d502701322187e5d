//! Nodes that are not Ready.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    findings::{Code, Finding},
    model::{Node, Outlook},
    text::excerpt,
};

/// A node that is down can be neither drained nor upgraded, and holds up no other.
pub fn not_ready(node: &Node, to_upgrade: &BTreeSet<&str>, now: Timestamp) -> Option<Finding> {
    if node.is_ready() {
        return None;
    }
    let evidence = match node.status.conditions.get("Ready") {
        Some(it) => excerpt(&format!(
            "Ready is {}. {} {}",
            it.status, it.reason, it.message
        )),
        None => "Its kubelet has never reported".into(),
    };
    let outlook = Outlook::after(node.troubled_for(now));
    let is_risk = to_upgrade.contains(node.name());
    let node = node.object();
    let finding = Finding::note(Code::NodeNotReady, outlook, format!("{node} is not Ready."))
        .risk_if(is_risk)
        .seen(format!("{evidence}."))
        .remedy("Check its kubelet, container runtime and network plugin; if the machine is gone, delete the Node.");
    Some(finding.culprit(node, "describe"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_a_node_that_is_to_be_upgraded_is_a_risk() {
        let down = typed(node("a").with(json!({"status": unready_since(60)})));
        for (to_upgrade, is_risk) in [("a", true), ("b", false)] {
            let found = not_ready(&down, &[to_upgrade].into(), now()).unwrap();
            assert_eq!(found.risk, is_risk, "{to_upgrade}");
        }
    }

    #[test]
    fn only_a_node_that_reports_ready_is() {
        for (change, expected) in [
            (json!({}), None),
            (json!({"spec": {"unschedulable": true}}), None),
            (
                json!({"status": unready_since(1)}),
                Some(Outlook::Transient),
            ),
            (json!({"status": unready_since(60)}), Some(Outlook::Unknown)),
            (json!({"status": null}), Some(Outlook::Transient)),
        ] {
            let found = not_ready(&typed(node("a").with(&change)), &BTreeSet::new(), now());
            assert_eq!(found.map(|it| it.outlook), expected, "{change}");
        }
    }
}
