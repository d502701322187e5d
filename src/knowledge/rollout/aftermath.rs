//! The harm that a rollout does even if it finishes, in words. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    findings::{Story, owner, with_cure},
    forecast::LeftPending,
    play::Down,
    world::{Pod, PodId},
};
use crate::{
    findings::{Code, Finding},
    model::{Object, Outlook::Permanent},
};

impl Story<'_> {
    pub fn aftermath(&self) -> Vec<Finding> {
        let (world, drained) = (self.world, self.drained());
        let hung: BTreeSet<_> = self
            .forecast
            .risks
            .iter()
            .filter_map(|risk| risk.hang.down.as_ref())
            .map(|down| owner(&world.pods[down.pod]))
            .collect();
        let leaving = || drained.iter().map(|pod| &world.pods[*pod]);
        let refused: BTreeSet<_> = leaving()
            .filter_map(|pod| pod.controller.as_ref())
            .filter(|it| !hung.contains(it))
            .collect();
        let refused = refused.into_iter().filter_map(|controller| {
            let refusal = self.refusal(controller)?;
            let message = format!(
                "The evicted Pods of {controller} will not come back: {}",
                refusal.message
            );
            let finding = Finding::risk(Code::ReplacementRefused, refusal.outlook, message);
            Some(with_cure(finding.about(controller.clone()), refusal))
        });
        let is_told = |down: &&Down| {
            let pod = &world.pods[down.pod];
            pod.doubt.is_none() && !hung.contains(owner(pod))
        };
        let left = self.forecast.left_pending.iter();
        let left = left.filter(|it| is_told(&&it.pods[0]));
        let left = BTreeMap::from_iter(left.map(|it| (owner(&world.pods[it.pods[0].pod]), it)));
        let mut stranded = BTreeMap::<_, Vec<_>>::new();
        for (batch, down) in &self.forecast.likeliest.stranded {
            let owner = owner(&world.pods[down.pod]);
            if is_told(&down) && !down.refusals.is_empty() && !left.contains_key(owner) {
                stranded.entry(owner).or_default().push((*batch, down));
            }
        }
        let left = left.values().map(|all| self.left_pending(all));
        let stranded = left.chain(stranded.values().map(|all| self.stranded(all)));
        let is_bare = |id: &&PodId| {
            let pod = &world.pods[**id];
            pod.controller.is_none() && pod.doubt.is_none() && pod.home.is_some()
        };
        let destroyed = drained.union(&self.forecast.preempted).filter(is_bare);
        let destroyed =
            destroyed.map(|pod| self.destroyed(&world.pods[*pod], drained.contains(pod)));
        refused.chain(stranded).chain(destroyed).collect()
    }

    fn stranded(&self, all: &[(usize, &Down)]) -> Finding {
        let pods = all
            .iter()
            .map(|(_, down)| &self.world.pods[down.pod].object);
        let (batch, first) = all[0];
        let pod = &self.world.pods[first.pod];
        let message = format!(
            "Pod {} of {} will stay down while {} is drained: {}.",
            pod.object.name,
            owner(pod),
            self.names(&self.forecast.batches[batch]),
            self.reasons(first),
        );
        Finding::note(Code::PodFitsNowhere, Permanent, message)
            .seen("This happened in the likeliest simulated rollout. By its end, the Pod is scheduled again.")
            .remedy("Make room for it on another node, or waive this if it may be down until the uncordon.")
            .affecting(pods.map(Object::to_string))
            .about(owner(pod).clone())
    }

    /// The upgrade ends, and the Pod comes back once there is room. So mere chance makes no risk.
    fn left_pending(&self, left: &LeftPending) -> Finding {
        let all = &left.pods;
        let pods = all.iter().map(|down| &self.world.pods[down.pod].object);
        let first = all
            .iter()
            .find(|it| !it.refusals.is_empty())
            .unwrap_or(&all[0]);
        let pod = &self.world.pods[first.pod];
        let message = format!(
            "Pod {} of {} may lack a place even after the last uncordon: {}.",
            pod.object.name,
            owner(pod),
            self.reasons(first),
        );
        let share = if left.is_likely { "Most" } else { "Some" };
        Finding::note(Code::PodFitsNowhere, Permanent, message)
            .risk_if(left.is_likely)
            .seen(format!("{share} simulated rollouts ended that way. The scheduler moves no running Pod to make room."))
            .remedy("Make room for it on another node, or waive this and move the Pods in its way afterwards.")
            .affecting(pods.map(Object::to_string))
            .about(owner(pod).clone())
    }

    fn destroyed(&self, pod: &Pod, is_drained: bool) -> Finding {
        let node = self.names(pod.home.as_slice());
        let (fate, how) = match is_drained {
            true => (
                "the drain destroys",
                "kubectl drain --force evicts such a Pod",
            ),
            false => (
                "a replacement may destroy",
                "A Pod of a higher priority preempts it",
            ),
        };
        let message = format!(
            "{} on {node} has no controller, so {fate} it for good.",
            pod.object
        );
        Finding::risk(Code::PodNotReplaced, Permanent, message)
            .seen(format!("{how}, and nothing makes it again."))
            .remedy("Run it under a Deployment or another controller. Or save its manifest, delete it, and create it again after the upgrade.")
            .command(format!("{} -o yaml", pod.object.kubectl("get")))
            .about(pod.object.clone())
    }
}
