//! What the control plane and the kubelets write by themselves, and an upgrade depends on.

use crate::model::{Attributes, Known, Labels, SYSTEM, Target, User};

pub const NODE_LEASES: &str = "kube-node-lease";
const PUBLIC: &str = "kube-public";
/// Those of the requests here, and of kubeadm's.
pub const NAMESPACES: [&str; 3] = [SYSTEM, PUBLIC, NODE_LEASES];

/// From this minor on, a server keeps an IPAddress for each Service.
const IP_ADDRESSES_SINCE: u32 = 33;

fn by_the_server(operations: &[&'static str], target: Target, labels: &Labels) -> Vec<Attributes> {
    // Its groups differ between versions.
    let user = Known::partly([("username", Some(Known::whole("system:apiserver")))]);
    let request = |operation: &&'static str| {
        Attributes::new(operation, target.clone(), labels.clone()).by(user.clone())
    };
    operations.iter().map(request).collect()
}

/// What the hook `rbac/bootstrap-roles` writes. It ends the server after 30 s of failures.
pub fn bootstrap_roles() -> Vec<Attributes> {
    let rbac = |resource| Target::new("rbac.authorization.k8s.io/v1", resource);
    let namespaced = [SYSTEM, PUBLIC].into_iter().flat_map(|namespace| {
        ["roles", "rolebindings"].map(|resource| rbac(resource).within(namespace))
    });
    let labels = Labels::from([("kubernetes.io/bootstrapping".into(), "rbac-defaults".into())]);
    let global = ["clusterroles", "clusterrolebindings"].map(rbac);
    (global.into_iter().chain(namespaced))
        .flat_map(|target| by_the_server(&["CREATE", "UPDATE"], target, &labels))
        .collect()
}

/// What the hook `start-service-ip-repair-controllers` creates in the first server to need them.
/// It gives up at the first refusal, and the server ends. `from` is the oldest minor that runs.
pub fn service_addresses(from: Option<u32>, to: Option<u32>) -> Vec<Attributes> {
    let is_earlier = |minor| minor < IP_ADDRESSES_SINCE;
    let to = to.or(from.map(|minor| minor + 1));
    if !from.is_some_and(is_earlier) || to.is_some_and(is_earlier) {
        return vec![];
    }
    let target = Target::new("networking.k8s.io/v1", "ipaddresses");
    by_the_server(&["CREATE"], target, &Labels::new())
}

/// All that a new API server may have to write, or else end. It only creates the PriorityClasses
/// and Namespaces that are missing, which none is in a cluster that runs.
pub fn of_a_new_server(from: Option<u32>, to: Option<u32>) -> Vec<Attributes> {
    // The hook `priority-and-fairness-config-producer` tries for minutes, so it outlasts a window.
    let flow_control = ["flowschemas", "prioritylevelconfigurations"].map(|resource| {
        let target = Target::new("flowcontrol.apiserver.k8s.io/v1", resource);
        by_the_server(&["CREATE", "UPDATE", "DELETE"], target, &Labels::new())
    });
    let all = [
        bootstrap_roles(),
        flow_control.concat(),
        service_addresses(from, to),
    ];
    let named = |it: Attributes| it.called("what a new API server writes as it starts");
    all.into_iter().flatten().map(named).collect()
}

fn renewal(namespace: &str, name: &str, user: &User) -> Attributes {
    let leases = Target::new("coordination.k8s.io/v1", "leases");
    Attributes::new(
        "UPDATE",
        leases.within(namespace).named(name),
        Labels::new(),
    )
    .with_no_other_labels()
    .by(user.info())
    .called("the renewal of Leases")
}

pub fn leader_leases() -> [Attributes; 2] {
    ["kube-controller-manager", "kube-scheduler"].map(|name| {
        let user = User {
            name: format!("system:{name}"),
            groups: &[],
        };
        renewal(SYSTEM, name, &user)
    })
}

/// With an empty name, any node's.
pub fn node_lease(node: &str) -> Attributes {
    renewal(NODE_LEASES, node, &User::kubelet(node))
}

/// What moves a Pod of any namespace to another node, after its eviction.
pub fn of_moving_pods() -> [Attributes; 6] {
    let pods = || Target::new("v1", "pods").within("");
    let slices = Target::new("discovery.k8s.io/v1", "endpointslices").within("");
    let nodes = Target::new("v1", "nodes");
    let (kubelet, anyone) = (User::kubelet("").info(), Known::default());
    [
        ("DELETE", pods(), &kubelet),
        ("CREATE", pods(), &anyone),
        ("CREATE", pods().subresource("binding"), &anyone),
        ("UPDATE", pods().subresource("status"), &kubelet),
        ("UPDATE", nodes.subresource("status"), &kubelet),
        ("UPDATE", slices, &anyone),
    ]
    .map(|(operation, target, user)| {
        Attributes::new(operation, target, Labels::new()).by(user.clone())
    })
}

/// Of any Pod in any namespace.
pub fn any_eviction() -> Attributes {
    Attributes::new("CREATE", super::eviction_target("", ""), Labels::new()).called("evictions")
}
