//! What a static Pod has besides flags and mounts, and kubeadm will not write again.

use crate::{
    knowledge::kubeadm::{API_SERVER, CONTROLLER_MANAGER, ETCD, manifests::Manifest},
    model::container::{Container, Probe, Variable},
    text::excerpt,
};

/// kubeadm copies these from its own environment, which cannot be seen from here.
pub fn is_proxy_setting(variable: &Variable) -> bool {
    variable.name.to_lowercase().ends_with("_proxy")
}

pub fn lost_variables(manifest: &Manifest, container: &Container) -> Vec<String> {
    let stored = manifest.cluster.extra_envs(manifest.section);
    let is_lost = |it: &&Variable| {
        let may_be_copied = manifest.program != ETCD && is_proxy_setting(it);
        !may_be_copied && !stored.contains(&(&it.name, &it.value))
    };
    let lost = container.env.iter().filter(is_lost);
    lost.map(|it| format!("the variable {}", excerpt(name_alone(&it.name))))
        .collect()
}

fn name_alone(name: &str) -> &str {
    name.split(['=', ' ']).next().unwrap_or(name)
}

/// What no field of the ClusterConfiguration can hold.
pub fn only_for_a_patch(manifest: &Manifest, container: &Container) -> Vec<String> {
    let Manifest { program, pod, .. } = *manifest;
    let others = pod.spec.others(container);
    let others = others.map(|it| format!("the container {}", excerpt(&it.name)));
    let has_own_resources =
        !pod.has_default_resources() && !has_kubeadms_resources(program, container);
    let edits = [
        (
            container.start(program).is_wrapped,
            "the command that starts it",
        ),
        (has_own_resources, "its resources"),
        (!has_kubeadms_probes(container), "its probes"),
    ];
    let edits = edits.into_iter().filter(|(is_edited, _)| *is_edited);
    others.chain(edits.map(|(_, edit)| edit.into())).collect()
}

fn has_kubeadms_resources(program: &str, container: &Container) -> bool {
    let own: &[_] = match program {
        API_SERVER => &[("cpu", 250)],
        CONTROLLER_MANAGER => &[("cpu", 200)],
        ETCD => &[("cpu", 100), ("memory", 100 << 20)],
        _ => &[("cpu", 100)],
    };
    let mut requests = container.resources.requests.0.iter();
    container.resources.limits.0.is_empty()
        && requests.all(|(name, amount)| own.contains(&(name, *amount)))
}

/// The timing of the other two probes differs between releases and configurations.
fn has_kubeadms_probes(container: &Container) -> bool {
    let liveness = &container.liveness_probe;
    let probes = [
        liveness,
        &container.readiness_probe,
        &container.startup_probe,
    ];
    let timing = |it: &Probe| {
        [
            it.initial_delay_seconds,
            it.period_seconds,
            it.timeout_seconds,
            it.failure_threshold,
        ]
    };
    probes.into_iter().flatten().all(|it| it.http_get.is_some())
        && liveness.iter().all(|it| timing(it) == [10, 10, 15, 8])
}
