//! Turns Pods' scheduling rules into the world's numbered sets of nodes and of Pods.

mod tastes;

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::{
    api::core::v1::{PodAffinityTerm, TopologySpreadConstraint},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::core::{Expression, Selector, SelectorExt};

use super::{Index, Stored, volumes::Reach};
use crate::{
    knowledge::rollout::world::{
        self, Footprint, Needs, NodeSet, PodId, Pull, SetId, Spread, Term, TermId, World,
    },
    model::{HOST_LABEL, Labels, Meta, Node, PodSpec, SCORED, scheduling, selector},
};

type Affinities = (Vec<TermId>, Vec<Pull>);

pub struct Rules<'a> {
    stored: &'a Stored<'a>,
    index: &'a Index<'a>,
    world: World,
    resources: HashMap<&'a str, usize>,
    keys: HashMap<String, usize>,
    terms: HashMap<String, TermId>,
    sets: HashMap<Vec<bool>, SetId>,
    reaches: HashMap<&'a str, SetId>,
    /// What replicas have in common is worked out once.
    affinities: HashMap<(&'a str, &'a str), Affinities>,
    needs: HashMap<(&'a str, &'a str, Option<&'a Labels>), Needs>,
}

impl<'a> Rules<'a> {
    pub fn new(stored: &'a Stored<'a>, index: &'a Index<'a>) -> Self {
        Self {
            stored,
            index,
            world: World {
                resources: SCORED.map(|it| it.0.into()).into(),
                ..World::default()
            },
            resources: SCORED.iter().map(|it| it.0).zip(0..).collect(),
            keys: HashMap::new(),
            terms: HashMap::new(),
            sets: HashMap::new(),
            reaches: HashMap::new(),
            affinities: HashMap::new(),
            needs: HashMap::new(),
        }
    }

    pub fn terms(&self) -> &[Term] {
        &self.world.terms
    }

    /// All of it but the Pods and the budgets.
    pub fn into_world(mut self) -> World {
        let node = |node: &Node| {
            let amount = |name| node.status.allocatable.0.get(name).copied().unwrap_or(0);
            world::Node {
                name: node.metadata.name.clone(),
                is_ready: node.is_ready(),
                is_troubled: !node.is_ready()
                    || node
                        .spec
                        .taints
                        .iter()
                        .any(|it| scheduling::is_temporary(it) && it.key != scheduling::CORDON),
                is_cordoned: node.spec.unschedulable,
                allocatable: self.world.resources.iter().map(amount).collect(),
            }
        };
        self.world.nodes = self.stored.nodes.iter().map(|it| node(it)).collect();
        self.world
    }

    pub fn footprint(&mut self, pod: PodId, spec: &'a PodSpec) -> Footprint {
        let metadata = &self.stored.pods[pod].metadata;
        let key = (metadata.namespace.as_str(), spec.rules.as_str());
        let (anti_affinity, pulls) = self.affinities.get(&key).cloned().unwrap_or_else(|| {
            let found = self.affinities(metadata, spec);
            self.affinities.insert(key, found.clone());
            found
        });
        let join = |pods: &mut Vec<PodId>| pods.extend((pods.last() != Some(&pod)).then_some(pod));
        for term in &anti_affinity {
            join(&mut self.world.terms[*term].carriers);
        }
        for pull in &pulls {
            join(&mut self.world.terms[pull.term].pullers);
        }
        self.world.lowest_priority = self.world.lowest_priority.min(spec.priority);
        let numbered = |(name, amount): &'a (String, i64)| {
            let names = &mut self.world.resources;
            let resource = *self
                .resources
                .entry(name)
                .or_insert_with(|| push(names, name.clone()));
            (resource, *amount)
        };
        Footprint {
            requests: spec.requests.iter().map(numbered).collect(),
            assumed: spec.assumed,
            host_ports: spec.host_ports.clone(),
            priority: spec.priority,
            anti_affinity,
            pulls,
        }
    }

    /// The terms that keep other Pods away, and those that count in the scores.
    fn affinities(&mut self, metadata: &Meta, spec: &PodSpec) -> (Vec<TermId>, Vec<Pull>) {
        let affinity = spec.placement().affinity;
        let (near, apart) = (&affinity.pod_affinity, &affinity.pod_anti_affinity);
        let preferred = [(near, 1), (apart, -1)].into_iter().flat_map(|(it, sign)| {
            let terms = it.preferred.iter();
            terms.map(move |it| (&it.pod_affinity_term, sign * i64::from(it.weight), false))
        });
        let required = near.required.iter().map(|term| (term, 1, true));
        let pull = |(term, weight, is_required)| Pull {
            term: self.affinity_term(metadata, term),
            weight,
            is_required,
        };
        let pulls = preferred.chain(required).map(pull).collect();
        let terms = apart.required.iter();
        let terms = terms.map(|term| self.affinity_term(metadata, term));
        (terms.collect(), pulls)
    }

    /// `admitted` is its replacement's spec, where that is known.
    pub fn needs(&mut self, id: PodId, admitted: Option<&'a PodSpec>) -> Needs {
        let pod = self.stored.pods[id];
        let (metadata, spec) = (&pod.metadata, admitted.unwrap_or(&pod.spec));
        let labels = spec
            .rules
            .contains("matchLabelKeys")
            .then_some(&metadata.labels);
        let key = (metadata.namespace.as_str(), spec.rules.as_str(), labels);
        let mut needs = self.needs.get(&key).cloned().unwrap_or_else(|| {
            let needs = self.by_rules(metadata, spec);
            self.needs.insert(key, needs.clone());
            needs
        });
        // A template that names its node passes the scheduler by.
        if let Some(name) = admitted
            .map(|it| &it.node_name)
            .filter(|name| !name.is_empty())
        {
            needs = Needs {
                selected: self.set(|node| node.metadata.name == *name),
                tolerated: self.set(|_| true),
                tolerates_cordon: true,
                is_pinned: true,
                ..Needs::default()
            };
        }
        let volumes = self.stored.volumes.of(pod).map(|reach| self.reach(reach));
        let volumes: Vec<_> = volumes.collect();
        Needs {
            footprint: self.footprint(id, spec),
            may_preempt: spec.may_preempt,
            is_pinned: needs.is_pinned || self.stored.volumes.of(pod).any(Reach::is_local),
            volumes,
            ..needs
        }
    }

    fn by_rules(&mut self, metadata: &Meta, spec: &PodSpec) -> Needs {
        let placement = spec.placement();
        let tolerations = &placement.tolerations;
        let is_hard = |it: &&TopologySpreadConstraint| it.when_unsatisfiable == "DoNotSchedule";
        let spreads = placement.topology_spread_constraints.iter().filter(is_hard);
        let attractions = placement.affinity.pod_affinity.required.iter();
        let required = placement.affinity.node_affinity.required.as_ref();
        Needs {
            selected: self.set(|node| scheduling::selects(&placement, node)),
            tolerated: self.set(|node| {
                scheduling::untolerated(node, tolerations)
                    .iter()
                    .all(|it| it.key == scheduling::CORDON)
            }),
            tolerates_cordon: scheduling::tolerates_cordon(tolerations),
            is_pinned: placement.node_selector.contains_key(HOST_LABEL)
                || required.is_some_and(scheduling::names_nodes),
            affinity: attractions
                .map(|term| self.affinity_term(metadata, term))
                .collect(),
            spreads: spreads.map(|it| self.spread(metadata, it)).collect(),
            ..Needs::default()
        }
    }

    fn spread(&mut self, metadata: &Meta, constraint: &TopologySpreadConstraint) -> Spread {
        let keys = constraint.match_label_keys.iter().flatten();
        let like_itself = keys.filter_map(|key| {
            Some(Expression::Equal(
                key.clone(),
                metadata.labels.get(key)?.clone(),
            ))
        });
        let selector = compile(constraint.label_selector.as_ref()).map(|mut selector| {
            selector.extend(like_itself);
            selector
        });
        // Here, unlike anywhere else, an empty selector counts no Pod.
        let selector = selector.filter(|it| !it.selects_all());
        let whole = |number: i32| number.try_into().unwrap_or(1);
        Spread {
            term: self.term(
                [&*metadata.namespace].into(),
                selector,
                &constraint.topology_key,
            ),
            max_skew: whole(constraint.max_skew),
            min_domains: constraint.min_domains.map_or(1, whole),
            honours_affinity: constraint.node_affinity_policy.as_deref() != Some("Ignore"),
            honours_taints: constraint.node_taints_policy.as_deref() == Some("Honor"),
        }
    }

    /// The API server has merged its `matchLabelKeys` into its selector already.
    fn affinity_term(&mut self, metadata: &Meta, term: &PodAffinityTerm) -> TermId {
        let mut namespaces: BTreeSet<_> = term
            .namespaces
            .iter()
            .flatten()
            .map(String::as_str)
            .collect();
        match &term.namespace_selector {
            Some(wanted) => {
                let selected = self
                    .stored
                    .namespaces
                    .0
                    .iter()
                    .filter(|(_, labels)| selector::matches(wanted, labels));
                namespaces.extend(selected.map(|(name, _)| name.as_str()));
            }
            None if namespaces.is_empty() => namespaces = [&*metadata.namespace].into(),
            None => {}
        }
        self.term(
            namespaces,
            compile(term.label_selector.as_ref()),
            &term.topology_key,
        )
    }

    fn term(
        &mut self,
        namespaces: BTreeSet<&str>,
        selector: Option<Selector>,
        key: &str,
    ) -> TermId {
        let key = self.key(key);
        let name = format!("{namespaces:?} {selector:?} {key}");
        self.terms.get(&name).copied().unwrap_or_else(|| {
            let selects = |labels: &Labels| selector.as_ref().is_some_and(|it| it.matches(labels));
            let selected = namespaces.iter();
            let selected = selected.flat_map(|name| self.index.select(name, selects));
            let term = self.term_of(selected.collect(), key);
            self.terms.insert(name, term);
            term
        })
    }

    fn term_of(&mut self, selected: Vec<PodId>, key: usize) -> TermId {
        let term = Term {
            selected,
            key,
            carriers: vec![],
            pullers: vec![],
        };
        push(&mut self.world.terms, term)
    }

    fn key(&mut self, key: &str) -> usize {
        let Self { stored, world, .. } = self;
        *self.keys.entry(key.into()).or_insert_with(|| {
            let mut numbers = HashMap::new();
            let domains = stored.nodes.iter().map(|node| {
                let next = numbers.len();
                Some(
                    *numbers
                        .entry(node.metadata.labels.get(key)?)
                        .or_insert(next),
                )
            });
            let domains: Vec<_> = domains.collect();
            world
                .is_by_node
                .push(domains.iter().flatten().count() == numbers.len());
            push(&mut world.domains, domains)
        })
    }

    fn reach(&mut self, reach: &'a Reach) -> SetId {
        self.reaches.get(&*reach.key).copied().unwrap_or_else(|| {
            let set = self.set(|node| reach.includes(node));
            self.reaches.insert(&reach.key, set);
            set
        })
    }

    fn set(&mut self, includes: impl Fn(&Node) -> bool) -> SetId {
        let has: Vec<_> = self
            .stored
            .nodes
            .iter()
            .map(|node| includes(node))
            .collect();
        *self.sets.entry(has).or_insert_with_key(|has| {
            let members = (0..has.len()).filter(|node| has[*node]).collect();
            push(
                &mut self.world.sets,
                NodeSet {
                    has: has.clone(),
                    members,
                },
            )
        })
    }
}

/// None selects nothing.
fn compile(selector: Option<&LabelSelector>) -> Option<Selector> {
    selector?.clone().try_into().ok()
}

/// Gives its number.
fn push<T>(all: &mut Vec<T>, item: T) -> usize {
    all.push(item);
    all.len() - 1
}
