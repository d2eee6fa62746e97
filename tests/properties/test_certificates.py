"""Certificates and diagnoses at every scale and on every form of table."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier

from ermlab import (
    Capped,
    HistogramClassifier,
    HistogramRegressor,
    InputError,
    IvanovClassifier,
    Loss,
    TikhonovClassifier,
    TikhonovRegressor,
    Tolerance,
    certify,
    certify_predictions,
    certify_training,
    compare_predictions,
    diagnose,
)

TINY, HUGE = 2.0**-997, 2.0**997  # About 1e-300 and 1e300.
X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
Y = np.sin(3 * X[:, 0]) * 0.8 + np.random.default_rng(1).uniform(-0.2, 0.2, 120)
INDEX = np.random.default_rng(2).permutation(120)

# The options for labels in a given unit, and the power of that unit that is the loss's.
LOSSES = {
    "squared": (lambda unit: {"loss": "squared", "y_range": (-unit, unit)}, 2),
    "absolute": (lambda unit: {"loss": "absolute", "y_range": (-unit, unit)}, 1),
    "capped": (lambda unit: {"loss": Capped("absolute", unit / 2)}, 1),
    "tolerance": (lambda unit: {"loss": Tolerance(unit / 2)}, 0),
    "own": (lambda unit: {"loss": Loss(lambda y, f: abs(y - f), 2 * unit)}, 1),
}


def numbers(certificate):
    ends = [certificate.lower or 0, certificate.empirical, certificate.upper]
    return np.array([*ends, certificate.baseline or 0])


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("groups", [None, np.arange(120) // 7])
def test_a_held_out_certificate_scales_with_the_labels(name, groups):
    options, power = LOSSES[name]

    def both(unit):
        shared = {"groups": groups, "random_state": 0, **options(unit)}
        alone = certify_predictions(Y * unit, X[:, 0] * unit, **shared)
        paired = compare_predictions(Y * unit, X[:, 0] * unit, -Y * unit, **shared)
        return np.append(numbers(alone), numbers(paired)) / unit**power

    for unit in (2.0**-480, 2.0**498) if power == 2 else (2.0**-960, HUGE):
        assert both(unit) == pytest.approx(both(1.0), rel=1e-9)


@pytest.mark.parametrize("cap", [5e-324, 1e-320, 1e-300, 1e300])
@pytest.mark.parametrize("delta", [5e-324, 0.05, 1 - 2**-53])
def test_no_errors_never_certify_a_risk_of_zero(cap, delta):
    options = {"loss": Capped("absolute", cap), "delta": delta, "random_state": 0}
    least = -np.expm1(np.log(delta) / len(Y))  # So often may the loss be the cap, and go unseen.
    alone, paired = certify_predictions(Y, Y, **options), compare_predictions(Y, Y, Y, **options)
    assert alone.lower == 0
    assert least <= min(alone.upper, paired.upper, -paired.lower) / cap <= 1


def test_losses_whose_sum_overflows_are_refused():
    options = {"loss": "squared", "y_range": (-6e153, 6e153)}
    for call in (
        partial(certify_predictions, Y, -Y),
        partial(compare_predictions, Y, -Y, Y),
        partial(certify_training, HistogramRegressor(), X, Y, domain=(-1, 1)),
    ):
        with pytest.raises(InputError, match="120 rows must have a sum that floats hold"):
            call(**options)


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.uint64, np.int64])
def test_whole_numbers_do_not_wrap_around(kind):
    low, high = ends = np.array([np.iinfo(kind).min, np.iinfo(kind).max], kind)
    found = certify_predictions(ends, ends[::-1], loss="squared", y_range=(low, high))
    assert found.empirical == found.upper == pytest.approx((int(high) - int(low)) ** 2)
    assert certify_predictions(ends, ends[::-1], loss=Tolerance(127)).empirical == 1


def columns(values):
    """Yield a column of 0 and 1 as people hold it."""
    yield from (values.astype(kind) for kind in (bool, np.int8, np.uint64, np.float32))
    frozen = values.astype(float).repeat(2)[::2]
    frozen.flags.writeable = False
    yield frozen
    yield from (pd.Series(values, INDEX).astype(k) for k in ("UInt8", "boolean", "category"))
    yield pl.Series(values, dtype=pl.UInt8)


@pytest.mark.parametrize("loss", ["zero_one", "brier", "squared", Capped("absolute", 1)])
def test_the_form_of_a_column_does_not_matter(loss):
    truth, guess = (Y > 0).astype(int), (X[:, 0] > 0.2).astype(int)
    k, options = (truth != guess).sum(), {"loss": loss, "y_range": (0, 1), "random_state": 0}
    expected = certify_predictions(truth, guess, **options)
    if loss == "zero_one":
        assert expected.upper == pytest.approx(beta.ppf(0.95, k + 1, 120 - k))
    for form in columns(truth):
        for other in (pd.Series(guess, INDEX), pl.Series(guess == 1)):
            assert numbers(certify_predictions(form, other, **options)) == pytest.approx(
                numbers(expected)
            )
        assert compare_predictions(truth, guess, form, **options).empirical == pytest.approx(
            k / 120
        )
        assert certify_predictions(truth, guess, groups=form, **options).n == 2
    with pytest.raises(InputError, match="same index in different orders"):
        certify_predictions(pd.Series(truth, INDEX), pd.Series(guess), **options)


@pytest.mark.parametrize("loss", ["zero_one", "brier", "hinge"])
def test_a_model_is_certified_on_named_classes_in_any_form(loss):
    names = np.where(Y > 0.3, "yes", "no")
    model = DummyClassifier(strategy="most_frequent").fit(X, names)
    for labels in (
        pd.Series(names, INDEX, "string"),
        pd.Series(pd.Categorical(names, ["yes", "unused", "no"]), INDEX),
        pl.Series(names, dtype=pl.Enum(["yes", "no"])),
    ):
        found = certify(model, pl.DataFrame(X), labels, loss=loss)
        assert found.empirical / found.max_loss == pytest.approx((Y > 0.3).mean())


@pytest.mark.parametrize("loss", ["zero_one", "brier", Tolerance(1)])
def test_a_missing_value_is_refused(loss):
    holed = [1, None, 0]
    for column in (
        *(pd.Series(holed, dtype=kind) for kind in ("Int8", "boolean", "category")),
        pl.Series(holed),
    ):
        for pair in [(column, [1, 0, 0]), ([1, 0, 0], column)]:
            with pytest.raises(InputError, match="must"):
                certify_predictions(*pair, loss=loss)


ESTIMATORS = [
    TikhonovRegressor(rank=6, kernel="gaussian"),
    TikhonovClassifier(rank=6, kernel="gaussian"),
    HistogramRegressor(),
    HistogramClassifier(),
]


def certified(estimator, X, y, **options):
    loss = "zero_one" if is_classifier(estimator) else "squared"
    options = {"domain": (-1, 1), "y_range": (-1, 1), "random_state": 0} | options
    return certify_training(estimator, X, y, loss=loss, **options)[1]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_training_certificate_scales_with_its_ranges(estimator):
    y = Y > 0 if is_classifier(estimator) else Y
    expected = numbers(certified(estimator, X, y))
    for unit in (2.0**-480, 2.0**498):
        sides, size = np.array([TINY, HUGE]), 1 if is_classifier(estimator) else unit
        ranges = {"domain": (-sides, sides), "y_range": (-unit, unit)}
        found = certified(estimator, X * sides, y * size, **ranges)
        assert numbers(found) / size**2 == pytest.approx(expected, rel=1e-6)


def tables(X, y):
    """Yield whole numbers that fit a byte, and labels of 0 or 1, as people hold them."""
    frozen = np.asfortranarray(X, np.int8)
    frozen.flags.writeable = False
    yield frozen, y.astype(np.uint8)
    yield pd.DataFrame(X, INDEX, ["a", "b"], "Int8"), pd.Series(y).astype("boolean")
    yield pd.DataFrame(X, None, ["a", "b"]).astype("category"), pd.Series(y, INDEX, "category")
    yield pl.DataFrame(X, ["a", "b"]), pl.Series(y == 1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_training_certificate_takes_any_form_of_table(estimator):
    inputs, y = (X * 127).astype(int), (Y > 0).astype(int)
    options = {"method": "pac_bayes" if hasattr(estimator, "rank") else "occam"}
    expected = certified(estimator, inputs * 1.0, y, domain=(-128, 127), y_range=(0, 1), **options)
    options |= {"domain": (np.int8(-128), np.int8(127)), "y_range": np.array([0, 1], np.uint8)}
    for table, labels in tables(inputs, y):
        found = certified(estimator, table, labels, **options)
        assert numbers(found) == pytest.approx(numbers(expected))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_one_input_is_certified_no_better_than_a_constant(estimator):
    found = certified(estimator, np.zeros((120, 2)), np.sign(Y), domain=(0, 0))
    assert found.baseline <= found.empirical < found.upper


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_an_extreme_norm_or_penalty_gives_a_bound(size):
    options = {"rank": 6, "gamma": 1, "loss": "logistic"}
    for estimator in (
        IvanovClassifier(max_norm=size, **options),
        TikhonovClassifier(regularization=size, **options),
    ):
        found = certified(estimator, X, X[:, 1] * Y > 0)
        assert found.empirical < found.upper <= 1


def test_too_many_declared_classes_are_refused():
    with pytest.raises(InputError, match="100,000 classes or targets"):
        certified(TikhonovClassifier(), X, np.arange(120) % 2, classes=np.arange(100_000))


class Neighbour:
    """One nearest neighbour, on any table."""

    def fit(self, X, y):
        self.X, self.y = np.asarray(X, float), y

    def predict(self, X):
        return self.y[np.abs(np.asarray(X, float)[:, None] - self.X).sum(axis=2).argmin(axis=1)]


@pytest.mark.parametrize("task", ["regression", "classification", None])
def test_a_diagnosis_takes_any_form_of_table(task):
    inputs, y = (X * 127).astype(int), (Y > 0).astype(int)
    run = partial(diagnose, Neighbour(), task=task, random_state=0)
    expected = run(inputs * 1.0, y).to_dict()
    for table, labels in tables(inputs, y):
        assert run(table, labels).to_dict() == expected


def test_a_diagnosis_does_not_depend_on_the_unit():
    run = partial(diagnose, Neighbour(), random_state=0)
    expected = run(X, Y, task="regression").to_dict()
    for unit in (TINY, HUGE):
        assert run(X * unit, Y * unit).to_dict() == expected
    with pytest.raises(InputError, match="Rescale the labels"):
        run(X, Y * 1e308)
