//! The product, run as users run it, against real API servers. Needs `make tools` once.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod support;
mod wire;

mod cli;
mod conditions;
mod config;
mod deadline;
mod drain;
mod drain_differential;
mod drain_operators;
mod drain_safety;
mod economy;
mod faults;
mod footprint;
mod hazards;
mod health;
mod host;
mod kubeadm;
mod kubeconfig;
mod plan_mistakes;
mod plans;
mod probes;
mod recorded;
mod reports;
mod resends;
mod rollout;
mod secrets;
mod sweep;
mod testbed;
mod unjudged;
mod upgraded;
mod verdict;
mod versions;
mod writes;
mod writes_differential;
