"""Holds a forecast against what really happened."""

import json
from collections.abc import Iterator, Sequence

from . import manifests
from .batches import batches
from .trial import Trial

AT_RISK = "rollout_at_risk"


def faults(trial: Trial) -> Iterator[str]:
    """What must hold for any cluster, and does not."""
    forecast, outcome, twin = trial.forecast, trial.outcome, trial.twin
    if not outcome:
        yield f"it was not rolled: {trial.error}"
    if not (outcome and forecast):
        return
    blockers = forecast.codes("blocker")
    # A twin's nodes have other names than those that were asked about.
    if forecast.batches != batches(trial.case) and not trial.case.name.endswith("-twin"):
        yield f"the batches are {batches(trial.case)}, not {forecast.batches}"
    if outcome.finished and blockers:
        yield f"it finished, but was blocked by {sorted(blockers)}"
    if outcome.finished and not forecast.low <= outcome.seconds <= forecast.high:
        yield f"it {outcome}, not in {forecast.low} to {forecast.high} s"
    if not (outcome.finished or blockers or AT_RISK in forecast.codes("warning")):
        yield f"it {outcome}, with neither a blocker nor {AT_RISK}"
    if trial.is_at_safe_serial and not outcome.finished:
        yield f"it {outcome}, at largest_safe_serial {trial.case.serial}"
    if twin:
        yield from (f"its twin: {fault}" for fault in faults(twin))


def counts(trials: Sequence[Trial]) -> dict[str, int]:
    finished = [one for one in trials if one.outcome and one.outcome.finished]
    hung = [one for one in trials if one.outcome and not one.outcome.finished]
    found = {"finished": len(finished), "hung": len(hung)}
    if any(one.forecast for one in trials):
        found |= {
            "hung with a blocker": sum(map(_blocked, hung)),
            f"hung with {AT_RISK} only": sum(_warned(one) and not _blocked(one) for one in hung),
            f"finished with {AT_RISK}": sum(map(_warned, finished)),
            "rolled at largest_safe_serial": sum(
                one.is_at_safe_serial or bool(one.twin) for one in trials
            ),
        }
    return found


def evidence(trial: Trial) -> str:
    """The manifests, one to a line, with what they do not show, and the findings."""
    case = trial.case
    lines = [json.dumps(manifest) for manifest in manifests.first_objects(case)]
    lines += [f"{one.name} starts on {list(map(case.node_name, one.on))}" for one in case.workloads]
    if case.restricted:
        lines.append(f"then the namespace gets {manifests.RESTRICTED}")
    if case.pod_quota is not None:
        lines.append(f"then comes {json.dumps(manifests.quota(case))}")
    if case.drained is not None:
        lines.append(f"then {case.node_name(case.drained)} is drained")
    lines.append(f"serial {case.serial} gives {batches(case)}")
    if trial.forecast:
        lines.append(f"findings: {json.dumps(trial.forecast.findings, indent=2)}")
    return "\n".join(lines)


def _blocked(trial: Trial) -> bool:
    return bool(trial.forecast and trial.forecast.codes("blocker"))


def _warned(trial: Trial) -> bool:
    return bool(trial.forecast and AT_RISK in trial.forecast.codes("warning"))
