//! Well-run clusters. Each has all the add-ons at once, on as few workers as they ask for.

use super::*;

const ADD_ONS: [&str; 6] = [
    include_str!("data/kyverno.yaml"),
    include_str!("data/gatekeeper.yaml"),
    include_str!("data/cert-manager.yaml"),
    include_str!("data/longhorn.yaml"),
    include_str!("data/rook.yaml"),
    include_str!("data/cloudnative-pg.yaml"),
];

fn is_ready_with_all(site: &mut Site, form: Form) {
    ADD_ONS.iter().for_each(|it| site.install(it, form));
    site.is_ready(&json!({}));
    for options in [
        json!({"drain_timeout": "360s"}),
        kubeadm::kubesprays_options(),
    ] {
        site.survey(&options).ready();
    }
}

pub fn by_default(site: &mut Site) {
    is_ready_with_all(site, Form::Default);

    let constraint = object("constraints.gatekeeper.sh/v1beta1", "Owner", "owned");
    site.cluster.patch(&constraint, "spec: {match: null}");
    site.survey(&json!({"checks": "drain"}))
        .at_risk_of("eviction_not_tried");
}

pub fn highly_available(site: &mut Site) {
    is_ready_with_all(site, Form::HighlyAvailable);

    site.survey(&json!({"drain_timeout": "2m"}))
        .at_risk_of("drain_may_time_out");
    site.survey(&json!({"serial": 2}))
        .blocked_by("rollout_deadlock");
}
