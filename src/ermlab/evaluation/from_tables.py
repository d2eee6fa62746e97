"""From a table's columns to held-out rows and predictions, for sign-offs and audits alike."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.labels import Labels
from ermlab.core.options import option
from ermlab.core.task import Output
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.metrics.eval_set import checked_weights
from ermlab.metrics.named_arrays import NamedArray
from ermlab.tables import truths
from ermlab.tables.column_findings import number_formats
from ermlab.tables.columns import Column, is_missing
from ermlab.tables.table import Table


def main_kind(kinds: Collection[Output]) -> Output:
    """Return what the first metric takes, passing over those that take anything."""
    return next((kind for kind in kinds if kind is not Output.ANYTHING), Output.ANYTHING)


def read_weights(table: Table, name: str) -> Floats:
    """Return a column of sample weights."""
    return checked_weights(
        table.column(name, "number", remedies=()).values, repr(name), table.origin.place
    )


def read_truths(table: Table, name: str, takes: Output) -> tuple[Ints, HeldOut]:
    """Return the positions of the rows that have a truth, and those rows as a metric takes them."""
    are_classes = takes.is_about_classes
    is_forced = takes in (Output.NUMBERS, Output.INTERVALS)
    kind = "number" if is_forced else table.kind(name, labels=are_classes)
    whole = table.column(name, kind, remedies=["na"] if is_forced else ["text", "na"])
    rows = truths.labelled_rows(table, whole, least=1)
    findings = truths.missing_truths(table, whole, are_classes=are_classes or kind == "text")
    column = table.take(rows).spelled(name) if are_classes else whole.take(rows)
    truth = NamedArray(repr(name), _values([column], takes), (name,), table.origin.take(rows).place)
    findings = [*findings, *number_formats([column])]
    is_in_percent = column.number_format.is_percentage
    return rows, HeldOut(truth=truth, is_in_percent=is_in_percent, findings=findings)


def read_predictions(
    table: Table,
    columns: Sequence[str],
    kinds: Collection[Output],
    threshold: float | None = None,
    *,
    as_spelled: bool = False,
    is_incumbent: bool = False,
) -> Predictions:
    """Return one model's column, or its column for each class, in the `kinds` that metrics take.

    With `as_spelled`, the truths have a class like NA, and so may the predictions. An incumbent's
    labels are no scores, as they would lose any comparison by AUC.
    """

    def numbers() -> list[Column]:
        ranked = all(k is Output.RANKING or (k.is_labels and threshold is not None) for k in kinds)
        return [_numbers(table, name, only_order=ranked) for name in columns]

    takes = main_kind([kind for kind in kinds if not kind.is_scores] or [Output.NUMBERS])
    is_text = len(columns) == 1 and table.kind(columns[0]) == "text"
    is_cut = threshold is not None or len(columns) > 1 or takes is Output.ANYTHING
    if takes is Output.NUMBERS or (is_cut and not is_text):
        read = numbers()
    else:
        name = columns[0]
        read = [table.complete(table.spelled(name) if as_spelled else table.column(name, "text"))]
    values, scores = _values(read, takes), None
    if any(kind.is_scores for kind in kinds) and not (is_incumbent and is_text and takes.is_labels):
        scores = _values(read := numbers(), Output.NUMBERS)
        if is_incumbent and takes.is_labels and threshold is None:
            scores = scores if (scores % 1).any() else None
    return Predictions(
        ", ".join(columns),
        values,
        scores,
        are_probabilities=True,
        columns=tuple(columns),
        threshold=threshold,
        findings=tuple(number_formats(read)),
    )


def thresholds_by_name(
    threshold: Any, names: Sequence[str], table: Table | None
) -> list[float | None]:
    """Return each model's threshold, from one for all or a mapping with None for the rest."""
    if not isinstance(threshold, Mapping):
        return [threshold] * len(names)
    own = {
        key if key in names or table is None else table.choose(key): value
        for key, value in threshold.items()
        if key is not None
    }
    if strangers := own.keys() - set(names):
        raise InputError(
            f"{option('threshold')} must name one of {text.listed(names)}; got {min(strangers)!r}."
        )
    return [own.get(name, threshold.get(None)) for name in names]


def group_codes(table: Table, name: str) -> Ints:
    """Number each row's group. Rows without a truth may name none, and then count as one group."""
    names = table.spelled(name).values
    return Labels.of(np.where(is_missing(names), "", names), repr(name)).codes


def _numbers(table: Table, name: str, *, only_order: bool) -> Column:
    if not table.holds_booleans(name):
        read = table.scores(name) if only_order else table.column(name, "number", remedies=())
        return table.complete(read)
    words = table.complete(table.column(name, "text"))
    return Column(name, "number", Labels.of(words.values, repr(name)).equal("1").astype(float))


def _values(columns: Sequence[Column], takes: Output) -> Array:
    if len(columns) > 1:
        return np.column_stack([column.values for column in columns])
    if takes is Output.ANYTHING and columns[0].kind == "text":
        labels = Labels.of(columns[0].values, repr(columns[0].name))
        if set(labels.classes.keys) <= {"0", "1"}:  # A user's own loss expects booleans.
            return labels.equal("1")
    return columns[0].values
