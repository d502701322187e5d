"""Nodes and workloads of the size that they have in a real cluster.

Digests and ids differ wherever real ones do, or gzip would shrink a list far more than it can.
"""

import hashlib
import uuid

from testbed.client import Json

REGISTRY = "registry.example.com"
SINCE = "2025-01-06T09:30:00Z"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RESOURCES = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}}
MOUNTS = [
    {"name": "config", "mountPath": "/etc/app", "readOnly": True},
    {"name": "scratch", "mountPath": "/tmp"},
]


def _digest(*seeds: object) -> str:
    return hashlib.sha256(repr(seeds).encode()).hexdigest()


def _address(*seeds: object) -> str:
    return "10.{}.{}.{}".format(*bytes.fromhex(_digest(*seeds)))


def node(name: str, labels: Json) -> Json:
    """A Ready Node that has pulled 30 of the cluster's 200 images."""
    room = {"cpu": "16", "memory": "65842312Ki", "ephemeral-storage": "203070420Ki", "pods": "110"}
    states = [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ("Ready", "True", "KubeletReady"),
    ]
    times = {"lastHeartbeatTime": SINCE, "lastTransitionTime": SINCE}
    pulled = sorted(range(200), key=lambda image: _digest(name, image))[:30]
    return {
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/arch": "amd64",
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "node.kubernetes.io/instance-type": "standard-16",
                "topology.kubernetes.io/region": "north",
                "topology.kubernetes.io/zone": "north-1",
                **labels,
            },
            "annotations": {
                "node.alpha.kubernetes.io/ttl": "0",
                "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            },
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [
                {"type": kind, "status": status, "reason": reason, "message": reason, **times}
                for kind, status, reason in states
            ],
            "addresses": [
                {"type": "InternalIP", "address": _address(name)},
                {"type": "Hostname", "address": name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": {
                "machineID": _digest(name, "machine")[:32],
                "systemUUID": str(uuid.UUID(_digest(name, "system")[:32])),
                "bootID": str(uuid.UUID(_digest(name, "boot")[:32])),
                "kernelVersion": "6.8.0-51-generic",
                "osImage": "Ubuntu 24.04.1 LTS",
                "containerRuntimeVersion": "containerd://2.0.2",
                "operatingSystem": "linux",
                "architecture": "amd64",
            },
            "images": [_image(number) for number in pulled],
        },
    }


def _image(number: int) -> Json:
    name, digest = f"{REGISTRY}/platform/image-{number}", _digest(number)
    return {"names": [f"{name}@sha256:{digest}", f"{name}:1.4.2"], "sizeBytes": int(digest[:7], 16)}


def replica_set(app: str, replicas: int) -> Json:
    """As a Deployment makes it, of an application and its sidecar."""
    revision = _digest(app)[:10]
    selector = {"app": app, "pod-template-hash": revision}
    apart = {
        "labelSelector": {"matchLabels": {"app": app}},
        "topologyKey": "kubernetes.io/hostname",
    }
    template = {
        "metadata": {
            "labels": {**selector, "app.kubernetes.io/version": "1.4.2"},
            "annotations": {
                "checksum/config": _digest(app, "config"),
                "prometheus.io/scrape": "true",
            },
        },
        "spec": {
            "containers": [
                _container(app, "app", port=8080, settings=8),
                _container(app, "proxy", port=8443, settings=2),
            ],
            "affinity": {"podAntiAffinity": {REQUIRED: [apart]}},
            "securityContext": {"runAsNonRoot": True},
            "volumes": [
                {"name": "config", "configMap": {"name": app}},
                {"name": "scratch", "emptyDir": {}},
            ],
        },
    }
    return {
        "metadata": {"name": f"{app}-{revision}", "labels": selector},
        "spec": {"replicas": replicas, "selector": {"matchLabels": selector}, "template": template},
    }


def _container(app: str, name: str, port: int, settings: int) -> Json:
    return {
        "name": name,
        "image": f"{REGISTRY}/{app}/{name}:1.4.2",
        "ports": [{"name": name, "containerPort": port}],
        "env": [
            {"name": f"SETTING_{index}", "value": f"https://{_digest(app, index)[:8]}.example.com"}
            for index in range(settings)
        ],
        "resources": RESOURCES,
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": name}},
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": name}},
        "volumeMounts": MOUNTS,
    }


def pod(owner: Json, replica: int, node_name: str) -> Json:
    """A scheduled Pod of a stored ReplicaSet."""
    template, name = owner["spec"]["template"], owner["metadata"]["name"]
    reference = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": name,
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }
    metadata = {
        "name": f"{name}-{_digest(name, replica)[:8]}",
        "generateName": f"{name}-",
        "ownerReferences": [reference],
    }
    return {
        "metadata": template["metadata"] | metadata,
        "spec": template["spec"] | {"nodeName": node_name},
    }


def running(pod: Json) -> Json:
    """The status that a kubelet reports of a Ready Pod."""
    name, host = pod["metadata"]["name"], _address(pod["spec"]["nodeName"])
    stages = [
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    ]
    return {
        "phase": "Running",
        "conditions": [
            {"type": stage, "status": "True", "lastTransitionTime": SINCE} for stage in stages
        ],
        "hostIP": host,
        "hostIPs": [{"ip": host}],
        "podIP": _address(name),
        "podIPs": [{"ip": _address(name)}],
        "startTime": SINCE,
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": f"{container['image']}@sha256:{_digest(container['image'])}",
                "containerID": f"containerd://{_digest(name, container['name'])}",
                "ready": True,
                "started": True,
                "state": {"running": {"startedAt": SINCE}},
                "allocatedResources": RESOURCES["requests"],
                "resources": RESOURCES,
                "volumeMounts": MOUNTS,
            }
            for container in pod["spec"]["containers"]
        ],
    }


def mirror_pod(component: str, node_name: str) -> Json:
    """What the kubelet shows of a control-plane component."""
    container = {
        "name": component,
        "image": f"registry.k8s.io/{component}:{'3.6.5-0' if component == 'etcd' else 'v1.34.3'}",
        "env": [{"name": f"SETTING_{index}", "value": "x" * 40} for index in range(10)],
        "resources": {"requests": RESOURCES["requests"]},
    }
    return {
        "metadata": {
            "name": f"{component}-{node_name}",
            "labels": {"component": component, "tier": "control-plane"},
            "annotations": {"kubernetes.io/config.mirror": "1"},
        },
        "spec": {"nodeName": node_name, "containers": [container]},
    }


def budget(app: str) -> Json:
    """Lets one Pod of the application go at a time."""
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}}
    return {"metadata": {"name": app}, "spec": spec}


def budget_status(replicas: int, allowed: int) -> Json:
    """What the disruption controller would count."""
    return {
        "observedGeneration": 1,
        "expectedPods": replicas,
        "currentHealthy": replicas - 1 + allowed,
        "desiredHealthy": replicas - 1,
        "disruptionsAllowed": allowed,
    }
