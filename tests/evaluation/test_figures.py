"""The data of the figures, against scikit-learn's and against populations with known curves."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

import ermlab
from ermlab.evaluation.curves import RECALLS, Curves
from ermlab.metrics.eval_set import EvalSet, Groups


def figures(columns, **options):
    return ermlab.sign_off(pl.DataFrame(columns), truth="y", prediction="p", **options).figures


def calibrated(rng, n, shift=0.0):
    p = 1 / (1 + np.exp(shift - 1.5 * rng.normal(size=n)))
    return {"y": (rng.random(n) < p).astype(int), "p": p}


@pytest.mark.parametrize("decimals", [1, 9])
def test_weighted_figures_are_those_of_scikit_learn(rng, decimals):
    table = calibrated(rng, 400)
    y, p, w = table["y"], table["p"].round(decimals), rng.uniform(0.1, 3, 400)
    options = {"weight": "w", "threshold": 0.3, "metrics": "accuracy", "include_rows": True}
    found = figures({"y": y, "p": p, "w": w}, **options)
    fpr, recall, precision = found.curves.rates(found.curves.weights)
    theirs = metrics.roc_curve(y, p, sample_weight=w, drop_intermediate=False)[:2]
    np.testing.assert_allclose([fpr, recall], theirs)
    area = metrics.average_precision_score(y, p, sample_weight=w)
    assert np.diff(recall) @ precision[1:] == pytest.approx(area)
    matrix = metrics.confusion_matrix(y, p >= 0.3, sample_weight=w)
    np.testing.assert_allclose(found.confusion[1], matrix)
    np.testing.assert_allclose(found.curves.marked, matrix[:, 1])
    assert found.is_weighted
    assert not found.curves.has_band


def test_only_independent_rows_with_weights_by_class_get_bounds(rng):
    table = calibrated(rng, 300)
    table |= {"w": 9 - 8 * table["y"], "g": np.arange(300) // 2, "t": np.arange(300)}
    for options, has_bounds in [
        ({"weight": "w"}, True),
        ({"weight": "w", "max_weight": 50}, False),
        ({"group": "g"}, False),
        ({"time": "t"}, False),
    ]:
        found = figures(table, metrics="brier", **options)
        assert found.curves.has_band is has_bounds
        assert {b.upper is not None for b in found.calibration.bins} == {has_bounds}


def test_labels_get_no_curve(rng):
    table = calibrated(rng, 100)
    assert figures(table | {"p": table["p"].round()}, metrics="accuracy").curves is None


@pytest.mark.parametrize("positive", ["a", "b"])
def test_an_audit_marks_its_labels_for_the_positive_class(rng, positive):
    rows = calibrated(rng, 300, shift=1)
    table = pl.DataFrame({"x": rows["p"], "y": np.where(rows["y"], "a", "b")})
    options = {"positive": positive, "metrics": "precision", "twins": False, "rivals": False}
    result = ermlab.audit(table, target="y", model=LogisticRegression(), **options)
    curves = result.figures.curves
    assert result.figures.positive == positive
    assert curves.rates(curves.marked)[2] == pytest.approx(result.metrics["precision"].empirical)


@pytest.mark.parametrize("weight", [1, 30])
def test_the_bands_hold_the_true_curves_closely(rng, weight):
    y = (rng.random(20_000) < 0.3).astype(int)
    groups = Groups.of(None, "rows", None, weights=np.where(y, 1.0, weight))
    rows = EvalSet(truth=y, predicted=rng.normal(y), n_classes=2, groups=groups)
    curves, recall = Curves.of(rows, None, in_order=False), (RECALLS[1:] + RECALLS[:-1]) / 2
    fpr = stats.norm.sf(1 + stats.norm.isf(recall))
    precision = 0.3 * recall / (0.3 * recall + 0.7 * weight * fpr)
    for truth, band in [(fpr, curves.roc_band), (precision, curves.precision_band)]:
        lower, upper = band(0.025)
        assert ((lower < truth) & (truth < upper)).all()
        assert np.median((upper - lower) / truth) < 0.5


def test_common_events_get_the_bins_of_scikit_learn(rng):
    table = calibrated(rng, 2000)
    table["p"] = table["p"].round(2)
    bins = figures(table, metrics="brier").calibration.bins
    theirs = calibration_curve(table["y"], table["p"], n_bins=10, strategy="uniform")
    np.testing.assert_allclose(np.transpose([(b.observed, b.predicted) for b in bins]), theirs)


def test_a_down_sampled_rare_event_is_calibrated_under_its_weights(rng):
    table = calibrated(rng, 200_000, shift=6)
    kept = (table["y"] == 1) | (rng.random(200_000) < 1 / 40)
    table = {name: column[kept] for name, column in table.items()}
    found = figures(table | {"w": 40 - 39 * table["y"]}, metrics="brier", weight="w").calibration
    assert found.is_logarithmic
    assert all(b.lower <= b.predicted <= b.upper for b in found.bins)
    assert sum(b.upper < 2 * b.lower for b in found.bins) >= 3


def test_a_heavy_row_is_still_one_row():
    table = {"y": [0, 1] * 20 + [1] * 6, "p": [0.25] * 40 + [0.87654] + [0.85] * 5}
    found = figures(table | {"w": [1] * 40 + [500] + [0] * 5}, metrics="brier", weight="w")
    assert [b.n for b in found.calibration.bins] == [40]


def test_the_density_of_errors_counts_weights_where_rows_are_many():
    p, w = np.repeat([0.0, 10.0, 5.0], [50, 50, 1]), np.repeat([1.0, 3.0, 204.0], [50, 50, 1])
    counts = figures({"y": p / 2, "p": p, "w": w}, metrics="mae", weight="w").errors.counts
    np.testing.assert_allclose(counts[counts > 0], [50 / 4, 1, 150 / 4])


def test_the_error_profile_is_weighted(rng):
    y = rng.integers(2, size=2000)
    table = pl.DataFrame({"x": rng.random(2000), "y": 10.5 * y, "w": 1 + 8 * y})
    options = {"task": "regression", "weight": "w", "twins": False, "rivals": False}
    model = DummyRegressor(strategy="constant", constant=0)
    profile = ermlab.audit(table, target="y", model=model, **options).profile
    assert profile.error.mean() == pytest.approx(0.9 * 10.5, rel=0.05)
