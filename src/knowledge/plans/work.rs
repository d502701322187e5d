//! A Plan that has nodes left to upgrade: where it stands, and what holds it up.

use std::{rc::Rc, time::Duration};

use jiff::Timestamp;

use super::{
    Step, Turn,
    controller::Controller,
    deployments::{self, Deployment},
    plan::Plan,
    prepare, refusal, release, rules, stalls, taints,
    validation::go_duration,
};
use crate::{
    cluster::Snapshot,
    findings::{Check, Finding, Origin, Outcome},
    knowledge::drain::{Flags, under_way},
    model::{
        Node,
        Outlook::{Permanent, Transient, Unknown},
        Pod,
    },
    text::{counted, span},
};

#[derive(Default)]
pub struct Work {
    pub plan: Plan,
    pub turns: Vec<Turn>,
    pub controller: Controller,
    pub deployments: Vec<Deployment>,
}

impl Work {
    /// Of the Plans that install a release which `is_wanted`, or one that is not known yet.
    pub async fn all(
        snapshot: &Snapshot<'_>,
        plans: &[Plan],
        nodes: &[Rc<Node>],
        is_wanted: impl Fn(&str) -> bool,
        outcome: &mut Outcome,
    ) -> Vec<Self> {
        let mut all = vec![];
        for plan in plans.iter().filter(|it| it.has_work(nodes)) {
            let aim = release::aimed_at(plan);
            if aim.map_or(release::upgrades_kubernetes(plan), |it| is_wanted(&it)) {
                let (deployments, _) = deployments::candidates(plan, snapshot, outcome).await;
                all.push(Self {
                    plan: plan.clone(),
                    turns: Turn::all(snapshot, plan, nodes, outcome).await,
                    controller: Controller::of(plan, &deployments, snapshot, outcome).await,
                    deployments,
                });
            }
        }
        all
    }

    /// None if it does not drain.
    pub fn flags(&self) -> Option<Flags> {
        let drain = self.plan.spec.drain.as_ref()?;
        Some(rules::drain_flags(&self.plan, drain, &self.controller))
    }

    /// It is by the controller's own word, which counts only while that runs. A window holds back
    /// only the start: a Plan that is under way goes on after it has shut.
    pub fn waits_for_its_window(&self, now: Timestamp) -> bool {
        let complete = self.plan.status.conditions.get("Complete");
        self.plan.spec.window.is_some()
            && self.turns.is_empty()
            && complete.is_some_and(|it| it.reason == "Waiting")
            && (self.deployments.is_empty() || self.unattended(now).is_none())
    }

    /// When the controller last wrote its progress, if it is applied to no node.
    pub fn idle_since(&self) -> Option<Timestamp> {
        let complete = self.plan.status.conditions.get("Complete");
        complete
            .filter(|_| self.turns.is_empty())?
            .last_update_time
            .as_ref()?
            .parse()
            .ok()
    }

    /// When the `postCompleteDelay` after its latest Job ends.
    pub fn rests_until(&self) -> Option<Timestamp> {
        let delay = go_duration(self.plan.spec.post_complete_delay.as_ref()?)?;
        let completed = self.turns.iter().filter_map(Turn::completed_at).max()?;
        completed.checked_add(Duration::from(delay)).ok()
    }

    /// A drain moves the controller too, so this explains only a Plan that is known to stand still.
    pub fn unattended(&self, now: Timestamp) -> Option<Finding> {
        deployments::down(&self.plan, &self.deployments, now).map(of_plans)
    }

