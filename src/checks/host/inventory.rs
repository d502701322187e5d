//! The kubelet as kubespray will set it up: its two files are written anew from the inventory.

use serde::Deserialize;
use serde_json::json;

use super::{
    kubelet::{self, Config, Flag, KUBEADM_CONFIG, Kubelet},
    place::Place,
    systemd::{Origin, Word},
};
use crate::{
    findings::{Gap, Outcome},
    model::arguments::GATES_FLAG,
    releases::{Release, gates::parse_entry},
    settings::Inventory,
};

pub const FLAGS: &str = "kubelet_custom_flags";
const EXTRA: &str = "kubelet_config_extra_args";
const GATES: &str = "featureGates";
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
    let without_unknown_value = |mut flag: Flag| {
        flag.value.take_if(|it| !Inventory::is_known(it));
        flag
    };
    next.flags
        .extend(flags.into_iter().map(without_unknown_value));
    next.strays.extend(strays);

    let is_main = |place: &Place| place.is_kubesprays() || place.is(KUBEADM_CONFIG);
    let main = next.configs.iter().position(|(place, _)| is_main(place));
    if let Some((_, config)) = main.and_then(|at| next.configs.get_mut(at)) {
        (config.feature_gates, config.fail_cgroup_v1) = (None, None);
    }
    let gates_variable = inventory.gates_variable("kubelet_feature_gates");
    let at = main.map_or(0, |at| at + 1);
    let is_written = release.is_some_and(|it| it.facts.cgroup_v1_refused);
    let cgroups = Config {
        fail_cgroup_v1: is_written.then(|| inventory.switch(CGROUP_V1).unwrap_or(true)),
        ..Config::default()
    };
    // Of two equal keys, the kubelet takes the later whole, and the list is written last.
    let (origin, entries) = match inventory.value(EXTRA)[GATES].as_object() {
        Some(gates) if inventory.list(gates_variable).is_empty() => {
            if !Inventory::is_known(&json!(gates).to_string()) {
                outcome.gaps.insert(undecoded(GATES));
            }
            (EXTRA, Inventory::gates_of(gates))
        }
        _ => (gates_variable, inventory.yaml_gates(gates_variable)),
    };
    let gates = entries.iter().filter_map(|it| parse_entry(it));
    let gates = Config {
        feature_gates: Some(gates.map(|(name, on)| (name.into(), Some(on))).collect()),
        ..Config::default()
    };
    let written = [
        (CGROUP_V1, cgroups),
        (EXTRA, other_fields(inventory, outcome)),
        (origin, gates),
    ];
    next.configs.splice(
        at..at,
        written.map(|(from, it)| (Place::Variable(from), it)),
    );
    // Only a flag can hold a gate that is neither on nor off.
    let malformed = entries.into_iter().filter(|it| parse_entry(it).is_none());
    next.flags.extend(malformed.map(|entry| Flag {
        name: GATES_FLAG.into(),
        value: Some(entry),
        origin: Origin {
            place: Place::Variable(origin),
            variable: None,
        },
    }));
    let gaps = [FLAGS, EXTRA, gates_variable].map(|it| inventory.gap(it));
    outcome.gaps.extend(gaps.into_iter().flatten());
    next
}

/// Each field but the gates is decoded by itself, so that one fault hides nothing else.
fn other_fields(inventory: &Inventory, outcome: &mut Outcome) -> Config {
    let mut fields = inventory
        .value(EXTRA)
        .as_object()
        .cloned()
        .unwrap_or_default();
    fields.retain(|name, value| {
        if name == GATES && value.is_object() {
            return false;
        }
        let decodes = Config::deserialize(json!({name: value})).is_ok_and(|it| {
            it.static_pod_path
                .as_deref()
                .is_none_or(Inventory::is_known)
        });
        outcome.gaps.extend((!decodes).then(|| undecoded(name)));
        decodes
    });
    Config::deserialize(json!(fields)).unwrap_or_default()
}

fn undecoded(field: &str) -> Gap {
    let what = format!("{field} of {EXTRA} in kubespray's inventory was not fully judged");
    Gap::new(
        what,
        "it has the wrong type, or needs a variable or fact that is not set yet",
    )
}

#[cfg(test)]
mod tests {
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
        let (list, unknown) = ("kubelet_feature_gates", "$(not-known-yet)");
        for (variables, cause) in [
            (json!({list: ["AllBeta: true"]}), ""),
            (json!({list: ["DevicePluginCDIDevices: true"]}), list),
            (json!({list: ["AllBeta"]}), list),
            (json!({list: [format!("{free},{gone}")]}), list),
            (
                json!({EXTRA: {GATES: extra[GATES], "rotateCertificates": unknown}}),
                EXTRA,
            ),
            (json!({EXTRA: {GATES: {"AllBeta": "true"}}}), EXTRA),
            (
                json!({EXTRA: {GATES: {"AllBeta": true}, "maxPods": unknown}}),
                "",
            ),
            (json!({EXTRA: {GATES: {"AllBeta": unknown}}}), "gap"),
            (json!({EXTRA: {GATES: [free]}}), "gap"),
            (json!({EXTRA: {"rotateCertificates": "true"}}), "gap"),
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
