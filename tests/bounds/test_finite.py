import math

import mpmath
import pytest
from scipy.stats import binom

from ermlab import InputError, bounds


@pytest.mark.parametrize("delta", [0.5, 0.05, 1e-300])
@pytest.mark.parametrize("k", [1, 7, 10**100, 1e100, pytest.param(10**1000, id="1e1000")])
@pytest.mark.parametrize("two_sided", [True, False])
def test_radius_probability_and_sample_size_invert_each_other(delta, k, two_sided):
    options = {"n_functions": k, "max_loss": 3, "two_sided": two_sided}
    radius = bounds.hoeffding_radius(5000, delta=delta, **options)
    with mpmath.workdps(40):
        exact = 3 * mpmath.sqrt(mpmath.log(mpmath.mpf(k) * (1 + two_sided) / delta) / 10000)
        assert exact <= radius <= exact * (1 + 1e-12)
    assert bounds.hoeffding_probability(5000, epsilon=radius, **options) == pytest.approx(
        delta, rel=1e-9, abs=0
    )
    n = bounds.hoeffding_sample_size(0.01, delta=delta, **options)
    radii = [bounds.hoeffding_radius(size, delta=delta, **options) for size in (n, n - 1)]
    assert radii[0] <= 0.01 < radii[1]


def test_the_probability_lies_between_the_exact_tail_and_chebyshevs():
    exact = 2 * binom.sf(239, 400, 0.5)
    assert exact < bounds.hoeffding_probability(400, epsilon=0.1) < 0.25 / 400 / 0.01
    assert bounds.hoeffding_probability(1, epsilon=0.1) == 1
    assert bounds.hoeffding_probability(10**9, epsilon=1) > 0
    assert bounds.hoeffding_sample_size(1e-200, delta=0.05) > 10**400


@pytest.mark.parametrize(("errors", "length"), [(0, 0), (0, 40), (30, 5), (150, 20), (199, 700)])
def test_occam_lies_between_the_binomial_and_hoeffding_bounds(errors, length):
    upper = bounds.occam_upper(errors / 50, 200, length=length, delta=0.01, max_loss=4) / 4
    assert binom.logcdf(errors, 200, upper) <= math.log(0.01) - length
    assert errors / 200 < upper <= errors / 200 + math.sqrt((length + math.log(100)) / 400)
    if not errors:
        assert upper == pytest.approx(1 - (0.01 * math.exp(-length)) ** (1 / 200))
    assert bounds.occam_upper(0.5, 200, length=math.inf, delta=0.01) == 1


def test_the_weights_of_all_histograms_sum_to_one():
    lengths = [bounds.histogram_length(9, j, levels=3) for j in range(10)]
    total = sum(math.comb(9, j) * 3 ** (j + 1) * math.exp(-lengths[j]) for j in range(10))
    assert 1 - 1e-9 < total <= 1


@pytest.mark.parametrize("cells", [1000, 2**30 - 1, 2**30, 10**100, 10**500])
def test_long_descriptions_are_nearly_exact_from_above(cells):
    exact = math.log((cells + 1) * math.comb(cells, 700) * 4**701)
    assert exact <= bounds.histogram_length(cells, 700, levels=4) <= exact + 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.hoeffding_radius(0, delta=0.1), "n must be a whole number of at least 1"),
        (lambda: bounds.hoeffding_radius(9, delta=95), "pass delta=0.05"),
        (lambda: bounds.hoeffding_radius(9, delta=0.1, n_functions=2.5), "n_functions.*got 2.5"),
        (lambda: bounds.hoeffding_sample_size(0, delta=0.1), "epsilon must be .* above 0"),
        (lambda: bounds.occam_upper(2, 9, length=1, delta=0.1), r"empirical must lie in \[0, 1\]"),
        (lambda: bounds.occam_upper(0, 9, length=math.nan, delta=0.1), "length must be"),
        (lambda: bounds.histogram_length(3, 4, levels=2), "at most n_cells"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()
