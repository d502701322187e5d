//! kubeadm's preflight: its Job and that Job's Pod on every server, and whether they could run.

use std::time::Duration;

use futures_util::future::{join_all, join3};
use jiff::Timestamp;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use serde_json::Value;

use super::{
    Context, Outcome,
    shared::{attempt, reads},
};
use crate::{
    cluster::Query,
    diagnosis::job,
    model::{request::Target, version::Version},
    report::{Code, Finding, Outlook},
    upgrade::{self, SYSTEM, kubeadm},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let lead = context.lead;
    let leases = async {
        lead.list::<Lease>(&Target::of::<Lease>().within(SYSTEM), &Query::default())
            .await
    };
    let ((pod, mut outcome), nodes, leases) =
        join3(admission(context), reads::nodes(lead), leases).await;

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
                .filter_map(|lease| job::leader_lease_stale(lease, lead.now())),
        );
        if nodes.iter().all(|node| node.spec.unschedulable) {
            // What heals is still waited out: the upgrade's next writes would meet it.
            let moot = |finding: &Finding| {
                finding.outlook == Outlook::Permanent
                    || finding.code.is_about_the_object()
                    || finding.code == Code::LeaderLeaseStale
            };
            outcome.demote(
                "every node is cordoned, so kubeadm skips its Job",
                |finding| moot(finding) && is_about_the_job(finding),
            );
        } else {
            outcome.findings.extend(job::unschedulable(&pod, &nodes));
        }
    }
    if context.settings.kubeadm_ignores("CreateJob") {
        outcome.demote("kubeadm is told to ignore CreateJob", is_about_the_job);
    }

    let mut readiness: Outcome = nodes
        .iter()
        .filter_map(job::control_plane_not_ready)
        .map(Outcome::from)
        .collect();
    if context.settings.kubeadm_ignores("ControlPlaneNodesReady") {
        readiness.demote("kubeadm is told to ignore ControlPlaneNodesReady", |_| true);
    }
    outcome.absorb(readiness);
    outcome
}

/// Without its Job, kubeadm still needs a server that answers it.
fn is_about_the_job(finding: &Finding) -> bool {
    !matches!(
        finding.code,
        Code::ApiUnreachable | Code::ApiNotReady | Code::TlsUntrusted | Code::Unauthenticated
    )
}

/// Returns the Pod as admitted or, where no server got that far, as the Job describes it.
async fn admission(context: Context<'_>) -> (Value, Outcome) {
    let mut outcome = Outcome::default();
    let version = context
        .settings
        .kubeadm_version
        .or(context.version)
        .unwrap_or_else(|| {
            outcome.skipped.push(format!(
                "the server's version is unknown, so the Job is kubeadm {}'s; set kubeadm_version",
                kubeadm::NEWEST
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
        Some(kubeadm::completion_wait(version)).filter(|wait| *wait < Duration::from_secs(34));
    let on_each = context.servers.iter().map(async |server| {
        let attempt = attempt::send(server, &job).await;
        let (pod, mut outcome) = attempt::with_its_pod(server, &job, &attempt, patience).await;
        outcome.findings.extend(
            attempt
                .ok()
                .and_then(|admitted| job::suspended(&admitted.object)),
        );
        (pod, outcome)
    });
    let (pods, outcomes): (Vec<_>, Vec<_>) = join_all(on_each).await.into_iter().unzip();
    outcome.absorb(outcomes.into_iter().collect());
    let pod = pods
        .into_iter()
        .flatten()
        .find(|pod| pod["spec"].is_object());
    (
        pod.unwrap_or_else(|| upgrade::pod_of(&job, &job.body).body),
        outcome,
    )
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
        .need(
            context.lead,
            "kubeadm-config, for its imageRepository,",
            config,
        )
        .await;
    let text = config.and_then(|config| config.data?.remove("ClusterConfiguration"));
    kubeadm::pause_image(version, &text.unwrap_or_default())
}
