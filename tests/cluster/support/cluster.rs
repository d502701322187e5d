//! A control plane of the Python testbed, driven over its standard input.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use serde::Deserialize;

use super::{GO_TUNING, Module, Outcome, Value, With, api, eventually, json, node, text};

/// Where the testbed put things.
#[derive(Deserialize)]
pub struct Description {
    /// Such as `1.34.3`.
    pub version: String,
    /// Removed with the cluster; tests may keep files here.
    pub folder: PathBuf,
    /// As kubeadm's `admin.conf`, for the first server.
    pub kubeconfig: PathBuf,
    pub kubectl: PathBuf,
    /// The API servers' URLs.
    pub servers: Vec<String>,
    pub etcd: String,
    pub ca_certificate: PathBuf,
    pub ca_key: PathBuf,
    pub admin_certificate: PathBuf,
    pub admin_key: PathBuf,
    pub audit_logs: Vec<PathBuf>,
    /// The version of `admissionregistration.k8s.io` that serves mutating policies, if any does.
    pub mutating_policy_api: Option<String>,
}

/// Real etcd and API servers, with no Nodes and no controllers unless asked for.
pub struct Cluster {
    description: Description,
    testbed: Mutex<Testbed>,
    pub(super) agent: ureq::Agent,
    pub(super) discovered: Mutex<HashMap<(String, String), Value>>,
}

impl std::ops::Deref for Cluster {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl Cluster {
    /// The Ready control-plane Node of the shared cluster.
    pub const SHARED_NODE: &str = "shared-node";

    /// A cluster of the test's own. It costs seconds: prefer [`Cluster::shared`].
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With the flags of `testbed serve`, such as `--servers=2` or `--controllers=disruption`.
    pub fn start_with(flags: &[&str]) -> Self {
        let mut testbed = Testbed::start(flags);
        let description = serde_json::from_value(testbed.call(json!({"command": "describe"})));
        let description = description.unwrap();
        Self {
            agent: api::agent(&description),
            description,
            testbed: Mutex::new(testbed),
            discovered: Mutex::default(),
        }
    }

