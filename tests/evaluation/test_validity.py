"""A quick version of benchmarks/validity.py, which must also catch bounds that are broken."""

import numpy as np
import pytest
import validity
from scipy.stats import norm
from validity import DELTA, FITTED_DELTA, most_misses

from ermlab import bounds


@pytest.mark.parametrize("name", validity.LOSSES)
def test_the_default_held_out_bound(name):
    assert max(validity.held_out_misses(name, bounds.mean_upper, 300)) <= most_misses(300, DELTA)


@pytest.mark.parametrize("grouped", [False, True])
def test_differences(grouped):
    assert max(validity.paired_misses(grouped, 200)) <= most_misses(200, DELTA)


@pytest.mark.parametrize("name", ["pure noise, n = 100", "skewed, n = 150", "classes, n = 200"])
@pytest.mark.parametrize("method", ["occam", "pac_bayes", "rademacher", "covering", "stability"])
def test_training_only_bounds(name, method):
    options = {} if method == "occam" else {"gamma": 2}
    assert validity.fitted_misses(name, method, 12, **options)[0] <= most_misses(12, FITTED_DELTA)


def test_a_normal_approximation_is_caught():
    def wald(z, delta, random_state):
        return z.mean() + norm.isf(delta) * z.std(ddof=1) / np.sqrt(len(z))

    assert validity.held_out_misses("rare errors, n = 148", wald, 300)[0] > most_misses(300, DELTA)


def test_a_histogram_that_does_not_pay_for_its_cells_is_caught(monkeypatch):
    monkeypatch.setattr(bounds, "histogram_length", lambda *_, levels: 0)
    misses, _ = validity.fitted_misses("pure noise, n = 100", "occam", 12)
    assert misses > most_misses(12, FITTED_DELTA)


def test_a_ball_that_does_not_pay_for_its_size_is_caught(monkeypatch):
    real = bounds.rademacher_radius
    monkeypatch.setattr(bounds, "rademacher_radius", lambda n, **k: real(n, **k | {"norm": 0}))
    misses, _ = validity.fitted_misses("pure noise, n = 100", "rademacher", 12, gamma=30)
    assert misses > most_misses(12, FITTED_DELTA)
