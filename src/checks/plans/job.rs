//! The Job that system-upgrade-controller makes of a Plan, as far as admission can care.

use serde_json::{Value, json};

use super::plan::{CONTROLLER_LABEL, Controller, NODE_LABEL, PLAN_LABEL, Plan};
use crate::model::{
    objects::{Labels, Node},
    request::{Target, User, Verb, Write},
};

pub fn write(plan: &Plan, node: &Node, controller: &Controller) -> Write {
    let metadata =
        json!({"labels": labels(plan, node), "annotations": inherited(&plan.metadata.annotations)});
    let mut job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {
            "completions": 1,
            "backoffLimit": controller.job_setting("BACKOFF_LIMIT").unwrap_or(2),
            "ttlSecondsAfterFinished": controller.job_setting("TTL_SECONDS_AFTER_FINISH").unwrap_or(900),
            "activeDeadlineSeconds": plan.job_deadline(controller).map(|deadline| deadline.as_secs()),
            "template": {"metadata": metadata, "spec": pod_spec(plan, node, controller)},
        },
    });
    let host = node.metadata.name.split('.').next().unwrap_or_default();
    let stem: String = format!(
        "apply-{}-on-{host}-with-{}",
        plan.metadata.name, plan.status.latest_hash
    )
    .chars()
    .take(56)
    .collect();
    // Never the real Job's name: of one that exists the server would not show what it admitted.
    job["metadata"]["name"] = format!("{}-dryrun", stem.trim_end_matches(['-', '.'])).into();
    let target = Target::new("batch/v1", "jobs").within(&plan.metadata.namespace);
    Write {
        user: controller
            .service_account
            .as_ref()
            .map(|name| User::service_account(&plan.metadata.namespace, name)),
        wants_object: true,
        ..Write::new(
            format!("the Job of {}", plan.object()),
            Verb::Create,
            target,
            job,
        )
    }
}

fn inherited(marks: &Labels) -> Labels {
    let is_own = |key: &str| key.contains("cattle.io/") || key.contains("kubectl.kubernetes.io/");
    marks
        .clone()
        .into_iter()
        .filter(|(key, _)| !is_own(key))
        .collect()
}

fn labels(plan: &Plan, node: &Node) -> Labels {
    let mut labels = Labels::from([
        (CONTROLLER_LABEL.into(), "system-upgrade-controller".into()),
        (NODE_LABEL.into(), node.metadata.name.clone()),
        (PLAN_LABEL.into(), plan.metadata.name.clone()),
        (
            "upgrade.cattle.io/exclusive".into(),
            plan.spec.exclusive.to_string(),
        ),
        ("upgrade.cattle.io/version".into(), plan.version()),
        (plan.progress_label(), plan.status.latest_hash.clone()),
    ]);
    labels.extend(inherited(&plan.metadata.labels));
    labels
}

fn pod_spec(plan: &Plan, node: &Node, controller: &Controller) -> Value {
    let spec = &plan.spec;
    let container = |name: &str, step: &Value| container(plan, controller, name, step);
    let mut upgrade = container("upgrade", &spec.upgrade);
    if upgrade["securityContext"].is_null() {
        let privileged = controller.job_setting("PRIVILEGED").unwrap_or(true);
        upgrade["securityContext"] =
            json!({"privileged": privileged, "capabilities": {"add": ["CAP_SYS_BOOT"]}});
    }
    let kubectl = controller
        .job_setting("KUBECTL_IMAGE")
        .unwrap_or("rancher/kubectl:v1.30.3".to_owned());
    let verb = spec
        .drain
        .as_ref()
        .map(|_| "drain")
        .or(spec.cordon.then_some("cordon"));
    let cordon = verb.map(|verb| {
        container(
            verb,
            &json!({"image": kubectl, "args": [verb, node.metadata.name]}),
        )
    });
    let prepare = spec
        .prepare
        .is_object()
        .then(|| container("prepare", &spec.prepare));

    let mut volumes =
        vec![json!({"name": "host-root", "hostPath": {"path": "/", "type": "Directory"}})];
    let own = spec.upgrade["volumes"].as_array().into_iter().flatten();
    volumes.extend(
        own.map(|volume| json!({"name": volume["name"], "hostPath": {"path": volume["source"]}})),
    );
    let secrets = spec.secrets.iter().enumerate();
    volumes.extend(secrets.map(|(index, secret)| {
        json!({
            "name": format!("secret-{index}"),
            "secret": {"secretName": secret["name"]},
        })
    }));

    let on_node = json!({
        "matchExpressions": [{
            "key": "kubernetes.io/hostname",
            "operator": "In",
            "values": [node.hostname()],
        }],
    });
    json!({
        "hostIPC": true,
        "hostPID": true,
        "hostNetwork": true,
        "dnsPolicy": "ClusterFirstWithHostNet",
        "restartPolicy": "Never",
        "serviceAccountName": spec.service_account_name,
        "priorityClassName": spec.priority_class_name,
        "imagePullSecrets": spec.image_pull_secrets,
        "tolerations": plan.tolerations(),
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_node]},
            },
        },
        "volumes": volumes,
        "initContainers": prepare.into_iter().chain(cordon).collect::<Vec<_>>(),
        "containers": [upgrade],
    })
}

fn container(plan: &Plan, controller: &Controller, name: &str, step: &Value) -> Value {
    let image = step["image"].as_str().unwrap_or_default();
    let is_pinned = image
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains([':', '@']));
    let tag = Some(plan.version())
        .filter(|version| !is_pinned && !version.is_empty())
        .map(|version| format!(":{version}"));
    json!({
        "name": name,
        "image": format!("{image}{}", tag.unwrap_or_default()),
        "imagePullPolicy": controller.job_setting("IMAGE_PULL_POLICY").unwrap_or("IfNotPresent".to_owned()),
        "command": step["command"],
        "args": step["args"],
        "env": step["envs"],
        "envFrom": step["envFrom"],
        "securityContext": step["securityContext"],
        "volumeMounts": [{"name": "host-root", "mountPath": "/host"}],
    })
}
