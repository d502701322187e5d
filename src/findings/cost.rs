//! The `cost` key of a result: what a rollout takes down, loses and lasts. It changes no verdict.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    model::Object,
    text::{counted, printable_line, some_of, span},
};

/// Of one rollout.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Cost {
    /// None for the rollout that the options describe.
    pub plan: Option<Object>,
    pub batches: Vec<Batch>,
    /// Of all the drains, without the upgrades between them.
    pub likely_seconds: u64,
    pub worst_case: WorstCase,
    /// What is certain comes first, and then what lasts longest.
    pub down: Vec<Outage>,
    pub empty_dirs: Vec<Loss>,
    /// It is that of a Plan that upgrades Kubernetes.
    #[serde(skip)]
    pub is_the_upgrade: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Batch {
    pub nodes: Vec<String>,
    /// As if no drain hung.
    pub likely_seconds: u64,
    pub worst_seconds: u64,
    /// Those of its nodes whose drain will never end, and those whose drain may not.
    pub will_hang: Vec<String>,
    pub may_hang: Vec<String>,
}

/// Every Pod takes its whole grace period to stop, and starts slowly.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct WorstCase {
    pub seconds: u64,
    /// None if no Pod is evicted.
    pub cause: Option<Slowest>,
}

/// The workload that most of the worst case is spent waiting for.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Slowest {
    pub workload: Object,
    /// Its share of the worst case.
    pub seconds: u64,
    pub grace_seconds: u64,
    /// None unless a budget makes the drains wait for its replacements.
    pub start_up_seconds: Option<u64>,
}

/// A workload that has no ready Pod for a while.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Outage {
    pub workload: Object,
    pub reason: Reason,
    /// Otherwise it depends on the scheduler's choices, or on the order of a Plan's nodes.
    pub certain: bool,
    /// The first batch that takes it down, counted from 1.
    pub batch: usize,
    /// A Pod that moves to a node of a later batch is evicted again.
    pub times: usize,
    pub until: Until,
    /// Each time, and besides any wait for an uncordon.
    pub likely_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A Pod that runs to an end, as a Job's does, is evicted.
    Interrupted,
    OneReplica,
    OneNode,
    OneBatch,
    /// Its Pods are apart now, and come together as they move.
    Gathered,
    /// The last is evicted before the others are back.
    NotBackInTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// A replacement has started on another node.
    Replaced,
    /// No other node takes it.
    Uncordoned,
    /// Its owner decides whether it is made again.
    Retried,
    /// Nothing makes it again, or it finds no place.
    Mended,
}

/// The `emptyDir` volumes of a workload's Pods that are evicted.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Loss {
    pub workload: Object,
    pub pods: usize,
    pub volumes: Vec<String>,
}

/// "45s", "2m 10s".
pub fn time(seconds: u64) -> String {
    span(Duration::from_secs(seconds))
}

impl Cost {
    pub const TITLE: &str = "What it will cost";
    pub const DOWN: &str = "These workloads have no ready Pod for a while.";
    pub const NONE_DOWN: &str = "Every workload keeps a ready Pod.";
    pub const LOST: &str = "These workloads lose what is in their emptyDir volumes.";
    pub const NONE_LOST: &str = "No emptyDir volume is lost.";

    /// `how_often` follows the time, and is empty for a cost that is paid once.
    pub fn likely(&self, how_often: &str) -> String {
        if self.batches.is_empty() {
            let whose = self
                .plan
                .as_ref()
                .map_or("The upgrade".into(), Object::to_string);
            return format!("{whose} drains no node.");
        }
        let whose = self.plan.as_ref().map(|it| format!(" of {it}"));
        let hangs = |it: &Batch| !it.will_hang.is_empty() || !it.may_hang.is_empty();
        let condition = match self.batches.iter().any(hangs) {
            true => " if none hangs",
            false => "",
        };
        let order = match self.plan.is_some() && self.batches.len() > 1 {
            true => " The controller takes the nodes in an order of its own.",
            false => "",
        };
        let rest = match how_often {
            "" => "",
            _ => " All that follows also happens each time.",
        };
        format!(
            "The drains{} will likely take {}{how_often}{condition}. Add the time that each batch takes to upgrade.{order}{rest}",
            whose.unwrap_or_default(),
            time(self.likely_seconds),
        )
    }

