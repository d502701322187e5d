"""A small cluster with a few faults that would stop its next upgrade."""

import json

from testbed import Client
from testbed.client import Json
from testbed.objects import READY, add_node
from testbed.stock import KUBELET, SYSTEM, stock_cluster

WORKERS = ["w1", "w2", "w3"]
CONTAINERS = [{"name": "main", "image": "main"}]


def plant(client: Client) -> None:
    """A kubelet gate that is gone, brokers that need a node each, and a Pod that nobody owns."""
    for name in WORKERS:
        add_node(client, name)
    stock_cluster(client)
    kubelet = {**KUBELET, "featureGates": {"DevicePluginCDIDevices": True}}
    change = {"data": {"kubelet": json.dumps(kubelet)}}
    client.patch(f"/api/v1/{SYSTEM}/configmaps/kubelet-config", change)

    client.create("/api/v1/namespaces", {"metadata": {"name": "shop"}})
    client.create("/api/v1/namespaces/shop/serviceaccounts", {"metadata": {"name": "default"}})
    _add_brokers(client)
    _run(client, "default", {"name": "debug"}, {"containers": CONTAINERS, "nodeName": "w2"})


def _add_brokers(client: Client) -> None:
    labels = {"app": "kafka"}
    selector = {"matchLabels": labels}
    apart = [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    spec = {"containers": CONTAINERS, "affinity": affinity}
    template = {"metadata": {"labels": labels}, "spec": spec}
    named = {"metadata": {"name": "kafka"}}
    sets = "/apis/apps/v1/namespaces/shop/statefulsets"
    client.create(
        sets, {**named, "spec": {"replicas": 3, "selector": selector, "template": template}}
    )
    uid = client.get(f"{sets}/kafka").json()["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "kafka", "uid": uid}
    for number, node in enumerate(WORKERS):
        owned = {"labels": labels, "ownerReferences": [{**owner, "controller": True}]}
        _run(client, "shop", {"name": f"kafka-{number}", **owned}, {**spec, "nodeName": node})

    budgets = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets"
    client.create(budgets, {**named, "spec": {"maxUnavailable": 1, "selector": selector}})
    counts = {"expectedPods": 3, "currentHealthy": 3, "desiredHealthy": 2, "disruptionsAllowed": 1}
    client.patch(f"{budgets}/kafka/status", {"status": {"observedGeneration": 1, **counts}})


def _run(client: Client, namespace: str, metadata: Json, spec: Json) -> None:
    pods = f"/api/v1/namespaces/{namespace}/pods"
    client.create(pods, {"metadata": metadata, "spec": spec})
    status = {"status": {"phase": "Running", "conditions": READY}}
    client.patch(f"{pods}/{metadata['name']}/status", status)
