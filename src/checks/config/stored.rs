//! kubeadm's three ConfigMaps, read as kubeadm reads them before it does anything else.

use serde_json::Value;

use super::field_types;
use crate::{
    findings::{Code, Finding, Outcome},
    input,
    input::yaml_documents,
    knowledge::kubeadm::{
        ClusterConfiguration,
        stored::{KUBEADM, Source, first_document},
    },
    model::{Outlook::Permanent, version::Version},
    releases::Release,
    text::{excerpt, some_of},
};

/// Older than every table.
const RETIRED_APIS: [&str; 2] = ["kubeadm.k8s.io/v1beta1", "kubeadm.k8s.io/v1beta2"];

impl Source {
    /// Gives a finding its remedy: `change`, a sentence without its end, made to this ConfigMap.
    pub fn mended_by(&self, finding: Finding, change: &str) -> Finding {
        let advice = format!(
            "{change}. Under kubespray, change the ConfigMap {} as well as the inventory, because the upgrade starts from what is stored.",
            self.name
        );
        finding
            .remedy(advice)
            .command(self.object().kubectl("edit"))
    }

    pub fn missing(&self, state: &str) -> Finding {
        let message = format!(
            "kubeadm cannot upgrade: the ConfigMap {} {state}.",
            self.name
        );
        Finding::blocker(Code::KubeadmConfigMissing, Permanent, message)
            .about(self.object())
            .seen(format!("kubeadm reads the {} from there, before any preflight check.", self.kind))
            .remedy("Restore it from a backup, or store it again with the present kubeadm and the file that the cluster was made from.")
            .command(format!("kubeadm init phase {} --config FILE", self.phase))
    }

    fn refused(&self, fault: &str, change: &str) -> Finding {
        let message = format!("kubeadm cannot read the ConfigMap {}: {fault}.", self.name);
        let finding = Finding::blocker(Code::KubeadmConfigRefused, Permanent, message)
            .about(self.object())
            .seen(format!(
                "kubeadm reads the key {} before anything else, and no flag skips that.",
                self.key
            ));
        self.mended_by(finding, change)
    }

    /// The document that kubeadm takes from `text`; null if it would use its defaults.
    pub fn read(&self, text: &str, kubeadm: Option<&Release>) -> Result<Value, Outcome> {
        let document = match self.api_version {
            None => self.cluster_configuration(text, kubeadm)?,
            Some(api_version) => self.component_configuration(text, api_version)?,
        };
        // kubeadm assumes the kind of a ClusterConfiguration.
        if !kind(&document).is_empty() && kind(&document) != self.kind {
            let fault = format!("it holds the kind {}", excerpt(kind(&document)));
            let change = format!("Keep only the {} under that key", self.kind);
            return Err(self.refused(&fault, &change).into());
        }
        let version = api_version(&document);
        let mismatches = field_types::mismatches(version, &document);
        if let Some(first) = mismatches.first() {
            let all = format!("In {version}, {}.", some_of(&mismatches, 20));
            let finding = self.refused(first, "Correct the type of each field that is named");
            return Err(finding.seen(all).into());
        }
        Ok(document)
    }

    fn unreadable(&self, error: input::Error) -> Outcome {
        match error {
            input::Error::Yaml { .. } => {
                self.refused(&error.to_string(), "Correct its YAML").into()
            }
            _ => Outcome::unjudged(format!("the ConfigMap {} was not read", self.name), error),
        }
    }

    fn cluster_configuration(
        &self,
        text: &str,
        kubeadm: Option<&Release>,
    ) -> Result<Value, Outcome> {
        let document = first_document(text).map_err(|it| self.unreadable(it))?;
        let version = api_version(&document);
        // In a ConfigMap, kubeadm also takes the API that it is about to introduce.
        let reads =
            |minor| Release::of(minor).is_some_and(|it| it.kubeadm.config_apis.contains(version));
        let is_refused = match kubeadm {
            Some(kubeadm) => !reads(kubeadm.minor) && !reads(kubeadm.minor + 1),
            None => version.is_empty() || RETIRED_APIS.contains(&version),
        };
        if is_refused {
            let newest = kubeadm.and_then(|it| it.kubeadm.config_apis.last());
            let newest = newest.map_or("the present kubeadm's API version", String::as_str);
            let change = format!(
                "Store it as {newest}; `kubeadm config migrate` converts it, in a kubeadm that still reads it"
            );
            return Err(self.refused(&api_version_fault(version), &change).into());
        }
        if !field_types::are_known(version) {
            return Err(Outcome::unjudged(
                format!("the ConfigMap {} was not read", self.name),
                format!("this build does not know {}", excerpt(version)),
            ));
        }
        match document["kubernetesVersion"].as_str() {
            Some(version) if !is_kubernetes_version(version) => {
                let fault = format!(
                    "its kubernetesVersion, {}, is no full version",
                    excerpt(version)
                );
                let change = "Set it to the control plane's version, such as v1.34.3";
                Err(self.refused(&fault, change).into())
            }
            _ => Ok(document),
        }
    }

    /// kubeadm picks the document of the component's API group.
    fn component_configuration(&self, text: &str, wanted: &str) -> Result<Value, Outcome> {
        let documents = yaml_documents(text).map_err(|it| self.unreadable(it))?;
        let change = format!("Give it the apiVersion {wanted} and the kind {}", self.kind);
        if documents
            .iter()
            .any(|it| api_version(it).is_empty() || kind(it).is_empty())
        {
            return Err(self
                .refused("it lacks an apiVersion or a kind", &change)
                .into());
        }
        let is_of_group =
            |it: &Value| api_version(it).split('/').next() == wanted.split('/').next();
        match documents.into_iter().find(is_of_group) {
            Some(other) if api_version(&other) != wanted => Err(self
                .refused(&api_version_fault(api_version(&other)), &change)
                .into()),
            document => Ok(document.unwrap_or_default()),
        }
    }
}

