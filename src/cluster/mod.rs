//! Everything that touches a cluster. It knows nothing of findings.

mod body;
mod fleet;
pub mod kubeconfig;
mod ledger;
mod request;
mod server;
pub mod transport;

pub use self::{
    fleet::{Fleet, Greeting},
    request::Query,
    server::{Admitted, Server},
};
