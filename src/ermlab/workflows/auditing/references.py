"""ermlab's own models in an audit: the rivals of the user's model, and the twins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.models import UserModel
from ermlab.core.task import Task
from ermlab.evaluation.predictions import Predictions
from ermlab.kernels.ensemble.inputs import Columns, ParsedColumns
from ermlab.table_models.reference_models import TWINS, ReferenceModels
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.workflows.auditing.models import class_scores
from ermlab.workflows.auditing.resampling import Learner, TrainingFolds
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.options import AuditOptions

Inputs = Floats | ParsedColumns

# The rivals that learn from the features.
LEARNING = "kernel", "kernel_ensemble", "boosted", "histogram"
# In cross-validation, the best of those on each fold's training rows, if the folds disagree.
CHOSEN = "chosen"
TITLES = {
    "user": "your model",
    CHOSEN: "chosen model",
    "constant": "constant",
    "median": "constant",
    "last": "same as last time",
    "kernel": "kernel machine",
    "kernel_ensemble": "kernel ensemble",
    "boosted": "boosted trees",
    "histogram": "histogram",
    "good": "good twin",
    "bad": "bad twin",
    "good_boosted": "good boosted twin",
    "bad_boosted": "bad boosted twin",
    "certified_kernel": "certified kernel",
    "certified_histogram": "certified histogram",
}


@dataclass
class References:
    """The models of one split. Each is fitted when it is first needed, and only once."""

    split: Split
    seed: int
    y_range: tuple[float, float] | None
    _fitted: dict[str, Any] = field(default_factory=dict)
    _held_out: dict[tuple[str, bool], Predictions] = field(default_factory=dict)
    _training: dict[tuple[str, bool], Predictions] = field(default_factory=dict)

    def fitted(self, kind: str) -> Any:
        if kind not in self._fitted:
            self._fitted[kind] = self._models.fit(kind)
        return self._fitted[kind]

    def describe(self, kind: str) -> str:
        return self._models.describe(kind)

    def caveats(self, kind: str) -> list[str]:
        return self._models.caveats(kind)

    def on_held_out(self, kind: str, *, with_scores: bool = False) -> Predictions:
        return self._kept(self._held_out, kind, self._test_inputs(kind), with_scores)

    def on_training(self, kind: str, *, with_scores: bool = False) -> Predictions:
        train = self.split.train
        X = _columns(kind, train, train.data.features) or train.X
        return self._kept(self._training, kind, X, with_scores)

    def with_shuffled(
        self, kind: str, rows: Dataset, names: Sequence[str], order: Ints
    ) -> Predictions:
        """Predict some rows, with the named columns taken from them in another `order`."""
        features = {n: c.take(order) if n in names else c for n, c in rows.features.items()}
        X: Inputs | None = _columns(kind, self.split.train, features)
        if X is None:
            matrix = self.split.train.schema.encoder.encode(features)
            largest = float(np.finfo(self.split.X_test.dtype).max)
            X = matrix.clip(-largest, largest).astype(self.split.X_test.dtype)
        return _predict(kind, self.fitted(kind), X, self.split.task, with_scores=True)

    @cached_property
    def best(self) -> tuple[str, tuple[Dataset, Predictions] | None]:
        """The kind with the least error on folds of the training rows, and what it predicted.

        The predictions are None unless they cover all those rows.
        """
        if (folds := TrainingFolds.of(self.split, for_ranking=True)) is None:
            return LEARNING[0], None
        predicted = {kind: folds.predict(self.learner(kind)) for kind in LEARNING}
        kind = min(LEARNING, key=lambda kind: folds.error(predicted[kind]))
        is_whole = len(folds.scored) == len(self.split.train.data)
        return kind, (folds.scored, predicted[kind]) if is_whole else None

    def audited(self) -> tuple[str, str]:
        """Return the kind of the model to audit if the user gives none, and its description."""
        return self.best[0], self.describe(self.best[0])

    def learner(self, kind: str) -> Learner:
        """Return the function that fits this kind of model on other rows."""

        def fit_and_predict(train: TrainingSet, test: Dataset) -> Predictions:
            model = ReferenceModels.on(train, self.seed, is_quick=True).fit(kind)
            X = _columns(kind, train, test.features) or train.schema.encoder.encode(test.features)
            return _predict(kind, model, X, self.split.task, with_scores=True)

        return fit_and_predict

    @cached_property
    def _models(self) -> ReferenceModels:
        train, y_range = self.split.train, self.y_range  # The bad twins mirror about its middle.
        if y_range is None and train.task.is_regression:
            y_range = float(train.y.min()), float(train.y.max())
        return ReferenceModels.on(train, self.seed, y_range, is_quick=True)

    def _test_inputs(self, kind: str) -> Inputs:
        """Return the held-out rows or, in cross-validation, those of the first fold."""
        split = self.split.first_folds()
        return _columns(kind, split.train, split.test.features) or split.X_test

    def _kept(
        self, known: dict[tuple[str, bool], Predictions], kind: str, X: Inputs, with_scores: bool
    ) -> Predictions:
        found = known.get((kind, True)) or known.get((kind, with_scores))
        if found is None:
            found = _predict(kind, self.fitted(kind), X, self.split.task, with_scores=with_scores)
            known[kind, with_scores] = found
        return found


@dataclass(kw_only=True)
class CrossValidated(References):
    """The models of the first fold, with the held-out predictions of all folds.

    One pass fits all `kinds`, so that twins and rivals share their bases and no fold's models are
    kept. With `CHOSEN` among them, each fold picks a model without seeing its own rows.
    """

    kinds: Sequence[str]

    def audited(self) -> tuple[str, str]:
        counts = Counter(self._out_of_fold[1]).most_common()
        picks = text.joined([f"{TITLES[kind]} in {n}" for kind, n in counts])
        return CHOSEN if counts[1:] else counts[0][0], f"its best model in each fold ({picks})"

    def on_held_out(self, kind: str, *, with_scores: bool = False) -> Predictions:
        if kind in ("constant", "median"):  # Fitted without a fold, it leans away from that fold.
            rows, X = self.split.test, self.split.X_test
            constant = ReferenceModels(X, rows.y, rows.task, self.seed).fit(kind)
            return _predict(kind, constant, X, self.split.task, with_scores=with_scores)
        return self._out_of_fold[0][kind if kind in self.kinds else CHOSEN]

    @cached_property
    def _out_of_fold(self) -> tuple[dict[str, Predictions], list[str]]:
        """Each kind's predictions for all rows, and the kind that each fold chose."""
        parts: dict[str, list[Predictions]] = {kind: [] for kind in self.kinds}
        chosen = []
        for fold in self._folds():
            if CHOSEN in parts:
                chosen.append(fold.best[0])
            used = {kind: chosen[-1] if kind == CHOSEN else kind for kind in parts}
            predicted = {
                kind: _predict(
                    kind,
                    fold.fitted(kind),
                    fold._test_inputs(kind),
                    self.split.task,
                    with_scores=kind in LEARNING,
                )
                for kind in dict.fromkeys(used.values())
            }
            for kind, own in used.items():
                parts[kind].append(predicted[own])
        joined = {kind: Predictions.joined(some) for kind, some in parts.items()}
        if len(set(chosen)) > 1:
            joined[CHOSEN] = replace(joined[CHOSEN], name=TITLES[CHOSEN])
        return joined, chosen

    def _folds(self) -> Iterator[References]:
        """Yield each fold's models."""
        yield self
        for split in self.split.later_folds():
            ready = split.within(self.y_range).in_network_precision()
            yield References(ready, self.seed, self.y_range)


def references_for(split: Split, seed: int, options: AuditOptions) -> References:
    """Return the models of a split or, in cross-validation, those that the options call for."""
    if split.folds is None:
        return References(split, seed, options.y_range)
    kinds = [CHOSEN] if options.model is None else []
    kinds += [*(LEARNING if options.rivals else ()), *(TWINS if options.twins else ())]
    return CrossValidated(split, seed, options.y_range, kinds=kinds)


def _columns(kind: str, train: TrainingSet, features: Columns) -> ParsedColumns | None:
    """Return the columns for the kind of model that takes those in place of the matrix."""
    return ParsedColumns.of(features, train.schema.encoder) if kind == "kernel_ensemble" else None


def _predict(kind: str, model: Any, X: Inputs, task: Task, *, with_scores: bool) -> Predictions:
    adapter, scores = UserModel(model), None
    if with_scores and task.classes is not None:
        scores = class_scores(adapter, X, task.classes)
    return Predictions(TITLES[kind], model.predict(X), scores, adapter.has_probabilities)
