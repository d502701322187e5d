//! What can be asked of a server, described without asking it.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;

/// One segment of a path, or one value of a query: no name can end the path or add a parameter.
pub fn escape(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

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

    pub fn group_path(&self) -> String {
        match self.group.as_str() {
            "" => format!("/api/{}", escape(&self.version)),
            group => format!("/apis/{}/{}", escape(group), escape(&self.version)),
        }
    }

    pub fn collection_path(&self) -> String {
        let scope = self
            .namespace
            .as_ref()
            .map(|namespace| format!("/namespaces/{}", escape(namespace)));
        format!(
            "{}{}/{}",
            self.group_path(),
            scope.unwrap_or_default(),
            escape(&self.resource)
        )
    }

    pub fn path(&self) -> String {
        let segments = self.name.as_deref().into_iter().chain(self.subresource);
        segments.fold(self.collection_path(), |path, segment| {
            format!("{path}/{}", escape(segment))
        })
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
}

/// A write. The only thing to be done with one is a dry run.
#[derive(Clone)]
pub struct Write {
    /// What it is called in a sentence.
    pub label: String,
    pub verb: Verb,
    pub target: Target,
    pub body: Value,
    pub user: Option<User>,
    /// Policies can see it in `managedFields`.
    pub field_manager: &'static str,
    /// How long its real sender waits, where that is less than the server allows.
    pub patience: Option<Duration>,
    /// Whether to ask for the admitted object, and not just its metadata.
    pub wants_object: bool,
}

impl Write {
    /// When the server itself gives up on a write.
    pub const SERVERS_PATIENCE: Duration = Duration::from_secs(34);

    pub fn new(label: impl Into<String>, verb: Verb, target: Target, body: Value) -> Self {
        let field_manager = "admission_ready";
        Self {
            label: label.into(),
            verb,
            target,
            body,
            user: None,
            field_manager,
            patience: None,
            wants_object: false,
        }
    }
}
