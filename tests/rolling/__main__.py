"""Really rolls seeded random clusters, and fails where the `rollout` check foretold otherwise."""

import argparse
import sys
import time

from .cost import FACTOR, SHARE, close, figures, ratios
from .designed import DESIGNS
from .forecast import MODULE
from .seeded import seeded
from .timed import timed
from .trial import Trial, run_trials
from .verdict import RARITY, counts, evidence, faults, is_too_often_unsure, table

# Each group gets a new control plane, since every node and Pod in it slows the others down.
GROUP = 50
# The simulation was tuned on 1 to 300. These stay good for judging it only while it is not on them.
SEEDS = "3001-3200"
# The same for the times, which were tuned on 1 to 20.
TIMED_SEEDS = "1001-1040"


def _seeds(text: str) -> range:
    first, _, last = text.partition("-")
    seeds = range(int(first), int(last or first) + 1)
    if not seeds:
        raise ValueError(text)
    return seeds


def _faults(trial: Trial) -> list[str]:
    found = list(faults(trial))
    for design in DESIGNS:
        if design.case is trial.case and trial.outcome:
            if trial.outcome.hung_at != design.hangs_at:
                found.append("it did not end as designed")
            if (
                design.code
                and trial.forecast
                and design.code not in trial.forecast.codes("blocker")
            ):
                found.append(f"{design.code} did not block it")
            if trial.forecast and design.verdict not in (None, trial.forecast.verdict):
                found.append(f"it was not {design.verdict}")
    return found


def _line(trial: Trial) -> str:
    line = f"{trial.case.name}: {trial.outcome or 'not rolled'}"
    if forecast := trial.forecast:
        codes = [*sorted(forecast.codes("blocker")), *sorted(forecast.codes("warning"))]
        line += (
            f"; foretold {forecast.verdict} with {', '.join(codes) or 'nothing'},"
            f" likely {forecast.likely} s of {forecast.low} to {forecast.high},"
            f" safe at serial {forecast.largest_safe_serial}"
        )
    return line


def main() -> None:
    parser = argparse.ArgumentParser(prog="rolling", description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--seeds", type=_seeds, metavar="A-B", help="or only one")
    which.add_argument("--designed", action="store_true", help="roll the designed cases instead")
    parser.add_argument("--timed", action="store_true", help="roomy clusters, to judge the time")
    parser.add_argument("--roll-only", action="store_true", help="do not ask the product")
    arguments = parser.parse_args()
    if not (arguments.roll_only or MODULE.is_file()):
        sys.exit(f"{MODULE} is missing: run `make build`")

    designed = [design.case for design in DESIGNS]
    make, seeds = (timed, TIMED_SEEDS) if arguments.timed else (seeded, SEEDS)
    cases = designed if arguments.designed else list(map(make, arguments.seeds or _seeds(seeds)))
    started = time.monotonic()
    trials: list[Trial] = []
    for first in range(0, len(cases), GROUP):
        group = cases[first : first + GROUP]
        for trial in run_trials(
            group, roll_only=arguments.roll_only, has_twins=not arguments.timed
        ):
            trials.append(trial)
            print(_line(trial), flush=True)
            if found := _faults(trial):
                print(*(f"FAULT: {fault}" for fault in found), evidence(trial), sep="\n")

    print(f"\n{len(trials)} clusters in {time.monotonic() - started:.0f} s")
    print(table(counts(trials)))
    safe = sum(trial.is_at_safe_serial or bool(trial.twin) for trial in trials)
    print(f"{safe} were rolled at their largest_safe_serial")
    print(*figures(trials), sep="\n")
    failed = [trial.case.name for trial in trials if _faults(trial)]
    if arguments.timed and close(found_ratios := ratios(trials)) < SHARE * len(found_ratios):
        failed.append(f"too few likely times were within a factor of {FACTOR}")
    if not (arguments.designed or arguments.timed) and is_too_often_unsure(counts(trials)):
        failed.append(f"more than 1 in {RARITY} of those that finished whole were unsure")
    if failed:
        sys.exit(f"\nFailed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
