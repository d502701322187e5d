//! A namespace of a test's own, which lets it share a cluster.

use std::sync::Mutex;

use super::{Cluster, Manifest, Module, Outcome, Value, With, json, object, text, unique};

/// Confines objects, policies, webhooks and the module to one namespace. All else is the cluster's.
pub struct Namespace<'a> {
    pub cluster: &'a Cluster,
    /// Unique, so it also makes a good name for cluster-wide objects.
    pub name: String,
    enforced: Mutex<Vec<Value>>,
}

impl Cluster {
    /// A new namespace, named after `stem`, with its `default` ServiceAccount.
    pub fn namespace(&self, stem: &str) -> Namespace<'_> {
        self.namespace_named(&unique(stem))
    }

    /// Under exactly this name, which only a test with a cluster of its own can have.
    pub fn namespace_named(&self, name: &str) -> Namespace<'_> {
        let namespace = Namespace {
            cluster: self,
            name: name.into(),
            enforced: Mutex::default(),
        };
        self.apply(namespace.object());
        namespace.apply(object("v1", "ServiceAccount", "default"));
        namespace
    }
}

impl std::ops::Deref for Namespace<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl Namespace<'_> {
    /// The Namespace object itself, to patch or delete.
    pub fn object(&self) -> Value {
        object("v1", "Namespace", &self.name)
    }

    /// Puts an object into the namespace, or makes a policy or webhook match only there.
    pub fn confine(&self, manifest: impl Manifest) -> Value {
        let mut object = manifest.into_value();
        let labels = json!({"kubernetes.io/metadata.name": self.name});
        let selector = json!({"namespaceSelector": {"matchLabels": labels}});
        let kind = text(&object["kind"]);
        if kind.ends_with("AdmissionPolicy") {
            object.with_at("/spec/matchConstraints", selector)
        } else if kind.ends_with("WebhookConfiguration") {
            for webhook in object["webhooks"].as_array_mut().unwrap() {
                *webhook = webhook.take().with(&selector);
            }
            object
        } else if self.collection(&object).contains("/namespaces/") {
            object.with(json!({"metadata": {"namespace": self.name}}))
        } else {
            object
        }
    }

    #[track_caller]
    pub fn apply(&self, manifest: impl Manifest) -> Value {
        self.cluster.apply(self.confine(manifest))
    }

    /// As [`Cluster::enforce`]; the objects go when this value does.
    #[track_caller]
    pub fn enforce(&self, objects: &[Value]) {
        let objects: Vec<_> = objects.iter().map(|object| self.confine(object)).collect();
        self.enforced.lock().unwrap().extend(objects.clone());
        self.cluster.enforce(&objects);
    }

    /// As [`Cluster::module`], with the option `namespace`.
    pub fn module(&self, args: Value) -> Module {
        self.cluster
            .module(json!({"namespace": self.name}).with(args))
    }

    #[track_caller]
    pub fn check(&self, args: Value) -> Outcome {
        self.module(args).run()
    }

    /// A new ServiceAccount with no rights: its user name, and its kubeconfig as the module's dict.
    pub fn service_account(&self, name: &str) -> (String, Value) {
        let account = self.apply(object("v1", "ServiceAccount", name));
        let path = format!("{}/token", self.path(&account));
        let issued = self.request("POST", &path, Some(&json!({"spec": {}}))).ok();
        let kubeconfig = self.kubeconfig_with(json!({"token": issued["status"]["token"]}));
        (
            format!("system:serviceaccount:{}:{name}", self.name),
            kubeconfig,
        )
    }
}

impl Drop for Namespace<'_> {
    fn drop(&mut self) {
        for object in self.enforced.lock().unwrap().iter().rev() {
            self.request("DELETE", &self.path(object), None);
        }
    }
}
