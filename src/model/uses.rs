//! What a Pod's containers use that some release gets wrong. No value is kept: it may be a secret.

use serde::{Deserialize, de::IgnoredAny};

use super::{pod_spec::LONGEST_STOP, script::certain_sleep};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Uses {
    /// In a variable's value, a command or an argument.
    pub dollar_before_non_ascii: bool,
    pub sidecar_with_startup_probe: bool,
    /// With no sleep before the stop in the same container.
    pub sleep_after_start: bool,
    pub variable_from_secret: bool,
}

/// A text in which the kubelet expands `$(NAME)`.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Expanded {
    pub has_dollar_before_non_ascii: bool,
}

impl From<String> for Expanded {
    fn from(text: String) -> Self {
        // `$$` stands for a dollar that is left alone.
        let mut after_dollars = text.split("$$").flat_map(|it| it.split('$').skip(1));
        Self {
            has_dollar_before_non_ascii: after_dollars
                .any(|it| it.starts_with(|next: char| !next.is_ascii())),
        }
    }
}

/// An item of `env` or of `envFrom`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variable {
    pub value: Expanded,
    value_from: Source,
    secret_ref: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    secret_key_ref: Option<IgnoredAny>,
}

impl Variable {
    pub fn is_from_a_secret(&self) -> bool {
        self.secret_ref.is_some() || self.value_from.secret_key_ref.is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lifecycle {
    post_start: Hook,
    pre_stop: Hook,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    sleep: Option<Sleep>,
    exec: Exec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sleep {
    seconds: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exec {
    command: Vec<String>,
}

impl Lifecycle {
    /// In seconds.
    pub fn sleep_before_stop(&self) -> u32 {
        let Hook { sleep, exec } = &self.pre_stop;
        let seconds =
            (sleep.as_ref()).map_or_else(|| certain_sleep(&exec.command), |it| it.seconds);
        (seconds as u32).min(LONGEST_STOP)
    }

    pub fn sleeps_only_after_start(&self) -> bool {
        self.post_start.sleep.is_some() && self.pre_stop.sleep.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, model::PodSpec};

    fn uses(list: &str, container: &str) -> Uses {
        typed::<PodSpec>(json!({list: [json!({}).with(container)]})).uses
    }

    #[test]
    fn a_sleep_before_the_stop_is_read_in_each_spelling() {
        for (lifecycle, seconds) in [
            ("{preStop: {sleep: {seconds: 15}}}", 15),
            ("{preStop: {exec: {command: [/bin/sleep, '20']}}}", 20),
            (
                "{preStop: {exec: {command: [sh, -c, 'sleep 5;quit && sleep 1m']}}}",
                65,
            ),
            (
                "{preStop: {exec: {command: [sh, -c, 'sleep $WAIT; nosleep 9']}}}",
                0,
            ),
            (
                "{preStop: {sleep: {seconds: 9223372036854775807}}}",
                LONGEST_STOP,
            ),
            (
                "{preStop: {exec: {command: [sleep, infinity]}}}",
                LONGEST_STOP,
            ),
            ("{preStop: {httpGet: {port: 80}}}", 0),
            ("{postStart: {sleep: {seconds: 15}}}", 0),
        ] {
            let container = json!({}).with(format!("lifecycle: {lifecycle}").as_str());
            let spec = typed::<PodSpec>(json!({"containers": [{}, container]}));
            assert_eq!(spec.sleep_before_stop, seconds, "{lifecycle}");
        }
    }

    #[test]
    fn each_use_is_told_from_its_look_alike() {
        type Use = fn(Uses) -> bool;
        let dollar: Use = |it| it.dollar_before_non_ascii;
        let secret: Use = |it| it.variable_from_secret;
        let sleep: Use = |it| it.sleep_after_start;
        for (is_used, container, expected) in [
            (dollar, "env: [{name: A, value: 'pa$£word'}]", true),
            (dollar, "args: ['$$$é']", true),
            (dollar, "command: [echo, '$(A)$é']", true),
            (dollar, "env: [{name: A, value: 'é$ $$é $a $(é) $'}]", false),
            (
                secret,
                "env: [{valueFrom: {secretKeyRef: {name: a}}}]",
                true,
            ),
            (secret, "envFrom: [{secretRef: {name: a}}]", true),
            (secret, "envFrom: [{configMapRef: {name: a}}]", false),
            (secret, "env: [{valueFrom: {fieldRef: {}}}]", false),
            (sleep, "lifecycle: {postStart: {sleep: {seconds: 5}}}", true),
            (
                sleep,
                "lifecycle: {postStart: {exec: {command: [sleep]}}}",
                false,
            ),
            (
                sleep,
                "lifecycle: {postStart: {sleep: {}}, preStop: {sleep: {}}}",
                false,
            ),
        ] {
            for list in ["containers", "initContainers"] {
                assert_eq!(is_used(uses(list, container)), expected, "{container}");
            }
        }
        for (list, container, expected) in [
            (
                "initContainers",
                "{restartPolicy: Always, startupProbe: {}}",
                true,
            ),
            (
                "initContainers",
                "{restartPolicy: Always, readinessProbe: {}}",
                false,
            ),
            (
                "containers",
                "{restartPolicy: Always, startupProbe: {}}",
                false,
            ),
        ] {
            let found = uses(list, container).sidecar_with_startup_probe;
            assert_eq!(found, expected, "{list} {container}");
        }
    }
}
