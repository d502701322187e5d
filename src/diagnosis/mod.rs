//! From an answer to its cause, and from a cause and facts to a finding and its remedy. No I/O.

pub mod cause;
pub mod control_plane;
pub mod drain;
pub mod hazards;
pub mod job;
pub mod plans;
pub mod refusal;
#[cfg(test)]
mod tests;
