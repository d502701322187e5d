//! Asks the real programs which gates and flags they take. Each is made to stop before it serves.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use super::{GO_TUNING, Stage};

pub struct Program {
    pub name: &'static str,
    path: PathBuf,
    folder: PathBuf,
    stop: Vec<String>,
}

impl Program {
    /// Of the stage's version, to be run in its network.
    pub fn of(stage: &Stage, name: &'static str) -> Self {
        let folder = stage.cluster.folder.join(format!("asking-{name}"));
        fs::create_dir_all(&folder).unwrap();
        let stop = match name {
            "kube-apiserver" => format!("--advertise-address={} --cert-dir=.", Stage::ADDRESS),
            "kubelet" => "--event-qps=-1".into(),
            "kube-proxy" => "--conntrack-min=-1".into(),
            _ => "--kubeconfig=/none --secure-port=0".into(),
        };
        Self {
            name,
            path: stage.cluster.program(name),
            folder,
            stop: stop.split(' ').map(str::to_owned).collect(),
        }
    }

    /// All that it prints until it stops.
    pub fn says(&self, flags: &[String]) -> String {
        let output = Command::new("timeout")
            .arg("300")
            .arg(&self.path)
            .args(&self.stop)
            .arg("-v=1")
            .args(flags)
            .env_clear()
            .envs(GO_TUNING)
            .current_dir(&self.folder)
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Hidden ones too.
    pub fn flags(&self) -> BTreeSet<String> {
        let flags = names_after(&self.says(&[]), "FLAG: --");
        assert!(flags.contains("feature-gates"), "{}: {flags:?}", self.name);
        flags
    }

    pub fn refuses_flag(&self, name: &str) -> bool {
        let said = self.says(&[format!("--{name}=")]);
        names_after(&said, "unknown flag: --").contains(name)
    }

    /// Each `Name=value` that it refuses, of these gates on and off. A run sets all that are still
    /// in doubt, and names at least one that is refused.
    pub fn refused_gates(&self, names: &BTreeSet<String>) -> BTreeSet<String> {
        let (mut known, mut refused) = (names.clone(), BTreeSet::new());
        for value in [true, false] {
            let mut in_doubt = known.clone();
            while !in_doubt.is_empty() {
                let entries: Vec<_> = in_doubt.iter().map(|it| format!("{it}={value}")).collect();
                let said = self.says(&[format!("--feature-gates={}", entries.join(","))]);
                let unknown = names_after(&said, "unrecognized feature gate: ");
                let named = &unknown | &names_after(&said, "cannot set feature gate ");
                if named.is_disjoint(&in_doubt) {
                    assert!(
                        said.contains("FLAG: --"),
                        "{} gave no verdict:\n{said}",
                        self.name
                    );
                    break;
                }
                refused.extend(named.iter().map(|name| format!("{name}={value}")));
                refused.extend(unknown.iter().map(|name| format!("{name}=false")));
                (known, in_doubt) = (&known - &unknown, &in_doubt - &named);
            }
        }
        refused
    }
}

/// The gate or flag that follows each `mark`.
pub fn names_after(text: &str, mark: &str) -> BTreeSet<String> {
    let name = |rest: &str| {
        let is_part = |it: &char| it.is_ascii_alphanumeric() || *it == '-';
        rest.chars().take_while(is_part).collect()
    };
    text.split(mark).skip(1).map(name).collect()
}
