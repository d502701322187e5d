//! From a stage of the role and the inventory's facts to settings: which checks run, on which
//! nodes, what only warns, and for how long to wait. It is all pure, but for one file of the node's.

mod cordons;
mod host;
mod own_server;
mod patience;
#[cfg(test)]
mod tests;
mod tolerance;

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::{cordons::allow_for_cordons, host::Host};
use crate::{
    findings::{Check, Departure, Waived},
    model::NodePatches,
    settings::{Error, Front, IdleWaivers, Patience, Settings, values},
};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// `before_upgrade`, on each node.
    Node,
    /// `before_upgrade`, once for the cluster.
    Cluster,
    BeforeDrain,
    Main,
    AfterRestart,
    AfterUpgrade,
    Survey,
}

impl Stage {
    /// Unless the user names others.
    fn checks(self) -> &'static str {
        match self {
            Self::Node => "host",
            Self::Cluster | Self::Survey => "all",
            Self::BeforeDrain => "kubeadm,hazards,drain",
            Self::Main => "kubeadm",
            Self::AfterRestart => "writes",
            Self::AfterUpgrade => "upgraded,health",
        }
    }
}

/// Whether the user has chosen to check the nodes' files, and nothing of the cluster.
pub fn asks_only_nodes(options: &Map<String, Value>) -> bool {
    let checks = options
        .get("checks")
        .filter(|it| !it.is_null() && *it != "");
    let others = checks.and_then(|it| values::list(it, |word| Ok(word != "host")).ok());
    others.is_some_and(|it| !it.contains(&true)) && options.get("probes") != Some(&json!(true))
}

pub struct Step {
    pub stage: Stage,
    pub host: Host,
    /// The nodes of the run, in its order. After the upgrade, only those of a run with `--limit`.
    pub nodes: Vec<Host>,
    /// What those nodes' own checks have waived.
    pub waived: Vec<Waived>,
    /// The patches that they have found.
    pub patches: Vec<NodePatches>,
    /// Those checks have run.
    pub has_seen_files: bool,
    pub departure: Option<Departure>,
}

impl Step {
    /// Fills in the role's variables, and gives the patience that their `timeout` then stands for.
    pub fn complete(&self, options: &mut Map<String, Value>) -> Result<Option<Patience>, Error> {
        // An empty list of checks is set: it leaves only the probes.
        let unset = [json!(null), json!(""), json!([]), json!({})];
        options.retain(|name, it| !unset.contains(it) || (name == "checks" && it.is_array()));
        if self.stage == Stage::Node {
            options.retain(|name, _| name != "checks" && name != "nodes");
            // Files do not heal.
            options.extend([("retries".into(), json!(0)), ("successes".into(), json!(1))]);
        }
        options
            .entry("checks")
            .or_insert(self.stage.checks().into());
        if matches!(
            self.stage,
            Stage::BeforeDrain | Stage::Main | Stage::AfterRestart
        ) {
            // Half way through an upgrade, only a blocker is worth stopping for.
            options.entry("strict").or_insert(false.into());
        }
        if self.stage == Stage::Cluster && self.host.is_kubesprays() {
            // Its defaults for these are those of a role that is yet to run.
            options.entry("drain_timeout").or_insert("360s".into());
            options.entry("drain_grace_period").or_insert(300.into());
        }
        let is_limited = options.contains_key("timeout") || options.contains_key("retries");
        if is_limited || self.stage == Stage::Survey {
            return Ok(None);
        }
        let patience = patience::of(&self.host, options.get("drain_timeout"))?;
        options.insert("timeout".into(), patience.longest().as_secs_f64().into());
        Ok(Some(patience))
    }

