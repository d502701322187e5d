//! kubeadm's preflight: its Job and that Job's Pod on every server, and whether they could run.

use futures_util::future::{join_all, join4};
use jiff::Timestamp;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{self as core, ConfigMap},
};
use serde_json::Value;

use super::{
    Context, Outcome,
    shared::{attempt, reads},
};
use crate::{
    cluster::Query,
    diagnosis::{control_plane, job},
    model::{
        answer::Fact,
        objects::{Node, Pod},
        request::{Target, Write},
        version::Version,
    },
    report::{Code, Finding, Outlook},
    upgrade::{self, SYSTEM, kubeadm},
};

/// The part that shows an outage. The state of the nodes cannot make one of those a warning.
const OUTAGE: &str = "outage";

pub async fn run(context: Context<'_>) -> Outcome {
    if context.focus.is_some() {
        let mut outcome = admission(context).await.outcome;
        outcome.findings.retain(is_outage);
        return allow_for_ignored_job(context, outcome.in_part(OUTAGE));
    }
    let (lead, leases) = (context.lead, Target::of::<Lease>().within(SYSTEM));
    // A slow dry run moves the clock on, so the Leases are judged as of their reading.
    let leases = async {
        (
            lead.list::<Lease>(&leases, &Query::default()).await,
            lead.now(),
        )
    };
    let (pods, tier) = (
        Target::of::<core::Pod>().within(SYSTEM),
        Query::labelled("tier=control-plane"),
    );
    let (admission, nodes, (leases, read_at), pods) = join4(
        admission(context),
        reads::nodes(lead),
        leases,
        lead.list(&pods, &tier),
    )
    .await;
    let mut outcome = admission.outcome;
    for outage in outcome
        .findings
        .iter_mut()
        .filter(|finding| is_outage(finding))
    {
        outage.part = Some(OUTAGE.into());
    }

    // With no Nodes at all there is nothing to run on, and admission alone is the gate.
    let nodes = outcome
        .need(lead, "the Nodes", nodes)
        .await
        .unwrap_or_default();
    if !nodes.is_empty() {
        let leases = outcome
            .need(lead, "the leaders' Leases", leases)
            .await
            .unwrap_or_default();
        outcome.findings.extend(
            leases
                .iter()
                .filter_map(|lease| control_plane::leader_lease_stale(lease, read_at)),
        );
        if nodes.iter().all(|node| node.spec.unschedulable) {
            // An outage is still waited out: the upgrade's next writes would meet it.
            let moot = |finding: &Finding| !is_outage(finding) && is_about_the_job(finding);
            outcome.demote("every node is cordoned, so kubeadm skips its Job", moot);
        } else if let Some(mut finding) = job::unschedulable(&admission.pod, &nodes) {
            if !admission.pod_was_admitted {
                finding.demote("the Pod was not admitted, and admission may give it tolerations");
            }
            outcome.findings.push(finding);
        }
    }

    let mut outcome = allow_for_ignored_job(context, outcome);
    outcome.absorb(control_plane_nodes(context, &nodes, pods).await);
    outcome
}

/// What kubeadm needs of these nodes whether or not it creates its Job.
async fn control_plane_nodes(
    context: Context<'_>,
    nodes: &[Node],
    pods: Fact<Vec<Pod>>,
) -> Outcome {
    let mut outcome = Outcome::default();
    outcome
        .findings
        .extend(nodes.iter().filter_map(control_plane::not_ready));
    if context.settings.kubeadm_ignores("ControlPlaneNodesReady") {
        outcome.demote("kubeadm is told to ignore ControlPlaneNodesReady", |_| true);
    }
    if nodes.iter().any(Node::is_control_plane)
        && let Some(pods) = outcome
            .need(context.lead, "the control plane's Pods", pods)
            .await
    {
        let missing = |node| control_plane::mirror_pod_missing(node, &pods);
        outcome.findings.extend(nodes.iter().filter_map(missing));
    }
    outcome
}

fn allow_for_ignored_job(context: Context<'_>, mut outcome: Outcome) -> Outcome {
    if context.settings.kubeadm_ignores("CreateJob") {
        outcome.demote("kubeadm is told to ignore CreateJob", is_about_the_job);
    }
    outcome
}

fn is_outage(finding: &Finding) -> bool {
    finding.outlook != Outlook::Permanent
        && !finding.code.is_about_the_object()
        && finding.code != Code::LeaderLeaseStale
}

/// Without its Job, kubeadm still needs a server that answers it.
fn is_about_the_job(finding: &Finding) -> bool {
    !matches!(
        finding.code,
        Code::ApiUnreachable | Code::ApiNotReady | Code::TlsUntrusted | Code::Unauthenticated
    )
}

struct Admission {
    outcome: Outcome,
    /// As admitted or, where no server got that far, as the Job describes it.
    pod: Value,
    pod_was_admitted: bool,
}

async fn admission(context: Context<'_>) -> Admission {
    let mut outcome = Outcome::default();
    let version = context
        .settings
        .kubeadm_version
        .or(context.version)
        .unwrap_or_else(|| {
            outcome.skipped.push(format!(
                "the server's version is unknown, so the Job is kubeadm 1.{}'s; set kubeadm_version",
                kubeadm::NEWEST.minor
            ));
            kubeadm::NEWEST
        });
    let image = image(context, version, &mut outcome).await;
    let job = kubeadm::job(
        version,
        &context.settings.namespace,
        &image,
        Timestamp::now().as_millisecond(),
    );
    // The controller would wait longer for its Pod, but kubeadm would not wait for the controller.
    let patience =
        Some(kubeadm::completion_wait(version)).filter(|wait| *wait < Write::SERVERS_PATIENCE);
    let on_each = context.servers.iter().map(async |server| {
        let (admitted, pod, mut outcome) = attempt::job_and_pod(server, &job, patience).await;
        outcome
            .findings
            .extend(admitted.as_ref().and_then(job::suspended));
        (pod, outcome)
    });
    let (pods, outcomes): (Vec<_>, Vec<_>) = join_all(on_each).await.into_iter().unzip();
    outcome.absorb(outcomes.into_iter().collect());
    let pod = pods
        .into_iter()
        .flatten()
        .find(|pod| pod["spec"].is_object());
    Admission {
        outcome,
        pod_was_admitted: pod.is_some(),
        pod: pod.unwrap_or_else(|| upgrade::pod_of(&job, &job.body).body),
    }
}

async fn image(context: Context<'_>, version: Version, outcome: &mut Outcome) -> String {
    if let Some(image) = &context.settings.image {
        return image.clone();
    }
    let config = context
        .lead
        .get::<ConfigMap>(
            &Target::of::<ConfigMap>()
                .within(SYSTEM)
                .named("kubeadm-config"),
        )
        .await;
    let config = outcome
        .need(context.lead, "the ConfigMap kubeadm-config", config)
        .await;
    let text = config.and_then(|config| config.data?.remove("ClusterConfiguration"));
    kubeadm::pause_image(version, &text.unwrap_or_default())
}
