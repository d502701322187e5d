//! `watch` and `serve`, beside upgrades whose steps the tests take themselves.

mod by_hand;
mod by_plan;
mod serve;

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

const OLD: &str = "v1.20.0";

/// A command that runs until it ends or is dropped.
struct Running {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
    readers: Vec<JoinHandle<()>>,
}

impl Running {
    fn start(kubeconfig: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(PRODUCT);
        command
            .args(arguments)
            .env_clear()
            .env("KUBECONFIG", kubeconfig);
        let command = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (mut child, lines) = (command.spawn().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let read = |stream: Box<dyn Read + Send>| {
            let (stream, lines) = (BufReader::new(stream), Arc::clone(&lines));
            thread::spawn(move || {
                stream
                    .lines()
                    .for_each(|it| lines.lock().unwrap().push(it.unwrap()))
            })
        };
        let readers = vec![
            read(Box::new(child.stdout.take().unwrap())),
            read(Box::new(child.stderr.take().unwrap())),
        ];
        Self {
            child,
            lines,
            readers,
        }
    }

    /// `watch` as JSON, for the cluster's own version.
    fn watch(cluster: &Cluster, flags: &[&str]) -> Self {
        let own = ["watch", "--output=json", "--to", &cluster.version];
        Self::start(&cluster.kubeconfig, &[&own, flags].concat())
    }

    /// Of both streams.
    fn text(&self) -> String {
        self.lines.lock().unwrap().join("\n")
    }

    fn pictures(&self) -> Vec<Value> {
        let lines = self.lines.lock().unwrap();
        lines
            .iter()
            .filter_map(|it| serde_json::from_str(it).ok())
            .collect()
    }

    fn last(&self) -> Value {
        self.pictures().pop().unwrap_or_default()
    }

    /// Waits until the latest picture has this `gist`.
    #[track_caller]
    fn shows(&mut self, wanted: &str) -> Value {
        eventually(wanted, || {
            gist(&self.last()) == wanted || self.child.try_wait().unwrap().is_some()
        });
        if gist(&self.last()) != wanted {
            self.status();
        }
        assert_eq!(gist(&self.last()), wanted, "{}", self.text());
        self.last()
    }

    #[track_caller]
    fn status(&mut self) -> i32 {
        eventually("its end", || self.child.try_wait().unwrap().is_some());
        self.readers.drain(..).for_each(|it| it.join().unwrap());
        self.child.wait().unwrap().code().unwrap()
    }

    /// Waits for its end, and gives the finding of this code.
    #[track_caller]
    fn stalls_on(&mut self, code: &str) -> Value {
        let (status, last) = (self.status(), self.last());
        assert_eq!(
            (status, &last["state"]),
            (1, &json!("stalled")),
            "{}",
            self.text()
        );
        let mut findings = items(&last["findings"]).iter();
        let found = findings.find(|it| it["code"] == code && it["severity"] == "blocker");
        found
            .unwrap_or_else(|| panic!("no {code} in {last:#}"))
            .clone()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Such as "moving: w1 draining 2, cp done".
fn gist(picture: &Value) -> String {
    let node = |it: &Value| {
        let left = it["pods_left"].as_u64().map(|it| format!(" {it}"));
        format!(
            "{} {}{}",
            text(&it["name"]),
            text(&it["phase"]),
            left.unwrap_or_default()
        )
    };
    let mut nodes = Vec::from_iter(items(&picture["nodes"]).iter().map(node));
    nodes.sort();
    let blind = if picture["watching"] == false {
        " (blind)"
    } else {
        ""
    };
    format!(
        "{}{blind}: {}",
        picture["state"].as_str().unwrap_or_default(),
        nodes.join(", ")
    )
}

fn at(name: &str, version: &str) -> Value {
    node(name).with(json!({"spec": {"unschedulable": false}, "status": {"nodeInfo": {"kubeletVersion": version}}}))
}

fn ago(minutes: i64) -> String {
    format!(
        "{:.0}",
        Timestamp::now() - SignedDuration::from_mins(minutes)
    )
}

/// As kubectl and the node controller leave it.
fn cordoned(minutes_ago: i64) -> Value {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": ago(minutes_ago)});
    json!({"spec": {"unschedulable": true, "taints": [taint]}})
}

/// As its kubelet does, once it has stopped.
fn remove(cluster: &Cluster, pod: &Value) {
    let path = format!("{}?gracePeriodSeconds=0", cluster.path(pod));
    cluster.request("DELETE", &path, None);
}
