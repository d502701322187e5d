//! The known faults that the API shows. A target need not be the next minor to have them.

use super::versions;
use crate::support::*;

const CODE: &str = "target_known_bad";

fn notes(outcome: &Outcome) -> String {
    outcome["skipped_checks"].to_string()
}

#[test]
fn a_bad_release_counts_only_where_its_condition_holds() {
    let cluster = Cluster::start();
    restore_kubeadms_objects(&cluster);
    let at = |version: &str| json!({"status": {"nodeInfo": {"kubeletVersion": version}}});
    // Every fault of a node lies ahead of this one.
    cluster.apply(node("worker").with(at("v1.29.9")));
    let check = |target: &str, more: Value| {
        // A route would add the faults of the steps between.
        let jump = json!({"target_version": target, "ignore": "upgrade_skips_minor"});
        cluster.check(versions(jump).with(more))
    };
    let to = |target: &str| check(target, json!({}));
    let label = |outcome: Outcome| match &outcome.findings(CODE)[..] {
        [] => "nothing",
        [only] if only["severity"] == "blocker" => "blocker",
        [only] if only["risk"] == true => "risk",
        [_] => "note",
        _ => panic!("{outcome}"),
    };

    let ns = cluster.namespace("apps");
    let with = |container: &str| {
        ns.confine(pod("app", "worker", "app").with_at("/spec/containers/0", container))
    };
    let kubelet = |fields: &str| {
        let [_, stored] = stored_configuration(&cluster, json!({}));
        let document = text(&stored["data"]["kubelet"]).into_value().with(fields);
        stored.with(json!({"data": {"kubelet": document.to_string()}}))
    };
    let other = |fields: &str| node("other").with(at("v1.29.9")).with(fields);
    let renamed = other("metadata: {labels: {kubernetes.io/hostname: host}}");
    let windows = other("metadata: {labels: {kubernetes.io/os: windows}}");
    let dollar = with("env: [{name: A, value: hunter$£}]");
    let secret = with("envFrom: [{secretRef: {name: a}}]");
    let own_settings = kubelet("maxPods: 250");
    let bootstrap = kubelet("serverTLSBootstrap: true");
    for (object, bad, expected, good) in [
        (&own_settings, "1.30.0", "risk", "1.30.1"),
        (&windows, "1.31.0", "blocker", "1.31.1"),
        (&bootstrap, "1.32.2", "risk", "1.32.3"),
        (&renamed, "1.34.1", "blocker", "1.34.2"),
        (&dollar, "1.34.3", "risk", "1.34.4"),
        (&secret, "1.36.1", "note", "1.36.2"),
    ] {
        assert_eq!(label(to(bad)), "nothing", "{bad}");
        cluster.apply(object);
        assert!(!to(bad).to_string().contains("hunter"));
        assert_eq!([label(to(bad)), label(to(good))], [expected, "nothing"]);
        let open = to(&bad[..4]);
        assert!(
            notes(&open).contains(&format!("{good} is the lowest")),
            "{open}"
        );
        assert_eq!(label(open), "note");
        cluster.lift(std::slice::from_ref(object));
        restore_kubeadms_objects(&cluster);
    }

    let first = json!({"cordoned_first": "worker"});
    assert_eq!(label(check("1.30.0", first.clone())), "blocker");
    let ignoring = first.with("kubeadm_ignore_preflight_errors: CreateJob");
    assert_eq!(label(check("1.30.0", ignoring)), "nothing");

    cluster.apply(&renamed);
    for fields in [
        json!({"certificatesDir": "/etc/kubernetes/ssl"}),
        json!({"featureGates": {"NodeLocalCRISocket": false}}),
    ] {
        cluster.enforce(&stored_configuration(&cluster, fields));
        to("1.34.1").lacks(CODE);
    }

    let set = ns.apply(workload("StatefulSet", "db").with("spec: {podManagementPolicy: Parallel}"));
    to("1.35.3")
        .finding("warning", CODE)
        .has("risk", true)
        .culprit("db");
    let off = json!([{"name": "feature-gates", "value": "A=true,MaxUnavailableStatefulSet=false"}]);
    let off = json!({"controllerManager": {"extraArgs": off}});
    cluster.enforce(&stored_configuration(&cluster, off));
    to("1.35.3").lacks(CODE);
    cluster.delete(&set);

    // K3s has the faults of Kubernetes, and none of kubeadm's.
    cluster.apply(renamed.with(at("v1.29.9+k3s1")));
    to("1.34.1").lacks(CODE);
    cluster.apply(&dollar);
    assert_eq!(label(to("1.34.1+k3s1")), "risk");
}

#[test]
#[ignore = "it needs one minor, whichever is under test, so it runs with THOROUGH=1"]
fn stateful_sets_roll_only_on_the_way_from_1_33() {
    let cluster = Cluster::start_with(&["--version=1.33"]);
    let to = |target: &str| cluster.check(versions(json!({"target_version": target})));
    to("1.34.1").clean();
    cluster
        .namespace("apps")
        .apply(workload("StatefulSet", "db"));
    to("1.34.1").at_risk_of(CODE).culprit("db");
    to("1.34").warned_of(CODE).mentions("1.34.2");
    to("1.34.2").clean();
    to("1.33.5").clean();
}
