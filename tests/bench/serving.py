"""`serve` on the large cluster: its memory, and what it asks between surveys."""

import json
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from testbed import ControlPlane, wait_for
from testbed.exporter import Samples, current, scrape
from testbed.objects import cordoned, kubelet_at
from testbed.sandbox import Sandbox
from testbed.stock import stock_cluster

from .large_cluster import LargeCluster
from .measure import MODULE
from .table import Row, absolute

MOST_MEGABYTES = 128
#: For a batch's share of the cluster, as kubespray's default has it.
BATCHES = 5
#: Longer than the five minutes after which a client's watch is made anew.
QUIET_SECONDS = 330
#: The first drains and restarts start watches and fill buffers, which is no growth.
WARMING_TURNS = 2
RESUMES = re.compile(r"[?&]resourceVersion=[1-9]")
DRAINING = 'upgrade_nodes{phase="draining"}'


class Serve:
    """Runs as the user whom the audit policy logs. `peak` is of it and its children together."""

    def __init__(self, plane: ControlPlane, stack: ExitStack, interval: str) -> None:
        sandbox = stack.enter_context(closing(Sandbox()))
        self._address = f"127.0.0.1:{sandbox.reserve_port()}"
        kubeconfig = plane.kubeconfig_for("counted", ["kubeadm:cluster-admins"])
        flags = [f"--kubeconfig={kubeconfig}", f"--listen={self._address}", "--timeout=10m"]
        flags += [f"--interval={interval}", "--stall=1h", f"--serial={100 // BATCHES}%"]
        self._process = sandbox.spawn("serve", [MODULE, "serve", *flags])
        self.peak = 0.0
        ended = threading.Event()
        threading.Thread(target=self._sample, args=[ended]).start()
        stack.callback(ended.set)
        stack.callback(self._process.end, signal.SIGTERM)

    def until(self, what: str, condition: Callable[[Samples], object]) -> None:
        """Wait until its metrics meet `condition`."""

        def holds() -> object:
            self._process.require_running()
            return condition(scrape(self._address))

        wait_for(what, holds, 900)

    def drains(self, nodes: int) -> None:
        """Wait until it follows the cluster, and sees so many drains."""
        self.until(f"{nodes} drains", lambda it: it.get(DRAINING) == nodes)

    def surveys(self, times: int) -> None:
        """Wait until so many more surveys have ended with a verdict."""
        ends: set[float] = set()
        since = time.time()

        def note(samples: Samples) -> bool:
            end = samples.get("last_success_timestamp_seconds", 0)
            if end > since and current(samples, "verdict"):
                ends.add(end)
            return len(ends) >= times

        self.until(f"{times} surveys", note)

    def megabytes(self) -> float:
        """Its own resident size."""
        return _megabytes(self._process.pid, "VmRSS")

    def _sample(self, ended: threading.Event) -> None:
        """A child counts with its own peak so far, so one between two looks is not missed."""
        pid = self._process.pid
        while not ended.wait(0.02):
            # A process or a thread may end while it is read.
            with suppress(OSError):
                lists = (it.read_text() for it in Path(f"/proc/{pid}/task").glob("*/children"))
                children = [int(it) for it in " ".join(lists).split() if _is_survey(it)]
                together = self.megabytes() + sum(_megabytes(it, "VmHWM") for it in children)
                self.peak = max(self.peak, together, _megabytes(pid, "VmHWM"))


def _is_survey(pid: str) -> bool:
    """Until its exec, a child shows its parent's memory."""
    return "\0check\0" in Path(f"/proc/{pid}/cmdline").read_text()


def _megabytes(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(it.split()[1]) for it in lines if it.startswith(f"{field}:")) * 1024 / 1e6


def serve(cluster: LargeCluster) -> Iterator[Row]:
    """At rest, during a batch's drain, and through changes and restarts."""
    plane = cluster.grown()
    stock_cluster(plane.client)
    batch = [f"worker-{number}" for number in range(cluster.workers // BATCHES)]
    with ExitStack() as stack:
        surveying = Serve(plane, stack, interval="1s")
        surveying.drains(0)
        surveying.surveys(2)
        yield absolute(f"`serve`, {cluster}: memory", surveying.peak, "MB", MOST_MEGABYTES)
        _drain(plane, stack, batch)
        surveying.drains(len(batch))
        surveying.surveys(2)
        work = f"`serve`, {len(batch)} of those nodes draining: memory"
        yield absolute(work, surveying.peak, "MB", MOST_MEGABYTES)
    with ExitStack() as stack:
        following = Serve(plane, stack, interval="24h")
        following.drains(0)
        following.surveys(1)
        yield _quiet(plane, 5 if cluster.quick else QUIET_SECONDS)
        _drain(plane, stack, batch)
        yield from _growth(plane, following, batch, restarts=2 if cluster.quick else 10)


def _drain(plane: ControlPlane, stack: ExitStack, nodes: Sequence[str]) -> None:
    behind = f"v1.{int(plane.version.split('.')[1]) - 1}.0"
    for node in nodes:
        stack.enter_context(kubelet_at(plane.client, node, behind))
        stack.enter_context(cordoned(plane.client, node))


def _quiet(plane: ControlPlane, seconds: int) -> Row:
    log = plane.audit_logs[0]
    earlier = log.stat().st_size
    time.sleep(seconds)
    events = [json.loads(line) for line in log.read_bytes()[earlier:].splitlines()]
    # A watch from no version, or with its initial events, is a list too.
    lists = [
        it
        for it in events
        if it["verb"] == "list"
        or (it["verb"] == "watch" and not RESUMES.search(it["requestURI"]))
        or "sendInitialEvents=true" in it["requestURI"]
    ]
    return absolute(f"`serve`, {seconds} quiet seconds: lists", len(lists), "", 0)


def _growth(
    plane: ControlPlane, following: Serve, batch: Sequence[str], restarts: int
) -> Iterator[Row]:
    """Each turn uncordons and cordons nodes a hundred times in all, and restarts the server."""
    server, sizes = plane.servers[0], []
    nodes = batch[:50]
    for _ in range(WARMING_TURNS + restarts):
        for is_cordoned in (False, True):
            for node in nodes:
                server.client.patch(
                    f"/api/v1/nodes/{node}", {"spec": {"unschedulable": is_cordoned}}
                )
            following.drains(len(batch) - (0 if is_cordoned else len(nodes)))
        server.kill()
        following.until("the outage", lambda it: it.get("upgrade_watching") == 0)
        server.start()
        following.drains(len(batch))
        sizes.append(following.megabytes())
    work = f"`serve`, {2 * len(nodes) * restarts:,} changes and {restarts} restarts"
    # The allocator gives some memory back now and then, so one reading says little.
    before, after = max(sizes[:WARMING_TURNS]), max(sizes[-WARMING_TURNS:])
    yield absolute(f"{work}: memory", following.peak, "MB", MOST_MEGABYTES)
    yield absolute(f"{work}: growth", after / before, "times its size", 1.1)
