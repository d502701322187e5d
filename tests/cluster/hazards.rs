//! The `hazards` check: each hazard, and what only looks like it. The tests take turns on one
//! cluster.

use std::sync::{LazyLock, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

fn cluster() -> MutexGuard<'static, Cluster> {
    static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| {
        let cluster = Cluster::start_with(with_mutating_policies());
        let within = |object: Value| {
            cluster.apply(object.with(json!({"metadata": {"namespace": "engine"}})))
        };
        cluster.apply(
            object("v1", "Namespace", "engine")
                .with(json!({"metadata": {"labels": {"exempt": "yes"}}})),
        );
        within(object("v1", "ServiceAccount", "default"));
        for (name, ready) in [("up", true), ("down", false)] {
            let marks =
                json!({"metadata": {"labels": {"engine": "yes"}}, "status": readiness(ready)});
            within(service(name));
            within(endpoint_slice(
                name,
                &[within(pod(name, "a", name).with(marks))],
            ));
        }
        Mutex::new(cluster)
    });
    CLUSTER
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// The check only reads, so nothing needs to be in force.
#[track_caller]
fn hazards(objects: &[Value]) -> Outcome {
    let cluster = cluster();
    let stored: Vec<_> = objects.iter().map(|object| cluster.apply(object)).collect();
    let outcome = cluster.check(json!({"checks": "hazards", "retries": 0}));
    // A policy that lingers could refuse the next objects.
    cluster.lift(&stored);
    assert_eq!(outcome.codes("blocker"), [""; 0], "{outcome}");
    outcome
}

fn with_crd_params(resources: &[&str]) -> Value {
    policy("limits", resources, "true").with(param_kind("example.com/v1", "Limit"))
}

fn outside(namespaces: &[&str]) -> Value {
    json!({
        "namespaceSelector": {
            "matchExpressions": [{
                "key": "kubernetes.io/metadata.name",
                "operator": "NotIn",
                "values": namespaces,
            }],
        },
    })
}

fn hook(service: &str, resources: &[&str], with: Value) -> Value {
    webhook_configuration("engine", resources, service_reference("engine", service))
        .with_at("/webhooks/0", with)
}

#[test]
fn a_bound_fail_closed_policy_with_crd_parameters_opens_a_window() {
    let risky = with_crd_params(&["jobs", "nodes"]);
    let outcome = hazards(&bound(risky.clone()));
    outcome
        .warned_of("restart_window")
        .culprit("limits")
        .mentions("health-check Job")
        .mentions("Node updates");
    assert_eq!(outcome.codes("warning"), ["restart_window"]);

    let lenient = json!({
        "spec": {"validationActions": ["Warn"], "matchResources": outside(&["kube-system"])},
    });
    hazards(&[risky.clone(), binding(&risky).with(lenient)]).warned_of("restart_window");
    hazards(&bound(
        risky
            .clone()
            .with(param_kind("gateway.networking.k8s.io/v1", "Gateway")),
    ))
    .warned_of("restart_window");

    hazards(std::slice::from_ref(&risky)).clean();
    hazards(&bound(
        risky
            .clone()
            .with(json!({"spec": {"failurePolicy": "Ignore"}})),
    ))
    .clean();
    hazards(&bound(risky.with(param_kind("v1", "ConfigMap")))).clean();
    hazards(&bound(with_crd_params(&["ingresses"]))).clean();
    hazards(&bound(
        with_crd_params(&["jobs"]).with_at("/spec/matchConstraints", outside(&["kube-system"])),
    ))
    .clean();
}

#[test]
fn a_mutating_policy_opens_one_too() {
    let mutating = mutating_policy(&cluster(), "labels", &["pods"], "{'a': 'b'}");
    hazards(&bound(mutating.clone())).clean();
    hazards(&bound(mutating.with(param_kind("example.com/v1", "Limit"))))
        .warned_of("restart_window")
        .culprit_kind("MutatingAdmissionPolicy");
}

#[test]
fn such_a_policy_on_rbac_objects_can_stop_a_server_from_starting() {
    let constrained = |with| {
        bound(with_crd_params(&["clusterroles", "jobs"]).with_at("/spec/matchConstraints", with))
    };
    hazards(&constrained(outside(&["kube-system"])))
        .at_risk_of("restart_window_blocks_startup")
        .culprit("limits");
    hazards(&constrained(
        json!({"excludeResourceRules": rules(&["clusterroles"])}),
    ))
    .lacks("restart_window_blocks_startup");
}

#[test]
fn a_fail_closed_webhook_needs_a_ready_endpoint() {
    hazards(&[hook("down", &["ingresses"], json!({}))])
        .warned_of("webhook_no_endpoints")
        .mentions("0 of 1 endpoints");
    hazards(&[hook("gone", &["ingresses"], json!({}))])
        .warned_of("webhook_no_endpoints")
        .mentions("does not exist");
    hazards(&[hook("up", &["ingresses"], json!({}))]).clean();
    hazards(&[hook(
        "down",
        &["ingresses"],
        json!({"failurePolicy": "Ignore"}),
    )])
    .clean();
}

