//! The certificates of a control plane, by whether the upgrade renews them.

use std::{path::Path, time::Duration};

use jiff::Timestamp;

use super::{file, shown};
use crate::{
    findings::{Code, Finding, Grounds::Harmless},
    model::{Certificate, NOTICE, Outlook::Permanent, age},
    text::span,
};

/// Each is NAME.crt in the folder of certificates, with NAME.key unless it is external.
pub const AUTHORITIES: [&str; 3] = ["ca", "front-proxy-ca", ETCD_CA];
pub const ETCD_CA: &str = "etcd/ca";

#[derive(Clone, Copy, PartialEq)]
pub enum Needed {
    /// kubeadm cannot get as far as renewing it.
    ToUpgrade,
    ToRun,
    Never,
}

/// A certificate that kubeadm issues.
pub struct Leaf {
    /// In the folder of certificates; a `.conf` is a kubeconfig in /etc/kubernetes.
    pub file: &'static str,
    pub authority: &'static str,
    pub needed: Needed,
}

const fn leaf(file: &'static str, authority: &'static str, needed: Needed) -> Leaf {
    Leaf {
        file,
        authority,
        needed,
    }
}

pub const LEAVES: [Leaf; 11] = [
    leaf("apiserver.crt", "ca", Needed::ToUpgrade),
    leaf("apiserver-kubelet-client.crt", "ca", Needed::ToRun),
    leaf("front-proxy-client.crt", "front-proxy-ca", Needed::ToRun),
    leaf("apiserver-etcd-client.crt", ETCD_CA, Needed::ToUpgrade),
    leaf("etcd/server.crt", ETCD_CA, Needed::ToUpgrade),
    leaf("etcd/peer.crt", ETCD_CA, Needed::ToUpgrade),
    leaf("etcd/healthcheck-client.crt", ETCD_CA, Needed::ToUpgrade),
    leaf("admin.conf", "ca", Needed::ToUpgrade),
    leaf("super-admin.conf", "ca", Needed::Never),
    leaf("controller-manager.conf", "ca", Needed::ToRun),
    leaf("scheduler.conf", "ca", Needed::ToRun),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Renewal {
    ByTheUpgrade,
    /// The CA's key is not on the node.
    ExternalCa,
    ExternalEtcd,
    /// By kubespray's inventory.
    TurnedOff,
}

/// A blocker if it has expired, and a warning if it soon will.
pub fn ending(path: &Path, certificate: &Certificate, now: Timestamp) -> Option<Finding> {
    let subject = format!("The certificate in {}", shown(path));
    let finding = match age(certificate.not_after, now) {
        Duration::ZERO => {
            let message = format!("{subject} has expired.");
            Finding::blocker(Code::CertificateExpired, Permanent, message)
        }
        left if left < NOTICE => {
            let (is_imminent, left) = (left <= Duration::from_hours(24), span(left));
            let message =
                format!("{subject} expires in {left}, and the upgrade does not renew it.");
            Finding::note(Code::CertificateExpiring, Permanent, message).risk_if(is_imminent)
        }
        _ => return None,
    };
    let end = format!("It is not valid after {}.", certificate.not_after);
    Some(finding.about(file(path)).seen(end))
}

pub fn authority(path: &Path, certificate: &Certificate, now: Timestamp) -> Option<Finding> {
    let finding = ending(path, certificate, now)?.seen("kubeadm never renews a CA.");
    Some(finding.remedy("Rotate the CA by hand, on every node and in every kubeconfig."))
}

pub fn of_external_etcd(path: &Path, certificate: &Certificate, now: Timestamp) -> Option<Finding> {
    let finding = ending(path, certificate, now)?
        .seen("The API server needs it for etcd, which kubeadm does not run.");
    Some(finding.remedy("Issue a new one in the way that etcd's other certificates were issued, and restart the API server."))
}

impl Leaf {
    pub fn judge(
        &self,
        path: &Path,
        certificate: &Certificate,
        renewal: Renewal,
        now: Timestamp,
    ) -> Option<Finding> {
        let finding = ending(path, certificate, now)?;
        let reissue = "Have its CA issue a new one, and restart what uses it.";
        let mut finding = match renewal {
            Renewal::ByTheUpgrade if !finding.blocks() => return None,
            Renewal::ByTheUpgrade | Renewal::TurnedOff => {
                let name = self.file.trim_end_matches(".crt").replace('/', "-");
                finding
                    .remedy("Renew it, and restart what uses it.")
                    .command(format!("kubeadm certs renew {name}"))
            }
            Renewal::ExternalCa => finding
                .seen(format!(
                    "kubeadm cannot renew it: {}.key is not on this node.",
                    self.authority
                ))
                .remedy(reissue),
            Renewal::ExternalEtcd => finding
                .seen("kubeadm renews etcd's certificates only where it runs etcd.")
                .remedy(reissue),
        };
        match (self.needed, renewal) {
            (Needed::Never, _) => finding.demote(Harmless, "the cluster does not use it"),
            (Needed::ToRun, Renewal::ByTheUpgrade) => {
                finding.demote(Harmless, "the upgrade renews it")
            }
            (Needed::ToUpgrade, Renewal::ByTheUpgrade) => {
                finding = finding.seen("The upgrade needs it before it gets to renew it.");
            }
            _ => {}
        }
        Some(finding)
    }
}

#[cfg(test)]
mod tests {
    use super::{Renewal::*, *};
    use crate::fixtures::{minutes_ago, now};

    #[test]
    fn only_an_end_within_a_day_is_a_risk() {
        for (hours, is_risk) in [(23, true), (25, false)] {
            let certificate = Certificate {
                common_name: String::new(),
                not_before: minutes_ago(500_000),
                not_after: minutes_ago(-hours * 60),
            };
            let found = authority(Path::new("ca.crt"), &certificate, now());
            assert_eq!(found.unwrap().risk, is_risk);
        }
    }

    #[test]
    fn the_verdict_follows_the_end_the_renewal_and_the_need() {
        let (blocked, expired) = (
            Some((Code::CertificateExpired, true)),
            Some((Code::CertificateExpired, false)),
        );
        let expiring = Some((Code::CertificateExpiring, false));
        for (file, days, renewal, expected) in [
            ("apiserver.crt", -1, ByTheUpgrade, blocked),
            ("admin.conf", -1, ByTheUpgrade, blocked),
            ("apiserver.crt", 5, ByTheUpgrade, None),
            ("apiserver.crt", 29, ExternalCa, expiring),
            ("apiserver.crt", 31, ExternalCa, None),
            ("apiserver-etcd-client.crt", 5, ExternalEtcd, expiring),
            ("scheduler.conf", -1, ByTheUpgrade, expired),
            ("scheduler.conf", -1, ExternalCa, blocked),
            ("super-admin.conf", -1, ExternalCa, expired),
        ] {
            let certificate = Certificate {
                common_name: String::new(),
                not_before: minutes_ago(500_000),
                not_after: minutes_ago(-days * 24 * 60),
            };
            let leaf = LEAVES.iter().find(|leaf| leaf.file == file).unwrap();
            let found = leaf.judge(Path::new(file), &certificate, renewal, now());
            assert_eq!(
                found.map(|it| (it.code, it.blocks())),
                expected,
                "{file} {days}"
            );
        }
    }
}
