//! What a check can say: findings, their codes, and the waivers that cover them.

mod addon;
mod check;
mod code;
pub(crate) mod cost;
mod finding;
mod gap;
mod outcome;
mod rollout;
mod step;
mod suggestion;
pub(crate) mod waiver;

pub(crate) use self::{
    addon::{Addon, Standing},
    check::Origin,
    code::Harm,
    cost::Cost,
    finding::{Finding, Grounds, Identity, Remedy, Severity, merge},
    gap::{Gap, Nature},
    outcome::{Outcome, Status},
    rollout::Rollout,
    step::{Departure, Step},
    suggestion::Suggestion,
    waiver::{Waived, Waiver},
};
pub use self::{check::Check, code::Code};
