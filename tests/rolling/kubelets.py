"""Stands in for every node's kubelet: starts the Pods that are bound, and ends the deleted."""

import threading
import time
from collections.abc import Callable

from testbed.client import Json

from .api import Api, collection
from .pods import Pod

POLL_SECONDS = 0.3


class Kubelets:
    """Its writes name the Pod's UID, and fail harmlessly if that Pod has gone meanwhile."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._started: set[str] = set()
        self._stopped: set[str] = set()

    def notice(self, pod: Pod) -> None:
        if pod.node and pod.terminating and pod.uid not in self._stopped:
            self._stopped.add(pod.uid)
            _in_background(self._stop, pod)
        elif pod.node and not pod.terminating and pod.uid not in self._started:
            self._started.add(pod.uid)
            _in_background(self._start, pod)

    def _start(self, pod: Pod) -> None:
        started = _now()
        if pod.ready_seconds:
            self._report(pod, started, ready=False)
            time.sleep(pod.ready_seconds)
        if pod.uid not in self._stopped:
            self._report(pod, started, ready=True)

    def _report(self, pod: Pod, started: str, *, ready: bool) -> None:
        conditions = [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": started},
            {"type": "Ready", "status": str(ready), "lastTransitionTime": _now()},
        ]
        status = {"phase": "Running", "startTime": started, "conditions": conditions}
        self._write("PATCH", f"{pod.path}/status", {"metadata": {"uid": pod.uid}, "status": status})

    def _stop(self, pod: Pod) -> None:
        time.sleep(pod.stop_seconds)
        while self._noted_as_disrupted(pod):
            time.sleep(POLL_SECONDS)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
        self._write("DELETE", pod.path, options)

    def _noted_as_disrupted(self, pod: Pod) -> bool:
        # A budget knows evicted Pods by name. If a StatefulSet's came back before the controller
        # saw it go, the new Pod would count as disrupted for two minutes.
        budgets = collection("policy/v1", "PodDisruptionBudget", pod.namespace)
        answer = self._api.ask("GET", f"{budgets}/{pod.app}")
        return answer.ok and pod.name in answer.json()["status"].get("disruptedPods", {})

    def _write(self, method: str, path: str, body: Json) -> None:
        answer = self._api.ask(method, path, body)
        # No answer: the control plane was closed. The others: the Pod has gone, or is another.
        if not answer.ok and answer.status not in (0, 404, 409, 422):
            raise RuntimeError(f"{method} {path} gave {answer.status}: {answer.message}")


def _in_background(work: Callable[[Pod], None], pod: Pod) -> None:
    threading.Thread(target=work, args=[pod], daemon=True).start()


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
