//! Running the product as Ansible does, and judging its result.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, fs};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Value, items, json, text};

pub const PRODUCT: &str = env!("CARGO_BIN_EXE_admission_ready");

/// One run, not yet started. Its environment holds only an empty `HOME`, which it runs in.
pub struct Module {
    command: Command,
    home: TempDir,
}

impl Module {
    /// With exactly these arguments.
    pub fn new(args: Value) -> Self {
        Self::with_args_file(args.to_string())
    }

    /// With exactly these bytes as the arguments file.
    pub fn with_args_file(content: impl AsRef<[u8]>) -> Self {
        let home = TempDir::new().unwrap();
        let file = home.path().join("args");
        fs::write(&file, content).unwrap();
        let mut command = Command::new(PRODUCT);
        command
            .arg(file)
            .env_clear()
            .env("HOME", home.path())
            .current_dir(home.path());
        Self { command, home }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs it with no more address space than this.
    pub fn capped(self, kibibytes: u64) -> Self {
        let mut command = Command::new("/bin/sh");
        command.args([
            "-c",
            &format!(r#"ulimit -v {kibibytes} && exec "$@""#),
            "sh",
            PRODUCT,
        ]);
        command.args(self.command.get_args()).env_clear();
        Self { command, ..self }
    }

    /// Starts it in the background.
    pub fn spawn(mut self) -> Running {
        self.command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let started = Instant::now();
        let child = self.command.spawn().unwrap();
        Running(
            Pid::from_child(&child),
            thread::spawn(move || {
                let _home = self.home;
                (
                    child.wait_with_output().unwrap(),
                    started.elapsed(),
                    SystemTime::now(),
                )
            }),
        )
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }
}

pub struct Running(Pid, JoinHandle<(Output, Duration, SystemTime)>);

impl Running {
    pub fn is_finished(&self) -> bool {
        self.1.is_finished()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.0, signal).unwrap();
    }

    /// Waits for the end, and checks what holds for every result.
    #[track_caller]
    pub fn wait(self) -> Outcome {
        let (output, took, ended) = self.1.join().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        let Ok(result) = serde_json::from_str::<Value>(&stdout) else {
            panic!(
                "not one JSON value ({}):\n{stdout}\n{stderr}",
                output.status
            );
        };
        let outcome = Outcome {
            result,
            stdout,
            stderr,
            took,
            ended,
        };
        assert_eq!(outcome["changed"], false, "{outcome}");
        assert!(outcome["ready"].is_boolean(), "{outcome}");
        assert_eq!(outcome["failed"], outcome["ready"] == false, "{outcome}");
        assert!(!text(&outcome["msg"]).is_empty(), "{outcome}");
        let findings = items(&outcome["findings"]);
        let has_risk = findings.iter().any(|it| it["risk"] == true);
        let has_blocker = findings.iter().any(|it| it["severity"] == "blocker");
        let is_consistent = match text(&outcome["verdict"]) {
            "ready" => !has_risk && !has_blocker && outcome["ready"] == true,
            "unsure" => {
                has_risk && !has_blocker && !items(&outcome["suggested_waivers"]).is_empty()
            }
            other => other == "blocked" && outcome["ready"] == false,
        };
        assert!(is_consistent, "{outcome}");
        let heads = text(&outcome["msg"]).starts_with("Ready");
        assert_eq!(heads, outcome["verdict"] == "ready", "{outcome}");
        outcome
    }
}

/// A result. Index it by key; every failed assertion prints the whole of it.
pub struct Outcome {
    pub result: Value,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
    pub ended: SystemTime,
}

impl std::ops::Index<&str> for Outcome {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.result[key]
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:#}\n{}", self.result, self.stderr)
    }
}

impl Outcome {
    /// Asserts that it passed, perhaps with warnings that are no risk.
    #[track_caller]
    pub fn ready(&self) -> &Self {
        assert_eq!(
            (&self["verdict"], &self["ready"]),
            (&json!("ready"), &json!(true)),
            "{self}"
        );
        self
    }

    /// Asserts that it has a risk, and no blocker.
    #[track_caller]
    pub fn unsure(&self) -> &Self {
        assert_eq!(self["verdict"], "unsure", "{self}");
        self
    }

