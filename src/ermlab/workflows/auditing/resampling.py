"""Fitting a model again and again: on folds of the training rows, or period after period."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.evaluation.predictions import Predictions
from ermlab.reports.results import N_FOLDS
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.workflows.auditing import timeline
from ermlab.workflows.auditing.split import Split, encode_latest

# Fits a model on the first rows, and predicts the second.
Learner = Callable[[TrainingSet, Dataset], Predictions]

# Models are ranked on at most so many training rows, and on folds until so many are scored.
RANKING_ROWS, ENOUGH_SCORED = 5000, 400


@dataclass(frozen=True)
class Folds:
    """Parts of the training rows to fit on, each with the positions of those that it scores."""

    data: Dataset
    parts: list[tuple[TrainingSet, Ints]]

    @classmethod
    def of(cls, split: Split, *, for_ranking: bool = False) -> Self | None:
        """Return folds that keep groups whole, or None if some fold leaves too little to fit.

        Training rows are in random order. In a backtest they are in time order, and the only fold
        is the latest.
        """
        data = split.train.data
        if for_ranking:
            data = data.take(slice(-RANKING_ROWS, None))
        positions = np.arange(len(data))
        if split.is_backtest:
            scored = [positions[timeline.periods(data, N_FOLDS)[-1]]]
        else:
            units = positions if data.groups is None else _by_first_row(data.groups.codes)
            scored = [np.flatnonzero(units % N_FOLDS == k) for k in range(N_FOLDS)]
        if for_ranking:
            scored = scored[: 1 + np.cumsum(list(map(len, scored))).searchsorted(ENOUGH_SCORED)]
        rests = [np.delete(positions, rows) for rows in scored]
        if all(len(rows) for rows in (*scored, *rests)):
            with suppress(InputError):
                fits = [TrainingSet.encode(data.take(rest)) for rest in rests]
                return cls(data, list(zip(fits, scored, strict=True)))
        return None

    @property
    def scored(self) -> Dataset:
        """The rows that are predicted, in the order of the predictions."""
        return self.data.take(np.concatenate([rows for _, rows in self.parts]))

    def predict(self, learner: Learner) -> Predictions:
        return Predictions.joined([learner(fit, self.data.take(rows)) for fit, rows in self.parts])

    def error(self, predicted: Predictions) -> float:
        """Return the mean squared error or the error rate."""
        y = self.scored.y
        if self.data.task.is_regression:
            return float(np.mean((predicted.values - y) ** 2))
        return float(np.mean(predicted.values != y))


def refit_periods(split: Split) -> list[slice]:
    """Return the runs of held-out rows that each get a fit of their own."""
    return [slice(None)] if split.history is None else timeline.periods(split.test)


def backtest(
    split: Split, learners: Mapping[str, Learner], first: Mapping[str, Predictions]
) -> dict[str, Predictions]:
    """Return each model's predictions if it is fitted again before each period, on all its past.

    `first` has their predictions for all held-out rows from the training rows alone.
    """
    earliest, *later = refit_periods(split)
    parts = {name: [first[name].take(earliest)] for name in learners}
    for rows in later:
        assert split.history is not None
        period = split.test.take(rows)
        past = encode_latest(timeline.before(split.history, period))
        for name, learner in learners.items():
            parts[name].append(learner(past, period))
    return {name: Predictions.joined(some) for name, some in parts.items()}


def _by_first_row(groups: Ints) -> Ints:
    """Number the groups in the order in which they first occur."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]
