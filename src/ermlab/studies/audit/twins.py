"""An audit's look at its twins: the check of their networks, and their picture."""

from dataclasses import replace
from typing import Any

import numpy as np

from ermlab.core.arrays import Bools, Floats
from ermlab.networks import ReluNetwork
from ermlab.plotting.twins_view import TwinsView, most_telling_feature, view_twins
from ermlab.studies.audit.result import NetworkCheck
from ermlab.studies.audit.split import Split

CHECKED_ROWS = 256


def check_network(
    net: ReluNetwork, twin: Any, file: str, split: Split, rng: np.random.Generator
) -> NetworkCheck:
    """Compare a forward pass through a twin's network with the twin, on a sample of rows."""
    train, test = (
        X[rng.choice(len(X), min(len(X), CHECKED_ROWS), replace=False)]
        for X in (split.train.X, split.X_test)
    )
    exact = net.predict(train) == net.snap(getattr(twin, "predict_proba", twin.predict)(train))
    return NetworkCheck(
        file=file,
        dtype=net.dtype.name,
        hidden_widths=net.hidden_widths,
        parameters=net.n_parameters,
        dense_parameters=net.n_dense_parameters,
        resolution=net.resolution,
        tolerance=net.tolerance,
        train_rows_checked=len(train),
        train_rows_exact=int(exact.reshape(len(train), -1).all(axis=1).sum()),
        test_rows_checked=len(test),
        test_rows_matching=int(_matches(net, twin, test).sum()),
    )


def _matches(net: ReluNetwork, twin: Any, X: Floats) -> Bools:
    """Return where the network has the twin's number or its class, within its tolerance."""
    scores = net.predict(X)
    if net.classes is None:
        return np.abs(scores - twin.predict(X)) <= net.tolerance
    of_twins_class = scores[twin.predict(X)[:, None] == net.classes]
    return scores.max(axis=1) - of_twins_class <= 2 * net.tolerance


def picture(good: Any, bad: Any, split: Split) -> TwinsView:
    """Return the twins along the feature that says most about the training labels."""
    train = split.train
    heights, y_label = train.y, train.schema.target
    if train.task == "classification":
        heights = (train.y == good.classes_[-1]).astype(float)
        y_label = f"probability of {y_label} = {good.classes_[-1]}"
    feature = most_telling_feature(train.X, heights)
    view = view_twins(good, bad, train.X, train.y, feature, split.X_test)
    return replace(view, x_label=train.schema.encoder.inputs[feature], y_label=y_label)
