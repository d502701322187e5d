//! What `kubeadm upgrade` can read.

use super::*;

const REFUSED: Option<&str> = Some("kubeadm_config_refused");
const MISSING: Option<&str> = Some("kubeadm_config_missing");

#[track_caller]
fn agree(stage: &Stage, state: &str, blocker: Option<&str>) {
    let cluster = &stage.cluster;
    // The stage has no CoreDNS. Neither check is one of reading.
    let ignored = "--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration";
    let (_, said) = kubeadm(
        stage,
        &format!("upgrade plan v{} {ignored}", cluster.version),
    );
    let passed = said.contains("Fetching available versions");
    assert_ne!(
        passed,
        said.contains("[upgrade/init config] FATAL"),
        "{state}: no verdict in {said}"
    );
    let outcome = check(cluster);
    assert_eq!(outcome["ready"], passed, "{state}: {said}\n{outcome}");
    assert_eq!(
        outcome.codes("blocker"),
        blocker.as_slice(),
        "{state}: {outcome}"
    );
}

pub fn agree_on_what_can_be_read(stage: &Stage) {
    let cluster = &stage.cluster;
    // kubeadm then skips its Job.
    cluster.patch(&node(Stage::NODE), json!({"spec": {"unschedulable": true}}));
    let behind = |minors| format!("kubernetesVersion: v1.{}.0", cluster.minor() - minors);
    let (one_behind, two_behind) = (behind(1), behind(2));
    let restore = |place| store(cluster, place, plain(cluster, place));
    restore(KUBEADM);
    for (place, changes, blocker) in [
        (KUBEADM, "apiVersion: kubeadm.k8s.io/v1beta2", REFUSED),
        (KUBEADM, "apiVersion: null", REFUSED),
        (KUBEADM, "kind: InitConfiguration", REFUSED),
        (
            KUBEADM,
            "{apiVersion: kubeadm.k8s.io/v1beta4, apiServer: {extraArgs: {v: '2'}}}",
            REFUSED,
        ),
        (
            KUBEADM,
            "{apiVersion: kubeadm.k8s.io/v1beta3, apiServer: {extraArgs: {v: '2'}}}",
            None,
        ),
        (
            KUBEADM,
            "{kind: null, unknown: 1, featureGates: {LongGone: true}}",
            None,
        ),
        (KUBEADM, "kubernetesVersion: v1.33", REFUSED),
        (KUBEADM, &two_behind, REFUSED),
        (KUBEADM, &one_behind, None),
        (KUBELET, "apiVersion: kubelet.config.k8s.io/v1", REFUSED),
        (KUBELET, "kind: null", REFUSED),
        (KUBELET, "maxPods: '110'", REFUSED),
        (
            KUBELET,
            "{maxPods: 110, maxpods: many, syncFrequency: 1m0s}",
            None,
        ),
        (PROXY, "ipvs: {strictARP: 'true'}", REFUSED),
        (PROXY, "ipvs: {strictARP: true, excludeCIDRs: null}", None),
    ] {
        store(cluster, place, plain(cluster, place).with(changes));
        agree(stage, changes, blocker);
        restore(place);
    }
    let head = format!("apiVersion: {}", Stage::config_api(cluster));
    for (rest, blocker) in [("dns: [", REFUSED), ("dns: {}\ndns: {}\n---\ndns: [", None)] {
        store(cluster, KUBEADM, format!("{head}\n{rest}"));
        agree(stage, rest, blocker);
    }
    for (place, blocker) in [(KUBEADM, MISSING), (KUBELET, MISSING), (PROXY, None)] {
        cluster.delete(&config_map(place));
        agree(stage, place.0, blocker);
        restore(place);
    }
    store(
        cluster,
        KUBEADM,
        plain(cluster, KUBEADM).with("proxy: {disabled: true}"),
    );
    store(cluster, (PROXY.0, "other"), "");
    agree(
        stage,
        "another key, for a kube-proxy that is disabled",
        MISSING,
    );
    restore(PROXY);
}
