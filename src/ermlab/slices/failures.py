"""What counts as a failure on a row, and a sample of rows whose failures are independent."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Bools, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.rows import are_whole
from ermlab.core.task import Output
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.mean_metric import MeanLoss
from ermlab.metrics.protocol import Metric

_LARGE_SHARE = 0.2  # Of all errors, about this many count as large.
_PILOT_SHARE, _PILOT_ROWS = 0.05, (20, 500)


@dataclass(frozen=True, kw_only=True, eq=False)
class Failures:
    """Which rows `failed`, and what their rate is called.

    `rows` are the truths and predictions that they come from, and `errors` say how bad each row is.
    The first `n_pilot` rows of the sample set a cut-off, so no bound may use them.
    """

    quantity: str
    failed: Bools
    rows: EvalSet
    errors: Floats
    n_pilot: int = 0


def independent_sample(n_rows: int, groups: Groups | None, rng: np.random.Generator) -> Ints:
    """Return rows in random order: one of each group, or each with a chance like its weight."""
    if groups is None:
        return rng.permutation(n_rows)
    weights = np.ones(n_rows) if groups.weights is None else groups.weights[:n_rows]
    if groups.are_rows:
        return rng.permutation(np.flatnonzero(rng.random(n_rows) * weights.max() < weights))
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights[rows])]  # A race.
    return rng.permutation(rows[np.unique(groups.codes[rows], return_index=True)[1]])


def read_failures(
    held_out: HeldOut, model: Predictions, metrics: Collection[Metric], sample: Ints
) -> Failures | None:
    """Return wrong labels or missed intervals if there are such, and otherwise large errors."""
    pilot = sample[: int(np.clip(_PILOT_SHARE * len(sample), *_PILOT_ROWS))]
    kinds = [metric.takes for metric in metrics]
    if held_out.classes is not None or any(kind.is_labels for kind in kinds):
        kinds = [Output.LABELS, *sorted(kinds, key=lambda kind: not kind.is_labels)]
    elif Output.PROBABILITIES in kinds:
        kinds = [Output.PROBABILITIES]
    elif set(kinds) == {Output.ANYTHING}:  # The user's own function, on numbers or on labels.
        are_numbers = model.values.dtype.kind == "f" and not are_whole(model.values)
        kinds.append(Output.NUMBERS if are_numbers else Output.LABELS)
    for takes in kinds:
        with suppress(InputError):  # The predictions may suit only the metrics that were asked for.
            rows = held_out.read([model], takes)[0]
            if not held_out.has_truth:
                return _large(rows, -rows.predicted.astype(float), pilot, "scores below", sign=-1)
            if takes is Output.NUMBERS:
                return _large(rows, rows.errors(takes), pilot, "errors above")
            if takes is not Output.ANYTHING:
                return _wrong(rows, takes, pilot)
            if loss := next((metric for metric in metrics if isinstance(metric, MeanLoss)), None):
                return _large(rows, loss.losses(rows), pilot, "losses above")
    return None


def _wrong(rows: EvalSet, takes: Output, pilot: Ints) -> Failures:
    """Scores that only rank are cut so that about as many rows are positive as truly are."""
    quantity, n_pilot = "error rate", 0
    if takes is Output.PROBABILITIES:
        quantity = "error rate of the likeliest class"
        failed = rows.predicted.argmax(axis=1) != rows.truth
    elif takes is Output.SCORES:
        failed = (rows.predicted > 0) != rows.truth
    elif takes is Output.RANKING:
        cut = _short(np.quantile(rows.predicted[pilot], 1 - rows.truth[pilot].mean()), digits=3)
        quantity, n_pilot = f"error rate at a threshold of {text.number(cut)}", len(pilot)
        failed = (rows.predicted >= cut) != rows.truth
    else:
        quantity = "share of truths outside the interval" if takes is Output.INTERVALS else quantity
        failed = rows.errors(takes) > 0
    errors = failed.astype(float)
    return Failures(quantity=quantity, failed=failed, rows=rows, errors=errors, n_pilot=n_pilot)


def _large(rows: EvalSet, errors: Floats, pilot: Ints, words: str, sign: int = 1) -> Failures:
    """Cut near the pilot's largest fifth, but below its largest error, which many rows may tie."""
    seen = np.sort(errors[pilot])
    cut = seen[min(int((1 - _LARGE_SHARE) * len(seen)), max(seen.searchsorted(seen[-1]) - 1, 0))]
    cut = _short(cut, digits=2 if abs(cut) <= 10 * np.ptp(seen) else 4)
    return Failures(
        quantity=f"share of {words} {text.number(sign * cut + 0.0)}",
        failed=errors > cut,
        rows=rows,
        errors=errors,
        n_pilot=len(pilot),
    )


def _short(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
