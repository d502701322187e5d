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
use crate::{report::Outcome, settings::Settings};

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
    pub name: &'static str,
    pub needs: Needs,
}

impl Row {
    pub fn needs_a_server(&self) -> bool {
        !matches!(self.needs, Needs::Host(_))
    }
}

macro_rules! checks {
    ($($(#[$doc:meta])+ $check:ident needs $needs:ident => $run:path,)+) => {
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord,
            strum::EnumMessage, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
            strum::VariantNames,
        )]
        #[strum(serialize_all = "snake_case")]
        pub enum Check {
            $($(#[$doc])+ $check,)+
        }

        impl Check {
            fn row(self) -> Row {
                let needs = match self {
                    $(Self::$check => Needs::$needs(|given| Box::pin($run(given))),)+
                };
                Row { name: self.into(), needs }
            }
        }
    };
}

// `make docs` puts each comment into the manual. New checks go at the end.
checks! {
    /// [kubeadm's preflight](checks.md#kubeadm): its Job and Pod are admitted, and could run.
    Kubeadm needs DryRuns => kubeadm::run,
    /// [The upgrade's other writes](checks.md#writes), such as to Nodes and RBAC, are admitted.
    Writes needs DryRuns => writes::run,
    /// Warns of [policies and webhooks](checks.md#hazards) that will get in the way of a restart.
    Hazards needs StoredObjects => hazards::run,
    /// Each node [can be drained](drains.md).
    Drain needs DryRuns => drain::run,
    /// [The Plans](k3s.md) of system-upgrade-controller, as K3s and RKE2 use it, can finish.
    Plans needs DryRuns => plans::run,
    /// [The path to the target](versions.md) is one that kubeadm, the kubelets and CoreDNS take.
    Versions needs StoredObjects => versions::run,
    /// [The stored configuration](config.md) suits the target, and holds all that runs now.
    Config needs StoredObjects => config::run,
    /// [This node's own files](host.md) suit the target. It needs no API server.
    Host needs Host => host::run,
    /// The control plane, etcd, the add-ons and the nodes [are well](health.md).
    Health needs StoredObjects => health::run,
    /// [The whole rolling drain](rollout.md) finishes: batch by batch, with every replacement.
    Rollout needs DryRuns => rollout::run,
    /// Afterwards: [everything is at the target](upgrade.md#the-hour-after), and every node is Ready.
    Upgraded needs StoredObjects => upgraded::run,
}

impl Check {
    /// The others are for another place, or another time.
    pub(crate) fn is_part_of_all(self) -> bool {
        !matches!(self, Self::Host | Self::Upgraded)
    }
}

const PROBES: Row = Row {
    name: "probes",
    needs: Needs::DryRuns(|context| Box::pin(probes::run(context))),
};

pub fn chosen(settings: &Settings) -> Vec<Row> {
    let probes = (!settings.probes.is_empty()).then_some(PROBES);
    settings
        .checks
        .iter()
        .map(|check| check.row())
        .chain(probes)
        .collect()
}
