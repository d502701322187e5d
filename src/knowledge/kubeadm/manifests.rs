//! The flags, mounts, resources and probes that kubeadm writes into a static Pod for a ClusterConfiguration.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::workloads::StaticPod;
use crate::{
    knowledge::kubeadm::configuration::{
        API_SERVER, CONTROLLER_MANAGER, ClusterConfiguration, ETCD,
    },
    model::{
        arguments,
        container::{Container, Mount, Probe},
    },
    releases::{Release, kubeadm},
};

/// The file in `certificatesDir` that each of kubeadm's flags names.
const CERTIFICATES: [(&str, &str); 23] = [
    ("cert-file", "etcd/server.crt"),
    ("client-ca-file", "ca.crt"),
    ("cluster-signing-cert-file", "ca.crt"),
    ("cluster-signing-key-file", "ca.key"),
    ("etcd-cafile", "etcd/ca.crt"),
    ("etcd-certfile", "apiserver-etcd-client.crt"),
    ("etcd-keyfile", "apiserver-etcd-client.key"),
    ("key-file", "etcd/server.key"),
    ("kubelet-client-certificate", "apiserver-kubelet-client.crt"),
    ("kubelet-client-key", "apiserver-kubelet-client.key"),
    ("peer-cert-file", "etcd/peer.crt"),
    ("peer-key-file", "etcd/peer.key"),
    ("peer-trusted-ca-file", "etcd/ca.crt"),
    ("proxy-client-cert-file", "front-proxy-client.crt"),
    ("proxy-client-key-file", "front-proxy-client.key"),
    ("requestheader-client-ca-file", "front-proxy-ca.crt"),
    ("root-ca-file", "ca.crt"),
    ("service-account-key-file", "sa.pub"),
    ("service-account-private-key-file", "sa.key"),
    ("service-account-signing-key-file", "sa.key"),
    ("tls-cert-file", "apiserver.crt"),
    ("tls-private-key-file", "apiserver.key"),
    ("trusted-ca-file", "etcd/ca.crt"),
];

const EXTERNAL_ETCD_FILES: [(&str, &str); 3] = [
    ("etcd-cafile", "etcd.external.caFile"),
    ("etcd-certfile", "etcd.external.certFile"),
    ("etcd-keyfile", "etcd.external.keyFile"),
];

/// The [`timing`] of the liveness probe.
const LIVENESS: [u32; 4] = [10, 10, 15, 8];

/// What a flag will be.
pub enum Written {
    Not,
    As(Vec<String>),
    /// Its value comes from the node, or from etcd's members.
    Somehow,
}

#[derive(Clone, Copy)]
pub struct Manifest<'a> {
    pub program: &'a str,
    pub section: &'a str,
    pub pod: &'a StaticPod,
    pub cluster: &'a ClusterConfiguration,
}

impl Manifest<'_> {
    pub fn flag(&self, name: &str) -> Written {
        let stored = self.cluster.extra_args(self.section).into_iter();
        let stored: Vec<_> = stored
            .filter(|it| it.name == name)
            .map(|it| it.value)
            .collect();
        if !stored.is_empty() {
            return Written::As(stored);
        }
        let has_pod_subnet = self.cluster.text("networking.podSubnet").is_some();
        let needs_pod_subnet = self.program == CONTROLLER_MANAGER
            && [
                "allocate-node-cidrs",
                "cluster-cidr",
                "service-cluster-ip-range",
            ]
            .contains(&name);
        match own(self.program).find_map(|own| own.flags.get(name)) {
            Some(_) if needs_pod_subnet && !has_pod_subnet => Written::Not,
            Some(Some(fixed)) => Written::As(on_either_loopback(fixed)),
            Some(None) => self.derived(name),
            None => Written::Not,
        }
    }

    /// A flag of kubeadm's own whose value follows the configuration.
    fn derived(&self, name: &str) -> Written {
        let cluster = self.cluster;
        let one = |value: &str| Written::As(vec![value.into()]);
        let field = |path, default| one(cluster.text(path).unwrap_or(default));
        if let Some((_, path)) = EXTERNAL_ETCD_FILES.iter().find(|it| it.0 == name)
            && cluster.has_external_etcd()
        {
            return cluster.text(path).map_or(Written::Not, one);
        }
        if let Some((_, file)) = CERTIFICATES.iter().find(|it| it.0 == name) {
            let path = format!("{}/{file}", cluster.certificates_dir());
            // These are empty on a node that lacks the authority's key.
            let unset = name.starts_with("cluster-signing-").then(String::new);
            return Written::As([path].into_iter().chain(unset).collect());
        }
        match (name, self.pod.endpoint()) {
            ("advertise-address", Some((address, _))) => one(address),
            ("secure-port", Some((_, port))) => one(port),
            ("cluster-cidr", _) => field("networking.podSubnet", ""),
            ("cluster-name", _) => field("clusterName", "kubernetes"),
            ("data-dir", _) => one(cluster.etcd_data_dir()),
            ("etcd-servers", _) => Written::As(self.etcd_servers()),
            ("service-account-issuer", _) => {
                let domain = cluster
                    .text("networking.dnsDomain")
                    .unwrap_or("cluster.local");
                one(&format!("https://kubernetes.default.svc.{domain}"))
            }
            ("service-cluster-ip-range", _) => field("networking.serviceSubnet", "10.96.0.0/12"),
            _ => Written::Somehow,
        }
    }

    fn etcd_servers(&self) -> Vec<String> {
        if self.cluster.has_external_etcd() {
            let endpoints = self.cluster.list("etcd.external.endpoints").iter();
            return vec![Vec::from_iter(endpoints.filter_map(|it| it.as_str())).join(",")];
        }
        match arguments::last(
            &self.cluster.extra_args("etcd.local"),
            "advertise-client-urls",
        ) {
            Some(urls) => vec![urls.into()],
            None => on_either_loopback("https://127.0.0.1:2379"),
        }
    }
}

