"""What the harness reads from a Pod, and one watch that keeps every Pod at hand."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from testbed import Client, TestbedError
from testbed.client import Json

from .manifests import TIMES, WORKLOAD_LABEL


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str
    app: str
    workload: str
    node: str | None
    ready: bool
    terminating: bool
    #: The scheduler has found no place for it, not even by preemption.
    unschedulable: bool
    ready_seconds: float
    stop_seconds: float
    has_empty_dir: bool

    @classmethod
    def read(cls, pod: Json) -> Self:
        metadata, status = pod["metadata"], pod["status"]
        conditions = {one["type"]: one for one in status.get("conditions", [])}
        refused = conditions.get("PodScheduled", {}).get("reason") == "Unschedulable"
        start, hook, stop, variation = map(float, metadata["annotations"][TIMES].split())
        dice = random.Random(metadata["uid"])
        start, stop = (one * dice.uniform(1 - variation, 1 + variation) for one in (start, stop))
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            app=metadata["labels"]["app"],
            workload=metadata["labels"][WORKLOAD_LABEL],
            node=pod["spec"].get("nodeName"),
            ready=conditions.get("Ready", {}).get("status") == "True",
            terminating="deletionTimestamp" in metadata,
            unschedulable=refused and not status.get("nominatedNodeName"),
            ready_seconds=start,
            stop_seconds=min(hook + stop, pod["spec"]["terminationGracePeriodSeconds"]),
            has_empty_dir=any("emptyDir" in one for one in pod["spec"].get("volumes", [])),
        )

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    @property
    def at_rest(self) -> bool:
        return not self.terminating and (self.ready if self.node else self.unschedulable)


class Harm:
    """What the Pods of one namespace have been through. The events come in the server's order."""

    def __init__(self, pods: Iterable[Pod]) -> None:
        self._serving = {pod.uid: pod.workload for pod in pods if pod.ready and not pod.terminating}
        self._since: dict[str, float] = {}
        #: The workloads that have had no ready Pod, and for how long at first. 0 until one is back.
        self.down: dict[str, float] = {}
        self.emptied: set[str] = set()

    def note(self, pod: Pod, *, gone: bool) -> None:
        is_leaving = gone or pod.terminating
        if is_leaving and pod.has_empty_dir and pod.node:
            self.emptied.add(pod.workload)
        if pod.ready and not is_leaving:
            self._serving[pod.uid] = pod.workload
            if since := self._since.pop(pod.workload, None):
                self.down[pod.workload] = time.monotonic() - since
            return
        was_serving = self._serving.pop(pod.uid, None)
        if was_serving and pod.workload not in (*self._serving.values(), *self.down):
            self.down[pod.workload], self._since[pod.workload] = 0, time.monotonic()


class PodWatch:
    """May lag behind the server: good for knowing when to look, never for a verdict."""

    def __init__(self, client: Client, on_change: Callable[[Pod], None]) -> None:
        self._client, self._on_change = client, on_change
        self._pods: dict[str, dict[str, Pod]] = {}
        self._harms: dict[str, Harm] = {}
        self._failure: Exception | None = None
        #: How many events each namespace has had.
        self.changes: Counter[str] = Counter()
        # There is no Pod yet. A watch with no version needs a newer etcd than the testbed's.
        version = client.get("/api/v1/pods").json()["metadata"]["resourceVersion"]
        threading.Thread(target=self._run, args=[version], daemon=True).start()

    def pods(self, namespace: str) -> list[Pod]:
        if self._failure:
            raise TestbedError(f"the watch of Pods has ended: {self._failure!r}")
        return list(self._pods.get(namespace, {}).values())

    def record(self, namespace: str) -> Harm:
        """From now on. Its Pods must be at rest."""
        self._harms[namespace] = Harm(self.pods(namespace))
        return self._harms[namespace]

    def _run(self, version: str) -> None:
        query = "watch=1&allowWatchBookmarks=1&timeoutSeconds=50"
        try:
            while True:
                for event in self._client.watch(f"/api/v1/pods?{query}&resourceVersion={version}"):
                    if event.get("type", "ERROR") == "ERROR":
                        raise TestbedError(str(event))
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._note(Pod.read(event["object"]), gone=event["type"] == "DELETED")
        except Exception as error:  # noqa: BLE001 - only a reader can show it
            self._failure = error

    def _note(self, pod: Pod, *, gone: bool) -> None:
        known = self._pods.setdefault(pod.namespace, {})
        if harm := self._harms.get(pod.namespace):
            harm.note(pod, gone=gone)
        if gone:
            known.pop(pod.uid, None)
        else:
            known[pod.uid] = pod
            self._on_change(pod)
        self.changes[pod.namespace] += 1
