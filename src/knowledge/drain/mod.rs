//! What `kubectl drain` would meet. `rehearsal` reads and sends; the other files are pure rules.

mod budgets;
mod classes;
mod flags;
mod gatekeeper;
mod longhorn;
mod moving;
mod operators;
mod pods;
mod rehearsal;
mod safety;
mod standstill;
#[cfg(test)]
mod tests;
pub mod under_way;
mod webhooks;

pub use self::{
    flags::Flags,
    longhorn::is_instance_manager,
    operators::{Postgres, ROOK_OSD, is_rooks, operators_way},
    pods::{is_barely_overdue, refused, stuck_terminating},
    rehearsal::{Drain, explain_loss, explain_stored_hold, lost_webhooks, rehearse, storage},
};