    /// `plans` and `nodes` are all of the cluster's.
    pub async fn holds(
        &self,
        snapshot: &Snapshot<'_>,
        plans: &[Plan],
        nodes: &[Rc<Node>],
    ) -> Outcome {
        let plan = &self.plan;
        let mut outcome = Outcome::from_iter(stalls::rejected(plan));
        if self.turns.is_empty() {
            outcome.extend(stalls::selects_none_at_a_time(plan));
        }
        if self.turns.iter().any(|it| it.is_running("prepare")) {
            outcome.extend(prepare::waits_in_vain(plan, plans, nodes));
        }
        for turn in &self.turns {
            let mut left = vec![];
            let mut of_drain = Outcome::default();
            if let Some(flags) = self.flags().filter(|_| turn.step(plan) == Step::Draining) {
                let pods = snapshot.pods_on_node(turn.node.name()).await;
                let pods = outcome
                    .require(snapshot, "the Pods", pods)
                    .unwrap_or_default();
                left = under_way::left(&turn.node, &pods, &flags);
                of_drain = under_way::holds(snapshot, &left, &flags).await;
                // kubectl looks for such Pods only as it starts.
                if turn.job.as_ref().is_some_and(|it| it.status.failed > 0) {
                    of_drain.extend(under_way::refusals(&pods, &flags));
                }
            }
            match refusal::of_its_pod(snapshot, plan, turn).await {
                Some(refused) => outcome.absorb(refused),
                None => outcome.extend(self.of_turn(turn, &left, &of_drain, snapshot.now())),
            }
            outcome.absorb(of_drain);
        }
        outcome.map(of_plans)
    }

    /// `left` are the Pods that its drain waits for, and `of_drain` says why.
    fn of_turn(
        &self,
        turn: &Turn,
        left: &[Rc<Pod>],
        of_drain: &Outcome,
        now: Timestamp,
    ) -> Vec<Finding> {
        let (plan, node, job) = (&self.plan, &*turn.node, turn.job.as_ref());
        if turn.has("Complete") {
            return vec![];
        }
        let tolerations = plan.tolerations();
        let has_started = turn.pods.iter().any(|it| it.status.is_scheduled());
        let is_kept_off = !has_started && !taints::in_the_way(node, &tolerations).is_empty();
        let taint = taints::not_tolerated(plan, &tolerations, &[node], now).filter(|_| is_kept_off);
        let pods = Vec::from_iter(&turn.pods);
        let stalled = || stalls::stalled(plan, &self.controller, node, job, &pods, now);
        let of_pod = || {
            let latest = turn.pods.first().filter(|it| !stalls::is_at_work(it))?;
            Some(stalls::on_node(
                plan,
                node,
                job,
                Unknown,
                &stalls::stuck_at(latest)?,
            ))
        };
        let of_job = match taint {
            _ if turn.has("Failed") => stalled(),
            Some(_) => None,
            None => (self.timed_out(turn, left, of_drain, now).or_else(stalled)).or_else(of_pod),
        };
        taint.into_iter().chain(of_job).collect()
    }

    /// The Job tries again. After two failures that is in vain, unless what the drain waits for is on
    /// its way.
    fn timed_out(
        &self,
        turn: &Turn,
        left: &[Rc<Pod>],
        of_drain: &Outcome,
        now: Timestamp,
    ) -> Option<Finding> {
        let timeout = rules::timeout(self.plan.spec.drain.as_ref()?)?;
        if left.is_empty() || !turn.has_timed_out(timeout) {
            return None;
        }
        let is_leaving = |pod: &Rc<Pod>| pod.metadata.deletion_timestamp > Some(now);
        let may_pass = |it: &Finding| !it.blocks() || it.outlook == Transient;
        let has_hope = turn.job.as_ref().is_none_or(|it| it.status.failed < 2)
            || left.iter().any(is_leaving)
            || of_drain.findings.is_empty()
            || of_drain.findings.iter().any(may_pass);
        let cause = format!(
            "its drain has timed out after {}, with {} left",
            span(timeout),
            counted(left.len(), "Pod")
        );
        let outlook = if has_hope { Unknown } else { Permanent };
        let finding = stalls::on_node(&self.plan, &turn.node, turn.job.as_ref(), outlook, &cause);
        Some(finding.affecting(left.iter().map(|pod| pod.object().to_string())))
    }
}

fn of_plans(finding: Finding) -> Finding {
    Finding {
        check: Origin::Check(Check::Plans),
        ..finding
    }
}
