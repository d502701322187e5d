//! What kubespray's `kubeadm_patches` give a program's own container.

use serde::Deserialize;
use serde_json::{Value, json};

use super::workloads::PodSpec;
use crate::{
    model::{arguments::Argument, container::Mount},
    settings::Inventory,
};

pub const PATCHES: &str = "kubeadm_patches";

#[derive(Default)]
pub struct Patched {
    pub arguments: Vec<Argument>,
    /// These stand in place of the flags that kubeadm writes.
    pub replaces_flags: bool,
    pub mounts: Vec<Mount>,
    /// False if a part that is not known yet may hold more.
    pub is_whole: bool,
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// Each value that a patch of any type sets, with its path below the Pod.
fn settings<'a>(patch: &'a Value, program: &str) -> Vec<(&'a str, &'a Value)> {
    if let Some(steps) = patch.as_array() {
        let set = |step: &'a Value| match step["op"].as_str() {
            Some("add" | "replace") => Some((step["path"].as_str()?, &step["value"])),
            Some(_) => None,
            None => Some(("", step)),
        };
        return steps.iter().filter_map(set).collect();
    }
    let containers = items(&patch["spec"]["containers"]).iter();
    let own = containers.filter(|it| it["name"] == program || it.is_string());
    let own = own.map(|it| ("/spec/containers/0", it));
    let spec = &patch["spec"];
    let rest = [("/spec/volumes", &spec["volumes"]), ("", spec), ("", patch)];
    own.chain(rest).collect()
}

pub fn of(inventory: &Inventory, program: &str) -> Patched {
    let is_unknown = |it: &Value| it.as_str().is_some_and(|it| !Inventory::is_named(it));
    let mut is_whole = true;
    let [mut command, mut args, mut mounts, mut volumes] = [const { Vec::new() }; 4];
    let mut replaces_flags = false;
    for item in items(inventory.value(PATCHES)) {
        is_whole &= !is_unknown(item) && !is_unknown(&item["target"]);
        if item["target"] != program {
            continue;
        }
        for (path, value) in settings(&item["patch"], program) {
            let fields = match path.split('/').collect::<Vec<_>>()[..] {
                ["", "spec", "containers", "0"] => {
                    Vec::from(["command", "args", "volumeMounts"].map(|it| (it, true, &value[it])))
                }
                ["", "spec", "containers", "0", field] => vec![(field, true, value)],
                ["", "spec", "containers", "0", field, _] => vec![(field, false, value)],
                ["", "spec", "volumes"] | ["", "spec", "volumes", _] => {
                    vec![("volumes", false, value)]
                }
                _ => vec![],
            };
            is_whole &= !(["", "/spec/containers/0"].contains(&path) && is_unknown(value));
            for (field, is_all, value) in fields.into_iter().filter(|it| !it.2.is_null()) {
                let list = match field {
                    "command" => &mut command,
                    "args" => &mut args,
                    "volumeMounts" => &mut mounts,
                    "volumes" => &mut volumes,
                    _ => continue,
                };
                if is_all && field != "volumeMounts" {
                    list.clear();
                    replaces_flags |= field == "command";
                }
                is_whole &= !items(value).iter().any(is_unknown);
                list.extend(items(value).iter().filter(|it| !is_unknown(it)));
            }
        }
    }
    let container = json!({"command": command, "args": args, "volumeMounts": mounts});
    let spec = PodSpec::deserialize(json!({"containers": [container], "volumes": volumes}));
    let spec = spec.unwrap_or_default();
    let patched = spec.running(program).map(|container| {
        let start = container.start(program);
        Patched {
            arguments: start.arguments,
            replaces_flags,
            mounts: spec.mounts(container),
            is_whole: is_whole && start.is_whole,
        }
    });
    patched.unwrap_or_default()
}
