//! Whether an evicted Pod's replacement is admitted, and what it then asks of the scheduler: one
//! dry run for each controller.

use std::{cell::Cell, collections::BTreeMap, rc::Rc, time::Duration};

use serde::Deserialize;
use tokio::time::Instant;

use super::{
    findings::or_else,
    templates::{self, Controller, IDENTITY, REVISION, Sequence},
};
use crate::{
    cluster::each,
    findings::{Code, Finding, Outcome},
    knowledge::admission::{Attempt, BuiltInFault, Cause, PolicyFault, Refused, Sender},
    model::{Object, Owner, Pod, PodSpec},
};

/// After a refusal that took this long, the other controllers' would use up the time.
const TOO_SLOW: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Replacement {
    /// None where the evicted Pod's own spec must do.
    pub admitted: Option<PodSpec>,
    pub refusal: Option<Finding>,
    /// Why that refusal may not be the real one's, as a clause.
    pub doubt: Option<String>,
    /// If a quota refuses it: so many more Pods like it must go before one is admitted.
    pub overdraft: usize,
    pub meets_a_full_quota: bool,
    pub sequence: Option<Sequence>,
    /// A StatefulSet's, which under `OnDelete` its Pods need not have.
    pub revision: Option<String>,
}

impl Replacement {
    /// As a clause.
    pub fn doubt_about(&self, old: &Pod) -> Option<String> {
        let is_unseen = self.admitted.is_none() && self.refusal.is_none();
        let revisions = self
            .revision
            .as_ref()
            .zip(old.metadata.labels.get(REVISION));
        match is_unseen && revisions.is_some_and(|(new, old)| new != old) {
            true => {
                Some("its Pods' template has changed, and the new one could not be tried".into())
            }
            false => self.doubt.clone(),
        }
    }
}

#[derive(Default)]
pub struct Replacements(pub BTreeMap<Object, Rc<Replacement>>);

impl Replacements {
    pub fn of(&self, pod: &Pod) -> Option<&Replacement> {
        self.0.get(&controller(pod)?).map(Rc::as_ref)
    }
}

pub fn controller(pod: &Pod) -> Option<Object> {
    let owner = pod.controller()?;
    Some(Object::within(
        &owner.kind,
        &pod.metadata.namespace,
        &owner.name,
    ))
}

pub fn is_built_in(owner: &Owner) -> bool {
    templates::Kind::of(owner).is_some()
}

pub async fn try_all<'a>(
    sender: Sender<'_>,
    pods: impl Iterator<Item = &'a Pod>,
    outcome: &mut Outcome,
) -> Replacements {
    let samples: BTreeMap<_, _> = pods
        .filter_map(|pod| Some((controller(pod)?, pod)))
        .collect();
    let is_given_up = Cell::new(false);
    let tried = each(samples.into_iter().map(async |(object, pod)| {
        if is_given_up.get() {
            let what = "the remaining replacements were not tried";
            let gap = Outcome::unjudged(what, "admission is too slow to refuse each");
            return ((object, Rc::default()), gap);
        }
        let started = Instant::now();
        // Plans ask the same.
        let (replacement, outcome) = sender
            .snapshot
            .once(object.to_string(), try_one(sender, pod, &object))
            .await;
        if replacement.refusal.is_some() && started.elapsed() > TOO_SLOW {
            is_given_up.set(true);
        }
        ((object, replacement), outcome)
    }));
    let (all, said): (_, Outcome) = tried.await.into_iter().unzip();
    outcome.absorb(said);
    Replacements(all)
}

