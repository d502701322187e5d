//! All that touches the node's files.

pub mod pki;
mod root;
pub mod service;
pub mod units;

pub use self::root::Root;
