//! What kubeadm patches give a program's static Pod, be they files or kubespray's `kubeadm_patches`.

use serde::Deserialize;
use serde_json::{Value, json};

pub use super::patching::Kind;
use super::{manifests, patching, workloads::PodSpec};
use crate::{
    model::{
        Aspect, Restored,
        arguments::Argument,
        container::{Container, Mount, Probe},
    },
    settings::Inventory,
    text::excerpt,
};

pub const PATCHES: &str = "kubeadm_patches";
/// In the outline, this stands for all the flags that kubeadm writes.
const KUBEADMS: &str = "of-kubeadm";

#[derive(Default)]
pub struct Patched {
    /// The outline, with the patches applied.
    pub pod: Value,
    pub arguments: Vec<Argument>,
    /// These stand in place of the flags that kubeadm writes.
    pub replaces_flags: bool,
    pub mounts: Vec<Mount>,
    /// A part that is not known yet, or cannot be read, may hold more.
    pub is_partial: bool,
}

/// `present` is the Pod as it runs, which tells what kubeadm's own volumes are.
pub fn of(inventory: &Inventory, program: &str, present: &PodSpec) -> Patched {
    let (mut given, mut is_partial) = (inventory.value(PATCHES).clone(), false);
    let items = match &mut given {
        Value::Array(items) => &mut items[..],
        one => std::slice::from_mut(one),
    };
    let mut patches = vec![];
    for item in items {
        is_partial |= is_unknown(item) || is_unknown(&item["target"]);
        if item["target"] != program {
            continue;
        }
        let kind = item["type"].as_str().and_then(|it| it.parse().ok());
        let mut patch = item["patch"].take();
        let kind = match &mut patch {
            Value::Array(steps) => {
                steps.retain_mut(|step| {
                    let path = step["path"].as_str().unwrap_or_default().to_owned();
                    let is_name = |it: &&str| it.starts_with(char::is_alphabetic);
                    let field = path.rsplit('/').find(is_name).unwrap_or_default();
                    let value = step.get_mut("value");
                    value.is_none_or(|it| keep_known(it, field, &mut is_partial))
                });
                Kind::Json
            }
            other => {
                keep_known(other, "spec", &mut is_partial);
                kind.unwrap_or(Kind::Strategic)
            }
        };
        patches.push((kind, patch));
    }
    let mut patched = Patched::by(&patches, program, present);
    patched.is_partial |= is_partial;
    patched
}

fn is_unknown(value: &Value) -> bool {
    value.as_str().is_some_and(|it| !Inventory::is_named(it))
}

/// Takes out what the role could not work out, unless it is plain text. False if that is all of it.
fn keep_known(value: &mut Value, field: &str, is_partial: &mut bool) -> bool {
    match value {
        Value::Array(items) => items.retain_mut(|it| keep_known(it, field, is_partial)),
        Value::Object(fields) => fields.retain(|name, it| keep_known(it, name, is_partial)),
        _ if !is_unknown(value) || ["value", "path", "mountPath"].contains(&field) => {}
        _ => {
            let holders = "spec containers command args volumeMounts volumes";
            *is_partial |= holders.split(' ').any(|it| it == field);
            return false;
        }
    }
    true
}

fn outline(program: &str, present: &PodSpec) -> Value {
    let mut container = manifests::container(program);
    container["command"] = json!([program, format!("--{KUBEADMS}=")]);
    let volumes = Vec::from_iter(present.volume_names().map(|name| json!({"name": name})));
    json!({"spec": {"containers": [container], "volumes": volumes}})
}

