//! What a rollout costs even if it finishes, in words. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    findings::{Story, owner, with_cure},
    play::Down,
    world::Pod,
};
use crate::{
    findings::{Code, Finding},
    model::{Object, Outlook::Permanent},
};

impl Story<'_> {
    pub fn costs(&self) -> Vec<Finding> {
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
        let mut stranded = BTreeMap::<_, Vec<_>>::new();
        for (batch, down) in &self.forecast.likeliest.stranded {
            let pod = &world.pods[down.pod];
            if pod.doubt.is_none() && !down.refusals.is_empty() && !hung.contains(owner(pod)) {
                stranded.entry(owner(pod)).or_default().push((*batch, down));
            }
        }
        let stranded = stranded
            .into_iter()
            .map(|(owner, all)| self.stranded(&all).about(owner.clone()));
        let destroyed = leaving()
            .filter(|pod| pod.controller.is_none() && pod.doubt.is_none())
            .map(|pod| self.destroyed(pod));
        refused.chain(stranded).chain(destroyed).collect()
    }

    fn stranded(&self, all: &[(usize, &Down)]) -> Finding {
        let pods = all
            .iter()
            .map(|(_, down)| &self.world.pods[down.pod].object);
        let (batch, first) = all[0];
        let is_for_good = all
            .iter()
            .any(|(_, down)| self.forecast.likeliest.left_pending.contains(&down.pod));
        let pod = &self.world.pods[first.pod];
        let message = format!(
            "Pod {} of {} will stay down while {} is drained{}: {}.",
            pod.object.name,
            owner(pod),
            self.names(&self.forecast.batches[batch]),
            if is_for_good {
                ", and its kind may lack a place even after the last uncordon"
            } else {
                ""
            },
            self.reasons(first),
        );
        Finding::note(Code::PodFitsNowhere, Permanent, message)
            .seen("So it went in the simulated rollout that leans as the default scheduler does.")
            .remedy("Give it a place on another node, or waive this if it may be down until the uncordon.")
            .affecting(pods.map(Object::to_string))
    }

    fn destroyed(&self, pod: &Pod) -> Finding {
        let node = self.names(pod.home.as_slice());
        let message = format!(
            "{} on {node} has no controller, so the drain destroys it for good.",
            pod.object
        );
        Finding::risk(Code::PodNotReplaced, Permanent, message)
            .seen("kubectl drain --force evicts such a Pod, and nothing makes it again.")
            .remedy("Give it a controller; or save it, delete it, and create it again after the upgrade.")
            .command(format!("{} -o yaml", pod.object.kubectl("get")))
            .about(pod.object.clone())
    }
}