/// In every release, since a manifest may be older than the cluster's version, as etcd's often is.
fn own(program: &str) -> impl Iterator<Item = &'static kubeadm::StaticPod> {
    let releases = (Release::OLDEST..=Release::NEWEST).filter_map(Release::of);
    releases.filter_map(move |release| release.kubeadm.static_pods.get(program))
}

pub fn mounts(program: &str, section: &str, cluster: &ClusterConfiguration) -> Vec<Mount> {
    let extra = cluster.extra_volumes(section);
    let arguments = cluster.extra_args(section);
    let plugins = arguments::last(&arguments, "flex-volume-plugin-dir");
    let own = own(program).flat_map(|own| &own.mounts);
    let own = own.filter(|(name, _)| extra.iter().all(|(replacing, _)| replacing != name));
    let own = own.filter_map(|(name, fixed)| match name.as_str() {
        "k8s-certs" => Some(cluster.certificates_dir().into()),
        "etcd-certs" => Some(format!("{}/etcd", cluster.certificates_dir())),
        "etcd-data" => Some(cluster.etcd_data_dir().into()),
        "flexvolume-dir" if plugins.is_some() => plugins.map(str::to_owned),
        _ => fixed.clone(),
    });
    let of_external_etcd = EXTERNAL_ETCD_FILES
        .iter()
        .filter(|_| program == API_SERVER)
        .filter_map(|(_, path)| Some(Path::new(cluster.text(path)?).parent()?.to_owned()));
    let in_place = own.map(PathBuf::from).chain(of_external_etcd);
    let mut mounts: Vec<_> = in_place
        .map(|host| Mount {
            at: host.clone(),
            host,
        })
        .collect();
    mounts.extend(extra.into_iter().map(|(_, mount)| mount));
    mounts
}

/// The parts of a program's container that no configuration changes.
pub fn container(program: &str) -> Value {
    let requests = match program {
        API_SERVER => json!({"cpu": "250m"}),
        CONTROLLER_MANAGER => json!({"cpu": "200m"}),
        ETCD => json!({"cpu": "100m", "memory": "100Mi"}),
        _ => json!({"cpu": "100m"}),
    };
    let [delay, period, timeout, failures] = LIVENESS;
    let liveness = json!({
        "httpGet": {}, "initialDelaySeconds": delay, "periodSeconds": period,
        "timeoutSeconds": timeout, "failureThreshold": failures,
    });
    json!({
        "name": program, "resources": {"requests": requests},
        "livenessProbe": liveness, "readinessProbe": {"httpGet": {}}, "startupProbe": {"httpGet": {}},
    })
}

/// Whether they are kubeadm's own.
pub fn has_own_resources(program: &str, present: &Container) -> bool {
    let own = Container::deserialize(container(program)).unwrap_or_default();
    let mut requests = present.resources.requests.0.iter();
    present.resources.limits.0.is_empty()
        && requests.all(|(name, amount)| own.resources.requests.0.get(name) == Some(amount))
}

/// The same. The timing of the other two probes differs between releases and configurations.
pub fn has_own_probes(present: &Container) -> bool {
    let mut all = probes(present).into_iter().flatten();
    all.all(|it| it.http_get.is_some())
        && (present.liveness_probe.iter()).all(|it| timing(it) == LIVENESS)
}

pub fn probes(of: &Container) -> [&Option<Probe>; 3] {
    [&of.liveness_probe, &of.readiness_probe, &of.startup_probe]
}

pub fn timing(probe: &Probe) -> [u32; 4] {
    [
        probe.initial_delay_seconds,
        probe.period_seconds,
        probe.timeout_seconds,
        probe.failure_threshold,
    ]
}

/// kubeadm's URLs follow the family of the node's address.
fn on_either_loopback(value: &str) -> Vec<String> {
    vec![value.into(), value.replace("//127.0.0.1", "//[::1]")]
}
