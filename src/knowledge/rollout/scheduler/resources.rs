//! A node has room for what the Pod asks, its own place in the Pod count included.

use super::Refusal;
use crate::knowledge::rollout::{
    state::State,
    world::{Needs, NodeId},
};

pub fn refusal(state: &State, needs: &Needs, node: NodeId) -> Option<Refusal> {
    let mut requests = needs.footprint.requests.iter();
    let (resource, _) =
        requests.find(|(resource, amount)| *amount > state.free(node, *resource))?;
    Some(Refusal::Lacks(*resource))
}

#[cfg(test)]
mod tests {
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn only_what_is_asked_for_must_be_free() {
        let nodes = [
            node("busy"),
            node("overfull").with("status: {allocatable: {cpu: 1, example.com/gpu: 1}}"),
            node("crowded").with("status: {allocatable: {pods: 1}}"),
        ];
        for (requests, expected) in [
            (json!({}), "- - pods"),
            (json!({"cpu": 2}), "- cpu pods"),
            (json!({"cpu": "2001m"}), "cpu cpu cpu"),
            (
                json!({"example.com/gpu": 1}),
                "example.com/gpu - example.com/gpu",
            ),
        ] {
            let scene = Scene::on(&nodes).app("big", "busy overfull crowded", cores(6));
            let spec = json!({"containers": [{"resources": {"requests": requests}}]});
            assert_eq!(scene.answers_to(spec), expected, "{requests}");
        }
    }
}
