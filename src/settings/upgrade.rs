//! The argument `_upgrade`: what the role knows of the upgrade that it guards.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Patience,
    values::{self, Parsed},
};

/// Stands where the role could not work a value out, for want of a fact that is gathered later.
const NOT_KNOWN: &str = "$(not-known-yet)";
/// kubespray waits that long for an API server, and the kubelet needs up to three for a mirror Pod.
const FOR_THE_CONTROL_PLANE: Duration = Duration::from_mins(5);
/// kubespray's `drain_timeout`.
const USUAL_DRAIN: Duration = Duration::from_mins(6);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Upgrade {
    /// Under kubespray: the host's own for `host`, and the control plane's for the cluster.
    pub inventories: Vec<Inventory>,
    is_gate: bool,
    drain_retries: Value,
    drain_retry_delay: Value,
}

impl Upgrade {
    /// A gate waits as long as the step that it guards would, and at least `least`.
    pub fn patience(
        &self,
        drain_timeout: Option<Duration>,
        least: Duration,
    ) -> Parsed<Option<Patience>> {
        if !self.is_gate {
            return Ok(None);
        }
        let retries = values::count(&self.drain_retries, 0)?.min(1000);
        let (drain, pause) = (
            drain_timeout.unwrap_or(USUAL_DRAIN),
            values::duration(&self.drain_retry_delay)?,
        );
        Ok(Some(Patience {
            with_a_drain: least.max(drain + (pause + drain) * retries),
            otherwise: least.max(FOR_THE_CONTROL_PLANE),
        }))
    }
}

/// The variables of kubespray's from which it writes one host's static Pods and kubelet files.
#[derive(Clone, Default, Deserialize)]
pub struct Inventory {
    pub host: String,
    pub is_control_plane: bool,
    variables: Map<String, Value>,
}

impl Inventory {
    pub fn value(&self, variable: &str) -> &Value {
        self.variables.get(variable).unwrap_or(&Value::Null)
    }

    pub fn switch(&self, variable: &str) -> Option<bool> {
        values::boolean(self.value(variable)).ok()
    }

    pub fn list(&self, variable: &str) -> Vec<String> {
        let items = values::items(self.value(variable)).flat_map(values::text);
        items.filter(|item| !item.is_empty()).collect()
    }

    /// A program's own list of gates replaces the common one.
    pub fn gates_variable(&self, own: &'static str) -> &'static str {
        if self.list(own).is_empty() {
            "kube_feature_gates"
        } else {
            own
        }
    }

    /// The gap that a variable leaves, if it or one of its items is not known by name.
    pub fn gap(&self, variable: &str) -> Option<String> {
        let hides_a_name = |item: &String| {
            let (name, _) = item.split_once(['=', ' ']).unwrap_or((item, ""));
            name.contains(NOT_KNOWN)
        };
        self.list(variable).iter().any(hides_a_name).then(|| {
            format!("{variable} in kubespray's inventory was not fully judged: it needs a variable or fact that is not set yet")
        })
    }

    /// `Name=value`, where the template writes the value into YAML, which takes `yes` for true.
    pub fn as_yaml_reads(gate: &str) -> String {
        let (name, value) = gate.split_once('=').unwrap_or((gate, ""));
        values::boolean(&value.into()).map_or(gate.into(), |on| format!("{}={on}", name.trim()))
    }

    pub fn is_known(text: &str) -> bool {
        !text.contains(NOT_KNOWN)
    }

    #[cfg(test)]
    pub fn of(variables: Value) -> Self {
        Self {
            variables: serde_json::from_value(variables).unwrap(),
            ..Self::default()
        }
    }
}
