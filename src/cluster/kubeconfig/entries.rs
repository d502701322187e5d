//! Picks a context's cluster and user out of one or more kubeconfigs.
//!
//! Only the chosen entries are given a type, so a fault in another cluster's stops nothing.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, Cluster};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{
    Error,
    source::{Document, Place},
};
use crate::{input, limits, secrets, text::some_of};

/// A named cluster, user or context.
pub(super) struct Entry<T> {
    pub fields: T,
    /// What its relative paths start from.
    pub folder: PathBuf,
    /// How errors name it.
    subject: String,
}

impl<T> Entry<T> {
    /// `reason` is a clause about the entry, as are the errors of the other methods.
    pub fn unusable(&self, reason: impl Into<String>) -> Error {
        Error::Unusable {
            subject: self.subject.clone(),
            reason: reason.into(),
        }
    }

    /// The text in a pair of fields such as `client-key-data` and `client-key`. The data wins.
    pub fn pem(
        &self,
        field: &str,
        data: Option<&str>,
        path: &Option<String>,
    ) -> Result<Option<String>, String> {
        let Some(data) = data else {
            return path.as_ref().map(|path| self.file(field, path)).transpose();
        };
        let bytes = BASE64_STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map_err(|_| format!("{field}-data is not base64"))?;
        input::read_text(&bytes[..], limits::KUBECONFIG_BYTES)
            .map(Some)
            .map_err(|_| format!("{field}-data is not the base64 of PEM text"))
    }

    pub fn file(&self, field: &str, path: &str) -> Result<String, String> {
        let text = input::read_file(&self.folder.join(path), limits::KUBECONFIG_BYTES);
        text.map_err(
            |cause| match secrets::shown_path(&self.folder, path.as_ref()) {
                Some(path) => format!("its {field} {path} cannot be read: {cause}"),
                None => format!("{field} must be a file's path, and may hold a secret: {cause}"),
            },
        )
    }
}

#[derive(Deserialize)]
struct Context {
    cluster: Option<String>,
    user: Option<String>,
}

/// The one that was chosen, or else the current one.
pub(super) fn context(documents: &[Document], context: Option<&str>) -> Result<String, Error> {
    documents.iter().try_for_each(check_shape)?;
    let current = documents
        .iter()
        .map(|document| document.content["current-context"].as_str());
    let mut names = [context].into_iter().chain(current).flatten();
    let name = names.find(|name| !name.is_empty()).ok_or_else(|| {
        let known = known(documents, "context");
        let reason = format!("it has no current-context and the context option is unset ({known})");
        unusable(documents, reason)
    })?;
    Ok(name.into())
}

pub(super) fn select(
    documents: &[Document],
    name: &str,
) -> Result<(Entry<Cluster>, Option<Entry<AuthInfo>>), Error> {
    let context: Entry<Context> = find(documents, "context", name)?;
    let Context { cluster, user } = &context.fields;
    let cluster = cluster.as_deref();
    let cluster = cluster.ok_or_else(|| context.unusable("it names no cluster"))?;
    let cluster = find(documents, "cluster", cluster)?;
    let user = user.as_deref().map(|user| find(documents, "user", user));
    Ok((cluster, user.transpose()?))
}

fn check_shape(document: &Document) -> Result<(), Error> {
    let refuse = |reason: String| Err(unusable(std::slice::from_ref(document), reason));
    let content = &document.content;
    if !(content.is_object() || content.is_null()) {
        return refuse("it is not a mapping with clusters, users and contexts".into());
    }
    if content["kind"]
        .as_str()
        .is_some_and(|kind| !["Config", ""].contains(&kind))
    {
        return refuse("its kind is not Config".into());
    }
    for list in ["clusters", "users", "contexts"] {
        if !(content[list].is_array() || content[list].is_null()) {
            return refuse(format!("{list} is not a list"));
        }
    }
    let current = &content["current-context"];
    if !(current.is_string() || current.is_null()) {
        return refuse("current-context is not a string (quote it)".into());
    }
    Ok(())
}

