//! What the cluster shows of an upgrade at one moment.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use futures_util::future::join3;
use jiff::Timestamp;

use super::{
    aim::{self, Aim, Release},
    traces::{self, Traces},
};
use crate::{
    cluster::{Query, Snapshot},
    findings::{Code, Finding, Outcome},
    knowledge::{
        admission,
        drain::{Flags, under_way},
        kubeadm::pods_labelled,
        landing::stragglers::{self, COMPONENTS},
        nodes,
        plans::{self, Step, Turn, Work, plan::Plan, release},
    },
    model::{
        Fact, Node,
        Outlook::{Permanent, Unknown},
        Pod, names_of, namespaces_of,
    },
    settings::Settings,
};

pub struct Sight {
    pub now: Timestamp,
    pub target: Release,
    pub is_target_given: bool,
    pub server_version: Option<String>,
    /// All of the cluster's.
    pub all_nodes: Vec<Rc<Node>>,
    /// Those that are followed.
    pub nodes: Vec<Rc<Node>>,
    pub static_pods: Rc<Vec<stragglers::Pod>>,
    pub plans: Rc<Vec<Plan>>,
    pub works: Vec<Work>,
    pub cordons: BTreeMap<String, Cordon>,
    pub traces: Traces,
}

#[derive(Default)]
pub struct Cordon {
    pub since: Option<Timestamp>,
    /// The Pods that a drain has yet to see go.
    pub left: Vec<Rc<Pod>>,
    /// Each of those is leaving, or is held by a budget. A drain leaves no others for long.
    pub has_met_a_drain: bool,
    /// When one of their budgets was last spent or regained.
    pub budget_turned_at: Option<Timestamp>,
}

impl Sight {
    /// None if it cannot be had, and then `outcome` has a blocker that says why.
    pub async fn read(
        settings: &Settings,
        snapshot: &Snapshot<'_>,
        aim: &mut Aim,
        outcome: &mut Outcome,
    ) -> Option<Self> {
        let (all_nodes, static_pods, plans) = join3(
            snapshot.nodes(),
            pods_labelled::<stragglers::Pod>(snapshot, "tier=control-plane"),
            plans::all(snapshot, &Query::default()),
        )
        .await;
        let all_nodes = needed(snapshot, "the Nodes", all_nodes, outcome);
        let static_pods = needed(snapshot, "the control plane's Pods", static_pods, outcome);
        let plans = outcome
            .require(snapshot, "the Plans", plans)
            .unwrap_or_default();
        let mut choice = Outcome::default();
        let mut chosen = BTreeSet::from_iter(nodes::chosen(settings, &all_nodes, &mut choice));
        let mut followed = all_nodes.clone();
        followed.retain(|node| chosen.remove(node.name()));
        if !outcome.blocks() {
            outcome.extend(
                choice
                    .findings
                    .into_iter()
                    .chain(chosen.into_iter().map(nodes::missing)),
            );
        }
        // That label is how an operator gives up on a node.
        let of_releases = || plans.iter().filter(|it| release::aimed_at(it).is_some());
        followed
            .retain(|node| !of_releases().any(|it| it.selects(node) && it.is_disabled_on(node)));

        let tags = |nodes: &[Rc<Node>]| {
            let pods = static_pods
                .iter()
                .filter(|it| nodes.iter().any(|node| node.name() == it.node()));
            let tag = |pod: &stragglers::Pod| {
                let name = COMPONENTS
                    .iter()
                    .find(|name| pod.has_label("component", name))?;
                Some(pod.tag_of(name).to_owned())
            };
            Vec::from_iter(pods.filter_map(tag))
        };
        let at_work = plans
            .iter()
            .filter(|it| followed.iter().any(|node| it.is_applying(node)));
        let at_work = Vec::from_iter(at_work.filter_map(release::aimed_at));
        aim.forget_if_passed(&followed, &[tags(&followed), at_work].concat());
        let ours = plans
            .iter()
            .filter(|it| followed.iter().any(|node| it.selects(node)));
        let (planned, applied): (Vec<_>, Vec<_>) = ours.partition(|it| it.has_work(&followed));
        let [planned, applied] =
            [planned, applied].map(|it| it.into_iter().filter_map(release::aimed_at));
        let server_version = snapshot.version().found().cloned();
        let tags = tags(&all_nodes);
        let running = aim::leading(&all_nodes)
            .chain(tags.iter().map(String::as_str))
            .chain(server_version.as_deref());
        let target = aim.target(planned, applied, running);
        if !outcome.blocks() && (followed.is_empty() || target.is_none()) {
            let nothing =
                Finding::blocker(Code::NodeMissing, Unknown, "There is no node to follow.");
            outcome.absorb(
                nothing
                    .remedy("Name nodes that the cluster has.")
                    .command("kubectl get nodes"),
            );
        }
        let target = target.filter(|_| !outcome.blocks())?;
        let is_wanted = |release: &str| target.goal().is_reached_by(release);
        let mut sight = Self {
            works: Work::all(snapshot, &plans, &followed, is_wanted, outcome).await,
            now: snapshot.now(),
            is_target_given: aim.is_given(),
            nodes: followed,
            cordons: BTreeMap::new(),
            traces: Traces::default(),
            target,
            server_version,
            all_nodes,
            static_pods,
            plans,
        };
        sight.cordons = sight.cordons(settings, snapshot, outcome).await;
        (!outcome.blocks()).then_some(sight)
    }