impl Patched {
    pub fn by(patches: &[(Kind, Value)], program: &str, present: &PodSpec) -> Self {
        let (mut pod, mut is_whole) = (outline(program, present), true);
        for (kind, patch) in patches {
            is_whole &= patching::apply(&mut pod, *kind, patch);
        }
        let spec = PodSpec::deserialize(&pod["spec"]).unwrap_or_default();
        let Some(container) = spec.running(program) else {
            return Self {
                is_partial: true,
                ..Self::default()
            };
        };
        let start = container.start(program);
        let (kubeadms, arguments): (Vec<_>, _) =
            (start.arguments.into_iter()).partition(|it| it.name == KUBEADMS);
        // A patch may give one half of a mount, and kubeadm the other.
        let whole = spec.mounts(container);
        let mut halves = present.mounts(container);
        halves.extend(
            present
                .running(program)
                .iter()
                .flat_map(|it| spec.mounts(it)),
        );
        halves.retain(|half| {
            whole
                .iter()
                .all(|it| it.at != half.at && it.host != half.host)
        });
        let mounts = [whole, halves].concat();
        Self {
            pod,
            arguments,
            replaces_flags: kubeadms.is_empty(),
            mounts,
            is_partial: !is_whole || !start.is_whole,
        }
    }

    /// What it brings back of `present`.
    pub fn restores(&self, program: &str, present: &PodSpec) -> Restored {
        let mounts = self
            .mounts
            .iter()
            .map(|it| (it.host.clone(), it.at.clone()));
        let mut restored = Restored {
            replaces_flags: self.replaces_flags,
            mounts: mounts.collect(),
            is_partial: self.is_partial,
            ..Restored::default()
        };
        let now = present.running(program).cloned().unwrap_or_default();
        let running = now.start(program).arguments;
        for argument in &self.arguments {
            let name = excerpt(&argument.name);
            if argument.is_list() {
                let list = restored.lists.entry(name).or_default();
                list.extend(argument.entries().map(excerpt));
                continue;
            }
            let values = running.iter().filter(|it| it.name == argument.name);
            let is_given = gives(&argument.value, values.map(|it| it.value.as_str()));
            *restored.flags.entry(name).or_default() += usize::from(is_given);
        }
        let spec = PodSpec::deserialize(&self.pod["spec"]).unwrap_or_default();
        if let Some(next) = spec.running(program) {
            let variables = next.env.iter();
            let variables = variables.filter(|it| gives(&it.value, now.variable(&it.name)));
            restored.variables = variables.map(|it| excerpt(&it.name)).collect();
            restored.containers = spec.others(next).map(|it| excerpt(&it.name)).collect();
            restored.aspects = aspects(program, next, &now).collect();
        }
        restored
    }
}

/// Whether `value` is one of the present ones, as far as can be told.
fn gives<'a>(value: &str, present: impl IntoIterator<Item = &'a str>) -> bool {
    let present = Vec::from_iter(present);
    present.is_empty() || present.contains(&value) || !Inventory::is_known(value)
}

/// Those that the patches set, and set as they are `now`.
fn aspects(program: &str, next: &Container, now: &Container) -> impl Iterator<Item = Aspect> {
    let registry = next.image().repository;
    let (requests, limits) = (&next.resources.requests.0, &next.resources.limits.0);
    // In a mirror Pod, a limit with no request has become the request too.
    let is_requested = |(name, amount)| requests.get(name).or(limits.get(name)) == Some(amount);
    let is_limited = |(name, amount)| limits.get(name) == Some(amount);
    let has_resources = now.resources.requests.0.iter().all(is_requested)
        && now.resources.limits.0.iter().all(is_limited);
    let is_http = |it: &Option<Probe>| it.as_ref().is_none_or(|it| it.http_get.is_some());
    let kinds = |it| manifests::probes(it).map(is_http);
    let timings = (next.liveness_probe.iter().flat_map(manifests::timing))
        .zip(now.liveness_probe.iter().flat_map(manifests::timing));
    // What a patch leaves out gets a default.
    let has_probes =
        kinds(next) == kinds(now) && timings.into_iter().all(|(new, old)| new == old || new == 0);
    [
        (
            Aspect::Registry,
            registry.is_some() && registry == now.image().repository,
        ),
        (Aspect::Command, next.start(program).is_wrapped),
        (
            Aspect::Resources,
            has_resources && !manifests::has_own_resources(program, next),
        ),
        (
            Aspect::Probes,
            has_probes && !manifests::has_own_probes(next),
        ),
    ]
    .into_iter()
    .filter_map(|(aspect, is_restored)| is_restored.then_some(aspect))
}
