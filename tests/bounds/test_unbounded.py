"""Bounds with no range, against Dirichlet averages that are drawn rather than integrated."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

from ermlab.bounds import unbounded

SAMPLES = {
    "heavy tail": lambda rng: rng.lognormal(0, 1, 25),
    "both signs": lambda rng: rng.normal(-1, 2, 25),
    "ties": lambda rng: rng.integers(0, 4, 25).astype(float),
}


@pytest.fixture(params=SAMPLES)
def values(request, rng):
    return SAMPLES[request.param](rng)


@cache
def weights(n):
    return np.random.default_rng(1).dirichlet(np.ones(n), 100_000)


def quantile(values, level):
    return np.quantile(weights(len(values)) @ values, level)


def upper(values, limit, delta):
    return quantile(np.append(values, limit), 1 - delta)


def lower(values, limit, delta):
    return quantile(np.append(values, limit), delta)


def least_variance(values, delta):
    centres = values.mean() + values.std() * np.linspace(-0.8, 0.8, 33)
    return min(lower((values - centre) ** 2, 0, delta) for centre in centres)


@pytest.mark.parametrize("n", [1, 70, 5000])
def test_the_share_beyond_the_largest_value_is_a_beta_quantile_at_half_of_delta(n):
    assert unbounded.tail_share(n, 0.06) == pytest.approx(stats.beta.isf(0.03, 1, n))


def test_without_rows_nothing_is_proved_of_any_case():
    assert unbounded.tail_share(0, 0.05) == 1


@pytest.mark.parametrize(
    ("values", "least", "limit"),
    [
        ([1, 2, 4, 8], 0, 8 * np.exp(1.5 * np.log(2) * 2)),  # The index is 1.04.
        ([1, 1, 1e3, 1e6], 0, 1e6 * np.exp(1.5 * 2)),  # It counts as at most 1.5.
        ([0.1, 1, 1, np.e], 0, np.exp(1 + 0.5 * (0.75 * np.log(2) + 0.5))),  # It is 0.5.
        ([1, 1.1, 1.2], 0, 1.2 * np.e**2),
        ([0, 0, 1, 1, 1, 1], 0, 1),
        ([9, 10, 12], -np.inf, 10 + 2 * np.e**2),
        ([5, 5, 5, 5, 3], -np.inf, 7),
        ([-90, 10, 12], -np.inf, 110),
        ([3, 3], 0, 6),
        ([-3, -3], -np.inf, 3),
        ([0, 0], 0, 0),
    ],
)
def test_guessed_limits_by_hand(values, least, limit):
    assert unbounded.guess_limit(np.array(values, float), least) == pytest.approx(limit)


@pytest.mark.parametrize("index", [0.1, 0.5, 0.9])
def test_the_guessed_limit_finds_the_index_of_a_pareto_tail(index):
    values = stats.pareto.ppf((np.arange(250_000) + 0.5) / 250_000, 1 / index)
    expected = index * (np.log(2) + (2 - np.log(2)) * index**2)
    found = np.log(unbounded.guess_limit(values, 0) / values.max())
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("delta", [0.05, 0.2])
def test_the_approximate_bound_takes_the_guessed_limit_and_half_of_delta(values, delta):
    margin = upper(values, unbounded.guess_limit(values), delta / 2) - values.mean()
    found = unbounded.approximate_mean_upper(values, delta)
    assert found - values.mean() == pytest.approx(margin, rel=0.02)


def test_the_approximate_bound_is_above_the_one_that_is_proved_for_the_trimmed_mean(values):
    """That one takes the largest value for the limit of the others."""
    assert unbounded.approximate_mean_upper(values, 0.1) > quantile(values, 0.95)


def test_the_approximate_bound_of_zeros_and_ones_is_a_beta_quantile():
    found = unbounded.approximate_mean_upper(np.repeat([1.0, 0.0], [7, 33]), 0.05, 0)
    assert found == pytest.approx(stats.beta.isf(0.025, 8, 33))


@pytest.mark.parametrize(("n", "is_shown"), [(1, False), (5, False), (6, True)])
def test_equal_values_show_their_sign_when_a_sign_test_does(n, is_shown):
    assert (unbounded.approximate_mean_upper(np.full(n, -3.0), 0.05) < 0) == is_shown


@pytest.mark.parametrize(("n_gains", "is_shown"), [(1, False), (3, False), (12, True)])
@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_few_gains_among_ties_do_not_rule_out_a_loss(rng, n_gains, is_shown, noise):
    values = np.append(rng.normal(0, noise, 200), -np.linspace(1, 2, n_gains))
    assert (unbounded.approximate_mean_upper(values, 0.05) < 0) == is_shown


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_approximate_bound_follows_the_unit(values, unit):
    found = unbounded.approximate_mean_upper(values * unit, 0.05) / unit
    assert found == pytest.approx(unbounded.approximate_mean_upper(values, 0.05))


@pytest.mark.parametrize(("n", "widest"), [(3, 200), (5, 20), (10, 6), (30, 2.5)])
def test_the_approximate_bound_covers_the_squares_of_a_few_normal_errors(rng, n, widest):
    squares = rng.normal(size=(200, n)) ** 2
    found = np.array([unbounded.approximate_mean_upper(z, 0.1, 0) for z in squares])
    assert np.mean(found < 1) <= 0.1
    assert np.median(found) < widest


def test_bounds_with_one_limit_add_it_to_the_values(values):
    low, high, mean = values.min() - 1, values.max() + 2, values.mean()
    most = unbounded.mean_upper_below(values, high, 0.1)
    least = unbounded.mean_lower_above(values, low, 0.1)
    assert most - mean == pytest.approx(upper(values, high, 0.1) - mean, rel=0.02)
    assert mean - least == pytest.approx(mean - lower(values, low, 0.1), rel=0.02)


def test_with_no_value_the_bound_is_the_limit():
    assert unbounded.mean_upper_below(np.empty(0), 5.0, 0.1) == 5
    assert unbounded.mean_lower_above(np.empty(0), -5.0, 0.1) == -5


@pytest.mark.parametrize("delta", [0.05, 0.2])
def test_the_bound_on_a_ratio_is_a_quantile_of_randomly_weighted_ratios(rng, values, delta):
    """The extra unit has the largest weight and the largest total."""
    sizes, limit = rng.uniform(0.02, 1, 25), values.max() + 1
    totals, measured = values * sizes, np.average(values, weights=sizes)
    ratios = (weights(26) @ np.append(totals, limit)) / (weights(26) @ np.append(sizes, 1))
    found = unbounded.ratio_upper(totals, sizes, limit, delta)
    assert found - measured == pytest.approx(np.quantile(ratios, 1 - delta) - measured, rel=0.02)


def test_light_units_without_a_loss_leave_room_for_a_heavy_one():
    def chance_of_none(ratio):
        """Units have the weight 0.01 and no loss, or else the weight 1 and the loss 1."""
        return (1 - 0.01 * ratio / (1 - 0.99 * ratio)) ** 40

    exact = brentq(lambda ratio: chance_of_none(ratio) - 0.05, 0, 1)
    assert exact <= unbounded.ratio_upper(np.zeros(40), np.full(40, 0.01), 1, 0.05) <= exact + 2e-4


def test_a_ratio_at_its_limit_stays_there():
    assert unbounded.ratio_upper(np.array([1, 0.5]), np.array([0.5, 0.25]), 2, 0.05) == 2


def test_the_variance_is_bounded_just_below_the_least_over_all_centres(values):
    least = np.sqrt(least_variance(values, 0.1))
    found = np.sqrt(unbounded.variance_lower(values, 0.1))
    assert least - 0.12 * (values.std() - least) <= found <= least


@pytest.mark.parametrize("n_centres", [0, 1, 3])
def test_a_search_for_the_variance_that_is_cut_short_stays_safe(monkeypatch, values, n_centres):
    monkeypatch.setattr(unbounded, "_MAX_CENTRES", n_centres)
    assert unbounded.variance_lower(values, 0.1) <= least_variance(values, 0.1)


def test_a_constant_may_have_no_variance():
    assert unbounded.variance_lower(np.full(20, 4.0), 0.05) == 0


def test_the_upper_bound_on_the_variance_pays_for_the_unknown_mean(rng):
    values = 2 + 5 * rng.beta(3, 5, 40)
    least, most = lower(values, 2, 0.2 / 4), upper(values, 7, 0.2 / 4)
    centre = (least + most) / 2
    spread = np.sqrt(upper((values - centre) ** 2, (7 - centre) ** 2, 0.2 / 2))
    found = unbounded.variance_upper(values, 2, 7, 0.2)
    assert np.sqrt(found) == pytest.approx(spread + (most - least) / 2, rel=0.004)


def test_no_variance_exceeds_that_of_the_two_ends():
    assert unbounded.variance_upper(np.array([2.0, 7, 7]), 2, 7, 0.05) == pytest.approx(2.5**2)


def test_the_trimmed_mean_is_covered_where_the_tail_has_no_mean(rng):
    """The quantile function is 1/(1 − u), whose integral up to 1 − ε is −ln ε."""
    found = [unbounded.approximate_mean_upper(1 / rng.random(30), 0.2, 0) for _ in range(150)]
    share = unbounded.tail_share(30, 0.2)
    ratios = np.array(found) / (-np.log(share) / (1 - share))
    assert np.mean(ratios < 1) <= 0.2
    assert np.median(ratios) < 15


def test_a_rare_huge_value_is_missed_by_the_mean_and_not_by_the_trimmed_mean(rng):
    """One case in 100 is 10⁴, and the others are uniform on [0, 1]."""
    samples = np.where(rng.random((150, 30)) < 0.01, 1e4, rng.random((150, 30)))
    found = np.array([unbounded.approximate_mean_upper(z, 0.2, 0) for z in samples])
    assert np.mean(found < 100) > 0.5
    assert np.mean(found < (1 - unbounded.tail_share(30, 0.2)) / 0.99 / 2) <= 0.2


def test_the_variance_bounds_cover_skewed_values_with_ties(rng):
    samples = rng.binomial(3, 0.15, (15, 30)).astype(float)
    variance = 3 * 0.15 * 0.85
    assert np.mean([unbounded.variance_lower(y, 0.2) > variance for y in samples]) <= 0.2
    assert np.mean([unbounded.variance_upper(y, 0, 3, 0.2) < variance for y in samples]) <= 0.2
