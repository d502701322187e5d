//! What can be asked of a server, described without asking it.

use std::time::Duration;

use serde_json::Value;

use super::{Known, Labels};

/// A collection, or one object in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub group: String,
    pub version: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub subresource: Option<&'static str>,
}

impl Target {
    pub fn new(api_version: &str, resource: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.into(),
            version: version.into(),
            resource: resource.into(),
            ..Self::default()
        }
    }

    pub fn of<K: k8s_openapi::Resource>() -> Self {
        Self::new(K::API_VERSION, K::URL_PATH_SEGMENT)
    }

    /// In kube-system.
    pub fn system<K: k8s_openapi::Resource>() -> Self {
        Self::of::<K>().within(super::SYSTEM)
    }

    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..self
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    pub fn subresource(self, subresource: &'static str) -> Self {
        Self {
            subresource: Some(subresource),
            ..self
        }
    }

    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub fn is_eviction(&self) -> bool {
        self.subresource == Some("eviction")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Create,
    /// A JSON merge patch.
    Patch,
    /// A forced server-side apply.
    Apply,
}

/// A user to impersonate.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub groups: &'static [&'static str],
}

impl User {
    /// The server adds a ServiceAccount's groups itself.
    pub fn service_account(namespace: &str, name: &str) -> Self {
        Self {
            name: format!("system:serviceaccount:{namespace}:{name}"),
            groups: &[],
        }
    }

    /// Without a name, any of them.
    pub fn kubelet(node: &str) -> Self {
        Self {
            name: match node {
                "" => String::new(),
                node => format!("system:node:{node}"),
            },
            groups: &["system:nodes"],
        }
    }

    /// As `request.userInfo`, with the groups that the server adds.
    pub fn info(&self) -> Known {
        let mut groups = Vec::from_iter(self.groups.iter().map(|it| it.to_string()));
        let account = self.name.strip_prefix("system:serviceaccount:");
        if let Some((namespace, _)) = account.and_then(|it| it.split_once(':')) {
            groups.push("system:serviceaccounts".into());
            groups.push(format!("system:serviceaccounts:{namespace}"));
        }
        groups.push("system:authenticated".into());
        let name = (!self.name.is_empty()).then(|| Known::whole(&*self.name));
        Known::partly([("username", name), ("groups", Some(Known::whole(groups)))])
    }
}

/// A write. The only thing to be done with one is a dry run.
#[derive(Clone)]
pub struct Write {
    /// What it is called in a sentence.
    pub label: String,
    pub verb: Verb,
    pub target: Target,
    pub body: Value,
    /// Those of the object that it updates, which a patch does not repeat.
    pub stored_labels: Option<Labels>,
    pub user: Option<User>,
    /// Policies can see it in `managedFields`.
    pub field_manager: &'static str,
    /// How long its real sender waits, where that is less than the server allows.
    pub timeout: Option<Duration>,
    /// Whether to ask for the admitted object, and not just its metadata.
    pub wants_object: bool,
    /// Whether the server's warnings about it are the user's business.
    pub wants_warnings: bool,
}

impl Write {
    /// When the server itself gives up on a write.
    pub const SERVERS_TIMEOUT: Duration = Duration::from_secs(34);

    pub fn new(label: impl Into<String>, verb: Verb, target: Target, body: Value) -> Self {
        let field_manager = "admission_ready";
        Self {
            label: label.into(),
            verb,
            target,
            body,
            stored_labels: None,
            user: None,
            field_manager,
            timeout: None,
            wants_object: false,
            wants_warnings: true,
        }
    }
}
