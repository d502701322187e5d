//! The Plans of system-upgrade-controller, which upgrades K3s and RKE2.

use futures_util::future::{join, join_all, join3};
use k8s_openapi::api::{
    authorization::v1::SubjectAccessReview, batch::v1 as batch, core::v1 as core,
};
use serde_json::{Value, json};

use super::{
    Context, Outcome, each,
    shared::{
        attempt,
        drainer::{self, Nodes},
        reads,
    },
};
use crate::{
    cluster::{Query, Server},
    diagnosis::plans::{self, stalls},
    model::{
        answer::Fact,
        objects::{Labels, Node},
        plan::{Controller, Job, JobPod, NODE_LABEL, PLAN_LABEL, Plan},
        request::{Target, User, Verb, Write},
    },
    report::Code,
    upgrade::{self, plan_job},
};

pub async fn run(context: Context<'_>) -> Outcome {
    let (lead, mut outcome) = (context.lead, Outcome::default());
    let plans = lead
        .list::<Plan>(
            &Target::new("upgrade.cattle.io/v1", "plans"),
            &Query::default(),
        )
        .await;
    if matches!(plans, Fact::Absent) {
        return Outcome::skipping("the cluster has no CRD for upgrade.cattle.io/v1 Plans".into());
    }
    let plans = outcome
        .need(lead, "the Plans", plans)
        .await
        .unwrap_or_default();
    if plans.is_empty() {
        return outcome;
    }
    let nodes = outcome
        .need(lead, "the Nodes", reads::nodes(lead).await)
        .await
        .unwrap_or_default();
    // One Plan at a time: each may already have many requests under way.
    for plan in &plans {
        let pending: Vec<_> = nodes
            .iter()
            .filter(|node| plan.has_yet_to_upgrade(node))
            .collect();
        outcome.absorb(of_plan(context, plan, &pending).await);
    }
    outcome
}

async fn of_plan(context: Context<'_>, plan: &Plan, pending: &[&Node]) -> Outcome {
    let (lead, mut outcome) = (context.lead, Outcome::default());
    let part = plan.object().to_string();
    // A Plan that is rejected keeps its old hash, so its nodes all look up to date.
    outcome.findings.extend(stalls::rejected(plan));
    let Some(first) = pending.first() else {
        outcome
            .skipped
            .push(format!("{part} has no node left to upgrade"));
        return outcome.in_part(&part);
    };
    let controller = controller(lead, &plan.metadata.namespace, &mut outcome).await;
    let job = plan_job::job(plan, first, &controller);

    if context.wants(&part) {
        outcome.findings.extend(
            stalls::selects_none_at_a_time(plan)
                .into_iter()
                .chain(plans::taints_not_tolerated(plan, pending)),
        );
        let admissions = join_all(context.servers.iter().map(|server| admission(server, &job)));
        let (admissions, permission, progress) = join3(
            admissions,
            permission(lead, plan),
            progress(lead, plan, pending),
        )
        .await;
        outcome.absorb(
            [permission, progress]
                .into_iter()
                .chain(admissions)
                .collect(),
        );
    }
    if let Some(drain) = &plan.spec.drain {
        let (rules, finding) =
            plans::drain_rules(plan, drain, &controller, upgrade::plan_writes(&job, first));
        outcome.findings.extend(finding);
        let nodes = Nodes::Named(
            pending
                .iter()
                .map(|node| node.metadata.name.as_str())
                .collect(),
        );
        outcome.absorb(drainer::rehearse(context, nodes, &rules).await);
    }
    outcome.in_part(&part)
}

/// As its own manifests install it, beside its Plans.
async fn controller(server: &Server, namespace: &str, outcome: &mut Outcome) -> Controller {
    let config = Target::of::<core::ConfigMap>()
        .within(namespace)
        .named("default-controller-env");
    let deployment = Target::new("apps/v1", "deployments")
        .within(namespace)
        .named("system-upgrade-controller");
    let (config, deployment) = join(
        server.get::<core::ConfigMap>(&config),
        server.get::<Value>(&deployment),
    )
    .await;
    let config = outcome
        .need(server, "the controller's ConfigMap", config)
        .await;
    let deployment = outcome
        .need(server, "the controller's Deployment", deployment)
        .await
        .unwrap_or_default();
    Controller {
        environment: config.and_then(|config| config.data).unwrap_or_default(),
        service_account: deployment["spec"]["template"]["spec"]["serviceAccountName"]
            .as_str()
            .map(str::to_owned),
    }
}

