"""What the table plants in a healthy cluster. Each leaves the cluster as settled as it can be."""
# PyYAML has no annotations.
# mypy: allow-untyped-calls

import base64
import datetime
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Any

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from testbed import wait_for
from testbed.client import Json
from testbed.objects import ADMISSION
from testbed.pki import Authority

from .lab.cluster import PKI, Cluster
from .lab.images import WORKLOAD
from .lab.node import Node
from .playbooks import HERE

MANIFESTS = Path("/etc/kubernetes/manifests")
KUBEADM_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
PODS = "/api/v1/namespaces/default/pods"
REMOVED_GATE, KEPT_GATE = "DevicePluginCDIDevices", "ContextualLogging"
EDIT = "--event-ttl=2h"


def etcd_member_down(cluster: Cluster, *, for_good: bool) -> None:
    """The member on cp3 cannot open its data."""
    node, client = cluster["cp3"], cluster.client(cluster["cp3"])
    member = node.path("/var/lib/etcd/member")
    kept = member.with_name("kept")
    member.rename(kept)
    member.touch()
    node.run("kill", "-KILL", node.run("pidof", "etcd").strip())
    wait_for("cp3's API server to miss its etcd", lambda: not client.get("/readyz").ok)
    if not for_good:
        member.unlink()
        kept.rename(member)
        wait_for("cp3's API server", lambda: client.get("/readyz").ok)
        cluster.settle()


def budget_of_two_pods(cluster: Cluster, *, returns: bool) -> None:
    """One Pod is tied to each worker, and one must stay. Only one with a controller `returns`."""
    client = cluster.client()
    for node in cluster.workers:
        labels = {"app": "db", "half": node.name}
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": node.name},
            "containers": [{"name": "db", "image": WORKLOAD}],
        }
        name = f"db-{node.name}"
        if node is cluster.workers[0] and not returns:
            client.create(PODS, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        else:
            template = {"metadata": {"labels": labels}, "spec": spec}
            wanted = {"selector": {"matchLabels": labels}, "template": template}
            deployments = "/apis/apps/v1/namespaces/default/deployments"
            client.create(deployments, {"metadata": {"name": name}, "spec": wanted})
    _budget(cluster, "db")
    cluster.settle()


def webhook(cluster: Cluster, replicas: int, node: str = "") -> None:
    """It must admit its own Pods too. Several are under a budget. `node` ties them to one."""
    client, authority = cluster.client(), Authority(cluster.first.folder / "webhook")
    served = authority.server("guard", ["guard.default.svc"])
    pem = served.certificate.read_text() + served.key.read_text()
    secret = {"metadata": {"name": "guard"}, "stringData": {"pem": pem}}
    client.create("/api/v1/namespaces/default/secrets", secret)
    manifests = Template((HERE / "workloads/webhook.yaml").read_text())
    place = {"kubernetes.io/hostname": node} if node else {}
    cluster.apply(manifests.safe_substitute(replicas=replicas, place=place))
    if replicas > 1:
        _budget(cluster, "guard")
    cluster.settle()
    bundle = base64.b64encode(authority.identity.certificate.read_bytes()).decode()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    hook = {
        "name": "guard.example.com",
        "clientConfig": {"service": {"namespace": "default", "name": "guard"}, "caBundle": bundle},
        "rules": [rule | {"operations": ["CREATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    configuration = {"metadata": {"name": "guard"}, "webhooks": [hook]}
    client.create(f"{ADMISSION}/validatingwebhookconfigurations", configuration)
    pod = {"metadata": {"name": "it"}, "spec": {"containers": [{"name": "it", "image": WORKLOAD}]}}
    wait_for("the webhook to admit", lambda: client.request("POST", f"{PODS}?dryRun=All", pod).ok)


def stored_gate(cluster: Cluster, gate: str) -> None:
    """The schedulers run with it, and kubeadm has it stored."""
    stored = yaml.safe_load(cluster.read(KUBEADM_CONFIG)["data"]["ClusterConfiguration"])
    stored["scheduler"]["extraArgs"].append({"name": "feature-gates", "value": f"{gate}=true"})
    change = {"data": {"ClusterConfiguration": yaml.safe_dump(stored)}}
    cluster.client().patch(KUBEADM_CONFIG, change)
    _add_flag(cluster, cluster.control_plane, "kube-scheduler", f"--feature-gates={gate}=true")


def gate_in_a_workers_flags(cluster: Cluster) -> None:
    flags = f"KUBELET_EXTRA_ARGS=--feature-gates={REMOVED_GATE}=true\n"
    cluster["worker2"].path("/etc/default/kubelet").write_text(flags)
    cluster["worker2"].run("systemctl", "restart", "kubelet")
    cluster.settle()


def patch_api_server(node: Node) -> None:
    """Has kubeadm add the edit's flag."""
    patch = [{"op": "add", "path": "/spec/containers/0/command/-", "value": EDIT}]
    folder = node.path("/etc/kubernetes/patches")
    folder.mkdir()
    (folder / "kube-apiserver+json.yaml").write_text(yaml.safe_dump(patch))


def hand_edit(cluster: Cluster, *, patched: bool) -> None:
    if patched:
        patch_api_server(cluster.control_plane[-1])
    _add_flag(cluster, [cluster.control_plane[-1]], "kube-apiserver", EDIT)


def has_edit(node: Node) -> bool:
    return EDIT in node.path(MANIFESTS / "kube-apiserver.yaml").read_text()


def lost_edit(cluster: Cluster) -> str:
    return "" if has_edit(cluster.control_plane[-1]) else EDIT


def certificate_ends(cluster: Cluster, name: str, days: int) -> None:
    """On the last control-plane node, signs it anew to end that many days from now."""
    path = cluster.control_plane[-1].path(PKI / f"{name}.crt")
    key: Any = serialization.load_pem_private_key(path.with_name("ca.key").read_bytes(), None)
    old = x509.load_pem_x509_certificate(path.read_bytes())
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=days)
    new = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), old.serial_number)
    new = new.not_valid_before(end - datetime.timedelta(days=365)).not_valid_after(end)
    for extension in old.extensions:
        new = new.add_extension(extension.value, extension.critical)
    path.write_bytes(new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def _budget(cluster: Cluster, app: str) -> None:
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
    cluster.client().create(budgets, {"metadata": {"name": app}, "spec": spec})


def _edit(path: Path, change: Callable[[Json], object]) -> None:
    content = yaml.safe_load(path.read_text())
    change(content)
    path.write_text(yaml.safe_dump(content))


def _add_flag(cluster: Cluster, nodes: list[Node], component: str, flag: str) -> None:
    for node in nodes:
        manifest = node.path(MANIFESTS / f"{component}.yaml")
        _edit(manifest, lambda it: it["spec"]["containers"][0]["command"].append(flag))
    client, pods = cluster.client(), "/api/v1/namespaces/kube-system/pods"
    mirrors = [f"{pods}/{component}-{node.name}" for node in nodes]
    wait_for("the mirror Pods", lambda: all(flag in client.get(it).text for it in mirrors), 300)
    cluster.settle()
