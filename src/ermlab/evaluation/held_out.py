"""The rows that models are tested on: their truths, and how they were sampled."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Classes
from ermlab.core.limits import MAX_CLASSES
from ermlab.core.task import Output
from ermlab.core.validation import check_whole
from ermlab.evaluation import segments
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.segments import Segment
from ermlab.evaluation.timeline import Timeline
from ermlab.metrics import class_order
from ermlab.metrics.class_sampling import at_prevalence
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.inputs import read_eval_sets
from ermlab.metrics.named_arrays import ClassOptions, NamedArray


@dataclass(frozen=True, kw_only=True, eq=False)
class HeldOut:
    """Rows with a truth, followed by `n_missing` that lack one and are not scored.

    Attributes
    ----------
    truth : NamedArray
        For scores that need no truth, `has_truth` is false and this only says where the rows are.
    human : array, optional
        Beside a judge's scores: the people's, with NaN where they gave none.
    is_in_percent : bool
        Whether the truths are numbers that were written with %, and so are read as shares.
    classes : Classes, optional
        All classes that can occur, if more is known of them than the truths show.
    positive : label, optional
        The option of this name.
    groups : Groups, optional
        Those of all rows, with a truth or not.
    folds : array of int, optional
        In cross-validation, the fold of each row with a truth.
    segments : sequence of Segment
        Those of each column that names some.
    timeline : Timeline, optional
        With it, the rows are in time order.
    findings : sequence of Finding
        What a user should know of how the rows were read.
    """

    truth: NamedArray
    has_truth: bool = True
    human: Floats | None = None
    is_in_percent: bool = False
    n_missing: int = 0
    classes: Classes | None = None
    positive: Any = None
    groups: Groups | None = None
    folds: Ints | None = None
    segments: Sequence[Segment] = ()
    timeline: Timeline | None = None
    findings: Sequence[Finding] = ()
    _read: dict[Any, list[EvalSet]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.truth.values)

    def at_prevalence(self, prevalence: Any, takes: Output) -> Self:
        """Return the rows with the weights that give the positive class this share, if any."""
        options = ClassOptions(classes=self.classes, positive=self.positive)
        groups = at_prevalence(self.groups, prevalence, self.truth, options, takes, self.n_missing)
        return replace(self, groups=groups)

    @property
    def by(self) -> list[str]:
        """The columns that name segments."""
        return list(dict.fromkeys(segment.by for segment in self.segments))

    def read(
        self, models: Sequence[Predictions], takes: Output, of_class: Any = None
    ) -> list[EvalSet]:
        """Return each model's rows for a metric that `takes` this output, of any one class."""
        if (key := (*models, takes, of_class)) not in self._read:
            self._read[key] = self._eval_sets(models, takes, of_class)
        return self._read[key]

    def classes_to_rate(self, models: Sequence[Predictions], takes: Output) -> Sequence[Any]:
        """Return the classes that are positive in turn, if a metric needs one and none is named.

        A table's single column of scores is for one class alone.
        """
        if self.positive is not None or takes not in (Output.DECISIONS, Output.RANKING):
            return ()
        has_scores = takes is Output.RANKING or any(m.threshold is not None for m in models)
        if has_scores and any(len(model.columns) == 1 for model in models):
            return ()
        classes, columns = self.classes or self.truth.labels.classes, models[0].columns
        if len(columns) > 1:
            classes, _ = class_order.of_columns(self.truth, columns, len(columns), ClassOptions())
        check_whole(len(classes), "For a metric of each class, their number", most=MAX_CLASSES)
        return classes.names if len(classes) > 2 else ()

    def whatever_the_truth(
        self, models: Sequence[Predictions]
    ) -> tuple[Self, Sequence[Predictions]]:
        """Return all rows that have predictions, for a metric that needs no truth.

        An outcome is often known only where the model said yes. The last truth stands in for
        those that are missing.
        """
        longer = [model.on_all_rows for model in models if model.on_all_rows is not None]
        if len(longer) < len(models):
            return self, models
        padded = np.pad(self.truth.values, (0, self.n_missing), "edge")
        return replace(self, truth=replace(self.truth, values=padded), n_missing=0), longer

    def with_truth(self, segment: Segment | None) -> Ints:
        """Return the positions of the scored rows of a segment, or with None of all."""
        rows = self._rows(segment)
        return rows[rows < len(self)]

    def with_missing(self, rows: EvalSet, segment: Segment | None) -> EvalSet:
        """Return a segment's scored rows together with those of its rows that lack a truth."""
        every = self._rows(segment)
        groups = self.groups and self.groups.take(every)
        return replace(rows, n_missing=len(every) - len(rows), groups=groups)

    def missing_truth(self, passed: object, n_rows: int, segment: Segment | None = None) -> Finding:
        """Return that a requirement has `passed` only if so many rows are like the others."""
        where = "" if segment is None else f" where {segment.by!r} is {segment.name!r}"
        message = (
            f"{self.truth.name} is missing in {text.count(n_rows, 'row')}{where}, and {passed} is "
            "not shown if the model errs on those. Fill them in."
        )
        return Finding("missing_truth", message, self.truth.columns, "serious")

    def assumptions(self, *, has_threshold: bool) -> Iterator[str]:
        """Yield what the options add to the assumptions of every bound."""
        if self.folds is not None:
            yield (
                "Each row is held out from the model of its own fold. A few other training rows "
                "would barely change a model's errors; if they would, the intervals are too narrow."
            )
        if has_threshold:
            yield "The threshold was chosen without the held-out rows."
        yield from segments.assumptions(self.segments)
        if self.n_missing:
            known = "truth" if self.has_truth else "score"
            yield f"Bounds that need a {known} are on the rows that have one; others may differ."

    def _rows(self, segment: Segment | None) -> Ints:
        return np.arange(len(self) + self.n_missing) if segment is None else segment.rows

    def _eval_sets(
        self, models: Sequence[Predictions], takes: Output, of_class: Any
    ) -> list[EvalSet]:
        positive = self.positive if of_class is None else of_class
        options = ClassOptions(
            classes=self.classes, positive=positive, assume_sorted=False, has_truth=self.has_truth
        )
        is_one_score = takes in (Output.RANKING, Output.SCORES)
        if is_one_score and self.classes and not any(model.columns for model in models):
            positive = self.classes.names[-1]  # Of two classes, either gives the same value.
            with suppress(InputError):
                positive = self.classes.name_of(options.positive_key(self.truth))
            options = replace(options, positive=positive)
        arrays = [self._array(model, takes, options) for model in models]
        thresholds = [model.threshold if takes.is_labels else None for model in models]
        found = read_eval_sets(
            takes,
            self.truth if self.has_truth else arrays[0],
            list(zip(arrays, thresholds, strict=True)),
            options,
            self.groups and self.groups.take(slice(len(self))),
        )

        if self.human is not None:
            found = [replace(rows, truth=self.human) for rows in found]

        def with_findings(rows: EvalSet, model: Predictions) -> EvalSet:
            if takes.is_scores and not model.columns:  # A model says which class a score is for.
                return replace(rows, findings=())
            kept = (f for f in rows.findings if of_class is None or f.kind != "positive_class")
            return replace(rows, findings=(*model.findings, *kept))

        return [replace(rows, folds=self.folds) for rows in map(with_findings, found, models)]

    def _array(self, model: Predictions, takes: Output, options: ClassOptions) -> NamedArray:
        values = model.scores if takes.is_scores else model.values
        if values is None or not model.gives(takes):
            wanted = "probabilities" if takes is Output.PROBABILITIES else "scores"
            raise InputError(
                f"A metric takes {wanted}, but {model.name} gives none. Choose a metric of labels, "
                f"such as accuracy, or predictions that are {wanted}."
            )
        if takes in (Output.RANKING, Output.SCORES) and self.classes and not model.columns:
            values = values[:, self.classes.keys.index(options.positive_key(self.truth))]
        name = text.listed(model.columns) or model.name
        return NamedArray(name, values, model.columns, self.truth.place)
