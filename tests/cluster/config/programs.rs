//! Gates and flags, on the way from the minor before to the cluster's.

use std::{collections::BTreeSet, fs, thread};

use super::*;

type Names = BTreeSet<String>;

/// With the field of the ClusterConfiguration that holds each one's flags, if any does.
const PROGRAMS: [(&str, Option<&str>); 5] = [
    ("kube-apiserver", Some("apiServer")),
    ("kube-controller-manager", Some("controllerManager")),
    ("kube-scheduler", Some("scheduler")),
    ("kubelet", None),
    ("kube-proxy", None),
];

/// The names at `pointer` in the tables of both minors. 1.30 has none before it.
fn of_both_minors(cluster: &Cluster, pointer: &str) -> Names {
    let of = |minor| -> Names {
        let path = format!("{}/src/releases/1.{minor}.json", env!("CARGO_MANIFEST_DIR"));
        let table: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        match table.pointer(pointer).unwrap() {
            Value::Object(states) => states.keys().cloned().collect(),
            list => items(list).iter().map(|it| text(it).into()).collect(),
        }
    };
    &of(cluster.minor()) | &of((cluster.minor() - 1).max(30))
}

/// What the findings of `code` say that `program` refuses: the word after `mark`.
fn reported(outcome: &Outcome, code: &str, program: &str, mark: &str) -> Names {
    let setting = |finding: &Finding| {
        let message = text(&finding["message"]).strip_prefix(&format!("{program} "))?;
        let (setting, _) = message.split_once(mark)?.1.split_once(',')?;
        // What stops it only after its flags are parsed has a test of its own.
        (!setting.contains(' ')).then_some(())?;
        // kubeadm writes kube-proxy's DaemonSet anew.
        let is_rewritten = finding["object"]["kind"] == "DaemonSet";
        finding.has("severity", if is_rewritten { "warning" } else { "blocker" });
        Some(setting.to_owned())
    };
    outcome
        .lacks("check_incomplete")
        .findings(code)
        .iter()
        .filter_map(setting)
        .collect()
}

fn proxy_with(flags: &[String]) -> Value {
    let container = json!({"name": "kube-proxy", "args": flags});
    in_system(workload("DaemonSet", "kube-proxy"))
        .with_at("/spec/template/spec/containers/0", container)
}

struct Asked {
    flags: Names,
    refused_flags: Names,
    refused_gates: Names,
}

fn ask(cluster: &Cluster, program: &Program, gates: &Names) -> Asked {
    let own = program.flags();
    // The kubelet's flags are not stored.
    let flags = match program.name {
        "kubelet" => Names::new(),
        name => &own | &of_both_minors(cluster, &format!("/flags/{name}/known")),
    };
    let unlisted = flags.difference(&own);
    Asked {
        refused_flags: unlisted
            .filter(|it| program.refuses_flag(it))
            .cloned()
            .collect(),
        refused_gates: program.refused_gates(gates),
        flags,
    }
}

