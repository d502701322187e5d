//! The kubelet's client certificate: whose it is, and whether it will outlast a restart.

use std::path::Path;

use jiff::Timestamp;

use super::{certificates, file, kubelet::Kubelet, shown};
use crate::{
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
    },
    model::{Certificate, Outlook::Permanent, age},
    text::excerpt,
};

pub const NODE_PREFIX: &str = "system:node:";

pub enum NodeName {
    Exactly(String),
    /// From /etc/hostname. The kernel's name may have another domain.
    Roughly(String),
    Unknown,
}

pub struct Client<'a> {
    pub kubeconfig: &'a Path,
    /// The kubeconfig itself, if the certificate is embedded.
    pub source: &'a Path,
    pub certificate: &'a Certificate,
}

fn reissue(name: &str, kubeconfig: &Path) -> String {
    format!(
        "Replace {} with what `kubeadm kubeconfig user --org system:nodes --client-name {NODE_PREFIX}{}` prints where the CA's key is, and restart the kubelet.",
        shown(kubeconfig),
        excerpt(name)
    )
}

impl Client<'_> {
    /// `kubeadm_asks` is whether kubeadm will look this node up by the certificate.
    pub fn holder(&self, node: &NodeName, kubeadm_asks: bool) -> Option<Finding> {
        let holder = &self.certificate.common_name;
        let short = |name: &str| name.split('.').next().map(str::to_owned);
        let claimed = holder.strip_prefix(NODE_PREFIX);
        let (name, is_right) = match node {
            NodeName::Exactly(name) => (name.as_str(), claimed == Some(name)),
            NodeName::Roughly(name) => (name.as_str(), claimed.and_then(short) == short(name)),
            NodeName::Unknown => ("NAME", claimed.is_some()),
        };
        if is_right {
            return None;
        }
        let (path, holder) = (shown(self.kubeconfig), excerpt(holder));
        let message =
            format!("The certificate in {path} is that of \"{holder}\", not this node's.");
        let mut finding = Finding::blocker(Code::KubeletIdentityWrong, Permanent, message)
            .about(file(self.kubeconfig))
            .seen(format!("It should be for {NODE_PREFIX}{}. kubeadm finds the Node by that name, and a kubelet may act only for the node that it names.", excerpt(name)))
            .remedy(reissue(name, self.kubeconfig));
        if claimed.is_some() {
            finding = finding.seen("If it is the host that was renamed, give the kubelet its old name with --hostname-override.");
        } else if !kubeadm_asks {
            finding.demote(
                Harmless,
                "the upgrade does not look this node up by its certificate",
            );
        }
        Some(finding)
    }

    pub fn expiry(
        &self,
        kubelet: &Kubelet,
        can_bootstrap: bool,
        now: Timestamp,
    ) -> Option<Finding> {
        let Certificate {
            common_name,
            not_before,
            not_after,
        } = self.certificate;
        let name = common_name.strip_prefix(NODE_PREFIX).unwrap_or("NAME");
        let mut finding = certificates::ending(self.kubeconfig, self.certificate, now)?
            .remedy(reissue(name, self.kubeconfig));
        if self.source != self.kubeconfig {
            finding = finding.seen(format!("It is kept in {}.", shown(self.source)));
        }
        if finding.blocks() {
            finding = finding.seen("The upgrade does not renew it, and with it the kubelet cannot come back from its restart.");
            if can_bootstrap {
                finding.demote(Doubtful, "the kubelet can ask for a new one, if the token in its bootstrap kubeconfig is still valid");
            }
            return Some(finding);
        }
        let rotates = kubelet.switch("rotate-certificates", |config| config.rotate_certificates);
        let rotates = matches!(rotates, Some((true, _)))
            && self.source.ends_with("kubelet-client-current.pem");
        // The kubelet replaces it after 70 to 90% of its life.
        let is_overdue = age(*not_after, now) < age(*not_after, *not_before) / 10;
        (!rotates || is_overdue).then_some(finding)
    }
}

#[cfg(test)]
mod tests {
    use super::{NodeName::*, *};
    use crate::fixtures::{minutes_ago, now};

    fn certificate(name: &str, from_day: i64, to_day: i64) -> Certificate {
        Certificate {
            common_name: name.into(),
            not_before: minutes_ago(-from_day * 24 * 60),
            not_after: minutes_ago(-to_day * 24 * 60),
        }
    }

    fn client<'a>(source: &'a str, certificate: &'a Certificate) -> Client<'a> {
        Client {
            kubeconfig: Path::new("/kubelet.conf"),
            source: Path::new(source),
            certificate,
        }
    }

    #[test]
    fn the_holder_must_be_this_node() {
        for (holder, node, kubeadm_asks, blocks) in [
            ("system:node:a", Exactly("a".into()), true, None),
            ("system:node:a.lan", Exactly("a".into()), true, Some(true)),
            ("system:node:a.lan", Roughly("a".into()), true, None),
            ("system:node:b", Roughly("a".into()), false, Some(true)),
            ("system:node:b", Unknown, true, None),
            ("kubernetes-admin", Unknown, true, Some(true)),
            ("kubernetes-admin", Exactly("a".into()), false, Some(false)),
        ] {
            let certificate = certificate(holder, -1, 300);
            let found = client("/c", &certificate).holder(&node, kubeadm_asks);
            assert_eq!(found.map(|it| it.blocks()), blocks, "{holder}");
        }
    }

    #[test]
    fn a_certificate_that_rotates_in_time_needs_no_warning() {
        let (current, rotating) = ("/kubelet-client-current.pem", "rotateCertificates: true");
        for (source, config, life, can_bootstrap, blocks) in [
            (current, rotating, (-1, 6), false, None),
            (current, rotating, (-360, 5), false, Some(false)),
            (
                current,
                "rotateCertificates: false",
                (-1, 6),
                false,
                Some(false),
            ),
            ("/kubelet.conf", rotating, (-1, 6), false, Some(false)),
            (current, rotating, (-365, -1), false, Some(true)),
            (current, rotating, (-365, -1), true, Some(false)),
        ] {
            let certificate = certificate("system:node:a", life.0, life.1);
            let kubelet = Kubelet::of(&[("/f", config)]);
            let found = client(source, &certificate).expiry(&kubelet, can_bootstrap, now());
            assert_eq!(found.map(|it| it.blocks()), blocks, "{source} {life:?}");
        }
    }
}
