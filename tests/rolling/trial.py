"""Builds a group of cases in one control plane, asks the product, and then rolls them all."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from testbed import TestbedError

from .batches import batches
from .build import await_start, build
from .case import Case
from .forecast import Forecast, ask
from .rest import describe
from .roller import Outcome, roll
from .stage import Stage, open_stage

# Rolls mostly wait for kubectl. With more at once, their times would measure the machine's load.
ROLLS_AT_ONCE = 20
BUILDS_AT_ONCE = 10
ASKS_AT_ONCE = 2


@dataclass
class Trial:
    case: Case
    forecast: Forecast | None = None
    outcome: Outcome | None = None
    is_at_safe_serial: bool = False
    #: The same cluster, afresh, at the forecast's `largest_safe_serial`, if that is another.
    twin: "Trial | None" = None
    #: Why it was given up. The others go on.
    error: str = ""


def run_trials(
    cases: Iterable[Case], *, roll_only: bool = False, has_twins: bool = True
) -> list[Trial]:
    trials = [Trial(case) for case in cases]
    with open_stage() as stage:
        _build_all(stage, trials)
        if not roll_only:
            _each(stage, trials, _ask, ASKS_AT_ONCE)
        if has_twins:
            _each(stage, trials, _ask_for_a_twin, ASKS_AT_ONCE)
        twins = [trial.twin for trial in trials if trial.twin]
        _build_all(stage, twins)
        _each(stage, [*trials, *twins], _roll, ROLLS_AT_ONCE)
    return trials


def _build_all(stage: Stage, trials: Sequence[Trial]) -> None:
    _each(stage, trials, lambda on, trial: build(on, trial.case), BUILDS_AT_ONCE)
    _each(stage, trials, lambda on, trial: await_start(on, trial.case), BUILDS_AT_ONCE)


def _ask(stage: Stage, trial: Trial) -> None:
    trial.forecast = ask(stage.plane, trial.case)


def _ask_for_a_twin(stage: Stage, trial: Trial) -> None:
    if trial.forecast and (serial := trial.forecast.largest_safe_serial):
        safely = dataclasses.replace(trial.case, serial=serial)
        if batches(safely) == batches(trial.case):
            trial.is_at_safe_serial = True
        else:
            twin = dataclasses.replace(safely, name=f"{safely.name}-twin")
            trial.twin = Trial(twin, ask(stage.plane, safely), is_at_safe_serial=True)


def _roll(stage: Stage, trial: Trial) -> None:
    trial.outcome = roll(stage, trial.case)


def _each(
    stage: Stage, trials: Sequence[Trial], step: Callable[[Stage, Trial], None], at_once: int
) -> None:
    def attempt(trial: Trial) -> None:
        try:
            step(stage, trial)
        except TestbedError as error:
            trial.error = f"{error}\n{describe(stage.api, trial.case)}"

    pool = ThreadPoolExecutor(at_once)
    try:
        list(pool.map(attempt, [trial for trial in trials if not trial.error]))
    finally:
        # After an interrupt, the steps under way end with the control plane.
        pool.shutdown(wait=False, cancel_futures=True)
