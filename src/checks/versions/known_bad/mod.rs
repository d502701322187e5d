//! The target's known faults, as far as the API shows their conditions. Nothing is read for a
//! fault that does not lie ahead.

mod kubelet_config;
mod nodes;
mod stateful_sets;

use std::rc::Rc;

use futures_util::future::join_all;
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
use serde_json::Value;

use self::stateful_sets::StatefulSet;
use crate::{
    cluster::Query,
    findings::{Check, Outcome},
    knowledge::{
        Stored,
        faults::{Suspect, suspects},
        kubeadm::{ClusterConfiguration, section_of, stored::KUBELET},
    },
    model::{Fact, Node, Object, Pod, PodSpec, Target, arguments},
    releases::faults::{Condition, Gate, Program},
};

pub struct Cluster<'a> {
    pub stored: Stored<'a>,
    pub configuration: &'a ClusterConfiguration,
    pub nodes: &'a [Rc<Node>],
}

impl Cluster<'_> {
    pub async fn judge(&self) -> Outcome {
        let mut ahead = suspects(self.stored.upgrade);
        ahead.retain(|it| self.is_ahead(it));
        let seen = join_all(ahead.iter().map(|it| self.meeting(it))).await;
        let (mut outcome, mut fixes) = (Outcome::default(), vec![]);
        for (suspect, (what, met_by)) in ahead.iter().zip(seen) {
            let is_for_the_host = self.is_for_the_host(suspect.fault.condition);
            let is_ruled_out = met_by.found().is_some_and(Vec::is_empty) && !is_for_the_host;
            let met_by = if suspect.is_avoidable() {
                // It cannot change the verdict, so neither may a read that fails.
                fixes.extend(suspect.fix().filter(|_| !is_ruled_out));
                met_by.into_found()
            } else {
                outcome.require(self.stored.snapshot, what, met_by)
            };
            let is_unasked = self.stored.settings.unasked.contains(&Check::Host);
            match met_by.filter(|it| !it.is_empty()) {
                Some(met_by) => outcome.absorb(suspect.finding(&met_by)),
                None if is_for_the_host && is_unasked && !suspect.is_avoidable() => {
                    let fault = suspect.sentence();
                    outcome.note(format!("what only the host check can rule out: {fault}"));
                }
                None => {}
            }
        }
        if let Some(safe) = fixes.iter().max_by_key(|it| (it.minor, it.patch)) {
            outcome.lowest_safe_patch = Some(*safe);
            outcome.note(format!(
                "the target's patch release: {safe} is the lowest that is safe from the known faults"
            ));
        }
        outcome
    }

    fn is_ahead(&self, suspect: &Suspect) -> bool {
        let (upgrade, fault) = (self.stored.upgrade, suspect.fault);
        let is_due = match fault.program {
            // Then the cluster is not kubeadm's, or kubeadm stops sooner.
            Program::Kubeadm if !self.configuration.is_stored() => false,
            Program::KubeApiserver | Program::KubeControllerManager => {
                let mut servers = upgrade.from.iter();
                servers.any(|(_, it)| suspect.concerns(Some(*it)))
            }
            _ if self.nodes.is_empty() => suspect.concerns(upgrade.oldest()),
            _ => self.due(suspect).next().is_some(),
        };
        // kubespray runs no kubeadm on a worker, and gives each kubelet a file of its own.
        let is_bypassed = self.is_kubesprays()
            && matches!(
                fault.condition,
                Condition::WorkerNotNamedAsHost | Condition::OwnKubeletSettings
            );
        is_due && !is_bypassed && !fault.gate.as_ref().is_some_and(|it| self.turns_off(it))
    }

    /// A run on workers alone has no inventory of the control plane, and nor has the command.
    fn is_kubesprays(&self) -> bool {
        !self.stored.upgrade.inventories().is_empty()
            || self.configuration.certificates_dir() == "/etc/kubernetes/ssl"
    }

    /// The nodes that have the fault ahead of them.
    fn due(&self, suspect: &Suspect) -> impl Iterator<Item = &Node> {
        let of_servers = self.stored.upgrade.oldest();
        self.nodes.iter().map(Rc::as_ref).filter(move |node| {
            let own = node.status.node_info.kubelet_version.parse().ok();
            suspect.concerns(own.or(of_servers))
        })
    }

    fn turns_off(&self, Gate { name, of }: &Gate) -> bool {
        let (upgrade, program) = (self.stored.upgrade, of.to_string());
        let Some(section) = section_of(&program) else {
            return self.configuration.0["featureGates"][name] == false;
        };
        let off = format!("{name}=false");
        let is_off = |given: Vec<_>| {
            arguments::entries(&given, "feature-gates")
                .any(|it| it.trim().eq_ignore_ascii_case(&off))
        };
        if !upgrade.is_kubeadms() {
            let mut servers = self.nodes.iter().filter(|it| it.is_control_plane());
            return servers.clone().next().is_some()
                && servers.all(|it| is_off(nodes::handed_to(&program, it)));
        }
        let own = match of {
            Program::KubeApiserver => "kube_apiserver_feature_gates",
            _ => "kube_controller_feature_gates",
        };
        match upgrade.inventories() {
            [] => is_off(self.configuration.extra_args(section)),
            all => all.iter().all(|it| {
                let gates = it.list(it.gates_variable(own));
                gates.iter().any(|it| it.eq_ignore_ascii_case(&off))
            }),
        }
    }

    /// Whether a node's files may meet the condition, though the API shows nothing of it.
    fn is_for_the_host(&self, condition: Condition) -> bool {
        use Condition::*;
        match condition {
            WorkerNotNamedAsHost => self.nodes.iter().any(|it| !it.is_control_plane()),
            KernelWithoutCgroupOptions | KubeletOnZfs | NoKubeletFlags => true,
            _ => false,
        }
    }

    /// What was read, and those of its objects that meet the condition.
    async fn meeting(&self, suspect: &Suspect) -> (&'static str, Fact<Vec<Object>>) {
        use Condition::*;
        let (settings, upgrade) = (self.stored.settings, self.stored.upgrade);
        let nodes = |meets: &dyn Fn(&Node) -> bool| {
            let meeting = self.due(suspect).filter(|it| meets(it));
            (
                "the Nodes",
                Fact::Found(meeting.map(Node::object).collect()),
            )
        };
        let query = &Query {
            is_spare: suspect.is_avoidable(),
            ..Query::default()
        };
        match suspect.fault.condition {
            EveryNodeCordoned => {
                let is_met = !settings.kubeadm_ignores("CreateJob")
                    && nodes::are_cordoned(self.nodes, &settings.cordoned_first);
                nodes(&|_| is_met)
            }
            WindowsNode => nodes(&Node::is_windows),
            WindowsCloudProvider => nodes(&|it| it.is_windows() && nodes::names_a_cloud(it)),
            WorkerNotNamedAsHost => nodes(&nodes::is_a_worker_named_otherwise),
            AgentBehindServers => {
                let is_new = !upgrade.oldest().is_some_and(|it| suspect.is_in(it));
                nodes(&|it| is_new && !it.is_control_plane() && !it.is_etcd())
            }
            AuthorizationFile => nodes(&nodes::has_an_authorization_file),
            OwnKubeletSettings => {
                let differs = |it: &Value| kubelet_config::is_changed(it, self.configuration);
                self.kubelet_config(differs).await
            }
            RequestedServingCertificate => {
                let asks = |it: &Value| it["serverTLSBootstrap"] == true;
                self.kubelet_config(asks).await
            }
            RollingStatefulSet => self.stateful_sets(query, StatefulSet::rolls).await,
            ParallelStatefulSet => {
                self.stateful_sets(query, StatefulSet::rolls_in_parallel)
                    .await
            }
            DeviceClaim => self.pods(query, |it| it.has_device_claims).await,
            DollarBeforeNonAscii => self.pods(query, |it| it.uses.dollar_before_non_ascii).await,
            SidecarWithStartupProbe => {
                self.pods(query, |it| it.uses.sidecar_with_startup_probe)
                    .await
            }
            SleepAfterStart => self.pods(query, |it| it.uses.sleep_after_start).await,
            VariableFromSecret => self.pods(query, |it| it.uses.variable_from_secret).await,
            KernelWithoutCgroupOptions | KubeletOnZfs | NoKubeletFlags => nodes(&|_| false),
        }
    }

    async fn pods(
        &self,
        query: &Query,
        meets: fn(&PodSpec) -> bool,
    ) -> (&'static str, Fact<Vec<Object>>) {
        // Not `all_pods`, after which every other check would need the right to list them all.
        let target = Target::of::<core::Pod>();
        let all = self.stored.snapshot.list::<Rc<Pod>>(&target, query).await;
        let meeting = all.map(|all| {
            let meeting = all.iter().filter(|it| !it.is_finished() && meets(&it.spec));
            meeting.map(|it| it.object()).collect()
        });
        ("the Pods", meeting)
    }

    async fn stateful_sets(
        &self,
        query: &Query,
        meets: fn(&StatefulSet) -> bool,
    ) -> (&'static str, Fact<Vec<Object>>) {
        let target = Target::of::<apps::StatefulSet>();
        let all = self
            .stored
            .snapshot
            .list::<StatefulSet>(&target, query)
            .await;
        let meeting = all.map(|all| {
            let meeting = all.iter().filter(|it| meets(it));
            meeting
                .map(|it| it.metadata.object("StatefulSet"))
                .collect()
        });
        ("the StatefulSets", meeting)
    }

    async fn kubelet_config(
        &self,
        meets: impl Fn(&Value) -> bool,
    ) -> (&'static str, Fact<Vec<Object>>) {
        let meeting = if self.configuration.is_stored() {
            self.stored.snapshot.get(&KUBELET.target()).await.map(|it| {
                let meeting = KUBELET.document(&it).filter(&meets);
                Vec::from_iter(meeting.map(|_| KUBELET.object()))
            })
        } else {
            Fact::Found(vec![])
        };
        ("the ConfigMap kubelet-config", meeting)
    }
}
