//! What a check can say: findings, their codes, and the waivers that cover them.

mod check;
mod code;
mod finding;
mod outcome;
mod rollout;
pub(crate) mod waiver;

pub use self::{check::Check, code::Code};
pub(crate) use self::{
    check::Origin,
    code::Harm,
    finding::{Finding, Identity, Severity, merge},
    outcome::{Outcome, Status},
    rollout::Rollout,
    waiver::{Waived, Waiver},
};
