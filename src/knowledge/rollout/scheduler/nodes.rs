//! What a node says whatever runs on it: its labels, its taints, the Pod's volumes and its cordon.

use super::Refusal;
use crate::knowledge::rollout::{
    state::State,
    world::{Needs, NodeId, World},
};

fn lasting_refusal(world: &World, needs: &Needs, node: NodeId) -> Option<Refusal> {
    let lacks_it = |set: &usize| !world.sets[*set].has[node];
    if lacks_it(&needs.selected) {
        Some(Refusal::Selector)
    } else if needs.volumes.iter().any(lacks_it) {
        Some(Refusal::Volume)
    } else if !world.nodes[node].is_ready {
        Some(Refusal::NotReady)
    } else {
        lacks_it(&needs.tolerated).then_some(Refusal::Taint)
    }
}

/// Whether the node would take the Pod if it were empty and uncordoned.
pub fn suits(world: &World, needs: &Needs, node: NodeId) -> bool {
    lasting_refusal(world, needs, node).is_none()
}

pub fn refusal(state: &State, needs: &Needs, node: NodeId) -> Option<Refusal> {
    let is_shut_out = state.cordoned[node] && !needs.tolerates_cordon;
    lasting_refusal(state.world, needs, node).or(is_shut_out.then_some(Refusal::Cordoned))
}

#[cfg(test)]
mod tests {
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn labels_taints_and_the_cordon_decide() {
        let nodes = [
            node("plain"),
            node("tainted").with("spec: {taints: [{key: k, effect: NoExecute}]}"),
            node("cordoned").with("spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}"),
            node("down").with(json!({"status": readiness(false)})),
        ];
        for (spec, expected) in [
            ("{}", "- Taint Cordoned NotReady"),
            (
                "tolerations: [{key: k, operator: Exists}]",
                "- - Cordoned NotReady",
            ),
            ("tolerations: [{operator: Exists}]", "- - - NotReady"),
            (
                "nodeSelector: {kubernetes.io/hostname: tainted}",
                "Selector Taint Selector Selector",
            ),
        ] {
            assert_eq!(Scene::on(&nodes).answers_to(spec), expected, "{spec}");
        }
    }

    #[test]
    fn a_bound_volume_keeps_its_pod_where_it_can_be_reached() {
        let near = |key: &str, value: &str| {
            let term =
                json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
            json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}})
        };
        for (volume, expected) in [
            (json!({}), "- - -"),
            (near(HOST, "b"), "Volume - Volume"),
            (near(ZONE, "east"), "- - Volume"),
            (labelled(json!({ZONE: "west__north"})), "Volume Volume -"),
        ] {
            let scene = Scene::in_zones().volume("data", volume.clone());
            let spec = "volumes: [{persistentVolumeClaim: {claimName: data}}]";
            assert_eq!(scene.answers_to(spec), expected, "{volume}");
        }
    }
}