async fn try_one(sender: Sender<'_>, pod: &Pod, object: &Object) -> (Rc<Replacement>, Outcome) {
    let (snapshot, mut outcome, mut replacement) =
        (sender.snapshot, Outcome::default(), Replacement::default());
    let Some(kind) = pod.controller().and_then(templates::Kind::of) else {
        return (replacement.into(), outcome);
    };
    if sender.server.is_read_only {
        outcome = Outcome::untried("the evicted Pods' replacements were");
        if object.kind != "StatefulSet" {
            return (replacement.into(), outcome);
        }
    }
    let target = kind.target(object);
    let stored = snapshot.get::<Rc<Controller>>(&target).await;
    let stored = outcome.require(snapshot, &format!("the {}", target.resource), stored);
    replacement.sequence = stored.as_ref().and_then(|it| it.sequence());
    replacement.revision = stored.as_ref().and_then(|it| it.revision());
    let stored = stored.filter(|_| !sender.server.is_read_only);
    if let Some(stored) = stored
        && let Some(write) = stored.next_pod(kind, object, pod)
    {
        let (attempt, of_attempt) = sender.impersonating(&write).await;
        outcome.absorb(judge(&attempt, of_attempt, pod, &mut replacement));
        if let Some((refusal, refused)) = replacement.refusal.as_mut().zip(attempt.err()) {
            offer_to_mend(refusal, &refused, &stored.source(object));
        }
    }
    (replacement.into(), outcome)
}

/// A rule that works as meant is better met than weakened, so the workload comes first.
fn offer_to_mend(refusal: &mut Finding, refused: &Refused, workload: &Object) {
    let is_for_its_template = match &refused.cause {
        Cause::WebhookDenied { .. } => {
            // A policy engine restores its webhook configuration.
            refusal.remedy =
                String::from("Exempt it in the policy that the webhook enforces.").into();
            true
        }
        Cause::Policy(it) => it.fault == PolicyFault::Denied,
        Cause::BuiltIn(fault) => !matches!(
            fault,
            BuiltInFault::QuotaExceeded { .. } | BuiltInFault::QuotaUncounted { .. }
        ),
        Cause::Invalid { .. } => true,
        _ => refused.is_by_unknown_plugin(),
    };
    if is_for_its_template {
        let remedy = &mut refusal.remedy;
        let mend = format!("Change {workload} so that its Pods are admitted");
        remedy.advice = or_else(&mend, &remedy.advice);
        remedy.commands.insert(0, workload.kubectl("edit"));
    }
}

/// Takes a refusal out of what was said of the attempt, and gives back what leaves it unjudged.
fn judge(
    attempt: &Attempt,
    mut said: Outcome,
    old: &Pod,
    replacement: &mut Replacement,
) -> Outcome {
    // One line for each controller would drown the report.
    let sent_as_caller = !std::mem::take(&mut said.notes).is_empty();
    said.notes.extend(sent_as_caller.then(|| {
        "replacements were sent as the caller: impersonating their controllers is forbidden".into()
    }));
    let refused = match attempt {
        Ok(admitted) => {
            // With `matchLabelKeys`, the server has put the made-up ordinal into its selectors.
            let is_of_all = |spec: &PodSpec| !IDENTITY.iter().any(|it| spec.rules.contains(it));
            replacement.admitted = PodSpec::deserialize(&admitted.object["spec"])
                .ok()
                .filter(is_of_all);
            said.findings.clear();
            return said;
        }
        Err(refused) => refused,
    };
    let Some(finding) = said.findings.pop() else {
        return said;
    };
    match &refused.cause {
        Cause::NamespaceUnavailable { .. } => {}
        Cause::BuiltIn(BuiltInFault::QuotaExceeded {
            allows_none: false, ..
        }) => {
            replacement.meets_a_full_quota = true;
            replacement.overdraft = templates::overdraft(&refused.failure.to_string(), &old.spec);
            replacement.refusal = (replacement.overdraft > 0).then_some(finding);
        }
        _ if finding.code == Code::RbacDenied => said.gaps.extend(finding.gap.map(|it| *it)),
        _ if finding.is_unanswered() && !refused.is_by_unknown_plugin() => said.absorb(finding),
        _ => {
            replacement.doubt = (!finding.blocks()).then(|| {
                "its replacement was refused to the caller, and may not be to its controller".into()
            });
            replacement.refusal = Some(finding);
        }
    }
    said
}
