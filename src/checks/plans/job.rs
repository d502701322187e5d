//! The Job that system-upgrade-controller makes of a Plan, field for field.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    controller::{Controller, Since},
    plan::{CONTROLLER_LABEL, NODE_LABEL, PLAN_LABEL, Plan, Timeout},
    release::running_on,
    rules::drained_pods,
    validation::go_duration,
};
use crate::model::{HOST_LABEL, Image, Labels, Node, Target, Verb, Write, items};

const EXCLUSIVE_LABEL: &str = "upgrade.cattle.io/exclusive";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn write(plan: &Plan, node: &Node, controller: &Controller) -> Write {
    // A channel that is not resolved will give some tag, and a policy may insist on one.
    let version = [plan.version(), running_on(node)]
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or("unresolved".into());
    let job = Job {
        plan,
        node,
        controller,
        version,
    };
    let target = Target::new("batch/v1", "jobs").within(&plan.metadata.namespace);
    let label = format!("the Job of {}", plan.object());
    Write {
        user: controller.user.clone(),
        wants_object: true,
        ..Write::new(label, Verb::Create, target, without_nulls(job.body()))
    }
}

struct Job<'a> {
    plan: &'a Plan,
    node: &'a Node,
    controller: &'a Controller,
    version: String,
}

impl Job<'_> {
    fn body(&self) -> Value {
        let (plan, node, controller) = (self.plan, self.node, self.controller);
        let delay = plan
            .spec
            .post_complete_delay
            .as_deref()
            .and_then(go_duration);
        let time_to_live = (controller.job_setting("TTL_SECONDS_AFTER_FINISH"))
            .unwrap_or(900)
            .max(delay.map_or(0, |it| Duration::from(it).as_secs() + 60));
        let mut annotations = plan.metadata.annotations.clone();
        annotations.retain(|key, _| {
            !key.contains("cattle.io/") && !key.contains("kubectl.kubernetes.io/")
        });
        let labels = self.labels();
        let template = json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": self.pod_spec(),
        });
        annotations.insert(
            "upgrade.cattle.io/ttl-seconds-after-finished".into(),
            time_to_live.to_string(),
        );
        let host = node.metadata.name.split('.').next().unwrap_or_default();
        let name = format!(
            "apply-{}-on-{host}-with-{}",
            plan.metadata.name,
            plan.hash()
        );
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            // Never the real Job's name: of one that exists the server would not show what it admitted.
            "metadata": {"name": cut(&name, "dryrun"), "labels": labels, "annotations": annotations},
            "spec": {
                "completions": 1,
                // It is made paused, and started once the Plan's status lists its node.
                "parallelism": u8::from(plan.is_applying(node)),
                "podReplacementPolicy": (controller.job_setting("POD_REPLACEMENT_POLICY"))
                    .unwrap_or("TerminatingOrFailed".to_owned()),
                "backoffLimit": controller.job_setting("BACKOFF_LIMIT").unwrap_or(2),
                "ttlSecondsAfterFinished": time_to_live,
                "activeDeadlineSeconds": plan.job_deadline(controller).map(|it| it.as_secs()),
                "template": template,
            },
        })
    }

    fn labels(&self) -> Labels {
        let (plan, node, controller) = (self.plan, self.node, self.controller);
        let mut labels = plan.metadata.labels.clone();
        labels.retain(|key, _| controller.has(Since::COPIES_LABELS) && !key.contains("cattle.io/"));
        labels.extend([
            (CONTROLLER_LABEL.into(), controller.name().into()),
            (EXCLUSIVE_LABEL.into(), plan.spec.exclusive.to_string()),
            (NODE_LABEL.into(), node.metadata.name.clone()),
            (PLAN_LABEL.into(), plan.metadata.name.clone()),
            ("upgrade.cattle.io/version".into(), self.version.clone()),
            (plan.progress_label(), plan.hash().into()),
        ]);
        labels
    }

    fn pod_spec(&self) -> Value {
        let spec = &self.plan.spec;
        let among = |key, value| json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        let rivals = match spec.exclusive {
            true => among(EXCLUSIVE_LABEL, "true"),
            false => among(PLAN_LABEL, &self.plan.metadata.name),
        };
        let hostname = self.node.hostname().unwrap_or(&self.node.metadata.name);
        json!({
            "hostIPC": true,
            "hostPID": true,
            "hostNetwork": true,
            "dnsPolicy": "ClusterFirstWithHostNet",
            "restartPolicy": "Never",
            "serviceAccountName": spec.service_account_name,
            "priorityClassName": spec.priority_class_name,
            "imagePullSecrets": spec.image_pull_secrets,
            "tolerations": self.plan.tolerations(),
            "affinity": {
                "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [among(HOST_LABEL, hostname)]}},
                "podAntiAffinity": {REQUIRED: [{"labelSelector": rivals, "topologyKey": HOST_LABEL}]},
            },
            "volumes": self.volumes(),
            "initContainers": Vec::from_iter(self.prepare().into_iter().chain(self.kubectl())),
            "containers": [self.upgrade()],
        })
    }

    /// Those of the prepare step are mounted but never added, so the server refuses any that the
    /// upgrade step lacks.
    fn volumes(&self) -> Vec<Value> {
        let own_fields = ["labels", "annotations"].map(|name| {
            json!({"path": name, "fieldRef": {"apiVersion": "v1", "fieldPath": format!("metadata.{name}")}})
        });
        let secrets = self
            .plan
            .spec
            .secrets
            .iter()
            .enumerate()
            .map(|(index, secret)| {
                json!({
                    "name": secret_volume(index, &secret.name),
                    "secret": {
                        "secretName": secret.name,
                        "defaultMode": secret.default_mode,
                        "optional": secret.ignore_updates,
                    },
                })
            });
        let of_host = items(&self.plan.spec.upgrade["volumes"])
            .map(|it| json!({"name": it["name"], "hostPath": {"path": it["source"]}}));
        let usual = [
            json!({"name": "host-root", "hostPath": {"path": "/", "type": "Directory"}}),
            json!({"name": "pod-info", "downwardAPI": {"defaultMode": 0o644, "items": own_fields}}),
        ];
        usual.into_iter().chain(secrets).chain(of_host).collect()
    }

    /// What each step runs as on a Windows node.
    fn host_process(&self) -> Option<Value> {
        let options = json!({"hostProcess": true, "runAsUserName": "NT AUTHORITY\\SYSTEM"});
        (self.node.is_windows() && self.controller.has(Since::KNOWS_WINDOWS))
            .then(|| json!({"windowsOptions": options}))
    }

    fn prepare(&self) -> Option<Value> {
        let step = Some(&self.plan.spec.prepare).filter(|it| it.is_object())?;
        let context = self
            .host_process()
            .unwrap_or(step["securityContext"].clone());
        Some(self.container("prepare", step, self.tagged(step), context))
    }

    fn upgrade(&self) -> Value {
        let step = &self.plan.spec.upgrade;
        let setting = self.controller.job_setting::<String>("PRIVILEGED");
        let is_privileged = !["0", "f", "F", "false", "False", "FALSE"]
            .contains(&setting.unwrap_or_default().as_str());
        let context = Some(step["securityContext"].clone())
            .filter(Value::is_object)
            .or(self.host_process())
            .unwrap_or(
                json!({"privileged": is_privileged, "capabilities": {"add": ["CAP_SYS_BOOT"]}}),
            );
        self.container("upgrade", step, self.tagged(step), context)
    }

    /// The step that drains, or only cordons.
    fn kubectl(&self) -> Option<Value> {
        let spec = &self.plan.spec;
        let verb = (spec.drain.as_ref().map(|_| "drain")).or(spec.cordon.then_some("cordon"))?;
        let mut args = vec![verb.to_owned(), self.node.metadata.name.clone()];
        if let Some(drain) = &spec.drain {
            let switch = |flag: &str, is_on: bool| is_on.then(|| vec![flag.to_owned()]);
            let valued = |flag: &str, value: Option<String>| Some(vec![flag.to_owned(), value?]);
            let timeout = drain.timeout.as_ref().map(|timeout| match timeout {
                Timeout::Nanoseconds(count) => format!("{count}ns"),
                Timeout::Text(text) => text.clone(),
            });
            let skip_after = Some(drain.skip_wait_for_delete_timeout).filter(|it| *it > 0);
            let flags = [
                valued("--pod-selector", Some(drained_pods(drain).to_string())),
                switch("--ignore-daemonsets", drain.ignores_daemon_sets()),
                switch("--delete-emptydir-data", drain.deletes_empty_dirs()),
                switch("--force", drain.force),
                valued("--timeout", timeout),
                valued(
                    "--grace-period",
                    drain.grace_period.map(|it| it.to_string()),
                ),
                switch("--disable-eviction=true", drain.disable_eviction),
                valued(
                    "--skip-wait-for-delete-timeout",
                    skip_after.map(|it| it.to_string()),
                ),
            ];
            args.extend(flags.into_iter().flatten().flatten());
        }
        let context = self.host_process();
        // The lack of an image for Windows has its own finding.
        let image = (context.as_ref().and(self.controller.kubectl_for_windows()))
            .or(self.controller.job_setting("KUBECTL_IMAGE"))
            .unwrap_or("rancher/kubectl:v1.30.3".into());
        let step = json!({"args": args, "volumes": spec.upgrade["volumes"]});
        Some(self.container(verb, &step, image, context.unwrap_or_default()))
    }

    /// An image with no tag gets the version, and loses Docker Hub's name on the way.
    fn tagged(&self, step: &Value) -> String {
        let image = step["image"].as_str().unwrap_or_default();
        if Image::parse(image).pin.is_some() {
            return image.into();
        }
        let short = (image.strip_prefix("docker.io/"))
            .or(image.strip_prefix("index.docker.io/"))
            .unwrap_or(image);
        let official = short
            .strip_prefix("library/")
            .filter(|it| !it.contains('/'));
        format!("{}:{}", official.unwrap_or(short), self.version)
    }

    fn container(&self, name: &str, step: &Value, image: String, context: Value) -> Value {
        let of_pod = [
            ("NODE_NAME", "spec.nodeName"),
            ("POD_NAME", "metadata.name"),
            ("POD_UID", "metadata.uid"),
        ]
        .map(|(name, path)| {
            json!({"name": format!("SYSTEM_UPGRADE_{name}"), "valueFrom": {"fieldRef": {"fieldPath": path}}})
        });
        let of_plan = [
            ("NAME", self.plan.metadata.name.as_str()),
            ("LATEST_HASH", self.plan.hash()),
            ("LATEST_VERSION", &self.version),
        ]
        .map(
            |(name, value)| json!({"name": format!("SYSTEM_UPGRADE_PLAN_{name}"), "value": value}),
        );
        let secrets = self.plan.spec.secrets.iter().enumerate().map(|(index, secret)| {
            let path = match secret.path.as_str() {
                "" => format!("/run/system-upgrade/secrets/{}", secret.name),
                path if path.starts_with('/') => path.to_owned(),
                path => format!("/run/system-upgrade/secrets/{path}"),
            };
            json!({"name": secret_volume(index, &secret.name), "mountPath": path, "readOnly": true})
        });
        let of_host = items(&step["volumes"])
            .map(|it| json!({"name": it["name"], "mountPath": it["destination"]}));
        let usual = [
            json!({"name": "host-root", "mountPath": "/host"}),
            json!({"name": "pod-info", "mountPath": "/run/system-upgrade/pod", "readOnly": true}),
        ];
        json!({
            "name": name,
            "image": image,
            "imagePullPolicy": self.controller.job_setting("IMAGE_PULL_POLICY").unwrap_or("IfNotPresent".to_owned()),
            "command": step["command"],
            "args": step["args"],
            "env": Vec::from_iter(of_pod.iter().chain(items(&step["envs"])).chain(&of_plan)),
            "envFrom": step["envFrom"],
            "securityContext": context,
            "volumeMounts": Vec::from_iter(usual.into_iter().chain(secrets).chain(of_host)),
        })
    }
}

