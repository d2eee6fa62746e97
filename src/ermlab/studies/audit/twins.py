"""The models that every audit fits, and the check of the twins' networks."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from ermlab.core.arrays import Floats
from ermlab.histograms import HistogramClassifier, HistogramRegressor
from ermlab.interpolation import InflatedHistogramClassifier, InflatedHistogramRegressor
from ermlab.interpolation.spikes import number_points
from ermlab.networks import to_network
from ermlab.plotting.twins_view import TwinsView, most_telling_feature, view_twins
from ermlab.studies.audit.result import NetworkCheck
from ermlab.studies.audit.split import Split

CHECKED_ROWS = 256
_FLOAT32_SIZES = 1e-25, 1e30  # Labels of these sizes leave a float32 network room for its grid.


def in_network_precision(split: Split, n_jobs: int | None) -> Split:
    """Round the inputs to float32, unless that would merge training rows or overflow.

    The twins then see the very inputs that their networks see, so the two must agree on all rows.
    """
    least, most = _FLOAT32_SIZES
    if np.abs(split.X_train).max() > most or (
        split.task == "regression" and not least < np.abs(split.y_train).max() < most
    ):
        return split
    X_train = split.X_train.astype(np.float32)
    if len(number_points(X_train, n_jobs)[0]) < len(number_points(split.X_train, n_jobs)[0]):
        return split
    largest = float(np.finfo(np.float32).max)
    X_test = split.X_test.clip(-largest, largest).astype(np.float32)
    return replace(split, X_train=X_train, X_test=X_test)


def fit_models(
    split: Split, y_range: tuple[float, float] | None, n_jobs: int | None
) -> dict[str, Any]:
    """Return the fitted twins, their histogram and the best constant."""
    rows = split.X_train, split.y_train
    if split.task == "regression":
        constant, histogram = DummyRegressor(), HistogramRegressor(n_jobs=n_jobs)
        twins = [InflatedHistogramRegressor(y_range=y_range) for _ in range(2)]
    else:
        constant, histogram = DummyClassifier(), HistogramClassifier(n_jobs=n_jobs)
        twins = [InflatedHistogramClassifier() for _ in range(2)]
    width = histogram.fit(*rows).width_
    good, bad = (
        twin.set_params(width=width, fidelity=fidelity, n_jobs=n_jobs).fit(*rows)
        for twin, fidelity in zip(twins, (1, -1), strict=True)
    )
    return {"good": good, "bad": bad, "histogram": histogram, "constant": constant.fit(*rows)}


def check_network(twin: Any, split: Split, rng: np.random.Generator) -> NetworkCheck:
    """Build a twin's network, and compare a forward pass with the twin on a sample of rows."""
    net = to_network(twin, dtype=split.X_train.dtype)
    source = getattr(twin, "predict_proba", twin.predict)
    train, test = (
        X[rng.choice(len(X), min(len(X), CHECKED_ROWS), replace=False)]
        for X in (split.X_train, split.X_test)
    )
    exact = net.predict(train) == net.snap(source(train))
    matching = np.abs(net.predict(test) - source(test)) <= net.resolution
    return NetworkCheck(
        dtype=net.dtype.name,
        hidden_widths=net.hidden_widths,
        parameters=net.n_parameters,
        dense_parameters=net.n_dense_parameters,
        resolution=net.resolution,
        train_rows_checked=len(train),
        train_rows_exact=int(exact.reshape(len(train), -1).all(axis=1).sum()),
        test_rows_checked=len(test),
        test_rows_matching=int(matching.reshape(len(test), -1).all(axis=1).sum()),
    )


def picture(good: Any, bad: Any, split: Split) -> TwinsView:
    """Return the twins along the feature that says most about the training labels."""
    heights: Floats = split.y_train
    y_label = split.target
    if split.task == "classification":
        heights = (split.y_train == good.classes_[-1]).astype(float)
        y_label = f"probability of {split.target} = {good.classes_[-1]}"
    feature = most_telling_feature(split.X_train, heights)
    view = view_twins(good, bad, split.X_train, split.y_train, feature, split.X_test)
    return replace(view, x_label=split.encoder.inputs[feature], y_label=y_label)
