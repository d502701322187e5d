use std::{collections::BTreeSet, fs};

use super::{recognise::installations, *};
use crate::{
    fixtures::*,
    knowledge::upgrade::{Driver, Upgrade},
    model::{Distribution, Image, Pod},
    settings::{AddonTable, Inventory, Settings},
};

const MAKERS: &str = include_str!("../../../tests/data/addons.yaml");

/// A workload in the form of that file.
fn app(name: &str, images: &str) -> Value {
    json!({"name": name, "labels": {}, "images": Vec::from_iter(images.split(' '))})
}

/// The workload as it is stored, and one of its Pods.
fn stored(app: &Value) -> (&str, Workload, Pod) {
    let (kind, name) = (
        app["kind"].as_str().unwrap_or("Deployment"),
        text(&app["name"]),
    );
    let namespace = app["namespace"].as_str().unwrap_or("ns");
    let containers = items(&app["images"]).iter().map(|it| json!({"image": it}));
    let template = json!({
        "metadata": {"labels": app["labels"]},
        "spec": {"containers": Vec::from_iter(containers)},
    });
    let owner = match kind {
        "Deployment" => {
            json!({"kind": "ReplicaSet", "name": format!("{name}-5d8f"), "controller": true})
        }
        _ => json!({"kind": kind, "name": name, "controller": true}),
    };
    let of_pod = json!({"metadata": {"name": "pod", "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]}});
    let workload =
        json!({"metadata": {"name": name}, "spec": {"replicas": 1, "template": template}});
    let part = |key: &str| app.get(key).cloned().unwrap_or(json!({}));
    (
        kind,
        typed(within(namespace, workload).with(part("workload"))),
        typed(within(namespace, template.with(of_pod)).with(part("pod"))),
    )
}

fn found<'a>(
    tables: &'a [AddonTable],
    apps: &[Value],
    [stored_ones, pods]: [bool; 2],
) -> Vec<Installation<'a>> {
    let all = Vec::from_iter(apps.iter().map(stored));
    let listed = all.iter().filter(|it| stored_ones && it.0 != "StatefulSet");
    let workloads = listed.filter_map(|it| Runner::of_workload(it.0, &it.1));
    let pods = Runner::of_pods(all.iter().filter(|_| pods).map(|it| &it.2));
    installations(tables, workloads.chain(pods))
}

/// Such as "cilium 1.18.2 cilium".
fn rows(found: &[Installation]) -> String {
    let row = |it: &Installation| {
        let version = it.version.as_ref().map_or("?".into(), |it| it.shown());
        format!("{} {version} {}", it.table.name, it.object.name)
    };
    Vec::from_iter(found.iter().map(row)).join(", ")
}

#[test]
fn every_table_is_in_form() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/checks/addons/tables");
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().file_name());
    let listed = tables::FILES
        .iter()
        .map(|it| format!("{}.yaml", it.0).into());
    assert_eq!(BTreeSet::from_iter(files), BTreeSet::from_iter(listed));
    let (makers, manual) = (
        MAKERS.into_value(),
        include_str!("../../../docs/reference/addons.md"),
    );
    for (name, text) in tables::FILES {
        let [table] = &AddonTable::all_in(text).expect(name)[..] else {
            panic!("{name} is not one table");
        };
        assert_eq!(table.name, *name);
        assert!(manual.contains(&format!("`{name}`")), "{name}");
        assert!(
            items(&makers).iter().any(|it| it["name"] == *name),
            "{name}"
        );
        assert!(table.images.iter().all(|it| it.contains('/')), "{name}");
        let mut sources = table
            .breaks
            .iter()
            .map(|it| &it.source)
            .chain([&table.source]);
        assert!(sources.all(|it| it.starts_with("https://")), "{name}");
        for pair in table.versions.windows(2) {
            // So each row is the first for some version.
            assert!(pair[0].version.to < pair[1].version.to, "{name}: {pair:?}");
        }
        // Nobody can speak for every Kubernetes to come.
        assert!(
            !table.versions.iter().any(|it| it.kubernetes.is_open()),
            "{name}"
        );
    }
}

