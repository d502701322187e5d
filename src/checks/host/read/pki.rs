//! Certificates, in files of their own and in kubeconfigs. Keys are never decoded.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::Root;
use crate::{checks::host::shown, model::Certificate};

type Choice = fn(&[u8]) -> Option<Certificate>;

pub fn certificate(root: &Root, path: &Path, choose: Choice) -> Option<Certificate> {
    let certificate = choose(root.text(path)?.as_bytes());
    if certificate.is_none() {
        root.gap(path, "it holds no certificate that can be read");
    }
    certificate
}

/// That of the current user, and the file that holds it.
pub fn client_certificate(root: &Root, path: &Path) -> Option<(Certificate, PathBuf)> {
    let kubeconfig = root.yaml(path)?;
    let Some(user) = current_user(&kubeconfig) else {
        root.gap(path, "it is no kubeconfig with a current user");
        return None;
    };
    let field = |key: &str| user[key].as_str().filter(|it| !it.is_empty());
    let data = field("client-certificate-data");
    if let (None, Some(file)) = (data, field("client-certificate")) {
        let file = path.parent()?.join(file);
        root.require(&file, &shown(path));
        return Some((certificate(root, &file, Certificate::leaf)?, file));
    }
    let pem = data.and_then(|data| BASE64_STANDARD.decode(data.replace(['\r', '\n'], "")).ok());
    let certificate = pem.and_then(|pem| Certificate::leaf(&pem));
    if certificate.is_none() {
        root.gap(path, "its user has no client certificate that can be read");
    }
    Some((certificate?, path.into()))
}

fn current_user(kubeconfig: &Value) -> Option<&Value> {
    let named = |list: &str, name: &Value| {
        let mut entries = kubeconfig[list].as_array()?.iter();
        entries.find(|entry| entry["name"] == *name)
    };
    let context = named("contexts", &kubeconfig["current-context"])?;
    named("users", &context["context"]["user"])?.get("user")
}
