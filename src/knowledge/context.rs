//! What a check is given for one round.

use std::{collections::BTreeSet, rc::Rc};

use futures_util::future::join_all;

use super::upgrade::Upgrade;
use crate::{
    cluster::{Memo, Server, Snapshot},
    findings::Outcome,
    knowledge::admission::Sender,
    model::Part,
    settings::Settings,
};

/// For a check that needs no server.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub settings: &'a Settings,
    pub upgrade: &'a Upgrade<'a>,
    /// The few objects that it reads by itself, for as long as the round lasts.
    pub reads: &'a Rc<Memo>,
}

/// For a check that only reads.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub settings: &'a Settings,
    pub upgrade: &'a Upgrade<'a>,
    pub snapshot: &'a Snapshot<'a>,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub upgrade: &'a Upgrade<'a>,
    pub snapshot: &'a Snapshot<'a>,
    /// The servers that are up, the snapshot's first. Each has admission caches of its own.
    pub servers: &'a [&'a Server],
    /// In a waiting round, the parts that blocked before: the check may leave out all others.
    pub parts: Option<&'a BTreeSet<Part>>,
}

impl<'a> Context<'a> {
    pub fn wants(&self, part: &Part) -> bool {
        self.parts.is_none_or(|parts| parts.contains(part))
    }

    pub fn senders(self) -> impl Iterator<Item = Sender<'a>> {
        self.servers.iter().map(move |server| Sender {
            server,
            snapshot: self.snapshot,
        })
    }

    /// For what is the same on every server.
    pub fn first_sender(self) -> Sender<'a> {
        Sender {
            server: self.servers[0],
            snapshot: self.snapshot,
        }
    }

    pub async fn on_each_server(self, judge: impl AsyncFn(Sender<'a>) -> Outcome) -> Outcome {
        join_all(self.senders().map(|sender| judge(sender)))
            .await
            .into_iter()
            .collect()
    }

    /// Those of a check's writes that this round asks about, each with its part.
    pub fn wanted<T>(self, writes: &[T]) -> impl Iterator<Item = (Part, &T)> {
        let parts = (0..).map(Part::Write).zip(writes);
        parts.filter(move |(part, _)| self.wants(part))
    }
}
