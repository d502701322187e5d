"""Puts a case into the control plane, with each Pod ready on the node that the case names."""

from collections import Counter

from testbed import TestbedError, wait_for

from . import manifests, rest
from .case import Case, Workload
from .nodes import set_cordon
from .roller import drain
from .stage import Stage


def build(stage: Stage, case: Case) -> None:
    api = stage.api
    for manifest in manifests.first_objects(case):
        api.create(manifest)
    # Admission taints a new node as not ready, which keeps the scheduler off until the uncordon.
    placed: dict[str, str] = {}
    wait_for(f"the Pods of {case.name}", lambda: _bind_new_pods(stage, case, placed))
    set_cordon(api, case, case.node_names, cordoned=False)
    if any(workload.volumes for workload in case.workloads):
        wait_for(f"the claims of {case.name}", lambda: _claims_bound(stage, case))
    if case.restricted:
        _restrict(stage, case)
    if case.pod_quota is not None:
        api.create(manifests.quota(case))


def await_start(stage: Stage, case: Case) -> None:
    """Wait until all is ready. Only an earlier run's drain may leave a budget used up."""
    rest.settle(stage, case)
    if not all(budget["status"]["disruptionsAllowed"] for budget in rest.budgets(stage.api, case)):
        raise TestbedError(f"a budget of {case.name} allows no disruption at the start")
    if case.drained is not None:
        drain(stage, case, [case.node_name(case.drained)])
        rest.settle(stage, case)
        if any(workload.kind == "StatefulSet" for workload in case.workloads):
            # Which of an ordered set's Pods were made again depends on the order of the evictions.
            for pod in rest.read_pods(stage.api, case):
                if not pod.node:
                    stage.api.send("DELETE", pod.path, {})
            rest.settle(stage, case)


def _bind_new_pods(stage: Stage, case: Case, placed: dict[str, str]) -> bool:
    """Gives whether all are bound. `placed` holds the workload of each Pod that is."""
    workloads = {workload.name: workload for workload in case.workloads}
    for pod in stage.watch.pods(case.name):
        if pod.name in placed:
            continue
        workload = workloads[pod.workload]
        if workload.kind == "Deployment":
            replica = Counter(placed.values())[workload.name]
        else:
            replica = int(pod.name.rpartition("-")[2])
        target = {"kind": "Node", "name": case.node_name(workload.on[replica])}
        binding = manifests.manifest("v1", "Binding", {"name": pod.name}, target=target)
        stage.api.send("POST", f"{pod.path}/binding", binding)
        placed[pod.name] = workload.name
    return len(placed) == sum(len(workload.on) for workload in case.workloads)


def _claims_bound(stage: Stage, case: Case) -> bool:
    claims = stage.api.items("v1", "PersistentVolumeClaim", case.name)
    return all(claim["status"].get("phase") == "Bound" for claim in claims)


def _restrict(stage: Stage, case: Case) -> None:
    change = {"metadata": {"labels": manifests.RESTRICTED}}
    stage.api.send("PATCH", f"/api/v1/namespaces/{case.name}", change)
    lax = Workload("lax", on=())
    wait_for(f"{case.name} to be restricted", lambda: not rest.admitted(stage.api, case, lax))
