//! Small clusters for the table tests.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use super::{
    findings::Story,
    forecast::{Forecast, Order, forecast},
    replacements::{Replacement, Replacements},
    scheduler::{Filter, Refusal},
    state::State,
    survey::{self, Stored, volumes::Volume},
    templates::Sequence,
    world::World,
};
use crate::{
    findings::{Code, Finding},
    fixtures::*,
    model::{Budget, Budgets, Namespaces, Node, Object, Outlook, Pod},
};

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The `app` of a pending Pod.
pub const NEW: &str = "new";
const NAMESPACE: &str = "shop";

pub fn cores(count: u32) -> Value {
    json!({"containers": [{"resources": {"requests": {"cpu": count}}}]})
}

pub fn pinned(node: &str) -> Value {
    json!({"nodeSelector": {HOST: node}})
}

pub fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

pub fn apart_from(app: &str, key: &str) -> Value {
    json!({"affinity": {"podAntiAffinity": {REQUIRED: [term(app, key)]}}})
}

pub fn beside(app: &str, key: &str) -> Value {
    json!({"affinity": {"podAffinity": {REQUIRED: [term(app, key)]}}})
}

/// Of the Pods of [`NEW`], over the zones.
pub fn spread(changes: &str) -> Value {
    let constraint = term(NEW, ZONE).with("{maxSkew: 1, whenUnsatisfiable: DoNotSchedule}");
    json!({"topologySpreadConstraints": [constraint.with(changes)]})
}

#[derive(Clone, Default)]
pub struct Scene {
    nodes: Vec<Value>,
    pods: Vec<Value>,
    budgets: Vec<Value>,
    volumes: Vec<Value>,
    refused: Vec<&'static str>,
    ordered: Vec<&'static str>,
    pub min_ready: Duration,
    pub has_autoscaler: bool,
    pub has_own_scheduler: bool,
    /// So many of the last nodes.
    pub undrained: usize,
    pub is_a_plan: bool,
}

impl Scene {
    pub fn on(nodes: &[Value]) -> Self {
        Self {
            nodes: nodes.into(),
            ..Self::default()
        }
    }

    /// `a` and `b` in the east, and `c` in the west, with 8 cores each.
    pub fn in_zones() -> Self {
        let zones = [("a", "east"), ("b", "east"), ("c", "west")];
        Self::on(&zones.map(|(name, zone)| node(name).with(labelled(json!({ZONE: zone})))))
    }

    pub fn node(mut self, name: &str, changes: impl Manifest) -> Self {
        let node = self
            .nodes
            .iter_mut()
            .find(|it| it["metadata"]["name"] == name)
            .unwrap();
        *node = node.take().with(changes);
        self
    }

    /// A ReplicaSet with one Pod, APP-NUMBER, for each of the nodes that `homes` names.
    pub fn app(mut self, app: &str, homes: &str, spec: impl Manifest) -> Self {
        let (owner, spec) = (object("apps/v1", "ReplicaSet", app), spec.into_value());
        for (number, home) in homes.split(' ').enumerate() {
            let name = format!("{app}-{number}");
            let pod = pod(&name, home, app)
                .with(owned_by(&owner))
                .with(labelled(json!({"name": name})));
            self.pods
                .push(within(NAMESPACE, pod).with_at("/spec", &spec));
        }
        self
    }

    pub fn pod(mut self, name: &str, changes: impl Manifest) -> Self {
        let pod = self
            .pods
            .iter_mut()
            .find(|it| it["metadata"]["name"] == name)
            .unwrap();
        *pod = pod.take().with(changes);
        self
    }

    /// Changes all Pods so far.
    pub fn all(mut self, changes: impl Manifest) -> Self {
        let changes = changes.into_value();
        self.pods = self
            .pods
            .into_iter()
            .map(|pod| pod.with(&changes))
            .collect();
        self
    }

    pub fn pending(mut self, spec: impl Manifest) -> Self {
        self = self.app(NEW, "", spec);
        let last = self
            .pods
            .pop()
            .unwrap()
            .with(labelled(json!({"name": "pending"})));
        self.pods
            .push(last.with("status: {phase: Pending, conditions: []}"));
        self
    }