    pub fn printable(mut self) -> Self {
        let slowest = self.worst_case.cause.iter_mut().map(|it| &mut it.workload);
        let down = self.down.iter_mut().map(|it| &mut it.workload);
        let mut texts = vec![];
        let mut objects = Vec::from_iter(self.plan.iter_mut().chain(slowest).chain(down));
        for loss in &mut self.empty_dirs {
            objects.push(&mut loss.workload);
            texts.extend(&mut loss.volumes);
        }
        for it in objects {
            texts.extend([&mut it.kind, &mut it.name]);
            texts.extend(&mut it.namespace);
        }
        for it in &mut self.batches {
            let lists = [&mut it.nodes, &mut it.will_hang, &mut it.may_hang];
            texts.extend(lists.into_iter().flatten());
        }
        texts.into_iter().for_each(|it| *it = printable_line(it));
        self
    }
}

impl Batch {
    /// Such as "w2 will hang". Empty if none may.
    pub fn hangs(&self) -> String {
        let both = [(&self.will_hang, "will"), (&self.may_hang, "may")];
        let said = both.into_iter().filter(|it| !it.0.is_empty());
        Vec::from_iter(said.map(|(nodes, verb)| format!("{} {verb} hang", some_of(nodes, 4))))
            .join("; ")
    }
}

impl fmt::Display for WorstCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "At worst they take {}.", time(self.seconds))?;
        let Some(it) = &self.cause else {
            return Ok(());
        };
        write!(
            f,
            " Of that, {} is spent waiting for {}, whose Pods may take {} to stop",
            time(it.seconds),
            it.workload,
            time(it.grace_seconds),
        )?;
        match it.start_up_seconds {
            Some(seconds) => write!(f, " and {} to start.", time(seconds)),
            None => f.write_str("."),
        }
    }
}

impl Outage {
    /// A clause.
    pub fn why(&self) -> &'static str {
        match (self.reason, self.certain) {
            (Reason::Interrupted, true) => "an eviction ends its run, and that work is lost",
            (Reason::Interrupted, false) => "an eviction may end its run, and lose that work",
            (Reason::OneReplica, true) => "it has one ready Pod",
            (Reason::OneReplica, false) => "it has one ready Pod, which may have to go",
            (Reason::OneNode, true) => "all its Pods are on one node",
            (Reason::OneNode, false) => "all its Pods are on one node, and may go together",
            (Reason::OneBatch, true) => "all its Pods are in one batch",
            (Reason::OneBatch, false) => "the nodes of all its Pods may be drained together",
            (Reason::Gathered, true) => "its Pods move to nodes that are drained together",
            (Reason::Gathered, false) => "its Pods may move to nodes that are drained together",
            (Reason::NotBackInTime, true) => "its last Pod goes before the others are back",
            (Reason::NotBackInTime, false) => "its last Pod may go before the others are back",
        }
    }

    /// Such as "about 20s, likely twice".
    pub fn how_long(&self) -> String {
        let each = match self.until {
            Until::Replaced => format!("about {}", time(self.likely_seconds)),
            Until::Uncordoned => "until the batch is upgraded and uncordoned".into(),
            Until::Retried if self.workload.kind == "Job" => {
                return "until it is retried, if its backoffLimit allows that".into();
            }
            Until::Retried => return "until its owner makes it again, if it does".into(),
            Until::Mended => return "until someone brings it back".into(),
        };
        match self.times {
            0 | 1 => each,
            2 => format!("{each}, likely twice"),
            times => format!("{each}, likely {times} times"),
        }
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}, because {}",
            self.workload,
            self.how_long(),
            self.why()
        )
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (volumes, pods) = (some_of(&self.volumes, 4), counted(self.pods, "Pod"));
        write!(f, "{}: {volumes}, in {pods}", self.workload)
    }
}
