//! What the checks of the target version share.

use std::{fmt::Display, rc::Rc};

use crate::{
    cluster::Snapshot,
    findings::{Check, Code, Finding, Outcome},
    model::{Outlook::Permanent, objects::Node},
    releases::{Refusal, Release},
    settings::Settings,
    text::excerpt,
};

/// The target's table. Where there is none, `outcome` is told why.
pub fn release(settings: &Settings, outcome: &mut Outcome) -> Option<&'static Release> {
    let Some(target) = settings.target_version else {
        outcome
            .notes
            .insert("the rules about the new version: no target_version was given".into());
        return None;
    };
    let release = Release::of(target.minor);
    if release.is_none() {
        let message = format!(
            "What Kubernetes 1.{} refuses is not known, so that was not judged.",
            target.minor
        );
        let finding = Finding::warning(Code::TargetUnknown, Permanent, message)
            .seen(format!("This build has tables for 1.{} to 1.{}.", Release::OLDEST, Release::NEWEST))
            .remedy("Use a build of admission_ready that knows the target. Without one, read its release notes for removed gates and flags.");
        outcome.findings.push(finding);
    }
    release
}

/// "K3s" or "RKE2", by the servers' or the kubelets' version. Those are not upgraded by kubeadm.
pub async fn other_distribution(snapshot: &Snapshot<'_>) -> Option<&'static str> {
    let nodes: Vec<Rc<Node>> = snapshot
        .first_nodes()
        .await
        .into_found()
        .unwrap_or_default();
    let kubelets = nodes
        .iter()
        .map(|node| node.status.node_info.kubelet_version.as_str());
    let servers = snapshot
        .versions()
        .filter_map(|(_, version)| Some(version.found()?.as_str()));
    servers.chain(kubelets).find_map(|version| {
        [("+k3s", "K3s"), ("+rke2", "RKE2")]
            .into_iter()
            .find_map(|(mark, name)| version.contains(mark).then_some(name))
    })
}

/// The outcome of a check of kubeadm's that only `all` has chosen, on a cluster that is not kubeadm's.
pub async fn skipped_without_kubeadm(
    check: Check,
    settings: &Settings,
    snapshot: &Snapshot<'_>,
) -> Option<Outcome> {
    if settings.names(check) {
        return None;
    }
    let name = other_distribution(snapshot).await?;
    Some(Outcome::skipped(format!(
        "this is {name}, which kubeadm does not upgrade"
    )))
}

/// A gate, flag, admission plugin or `--runtime-config` key with which the target's program exits.
/// `setting` and `place` name it and where it is set, as in a sentence. The remedy is the caller's.
pub fn refused(
    code: Code,
    release: &Release,
    component: impl Display,
    setting: &str,
    place: &str,
    why: Refusal,
) -> Finding {
    let setting = excerpt(setting);
    let message = format!(
        "{component} 1.{} will not start: {setting}, set in {place}, {why}.",
        release.minor
    );
    Finding::blocker(code, Permanent, message)
        .seen(format!(
            "So says the table of Kubernetes {}.",
            release.version
        ))
        .concerning(format!("{component} {setting} {place}"))
}
