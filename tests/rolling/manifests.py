"""A case as Kubernetes objects."""

import functools
from collections.abc import Iterator

from testbed.client import Json
from testbed.objects import READY

from . import rules
from .case import Budget, Case, Node, Workload

CASE_LABEL = "rolling.test/case"
WORKLOAD_LABEL = "rolling.test/workload"
TIMES = "rolling.test/times"
GPU = "example.com/gpu"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def manifest(version: str, kind: str, metadata: Json, **body: object) -> Json:
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def first_objects(case: Case) -> Iterator[Json]:
    """All but the quota, in an order in which they can be made."""
    yield manifest("v1", "Namespace", {"name": case.name})
    yield manifest("v1", "ServiceAccount", _named(case, "default"))
    for index in range(len(case.nodes)):
        yield _node(case, index)
    for workload in case.workloads:
        yield from _volumes(case, workload)
        yield from _workload(case, workload)
    for budget in case.budgets:
        yield _budget(case, budget)


def quota(case: Case) -> Json:
    hard = {"pods": str(case.pod_quota)}
    return manifest("v1", "ResourceQuota", _named(case, "pods"), spec={"hard": hard})


def taints(node: Node, *more: str) -> list[Json]:
    hard = [{"key": key, "effect": "NoSchedule"} for key in (*node.taints, *more)]
    return hard + [{"key": key, "effect": "PreferNoSchedule"} for key in node.soft_taints]


def pod(case: Case, workload: Workload, name: str) -> Json:
    template = _template(case, workload)
    return manifest(
        "v1", "Pod", {**template["metadata"], **_named(case, name)}, spec=template["spec"]
    )


def _named(case: Case, name: str) -> Json:
    return {"name": name, "namespace": case.name}


def _node(case: Case, index: int) -> Json:
    node, name = case.nodes[index], case.node_name(index)
    labels = {
        "kubernetes.io/os": "linux",
        CASE_LABEL: case.name,
        rules.HOST: name,
        rules.ZONE: case.zone_name(index),
        **({rules.CONTROL_PLANE: ""} if node.control_plane else {}),
        **node.labels,
    }
    room = {"cpu": f"{node.millicores}m", "memory": "16Gi", "pods": str(node.pods)}
    if node.gpus:
        room[GPU] = str(node.gpus)
    return manifest(
        "v1",
        "Node",
        {"name": name, "labels": labels},
        spec={"taints": taints(node)},
        status={"capacity": room, "allocatable": room, "conditions": READY},
    )


def _template(case: Case, workload: Workload) -> Json:
    main = rules.container("main", workload.millicores)
    if workload.gpus:
        main["resources"]["limits"] = {GPU: str(workload.gpus)}
    if workload.host_port:
        main["ports"] = [{"containerPort": 80, "hostPort": workload.host_port}]
    if workload.hook_seconds:
        main["lifecycle"] = {
            "preStop": {"exec": {"command": ["sleep", f"{workload.hook_seconds}"]}}
        }
    spec: Json = {
        "containers": [main],
        "nodeSelector": {CASE_LABEL: case.name},
        "terminationGracePeriodSeconds": workload.grace_seconds,
        # Smaller Pods are cheaper to watch.
        "automountServiceAccountToken": False,
    }
    if workload.pinned:
        spec |= rules.needs_label(rules.HOST, *map(case.node_name, workload.pinned))
    if workload.empty_dir:
        spec["volumes"] = [{"name": "scratch", "emptyDir": {}}]
    times = workload.ready_seconds, workload.hook_seconds, workload.stop_seconds, workload.variation
    metadata = {
        "labels": {"app": workload.app or workload.name, WORKLOAD_LABEL: workload.name},
        "annotations": {TIMES: " ".join(map(str, times))},
    }
    return {"metadata": metadata, "spec": functools.reduce(rules.merged, workload.rules, spec)}


def _workload(case: Case, workload: Workload) -> Iterator[Json]:
    if workload.kind == "Pod":
        for replica in range(len(workload.on)):
            yield pod(case, workload, f"{workload.name}-{replica}")
        return
    spec: Json = {
        "replicas": len(workload.on),
        "selector": {"matchLabels": {WORKLOAD_LABEL: workload.name}},
        "template": _template(case, workload),
    }
    if workload.kind == "StatefulSet":
        spec["serviceName"] = workload.name
        spec["podManagementPolicy"] = "OrderedReady" if workload.ordered else "Parallel"
    if workload.volumes:
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": CLAIM}]
    yield manifest("apps/v1", workload.kind, _named(case, workload.name), spec=spec)


def _volumes(case: Case, workload: Workload) -> Iterator[Json]:
    for replica, node in enumerate(workload.on if workload.volumes else ()):
        claim = _named(case, f"data-{workload.name}-{replica}")
        name = f"{case.name}-{claim['name']}"
        if workload.volumes == "node":
            reach = rules.nodes_with(rules.HOST, case.node_name(node))
        else:
            reach = rules.nodes_with(rules.ZONE, case.zone_name(node))
        volume = {
            "accessModes": CLAIM["accessModes"],
            "capacity": {"storage": "1Gi"},
            "local": {"path": "/data"},
            "claimRef": claim,
            "nodeAffinity": {"required": reach},
        }
        yield manifest("v1", "PersistentVolume", {"name": name}, spec=volume)
        yield manifest("v1", "PersistentVolumeClaim", claim, spec={**CLAIM, "volumeName": name})


def _budget(case: Case, budget: Budget) -> Json:
    spec = {budget.limit: budget.value, "selector": {"matchLabels": {"app": budget.app}}}
    return manifest("policy/v1", "PodDisruptionBudget", _named(case, budget.app), spec=spec)