    /// Asserts that it is unsure, with a risk of this code, and gives the first.
    #[track_caller]
    pub fn at_risk_of(&self, code: &str) -> Finding<'_> {
        self.unsure().finding("warning", code).has("risk", true)
    }

    /// Asserts that it passed with no finding at all.
    #[track_caller]
    pub fn clean(&self) -> &Self {
        assert_eq!(self.ready().codes("warning"), [""; 0], "{self}");
        self
    }

    /// Asserts that it failed, and that `msg` holds `words`.
    #[track_caller]
    pub fn failed_saying(&self, words: &str) -> &Self {
        assert_eq!(self["ready"], false, "{self}");
        assert!(
            text(&self["msg"]).contains(words),
            "msg lacks {words:?}: {self}"
        );
        self
    }

    /// Asserts that it failed with blockers of this code alone, and gives the first.
    #[track_caller]
    pub fn blocked_by(&self, code: &str) -> Finding<'_> {
        assert_eq!(self["ready"], false, "{self}");
        assert_eq!(self.codes("blocker"), [code], "{self}");
        self.finding("blocker", code)
    }

    /// Asserts that it is ready, with a warning of this code, and gives the first.
    #[track_caller]
    pub fn warned_of(&self, code: &str) -> Finding<'_> {
        self.ready().finding("warning", code)
    }

    /// The first finding of this severity and code, which must exist.
    #[track_caller]
    pub fn finding(&self, severity: &str, code: &str) -> Finding<'_> {
        let found = self
            .findings(code)
            .into_iter()
            .find(|it| it["severity"] == severity);
        let Some(finding) = found else {
            panic!("no {severity} {code}: {self}")
        };
        for key in ["message", "remedy"] {
            assert!(
                !text(&finding[key]).is_empty(),
                "{code} has no {key}: {self}"
            );
        }
        finding
    }

    /// Every finding of this code.
    pub fn findings(&self, code: &str) -> Vec<Finding<'_>> {
        let of_code = items(&self["findings"])
            .iter()
            .filter(|it| it["code"] == code);
        of_code
            .map(|value| Finding {
                value,
                outcome: self,
            })
            .collect()
    }

    /// Asserts that no finding has this code.
    #[track_caller]
    pub fn lacks(&self, code: &str) -> &Self {
        assert!(self.findings(code).is_empty(), "unexpected {code}: {self}");
        self
    }

    /// The codes found with this severity, sorted, each once.
    pub fn codes(&self, severity: &str) -> Vec<&str> {
        let findings = items(&self["findings"])
            .iter()
            .filter(|it| it["severity"] == severity);
        let mut codes: Vec<_> = findings.map(|it| text(&it["code"])).collect();
        codes.sort_unstable();
        codes.dedup();
        codes
    }

    /// Asserts that it passed after `code` began and ended.
    #[track_caller]
    pub fn waited_out(&self, code: &str) -> &Self {
        let entries = items(&self.ready()["timeline"])
            .iter()
            .filter(|it| it["code"] == code);
        let events: Vec<_> = entries.map(|it| text(&it["event"])).collect();
        let ends = (events.first().copied(), events.last().copied());
        assert_eq!(
            ends,
            (Some("began"), Some("ended")),
            "timeline of {code}: {self}"
        );
        self
    }

    /// Asserts the status of a check.
    #[track_caller]
    pub fn status(&self, check: &str, status: &str) -> &Self {
        assert!(
            items(&self["checks"]).contains(&json!({"name": check, "status": status})),
            "{self}"
        );
        self
    }

    pub fn is_complete(&self) -> bool {
        self.findings("check_incomplete").is_empty()
    }

    pub fn rounds(&self) -> u64 {
        self["rounds"].as_u64().unwrap()
    }

    /// The seconds that the module says it took.
    pub fn elapsed(&self) -> f64 {
        self["elapsed"].as_f64().unwrap()
    }
}

/// One finding. Index it by key, or chain assertions.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub value: &'a Value,
    outcome: &'a Outcome,
}

impl std::ops::Index<&str> for Finding<'_> {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        &self.value[key]
    }
}

impl Finding<'_> {
    /// Asserts the value of a key.
    #[track_caller]
    pub fn has(self, key: &str, value: impl Into<Value>) -> Self {
        assert_eq!(self[key], value.into(), "{key} in {}", self.outcome);
        self
    }

    #[track_caller]
    pub fn outlook(self, outlook: &str) -> Self {
        self.has("outlook", outlook)
    }

    /// Asserts the name of its `object`.
    #[track_caller]
    pub fn culprit(self, name: &str) -> Self {
        assert_eq!(self["object"]["name"], name, "culprit in {}", self.outcome);
        self
    }

    #[track_caller]
    pub fn culprit_kind(self, kind: &str) -> Self {
        assert_eq!(self["object"]["kind"], kind, "culprit in {}", self.outcome);
        self
    }

    /// Asserts that its message, evidence or remedy holds `words`.
    #[track_caller]
    pub fn mentions(self, words: &str) -> Self {
        let holds = |key| {
            self[key]
                .as_str()
                .is_some_and(|it: &str| it.contains(words))
        };
        let found = ["message", "evidence", "remedy"].into_iter().any(holds);
        assert!(found, "{} lacks {words:?}: {}", self["code"], self.outcome);
        self
    }
}
