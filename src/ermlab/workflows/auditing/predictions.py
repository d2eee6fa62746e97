"""What models predict for an audit's held-out rows, and from that the rows of each metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.labels import Labels
from ermlab.core.options import option
from ermlab.core.task import Output, Task
from ermlab.metrics.inputs import read_eval_set
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.metrics.protocol import EvalSet
from ermlab.metrics.thresholds import holds_scores
from ermlab.table_models.training import TrainingSet
from ermlab.tables.columns import Column
from ermlab.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Predictions:
    """A number or a label for each row, and any `scores` with a column for each class."""

    name: str
    values: Array
    scores: Floats | None = None
    are_probabilities: bool = False

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return one model's predictions for several runs of rows, one after the other."""
        scores = [part.scores for part in parts if part.scores is not None]
        return replace(
            parts[0],
            values=np.concatenate([part.values for part in parts]),
            scores=np.concatenate(scores) if len(scores) == len(parts) else None,
        )

    def take(self, rows: slice) -> Self:
        scores = None if self.scores is None else self.scores[rows]
        return replace(self, values=self.values[rows], scores=scores)

    def gives(self, output: Output) -> bool:
        """Return whether these predictions suit a metric that takes this output."""
        if output is Output.PROBABILITIES:
            return self.scores is not None and self.are_probabilities
        return self.scores is not None or output not in (Output.RANKING, Output.SCORES)


# Fits a model on the first rows, and predicts the second.
Learner = Callable[[TrainingSet, Dataset], Predictions]


@dataclass(frozen=True)
class DecisionRule:
    """The `task` with all its classes, the `positive` one as it is named, and any threshold."""

    task: Task
    positive: Any = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        classes = self.task.classes
        if classes is None and (self.positive is not None or self.threshold is not None):
            raise InputError(
                f"{option('positive')} and {option('threshold')} are for classes, but the task is "
                f"{self.task}. Leave them out, or pass {option('task', 'classification')}."
            )
        if self.threshold is not None and len(classes or ()) != 2:
            raise InputError(
                f"{option('threshold')} is for two classes; the target has {classes}. Leave it out."
            )
        if self.positive is not None or self.threshold is not None:
            self.position(self.positive)

    def position(self, positive: Any) -> int:
        """Return the position of the positive class, which needs no name among 0 and 1."""
        assert self.task.classes is not None
        truth = NamedArray("the target", np.array(self.task.classes.names, object))
        return self.task.classes.keys.index(ClassOptions(positive=positive).positive_key(truth))

    @property
    def knows_positive(self) -> bool:
        """Whether there are two classes, of which one is the positive one beyond doubt."""
        if len(self.task.classes or ()) != 2:
            return False
        try:
            self.position(self.positive)
        except InputError:
            return False
        return True

    def applied(self, predicted: Predictions) -> Predictions:
        """Return the predictions with the labels that the threshold gives, if there is one."""
        if self.threshold is None or self.task.classes is None:
            return predicted
        if predicted.scores is None:
            raise InputError(
                f"{option('threshold')} is for scores, but {predicted.name} has no predict_proba "
                "or decision_function. Leave it out."
            )
        k = self.position(self.positive)
        codes = np.where(predicted.scores[:, k] >= self.threshold, k, 1 - k)
        return replace(predicted, values=Labels(self.task.classes, codes).to_array())

    def read_column(self, column: Column) -> Predictions:
        """Return a table's column of numbers, of labels, or of scores for the positive class."""
        named = NamedArray(repr(column.name), column.values, (column.name,))
        if self.task.is_regression or not holds_scores(named):
            return Predictions(column.name, column.values)
        assert self.task.classes is not None
        if (named.labels.codes_in(self.task.classes) >= 0).all():
            return Predictions(column.name, column.values)
        if self.threshold is None:
            raise InputError(
                f"{column.name!r} holds scores, and no labels. Pass {option('threshold')} to turn "
                "them and your model's into labels, or give a column of labels."
            )
        scores = column.values.astype(float)
        are_probabilities = bool(scores.min() >= 0 and scores.max() <= 1)
        pair = [1 - scores if are_probabilities else -scores, scores]
        both = np.column_stack(pair if self.position(self.positive) else pair[::-1])
        return self.applied(Predictions(column.name, scores, both, are_probabilities))


@dataclass(frozen=True)
class HeldOut:
    """The `Outputs` of some models on the held-out rows."""

    truth: Array
    groups: Ints | None
    rule: DecisionRule
    models: Sequence[Predictions]

    def eval_sets(self, takes: Output, positive: Any) -> list[EvalSet]:
        truth = NamedArray("the target", self.truth)
        found = [
            read_eval_set(takes, truth, *self._output(model, takes, positive), self.groups)
            for model in self.models
        ]
        if takes is Output.RANKING:  # Each class has its own scores, so none needs pointing out.
            return [replace(rows, findings=()) for rows in found]
        return found

    def classes_for(self, takes: Output) -> Sequence[Any]:
        return () if self.rule.task.classes is None else self.rule.task.classes.names

    def _output(
        self, model: Predictions, takes: Output, positive: Any
    ) -> tuple[NamedArray, ClassOptions]:
        classes = self.rule.task.classes
        if not model.gives(takes):
            wanted = "probabilities" if takes is Output.PROBABILITIES else "scores"
            raise InputError(
                f"A metric takes {wanted}, but {model.name} gives none. Choose a metric of labels, "
                "such as accuracy, or a model with predict_proba."
            )
        if classes is None:
            return NamedArray(model.name, model.values), ClassOptions()
        is_ranking = takes in (Output.RANKING, Output.SCORES)
        if positive is None and is_ranking:  # Either class gives the same value.
            positive = classes.names[-1]
        elif positive is not None or takes is Output.DECISIONS:
            positive = classes.names[self.rule.position(positive)]
        options = ClassOptions(classes=classes, positive=positive)
        if takes.is_labels or model.scores is None:
            return NamedArray(model.name, model.values), options
        scores = model.scores[:, self.rule.position(positive)] if is_ranking else model.scores
        return NamedArray(model.name, scores), options
