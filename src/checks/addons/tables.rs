//! The tables that come with the program. docs/contributing/releases.md says how to refresh one.

use crate::settings::{AddonTable, values::Parsed};

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("tables/", $name, ".yaml")))),*]
    };
}

pub const FILES: &[(&str, &str)] = files! {
    "argo-cd"
    "calico"
    "cert-manager"
    "cilium"
    "cloudnative-pg"
    "cluster-autoscaler"
    "contour"
    "envoy-gateway"
    "external-secrets"
    "ingress-nginx"
    "istio"
    "karpenter"
    "keda"
    "kyverno"
    "longhorn"
    "metrics-server"
    "rook"
    "strimzi"
    "velero"
};

/// The user's own, and those of ours that none of them replaces.
pub fn with(own: &[AddonTable]) -> Parsed<Vec<AddonTable>> {
    let mut tables = own.to_vec();
    for (name, text) in FILES {
        if own.iter().all(|it| it.name != *name) {
            tables.extend(AddonTable::all_in(text)?);
        }
    }
    Ok(tables)
}
