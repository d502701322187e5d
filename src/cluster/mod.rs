//! Everything that touches a cluster. It knows nothing of findings.

mod fleet;
pub mod kubeconfig;
mod request;
mod server;
pub mod transport;

pub use self::{
    fleet::{Fleet, Greeting},
    request::Query,
    server::{Admitted, Server},
};
