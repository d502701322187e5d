"""What the benchmarks put into their clusters."""

import datetime
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from testbed import Client, ControlPlane
from testbed.client import Json

SYSTEM = "/api/v1/namespaces/kube-system"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
APPS = 10


def _add_node(client: Client, name: str, labels: Json) -> None:
    metadata = {"name": name, "labels": {"kubernetes.io/os": "linux", **labels}}
    client.create("/api/v1/nodes", {"metadata": metadata, "status": READY})
    client.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})


def add_kubeadm_objects(plane: ControlPlane) -> None:
    """Three control-plane nodes, and all else that the `kubeadm` check reads."""
    client = plane.client
    for index in range(3):
        _add_node(client, f"control-{index}", {CONTROL_PLANE: ""})
        for component in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            pod = _pod(f"{component}-control-{index}", f"control-{index}", component)
            pod["metadata"]["labels"] = {"component": component, "tier": "control-plane"}
            pod["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "1"}
            client.create(f"{SYSTEM}/pods", pod)
    data = {"ClusterConfiguration": "imageRepository: registry.k8s.io"}
    client.create(f"{SYSTEM}/configmaps", {"metadata": {"name": "kubeadm-config"}, "data": data})
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    lease = {"holderIdentity": "control-0", "leaseDurationSeconds": 3600, "renewTime": now}
    for leader in ("kube-controller-manager", "kube-scheduler"):
        leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
        client.create(leases, {"metadata": {"name": leader}, "spec": lease})


def add_denying_policy(plane: ControlPlane) -> None:
    """A policy that refuses every Job."""
    root = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {
        "apiGroups": ["batch"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["jobs"],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": "never", "validationActions": ["Deny"]}
    plane.client.create(f"{root}ies", {"metadata": {"name": "never"}, "spec": policy})
    plane.client.create(f"{root}ybindings", {"metadata": {"name": "never"}, "spec": binding})


def add_workers(plane: ControlPlane, numbers: Iterable[int], pods_each: int) -> None:
    """Nodes `worker-N` of running Pods. Ten nodes share a namespace, and each Pod has a budget."""

    def add(number: int) -> None:
        client, node, namespace = (
            plane.client.persistent(),
            f"worker-{number}",
            f"team-{number // 10}",
        )
        _add_node(client, node, {})
        _add_namespace(client, namespace)
        pods = f"/api/v1/namespaces/{namespace}/pods"
        for index in range(pods_each):
            name = f"{node}-{index}"
            client.create(pods, _pod(name, node, f"app-{index % APPS}"))
            client.patch(f"{pods}/{name}/status", {"status": {"phase": "Running", **READY}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, numbers))


def _add_namespace(client: Client, name: str) -> None:
    client.create("/api/v1/namespaces", {"metadata": {"name": name}})
    client.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
    budgets = f"/apis/policy/v1/namespaces/{name}/poddisruptionbudgets"
    status = {
        "observedGeneration": 1,
        "expectedPods": 30,
        "currentHealthy": 30,
        "desiredHealthy": 1,
        "disruptionsAllowed": 29,
    }
    for app in (f"app-{index}" for index in range(APPS)):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
        client.create(budgets, {"metadata": {"name": app}, "spec": spec})
        client.patch(f"{budgets}/{app}/status", {"status": status})


def _pod(name: str, node: str, app: str) -> Json:
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": app,
        "uid": app,
        "controller": True,
    }
    container = {
        "name": app,
        "image": f"registry.example.com/{app}:1",
        "env": [{"name": f"SETTING_{index}", "value": "x" * 40} for index in range(10)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }
    return {
        "metadata": {"name": name, "labels": {"app": app}, "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [container]},
    }
