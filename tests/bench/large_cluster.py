"""The one cluster that all large benchmarks share, since filling it takes longest."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

from testbed import ControlPlane

from . import clusters
from .measure import Run, kubectl
from .traffic import AUDITED

BLOCKS = 10
APPS_IN_A_NAMESPACE = 10
POOLS = 20
REALISTIC_POD_BYTES = range(8_000, 12_000)


class LargeCluster:
    """Starts when first used, and grows by blocks of workers.

    A block has as many applications as nodes, in namespaces of its own. So a node's Pods and
    budgets stay the same while the cluster around it grows.
    """

    def __init__(self, stack: contextlib.ExitStack, *, quick: bool) -> None:
        self.workers = 0
        self.quick = quick
        self._stack = stack
        self._block, self._replicas = (10, 6) if quick else (50, 30)

    def __str__(self) -> str:
        return f"{self.workers} nodes with {self.workers * self._replicas:,} Pods"

    @cached_property
    def _plane(self) -> ControlPlane:
        plane = self._stack.enter_context(ControlPlane(AUDITED))
        clusters.add_kubeadm_objects(plane)
        return plane

    def grown(self, blocks: int = BLOCKS) -> ControlPlane:
        """The control plane, once it has this many blocks."""
        plane, numbers = self._plane, range(self.workers, blocks * self._block)
        if numbers:
            pools = {f"worker-{number}": f"pool-{number % POOLS}" for number in numbers}
            clusters.add_workers(plane, pools, [self._app(number) for number in numbers])
            self.workers = numbers.stop
            _require_realistic_pods(plane)
        return plane

    @cached_property
    def listed_by_kubectl(self) -> Run:
        """Its one run of `kubectl get pods -A -o json`, which is too slow to repeat."""
        plane = self.grown()
        kubectl(plane, "get namespaces")
        return kubectl(plane, "get pods -A -o json")

    @contextlib.contextmanager
    def used_up_budgets(self) -> Iterator[int]:
        """One budget in each block allows nothing, so no two share a node. Gives their number."""
        apps = [self._app(number) for number in range(0, self.workers, self._block)]
        for app in apps:
            clusters.set_budget(self._plane.client, app, allowed=0)
        try:
            yield len(apps)
        finally:
            for app in apps:
                clusters.set_budget(self._plane.client, app, allowed=1)

    def _app(self, number: int) -> clusters.App:
        first = number - number % self._block
        hosts = (first + (number + replica) % self._block for replica in range(self._replicas))
        namespace = f"team-{number // APPS_IN_A_NAMESPACE}"
        return clusters.App(namespace, f"app-{number}", [f"worker-{host}" for host in hosts])


def _require_realistic_pods(plane: ControlPlane) -> None:
    size = len(plane.client.get("/api/v1/namespaces/team-0/pods?limit=1").text)
    if size not in REALISTIC_POD_BYTES:
        raise RuntimeError(f"a stored Pod has {size} bytes, outside {REALISTIC_POD_BYTES}")
