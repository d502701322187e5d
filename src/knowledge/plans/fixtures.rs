//! K3s's usual pair of Plans, and its nodes, for the table tests.

use std::rc::Rc;

use super::controller::Controller;
use crate::{fixtures::*, model::Node};

pub const OLD: &str = "v1.32.5+k3s1";
pub const NEW: &str = "v1.33.2+k3s1";

pub fn servers_plan() -> Value {
    let plan = object("upgrade.cattle.io/v1", "Plan", "servers").with(json!({
        "metadata": {"namespace": "up"},
        "spec": {"version": NEW, "concurrency": 1, "upgrade": {"image": "rancher/k3s-upgrade"}},
    }));
    plan.with(selecting(CONTROL_PLANE, "Exists"))
}

pub fn agents_plan() -> Value {
    servers_plan()
        .with(json!({"metadata": {"name": "agents"}}))
        .with(selecting(CONTROL_PLANE, "DoesNotExist"))
        .with(waiting_for("servers"))
}

pub fn selecting(key: &str, operator: &str) -> Value {
    json!({"spec": {"nodeSelector": {"matchExpressions": [{"key": key, "operator": operator}]}}})
}

pub fn waiting_for(plan: &str) -> Value {
    json!({"spec": {"prepare": {"image": "rancher/k3s-upgrade", "args": ["prepare", plan]}}})
}

pub fn of_the_os() -> Value {
    json!({"spec": {"version": "noble", "upgrade": {"image": "ubuntu"}}})
}

pub fn controller(tag: &str, environment: Value) -> Controller {
    Controller {
        environment: typed(environment),
        tag: Some(tag.into()),
        user: None,
    }
}

fn running(node: Value, version: &str) -> Rc<Node> {
    typed(node.with(json!({"status": {"nodeInfo": {"kubeletVersion": version}}})))
}

pub fn server(version: &str) -> Rc<Node> {
    running(node("server").with(control_plane()), version)
}

pub fn agent(version: &str) -> Rc<Node> {
    running(node("agent"), version)
}
