//! What kubespray will write from a control-plane host's inventory, after `kubeadm upgrade` has run
//! on the stored configuration: the static Pods, and the ConfigMaps of the kubelet and kube-proxy.

use serde_json::{Value, json};

use crate::{
    findings::{
        Code, Finding, Gap,
        Grounds::{Doubtful, Harmless},
        Outcome,
    },
    knowledge::{
        kubeadm::{
            ClusterConfiguration, patches,
            patches::{PATCHES, Patched},
            stored::{KUBE_PROXY, KUBEADM, KUBELET},
            workloads::PodSpec,
        },
        refusals, target,
    },
    model::{
        Object,
        arguments::{APIS_FLAG, Argument, GATES_FLAG, PLUGIN_FLAGS},
    },
    releases::{Component, Release, Verdict},
    settings::Inventory,
};

pub const PLACE: &str = "kubespray's inventory";
pub const API_SERVER_ARGS: &str = "kube_kubeadm_apiserver_extra_args";
pub const VOLUMES: &str = "apiserver_extra_volumes";

/// With its variables for gates and for other flags.
type Program = (Component, &'static str, &'static str);

const PROGRAMS: [Program; 5] = [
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
}

/// Each step ends by storing what the inventory says. `written` is the verdict on that.
pub fn allow_for_earlier_steps(written: &Outcome, stored: &mut Outcome) {
    let reason = "an earlier step writes that ConfigMap anew from kubespray's inventory, which was not seen to set this";
    stored.demote(Doubtful, reason, |it| {
        matches!(it.code, Code::FeatureGateRefused | Code::FlagRemoved)
            && it.object == Some(KUBEADM.object())
            && !written.blockers().any(|stays| stays.code == it.code)
    });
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

/// The one whose host is this Node.
pub fn of_node<'a>(inventories: &'a [Inventory], node: &str) -> Option<&'a Inventory> {
    let named = |it: &&Inventory| it.value("kube_override_hostname") == node;
    let mut all = inventories.iter();
    all.clone().find(named).or(all.find(|it| it.host == node))
}

/// The flags and mounts that the inventory spells out for a static Pod, other than in patches.
pub fn direct(inventory: &Inventory, program: &str) -> Patched {
    let Some(row) = PROGRAMS.into_iter().find(|it| it.0.to_string() == program) else {
        return Patched::default();
    };
    let volumes = (row.0 == Component::KubeApiServer).then(|| inventory.value(VOLUMES));
    let cluster = ClusterConfiguration(json!({program: {"extraVolumes": volumes}}));
    let mounts = cluster.extra_volumes(program).into_iter();
    Patched {
        arguments: given(inventory, row).0,
        mounts: mounts.map(|(_, mount)| mount).collect(),
        ..Patched::default()
    }
}

/// The variables that are lists, each with its flag.
fn lists(
    inventory: &Inventory,
    (component, gates, _): Program,
) -> Vec<(&'static str, &'static str)> {
    let mut lists = vec![(inventory.gates_variable(gates), GATES_FLAG)];
    if component == Component::KubeApiServer {
        lists.extend(API_SERVER_LISTS);
    }
    lists
}

/// A program's arguments, and the variables that they come from.
fn given(
    inventory: &Inventory,
    program @ (.., flags): Program,
) -> (Vec<Argument>, Vec<&'static str>) {
    // The programs without a variable for flags get their gates as YAML.
    let entries = |variable| match flags {
        "" => inventory.yaml_gates(variable),
        _ => inventory.list(variable),
    };
    let mut arguments = extra_args(inventory, flags);
    let mut variables = Vec::from_iter((!arguments.is_empty()).then_some(flags));
    for (variable, flag) in lists(inventory, program) {
        let entries = entries(variable);
        if !entries.is_empty() {
            arguments.push(Argument::new(flag, &entries.join(",")));
            variables.push(variable);
        }
    }
    (arguments, variables)
}

