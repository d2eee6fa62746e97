import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ermlab import HistogramEnsembleRegressor, HistogramRegressor, InputError
from ermlab.core.domain import Domain
from ermlab.core.sample import Sample
from ermlab.histograms.ensemble_widths import leave_one_out_risk


def test_is_the_average_of_its_histograms(rng):
    X, y, new = rng.random((200, 2)), rng.normal(size=200), rng.random((50, 2))
    model = HistogramEnsembleRegressor(n_estimators=5, width=0.3, random_state=1).fit(X, y)
    members = [HistogramRegressor(width=0.3, offset=offset).fit(X, y) for offset in model.offset_]
    assert_allclose(model.predict(new), np.mean([m.predict(new) for m in members], axis=0))
    assert len(np.unique(model.offset_)) == 10
    assert_array_equal(model.predict(new), model.fit(X, y).predict(new))


def test_leave_one_out_equals_refitting(rng):
    X, y, widths = rng.random((30, 2)), rng.normal(size=30), np.array([0.3, 1.5])
    model = HistogramEnsembleRegressor(n_estimators=4, width=widths, domain=(0, 1), random_state=0)
    errors = [
        model.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] - y[i] for i in range(30)
    ]
    domain, shifts = Domain(np.zeros(2), np.ones(2)), (model.offset_ + 1) / widths
    risk = leave_one_out_risk(Sample(X, y), domain, widths, shifts, None)
    assert risk == pytest.approx(np.mean(np.square(errors)))


def test_finds_the_features_that_matter(rng):
    X, new = rng.random((2, 1500, 5))
    y = np.sin(6 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 1500)
    model = HistogramEnsembleRegressor(n_estimators=30, random_state=0).fit(X, y)
    assert model.width_[0] < model.width_[1] < model.width_[2:].min()
    ours, single = (
        np.mean((m.predict(new) - np.sin(6 * new[:, 0]) - new[:, 1]) ** 2)
        for m in (model, HistogramRegressor().fit(X, y))
    )
    assert ours < single / 10


@pytest.mark.parametrize("options", [{"n_estimators": 0}, {"width": -1}, {"width": [1, 1, 1]}])
def test_bad_options(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        HistogramEnsembleRegressor(**options).fit([[0, 1], [1, 0]], [0, 1])
