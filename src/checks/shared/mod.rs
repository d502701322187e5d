//! What more than one check does.

pub mod attempt;
pub mod drainer;
pub mod explain;
mod policy_facts;
pub mod reads;
