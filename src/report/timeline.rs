//! When each thing that was waited for began and ended.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Serialize;

use super::seconds;
use crate::findings::{Code, Finding};

const MOST_ENTRIES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Began,
    Ended,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(serialize_with = "seconds")]
    pub at: Duration,
    pub server: Option<String>,
    pub code: Code,
    pub event: Event,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub entries: Vec<Entry>,
    /// How long each code blocked in all, on any server.
    pub blocked: BTreeMap<Code, Duration>,
    open: BTreeSet<(Code, Option<String>)>,
    updated: Duration,
}

impl Timeline {
    pub fn record<'a>(&mut self, at: Duration, awaited: impl IntoIterator<Item = &'a Finding>) {
        let codes: BTreeSet<_> = self.open.iter().map(|(code, _)| *code).collect();
        for code in codes {
            *self.blocked.entry(code).or_default() += at.saturating_sub(self.updated);
        }
        let open: BTreeSet<_> = (awaited.into_iter())
            .map(|finding| (finding.code, finding.server.clone()))
            .collect();
        let ended = self.open.difference(&open).map(|key| (key, Event::Ended));
        let began = open.difference(&self.open).map(|key| (key, Event::Began));
        for ((code, server), event) in ended.chain(began) {
            // How it started and how it ended tell more than the flapping between.
            if self.entries.len() == MOST_ENTRIES {
                self.entries.remove(MOST_ENTRIES / 2);
            }
            self.entries.push(Entry {
                at,
                server: server.clone(),
                code: *code,
                event,
            });
        }
        (self.open, self.updated) = (open, at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Outlook;

    fn stale(server: &str) -> Finding {
        Finding::blocker(Code::PolicyParamKindStale, Outlook::Transient, "").on(&server)
    }

    #[test]
    fn holds_changes_only_and_counts_overlaps_once() {
        let mut timeline = Timeline::default();
        let rounds = [
            vec![stale("a"), stale("b")],
            vec![stale("a"), stale("b")],
            vec![stale("b")],
            vec![],
        ];
        for (at, findings) in (1..).zip(rounds) {
            timeline.record(Duration::from_secs(at), &findings);
        }
        let entries: Vec<_> = timeline
            .entries
            .iter()
            .map(|e| (e.at.as_secs(), e.server.as_deref().unwrap(), e.event))
            .collect();
        assert_eq!(
            entries,
            [
                (1, "a", Event::Began),
                (1, "b", Event::Began),
                (3, "a", Event::Ended),
                (4, "b", Event::Ended)
            ]
        );
        assert_eq!(
            timeline.blocked[&Code::PolicyParamKindStale],
            Duration::from_secs(3)
        );
    }

    #[test]
    fn keeps_both_ends_of_endless_flapping() {
        let mut timeline = Timeline::default();
        for at in 0..1000 {
            timeline.record(
                Duration::from_secs(at),
                &[stale("a")][..(at as usize + 1) % 2],
            );
        }
        let times: Vec<_> = timeline
            .entries
            .iter()
            .map(|entry| entry.at.as_secs())
            .collect();
        assert_eq!(
            (times.len(), times[0], times[MOST_ENTRIES - 1]),
            (MOST_ENTRIES, 0, 999)
        );
    }
}
