//! Webhooks and policies. The validating and the mutating kinds agree in all that we read.

use std::{fmt, rc::Rc, time::Duration};

use k8s_openapi::{
    ByteString,
    api::{
        core::v1::Service,
        discovery::v1::{Endpoint, EndpointSlice},
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::core::Selector;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Attributes, Fact, Labels, MatchConditions, Meta, Namespaces, Object, Reach, Target,
    matching::Scope,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Phase {
    Mutating,
    #[default]
    Validating,
}

impl Phase {
    pub const BOTH: [Self; 2] = [Self::Mutating, Self::Validating];

    /// `resource` is the plural's end, such as "admissionpolicies".
    pub fn target(self, version: &str, resource: &str) -> Target {
        Target::new(
            &format!("admissionregistration.k8s.io/{version}"),
            &format!("{self}{resource}").to_lowercase(),
        )
    }

    pub fn policy(self, name: &str) -> Object {
        Object::global(&format!("{self}AdmissionPolicy"), name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Deserialize)]
pub struct WebhookConfiguration {
    metadata: Meta,
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

impl WebhookConfiguration {
    pub fn into_webhooks(self, phase: Phase) -> impl Iterator<Item = Webhook> {
        self.webhooks.into_iter().map(move |webhook| Webhook {
            phase,
            configuration: self.metadata.name.clone(),
            ..webhook
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    #[serde(skip)]
    pub phase: Phase,
    #[serde(skip)]
    pub configuration: String,
    pub name: String,
    pub client_config: ClientConfig,
    pub failure_policy: FailurePolicy,
    pub side_effects: String,
    timeout_seconds: Option<u64>,
    pub match_conditions: MatchConditions,
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    pub service: Option<ServiceName>,
    pub ca_bundle: ByteString,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ServiceName {
    pub namespace: String,
    pub name: String,
}

impl ServiceName {
    pub fn object(&self) -> Object {
        Object::within("Service", &self.namespace, &self.name)
    }
}

impl Webhook {
    pub fn object(&self) -> Object {
        Object::global(
            &format!("{}WebhookConfiguration", self.phase),
            &self.configuration,
        )
    }

    pub fn fails_closed(&self) -> bool {
        self.failure_policy == FailurePolicy::Fail
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(10).min(30))
    }

    /// By its rules, its selectors and its conditions.
    pub fn reach(&self, request: &Attributes, namespaces: &Namespaces) -> Reach {
        match self.scope.covers(request, namespaces) {
            true => self.match_conditions.reach(request, self.failure_policy),
            false => Reach::Exempt,
        }
    }

    /// The most that it does to any of them.
    pub fn reach_of_any(&self, requests: &[Attributes], namespaces: &Namespaces) -> Reach {
        let all = requests.iter().map(|it| self.reach(it, namespaces));
        all.max().unwrap_or(Reach::Exempt)
    }

    /// For a request about any object in any namespace, of which its selectors may select some.
    pub fn may_meet_some(&self, request: &Attributes) -> bool {
        self.scope.has_rule_for(request) && !self.match_conditions.are_false(request)
    }
}

/// What stands behind a webhook's Service.
pub struct Backends {
    pub name: ServiceName,
    pub service: Fact<Service>,
    pub slices: Fact<Rc<Vec<EndpointSlice>>>,
}

impl Backends {
    /// None where they cannot be known: unreadable, or outside the cluster.
    pub fn endpoints(&self) -> Option<Vec<&Endpoint>> {
        let external = self
            .service
            .found()
            .and_then(|service| service.spec.as_ref()?.external_name.as_ref());
        let slices = self.slices.found().filter(|_| external.is_none())?;
        Some(slices.iter().flat_map(|slice| &slice.endpoints).collect())
    }

    /// The labels of its Pods, if the Service chooses them so.
    pub fn labels(&self) -> Option<&Labels> {
        self.service.found()?.spec.as_ref()?.selector.as_ref()
    }

    pub fn selector(&self) -> Option<Selector> {
        Some(self.labels()?.clone().into_iter().collect())
    }

    pub fn ready(&self) -> Option<Vec<&Endpoint>> {
        let is_ready = |endpoint: &&Endpoint| {
            endpoint.conditions.as_ref().and_then(|state| state.ready) != Some(false)
        };
        Some(self.endpoints()?.into_iter().filter(is_ready).collect())
    }

    /// Whether it has endpoints, and none of them is ready.
    pub fn are_starting(&self) -> bool {
        self.endpoints().is_some_and(|all| !all.is_empty())
            && self.ready().is_some_and(|ready| ready.is_empty())
    }

    /// A line of evidence.
    pub fn describe(&self) -> String {
        match (&self.service, self.ready().zip(self.endpoints())) {
            (Fact::Absent, _) | (_, None) => self.service.describe(self.name.object()),
            (_, Some((ready, all))) => format!(
                "{} has {} of {} endpoints ready.",
                self.name.object(),
                ready.len(),
                all.len()
            ),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Policy {
    pub metadata: Meta,
    pub spec: PolicySpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    pub param_kind: Option<ParamKind>,
    pub failure_policy: FailurePolicy,
    pub match_constraints: Scope,
    pub match_conditions: MatchConditions,
    pub validations: Vec<Validation>,
    pub mutations: Vec<IgnoredAny>,
}

impl PolicySpec {
    /// By its constraints and its conditions. A binding may narrow that.
    pub fn reach(&self, request: &Attributes, namespaces: &Namespaces) -> Reach {
        match self.match_constraints.covers(request, namespaces) {
            true => self.match_conditions.reach(request, self.failure_policy),
            false => Reach::Exempt,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Validation {
    pub message: String,
    pub message_expression: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParamKind {
    pub api_version: String,
    pub kind: String,
}

impl ParamKind {
    /// Whether the API server knows it from the start. Not every `k8s.io` group is: Gateway API's
    /// are CRDs.
    pub fn is_built_in(&self) -> bool {
        const SHORT: [&str; 5] = ["", "apps", "autoscaling", "batch", "policy"];
        const K8S_IO: [&str; 17] = [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "authentication",
            "authorization",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
            "storagemigration",
        ];
        let group = Target::new(&self.api_version, "").group;
        SHORT.contains(&group.as_str())
            || group
                .strip_suffix(".k8s.io")
                .is_some_and(|stem| K8S_IO.contains(&stem))
    }
}

impl fmt::Display for ParamKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Binding {
    pub spec: BindingSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    pub policy_name: String,
    pub param_ref: Option<ParamRef>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct ParamRef {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub selector: Option<LabelSelector>,
}
