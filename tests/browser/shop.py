"""A shop's cluster of nine workers on a real API server: first healthy, then with faults."""

# PyYAML has no annotations.
# mypy: allow-untyped-calls

import json
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import yaml

from testbed import Client, ControlPlane
from testbed.client import Json
from testbed.controller import LIBRARY
from testbed.objects import add_node
from testbed.stock import KUBELET, SYSTEM, stock_cluster

NODES = [f"{pool}-{number}" for pool in ("app", "data", "edge") for number in (1, 2, 3)]
APP, DATA, EDGE = NODES[:3], NODES[3:6], NODES[6:]
CONTAINER = {"name": "main", "image": "busybox"}
REVISION = "6d5f8b9c7"
STARTED = datetime(2026, 1, 5, tzinfo=UTC)


def build(client: Client) -> None:
    for name in NODES:
        add_node(client, name)
        client.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": {"pool": name[:-2]}}})
    stock_cluster(client)
    run(client, "shop/storefront", APP + DATA, start_up=25, has_budget=True)
    run(client, "shop/orders", NODES[::3], start_up=40, has_budget=True)
    run(client, "shop/gateway", EDGE, start_up=15, has_budget=True)
    image = "registry.k8s.io/metrics-server/metrics-server:v0.8.0"
    run(client, "kube-system/metrics-server", NODES[1::6], start_up=20, image=image)


def plant_faults(client: Client) -> None:
    """Two blockers, a risk, a warning, and some costs."""
    kubelet = {**KUBELET, "featureGates": {"DevicePluginCDIDevices": True}}
    change = {"data": {"kubelet": json.dumps(kubelet)}}
    client.patch(f"/api/v1/{SYSTEM}/configmaps/kubelet-config", change)
    apart = {
        "labelSelector": {"matchLabels": {"app": "kafka"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    brokers = {"nodeSelector": {"pool": "data"}, "affinity": affinity}
    run(client, "shop/kafka", DATA, start_up=50, has_budget=True, kind="StatefulSet", spec=brokers)
    cache = {"volumes": [{"name": "cache", "emptyDir": {}}]}
    run(client, "shop/search", APP[2:], start_up=70, kind="StatefulSet", spec=cache)
    image = "quay.io/jetstack/cert-manager-controller:v1.18.2"
    run(client, "cert-manager/cert-manager", EDGE[2:], start_up=10, image=image)
    _add_pod(client, "default", {"name": "debug"}, {"containers": [CONTAINER]}, APP[1], start_up=2)


def grow(client: Client) -> None:
    """To 500 nodes, with 1,000 Pods that nothing would make again."""
    names = [f"batch-{number:03}.eu-west-1.compute.internal" for number in range(500 - len(NODES))]
    for name in names:
        add_node(client, name)
    for number in range(1000):
        spec = {"nodeName": names[number % len(names)], "containers": [CONTAINER]}
        pod = {"metadata": {"name": f"scratch-{number}"}, "spec": spec}
        client.create("/api/v1/namespaces/default/pods", pod)


def run(
    client: Client,
    workload: str,
    nodes: Sequence[str],
    *,
    start_up: int,
    has_budget: bool = False,
    kind: str = "Deployment",
    image: str = "example.com/shop:1",
    spec: Json | None = None,
) -> None:
    """A workload with a ready Pod on each of `nodes`, which took `start_up` seconds."""
    namespace, name = workload.split("/")
    client.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
    labels = {"app": name} | ({"pod-template-hash": REVISION} if kind == "Deployment" else {})
    spec = {"containers": [{"name": "main", "image": image}], **(spec or {})}
    selector = {"matchLabels": labels}
    template = {"metadata": {"labels": labels}, "spec": spec}
    wanted = {"replicas": len(nodes), "selector": selector, "template": template}
    owners = {kind: name}
    if kind == "Deployment":
        owners["ReplicaSet"] = f"{name}-{REVISION}"
    owned: Json = {"labels": labels}
    for owner, its_name in owners.items():
        path = f"/apis/apps/v1/namespaces/{namespace}/{owner.lower()}s"
        client.create(path, {"metadata": {"name": its_name, **owned}, "spec": wanted})
        counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), len(nodes))
        counts |= {"observedGeneration": 1, "updatedReplicas": len(nodes)}
        client.patch(f"{path}/{its_name}/status", {"status": counts})
        uid = client.get(f"{path}/{its_name}").json()["metadata"]["uid"]
        reference = {"apiVersion": "apps/v1", "kind": owner, "name": its_name, "uid": uid}
        owned["ownerReferences"] = [{**reference, "controller": True}]
    for number, node in enumerate(nodes):
        _add_pod(client, namespace, {"name": f"{name}-{number}", **owned}, spec, node, start_up)
    if has_budget:
        path = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
        budget = {"maxUnavailable": 1, "selector": selector}
        client.create(path, {"metadata": {"name": name}, "spec": budget})
        status = dict.fromkeys(("expectedPods", "currentHealthy"), len(nodes))
        status |= {"desiredHealthy": len(nodes) - 1, "disruptionsAllowed": 1}
        client.patch(f"{path}/{name}/status", {"status": {"observedGeneration": 1, **status}})


def _add_pod(
    client: Client, namespace: str, metadata: Json, spec: Json, node: str, start_up: int
) -> None:
    scope = f"/api/v1/namespaces/{namespace}"
    client.create(f"{scope}/serviceaccounts", {"metadata": {"name": "default"}})
    client.create(f"{scope}/pods", {"metadata": metadata, "spec": {**spec, "nodeName": node}})
    since = (STARTED + timedelta(seconds=start_up)).isoformat()
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": since}
    status = {"phase": "Running", "startTime": STARTED.isoformat(), "conditions": [ready]}
    client.patch(f"{scope}/pods/{metadata['name']}/status", {"status": status})


def check(plane: ControlPlane, *flags: str, ahead: int = 1, context: str = "shop-prod") -> str:
    """What the command prints of an upgrade by `ahead` minors, three nodes at a time."""
    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["current-context"] = config["contexts"][0]["name"] = context
    kubeconfig = plane.folder / "shop.conf"
    kubeconfig.write_text(yaml.safe_dump(config))
    target = f"1.{int(plane.version.split('.')[1]) + ahead}"
    command = [str(LIBRARY / "admission_ready"), "check", f"--kubeconfig={kubeconfig}"]
    command += [f"--to={target}", "--serial=3", "--retries=0", *flags]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
