//! What would not stop the upgrade, and so only warns.

use super::Host;
use crate::{
    findings::Code::{self, *},
    settings::Settings,
};

/// What an eviction can meet, and a drain with `--disable-eviction` does not.
const OF_EVICTIONS: &[Code] = &[
    PdbUnsatisfiable,
    PdbExhausted,
    PdbOverlap,
    PdbOperatorHeld,
    EvictionDenied,
    RolloutDeadlock,
    ReplacementRefused,
];
/// What `kubeadm upgrade apply` refuses, and `upgrade node` does not.
const OF_APPLY: &[Code] = &[
    UpgradeSkipsMinor,
    UpgradeGoesBack,
    KubeadmVersionMismatch,
    KubeletVersionSkew,
    CorednsRefused,
];

pub fn of_a_drain(host: &Host, settings: &mut Settings) {
    if !host.is_first() {
        without_apply(settings);
    }
    let rules: [(_, &[_]); _] = [
        (host.is_name_guessed(), &[NodeMissing]),
        (!host.0.is_control_plane, &[MirrorPodMissing]),
    ];
    tolerate(host, &rules, settings);
}

pub fn of_a_run(
    host: &Host,
    run: &[Host],
    has_first: bool,
    has_control_plane: bool,
    settings: &mut Settings,
) {
    if !has_first {
        without_apply(settings);
    }
    let guesses = host.is_grouped() && run.iter().any(Host::is_name_guessed);
    let rules: [(_, &[_]); _] = [
        // kubespray upgrades a host that is no Node without a drain.
        (host.is_kubesprays() || guesses, &[NodeMissing]),
        (!has_first, OF_APPLY),
        (
            !has_control_plane,
            &[MirrorPodMissing, ControlPlaneDegraded],
        ),
    ];
    tolerate(host, &rules, settings);
}

fn tolerate(host: &Host, rules: &[(bool, &[Code])], settings: &mut Settings) {
    let may_fail = host.0.switch("upgrade_node_fail_if_drain_fails") == Some(false);
    let falls_back = host.0.switch("drain_fallback_enabled") == Some(true);
    let of_drains: [(_, &[_]); _] = [
        (may_fail || falls_back, OF_EVICTIONS),
        (may_fail, &[PodStuckTerminating]),
    ];
    let holding = rules.iter().chain(&of_drains).filter(|(holds, _)| *holds);
    settings
        .ignore
        .extend(holding.flat_map(|(_, codes)| *codes));
}

/// kubeadm skips its Job when no node is schedulable.
pub fn without_a_job(settings: &mut Settings) {
    settings.ignored_preflight_errors.push("CreateJob".into());
}

/// `kubeadm upgrade node` runs neither of these checks.
fn without_apply(settings: &mut Settings) {
    without_a_job(settings);
    settings
        .ignored_preflight_errors
        .push("ControlPlaneNodesReady".into());
}
