//! What a check can say: findings, their codes, and the waivers that cover them.

mod check;
mod code;
mod finding;
mod gap;
mod outcome;
mod rollout;
pub(crate) mod waiver;

pub use self::{check::Check, code::Code};
pub(crate) use self::{
    check::Origin,
    code::Harm,
    finding::{Finding, Grounds, Identity, Severity, merge},
    gap::Gap,
    outcome::{Outcome, Status},
    rollout::Rollout,
    waiver::{Waived, Waiver},
};
