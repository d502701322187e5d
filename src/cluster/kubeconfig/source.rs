//! Finds and reads kubeconfig files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use serde_json::Value;

use super::{Error, pod};
use crate::{input, limits, secrets};

const VARIABLES: [&str; 2] = ["K8S_AUTH_KUBECONFIG", "KUBECONFIG"];

const USUAL_PATHS: [&str; 4] = [
    "~/.kube/config",
    "/etc/kubernetes/admin.conf",
    "/etc/rancher/k3s/k3s.yaml",
    "/etc/rancher/rke2/rke2.yaml",
];

/// Where the kubeconfig comes from.
#[derive(Clone, Default, PartialEq)]
pub enum Source {
    /// The first of the variables that is set, else the first of the usual files that exists.
    #[default]
    Default,
    /// The same, and with none of those the Pod's ServiceAccount. That is for the command only: a
    /// playbook that runs in a Pod is seldom about the cluster that holds the Pod.
    DefaultOrPod,
    /// Merged as kubectl merges `KUBECONFIG`: a missing file is skipped, and the first to say wins.
    Paths(Vec<PathBuf>),
    Inline(Value),
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("Default"),
            Self::DefaultOrPod => f.write_str("DefaultOrPod"),
            Self::Paths(paths) => f.debug_tuple("Paths").field(paths).finish(),
            Self::Inline(_) => f.write_str("Inline(..)"),
        }
    }
}

/// One kubeconfig, parsed but not yet judged.
pub(super) struct Document {
    pub place: Place,
    pub content: Value,
}

pub(super) enum Place {
    File(PathBuf),
    Inline,
    Pod,
}

impl Document {
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::File(path) => Some(path),
            Place::Inline | Place::Pod => None,
        }
    }
}

impl Source {
    pub fn or_pod(self) -> Self {
        match self {
            Self::Default => Self::DefaultOrPod,
            other => other,
        }
    }

    pub fn is_given(&self) -> bool {
        !matches!(self, Self::Default | Self::DefaultOrPod)
    }

    /// At least one document, in order of precedence.
    pub(super) fn documents(&self) -> Result<Vec<Document>, Error> {
        let variable = |name: &str| env::var_os(name);
        let only = |place, content| Ok(vec![Document { place, content }]);
        match self {
            Self::Default => read_all(&default_paths(variable)?),
            Self::DefaultOrPod => match (default_paths(variable), pod::kubeconfig(variable)) {
                (Err(_), Some(_)) if !Path::new(pod::FOLDER).exists() => Err(Error::NoToken),
                (Err(_), Some(content)) => only(Place::Pod, content),
                (paths, _) => read_all(&paths?),
            },
            Self::Paths(paths) => read_all(paths),
            Self::Inline(content) => only(Place::Inline, content.clone()),
        }
    }
}

fn default_paths(variable: impl Fn(&str) -> Option<OsString>) -> Result<Vec<PathBuf>, Error> {
    let mut lists = VARIABLES.into_iter().filter_map(variable);
    if let Some(list) = lists.find(|list| !list.is_empty()) {
        let paths = env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
        return Ok(paths.collect());
    }
    let usual = USUAL_PATHS.map(PathBuf::from);
    match usual.iter().find(|path| expand_home(path).exists()) {
        Some(path) => Ok(vec![path.clone()]),
        None => Err(Error::NotFound(USUAL_PATHS.join(", "))),
    }
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for path in paths {
        let path = expand_home(path);
        let text = input::read_file(&path, limits::KUBECONFIG_BYTES);
        match text.and_then(|text| input::yaml_documents(&text)) {
            // kubectl, too, reads only a file's first document.
            Ok(contents) => documents.push(Document {
                place: Place::File(path),
                content: contents.into_iter().next().unwrap_or_default(),
            }),
            Err(input::Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => {
                let path = shown(&[path]);
                return Err(Error::Unreadable { path, cause });
            }
        }
    }
    if documents.is_empty() {
        return Err(Error::NotFound(shown(paths)));
    }
    Ok(documents)
}

/// All of them or none, since they may be the pieces of one secret that was split at its colons.
fn shown(paths: &[PathBuf]) -> String {
    let show = |path: &PathBuf| secrets::shown_path(Path::new(""), &expand_home(path));
    match paths.iter().map(show).collect::<Option<Vec<_>>>() {
        Some(paths) => paths.join(", "),
        None => "the path in the kubeconfig option, K8S_AUTH_KUBECONFIG or KUBECONFIG (not shown, as it may be a misplaced secret)".into(),
    }
}

/// Only `$HOME` is asked: the password database would load NSS modules into a static binary.
fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::var_os("HOME")) {
        (Ok(rest), Some(home)) if !home.is_empty() => Path::new(&home).join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_variable_that_is_not_empty_gives_the_list() {
        let paths = |first: &str| {
            let variable =
                |name: &str| Some(if name == "KUBECONFIG" { "b::c" } else { first }.into());
            default_paths(variable).unwrap()
        };
        assert_eq!(paths("a"), [Path::new("a")]);
        assert_eq!(paths(""), [Path::new("b"), Path::new("c")]);
    }

    #[test]
    fn debug_output_hides_an_inline_kubeconfig() {
        let source = Source::Inline(serde_json::json!({"token": "hunter2"}));
        assert_eq!(format!("{source:?}"), "Inline(..)");
    }
}
