//! The two checks of CoreDNS in kubeadm's preflight.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};

use super::corefile;
use crate::{
    findings::{
        Code, Finding,
        Grounds::{Accepted, Doubtful},
    },
    knowledge::kubeadm::ClusterConfiguration,
    model::{
        Image, Object,
        Outlook::Permanent,
        SYSTEM,
        version::{Version, numbers},
    },
    releases::{Release, Verdict},
    text::{excerpt, some_of},
};

/// How kubeadm finds the Deployment.
pub const SELECTOR: &str = "k8s-app=kube-dns";
const PLUGINS: &[&str] = &["CoreDNSUnsupportedPlugins"];
const BOTH: &[&str] = &[PLUGINS[0], "CoreDNSMigration"];
const INCOMPLETE: &str = "the table of this kubeadm is not complete";

pub struct Preflight<'a> {
    pub kubeadm: Version,
    /// kubeadm's own, which need not be the target's.
    pub release: &'a Release,
    /// Whether kubeadm is told to ignore the check of this name.
    pub ignores: &'a dyn Fn(&str) -> bool,
}

impl Preflight<'_> {
    /// kubeadm insists on CoreDNS, even where its configuration disables it.
    pub fn missing(
        &self,
        config_map: Option<&ConfigMap>,
        deployments: &[Deployment],
    ) -> Option<Finding> {
        let what = match (config_map, deployments) {
            (None, []) => format!("the ConfigMap coredns and a Deployment labelled {SELECTOR}"),
            (None, _) => "the ConfigMap coredns".into(),
            (_, []) => format!("a Deployment labelled {SELECTOR}"),
            _ => return None,
        };
        Some(self.refusal(
            &format!("a cluster that lacks {what} in {SYSTEM}"),
            BOTH,
            "Restore what is missing",
        ))
    }

    /// Judges what there is of CoreDNS.
    pub fn judge(
        &self,
        config_map: Option<&ConfigMap>,
        deployments: &[Deployment],
    ) -> Vec<Finding> {
        let mut findings = vec![];
        let corefile = config_map.and_then(|it| it.data.as_ref()?.get("Corefile"));
        if config_map.is_some() && corefile.is_none() {
            let what = "CoreDNS's ConfigMap, which has no key Corefile";
            let finding = self.refusal(what, BOTH, "Keep the Corefile under that key");
            findings.push(finding.about(the_config_map()));
        }
        match deployments {
            [] => {}
            [deployment] => {
                let tag = first_tag(deployment).unwrap_or_default();
                match self.release.coredns_tag(tag) {
                    _ if self.has_moved_to(tag) => {}
                    Verdict::Accepted => findings
                        .extend(corefile.iter().flat_map(|it| self.unknown_entries(tag, it))),
                    verdict => {
                        let object = Object::within("Deployment", SYSTEM, name(deployment));
                        findings.push(self.unknown_tag(tag, verdict).about(object));
                    }
                }
            }
            several => {
                let what = format!(
                    "several Deployments labelled {SELECTOR}: {}",
                    some_of(several.iter().map(name), 5)
                );
                findings.push(self.refusal(&what, BOTH, "Leave that label on one of them"));
            }
        }
        findings
    }

    fn unknown_tag(&self, tag: &str, verdict: Verdict) -> Finding {
        let own = &self.release.kubeadm.images.coredns;
        let what = match tag {
            "" => "CoreDNS's image, which has no tag".into(),
            _ => format!("CoreDNS's tag {}, which it does not know", excerpt(tag)),
        };
        let mut finding = self
            .refusal(&what, BOTH, &format!("Run CoreDNS with the tag v{own}"))
            .seen(format!(
                "kubeadm {} knows CoreDNS's own tags up to v{own}, with no suffix. It reads the Deployment's first container, so no sidecar may be listed before CoreDNS.",
                self.release.version
            ));
        // No kubeadm knows a tag with a suffix.
        if let Some(running) = numbers(tag).filter(|_| !tag.contains('-')) {
            if verdict == Verdict::NotKnown {
                finding.demote(Doubtful, INCOMPLETE);
            } else if self.may_have_moved_to(running) {
                finding.demote(
                    Doubtful,
                    "a later patch of kubeadm may know this patch of CoreDNS",
                );
            }
        }
        finding
    }

    /// 1.30.5 took a CoreDNS that is later than its table's. From its own, kubeadm migrates nothing.
    fn has_moved_to(&self, tag: &str) -> bool {
        (self.kubeadm.minor, tag) == (30, "v1.11.3") && self.kubeadm.patch.is_none_or(|it| it >= 5)
    }

    /// Patches of kubeadm have moved CoreDNS within its minor.
    fn may_have_moved_to(&self, running: [u32; 3]) -> bool {
        let described = numbers(&self.release.version).map(|[.., patch]| patch);
        let is_later = self.kubeadm.patch.is_none() || self.kubeadm.patch > described;
        is_later
            && numbers(&self.release.kubeadm.images.coredns)
                .is_some_and(|own| own[..2] == running[..2] && own < running)
    }

    fn unknown_entries(&self, tag: &str, corefile: &str) -> Vec<Finding> {
        let unknown = |plugin: &str, option: Option<&str>| {
            let verdict = self.release.corefile_entry(tag, plugin, option);
            if verdict == Verdict::Accepted {
                return None;
            }
            let of = option.map(|option| format!("option \"{}\" in ", excerpt(option)));
            let what = format!(
                "the Corefile's {}plugin \"{}\", which it cannot migrate",
                of.unwrap_or_default(),
                excerpt(plugin)
            );
            let finding = self
                .refusal(
                    &what,
                    PLUGINS,
                    "Take it out of the Corefile for the upgrade",
                )
                .seen(format!(
                    "CoreDNS goes from {} to v{}.",
                    excerpt(tag),
                    self.release.kubeadm.images.coredns
                ))
                .about(the_config_map());
            Some(finding.demoted_if(verdict == Verdict::NotKnown, Doubtful, INCOMPLETE))
        };
        let of_plugin = |(plugin, options): (String, _)| match unknown(&plugin, None) {
            Some(finding) => vec![finding],
            None => Vec::from_iter(options)
                .iter()
                .filter_map(|option: &String| unknown(&plugin, Some(option)))
                .collect(),
        };
        corefile::plugins(corefile)
            .into_iter()
            .flat_map(of_plugin)
            .collect()
    }

    /// `what` fails kubeadm's `checks`, until someone follows the advice in `mend`.
    fn refusal(&self, what: &str, checks: &[&str], mend: &str) -> Finding {
        let message = format!("The preflight of kubeadm {} refuses {what}.", self.kubeadm);
        let mut finding = Finding::blocker(Code::CorednsRefused, Permanent, message)
            .concerning(what)
            .seen(format!(
                "It fails {}, which --force does not skip.",
                checks.join(" and ")
            ));
        let heeded: Vec<_> = checks
            .iter()
            .copied()
            .filter(|check| !(self.ignores)(check))
            .collect();
        if heeded.is_empty() {
            finding.demote(Accepted, "kubeadm is told to ignore that");
            return finding.remedy(format!(
                "{mend}, or waive this and check that DNS works after the upgrade."
            ));
        }
        finding.remedy(format!("{mend}, or add {} to kubeadm's --ignore-preflight-errors and to kubeadm_ignore_preflight_errors.", heeded.join(",")))
    }
}