#[test]
fn each_is_recognised_from_its_makers_manifests_behind_any_mirror() {
    let tables = tables::with(&[]).unwrap();
    let mirrors: [fn(&str, &str) -> String; 5] = [
        |folder, name| format!("{folder}/{name}"),
        |folder, name| format!("mirror.corp:5000/cache/{folder}/{name}"),
        |_, name| format!("mirror.corp/platform/{name}"),
        |folder, name| {
            format!(
                "rancher/mirrored-{}-{name}",
                folder.rsplit('/').next().unwrap()
            )
        },
        |folder, name| format!("mirror.corp/{}_{name}", folder.replace('/', "_")),
    ];
    for addon in items(&MAKERS.into_value()) {
        for (version, mirror) in items(&addon["versions"])
            .iter()
            .flat_map(|it| mirrors.map(|m| (text(it), m)))
        {
            let mut apps: Vec<Value> =
                serde_json::from_str(&addon["workloads"].to_string().replace("$V", version))
                    .unwrap();
            for image in apps
                .iter_mut()
                .flat_map(|it| it["images"].as_array_mut().unwrap())
            {
                let folder = Image::parse(text(image)).repository.unwrap();
                *image = mirror(folder, &text(image)[folder.len() + 1..]).into();
            }
            let expected = format!(
                "{} {version} {}",
                text(&addon["name"]),
                text(&apps[0]["name"])
            );
            for seen in [[true, true], [true, false], [false, true]] {
                let found = found(&tables, &apps, seen);
                assert_eq!(rows(&found), expected, "{seen:?} {apps:?}");
                let numbers = found[0].version.as_ref().unwrap().numbers;
                assert!(
                    found[0]
                        .table
                        .versions
                        .iter()
                        .any(|it| it.version.contains(numbers)),
                    "{expected}"
                );
            }
        }
    }
}

#[test]
fn a_look_alike_is_no_add_on() {
    let tables = tables::with(&[]).unwrap();
    let off = "{workload: {spec: {replicas: 0}}, pod: {spec: {restartPolicy: Never}}}";
    for app in [
        app("controller", "quay.io/metallb/controller:v1.12.0"),
        app("web", "node:3.29.0"),
        app("web", "acme/not-calico/node:v3.29.0"),
        app("operator", "quay.io/minio/operator:v1.18.0"),
        app("pilot", "acme/pilot:1.27.0"),
        app("gateway", "acme/gateway:1.5.0"),
        app("nginx-ingress", "nginx/nginx-ingress:1.12.0"),
        app("ingress-nginx", "nginx/nginx-ingress:1.12.0"),
        app(
            "ingress-nginx",
            "registry.k8s.io/ingress-nginx/kube-webhook-certgen:v1.12.0",
        ),
        app(
            "cert-manager",
            "quay.io/jetstack/cert-manager-csi-driver:v1.18.0",
        ),
        app("cert-manager-webhook", "acme/cert-manager-webhook:1.18.0"),
        app("cilium", "quay.io/cilium/cilium-cli:v1.18.0"),
        app("kyverno", "ghcr.io/kyverno/kyverno-cli:v1.15.0"),
        app("metrics", "acme/custom-metrics-server:v0.7.0"),
        app("calico-node", "prom/node-exporter:v3.29.0"),
        app(
            "cluster-autoscaler",
            "registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.30.0",
        ),
        app("db", "ghcr.io/cloudnative-pg/postgresql:1.25.0"),
        app("argo-rollouts", "quay.io/argoproj/argo-rollouts:v3.0.0"),
        app("deployer", "quay.io/argoproj/argocd:v3.0.0"),
        app("shop", "acme/shop:1.0.0 docker.io/istio/proxyv2:1.27.0"),
        app("shop", "ghcr.io/kyverno/kyverno:v1.15.0 acme/shop:1.0.0"),
        app("keda-operator", "ghcr.io/kedacore/keda:2.16.0").with(off),
    ] {
        assert_eq!(
            rows(&found(&tables, std::slice::from_ref(&app), [true; 2])),
            "",
            "{app}"
        );
    }
}

