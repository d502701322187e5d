//! Turns the `probes` option into manifests.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::values::{self, Parsed};
use crate::{input, limits, secrets};

/// One of the user's objects.
#[derive(Clone)]
pub struct Manifest {
    pub api_version: String,
    pub kind: String,
    /// None where the manifest has `generateName` instead.
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub body: Value,
}

pub fn parse(value: &Value) -> Parsed<Vec<Manifest>> {
    let (mut manifests, mut weight) = (Vec::new(), input::Weight::default());
    for (index, item) in values::items(value).enumerate() {
        let of_probe = |reason: String| format!("probe {}: {reason}", index + 1);
        let documents = documents(item).map_err(of_probe)?;
        if manifests.len() + documents.len() > limits::PROBES {
            return Err(format!(
                "there are more than the limit of {} manifests",
                limits::PROBES
            ));
        }
        for document in documents {
            weight
                .add(&document)
                .map_err(|error| format!("all probes together: {error}"))?;
            manifests.push(manifest(document).map_err(of_probe)?);
        }
    }
    Ok(manifests)
}

fn documents(item: &Value) -> Parsed<Vec<Value>> {
    let size = item
        .as_str()
        .map_or_else(|| item.to_string().len(), str::len);
    if size > limits::PROBE_BYTES {
        return Err(input::Error::TooLarge(limits::Size(limits::PROBE_BYTES)).to_string());
    }
    let documents = match item {
        Value::String(text) => input::yaml_documents(text).map_err(|error| error.to_string())?,
        other => vec![other.clone()],
    };
    let documents: Vec<_> = documents.into_iter().flat_map(unpack).collect();
    if documents.is_empty() {
        return Err("it holds no manifest".into());
    }
    Ok(documents)
}

/// `kubectl get -o yaml` wraps objects in a List.
fn unpack(mut document: Value) -> Vec<Value> {
    let is_list = document["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    match document {
        Value::Array(items) => items,
        _ if is_list && document["items"].is_array() => unpack(document["items"].take()),
        _ => vec![document],
    }
}

fn manifest(mut body: Value) -> Parsed<Manifest> {
    if !body.is_object() {
        return Err(
            "expected a manifest as a dict or as YAML text (to give a file, read it \
             with lookup('file', PATH))"
                .into(),
        );
    }
    let field = |pointer: &str| match body.pointer(pointer) {
        Some(Value::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        None | Some(Value::Null) => Ok(None),
        Some(_) => Err(format!(
            "its {} is not text: put it in quotes",
            pointer[1..].replace('/', ".")
        )),
    };
    let api_version = field("/apiVersion")?.ok_or("it has no apiVersion")?;
    let kind = field("/kind")?.ok_or("it has no kind")?;
    let (name, namespace) = (field("/metadata/name")?, field("/metadata/namespace")?);
    if name.is_none() && field("/metadata/generateName")?.is_none() {
        return Err("it has neither metadata.name nor metadata.generateName".into());
    }
    if api_version.split('/').count() > 2
        || api_version
            .split('/')
            .any(|part| values::object_name(part).is_err())
    {
        return Err("its apiVersion is neither VERSION nor GROUP/VERSION".into());
    }
    if name
        .as_ref()
        .is_some_and(|name| name == "." || name == ".." || name.contains(['/', '%']))
    {
        return Err("its metadata.name may not be '.' or '..', nor hold '/' or '%'".into());
    }
    if let Some(namespace) = &namespace {
        values::object_name(namespace)
            .map_err(|reason| format!("its metadata.namespace: {reason}"))?;
    }
    if kind == "Secret" {
        register_secret_data(&body);
    }
    register_passwords(&body);
    // An exported object carries these, and the server refuses them on a create.
    if let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata
            .retain(|key, _| !["resourceVersion", "uid", "managedFields"].contains(&key.as_str()));
    }
    Ok(Manifest {
        api_version,
        kind,
        name,
        namespace,
        body,
    })
}

/// Those in a container's `env`, wherever it is. A server may quote a whole template as it refuses it.
fn register_passwords(value: &Value) {
    const ENDINGS: [&str; 6] = ["PASS", "PASSWD", "PASSWORD", "SECRET", "TOKEN", "_KEY"];
    if let (Some(name), Some(text)) = (value["name"].as_str(), value["value"].as_str())
        && ENDINGS.iter().any(|it| name.to_uppercase().ends_with(it))
    {
        secrets::register(text);
    }
    match value {
        Value::Array(items) => items.iter().for_each(register_passwords),
        Value::Object(fields) => fields.values().for_each(register_passwords),
        _ => {}
    }
}

/// A policy or webhook may quote the data in its denial, encoded or not.
fn register_secret_data(secret: &Value) {
    let entries = ["data", "stringData"]
        .into_iter()
        .flat_map(|field| match &secret[field] {
            Value::Object(entries) => entries.values().collect(),
            other => vec![other],
        });
    for entry in entries.filter(|entry| !entry.is_null()) {
        let text = entry
            .as_str()
            .map_or_else(|| entry.to_string(), str::to_owned);
        secrets::register(&text);
        let unwrapped: String = text.split_whitespace().collect();
        if let Ok(decoded) = BASE64_STANDARD.decode(&unwrapped) {
            secrets::register(&unwrapped);
            secrets::register(&String::from_utf8_lossy(&decoded));
        }
    }
}
