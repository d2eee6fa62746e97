"""Columns that say that the rows are no plain sample: weights, folds, scorings, chosen labels.

Weights and folds leave no trace in the values, so these two go by a column's name.

A column that is only named like `weight` counts if it has one value for each class. Scorings are
pooled if nearly every case occurs under each value of a column, with significantly different
results.
"""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np

from ermlab.checks import entities
from ermlab.checks.inputs import CheckInput
from ermlab.core import rows, text
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding, flaw
from ermlab.core.labels import label_key
from ermlab.core.options import option, option_like

_WEIGHT = r"(weight|wt|wgt|wght|w)s?"
_OF_SAMPLES = re.compile(
    r"(sampl(e|ing)|survey|design|case|row|obs|observation|instance|class|freq|frequency|"
    rf"importance|prob|probability|propensity|inverse probability|p) ?{_WEIGHT}|ipw|iptw"
)
_MAY_BE = re.compile(rf"(.* )?{_WEIGHT}( .*)?")
_FOLDS = re.compile(r"((cv|k|test|val|outer) ?)?folds?( ?\d+.*| (i|n)\w*)?|resample|cv( split)?")
_MAX_CLASSES, _MAX_SCORINGS, _MIN_Z, _JUDGE_Z = 100, 100, 4.0, 3.2


def unused_weights(data: CheckInput) -> Iterator[Finding]:
    """Yield columns named like sample weights, and weights that have one value for each class.

    A stated prevalence takes the place of weights that only set the positives apart.
    """
    data = data.tested
    for name in data.others:
        column, words = data.columns[name], text.words(name)
        values = column.values
        if not (_OF_SAMPLES.fullmatch(words) or _MAY_BE.fullmatch(words)):
            continue
        if column.kind != "number" or len(np.unique(values)) < 2 or (values < 0).any():
            continue
        if data.is_positive is not None and _is_set_by(1.0 * data.is_positive, values):
            continue
        is_by_class = data.y is not None and _is_set_by(data.y, values)
        if _OF_SAMPLES.fullmatch(words) or is_by_class:
            remedy = option("weight", name)
            if is_by_class and len(np.unique(data.truth)) == 2 and data.takes("prevalence"):
                remedy += f", or the true share of positives as {option_like('prevalence', 'p')}"
            message = (
                f"{name!r} looks like sample weights, but it is not used. If the "
                "rows were sampled unevenly, the metrics are not those of the cases that they "
                f"stand for. Pass {remedy}."
            )
            yield Finding("unused_weights", message, (name,), "serious")


def out_of_fold(data: CheckInput) -> Iterator[Finding]:
    """Yield a column that names folds, by its own name or by cells like Fold01."""
    for name in (name for name in data.columns if name not in data.predictions):
        words = map(text.words, (name, str(data.columns[name].values[0])))
        if any(map(_FOLDS.fullmatch, words)) and np.ptp(data.numbers(name)):
            remedy = "Use rows that one fitted model has never seen."
            if data.takes("approximate"):
                remedy = f"A requirement needs {option('approximate', True)}."
            message = (
                f"{text.quoted(name)} seems to name the folds of a cross-validation. Each fold's "
                f"model was trained on the others' rows, so no bound is proved. {remedy}"
            )
            yield flaw("out_of_fold", message, [name], True)
            return


def pooled(data: CheckInput) -> Iterator[Finding]:
    """Yield a column under each of whose values all cases are scored, to different results."""
    ids = [found.codes for found in entities.candidates(data) if len(found.at) == len(data)]
    ids += [] if data.groups is None else [data.units]
    cases = [codes for codes in ids if data.y is None or entities.have_one_truth(codes, data.y)]
    for name, codes in product(data.others, cases):
        ways = rows.codes_of(data.numbers(name))
        n_cases, n_ways = int(codes.max()) + 1, int(ways.max()) + 1
        if not 1 < n_ways <= min(_MAX_SCORINGS, n_cases, 1.2 * len(data) / n_cases):
            continue
        cells, shape = codes * n_ways + ways, (n_cases, n_ways)
        sizes, sums = (np.bincount(cells, w, n_cases * n_ways) for w in (None, data.losses))
        if (is_whole := np.ptp(sizes.reshape(shape), axis=1) == 0).mean() < 0.9:
            continue
        losses = (sums / np.maximum(sizes, 1)).reshape(shape)[is_whole]
        excess = losses - losses.mean(axis=1, keepdims=True)
        if (np.abs(excess.mean(axis=0)) > _MIN_Z * excess.std(axis=0) / len(excess) ** 0.5).any():
            example = f"{name}={label_key(data.columns[name].values[0])}"
            message = (
                f"The same {n_cases:,} cases are scored for each of the {n_ways} values of "
                f"{text.quoted(name)}, with different results, so their pooled value describes "
                f"none. Choose one, as with {option('where', example)}."
            )
            yield flaw("pooled", message, [name], True, cases=n_cases, values=n_ways)
            return


def biased_labels(data: CheckInput) -> Iterator[Finding]:
    """Yield a column, or the judge's score, that goes with whether people scored a row."""
    assert data.is_labelled is not None
    chosen = data.is_labelled - data.is_labelled.mean()
    # A row's number says nothing in a shuffled file. Its time does.
    columns = {
        n: data.numbers(n) for n in data.columns if n in data.named or not _counts_rows(data, n)
    }
    columns["the size of its group"] = 1.0 * np.bincount(data.units)[data.units]
    for name, values in columns.items():
        ranks, codes = rows.centred_ranks(values), rows.codes_of(values)
        levels = range(codes.max() + 1 if codes.max() < _MAX_CLASSES else 0)
        is_human = (np.isnan(values) != data.is_labelled).all() and name in data.named
        for trait in () if is_human else (ranks, np.abs(ranks), *(codes == k for k in levels)):
            centred = trait - trait.mean()
            sums = np.bincount(data.units, chosen * centred)
            error = max(sums @ sums, chosen.var() * (centred @ centred)) ** 0.5
            if abs(sums.sum()) > (_JUDGE_Z if name in data.predictions else _MIN_Z) * error + 1e-6:
                message = (
                    f"Whether people scored a row goes with {text.quoted(name)}, so their scores "
                    "do not stand for all rows. Have them score rows that are drawn at random."
                )
                yield flaw("biased_labels", message, {name} & data.columns.keys(), True)
                return


def _counts_rows(data: CheckInput, name: str) -> bool:
    return name not in data.predictions and bool((np.diff(data.numbers(name)) == 1).all())


def _is_set_by(classes: Floats, weights: Floats) -> bool:
    """Return whether there is one weight for each of a few classes."""
    n_classes = len(np.unique(classes))
    is_few = len(np.unique(weights)) <= _MAX_CLASSES and n_classes <= len(weights) / 2
    return is_few and len(np.unique(rows.row_hashes([classes, weights]))) == n_classes