#[test]
fn there_is_a_row_for_each_installation_and_version() {
    let tables = tables::with(&[]).unwrap();
    let istio = |tag: &str| app("istiod", &format!("istio/pilot{tag}"));
    let labelled = |version| labelled(json!({"app.kubernetes.io/version": version}));
    let nginx = |name, tag| app(name, &format!("ingress-nginx/controller:{tag}"));
    for (apps, expected) in [
        (vec![istio(":1.27.1-distroless")], "istio 1.27.1 istiod"),
        (vec![istio("-arm64:v1.27.1_build.7")], "istio 1.27.1 istiod"),
        (vec![istio(":1.27")], "istio 1.27 istiod"),
        (vec![istio(":1.27.0-rc.1")], "istio 1.27.0-rc istiod"),
        (vec![istio(":1.27.0-prebuilt")], "istio 1.27.0 istiod"),
        (
            vec![istio(":1.27.0-0.dev-3-gabc")],
            "istio 1.27.0-0.dev istiod",
        ),
        (vec![istio(":latest")], "istio ? istiod"),
        (vec![istio("@sha256:00")], "istio ? istiod"),
        (
            vec![
                istio("@sha256:00")
                    .with(json!({"pod": labelled("1.27.1"), "workload": labelled("1.27.1")})),
            ],
            "istio 1.27.1 istiod",
        ),
        (
            vec![istio("@sha256:00").with(json!({"workload": labelled("v1.27.1")}))],
            "istio 1.27.1 istiod",
        ),
        (
            vec![istio("@sha256:00").with(json!({"workload": labelled("3.5.2")}))],
            "istio ? istiod",
        ),
        (
            vec![istio(":1.26.0").with(json!({"workload": labelled("1.27.1")}))],
            "istio 1.26.0 istiod",
        ),
        (
            vec![app(
                "edge",
                "istio/proxyv2:1.27.0 ingress-nginx/controller:v1.12.0",
            )],
            "ingress-nginx 1.12.0 edge",
        ),
        (
            vec![nginx("inner", "v1.12.0"), nginx("outer", "v1.12.0")],
            "ingress-nginx 1.12.0 inner, ingress-nginx 1.12.0 outer",
        ),
        (
            vec![nginx("inner", "v1.12.0"), nginx("outer", "latest")],
            "ingress-nginx 1.12.0 inner, ingress-nginx ? outer",
        ),
        (
            vec![istio(":1.27.1"), istio(":1.27.1").with("namespace: other")],
            "istio 1.27.1 istiod, istio 1.27.1 istiod",
        ),
        (
            vec![istio(":1.27.1").with("pod: {metadata: {ownerReferences: []}}")],
            "istio 1.27.1 istiod",
        ),
        // Its Pods are yet to be replaced.
        (
            vec![
                istio(":1.27.1").with("pod: {spec: {containers: [{image: 'istio/pilot:1.26.0'}]}}"),
            ],
            "istio 1.26.0 istiod, istio 1.27.1 istiod",
        ),
    ] {
        assert_eq!(
            rows(&found(&tables, &apps, [true; 2])),
            expected,
            "{apps:?}"
        );
    }
}

/// `step` is such as "1.34 1.35", or the first alone for no target.
fn upgrade(step: &str) -> Upgrade<'static> {
    let mut versions = step.split(' ').map(|it| it.parse().unwrap());
    Upgrade {
        from: vec![(String::new(), versions.next().unwrap())],
        to: versions.next(),
        ..Upgrade::new(
            Box::leak(Settings::new(&Default::default()).unwrap().into()),
            None,
        )
    }
}

/// Its rows move with none of the makers'.
const WIDGET: &str = "
name: widget
source: ours
date: 2029-12-02
images: [acme/widget]
versions:
  - {version: 1.10, kubernetes: 1.28-1.30}
  - {version: 1.20.0-1.20.2, kubernetes: 1.30-1.32}
  - {version: 1.20, kubernetes: 1.30-1.33}
  - {version: 2.0.0-2.0.4, kubernetes: 1.32-1.34}
  - {version: 2.1, kubernetes: 1.35-1.36}
breaks:
  - {version: 2.0.1, kubernetes: 1.34+, fault: it exits, remedy: Leave it., source: ours, blocks: true}
  - {version: 2.0.2, kubernetes: 1.34+, fault: it may exit, remedy: Leave it., source: ours}
";

/// The status, and each finding's label and remedy.
fn judged(table: &str, tag: &str, step: &str) -> String {
    let tables = AddonTable::all_in(table).unwrap();
    let found = found(
        &tables,
        &[app("widget", &format!("acme/widget:{tag}"))],
        [true; 2],
    );
    let step = Step::of(&upgrade(step), now());
    let outcome = step.judge(&found[0], None, &Vec::from_iter(step.breaks(&found[0])));
    assert_eq!(outcome.addons[0].table_age_days, 30);
    let said = outcome
        .findings
        .iter()
        .map(|it| format!(" {} {}: {}", it.label(), it.code, it.remedy));
    format!("{}{}", outcome.addons[0].status, String::from_iter(said))
}

