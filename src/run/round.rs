//! One round: see which servers are up, run the checks over one snapshot, and gather what they saw.

use std::{collections::BTreeSet, rc::Rc};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{misplaced, recheck, route, route::Route, servers, severity, wait::Round};
use crate::{
    checks,
    checks::Row,
    cluster::{ServerPool, Snapshot, transport::ServerUrl},
    findings,
    findings::{Code, Finding, Gap, Origin, Outcome},
    knowledge::{Context, Local, Upgrade},
    model::{Fact, Outlook, Part},
    report::{CheckState, Observation, Skipped, versions_of},
    settings::Settings,
};

pub struct Rounds<'a> {
    settings: &'a Settings,
    /// None if no check needs a server.
    pool: Option<ServerPool>,
    checks: Vec<Latest>,
    /// The servers that were up at the start of the last round, and of any.
    last_up: BTreeSet<ServerUrl>,
    ever_up: BTreeSet<ServerUrl>,
}

/// A check, and what it last found.
struct Latest {
    row: Row,
    outcome: Option<Outcome>,
    /// False while it has to be run in full, whatever else blocks: it has not run, or has missed
    /// some of a server's answers.
    is_whole: bool,
    /// What it found for each step of the route, if there is one.
    steps: Vec<Outcome>,
}

impl Latest {
    /// None if it could not be run.
    fn replace(&mut self, whole: Option<Outcome>) {
        self.is_whole = whole.as_ref().is_some_and(|it| !recheck::was_cut_short(it));
        self.outcome = whole.or(self.outcome.take());
        self.steps.clear();
    }
}

/// The cluster as a round finds it, or why it cannot be asked.
type Reach<'a> = Result<Context<'a>, &'static str>;

impl<'a> Rounds<'a> {
    pub fn new(settings: &'a Settings, rows: &[Row], pool: Option<ServerPool>) -> Self {
        let not_run = |row: &Row| Latest {
            row: *row,
            outcome: None,
            is_whole: false,
            steps: vec![],
        };
        Self {
            settings,
            pool,
            checks: rows.iter().map(not_run).collect(),
            last_up: BTreeSet::new(),
            ever_up: BTreeSet::new(),
        }
    }

