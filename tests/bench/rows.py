"""The benchmarks with a small cluster each. `quick` makes one too short to mean much."""

import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from testbed import ControlPlane, wait_for

from . import clusters
from .measure import MODULE, Run, in_turns, kubectl, median_seconds, module, peak_megabytes
from .table import Row, absolute, ratio
from .traffic import AUDITED, counted

CREATE_JOB = "create job probe -n kube-system --image=registry.k8s.io/pause:3.10 --dry-run=server"
DRAIN = "drain worker-0 --force --ignore-daemonsets --delete-emptydir-data --dry-run=server"
QUOTAS = f"{clusters.SYSTEM}/resourcequotas"
JOBS = "count/jobs.batch"
#: The shortest pause that an Ansible task with `until` takes.
KUBECTL_DELAY = 1


def healthy(*, quick: bool) -> Iterator[Row]:
    """The whole `kubeadm` check beside kubectl's dry run of a Job alone."""
    with ControlPlane(AUDITED) as plane:
        clusters.add_kubeadm_objects(plane)
        programs = (lambda: module(plane), lambda: kubectl(plane, CREATE_JOB))
        in_turns(3, *programs)
        ours, theirs = in_turns(3 if quick else 50, *programs)
        _, traffic = counted(plane)
    milliseconds = (1000 * median_seconds(ours), 1000 * median_seconds(theirs))
    yield ratio("healthy cluster: time", *milliseconds, "ms", 0.35, traffic)
    yield ratio("healthy cluster: memory", peak_megabytes(ours), peak_megabytes(theirs), "MB", 0.25)


def size(*, quick: bool) -> Iterator[Row]:
    """What Ansible uploads for every task."""
    del quick
    yield absolute("binary", MODULE.stat().st_size / 1e6, "MB", 13)


def denial(*, quick: bool) -> Iterator[Row]:
    """How soon a policy's denial is reported, with two minutes allowed."""
    with ControlPlane(AUDITED) as plane:
        clusters.add_kubeadm_objects(plane)
        clusters.add_denying_policy(plane)
        wait_for("the denial", lambda: not plane.client.dry_run_job().ok)
        runs = [module(plane, ready=False, timeout="2m") for _ in range(1 if quick else 5)]
        _, traffic = counted(plane, ready=False, timeout="2m")
    worst = max(run.seconds for run in runs)
    yield absolute("reporting a permanent denial: worst", worst, "s", 3, traffic)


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
    yield absolute("noticing recovery: median", medians[0], "s", 0.3, theirs=medians[1])
    yield absolute("noticing recovery: worst", max(ours), "s", 0.5, theirs=max(theirs))


def load(*, quick: bool) -> Iterator[Row]:
    """The requests that a server gets during the wait for a real stale window."""
    with ControlPlane(AUDITED) as plane:
        clusters.add_kubeadm_objects(plane)
        plane.open_window(at_least=20)
        run, traffic = counted(plane, ready=not quick, timeout="4s" if quick else "2m")
    rate = traffic.requests / run.seconds
    yield absolute("requests while waiting", rate, "a second", 20, traffic)


def drain(*, quick: bool) -> Iterator[Row]:
    """One full node. kubectl runs once, as its own rate limit sets its time."""
    replicas = 1 if quick else 11
    apps = [clusters.App("team", f"app-{index}", ["worker-0"] * replicas) for index in range(10)]
    with ControlPlane(AUDITED) as plane:
        clusters.add_workers(plane, {"worker-0": "pool-0"}, apps)
        kubectl(plane, "get nodes")
        _, traffic = counted(plane, checks="drain", nodes="worker-0")
        ours = [module(plane, checks="drain", nodes="worker-0") for _ in range(5)]
        theirs = kubectl(plane, DRAIN)
    work = f"`drain`, one node of {len(apps) * replicas} Pods"
    yield ratio(work, median_seconds(ours), theirs.seconds, "s", 0.05, traffic)


BENCHMARKS = {row.__name__: row for row in (healthy, size, denial, recovery, load, drain)}
