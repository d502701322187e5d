//! Each node's drain, with kubespray's flags.

use k8s_openapi::api::core::v1::Node;

use super::{
    Context, Outcome, each,
    shared::drainer::{self, Nodes},
};
use crate::{
    diagnosis::drain::{Rules, pods},
    model::{answer::Fact, request::Target},
    upgrade,
};

pub async fn run(context: Context<'_>) -> Outcome {
    let settings = context.settings;
    let rules = Rules {
        selector: settings.drain_pod_selector.clone(),
        timeout: settings.drain_timeout,
        grace_period: settings.drain_grace_period,
        evict: true,
        force: true,
        ignore_daemon_sets: true,
        delete_empty_dirs: true,
        skip_stuck: false,
        later_writes: upgrade::kubeadm_writes(),
    };
    let nodes = if settings.nodes.is_empty() {
        Nodes::All
    } else {
        Nodes::Named(settings.nodes.iter().map(String::as_str).collect())
    };
    let mut outcome = drainer::rehearse(context, nodes, &rules).await;

    // A mistyped name holds no Pods, and would pass.
    let wanted = settings.nodes.iter().filter(|name| context.wants(name));
    let lookups = wanted.map(async |name| {
        (
            name,
            context
                .lead
                .get_metadata(&Target::of::<Node>().named(name))
                .await,
        )
    });
    for (name, fact) in each(lookups).await {
        if matches!(fact, Fact::Absent) {
            outcome
                .findings
                .push(pods::node_missing(name).in_part(name));
        }
        outcome
            .need(context.lead, &format!("Node {name}"), fact)
            .await;
    }
    outcome
}
