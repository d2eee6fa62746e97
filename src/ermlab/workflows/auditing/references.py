"""ermlab's own models in an audit: the rivals of the user's model, and the twins."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ermlab.core.arrays import Floats
from ermlab.core.models import UserModel
from ermlab.core.task import Task
from ermlab.evaluation.predictions import Predictions
from ermlab.table_models.reference_models import ReferenceModels
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.workflows.auditing.models import class_scores
from ermlab.workflows.auditing.resampling import Learner
from ermlab.workflows.auditing.split import Split

# The rivals that learn from the features.
LEARNING = "kernel", "kernel_ensemble", "boosted", "histogram"
TITLES = {
    "user": "your model",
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
        return self._kept(self._held_out, kind, self.split.X_test, with_scores)

    def on_training(self, kind: str, *, with_scores: bool = False) -> Predictions:
        return self._kept(self._training, kind, self.split.train.X, with_scores)

    def learner(self, kind: str) -> Learner:
        """Return the function that fits this kind of model on other rows."""

        def fit_and_predict(train: TrainingSet, test: Dataset) -> Predictions:
            model = ReferenceModels(train.X, train.y, train.task, self.seed, is_quick=True).fit(
                kind
            )
            X = train.schema.encoder.encode(test.features)
            return _predict(kind, model, X, self.split.task, with_scores=True)

        return fit_and_predict

    @cached_property
    def _models(self) -> ReferenceModels:
        train, y_range = self.split.train, self.y_range  # The bad twins mirror about its middle.
        if y_range is None and train.task.is_regression:
            y_range = float(train.y.min()), float(train.y.max())
        return ReferenceModels(train.X, train.y, train.task, self.seed, y_range, is_quick=True)

    def _kept(
        self, known: dict[tuple[str, bool], Predictions], kind: str, X: Floats, with_scores: bool
    ) -> Predictions:
        found = known.get((kind, True)) or known.get((kind, with_scores))
        if found is None:
            found = _predict(kind, self.fitted(kind), X, self.split.task, with_scores=with_scores)
            known[kind, with_scores] = found
        return found


def _predict(kind: str, model: Any, X: Floats, task: Task, *, with_scores: bool) -> Predictions:
    adapter, scores = UserModel(model), None
    if with_scores and task.classes is not None:
        scores = class_scores(adapter, X, task.classes)
    return Predictions(TITLES[kind], model.predict(X), scores, adapter.has_probabilities)