/// With the image that the kubeadm of the step `before` will have given it.
pub fn by_then(
    deployments: &[Deployment],
    before: Option<&Release>,
    configuration: &ClusterConfiguration,
) -> Vec<Deployment> {
    let mut all = deployments.to_vec();
    if let Some(before) = before.filter(|_| !configuration.disables("dns")) {
        let own = format!("v{}", before.kubeadm.images.coredns);
        let tag = configuration.text("dns.imageTag").unwrap_or(&own);
        let pods = all
            .iter_mut()
            .filter_map(|it| it.spec.as_mut()?.template.spec.as_mut());
        for container in pods.filter_map(|it| it.containers.first_mut()) {
            container.image = Some(format!("coredns:{tag}"));
        }
    }
    all
}

fn the_config_map() -> Object {
    Object::within("ConfigMap", SYSTEM, "coredns")
}

fn name(deployment: &Deployment) -> &str {
    deployment.metadata.name.as_deref().unwrap_or_default()
}

fn first_tag(deployment: &Deployment) -> Option<&str> {
    let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
    Image::parse(pod.containers.first()?.image.as_ref()?).pin
}
#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    /// What kubespray writes, with its options for hosts and for an external zone.
    const KUBESPRAY: &str = "errors {\n}\nhealth {\nlameduck 5s\n}\nready\n\
        kubernetes cluster.local in-addr.arpa {\npods insecure\nendpoint_pod_names\nfallthrough\n}\n\
        prometheus :9153\nforward . /etc/resolv.conf {\nprefer_udp\nmax_concurrent 1000\n}\n\
        k8s_external a\ncache 30\nloop\nreload\nloadbalance\nhosts /etc/coredns/hosts {\nfallthrough\n}";

    fn judge(kubeadm: &str, tag: &str, plugins: &str, ignored: &str) -> Vec<Finding> {
        let kubeadm: Version = kubeadm.parse().unwrap();
        let preflight = Preflight {
            kubeadm,
            release: Release::of(kubeadm.minor).unwrap(),
            ignores: &|check| ignored.contains(check),
        };
        let deployment = workload("Deployment", "coredns").with_at(
            "/spec/template/spec/containers/0",
            json!({"image": format!("coredns:{tag}")}),
        );
        let config_map =
            typed(json!({"metadata": {}, "data": {"Corefile": format!(".:53 {{\n{plugins}\n}}")}}));
        preflight.judge(Some(&config_map), &[typed(deployment)])
    }

    #[test]
    fn only_a_sure_and_heeded_refusal_blocks() {
        let both = BOTH.join(",");
        for (kubeadm, tag, plugins, ignored, expected) in [
            ("1.34.3", "v1.12.0", KUBESPRAY, "", ""),
            ("1.36", "v1.12.4", KUBESPRAY, "", ""),
            ("1.37", "v1.14.2", KUBESPRAY, "", ""),
            ("1.33", "v1.13.1", "", "", "blocker"),
            ("1.33", "v1.13.1", "", BOTH[0], "blocker"),
            ("1.33", "v1.13.1", "", BOTH[1], "blocker"),
            ("1.33", "v1.13.1", "", &both, "warning"),
            ("1.30.3", "v1.11.3", "", "", "blocker"),
            ("1.30.14", "v1.11.3", "", "", ""),
            ("1.30", "v1.11.3", "", "", ""),
            ("1.30.14", "v1.11.4", "", "", "warning"),
            ("1.30", "v1.11.3-eksbuild.1", "", "", "blocker"),
            ("1.37", "v1.14.5", "", "", "warning"),
            ("1.37", "latest", "", "", "blocker"),
            (
                "1.34.3",
                "v1.12.0",
                "k8s_gateway a {\nttl 5\n}",
                "",
                "blocker",
            ),
            ("1.34.3", "v1.12.0", "k8s_gateway a", BOTH[0], "warning"),
            ("1.34.3", "v1.12.0", "k8s_gateway a", BOTH[1], "blocker"),
            ("1.34.3", "v1.12.1", "k8s_gateway a", "", ""),
            (
                "1.34.3",
                "v1.12.0",
                "template A\ncache {\nnew\n}",
                "",
                "blocker blocker",
            ),
            ("1.37", "v1.14.4", "k8s_gateway a", "", "warning"),
        ] {
            let found: Vec<_> = judge(kubeadm, tag, plugins, ignored)
                .iter()
                .map(|it| it.severity.to_string())
                .collect();
            assert_eq!(
                found.join(" "),
                expected,
                "{kubeadm} {tag} {plugins} {ignored}"
            );
        }
    }

    #[test]
    fn each_kubeadm_takes_its_own_coredns_and_that_of_the_minor_before() {
        for minor in Release::OLDEST..=Release::NEWEST {
            for from in [minor - 1, minor].into_iter().filter_map(Release::of) {
                let tag = format!("v{}", from.kubeadm.images.coredns);
                let found = judge(&format!("1.{minor}"), &tag, KUBESPRAY, "");
                assert_eq!(gist(found), "", "{tag} for 1.{minor}");
            }
        }
    }

    #[test]
    fn an_earlier_step_installs_kubeadms_own_unless_told_otherwise() {
        let image = json!({"image": "coredns:v1.11.1"});
        let deployment = workload("Deployment", "coredns");
        let running = [typed(
            deployment.with_at("/spec/template/spec/containers/0", image),
        )];
        for (before, dns, expected) in [
            (None, json!({}), "v1.11.1"),
            (Some(33), json!({}), "v1.12.0"),
            (Some(33), json!({"imageTag": "v1.11.3"}), "v1.11.3"),
            (Some(33), json!({"disabled": true}), "v1.11.1"),
        ] {
            let configuration = ClusterConfiguration(json!({"dns": dns}));
            let found = by_then(&running, before.and_then(Release::of), &configuration);
            assert_eq!(first_tag(&found[0]), Some(expected), "{dns}");
        }
    }

    #[test]
    fn the_remedy_names_the_checks_that_are_not_yet_ignored() {
        let advice = &judge("1.33", "v1.13.1", "", BOTH[0])[0].remedy.advice;
        assert!(
            advice.contains(BOTH[1]) && !advice.contains(BOTH[0]),
            "{advice}"
        );
    }
}
