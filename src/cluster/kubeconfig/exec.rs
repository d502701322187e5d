//! Runs a credential plugin: under the deadline, and with no way to prompt.
//!
//! Nothing that a plugin prints is ever shown.

use std::path::Path;
use std::process::Stdio;
use std::{env, io};

use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use rustix::process::{Pid, Signal, kill_process_group, setsid};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::Instant;

use crate::cluster::transport::Credential;
use crate::{input, limits, secrets};

const API_VERSIONS: [&str; 2] = [
    "client.authentication.k8s.io/v1",
    "client.authentication.k8s.io/v1beta1",
];

/// Plugins that an error may name even where they are not installed.
const COMMON: [&str; 10] = [
    "aws",
    "aws-iam-authenticator",
    "doctl",
    "gcloud",
    "gke-gcloud-auth-plugin",
    "kubectl",
    "kubelogin",
    "oci",
    "rancher",
    "tsh",
];

/// The cluster extension that holds a plugin's own settings.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

/// What a plugin with `provideClusterInfo` is told.
pub(super) fn cluster_info(cluster: &Cluster, authority: Option<String>) -> ExecAuthCluster {
    let mut extensions = cluster.extensions.iter().flatten();
    let config = extensions.find(|extension| extension.name == EXTENSION);
    // kube's own conversion would read the authority's file again, from the wrong folder.
    ExecAuthCluster {
        server: cluster.server.clone(),
        tls_server_name: cluster.tls_server_name.clone(),
        insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
        certificate_authority_data: authority.map(String::into_bytes),
        proxy_url: cluster.proxy_url.clone(),
        config: config.map(|named| named.extension.clone()),
    }
}

/// The error is a clause about the user whose plugin it is.
pub(super) async fn run(
    plugin: &ExecConfig,
    folder: &Path,
    deadline: Instant,
) -> Result<Credential, String> {
    let name = plugin.command.as_deref();
    let name = name.ok_or("its exec plugin has no command")?;
    let outcome = async {
        let command = command(plugin, name, folder)?;
        let ended = tokio::time::timeout_at(deadline, output(command, plugin)).await;
        parse(&ended.map_err(|_| "did not end before the timeout")??)
    };
    let fault = |fault: String| format!("its exec plugin {} {fault}", shown(name, folder));
    outcome.await.map_err(fault)
}

/// Arguments that were written into `command` may be secret, and so may all of it.
fn shown(command: &str, folder: &Path) -> String {
    let name = command.split_whitespace().next().unwrap_or_default();
    let path = env::var_os("PATH").unwrap_or_default();
    let is_installed = env::split_paths(&path).any(|folder| folder.join(name).is_file());
    if is_installed || COMMON.iter().any(|known| secrets::is_slip(name, known)) {
        return name.into();
    }
    let hidden = "(its command is not shown, as it may be a misplaced secret)";
    secrets::shown_path(folder, name.as_ref()).unwrap_or(hidden.into())
}

fn command(plugin: &ExecConfig, name: &str, folder: &Path) -> Result<Command, String> {
    let version = plugin.api_version.as_deref().unwrap_or_default();
    if !API_VERSIONS.contains(&version) {
        return Err(format!(
            "needs the apiVersion {}",
            API_VERSIONS.join(" or ")
        ));
    }
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err("must prompt (interactiveMode: Always), and nobody is here to answer".into());
    }
    let mut info =
        json!({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": false}});
    if plugin.provide_cluster_info {
        info["spec"]["cluster"] = json!(plugin.cluster);
    }
    // A bare name is looked for in `PATH`; a relative path starts at the kubeconfig.
    let start = if name.contains('/') {
        folder
    } else {
        Path::new("")
    };
    let mut command = Command::new(start.join(name));
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let Some(name) = variable.get("name") {
            command.env(name, variable.get("value").map_or("", String::as_str));
        }
    }
    command
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // In a session of its own it cannot open /dev/tty, and can be ended with all its children.
    // SAFETY: between fork and exec, this makes one async-signal-safe system call.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(|| Ok(setsid().map(drop)?));
    }
    Ok(command)
}

/// Ends a plugin that is given up on, and whatever it started.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // There is no id once it has been waited for, so a helper it left on purpose lives on.
        let id = self.0.id().and_then(|id| i32::try_from(id).ok());
        if let Some(group) = id.and_then(Pid::from_raw) {
            let _already_gone = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn output(mut command: Command, plugin: &ExecConfig) -> Result<String, String> {
    let failed = |error: io::Error| format!("cannot be run: {}", input::os_reason(&error));
    let child = command
        .spawn()
        .map_err(|error| match &plugin.install_hint {
            Some(hint) if error.kind() == io::ErrorKind::NotFound => {
                let hint: Vec<_> = hint.split_whitespace().collect();
                format!("{} ({})", failed(error), hint.join(" "))
            }
            _ => failed(error),
        })?;
    let mut running = Running(child);
    let mut bytes = Vec::new();
    if let Some(stdout) = running.0.stdout.take() {
        let mut bounded = stdout.take(limits::KUBECONFIG_BYTES as u64 + 1);
        bounded.read_to_end(&mut bytes).await.map_err(failed)?;
    }
    let text = input::read_text(&bytes[..], limits::KUBECONFIG_BYTES)
        .map_err(|cause| format!("printed no ExecCredential: {cause}"))?;
    let status = running.0.wait().await.map_err(failed)?;
    if !status.success() {
        return Err(format!(
            "failed ({status}); its output may be secret, so run it yourself to see why"
        ));
    }
    Ok(text)
}

fn parse(output: &str) -> Result<Credential, String> {
    let printed: Value =
        serde_json::from_str(output).map_err(|_| "printed no ExecCredential in JSON")?;
    let field = |name: &str| printed["status"][name].as_str().filter(|it| !it.is_empty());
    let (token, certificate) = (field("token"), field("clientCertificateData"));
    if token.is_none() && certificate.is_none() {
        return Err("printed neither a token nor a client certificate".into());
    }
    let mut credential = Credential::new(certificate, field("clientKeyData"), token)
        .map_err(|reason| format!("printed a faulty credential: {reason}"))?;
    if let Some(time) = field("expirationTimestamp").and_then(|time| time.parse().ok()) {
        credential.expire_at(time);
    }
    Ok(credential)
}
