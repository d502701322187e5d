"""Holds the foretold cost against the real one."""

from collections.abc import Iterator, Sequence

from .trial import Trial

#: The likely time must be within this factor of the measured one, in this share of the cases.
FACTOR, SHARE = 2, 0.8


def cost_faults(trial: Trial) -> Iterator[str]:
    """What must hold for any cluster, however busy the machine is."""
    if not (trial.forecast and trial.outcome):
        return
    if unlisted := set(trial.outcome.down) - set(trial.forecast.down):
        yield f"{sorted(unlisted)} had no ready Pod, and that was not foretold"
    if unlisted := set(trial.outcome.emptied) - set(trial.forecast.emptied):
        yield f"{sorted(unlisted)} lost an emptyDir, and that was not foretold"


def ratios(trials: Sequence[Trial]) -> list[float]:
    """Of the likely time to the measured one."""
    both = [(one.forecast, one.outcome) for one in trials if one.forecast and one.outcome]
    return sorted(told.likely / real.seconds for told, real in both if real.finished)


def close(all_ratios: Sequence[float]) -> int:
    return sum(1 / FACTOR <= ratio <= FACTOR for ratio in all_ratios)


def figures(trials: Sequence[Trial]) -> Iterator[str]:
    both = [(one.forecast, one.outcome) for one in trials if one.forecast and one.outcome]
    both = [(told, real) for told, real in both if real.finished]
    if not (found := ratios(trials)):
        return
    yield (
        f"The likely time was within a factor of {FACTOR} in {close(found)} of {len(found)}:"
        f" from {found[0]:.2f} to {found[-1]:.2f} times the measured one,"
        f" with a median of {found[len(found) // 2]:.2f}"
    )
    late = sum(real.seconds > told.worst for told, real in both)
    yield f"{late} took longer than their worst case"
    down = [name in told.down for told, real in both for name in real.down]
    yield f"{len(down)} workloads had no ready Pod for a while, and {sum(down)} of them were listed"
    for word, is_certain in (("certain", True), ("possible", False)):
        listed = [
            name in real.down
            for told, real in both
            for name, outage in told.down.items()
            if outage["certain"] == is_certain
        ]
        yield f"{len(listed)} were listed as {word}, and {listed.count(False)} of them stayed up"
    gaps = [
        told.down[name]["likely_seconds"] / seconds
        for told, real in both
        for name, seconds in real.down.items()
        if seconds and told.down.get(name, {}).get("until") == "replaced"
    ]
    yield f"The wait for a replacement was within that factor in {close(gaps)} of {len(gaps)}"
