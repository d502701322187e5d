//! The ServiceAccount that the kubelet gives a Pod, as a kubeconfig.

use std::{ffi::OsString, path::Path};

use serde_json::{Value, json};

pub const FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const NAME: &str = "in-cluster";

/// None outside a Pod. It names the token's file, whose content the kubelet replaces.
pub fn kubeconfig(variable: impl Fn(&str) -> Option<OsString>) -> Option<Value> {
    let set = |name| {
        variable(name)?
            .into_string()
            .ok()
            .filter(|it| !it.is_empty())
    };
    let (host, port) = (
        set("KUBERNETES_SERVICE_HOST")?,
        set("KUBERNETES_SERVICE_PORT")?,
    );
    let server = match host.contains(':') {
        true => format!("https://[{host}]:{port}"),
        false => format!("https://{host}:{port}"),
    };
    let [authority, token] = ["ca.crt", "token"].map(|name| Path::new(FOLDER).join(name));
    Some(json!({
        "clusters": [{"name": NAME, "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": NAME, "user": {"tokenFile": token}}],
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
        "current-context": NAME,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::transport::ServerUrl;

    #[test]
    fn both_variables_give_the_server() {
        for (host, port, expected) in [
            ("10.96.0.1", "6443", Some("https://10.96.0.1:6443")),
            ("fd00:96::1", "6443", Some("https://[fd00:96::1]:6443")),
            ("api.example", "6443", Some("https://api.example:6443")),
            ("", "6443", None),
            ("10.96.0.1", "", None),
        ] {
            let variable =
                |name: &str| Some(if name.ends_with("HOST") { host } else { port }.into());
            let server = kubeconfig(variable).map(|it| {
                let url = it["clusters"][0]["cluster"]["server"].as_str().unwrap();
                url.parse::<ServerUrl>().unwrap().to_string()
            });
            assert_eq!(server.as_deref(), expected);
        }
        assert_eq!(kubeconfig(|_| None), None);
    }
}
