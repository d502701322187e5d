//! The product, run as users run it, against real API servers. Needs `make tools` once.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod support;

mod cli;
mod drain;
mod drain_operators;
mod hazards;
mod plans;
mod policies;
mod probes;
mod writes;
