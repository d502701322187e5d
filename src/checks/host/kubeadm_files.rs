//! The kubelet's files, as kubeadm reads them during an upgrade.

use std::path::Path;

use k8s_openapi::api::core::v1::Node;

use super::{
    file,
    kubelet::{self, KUBEADM_CONFIG, KUBEADM_FLAGS},
    systemd,
};
use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    model::{Object, Outlook::Permanent, arguments, version::Version},
    text::{excerpt, quote},
};

/// kubeadm 1.34 and 1.35 make it from the flags, if it is not there.
pub const INSTANCE_CONFIG: &str = "/var/lib/kubelet/instance-config.yaml";
pub const PAUSE_FLAG: &str = "pod-infra-container-image";
/// The minors of kubeadm that first do so.
pub const MAKES_INSTANCE_CONFIG: u32 = 34;
pub const DROPS_THE_PAUSE_FLAG: u32 = 35;
const ENDPOINT_FLAG: &str = "container-runtime-endpoint";
const SOCKET_ANNOTATION: &str = "kubeadm.alpha.kubernetes.io/cri-socket";
const VARIABLE: &str = "KUBELET_KUBEADM_ARGS";

pub struct FlagsFile {
    pub kubeadm: Version,
    /// None if the file is missing.
    pub text: Option<String>,
    pub has_instance_config: bool,
}

impl FlagsFile {
    /// All after the variable's name. kubeadm knows no comments, other variables or inner quotes.
    fn words(&self) -> Option<Vec<&str>> {
        let text = self.text.as_deref()?.trim();
        let value = text.strip_prefix(VARIABLE)?.strip_prefix('=')?;
        Some(value.trim_matches('"').split_whitespace().collect())
    }

    /// Names and values. A word with no `=` takes the next as its value, whatever that is.
    fn flags(&self) -> Vec<(String, String)> {
        let pairs = arguments::pair(self.words().unwrap_or_default(), |_, _| true);
        pairs
            .filter_map(|it| Some((it.name.strip_prefix("--")?.into(), it.value?)))
            .collect()
    }

    fn has(&self, flag: &str) -> bool {
        self.flags().iter().any(|(name, _)| *name == flag)
    }

    pub fn loses_the_pause_flag(&self) -> bool {
        self.kubeadm.minor == DROPS_THE_PAUSE_FLAG && self.has(PAUSE_FLAG)
    }

    pub fn judge(&self) -> Option<Finding> {
        let Version { minor, patch, .. } = self.kubeadm;
        if !(minor == 35 || minor == 34 && !self.has_instance_config) {
            return None;
        }
        let needs_a_flag = minor == 34 || patch == Some(0);
        let fault = match (&self.text, self.words()) {
            (None, _) => "is missing".into(),
            (_, None) => format!("does not start with {VARIABLE}="),
            (_, Some(words)) if words.is_empty() && needs_a_flag => "holds no flag".into(),
            _ => return self.misreading(),
        };
        let message = format!(
            "kubeadm {} will fail on {KUBEADM_FLAGS}, which {fault}.",
            self.kubeadm
        );
        let finding = refused(KUBEADM_FLAGS, message)
            .seen("On a control-plane node, kubeadm reads it only after it has replaced the static Pods.")
            .remedy(format!("Make the file one line with no comment, {VARIABLE}=\"FLAGS\", with at least one flag, such as --{ENDPOINT_FLAG} with this node's socket."));
        Some(finding)
    }

