//! The kubelet as kubespray will set it up: its two files are written anew from the inventory.

use super::{
    kubelet::{self, Config, Flag, KUBEADM_CONFIG, Kubelet},
    place::Place,
    systemd::{Origin, Word},
};
use crate::{
    findings::Outcome,
    knowledge::target,
    releases::{Release, gates::parse_entry},
    settings::Inventory,
};

pub const FLAGS: &str = "kubelet_custom_flags";
const EXTRA: &str = "kubelet_config_extra_args";
pub const CGROUP_V1: &str = "kubelet_fail_cgroup_v1";

/// `now`, with what the inventory says in place of what kubespray's files say.
pub fn kubelet(
    now: &Kubelet,
    inventory: &Inventory,
    release: Option<&Release>,
    outcome: &mut Outcome,
) -> Kubelet {
    let mut next = now.clone();
    let is_judged_anew = |flag: &Flag| {
        // The template's own flags, such as --kubeconfig, come back as they are.
        let stays = [
            "bootstrap-kubeconfig",
            "config",
            "hostname-override",
            "kubeconfig",
        ];
        flag.origin.place.is_kubesprays() && !stays.contains(&flag.name.as_str())
    };
    next.flags.retain(|flag| !is_judged_anew(flag));
    next.strays.retain(|it| !it.place.is_kubesprays());
    let line = Word {
        text: inventory.list(FLAGS).join(" "),
        origin: Origin {
            place: Place::Variable(FLAGS),
            variable: Some("KUBELET_ARGS".into()),
        },
    };
    let is_named = |word: &Word| word.text.split('=').next().is_some_and(Inventory::is_known);
    let (flags, strays) = kubelet::parse_flags(line.split().filter(is_named).collect());
    let is_judged = |it: &Flag| it.value.as_deref().is_none_or(Inventory::is_known);
    let unvalued = |it: Flag| {
        if is_judged(&it) {
            it
        } else {
            Flag { value: None, ..it }
        }
    };
    next.flags.extend(flags.into_iter().map(unvalued));
    next.strays.extend(strays);

    let is_main = |place: &Place| place.is_kubesprays() || place.is(KUBEADM_CONFIG);
    let main = next.configs.iter().position(|(place, _)| is_main(place));
    if let Some((_, config)) = main.and_then(|at| next.configs.get_mut(at)) {
        (config.feature_gates, config.fail_cgroup_v1) = (None, None);
    }
    let gates_variable = inventory.gates_variable("kubelet_feature_gates");
    let at = main.map_or(0, |at| at + 1);
    next.configs
        .splice(at..at, configs(inventory, gates_variable, release));
    let gaps = [FLAGS, EXTRA, gates_variable].map(|it| target::inventory_gap(inventory, it));
    outcome.gaps.extend(gaps.into_iter().flatten());
    next
}

/// In the order of the template. Of two equal keys, the kubelet takes the later whole.
fn configs(
    inventory: &Inventory,
    gates: &'static str,
    release: Option<&Release>,
) -> [(Place, Config); 3] {
    let is_written = release.is_some_and(|it| it.facts.cgroup_v1_refused);
    let cgroups = Config {
        fail_cgroup_v1: is_written.then(|| inventory.switch(CGROUP_V1).unwrap_or(true)),
        ..Config::default()
    };
    let entries = inventory.list(gates);
    let mut extra: Config =
        serde_json::from_value(inventory.value(EXTRA).clone()).unwrap_or_default();
    extra.feature_gates.take_if(|_| !entries.is_empty());
    let listed = entries.iter().filter_map(|entry| {
        let entry = Inventory::as_yaml_reads(entry);
        let (name, on) = parse_entry(&entry).filter(|(name, _)| Inventory::is_known(name))?;
        Some((name.to_owned(), Some(on)))
    });
    let listed = Config {
        feature_gates: Some(listed.collect()),
        ..Config::default()
    };
    [
        (Place::Variable(CGROUP_V1), cgroups),
        (Place::Variable(EXTRA), extra),
        (Place::Variable(gates), listed),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::{
            kubelet::{KUBESPRAY_CONFIG, KUBESPRAY_FLAGS},
            refusals,
        },
        *,
    };

    #[test]
    fn the_inventory_decides_and_not_the_files() {
        let (gone, free) = ("DevicePluginCDIDevices=true", "AllBeta=true");
        let extra = json!({"featureGates": {"DevicePluginCDIDevices": true}});
        let now = Kubelet::of(&[
            (KUBESPRAY_FLAGS, "KUBELET_ARGS=--cloud-config=/a"),
            (KUBESPRAY_CONFIG, "featureGates: {NodeSwap: false}"),
        ]);
        for (variables, cause) in [
            (json!({}), ""),
            (json!({"kube_feature_gates": [gone]}), "kube_feature_gates"),
            (
                json!({"kubelet_feature_gates": [gone]}),
                "kubelet_feature_gates",
            ),
            (
                json!({"kubelet_feature_gates": ["NodeSwap=no"]}),
                "kubelet_feature_gates",
            ),
            (json!({"kubelet_feature_gates": ["NodeSwap=True"]}), ""),
            (
                json!({"kube_feature_gates": [gone], "kubelet_feature_gates": [free]}),
                "",
            ),
            (json!({"kube_apiserver_feature_gates": [gone]}), ""),
            (json!({EXTRA: extra}), EXTRA),
            (json!({EXTRA: extra, "kube_feature_gates": [free]}), ""),
            (json!({FLAGS: [format!("--feature-gates={gone}")]}), FLAGS),
            (
                json!({FLAGS: ["--v 2 --cloud-config $(not-known-yet)"]}),
                FLAGS,
            ),
            (
                json!({FLAGS: ["--node-ip=$(not-known-yet)", "--feature-gates=$(not-known-yet)"]}),
                "",
            ),
            (json!({FLAGS: "$(not-known-yet)"}), "gap"),
        ] {
            let (release, mut outcome) = (Release::of(34).unwrap(), Outcome::default());
            let next = kubelet(
                &now,
                &Inventory::of(variables.clone()),
                Some(release),
                &mut outcome,
            );
            outcome.absorb(refusals::flags(&next, release, false));
            outcome.absorb(refusals::gates(&next, release));
            let messages: Vec<_> = outcome.blockers().map(|it| &it.message).collect();
            match (cause, &messages[..]) {
                ("" | "gap", []) => {
                    assert_eq!(outcome.gaps.len(), cause.len().min(1), "{variables}")
                }
                (_, [message]) => {
                    assert!(message.contains(&format!("set in {cause} ")), "{message}")
                }
                _ => panic!("{variables}: {messages:?}"),
            }
        }
    }
}