pub fn agree_on_every_gate_and_flag(stage: &Stage) {
    let cluster = &stage.cluster;
    let in_use = names_after(
        text(&cluster.get("/metrics")),
        "kubernetes_feature_enabled{name=\"",
    );
    let gates = &in_use | &of_both_minors(cluster, "/gates/known");
    let asked = thread::scope(|scope| {
        let gates = &gates;
        let asking = PROGRAMS
            .map(|(name, _)| scope.spawn(move || ask(cluster, &Program::of(stage, name), gates)));
        asking.map(|thread| thread.join().unwrap())
    });
    let store_flags = |of: &dyn Fn(&Asked) -> Vec<String>| {
        let sections = PROGRAMS
            .iter()
            .zip(&asked)
            .filter_map(|((_, section), asked)| {
                Some((
                    (*section)?,
                    json!({"extraArgs": extra_args(cluster, of(asked))}),
                ))
            });
        store(
            cluster,
            KUBEADM,
            plain(cluster, KUBEADM).with(sections.collect::<Value>()),
        );
    };

    let [.., of_proxy] = &asked;
    cluster.apply(proxy_with(&Vec::from_iter(
        of_proxy.flags.iter().map(|it| format!("--{it}=")),
    )));
    store_flags(&|asked| asked.flags.iter().map(|it| format!("{it}=")).collect());
    let of_flags = check(cluster);

    cluster.apply(proxy_with(&[]));
    let of_gates = [true, false].map(|value| {
        let entries: Vec<_> = gates.iter().map(|name| format!("{name}={value}")).collect();
        store_flags(&|_| vec![format!("feature-gates={}", entries.join(","))]);
        let map: Value = gates.iter().map(|name| (name, value)).collect();
        for place in [KUBELET, PROXY] {
            store(
                cluster,
                place,
                plain(cluster, place).with(json!({"featureGates": map})),
            );
        }
        check(cluster)
    });
    for ((program, _), asked) in PROGRAMS.iter().zip(&asked) {
        let flags = reported(&of_flags, "flag_removed", program, ": --");
        assert_eq!(flags, asked.refused_flags, "{program}");
        let [on, off] = of_gates
            .each_ref()
            .map(|it| reported(it, "feature_gate_refused", program, "the gate "));
        assert_eq!(&on | &off, asked.refused_gates, "{program}");
        assert!(
            (1..gates.len()).contains(&asked.refused_gates.len()),
            "{program}"
        );
    }
    of_gates[1]
        .blocked_by("feature_gate_refused")
        .outlook("permanent")
        .mentions("as well as the inventory");
    for place in [KUBELET, PROXY] {
        store(cluster, place, plain(cluster, place));
    }
    cluster.delete(&proxy_with(&[]));
}

/// 1.30 has no such flag, and each later minor is asked about the oldest that it emulates.
pub fn agree_on_every_gate_under_emulation(stage: &Stage) {
    let (cluster, server) = (&stage.cluster, Program::of(stage, "kube-apiserver"));
    let oldest = (cluster.minor() - 3).max(31).min(cluster.minor() - 1);
    let flag = format!("emulated-version=1.{oldest}");
    let metrics = cluster.get("/metrics");
    let gates = names_after(text(&metrics), "kubernetes_feature_enabled{name=\"");
    let entries = Vec::from_iter(gates.iter().map(|name| format!("{name}=false")));
    let flags = [flag, format!("feature-gates={}", entries.join(","))];
    let said = server.says(&flags.each_ref().map(|it| format!("--{it}")));
    let stored = json!({"apiServer": {"extraArgs": extra_args(cluster, flags)}});
    store(cluster, KUBEADM, plain(cluster, KUBEADM).with(stored));
    let outcome = check(cluster);
    if said.contains("unknown flag: --emulated-version") {
        outcome
            .finding("warning", "check_incomplete")
            .mentions("--emulated-version");
    } else {
        let refused = names_after(&said, "cannot set feature gate ");
        let refused = Names::from_iter(refused.iter().map(|name| format!("{name}=false")));
        assert!((1..gates.len()).contains(&refused.len()), "{said}");
        let ours = reported(&outcome, "feature_gate_refused", server.name, "the gate ");
        assert_eq!(ours, refused);
    }
}

