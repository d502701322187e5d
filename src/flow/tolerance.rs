//! What would not stop the upgrade, and so only warns.

use super::Host;
use crate::{
    findings::{Code::*, Grounds::*},
    settings::{Settings, Tolerance},
};

const A_NAME_THAT_IS_NO_NODES: &[Tolerance] = &[Tolerance {
    codes: &[NodeMissing],
    grounds: Doubtful,
    reason: "the upgrade may go on there, with no drain or with one that was not judged",
}];
const A_WORKERS_DRAIN: &[Tolerance] = &[Tolerance {
    codes: &[MirrorPodMissing],
    grounds: Harmless,
    reason: "a worker's upgrade does not need that Pod",
}];
const WORKERS_ALONE: &[Tolerance] = &[Tolerance {
    codes: &[MirrorPodMissing, ControlPlaneDegraded],
    grounds: Harmless,
    reason: "this run upgrades no control-plane node",
}];
const NO_APPLY: &[Tolerance] = &[
    Tolerance {
        codes: &[
            UpgradeGoesBack,
            KubeadmVersionMismatch,
            KubeletVersionSkew,
            CorednsRefused,
        ],
        grounds: Harmless,
        reason: "only kubeadm upgrade apply refuses that, and this run has none",
    },
    Tolerance {
        codes: &[UpgradeSkipsMinor],
        grounds: Doubtful,
        reason: "this run has no kubeadm upgrade apply to refuse it",
    },
];
/// The drain is tried again with `--disable-eviction`, or given up.
const NO_EVICTION_IS_NEEDED: &[Tolerance] = &[
    Tolerance {
        codes: &[
            PdbUnsatisfiable,
            PdbExhausted,
            PdbOverlap,
            PdbOperatorHeld,
            EvictionDenied,
            EvictionNotTried,
            RolloutDeadlock,
            RolloutAtRisk,
        ],
        grounds: Accepted,
        reason: "kubespray is told to get past an eviction that fails",
    },
    Tolerance {
        codes: &[ReplacementRefused],
        grounds: Doubtful,
        reason: "kubespray is told to get past the budget, but those Pods will be lost",
    },
];
const NO_DRAIN_IS_NEEDED: &[Tolerance] = &[Tolerance {
    codes: &[PodStuckTerminating, DrainMayTimeOut],
    grounds: Accepted,
    reason: "kubespray is told to go on after a drain that fails",
}];

pub fn of_a_drain(host: &Host, settings: &mut Settings) {
    if !host.is_first() {
        without_apply(settings);
    }
    let rules = [
        (host.is_name_guessed(), A_NAME_THAT_IS_NO_NODES),
        (!host.0.is_control_plane, A_WORKERS_DRAIN),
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
    let rules = [
        // kubespray upgrades a host that is no Node without a drain.
        (host.is_kubesprays() || guesses, A_NAME_THAT_IS_NO_NODES),
        (!has_first, NO_APPLY),
        (!has_control_plane, WORKERS_ALONE),
    ];
    tolerate(host, &rules, settings);
}

fn tolerate(host: &Host, rules: &[(bool, &'static [Tolerance])], settings: &mut Settings) {
    let may_fail = host.0.switch("upgrade_node_fail_if_drain_fails") == Some(false);
    let falls_back = host.0.switch("drain_fallback_enabled") == Some(true);
    let of_drains = [
        (may_fail || falls_back, NO_EVICTION_IS_NEEDED),
        (may_fail, NO_DRAIN_IS_NEEDED),
    ];
    let holding = rules.iter().chain(&of_drains).filter(|(holds, _)| *holds);
    settings
        .tolerances
        .extend(holding.flat_map(|(_, all)| *all));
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