/// kubeadm holds the stored version to its skew policy, whatever really runs. Where the two agree,
/// the fault is the path's, and the `versions` check reports it.
pub fn stale_version(
    cluster: &ClusterConfiguration,
    running: &str,
    kubeadm: &Release,
) -> Option<Finding> {
    let stored = cluster.text("kubernetesVersion")?;
    let minor = |version: &str| version.parse::<Version>().ok().map(|it| it.minor);
    let oldest = kubeadm.minor - 1;
    (minor(stored)? < oldest.min(minor(running)?)).then(|| {
        let fault = format!(
            "its kubernetesVersion is {}, and kubeadm 1.{} takes none before 1.{oldest}",
            excerpt(stored),
            kubeadm.minor
        );
        KUBEADM.refused(
            &fault,
            &format!("Set it to {}, which the API server runs", excerpt(running)),
        )
    })
}

fn is_kubernetes_version(text: &str) -> bool {
    let is_label = ["stable", "latest", "ci/", "release/"]
        .iter()
        .any(|it| text.starts_with(it));
    text.is_empty() || is_label || text.parse().is_ok_and(|it: Version| it.patch.is_some())
}

fn api_version_fault(version: &str) -> String {
    match version {
        "" => "it has no apiVersion".into(),
        _ => format!(
            "its apiVersion, {}, is not one that it takes",
            excerpt(version)
        ),
    }
}

fn api_version(document: &Value) -> &str {
    document["apiVersion"].as_str().unwrap_or_default()
}

fn kind(document: &Value) -> &str {
    document["kind"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        findings::Status::*,
        fixtures::json,
        knowledge::kubeadm::stored::{KUBE_PROXY, KUBELET},
    };

    #[test]
    fn kubeadms_own_api_version_is_judged_by_its_release() {
        for (version, kubeadm, expected) in [
            ("v1beta2", Some(30), Failed),
            ("v1beta2", None, Failed),
            ("v1beta3", Some(36), Passed),
            ("v1beta3", Some(37), Failed),
            ("v1beta3", None, Passed),
            ("v1beta4", Some(30), Passed),
            ("v1beta4", Some(37), Passed),
            ("v9", Some(34), Failed),
            ("v9", None, Incomplete),
        ] {
            let text = format!("apiVersion: kubeadm.k8s.io/{version}");
            let read = KUBEADM.read(&text, kubeadm.and_then(Release::of));
            assert_eq!(
                read.err().unwrap_or_default().status(),
                expected,
                "{version} {kubeadm:?}"
            );
        }
    }

    #[test]
    fn a_fault_is_named_and_its_look_alike_is_read() {
        let cluster = |rest: &str| format!("apiVersion: kubeadm.k8s.io/v1beta4\n{rest}");
        let kubelet = |rest: &str| format!("apiVersion: kubelet.config.k8s.io/v1beta1\n{rest}");
        for (source, text, fault) in [
            (KUBEADM, String::new(), Some("no apiVersion")),
            (KUBEADM, "just words".into(), Some("no apiVersion")),
            (KUBEADM, cluster("a: ["), Some("not valid YAML")),
            (KUBEADM, cluster("---\na: ["), None),
            (KUBEADM, format!("# note\n---\n{}", cluster("")), None),
            (
                KUBEADM,
                cluster("kind: InitConfiguration"),
                Some("the kind InitConfiguration"),
            ),
            (
                KUBEADM,
                cluster("kubernetesVersion: v1.33"),
                Some("no full version"),
            ),
            (
                KUBEADM,
                cluster("kubernetesVersion: 1.33"),
                Some("must be text"),
            ),
            (KUBEADM, cluster("kubernetesVersion: v1.33.0-rc.1"), None),
            (KUBEADM, cluster("kubernetesVersion: stable-1"), None),
            (KUBELET, String::new(), None),
            (KUBELET, kubelet(""), Some("lacks an apiVersion or a kind")),
            (KUBELET, kubelet("kind: Other"), Some("the kind Other")),
            (KUBELET, "{apiVersion: other/v1, kind: Other}".into(), None),
            (
                KUBE_PROXY,
                "{apiVersion: kubeproxy.config.k8s.io/v1, kind: A}".into(),
                Some("k8s.io/v1,"),
            ),
        ] {
            let unread = source.read(&text, Release::of(34)).err();
            let message = unread.map(|it| it.findings[0].message.clone());
            assert_eq!(message.is_some(), fault.is_some(), "{text}: {message:?}");
            assert!(
                message
                    .unwrap_or_default()
                    .contains(fault.unwrap_or_default()),
                "{text}"
            );
        }
    }

    #[test]
    fn the_stored_version_is_stale_only_behind_both_the_server_and_kubeadms_reach() {
        for (stored, running, is_stale) in [
            ("v1.32.3", "v1.33.4", true),
            ("v1.33.0", "v1.34.3", false),
            ("v1.32.3", "v1.32.3", false),
            ("stable-1", "v1.33.4", false),
        ] {
            let cluster = ClusterConfiguration(json!({"kubernetesVersion": stored}));
            let found = stale_version(&cluster, running, Release::of(34).unwrap());
            assert_eq!(found.is_some(), is_stale, "{stored} {running}");
        }
    }
}