    pub fn budget(mut self, app: &str, spare: u32) -> Self {
        let own = self
            .pods
            .iter()
            .filter(|pod| pod["metadata"]["labels"]["app"] == app);
        let is_ready = |pod: &&Value| pod["status"]["conditions"][0]["status"] == "True";
        let (count, ready) = (
            own.clone().count() as u32,
            own.filter(is_ready).count() as u32,
        );
        let budget = counted_budget(app, app, [count - spare, count, ready]);
        self.budgets.push(within(NAMESPACE, budget));
        self
    }

    pub fn volume(mut self, claim: &str, volume: Value) -> Self {
        self.volumes.push(
            volume.with(json!({"spec": {"claimRef": {"namespace": NAMESPACE, "name": claim}}})),
        );
        self
    }

    pub fn refusing(mut self, app: &'static str) -> Self {
        self.refused.push(app);
        self
    }

    pub fn ordering(mut self, app: &'static str) -> Self {
        self.ordered.push(app);
        self
    }

    fn replacements(&self) -> Replacements {
        let of = |app: &&str| {
            let message = "Pod Security refuses it.";
            let refusal = Finding::blocker(Code::PodSecurityDenied, Outlook::Permanent, message);
            let replacement = Replacement {
                refusal: self.refused.contains(app).then_some(refusal),
                sequence: self.ordered.contains(app).then_some(Sequence {
                    first: 0,
                    end: 0,
                    min_ready: self.min_ready,
                }),
                ..Replacement::default()
            };
            (
                Object::within("ReplicaSet", NAMESPACE, app),
                Rc::new(replacement),
            )
        };
        Replacements(self.refused.iter().chain(&self.ordered).map(of).collect())
    }

    pub fn world(&self) -> World {
        let pods: Vec<Pod> = typed(json!(self.pods));
        let budgets = Budgets::from_iter(typed::<Vec<Rc<Budget>>>(json!(self.budgets)));
        let holding = pods.iter().filter(|pod| budgets.hold(pod).is_some());
        let holding = holding.flat_map(|pod| budgets.covering(pod));
        let world = survey::world(&Stored {
            nodes: &typed::<Vec<Rc<Node>>>(json!(self.nodes)),
            pods: &Vec::from_iter(&pods),
            ended: &[],
            movable: &vec![true; pods.len()],
            budgets: &budgets,
            namespaces: &Namespaces(typed(json!({NAMESPACE: {"team": NAMESPACE}}))),
            volumes: &typed::<Vec<Volume>>(json!(self.volumes)).iter().collect(),
            replacements: &self.replacements(),
            unplayed: &holding.map(|it| (it.object(), None)).collect(),
        });
        World {
            scored_as: (!self.has_own_scheduler).then_some(34..=34),
            ..world
        }
    }

    /// What each node says to a new Pod of this spec: "-" if it takes it.
    pub fn answers_to(self, spec: impl Manifest) -> String {
        let world = self.pending(spec).world();
        let state = State::new(&world);
        let filter = Filter::new(&state, world.pods.len() - 1).unwrap();
        let answer = |node| match filter.refusal(node) {
            None => "-".into(),
            Some(Refusal::Lacks(resource)) => world.resources[resource].clone(),
            Some(refusal) => format!("{refusal:?}"),
        };
        Vec::from_iter((0..world.nodes.len()).map(answer)).join(" ")
    }

    pub fn order(&self, serial: &str) -> Order {
        Order {
            control_plane: vec![],
            workers: (0..self.nodes.len() - self.undrained).map(Some).collect(),
            serial: vec![serial.parse().unwrap()],
            is_fixed: !self.is_a_plan,
            apart: [].into(),
            removes: vec![true; self.pods.len()],
            grace_period: None,
            evicts: true,
            waits: false,
        }
    }

    pub fn roll(&self, serial: &str) -> (Forecast, Vec<Finding>) {
        let (world, order, plan) = (
            self.world(),
            self.order(serial),
            Object::within("Plan", "up", "agents"),
        );
        let forecast = forecast(&world, &order, 1, Instant::now() + Duration::from_hours(1))
            .ok()
            .unwrap();
        let story = Story {
            world: &world,
            order: &order,
            forecast: &forecast,
            replacements: &self.replacements(),
            plan: self.is_a_plan.then_some(&plan),
            has_autoscaler: self.has_autoscaler,
        };
        let findings = [story.hangs(), story.aftermath()].concat();
        let largest_safe_serial = story.largest_safe_serial();
        (
            Forecast {
                largest_safe_serial,
                ..forecast
            },
            findings,
        )
    }
}
