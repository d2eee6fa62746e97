"""An audit's look at its twins: the check of their networks, and their picture."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ermlab.core.arrays import Array, Bools, Floats
from ermlab.core.findings import Finding
from ermlab.interpolation.spikes import Spikes, number_points
from ermlab.networks import ReluNetwork, to_network
from ermlab.plotting.twins_view import TwinsView, view_twins
from ermlab.workflows.auditing.records import NetworkCheck
from ermlab.workflows.auditing.references import References
from ermlab.workflows.auditing.split import Split

CHECKED_ROWS = 256
MAX_SPIKE_VALUES = 2**21  # Inputs and outputs of all spikes. A network of these takes 100 MB.


def build_and_check(
    twin: Any, file: str, split: Split, rng: np.random.Generator
) -> tuple[ReluNetwork, NetworkCheck]:
    """Build a twin's network, and compare a forward pass with the twin on a sample of rows."""
    n_spikes, twin = twin.n_spikes_, _with_fewer_spikes(twin, split.train.values_per_row)
    net = to_network(twin, dtype=split.train.X.dtype)
    spiked = split.train.X if twin.n_spikes_ == n_spikes else twin.spikes_.points
    train, test = (
        X[rng.choice(len(X), min(len(X), CHECKED_ROWS), replace=False)]
        for X in (spiked, split.X_test)
    )
    exact = net.forward(train) == net.snap(getattr(twin, "predict_proba", twin.predict)(train))
    return net, NetworkCheck(
        file=file,
        spikes=twin.n_spikes_,
        twin_spikes=n_spikes,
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


def predictions(net: ReluNetwork, X: Floats) -> Array:
    """Return the network's numbers or classes."""
    return net.predict(X).astype(np.float64) if net.classes is None else net.predict_classes(X)


def findings(networks: Mapping[str, NetworkCheck], references: References) -> Iterator[Finding]:
    """Yield what limits the lesson of the twins, if there are any."""
    if (check := networks.get("good")) is None:
        return
    for caveat in references.caveats("good"):
        yield Finding("weak_twins", f"{caveat} So compare the boosted twins, and not its own.")
    if not check.certified:
        sample = "sample" if references.split.is_backtest else "random sample"
        yield Finding(
            "sampled",
            f"To stay small, the saved networks have spikes on a {sample} of {check.spikes:,} of "
            f"the {check.twin_spikes:,} training inputs, and fit only those exactly. The errors "
            "are the whole twins'. ermlab fit saves a whole one.",
        )


def _with_fewer_spikes(twin: Any, values_per_row: int) -> Any:
    """Keep the first spikes, a random sample unless the training rows are in time order."""
    most, spikes = MAX_SPIKE_VALUES // values_per_row, twin.spikes_
    if len(spikes) <= most:
        return twin
    twin, index = copy(twin), number_points(spikes.points[:most], None)[0]
    twin.spikes_ = Spikes(index, spikes.values[:most], spikes.counts[:most])
    return twin


def _matches(net: ReluNetwork, twin: Any, X: Floats) -> Bools:
    """Return where the network has the twin's number or its class, within its tolerance."""
    scores = net.forward(X)
    if net.classes is None:
        return np.abs(scores - twin.predict(X)) <= net.tolerance
    of_twins_class = scores[twin.predict(X)[:, None] == net.classes]
    return scores.max(axis=1) - of_twins_class <= 2 * net.tolerance


def picture(good: Any, bad: Any, split: Split) -> TwinsView:
    """Return the twins along the feature that says most about the training labels."""
    train = split.train
    feature, y_label = split.telling_input(), train.schema.target
    if not train.task.is_regression:
        y_label = f"probability of {y_label} = {good.classes_[-1]}"
    view = view_twins(good, bad, train.X, train.y, feature, split.X_test)
    return replace(view, x_label=train.schema.inputs[feature], y_label=y_label)
