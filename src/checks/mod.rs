//! The table of checks. Each has a folder: its `mod.rs` reads and sends, and the files beside it
//! are pure rules.

mod addons;
mod config;
mod drain;
mod hazards;
mod health;
mod host;
mod kubeadm;
mod plans;
mod probes;
mod rollout;
mod upgraded;
mod versions;
mod writes;

use futures_util::future::LocalBoxFuture;

use crate::{
    cluster::ServerStatus,
    findings::{Check, Finding, Origin, Outcome},
    knowledge::{Context, Local, Stored},
    model::Distribution::{K3s, Rke2},
    settings::Settings,
};

/// What a check needs, and its function, which is given no more than that.
#[derive(Clone, Copy)]
pub enum Needs {
    /// Only this host's files. Unless another check needs one, no kubeconfig is loaded.
    Host(for<'a> fn(Local<'a>) -> LocalBoxFuture<'a, Outcome>),
    StoredObjects(for<'a> fn(Stored<'a>) -> LocalBoxFuture<'a, Outcome>),
    DryRuns(for<'a> fn(Context<'a>) -> LocalBoxFuture<'a, Outcome>),
}

#[derive(Clone, Copy)]
pub struct Row {
    pub name: Origin,
    pub needs: Needs,
}

impl Row {
    pub fn needs_a_server(&self) -> bool {
        !matches!(self.needs, Needs::Host(_))
    }

    /// None if it needs a server, and there is none to ask.
    pub async fn run(self, local: Local<'_>, context: Option<Context<'_>>) -> Option<Outcome> {
        let (settings, upgrade) = (local.settings, local.upgrade);
        if let Origin::Check(check @ (Check::Kubeadm | Check::Writes)) = self.name
            && !settings.names(check)
            && let other @ (K3s | Rke2) =
                upgrade.with_kubelets(context?.snapshot).await.distribution
        {
            let reason = format!("this is {other}, which kubeadm does not upgrade");
            return Some(Outcome::skipped(reason));
        }
        let running = match self.needs {
            Needs::Host(run) => run(local),
            Needs::StoredObjects(run) => run(Stored {
                settings,
                upgrade,
                snapshot: context?.snapshot,
            }),
            Needs::DryRuns(run) => run(context?),
        };
        Some(running.await)
    }

    /// Whether it waits for the servers' versions to change, so that each round must ask anew.
    pub fn watches_versions(&self) -> bool {
        self.name == Check::Upgraded
    }

    /// What it has to say of the servers themselves, whether they are up or not.
    pub fn of_servers(&self, statuses: &[ServerStatus]) -> Option<Finding> {
        kubeadm::version_skew(statuses).filter(|_| self.name == Check::Kubeadm)
    }
}

macro_rules! needs {
    ($needs:ident, $run:path) => {
        Needs::$needs(|given| Box::pin($run(given)))
    };
}

/// Only a node's files tell its patches from edits by hand. The role hands on what `host` found on
/// each node, and a run that has `host` too reads this one's.
async fn config_beside_files(stored: Stored<'_>) -> Outcome {
    let (settings, upgrade) = (stored.settings, stored.upgrade);
    let mut patches = settings.node_patches.clone();
    if settings.checks.contains(&Check::Host) {
        patches.extend(host::patches(settings, upgrade));
    }
    config::run(stored, patches).await
}

fn row(check: Check) -> Row {
    let needs = match check {
        Check::Kubeadm => needs!(DryRuns, kubeadm::run),
        Check::Writes => needs!(DryRuns, writes::run),
        Check::Hazards => needs!(StoredObjects, hazards::run),
        Check::Drain => needs!(DryRuns, drain::run),
        Check::Plans => needs!(DryRuns, plans::run),
        Check::Versions => needs!(StoredObjects, versions::run),
        Check::Config => needs!(StoredObjects, config_beside_files),
        Check::Host => needs!(Host, host::run),
        Check::Health => needs!(StoredObjects, health::run),
        Check::Rollout => needs!(DryRuns, rollout::run),
        Check::Upgraded => needs!(StoredObjects, upgraded::run),
        Check::Addons => needs!(StoredObjects, addons::run),
    };
    Row {
        name: Origin::Check(check),
        needs,
    }
}

const PROBES: Row = Row {
    name: Origin::Probes,
    needs: needs!(DryRuns, probes::run),
};

pub fn chosen(settings: &Settings) -> Vec<Row> {
    let probes = (!settings.probes.is_empty()).then_some(PROBES);
    let checks = settings.checks.iter().copied().map(row);
    checks.chain(probes).collect()
}

/// What one check's outcome means for the others'. A drain is judged as things are now, and only
/// the rollout knows what comes before it. A Plan's drain is no part of that rollout,
/// and where Plans do the upgrade, that rollout will not take place.
pub fn reconcile(outcomes: Vec<(Row, &mut Outcome)>) {
    let rollouts = outcomes.iter().flat_map(|(_, it)| &it.rollout);
    let budgets = rollouts.flat_map(|it| it.relieved.clone()).collect();
    let mut costs = outcomes.iter().flat_map(|(_, it)| &it.cost);
    let is_by_plans = costs.any(|it| it.is_the_upgrade);
    for (row, outcome) in outcomes {
        outcome.cost.retain(|it| it.plan.is_some() || !is_by_plans);
        if row.name != Check::Plans {
            outcome.relieve(&budgets);
        }
    }
}
