"""A histogram says when its grid keeps it from learning. Any other warning fails a test."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import ermlab
from ermlab.core.task import Task
from ermlab.table_models.reference_models import ReferenceModels


@pytest.mark.parametrize(
    "model",
    [
        ermlab.HistogramClassifier(),
        ermlab.InflatedHistogramClassifier(fidelity=-1),
        ermlab.InflatedHistogramClassifier(width=0.5, spike_radius=0.1),
        ermlab.InflatedHistogramRegressor(smoothness=1),
    ],
    ids=["plain", "bad", "width", "smoothness"],
)
def test_digits(model):
    with pytest.warns(UserWarning, match="learned next to nothing from 1,797 rows of 64") as caught:
        model.fit(*load_digits(return_X_y=True))
    assert [warning.filename for warning in caught] == [__file__]


def test_one_cell_for_labels_that_follow_a_feature(rng):
    X = rng.random((400, 11))
    with pytest.warns(UserWarning, match="single cell"):
        ermlab.InflatedHistogramRegressor().fit(X, X[:, 4] + rng.normal(0, 0.5, 400))


def test_ordinary_fits_are_quiet(rng):
    X, wide = rng.random((400, 3)), rng.random((400, 30))
    assert ermlab.HistogramRegressor().fit(X, rng.normal(size=400)).width_ == 2
    assert ermlab.HistogramRegressor().fit(wide, np.ones(400)).width_ == 2
    assert ermlab.HistogramRegressor(width=2).fit(wide, wide[:, 0]).n_occupied_cells_ == 1
    assert ermlab.HistogramRegressor(width=1e-3).fit(X, X[:, 0]).n_occupied_cells_ == 400
    assert (
        ermlab.HistogramRegressor().fit(np.tile(X, 10), X[:, 0]).score(np.tile(X, 10), X[:, 0])
        > 0.8
    )


@pytest.mark.parametrize("method", ["best", "progressive"])
def test_a_certificate_speaks_for_itself_and_a_classifier_gets_the_0_1_loss(rng, method):
    X = rng.random((300, 20))
    _, certificate = ermlab.certify_training(
        ermlab.HistogramClassifier(), X, X[:, 0] > 0.5, domain=(0, 1), method=method
    )
    assert certificate.loss == "error rate"
    assert 0.4 < certificate.upper <= 1


def test_the_commands_have_words_of_their_own(rng):
    X = rng.random((200, 20))
    for n_features, n_caveats in [(20, 1), (2, 0)]:
        models = ReferenceModels(X[:, :n_features], X[:, 0], Task.declared("regression"), 0)
        models.fit("good")
        assert len(models.caveats("good")) == n_caveats
        assert models.caveats("boosted") == []
