//! Clusters that nothing is wrong with are `ready` by the whole survey, and their look-alikes are not.

mod add_ons;
mod k3s;
mod kubeadm;
mod site;

use self::site::{Form, Site};
use crate::support::*;

/// The parts share a stage, which takes seconds to set up.
#[test]
fn the_clusters_of_kubeadm_and_kubespray_are_ready() {
    Stage::run(&[], |stage| {
        stage.cluster.delete(&node(Stage::NODE));
        let stand_in = object("v1", "Pod", &format!("kube-apiserver-{}", Stage::NODE));
        stage.cluster.delete(&within("kube-system", stand_in));
        kubeadm::of_one_node(stage);
        kubeadm::by_kubespray(stage);
        add_ons::highly_available(&mut kubeadm::plain(stage, [1, 3]));
        add_ons::by_default(&mut kubeadm::of_many_nodes(stage));
    });
}

/// A server's stale window ends at a tick of its own, so the time until then is put to use.
#[test]
fn k3s_is_ready_and_so_is_the_gate_after_the_stale_window() {
    let cluster = Cluster::start();
    k3s::of_one_node(&cluster);
    k3s::of_many_nodes(&cluster);
    the_readmes_task_outlasts_the_window(&cluster);
}

fn the_readmes_task_outlasts_the_window(cluster: &Cluster) {
    let _site = Site::new(cluster, [1, 1], &control_plane(), "");
    restore_kubeadms_objects(cluster);
    let task =
        || cluster.check(json!({"checks": ["kubeadm", "writes", "hazards"], "timeout": "2m"}));
    cluster.open_window(&["pods"]);
    task()
        .waited_out("policy_param_kind_stale")
        .warned_of("restart_window");

    let on_roles = json!({"matchConstraints": {"resourceRules": rules(&["jobs", "clusterroles"])}});
    cluster.patch(&policy("stale-window", &[], ""), json!({"spec": on_roles}));
    task().at_risk_of("restart_window_blocks_startup");
}

impl Site<'_> {
    /// A release of the next minor, and the next patch.
    fn targets(&self) -> [String; 2] {
        let minor = self.cluster.minor();
        let patch: u32 = self
            .cluster
            .version
            .rsplit('.')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        [
            format!("v1.{}.{patch}", minor + 1),
            format!("v1.{minor}.{}", patch + 1),
        ]
    }

    /// Every check, for the next minor unless `options` has another target.
    #[track_caller]
    fn survey(&self, options: &Value) -> Outcome {
        let [minor, _] = self.targets();
        self.cluster
            .check(json!({"target_version": minor}).with(options))
    }

    #[track_caller]
    fn is_ready(&self, options: &Value) {
        for target in self.targets() {
            self.survey(&json!({"target_version": target}).with(options))
                .ready();
        }
    }
}
