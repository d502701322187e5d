//! What Kubernetes objects, requests and answers are, and Kubernetes' own rules for them. No I/O.
//!
//! The objects are all named from here. A module is public where its functions read by its name.

mod admission;
mod answer;
pub mod arguments;
mod attributes;
mod budget;
mod certificate;
mod conditions;
pub mod container;
mod distribution;
mod image;
mod known;
mod matching;
mod object;
mod objects;
mod outlook;
mod part;
mod pod_spec;
mod quantity;
mod request;
mod restored;
pub mod scheduling;
mod script;
pub mod selector;
pub mod serial;
pub mod span;
mod start_up;
mod uses;
pub mod version;
mod workload;

pub use self::{
    admission::{
        Backends, Binding, FailurePolicy, ParamKind, ParamRef, Phase, Policy, ServiceName,
        Validation, Webhook, WebhookConfiguration,
    },
    answer::{Answer, Fact, Failure, Refusal},
    attributes::Attributes,
    budget::{Budget, Budgets, Hold},
    certificate::{Certificate, NOTICE},
    conditions::{MatchConditions, Reach},
    distribution::Distribution,
    image::Image,
    known::Known,
    matching::{NAME_LABEL, Namespaces, Scope},
    object::Object,
    objects::{
        CONTROL_PLANE_LABEL, Conditions, ETCD_LABEL, HOST_LABEL, Labels, Meta, Node, OS_LABEL,
        Owner, Partial, Placement, Pod, age, items, names_of, namespaces_of,
    },
    outlook::Outlook,
    part::Part,
    pod_spec::{HostPort, PodSpec, SCORED, grace_period},
    quantity::Amounts,
    request::{Target, User, Verb, Write},
    restored::{Aspect, NodePatches, Restored},
    workload::Workload,
};

pub const SYSTEM: &str = "kube-system";
