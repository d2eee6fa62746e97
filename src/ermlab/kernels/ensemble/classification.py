"""The whole fit of a classifier, from rows in random order."""

import numpy as np

from ermlab.core.arrays import Bools, Floats, Ints
from ermlab.kernels.ensemble import additive, stacking
from ermlab.kernels.ensemble.additive import AdditiveDesign
from ermlab.kernels.ensemble.blend import WEIGHING_ROWS, Blend, Workers, fit_blend, learn_members
from ermlab.kernels.ensemble.boosting import Boosting, as_logits
from ermlab.kernels.ensemble.composition import Machine
from ermlab.kernels.ensemble.importances import draw_sample
from ermlab.kernels.ensemble.kernel_inputs import KernelInputs
from ermlab.kernels.ensemble.models import Classification
from ermlab.kernels.ensemble.probabilities import Link
from ermlab.kernels.ensemble.rows import Rows
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.ensemble.tree_loops import LOGISTIC, SOFTMAX

_LINK_VALUES = 200_000
_ROWS_PER_INPUT = 25  # With fewer, learned kernels flatter their own rows too much for the link.
_WITHHELD_EVERY, _MAX_WITHHELD = 3, 1000
_MAX_ADDITIVE_CLASSES = 10  # Each class takes a fit of its own.
_MAX_TREE_LABELS = 2**21


def fit_classification(
    rows: Rows, codes: Ints, class_weights: Floats, rng: np.random.Generator, workers: Workers
) -> Classification:
    """Fit the classes `codes`, each of which must occur."""
    totals = np.bincount(codes, rows.weights)
    targets = ClassTargets(totals / totals.sum())
    kernels, link, scores = _fit_kernels(rows, codes, targets, rng, workers)
    sample, n_classes = draw_sample(rows), len(totals)
    if len(codes) < stacking.LEAST_ROWS:
        return Classification(targets, kernels, link, class_weights, sample=sample)

    n_per_column, first = len(codes) / rows.n_columns, slice(_MAX_TREE_LABELS // n_classes)
    rows, codes = rows.take(first), codes[first]
    Y = (codes[:, None] == np.arange(n_classes == 2, n_classes)).astype(np.float64)
    boosting = Boosting.of(rows, Y, LOGISTIC if n_classes == 2 else SOFTMAX, rng, workers.n_jobs)
    workers.report(f"Grew {boosting.n_trees} trees")
    logits = [link.logits(targets, scores[: len(boosting.scores)]), as_logits(boosting.scores)]
    machines: list[Machine] = [Blend.mean_of(boosting.boosters)]
    if rows.n_columns <= additive.MAX_COLUMNS and n_classes <= _MAX_ADDITIVE_CLASSES:
        model, left_out = AdditiveDesign(rows).fit_classes(Y)
        machines.append(model)
        logits.append(as_logits(left_out))
    weights = stacking.weigh_classes(logits, codes, rows.weights, n_per_column)
    if weights[1]:
        machines[0] = Blend.mean_of([machines[0], boosting.refit(rows, Y, rng)])
    others = Blend.of(machines, weights[1:]) if weights[1:].any() else None
    return Classification(targets, kernels, link, class_weights, float(weights[0]), others, sample)


def _fit_kernels(
    rows: Rows, codes: Ints, targets: ClassTargets, rng: np.random.Generator, workers: Workers
) -> tuple[Machine, Link, Floats]:
    """Return the kernels' blend, its link, and its leave-one-out scores on the first rows."""
    Y = targets.encode(codes)
    inputs = KernelInputs.of(rows, Y, rng)
    is_withheld = _withheld_rows(codes, len(inputs.narrow))
    order = np.argsort(is_withheld, kind="stable")
    if n_withheld := int(is_withheld.sum()):
        inputs, Y, codes = inputs.take(order), Y[order], codes[order]
    train = slice(len(codes) - n_withheld)
    members = learn_members(inputs.take(train), Y[train], targets, None, rng, workers)
    blend, scores = fit_blend(members, inputs, Y, workers)
    linked = slice(min(len(scores), max(_LINK_VALUES // len(targets.shares), 20_000)))
    if n_withheld:
        linked = slice(train.stop, None)
    link = Link.fit(targets, scores[linked], codes[linked], inputs.weights[linked])
    return blend, link, scores[np.argsort(order)] if n_withheld else scores


def _withheld_rows(codes: Ints, n_inputs: int) -> Bools:
    """Return which rows fit the link and not the kernels: on a wide table, some of each class."""
    is_withheld = np.zeros(len(codes), bool)
    if len(codes) < min(_ROWS_PER_INPUT * n_inputs, WEIGHING_ROWS):
        step = max(_WITHHELD_EVERY, -(-len(codes) // _MAX_WITHHELD))
        is_withheld[np.argsort(codes, kind="stable")[step - 1 :: step]] = True
    return is_withheld
