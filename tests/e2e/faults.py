"""What the table plants in a healthy cluster. Each leaves the cluster as settled as it can be."""
# PyYAML has no annotations.
# mypy: allow-untyped-calls

import base64
import datetime
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from testbed import TestbedError, wait_for, window
from testbed.client import Client, Json
from testbed.objects import ADMISSION, POLICIES
from testbed.pki import Authority

from .lab import NEW
from .lab.cluster import Cluster
from .lab.images import WORKLOAD
from .lab.node import Node, programs
from .playbooks import HERE, NEW_VERSION
from .windows import Window

MANIFESTS = Path("/etc/kubernetes/manifests")
KUBEADM_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
REMOVED_GATE, KEPT_GATE = "DevicePluginCDIDevices", "ContextualLogging"
WRITTEN = ("nodes", "pods", "configmaps")
EDIT = "--event-ttl=2h"


def policy_with_parameters(cluster: Cluster, failure_policy: str) -> None:
    """If it fails closed, each restart of an API server may open the stale window on it."""
    clients = [cluster.client(node) for node in cluster.control_plane]
    Window(clients[0], *WRITTEN).plant_policy()
    clients[0].patch(f"{POLICIES}/{window.POLICY}", {"spec": {"failurePolicy": failure_policy}})
    wait_for("the window to close", lambda: all(it.dry_run_job().ok for it in clients))


def windows_on_later_servers(cluster: Cluster, has_ended: Callable[[], bool]) -> None:
    """Leaves it to no chance that the second and the third come back with the window open."""

    def is_opened(client: Client) -> bool:
        is_new = NEW_VERSION in client.get("/version").text and client.get("/readyz").ok
        return is_new and Window(client, *WRITTEN).try_to_open()

    for node in cluster.control_plane[1:]:
        while not is_opened(cluster.client(node)):
            if has_ended():
                raise TestbedError(f"the upgrade ended before a window was open on {node.name}")
            time.sleep(1)
        print(f"The window is open on {node.name}", flush=True)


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
            client.create(DEPLOYMENTS, {"metadata": {"name": name}, "spec": wanted})
    _budget(cluster, "db")
    cluster.settle()


def budget_of_one_pod(cluster: Cluster, node: Node) -> str:
    """It allows no eviction from `node`. Gives the budget's path."""
    labels = {"app": "db"}
    spec = {
        "nodeSelector": {"kubernetes.io/hostname": node.name},
        "containers": [{"name": "db", "image": WORKLOAD}],
    }
    template = {"metadata": {"labels": labels}, "spec": spec}
    wanted = {"selector": {"matchLabels": labels}, "template": template}
    cluster.client().create(DEPLOYMENTS, {"metadata": {"name": "db"}, "spec": wanted})
    _budget(cluster, "db")
    cluster.settle()
    return f"{BUDGETS}/db"


def webhook(cluster: Cluster, replicas: int, node: str = "") -> None:
    """One Pod must admit itself. Several do not, and have a budget. `node` ties them to one."""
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
    if replicas > 1:
        others = {"key": "app", "operator": "NotIn", "values": ["guard"]}
        hook["objectSelector"] = {"matchExpressions": [others]}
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


def gate_in_a_workers_config(cluster: Cluster) -> None:
    """`kubeadm upgrade node` writes that file anew."""
    gates = {"featureGates": {REMOVED_GATE: True}}
    _edit(cluster["worker2"].path("/var/lib/kubelet/config.yaml"), lambda it: it.update(gates))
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
    path = cluster.control_plane[-1].path(cluster.pki / f"{name}.crt")
    key: Any = serialization.load_pem_private_key(path.with_name("ca.key").read_bytes(), None)
    old = x509.load_pem_x509_certificate(path.read_bytes())
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=days)
    new = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), old.serial_number)
    new = new.not_valid_before(end - datetime.timedelta(days=365)).not_valid_after(end)
    for extension in old.extensions:
        new = new.add_extension(extension.value, extension.critical)
    path.write_bytes(new.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def stopped_run(cluster: Cluster, *, within_kubeadm: bool) -> None:
    """It got to the end of the first node, or only to that node's new API server."""
    command = (programs(NEW) / "kubeadm", "upgrade", "apply", "--yes", NEW_VERSION)
    if within_kubeadm:
        manifest = cluster.first.path(MANIFESTS / "kube-apiserver.yaml")
        with subprocess.Popen(cluster.first.entered(*command), stdout=subprocess.DEVNULL):
            wait_for("the new manifest", lambda: NEW_VERSION in _text(manifest), 600)
            cluster.first.run("kill", "-KILL", cluster.first.run("pidof", "kubeadm").strip())
        client = cluster.client(cluster.first)
        wait_for("the new API server", lambda: NEW_VERSION in client.get("/version").text)
    else:
        cluster.first.run(*command)
    cluster.settle()


def _text(path: Path) -> str:
    with suppress(FileNotFoundError):
        return path.read_text()
    return ""


def _budget(cluster: Cluster, app: str) -> None:
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    cluster.client().create(BUDGETS, {"metadata": {"name": app}, "spec": spec})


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
