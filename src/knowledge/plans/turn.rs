//! A node that a Plan is being applied to, and how far its Job has come.

use std::{rc::Rc, time::Duration};

use futures_util::future::join;
use jiff::Timestamp;
use k8s_openapi::api::{batch::v1 as batch, core::v1 as core};

use super::plan::{Job, JobPod, PLAN_LABEL, Plan};
use crate::{
    cluster::{Query, Snapshot},
    findings::Outcome,
    model::{Node, Target, age},
};

#[derive(Clone)]
pub struct Turn {
    pub node: Rc<Node>,
    pub job: Option<Job>,
    /// The Job's attempts, the latest first.
    pub pods: Vec<JobPod>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// It has not touched the node yet.
    Preparing,
    Draining,
    Upgrading,
    Complete,
}

impl Turn {
    pub async fn all(
        snapshot: &Snapshot<'_>,
        plan: &Plan,
        nodes: &[Rc<Node>],
        outcome: &mut Outcome,
    ) -> Vec<Self> {
        let is_due = |node: &&Rc<Node>| plan.is_applying(node) && plan.has_yet_to_upgrade(node);
        let applying = Vec::from_iter(nodes.iter().filter(is_due));
        if applying.is_empty() {
            return vec![];
        }
        // Those of all Plans, which then share these lists.
        let (namespace, query) = (&plan.metadata.namespace, Query::labelled(PLAN_LABEL));
        let jobs = Target::of::<batch::Job>().within(namespace);
        let pods = Target::of::<core::Pod>().within(namespace);
        let (jobs, pods) = join(
            snapshot.list::<Job>(&jobs, &query),
            snapshot.list::<JobPod>(&pods, &query),
        )
        .await;
        let jobs = outcome.require(snapshot, "the Plans' Jobs", jobs);
        let Some((jobs, pods)) = jobs.zip(outcome.require(snapshot, "the Plans' Pods", pods))
        else {
            return vec![];
        };
        let turn = |node: &Rc<Node>| {
            let is_current = |labels| plan.is_current(labels, node);
            let job = jobs.iter().find(|it| is_current(&it.metadata.labels));
            let own = pods.iter().filter(|it| is_current(&it.metadata.labels));
            let mut pods = Vec::from_iter(own.cloned());
            pods.sort_by_key(|it| std::cmp::Reverse(it.metadata.creation_timestamp));
            Self {
                node: Rc::clone(node),
                job: job.cloned(),
                pods,
            }
        };
        applying.into_iter().map(turn).collect()
    }

    pub fn step(&self, plan: &Plan) -> Step {
        let has_ended = |step, is_wanted: fn(i64) -> bool| {
            let codes = (self.pods.iter())
                .filter_map(|it| it.status.state_of(step)["terminated"]["exitCode"].as_i64());
            codes.into_iter().any(is_wanted)
        };
        let has_begun = self.is_running("upgrade") || has_ended("upgrade", |_| true);
        match self.node.spec.unschedulable && plan.cordons() {
            _ if self.has("Complete") => Step::Complete,
            _ if has_begun || has_ended("drain", |code| code == 0) => Step::Upgrading,
            _ if self.is_running("prepare") => Step::Preparing,
            false => Step::Preparing,
            true if plan.spec.drain.is_some() => Step::Draining,
            true => Step::Upgrading,
        }
    }

    pub fn is_running(&self, step: &str) -> bool {
        let latest = self.pods.first();
        latest.is_some_and(|it| it.status.state_of(step)["running"].is_object())
    }

    /// Whether its Job has this condition.
    pub fn has(&self, condition: &str) -> bool {
        let mut conditions = self.job.iter().map(|it| &it.status.conditions);
        conditions.any(|it| it.when(condition, "True").is_some())
    }

    pub fn completed_at(&self) -> Option<Timestamp> {
        let conditions = &self.job.as_ref()?.status.conditions;
        conditions.when("Complete", "True")?.since()
    }

    /// Whether kubectl has given up a drain after all of `timeout`, and not for an earlier error.
    pub fn has_timed_out(&self, timeout: Duration) -> bool {
        const ROUNDING: Duration = Duration::from_secs(1);
        self.pods.iter().any(|pod| {
            let end = &pod.status.state_of("drain")["terminated"];
            let time = |key: &str| end[key].as_str()?.parse::<Timestamp>().ok();
            let took = time("finishedAt").zip(time("startedAt"));
            end["exitCode"].as_i64().is_some_and(|code| code != 0)
                && took.is_none_or(|(end, start)| age(end, start) + ROUNDING >= timeout)
        })
    }
}
