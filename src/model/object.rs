//! The name of one object, or of a file.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Object {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Object {
    pub fn global(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            namespace: None,
            name: name.into(),
        }
    }

    pub fn within(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..Self::global(kind, name)
        }
    }

    /// NAME, or NAMESPACE/NAME.
    pub fn id(&self) -> String {
        let scope = self.namespace.as_ref().map(|it| format!("{it}/"));
        scope.unwrap_or_default() + &self.name
    }

    /// As a waiver names it.
    pub fn path(&self) -> String {
        let parts = [Some(&self.kind), self.namespace.as_ref(), Some(&self.name)];
        // A file's name starts with a slash of its own.
        let bare = parts.iter().flatten().map(|it| it.trim_start_matches('/'));
        Vec::from_iter(bare).join("/")
    }

    /// A kubectl command for this object, safe to paste into a shell.
    pub fn kubectl(&self, verb: &str) -> String {
        let scope = self
            .namespace
            .as_ref()
            .map(|namespace| format!("-n {} ", text::quote(namespace)));
        let (kind, name) = (self.kind.to_lowercase(), text::quote(&self.name));
        // The name of a budget or a role may look like a flag.
        let end_of_flags = if self.name.starts_with('-') {
            "-- "
        } else {
            ""
        };
        format!(
            "kubectl {}{verb} {} {end_of_flags}{name}",
            scope.unwrap_or_default(),
            text::quote(&kind)
        )
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_argument_and_never_a_flag() {
        for (name, words) in [
            ("web", &["web"][..]),
            ("two words", &["two words"]),
            ("--all-namespaces", &["--", "--all-namespaces"]),
        ] {
            let command = Object::within("Role", "a", name).kubectl("edit");
            assert_eq!(shlex::split(&command).unwrap()[5..], *words);
        }
    }
}