#[test]
fn a_webhook_that_is_down_is_a_risk_if_an_upgrade_can_meet_it() {
    let condition = |it| json!({"matchConditions": [{"name": "only", "expression": it}]});
    let but_the_server = || condition("request.userInfo.username != 'system:apiserver'");
    for (resource, with, is_risk) in [
        ("pods", outside(&["kube-system", "engine"]), true),
        (
            "pods",
            condition("request.resource.resource != 'pods'"),
            false,
        ),
        ("pods/eviction", outside(&["kube-system"]), true),
        ("configmaps", json!({}), true),
        ("configmaps", outside(&["kube-system"]), false),
        ("flowschemas", json!({}), true),
        ("flowschemas", but_the_server(), false),
        ("priorityclasses", json!({}), false),
    ] {
        hazards(&[hook("down", &[resource], with)])
            .finding("warning", "webhook_no_endpoints")
            .has("risk", is_risk);
    }
}

#[test]
fn what_exempts_only_the_dry_run_of_a_write_is_not_judged() {
    let condition = |it| json!({"matchConditions": [{"name": "real", "expression": it}]});
    let real = || condition("!request.dryRun");
    let on_jobs = policy("limits", &["jobs"], "true").with(json!({"spec": real()}));
    for objects in [&[hook("up", &["jobs"], real())][..], &bound(on_jobs)] {
        hazards(objects)
            .at_risk_of("check_incomplete")
            .mentions("health-check Job");
    }
    let mut on_pods = policy("limits", &["pods"], "true").with(json!({"spec": real()}));
    on_pods["spec"]["matchConstraints"]["namespaceSelector"] =
        json!({"matchLabels": {"team": "shop"}});
    hazards(&bound(on_pods))
        .at_risk_of("check_incomplete")
        .mentions("new Pods");
    hazards(&[hook("up", &["ingresses"], real())]).clean();
    hazards(&[hook("up", &["jobs"], condition("request.dryRun"))]).clean();
}

#[test]
fn a_webhook_gates_itself_unless_a_selector_spares_its_pods() {
    let without = |label| json!({"matchExpressions": [{"key": label, "operator": "DoesNotExist"}]});
    hazards(&[hook("up", &["pods"], outside(&["kube-system"]))])
        .at_risk_of("webhook_gates_itself")
        .culprit("engine");
    hazards(&[hook(
        "up",
        &["pods"],
        json!({"namespaceSelector": without("exempt")}),
    )])
    .clean();
    hazards(&[hook(
        "up",
        &["pods"],
        json!({"objectSelector": without("engine")}),
    )])
    .clean();
}

#[test]
fn a_webhook_on_the_systems_leases_is_a_hazard() {
    hazards(&[hook("up", &["leases"], outside(&["kube-system"]))])
        .at_risk_of("webhook_gates_leases")
        .mentions("in kube-node-lease");
    hazards(&[hook(
        "up",
        &["leases"],
        outside(&["kube-system", "kube-node-lease"]),
    )])
    .clean();

    let conditions = json!({
        "matchConditions": [{
            "name": "no-leases",
            "expression": "request.resource.resource != 'leases'",
        }],
    });
    let outcome = hazards(&[hook("up", &["leases"], conditions)]);
    assert_eq!(outcome.clean()["skipped_checks"], json!([]));
}

#[test]
fn a_ca_is_expiring_when_no_certificate_in_the_bundle_lasts() {
    let lasting_on = |resource, days: &[i64]| {
        let certificate = |days: &i64| {
            let date = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days))
                .to_zoned(jiff::tz::TimeZone::UTC);
            let mut params = rcgen::CertificateParams::default();
            params.not_after =
                rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8);
            params
                .self_signed(&rcgen::KeyPair::generate().unwrap())
                .unwrap()
                .pem()
        };
        let bundle = BASE64_STANDARD.encode(days.iter().map(certificate).collect::<String>());
        hazards(&[hook(
            "up",
            &[resource],
            json!({"clientConfig": {"caBundle": bundle}}),
        )])
    };
    lasting_on("jobs", &[5]).warned_of("webhook_ca_expiring");
    lasting_on("jobs", &[1]).at_risk_of("webhook_ca_expiring");
    let lasting = |days| lasting_on("ingresses", days);
    lasting(&[5])
        .warned_of("webhook_ca_expiring")
        .mentions("expires in");
    lasting(&[-5])
        .warned_of("webhook_ca_expiring")
        .mentions("has expired");
    lasting(&[-5, 365]).clean();
}

#[test]
fn a_policy_engine_that_spares_itself_and_the_system_raises_nothing() {
    let spared = outside(&["kube-system", "engine"]);
    let enforcing = hook(
        "up",
        &[
            "pods",
            "jobs",
            "deployments",
            "daemonsets",
            "configmaps",
            "namespaces",
        ],
        spared.clone(),
    );
    let auditing = hook(
        "up",
        &["*"],
        spared.with(json!({"failurePolicy": "Ignore"})),
    )
    .with(json!({"metadata": {"name": "audit"}}));
    let outcome = hazards(&[enforcing, auditing]);
    assert_eq!(
        (&outcome.clean()["warnings"], &outcome["skipped_checks"]),
        (&json!([]), &json!([]))
    );
}

#[test]
fn a_policys_object_selector_is_matched_against_the_nodes_labels() {
    let selecting = |label: &str| {
        let selector =
            json!({"objectSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}});
        let policy = with_crd_params(&["nodes"]).with_at("/spec/matchConstraints", selector);
        hazards(&[&[node("first").with(control_plane())], &bound(policy)[..]].concat())
    };
    selecting(CONTROL_PLANE)
        .warned_of("restart_window")
        .mentions("Node updates");
    selecting("gpu").clean();
}
