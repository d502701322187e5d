//! The table of checks. Each has a folder: its `mod.rs` reads and sends, and the files beside it
//! are pure rules.

mod config;
mod context;
mod drain;
mod hazards;
mod health;
mod host;
pub mod kubeadm;
pub mod nodes;
mod plans;
mod probes;
mod rollout;
mod target;
mod upgraded;
mod versions;
mod writes;

use futures_util::future::LocalBoxFuture;

pub use self::context::{Context, Stored};
use crate::{
    findings::{Check, Origin, Outcome},
    settings::Settings,
};

/// What a check needs, and its function, which is given no more than that.
#[derive(Clone, Copy)]
pub enum Needs {
    /// Only this host's files. Unless another check needs one, no kubeconfig is loaded.
    Host(for<'a> fn(&'a Settings) -> LocalBoxFuture<'a, Outcome>),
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
}

macro_rules! needs {
    ($needs:ident, $run:path) => {
        Needs::$needs(|given| Box::pin($run(given)))
    };
}

fn row(check: Check) -> Row {
    let needs = match check {
        Check::Kubeadm => needs!(DryRuns, kubeadm::run),
        Check::Writes => needs!(DryRuns, writes::run),
        Check::Hazards => needs!(StoredObjects, hazards::run),
        Check::Drain => needs!(DryRuns, drain::run),
        Check::Plans => needs!(DryRuns, plans::run),
        Check::Versions => needs!(StoredObjects, versions::run),
        Check::Config => needs!(StoredObjects, config::run),
        Check::Host => needs!(Host, host::run),
        Check::Health => needs!(StoredObjects, health::run),
        Check::Rollout => needs!(DryRuns, rollout::run),
        Check::Upgraded => needs!(StoredObjects, upgraded::run),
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
