//! The catalogue of what an upgrade writes.

pub mod node;
pub mod objects;

use serde_json::json;

use self::objects::{How, OBJECTS};
use super::{admission::job_pod, kubeadm};
use crate::model::{Attributes, SYSTEM, Target, Verb, Write};

/// The writes of kubeadm's upgrade but those of Nodes, for matching against webhooks and policies.
pub fn of_kubeadm() -> Vec<Attributes> {
    attributes(|_| true)
}

/// Those of them without which `kubeadm upgrade apply` fails.
pub fn of_upgrade_apply() -> Vec<Attributes> {
    attributes(|how| matches!(how, How::CreateFirst | How::Update))
}

fn attributes(counts: impl Fn(How) -> bool) -> Vec<Attributes> {
    let job = kubeadm::job::write(kubeadm::job::NEWEST, SYSTEM, "", 0);
    let pods = [
        job_pod::of(&job, &job.body),
        node::mirror_pod(None, None),
        eviction(SYSTEM, ""),
    ];
    let stored = OBJECTS
        .iter()
        .filter(|object| counts(object.how))
        .flat_map(|object| [object.update(), object.stand_in()]);
    let all = [job].into_iter().chain(pods).chain(stored);
    all.map(|write: Write| Attributes::from(&write)).collect()
}

pub fn eviction_target(namespace: &str, pod: &str) -> Target {
    Target::new("v1", "pods")
        .within(namespace)
        .named(pod)
        .subresource("eviction")
}

pub fn eviction(namespace: &str, pod: &str) -> Write {
    let body = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod, "namespace": namespace},
    });
    Write {
        wants_object: true,
        ..Write::new(
            "evictions",
            Verb::Create,
            eviction_target(namespace, pod),
            body,
        )
    }
}
