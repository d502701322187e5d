//! Does what the controllers, the scheduler and the kubelets would make of the files in `data/`.
//!
//! A file has a `namespace` and `entries`. An entry is an [`App`], a [`Budget`] or any object. One that
//! holds `$NODE` stands for one on each worker, and its `ha` is merged in for the highly available form.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Default,
    HighlyAvailable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct App {
    run: String,
    /// A Deployment, unless it is a DaemonSet, a finished Job, or a Pod with an `owner`.
    kind: String,
    /// The kind and name of an earlier entry.
    owner: Option<(String, String)>,
    replicas: Option<usize>,
    /// By default `app`, with its name.
    labels: Option<Value>,
    spec: Option<Value>,
    /// Where it runs now. By default the workers take turns.
    node: Option<String>,
    volume: Option<Volume>,
    /// Those that it serves: each a webhook's own fields, and `mutating`.
    webhooks: Vec<Value>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Volume {
    Local,
    Network,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Budget {
    budget: String,
    labels: Value,
    min_available: Option<u32>,
    max_unavailable: Option<u32>,
    owner: Option<(String, String)>,
}

/// Takes its Nodes, workloads and webhooks with it when it is dropped.
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub servers: Vec<String>,
    /// The servers, if there are no others.
    pub workers: Vec<String>,
    nodes: Vec<Value>,
    pods: Vec<Value>,
    objects: Vec<Value>,
    namespaces: BTreeSet<String>,
    webhooks: Vec<Webhook>,
    configurations: Vec<Value>,
    turn: usize,
}

impl<'a> Site<'a> {
    /// `server` is what sets a server's Node apart, and `kubelet` what follows each one's version.
    pub fn new(cluster: &'a Cluster, size: [usize; 2], server: &Value, kubelet: &str) -> Self {
        let named = |stem, count| Vec::from_iter((1..=count).map(|it| format!("{stem}-{it}")));
        let (servers, workers) = (named("server", size[0]), named("worker", size[1]));
        let info = json!({"status": {"nodeInfo": {
            "kubeletVersion": format!("v{}{kubelet}", cluster.version),
            "containerRuntimeVersion": "containerd://2.1.4",
        }}});
        let mut nodes = Vec::from_iter(servers.iter().map(|it| node(it).with(server)));
        nodes.extend(workers.iter().map(|it| node(it)));
        if workers.is_empty() {
            nodes[0]["spec"] = json!({});
        }
        Self {
            cluster,
            workers: if workers.is_empty() {
                servers.clone()
            } else {
                workers
            },
            servers,
            nodes: Vec::from_iter(nodes.into_iter().map(|it| cluster.apply(it.with(&info)))),
            pods: vec![],
            objects: vec![],
            namespaces: ["kube-system".into()].into(),
            webhooks: vec![],
            configurations: vec![],
            turn: 0,
        }
    }

    pub fn install(&mut self, file: &str, form: Form) {
        let file = file.into_value();
        let ns = self.cluster.namespace_named(text(&file["namespace"]));
        self.namespaces.insert(ns.name.clone());
        let enforced = self.configurations.len();
        for entry in items(&file["entries"]) {
            let entry = match &entry["ha"] {
                changes if form == Form::HighlyAvailable && changes.is_object() => {
                    entry.clone().with(changes)
                }
                _ => entry.clone(),
            };
            let entry = entry.with("ha: null").to_string();
            let mut each = Vec::from_iter(self.workers.iter().map(|it| entry.replace("$NODE", it)));
            each.dedup();
            for entry in each {
                self.add(&ns, serde_json::from_str(&entry).unwrap());
            }
        }
        self.cluster.enforce(&self.configurations[enforced..]);
    }

    fn add(&mut self, ns: &Namespace, entry: Value) {
        if entry["run"].is_string() {
            self.app(ns, serde_json::from_value(entry).unwrap());
        } else if entry["budget"].is_string() {
            self.budget(ns, serde_json::from_value(entry).unwrap());
        } else if entry["kind"].is_string() {
            self.object(ns, entry);
        }
    }

    /// Defines its kind first, if that is not Kubernetes' own.
    fn object(&mut self, ns: &Namespace, object: Value) {
        let kind = text(&object["kind"]);
        if let Some((group, version)) = text(&object["apiVersion"]).split_once('/')
            && !group.ends_with(".k8s.io")
            && self.objects.iter().all(|it| it["kind"] != kind)
        {
            let is_global = group.ends_with("gatekeeper.sh");
            let scope = if is_global { "Cluster" } else { "Namespaced" };
            let definition = namespaced_crd(group, version, kind);
            self.cluster
                .apply(definition.with(json!({"spec": {"scope": scope}})));
        }
        self.objects.push(ns.apply(object));
    }

    fn ownership(&self, owner: Option<(String, String)>) -> Value {
        owner.map_or(json!({}), |(kind, name)| {
            let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == name;
            owned_by(self.objects.iter().find(is_it).unwrap())
        })
    }

    fn app(&mut self, ns: &Namespace, app: App) {
        let (name, replicas) = (&app.run, app.replicas.unwrap_or(1));
        let labels = app.labels.unwrap_or(json!({"app": name}));
        let homes = Vec::from_iter((0..replicas).map(|_| {
            self.turn += 1;
            let next = &self.workers[self.turn % self.workers.len()];
            app.node.as_ref().unwrap_or(next).clone()
        }));
        let mut spec = pod("", "", "")["spec"].take().with("nodeName: null");
        spec = spec.with(app.spec.unwrap_or(json!({})));
        if let Some(volume) = app.volume {
            spec["volumes"] = claim(ns, volume, &homes[0]);
        }
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let made = self.pods.len();
        match app.kind.as_str() {
            "Pod" => {
                let pod = ns.confine(pod(name, &homes[0], "").with("metadata: {labels: null}"));
                let pod = pod.with(template).with(self.ownership(app.owner));
                self.pods.push(ns.apply(pod));
            }
            "Job" => {
                let template = template.with("spec: {restartPolicy: OnFailure}");
                let job = ns.apply(job(name).with(json!({"spec": {"template": template}})));
                let done = readiness(false).with("phase: Succeeded");
                self.start(&job, &homes, &json!({"status": done}));
            }
            kind => {
                let kind = if kind.is_empty() { "Deployment" } else { kind };
                let stored = ns.apply(object("apps/v1", kind, name).with(json!({
                    "metadata": {"labels": labels},
                    "spec": {
                        "replicas": (kind == "Deployment").then_some(replicas),
                        "selector": {"matchLabels": labels},
                        "template": template,
                    },
                })));
                self.run(&stored, &homes);
            }
        }
        if !app.webhooks.is_empty() {
            let server = Webhook::behind_service(ns, name, |_| Reply::Allow);
            let mut selector = labels.clone();
            // In a patch, null removes the label that the stand-in's Service selects by.
            selector["app"] = labels["app"].clone();
            ns.patch(
                &ns.confine(service(name)),
                json!({"spec": {"selector": selector}}),
            );
            self.objects.push(ns.confine(service(name)));
            ns.apply(endpoint_slice(name, &self.pods[made..]));
            for fields in app.webhooks {
                let configuration = match fields["mutating"] == true {
                    true => server.mutating(text(&fields["name"]), &[]),
                    false => server.validating(text(&fields["name"]), &[]),
                };
                let fields = fields.with("mutating: null");
                self.configurations
                    .push(configuration.with_at("/webhooks/0", fields));
            }
            self.webhooks.push(server);
        }
    }

    /// Gives a stored Deployment its Pods on `homes`, or a DaemonSet one wherever it tolerates the taints.
    pub fn run(&mut self, stored: &Value, homes: &[String]) {
        let spec = &stored["spec"];
        let status = if stored["kind"] == "DaemonSet" {
            let is_tolerant = spec["template"]["spec"]["tolerations"].is_array();
            let open =
                (self.nodes.iter()).filter(|it| is_tolerant || it["spec"]["taints"].is_null());
            let homes = Vec::from_iter(open.map(|it| text(&it["metadata"]["name"]).to_owned()));
            self.start(stored, &homes, &json!({}));
            json!({"desiredNumberScheduled": homes.len(), "numberReady": homes.len()})
        } else {
            let meta = &stored["metadata"];
            let set = object(
                "apps/v1",
                "ReplicaSet",
                &format!("{}-1", text(&meta["name"])),
            );
            let set = within(text(&meta["namespace"]), set).with(owned_by(stored)).with(json!({
                "spec": {"replicas": homes.len(), "selector": spec["selector"], "template": spec["template"]},
            }));
            self.start(&self.cluster.apply(set), homes, &json!({}));
            json!({"replicas": homes.len(), "readyReplicas": homes.len(), "availableReplicas": homes.len()})
        };
        self.cluster.patch_status(stored, status);
    }

    fn start(&mut self, owner: &Value, homes: &[String], changes: &Value) {
        let (meta, template) = (&owner["metadata"], &owner["spec"]["template"]);
        for (index, home) in homes.iter().enumerate() {
            let pod = pod(&format!("{}-{index}", text(&meta["name"])), home, "");
            let pod = within(text(&meta["namespace"]), pod).with("metadata: {labels: null}");
            let pod = pod.with(template).with(owned_by(owner)).with(changes);
            self.pods.push(self.cluster.apply(pod));
        }
    }

    /// As the kubelet of `node` shows a static Pod.
    pub fn mirror(&self, node: &str, manifest: Value) {
        let stored = self.nodes.iter().find(|it| it["metadata"]["name"] == node);
        let name = format!("{}-{node}", text(&manifest["metadata"]["name"]));
        self.cluster
            .apply(manifest.with(owned_by(stored.unwrap())).with(json!({
                "metadata": {"name": name, "annotations": {"kubernetes.io/config.mirror": "hash"}},
                "spec": {"nodeName": node},
                "status": readiness(true).with("phase: Running"),
            })));
    }

    fn budget(&self, ns: &Namespace, it: Budget) {
        let is_selected = |pod: &&Value| {
            let labels = &pod["metadata"]["labels"];
            pod["metadata"]["namespace"] == ns.name && labels.clone().with(&it.labels) == *labels
        };
        let count = self.pods.iter().filter(is_selected).count() as u32;
        let desired = it
            .min_available
            .unwrap_or_else(|| count - it.max_unavailable.unwrap());
        let mut budget = counted_budget(&it.budget, "", [desired, count, count]);
        budget["spec"] = json!({"selector": {"matchLabels": it.labels}})
            .with(json!({"minAvailable": it.min_available, "maxUnavailable": it.max_unavailable}));
        ns.apply(budget.with(self.ownership(it.owner)));
    }
}

/// A Pod's `volumes`: one claim, which is bound.
fn claim(ns: &Namespace, volume: Volume, home: &str) -> Value {
    let name = unique("data");
    let (size, modes) = (json!({"storage": "1Gi"}), ["ReadWriteOnce"]);
    let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [home]});
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}});
    ns.apply(
        object("v1", "PersistentVolume", &name).with(json!({"spec": {
            "capacity": size, "accessModes": modes,
            "csi": {"driver": "csi.example.com", "volumeHandle": name},
            "nodeAffinity": (volume == Volume::Local).then_some(affinity),
        }})),
    );
    ns.apply(object("v1", "PersistentVolumeClaim", &name).with(json!({
        "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": name},
        "status": {"phase": "Bound"},
    })));
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}])
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let cluster = self.cluster;
        cluster.lift(&self.configurations);
        self.objects.iter().for_each(|it| cluster.delete(it));
        let at_once = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        let clear = |path: &str| cluster.request("DELETE", path, Some(&at_once)).ok();
        for namespace in &self.namespaces {
            for (root, resource) in [
                ("api/v1", "pods"),
                ("apis/apps/v1", "deployments"),
                ("apis/apps/v1", "replicasets"),
                ("apis/apps/v1", "daemonsets"),
                ("apis/batch/v1", "jobs"),
                ("apis/policy/v1", "poddisruptionbudgets"),
            ] {
                clear(&format!("/{root}/namespaces/{namespace}/{resource}"));
            }
        }
        clear("/api/v1/nodes");
    }
}
