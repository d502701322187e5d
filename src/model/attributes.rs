//! A request as admission sees it, and how much of it we know.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Known, Labels, Target, User, Verb, Write};

/// Those of the requests that we describe. Any other request's kind is not known.
#[rustfmt::skip]
const KINDS: &[&str] = &[
    "Pod", "Node", "Service", "ServiceAccount", "ConfigMap", "Secret", "Job", "Deployment",
    "DaemonSet", "Lease", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "FlowSchema",
    "PriorityLevelConfiguration", "ServiceCIDR", "IPAddress", "EndpointSlice",
];

#[derive(Clone, Debug)]
pub struct Attributes {
    pub label: String,
    pub operation: &'static str,
    /// A name that is missing or empty is not known, and neither is an empty namespace.
    pub target: Target,
    /// The object's before and after the request. A selector needs to match only one.
    pub labels: Vec<Labels>,
    /// What `matchConditions` can rely on of those labels.
    pub sure_labels: Option<Known>,
    /// A mutation may have made anything of the object.
    pub is_mutated: bool,
    /// None for whoever runs the upgrade, until [`Self::run_by`] says who that is.
    pub user: Option<Known>,
    pub is_dry_run: bool,
}

/// The real request that a write stands for.
impl From<&Write> for Attributes {
    fn from(write: &Write) -> Self {
        let sent = Labels::deserialize(&write.body["metadata"]["labels"]).unwrap_or_default();
        let stored = write.stored_labels.clone();
        let mut after = stored.clone().unwrap_or_default();
        after.extend(sent);
        let operation = match write.verb {
            Verb::Create => "CREATE",
            _ => "UPDATE",
        };
        let mut request = Self::new(operation, write.target.clone(), after.clone());
        // Only a Node's are read. The other objects' are those that their maker gives them.
        if stored.is_some() && write.target.resource == "nodes" && !after.is_empty() {
            request = request.with_no_other_labels();
        }
        Self {
            label: write.label.clone(),
            labels: stored.into_iter().chain([after]).collect(),
            user: write.user.as_ref().map(User::info),
            ..request
        }
    }
}

impl Attributes {
    /// Its object has these labels, and perhaps more.
    pub fn new(operation: &'static str, target: Target, labels: Labels) -> Self {
        let each = (labels.iter()).map(|(key, value)| (&**key, Some(Known::whole(&**value))));
        Self {
            label: target.resource.clone(),
            operation,
            target,
            sure_labels: (!labels.is_empty()).then(|| Known::partly(each)),
            labels: vec![labels],
            is_mutated: false,
            user: None,
            is_dry_run: false,
        }
    }

    pub fn with_no_other_labels(mut self) -> Self {
        self.sure_labels = Some(match self.labels.last().filter(|it| !it.is_empty()) {
            Some(labels) => Known::whole(json!(labels)),
            None => Known::Absent,
        });
        self
    }

    pub fn called(self, label: &str) -> Self {
        Self {
            label: label.into(),
            ..self
        }
    }

    pub fn by(self, user: Known) -> Self {
        Self {
            user: Some(user),
            ..self
        }
    }

    /// Says who runs the upgrade. A request that has a sender of its own keeps it.
    pub fn run_by(mut self, runner: &Known) -> Self {
        self.user.get_or_insert_with(|| runner.clone());
        self
    }

    pub fn as_dry_run(&self) -> Self {
        Self {
            is_dry_run: true,
            ..self.clone()
        }
    }

    /// What `matchConditions` are given. The server leaves out a field that is empty.
    pub(super) fn variables(&self) -> Known {
        let (target, kind) = (&self.target, self.kind());
        let whole = |value: Value| Some(Known::Whole(value));
        let text = |it: &str| (!it.is_empty()).then(|| Known::whole(it));
        let optional = |it: Option<&str>| it.map_or(Some(Known::Absent), text);
        let (name, namespace) = (
            target.name.as_deref().and_then(text),
            optional(target.namespace.as_deref()),
        );
        let resource =
            json!({"group": target.group, "version": target.version, "resource": target.resource});
        let full_kind = kind.as_ref().and_then(|(api, kind)| {
            whole(json!({"group": api.group, "version": api.version, "kind": kind}))
        });
        let request = Known::partly([
            ("operation", text(self.operation)),
            ("name", name.clone()),
            ("namespace", namespace.clone()),
            ("kind", full_kind.clone()),
            ("requestKind", full_kind),
            ("resource", whole(resource.clone())),
            ("requestResource", whole(resource)),
            ("subResource", optional(target.subresource)),
            ("requestSubResource", optional(target.subresource)),
            ("userInfo", self.user.clone()),
            ("dryRun", whole(self.is_dry_run.into())),
        ]);
        let object = |labels| {
            let metadata = [
                ("name", name.clone()),
                ("namespace", namespace.clone()),
                ("labels", labels),
            ];
            Known::partly([
                (
                    "apiVersion",
                    kind.as_ref().and_then(|it| text(&it.0.api_version())),
                ),
                ("kind", kind.as_ref().and_then(|it| text(it.1))),
                ("metadata", Some(Known::partly(metadata))),
            ])
        };
        let new = match self.operation {
            "DELETE" => Known::Whole(Value::Null),
            _ if self.is_mutated => Known::default(),
            _ => object(self.sure_labels.clone()),
        };
        let keeps_labels = self.labels.first() == self.labels.last();
        let old = match self.operation {
            "CREATE" => Known::Whole(Value::Null),
            _ => object(self.sure_labels.clone().filter(|_| keeps_labels)),
        };
        let all = [("request", request), ("object", new), ("oldObject", old)];
        Known::partly(all.map(|(name, known)| (name, Some(known))))
    }

    /// With its group and version.
    fn kind(&self) -> Option<(Target, &'static str)> {
        let is_singular = |kind: &&&str| {
            let ending = self.target.resource.strip_prefix(&kind.to_lowercase());
            matches!(ending, Some("s" | "es"))
        };
        match self.target.subresource {
            None | Some("status") => Some((self.target.clone(), KINDS.iter().find(is_singular)?)),
            Some("eviction") => Some((Target::new("policy/v1", ""), "Eviction")),
            Some("binding") => Some((self.target.clone(), "Binding")),
            Some(_) => None,
        }
    }
}
