//! What may hang, in words. No I/O.

use std::collections::BTreeSet;

use super::{
    forecast::{Forecast, Order, Risk},
    play::Down,
    replacements::Replacements,
    scheduler::Refusal,
    world::{NodeId, Pod, PodId, World},
};
use crate::{
    findings::{Code, Finding, Grounds::Doubtful},
    model::{
        Object,
        Outlook::{Permanent, Unknown},
    },
    text::{counted, excerpt, quote, some_of, uncapitalised},
};

pub struct Story<'a> {
    pub world: &'a World,
    pub order: &'a Order,
    pub forecast: &'a Forecast,
    pub replacements: &'a Replacements,
    /// Whose rollout it is, if not the user's playbook's.
    pub plan: Option<&'a Object>,
    pub has_autoscaler: bool,
}

impl Story<'_> {
    /// What may keep the rollout from finishing.
    pub fn hangs(&self) -> Vec<Finding> {
        let risks = self.forecast.risks.iter();
        let played = risks
            .clone()
            .filter(|risk| !self.stays_used_up(risk))
            .map(|risk| self.hang(risk));
        let is_unplayed = |id: &usize| risks.clone().all(|risk| risk.hang.budget != *id);
        let drained = self.drained();
        let unplayed = (0..self.world.budgets.len()).filter(is_unplayed);
        let all = played.chain(unplayed.filter_map(|budget| {
            self.past_its_limit(budget)
                .or_else(|| self.unmodelled(budget, &drained))
        }));
        all.map(|it| it.concerning(self.plan.map(Object::to_string).unwrap_or_default()))
            .collect()
    }

    /// The nodes at which it may, each with whether that is certain.
    pub fn stuck_nodes(&self) -> impl Iterator<Item = (&str, bool)> {
        let risks = self.forecast.risks.iter();
        let played = risks.filter(|risk| !self.stays_used_up(risk));
        let played = played.map(|risk| (risk.hang.held.1, self.is_certain(risk)));
        let limits = self.world.budgets.iter().flat_map(|it| &it.limit);
        let breaches = limits
            .filter(|_| self.knows_its_batches())
            .filter_map(|it| {
                let (number, mut cordoned) = it.first_breach(&self.forecast.batches)?;
                cordoned.retain(|node| self.forecast.batches[number].contains(node));
                Some(cordoned)
            });
        let all = played.chain(breaches.flatten().map(|node| (node, false)));
        all.map(|(node, is_certain)| (self.world.nodes[node].name.as_str(), is_certain))
    }

    fn is_certain(&self, risk: &Risk) -> bool {
        let needs_no_room = risk.hang.down.as_ref().is_some_and(|down| {
            down.is_gone || self.world.needs(down.pod).is_some_and(|it| it.is_pinned)
        });
        risk.is_proven && (needs_no_room || !self.has_autoscaler)
    }

    /// The budgets that hold a Pod now, and that an uncordon mends before any drain waits for them.
    pub fn relieved(&self) -> impl Iterator<Item = Object> {
        let holds = |id| {
            let mut risks = self.forecast.risks.iter();
            risks.any(|it| it.hang.budget == id && self.stays_used_up(it))
        };
        let all = self.world.budgets.iter().enumerate();
        all.filter(move |(id, it)| it.is_used_up && !holds(*id))
            .map(|(_, it)| it.object.clone())
    }

    /// 0 if the drains wait for Pods that neither the simulation nor an operator answers for.
    pub fn largest_safe_serial(&self) -> usize {
        let (budgets, drained) = (&self.world.budgets, self.drained());
        let is_unknown = |id: usize| {
            let is_operators = budgets[id].is_managed || budgets[id].spare.is_none();
            !is_operators && self.unmodelled(id, &drained).is_some()
        };
        match (0..budgets.len()).any(is_unknown) {
            true => 0,
            false => self.forecast.largest_safe_serial,
        }
    }

    /// Then the finding about the budget as it is now says all. Where pending Pods race for the same
    /// room, it differs from play to play whose budget that is.
    fn stays_used_up(&self, risk: &Risk) -> bool {
        risk.unmended > 0 && self.forecast.leaves_one_unmended
    }

    /// The Pods that are evicted from where they are now.
    pub(super) fn drained(&self) -> BTreeSet<PodId> {
        let nodes: BTreeSet<_> = self.forecast.batches.iter().flatten().collect();
        let is_drained = |pod: &PodId| {
            self.order.removes[*pod]
                && self.world.pods[*pod]
                    .home
                    .is_some_and(|it| nodes.contains(&it))
        };
        (0..self.world.pods.len()).filter(is_drained).collect()
    }

    pub(super) fn refusal(&self, controller: &Object) -> Option<&Finding> {
        self.replacements.0.get(controller)?.refusal.as_ref()
    }

    pub(super) fn names(&self, nodes: &[NodeId]) -> String {
        some_of(nodes.iter().map(|node| &self.world.nodes[*node].name), 4)
    }

    fn hang(&self, risk: &Risk) -> Finding {
        let (world, hang) = (self.world, &risk.hang);
        let (budget, (held, node)) = (&world.budgets[hang.budget], hang.held);
        let down = hang.down.as_ref().map(|down| (down, &world.pods[down.pod]));
        let refusal = down
            .filter(|(down, _)| down.is_gone)
            .and_then(|(_, pod)| self.refusal(pod.controller.as_ref()?));
        let batches = &self.forecast.batches;
        let stage = match (self.plan, batches.iter().position(|it| *it == hang.batch)) {
            (Some(plan), _) => format!("The drain of {} by {plan}", self.names(&hang.batch)),
            (None, number) => format!(
                "Batch {} of {} ({})",
                number.unwrap_or(0) + 1,
                batches.len(),
                self.names(&hang.batch)
            ),
        };
        let is_certain = self.is_certain(risk);
        let wait = match (down, refusal) {
            (None, _) => "for Pods that are not ready".into(),
            (Some((_, pod)), Some(_)) => format!(
                "for a replacement of {}, which is not admitted",
                pod.object.name
            ),
            (Some((down, pod)), None) if down.is_gone => {
                format!("for {}, which nothing makes again", pod.object.name)
            }
            (Some((down, pod)), None) => format!(
                "for a replacement of {}, which has no place: {}",
                pod.object.name,
                self.reasons(down)
            ),
        };
        let cordons = &risk.cured_by_uncordon;
        let condition = match cordons.len() {
            0 => String::new(),
            1 => format!(" while {} is left cordoned", self.names(cordons)),
            _ => format!(" while {} are left cordoned", self.names(cordons)),
        };
        let message = format!(
            "{stage} {} hang{condition}: {} holds a Pod of {} on {}, and waits {wait}.",
            if is_certain { "will" } else { "may" },
            budget.object,
            owner(&world.pods[held]).name,
            world.nodes[node].name,
        );
        let code = refusal.map_or(Code::RolloutDeadlock, |_| Code::ReplacementRefused);
        let wanted = down
            .filter(|(down, _)| !down.is_gone)
            .and_then(|(_, pod)| pod.traits.needs.as_ref());
        let mut candidates = wanted
            .iter()
            .flat_map(|it| &world.sets[it.selected].members);
        let may_heal = budget.is_managed || candidates.any(|node| world.nodes[*node].is_troubled);
        let mut outlook = refusal.map_or(Permanent, |it| it.outlook);
        if may_heal {
            outlook = outlook.unproven();
        }
        let finding = match is_certain {
            true => Finding::blocker(code, outlook, message)
                .seen("This happens wherever the scheduler puts the Pods."),
            false => Finding::blocker(Code::RolloutAtRisk, Unknown, message)
                .seen(format!(
                    "It hung in {} of {} simulated rollouts.",
                    risk.plays, self.forecast.plays
                ))
                .demoted(Doubtful, self.uncertainty(risk)),
        };
        let finding = finding.about(budget.object.clone());
        match refusal {
            Some(refusal) => with_cure(finding.seen(&refusal.message), refusal),
            None if !cordons.is_empty() => {
                let names = Vec::from_iter(cordons.iter().map(|it| quote(&world.nodes[*it].name)));
                let uncordon = format!(
                    "Uncordon {}, which a stopped upgrade may have left so",
                    self.names(cordons)
                );
                finding
                    .remedy(or_else(&uncordon, &self.cure(risk)))
                    .command(format!("kubectl uncordon {}", names.join(" ")))
            }
            None => finding
                .seen(self.other_cordons(risk).unwrap_or_default())
                .remedy(self.cure(risk))
                .command(budget.object.kubectl("edit")),
        }
    }

    /// A line of evidence, if nodes outside the batch are among those that refuse for a cordon.
    fn other_cordons(&self, Risk { hang, .. }: &Risk) -> Option<String> {
        hang.down.as_ref()?.refusals.get(&Refusal::Cordoned)?;
        let nodes = 0..self.world.nodes.len();
        let nodes =
            nodes.filter(|it| self.world.nodes[*it].is_cordoned && !hang.batch.contains(it));
        let nodes = Some(Vec::from_iter(nodes)).filter(|it| !it.is_empty())?;
        Some(format!(
            "Uncordoning {} before the rollout would not be enough.",
            self.names(&nodes)
        ))
    }

    fn uncertainty(&self, risk: &Risk) -> &str {
        let is_unsettled = |pod: &Pod| pod.is_fleeting || pod.home.is_none();
        match self.world.doubt(risk.hang.budget, &self.order.removes) {
            Some(doubt) => doubt,
            None if risk.is_proven => "an autoscaler may add a node",
            None if !self.order.is_fixed && self.order.widest() > 1 => {
                "the drain goes on if another node's upgrade ends before its Job's deadline"
            }
            None if !self.order.is_fixed => {
                "it may depend on the order in which the controller takes the nodes"
            }
            None if risk.plays < self.forecast.plays => {
                "it depends on where the scheduler puts the Pods, and in which order"
            }
            None if self.world.budgets[risk.hang.budget].slack > 0 => {
                "its Pods that are not ready may come to be"
            }
            None if self.world.pods.iter().any(is_unsettled) => {
                "Pods may end or stay pending, and it is not proved for every choice of nodes"
            }
            None => "it is not proved for every choice of nodes",
        }
    }

    fn cure(&self, risk: &Risk) -> String {
        let safe = self.forecast.largest_safe_serial;
        let node = &self.world.nodes[risk.hang.held.1].name;
        let option = self.plan.map_or("serial", |_| "the Plan's concurrency");
        let wider = format!(
            "let the budget allow {} to be down",
            counted(risk.lacks.unsigned_abs(), "more Pod")
        );
        let is_gone = risk.hang.down.as_ref().is_some_and(|it| it.is_gone);
        match risk.cured_by_order {
            _ if (1..self.order.widest()).contains(&safe) => {
                format!("Lower {option} to {safe}, or {wider}.")
            }
            Some(first) => format!(
                "Drain {node} {}, or {wider}.",
                if first { "first" } else { "last" }
            ),
            None if is_gone => format!("Give those Pods a controller, or {wider}."),
            None => format!("Make room for the replacement on another node, or {wider}."),
        }
    }

    /// A Plan's nodes come in any order, but one at a time they make the same batches.
    fn knows_its_batches(&self) -> bool {
        self.order.is_fixed || self.order.widest() == 1
    }

    /// For a batch that takes more of an operator's nodes at once than it can give way for.
    fn past_its_limit(&self, id: usize) -> Option<Finding> {
        let budget = &self.world.budgets[id];
        let limit = budget.limit.as_ref().filter(|_| self.knows_its_batches())?;
        let batches = &self.forecast.batches;
        let (number, cordoned) = limit.first_breach(batches)?;
        let message = format!(
            "Batch {} of {} may hang: it has {} cordoned at once, which is more than the operator of {} can give way for.",
            number + 1,
            batches.len(),
            self.names(&cordoned),
            budget.object,
        );
        let is_left_cordoned = |it: &NodeId| !batches[number].contains(it);
        let left = Vec::from_iter(cordoned.into_iter().filter(is_left_cordoned));
        let finding = Finding::risk(Code::RolloutAtRisk, Unknown, message)
            .seen(format!(
                "According to its source code, the operator can do without {} of the {} that its Pods run on.",
                limit.most,
                counted(limit.homes.union(&limit.awaited).count(), "node")
            ))
            .remedy(match self.forecast.largest_safe_serial {
                _ if !left.is_empty() => {
                    format!("Upgrade {} first, or uncordon it.", self.names(&left))
                }
                safe @ 1.. if safe < self.order.widest() => {
                    format!("Lower serial to {safe}, or put those nodes into different batches.")
                }
                _ => "Order the nodes so that its Pods are in different batches.".into(),
            });
        Some(finding.about(budget.object.clone()))
    }

    /// For a budget that must get a replacement back before the rollout can end.
    fn unmodelled(&self, id: usize, drained: &BTreeSet<PodId>) -> Option<Finding> {
        let budget = &self.world.budgets[id];
        let spends = |pod: &&PodId| drained.contains(pod) && !self.world.pods[**pod].traits.is_sick;
        let spare = budget.spare.or(budget.doubt.as_ref().map(|_| 1))?;
        let spent: Vec<_> = budget.pods.iter().filter(spends).collect();
        let lacks = usize::try_from(spent.len() as isize - spare).ok();
        let doubt = self.world.doubt(id, &self.order.removes);
        let doubt = doubt.or(budget.omen.as_ref());
        let (doubt, lacks) = doubt.zip(lacks.filter(|it| *it > 0))?;
        let fits = |batch: &Vec<NodeId>| {
            let homes = spent.iter().filter_map(|pod| self.world.pods[**pod].home);
            homes.filter(|it| batch.contains(it)).count() as isize <= spare
        };
        // No drain waits for an operator's Pod before its node is uncordoned again.
        let never_waits = budget.is_managed && self.forecast.batches.iter().all(fits);
        // An operator with a limit lets whole nodes go, and no batch is past that limit.
        let is_routine = (never_waits || budget.limit.is_some())
            && budget.omen.is_none()
            && self.knows_its_batches();
        let message = format!(
            "The drains will wait for {}, and how that ends is not known: {doubt}.",
            budget.object
        );
        let finding = Finding::risk(Code::RolloutAtRisk, Unknown, message)
            .seen("The rollout evicts more of its Pods than the budget allows to be down at once.")
            .remedy(format!(
                "Let the budget allow {} to be down. Or drain one node as a trial, see its Pod come back elsewhere, and waive this.",
                counted(lacks, "more Pod")
            ));
        Some(finding.about(budget.object.clone()).routine_if(is_routine))
    }

    /// Why each kind of node refuses it.
    pub(super) fn reasons(&self, down: &Down) -> String {
        let reason = |(refusal, nodes): (&Refusal, &usize)| {
            let why = match refusal {
                Refusal::Selector => "outside its node selector or affinity".into(),
                Refusal::Volume => "out of its volume's reach".into(),
                Refusal::Taint => "with a taint that it does not tolerate".into(),
                Refusal::Cordoned => "cordoned".into(),
                Refusal::NotReady => "not Ready".into(),
                Refusal::AntiAffinity => "ruled out by its anti-affinity".into(),
                Refusal::OthersAntiAffinity => "ruled out by another Pod's anti-affinity".into(),
                Refusal::Affinity => "without the Pods that its affinity wants".into(),
                Refusal::Spread => "ruled out by its topology spread".into(),
                Refusal::HostPort => "with its host port taken".into(),
                Refusal::Lacks(resource) => match self.world.resources[*resource].as_str() {
                    "pods" => "without room for one more Pod".into(),
                    name => format!("without room for its {}", excerpt(name)),
                },
            };
            format!("{} {why}", counted(*nodes, "node"))
        };
        match down.refusals.is_empty() {
            true => "its StatefulSet first waits for an earlier Pod".into(),
            false => Vec::from_iter(down.refusals.iter().map(reason)).join(", "),
        }
    }
}

/// One sentence of two remedies, the better first.
pub(super) fn or_else(better: &str, sentence: &str) -> String {
    format!("{better}; otherwise {}", uncapitalised(sentence))
}

pub(super) fn owner(pod: &Pod) -> &Object {
    pod.controller.as_ref().unwrap_or(&pod.object)
}

pub(super) fn with_cure(finding: Finding, refusal: &Finding) -> Finding {
    Finding {
        remedy: refusal.remedy.clone(),
        server: refusal.server.clone(),
        ..finding.seen(&refusal.evidence)
    }
}
