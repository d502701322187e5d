//! kubectl is the judge: a kubeconfig that it takes works here, or is refused with the cause.

mod compression;
mod credentials;
mod files;
mod proxies;
mod renewal;
mod servers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use crate::support::*;
use crate::wire::kubeconfig;

/// The shared cluster's entry in a kubeconfig, with `changes`.
fn cluster(changes: Value) -> Value {
    let shared = Cluster::shared();
    json!({"server": shared.url(), "certificate-authority": shared.ca_certificate}).with(changes)
}

/// Its admin's entry, with `changes`.
fn admin(changes: Value) -> Value {
    let shared = Cluster::shared();
    json!({"client-certificate": shared.admin_certificate, "client-key": shared.admin_key})
        .with(changes)
}

fn base64_of(path: &Path) -> String {
    BASE64_STANDARD.encode(fs::read(path).unwrap())
}

/// A kubeconfig, and the environment in which kubectl and the module each get it.
struct Trial {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
    args: Value,
}

impl Trial {
    fn of_bytes(content: impl AsRef<[u8]>) -> Self {
        let trial = Self {
            folder: TempDir::new().unwrap(),
            variables: Vec::new(),
            args: json!({"retries": 0, "timeout": "90s"}),
        };
        let path = trial.write("config", content);
        trial.env("KUBECONFIG", path.display())
    }

    fn of(cluster: Value, user: Value) -> Self {
        Self::of_bytes(kubeconfig(cluster, user).to_string())
    }

    fn with_cluster(cluster: Value) -> Self {
        Self::of(cluster, admin(json!({})))
    }

    fn with_user(user: Value) -> Self {
        Self::of(cluster(json!({})), user)
    }

    /// Puts a file beside the kubeconfig.
    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn env(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    fn args(mut self, args: Value) -> Self {
        self.args = self.args.with(args);
        self
    }

    /// Reads something that only a user with rights may.
    fn kubectl(&self) -> Output {
        let mut kubectl = Cluster::shared().kubectl();
        kubectl.args(["get", "--raw", "/api/v1/namespaces/kube-system"]);
        kubectl.args(
            self.args["context"]
                .as_str()
                .map(|name| format!("--context={name}")),
        );
        kubectl.envs(self.variables.clone()).stdin(Stdio::null());
        kubectl.output().unwrap()
    }

    #[track_caller]
    fn module(&self) -> Outcome {
        let module = Module::new(self.args.clone());
        let variables = self.variables.iter();
        variables
            .fold(module, |module, (name, value)| module.env(name, value))
            .run()
    }

    /// Asserts that kubectl takes it, and gives the module's result.
    #[track_caller]
    fn kubectl_accepts(&self) -> Outcome {
        let Output { status, stderr, .. } = self.kubectl();
        assert!(
            status.success(),
            "kubectl: {}",
            String::from_utf8_lossy(&stderr)
        );
        self.module()
    }

    /// Asserts that kubectl fails with it, and gives the module's result.
    #[track_caller]
    fn kubectl_refuses(&self) -> Outcome {
        assert!(!self.kubectl().status.success(), "kubectl takes it");
        self.module()
    }

    #[track_caller]
    fn works(&self) {
        self.kubectl_accepts().ready();
    }
}
