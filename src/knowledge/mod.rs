//! What several checks share. It knows no check.

pub mod admission;
mod context;
pub mod control_plane;
pub mod drain;
pub mod faults;
pub mod k3s;
pub mod kubeadm;
pub mod landing;
pub mod nodes;
pub mod plans;
pub mod refusals;
mod require;
pub mod rollout;
pub mod target;
pub mod upgrade;
pub mod writes;

pub use self::{
    context::{Context, Local, Stored},
    upgrade::Upgrade,
};
