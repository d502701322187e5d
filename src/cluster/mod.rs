//! Everything that touches a cluster. It knows nothing of findings.

mod body;
pub mod kubeconfig;
mod memo;
mod metrics;
mod mirror;
mod pool;
mod reads;
mod request;
mod server;
mod snapshot;
mod traffic;
pub mod transport;

use futures_util::{StreamExt, stream};

pub use self::{
    memo::Memo,
    metrics::Metrics,
    pool::{ApiServers, ServerPool, ServerStatus},
    reads::Readable,
    request::Query,
    server::{Admitted, Server},
    snapshot::Snapshot,
};

/// The most requests that one piece of work has under way.
pub const AT_ONCE: usize = 16;

/// Runs tasks side by side, a bounded number at a time, and keeps their order.
pub async fn each<T>(tasks: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
    stream::iter(tasks).buffered(AT_ONCE).collect().await
}
