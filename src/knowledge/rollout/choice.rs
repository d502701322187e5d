//! Which node the scheduler may give a Pod: one with the best score, as far as the scores are known.

use fastrand::Rng;

use super::{
    scheduler::{
        Filter,
        scores::{Contest, Terms},
    },
    state::State,
    world::{NodeId, PodId, Spreading},
};

/// With more nodes than this, the scheduler stops looking once it has found enough.
const ALL_ARE_SCORED: usize = 100;
/// Then any node may win, and only so many are looked at once one has been found.
pub const MOST_CONSIDERED: usize = 12;

/// What a play takes for the scheduler's choice where the scores are not known.
#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    /// The best by our scores, with no margin.
    Likeliest,
    Fullest,
    AnyNode,
}

/// Without `trusts_scores`, none is taken to be known.
pub fn choose(
    state: &State,
    pod: PodId,
    (guess, trusts_scores): (Guess, bool),
    rng: &mut Rng,
) -> Option<NodeId> {
    let (world, filter) = (state.world, Filter::new(state, pod)?);
    let is_sampled =
        world.nodes.len() > ALL_ARE_SCORED && filter.candidates().len() > MOST_CONSIDERED;
    let most = match guess {
        _ if !is_sampled => usize::MAX,
        Guess::AnyNode => 1,
        _ => MOST_CONSIDERED,
    };
    let nodes = scattered(filter.candidates(), rng).skip_while(|node| !filter.takes(*node));
    let nodes = Vec::from_iter(nodes.take(most).filter(|node| filter.takes(*node)));
    if nodes.len() < 2 {
        return nodes.first().copied();
    }
    let contest = Contest::new(state, pod, &nodes)?;
    let spreading = world.pods[pod].tastes.as_ref()?.spreading;
    let is_known = trusts_scores && !is_sampled && spreading != Spreading::NotKnown;
    let (terms, margin) = match (guess, world.scored_as.clone()) {
        (Guess::Likeliest, minors) => {
            let terms = Terms {
                minor: minors.map_or(0, |it| *it.end()),
                spreads: !is_sampled,
                pulls: !is_sampled,
            };
            (terms, 0)
        }
        (_, Some(minors)) if is_known => {
            let terms = Terms {
                minor: rng.u32(minors),
                spreads: spreading != Spreading::ReplicasOrNone || rng.bool(),
                pulls: true,
            };
            (terms, world.score_margin)
        }
        (Guess::Fullest, _) => {
            return nodes
                .iter()
                .copied()
                .min_by_key(|it| contest.emptiness(*it));
        }
        (Guess::AnyNode, _) => return rng.choice(&nodes).copied(),
    };
    let points = contest.points(terms);
    let enough = points.iter().max()? - margin;
    let winners = nodes.iter().zip(points).filter(|it| it.1 >= enough);
    rng.choice(Vec::from_iter(winners.map(|it| *it.0)))
}

/// All of them, from anywhere and in leaps: neighbours share a batch, and so are alike.
fn scattered<'a>(nodes: &'a [NodeId], rng: &mut Rng) -> impl Iterator<Item = NodeId> + use<'a> {
    const PRIME: usize = 619_303;
    let count = nodes.len().max(1);
    let (leap, mut index) = (PRIME % count, rng.usize(..count));
    (0..nodes.len()).map(move |_| {
        index += leap;
        index -= if index < count { 0 } else { count };
        nodes[index]
    })
}