    /// When kubeadm takes a flag out, it writes the others back as it understood them.
    fn misreading(&self) -> Option<Finding> {
        let moves_the_endpoint = !self.has_instance_config && self.has(ENDPOINT_FLAG);
        if !moves_the_endpoint && !self.loses_the_pause_flag() {
            return None;
        }
        let (variables, _) =
            systemd::environment_file(Path::new(KUBEADM_FLAGS), self.text.as_ref()?);
        let (meant, _) = kubelet::parse_flags(variables.get(VARIABLE)?.split().collect());
        let understood = self.flags();
        let misread = meant
            .iter()
            .filter(|it| it.name != PAUSE_FLAG)
            .filter_map(|flag| {
                let named = understood
                    .iter()
                    .filter(|it| it.0.replace('_', "-") == flag.name);
                let values: Vec<_> = named.map(|it| Some(it.1.as_str())).collect();
                (!values.contains(&flag.value.as_deref())).then_some((flag, !values.is_empty()))
            });
        let (flag, is_garbled) = misread.min_by_key(|(_, is_garbled)| !is_garbled)?;
        let harm = if is_garbled {
            "give a wrong value to"
        } else {
            "drop"
        };
        let message = format!(
            "kubeadm {} will {harm} --{} when it rewrites {KUBEADM_FLAGS}.",
            self.kubeadm,
            excerpt(&flag.name)
        );
        let finding = refused(KUBEADM_FLAGS, message)
            .seen("kubeadm splits the whole file at white space, and joins a word that has no = to the next.")
            .remedy(format!("Make the file one line with no comment, {VARIABLE}=\"FLAGS\", and write each flag as --name=value with no quotes of its own."));
        let reason = "the kubelet may well start without that flag";
        Some(finding.demoted_if(!is_garbled, Doubtful, reason))
    }
}

pub fn missing_config() -> Finding {
    let message = format!("kubeadm will fail on {KUBEADM_CONFIG}, which is missing.");
    refused(KUBEADM_CONFIG, message)
        .seen("kubeadm backs the file up before it writes the new one.")
        .remedy("Restore the file. If the kubelet reads another, an empty one will do.")
}

/// Earlier ones do not look a worker's Node up. What later ones do has not been tried.
pub fn needs_a_socket(kubeadm: Version, is_control_plane: bool) -> bool {
    kubeadm.minor == 34 || (kubeadm.minor < 34 && is_control_plane)
}

/// For a node that has no [`INSTANCE_CONFIG`].
pub fn missing_socket(node: &Node, kubeadm: Version) -> Option<Finding> {
    let mut annotations = node.metadata.annotations.iter();
    if annotations.any(|it| it.contains_key(SOCKET_ANNOTATION)) {
        return None;
    }
    let name = node.metadata.name.as_deref()?;
    let message = format!(
        "kubeadm {kubeadm} will fail on {}: its Node lacks the annotation {SOCKET_ANNOTATION}.",
        excerpt(name)
    );
    let finding = Finding::blocker(Code::KubeadmConfigRefused, Permanent, message)
        .about(Object::global("Node", name))
        .seen(format!("kubeadm takes the container runtime's socket from there, and the node has no {INSTANCE_CONFIG} either. This happens when a Node is deleted and registers again."))
        .remedy("Put the annotation back. If the node does not run containerd, use its own runtime's socket in the command.")
        .command(format!("kubectl annotate node {} {SOCKET_ANNOTATION}=unix:///var/run/containerd/containerd.sock", quote(name)));
    Some(finding)
}

fn refused(path: &str, message: String) -> Finding {
    Finding::blocker(Code::KubeadmConfigRefused, Permanent, message).about(file(Path::new(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kubeadm_fails_on_what_it_reads() {
        let commented = Some("# Ansible managed\nKUBELET_KUBEADM_ARGS=\"--v=2\"");
        let empty = Some("KUBELET_KUBEADM_ARGS=\"\"\n");
        let bare = Some("KUBELET_KUBEADM_ARGS=--runonce --v=2 --pod-infra-container-image=p");
        for (kubeadm, text, has_instance_config, blocks) in [
            ("1.33.4", None, false, false),
            ("1.34.3", None, false, true),
            ("1.34.3", None, true, false),
            ("1.35.2", None, true, true),
            ("1.36.0", None, true, false),
            ("1.34.3", commented, true, false),
            ("1.35", commented, true, true),
            ("1.34", empty, false, true),
            ("1.35.0", empty, true, true),
            ("1.35.1", empty, true, false),
            ("1.34.3", bare, false, false),
            ("1.35.1", bare, true, true),
        ] {
            let file = FlagsFile {
                kubeadm: kubeadm.parse().unwrap(),
                text: text.map(Into::into),
                has_instance_config,
            };
            let found = file.judge().map(|it| it.blocks());
            assert_eq!(found, blocks.then_some(true), "{kubeadm} {text:?}");
        }
    }
}
