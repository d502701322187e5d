"""The designed cases, rolled once, side by side. Under xdist each worker would roll them all."""

import pytest

from testbed.fixtures import binary

from .designed import DESIGNS
from .trial import run_trials
from .verdict import AT_RISK, evidence, faults

__all__ = ["binary"]

# Rolled without THOROUGH=1 too: a wide batch, a resumed run, a refused Pod, a StatefulSet, and
# workloads that go down.
QUICK_PAIRS = {"anti-affinity", "resumed", "restricted", "volumes", "downtime"}


@pytest.fixture(scope="module")
def trials(request):
    """Rolls only the cases whose tests were chosen."""
    request.getfixturevalue("binary")
    tests = [item for item in request.session.items if item.module is request.module]
    cases = [test.callspec.params["design"].case for test in tests]
    return {trial.case.name: trial for trial in run_trials(cases)}


def _param(design):
    name = design.case.name
    is_quick = name.rpartition("-")[0] in QUICK_PAIRS
    return pytest.param(design, id=name, marks=() if is_quick else pytest.mark.thorough)


@pytest.mark.parametrize("design", [_param(design) for design in DESIGNS])
def test_the_forecast_comes_true(trials, design):
    trial = trials[design.case.name]
    print(evidence(trial))

    assert not trial.error
    assert trial.outcome.hung_at == design.hangs_at, "the design is wrong, not the product"
    if design.code:
        assert design.code in trial.forecast.codes("blocker")
        assert any(design.cure in finding["remedy"] for finding in trial.forecast.findings)
    elif design.case.drained is not None:
        assert AT_RISK not in trial.forecast.codes("warning")
    assert design.verdict in (None, trial.forecast.verdict)
    if design.down is not None:
        assert set(trial.outcome.down) == set(design.down), "the design is wrong, not the product"
        assert {name: it["reason"] for name, it in trial.forecast.down.items()} == design.down
        assert trial.forecast.emptied == trial.outcome.emptied
    assert list(faults(trial)) == []
