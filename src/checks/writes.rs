//! The other things that an upgrade writes.

use futures_util::future::{join, join_all, join3};
use serde_json::Value;

use super::{
    Context, Outcome, each,
    shared::{attempt, reads},
};
use crate::{
    cluster::Server,
    diagnosis::cause::{Cause, ServerFault},
    model::objects::Node,
    report::{Code, Finding},
    upgrade::objects::{self, Stored},
};

const NODE: &str = "node";
const MIRROR_POD: &str = "mirror pod";
const INVENTED: &str = "the object sent is a stand-in, and the real one may pass";

pub async fn run(context: Context<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    let (node, mirror) = node_and_mirror(context, &mut outcome).await;
    let stored = objects::stored();
    let on_each = context.servers.iter().map(async |server| {
        let wanted = stored
            .iter()
            .filter(|object| context.wants(&object.create.label));
        let objects = each(wanted.map(async |object| {
            stored_object(server, object)
                .await
                .in_part(&object.create.label)
        }));
        let update = async {
            let Some(update) = node
                .as_ref()
                .filter(|_| context.wants(NODE))
                .map(objects::node_update)
            else {
                return Outcome::default();
            };
            attempt::conclude(server, &update, &attempt::send(server, &update).await)
                .await
                .in_part(NODE)
        };
        let pod = async {
            if !context.wants(MIRROR_POD) {
                return Outcome::default();
            }
            mirror_pod(server, node.as_ref(), mirror.as_ref())
                .await
                .in_part(MIRROR_POD)
        };
        let (objects, update, pod) = join3(objects, update, pod).await;
        [update, pod].into_iter().chain(objects).collect()
    });
    outcome.absorb(join_all(on_each).await.into_iter().collect());
    outcome
}

/// A control-plane node where there is one, and its API server's mirror Pod.
async fn node_and_mirror(
    context: Context<'_>,
    outcome: &mut Outcome,
) -> (Option<Node>, Option<Value>) {
    if !context.wants(NODE) && !context.wants(MIRROR_POD) {
        return (None, None);
    }
    let lead = context.lead;
    let Some(nodes) = outcome
        .need(lead, "the Nodes", reads::nodes(lead).await)
        .await
    else {
        return (None, None);
    };
    let Some(node) = nodes
        .into_iter()
        .min_by_key(|node| !node.is_control_plane())
    else {
        outcome
            .skipped
            .push("Node updates: the cluster has no Node".into());
        return (None, None);
    };
    let mirror = lead.get(&objects::mirror_pod_target(Some(&node))).await;
    (
        Some(node),
        outcome
            .need(lead, "the API server's mirror Pod", mirror)
            .await,
    )
}

/// Tries both verbs, since kubeadm creates first and updates when told that the object exists.
async fn stored_object(server: &Server, object: &Stored) -> Outcome {
    let update = async {
        let update = object.update.as_ref()?;
        let attempt = attempt::send(server, update).await;
        if attempt::cause(&attempt) == Some(&Cause::NotFound) {
            return None;
        }
        Some(attempt::conclude(server, update, &attempt).await)
    };
    let (updated, attempt) = join(update, attempt::send(server, &object.create)).await;
    let mut outcome = attempt::conclude(server, &object.create, &attempt).await;
    let unknown_verdict = attempt.as_ref().is_err_and(|refused| {
        refused.cause == Cause::Server(ServerFault::Unrecognized)
            && refused.failure.status() == Some(403)
    });
    let is_verdict = |finding: &Finding| unknown_verdict || finding.code.is_about_the_object();
    let Some(mut updated) = updated else {
        outcome.demote(INVENTED, is_verdict);
        return outcome;
    };
    // The real object has had its verdict, so the stand-in's is only noise.
    outcome.findings.retain(|finding| !is_verdict(finding));
    if !object.by_caller {
        updated.demote(
            "its real writer is another user, who may be exempt",
            |finding| finding.code.is_plain_denial(),
        );
    }
    outcome.absorb(updated);
    outcome
}

async fn mirror_pod(server: &Server, node: Option<&Node>, existing: Option<&Value>) -> Outcome {
    let (_, mut outcome) =
        attempt::impersonating(server, &objects::mirror_pod(node, existing)).await;
    match existing {
        Some(_) => outcome.demote("the kubelet deletes the old Pod first", |finding| {
            finding.code == Code::QuotaDenied
        }),
        None => outcome.demote(INVENTED, |finding| {
            finding.code.is_about_the_object() || finding.code == Code::RbacDenied
        }),
    }
    outcome
}
