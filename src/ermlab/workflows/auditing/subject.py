"""The model that an audit is about, and its rivals: what each predicts for the held-out rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ermlab.checks.trial import Trial
from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.task import Output
from ermlab.metrics.errors import MeanAbsoluteError
from ermlab.metrics.protocol import Metric
from ermlab.metrics.regression import AbsoluteError
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.workflows.auditing import resampling, timeline
from ermlab.workflows.auditing.models import Model
from ermlab.workflows.auditing.predictions import DecisionRule, Learner, Predictions
from ermlab.workflows.auditing.references import LEARNING, TITLES, References
from ermlab.workflows.auditing.resampling import Folds
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.auditing.timeline import TIME

FEW_HELD_OUT = 200  # With fewer rows or groups, cross-validation adds an estimate.
_ABSOLUTE = AbsoluteError, MeanAbsoluteError


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A model with its predictions. `kind` is "user", or that of a reference model.

    Attributes
    ----------
    learner : function or None
        Fits the model on other rows, unless it came fitted.
    out_of_fold : (Dataset, Predictions) or None
        On a small table: training rows, and their predictions by fits on the other folds.
    """

    kind: str
    name: str
    on_training: Predictions
    on_held_out: Predictions
    learner: Learner | None
    assumptions: list[str]
    findings: tuple[Finding, ...] = ()
    out_of_fold: tuple[Dataset, Predictions] | None = None

    @classmethod
    def of_model(cls, model: Model, split: Split, seed: int, role: str) -> Self:
        """Fit a user's model, unless it came fitted. Its assumptions call it by its `role`."""
        fitted = model.fit(split.train, seed)
        on_training, on_held_out = (
            fitted.predict(rows, split.task, with_scores=True)
            for rows in (split.train.data, split.test)
        )
        return cls(
            kind="user",
            name=model.name,
            on_training=on_training,
            on_held_out=on_held_out,
            learner=None
            if model.came_fitted
            else (
                lambda train, test: model.fit(train, seed).predict(
                    test, split.task, with_scores=True
                )
            ),
            assumptions=[fitted.assumptions(role)],
            findings=fitted.findings,
        )

    @classmethod
    def best_reference(cls, references: References) -> Self:
        """Choose the reference model with the least error on folds of the training rows."""
        kind, out_of_fold = LEARNING[0], None
        if (folds := Folds.of(references.split, for_ranking=True)) is not None:
            predicted = {kind: folds.predict(references.learner(kind)) for kind in LEARNING}
            kind = min(LEARNING, key=lambda kind: folds.error(predicted[kind]))
            if len(folds.scored) == len(references.split.train.data):
                out_of_fold = folds.scored, predicted[kind]
        return cls(
            kind=kind,
            name=TITLES[kind],
            on_training=references.on_training(kind, with_scores=True),
            on_held_out=references.on_held_out(kind, with_scores=True),
            learner=references.learner(kind),
            assumptions=[],
            out_of_fold=out_of_fold,
        )

    def cross_validated(self, split: Split) -> Self:
        """Return the subject with predictions out of fold if, and only if, the test is small."""
        groups = split.test.groups
        n_units = len(split.test) if groups is None else len(groups.classes)
        is_small = n_units < FEW_HELD_OUT and len(split.train.data) <= resampling.RANKING_ROWS
        if not is_small or split.is_backtest or self.learner is None:
            return replace(self, out_of_fold=None)
        if self.out_of_fold is None and (folds := Folds.of(split)) is not None:
            with suppress(
                InputError
            ):  # A model may need rows that a fold lacks, like a category's.
                return replace(self, out_of_fold=(folds.scored, folds.predict(self.learner)))
        return self

    def backtested(self, split: Split) -> Self:
        """Return the subject as it predicts if it is fitted again before each period."""
        if self.learner is None:
            return self
        found = resampling.backtest(split, {"": self.learner}, {"": self.on_held_out})
        return replace(self, on_held_out=found[""])

    def trial(self, split: Split, rule: DecisionRule, seed: int) -> Trial:
        """Return what the checks of the test look at."""

        def refit(train: Dataset, test: Dataset) -> Array:
            assert self.learner is not None
            return rule.applied(self.learner(TrainingSet.encode(train), test)).values

        sides = (split.train.data, split.test) if split.is_backtest else ()
        times = [side.extras[TIME].values for side in sides]
        return Trial(
            train=split.train.data,
            test=split.test,
            schema=split.train.schema,
            X=split.train.X,
            X_test=split.X_test,
            predicted=self.on_held_out.values,
            refit=None if self.learner is None else refit,
            has_test_table=split.has_test_table,
            is_backtest=split.is_backtest,
            times=np.concatenate(times) if times else None,
            seed=seed,
        )

    def decided(self, rule: DecisionRule) -> Self:
        """Return the subject with the labels that any threshold gives."""
        folds = self.out_of_fold and (self.out_of_fold[0], rule.applied(self.out_of_fold[1]))
        return replace(
            self,
            on_training=rule.applied(self.on_training),
            on_held_out=rule.applied(self.on_held_out),
            out_of_fold=folds,
        )


def rivals(subject: Subject, references: References, metric: Metric) -> dict[str, Predictions]:
    """Return what the other reference models predict. A backtest has those that refit quickly.

    The constant is the one that suits the metric: for an absolute error, the median.
    """
    split = references.split
    kinds = {"constant": "median" if isinstance(metric, _ABSOLUTE) else "constant"}
    kinds |= {kind: kind for kind in (("boosted",) if split.is_backtest else LEARNING)}
    kinds.pop(subject.kind, None)
    with_scores = metric.takes not in (Output.NUMBERS, Output.LABELS)
    found = {
        name: references.on_held_out(kind, with_scores=with_scores) for name, kind in kinds.items()
    }
    if not split.is_backtest:
        return found
    learners = {name: references.learner(kind) for name, kind in kinds.items()}
    last = Predictions(TITLES["last"], split.test.extras[timeline.LAST].values)
    return {"last": last} | resampling.backtest(split, learners, found)


def describe_constant(split: Split, metric: Metric) -> str:
    """Return what the constant among the `rivals` predicts."""
    value = "the most common class" if metric.takes.is_labels else "the shares of the classes"
    if split.task.is_regression:
        value = "the median" if isinstance(metric, _ABSOLUTE) else "the mean"
    return f"{value} of the {'training' if split.history is None else 'earlier'} rows"