    /// `start` is that of the run.
    pub async fn next(&mut self, start: Instant) -> (Observation, Round) {
        let (settings, started) = (self.settings, start.elapsed());
        if let Some(pool) = &mut self.pool
            && self.checks.iter().any(|it| it.row.watches_versions())
        {
            pool.forget_versions();
        }
        let (statuses, discovery) = match &mut self.pool {
            Some(pool) => pool.poll().await,
            None => (vec![], Fact::Absent),
        };
        let up: Vec<_> = statuses
            .iter()
            .filter(|status| status.can_be_asked())
            .collect();
        let snapshot = Snapshot::of(&up);
        let mut of_servers = servers::down(&statuses).await;
        if let Some(snapshot) = &snapshot {
            of_servers.require(snapshot, "the list of API servers", discovery);
        }
        let rows = self.checks.iter().map(|it| it.row);
        of_servers.extend(rows.filter_map(|row| row.of_servers(&statuses)));
        let a_server_blocks =
            severity::apply(settings, Origin::Server, of_servers.clone(), true).blocks();
        // When a silent server has used up the time, the others must not be blamed for having none.
        let too_late =
            a_server_blocks && self.pool.as_ref().is_some_and(ServerPool::is_out_of_time);
        let servers: Vec<_> = up.iter().map(|status| &status.server).collect();
        let upgrade = &Upgrade::new(settings, snapshot.as_ref());
        let reach = match &snapshot {
            None => Err("no API server was ready to be asked"),
            Some(_) if too_late => Err("the time was up"),
            Some(snapshot) => Ok(Context {
                settings,
                upgrade,
                snapshot,
                servers: &servers,
                parts: None,
            }),
        };
        let now_up: BTreeSet<_> = servers.iter().map(|it| it.url.clone()).collect();
        if !now_up.is_subset(&self.last_up) {
            self.ask_all_again();
        }
        self.ever_up.extend(now_up.clone());
        self.last_up = now_up;
        let local = Local {
            settings,
            upgrade,
            reads: &Rc::default(),
        };
        self.check(local, reach, a_server_blocks).await;
        let mut route = match too_late {
            true => Route::new(&[], false),
            false => self.route(local, reach).await,
        };
        let dropped_out = servers.iter().any(|it| it.traffic().dropped_out);
        if dropped_out {
            self.ask_all_again();
        }

        let mut seen = Observation {
            is_strict: settings.strict,
            ..Observation::default()
        };
        for Latest {
            row,
            outcome,
            steps,
            ..
        } in &self.checks
        {
            let unasked = reach
                .err()
                .filter(|_| row.needs_a_server())
                .map(Outcome::incomplete);
            let outcome = unasked.or(outcome.clone()).unwrap_or_default();
            let outcome = route.absorb(row.name, outcome, steps);
            seen.checks.push(CheckState {
                name: row.name,
                status: outcome.status(),
            });
            gather(&mut seen, row.name, outcome);
        }
        seen.route = route.into_steps();
        for status in up
            .iter()
            .filter(|status| status.readiness.is_err() && reach.is_ok())
        {
            of_servers.absorb(servers::second_look(status, seen.passed()).await);
        }
        let weighed = |it| severity::apply(settings, Origin::Server, it, was_served(reach));
        if seen.passed() && !weighed(of_servers.clone()).blocks() {
            let outcomes = self.checks.iter().flat_map(|it| &it.outcome);
            let told = Vec::from_iter(outcomes.chain([&of_servers]).flat_map(|it| &it.gaps));
            let unread = Vec::from_iter(up.iter().map(|it| servers::unread(it, &told)));
            of_servers.extend(unread);
        }
        gather(&mut seen, Origin::Server, weighed(of_servers));
        seen.findings
            .extend(severity::idle_waivers(settings, &seen));
        seen.findings = findings::merge(seen.findings);
        misplaced::hide(settings, snapshot.as_ref(), &mut seen.findings).await;
        if let Some(snapshot) = &snapshot {
            seen.confirmed = misplaced::confirmed(settings, snapshot).await;
            seen.node_versions = versions_of(&snapshot.nodes_if_listed().await.found_or_default());
        }
        let traffic = || statuses.iter().map(|it| it.server.traffic());
        let state = |status| servers::state(status, &seen, reach.is_ok());
        seen.servers = statuses.iter().map(state).collect();
        seen.server_warnings = traffic().flat_map(|it| it.warnings.clone()).collect();
        let is_outage = |it: &Finding| {
            it.check != Origin::Server
                && matches!(it.code, Code::ApiUnreachable | Code::ApiNotReady)
        };
        let is_permanent = |it: &&Finding| it.outlook == Outlook::Permanent;
        let throttled = seen.met(Code::ApiThrottled);
        let retry_after = traffic().filter_map(|it| it.retry_after).max();
        let round = Round {
            started,
            ended: start.elapsed(),
            passed: seen.awaited().next().is_none(),
            permanent: seen
                .blockers()
                .filter(is_permanent)
                .map(Finding::identity)
                .collect(),
            throttled,
            // A webhook or a budget can set that header too, and they do not speak for the server.
            retry_after: retry_after.filter(|_| throttled || seen.met(Code::ApiNotReady)),
            requests: traffic().map(|it| it.requests).max().unwrap_or_default(),
            met_an_outage: dropped_out
                || self.last_up != self.ever_up
                || seen.findings.iter().any(is_outage),
            holds_only_drains: seen
                .awaited()
                .all(|it| matches!(it.check, Origin::Check(it) if it.is_about_drains())),
        };
        (seen, round)
    }