fn of_program(
    inventory: &Inventory,
    release: &Release,
    program @ (component, _, flags): Program,
) -> Outcome {
    let (mut arguments, mut variables) = given(inventory, program);
    let mut unseen = None;
    if !flags.is_empty() {
        let patched = patches::of(inventory, &component.to_string(), &PodSpec::default());
        if patched.replaces_flags {
            (arguments, variables) = (vec![], vec![]);
        }
        variables.extend((!patched.arguments.is_empty()).then_some(PATCHES));
        arguments.extend(patched.arguments);
        unseen = patched.is_partial.then(|| {
            let what = format!("{PATCHES} in {PLACE} was not fully judged");
            Gap::new(what, "a part is not known yet, or cannot be read")
        });
    }
    let place = format!("{} of {PLACE}", variables.join(" or "));
    let mut outcome = refusals::of_arguments(release, component, &place, &arguments);
    let gaps = lists(inventory, program)
        .into_iter()
        .map(|it| it.0)
        .chain([flags])
        .filter_map(|it| inventory.gap(it));
    outcome.gaps.extend(gaps.chain(unseen));
    outcome.map(|it| it.about(Object::global("Inventory", &component.to_string())))
}

pub fn extra_args(inventory: &Inventory, variable: &str) -> Vec<Argument> {
    let given = inventory.value(variable).as_object().into_iter().flatten();
    let argument = |(name, value): (&String, &Value)| match value {
        Value::String(text) => Argument::new(name, text),
        other => Argument::new(name, &other.to_string()),
    };
    given
        .filter(|it| Inventory::is_known(it.0))
        .map(argument)
        .collect()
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
        let code = Code::FeatureGateRefused;
        let finding = target::refused(code, release, "kubeadm", &setting, &place, why)
            .about(Object::global("Inventory", "kubeadm"));
        Some(finding.remedy(format!("Remove {name} from {place}.")))
    };
    inventory
        .list("kubeadm_feature_gates")
        .iter()
        .filter_map(judge)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_the_first_step_a_stored_gate_blocks_only_if_the_inventory_brings_it_back() {
        let (release, gate) = (Release::of(34).unwrap(), "ElasticIndexedJob=true");
        let stored = json!({"scheduler": {"extraArgs": {GATES_FLAG: gate}}});
        let cluster = ClusterConfiguration(stored);
        let judged = || crate::checks::config::refusals::of_control_plane(release, &cluster);
        for (written, expected) in [(judged(), "blocker"), (Outcome::default(), "risk")] {
            let mut stored = judged();
            allow_for_earlier_steps(&written, &mut stored);
            assert_eq!(stored.findings[0].label(), expected);
        }
    }

    #[test]
    fn each_program_is_judged_with_what_the_template_gives_it() {
        let (gone, free) = (["DevicePluginCDIDevices=true"], ["AllBeta=false"]);
        let all = "kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet";
        let proxy = |gates| json!({"kube_proxy_feature_gates": gates});
        let patch = |target, patch| json!({PATCHES: [{"target": target, "patch": patch}]});
        let step = |op, at, word| {
            let path = format!("/spec/containers/{at}/command/-");
            patch(
                "kube-apiserver",
                json!([{"op": op, "path": path, "value": word}]),
            )
        };
        let flag = "--feature-gates=DevicePluginCDIDevices=true";
        let merged = |name| {
            let containers = json!([{"name": name, "args": [flag]}]);
            patch(
                "kube-scheduler",
                json!({"spec": {"containers": containers}}),
            )
        };
        for (variables, refusing) in [
            (proxy(json!(["AllBeta: true", "AllAlpha = off"])), ""),
            (proxy(json!([{"AllBeta": true}])), ""),
            (proxy(json!(["AllBeta=$(not-known-yet)"])), ""),
            (proxy(json!(["AllBeta=true,AllAlpha=false"])), "kube-proxy"),
            (proxy(json!(["AllBeta=1"])), "kube-proxy"),
            (proxy(json!(["AllBeta"])), "kube-proxy"),
            (step("add", 0, flag), "kube-apiserver"),
            (
                step("add", 0, "--cloud-provider=$(not-known-yet)"),
                "kube-apiserver",
            ),
            (step("add", 0, "--feature-gates=AllBeta=false"), ""),
            (step("add", 0, "$(not-known-yet)"), "gap"),
            (step("add", 1, flag), ""),
            (step("test", 0, flag), ""),
            (merged("kube-scheduler"), "kube-scheduler"),
            (merged("sidecar"), ""),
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
}