    /// `options` are [complete](Self::complete). The settings may have nothing left to check.
    pub fn settings(&self, options: &Map<String, Value>) -> Result<Settings, Error> {
        let mut settings = match self.stage {
            Stage::Cluster | Stage::BeforeDrain => Settings::perhaps_idle(options)?,
            _ => Settings::new(options)?,
        };
        settings.front = Front::Role;
        settings.departure = self.departure;
        // The nodes and the cluster are the two halves of one survey.
        match self.stage {
            Stage::Node => settings.unasked.clear(),
            Stage::Cluster => {
                settings.unasked.retain(|it| *it != Check::Host);
                settings
                    .unasked
                    .extend((!self.has_seen_files).then_some(Check::Host));
            }
            _ => {}
        }
        // Only a run of all the checks can tell that a waiver matches nothing.
        let is_whole =
            self.stage == Stage::Cluster || settings.checks.iter().any(|it| !settings.names(*it));
        settings.idle_waivers = match is_whole {
            true => IdleWaivers::Reported(self.waived.clone()),
            false => IdleWaivers::Unreported,
        };
        let host = &self.host;
        settings.drain_timeout = patience::of_one_drain(host, settings.drain_timeout);
        match self.stage {
            Stage::Node if host.is_kubesprays() => settings.inventories = vec![host.0.clone()],
            Stage::Node if host.is_k3s() && !host.is_upgraded_by_plan() => {
                settings.k3s_inventory = Some(host.0.clone())
            }
            Stage::Cluster => self.for_the_cluster(&mut settings),
            Stage::BeforeDrain => self.for_a_drain(&mut settings),
            Stage::AfterRestart => settings
                .api_servers
                .listed
                .extend(own_server::url(host, &settings.kubeconfig)),
            Stage::AfterUpgrade if settings.nodes.is_empty() => {
                settings.nodes = self.nodes.iter().map(Host::name).collect();
            }
            _ => {}
        }
        Ok(settings)
    }

    fn for_a_drain(&self, settings: &mut Settings) {
        let (host, name) = (&self.host, self.host.name());
        // kubespray leaves a node alone that is not Ready, or is cordoned already.
        let needs_cordoning = host.0.switch("needs_cordoning");
        if !host.drains() || needs_cordoning == Some(false) {
            settings.checks.retain(|it| !it.is_about_drains());
        }
        tolerance::of_a_drain(host, settings);
        if host.is_first() && needs_cordoning == Some(true) {
            if settings.cordoned_first.is_empty() {
                settings.cordoned_first = vec![name.clone()];
            }
            if host.is_only_node() {
                tolerance::without_a_job(settings);
            }
        }
        if settings.nodes.is_empty() {
            settings.nodes = vec![name];
        }
    }

    fn for_the_cluster(&self, settings: &mut Settings) {
        let (host, run) = (&self.host, &self.nodes);
        // Without groups, the play may be any part of the cluster, so all of the upgrade is judged.
        let has = |is_one: fn(&Host) -> bool| !host.is_grouped() || run.iter().any(is_one);
        let (has_first, has_control_plane) = (has(Host::is_first), has(|it| it.0.is_control_plane));
        // kubespray runs no Plan, and on a worker no `kubeadm upgrade`.
        let is_due = |check: Check| match check {
            Check::Host => false,
            _ if settings.names(check) => true,
            Check::Writes => has_control_plane,
            Check::Config => has_control_plane || !host.is_kubesprays(),
            Check::Plans => !host.is_kubesprays(),
            _ => true,
        };
        settings.checks = settings
            .checks
            .iter()
            .copied()
            .filter(|it| is_due(*it))
            .collect();
        tolerance::of_a_run(host, run, has_first, has_control_plane, settings);
        if host.is_kubesprays() {
            let control_plane = run.iter().filter(|it| it.0.is_control_plane);
            settings.inventories = control_plane.map(|it| it.0.clone()).collect();
        }
        settings.is_ungated = host.is_unwired() && has_control_plane;
        settings.node_patches.clone_from(&self.patches);
        cordons::plan(host, run, settings);
    }
}
