//! The reads that a verdict rests on.

use std::{collections::BTreeSet, rc::Rc};

use super::admission;
use crate::{
    cluster::Snapshot,
    findings::Outcome,
    model::{Backends, Fact, Namespaces, Node, Webhook},
};

impl Outcome {
    /// Unwraps a read that a check rests on. Forbidden, it leaves a gap; failed, it blocks. Either
    /// way None does not mean that all is well.
    pub fn require<T>(&mut self, snapshot: &Snapshot, what: &str, fact: Fact<T>) -> Option<T> {
        match fact {
            Fact::Found(value) => return Some(value),
            Fact::Absent => {}
            Fact::Unreadable(failure) if failure.is_forbidden() => {
                self.gap(format!("{what} may not be read"), failure);
            }
            Fact::Unreadable(failure) => {
                self.absorb(admission::unread(
                    &snapshot.url().to_string(),
                    what,
                    failure,
                ));
            }
        }
        None
    }

    pub async fn require_nodes(&mut self, from: &Snapshot<'_>) -> Option<Vec<Rc<Node>>> {
        self.require(from, "the Nodes", from.nodes().await)
    }

    pub async fn require_webhooks(&mut self, from: &Snapshot<'_>) -> Rc<Vec<Webhook>> {
        let all = self.require(from, "the webhook configurations", from.webhooks().await);
        all.unwrap_or_default()
    }

    pub async fn require_namespaces(
        &mut self,
        from: &Snapshot<'_>,
        names: &BTreeSet<&str>,
    ) -> Option<Namespaces> {
        self.require(from, "the Namespaces' labels", from.namespaces(names).await)
    }

    pub fn require_backends(&mut self, from: &Snapshot, backends: &Backends) {
        let service = backends.name.object();
        self.require(from, &service.to_string(), backends.service.clone());
        let endpoints = format!("the endpoints of {service}");
        self.require(from, &endpoints, backends.slices.clone());
    }
}
