//! A port of the host serves one Pod.

use super::Refusal;
use crate::{
    knowledge::rollout::{
        state::State,
        world::{Needs, NodeId},
    },
    model::HostPort,
};

pub fn refusal(state: &State, needs: &Needs, node: NodeId) -> Option<Refusal> {
    let is_taken = |wanted| {
        let mut taken = state.footprints(node).flat_map(|it| &it.host_ports);
        taken.any(|port| clash(port, wanted))
    };
    needs
        .footprint
        .host_ports
        .iter()
        .any(is_taken)
        .then_some(Refusal::HostPort)
}

fn clash(one: &HostPort, other: &HostPort) -> bool {
    let is_on_all = |port: &HostPort| ["", "0.0.0.0"].contains(&port.address.as_str());
    (one.number, &one.protocol) == (other.number, &other.protocol)
        && (is_on_all(one) || is_on_all(other) || one.address == other.address)
}

#[cfg(test)]
mod tests {
    use crate::{fixtures::*, knowledge::rollout::fixtures::*};

    #[test]
    fn a_port_clashes_on_its_protocol_and_address() {
        let with = |port: &str| json!({"containers": [{"ports": [json!({"protocol": "TCP"}).with(port)]}]});
        for (port, expected) in [
            ("containerPort: 80", "- - -"),
            ("hostPort: 81", "- - -"),
            ("hostPort: 80", "HostPort HostPort -"),
            ("{hostPort: 80, protocol: UDP}", "- - -"),
            ("{hostPort: 80, hostIP: 10.0.0.2}", "HostPort - -"),
        ] {
            let scene = Scene::in_zones().app("any", "a", with("hostPort: 80")).app(
                "one",
                "b",
                with("{hostPort: 80, hostIP: 10.0.0.1}"),
            );
            assert_eq!(scene.answers_to(with(port)), expected, "{port}");
        }
    }
}
