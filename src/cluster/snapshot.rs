//! The cluster's stored objects, for one round. Each list is read when first wanted, and shared.
//!
//! Work on a few nodes reads only their share. Once a round lists all Pods or all Nodes, narrower
//! questions are answered from that list.

use std::{cell::Cell, collections::BTreeSet, rc::Rc, time::Duration};

use futures_util::future::join;
use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{self as core, Namespace, Service},
    discovery::v1::EndpointSlice,
    policy::v1::PodDisruptionBudget,
};
use kube::core::{Expression, Selector, SelectorExt};
use tokio::time::{Instant, sleep};

use super::{
    Query, Server, ServerStatus, each,
    memo::Memo,
    metrics::Metrics,
    reads::{Pages, Readable},
    transport::ServerUrl,
};
use crate::model::{
    Backends, Budget, Budgets, Fact, Meta, NAME_LABEL, Namespaces, Node, Partial, Phase, Pod,
    ServiceName, Target, Webhook, WebhookConfiguration,
};

/// The server goes through all Pods for each list, so for more nodes one list of all is cheaper.
const MOST_NODE_LISTS: usize = 4;
/// A watch lists only once, and those of single nodes hold far less than one of all Pods.
const MOST_NODE_WATCHES: usize = 1000;
/// More names would make a long URL.
const MOST_NAMESPACES: usize = 64;
/// A small cluster's Nodes all come in this first page, and a large one's cost little.
const FIRST_NODES: u32 = 20;
const POLL: Duration = Duration::from_millis(250);
/// Mutating policies are at one of these, depending on the server's version and flags.
const POLICY_VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];

pub type List<T> = Fact<Rc<Vec<T>>>;

pub struct Snapshot<'a> {
    /// Stored objects are the same on every server, so one is asked.
    server: &'a Server,
    /// The servers that are up, that one first.
    up: &'a [&'a ServerStatus],
    memo: Memo,
    lists_all_pods: Cell<bool>,
    lists_all_nodes: Cell<bool>,
}

