//! What kubeadm will read from the cluster when it upgrades this node.

use std::{path::Path, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use super::Root;
use crate::{
    checks::host::KUBELET_CONF,
    cluster::{
        Readable, Server,
        kubeconfig::{Access, Source},
    },
    findings::Outcome,
    knowledge::kubeadm::stored,
    model::{Fact, Target},
    settings::Settings,
};

const LONGEST_READ: Duration = Duration::from_secs(10);

/// What is wrong with the ConfigMap itself is for `config` to say.
pub async fn document(
    source: &stored::Source,
    root: &Root,
    settings: &Settings,
    outcome: &mut Outcome,
) -> Option<Value> {
    let what = format!("what the ConfigMap {} asks of this node", source.name);
    let (target, kubelets) = (source.target(), Path::new(KUBELET_CONF));
    source.document(&object(&target, &what, kubelets, root, settings, outcome).await?)
}

/// With the run's kubeconfig if it has one, and otherwise as `kubeadm upgrade node` does, with the
/// kubelet's.
pub async fn object<T: Readable>(
    target: &Target,
    what: &str,
    kubelets: &Path,
    root: &Root,
    settings: &Settings,
    outcome: &mut Outcome,
) -> Option<T> {
    let read = get(target, kubelets, root, settings);
    let Some(fact) = root.reads.once(format!("{target:?}"), read).await else {
        let note = format!("{what}: there is no kubeconfig to read it with");
        outcome.note(note);
        return None;
    };
    match fact {
        Fact::Found(object) => Some(object),
        Fact::Absent => None,
        Fact::Unreadable(failure) => {
            outcome.gap(format!("{what} was not judged"), failure);
            None
        }
    }
}

/// None if there is no kubeconfig.
async fn get<T: Readable>(
    target: &Target,
    kubelets: &Path,
    root: &Root,
    settings: &Settings,
) -> Option<Fact<T>> {
    let deadline = Instant::now() + LONGEST_READ.min(settings.schedule.timeout / 4);
    let is_given = settings.kubeconfig.is_given() || settings.checks.len() > 1;
    let access = if is_given {
        let context = settings.context.as_deref();
        Access::load(&settings.kubeconfig, context, deadline)
            .await
            .ok()
    } else if root.is_this_host() {
        let kubelets = Source::Paths(vec![kubelets.into()]);
        Access::load(&kubelets, None, deadline).await.ok()
    } else {
        None
    };
    Some(Server::get_once(access?, target, deadline).await)
}