#[test]
fn it_says_what_to_do_and_when() {
    let outside = |advice| format!("unsupported warning addon_unsupported: {advice}");
    for (tag, step, expected) in [
        ("1.20.3", "1.32 1.33", "supported".into()),
        ("1.20", "1.33.1 1.33.9", "supported".into()),
        ("2.1.0", "1.34 1.35", "supported".into()),
        ("1.20.1", "1.32", "supported".into()),
        (
            "1.20.1",
            "1.32 1.33",
            outside(
                "Upgrade it first, to the newest patch of 1.20, which supports both 1.32 and 1.33.",
            ),
        ),
        (
            "1.20.1",
            "1.33",
            outside("Upgrade it first, to the newest patch of 1.20, which supports 1.33."),
        ),
        (
            "1.10.0",
            "1.33 1.34",
            outside("Upgrade it first, to 2.0.4, which supports both 1.33 and 1.34."),
        ),
        (
            "2.0.0",
            "1.34 1.35",
            outside(
                "Upgrade it only afterwards, to the newest patch of 2.1, which is too new for any Kubernetes before 1.35.",
            ),
        ),
        (
            "2.1.0",
            "1.33 1.34",
            outside(
                "It is too new for 1.34, so upgrade it no further until the cluster is at 1.35.",
            ),
        ),
        (
            "2.0.0",
            "1.36 1.37",
            outside(
                "Ask its makers for a version that supports 1.37, since the table has none; until there is one, upgrade it to the newest patch of 2.1.",
            ),
        ),
        ("2.1.0", "1.36 1.37", "unknown".into()),
        ("1.2.0", "1.30 1.31", "unknown".into()),
        ("2.0.5", "1.32 1.33", "unknown".into()),
        ("2.1.0-rc.1", "1.35 1.36", "unknown".into()),
        ("latest", "1.35 1.36", "unknown".into()),
        ("2.0.1", "1.32 1.33", "supported".into()),
        (
            "2.0.1",
            "1.33 1.34",
            "unsupported blocker addon_breaks: Leave it.".into(),
        ),
        (
            "2.0.1",
            "1.34.1 1.34.2",
            "unsupported risk addon_breaks: Leave it.".into(),
        ),
        (
            "2.0.2",
            "1.33 1.34",
            "unsupported risk addon_breaks: Leave it.".into(),
        ),
    ] {
        assert_eq!(judged(WIDGET, tag, step), expected, "{tag} {step}");
    }
    let retired = format!("{WIDGET}retired: true");
    for (tag, step, expected) in [
        (
            "2.1.0",
            "1.36 1.37",
            outside("Replace it, since its makers have retired it."),
        ),
        (
            "1.20.3",
            "1.33 1.34",
            outside(
                "Replace it, since its makers have retired it; until then, upgrade it first to 2.0.4.",
            ),
        ),
    ] {
        assert_eq!(judged(&retired, tag, step), expected, "{tag} {step}");
    }
}

#[test]
fn a_retired_add_on_is_to_be_replaced_and_a_broken_version_is_not_advised() {
    let retired = format!("{WIDGET}retired: true");
    let replace = "warning addon_unsupported: Replace it, since its makers have retired it.";
    for (tag, status) in [("1.20.3", "supported"), ("0.1.0", "unknown")] {
        assert_eq!(
            judged(&retired, tag, "1.32 1.33"),
            format!("{status} {replace}")
        );
    }
    assert!(judged(WIDGET, "1.20.3", "1.33 1.34").contains("first, to 2.0.4"));
    let broken = WIDGET.replace("version: 2.0.2,", "version: 2.0.4,");
    assert!(judged(&broken, "1.20.3", "1.33 1.34").contains("Ask its makers"));
}

#[test]
fn a_loose_pod_is_known_by_the_start_of_its_name() {
    let tables = tables::with(&[]).unwrap();
    for (name, count) in [("argocd-server-7d9f-abcde", 1), ("deployer-7d9f-abcde", 0)] {
        let pod = json!({"pod": {"metadata": {"name": name, "ownerReferences": []}}});
        let app = app(name, "quay.io/argoproj/argocd:v3.0.0").with(pod);
        assert_eq!(found(&tables, &[app], [false, true]).len(), count, "{name}");
    }
}

