"""What kubeadm leaves in a cluster and on a node, and a bare API server lacks."""

import json
from pathlib import Path

from .client import Client
from .controller import write_program

SYSTEM = "namespaces/kube-system"
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
COREFILE = ".:53 {\n    errors\n    kubernetes cluster.local\n    forward . /etc/resolv.conf\n}\n"


def stock_cluster(client: Client) -> None:
    """kubeadm's configuration, CoreDNS, and every kubelet at the server's version."""
    version = client.get("/version").json()["gitVersion"]
    cluster = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": version,
    }
    for name, data in {
        "kubeadm-config": {"ClusterConfiguration": json.dumps(cluster)},
        "kubelet-config": {"kubelet": json.dumps(KUBELET)},
        "coredns": {"Corefile": COREFILE},
    }.items():
        maps = f"/api/v1/{SYSTEM}/configmaps"
        client.create(maps, {"metadata": {"name": name}})
        client.patch(f"{maps}/{name}", {"data": data})

    labels = {"k8s-app": "kube-dns"}
    container = {"name": "coredns", "image": "registry.k8s.io/coredns/coredns:v1.12.1"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    deployments = f"/apis/apps/v1/{SYSTEM}/deployments"
    spec = {"selector": {"matchLabels": labels}, "template": template}
    client.create(deployments, {"metadata": {"name": "coredns", "labels": labels}, "spec": spec})
    counts = ("observedGeneration", "replicas", "updatedReplicas", "readyReplicas")
    status = dict.fromkeys((*counts, "availableReplicas"), 1)
    client.patch(f"{deployments}/coredns/status", {"status": status})

    info = {"kubeletVersion": version, "containerRuntimeVersion": "containerd://2.1.4"}
    for node in client.get("/api/v1/nodes").json()["items"]:
        name = node["metadata"]["name"]
        client.patch(f"/api/v1/nodes/{name}/status", {"status": {"nodeInfo": info}})


def stock_node(root: Path) -> Path:
    """A worker's files under `root`, which is returned."""
    config = {**KUBELET, "staticPodPath": "/etc/kubernetes/manifests"}
    for name, text in {
        "var/lib/kubelet/config.yaml": json.dumps(config),
        "var/lib/kubelet/kubeadm-flags.env": 'KUBELET_KUBEADM_ARGS="--node-ip=127.0.0.1"\n',
        "etc/kubernetes/manifests/.kubelet-keep": "",
        "sys/fs/cgroup/cgroup.controllers": "cpu memory pids\n",
    }.items():
        write_program(root / name, text)
    return root
