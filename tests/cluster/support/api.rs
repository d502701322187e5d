//! Reading and writing the cluster's objects, as its admin.

use std::fs;
use std::time::Duration;

use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::cluster::Description;
use super::{Cluster, Manifest, Value, crypto, eventually, items, json, text};

/// Status 0 means that there was no answer. A body that is not JSON is a string.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Answer {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// A refusal's own words; empty for a success.
    pub fn message(&self) -> &str {
        self.body["message"]
            .as_str()
            .or(self.body.as_str())
            .unwrap_or_default()
    }

    /// The body of what must be a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(
            self.is_ok(),
            "the server answered {}: {}",
            self.status,
            self.message()
        );
        self.body
    }
}

pub(super) fn agent(cluster: &Description) -> ureq::Agent {
    let certificate = |path| Certificate::from_pem(&fs::read(path).unwrap()).unwrap();
    let key = PrivateKey::from_pem(&fs::read(&cluster.admin_key).unwrap()).unwrap();
    let admin = ClientCert::new_with_certs(&[certificate(&cluster.admin_certificate)], key);
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&[certificate(
            &cluster.ca_certificate,
        )]))
        .client_cert(Some(admin))
        .unversioned_rustls_crypto_provider(crypto())
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        // Tests and relays ask at once, and a handshake costs more than a request.
        .max_idle_connections(32)
        .max_idle_connections_per_host(32)
        .user_agent("testbed")
        .http_status_as_error(false)
        .timeout_global(Some(Duration::from_secs(60)))
        .build()
        .into()
}

impl Cluster {
    /// Sends any request. `path` is on the first server, unless it is a whole URL. A PATCH is an
    /// apply if `path` names a field manager, else a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Answer {
        let server = if path.starts_with('/') {
            self.url()
        } else {
            ""
        };
        let content_type = match method {
            "PATCH" if path.contains("fieldManager=") => "application/apply-patch+yaml",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{server}{path}"))
            .header("Content-Type", content_type)
            .body(body.map(Value::to_string).unwrap_or_default());
        let answer = self.agent.run(request.unwrap()).and_then(|mut response| {
            Ok((
                response.status().as_u16(),
                response.body_mut().read_to_string()?,
            ))
        });
        let (status, body) = answer.unwrap_or_else(|error| (0, error.to_string()));
        Answer {
            status,
            body: serde_json::from_str(&body).unwrap_or_else(|_| body.into()),
        }
    }

    /// Sends someone else's request to the first server as the admin, and gives the whole answer.
    pub fn forward(&self, request: http::request::Builder, body: &[u8]) -> http::Response<String> {
        let url = format!("{}{}", self.url(), request.uri_ref().unwrap());
        let (head, mut body) = self
            .agent
            .run(request.uri(url).body(body).unwrap())
            .unwrap()
            .into_parts();
        http::Response::from_parts(
            head,
            body.with_config().limit(u64::MAX).read_to_string().unwrap(),
        )
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, None).ok()
    }

    /// Creates or updates an object, with its `status` if it has one, and gives it back as stored.
    #[track_caller]
    pub fn apply(&self, manifest: impl Manifest) -> Value {
        let mut object = manifest.into_value();
        let status = object.as_object_mut().unwrap().remove("status");
        let path = format!("{}?fieldManager=testbed&force=true", self.path(&object));
        let mut stored = self.request("PATCH", &path, Some(&object)).ok();
        if let Some(status) = status {
            stored = self.patch_status(&stored, status);
        }
        if object["kind"] == "Node" {
            // No controller runs to lift the not-ready taint that every new Node gets.
            stored = self.patch(
                &stored,
                json!({"spec": {"taints": object["spec"]["taints"]}}),
            );
        }
        stored
    }

    /// Applies a merge patch to the stored object of `object`'s kind and name.
    #[track_caller]
    pub fn patch(&self, object: &Value, patch: impl Manifest) -> Value {
        self.request("PATCH", &self.path(object), Some(&patch.into_value()))
            .ok()
    }

    #[track_caller]
    pub fn patch_status(&self, object: &Value, status: impl Manifest) -> Value {
        let patch = json!({"status": status.into_value()});
        self.request(
            "PATCH",
            &format!("{}/status", self.path(object)),
            Some(&patch),
        )
        .ok()
    }

    /// The object as it is stored now.
    #[track_caller]
    pub fn reload(&self, object: &Value) -> Value {
        self.get(&self.path(object))
    }

    /// Deletes at once, as no kubelet would ever end a Pod's grace period.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        self.request("DELETE", &self.path(object), Some(&options))
            .ok();
    }

    /// Asks the first server whether it would create `object`.
    pub fn dry_run(&self, object: &Value) -> Answer {
        self.dry_run_on(0, object)
    }

    pub fn dry_run_on(&self, server: usize, object: &Value) -> Answer {
        let url = format!(
            "{}{}?dryRun=All",
            self.servers[server],
            self.collection(object)
        );
        self.request("POST", &url, Some(object))
    }

    /// The object's URL path.
    #[track_caller]
    pub fn path(&self, object: &Value) -> String {
        format!(
            "{}/{}",
            self.collection(object),
            text(&object["metadata"]["name"]).replace(' ', "%20")
        )
    }

    /// The path of the object's collection, once its kind is served. No namespace means `default`.
    #[track_caller]
    pub fn collection(&self, object: &Value) -> String {
        let root = match text(&object["apiVersion"]) {
            "v1" => "/api/v1".to_owned(),
            group_version => format!("/apis/{group_version}"),
        };
        let resource = self.resource(&root, text(&object["kind"]));
        let plural = text(&resource["name"]);
        if resource["namespaced"] == true {
            let namespace = object["metadata"]["namespace"]
                .as_str()
                .unwrap_or("default");
            format!("{root}/namespaces/{namespace}/{plural}")
        } else {
            format!("{root}/{plural}")
        }
    }

    #[track_caller]
    fn resource(&self, root: &str, kind: &str) -> Value {
        let key = (root.to_owned(), kind.to_owned());
        let mut found = self.discovered.lock().unwrap().get(&key).cloned();
        eventually(&format!("{root} to serve {kind}"), || {
            if found.is_none() {
                let list = self.request("GET", root, None).body;
                let is_it = |it: &&Value| it["kind"] == kind && !text(&it["name"]).contains('/');
                found = items(&list["resources"]).iter().find(is_it).cloned();
            }
            found.is_some()
        });
        let found = found.unwrap();
        self.discovered.lock().unwrap().insert(key, found.clone());
        found
    }
}
