//! What kubespray will write from a control-plane host's inventory, after `kubeadm upgrade` has run
//! on the stored configuration: the static Pods, and the ConfigMaps of the kubelet and kube-proxy.

use serde_json::Value;

use super::{edits::ENCRYPTION_FLAG, refusals};
use crate::{
    findings::{Code, Finding, Grounds::Harmless, Outcome},
    knowledge::{
        kubeadm::{
            configuration::ClusterConfiguration,
            stored::{KUBE_PROXY, KUBELET},
        },
        target,
    },
    model::{
        Object,
        Outlook::Permanent,
        arguments::{self, APIS_FLAG, Argument, GATES_FLAG, PLUGIN_FLAGS},
    },
    releases::{Component, Release, Verdict},
    settings::Inventory,
};

const PLACE: &str = "kubespray's inventory";
const ENCRYPTS: &str = "kube_encrypt_secret_data";
const API_SERVER_ARGS: &str = "kube_kubeadm_apiserver_extra_args";

/// Each program, with its variables for gates and for other flags.
const PROGRAMS: [(Component, &str, &str); 5] = [
    (
        Component::KubeApiServer,
        "kube_apiserver_feature_gates",
        API_SERVER_ARGS,
    ),
    (
        Component::KubeControllerManager,
        "kube_controller_feature_gates",
        "kube_kubeadm_controller_extra_args",
    ),
    (
        Component::KubeScheduler,
        "kube_scheduler_feature_gates",
        "kube_kubeadm_scheduler_extra_args",
    ),
    (Component::KubeProxy, "kube_proxy_feature_gates", ""),
    (Component::Kubelet, "kubelet_feature_gates", ""),
];
const API_SERVER_LISTS: [(&str, &str); 3] = [
    ("kube_apiserver_enable_admission_plugins", PLUGIN_FLAGS[0]),
    ("kube_apiserver_disable_admission_plugins", PLUGIN_FLAGS[1]),
    ("kube_api_runtime_config", APIS_FLAG),
];

/// `outcome` is the verdict on what is stored.
pub fn allow_for(inventories: &[Inventory], outcome: &mut Outcome) {
    if inventories.is_empty() {
        return;
    }
    let rewritten = [Some(KUBELET.object()), Some(KUBE_PROXY.object())];
    outcome.demote(
        Harmless,
        "kubespray writes that ConfigMap anew from its inventory",
        |it| it.code == Code::FeatureGateRefused && rewritten.contains(&it.object),
    );
    if inventories.iter().all(encrypts) {
        let reason = "kubespray then writes the manifest from its inventory, which encrypts";
        outcome.demote(Harmless, reason, |it| it.code == Code::ManifestEditLost);
    }
}

pub fn refusals(inventory: &Inventory, release: &Release) -> Outcome {
    let skips = inventory.list("kubeadm_init_phases_skip");
    let has_proxy = inventory.switch("kube_proxy_remove") != Some(true)
        && !skips.iter().any(|phase| phase == "addon/kube-proxy");
    let programs = PROGRAMS
        .into_iter()
        .filter(|it| has_proxy || it.0 != Component::KubeProxy);
    let mut outcome: Outcome = programs
        .map(|it| of_program(inventory, release, it))
        .collect();
    outcome.extend(of_kubeadm(inventory, release));
    outcome.map(|it| it.affecting([inventory.host.clone()]))
}

fn of_program(
    inventory: &Inventory,
    release: &Release,
    (component, gates, flags): (Component, &'static str, &'static str),
) -> Outcome {
    let mut lists = vec![(inventory.gates_variable(gates), GATES_FLAG)];
    lists.extend(
        API_SERVER_LISTS
            .into_iter()
            .filter(|_| component == Component::KubeApiServer),
    );
    lists.retain(|(variable, _)| !inventory.list(variable).is_empty());
    let mut arguments = extra_args(inventory, flags);
    let mut variables = Vec::from_iter((!arguments.is_empty()).then_some(flags));
    for &(variable, flag) in &lists {
        let mut entries = inventory.list(variable);
        if flags.is_empty() {
            // These programs get their gates as YAML.
            entries = entries
                .iter()
                .map(|it| Inventory::as_yaml_reads(it))
                .collect();
        }
        arguments.push(Argument::new(flag, &entries.join(",")));
        variables.push(variable);
    }
    let place = format!("{} of {PLACE}", variables.join(" or "));
    let mut outcome = refusals::of_arguments(release, component, &place, &arguments);
    let gaps = lists
        .iter()
        .map(|it| it.0)
        .chain([flags])
        .filter_map(|it| target::inventory_gap(inventory, it));
    outcome.gaps.extend(gaps);
    outcome.map(|it| it.about(Object::global("Inventory", &component.to_string())))
}

fn extra_args(inventory: &Inventory, variable: &str) -> Vec<Argument> {
    let given = inventory.value(variable).as_object().into_iter().flatten();
    let argument = |(name, value): (&String, &Value)| match value {
        Value::String(text) => Argument::new(name, text),
        other => Argument::new(name, &other.to_string()),
    };
    given.map(argument).collect()
}

/// In a file, which kubespray has kubeadm validate, an unknown gate of kubeadm's own is fatal.
fn of_kubeadm(inventory: &Inventory, release: &Release) -> Vec<Finding> {
    let place = format!("kubeadm_feature_gates of {PLACE}");
    let judge = |entry: &String| {
        let name = entry.split('=').next()?.trim();
        let Verdict::Refused(why) = release.kubeadm_gate(name) else {
            return None;
        };
        let setting = format!("the gate {name}");
        let finding = target::refused(
            Code::FeatureGateRefused,
            release,
            "kubeadm",
            &setting,
            &place,
            why,
        );
        Some(
            finding
                .about(Object::global("Inventory", "kubeadm"))
                .remedy(format!("Remove {name} from {place}.")),
        )
    };
    inventory
        .list("kubeadm_feature_gates")
        .iter()
        .filter_map(judge)
        .collect()
}