#[test]
fn a_table_of_the_users_replaces_ours_of_that_name() {
    let options = json!({"addon_tables": WIDGET.replace("name: widget", "name: istio")});
    let own = Settings::new(options.as_object().unwrap())
        .unwrap()
        .addon_tables;
    let apps = [
        app("istiod", "istio/pilot:1.27.0"),
        app("a", "acme/widget:2.1.0"),
        app("b", "kedacore/keda:2.16.0"),
    ];
    let tables = tables::with(&own).unwrap();
    assert_eq!(
        rows(&found(&tables, &apps, [true; 2])),
        "istio 2.1.0 a, keda 2.16.0 b"
    );
}

#[test]
fn only_what_comes_with_the_upgrade_is_left_to_it() {
    use Distribution::*;
    let tables = tables::with(&[]).unwrap();
    let nginx = "ingress-nginx/controller:v1.12.0";
    for (distribution, variables, name, image, expected) in [
        (
            K3s,
            "",
            "metrics-server",
            "rancher/mirrored-metrics-server:v0.8.0",
            "K3s",
        ),
        (
            K3s,
            "",
            "metrics-server",
            "metrics-server/metrics-server:v0.8.0",
            "",
        ),
        (
            K3s,
            "",
            "cilium",
            "rancher/mirrored-cilium-cilium:v1.18.0",
            "",
        ),
        (
            Kubeadm,
            "",
            "cilium",
            "rancher/mirrored-cilium-cilium:v1.18.0",
            "",
        ),
        (
            Rke2,
            "",
            "cilium",
            "mirror.corp/rancher/mirrored-cilium-cilium:v1.18.0",
            "RKE2",
        ),
        (Rke2, "", "cilium", "quay.io/cilium/cilium:v1.18.0", ""),
        (
            Rke2,
            "",
            "rke2-canal",
            "rancher/hardened-calico:v3.32.1-build20260819 rancher/hardened-flannel:v0.27.0",
            "RKE2",
        ),
        (
            Rke2,
            "",
            "rke2-ingress-nginx-controller",
            "rancher/nginx-ingress-controller:v1.14.5-hardened2",
            "RKE2",
        ),
        (
            Rke2,
            "",
            "rke2-metrics-server",
            "rancher/hardened-k8s-metrics-server:v0.9.0-build20260819",
            "RKE2",
        ),
        (
            Rke2,
            "",
            "longhorn-manager",
            "rancher/mirrored-longhornio-longhorn-manager:v1.9.1",
            "",
        ),
        (
            Kubeadm,
            "{}",
            "calico-node",
            "calico/node:v3.29.3",
            "kubespray",
        ),
        (
            Kubeadm,
            "kube_network_plugin: cni",
            "calico-node",
            "calico/node:v3.29.3",
            "",
        ),
        (
            Kubeadm,
            "kube_network_plugin: cilium",
            "cilium",
            "cilium/cilium:v1.18.0",
            "kubespray",
        ),
        (
            Kubeadm,
            "cert_manager_enabled: 'yes'",
            "a",
            "jetstack/cert-manager-controller:v1.15.3",
            "kubespray",
        ),
        (
            Kubeadm,
            "cert_manager_enabled: false",
            "a",
            "jetstack/cert-manager-controller:v1.15.3",
            "",
        ),
        (
            Kubeadm,
            "{ingress_nginx_enabled: true, ingress_nginx_version: 1.13.3}",
            "a",
            nginx,
            "kubespray",
        ),
        (Kubeadm, "ingress_nginx_enabled: true", "a", nginx, ""),
    ] {
        let inventory =
            Vec::from_iter((!variables.is_empty()).then(|| Inventory::of(variables.into_value())));
        let upgrade = Upgrade {
            distribution,
            driver: Driver::Kubespray(&inventory),
            ..upgrade("1.35 1.36")
        };
        let found = found(&tables, &[app(name, image)], [true; 2]);
        let upgrader = bundled::upgrader(&upgrade, &found[0]);
        assert_eq!(
            upgrader.unwrap_or_default(),
            expected,
            "{image} {variables}"
        );
    }
}
