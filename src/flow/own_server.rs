//! A server that has just restarted may not be listed yet, and admin.conf may lead to a load
//! balancer. So the node's own is named: by kubespray's variables, or by what kubeadm wrote there.

use std::{net::SocketAddr, path::PathBuf};

use super::Host;
use crate::{
    cluster::{kubeconfig::Source, transport::ServerUrl},
    input, limits,
};

const ANNOTATION: &str = "advertise-address.endpoint:";

pub fn url(host: &Host, kubeconfig: &Source) -> Option<ServerUrl> {
    let address = match host.text("main_ip") {
        Some(ip) => {
            let port = host.text("kube_apiserver_port").unwrap_or("6443".into());
            let name = if ip.contains(':') {
                format!("[{ip}]")
            } else {
                ip
            };
            format!("{name}:{port}")
        }
        None => advertised(host, kubeconfig)?.to_string(),
    };
    format!("https://{address}").parse().ok()
}

fn advertised(host: &Host, kubeconfig: &Source) -> Option<SocketAddr> {
    let folder = PathBuf::from(
        host.text("kube_config_dir")
            .unwrap_or("/etc/kubernetes".into()),
    );
    // Another kubeconfig may be another cluster's.
    if *kubeconfig != Source::Paths(vec![folder.join("admin.conf")]) {
        return None;
    }
    let manifest = input::read_file(
        &folder.join("manifests/kube-apiserver.yaml"),
        limits::HOST_FILE_BYTES,
    )
    .ok()?;
    let value = manifest
        .split_once(ANNOTATION)?
        .1
        .split_whitespace()
        .next()?;
    value.trim_matches(['"', '\'']).parse().ok()
}
