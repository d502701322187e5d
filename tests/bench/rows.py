"""The benchmarks. Each gives its rows of the table; `quick` makes it too small to mean much."""

import json
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from testbed import ControlPlane, Options, wait_for

from . import clusters
from .measure import MODULE, Run, kubectl, median_seconds, module, peak_megabytes

CREATE_JOB = "create job probe -n kube-system --image=registry.k8s.io/pause:3.10 --dry-run=server"
DRAIN = "drain worker-0 --force --ignore-daemonsets --delete-emptydir-data --dry-run=server"
QUOTAS = f"{clusters.SYSTEM}/resourcequotas"
JOBS = "count/jobs.batch"
#: The shortest pause that an Ansible task with `until` takes.
KUBECTL_DELAY = 1


@dataclass(frozen=True)
class Row:
    """`figure` is what the target `at_most` is about."""

    work: str
    module: str
    kubectl: str
    figure: float
    unit: str
    at_most: float | None


def _ratio(work: str, ours: float, theirs: float, unit: str, at_most: float) -> Row:
    return Row(
        work, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", ours / theirs, "of kubectl", at_most
    )


def _absolute(
    work: str, ours: float, unit: str, at_most: float | None, theirs: float | None = None
) -> Row:
    peer = "" if theirs is None else f"{theirs:.3g} {unit}"
    return Row(work, f"{ours:.3g} {unit}", peer, ours, unit, at_most)


def _in_turns(turns: int, *programs: Callable[[], Run]) -> list[list[Run]]:
    runs = [[program() for program in programs] for _ in range(turns)]
    return [list(column) for column in zip(*runs, strict=True)]


def healthy(*, quick: bool) -> Iterator[Row]:
    """The whole `kubeadm` check beside kubectl's dry run of a Job alone."""
    with ControlPlane() as plane:
        clusters.add_kubeadm_objects(plane)
        programs = (lambda: module(plane), lambda: kubectl(plane, CREATE_JOB))
        _in_turns(3, *programs)
        ours, theirs = _in_turns(3 if quick else 50, *programs)
    milliseconds = (1000 * median_seconds(ours), 1000 * median_seconds(theirs))
    yield _ratio("healthy cluster: time", *milliseconds, "ms", 0.5)
    yield _ratio(
        "healthy cluster: memory", peak_megabytes(ours), peak_megabytes(theirs), "MB", 0.25
    )


def size(*, quick: bool) -> Iterator[Row]:
    """What Ansible uploads for every task."""
    del quick
    yield _absolute("binary", MODULE.stat().st_size / 1e6, "MB", 5)


def denial(*, quick: bool) -> Iterator[Row]:
    """How soon a policy's denial is reported, with two minutes allowed."""
    with ControlPlane() as plane:
        clusters.add_kubeadm_objects(plane)
        clusters.add_denying_policy(plane)
        wait_for("the denial", lambda: not plane.client.dry_run_job().ok)
        runs = [module(plane, ready=False, timeout="2m") for _ in range(1 if quick else 5)]
    yield _absolute("reporting a permanent denial: worst", max(run.seconds for run in runs), "s", 3)


def _kubectl_until_admitted(plane: ControlPlane) -> Run:
    while not (attempt := kubectl(plane, CREATE_JOB, may_fail=True)).succeeded:
        time.sleep(KUBECTL_DELAY)
    return attempt


def _lateness(plane: ControlPlane, waiter: Callable[[ControlPlane], Run], outage: float) -> float:
    """A quota with no count refuses Jobs, and heals at an instant that we choose and so know."""
    client, status = plane.client, f"{QUOTAS}/jobs/status"
    client.patch(status, {"status": {"hard": {JOBS: "9"}, "used": None}})
    wait_for("the refusal", lambda: not client.dry_run_job().ok)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(waiter, plane)
        time.sleep(outage)
        healed = time.monotonic()
        client.patch(status, {"status": {"used": {JOBS: "0"}}})
        return waiting.result().ended - healed


def recovery(*, quick: bool) -> Iterator[Row]:
    """How long after a fault has healed the wait ends."""
    moments = random.Random(0)
    ours, theirs = [], []
    with ControlPlane() as plane:
        clusters.add_kubeadm_objects(plane)
        plane.client.create(QUOTAS, {"metadata": {"name": "jobs"}, "spec": {"hard": {JOBS: "9"}}})
        for _ in range(2 if quick else 15):
            outage = moments.uniform(1, 2.5)
            ours.append(_lateness(plane, module, outage))
            theirs.append(_lateness(plane, _kubectl_until_admitted, outage))
    medians = statistics.median(ours), statistics.median(theirs)
    yield _absolute("noticing recovery: median", medians[0], "s", 0.3, medians[1])
    yield _absolute("noticing recovery: worst", max(ours), "s", 0.5, max(theirs))


def load(*, quick: bool) -> Iterator[Row]:
    """The requests that a server gets during the wait for a real stale window."""
    with ControlPlane(Options(audit=True)) as plane:
        clusters.add_kubeadm_objects(plane)
        plane.open_window(at_least=20)
        run = module(plane, ready=not quick, timeout="4s" if quick else "2m")
        lines = plane.audit_logs[0].read_text().split("\n")[:-1]
    agents = (json.loads(line).get("userAgent", "") for line in lines)
    requests = sum(agent.startswith("admission") for agent in agents)
    yield _absolute("requests while waiting", requests / run.seconds, "a second", 20)


def drain(*, quick: bool) -> Iterator[Row]:
    """One full node."""
    pods = 10 if quick else 110
    with ControlPlane() as plane:
        clusters.add_workers(plane, [0], pods)
        kubectl(plane, "get nodes")
        ours, theirs = _in_turns(
            1 if quick else 3,
            lambda: module(plane, checks="drain", nodes="worker-0"),
            lambda: kubectl(plane, DRAIN),
        )
    yield _ratio(
        f"`drain`, one node of {pods} Pods", median_seconds(ours), median_seconds(theirs), "s", 0.05
    )


def scale(*, quick: bool) -> Iterator[Row]:
    """Every node of a cluster, and again when it has grown tenfold."""
    small = 1 if quick else 50
    seconds = []
    with ControlPlane() as plane:
        for start, nodes in ((0, small), (small, 10 * small)):
            clusters.add_workers(plane, range(start, nodes), 30)
            runs = [module(plane, checks="drain", timeout="10m") for _ in range(5)]
            work = f"`drain`, {nodes} nodes with {30 * nodes:,} Pods"
            seconds.append(median_seconds(runs))
            yield _absolute(f"{work}: time", seconds[-1], "s", None)
            busy = statistics.median(one.processor_seconds for one in runs)
            yield _absolute(f"{work}: own processor time", busy, "s", None)
            yield _absolute(f"{work}: memory", peak_megabytes(runs), "MB", 64)
    yield _absolute("`drain`, ten times the Pods", seconds[1] / seconds[0], "times as long", 10)


BENCHMARKS = {row.__name__: row for row in (healthy, size, denial, recovery, load, drain, scale)}