async fn admission(server: &Server, job: &Write) -> Outcome {
    let (admitted, _, outcome) = attempt::job_and_pod(server, job, None).await;
    let forbidden = admitted.is_none()
        && outcome
            .findings
            .iter()
            .any(|finding| finding.code == Code::RbacDenied);
    if forbidden && job.user.is_none() {
        return Outcome::skipping(format!(
            "{}: the caller may not create Jobs there",
            job.label
        ));
    }
    outcome
}

/// What kubectl asks for in the Plan's Pod: verb, group and resource.
fn needs(plan: &Plan) -> Vec<(&'static str, &'static str, &'static str)> {
    let cordon = [("get", "", "nodes"), ("patch", "", "nodes")];
    let Some(drain) = &plan.spec.drain else {
        return if plan.spec.cordon {
            cordon.into()
        } else {
            vec![]
        };
    };
    let removal = if drain.disable_eviction {
        ("delete", "", "pods")
    } else {
        ("create", "", "pods/eviction")
    };
    [
        &cordon[..],
        &[
            ("list", "", "pods"),
            ("get", "", "pods"),
            ("get", "apps", "daemonsets"),
            removal,
        ],
    ]
    .concat()
}

/// Asks whether the Plan's ServiceAccount may do this.
fn access_review(plan: &Plan, verb: &str, group: &str, path: &str) -> Write {
    let namespace = &plan.metadata.namespace;
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let spec = json!({
        "user": User::service_account(namespace, plan.service_account()).name,
        "groups": [
            "system:authenticated",
            "system:serviceaccounts",
            format!("system:serviceaccounts:{namespace}"),
        ],
        "resourceAttributes": {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
        },
    });
    let target = Target::of::<SubjectAccessReview>();
    Write {
        wants_object: true,
        ..Write::new("", Verb::Create, target, json!({"spec": spec}))
    }
}

async fn permission(server: &Server, plan: &Plan) -> Outcome {
    let reviews = needs(plan).into_iter().map(async |(verb, group, path)| {
        let review = access_review(plan, verb, group, path);
        (format!("{verb} {path}"), server.dry_run(&review).await)
    });
    let (mut outcome, mut denied) = (Outcome::default(), Vec::new());
    for (action, answer) in each(reviews).await {
        let review = outcome
            .need(server, "what a Plan's ServiceAccount may do", answer.into())
            .await;
        denied.extend(
            review
                .filter(|review| review.object["status"]["allowed"] == false)
                .map(|_| action),
        );
    }
    if !denied.is_empty() {
        outcome.findings.push(plans::may_not_drain(plan, &denied));
    }
    outcome
}

async fn progress(server: &Server, plan: &Plan, pending: &[&Node]) -> Outcome {
    let mut outcome = Outcome::default();
    let applying: Vec<_> = pending
        .iter()
        .filter(|node| plan.is_applying(node))
        .collect();
    if applying.is_empty() {
        return outcome;
    }
    let (namespace, query) = (
        &plan.metadata.namespace,
        Query::labelled(format!("{PLAN_LABEL}={}", plan.metadata.name)),
    );
    let (jobs, pods) = (
        Target::of::<batch::Job>().within(namespace),
        Target::of::<core::Pod>().within(namespace),
    );
    let (jobs, pods) = join(
        server.list::<Job>(&jobs, &query),
        server.list::<JobPod>(&pods, &query),
    )
    .await;
    let jobs = outcome.need(server, "the Plan's Jobs", jobs).await;
    let Some((jobs, pods)) = jobs.zip(outcome.need(server, "the Plan's Pods", pods).await) else {
        return outcome;
    };
    for node in applying {
        // A Job for an earlier hash lingers until its time to live is over.
        let is_current = |labels: &Labels| {
            labels.get(NODE_LABEL) == Some(&node.metadata.name)
                && labels
                    .get(&plan.progress_label())
                    .is_none_or(|hash| *hash == plan.status.latest_hash)
        };
        let job = jobs.iter().find(|job| is_current(&job.metadata.labels));
        let pods: Vec<_> = pods
            .iter()
            .filter(|pod| is_current(&pod.metadata.labels))
            .collect();
        outcome
            .findings
            .extend(stalls::stalled(plan, node, job, &pods, server.now()));
    }
    outcome
}