impl<'a> Snapshot<'a> {
    /// None if no server is up.
    pub fn of(up: &'a [&'a ServerStatus]) -> Option<Self> {
        Some(Self {
            server: &up.first()?.server,
            up,
            memo: Memo::default(),
            lists_all_pods: Cell::new(false),
            lists_all_nodes: Cell::new(false),
        })
    }

    pub fn version(&self) -> &'a Fact<String> {
        &self.up[0].version
    }

    /// Each server's.
    pub fn versions(&self) -> impl Iterator<Item = (&'a ServerUrl, &'a Fact<String>)> + use<'a> {
        self.up
            .iter()
            .map(|status| (&status.server.url, &status.version))
    }

    /// Each server's `/metrics`.
    pub async fn metrics(&self) -> Vec<(&'a ServerUrl, Fact<Metrics>)> {
        each(self.up.iter().map(async |ServerStatus { server, .. }| {
            let read =
                async { Fact::from(server.get_path("/metrics").await.and_then(Metrics::new)) };
            (
                &server.url,
                self.memo.once(server.url.to_string(), read).await,
            )
        }))
        .await
    }

    pub fn url(&self) -> &ServerUrl {
        &self.server.url
    }

    pub fn now(&self) -> Timestamp {
        self.server.now()
    }

    pub async fn get<T: Readable>(&self, target: &Target) -> Fact<T> {
        self.memo
            .once(format!("{target:?}"), self.server.get(target, false))
            .await
    }

    /// For other work that several checks would do alike in one round.
    pub async fn once<T: Clone + 'static>(&self, key: String, work: impl Future<Output = T>) -> T {
        self.memo.once(key, work).await
    }

    /// Safe for any kind: a Secret's data stays on the server.
    pub async fn metadata(&self, target: &Target) -> Fact<Meta> {
        let read = self.server.get::<Partial>(target, true);
        let partial = self
            .memo
            .once(format!("metadata of {target:?}"), read)
            .await;
        partial.map(|it| it.metadata)
    }

    pub async fn list<T: Readable>(&self, target: &Target, query: &Query) -> List<T> {
        let read = self.read_list(target, query);
        // It is the same list, whether or not the verdict rests on it.
        let query = Query {
            is_spare: false,
            ..query.clone()
        };
        self.memo.once(format!("{target:?} {query:?}"), read).await
    }

    pub async fn all<T: Readable>(&self, target: Target) -> List<T> {
        self.list(&target, &Query::default()).await
    }

    /// For an explanation: none if they cannot be read.
    pub async fn names(&self, target: Target) -> Vec<String> {
        let query = Query::default().metadata_only();
        let all = self.list::<Partial>(&target, &query).await;
        let all = all.found_or_default();
        all.iter().map(|it| it.metadata.name.clone()).collect()
    }

    pub async fn serves(&self, target: &Target) -> Fact<()> {
        self.server.serves(target).await
    }

    /// For a kind that few clusters have. RBAC forbids a list before it looks whether there is one.
    pub async fn list_if_served<T: Readable>(&self, target: &Target, query: &Query) -> List<T> {
        match self.server.serves(target).await {
            Fact::Found(()) => self.list(target, query).await,
            other => other.and_then(|()| None),
        }
    }

    async fn read_list<T: Readable>(&self, target: &Target, query: &Query) -> List<T> {
        let pages = self.server.list(target, query, Pages::default()).await;
        pages.map(|pages| Rc::new(pages.items))
    }

    /// For what one look cannot tell: whether the list comes to be `wanted` within `time`.
    pub async fn comes_to<T: Readable>(
        &self,
        target: &Target,
        query: &Query,
        time: Duration,
        wanted: impl Fn(&[T]) -> bool,
    ) -> bool {
        let end = (Instant::now() + time).min(self.server.deadline - POLL);
        while Instant::now() + POLL < end {
            sleep(POLL).await;
            if self
                .read_list(target, query)
                .await
                .found()
                .is_some_and(|items| wanted(items))
            {
                return true;
            }
        }
        false
    }

    async fn first_page_of_nodes(&self) -> Fact<Pages<Rc<Node>>> {
        let target = Target::of::<core::Node>();
        let query = Query {
            first: Some(FIRST_NODES),
            ..Query::default()
        };
        let read = self.server.list(&target, &query, Pages::default());
        self.memo.once("nodes".into(), read).await
    }

    /// Some of the Nodes, and none only if there are none.
    pub async fn first_nodes(&self) -> Fact<Vec<Rc<Node>>> {
        self.first_page_of_nodes().await.map(|page| page.items)
    }

    pub async fn nodes(&self) -> Fact<Vec<Rc<Node>>> {
        self.lists_all_nodes.set(true);
        let read = async {
            let pages = match self.first_page_of_nodes().await {
                Fact::Found(first) if first.next.is_some() => {
                    self.server
                        .list(&Target::of::<core::Node>(), &Query::default(), first)
                        .await
                }
                whole => whole,
            };
            pages.map(|pages| pages.items)
        };
        self.memo.once("nodes".into(), read).await
    }

    /// Without a request: absent unless the round has listed them.
    pub async fn nodes_if_listed(&self) -> Fact<Vec<Rc<Node>>> {
        match self.lists_all_nodes.get() {
            true => self.nodes().await,
            false => Fact::Absent,
        }
    }

    pub async fn nodes_labelled(&self, selector: Selector) -> Fact<Vec<Rc<Node>>> {
        let first = self.first_page_of_nodes().await;
        if first.found().is_some_and(|first| first.next.is_some()) && !self.lists_all_nodes.get() {
            let listed = self
                .list(&Target::of::<core::Node>(), &Query::labelled(selector))
                .await;
            return listed.map(Rc::unwrap_or_clone);
        }
        self.nodes()
            .await
            .map(|all| kept(&all, |node| selector.matches(&node.metadata.labels)))
    }

    pub async fn cordoned_nodes(&self) -> Fact<Vec<Rc<Node>>> {
        if self.lists_all_nodes.get() {
            let all = self.nodes().await;
            return all.map(|all| kept(&all, |node| node.spec.unschedulable));
        }
        let query = Query::field("spec.unschedulable", "true");
        let listed = self.list(&Target::of::<core::Node>(), &query).await;
        listed.map(Rc::unwrap_or_clone)
    }

    pub async fn node(&self, name: &str) -> Fact<Meta> {
        if self.lists_all_nodes.get()
            && let Fact::Found(all) = self.nodes().await
        {
            let found = all.iter().find(|node| node.metadata.name == name);
            return found.map_or(Fact::Absent, |node| Fact::Found(node.metadata.clone()));
        }
        self.metadata(&Target::of::<core::Node>().named(name)).await
    }

    /// Those that are `wanted`: from the list of all Pods if the round reads that, else from the
    /// narrower one that `namespace` and `query` give.
    async fn pods(
        &self,
        namespace: Option<&str>,
        query: Query,
        wanted: impl Fn(&Pod) -> bool,
    ) -> Fact<Vec<Rc<Pod>>> {
        let mut target = Target::of::<core::Pod>();
        let listed = if self.lists_all_pods.get() {
            self.all(target).await
        } else {
            target.namespace = namespace.map(str::to_owned);
            self.list(&target, &query).await
        };
        let is_within = |pod: &Pod| namespace.is_none_or(|name| name == pod.metadata.namespace);
        listed.map(|pods| kept(&pods, |pod| is_within(pod) && wanted(pod)))
    }

    pub async fn all_pods(&self) -> Fact<Vec<Rc<Pod>>> {
        self.lists_all_pods.set(true);
        self.pods(None, Query::default(), |_| true).await
    }

    pub async fn scheduled_pods(&self) -> Fact<Vec<Rc<Pod>>> {
        let all = self.all_pods().await;
        all.map(|all| kept(&all, |pod| !pod.node().is_empty()))
    }

    pub async fn pods_on_node(&self, node: &str) -> Fact<Vec<Rc<Pod>>> {
        self.pods(None, Query::field("spec.nodeName", node), |pod| {
            pod.node() == node
        })
        .await
    }

    pub async fn pods_on(&self, nodes: &BTreeSet<&str>) -> Fact<Vec<Rc<Pod>>> {
        let most = match self.server.mirror {
            Some(_) => MOST_NODE_WATCHES,
            None => MOST_NODE_LISTS,
        };
        if nodes.len() > most {
            return self
                .scheduled_pods()
                .await
                .map(|all| kept(&all, |pod| nodes.contains(pod.node())));
        }
        let lists = each(nodes.iter().map(|node| self.pods_on_node(node))).await;
        Fact::from_iter(lists).map(|lists| lists.concat())
    }

    pub async fn pods_labelled(&self, namespace: &str, selector: &Selector) -> Fact<Vec<Rc<Pod>>> {
        let wanted = |pod: &Pod| selector.matches(&pod.metadata.labels);
        self.pods(Some(namespace), Query::labelled(selector), wanted)
            .await
    }

    pub async fn pods_anywhere(&self, key: &str, value: &str) -> Fact<Vec<Rc<Pod>>> {
        let label = format!("{key}={value}");
        let read = self.pods(None, Query::labelled(&label), |it| it.has_label(key, value));
        // Each of an operator's budgets asks, and the list of all Pods is long.
        self.memo.once(label, read).await
    }

    /// As a list, which needs no other right than the rest of a drain.
    pub async fn pods_named(&self, namespace: &str, name: &str) -> Fact<Vec<Rc<Pod>>> {
        let wanted = |pod: &Pod| pod.metadata.name == name;
        self.pods(Some(namespace), Query::field("metadata.name", name), wanted)
            .await
    }

    /// At least those in `namespaces`.
    pub async fn budgets(&self, namespaces: &BTreeSet<&str>) -> Fact<Budgets> {
        let all = Target::of::<PodDisruptionBudget>();
        let is_watched = self.server.mirror.is_some() && !namespaces.is_empty();
        let targets = if self.lists_all_pods.get() || is_watched {
            vec![all]
        } else {
            namespaces
                .iter()
                .map(|name| all.clone().within(name))
                .collect()
        };
        let lists = each(targets.into_iter().map(|it| self.all::<Rc<Budget>>(it))).await;
        Fact::from_iter(lists)
            .map(|lists| lists.iter().flat_map(|list| list.iter().cloned()).collect())
    }

    /// The labels of at least these.
    pub async fn namespaces(&self, names: &BTreeSet<&str>) -> Fact<Namespaces> {
        let query = match names.len() {
            0 => return Fact::Found(Namespaces::default()),
            1..=MOST_NAMESPACES if !self.lists_all_pods.get() => {
                let names = names.iter().map(|name| name.to_string()).collect();
                Query::labelled(Expression::In(NAME_LABEL.into(), names))
            }
            _ => Query::default(),
        };
        let listed = self
            .list::<Partial>(&Target::of::<Namespace>(), &query.metadata_only())
            .await;
        let entry =
            |Partial { metadata }: &Partial| (metadata.name.clone(), metadata.labels.clone());
        listed.map(|all| Namespaces(all.iter().map(entry).collect()))
    }

    pub async fn webhooks(&self) -> List<Webhook> {
        let of = async |phase: Phase| {
            let target = phase.target("v1", "webhookconfigurations");
            let (query, pages) = (Query::default(), Pages::<WebhookConfiguration>::default());
            let listed = self.server.list(&target, &query, pages).await;
            listed.map(|all| {
                Vec::from_iter(all.items.into_iter().flat_map(|it| it.into_webhooks(phase)))
            })
        };
        let read = async {
            Fact::from_iter(each(Phase::BOTH.map(of)).await).map(|both| Rc::new(both.concat()))
        };
        self.memo.once("webhooks".into(), read).await
    }

    pub async fn backends(&self, name: &ServiceName) -> Backends {
        let service = Target::of::<Service>()
            .within(&name.namespace)
            .named(&name.name);
        let slices = Target::of::<EndpointSlice>().within(&name.namespace);
        let query = Query::labelled(format!("kubernetes.io/service-name={}", name.name));
        let (service, slices) = join(self.get(&service), self.list(&slices, &query)).await;
        Backends {
            name: name.clone(),
            service,
            slices,
        }
    }

    /// The Pods that a webhook's Service selects, ready or not.
    pub async fn pods_behind(&self, backends: &Backends) -> Fact<Vec<Rc<Pod>>> {
        match backends.selector() {
            Some(selector) => {
                self.pods_labelled(&backends.name.namespace, &selector)
                    .await
            }
            None => Fact::Absent,
        }
    }

    /// `resource` is "admissionpolicies" or "admissionpolicybindings".
    pub async fn policy_objects<T: Readable>(&self, phase: Phase, resource: &str) -> List<T> {
        at_served_version(async |version| self.all(phase.target(version, resource)).await).await
    }

    pub async fn policy_object<T: Readable>(
        &self,
        phase: Phase,
        resource: &str,
        name: &str,
    ) -> Fact<T> {
        at_served_version(async |version| {
            self.get(&phase.target(version, resource).named(name)).await
        })
        .await
    }
}

fn kept<T>(all: &[Rc<T>], wanted: impl Fn(&T) -> bool) -> Vec<Rc<T>> {
    all.iter().filter(|item| wanted(item)).cloned().collect()
}

async fn at_served_version<T>(read: impl AsyncFn(&str) -> Fact<T>) -> Fact<T> {
    for version in POLICY_VERSIONS {
        match read(version).await {
            Fact::Absent => {}
            fact => return fact,
        }
    }
    Fact::Absent
}
