//! The `rollout` key of a result.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{model::Object, text::printable_line};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rollout {
    pub batches: Vec<Vec<String>>,
    largest_safe_serial: usize,
    drain_seconds: Seconds,
    /// The budgets that are used up only until the rollout uncordons a node.
    #[serde(skip)]
    pub relieved: BTreeSet<Object>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Seconds {
    low: u64,
    high: u64,
}

impl Rollout {
    pub fn new(
        mut batches: Vec<Vec<String>>,
        largest_safe_serial: usize,
        low: f64,
        high: f64,
        relieved: BTreeSet<Object>,
    ) -> Self {
        batches
            .iter_mut()
            .flatten()
            .for_each(|name| *name = printable_line(name));
        let drain_seconds = Seconds {
            low: low as u64,
            high: high.ceil() as u64,
        };
        Self {
            batches,
            largest_safe_serial,
            drain_seconds,
            relieved,
        }
    }
}

impl fmt::Display for Rollout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.batches.len();
        write!(
            f,
            "{count} batch{}, and ",
            if count == 1 { "" } else { "es" }
        )?;
        match self.largest_safe_serial {
            0 => f.write_str("no serial is known to be safe."),
            serial => write!(f, "the largest safe serial is {serial}."),
        }
    }
}
