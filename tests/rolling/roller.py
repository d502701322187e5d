"""Rolls one case, batch by batch, until it finishes or provably hangs."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from testbed import TestbedError, wait_for
from testbed.objects import dry_run_eviction

from . import rest
from .batches import batches
from .case import Case
from .drain import Drain
from .nodes import set_cordon
from .pods import Pod
from .stage import Stage

# One batch starts at a time. On a busy machine the cases then queue here, where no clock runs,
# rather than slow each other's drains down.
_STARTING = threading.Lock()

HUNG, WHOLE = "hung", "finished whole"
LOST, SHORT = "finished, but lost a Pod for good", "finished, with a Pod waiting for room"


@dataclass(frozen=True)
class Outcome:
    #: What the finished batches' drains took, without the waits between batches.
    seconds: float
    #: The batch that hung, counted from 1.
    hung_at: int | None = None
    #: The workloads that end with fewer ready Pods than they had, and with none to come.
    lost: Sequence[str] = ()
    #: Those that end with fewer, because one is pending.
    short: Sequence[str] = ()
    #: Those that had no ready Pod for a while, with the seconds of their first such time.
    down: Mapping[str, float] = field(default_factory=dict)
    #: Those that lost an emptyDir.
    emptied: Sequence[str] = ()

    @property
    def finished(self) -> bool:
        return self.hung_at is None

    @property
    def end(self) -> str:
        if not self.finished:
            return HUNG
        return LOST if self.lost else SHORT if self.short else WHOLE

    def __str__(self) -> str:
        if not self.finished:
            return f"hung at batch {self.hung_at}"
        loss = f", and lost a Pod of {', '.join(self.lost)}" if self.lost else ""
        wait = f", with a Pod of {', '.join(self.short)} pending" if self.short else ""
        return f"finished in {self.seconds:.1f} s{loss}{wait}"


def roll(stage: Stage, case: Case) -> Outcome:
    def caught_up() -> bool:
        return set(stage.watch.pods(case.name)) == rest.read_pods(stage.api, case)

    wait_for(f"the watch to catch up with {case.name}", caught_up)
    harm = stage.watch.record(case.name)
    outcome = _roll(stage, case)
    wait_for(f"the watch to catch up with {case.name}", caught_up)
    return replace(outcome, down=dict(harm.down), emptied=sorted(harm.emptied))


def _roll(stage: Stage, case: Case) -> Outcome:
    seconds, at_start = 0.0, _ready(stage, case)
    for number, batch in enumerate(batches(case), start=1):
        took = drain(stage, case, batch)
        if took is None:
            return Outcome(seconds, hung_at=number)
        seconds += took
        # A real node's upgrade takes minutes, in which the scheduler catches up.
        rest.settle(stage, case)
        set_cordon(stage.api, case, batch, cordoned=False)
        rest.settle(stage, case)
    fewer = set(at_start - _ready(stage, case))
    pending = {pod.workload for pod in rest.read_pods(stage.api, case) if not pod.node}
    return Outcome(seconds, lost=sorted(fewer - pending), short=sorted(fewer & pending))


def _ready(stage: Stage, case: Case) -> Counter[str]:
    return Counter(pod.workload for pod in rest.read_pods(stage.api, case) if pod.ready)


def drain(stage: Stage, case: Case, batch: Sequence[str]) -> float | None:
    """The seconds until the whole batch is drained, or None if it never will be."""
    set_cordon(stage.api, case, batch, cordoned=True)
    hang = _Hang(stage, case, batch)
    with ExitStack() as stack:
        with _STARTING:
            drains = [stack.enter_context(closing(Drain(stage.plane, node))) for node in batch]
            for one in drains:
                one.await_loading()

        def ends() -> list[float]:
            return [ended for one in drains if (ended := one.ended())]

        # Running out of time here is the harness's failure, and no verdict.
        wait_for(f"{batch} to drain or hang", lambda: len(ends()) == len(batch) or hang.proven())
        if len(ends()) < len(batch):
            return None
        return max(ends()) - min(one.began for one in drains)


class _Hang:
    """A batch hangs when the case is at rest, and every Pod that is left must stay."""

    def __init__(self, stage: Stage, case: Case, batch: Sequence[str]) -> None:
        self._stage, self._case = stage, case
        # kubectl lists a node's Pods once, and leaves alone those that come later.
        self._to_evict = {pod.uid for pod in rest.read_pods(stage.api, case) if pod.node in batch}
        # The count of changes at which a Pod was last found free to go.
        self._movable_at: int | None = None

    def proven(self) -> bool:
        stage, case = self._stage, self._case
        changes = stage.watch.changes[case.name]
        if changes == self._movable_at or not rest.seems_at_rest(stage, case):
            return False
        if not self._all_held(stage.watch.pods(case.name)):
            # kubectl will get there in its own time: look again when a Pod has changed.
            self._movable_at = changes
            return False
        pods = rest.at_rest(stage.api, case)
        if pods is not None and rest.stays_at_rest(stage, case, pods) and self._all_held(pods):
            # An eviction by kubectl spends the budget a moment before its Pod shows it, and
            # dry runs are refused in that moment too. The budget's status gives it away.
            return rest.at_rest(stage.api, case) == pods
        time.sleep(rest.PAUSE_SECONDS)
        return False

    def _all_held(self, pods: Iterable[Pod]) -> bool:
        left = [pod for pod in pods if pod.uid in self._to_evict]
        return bool(left) and all(map(self._held, left))

    def _held(self, pod: Pod) -> bool:
        answer = dry_run_eviction(self._stage.plane.client, pod.path)
        if answer.status == HTTPStatus.TOO_MANY_REQUESTS and "budget" in answer.message:
            return True
        if answer.ok or answer.status == HTTPStatus.NOT_FOUND:
            return False
        raise TestbedError(f"evicting {pod.path} gave {answer.status}: {answer.message}")
