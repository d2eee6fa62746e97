"""A gate passes a model that just misses its limit in at most δ of the runs."""

import gate
import pytest
from validity import most_misses

from ermlab.evaluation import gate as decisions
from ermlab.evaluation.outcomes import Decision

RUNS = 30


@pytest.fixture(autouse=True)
def without_advice_on_rows(monkeypatch):
    """It decides nothing, and would take most of the time."""
    monkeypatch.setattr(decisions, "_growth_needed", lambda *_: None)


@pytest.mark.parametrize("name", gate.CASES)
def test_false_passes_are_rare_and_true_ones_common(name):
    case, runs = gate.CASES[name], RUNS // 3 if "AUC" in name else RUNS
    counts = gate.simulate(case, runs)
    assert counts["false passes"] <= most_misses(runs, gate.DELTA)
    if case.met is not None:
        assert counts["true passes"] >= 0.8 * runs
        assert counts["refusals"] == 0


def test_a_gate_that_trusts_the_measured_value_is_caught(monkeypatch):
    def by_measured_value(requirement, found, *_):
        return Decision(
            requirement, "passed" if requirement.is_met_by(found.empirical) else "failed"
        )

    monkeypatch.setattr(decisions, "decide", by_measured_value)
    counts = gate.simulate(gate.CASES["rare positives, recall"], RUNS)
    assert counts["false passes"] > most_misses(RUNS, gate.DELTA)
