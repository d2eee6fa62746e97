"""From a table's columns to the rows that a metric is computed on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels
from ermlab.core.options import option
from ermlab.core.task import Output
from ermlab.metrics import class_order
from ermlab.metrics.inputs import read_eval_sets
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.metrics.protocol import EvalSet
from ermlab.tables import truths
from ermlab.tables.column_findings import number_formats
from ermlab.tables.columns import Column, is_missing
from ermlab.tables.table import Table

MAX_SEGMENTS = 200
_NO_SEGMENT = "(empty)"


@dataclass(frozen=True)
class Predictor:
    """A model in a table: its column, or one column for each class, and any threshold."""

    columns: tuple[str, ...]
    threshold: float | None = None

    @property
    def name(self) -> str:
        return ", ".join(self.columns)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The rows of a table that have a truth, their groups, and each segment's positions among them.

    Without a column of truths, all rows count, and `truth` is None.
    """

    table: Table
    truth: NamedArray | None
    groups: Ints | None
    segments: dict[str, Ints]
    findings: list[Finding]

    @classmethod
    def read(
        cls, table: Table, truth: str | None, takes: Output, *, by: str | None, group: str | None
    ) -> Self:
        """Parse the truths as a metric that `takes` this output needs them."""
        rows: Ints = np.arange(len(table))
        actual, findings = None, table.grid.findings
        if truth is not None:
            are_classes = takes.is_about_classes
            kind = "number" if takes is Output.NUMBERS else table.kind(truth, labels=are_classes)
            whole = table.column(truth, kind)
            rows = truths.labelled_rows(table, whole, least=1)
            findings += truths.missing_truths(
                table, whole, are_classes=are_classes or kind == "text"
            )
            column = table.take(rows).spelled(truth) if are_classes else whole.take(rows)
            findings += number_formats([column])
            actual = _named(table.take(rows), [column], takes)
        labelled, codes = table.take(rows), None
        if group is not None:
            groups, doubts = truths.read_groups(labelled, group)
            codes, findings = groups.codes, findings + doubts
        segments = {} if by is None else read_segments(table.spelled(by), rows)
        findings += [
            _without_truths(by, name) for name, at in segments.items() if by and not len(at)
        ]
        return cls(table=labelled, truth=actual, groups=codes, segments=segments, findings=findings)

    def eval_sets(
        self, takes: Output, models: Sequence[Predictor], positive: Any = None
    ) -> list[EvalSet]:
        """Return each model's rows, for a metric that `takes` this output."""
        thresholds = [model.threshold if takes.is_labels else None for model in models]
        columns = [
            [
                self._prediction(name, takes, is_cut=cut is not None or len(model.columns) > 1)
                for name in model.columns
            ]
            for model, cut in zip(models, thresholds, strict=True)
        ]
        predictions = [_named(self.table, some, takes) for some in columns]
        eval_sets = read_eval_sets(
            takes,
            self.truth or predictions[0],
            list(zip(predictions, thresholds, strict=True)),
            ClassOptions(positive=positive, assume_sorted=False),
            self.groups,
        )
        return [
            replace(rows, findings=(*number_formats(some), *rows.findings))
            for rows, some in zip(eval_sets, columns, strict=True)
        ]

    def _prediction(self, name: str, takes: Output, *, is_cut: bool) -> Column:
        """Return a column of predictions. One that `is_cut` into labels may hold labels already."""
        table, may_be_text = self.table, takes.is_labels or takes is Output.ANYTHING
        if not may_be_text or ((is_cut or not takes.is_labels) and table.kind(name) != "text"):
            return table.complete(table.column(name, "number"))
        # If the truths have a class called NA, then so may the predictions.
        is_spelled = self.truth is not None and self.truth.columns[0] in table.as_text
        return table.complete(table.spelled(name) if is_spelled else table.column(name, "text"))


@dataclass(frozen=True)
class TableOutputs:
    """The `Outputs` of models whose predictions stand in a table."""

    evaluation: Evaluation
    models: Sequence[Predictor]

    def eval_sets(self, takes: Output, positive: Any) -> list[EvalSet]:
        return self.evaluation.eval_sets(takes, self.models, positive)

    def classes_for(self, takes: Output) -> Sequence[Any]:
        """Return the true classes, and any others that the first model has a column for.

        A single column of scores is for one class alone.
        """
        truth, columns = self.evaluation.truth, self.models[0].columns
        has_scores = takes is Output.RANKING or any(m.threshold is not None for m in self.models)
        if truth is None or (has_scores and any(len(m.columns) == 1 for m in self.models)):
            return ()
        if len(columns) == 1:
            return truth.labels.classes.names
        return class_order.of_columns(truth, columns, len(columns), ClassOptions())[0].names


def _named(table: Table, columns: Sequence[Column], takes: Output) -> NamedArray:
    names, values = tuple(column.name for column in columns), columns[0].values
    if len(columns) > 1:
        values = np.column_stack([column.values for column in columns])
    elif takes is Output.ANYTHING and columns[0].kind == "text":
        labels = Labels.of(values, repr(names[0]))
        if set(labels.classes.keys) <= {"0", "1"}:  # A user's own loss expects booleans.
            values = labels.equal("1")
    return NamedArray(text.listed(names), values, names, table.origin.place)


def read_segments(column: Column, labelled: Ints) -> dict[str, Ints]:
    """Return each segment's positions among the `labelled` rows, of which it may have none."""
    names = np.where(is_missing(column.values), _NO_SEGMENT, column.values)
    segments = Labels.of(names, repr(column.name))
    if len(segments.classes) > MAX_SEGMENTS:
        raise InputError(
            f"{option('by')} takes at most {MAX_SEGMENTS} segments; {column.name!r} has "
            f"{len(segments.classes):,} values. Bin them, or pass {option('group')} if they name "
            "patients, customers or the like."
        )
    codes = segments.codes[labelled]
    rows = {name: np.flatnonzero(codes == k) for k, name in enumerate(segments.classes.names)}
    return {name: rows[name] for name in sorted(rows, key=text.natural_order)}


def _without_truths(by: str, segment: str) -> Finding:
    message = (
        f"No row where {by!r} is {segment!r} has a truth, so that segment has no bound. Label some "
        "of its rows, or remove them all to claim nothing about it."
    )
    return Finding("empty_segment", message, (by,), "serious")