    /// The Plan that is being applied to a node.
    pub fn turn_of(&self, node: &Node) -> Option<(&Work, &Turn)> {
        let all = self.works.iter();
        let mut turns = all.flat_map(|work| work.turns.iter().map(move |turn| (work, turn)));
        turns.find(|(_, turn)| turn.node.name() == node.name())
    }

    pub fn has_new_kubelet(&self, node: &Node) -> bool {
        (self.target.goal()).is_reached_by(&node.status.node_info.kubelet_version)
    }

    /// Whether a Plan for the target has marked the node as done.
    pub fn is_marked_done(&self, node: &Node) -> bool {
        let is_ours = |it: &Plan| {
            release::aimed_at(it).is_some_and(|it| self.target.goal().is_reached_by(&it))
        };
        (self.plans.iter())
            .any(|it| it.selects(node) && !it.has_yet_to_upgrade(node) && is_ours(it))
    }

    /// Whether a node has yet to get the target, or a Plan is being applied.
    pub fn is_unfinished(&self) -> bool {
        let is_old = |node: &Node, name: &str| {
            let pod = self.static_pod(name, node);
            pod.is_some_and(|it| !self.target.goal().is_reached_by(it.tag_of(name)))
        };
        let is_behind = |node: &Node| {
            !self.has_new_kubelet(node) || COMPONENTS.iter().any(|name| is_old(node, name))
        };
        self.nodes.iter().any(|it| is_behind(it))
            || self.works.iter().any(|it| !it.turns.is_empty())
    }

    pub fn static_pod(&self, component: &str, node: &Node) -> Option<&stragglers::Pod> {
        let mut pods = self.static_pods.iter();
        pods.find(|it| it.node() == node.name() && it.has_label("component", component))
    }

    /// Those of a drain that this cordoned node may be in.
    fn flags(&self, settings: &Settings, node: &Node) -> Option<Flags> {
        match self.turn_of(node) {
            Some((work, turn)) => work
                .flags()
                .filter(|_| turn.step(&work.plan) == Step::Draining),
            None => Some(Flags::of(settings)),
        }
    }

    async fn cordons(
        &self,
        settings: &Settings,
        snapshot: &Snapshot<'_>,
        outcome: &mut Outcome,
    ) -> BTreeMap<String, Cordon> {
        let cordoned = self.nodes.iter().map(Rc::as_ref);
        let cordoned = cordoned.filter(|it| it.spec.unschedulable && settings.drains(it.name()));
        let cordoned = Vec::from_iter(cordoned);
        // A cluster at rest has its cordons too, and then no Pod need be watched.
        let is_at_rest = !self.is_target_given && !self.is_unfinished();
        let mut drained = cordoned.clone();
        drained.retain(|it| !is_at_rest && self.flags(settings, it).is_some());
        let pods = snapshot.pods_on(&names_of(&drained)).await;
        let pods = needed(snapshot, "the Pods", pods, outcome);
        let budgets = snapshot
            .budgets(&namespaces_of(&pods))
            .await
            .found_or_default();
        let is_met = |pod: &Rc<Pod>| {
            pod.metadata.deletion_timestamp.is_some() || budgets.hold(pod).is_some()
        };
        let mut cordons = BTreeMap::new();
        for node in cordoned {
            let flags = self.flags(settings, node);
            let left = flags.map(|flags| under_way::left(node, &pods, &flags));
            let mut left = left.unwrap_or_default();
            let has_met_a_drain = !left.is_empty() && left.iter().all(is_met);
            // Some upgrade the kubelet first and drain afterwards, but most never drain again.
            if self.has_new_kubelet(node) && self.turn_of(node).is_none() && !has_met_a_drain {
                left.clear();
            }
            let covering = left.iter().flat_map(|pod| budgets.covering(pod));
            let turns =
                covering.filter_map(|it| it.status.conditions.get("DisruptionAllowed")?.since());
            let cordon = Cordon {
                since: traces::cordoned_at(snapshot, node).await,
                budget_turned_at: turns.max(),
                has_met_a_drain,
                left,
            };
            cordons.insert(node.name().to_owned(), cordon);
        }
        cordons
    }
}

/// Without it there is no picture, so a read that is forbidden blocks too.
fn needed<T: Default>(snapshot: &Snapshot, what: &str, fact: Fact<T>, outcome: &mut Outcome) -> T {
    let Fact::Unreadable(failure) = fact else {
        return fact.found_or_default();
    };
    let is_forbidden = failure.is_forbidden();
    let mut finding = admission::unread(&snapshot.url().to_string(), what, failure);
    if is_forbidden {
        finding.outlook = Permanent;
        finding = finding.remedy(format!("Let this user list and watch {what}."));
    }
    outcome.absorb(finding.concerning(what));
    T::default()
}