pub fn agree_on_the_api_servers_lists(stage: &Stage) {
    let (cluster, server) = (&stage.cluster, Program::of(stage, "kube-apiserver"));
    let key = cluster.admin_key.display();
    // With these it gets past every list, and stops at the missing file before it dials etcd.
    let start = format!(
        "etcd-servers=http://127.0.0.1:1 service-account-issuer=https://issuer \
         service-account-key-file={key} service-account-signing-key-file={key} \
         encryption-provider-config=/none"
    );
    let mut lines = vec![
        "enable-admission-plugins=PodSecurity runtime-config=api/all=true,batch/v1=false",
        "disable-admission-plugins=PersistentVolumeLabel",
        "enable-admission-plugins=PodSecurity,",
        "enable-admission-plugins=\"NodeRestriction\",PodSecurity\n",
        "runtime-config=batch/v2alpha1=false",
        "feature-gates=kube:AllBeta=true,AllAlpha=false runtime-config=api/all=true",
        "--profiling=false",
        "profiling\tfalse=",
    ];
    if cluster.minor() >= 31 {
        lines.push("emulated-version=1.29");
    }
    if cluster.minor() == 34 {
        lines.push("emulated-version=1.33 feature-gates=NodeSwap=false");
        lines.push("emulated-version=1.33 feature-gates=SidecarContainers=false");
    }
    for line in lines {
        let flags = start
            .split(' ')
            .chain(line.split(' '))
            .map(|it| format!("--{it}"));
        let said = server.says(&Vec::from_iter(flags));
        let stored = json!({"apiServer": {"extraArgs": extra_args(cluster, line.split(' '))}});
        store(cluster, KUBEADM, plain(cluster, KUBEADM).with(stored));
        let outcome = check(cluster);
        assert_eq!(
            outcome["ready"],
            said.contains("open /none"),
            "{line}: {said}\n{outcome}"
        );
    }
}

/// The stage's own server is the look-alike: it runs with the gate and the API.
#[test]
#[ignore = "long: it runs with THOROUGH=1"]
fn the_api_server_dies_of_mutating_policies_without_their_api() {
    Stage::run(with_mutating_policies(), |stage| {
        let cluster = &stage.cluster;
        let api = cluster.mutating_policy_api.as_ref().unwrap();
        let gate = "feature-gates=MutatingAdmissionPolicy=true";
        let stored_with = |api: &str| {
            let api = format!("runtime-config=admissionregistration.k8s.io/{api}=true");
            let stored = json!({"apiServer": {"extraArgs": extra_args(cluster, [gate, &api])}});
            store(cluster, KUBEADM, plain(cluster, KUBEADM).with(stored));
            check(cluster)
        };
        stored_with(api).ready();
        stored_with("v1")
            .blocked_by("feature_gate_refused")
            .mentions(api);

        let key = cluster.admin_key.display();
        let flags = format!(
            "{gate} etcd-servers={} etcd-prefix=/other service-account-issuer=https://issuer \
             service-account-key-file={key} service-account-signing-key-file={key}",
            cluster.etcd
        );
        let flags = Vec::from_iter(flags.split(' ').map(|it| format!("--{it}")));
        let said = Program::of(stage, "kube-apiserver").says(&flags);
        assert!(
            said.contains("not yet ready to handle request") && said.contains("PostStartHook"),
            "{said}"
        );
    });
}

/// An edit is a note if it says what this table does.
pub fn agree_on_the_defaults(stage: &Stage) {
    let table = include_str!("../../../src/checks/config/defaults.yaml").into_value();
    for name in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        let said = Program::of(stage, name).says(&[]);
        let lines = said.lines().filter_map(|it| it.split_once("FLAG: --"));
        let real = Vec::from_iter(lines.map(|it| it.1.replace(['"', '[', ']'], "")));
        for flag in text(&table["flags"][name]).split(' ') {
            let start = &flag[..=flag.find('=').unwrap()];
            let real = real.iter().find(|it| it.starts_with(start));
            assert!(real.is_none_or(|it| it == flag), "{name} {flag}: {real:?}");
        }
        assert!(real.iter().any(|it| it == "profiling=true"), "{said}");
    }
    let help = Program::of(stage, "kube-apiserver").says(&["--help".into()]);
    for (since, gates) in table["gates"].as_object().unwrap() {
        for gate in text(gates).split(' ') {
            let line = help.lines().find(|it| {
                let name = it.trim().trim_start_matches("kube:").split('=').next();
                name == Some(gate)
            });
            let is_on = since.parse::<u32>().unwrap() <= stage.cluster.minor();
            assert!(
                !is_on || line.is_none_or(|it| it.contains("default=true")),
                "{line:?}"
            );
        }
    }
    let (_, plugins) = help.split_once("default enabled ones (").unwrap();
    let plugins = Vec::from_iter(plugins.split(')').next().unwrap().split(", "));
    assert!(
        text(&table["plugins"])
            .split(' ')
            .all(|it| plugins.contains(&it))
    );
}