    /// One healthy cluster for all tests that stay inside a [`Cluster::namespace`]. They may add
    /// worker Nodes with [`unique`](super::unique) names, and must expect others' objects.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::start();
            cluster.apply(node(Cluster::SHARED_NODE).with(super::control_plane()));
            cluster
        });
        &SHARED
    }

    /// The first API server.
    pub fn url(&self) -> &str {
        &self.servers[0]
    }

    /// 34 for Kubernetes 1.34.
    pub fn minor(&self) -> u32 {
        self.version.split('.').nth(1).unwrap().parse().unwrap()
    }

    /// The module with this cluster's kubeconfig and a generous timeout, unless `args` has others.
    pub fn module(&self, args: Value) -> Module {
        Module::new(json!({"kubeconfig": self.kubeconfig, "timeout": "90s"}).with(args))
    }

    /// Runs [`Cluster::module`] to its end.
    #[track_caller]
    pub fn check(&self, args: Value) -> Outcome {
        self.module(args).run()
    }

    /// Makes every running server refuse Jobs and `resources` for 12 to 30 s, by the policy
    /// `stale-window`.
    pub fn open_window(&self, resources: &[&str]) {
        self.call(json!({"command": "open-window", "resources": resources}));
    }

    /// Removes that policy.
    pub fn close_window(&self) {
        self.call(json!({"command": "close-window"}));
    }

    /// Shuts an API server down gracefully.
    pub fn stop_server(&self, server: usize) {
        self.call(json!({"command": "stop", "server": server}));
    }

    pub fn kill_server(&self, server: usize) {
        self.call(json!({"command": "kill", "server": server}));
    }

    /// Starts a stopped API server, and waits until it is ready.
    pub fn start_server(&self, server: usize) {
        self.call(json!({"command": "start", "server": server}));
    }

    pub fn stop_etcd(&self) {
        self.call(json!({"command": "stop-etcd"}));
    }

    pub fn start_etcd(&self) {
        self.call(json!({"command": "start-etcd"}));
    }

    /// The path of `kubeadm` or another program of the cluster's version.
    pub fn program(&self, name: &str) -> PathBuf {
        text(&self.call(json!({"command": "program", "name": name}))).into()
    }

    /// kubectl as the admin, with a cache of its own.
    pub fn kubectl(&self) -> Command {
        let mut kubectl = Command::new(&self.kubectl);
        kubectl
            .env_clear()
            .envs(GO_TUNING)
            .env("HOME", &self.folder)
            .env("KUBECONFIG", &self.kubeconfig);
        kubectl
    }

    /// A kubeconfig with a client certificate for `user`, who has no rights yet.
    pub fn kubeconfig_for(&self, user: &str) -> PathBuf {
        text(&self.call(json!({"command": "kubeconfig", "user": user}))).into()
    }

    /// A kubeconfig, as the module's dict, in which `user` is such as `{"token": "..."}`.
    pub fn kubeconfig_with(&self, user: Value) -> Value {
        let cluster = json!({"server": self.url(), "certificate-authority": self.ca_certificate});
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        })
    }

    /// Every server's audit events whose JSON holds `needle`.
    pub fn audit(&self, needle: &str) -> Vec<Value> {
        let logs: Vec<_> = self
            .audit_logs
            .iter()
            .map(|log| fs::read(log).unwrap())
            .collect();
        let logs: Vec<_> = logs
            .iter()
            .map(|log| String::from_utf8_lossy(log))
            .collect();
        logs.iter()
            .flat_map(|log| log.split_inclusive('\n'))
            .filter(|line| line.ends_with('\n') && line.contains(needle))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The audit events of the product's own requests whose JSON holds `needle`.
    pub fn requests(&self, needle: &str) -> Vec<Value> {
        let mut events = self.audit(needle);
        events.retain(|event| {
            event["userAgent"]
                .as_str()
                .is_some_and(|agent| agent.starts_with("admission"))
        });
        events
    }

    /// As [`Cluster::requests`], once the log has caught up: it may lag behind the answers.
    pub fn logged(&self, needle: &str) -> Vec<Value> {
        let marker = super::unique("/marker");
        self.request("GET", &marker, None);
        eventually("the audit log", || !self.audit(&marker).is_empty());
        self.requests(needle)
    }

    /// Waits until the product has sent `count` more such requests.
    #[track_caller]
    pub fn await_requests(&self, needle: &str, count: usize) {
        let wanted = self.requests(needle).len() + count;
        eventually(needle, || self.requests(needle).len() >= wanted);
    }

    /// Any request of the testbed's protocol.
    pub fn call(&self, request: Value) -> Value {
        self.testbed.lock().unwrap().call(request)
    }
}

/// A cluster that several tests change, one after another.
pub struct Turn {
    cluster: &'static Cluster,
    _own: MutexGuard<'static, ()>,
}

impl Turn {
    pub fn take(cluster: &'static Cluster, turns: &'static Mutex<()>) -> Self {
        // One test's failure should not be every later one's.
        let _own = turns.lock().unwrap_or_else(PoisonError::into_inner);
        Self { cluster, _own }
    }
}

impl std::ops::Deref for Turn {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

/// The Python of `make tools`, able to import the testbed.
pub fn python() -> Command {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache = variable("ADMISSION_READY_CACHE").unwrap_or_else(|| {
        let home = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        home.expect("HOME is not set").join("admission_ready")
    });
    let python = cache.join("venv/bin/python");
    assert!(
        python.exists(),
        "{} is missing: run `make tools`",
        python.display()
    );
    let mut command = Command::new(python);
    command.env(
        "PYTHONPATH",
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"),
    );
    command
}

/// Cleans up when its input ends: on drop, or when this process ends in any way.
struct Testbed {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Testbed {
    fn start(flags: &[&str]) -> Self {
        let mut process = python()
            .args(["-m", "testbed", "serve", "--audit"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        Self { process, replies }
    }

    fn call(&mut self, request: Value) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let mut reply: Value = serde_json::from_str(&line).expect("the testbed ended: see stderr");
        assert!(
            reply["error"].is_null(),
            "{request}: {}",
            text(&reply["error"])
        );
        reply["ok"].take()
    }
}

impl Drop for Testbed {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.process.wait();
    }
}
