"""Columns that must define no slice: ids, and those that restate the model's outcome."""

import re
from collections.abc import Collection

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.rows import are_whole, as_ranks_if_text, centred_ranks
from ermlab.slices.failures import Failures
from ermlab.tables.columns import Column
from ermlab.tables.screening import is_named_like_an_identifier

_OUTPUT = re.compile(
    r"(.* )?(y?pred(s|icted|ictions?)?|prob(a|s|ability|abilities)?|logits?|resid(uals?)?|y ?hat)"
    r"\d*( .*)?|(model )?(score|confidence)|(is )?(in)?correct|((abs|absolute|squared) )?error"
)
_WEIGHTS = re.compile(r"(sample|sampling|case|survey) ?weights?")
_PEOPLE = re.compile(
    r"(account|author|case|client|customer|device|doc|document|employee|entity|household|item|"
    r"member|participant|patient|person|player|question|session|speaker|student|subject|user)"
    r"( ?(id|no|nr|num|number|code|key|name))?|.*\b(uuid|guid|mrn)|row( ?(index|id))?"
)
_FEW_VALUES = 20
_SURE = 0.98
_SAME_ORDER = 0.999  # As a rank correlation.


def names_rows(column: Column) -> bool:
    """Return whether a column seems to hold ids or row numbers."""
    if is_named_like_an_identifier(column.name):
        return True
    if _PEOPLE.fullmatch(text.words(column.name)):
        return len(np.unique(as_ranks_if_text(column.values))) > _FEW_VALUES
    values = column.values
    return column.kind == "number" and bool((values[1:] > values[:-1]).all()) and are_whole(values)


def looks_like_output(column: Column, classes: Collection[str]) -> bool:
    """Return whether a column is named like a model's output, a class's probability or weights."""
    words, values = text.words(column.name), column.values
    if column.name in classes and column.kind == "number" and not are_whole(values):
        return bool(values.min() >= 0 and values.max() <= 1)
    return bool(_OUTPUT.fullmatch(words) or _WEIGHTS.fullmatch(words))


def restates_outcome(column: Column, codes: Ints, failures: Failures, at: Ints) -> bool:
    """Return whether a column copies the truth, a prediction or the error, on the rows `at`.

    A column that merely predicts them well is no copy. `codes` are its bins.
    """
    rows, failed = failures.rows, failures.failed[at]
    truth, predicted = rows.truth[at], rows.predicted[at]
    cases = failed.astype(np.int64)
    if rows.n_classes:
        labels = predicted if predicted.dtype.kind != "f" else cases
        cases = np.unique(truth * (int(labels.max()) + 1) + labels, return_inverse=True)[1]
    if _is_determined(codes, cases):
        return True
    if column.kind != "number" or not (known := ~np.isnan(column.values)).any():
        return False
    values, outcomes = column.values[known].astype(float), [failures.errors[at]]
    if _separates(values, failed[known]) or (
        rows.n_classes == 2 and _separates(values, truth[known])
    ):
        return True
    if rows.n_classes and predicted.dtype.kind == "f":
        outcomes += list(predicted.reshape(len(at), -1).T)
    elif not rows.n_classes and predicted.dtype.kind == truth.dtype.kind == "f":
        middle = predicted.reshape(len(at), -1).mean(axis=1)
        outcomes += [truth, middle - truth]
        # A column that follows either one far more closely than they follow each other is a copy.
        if (
            min(_spread(values - own[known]) for own in (truth, middle))
            < _spread(middle - truth) / 2
        ):
            return True
    return any(_has_same_order(values, outcome[known]) for outcome in outcomes)


def _is_determined(codes: Ints, cases: Ints) -> bool:
    """Return whether knowing the case removes nearly all mistakes in guessing a row's bin."""
    n_bins = int(codes.max()) + 1
    counts = np.bincount(cases * n_bins + codes, minlength=(int(cases.max()) + 1) * n_bins)
    counts = counts.reshape(-1, n_bins)
    blind, informed = len(codes) - counts.sum(axis=0).max(), len(codes) - counts.max(axis=1).sum()
    return bool(informed <= (1 - _SURE) * blind)


def _spread(values: Floats) -> float:
    return float(np.abs(values - np.median(values)).mean())


def _separates(values: Floats, sides: Array) -> bool:
    one, other = values[sides > 0], values[sides == 0]
    return bool(len(one) and len(other) and (one.min() > other.max() or one.max() < other.min()))


def _has_same_order(values: Floats, other: Floats) -> bool:
    first, second = centred_ranks(values), centred_ranks(other)
    return bool((first @ second) ** 2 > _SAME_ORDER**2 * (first @ first) * (second @ second))
