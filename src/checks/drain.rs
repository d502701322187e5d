//! Each node's drain, with kubespray's flags.

use futures_util::future::join;

use crate::{
    cluster::each,
    findings::{Check, Outcome},
    knowledge::{
        Context,
        drain::{Drain, Flags, rehearse},
        nodes, writes,
    },
    model::{Distribution::Kubeadm, Fact, Part},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let (settings, snapshot) = (context.settings, context.snapshot);
    let later_writes = match context.upgrade.with_kubelets(snapshot).await.distribution {
        Kubeadm => writes::of_upgrade_apply(),
        _ => vec![],
    };
    let mut of_nodes = Outcome::default();
    let is_all_but_some = settings.nodes.is_empty() && !settings.undrained.is_empty();
    // Work on a few nodes lists no others.
    let all = match is_all_but_some || settings.node_selector.is_some() {
        true => of_nodes.require_nodes(snapshot).await,
        false => None,
    };
    let names = match &all {
        Some(all) => Some(nodes::chosen(settings, all, &mut of_nodes)),
        None => (!settings.nodes.is_empty())
            .then(|| settings.nodes.iter().map(String::as_str).collect()),
    };
    if of_nodes.is_skipped {
        return of_nodes;
    }
    let drain = [Drain {
        nodes: names.map(|names| names.into_iter().filter(|it| settings.drains(it)).collect()),
        flags: Flags::of(settings),
        later_writes,
        is_played: settings.checks.contains(&Check::Rollout),
        user: None,
    }];
    // A mistyped name holds no Pods, and would pass.
    let wanted = settings
        .nodes
        .iter()
        .filter(|name| settings.drains(name) && context.wants(&Part::Node(name.to_string())));
    let lookups = each(wanted.map(async |name| (name, snapshot.node(name).await)));
    let (mut outcome, looked_up) = join(rehearse(context, &drain), lookups).await;
    outcome.absorb(of_nodes);
    for (name, node) in looked_up {
        if let Fact::Absent = node {
            outcome.absorb(nodes::missing(name));
        }
        outcome.require(snapshot, &format!("Node {name}"), node);
    }
    outcome
}
