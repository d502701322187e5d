//! How far the scheduler's scores may be from ours.

use super::Stored;
use crate::knowledge::rollout::world::World;

/// ImageLocality gives a node that has a Pod's images nothing below the first size for each, and
/// all its 100 points from the second on.
const IMAGE_SIZES: (i64, i64) = (23 << 20, 1000 << 20);

/// In points. Which node has which image changes as the Pods move, and any Pod's may be the largest.
/// The Pods that end by themselves may have left their node emptier.
pub fn of(stored: &Stored, world: &World) -> i64 {
    let largest = stored.nodes.iter().map(|it| it.largest_image()).max();
    let (least, most) = IMAGE_SIZES;
    let for_images = largest.unwrap_or(0).clamp(0, most) * 100 / (most - least);

    let mut fleeting = vec![[0_i64; 2]; world.nodes.len()];
    for pod in world.pods.iter().filter(|it| it.is_fleeting) {
        let sums = pod.home.map(|it| &mut fleeting[it]).into_iter().flatten();
        for (sum, amount) in sums.zip(pod.traits.footprint.assumed) {
            *sum = sum.saturating_add(amount);
        }
    }
    let sizes = world.nodes.iter().map(|it| &it.allocatable);
    let pairs = fleeting
        .iter()
        .zip(sizes)
        .flat_map(|it| it.0.iter().zip(it.1));
    let shares = pairs.filter_map(|(sum, size)| (sum.min(size) * 100).checked_div(*size));
    for_images + shares.max().unwrap_or(0)
}
