//! What Kubernetes objects, requests and answers are, and Kubernetes' own rules for them. No I/O.

pub mod admission;
pub mod answer;
pub mod arguments;
pub mod budget;
pub mod certificate;
pub mod container;
mod distribution;
mod image;
pub mod matching;
mod object;
pub mod objects;
mod outlook;
pub mod part;
pub mod pod_spec;
pub mod quantity;
pub mod request;
pub mod scheduling;
pub mod selector;
pub mod serial;
pub mod version;
pub mod workload;

pub use self::{distribution::Distribution, image::Image, object::Object, outlook::Outlook};

pub const SYSTEM: &str = "kube-system";
