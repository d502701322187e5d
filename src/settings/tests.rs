use proptest::prelude::*;
use serde_json::json;

use super::*;

fn read(options: Value) -> Result<Settings, String> {
    Settings::new(options.as_object().unwrap()).map_err(|error| error.to_string())
}

fn schedule(options: Value) -> Schedule {
    read(options).unwrap().schedule
}

fn complaint(options: Value) -> String {
    read(options.clone())
        .err()
        .unwrap_or_else(|| panic!("{options} was accepted"))
}

#[test]
fn retries_bring_ansibles_delay_and_the_time_that_they_need() {
    let (plain, retrying) = (schedule(json!({})), schedule(json!({"retries": 60})));
    assert_eq!(
        (
            plain.timeout.as_secs(),
            plain.delay.as_millis(),
            plain.retries
        ),
        (120, 250, None)
    );
    assert_eq!(retrying.delay.as_secs(), 5);
    assert!(retrying.timeout > retrying.delay * 60);
    assert_eq!(
        schedule(json!({"retries": 60, "timeout": "3s"}))
            .timeout
            .as_secs(),
        3
    );
}

#[test]
fn durations_are_seconds_or_text() {
    for (given, millis) in [
        (json!(90), 90_000),
        (json!("1.5"), 1500),
        (json!("4.5s"), 4500),
        (json!("1m30s"), 90_000),
        (json!(" 250ms "), 250),
    ] {
        assert_eq!(
            schedule(json!({"timeout": given})).timeout.as_millis(),
            millis
        );
    }
}

#[test]
fn null_and_omit_are_unset() {
    let omit = "__omit_place_holder__0123";
    let settings =
        read(json!({"timeout": null, "image": omit, "context": "", "nodes": ["a", omit, null]}))
            .unwrap();
    assert_eq!(
        (
            settings.schedule.timeout.as_secs(),
            settings.image,
            settings.context
        ),
        (120, None, None)
    );
    assert_eq!(settings.nodes, ["a"]);
}

#[test]
fn reads_lists_versions_and_drain_flags() {
    let settings = read(json!({
        "checks": "drain, kubeadm,drain",
        "api_servers": ["all", "https://[::1]:6443/"],
        "kubeadm_version": "v1.31.4+k3s1",
        "kubeadm_ignore_preflight_errors": "createjob",
        "drain_timeout": "0s",
        "drain_grace_period": -1,
    }))
    .unwrap();
    assert_eq!(settings.checks, [Check::Kubeadm, Check::Drain]);
    assert_eq!(
        settings.api_servers,
        ApiServers {
            discover: true,
            listed: vec!["https://[::1]:6443".parse().unwrap()]
        }
    );
    assert_eq!(
        settings.kubeadm_version,
        Some(Version {
            minor: 31,
            patch: Some(4),
            is_prerelease: false,
        })
    );
    assert!(
        settings.kubeadm_ignores("CreateJob")
            && !settings.kubeadm_ignores("ControlPlaneNodesReady")
    );
    assert_eq!(
        (settings.drain_timeout, settings.drain_grace_period),
        (None, None)
    );
}

#[test]
fn a_mistake_is_named_with_the_nearest_right_thing() {
    for (options, expected) in [
        (
            json!({"timout": 5}),
            "\"timout\"; the nearest valid one is \"timeout\"",
        ),
        (
            json!({"checks": ["kubadm"]}),
            "\"checks\": expected a known name such as \"kubeadm\", not \"kubadm\"",
        ),
        (
            json!({"ignore": "policy_denyed"}),
            "such as \"policy_denied\"",
        ),
        (json!({"api_servers": "al"}), "or \"all\""),
        (json!({"timeout": 0}), "more than zero"),
        (json!({"timeout": "soon"}), "\"timeout\": expected seconds"),
        (json!({"delay": -1}), "\"delay\""),
        (json!({"retries": 1.5}), "a whole number"),
        (json!({"successes": 0}), "from 1 up"),
        (json!({"fail_fast": "maybe"}), "true or false"),
        (
            json!({"kubeadm_version": 1.30}),
            "if you mean 1.30, put it in quotes",
        ),
        (json!({"namespace": "a/b"}), "\"namespace\""),
        (json!({"drain_pod_selector": "a in (b"}), "a label selector"),
        (json!({"checks": []}), "nothing to check"),
        (
            json!({"probes": "pod.yaml"}),
            "probe 1: expected a manifest",
        ),
        (json!({"probes": ["# nothing"]}), "holds no manifest"),
        (
            json!({"probes": [{"apiVersion": "v1", "kind": "Pod"}]}),
            "neither metadata.name",
        ),
        (
            json!({"probes": [{"apiVersion": "../v1", "kind": "Pod", "metadata": {"name": "a"}}]}),
            "its apiVersion",
        ),
        (
            json!({"probes": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": 7}}]}),
            "metadata.name is not text",
        ),
    ] {
        let complaint = complaint(options);
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[test]
fn probes_come_as_dicts_documents_and_lists() {
    let map = |name: &str| {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "resourceVersion": "7"},
        })
    };
    let text = format!(
        "{}\n---\n{}\n---\n",
        map("b"),
        json!({"kind": "List", "items": [map("c"), map("d")]})
    );
    let probes = read(json!({"checks": [], "probes": [map("a"), text]}))
        .unwrap()
        .probes;
    assert_eq!(
        probes
            .iter()
            .map(|probe| probe.name.as_deref().unwrap())
            .collect::<String>(),
        "abcd"
    );
    assert_eq!(probes[0].body["metadata"], json!({"name": "a"}));
}

fn any_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "\\PC{0,8}|[0-9]{1,25}(\\.[0-9]{1,25})?(ns|s|m|h|d|y|e99)?".prop_map(Value::from),
    ];
    scalar.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            ("kind|apiVersion|metadata|items", inner).prop_map(|(key, value)| json!({key: value})),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_templated_value_reads_as_the_plain_one(retries in 0..u32::MAX, millis in 1..1_000_000u32, fail_fast: bool) {
        let seconds = f64::from(millis) / 1000.0;
        let plain = json!({"retries": retries, "delay": seconds, "fail_fast": fail_fast});
        let templated = json!({
            "retries": retries.to_string(),
            "delay": seconds.to_string(),
            "fail_fast": if fail_fast { "Yes" } else { "False" },
        });
        prop_assert_eq!(schedule(plain), schedule(templated));
    }

    #[test]
    fn any_value_is_read_or_refused_by_name(index in 0..OPTIONS.len(), value in any_value()) {
        let name = OPTIONS[index].name;
        if let Err(complaint) = read(json!({name: value})) {
            prop_assert!(complaint.contains(name), "{}", complaint);
        }
    }
}
