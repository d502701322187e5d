"""The benchmarks on the large cluster."""

import contextlib
import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

from testbed import ControlPlane
from testbed.stock import stock_cluster

from . import clusters
from .large_cluster import BLOCKS, POOLS, LargeCluster
from .measure import median_seconds, module, peak_megabytes
from .serving import serve
from .table import Row, absolute, ratio
from .traffic import Traffic, counted

TIMEOUT = "10m"
BEFORE_DRAIN: dict[str, Any] = {
    "checks": ["kubeadm", "hazards", "drain"],
    "nodes": ["worker-0"],
    "successes": 3,
}
#: The role passes the first for every node but the one that runs `kubeadm upgrade apply`.
PREFLIGHTS = {"preflight ignored": ["CreateJob", "ControlPlaneNodesReady"], "with preflight": []}


def _traffic(plane: ControlPlane, rounds: int, **options: Any) -> Traffic:  # noqa: ANN401
    """A run that skipped work, or took other rounds, is no measurement."""
    run, traffic = counted(plane, timeout=TIMEOUT, **options)
    if run.result()["rounds"] != rounds or run.result()["skipped_checks"]:
        raise RuntimeError(f"the module did not run {rounds} rounds in full: {run.output}")
    return traffic


def before_drain(cluster: LargeCluster) -> Iterator[Row]:
    """The role's checks for one node, and again when the cluster has grown tenfold."""
    received: dict[str, list[int]] = {case: [] for case in PREFLIGHTS}
    for blocks in (1, BLOCKS):
        plane = cluster.grown(blocks)
        for case, ignored in PREFLIGHTS.items():
            options = {**BEFORE_DRAIN, "kubeadm_ignore_preflight_errors": ignored}
            seconds = median_seconds([module(plane, **options) for _ in range(3)])
            traffic = _traffic(plane, BEFORE_DRAIN["successes"], **options)
            received[case].append(traffic.received_bytes)
            work = f"`before_drain`, {case}, one of {cluster.workers} nodes"
            yield absolute(work, seconds, "s", None, traffic)
    for case, (small, large) in received.items():
        work = f"`before_drain`, {case}, {BLOCKS} times the nodes"
        yield absolute(work, large / small, "times the bytes", 2)


def drain_all(cluster: LargeCluster) -> Iterator[Row]:
    """Every node, beside kubectl's mere list of the Pods."""
    plane = cluster.grown()
    traffic = _traffic(plane, 1, checks="drain")
    ours = [module(plane, checks="drain", timeout=TIMEOUT) for _ in range(3)]
    theirs = cluster.listed_by_kubectl
    work = f"`drain`, all of {cluster}"
    yield ratio(f"{work}: time", median_seconds(ours), theirs.seconds, "s", 0.5, traffic)
    yield absolute(f"{work}: memory", peak_megabytes(ours), "MB", 64, theirs=theirs.megabytes)


def rollout(cluster: LargeCluster) -> Iterator[Row]:
    """The whole rolling drain at kubespray's `serial`, beside that of a tenth of the cluster."""
    options: dict[str, Any] = {"checks": "rollout", "serial": "20%"}
    with contextlib.ExitStack() as stack:
        tenth = LargeCluster(stack, quick=cluster.quick).grown(1)
        of_tenth = [module(tenth, timeout=TIMEOUT, **options) for _ in range(3)]
    plane = cluster.grown()
    traffic = _traffic(plane, 1, **options)
    runs = [module(plane, timeout=TIMEOUT, **options) for _ in range(3)]
    small, large = (statistics.median(it.processor_seconds for it in of) for of in (of_tenth, runs))
    work = f"`rollout`, {cluster}"
    yield absolute(f"{work}: time", median_seconds(runs), "s", None, traffic)
    yield absolute(f"{work}: own processor time", large, "s", 5)
    yield absolute(f"{work}: memory", peak_megabytes(runs), "MB", 128)
    yield absolute(f"`rollout`, {BLOCKS} times the cluster", large / small, "times that time", 15)


def survey(cluster: LargeCluster) -> Iterator[Row]:
    """Every check of the cluster for the next minor, beside kubectl's mere list of the Pods."""
    plane = cluster.grown()
    stock_cluster(plane.client)
    target = f"1.{int(plane.version.split('.')[1]) + 1}"
    options: dict[str, Any] = {"target_version": target, "serial": "20%", "timeout": TIMEOUT}
    run, traffic = counted(plane, **options)
    if {check["status"] for check in run.result()["checks"]} - {"passed", "skipped"}:
        raise RuntimeError(f"the survey is not whole: {run.output}")
    ours, theirs = [module(plane, **options) for _ in range(3)], cluster.listed_by_kubectl
    work = f"the survey, {cluster}"
    yield ratio(f"{work}: time", median_seconds(ours), theirs.seconds, "s", 1, traffic)
    yield absolute(f"{work}: memory", peak_megabytes(ours), "MB", 128, theirs=theirs.megabytes)


def plans(cluster: LargeCluster) -> Iterator[Row]:
    """`drain` and `plans` together: one Plan for all workers, then one for each pool."""
    plane = cluster.grown()
    pools = [f"pool-{number}" for number in range(POOLS)]
    clusters.add_upgrade_controller(plane)
    for name, selections in (("1 Plan", [pools]), (f"{POOLS} Plans", [[pool] for pool in pools])):
        clusters.replace_plans(plane, selections)
        traffic = _traffic(plane, 1, checks=["drain", "plans"])
        work = f"`drain` and `plans`, {name}: lists of Pods"
        yield absolute(work, traffic.pod_lists, "", 2, traffic)


def waiting(cluster: LargeCluster) -> Iterator[Row]:
    """What a second round adds to a first, while budgets block many nodes."""
    plane = cluster.grown()
    blocked = partial(_traffic, plane, ready=False, checks="drain", delay="10ms", fail_fast=False)
    with cluster.used_up_budgets() as budgets:
        one_round = blocked(2, retries=1) - blocked(1, retries=0)
    work = f"a waiting round, {budgets} used-up budgets: lists of all Pods"
    yield absolute(work, one_round.lists_of_all_pods, "", 0, one_round)


#: In the order in which they must run: the cluster only grows.
LARGE_BENCHMARKS = {
    row.__name__: row for row in (before_drain, drain_all, rollout, survey, serve, plans, waiting)
}
