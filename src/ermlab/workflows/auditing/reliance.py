"""Which inputs the audited model leans on, since only its user knows which it will really have."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from ermlab.core.errors import InputError
from ermlab.core.labels import Labels
from ermlab.core.rows import at_most
from ermlab.reports.results import Reliance
from ermlab.workflows.auditing.fits import Fit
from ermlab.workflows.auditing.split import Split

_MAX_ROWS, _SHOWN, _LEAST_SHARE = 300, 5, 0.005
_FIRST_SETS, _MAX_SETS = 16, 32


def leaned_on(fit: Fit, split: Split) -> list[Reliance]:
    """Return the inputs whose shuffling raises the loss on held-out rows the most.

    A wide table's columns are shuffled in sets, and a set is halved while it is among the leaders.
    """
    test, classes = split.first_folds().test, split.classes
    test = test.take(at_most(np.arange(len(test)), _MAX_ROWS))
    names = fit.given_columns or [column.name for column in split.train.schema.encoder.columns]
    order = np.random.default_rng(0).permutation(len(test))

    @cache
    def loss(shuffled: Sequence[str]) -> tuple[str, float]:
        assert fit.with_shuffled is not None
        predicted = fit.with_shuffled(test, shuffled, order)
        if classes is None:
            return "rmse", float(np.mean((predicted.values - test.y) ** 2))
        codes = Labels.of(test.y, "y").codes_in(classes)
        if predicted.scores is None or not predicted.are_probabilities:
            return "error_rate", float(
                np.mean(Labels.of(predicted.values, "y").codes_in(classes) != codes)
            )
        return "brier", float(
            ((predicted.scores - np.eye(len(classes))[codes]) ** 2).sum(axis=1).mean() / 2
        )

    def rise(shuffled: Sequence[str]) -> float:
        return max(loss(shuffled)[1] - loss(())[1], 0.0)

    size = -(-len(names) // _FIRST_SETS)
    sets = [tuple(names[k : k + size]) for k in range(0, len(names), size)]
    with suppress(InputError):  # A model may refuse rows whose columns do not go together.
        while True:
            sets.sort(key=rise, reverse=True)
            mixed = next((some for some in sets[:_SHOWN] if some[1:] and rise(some)), None)
            if mixed is None or len(sets) >= _MAX_SETS:
                break
            sets.remove(mixed)
            sets += [mixed[: len(mixed) // 2], mixed[len(mixed) // 2 :]]
        (metric, usual), total = loss(()), sum(map(rise, sets))
        power = 0.5 if metric == "rmse" else 1
        return [
            Reliance(some[0], rise(some) / total, metric, usual**power, loss(some)[1] ** power)
            for some in sets
            if len(some) == 1 and rise(some) > _LEAST_SHARE * total
        ][:_SHOWN]
    return []
