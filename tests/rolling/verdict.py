"""Holds a forecast against what really happened."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from . import manifests
from .batches import batches
from .cost import cost_faults
from .roller import HUNG, LOST, SHORT, WHOLE
from .trial import Trial

AT_RISK = "rollout_at_risk"
VERDICTS = ["blocked", "unsure", "ready"]
#: Of the rollouts that finish whole, at most one in so many may be unsure.
RARITY = 15


def faults(trial: Trial) -> Iterator[str]:
    """What must hold for any cluster, and does not."""
    forecast, outcome, twin = trial.forecast, trial.outcome, trial.twin
    if not outcome:
        yield f"it was not rolled: {trial.error}"
    if not (outcome and forecast):
        return
    # A twin's nodes have other names than those that were asked about.
    if forecast.batches != batches(trial.case) and not trial.case.name.endswith("-twin"):
        yield f"the batches are {batches(trial.case)}, not {forecast.batches}"
    if outcome.finished and forecast.verdict == "blocked":
        yield f"it finished, but was blocked by {sorted(forecast.codes('blocker'))}"
    if outcome.end in (HUNG, LOST) and forecast.verdict == "ready":
        yield f"it {outcome}, but was ready"
    if outcome.end == SHORT and forecast.verdict == "ready" and not forecast.codes("warning"):
        yield f"it {outcome}, and nothing said so"
    if outcome.finished and not forecast.low <= outcome.seconds <= forecast.high:
        yield f"it {outcome}, not in {forecast.low} to {forecast.high} s"
    if not (outcome.finished or forecast.codes("blocker") or AT_RISK in forecast.codes("warning")):
        yield f"it {outcome}, with neither a blocker nor {AT_RISK}"
    if trial.is_at_safe_serial and not outcome.finished:
        yield f"it {outcome}, at largest_safe_serial {trial.case.serial}"
    yield from cost_faults(trial)
    if twin:
        yield from (f"its twin: {fault}" for fault in faults(twin))


def counts(trials: Sequence[Trial]) -> Counter[tuple[str, str]]:
    """By how each really ended, and its verdict if the product was asked."""
    return Counter(
        (one.outcome.end, one.forecast.verdict if one.forecast else "")
        for one in trials
        if one.outcome
    )


def table(found: Counter[tuple[str, str]]) -> str:
    rows: list[list[object]] = [["really", "clusters", *VERDICTS], ["---"] * (2 + len(VERDICTS))]
    for end in (HUNG, LOST, SHORT, WHOLE):
        rows.append([end, _ended(found, end), *(found[end, verdict] for verdict in VERDICTS)])
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def is_too_often_unsure(found: Counter[tuple[str, str]]) -> bool:
    return found[WHOLE, "unsure"] * RARITY > _ended(found, WHOLE)


def _ended(found: Counter[tuple[str, str]], end: str) -> int:
    return sum(count for (own, _), count in found.items() if own == end)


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
        lines.append(f"foretold to go down: {json.dumps(trial.forecast.down)}")
    return "\n".join(lines)
