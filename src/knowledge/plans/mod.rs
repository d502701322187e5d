//! The Plans of system-upgrade-controller, and what its controller does with them.

pub mod controller;
pub mod deployments;
#[cfg(test)]
pub mod fixtures;
pub mod plan;
pub mod prepare;
mod refusal;
pub mod release;
pub mod rules;
pub mod stalls;
pub mod taints;
#[cfg(test)]
mod tests;
mod turn;
pub mod validation;
mod work;

use std::rc::Rc;

use self::plan::Plan;
pub use self::{
    turn::{Step, Turn},
    work::Work,
};
use crate::{
    cluster::{Query, Snapshot},
    model::{Fact, Target},
};

/// Absent where the controller is not installed.
pub async fn all(snapshot: &Snapshot<'_>, query: &Query) -> Fact<Rc<Vec<Plan>>> {
    let plans = Target::new("upgrade.cattle.io/v1", "plans");
    snapshot.list_if_served(&plans, query).await
}
