//! A rollout in step: all that their budgets let go are evicted, all replacements become ready, and
//! then comes the next wave. It is quick to play, and gives the drains' time.

use std::{cmp::Reverse, collections::BTreeSet};

use super::{OutOfTime, Player};
use crate::knowledge::rollout::{
    state::Place,
    world::{Drains, NodeId, PodId},
};

struct Waves<'a, 'w> {
    player: &'a mut Player<'w>,
    pending: Vec<PodId>,
}

pub fn run(player: &mut Player, drains: &Drains) -> Result<(), OutOfTime> {
    let pending = player.pending();
    Waves { player, pending }.run(drains)
}

impl Waves<'_, '_> {
    fn run(mut self, drains: &Drains) -> Result<(), OutOfTime> {
        self.settle()?;
        let mut noted = BTreeSet::from_iter(self.pending.iter().copied());
        for (number, batch) in drains.batches.iter().enumerate() {
            let leaving = self.player.cordon(batch, drains);
            let batch_time = self.player.timing.of_batch(&self.player.state, &leaving);
            let Some(waves) = self.drain(batch, leaving)? else {
                break;
            };
            let player = &mut *self.player;
            player.play.seconds += batch_time.after(waves, number, player.play.victims_grace);
            if player.is_thorough {
                let new = self.pending.iter().filter(|pod| noted.insert(**pod));
                let stranded = Vec::from_iter(new.map(|pod| (number, player.down(*pod))));
                player.play.stranded.extend(stranded);
            }
            player.uncordon(batch);
            self.settle()?;
        }
        Ok(())
    }

    /// Gives the number of waves, or None if the play ends here.
    fn drain(
        &mut self,
        batch: &[NodeId],
        mut leaving: Vec<(PodId, NodeId)>,
    ) -> Result<Option<usize>, OutOfTime> {
        let mut waves = 0;
        while !leaving.is_empty() {
            let (before, player) = (leaving.len(), &mut *self.player);
            leaving.retain(|&(pod, node)| {
                if player.state.node(pod) == Some(node) && !player.is_held(pod) {
                    player.evict(pod, false);
                }
                player.state.node(pod) == Some(node)
            });
            waves += usize::from(leaving.len() < before);
            if !self.settle()? && leaving.len() == before {
                self.player.hang(batch, &leaving);
                if !self.player.is_thorough {
                    return Ok(None);
                }
            }
        }
        Ok(Some(waves))
    }

    /// Goes on until no Pod is stopping, and no pending one has a place. Gives whether any moved.
    fn settle(&mut self) -> Result<bool, OutOfTime> {
        let mut has_moved = false;
        loop {
            let stopping = std::mem::take(&mut self.player.evicted);
            self.pending.extend(&stopping);
            if !self.take_turns()? && stopping.is_empty() {
                return Ok(has_moved);
            }
            has_moved = true;
            stopping
                .iter()
                .for_each(|it| self.player.stop_predecessor(*it));
        }
    }

    /// Gives each pending Pod one try, and whether any got a place.
    fn take_turns(&mut self) -> Result<bool, OutOfTime> {
        let Self { player, pending } = self;
        let pods = &player.state.world.pods;
        pending.sort_unstable();
        pending.dedup();
        pending.retain(|pod| player.state.place(*pod) == Place::Pending);
        let mut queue = pending.clone();
        queue.retain(|pod| {
            let is_unmade = pods[*pod].is_in_the_way && player.state.predecessor(*pod).is_some();
            !is_unmade && !player.shut_out.contains(&pods[*pod].class)
        });
        player.rng.shuffle(&mut queue);
        queue.sort_by_key(|pod| Reverse(player.state.footprint(*pod).priority));
        let (mut refused, mut has_placed) = (BTreeSet::new(), false);
        for pod in queue {
            if !refused.contains(&pods[pod].class) && player.schedule(pod)? {
                player.make_ready(pod);
                has_placed = true;
            } else {
                refused.insert(pods[pod].class);
            }
        }
        Ok(has_placed)
    }
}
