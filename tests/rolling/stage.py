"""One control plane, with the real scheduler and controllers, for many cases side by side."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from testbed import ControlPlane, Options

from .api import Api
from .kubelets import Kubelets
from .manifests import manifest
from .pods import PodWatch
from .rules import URGENT

# No node lifecycle controller: it would find that no node has a kubelet.
CONTROLLERS = "deployment,replicaset,statefulset,disruption,resourcequota,persistentvolume-binder"
QPS = 1000


@dataclass(frozen=True)
class Stage:
    plane: ControlPlane
    api: Api
    watch: PodWatch


@contextlib.contextmanager
def open_stage() -> Iterator[Stage]:
    # Queueing would only add to the drains' times.
    with ControlPlane(Options(flags=["--enable-priority-and-fairness=false"])) as plane:
        plane.start_component(
            "kube-controller-manager",
            f"--controllers={CONTROLLERS}",
            "--use-service-account-credentials",
            f"--kube-api-qps={QPS}",
            f"--kube-api-burst={QPS}",
            # A claim that is seen before its volume waits this long.
            "--pvclaimbinder-sync-period=2s",
            # A create that passes admission and then fails keeps its share of a quota this long.
            "--resource-quota-sync-period=2s",
        )
        _start_scheduler(plane)
        api = Api(plane.client)
        api.create(manifest("scheduling.k8s.io/v1", "PriorityClass", {"name": URGENT}, value=1000))
        # Refuses every Pod for a taint, which `rest.nudge` relies on.
        taints = [{"key": "rolling.test/bystander", "effect": "NoSchedule"}]
        api.create(manifest("v1", "Node", {"name": "bystander"}, spec={"taints": taints}))
        yield Stage(plane, api, PodWatch(plane.client, Kubelets(api).notice))


def _start_scheduler(plane: ControlPlane) -> None:
    kubeconfig = plane.kubeconfig_for("system:kube-scheduler")
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": QPS, "burst": QPS},
        # The other cases' uncordons cause retries too, which must not slow this one's Pods down.
        "podMaxBackoffSeconds": 1,
        "parallelism": 1,
    }
    path = plane.folder / "scheduler.json"
    path.write_text(json.dumps(settings))
    plane.start_component("kube-scheduler", f"--config={path}")
