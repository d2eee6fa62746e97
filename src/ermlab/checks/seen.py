"""A fitted model that does so well on the test table that it may have been trained on it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ermlab.checks import forest
from ermlab.checks.inputs import CheckInput
from ermlab.core import rows, text
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding, flaw

ITSELF = "a copy of the model"  # The name of that refit.
# The best refit's loss over the model's. Another kind of model may simply be worse.
_LEAST_RATIO, _SERIOUS_RATIO, _SERIOUS_RATIO_OF_ITSELF = 1.1, 3.0, 1.25


def check(data: CheckInput) -> Iterator[Finding]:
    """Yield a finding if the model is far better than all that know only the training rows.

    The refits come one by one, the slowest last, and the first to keep up ends the check.
    """
    assert data.refits is not None
    (_, given), y = next(refits := data.refits()), data.truth
    Y = np.eye(given.shape[1])[y.astype(int)] if data.has_classes else y[:, None]
    are_labels = data.has_classes and bool(np.isin(given, (0, 1)).all())

    def losses(predicted: Floats) -> Floats:
        if are_labels:
            return 1.0 * (predicted.argmax(axis=1) != data.tested.truth)
        squares: Floats = (Y[data.n_train :] - predicted) ** 2
        return squares.sum(axis=1) / (1 + data.has_classes)

    own, means = losses(given), {}
    for name, predicted in chain([("a small forest", _by_forest(data, Y))], refits):
        gains = np.bincount(data.tested.units, np.sqrt(refit := losses(predicted)) - np.sqrt(own))
        is_significant = gains.mean() > forest.MIN_Z * gains.std() / len(gains) ** 0.5
        if not is_significant or refit.mean() < _LEAST_RATIO * own.mean():
            return
        means[name] = float(refit.mean())
    best = min(means, key=means.__getitem__)
    metric = "error rate" if are_labels else "Brier score" if data.has_classes else "RMSE"
    ours, theirs = (float(x ** (1 if data.has_classes else 0.5)) for x in (own.mean(), means[best]))
    message = (
        f"The model's {metric} on the test table is {text.number(ours)}. The best refit on the "
        f"training table, {best}, has {text.number(theirs)}. So the model may have seen the test "
        "table. Test it on rows that it has never seen, or pass it unfitted."
    )
    least = _SERIOUS_RATIO_OF_ITSELF if ITSELF in means else _SERIOUS_RATIO
    evidence = {"metric": metric, "error": ours, "error_of_refit": theirs, "refit": best}
    yield flaw("seen_test", message, (), means[best] >= least * own.mean(), **evidence)


def _by_forest(data: CheckInput, Y: Floats) -> Floats:
    trained, tested = np.split(np.arange(len(data)), [data.n_train or 0])
    at = np.concatenate([rows.at_most(trained, 2 * forest.MAX_ROWS), tested])
    is_tested = at >= len(trained)
    return forest.predict(forest.Sample(data, at).matrix(), Y[at], is_tested - 1, leaf=2)[is_tested]
