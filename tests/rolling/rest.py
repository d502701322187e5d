"""Whether a case has come to rest, so that only an eviction or an uncordon could move it."""

import time
from http import HTTPStatus

from testbed import TestbedError, wait_for
from testbed.client import Json

from . import manifests
from .api import Api, collection_of
from .case import Case, Workload
from .pods import Pod
from .stage import Stage

# Between looks that cost requests.
PAUSE_SECONDS = 0.25


def seems_at_rest(stage: Stage, case: Case) -> bool:
    """Costs no request."""
    return all(pod.at_rest for pod in stage.watch.pods(case.name))


def at_rest(api: Api, case: Case) -> set[Pod] | None:
    """The case's Pods, if no kubelet or controller has anything left to do for them."""
    pods = read_pods(api, case)
    resting = (
        all(pod.at_rest for pod in pods)
        and all(_budget_follows(budget, pods) for budget in budgets(api, case))
        and _quota_follows(api, case, pods)
        and not any(_can_make_pod(api, case, workload, pods) for workload in case.workloads)
    )
    return pods if resting else None


def stays_at_rest(stage: Stage, case: Case, pods: set[Pod]) -> bool:
    """Whether the scheduler, asked again, still has no place for the unbound of these Pods."""
    unbound = [pod for pod in pods if not pod.node]
    if not all(nudge(stage.api, pod) for pod in unbound):
        return False

    def answered() -> bool:
        time.sleep(PAUSE_SECONDS)
        return all(pod.node or pod.unschedulable for pod in read_pods(stage.api, case))

    if unbound:
        wait_for(f"the scheduler to try again in {case.name}", answered)
    return read_pods(stage.api, case) == pods


def settle(stage: Stage, case: Case) -> None:
    """Wait until every Pod that can be made and placed is ready."""

    def settled() -> bool:
        if not seems_at_rest(stage, case):
            return False
        pods = at_rest(stage.api, case)
        if pods is not None and stays_at_rest(stage, case, pods):
            return True
        time.sleep(PAUSE_SECONDS)
        return False

    wait_for(f"{case.name} to settle", settled)


def describe(api: Api, case: Case) -> str:
    """For a case that came to no end."""
    kinds = [("v1", "Pod"), ("policy/v1", "PodDisruptionBudget"), ("v1", "ResourceQuota")]
    return "\n".join(
        f"{kind} {one['metadata']['name']} {one['spec'].get('nodeName', '')}: {one['status']}"
        for version, kind in kinds
        for one in api.items(version, kind, case.name)
    )


def nudge(api: Api, pod: Pod) -> bool:
    """Wipe the scheduler's verdict, and make it give a new one. False if the Pod has moved on."""
    answer = api.ask("GET", pod.path)
    if not answer.ok or answer.json()["spec"].get("nodeName"):
        return False
    found = answer.json()
    # The version keeps this from wiping the conditions of a Pod that was bound meanwhile.
    unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
    wipe = {"metadata": unchanged, "status": {"conditions": None}}
    if not api.ask("PATCH", f"{pod.path}/status", wipe).ok:
        return False
    # The scheduler ignores most changes, but retries a Pod that a taint refused for a toleration.
    tolerations = found["spec"]["tolerations"]
    idle = {"key": f"rolling.test/nudge-{len(tolerations)}", "operator": "Exists"}
    api.send("PATCH", pod.path, {"spec": {"tolerations": [*tolerations, idle]}})
    return True


def read_pods(api: Api, case: Case) -> set[Pod]:
    return {Pod.read(pod) for pod in api.items("v1", "Pod", case.name)}


def budgets(api: Api, case: Case) -> list[Json]:
    return api.items("policy/v1", "PodDisruptionBudget", case.name)


def admitted(api: Api, case: Case, workload: Workload) -> bool:
    """Whether a new Pod of `workload` passes admission."""
    pod = manifests.pod(case, workload, "probe")
    answer = api.ask("POST", f"{collection_of(pod)}?dryRun=All", pod)
    if not answer.ok and answer.status != HTTPStatus.FORBIDDEN:
        raise TestbedError(f"a dry run in {case.name} gave {answer.status}: {answer.message}")
    return answer.ok


def _budget_follows(budget: Json, pods: set[Pod]) -> bool:
    status = budget["status"]
    healthy = sum(pod.ready for pod in pods if pod.app == budget["metadata"]["name"])
    spare = max(0, healthy - status["desiredHealthy"]) if status["expectedPods"] else 0
    return (
        status.get("observedGeneration") == budget["metadata"]["generation"]
        and not status.get("disruptedPods")
        and (status["currentHealthy"], status["disruptionsAllowed"]) == (healthy, spare)
    )


def _quota_follows(api: Api, case: Case, pods: set[Pod]) -> bool:
    quotas = [] if case.pod_quota is None else api.items("v1", "ResourceQuota", case.name)
    return all(quota["status"].get("used") == {"pods": str(len(pods))} for quota in quotas)


def _can_make_pod(api: Api, case: Case, workload: Workload, pods: set[Pod]) -> bool:
    own = {pod.name: pod for pod in pods if pod.workload == workload.name}
    if workload.kind == "Pod" or len(own) == len(workload.on):
        return False
    if workload.kind == "StatefulSet" and workload.ordered:
        in_order = (own.get(f"{workload.name}-{replica}") for replica in range(len(workload.on)))
        if next(pod for pod in in_order if not (pod and pod.ready)):
            # It waits for that Pod, which is there and not ready.
            return False
    return admitted(api, case, workload)
