import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.svm import LinearSVC

from ermlab import (
    InflatedHistogramClassifier,
    InflatedHistogramRegressor,
    InputError,
    plot_twins,
    to_network,
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("convert", [lambda model: model, to_network])
def test_both_twins_hit_the_data_and_mirror_each_other(rng, d, convert):
    X = rng.uniform(-1, 1, (100, d))
    twins = [
        convert(InflatedHistogramRegressor(fidelity=f, y_range=(-1, 1)).fit(X, X[:, 0]))
        for f in (1, -1)
    ]
    good, bad = map(lines, plot_twins(*twins, X, X[:, 0]).axes)
    for panel in (good, bad):
        assert_allclose(panel["prediction there"], X[:, [0, 0]], atol=1e-5)
    elsewhere = "prediction elsewhere" if d == 1 else "prediction at a new input"
    assert_allclose(good[elsewhere], bad[elsewhere] * [1, -1], atol=1e-5)
    assert np.corrcoef(good[elsewhere].T)[0, 1] > 0.9


def test_names_stay_text(rng):
    X = pd.DataFrame({"a": rng.random(50), r"$\oops$": rng.random(50)})
    y = np.where(X["a"] > 0.5, "$x_$", "$")
    good, bad = (InflatedHistogramClassifier(fidelity=f).fit(X, y) for f in (1, -1))
    figure = plot_twins(good, bad, X, y, feature=r"$\oops$")
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_xlabel() == r"$\oops$"
    assert figure.axes[0].get_ylabel() == "probability of $x_$"
    with pytest.raises(InputError, match="got 'b'"):
        plot_twins(good, bad, X, y, feature="b")


def test_a_classifier_that_gives_only_labels_is_drawn_by_its_votes(rng):
    X = rng.uniform(-1, 1, (60, 1))
    y = np.where(X[:, 0] > 0, "yes", "no")
    model = LinearSVC().fit(X, y)
    assert plot_twins(model, model, X, y).axes[0].get_ylabel() == "probability of yes"
    with pytest.raises(InputError, match="axes must be two"):
        plot_twins(model, model, X, y, axes=pyplot.subplots()[1])
