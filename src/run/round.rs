//! One round: greet every server, run the checks, and gather what they saw.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::future::join_all;

use crate::{
    checks::{Context, Outcome, Step, explain_read},
    cluster::{Fleet, Greeting},
    diagnosis::{control_plane, refusal::server},
    report::{Finding, Observation, ServerState, Skipped, finding},
    settings::{Check, Settings},
};

/// Stands for a check's name on what is found before any check runs.
const SERVER: &str = "server";

/// What a round asked of the busiest server, and how long any asked us to stay away.
#[derive(Default)]
pub struct Load {
    pub requests: u32,
    pub retry_after: Option<Duration>,
}

pub struct Rounds<'a> {
    settings: &'a Settings,
    fleet: Fleet,
    /// The latest outcome of each step.
    outcomes: BTreeMap<Step, Outcome>,
}

impl<'a> Rounds<'a> {
    pub fn new(settings: &'a Settings, fleet: Fleet) -> Self {
        Self {
            settings,
            fleet,
            outcomes: BTreeMap::new(),
        }
    }

    pub async fn next(&mut self) -> (Observation, Load) {
        let (greetings, discovery) = self.fleet.greet().await;
        let up: Vec<_> = greetings
            .iter()
            .filter(|greeting| greeting.can_be_asked())
            .collect();
        let mut of_servers = self.of_servers(&greetings).await;
        if let Some(guide) = up.first() {
            of_servers
                .need(&guide.server, "the list of API servers", discovery)
                .await;
        }
        let of_servers = finalize(self.settings, SERVER, of_servers);

        let mut seen = Observation::default();
        // When a silent server has used up the time, the others must not be blamed for having none.
        let too_late = blocks(&of_servers) && self.fleet.is_out_of_time();
        if let Some(lead) = up.first().filter(|_| !too_late) {
            let servers: Vec<_> = up.iter().map(|greeting| &greeting.server).collect();
            let version = lead.version.as_ref().and_then(|text| text.parse().ok());
            let context = Context {
                settings: self.settings,
                servers: &servers,
                lead: &lead.server,
                version,
                focus: None,
            };
            self.check(context, blocks(&of_servers)).await;
            for (step, outcome) in &self.outcomes {
                gather(&mut seen, step.name(), outcome);
            }
            for greeting in up.iter().filter(|greeting| greeting.readiness.is_err()) {
                let outcome = finalize(self.settings, SERVER, second_look(greeting).await);
                gather(&mut seen, SERVER, &outcome);
            }
        } else {
            let reason = if up.is_empty() {
                "no API server was ready to be asked"
            } else {
                "the time was up"
            };
            for step in Step::chosen(self.settings) {
                gather(&mut seen, step.name(), &Outcome::skipping(reason.into()));
            }
        }
        gather(&mut seen, SERVER, &of_servers);
        seen.findings = finding::merge(seen.findings);

        let mut load = Load::default();
        for greeting in &greetings {
            seen.servers.push(state(greeting, &seen, too_late));
            let ledger = greeting.server.ledger();
            seen.server_warnings.extend(ledger.warnings.iter().cloned());
            load.requests = load.requests.max(ledger.requests);
            load.retry_after = load.retry_after.max(ledger.retry_after);
        }
        (seen, load)
    }

    /// While what blocked the last round still blocks, the round has failed and nothing else is
    /// asked. A round that passes has always run everything.
    async fn check(&mut self, context: Context<'_>, a_server_blocks: bool) {
        let settings = self.settings;
        let run = async |step: Step, focus: Option<BTreeSet<String>>| {
            let outcome = step
                .run(Context {
                    focus: focus.as_ref(),
                    ..context
                })
                .await;
            (
                step,
                focus.is_some(),
                finalize(settings, step.name(), outcome),
            )
        };
        let blocked = self.outcomes.iter().filter(|(_, outcome)| blocks(outcome));
        let mut remaining = Step::chosen(settings);
        for (step, partial, fresh) in
            join_all(blocked.map(|(step, outcome)| run(*step, blocking_parts(outcome)))).await
        {
            let earlier = self.outcomes.remove(&step).unwrap_or_default();
            self.outcomes.insert(
                step,
                if partial {
                    refreshed(earlier, fresh)
                } else {
                    fresh
                },
            );
            remaining.retain(|other| partial || *other != step);
        }
        if !self.outcomes.is_empty() && (a_server_blocks || self.outcomes.values().any(blocks)) {
            return;
        }
        let fresh = join_all(remaining.into_iter().map(|step| run(step, None))).await;
        self.outcomes
            .extend(fresh.into_iter().map(|(step, _, outcome)| (step, outcome)));
    }

