//! The files that the stored ClusterConfiguration names. It is one for all control-plane nodes, so
//! each of them must have every file.

use std::path::PathBuf;

use super::{file, shown};
use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    knowledge::kubeadm::configuration::{ClusterConfiguration, SECTIONS},
    model::{
        Outlook::Permanent,
        container::{Mount, on_host},
    },
    settings::Inventory,
};

/// The flags whose file a program reads as it starts, and exits without.
const READ: &str = "client-ca-file cluster-signing-cert-file cluster-signing-key-file \
    egress-selector-config-file etcd-cafile etcd-certfile etcd-keyfile kubeconfig \
    kubelet-certificate-authority kubelet-client-certificate kubelet-client-key oidc-ca-file \
    requestheader-client-ca-file root-ca-file service-account-key-file \
    service-account-private-key-file service-account-signing-key-file tls-cert-file \
    tls-private-key-file";
/// The same, but kubespray writes these files before kubeadm runs.
const READ_OF_KUBESPRAYS: &str = "admission-control-config-file audit-policy-file \
    audit-webhook-config-file authentication-config authentication-token-webhook-config-file \
    authorization-config authorization-webhook-config-file config encryption-provider-config \
    token-auth-file tracing-config-file";

pub struct Named {
    /// On the node.
    pub path: PathBuf,
    /// The field or flag.
    setting: String,
    /// What fails without it.
    reader: &'static str,
    may_be_kubesprays: bool,
}

/// `mounts` gives those that a program's manifest has now.
pub fn named(cluster: &ClusterConfiguration, mounts: impl Fn(&str) -> Vec<Mount>) -> Vec<Named> {
    let mut all = vec![];
    for field in ["caFile", "certFile", "keyFile"] {
        let setting = format!("etcd.external.{field}");
        all.extend(cluster.text(&setting).map(|path| Named {
            path: path.into(),
            setting,
            reader: "kubeadm",
            may_be_kubesprays: false,
        }));
    }
    for (program, section) in SECTIONS {
        let stored = cluster.extra_volumes(section).into_iter();
        let mut mounts = mounts(program);
        mounts.extend(stored.map(|(_, it)| it));
        for argument in cluster.extra_args(section) {
            let is_in = |list: &str| list.split(' ').any(|name| name == argument.name);
            if !(is_in(READ) || is_in(READ_OF_KUBESPRAYS)) || argument.value.contains("$(") {
                continue;
            }
            all.push(Named {
                path: on_host(&argument.value, &mounts).unwrap_or(argument.value.into()),
                setting: format!("--{} in {section}.extraArgs", argument.name),
                reader: program,
                may_be_kubesprays: is_in(READ_OF_KUBESPRAYS),
            });
        }
        for volume in cluster.list(&format!("{section}.extraVolumes")) {
            let must_exist = matches!(volume["pathType"].as_str(), Some("File" | "Directory"));
            all.extend(
                volume["hostPath"]
                    .as_str()
                    .filter(|_| must_exist)
                    .map(|path| Named {
                        path: path.into(),
                        setting: format!("{section}.extraVolumes"),
                        reader: program,
                        may_be_kubesprays: false,
                    }),
            );
        }
    }
    all.retain(|it| it.path.is_absolute());
    all
}

impl Named {
    pub fn missing(&self, inventory: Option<&Inventory>) -> Finding {
        let Self {
            setting, reader, ..
        } = self;
        let path = shown(&self.path);
        let message = format!(
            "{reader} will fail on this node: it has no {path}, which {setting} of kubeadm-config names."
        );
        let mut finding = Finding::blocker(Code::KubeadmConfigRefused, Permanent, message)
            .about(file(&self.path))
            .seen("kubeadm writes every control-plane node's static Pods from that one configuration.")
            .remedy(format!("Put the file at {path}, or a link there to this node's own; or correct the ConfigMap kubeadm-config."));
        let is_a_clients = self
            .path
            .file_name()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"node-"));
        match inventory {
            Some(_) if self.may_be_kubesprays => {
                finding.demote(
                    Doubtful,
                    "kubespray writes that file first, if the inventory still asks for it",
                );
            }
            Some(it) if is_a_clients && it.value("cert_management") == "script" => {
                finding.demote(
                    Doubtful,
                    "from 2.26.1, 2.27.1 and 2.28, kubespray first links it to this node's own",
                );
            }
            _ => {}
        }
        finding
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flags_file_is_looked_for_where_its_volume_comes_from() {
        let cluster = ClusterConfiguration(json!({"apiServer": {
            "extraArgs": {
                "audit-log-path": "/var/log/audit.log",
                "audit-policy-file": "/in/policy.yaml",
                "authentication-config": "/in/deep/a.yaml",
                "client-ca-file": "/patched/ca.pem",
                "oidc-ca-file": "/etc/ssl/certs/oidc.pem",
                "tls-cert-file": "$(CERTIFICATE)",
            },
            "extraVolumes": [
                {"name": "a", "hostPath": "/out", "mountPath": "/in", "pathType": "DirectoryOrCreate"},
                {"name": "b", "hostPath": "/one.yaml", "mountPath": "/in/deep/a.yaml", "pathType": "File"},
            ],
        }}));
        let patched = Mount {
            host: "/srv".into(),
            at: "/patched".into(),
        };
        let found = named(&cluster, |_| vec![patched.clone()]);
        let paths: Vec<_> = found.iter().map(|it| it.path.to_str().unwrap()).collect();
        let expected = "/out/policy.yaml /one.yaml /srv/ca.pem /etc/ssl/certs/oidc.pem /one.yaml";
        assert_eq!(paths.join(" "), expected);
    }

    #[test]
    fn what_kubespray_is_known_to_supply_only_warns() {
        let cluster = ClusterConfiguration(json!({
            "etcd": {"external": {"caFile": "/ssl/ca.pem", "certFile": "/ssl/node-cp1.pem"}},
            "apiServer": {"extraArgs": {"audit-policy-file": "/a", "oidc-ca-file": "/b"}},
        }));
        for (management, expected) in [
            (None, [true, true, true, true]),
            (Some("none"), [true, true, false, true]),
            (Some("script"), [true, false, false, true]),
        ] {
            let inventory = management.map(|it| Inventory::of(json!({"cert_management": it})));
            let all = named(&cluster, |_| vec![]);
            let blocks = all.iter().map(|it| it.missing(inventory.as_ref()).blocks());
            assert_eq!(Vec::from_iter(blocks), expected, "{management:?}");
        }
    }
}
