//! The argument `_role`, which only this project's role passes, and the result's key of that name.

use std::{collections::BTreeMap, env, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    findings::{Departure, Waived},
    flow::{Host, Stage, Step},
    model::NodePatches,
    render::{Document, Format, log},
    report::{Report, Verdict, digest, route},
};

const SEE_ABOVE: &str = "The summary above has it all.";

#[derive(Deserialize)]
pub struct Call {
    /// None once `before_upgrade` has checked everything, and only wants it put together.
    pub stage: Option<Stage>,
    host: Host,
    #[serde(default)]
    nodes: Vec<Node>,
    cluster: Option<Report>,
    /// From the cluster's answer, for a second look at a node.
    departure: Option<Departure>,
    /// Of the report, if the module is to render one.
    format: Option<Format>,
    /// The controller's.
    #[serde(default)]
    cwd: PathBuf,
}

#[derive(Deserialize)]
struct Node {
    host: Host,
    result: Option<Report>,
    #[serde(default)]
    unreachable: bool,
}

impl Node {
    fn patches(&self) -> Option<NodePatches> {
        let mut patches = *self.result.as_ref()?.kubeadm_patches.clone()?;
        if patches.node.is_empty() {
            patches.node = self.host.inventory_name().into();
        }
        Some(patches)
    }
}

#[derive(Default, Serialize)]
pub struct Answer {
    /// Nothing of the cluster was to be checked, so there is no result to keep.
    is_idle: bool,
    /// For the playbook's log.
    summary: Vec<String>,
    /// Why the upgrade must stop, or empty.
    reason: String,
    /// Of the cluster and its nodes together.
    verdict: Verdict,
    /// What a JSON report has in place of the cluster's own, since it speaks for the nodes too.
    overrides: Map<String, Value>,
    document: Option<String>,
    /// The result's own. Ansible would print them, and the summary has them already.
    warnings: Vec<String>,
    /// There is a route, so the nodes are to be checked for each of its steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    departure: Option<Departure>,
}

impl Call {
    pub fn step(&self, stage: Stage) -> Step {
        if stage == Stage::Survey && self.host.is_local() {
            // Ansible runs local modules in the playbook's folder, and paths are meant from the user's.
            let _ = env::set_current_dir(&self.cwd);
        }
        let results = self.nodes.iter().flat_map(|it| &it.result);
        let waived: Vec<Waived> = results.flat_map(|it| it.waived.clone()).collect();
        Step {
            stage,
            host: self.host.clone(),
            nodes: self.nodes.iter().map(|it| it.host.clone()).collect(),
            waived,
            patches: self.nodes.iter().filter_map(Node::patches).collect(),
            has_seen_files: self.nodes.iter().any(|it| it.result.is_some()),
            departure: self.departure,
        }
    }

    pub fn answer(&self, report: &Report) -> Answer {
        if is_idle(report) {
            return Answer {
                is_idle: true,
                verdict: report.verdict,
                ..Answer::default()
            };
        }
        let reason = match self.stage {
            _ if report.ready => "",
            Some(Stage::AfterUpgrade) if !report.blockers.is_empty() => {
                "The upgrade has not landed. The summary above says why."
            }
            _ if report.verdict == Verdict::Unsure => {
                &format!("Unsure. {} {SEE_ABOVE}", log::cause("Cluster", report))
            }
            _ => &report.msg,
        };
        Answer {
            is_idle: false,
            overrides: Map::new(),
            summary: report.summary.clone(),
            reason: reason.into(),
            verdict: report.verdict,
            document: self.format.map(|it| Document::of(report).render(it)),
            warnings: report.warnings.clone(),
            departure: route::departure(report),
        }
    }

    /// `options` tell whether the user wanted the cluster checked at all.
    pub fn conclusion(self, options: &Map<String, Value>) -> Answer {
        let cluster = self
            .cluster
            .filter(|it| !is_idle(it) && !crate::flow::asks_only_nodes(options));
        // Each part's verdict, whether it stops the upgrade, and why.
        let part = |subject: &str, it: &Report| (it.verdict, !it.ready, log::cause(subject, it));
        let mut parts = Vec::from_iter(cluster.iter().map(|it| part("Cluster", it)));
        let (run, mut nodes) = (self.nodes.len(), vec![]);
        for Node {
            host,
            result,
            unreachable,
        } in self.nodes
        {
            let Some(report) = result else {
                continue;
            };
            let name = host.inventory_name().to_owned();
            let (verdict, stops, cause) = part(&format!("Node {name}"), &report);
            let is_let_off =
                report.checks.is_empty() && !self.host.needs_its_files_checked(unreachable);
            parts.push(match is_let_off {
                true => (Verdict::Unsure, false, cause),
                false => (verdict, stops, cause),
            });
            nodes.push((name, report));
        }
        let verdict = parts.iter().map(|it| it.0).max().unwrap_or(Verdict::Ready);
        let stops = parts.iter().any(|it| it.1);
        let causes = parts.iter().filter(|it| it.0 == verdict).take(3);
        let causes = Vec::from_iter(causes.map(|it| it.2.as_str())).join(" ");
        let undrained_of = self.host.is_kubesprays().then_some(run);
        let mut summary = log::of_survey(cluster.as_ref(), &nodes, undrained_of);
        if verdict == Verdict::Unsure && !stops {
            summary.push(format!("Unsure, and going on as told. {causes}"));
        }
        let msg = format!("{}. {causes}", verdict.heading());
        let mut overrides = Map::new();
        if cluster.as_ref().map_or(Verdict::Ready, |it| it.verdict) != verdict {
            overrides.insert(
                "summary".into(),
                json!([std::slice::from_ref(&msg), &summary].concat()),
            );
            overrides.insert("msg".into(), json!(msg));
        }
        let reports = cluster.iter().chain(nodes.iter().map(|it| &it.1));
        let waivers = digest::distinct(reports.flat_map(|it| &it.suggested_waivers));
        overrides.insert("suggested_waivers".into(), json!(Vec::from_iter(waivers)));
        let document = Document {
            verdict,
            ready: !stops,
            cluster: cluster.as_ref(),
            nodes: &BTreeMap::from_iter(nodes),
        };
        Answer {
            is_idle: cluster.is_none(),
            summary,
            reason: match stops {
                true => format!("{msg} {SEE_ABOVE}"),
                false => String::new(),
            },
            verdict,
            overrides,
            document: self.format.map(|it| document.render(it)),
            warnings: vec![],
            departure: None,
        }
    }
}

/// The stage had nothing to check, as before a drain that will not happen.
fn is_idle(report: &Report) -> bool {
    report.ready && report.checks.is_empty()
}