    async fn of_servers(&self, greetings: &[Greeting]) -> Outcome {
        let down = greetings.iter().filter(|greeting| !greeting.can_be_asked());
        let mut findings = join_all(down.filter_map(why_down)).await;
        if self.settings.checks.contains(&Check::Kubeadm) {
            let known = greetings.iter().filter_map(|greeting| {
                Some((
                    greeting.server.url.to_string(),
                    greeting.version.as_deref()?,
                ))
            });
            findings.extend(control_plane::version_skew(&known.collect::<Vec<_>>()));
        }
        findings.into_iter().map(Outcome::from).collect()
    }
}

fn why_down(greeting: &Greeting) -> Option<impl Future<Output = Finding>> {
    let failure = greeting.readiness.clone().err()?;
    Some(async {
        let finding = explain_read(&greeting.server, "GET /readyz", failure).await;
        if greeting.is_out_of_reach() {
            server::out_of_reach(finding)
        } else {
            finding
        }
    })
}

/// A starting server forbids `/readyz` until it has loaded its roles; others forbid it for good.
async fn second_look(greeting: &Greeting) -> Outcome {
    match greeting.server.still_ready().await {
        Ok(()) => Outcome::default(),
        Err(failure) if failure.status() == Some(403) => {
            let url = &greeting.server.url;
            Outcome::skipping(format!("/readyz of {url} may not be read: {failure}"))
        }
        Err(failure) => explain_read(&greeting.server, "GET /readyz", failure)
            .await
            .into(),
    }
}

fn blocks(outcome: &Outcome) -> bool {
    outcome.findings.iter().any(Finding::blocks)
}

/// None where some blocker is the whole check's.
fn blocking_parts(outcome: &Outcome) -> Option<BTreeSet<String>> {
    outcome
        .findings
        .iter()
        .filter(|finding| finding.blocks())
        .map(|finding| finding.part.clone())
        .collect()
}

/// A partial run knows what still blocks; the earlier run knew all that it affects, and the
/// warnings.
fn refreshed(earlier: Outcome, fresh: Outcome) -> Outcome {
    let (blockers, warnings): (Vec<_>, Vec<_>) =
        earlier.findings.into_iter().partition(Finding::blocks);
    let inherit = |finding: Finding| match blockers
        .iter()
        .find(|old| old.identity() == finding.identity())
    {
        Some(old) => finding.affecting(old.affected.clone()),
        None => finding,
    };
    let still_blocking = fresh
        .findings
        .into_iter()
        .filter(Finding::blocks)
        .map(inherit);
    Outcome {
        findings: still_blocking.chain(warnings).collect(),
        skipped: earlier.skipped,
    }
}

/// Names the check on its findings, applies `ignore`, and merges repeats.
fn finalize(settings: &Settings, check: &'static str, mut outcome: Outcome) -> Outcome {
    for finding in &mut outcome.findings {
        finding.check = check;
        if settings.ignore.contains(&finding.code) {
            finding.demote("its code is in ignore");
        }
    }
    Outcome {
        findings: finding::merge(outcome.findings),
        ..outcome
    }
}

fn gather(seen: &mut Observation, check: &'static str, outcome: &Outcome) {
    seen.findings.extend(outcome.findings.iter().cloned());
    seen.skipped
        .extend(outcome.skipped.iter().map(|reason| Skipped {
            check,
            reason: reason.clone(),
        }));
}

fn state(greeting: &Greeting, seen: &Observation, unasked: bool) -> ServerState {
    let url = greeting.server.url.to_string();
    let ready = !unasked
        && greeting.can_be_asked()
        && seen
            .blockers()
            .all(|finding| finding.server.as_ref() != Some(&url));
    ServerState {
        url,
        version: greeting.version.clone(),
        ready,
    }
}