    fn ask_all_again(&mut self) {
        self.checks.iter_mut().for_each(|it| it.is_whole = false);
    }

    /// While what blocked the last round still blocks, the round has failed, and nothing else is
    /// asked but what a server's absence left out. A round that passes has always run everything.
    async fn check(&mut self, local: Local<'_>, reach: Reach<'_>, a_server_blocks: bool) {
        let settings = self.settings;
        let run = async |row: Row, parts: Option<&BTreeSet<Part>>| {
            let context = reach.ok().map(|context| Context { parts, ..context });
            let outcome = row.run(local, context).await?;
            Some(severity::apply(
                settings,
                row.name,
                outcome,
                was_served(reach),
            ))
        };
        let ran_whole = join_all(self.checks.iter_mut().map(async |latest| {
            let Some(earlier) = latest.outcome.as_ref().filter(|it| it.blocks()) else {
                return false;
            };
            if let Some(parts) = recheck::parts(earlier)
                && let Some(updated) = run(latest.row, Some(&parts))
                    .await
                    .and_then(|it| recheck::updated(earlier, it))
            {
                latest.is_whole &= !recheck::was_cut_short(&updated);
                latest.outcome = Some(updated);
                return false;
            }
            latest.replace(run(latest.row, None).await);
            true
        }))
        .await;
        self.reconcile();
        let mut outcomes = self.checks.iter().flat_map(|it| &it.outcome);
        let has_failed = a_server_blocks || outcomes.any(Outcome::blocks);
        // A server that is still failing requests is spared the rest.
        let is_due = |latest: &Latest| {
            let mut blockers = latest.outcome.iter().flat_map(Outcome::blockers);
            !has_failed || (!latest.is_whole && !blockers.any(recheck::is_a_failed_request))
        };
        let checks = self.checks.iter_mut().zip(ran_whole);
        let due = checks.filter(|(latest, ran_whole)| !ran_whole && is_due(latest));
        join_all(due.map(async |(latest, _)| latest.replace(run(latest.row, None).await))).await;
        self.reconcile();
    }

    /// Asks the checks that have just run about each step, if the target takes several.
    async fn route(&mut self, local: Local<'_>, reach: Reach<'_>) -> Route {
        let steps = route::steps(local, self.checks.iter().map(|it| it.row));
        let due = self
            .checks
            .iter_mut()
            .filter(|it| it.steps.len() != steps.len());
        join_all(due.map(async |it| {
            it.steps = route::judge(it.row, &steps, local, reach.ok(), was_served(reach)).await;
        }))
        .await;
        let outcomes = self.checks.iter().flat_map(|it| &it.outcome);
        let is_refused = outcomes
            .flat_map(Outcome::blockers)
            .any(Finding::skips_a_minor);
        let told = self.settings.departure;
        Route::new(&steps, is_refused || told.is_some_and(|it| it.is_binding))
    }

    fn reconcile(&mut self) {
        let all = self.checks.iter_mut();
        checks::reconcile(
            all.filter_map(|it| Some((it.row, it.outcome.as_mut()?)))
                .collect(),
        );
    }
}

fn was_served(reach: Reach<'_>) -> bool {
    reach.is_ok_and(|context| context.servers.iter().any(|server| server.traffic().served))
}

fn gather(seen: &mut Observation, check: Origin, outcome: Outcome) {
    seen.findings.extend(outcome.findings);
    seen.waived.extend(outcome.waived);
    seen.addons.extend(outcome.addons);
    seen.cost.extend(outcome.cost);
    seen.rollout = outcome.rollout.or(seen.rollout.take());
    seen.patches = outcome.patches.or(seen.patches.take());
    let reasons = outcome.gaps.iter().map(Gap::to_string).chain(outcome.notes);
    seen.skipped
        .extend(reasons.map(|reason| Skipped { check, reason }));
}