/// A dot in the Secret's name stays, although no volume's name may have one.
fn secret_volume(index: usize, secret: &str) -> String {
    match format!("secret-{secret}") {
        name if name.len() < 64 => name,
        long => cut(&long, &format!("{index:06}")),
    }
}

/// At most 63 characters. The controller ends a name that it cuts in a checksum.
fn cut(name: &str, ending: &str) -> String {
    let stem: String = name.chars().take(56).collect();
    format!("{}-{ending}", stem.trim_end_matches(['-', '.']))
}

/// So that it reads as an object from the server does.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => (fields.into_iter().filter(|(_, it)| !it.is_null()))
            .map(|(key, it)| (key, without_nulls(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    #[test]
    fn the_job_follows_the_plan_the_node_and_the_controller() {
        let drain = "spec: {drain: {force: true, timeout: 90s, deleteLocalData: false}}";
        let args = json!([
            "drain",
            "n",
            "--pod-selector",
            "!upgrade.cattle.io/controller",
            "--ignore-daemonsets",
            "--force",
            "--timeout",
            "90s",
        ]);
        let marked = "metadata: {labels: {app: x, a.cattle.io/b: c}}";
        let rivals = format!(
            "spec/affinity/podAntiAffinity/{REQUIRED}/0/labelSelector/matchExpressions/0/key"
        );
        let image = |name| format!("spec: {{upgrade: {{image: {name}}}}}");
        let (own_image, context) = (
            "spec/containers/0/image",
            "spec/containers/0/securityContext",
        );
        let for_windows = format!("{context}/windowsOptions/hostProcess");
        for (change, os, release, pointer, expected) in [
            (
                marked,
                "linux",
                "v0.13.4",
                "metadata/labels/app",
                json!("x"),
            ),
            (
                marked,
                "linux",
                "v0.13.2",
                "metadata/labels/app",
                json!(null),
            ),
            (
                marked,
                "linux",
                "latest",
                "metadata/labels/a.cattle.io~1b",
                json!(null),
            ),
            ("{}", "linux", "latest", &rivals, json!(PLAN_LABEL)),
            (
                "spec: {exclusive: true}",
                "linux",
                "latest",
                &rivals,
                json!(EXCLUSIVE_LABEL),
            ),
            (drain, "linux", "latest", "spec/initContainers/0/args", args),
            (
                &image("docker.io/rancher/a"),
                "linux",
                "latest",
                own_image,
                json!("rancher/a:v1.33.2-k3s1"),
            ),
            (
                &image("docker.io/rancher/a:1"),
                "linux",
                "latest",
                own_image,
                json!("docker.io/rancher/a:1"),
            ),
            (
                &image("mirror:5000/a"),
                "linux",
                "latest",
                own_image,
                json!("mirror:5000/a:v1.33.2-k3s1"),
            ),
            ("{}", "windows", "v0.19.0", &for_windows, json!(true)),
            ("{}", "windows", "v0.18.0", &for_windows, json!(null)),
            (
                "{}",
                "linux",
                "v0.19.0",
                &format!("{context}/privileged"),
                json!(true),
            ),
        ] {
            let node = typed(node("n").with(labelled(json!({"kubernetes.io/os": os}))));
            let job = write(
                &typed(servers_plan().with(change)),
                &node,
                &controller(release, json!({})),
            );
            let found = job.body.pointer(&format!("/spec/template/{pointer}"));
            assert_eq!(
                found.unwrap_or_default(),
                &expected,
                "{change} {os} {release}"
            );
        }
    }
}
