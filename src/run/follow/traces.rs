//! When things happened that were not seen to happen, for a start half way through an upgrade.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;
use serde_json::Value;

use super::sight::Sight;
use crate::{
    cluster::{Query, Snapshot},
    model::{Node, Target, items},
};

/// By the kubelets' Events, which last an hour. Each map has the latest time for a node's name.
#[derive(Default)]
pub struct Traces {
    /// The kubelet started, turned ready, or saw the uncordon.
    pub of_nodes: BTreeMap<String, Timestamp>,
    /// It stopped a Pod.
    pub of_pods: BTreeMap<String, Timestamp>,
    /// The Events may not be read, so that their absence says nothing.
    pub are_hidden: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    reason: String,
    source: Source,
    last_timestamp: Option<Timestamp>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Source {
    host: String,
}

pub async fn read(snapshot: &Snapshot<'_>, sight: &Sight) -> Traces {
    let mut are_hidden = false;
    let mut latest = async |target: Target, query: Query, reasons: &[&str]| {
        let events = snapshot.list::<Event>(&target, &query).await.into_found();
        are_hidden |= events.is_none();
        let events = events.iter().flat_map(|it| it.iter());
        let events = events.filter(|it| reasons.contains(&it.reason.as_str()));
        let mut times = Vec::from_iter(
            events.filter_map(|it| Some((it.source.host.clone(), it.last_timestamp?))),
        );
        times.sort();
        BTreeMap::from_iter(times)
    };
    let all = Target::of::<core::Event>;
    let about_nodes = Query::field("involvedObject.kind", "Node");
    let reasons = ["Starting", "NodeReady", "NodeSchedulable"];
    let of_nodes = latest(all().within("default"), about_nodes, &reasons).await;
    let of_pods = match sight.cordons.is_empty() {
        true => BTreeMap::new(),
        false => latest(all(), Query::field("reason", "Killing"), &["Killing"]).await,
    };
    Traces {
        of_nodes,
        of_pods,
        are_hidden,
    }
}

/// While no node controller runs, only the record of who set the field has the time.
pub async fn cordoned_at(snapshot: &Snapshot<'_>, node: &Node) -> Option<Timestamp> {
    #[derive(Clone, Deserialize)]
    struct Cordoned {
        metadata: Value,
    }
    if let Some(time) = node.cordoned_at() {
        return Some(time);
    }
    let query = Query::field("spec.unschedulable", "true");
    let all = snapshot
        .list::<Cordoned>(&Target::of::<core::Node>(), &query)
        .await
        .into_found()?;
    let own = all.iter().find(|it| it.metadata["name"] == node.name())?;
    let managers = items(&own.metadata["managedFields"]);
    let setters = managers.filter(|it| it["fieldsV1"]["f:spec"]["f:unschedulable"].is_object());
    setters
        .filter_map(|it| it["time"].as_str()?.parse().ok())
        .min()
}
