//! Knowing when a change to policies, webhooks or RBAC has taken effect.
//!
//! A server sees the changes to one kind in order. So once a sentinel of that kind, made after
//! the test's change, refuses a request, the change is in force too, whatever it does.

use super::{
    Cluster, Value, With, bound, eventually, json, mutating_policy, object, policy, text, unique,
    webhook_configuration,
};

const SENTINEL_RESOURCE: &[&str] = &["podtemplates"];
const FAILING: &str = "object.metadata.annotations.missing";

impl Cluster {
    /// Applies the objects in order, and waits until every running server acts on the policies,
    /// bindings and webhook configurations among them.
    #[track_caller]
    pub fn enforce(&self, objects: &[Value]) {
        for object in objects {
            self.apply(object);
        }
        self.settle(objects, true);
    }

    /// Deletes the objects, and waits until no running server acts on them.
    #[track_caller]
    pub fn lift(&self, objects: &[Value]) {
        for object in objects.iter().rev() {
            self.delete(object);
        }
        self.settle(objects, false);
    }

    /// Gives `user` these RBAC rules in the whole cluster, and waits until they count.
    #[track_caller]
    pub fn grant(&self, user: &str, rules: Value) {
        let role = unique("granted");
        self.apply(
            object("rbac.authorization.k8s.io/v1", "ClusterRole", &role)
                .with(json!({"rules": rules})),
        );
        self.bind(user, &role);
    }

    /// Binds `user` to a ClusterRole, and waits until that counts.
    #[track_caller]
    pub fn bind(&self, user: &str, role: &str) {
        let marker = unique("sentinel");
        let rules = json!([{"nonResourceURLs": [format!("/{marker}")], "verbs": ["get"]}]);
        let rbac = |kind, name| object("rbac.authorization.k8s.io/v1", kind, name);
        self.apply(rbac("ClusterRole", &marker).with(json!({"rules": rules})));
        let names = [unique("bound"), marker.clone()];
        for (name, role) in names.iter().zip([role, &marker]) {
            self.apply(rbac("ClusterRoleBinding", name).with(json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "User", "name": user}],
            })));
        }
        let attributes = json!({"path": format!("/{marker}"), "verb": "get"});
        let review = json!({"spec": {"user": user, "nonResourceAttributes": attributes}});
        eventually("the rights to count", || {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            self.request("POST", path, Some(&review)).ok()["status"]["allowed"] == true
        });
    }

    #[track_caller]
    fn settle(&self, objects: &[Value], added: bool) {
        let mut kinds: Vec<_> = objects
            .iter()
            .map(|it| text(&it["kind"]).trim_end_matches("Binding"))
            .collect();
        kinds.sort_unstable();
        kinds.dedup();
        for kind in kinds {
            let name = unique("sentinel");
            let Some(sentinel) = self.sentinel(kind, &name) else {
                continue;
            };
            // An object that matches everything may refuse the request before the sentinel can.
            let mut speakers = vec![name.as_str()];
            speakers.extend(
                objects
                    .iter()
                    .filter(|_| added)
                    .map(|it| text(&it["metadata"]["name"])),
            );
            let container = json!({"name": "pause", "image": "pause"});
            let request = object("v1", "PodTemplate", "probe").with(json!({
                "metadata": {"labels": {"sentinel": name}},
                "template": {"spec": {"containers": [container]}},
            }));
            for part in &sentinel {
                self.apply(part);
            }
            for server in 0..self.servers.len() {
                eventually(&format!("a {kind} to take effect"), || {
                    let answer = self.dry_run_on(server, &request);
                    let is_stopped = server > 0 && answer.status == 0;
                    is_stopped || speakers.iter().any(|name| answer.message().contains(name))
                });
            }
            for part in &sentinel {
                self.delete(part);
            }
        }
    }

    fn sentinel(&self, kind: &str, name: &str) -> Option<Vec<Value>> {
        let only_the_probe = json!({"objectSelector": {"matchLabels": {"sentinel": name}}});
        let policy = match kind {
            "ValidatingAdmissionPolicy" => policy(name, SENTINEL_RESOURCE, "false"),
            "MutatingAdmissionPolicy" => {
                let labels = format!("{{'a': string({FAILING})}}");
                mutating_policy(self, name, SENTINEL_RESOURCE, &labels)
            }
            "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
                // An unreadable CA fails the request before anything is called.
                let client = json!({"url": self.url(), "caBundle": "AAAA"});
                let configuration = webhook_configuration(name, SENTINEL_RESOURCE, client);
                let configuration = configuration.with(json!({"kind": kind}));
                return Some(vec![configuration.with_at("/webhooks/0", only_the_probe)]);
            }
            _ => return None,
        };
        Some(bound(policy.with_at("/spec/matchConstraints", only_the_probe)).into())
    }
}