fn listed<'a>(document: &'a Document, kind: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let list = document.content[format!("{kind}s")].as_array();
    list.into_iter().flatten()
}

/// The entry from the first document that has one of that name.
fn find<T: DeserializeOwned>(
    documents: &[Document],
    kind: &str,
    name: &str,
) -> Result<Entry<T>, Error> {
    for document in documents {
        let mut named = listed(document, kind).filter(|entry| entry["name"] == name);
        let Some(entry) = named.next() else { continue };
        let source = describe(std::slice::from_ref(document));
        let subject = format!("{kind} \"{}\" of {source}", shown(name));
        let fields = match named.next() {
            Some(_) => Err("that name is there twice".into()),
            None => typed(entry[kind].clone()),
        };
        let folder = document.path().and_then(Path::parent);
        return match fields {
            Ok(fields) => Ok(Entry {
                fields,
                folder: folder.map(Path::to_owned).unwrap_or_default(),
                subject,
            }),
            Err(reason) => Err(Error::Unusable { subject, reason }),
        };
    }
    let kinds = ["context", "cluster", "user"];
    let is_slip = |kind| names(documents, kind).any(|known| secrets::is_slip(name, known));
    let name = match kind {
        _ if kinds.into_iter().any(is_slip) => format!("\"{name}\""),
        "context" => "of the name in the context option, or else in current-context".into(),
        _ => "of the name that the context gives".into(),
    };
    let reason = format!("it has no {kind} {name} ({})", known(documents, kind));
    Err(unusable(documents, reason))
}

fn typed<T: DeserializeOwned>(fields: Value) -> Result<T, String> {
    let mut fields = match fields {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        _ => return Err("it is not a mapping".into()),
    };
    drop_unset(&mut fields);
    if let Some(Value::Array(extensions)) = fields.get_mut("extensions") {
        extensions.retain(|named| named["name"].is_string() && !named["extension"].is_null());
    }
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        // serde's own message quotes the value.
        let message = error.inner().to_string();
        match message.rsplit_once(", expected ") {
            Some((_, expected)) => format!("{} must be {expected}", error.path()),
            None => format!("{} is incomplete", error.path()),
        }
    })
}

/// Go cannot tell an empty or null field from an absent one.
fn drop_unset(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| !value.is_null() && value != "");
    for value in fields.values_mut() {
        if let Value::Object(inner) = value {
            drop_unset(inner);
        }
    }
}

fn names<'a>(documents: &'a [Document], kind: &'a str) -> impl Iterator<Item = &'a str> {
    let entries = documents.iter().flat_map(|document| listed(document, kind));
    entries
        .filter_map(|entry| entry["name"].as_str())
        .map(shown)
}

fn known(documents: &[Document], kind: &str) -> String {
    let names = Vec::from_iter(names(documents, kind));
    match names[..] {
        [] => format!("it lists no {kind}s"),
        _ => format!("it lists {}", some_of(names, 10)),
    }
}

/// YAML folds a line that is indented too far into the value above, and with it perhaps a token.
fn shown(name: &str) -> &str {
    name.split(char::is_whitespace).next().unwrap_or_default()
}

fn describe(documents: &[Document]) -> String {
    let paths = documents.iter().filter_map(Document::path);
    let paths: Vec<_> = paths.map(Path::to_string_lossy).collect();
    match documents.first().map(|it| &it.place) {
        Some(Place::File(_)) => format!("the kubeconfig {}", paths.join(":")),
        Some(Place::Pod) => "the Pod's ServiceAccount".into(),
        Some(Place::Inline) | None => "the inline kubeconfig".into(),
    }
}

fn unusable(documents: &[Document], reason: String) -> Error {
    let subject = describe(documents);
    Error::Unusable { subject, reason }
}