fn encrypts(inventory: &Inventory) -> bool {
    let is_off = inventory.value(ENCRYPTS).is_null() || inventory.switch(ENCRYPTS) == Some(false);
    let elsewhere = [API_SERVER_ARGS, "kubeadm_patches"].map(|it| inventory.value(it).to_string());
    !is_off
        || elsewhere
            .iter()
            .any(|it| it.contains(ENCRYPTION_FLAG) || !Inventory::is_known(it))
}

pub fn lost_encryption(inventory: &Inventory, cluster: &ClusterConfiguration) -> Option<Finding> {
    let stored = cluster.extra_args("apiServer");
    let provider = arguments::last(&stored, ENCRYPTION_FLAG)?;
    // kubespray's groups alone do not prove that kubespray made the cluster.
    let is_kubesprays = cluster.certificates_dir().ends_with("/ssl")
        || provider.ends_with("/secrets_encryption.yaml");
    let message = format!(
        "kubespray will write the API server without --{ENCRYPTION_FLAG}, and it will then read no Secret that is encrypted."
    );
    let finding = Finding::blocker(Code::ManifestEditLost, Permanent, message)
        .about(Object::global("Inventory", "kube-apiserver"))
        .seen(format!(
            "kubeadm-config has that flag, and {PLACE} does not ask for it."
        ))
        .affecting([inventory.host.clone()])
        .remedy(format!(
            "Set {ENCRYPTS}: true, or put the flag into {API_SERVER_ARGS}."
        ));
    (is_kubesprays && !encrypts(inventory)).then_some(finding)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_program_is_judged_with_what_the_template_gives_it() {
        let (gone, free) = (["DevicePluginCDIDevices=true"], ["AllBeta=false"]);
        let all = "kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet";
        for (variables, refusing) in [
            (json!({}), ""),
            (json!({"kube_feature_gates": gone}), all),
            (json!({"kube_feature_gates": free}), ""),
            (
                json!({"kube_feature_gates": gone, "kube_apiserver_feature_gates": free}),
                &all[15..],
            ),
            (
                json!({"kube_apiserver_feature_gates": gone}),
                "kube-apiserver",
            ),
            (
                json!({"kube_scheduler_feature_gates": ["NodeSwap=False"]}),
                "kube-scheduler",
            ),
            (json!({"kube_proxy_feature_gates": gone}), "kube-proxy"),
            (json!({"kube_proxy_feature_gates": ["NodeSwap=yes"]}), ""),
            (
                json!({"kube_proxy_feature_gates": gone, "kube_proxy_remove": "yes"}),
                "",
            ),
            (
                json!({"kube_proxy_feature_gates": gone, "kubeadm_init_phases_skip": ["addon/kube-proxy"]}),
                "",
            ),
            (
                json!({API_SERVER_ARGS: {"cloud-provider": "external"}}),
                "kube-apiserver",
            ),
            (
                json!({API_SERVER_ARGS: {"profiling": false, "feature-gates": "$(not-known-yet)"}}),
                "",
            ),
            (
                json!({"kube_kubeadm_controller_extra_args": {"feature-gates": gone[0]}}),
                "kube-controller-manager",
            ),
            (
                json!({"kube_apiserver_enable_admission_plugins": ["PersistentVolumeLabel"]}),
                "kube-apiserver",
            ),
            (
                json!({"kube_apiserver_disable_admission_plugins": ["PodSecurity"]}),
                "",
            ),
            (
                json!({"kube_api_runtime_config": ["made.up/v1=true"]}),
                "kube-apiserver",
            ),
            (
                json!({"kubeadm_feature_gates": ["EtcdLearnerMode=true"]}),
                "kubeadm",
            ),
            (
                json!({"kubeadm_feature_gates": ["RootlessControlPlane=true"]}),
                "",
            ),
            (
                json!({"kube_scheduler_feature_gates": "$(not-known-yet)"}),
                "gap",
            ),
        ] {
            let outcome = refusals(&Inventory::of(variables.clone()), Release::of(34).unwrap());
            let names = outcome
                .blockers()
                .map(|it| it.object.as_ref().unwrap().name.as_str());
            let found: Vec<_> = names.chain(outcome.gaps.iter().map(|_| "gap")).collect();
            assert_eq!(found.join(" "), refusing, "{variables}");
        }
    }

    #[test]
    fn encryption_must_come_from_the_inventory() {
        let stored = |folder: &str| {
            let flags = json!({ENCRYPTION_FLAG: "/etc/enc.yaml"});
            ClusterConfiguration(
                json!({"certificatesDir": folder, "apiServer": {"extraArgs": flags}}),
            )
        };
        for (folder, variables, is_lost) in [
            ("/etc/kubernetes/ssl", json!({}), true),
            ("/etc/kubernetes/ssl", json!({ENCRYPTS: false}), true),
            ("/etc/kubernetes/ssl", json!({ENCRYPTS: "true"}), false),
            (
                "/etc/kubernetes/ssl",
                json!({API_SERVER_ARGS: {ENCRYPTION_FLAG: "/etc/enc.yaml"}}),
                false,
            ),
            ("/etc/kubernetes/pki", json!({}), false),
        ] {
            let lost = lost_encryption(&Inventory::of(variables.clone()), &stored(folder));
            assert_eq!(lost.is_some(), is_lost, "{folder} {variables}");
        }
    }
}
